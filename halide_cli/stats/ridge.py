"""Ridge regressions that choose their own penalty, and predict only groups that they did not see.

One decomposition serves every penalty and every target, where a library refits for each.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.stats.splits import Parts, groups_of
from halide_cli.trajectories import Array, Sequences

PENALTIES = np.append(np.geomspace(0.3, 3e5, 13), np.inf)  # for columns of about unit variance
_MANY_PARTS = 20  # nearly as good as leaving out one group at a time


def standardised(columns: Array) -> Array:
    """[row, column]. One that varies by rounding alone stays near 0.

    >>> standardised(np.array([[1.0, 5], [3, 5]])).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-4)


@dataclass(frozen=True, eq=False)
class CrossFit:
    """For each part, W = (X'X + penalty I)^-1 X'Y on the rows of the other parts.

    >>> x = np.linspace(-9, 9, 50)[:, None]
    >>> ridge = CrossFit.of(x, Parts(np.arange(50) % 5, 5))
    >>> bool(np.allclose(ridge.predict(x, ridge.parts, ridge.weights(3 * x)), 3 * x, atol=0.01))
    True
    """

    columns: Array  # [row, column]
    parts: Parts
    grams: Array  # [part, column, column] of the part's own rows
    axes: Array  # [part, column, axis] on which the other parts' Gram matrix is diagonal
    variances: Array  # [part, axis] that diagonal
    free: int  # how many leading axes have no penalty: 1 with an intercept

    @classmethod
    def of(cls, columns: Array, parts: Parts, *, intercept: bool = False) -> "CrossFit":
        """With `intercept`, a first column of ones is added, and is not penalised."""
        if intercept:
            columns = np.column_stack([np.ones(len(columns)), columns])
        grams = np.array([(own := columns[rows]).T @ own for rows in parts.rows()], dtype=float)
        others = grams.sum(axis=0) - grams
        if not intercept:
            variances, axes = np.linalg.eigh(others)
            return cls(columns, parts, grams, axes, np.maximum(variances, 0), 0)
        # Centred on the other parts' means, the columns are orthogonal to the intercept.
        counts, sums = np.maximum(others[:, :1, :1], 1), others[:, :1, 1:]
        variances, inner = np.linalg.eigh(others[:, 1:, 1:] - sums.mT @ sums / counts)
        axes = np.zeros_like(others)
        axes[:, 0, 0], axes[:, :1, 1:], axes[:, 1:, 1:] = 1, -sums @ inner / counts, inner
        variances = np.hstack([counts[:, 0], np.maximum(variances, 0)])
        return cls(columns, parts, grams, axes, variances, 1)

    def penalties(self, targets: Array) -> Array:
        """For targets [row, target], the penalty under which the parts are best predicted."""
        return self._best(self._moments(targets))

    def weights(self, targets: Array) -> Array:
        """W [part, column, target]. Every target [row, target] has its own best penalty."""
        moments = self._moments(targets)
        return self._solve(self._along(moments), self._best(moments))

    @staticmethod
    def predict(columns: Array, parts: Parts, weights: Array) -> Array:
        """Any rows [row, column], by the weights that did not see their part. [row, target]"""
        predicted = np.empty((len(columns), weights.shape[2]), columns.dtype)
        for rows, own in zip(parts.rows(), weights.astype(columns.dtype), strict=True):
            predicted[rows] = columns[rows] @ own
        return predicted

    def residuals(self, target: Array, penalty: float | None = None) -> Array:
        """(I - H) target, where H is the cross-fit as a linear map. [row]"""
        moments = self._moments(target[:, None])
        chosen = self._best(moments) if penalty is None else np.array([penalty])
        weights = self._solve(self._along(moments), chosen)
        return target - self.predict(self.columns, self.parts, weights)[:, 0]

    def adjoint(self, weights: Array, penalty: float) -> Array:
        """(I - H)' weights [row, target]: on a target, these give `weights` on its residuals."""
        pulls = self._solve(self.axes.mT @ self._moments(weights), np.array([penalty]))
        return weights - self.predict(self.columns, self.parts, pulls.sum(axis=0) - pulls)

    def _moments(self, targets: Array) -> Array:
        """X'Y of each part's own rows. [part, column, target]"""
        moments = [self.columns[rows].T @ targets[rows] for rows in self.parts.rows()]
        return np.array(moments, dtype=float)

    def _along(self, moments: Array) -> Array:
        return self.axes.mT @ (moments.sum(axis=0) - moments)

    def _solve(self, along: Array, penalties: Array) -> Array:
        penalised = np.arange(self.variances.shape[1])[:, None] >= self.free
        return self.axes @ (along / (self.variances[..., None] + np.where(penalised, penalties, 0)))

    def _best(self, moments: Array) -> Array:
        along, errors = self._along(moments), []
        for penalty in PENALTIES:
            weights = self._solve(along, np.array([penalty]))
            errors.append(np.sum(weights * (self.grams @ weights - 2 * moments), axis=(0, 1)))
        return PENALTIES[np.argmin(errors, axis=0)]


def unexplained(columns: Array, target: Array, groups: Array | None = None) -> Array:
    """Residuals of `target` [row] on `columns` [row, column], each from a fit without its group.

    Where every row is its own group, these are the leave-one-out residuals, in closed form.

    >>> x = np.linspace(-9, 9, 50)[:, None]
    >>> bool(np.abs(unexplained(x, 3 * x[:, 0] + 1)).max() < 0.01)
    True
    """
    rows = Sequences(np.ones(len(target), int), groups=groups)
    if groups_of(rows).max() + 1 < len(target):
        parts = Parts.deal(rows, np.random.default_rng(0), _MANY_PARTS)
        return CrossFit.of(columns, parts, intercept=True).residuals(target - target.mean())
    target = target - target.mean()
    left, singular, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    kept = singular[:, None] ** 2 / (singular[:, None] ** 2 + PENALTIES)  # [axis, penalty]
    fitted = left @ (kept * (target @ left)[:, None])
    residuals = (target[:, None] - fitted) / np.maximum(1 - left**2 @ kept, 1e-6)
    return residuals[:, np.square(residuals).sum(axis=0).argmin()]
