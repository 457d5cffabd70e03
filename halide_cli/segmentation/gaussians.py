"""Gaussian clusters of windows, and Eq. 2's negative log-likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halide_cli.segmentation.windows import Windows
from halide_cli.trajectories import Array

_CHUNK = 1024  # rows at a time, so that the whitened windows stay in cache


@dataclass(frozen=True, eq=False)
class Gaussians:
    means: Array  # [cluster, dimension]
    precisions: Array  # [cluster, dimension, dimension]

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array]:
        """The upper Cholesky factors U, with T = U U', their product with the means, and log U_ii.

        The first k entries of (x - mean) U involve only the first k of x, and whiten their
        marginal Gaussian. So one factor scores windows of every length.
        """
        factors = np.linalg.cholesky(self.precisions[:, ::-1, ::-1])[:, ::-1, ::-1]
        centres = np.einsum("qi,qij->qj", self.means, factors)
        side_by_side = np.concatenate(list(factors), axis=1)
        return side_by_side, centres.ravel(), np.log(np.diagonal(factors, axis1=1, axis2=2))

    @cached_property
    def _earlier(self) -> "dict[int, Gaussians]":
        return {}

    def context_costs(self, windows: Windows) -> Array:
        """The costs of each window less its newest state: -log N(x_{t-1}, ...). [row, cluster]"""
        size = windows.size
        if windows.window == 1:
            return np.zeros((len(windows.values), len(self.means)))
        if size not in self._earlier:
            covariances = np.linalg.inv(self.precisions)[:, size:, size:]
            self._earlier[size] = Gaussians(self.means[:, size:], np.linalg.inv(covariances))
        context = Windows(windows.values[:, size:], windows.blocks - 1, windows.window - 1)
        return self._earlier[size].costs(context)

    def costs(self, windows: Windows) -> Array:
        """-log N(window), marginal over the blocks that a short window lacks. [row, cluster]"""
        factors, centres, log_diagonals = self._whitening
        factors, centres = (a.astype(windows.values.dtype, copy=False) for a in (factors, centres))
        shape = (len(self.means), windows.window, windows.size)
        constants = (0.5 * np.log(2 * np.pi) - log_diagonals).reshape(shape).sum(axis=2)
        costs = np.empty((len(windows.values), len(self.means)))
        for start in range(0, len(costs), _CHUNK):
            rows = slice(start, start + _CHUNK)
            white = windows.values[rows] @ factors
            white -= centres
            white = white.reshape(-1, *shape)
            per_block = 0.5 * np.einsum("rqbi,rqbi->rqb", white, white) + constants
            present = np.arange(windows.window) < windows.blocks[rows, None]
            costs[rows] = np.einsum("rqb,rb->rq", per_block, present)
        return costs


def cluster_moments(
    windows: Windows, labels: Array, n_clusters: int, floor: float, pooling: float
) -> tuple[Array, Array]:
    """Means [cluster, dimension] and covariances of the full windows.

    Each covariance borrows `pooling` rows per dimension from the clusters' common covariance,
    and `floor` is added to its diagonal.
    """
    dimension, full = windows.values.shape[1], windows.full
    means = np.empty((n_clusters, dimension))
    scatters = np.empty((n_clusters, dimension, dimension))
    counts = np.bincount(labels[full], minlength=n_clusters)[:, None, None]
    for cluster in range(n_clusters):
        members = windows.values[full & (labels == cluster)]
        means[cluster] = members.mean(axis=0, dtype=float)
        members -= means[cluster].astype(members.dtype)
        scatters[cluster] = members.T @ members
    borrowed = pooling * dimension
    common = scatters.sum(axis=0) / counts.sum()
    return means, (scatters + borrowed * common) / (counts + borrowed) + floor * np.eye(dimension)
