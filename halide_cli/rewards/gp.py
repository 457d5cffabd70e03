"""Step rewards from each student's one delayed return, by a Gaussian process."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from halide_cli.settings import Count, Positive, Settings
from halide_cli.trajectories import Array, Trajectories

_CHUNK = 2048  # rows of the kernel held at a time


@dataclass(frozen=True)
class GpSettings(Settings):
    length_scale: Positive
    noise: Positive | Literal["auto"]
    exact_rows: Count
    landmarks: Count


def median_distance(states: Array, rng: np.random.Generator) -> float:
    """Between distinct states, from a sample of pairs; 1 where all are equal."""
    first, second = rng.integers(len(states), size=(2, 2000))
    distances = np.linalg.norm(states[first] - states[second], axis=1)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


class RewardProcess:
    """The process at one length scale, in the eigenvectors of D K D', where any noise is cheap.

    D sums a student's rows. K is the RBF kernel on (x / length_scale, one-hot a), which gives the
    action as much say as the whole state. With `landmarks` (rows), K is Nystrom's approximation
    on them, and the cost is linear in the rows.
    """

    def __init__(
        self, data: Trajectories, returns: Array, length_scale: float, landmarks: Array | None
    ) -> None:
        self._data, self._returns, self._length_scale = data, returns, length_scale
        self._anchors = _points(data, slice(None) if landmarks is None else landmarks, length_scale)
        # r = K[:, anchors] directions / (variances + s2), and R has `explained` along each axis.
        if landmarks is None:
            by_student = [np.add.reduceat(k, data.starts, axis=1) for _, k in self._kernels()]
            variances, axes = np.linalg.eigh(np.add.reduceat(np.vstack(by_student), data.starts))
            along = returns @ axes
            self._directions, self._explained = (axes * along)[data.owners], along**2
        else:
            # K is about F F' with F = K[:, landmarks] basis, which makes the formula a ridge fit.
            values, vectors = np.linalg.eigh(_kernel(data, landmarks, self._anchors, length_scale))
            kept = values > 1e-10 * values[-1]
            basis = vectors[:, kept] / np.sqrt(values[kept])
            gram, moment = self._summed_features(basis)
            variances, axes = np.linalg.eigh(gram)
            along = moment @ axes
            self._directions = basis @ axes * along
            self._explained = along**2 / np.maximum(variances, 1e-12 * variances[-1])
        self._variances = np.maximum(variances, 0)

    def rewards(self, noise: float) -> Array:
        """The posterior mean r = K D' (D K D' + s2 I)^-1 R, with s2 = `noise`. [row]"""
        weights = self._directions @ (1 / (self._variances + noise))
        return np.concatenate([kernel @ weights for _, kernel in self._kernels()])

    def log_evidence(self, noise: float) -> float:
        """log N(R; 0, c (D K D' + s2 I)) at the likeliest c, which leaves the rewards alone."""
        n_students, ratios = len(self._returns), self._variances / noise
        misfit = self._returns @ self._returns - self._explained @ (ratios / (1 + ratios))
        spread = n_students * (1 + np.log(2 * np.pi * max(misfit, 1e-12) / n_students))
        return -0.5 * float(spread + np.log1p(ratios).sum())

    def _summed_features(self, basis: Array) -> tuple[Array, Array]:
        """(D F)' D F and (D F)' R."""
        data, size = self._data, basis.shape[1]
        gram, moment = np.zeros((size, size)), np.zeros(size)
        unfinished = np.zeros(len(basis))  # the sum so far of a student who spans two chunks
        for rows, kernel in self._kernels():
            students, starts = np.unique(data.owners[rows], return_index=True)
            sums = np.add.reduceat(kernel, starts)
            sums[0] += unfinished
            done = data.starts[students] + data.lengths[students] <= rows.stop
            unfinished = sums[~done].sum(axis=0)
            features = sums[done] @ basis
            gram += features.T @ features
            moment += features.T @ self._returns[students[done]]
        return gram, moment

    def _kernels(self) -> Iterator[tuple[slice, Array]]:
        """K[rows, anchors], a few rows at a time."""
        for start in range(0, self._data.n_rows, _CHUNK):
            rows = slice(start, start + _CHUNK)
            yield rows, _kernel(self._data, rows, self._anchors, self._length_scale)


def _points(data: Trajectories, rows: slice | Array, length_scale: float) -> Array:
    states = data.states[rows].astype(float) / length_scale
    return np.hstack([states, np.eye(data.n_actions)[data.actions[rows]]])


def _kernel(data: Trajectories, rows: slice | Array, others: Array, length_scale: float) -> Array:
    """exp(-|u - v|^2 / 2) between these rows' points and `others`. [row, other]"""
    points = _points(data, rows, length_scale)
    exponent = points @ others.T
    exponent -= np.square(points).sum(axis=1)[:, None] / 2
    exponent -= np.square(others).sum(axis=1) / 2
    return np.exp(exponent, out=exponent)
