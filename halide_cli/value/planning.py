"""The cheapest experiment that would settle whether a policy changes the outcome."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from halide_cli.stats.clusters import intraclass_correlation
from halide_cli.stats.intervals import critical_t
from halide_cli.trajectories import Array
from halide_cli.value.study import Study
from halide_cli.value.terms import start_residuals

POWER = 0.8
TWO_ARMS, RANDOM_ACTIONS = "two arms", "random actions"
_FEWEST_STUDENTS, _FEWEST_CLUSTERS = 40, 10


@dataclass(frozen=True)
class Plan:
    design: str
    gain: float  # that it seeks
    students: int
    clusters: int | None  # where whole clusters are drawn


@dataclass(frozen=True)
class Planner:
    noise: float  # the variance of the outcome that a student's start leaves
    cluster_size: float  # the mean; 1 where students are drawn alone
    design_effect: float  # how many students of such clusters are worth one drawn alone
    one_decision: bool

    @classmethod
    def fit(cls, study: Study, *, by_cluster: bool) -> "Planner":
        """Every student of `study` has an outcome. Its weighting allows for those who leave."""
        residuals, sizes = start_residuals(study), np.bincount(study.clusters)
        one_decision = bool(study.lengths.max() == 1)
        if not by_cluster:
            return cls(float(residuals.var()), 1.0, 1.0, one_decision)
        correlation = intraclass_correlation(study.clusters, residuals)
        design_effect = 1 + (sizes @ sizes / sizes.sum() - 1) * correlation
        return cls(float(residuals.var()), float(sizes.mean()), float(design_effect), one_decision)

    def plan(self, departure: Array | None, gain: float) -> Plan:
        """For a policy whose probabilities less the log's are `departure` [row, action].

        Two equal arms, the policy and the usual behaviour, give each student's weight a variance
        of 4. With one decision, drawing the actions evenly gives actions x |departure|^2. Either
        log's table has `uniform` and each `always:`, for which Holm's rule allows.
        """
        plans = [self._size(TWO_ARMS, 4.0, 3, gain)]
        if self.one_decision and departure is not None:
            n_actions = departure.shape[1]
            variance = n_actions * float((departure**2).sum(axis=1).mean())
            plans.append(self._size(RANDOM_ACTIONS, variance, n_actions + 1, gain))
        return min(plans, key=lambda plan: plan.students)

    def _size(self, design: str, variance: float, tests: int, gain: float) -> Plan:
        """The fewest units n with n >= variance of a unit x ((t_alpha + t_power) / gain)^2."""
        per_unit = variance * self.noise * self.design_effect / self.cluster_size / gain**2

        def enough(freedom: float) -> float:
            return per_unit * (critical_t(freedom, tests) + stdtrit(freedom, POWER)) ** 2

        clustered = self.cluster_size > 1
        units = max(int(enough(np.inf)), _FEWEST_CLUSTERS if clustered else _FEWEST_STUDENTS)
        while units < enough(units - 2):
            units += 1
        students = units * self.cluster_size
        step = 10 ** max(int(np.log10(students / 3)) - 1, 0)  # more would be false precision
        return Plan(design, gain, round(students / step) * step, units if clustered else None)
