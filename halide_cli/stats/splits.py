"""Splits for hold-outs and cross-fitting. The trajectories of one group are never parted.

A group is a person who may return in a later semester, or a cluster such as a class. Without
`Sequences.groups`, each trajectory is its own.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from halide_cli.trajectories import Array, Sequences

N_PARTS = 5


def numbered(labels: Array) -> Array:
    """Labels as 0, 1, ... in order of first appearance.

    >>> numbered(np.array(["b", "a", "b", "c"])).tolist()
    [0, 1, 0, 2]
    """
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def groups_of(data: Sequences) -> Array:
    """Each trajectory's group, from 0 and with none skipped. [trajectory]

    >>> groups_of(Sequences(np.array([2, 1, 1]), groups=np.array([7, 3, 7]))).tolist()
    [0, 1, 0]
    """
    return np.arange(len(data.lengths)) if data.groups is None else numbered(data.groups)


@dataclass(frozen=True, eq=False)
class Parts:
    """Cross-fitting: each copy of a model is trained without one part of the groups.

    >>> data = Sequences(np.array([2, 1, 1]), groups=np.array([7, 8, 7]))
    >>> Parts.deal(data, np.random.default_rng(0)).of_row.tolist()
    [0, 0, 1, 0]
    """

    of_row: Array  # [row]
    count: int

    @classmethod
    def deal(cls, data: Sequences, rng: np.random.Generator, most: int = N_PARTS) -> "Parts":
        groups = groups_of(data)
        n_groups = int(groups.max()) + 1
        count = min(most, n_groups)
        return cls((rng.permutation(n_groups) % count)[groups][data.owners], count)

    def take(self, rows: Array) -> "Parts":
        return Parts(self.of_row[rows], self.count)

    def rows(self) -> Iterator[Array]:
        """The rows of each part in turn."""
        return (np.flatnonzero(self.of_row == part) for part in range(self.count))

    def training_weights(self, weights: Array) -> Array:
        """Each copy's row weights [copy, row]. A lone group is both trained on and held out."""
        return weights * ((self.of_row != np.arange(self.count)[:, None]) | (self.count == 1))

    def held_out(self, values: Array) -> Array:
        """Each row's values under the copy that did not see it. [row, copy, ...] -> [row, ...]"""
        return values[np.arange(len(values)), self.of_row]


def hold_out(data: Sequences, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Masks [row] of the groups to fit on and of those held out. A lone group serves as both.

    >>> fitted, held = hold_out(Sequences(np.full(10, 3)), 0.2, np.random.default_rng(0))
    >>> int(fitted.sum()), int(held.sum())
    (24, 6)
    """
    groups = groups_of(data)
    n_groups = int(groups.max()) + 1
    n_held = int(np.clip(round(share * n_groups), 1, max(1, n_groups - 1)))
    held = (rng.permutation(n_groups) < n_held)[groups][data.owners]
    return ~held if n_groups > 1 else held, held


def stratified_hold_out(
    groups: Array, marked: Array, one_in: int, rng: np.random.Generator
) -> Array:
    """One in `one_in` of the labels in `groups`, with their share of the `marked` trajectories.

    >>> marked = np.arange(20) < 4
    >>> held = stratified_hold_out(np.arange(20), marked, 4, np.random.default_rng(0))
    >>> len(held), int(marked[held].sum())
    (5, 1)
    """
    in_turn = groups[np.lexsort((rng.random(len(marked)), ~marked))]
    _, first = np.unique(in_turn, return_index=True)
    return in_turn[np.sort(first)][1::one_in]


def halves(data: Sequences, rng: np.random.Generator) -> list[Array]:
    """The trajectories of two random halves of the groups.

    >>> data = Sequences(np.ones(3, int), groups=np.array([7, 8, 7]))
    >>> sorted(half.tolist() for half in halves(data, np.random.default_rng(0)))
    [[0, 2], [1]]
    """
    groups = groups_of(data)
    place = np.argsort(rng.permutation(int(groups.max()) + 1))[groups]
    in_turn = np.argsort(place, kind="stable")
    return np.split(in_turn, [int(np.sum(place < (groups.max() + 2) // 2))])


def sample_trajectories(
    lengths: Array, rows: int, rng: np.random.Generator, *, shortest: int = 0
) -> Array:
    """Random trajectories that together just reach `rows`. Those under `shortest` are drawn last.

    >>> len(sample_trajectories(np.full(10, 3), 7, np.random.default_rng(0)))
    3
    """
    order = rng.permutation(len(lengths))
    order = order[np.argsort(lengths[order] < shortest, kind="stable")]
    return order[: 1 + np.searchsorted(np.cumsum(lengths[order]), rows)]


def deal_by_name(names: Sequence[str], strata: Sequence[str], count: int) -> Array:
    """Each trajectory's part, given its group's name, with neither a seed nor the order a say.

    Groups are dealt in turn, by their first stratum and then by a hash of their name.

    >>> deal_by_name(["ada", "bo", "ada"], ["S21", "S22", "S22"], 2).tolist()
    [0, 1, 0]
    """
    first: dict[str, str] = {}
    for name, stratum in zip(names, strata, strict=True):
        first[name] = min(first.get(name, stratum), stratum)
    in_turn = sorted(first, key=lambda name: (first[name], hashlib.sha256(name.encode()).digest()))
    parts = {name: place % count for place, name in enumerate(in_turn)}
    return np.array([parts[name] for name in names], dtype=int)
