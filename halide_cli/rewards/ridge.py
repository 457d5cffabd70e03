"""Ridge regressions that choose their own penalty, and predict only students they did not see."""

import numpy as np

from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array

_PENALTIES = np.append(np.geomspace(0.3, 3e5, 13), np.inf)  # for columns of about unit variance


def unexplained(columns: Array, target: Array) -> Array:
    """Leave-one-out residuals of `target` [student] on `columns` [student, column]."""
    target = target - target.mean()
    left, singular, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    kept = singular[:, None] ** 2 / (singular[:, None] ** 2 + _PENALTIES)  # [axis, penalty]
    fitted = left @ (kept * (target @ left)[:, None])
    residuals = (target[:, None] - fitted) / np.maximum(1 - left**2 @ kept, 1e-6)
    return residuals[:, np.square(residuals).sum(axis=0).argmin()]


def cross_fit(columns: Array, targets: Array, parts: Parts) -> Array:
    """Weights [part, column, target], each fitted without its part's rows.

    `columns` is [row, column] and `targets` [row, target]. Every target has its own penalty, the
    one under which the parts are best predicted.
    """
    pieces = [(columns[rows], targets[rows]) for rows in parts.rows()]
    grams = np.array([x.T @ x for x, _ in pieces], dtype=float)
    moments = np.array([x.T @ y for x, y in pieces], dtype=float)
    variances, axes = np.linalg.eigh(grams.sum(axis=0) - grams)
    along = axes.mT @ (moments.sum(axis=0) - moments)
    variances = np.maximum(variances, 0)[..., None]

    def held_out_error(penalty: float) -> Array:
        weights = axes @ (along / (variances + penalty))
        return np.sum(weights * (grams @ weights - 2 * moments), axis=(0, 1))

    best = np.argmin([held_out_error(penalty) for penalty in _PENALTIES], axis=0)
    return axes @ (along / (variances + _PENALTIES[best]))


def held_out(columns: Array, weights: Array, parts: Parts) -> Array:
    """Each row's prediction by the weights that did not see it. [row, target]"""
    predicted = np.empty((len(columns), weights.shape[2]), columns.dtype)
    for rows, own in zip(parts.rows(), weights.astype(columns.dtype), strict=True):
        predicted[rows] = columns[rows] @ own
    return predicted


def standardised(columns: Array) -> Array:
    """[row, column]. One that varies by rounding alone stays near 0."""
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-4)
