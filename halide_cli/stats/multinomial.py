"""Ridge multinomial regression in NumPy alone, as a library's solver takes longer to load than
`halide value` takes to run."""

import numpy as np
from scipy.special import softmax

from halide_cli.trajectories import Array

_MOST_STEPS = 200
_TOLERANCE = 1e-8  # of the loss that one step still removes, for each row


def multinomial(columns: Array, taken: Array, penalties: Array, start: Array) -> Array:
    """W [option, column] that minimises cross-entropy + sum penalties W^2 / 2, from `start`.

    `columns` X are [row, column], `taken` is one-hot [row, option], and `penalties` are [column].
    The curvature is at most X'X / 2 + penalties (Boehning, 1992), which scales Nesterov's steps.

    >>> taken = np.eye(2)[[0, 1, 1, 1]]
    >>> weights = multinomial(np.ones((4, 1)), taken, np.zeros(1), np.zeros((2, 1)))
    >>> softmax(weights[:, 0]).round(2).tolist()
    [0.25, 0.75]
    """
    inverse = np.linalg.inv(columns.T @ columns / 2 + np.diag(penalties))
    observed, weights, ahead, run = taken.T @ columns, start, start, 0
    for _ in range(_MOST_STEPS):
        gradient = softmax(ahead @ columns.T, axis=0) @ columns - observed + penalties * ahead
        step = gradient @ inverse
        weights, moved = ahead - step, ahead - step - weights
        if np.sum(step * gradient) < _TOLERANCE * len(columns):
            break
        run = 0 if np.sum(gradient * moved) > 0 else run + 1  # momentum that goes uphill is dropped
        ahead = weights + moved * run / (run + 3)
    return weights
