"""Standard errors where the members of a cluster are alike, and the clusters may be few."""

import numpy as np

from halide_cli.trajectories import Array


def sums_by(groups: Array, values: Array) -> Array:
    """Sums [group, ...] of values [unit, ...], for groups [unit] numbered from 0.

    >>> sums_by(np.array([0, 1, 0]), np.array([1.0, 2, 4])).tolist()
    [5.0, 2.0]
    """
    columns = values.reshape(len(values), -1).T
    sums = np.column_stack([np.bincount(groups, column) for column in columns])
    return sums.reshape(-1, *values.shape[1:])


def intraclass_correlation(groups: Array, residuals: Array) -> float:
    """The mean product of two members' residuals [unit], over their variance. On 0 to 1.

    >>> intraclass_correlation(np.array([0, 0, 1, 1]), np.array([1.0, 1, -1, -1]))
    1.0
    """
    centred, sizes = residuals - residuals.mean(), np.bincount(groups)
    products = np.square(sums_by(groups, centred)).sum() - centred @ centred
    pairs = float(sizes @ (sizes - 1)) * centred.var()
    return float(np.clip(products / pairs, 0, 1)) if pairs else 0.0


def bias_reduction(
    groups: Array, chosen: Array, weights: Array, loadings: Array, correlation: float
) -> tuple[Array, float]:
    """CR2: a factor for each `chosen` group's score, and Satterthwaite's degrees of freedom.

    The estimate is weights' Y, for weights [unit]. Each group's score, a weighted sum of its
    residuals, is loadings' Y, for loadings [unit, chosen]. Where Y has one variance and this
    `correlation` within clusters, the scaled scores' squares sum to the estimate's variance on
    average (Bell and McCaffrey, 2002; Imbens and Kolesar, 2016).

    >>> units, mean = np.arange(4), np.full(4, 0.25)  # a plain mean gets Bessel's correction
    >>> factors, freedom = bias_reduction(units, units, mean, (np.eye(4) - mean) / 4, 0.0)
    >>> round(float(factors[0] ** 2), 3), round(freedom, 3)
    (1.333, 3.0)
    """
    totals = sums_by(groups, loadings)
    covariance = correlation * totals.T @ totals + (1 - correlation) * loadings.T @ loadings
    wanted = correlation * sums_by(groups, weights) ** 2
    wanted += (1 - correlation) * sums_by(groups, weights**2)
    wanted = wanted[chosen]
    if not covariance.any():
        return np.ones(len(wanted)), len(wanted) - 1.0
    factors = np.sqrt(wanted / np.maximum(covariance.diagonal(), 1e-12 * covariance.max()))
    scaled = covariance * np.outer(factors, factors) / covariance.max()
    return factors, max(float(np.trace(scaled) ** 2 / np.square(scaled).sum()), 1.0)
