"""Fit a chain of strategies to a panel, choosing the inputs that each of its regressions needs."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
from scipy.linalg import helmert
from scipy.special import chdtri

from halide_cli.explain.chains import (
    Chain,
    Choices,
    Panel,
    Posterior,
    Regression,
    e_step,
    information,
    maximise,
)
from halide_cli.trajectories import Array

# Of one regression. Hidden strategies are a kind of memory, so enough habits could mimic any, and
# would blur which decision is whose. One policy may have more habits than any strategy.
MOST_FEATURES, MOST_HABITS, MOST_LONE_HABITS = 30, 5, 10
_CHANCE_TERMS = 0.1  # expected in a strategy, of inputs that do nothing
_STAY = 0.6  # of the threshold to join; any higher, and a term could come and go for ever
_TRIAL_PASSES = 2  # of choosing terms, before starts are compared


class Residuals:
    """What a regression leaves unexplained, for score tests of the inputs that it lacks.

    The information is taken to be (that of the inputs) x (that of the actions), which makes a test
    of every input one matrix product. It only proposes and groups: drivers get a fuller test.
    """

    def __init__(self, panel: Panel, choices: Choices) -> None:
        probabilities, weights = choices.probabilities, choices.weights
        impurity = weights * (1 - (probabilities**2).sum(axis=0))  # Gini's [row]
        covariance = np.diag(probabilities @ weights) - (probabilities * weights) @ probabilities.T
        contrasts = _contrasts(len(probabilities))
        covariance = contrasts @ covariance @ contrasts.T + np.eye(len(contrasts))
        root = np.linalg.cholesky(covariance / (impurity.sum() + 1))
        # [contrast, option] from logits to coordinates in which the scores have unit variance
        self.whiten_slopes = root.T @ contrasts
        # The share of the information that is left, given that the strategies are hidden.
        self.visible = min(1.0, ((choices.errors**2).sum() + 1) / (impurity.sum() + 1))
        self._panel, self._impurity = panel, impurity
        self._scores = panel.inputs @ (np.linalg.solve(root, contrasts) @ choices.errors).T
        self._squares = panel.squares @ impurity

    def given(self, terms: list[int]) -> tuple[Array, Array]:
        """Each input's standardised score [input, contrast] and variance, beside `terms`."""
        cross, solved = self._regress(terms)
        variances = np.maximum(self._squares - (cross * solved).sum(axis=1), 0)
        scores = self._scores - solved @ self._scores[terms]
        return scores / np.sqrt(variances + 1)[:, None], variances

    def correlations(self, term: int, others: list[int]) -> Array:
        """The partial correlation of each input with `term`, beside `others`. [input]"""
        cross, solved = self._regress(others)
        inputs = self._panel.inputs
        shared = inputs @ (inputs[term] * self._impurity) - solved @ cross[term]
        variances = np.maximum(self._squares - (cross * solved).sum(axis=1), 1e-3)
        return np.clip(shared / np.sqrt(variances * variances[term]), -1, 1)

    def _regress(self, terms: list[int]) -> tuple[Array, Array]:
        inputs = self._panel.inputs
        cross = inputs @ (inputs[terms] * self._impurity).T  # [input, term]
        return cross, np.linalg.solve(cross[terms] + 1e-6 * np.eye(len(terms)), cross.T).T


@cache
def _contrasts(n_options: int) -> Array:
    """An orthonormal basis of the differences between options. [contrast, option]"""
    return helmert(n_options)


def _threshold(freedom: int, panel: Panel) -> float:
    """The chi-square that an input needs to join."""
    return float(chdtri(freedom, _CHANCE_TERMS / len(panel.inputs)))


def wald(slopes: Array, covariance: Array) -> float:
    """That one input's slopes [option] differ, given their covariance [option, option]."""
    contrasts = _contrasts(len(slopes))
    differences = contrasts @ slopes
    spread = contrasts @ covariance @ contrasts.T + 1e-12 * np.eye(len(contrasts))
    return float(differences @ np.linalg.solve(spread, differences))


