"""First labels for TICC. Each kind of start suits another kind of regime."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from halide_cli.segmentation.windows import Windows
from halide_cli.trajectories import Array, Sequences

_LLOYD_STEPS = 12


def first_labels(
    windows: Windows, sequences: Sequences, n_clusters: int, n_starts: int, rng: np.random.Generator
) -> Iterator[Array]:
    """k-means on the slowest directions, on the states, and on their local second moments."""
    points = windows.values[:, : windows.size].astype(float)
    points -= points.mean(axis=0)
    slow = _slow_directions(points, sequences, n_clusters)
    views = [slow, points, _slow_directions(_products(points), sequences, n_clusters)]
    views = [
        _smooth(view, sequences, passes) for view, passes in zip(views, (1, 1, 6), strict=True)
    ]
    for start in range(n_starts):
        yield _k_means(views[start % len(views)], n_clusters, rng)


def _slow_directions(points: Array, sequences: Sequences, count: int) -> Array:
    """The directions that persist most from step to step, scaled by how much they do."""
    later = np.flatnonzero(sequences.steps > 0)
    if not len(later):
        return points
    lagged = points[later].T @ points[later - 1] / len(later)
    spread = points.T @ points / len(points) + 1e-3 * np.eye(points.shape[1])
    persistence, directions = scipy.linalg.eigh((lagged + lagged.T) / 2, spread)
    return points @ (directions * np.abs(persistence))[:, -count:]


def _products(points: Array) -> Array:
    """Centred pairwise products of the leading components: regimes may differ in these alone."""
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    leading = np.tanh(points @ (axes / np.sqrt(np.abs(variances) + 1e-3))[:, -12:] / 2)
    left, right = np.triu_indices(leading.shape[1])
    products = leading[:, left] * leading[:, right]
    return products - products.mean(axis=0)


def _smooth(points: Array, sequences: Sequences, passes: int) -> Array:
    """Average each row with its neighbours in the same trajectory."""
    rows = np.arange(len(points))
    before = rows - (sequences.steps > 0)
    after = rows + (sequences.steps < sequences.lengths[sequences.owners] - 1)
    for _ in range(passes):
        points = (2 * points + points[before] + points[after]) / 4
    return points


def _k_means(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans

    n_clusters = min(n_clusters, len(np.unique(points @ rng.normal(size=points.shape[1]))))
    model = KMeans(n_clusters, n_init=1, max_iter=_LLOYD_STEPS, random_state=rng.integers(2**31))
    return model.fit_predict(points).astype(np.int64)
