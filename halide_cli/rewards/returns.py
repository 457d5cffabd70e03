"""What the methods that aim at reward start from: a grade less what no action can have caused."""

import numpy as np

from halide_cli.stats import ridge
from halide_cli.trajectories import Array, Demonstrations

_PRETEST_SIZE = 5.0  # of its coefficient, beside a feature's


def beyond_start(shown: Demonstrations, first: Array) -> Array:
    """The return less what the semester, the pretest and `first` [student, column] predict."""
    before = [first, np.equal.outer(shown.semesters, np.unique(shown.semesters))]
    if shown.pretests is not None:
        pretest = ridge.standardised(shown.pretests[:, None])
        before.append(_PRETEST_SIZE * np.hstack([pretest, 0.2 * pretest**2]))
    return ridge.unexplained(
        np.hstack(before, dtype=float), shown.returns, shown.trajectories.groups
    )


def final_rewards(shown: Demonstrations) -> Array:
    """`beyond_start` with a mean square of 1 at each student's last step, and 0 before. [row]"""
    data = shown.trajectories
    rewards = np.zeros(data.n_rows)
    if np.ptp(shown.returns) > 0:
        surplus = beyond_start(shown, data.states[data.starts])
        rewards[data.starts + data.lengths - 1] = surplus / max(surplus.std(), 1e-300)
    return rewards
