"""Sorts decisions into trajectories, and settles the order of those that share a time."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.sheet import loose
from halide_cli.trajectories import Array


def same_as_previous(keys: Sequence[Array], order: Array) -> Array:
    """Whether each row, once in `order`, equals the one before it in every key."""
    same = np.ones(len(order), bool)
    same[:1] = False
    for key in keys:
        values = key[order]
        same[1:] &= values[1:] == values[:-1]
    return same


def row_hashes(columns: Mapping[str, Any], rows: Array) -> Array:
    """A hash of each row's content that ignores the order, case and spacing of the columns."""
    total = np.zeros(len(rows), np.uint64)
    for name, values in columns.items():
        cells = pd.util.hash_array(values[rows])
        total += pd.util.hash_array(cells ^ np.uint64(zlib.crc32(loose(name).encode())))
    return total


def ties_differ(order: Array, tied: Array, features: Mapping[str, Any]) -> bool:
    """Whether any tied rows differ in a feature, so that one might record another's action."""
    later = np.flatnonzero(tied)
    return bool(
        np.any(row_hashes(features, order[later]) != row_hashes(features, order[later - 1]))
    )


def file_direction(order: Array, first: Array, tied: Array) -> int:
    """1 if the file lists every student's times oldest first, -1 if newest first, or else 0."""
    moments = np.flatnonzero(~tied)
    top, bottom = np.minimum.reduceat(order, moments), np.maximum.reduceat(order, moments)
    same_student = ~first[moments][1:]
    if (top[1:] > bottom[:-1])[same_student].all():
        return 1
    return -1 if (bottom[1:] < top[:-1])[same_student].all() else 0


def shuffle_ties(
    order: Array,
    tied: Array,
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    quality: Array | None,
) -> Array:
    """Reorder each run of `tied` rows by a hash of their content.

    Sorting by the action itself would plant a pattern for models to find. So rows go by what is
    known `before` the choice, then by what is known `after` it, and identical rows are numbered
    so that they scatter instead of forming a run.
    """
    slots = np.flatnonzero(tied | np.roll(tied, -1))
    runs, rows = np.cumsum(~tied)[slots], order[slots]
    if quality is not None:  # it may be absent in prediction, so it only orders identical rows
        rows = rows[np.lexsort((quality[rows], runs))]
    state = row_hashes(before, rows)
    content = pd.Series(state + row_hashes(after, rows))
    copy = content.groupby([runs, content]).cumcount().to_numpy(np.uint64)
    scattered = pd.util.hash_array(content.to_numpy() + pd.util.hash_array(copy))
    shuffled = order.copy()
    shuffled[slots] = rows[np.lexsort((scattered, state, runs))]
    return shuffled
