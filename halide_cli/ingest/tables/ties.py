"""Decisions of one student at one time: in the file's order, or in none."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.trajectories import Array

_ONE_WAY = 0.9  # the share of steps in time; files that were joined leave a few steps back


@dataclass(frozen=True, eq=False)
class Ties:
    """Rows sorted by student and time. A moment is a run of rows that share both."""

    owners: Array  # [row] trajectories, numbered from 0
    tied: Array  # [row] whether the row shares its moment with the one before

    @cached_property
    def moments(self) -> Array:
        return np.cumsum(~self.tied) - 1

    @cached_property
    def shared(self) -> Array:
        """Whether each row shares its moment with any other."""
        return np.asarray(self.tied | np.roll(self.tied, -1))

    def as_listed(self, positions: Array) -> Array:
        """`positions` [row], the rows' places in the file, with each moment in the file's order.

        A student who is listed newest first is read from the bottom up.
        """
        listed = np.lexsort((positions, self.owners))
        steps = np.diff(self.moments[listed], prepend=0) * (np.diff(self.owners, prepend=-1) == 0)
        back, moves = (np.bincount(self.owners, chosen) for chosen in (steps < 0, steps != 0))
        directions = np.where((back >= _ONE_WAY * moves) & (back > 0), -1, 1)
        return np.asarray(
            positions[np.lexsort((positions * directions[self.owners], self.moments))]
        )

    def shuffled(
        self,
        order: Array,
        before: Mapping[str, Any],
        after: Mapping[str, Any],
        quality: Array | None,
    ) -> Array:
        """Reorder each moment by a hash of its rows, so that the file's order changes nothing.

        Sorting by the action itself would plant a pattern for models to find. So rows go by what
        is known `before` the choice, then by what is known `after` it, and identical rows are
        numbered so that they scatter instead of forming a run.
        """
        slots = np.flatnonzero(self.shared)
        runs, rows = self.moments[slots], order[slots]
        if quality is not None:  # it may be absent in prediction, so it only orders identical rows
            rows = rows[np.lexsort((quality[rows], runs))]
        state = row_hashes(before, rows)
        content = pd.Series(state + row_hashes(after, rows))
        copy = content.groupby([runs, content]).cumcount().to_numpy(np.uint64)
        scattered = pd.util.hash_array(content.to_numpy() + pd.util.hash_array(copy))
        shuffled = order.copy()
        shuffled[slots] = rows[np.lexsort((scattered, state, runs))]
        return shuffled


def row_hashes(columns: Mapping[str, Any], rows: Array) -> Array:
    """A hash of each row's content that ignores the order, case and spacing of the columns."""
    total = np.zeros(len(rows), np.uint64)
    for name, values in columns.items():
        cells = pd.util.hash_array(values[rows])
        total += pd.util.hash_array(cells ^ np.uint64(zlib.crc32(loose(name).encode())))
    return total
