"""Confidence intervals and tests from Student's t."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from halide_cli.trajectories import Array

ALPHA = 0.05


class Estimate(NamedTuple):
    """A value with its 95% interval.

    >>> Estimate.around(3, 1), Estimate.around(3, 1).sign, Estimate.around(3, 4).sign
    (Estimate(value=3.0, low=2.0, high=4.0), 1, 0)
    """

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, margin: float) -> "Estimate":
        return cls(float(value), float(value - margin), float(value + margin))

    @property
    def sign(self) -> int:
        """0 where the interval holds 0."""
        return (self.low > 0) - (self.high < 0)


def critical_t(freedom: float, tests: int = 1) -> float:
    """The standard errors in half a 95% interval, with Bonferroni's allowance for `tests`.

    >>> round(critical_t(9), 3)
    2.262
    """
    return float(stdtrit(freedom, 1 - ALPHA / 2 / tests))


def p_value(t: float, freedom: float) -> float:
    """Two-sided.

    >>> round(p_value(2.262, 9), 3)
    0.05
    """
    return float(2 * stdtr(freedom, -abs(t)))


def mean_margin(values: Array) -> float:
    """Half the 95% interval of the mean of two values or more.

    >>> round(mean_margin(np.array([1.0, 3])), 2)  # a standard error of 1
    12.71
    """
    return critical_t(len(values) - 1) * float(values.std(ddof=1) / np.sqrt(len(values)))


def jackknife_of_mean(values: Array, units: Array) -> tuple[float, float]:
    """The mean's variance and its degrees of freedom, by units [value]. NaN for one unit.

    >>> jackknife_of_mean(np.array([1.0, 1, 3, 3]), np.array([7, 7, 9, 9]))
    (1.0, 1.0)
    """
    codes = np.unique(units, return_inverse=True)[1]
    if len(sizes := np.bincount(codes)) < 2:
        return np.nan, np.nan
    shifts = np.bincount(codes, values - values.mean()) / (len(values) - sizes)
    return float(shifts.var() * (len(sizes) - 1)), freedom_of(sizes)


def per_decision(totals: Array, decisions: Array) -> Estimate:
    """From totals and decisions [student] of two students or more: a ratio and its t interval.

    >>> per_decision(np.array([1.0, 9]), np.array([2, 8])).value
    1.0
    """
    value = totals.sum() / decisions.sum()
    return Estimate.around(value, mean_margin(totals - value * decisions) / decisions.mean())


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests reject, so that any false rejection has a chance of 5% at most. NaN is no test.

    >>> holm([0.012, 0.016, 0.03, 0.04, float("nan")])
    [True, True, False, False, False]
    """
    return (holm_adjusted(np.array(p_values, dtype=float)) <= ALPHA).tolist()


def holm_adjusted(p_values: Array) -> Array:
    """Holm's adjusted p-values [test]. NaN is no test, and stays NaN.

    >>> holm_adjusted(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    tested = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[tested] = np.maximum.accumulate(p_values[tested] * np.arange(len(tested), 0, -1))
    return np.minimum(adjusted, 1)


def effective_size(weights: Array) -> float:
    """Kish's (sum w)^2 / sum w^2.

    >>> effective_size(np.array([2.0, 2, 0]))
    2.0
    """
    largest = np.abs(weights).max(initial=0.0)
    if largest == 0:
        return 0.0
    scaled = weights / largest
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def freedom_of(variances: Array) -> float:
    """Satterthwaite's degrees of freedom for a sum of independent units' variances [unit].

    >>> freedom_of(np.ones(10))
    9.0
    """
    return max((effective_size(variances) or len(variances)) - 1, 1.0)
