"""The chances with which the logged actions were chosen."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from halide_cli.trajectories import Array
from halide_cli.value.study import Study
from halide_cli.value.terms import choice_terms

SMALLEST_SHARE = 0.02  # of an even chance: the floor of an estimated one
STRENGTHS = (0.003, 0.03, 0.3)  # scikit-learn's C


@dataclass(frozen=True, eq=False)
class Behaviour:
    chances: Array  # [row] of the action taken: as logged, or else estimated
    modelled: Array  # [row, action] a log gives one action's chance; this is a model of them all
    estimated: Array  # [row] where no chance was logged

    @classmethod
    def fit(cls, study: Study) -> "Behaviour":
        terms, estimated = choice_terms(study), np.isnan(study.chances)
        modelled = (_from_choices if estimated.any() else _from_chances)(study, terms)
        modelled = np.maximum(modelled, SMALLEST_SHARE / study.n_actions)
        modelled /= modelled.sum(axis=1, keepdims=True)
        forced = study.chances == 1  # no other action was possible, so the row compares nothing
        modelled[forced] = study.taken[forced]
        guessed = modelled[np.arange(study.n_rows), study.actions]
        return cls(np.where(estimated, guessed, study.chances), modelled, estimated)

    def ratios(self, study: Study, policy: Array) -> Array:
        """rho [row]: the policy's chance [row, action] of the action taken, over the log's."""
        return policy[np.arange(study.n_rows), study.actions] / self.chances


def _from_chances(study: Study, terms: Array) -> Array:
    """Each action's log chance, regressed on the rows that took it. [row, action]"""
    logits = np.full((study.n_rows, study.n_actions), -np.inf)
    for action in np.unique(study.actions):
        rows = study.actions == action
        centre, target = terms[rows].mean(axis=0), np.log(study.chances[rows])
        part = terms[rows] - centre
        slopes = np.linalg.solve(part.T @ part + 10 * np.eye(len(centre)), part.T @ target)
        logits[:, action] = target.mean() + terms @ slopes - centre @ slopes
    return softmax(logits, axis=1)


def _from_choices(study: Study, terms: Array) -> Array:
    """Cross-fitted multinomial regression, with the penalty of best held-out fit. [row, action]"""
    # Slow to load, and needless where the propensities were logged.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    from halide_cli.policies.regression import l2_penalty

    fits = np.zeros((len(STRENGTHS), study.n_rows, study.n_actions))
    for rows in study.parts.rows():
        others, actions = np.delete(terms, rows, axis=0), np.delete(study.actions, rows)
        seen = np.unique(actions)
        if len(seen) == 1:
            fits[:, rows, seen[0]] = 1
            continue
        model = LogisticRegression(warm_start=True)
        for fit, strength in zip(fits, STRENGTHS, strict=True):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.set_params(**l2_penalty(strength)).fit(others, actions)
            fit[np.ix_(rows, seen)] = model.predict_proba(terms[rows])
    of_taken = np.maximum(fits[:, np.arange(study.n_rows), study.actions], 1e-6)
    return fits[np.log(of_taken).sum(axis=1).argmax()]