def _chi_squares(
    regression: Regression, panel: Panel, choices: Choices, residuals: Residuals
) -> Array:
    """Each input's chi-square: Wald's if it is a term, and otherwise the score's. [input]"""
    chi2 = (residuals.given(regression.terms)[0] ** 2).sum(axis=1) / residuals.visible
    covariance, n_terms = (
        np.linalg.inv(information(regression, panel, choices)),
        len(regression.terms),
    )
    for place, term in enumerate(regression.terms):
        own = covariance[place::n_terms, place::n_terms]
        chi2[term] = wald(regression.slopes[:, place], own) * residuals.visible
    return chi2


def _revise(chain: Chain, panel: Panel, seen: Posterior) -> Chain:
    """Each regression drops a term that is no longer significant, or adds the best that would be.

    An input that matters to the strategies together joins them all, though none could claim it.
    """
    pairs = list(zip(chain.regressions, seen.choices, strict=True))
    chi2 = np.array(
        [_chi_squares(regression, panel, c, Residuals(panel, c)) for regression, c in pairs]
    )
    count, freedom = len(chain.policies), len(panel.taken) - 1
    has = np.array(
        [
            np.isin(np.arange(len(panel.inputs)), regression.terms)
            for regression in chain.regressions
        ]
    )
    together = chi2[:count].sum(axis=0) / _threshold(count * freedom, panel)
    most_habits = MOST_HABITS if count > 1 else MOST_LONE_HABITS
    regressions = []
    for index, regression in enumerate(chain.regressions):
        ratio = chi2[index] / _threshold(len(regression.slopes) - 1, panel)
        if index < count:
            ratio = np.maximum(ratio, np.where(chi2[index] > 2 * freedom, together, 0))
        n_habits = panel.habits[regression.terms].sum()
        n_features = len(regression.terms) - 1 - n_habits
        full = np.where(panel.habits, n_habits >= most_habits, n_features >= MOST_FEATURES)
        held, lacking = ratio[regression.terms[1:]], np.where(has[index] | full, 0, ratio)
        if len(held) and held.min() < _STAY:
            regression = regression.without(1 + int(held.argmin()))
        elif lacking.max() > 1:
            regression = regression.with_term(int(lacking.argmax()))
        regressions.append(regression)
    return Chain(regressions)


def select(
    chain: Chain, panel: Panel, seen: Posterior, passes: int = MOST_FEATURES + MOST_LONE_HABITS
) -> tuple[Chain, Posterior]:
    """Stepwise choice of every regression's terms."""
    tried = {_terms(chain)}
    for _ in range(passes):
        revised = _revise(chain, panel, seen)
        if _terms(revised) in tried:
            break
        tried.add(_terms(revised))
        chain, seen = maximise(revised, panel, rounds=8, tolerance=0.2)
    return chain, seen


def _terms(chain: Chain) -> tuple[frozenset[int], ...]:
    return tuple(frozenset(regression.terms) for regression in chain.regressions)


def _penalised_likelihood(trial: tuple[Chain, Posterior], panel: Panel) -> float:
    """The log-likelihood, less what it took each term to join."""
    chain, seen = trial
    costs = (
        len(regression.terms) * _threshold(len(regression.slopes) - 1, panel) / 2
        for regression in chain.regressions
    )
    return seen.log_likelihood - sum(costs)


def finish(chains: Sequence[Chain], panel: Panel) -> Chain:
    """Carry on from the chain that suits the panel best."""
    score = partial(_penalised_likelihood, panel=panel)
    best = max(((chain, e_step(chain, panel)) for chain in chains), key=score)[0]
    best, seen = maximise(best, panel, rounds=15, tolerance=0.1)
    return maximise(select(best, panel, seen)[0], panel, rounds=40, tolerance=0.01)[0]


def fit_one(panel: Panel) -> Chain:
    return finish([Chain([Regression.constant(panel.taken.sum(axis=1) + 1)])], panel)


def fit_best(starts: Iterable[Chain], panel: Panel) -> Chain:
    """Give each start a short trial, and finish the best."""
    warmed = (maximise(start, panel, rounds=15, tolerance=0.1) for start in starts)
    return finish([select(chain, panel, seen, _TRIAL_PASSES)[0] for chain, seen in warmed], panel)
