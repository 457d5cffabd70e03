"""The behaviour policy: the propensities with which the logged actions were chosen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from halide_cli.stats.multinomial import multinomial
from halide_cli.stats.nested import contrasts
from halide_cli.trajectories import Array
from halide_cli.value.study import Study
from halide_cli.value.terms import choice_terms

SMALLEST_SHARE = 0.02  # of an even draw: the floor of a modelled propensity
PENALTIES = (300.0, 30.0, 3.0)
_OF_INTERCEPT = 0.01  # keeps the logit of an action that a part lacks finite
MOST_ESTIMATED = 0.01  # the share of rows without a propensity that an experiment may have


@dataclass(frozen=True, eq=False)
class Behaviour:
    propensities: Array  # [row] of the action taken: as logged, or else estimated
    modelled: Array  # [row, action] a log gives one action's; this is a model of them all
    estimated: Array  # [row] where none was logged
    contrasts: Array  # [row, action] the action taken less its propensities: see stats/nested.py

    @classmethod
    def fit(cls, study: Study) -> "Behaviour":
        estimated = np.isnan(study.propensities)
        modelled = (_from_choices if observational(study) else _from_propensities)(study)
        modelled = np.maximum(modelled, SMALLEST_SHARE / study.n_actions) * study.possible
        modelled /= modelled.sum(axis=1, keepdims=True)
        guessed = modelled[np.arange(study.n_rows), study.actions]
        return cls(
            np.where(estimated, guessed, study.propensities),
            modelled,
            estimated,
            contrasts(study.actions, modelled, study.propensities),
        )

    def ratios(self, study: Study, policy: Array) -> Array:
        """rho [row]: the policy's probability [row, action] of the action taken, over the log's."""
        return policy[np.arange(study.n_rows), study.actions] / self.propensities


def observational(study: Study) -> bool:
    """Whether nothing shows that the actions were drawn at random."""
    return bool(np.isnan(study.propensities).mean() > MOST_ESTIMATED)


def _from_propensities(study: Study) -> Array:
    """Each action's log propensity, regressed on the rows that drew it. [row, action]"""
    logged, terms = study.propensities, choice_terms(study)
    logits = np.full((study.n_rows, study.n_actions), np.log(1e-9))
    for action in np.unique(study.actions[logged < 1]):
        rows = (study.actions == action) & (logged < 1)
        centre, target = terms[rows].mean(axis=0), np.log(logged[rows])
        part = terms[rows] - centre
        slopes = np.linalg.solve(part.T @ part + 10 * np.eye(len(centre)), part.T @ target)
        logits[:, action] = target.mean() + terms @ slopes - centre @ slopes
    modelled = softmax(logits, axis=1)
    if study.n_actions == 2:  # one propensity gives the other
        exact = np.where(study.taken > 0, logged[:, None], 1 - logged[:, None])
        return np.where(np.isnan(exact), modelled, exact)
    return modelled


def _from_choices(study: Study) -> Array:
    """Cross-fitted multinomial regression, with the penalty of best held-out fit. [row, action]"""
    terms = np.c_[np.ones(study.n_rows), choice_terms(study)]
    fits = np.zeros((len(PENALTIES), study.n_rows, study.n_actions))
    for rows in study.parts.rows():
        others, taken = (np.delete(each, rows, axis=0) for each in (terms, study.taken))
        weights = np.zeros((study.n_actions, terms.shape[1]))
        for fit, penalty in zip(fits, PENALTIES, strict=True):
            penalties = np.r_[_OF_INTERCEPT, np.full(terms.shape[1] - 1, penalty)]
            weights = multinomial(others, taken, penalties, weights)
            fit[rows] = softmax(terms[rows] @ weights.T, axis=1)
    of_taken = np.maximum(fits[:, np.arange(study.n_rows), study.actions], 1e-6)
    return fits[np.log(of_taken).sum(axis=1).argmax()]
