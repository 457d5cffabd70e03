"""How far two labellings of the same rows agree."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from halide_cli.trajectories import Array

LEAST_OVERLAP = 0.6  # between the fits of two halves, from which a label recurs


def match(first: Array, second: Array, count: int) -> tuple[Array, Array]:
    """For each label of first [row], its partner in second [row] and their Jaccard overlap.

    >>> match(np.array([0, 0, 1, 1]), np.array([1, 1, 1, 0]), 2)[0].tolist()
    [1, 0]
    """
    both = np.bincount(first * count + second, minlength=count**2).reshape(count, count)
    overlaps = both / np.maximum(both.sum(axis=0) + both.sum(axis=1)[:, None] - both, 1)
    labels, partners = linear_sum_assignment(overlaps, maximize=True)
    return partners, overlaps[labels, partners]
