"""AUC and average precision when each student counts a given number of times.

Rows are sorted and tallied by student once. A batch of counts then costs a few matrix products.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.sparse import coo_array, csr_array

from halide_cli.trajectories import Array

BATCH = 128  # columns at a time, so that the sums stay in the processor's cache
_BLOCK = 16  # steps of a curve that are summed as one block
# Up to here, measured, a table of all pairs of students is cheaper than walking the rows each time.
_PAIRS_PER_ROW = 60
_MOST_STUDENTS = 1500

# From counts [student, resample] to an action's area times its support. [resample]
Area: TypeAlias = Callable[[Array], Array]


def roc_area(students: Array, n_students: int, positive: Array, scores: Sequence[Array]) -> Area:
    """Mann and Whitney's share of pairs in the right order, averaged over `scores` [seed, row]."""
    curves = [_roc_tallies(students, n_students, positive, column) for column in scores]
    negatives = np.bincount(students[~positive], minlength=n_students) * float(len(scores))
    if n_students <= _MOST_STUDENTS and n_students**2 <= _PAIRS_PER_ROW * len(students):
        table = sum(_pair_table(*curve) for curve in curves)

        def ordered_pairs(counts: Array) -> Array:
            return ((table @ counts) * counts).sum(axis=0, dtype=float)
    else:
        tallies = [(above.tocsr(), below.tocsr()) for above, below in curves]

        def ordered_pairs(counts: Array) -> Array:
            return np.sum([_dot(p @ counts, _running_sum(n @ counts)) for p, n in tallies], axis=0)

    return lambda counts: ordered_pairs(counts) / np.maximum(negatives @ counts, 1)


def precision_area(
    students: Array, n_students: int, positive: Array, scores: Sequence[Array]
) -> Area:
    """The positives' precision at their own score, averaged over `scores` [seed, row]."""
    tallies = []
    for column in scores:
        edges = np.unique(-column[positive])
        slots = _slots(len(edges) + 1)
        bins, shape = slots[edges.searchsorted(-column)], (len(slots), n_students)
        tallies.append([csr_array(tally(bins, students, w, shape)) for w in (positive, ~positive)])

    def area(positives: Array, negatives: Array) -> Array:
        hits = _running_sum(positives.copy())
        return _dot(positives, hits / np.maximum(hits + _running_sum(negatives), 1))

    return lambda counts: np.mean([area(p @ counts, n @ counts) for p, n in tallies], axis=0)


def tally(bins: Array, students: Array, weights: Array, shape: tuple[int, int]) -> coo_array:
    """The weight of each student's rows in each bin. [bin, student]"""
    rows = np.flatnonzero(weights)
    return coo_array((weights[rows].astype(np.float32), (bins[rows], students[rows])), shape=shape)


def _roc_tallies(
    students: Array, n_students: int, positive: Array, scores: Array
) -> tuple[coo_array, coo_array]:
    """The positives and the negatives in each step of the ROC curve. [slot, student]

    Scores rise through a step: first negatives, then the positives up to the next negative.
    """
    distinct, levels = np.unique(scores, return_inverse=True)
    has_positive, has_negative = (
        np.bincount(levels[rows], minlength=len(distinct)) > 0 for rows in (positive, ~positive)
    )
    starts = has_positive[:-1] & (has_negative[:-1] | has_negative[1:])
    steps = np.r_[0, starts.cumsum()][levels]
    slots = _slots(steps.max() + 2)
    shape = len(slots), n_students
    # A negative that ties with positives counts half in their step, and half in the next.
    half = 0.5 * (~positive & has_positive[levels])
    return (
        tally(slots[steps], students, positive, shape),
        tally(
            slots[np.r_[steps, steps + 1]],
            np.tile(students, 2),
            np.r_[~positive - half, half],
            shape,
        ),
    )


def _pair_table(positives: coo_array, negatives: coo_array) -> Array:
    """How often a positive of one student outscores a negative of another. [student, student]"""
    above, below = positives.T, negatives.tocsc()
    return np.hstack(
        [
            above @ _running_sum(below[:, start : start + BATCH].toarray(order="C"))
            for start in range(0, below.shape[1], BATCH)
        ]
    )


def _slots(n_steps: int) -> Array:
    """Where `_running_sum` expects each step: all blocks' first steps, then their second, ..."""
    n_blocks = -(-n_steps // _BLOCK)
    return np.arange(_BLOCK * n_blocks).reshape(_BLOCK, n_blocks).T.ravel()


def _running_sum(values: Array) -> Array:
    """The cumulative sum over steps, in place. [slot, column]

    All blocks advance together, which is several times faster than `cumsum` down a column.
    """
    blocks = values.reshape(_BLOCK, -1, values.shape[1])
    for position in range(1, _BLOCK):
        blocks[position] += blocks[position - 1]
    blocks[:, 1:] += blocks[-1, :-1].cumsum(axis=0)
    return blocks.reshape(values.shape)


def _dot(first: Array, second: Array) -> Array:
    """The sum of products over slots, in float64 beyond the short sums. [resample]"""
    shape = _BLOCK, -1, first.shape[1]
    short = np.einsum("pbr,pbr->br", first.reshape(shape), second.reshape(shape))
    return short.sum(axis=0, dtype=float)
