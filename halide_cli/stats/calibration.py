"""Calibration: predicted probabilities against how often each action was taken."""

from typing import NamedTuple

import numpy as np

from halide_cli.trajectories import Array

N_BINS = 10  # of equal width


class Calibration(NamedTuple):
    """Sums [action, bin], which unlike scikit-learn's curves can be pooled over folds and seeds.

    >>> probabilities = np.array([[0.75, 0.25]] * 4)
    >>> found = Calibration.of(np.array([0, 0, 1, 1]), probabilities)
    >>> [each.tolist() for each in found.curve(0)], found.error(0)
    ([[0.75], [0.5]], 0.25)
    """

    decisions: Array
    probability: Array
    taken: Array

    @classmethod
    def of(cls, actions: Array, probabilities: Array) -> "Calibration":
        """From the actions taken [row] and probabilities [row, action]."""
        n_actions = probabilities.shape[1]
        bins = np.clip((probabilities * N_BINS).astype(int), 0, N_BINS - 1)
        cells = (bins + N_BINS * np.arange(n_actions)).ravel()
        taken = actions[:, None] == np.arange(n_actions)
        sums = (
            np.bincount(cells, weights, n_actions * N_BINS).reshape(n_actions, N_BINS)
            for weights in (None, probabilities.ravel(), taken.ravel())
        )
        return cls(*sums)

    def curve(self, action: int, fewest: int = 1) -> tuple[Array, Array]:
        """The mean probability and the share taken, in each bin of `fewest` decisions or more."""
        kept = self.decisions[action] >= fewest
        decisions = self.decisions[action, kept]
        return self.probability[action, kept] / decisions, self.taken[action, kept] / decisions

    def error(self, action: int) -> float:
        """The expected calibration error: the curve's mean distance from the diagonal."""
        gaps = np.abs(self.probability[action] - self.taken[action])
        return float(gaps.sum() / self.decisions[action].sum())
