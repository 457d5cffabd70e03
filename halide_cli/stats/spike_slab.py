"""Bayesian regression in which most columns, or all, may have no effect (spike and slab)."""

from dataclasses import dataclass

import numpy as np

from halide_cli.trajectories import Array

_CHAINS, _WARM_UP, _SWEEPS = 48, 12, 12
# An active coefficient's variance is scaled inverse chi-squared, in units of the target's.
_TYPICAL_SIZE, _SIZE_WEIGHT = 0.06, 3.0


@dataclass(frozen=True, eq=False)
class Regression:
    """target = columns @ b + noise, as sums over students. All have a mean square of about 1."""

    gram: Array  # [column, column]
    moments: Array  # [column]
    total: float
    n_students: float

    @classmethod
    def of(cls, columns: Array, target: Array, worth: float) -> "Regression":
        """With a likelihood that is tempered to that of `worth` students."""
        weight = worth / len(target)
        gram, moments = weight * columns.T @ columns, weight * target @ columns
        return cls(gram, moments, weight * float(target @ target), worth)

    def log_bayes_factor(self, chosen: Array, explained: float) -> float:
        """Of "the `chosen` columns explain about this share of the variance", against "none do"."""
        precision = len(chosen) / explained
        inner = self.gram[np.ix_(chosen, chosen)] + precision * np.eye(len(chosen))
        fit = self.moments[chosen] @ np.linalg.solve(inner, self.moments[chosen])
        return float(fit - np.linalg.slogdet(inner / precision)[1]) / 2

    def sample(
        self, families: Array, priors: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The posterior mean of b [column] and draws [draw, column], by Gibbs sampling.

        The columns of a family [column] share how large the active ones are, and how many, which
        has a beta prior [family, 2]. Many short chains run at once.
        """
        gram, moments = self.gram, self.moments
        members = np.eye(len(priors))[families]  # [column, family]
        sizes = members.sum(axis=0)
        b, active = np.zeros((len(families), _CHAINS)), np.zeros((len(priors), _CHAINS))
        slab, noise = np.full(active.shape, _TYPICAL_SIZE**2), np.ones(_CHAINS)
        summed = np.zeros(len(families))
        for sweep in range(_WARM_UP + _SWEEPS):
            # Given the others, an active coefficient is normal with this variance. [column, chain]
            variances = 1 / (np.diag(gram)[:, None] / noise + 1 / slab[families])
            hurdles = rng.logistic(size=b.shape) - np.log(variances / slab[families]) / 2
            jitter = rng.normal(size=b.shape) * np.sqrt(variances)
            for j, family in enumerate(families):
                pull = (moments[j] - gram[j] @ b + gram[j, j] * b[j]) / noise
                centre, others = variances[j] * pull, active[family] - (b[j] != 0)
                on, off = priors[family]
                odds = (on + others) / (off + sizes[family] - 1 - others)
                chosen = np.log(odds) + centre * pull / 2 > hurdles[j]
                b[j], active[family] = chosen * (centre + jitter[j]), others + chosen
            squares = _SIZE_WEIGHT * _TYPICAL_SIZE**2 + members.T @ b**2
            slab = squares / rng.chisquare(_SIZE_WEIGHT + active)
            error = self.total - 2 * moments @ b + np.sum(b * (gram @ b), axis=0)
            noise = (1 + error) / rng.chisquare(1 + self.n_students, _CHAINS)
            if sweep >= _WARM_UP:
                summed += b.mean(axis=1)
        return summed / _SWEEPS, b.T
