"""A log as plain arrays, and what every estimator returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halide_cli.stats.clusters import sums_by
from halide_cli.stats.intervals import critical_t, p_value
from halide_cli.stats.splits import Parts, groups_of
from halide_cli.trajectories import Array, Sequences


@dataclass(frozen=True, eq=False)
class Study(Sequences):
    """One trajectory for each student who was drawn, and one outcome at its end.

    Its `groups` are clusters, or persons with several trajectories. Errors are independent between
    groups only.
    """

    states: Array  # [row, feature] finite and standardised; known before the row's action
    actions: Array  # [row] 0 to n_actions - 1
    n_actions: int
    propensities: Array  # [row] of the action taken; NaN where not logged
    outcomes: Array  # [student] NaN for those who left without one
    feature_names: tuple[str, ...]
    excluded: Array | None = None  # [row, action] where the action could not be drawn

    @property
    def n_students(self) -> int:
        return len(self.lengths)

    @cached_property
    def clusters(self) -> Array:
        """Each student's group, from 0. [student]"""
        return groups_of(self)

    @property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def graded(self) -> Array:
        """Whether a student has an outcome. [student]"""
        return ~np.isnan(self.outcomes)

    @cached_property
    def centred(self) -> Array:
        """The outcomes less their mean. [student]"""
        return self.outcomes - np.nanmean(self.outcomes)

    @cached_property
    def taken(self) -> Array:
        """The actions, one-hot. [row, action]"""
        return np.eye(self.n_actions)[self.actions]

    @cached_property
    def possible(self) -> Array:
        """The actions that could be drawn: with a propensity of 1, one alone. [row, action]"""
        allowed = True if self.excluded is None else ~self.excluded
        return (self.taken > 0) | (allowed & (self.propensities != 1)[:, None])

    @cached_property
    def last(self) -> Array:
        """Whether a row ends its trajectory. [row]"""
        return self.steps == self.lengths[self.owners] - 1

    @cached_property
    def parts(self) -> Parts:
        """For cross-fitting. They are fixed, so one log gives one answer."""
        return Parts.deal(self, np.random.default_rng(0))

    def keep(self, rows: Array) -> "Study":
        """The rows of a mask, and the students who still have one."""
        lengths = np.bincount(self.owners[rows], minlength=self.n_students)
        return replace(
            self,
            lengths=lengths[lengths > 0],
            groups=self.groups_among(lengths > 0),
            states=self.states[rows],
            actions=self.actions[rows],
            propensities=self.propensities[rows],
            outcomes=self.outcomes[lengths > 0],
            excluded=None if self.excluded is None else self.excluded[rows],
        )

    def by_student(self, values: Array) -> Array:
        """Sums [student, ...] of values [row, ...]."""
        return np.add.reduceat(values, self.starts, axis=0)

    def by_cluster(self, values: Array) -> Array:
        """Sums [cluster, ...] of values [student, ...]."""
        return sums_by(self.clusters, values)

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
    """A policy's mean outcome less that of the logged behaviour, or of another policy."""

    gain: float
    influence: Array  # [cluster] each one's part of the sampling error; their squares sum to it
    effective_students: float  # an experiment that gave this many the policy would be as precise
    freedom: float  # degrees of freedom of the standard error
    added_variance: float = 0.0  # by the estimator's assumptions
    # How far below and above `gain` the truth may lie, however many students there are.
    slack: tuple[float, float] = (0.0, 0.0)
    tails: tuple[float, float] = (0.0, 0.0)  # variance that only one end of the interval adds
    caution: float = 0.0  # a variance that the test adds, for a bias that is not shown

    @property
    def error(self) -> float:
        return float(np.sqrt(self.influence @ self.influence + self.added_variance))

    @property
    def bounds(self) -> tuple[float, float]:
        return self.gain - self.slack[0], self.gain + self.slack[1]

    @property
    def interval(self) -> tuple[float, float]:
        below, above = critical_t(self.freedom) * np.sqrt(self.error**2 + np.array(self.tails))
        return float(self.bounds[0] - below), float(self.bounds[1] + above)

    @property
    def p_value(self) -> float:
        """Two-sided, of no gain."""
        low, high = self.bounds
        error = np.sqrt(self.error**2 + self.caution)
        return p_value(max(low, -high, 0.0) / error, self.freedom) if error else 1.0

    def widened(self, below: float, above: float, variance: float = 0.0) -> "Estimate":
        slack = self.slack[0] + below, self.slack[1] + above
        return replace(self, slack=slack, added_variance=self.added_variance + variance)
