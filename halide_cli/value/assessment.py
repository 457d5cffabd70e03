"""From a study and its policies to what may be said of each: estimates, or why there are none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.nested import NestedModel
from halide_cli.value.sensitivity import Benchmark, exposure, strength_of
from halide_cli.value.sequential import SequentialModel
from halide_cli.value.study import Estimate, Study
from halide_cli.value.verdicts import UNCLEAR, p_value, students_needed, verdicts
from halide_cli.value.weighting import weighted_sampling

HEADLINE = "nested_mean"
ESTIMATORS = (HEADLINE, "doubly_robust", "fitted_q", "importance_sampling")

FEWEST_STUDENTS = 30
FEWEST_EFFECTIVE = 5.0  # below this an interval is about as wide as the outcome's own spread
FEWEST_DECISIONS = 30.0  # effective ones, without which errors are far from normal
SUPPORT_SLACK = 0.1  # how far the mean of rho may lie from 1, beyond its own error
SMALLEST_OF_INTEREST = 0.1  # a gain, in standard deviations of the outcome
COST_OF_COMBINING = 2.5  # the headline's variance over that of single effects, as measured


@dataclass(frozen=True, eq=False)
class Judged:
    """A gain over the logged behaviour, or the difference of two policies."""

    estimate: Estimate | None = None
    p_value: float = np.nan  # allowing for a hidden cause, where chances were estimated
    verdict: str = UNCLEAR
    erased_by: float = np.nan  # the strength of the weakest hidden cause that would erase it


@dataclass(frozen=True, eq=False)
class PolicyValue(Judged):
    effective_students: float = 0.0
    reason: str = ""  # why there is no estimate
    estimates: Mapping[str, Estimate] = field(default_factory=dict)  # by estimator
    students_needed: int | None = None  # randomised ones, to show `gain_sought`
    gain_sought: float = np.nan


@dataclass(frozen=True, eq=False)
class Assessment:
    study: Study
    policies: dict[str, PolicyValue]
    differences: dict[tuple[str, str], Judged]  # the first less the second, which is no higher
    benchmark: Benchmark | None  # where chances were estimated, and the log has features

    @property
    def estimated_share(self) -> float:
        return float(np.isnan(self.study.chances).mean())


def assess(
    study: Study, policies: Mapping[str, Array | str], *, compare: bool = True
) -> Assessment:
    """Each policy is its chances [row, action], or the reason why it has no estimate.

    With `compare`, the three other estimators run beside the headline.
    """
    if study.n_students < FEWEST_STUDENTS or study.n_actions < 2 or not np.ptp(study.outcomes):
        reason = (
            f"an estimate needs {FEWEST_STUDENTS} students whose actions and outcomes differ, "
            f"and there are {study.n_students} in all"
        )
        return Assessment(study, {name: PolicyValue(reason=reason) for name in policies}, {}, None)
    with threadpool_limits(1):
        fits = _Fits(study)
        values = {
            name: PolicyValue(reason=policy)
            if isinstance(policy, str)
            else fits.value(policy, compare)
            for name, policy in policies.items()
        }
        valued = {name: value.estimate for name, value in values.items() if value.estimate}
        for name, judged in zip(valued, fits.judge(list(valued.values())), strict=True):
            values[name] = replace(values[name], **vars(judged))
        for name, policy in policies.items():
            if values[name].verdict == UNCLEAR and not isinstance(policy, str):
                values[name] = fits.plan(values[name], policy, len(policies))
        pairs = list(combinations(sorted(valued, key=lambda name: -valued[name].gain), 2))
        differences = fits.judge([valued[first].less(valued[second]) for first, second in pairs])
    return Assessment(study, values, dict(zip(pairs, differences, strict=True)), fits.benchmark)


class _Fits:
    """The models of one study, each fitted when first needed."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.behaviour = Behaviour.fit(study)
        self.benchmark = Benchmark.fit(study) if self.behaviour.estimated.any() else None

    @cached_property
    def nested(self) -> NestedModel:
        return NestedModel.fit(self.study, self.behaviour)

    @cached_property
    def sequential(self) -> SequentialModel:
        return SequentialModel.fit(self.study, self.behaviour, self.nested)

    def value(self, policy: Array, compare: bool) -> PolicyValue:
        study = self.study
        ratios = self.behaviour.ratios(study, policy)
        # Judged by the actions alone: the width of an interval would favour lucky outcomes.
        effective = study.n_students / (1 + ((ratios - 1) ** 2).sum() / study.n_students)
        if reason := _obstacle(ratios, effective):
            resting = min(effective, float(np.count_nonzero(study.by_student(ratios))))
            return PolicyValue(effective_students=resting, reason=reason)
        weighted = weighted_sampling(study, ratios)
        followed = weighted.effective_students if weighted else 0.0
        headline = self.nested.estimate(policy, ratios, followed)
        centred = study.centred
        slack = SMALLEST_OF_INTEREST * centred.std()
        if not centred.min() - slack <= headline.gain <= centred.max() + slack:
            reason = "its value would lie beyond every outcome in the log"
            return PolicyValue(effective_students=headline.effective_students, reason=reason)
        estimates = {HEADLINE: headline}
        if compare:
            fitted_q, doubly_robust = self.sequential.estimate(policy, ratios)
            estimates |= {"doubly_robust": doubly_robust, "fitted_q": fitted_q}
            estimates |= {"importance_sampling": weighted} if weighted else {}
        estimates = {name: each.anchored(study.outcomes) for name, each in estimates.items()}
        return PolicyValue(
            estimates[HEADLINE], effective_students=headline.effective_students, estimates=estimates
        )

    def judge(self, estimates: list[Estimate]) -> list[Judged]:
        """One family of tests. Estimated chances with no feature to compare with settle nothing."""
        factor = self.benchmark.factor if self.benchmark else np.inf
        exposures = [exposure(estimate, self.behaviour.estimated) for estimate in estimates]
        p_values = [
            p_value(estimate, reach * factor if reach else 0.0)
            for estimate, reach in zip(estimates, exposures, strict=True)
        ]
        found = verdicts([estimate.gain for estimate in estimates], p_values)
        strengths = [
            strength_of(abs(estimate.gain) / reach) if reach else np.nan
            for estimate, reach in zip(estimates, exposures, strict=True)
        ]
        return list(map(Judged, estimates, p_values, found, strengths))

    def plan(self, value: PolicyValue, policy: Array, tests: int) -> PolicyValue:
        """The experiment that would show the estimated gain, or the smallest one of interest."""
        study = self.study
        sought = SMALLEST_OF_INTEREST * float(study.outcomes.std())
        steps, noise = study.lengths.mean(), self.nested.noise
        combining = 1.0 if steps == 1 else COST_OF_COMBINING
        if value.estimate:
            if not self.behaviour.estimated.any() and max(np.abs(value.estimate.interval)) < sought:
                return value  # settled: whatever its sign, the gain is too small to matter
            sought = max(sought, abs(value.estimate.gain))
        departure = policy - self.behaviour.modelled
        needed = students_needed(departure, steps, combining * noise, sought, tests)
        return replace(value, students_needed=needed, gain_sought=sought)


def _obstacle(ratios: Array, effective: float) -> str:
    """Why the log cannot value a policy with these ratios [row]; empty where it can.

    The ratios have mean 1 if the chances are right, and the log tries all that the policy does.
    """
    support = ratios.mean()
    slack = SUPPORT_SLACK + 2.5 * ratios.std() / np.sqrt(len(ratios))
    if support < 1 - slack:
        return (
            f"about {1 - support:.0%} of its choices are ones that the log never or hardly ever "
            "makes in such a situation, or else the chances are too high"
        )
    if support > 1 + slack:
        return (
            f"its choices occur {support:.1f} times as often as their chances allow, so the "
            "chances cannot be right"
        )
    if effective < FEWEST_EFFECTIVE or ratios.sum() ** 2 / (ratios @ ratios) < FEWEST_DECISIONS:
        return "the log makes its choices too rarely"
    return ""
