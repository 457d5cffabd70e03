"""A log as plain arrays, and what every estimator returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halide_cli.stats.intervals import critical_t
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Sequences


@dataclass(frozen=True, eq=False)
class Study(Sequences):
    """One trajectory for each student, and one outcome at its end."""

    states: Array  # [row, feature] finite and standardised; known before the row's action
    actions: Array  # [row] 0 to n_actions - 1
    n_actions: int
    chances: Array  # [row] of the action taken; NaN where not logged
    outcomes: Array  # [student]
    feature_names: tuple[str, ...]

    @property
    def n_students(self) -> int:
        return len(self.lengths)

    @cached_property
    def centred(self) -> Array:
        """The outcomes less their mean. [student]"""
        return self.outcomes - self.outcomes.mean()

    @cached_property
    def taken(self) -> Array:
        """The actions, one-hot. [row, action]"""
        return np.eye(self.n_actions)[self.actions]

    @cached_property
    def last(self) -> Array:
        """Whether a row ends its trajectory. [row]"""
        return self.steps == self.lengths[self.owners] - 1

    @cached_property
    def parts(self) -> Parts:
        """For cross-fitting. They are fixed, so one log gives one answer."""
        return Parts.deal(self, np.random.default_rng(0))

    def by_student(self, values: Array) -> Array:
        """Sums [student, ...] of values [row, ...]."""
        return np.add.reduceat(values, self.starts, axis=0)

    def so_far(self, values: Array) -> Array:
        """Each student's running sum of values [row, ...], with the row itself."""
        running = np.cumsum(values, axis=0)
        return running - (running - values)[self.starts][self.owners]

    def from_here(self, values: Array) -> Array:
        """The sum of values [row] over the row and the student's later ones."""
        return self.by_student(values)[self.owners] - self.so_far(values) + values

    def following(self, values: Array) -> Array:
        """The next row's values [row, ...], and 0 after a student's last."""
        shifted = np.roll(values, -1, axis=0)
        shifted[self.last] = 0
        return shifted


@dataclass(frozen=True, eq=False)
class Estimate:
    """A policy's mean outcome less that of the logged behaviour."""

    gain: float
    influence: Array  # [student] each one's part of the sampling error; their squares sum to it
    effective_students: float  # an experiment that gave this many the policy would be as precise
    freedom: float  # degrees of freedom of the standard error
    doubt: float = 0.0  # the variance that the estimator's assumptions add
    anchor: float = 0.0  # what the log's own mean adds to it; see `anchored`

    @property
    def error(self) -> float:
        return float(np.sqrt(self.influence @ self.influence + self.doubt + self.anchor))

    @property
    def interval(self) -> tuple[float, float]:
        reach = critical_t(self.freedom) * self.error
        return self.gain - reach, self.gain + reach

    def anchored(self, outcomes: Array) -> "Estimate":
        """Widened, if need be, so that the log's mean plus the interval also covers the value.

        For a policy close to the logged behaviour, the gain is known better than the value is.
        """
        of_value = self.influence + (outcomes - outcomes.mean()) / len(outcomes)
        return replace(self, anchor=max(of_value @ of_value - self.influence @ self.influence, 0.0))

    def less(self, other: "Estimate") -> "Estimate":
        """The difference of two policies, whose errors come from the same students."""
        return Estimate(
            self.gain - other.gain,
            self.influence - other.influence,
            min(self.effective_students, other.effective_students),
            min(self.freedom, other.freedom),
            self.doubt + other.doubt,
        )
