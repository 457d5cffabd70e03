"""Bayesian regression in which most columns, or all, may have no effect (spike and slab)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from halide_cli.trajectories import Array

_CHAINS, _WARM_UP, _SWEEPS = 32, 6, 10
# An active coefficient's variance is scaled inverse chi-squared, in units of the target's.
_TYPICAL_SIZE, _SIZE_WEIGHT = 0.08, 3.0


@dataclass(frozen=True, eq=False)
class Regression:
    """target = columns @ b + noise, as sums over students. All have a mean square of about 1.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500, 2))
    >>> regression = Regression.of(x, 0.6 * x[:, 0] + 0.8 * noise[:, 0], worth=500)
    >>> [regression.log_bayes_factor(np.array([column]), 0.1) > 0 for column in (0, 1)]
    [True, False]
    """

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
        self, blocks: Array, families: Array, priors: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The posterior mean of b [column] and draws [draw, column], by Gibbs sampling.

        The columns come in runs, the `blocks` [column] 0, 1, ..., each active or not as a whole.
        The blocks of a family [block] share how large the active ones are, and how many, which has
        a beta prior [family, 2]. Many short chains run at once.
        """
        starts = np.flatnonzero(np.diff(blocks, prepend=-1))
        spans = list(map(slice, starts, [*starts[1:], None]))
        # On its own axes a block's coefficients are independent, and their prior is the same.
        axes = block_diag(*(np.linalg.eigh(self.gram[span, span])[1] for span in spans))
        gram, moments = axes.T @ self.gram @ axes, self.moments @ axes
        diagonal, kinds = np.diag(gram)[:, None], families[blocks]
        members = np.eye(len(priors))[kinds]  # [column, family]
        sizes = np.bincount(families)
        b, active = np.zeros((len(blocks), _CHAINS)), np.zeros((len(priors), _CHAINS))
        slab, noise = np.full(active.shape, _TYPICAL_SIZE**2), np.ones(_CHAINS)
        summed = np.zeros_like(b)
        for sweep in range(_WARM_UP + _SWEEPS):
            # Given the others, an active coefficient is normal with this variance. [column, chain]
            variances = 1 / (diagonal / noise + 1 / slab[kinds])
            narrowing = np.add.reduceat(np.log(variances / slab[kinds]), starts)
            jitter = rng.normal(size=b.shape) * np.sqrt(variances)
            for span, family, narrowed in zip(spans, families, narrowing, strict=True):
                pull = (moments[span, None] - gram[span] @ b + diagonal[span] * b[span]) / noise
                centre, others = variances[span] * pull, active[family] - (b[span.start] != 0)
                on, off = priors[family]
                odds = (on + others) / (off + sizes[family] - 1 - others)
                chance = expit(np.log(odds) + (np.sum(centre * pull, axis=0) + narrowed) / 2)
                chosen = rng.random(_CHAINS) < chance
                b[span], active[family] = chosen * (centre + jitter[span]), others + chosen
                if sweep >= _WARM_UP:
                    summed[span] += chance * centre  # less noisy than the draw itself
            squares = _SIZE_WEIGHT * _TYPICAL_SIZE**2 + members.T @ b**2
            slab = squares / rng.chisquare(_SIZE_WEIGHT + members.T @ (b != 0))
            error = self.total - 2 * moments @ b + np.sum(b * (gram @ b), axis=0)
            noise = (1 + error) / rng.chisquare(1 + self.n_students, _CHAINS)
        return axes @ summed.mean(axis=1) / _SWEEPS, (axes @ b).T
