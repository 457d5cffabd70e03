"""A Gaussian over windows for each high-level state, and Eq. 2's negative log-likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halide_cli.segmentation.windows import Windows
from halide_cli.trajectories import Array

_CHUNK = 1024  # rows at a time, so that the whitened windows stay in cache


@dataclass(frozen=True, eq=False)
class Gaussians:
    means: Array  # [high-level state, dimension]
    precisions: Array  # [high-level state, dimension, dimension]

    @cached_property
    def _whitening(self) -> Array:
        """The upper Cholesky factors U, with T = U U'. [high-level state, dimension, dimension]

        The first k entries of (x - mean) U involve only the first k of x, and whiten their
        marginal Gaussian. So one factor scores windows of every length.
        """
        return np.linalg.cholesky(self.precisions[:, ::-1, ::-1])[:, ::-1, ::-1]

    @cached_property
    def _blocks(self) -> dict[tuple[int, np.dtype], tuple[list[Array], list[Array]]]:
        return {}

    def _by_block(self, size: int, dtype: np.dtype) -> tuple[list[Array], list[Array]]:
        """For each block: its columns of every U, less the zeros, and of mean U."""
        if (size, dtype) not in self._blocks:
            centres = np.einsum("qi,qij->qj", self.means, self._whitening).astype(dtype)
            factors, ends = self._whitening.astype(dtype), range(size, centres.shape[1] + 1, size)
            self._blocks[size, dtype] = (
                [np.hstack([*factors[:, :e, e - size : e]]) for e in ends],
                [centres[:, e - size : e].ravel() for e in ends],
            )
        return self._blocks[size, dtype]

    @cached_property
    def _earlier(self) -> "dict[int, Gaussians]":
        return {}

    def context_costs(self, windows: Windows) -> Array:
        """-log N(x_{t-1}, ...), of each window less its newest state. [row, high-level state]"""
        size = windows.size
        if windows.window == 1:
            return np.zeros((len(windows.values), len(self.means)))
        if size not in self._earlier:
            covariances = np.linalg.inv(self.precisions)[:, size:, size:]
            self._earlier[size] = Gaussians(self.means[:, size:], np.linalg.inv(covariances))
        context = Windows(windows.values[:, size:], windows.blocks - 1, windows.window - 1)
        return self._earlier[size].costs(context)

    def costs(self, windows: Windows) -> Array:
        """-log N(window), marginal over the blocks that it lacks. [row, high-level state]"""
        factors, centres = self._by_block(windows.size, windows.values.dtype)
        log_diagonals = np.log(np.diagonal(self._whitening, axis1=1, axis2=2))
        shape = (len(self.means), windows.window, windows.size)
        constants = (0.5 * np.log(2 * np.pi) - log_diagonals).reshape(shape).sum(axis=2)
        costs = np.zeros((len(windows.values), len(self.means)))
        for start in range(0, len(costs), _CHUNK):
            rows = slice(start, start + _CHUNK)
            for block, (factor, centre) in enumerate(zip(factors, centres, strict=True)):
                white = windows.values[rows, : len(factor)] @ factor
                white -= centre
                white = white.reshape(len(white), len(self.means), -1)
                cost = 0.5 * np.einsum("rqi,rqi->rq", white, white) + constants[:, block]
                costs[rows] += cost * (block < windows.blocks[rows, None])
        return costs


def state_moments(
    windows: Windows, labels: Array, n_states: int, floor: float, pooling: float
) -> tuple[Array, Array]:
    """Means [high-level state, dimension] and covariances of the full windows.

    Each covariance borrows `pooling` rows per dimension from the common covariance,
    and `floor` is added to its diagonal.
    """
    dimension, full = windows.values.shape[1], windows.full
    means = np.empty((n_states, dimension))
    scatters = np.empty((n_states, dimension, dimension))
    counts = np.bincount(labels[full], minlength=n_states)[:, None, None]
    for label in range(n_states):
        members = windows.values[full & (labels == label)]
        means[label] = members.mean(axis=0, dtype=float)
        members -= means[label].astype(members.dtype)
        scatters[label] = members.T @ members
    borrowed = pooling * dimension
    common = scatters.sum(axis=0) / counts.sum()
    return means, (scatters + borrowed * common) / (counts + borrowed) + floor * np.eye(dimension)
