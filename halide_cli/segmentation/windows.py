"""From states to the windows that are labelled."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from halide_cli.trajectories import Array, Sequences

ROWS_PER_DIMENSION = 10  # below this, a row fits only the high-level state that it started in
MIN_COMPONENTS = 20  # regimes can lie behind the leading components
MAX_COMPONENTS = 48


def projected_size(
    requested: int | Literal["auto"] | None, n_rows: int, n_features: int, load: int
) -> int | None:
    """How many components to segment on, or None for the features as they are.

    `load` is the number of high-level states times the window.
    """
    if requested == "auto":
        affordable = n_rows // (ROWS_PER_DIMENSION * load)
        if affordable >= n_features:
            return None
        requested = int(np.clip(affordable, MIN_COMPONENTS, MAX_COMPONENTS))
    return None if requested is None else min(requested, n_features)


@dataclass(frozen=True, eq=False)
class Projection:
    """Whitened principal components."""

    mean: Array  # [feature]
    axes: Array  # [feature, component]

    @classmethod
    def fit(cls, states: Array, n_components: int) -> "Projection":
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(states, rowvar=False, bias=True)))
        # Whitening a direction with no variance would only magnify rounding.
        kept = max(1, min(n_components, int(np.sum(variances > 1e-6))))
        scales = np.sqrt(np.maximum(variances[::-1][:kept], 1e-6))
        return cls(states.mean(axis=0, dtype=float), axes[:, ::-1][:, :kept] / scales)

    def apply(self, states: Array) -> Array:
        return states @ self.axes - self.mean @ self.axes


@dataclass(frozen=True, eq=False)
class Windows:
    """Each row with the rows before it in the same trajectory, newest first.

    >>> Windows.over(np.array([[1], [2], [3]]), Sequences(np.array([2, 1])), 2).values.tolist()
    [[1, 0], [2, 1], [3, 0]]
    """

    values: Array  # [row, window * size]; zeros where a short window has no block
    blocks: Array  # [row] how many blocks are real
    window: int

    @classmethod
    def over(cls, points: Array, sequences: Sequences, window: int) -> "Windows":
        blocks = np.minimum(sequences.steps + 1, window)
        values = np.zeros((len(points), window, points.shape[1]), points.dtype)
        for lag in range(min(window, len(points))):
            values[lag:, lag] = points[: len(points) - lag]
            values[blocks <= lag, lag] = 0
        return cls(values.reshape(len(points), -1), blocks, window)

    @property
    def full(self) -> Array:
        return self.blocks == self.window

    @property
    def size(self) -> int:
        return self.values.shape[1] // self.window

    def take(self, rows: Array) -> "Windows":
        return Windows(self.values[rows], self.blocks[rows], self.window)

    def narrowed(self, n_components: int) -> "Windows":
        """The same windows over the leading principal components, if the states have more."""
        if self.size <= n_components:
            return self
        blocks = self.values.reshape(-1, self.size)
        axes = Projection.fit(blocks[:: self.window], n_components).axes.astype(blocks.dtype)
        return Windows((blocks @ axes).reshape(len(self.blocks), -1), self.blocks, self.window)
