"""Significance over folds: the test of a lead, and the papers' test of ranks.

A verdict rests on `lead_test`, whose level scripts/measure_leads.py measures. The diagrams show
Friedman's test and then Conover's, as in the papers, which part equal methods far too often.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc, stdtr

from halide_cli.stats.intervals import holm_adjusted
from halide_cli.trajectories import Array

DECIMALS = 12  # scores that agree this far are tied: averaging over seeds rounds

# Nadeau and Bengio's own factor, 1 + k / (k - 1), is 2 to 3. Scores of the first choice, such as
# F1, need more: a fit's luck decides on which side of a threshold whole groups of rows fall. With
# their factor, equal methods were parted on F1 in up to 13% of simulated logs; 5 just sufficed.
_FACTOR_OF_PROBABILITIES, _FACTOR_OF_CHOICES = 3, 6
_OF_PROBABILITIES = ("auc", "apr", "log_loss")


def corrected_t_test(differences: Array, metric: str) -> Array:
    """The two-sided p [pair] that methods are equal, from their scores' differences [fold, pair].

    Folds share training data, whose luck moves them all alike and so is missing from their spread.
    As in Nadeau and Bengio (2003), the mean's variance s^2 / k is therefore multiplied by a factor.

    >>> corrected_t_test(np.array([[0.05], [0.03], [0.04], [0.06]]), "log_loss").round(3)
    array([0.028])
    """
    differences, k = np.round(differences, DECIMALS), len(differences)
    p, varies = np.empty(differences.shape[1]), np.ptp(differences, axis=0) > 0
    p[~varies] = [sign_test(pair) for pair in differences.T[~varies]]  # no spread to go by
    if varies.any():
        factor = _FACTOR_OF_PROBABILITIES if metric in _OF_PROBABILITIES else _FACTOR_OF_CHOICES
        pairs = differences[:, varies]
        error = pairs.std(axis=0, ddof=1) * math.sqrt(factor / k)
        p[varies] = 2 * stdtr(k - 1, -np.abs(pairs.mean(axis=0)) / error)
    return p


def sign_test(differences: Array) -> float:
    """The exact two-sided p for differences [fold], without the tied folds.

    >>> sign_test(np.array([0.1, 0.2, 0.1, 0.3]))
    0.125
    """
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / 2 ** (wins + losses))


@dataclass(frozen=True)
class Lead:
    """Whether the method with the best mean is really the best."""

    leader: int
    rival: int  # the method that is hardest to tell from it
    p: float  # against that one


def lead_test(merits: Array, metric: str) -> Lead:
    """From merits [fold, method] of two methods or more, where higher is better.

    The leader is picked after seeing the scores. So it must beat every other method in a two-sided
    test: that keeps the level, and needs no correction for their number.

    >>> lead = lead_test(np.array([[0.5, 0.7, 0.4], [0.6, 0.9, 0.9], [0.4, 0.65, 0.3]]), "f1")
    >>> lead.leader, lead.rival, lead.p < 0.05
    (1, 2, False)
    """
    leader, *others = np.argsort(-merits.mean(axis=0).round(DECIMALS), kind="stable").tolist()
    p = corrected_t_test(merits[:, [leader]] - merits[:, others], metric)
    return Lead(leader, others[p.argmax()], float(p.max()))


def baseline_test(own: Array, baselines: Array, metric: str) -> tuple[int, float]:
    """One method's merits [fold] against others' [fold, baseline]: the decisive baseline, and p.

    If its mean is the best, it must beat every baseline, as in `lead_test`. Otherwise any baseline
    that is ahead may show that it is not the best, so p gets Bonferroni's correction.

    >>> rivals = np.array([[0.1, 0.8], [0.2, 0.91], [0.1, 0.69]])
    >>> rival, p = baseline_test(np.array([0.5, 0.6, 0.4]), rivals, "f1")
    >>> rival, p < 0.05
    (1, True)
    """
    differences = own[:, None] - baselines
    p, ahead = corrected_t_test(differences, metric), differences.mean(axis=0).round(DECIMALS) < 0
    if not ahead.any():
        return int(p.argmax()), float(p.max())
    rival = int(np.where(ahead, p, np.inf).argmin())
    return rival, min(1.0, float(p[rival]) * len(p))


@dataclass(frozen=True, eq=False)
class RankTest:
    """How methods compare over folds. Rank 1 is the best."""

    ranks: Array  # [fold, method]; tied methods share their mean rank
    level: float
    test: Literal["conover", "sign"] | None  # None where no test is defined
    why_undefined: str = ""
    overall_p: float = float("nan")  # Friedman's, or the sign test's
    p: Array | None = None  # [method, method] after Holm's correction

    @property
    def mean_ranks(self) -> Array:
        return self.ranks.mean(axis=0)

    @property
    def order(self) -> list[int]:
        """The methods, best first."""
        return np.argsort(self.mean_ranks, kind="stable").tolist()

    @property
    def firsts(self) -> Array:
        """In how many folds a method is the best, alone or tied. [method]"""
        return (self.ranks == self.ranks.min(axis=1, keepdims=True)).sum(axis=0)

    @property
    def wins(self) -> Array:
        """In how many folds the first method beats the second. [method, method]"""
        return (self.ranks[:, :, None] < self.ranks[:, None, :]).sum(axis=0)

    @property
    def different(self) -> Array:
        """The pairs declared different: none, unless the overall test rejects. [method, method]"""
        if self.p is None or self.overall_p >= self.level:
            return np.zeros((self.ranks.shape[1],) * 2, dtype=bool)
        return self.p < self.level

    @property
    def bars(self) -> list[list[int]]:
        """The largest sets of methods that the test cannot tell apart, best first.

        Conover's p falls as mean ranks move apart, so each set is a stretch of `order`. Without a
        test there are no bars, as a bar would claim a result.
        """
        if self.test is None:
            return []
        order, different = self.order, self.different
        bars, reached = [], 0
        for start, first in enumerate(order):
            end = start + int((~different[first, order[start:]]).sum())
            if end > max(reached, start + 1):
                bars.append(order[start:end])
                reached = end
        return bars


def rank_test(scores: Array, *, lower_is_better: bool, level: float) -> RankTest:
    """Compare methods on `scores` [fold, method], with seeds already averaged within each fold."""
    scores = np.asarray(scores, dtype=float)
    if missing := np.argwhere(np.isnan(scores)).tolist():
        cells = "; ".join(f"fold {fold}, method {method}" for fold, method in missing)
        raise ValueError(f"A rank test needs every score. Missing, counted from 0: {cells}.")
    costs = (scores if lower_is_better else -scores).round(DECIMALS)
    own, others = costs[:, :, None], costs[:, None, :]
    ranks = (others < own).sum(axis=2) + ((others == own).sum(axis=2) + 1) / 2
    if reason := _why_undefined(ranks):
        return RankTest(ranks, level, None, reason)
    if ranks.shape[1] == 2:
        p = sign_test(ranks[:, 0] - ranks[:, 1])
        return RankTest(ranks, level, "sign", overall_p=p, p=np.array([[1, p], [p, 1]]))
    overall_p, pairs = _friedman_and_conover(ranks)
    upper = np.triu_indices(len(pairs), 1)
    pairs[upper] = pairs.T[upper] = holm_adjusted(pairs[upper])
    return RankTest(ranks, level, "conover", overall_p=overall_p, p=pairs)


def _friedman_and_conover(ranks: Array) -> tuple[float, Array]:
    """Friedman's p, with ties, and Conover's [method, method], from ranks [fold, method].

    The tests hold these lines to scikit-posthocs, whose import alone takes seconds.
    """
    n_folds, n_methods = ranks.shape
    centred = ranks - (n_methods + 1) / 2
    means = centred.mean(axis=0)
    friedman = (n_methods - 1) * n_folds**2 * (means**2).sum() / (centred**2).sum()
    freedom = (n_folds - 1) * (n_methods - 1)
    error = math.sqrt(2 * ((centred - means) ** 2).sum() / (n_folds * freedom))
    pairs = 2 * stdtr(freedom, -np.abs(means[:, None] - means) / error)
    return float(chdtrc(n_methods - 1, friedman)), pairs


def _why_undefined(ranks: Array) -> str:
    n_folds, n_methods = ranks.shape
    if n_methods < 2:
        return "there is nothing to compare with"
    if n_folds < 2:
        return "there is only one fold"
    if (ranks == ranks[:, :1]).all():
        return "all scores are tied in every fold"
    if n_methods > 2 and (ranks == ranks[0]).all():
        # Conover's statistic divides by the ranks' variance between folds.
        return "the ranking is the same in every fold"
    return ""
