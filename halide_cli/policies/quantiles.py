"""Scaling by quantiles, so that a skewed input's common values stay apart."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from halide_cli.trajectories import Array

_KNOTS = 17
_CHUNK = 256  # rows at a time, which keeps the work in the cache


@dataclass(frozen=True, eq=False)
class Quantiles:
    """A rising, piecewise-linear map of each input to about a standard normal. Flat outside.

    >>> skewed = np.array([[1.0], [10.0], [1000.0]])
    >>> Quantiles.fit(skewed).of(skewed).round(1).ravel() + 0
    array([-1.2,  0. ,  1.2])
    """

    knots: Array  # [knot, input] they may repeat
    scores: Array  # [knot, input]

    @classmethod
    def fit(cls, inputs: Array) -> "Quantiles":
        ordered = np.sort(inputs, axis=0)
        knots = ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)]
        # Equal values share the middle of their ranks.
        ranks = [
            column.searchsorted(at, "left") + column.searchsorted(at, "right")
            for column, at in zip(ordered.T, knots.T, strict=True)
        ]
        scores = ndtri(np.transpose(ranks) / (2 * len(ordered))).astype(np.float32)
        scaled = cls(knots, scores).of(inputs)
        return cls(knots, (scores - scaled.mean(axis=0)) / np.maximum(scaled.std(axis=0), 0.3))

    def of(self, inputs: Array) -> Array:
        """[row, input]"""
        widths, rises = np.diff(self.knots, axis=0), np.diff(self.scores, axis=0)
        slopes = rises / np.maximum(widths, 1e-12)
        scaled = np.empty_like(inputs)
        for start in range(0, len(inputs), _CHUNK):
            covered = inputs[start : start + _CHUNK, None] - self.knots[:-1]
            np.minimum(np.maximum(covered, 0, out=covered), widths, out=covered)
            scaled[start : start + _CHUNK] = np.einsum("rki,ki->ri", covered, slopes)
        return scaled + self.scores[0]
