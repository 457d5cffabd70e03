"""Step rewards from each student's one delayed return, by a Gaussian process."""

from dataclasses import dataclass

import numpy as np

from halide_cli.settings import Count, Positive, Settings
from halide_cli.trajectories import Array, Trajectories

_CHUNK = 2048  # rows of the kernel held at a time


@dataclass(frozen=True)
class GpSettings(Settings):
    length_scale: Positive
    noise: Positive
    exact_rows: Count
    landmarks: Count


def median_distance(states: Array, rng: np.random.Generator) -> float:
    """Between distinct states, from a sample of pairs; 1 where all are equal."""
    first, second = rng.integers(len(states), size=(2, 2000))
    distances = np.linalg.norm(states[first] - states[second], axis=1)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def step_rewards(
    data: Trajectories,
    returns: Array,
    length_scale: float,
    noise: float,
    landmarks: Array | None = None,
) -> Array:
    """r = K D' (D K D' + s2 I)^-1 R, for returns R [trajectory] and s2 = `noise`. [row]

    D sums a student's rows. K is the RBF kernel on (x / length_scale, one-hot a), which gives the
    action as much say as the whole state. With `landmarks` (rows), K is Nystrom's approximation
    on them, and the cost is linear in the rows.
    """
    if landmarks is None:
        everything = _points(data, slice(None), length_scale)
        by_student = np.vstack(
            [
                np.add.reduceat(_kernel(data, rows, everything, length_scale), data.starts, axis=1)
                for rows in _chunks(data.n_rows)
            ]
        )
        covariance = np.add.reduceat(by_student, data.starts)
        return by_student @ np.linalg.solve(covariance + noise * np.eye(len(returns)), returns)

    # K is about F F' with F = K[:, landmarks] basis, which turns the formula into a ridge fit.
    anchors = _points(data, landmarks, length_scale)
    values, vectors = np.linalg.eigh(_kernel(data, landmarks, anchors, length_scale))
    kept = values > 1e-10 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    gram, moment = noise * np.eye(basis.shape[1]), np.zeros(basis.shape[1])
    unfinished = np.zeros(len(anchors))  # the sum so far of a student who spans two chunks
    for rows in _chunks(data.n_rows):
        students, starts = np.unique(data.owners[rows], return_index=True)
        sums = np.add.reduceat(_kernel(data, rows, anchors, length_scale), starts)
        sums[0] += unfinished
        done = data.starts[students] + data.lengths[students] <= rows.stop
        unfinished = sums[~done].sum(axis=0)
        features = sums[done] @ basis
        gram += features.T @ features
        moment += features.T @ returns[students[done]]
    weights = basis @ np.linalg.solve(gram, moment)
    return np.concatenate(
        [_kernel(data, rows, anchors, length_scale) @ weights for rows in _chunks(data.n_rows)]
    )


def _chunks(n_rows: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, n_rows, _CHUNK)]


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
