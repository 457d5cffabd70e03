"""Linear splines, with knots at quantiles."""

from dataclasses import dataclass

import numpy as np

from halide_cli.trajectories import Array


@dataclass(frozen=True, eq=False)
class LinearSpline:
    """The functions |input - knot|. With the inputs themselves, they span piecewise-linear curves.

    >>> inputs = np.array([[0.0, 0], [1, 1], [2, 1], [3, 0], [4, 1]])
    >>> LinearSpline.fit(inputs, 1).of(inputs).tolist()
    [[2.0], [1.0], [0.0], [1.0], [2.0]]
    """

    columns: Array  # [knot] the input that it belongs to
    knots: Array  # [knot]

    @classmethod
    def fit(cls, inputs: Array, n_knots: int) -> "LinearSpline":
        """At most `n_knots` for each of inputs [row, input]: none repeats, or lies at an end."""
        return cls.at(inputs, np.linspace(0, 1, n_knots + 2)[1:-1])

    @classmethod
    def at(cls, inputs: Array, quantiles: Array) -> "LinearSpline":
        """As `fit`, at these rising quantiles [knot]."""
        edges = np.quantile(inputs, [0, *quantiles, 1], axis=0, method="lower")
        inside = (edges[1:-1] > edges[:-2]) & (edges[1:-1] < edges[-1])
        return cls(np.nonzero(inside)[1], edges[1:-1][inside])

    def of(self, inputs: Array) -> Array:
        """[row, input] -> [row, knot]"""
        return np.abs(inputs[:, self.columns] - self.knots)
