"""First labels for TICC. Each kind of start suits another kind of regime."""

from functools import cache
from itertools import combinations

import numpy as np
import scipy.linalg

from halide_cli.segmentation.windows import Windows
from halide_cli.trajectories import Array, Sequences

_LLOYD_STEPS = 12
_MOST_POINTS = 5000  # that the centres are estimated from


def views_of(windows: Windows, sequences: Sequences, n_states: int) -> list[Array]:
    """Up to four views [row, direction] of the states, for k-means to start from."""
    points = windows.values[:, : windows.size].astype(float)
    points -= points.mean(axis=0)
    later = np.flatnonzero(sequences.steps > 0)
    if len(later) < 2:
        return [points]
    return [
        _smooth(_slow_directions(points, later, n_states), sequences, 1),
        _jumping_directions(points, later, n_states),
        _smooth(points, sequences, 1),
        _smooth(_slow_directions(_products(points), later, n_states), sequences, 6),
    ]


def merge_states(sizes: Array, means: Array, covariances: Array, n_states: int) -> Array:
    """Each high-level state's new number, after joining pairs at the least loss of likelihood."""

    @cache
    def cost(group: tuple[int, ...]) -> float:
        members = list(group)
        shares = sizes[members] / sizes[members].sum()
        offsets = means[members] - shares @ means[members]
        covariance = np.tensordot(shares, covariances[members], 1) + (shares * offsets.T) @ offsets
        return sizes[members].sum() * np.linalg.slogdet(covariance)[1]

    groups: list[tuple[int, ...]] = [(label,) for label in range(len(sizes))]
    while len(groups) > n_states:
        a, b = min(combinations(groups, 2), key=lambda p: cost(p[0] + p[1]) - sum(map(cost, p)))
        groups = [*(group for group in groups if group not in (a, b)), a + b]
    numbers = np.empty(len(sizes), np.int64)
    for number, group in enumerate(groups):
        numbers[list(group)] = number
    return numbers


def _second_moment(rows: Array) -> Array:
    return rows.T @ rows / len(rows) + 1e-3 * np.eye(rows.shape[1])


def _leading(points: Array, interest: Array, count: int) -> Array:
    """The points along the directions with the most `interest` per variance, scaled by it."""
    gains, directions = scipy.linalg.eigh((interest + interest.T) / 2, _second_moment(points))
    return points @ (directions * np.abs(gains))[:, -count:]


def _slow_directions(points: Array, later: Array, count: int) -> Array:
    """Regimes last, and noise does not."""
    return _leading(points, points[later].T @ points[later - 1] / len(later), count)


def _jumping_directions(points: Array, later: Array, count: int) -> Array:
    """Regimes change in rare large jumps, and a student's lasting traits do not."""
    moves = points[later] - points[later - 1]
    sizes = np.einsum("ri,ri->r", moves @ np.linalg.inv(_second_moment(moves)), moves)
    small, large = np.split(moves[np.argsort(sizes)], [int(0.8 * len(moves))])
    return _leading(points, _second_moment(large) - _second_moment(small), count)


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


def k_means(points: Array, n_states: int, rng: np.random.Generator) -> Array:
    from sklearn.cluster import KMeans

    sample = points[:: -(-len(points) // _MOST_POINTS)]
    n_states = min(n_states, len(np.unique(sample @ rng.normal(size=points.shape[1]))))
    model = KMeans(n_states, n_init=2, max_iter=_LLOYD_STEPS, random_state=rng.integers(2**31))
    return model.fit(sample).predict(points).astype(np.int64)
