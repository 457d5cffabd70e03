"""Score tests of the logged propensities.

If they are right, 1[action = a] / propensity has mean 1 given anything that was known before,
wherever a can be drawn. So nothing known before predicts the errors

    e = m (1[action = a] / propensity - 1)

where m, the modelled propensity of a, only keeps rare actions from drowning the others.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, ndtr

from halide_cli.stats.clusters import sums_by
from halide_cli.stats.splits import numbered
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.study import Study

ALARM = 0.001  # the p-value at which one family of tests finds a fault
MOSTLY = 0.5  # a correlation of draws from which they count as shared
_LARGEST = 30.0  # an error, where one tiny propensity would otherwise shift the mean of all


@dataclass(frozen=True)
class Likeness:
    """How alike the draws are within the levels of a label."""

    p_value: float
    correlation: float  # between two draws of one level: 1 where the action is constant in each


@dataclass(frozen=True, eq=False)
class Draws:
    errors: Array  # [row, action] e; 0 where the row says nothing of the action
    spreads: Array  # [row, action] their standard deviations
    units: Array | None = None  # [row] where one draw served several rows: which, from 0

    @classmethod
    def of(cls, study: Study, behaviour: Behaviour) -> "Draws":
        modelled = behaviour.modelled * (study.propensities < 1)[:, None]
        errors = modelled * (study.taken / behaviour.propensities[:, None] - 1)
        # With two actions, one's errors are the other's with the sign turned.
        shown = slice(1 if study.n_actions == 2 else 0, None)
        return cls(errors[:, shown], np.sqrt(modelled * (1 - modelled))[:, shown])

    def shared_by(self, units: Array) -> "Draws":
        return replace(self, units=numbered(units))

    def scores(self, predictors: Array, *, centre: bool = True) -> Array:
        """z [predictor, action] of the errors' covariance with predictors [row, predictor].

        The variance is the larger of the observed and the expected, since a rare action makes the
        first too small where it is lacking, and the second where it is frequent.
        """
        scores = np.zeros((predictors.shape[1], self.errors.shape[1]))
        for action, (errors, spreads) in enumerate(zip(self.errors.T, self.spreads.T, strict=True)):
            if not spreads.any():
                continue
            columns = predictors
            if centre:
                columns = predictors - np.average(predictors, axis=0, weights=spreads**2)
                columns[:, np.ptp(predictors[spreads > 0], axis=0) < 1e-9] = 0
            found, expected = columns * errors[:, None], columns * spreads[:, None]
            if self.units is not None:
                found, expected = sums_by(self.units, found), sums_by(self.units, expected)
            variances = np.maximum((found**2).sum(axis=0), (expected**2).sum(axis=0))
            scores[:, action] = found.sum(axis=0) / np.sqrt(np.maximum(variances, 1e-300))
        return scores

    def p_values(self, predictors: Array, *, centre: bool = True) -> Array:
        """For each predictor [row, predictor], with Bonferroni's allowance for the actions."""
        largest = np.abs(self.scores(predictors, centre=centre)).max(axis=1)
        return 2 * ndtr(-largest) * self.errors.shape[1]

    def likeness(self, levels: Array, given: Array | None = None) -> Likeness:
        """Of the draws within levels [row], from 0, beyond a line in `given` [row, column].

        Its statistic sums the products of two units' errors within each level, which has mean 0
        however small the levels are.
        """
        known = np.ones((len(levels), 1)) if given is None else np.c_[np.ones(len(levels)), given]
        units = np.arange(len(levels))
        if self.units is not None:
            units = numbered(self.units * (levels.max() + 1) + levels)
        level_of = np.zeros(units.max() + 1, int)
        level_of[units] = levels
        p_values, products, most = [1.0], 0.0, 0.0
        for errors, spreads in zip(self.errors.T, self.spreads.T, strict=True):
            terms, held = known * spreads[:, None], np.minimum(errors, _LARGEST)
            left = sums_by(units, held - terms @ np.linalg.lstsq(terms, held)[0])
            expected = sums_by(units, spreads) ** 2
            sums, squares, sizes, variances, fourths = sums_by(
                level_of, np.c_[left, left**2, np.abs(left), expected, expected**2]
            ).T
            scales = np.maximum(np.maximum(variances, squares), 1e-300)
            freedom = np.sum(1 - fourths / np.maximum(variances, 1e-150) ** 2, where=variances > 0)
            if freedom > 0.5:
                excess = np.sum((sums**2 - squares) / scales)
                p_values.append(chdtrc(freedom, max(freedom + excess, 0)))
                products += np.sum(sums**2 - squares)
                most += np.sum(sizes**2 - squares)
        return Likeness(min(p_values) * self.errors.shape[1], products / max(most, 1e-300))
