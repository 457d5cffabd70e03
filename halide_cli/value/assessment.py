"""From a study and its policies to what may be said of each: estimates, or why there are none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from halide_cli.stats.intervals import effective_size
from halide_cli.trajectories import Array
from halide_cli.value.attrition import Attrition
from halide_cli.value.behaviour import Behaviour, observational
from halide_cli.value.context import Context
from halide_cli.value.design import Design, Question, examine, without
from halide_cli.value.nested import LinearGain, NestedModel
from halide_cli.value.planning import Plan, Planner
from halide_cli.value.sensitivity import Benchmark, exposure, strength_of
from halide_cli.value.sequential import SequentialModel
from halide_cli.value.study import Estimate, Study
from halide_cli.value.verdicts import UNCLEAR, verdicts
from halide_cli.value.weighting import followers, weighted_sampling

HEADLINE = "nested_mean"
ESTIMATORS = (HEADLINE, "doubly_robust", "fitted_q", "importance_sampling")

FEWEST_STUDENTS = 30
FEWEST_CLUSTERS = 6  # with fewer, even the most lopsided result is one draw in twenty
FEWEST_EFFECTIVE = 5.0  # below this an interval is about as wide as the outcome's own spread
FEWEST_DECISIONS = 30.0  # effective ones, without which errors are far from normal
FEWEST_IN_AN_ARM = 15.0  # the same with one decision each, where no model joins them
FEWEST_FOLLOWERS = 30.0  # the same, for the estimators that weigh whole trajectories
SUPPORT_SLACK = 0.1  # the share of a policy's choices that the log may lack
SLIGHT_DEPARTURE = 0.05  # a policy that changes no larger a share of the decisions is the log's own
SMALLEST_OF_INTEREST = 0.1  # a gain, in standard deviations of the outcome

_UNSETTLED = {
    Question.ONE_DRAW: "each student keeps one action, though each row has its own propensity",
    Question.CLUSTER: "the draws go with {}, which is not the cluster",
    Question.CROSSED: "the draws go with {} and {} together, of which neither is the cluster",
    Question.RECORDED_AFTER: "{} predicts its own row's draw",
}


@dataclass(frozen=True, eq=False)
class Judged:
    """A gain over the logged behaviour, or the difference of two policies."""

    estimate: Estimate | None = None
    p_value: float = np.nan  # none for an association
    verdict: str = UNCLEAR
    erased_by: float = np.nan  # the strength of the weakest confounder that would erase it


@dataclass(frozen=True, eq=False)
class PolicyValue(Judged):
    effective_students: float = 0.0
    novel: bool = False  # whether it departs from the logged behaviour enough to be worth a change
    reason: str = ""  # why there is no estimate
    value: Estimate | None = None  # the log's mean plus the gain, with the error of both
    estimates: Mapping[str, Estimate] = field(default_factory=dict)  # by estimator
    plan: Plan | None = None


@dataclass(frozen=True, eq=False)
class Assessment:
    study: Study
    policies: dict[str, PolicyValue]
    mean: float  # the outcome's, weighted for the students who left
    design: Design = field(default_factory=Design)
    # The first less the second, which is no higher.
    differences: dict[tuple[str, str], Judged] = field(default_factory=dict)
    benchmark: Benchmark | None = None  # for an association, where the log has features
    bounded: bool = False  # leaving depends on the action, so the verdicts rest on bounds


def too_small(study: Study) -> str:
    """Why nothing can be estimated; empty where something can."""
    outcomes = study.outcomes[study.graded]
    if not (study.propensities != 1).any():
        return "every propensity is 1, so the log never or hardly ever compares two actions"
    if len(outcomes) < FEWEST_STUDENTS or not np.ptp(study.actions) or not np.ptp(outcomes):
        return (
            f"an estimate needs {FEWEST_STUDENTS} students whose actions and outcomes differ, "
            f"and there are {len(outcomes)} in all"
        )
    if (count := len(np.unique(study.clusters[study.graded]))) < FEWEST_CLUSTERS:
        return f"an estimate needs {FEWEST_CLUSTERS} clusters, and there are {count}"
    return ""


def assess(
    study: Study,
    policies: Mapping[str, Array | str],
    context: Context | None = None,
    design: Design | None = None,
    *,
    compare: bool = True,
    bounded: bool = False,
) -> Assessment:
    """Each policy is its probabilities [row, action], or the reason why it has no estimate.

    With `compare`, the three other estimators run beside the headline. The `design` is examined
    unless it is given. `bounded` says that leaving is already known to depend on the action.
    """
    if reason := too_small(study):
        mean = float(np.mean(study.outcomes[study.graded])) if study.graded.any() else np.nan
        return Assessment(study, {name: PolicyValue(reason=reason) for name in policies}, mean)
    context = context or Context()
    with threadpool_limits(1):
        design = design or examine(study, context)
        fits = _Fits(study, design, bounded)
        fault, valued, values = _fault(design), {}, {}
        for name, policy in policies.items():
            found = policy if isinstance(policy, str) else fault or fits.policy(policy)
            if isinstance(found, _Policy):
                valued[name] = found
            else:
                values[name] = PolicyValue(reason=found)
        gains = fits.judge([(policy, None) for policy in valued.values()])
        for (name, each), judged in zip(valued.items(), gains, strict=True):
            values[name] = fits.describe(each, judged, compare)
        for name, policy in policies.items():
            # A plan rests on the logged behaviour and the spread, which a faulty log misstates.
            if values[name].verdict == UNCLEAR and not fault:
                values[name] = replace(values[name], plan=fits.plan(values[name], policy))
        pairs = list(combinations(sorted(valued, key=lambda name: -valued[name].linear.gain), 2))
        differences = fits.judge([(valued[first], valued[second]) for first, second in pairs])
        completed = fits.attrition.completed
        return Assessment(
            study,
            {name: values[name] for name in policies},
            float(completed.outcomes.mean()),
            design,
            dict(zip(pairs, differences, strict=True)),
            Benchmark.fit(completed, context.columns) if observational(study) else None,
            fits.bounded,
        )


def _fault(design: Design) -> str:
    for question, columns in design.questions.items():
        return _UNSETTLED[question].format(*map(repr, columns))
    return design.contradiction and f"the log contradicts its propensities: {design.contradiction}"


@dataclass(frozen=True, eq=False)
class _Policy:
    probabilities: Array  # [row, action] among the actions that could be drawn
    ratios: Array  # [row]
    followers: float
    linear: LinearGain
    staying: LinearGain | None  # its gain in the share who stay, where some left


class _Fits:
    """The models of one study, each fitted when first needed."""

    def __init__(self, study: Study, design: Design, bounded: bool) -> None:
        self.drawn = study if design.impossible is None else without(study, design.impossible)
        self.design, self.allowed = design, study.possible
        self.behaviour = Behaviour.fit(self.drawn)
        self.attrition = Attrition.fit(self.drawn, self.behaviour)
        self.study = self.attrition.completed
        self.bounded = (bounded or self.attrition.depends_on_action) and not study.graded.all()

    @cached_property
    def nested(self) -> NestedModel:
        return NestedModel.fit(self.study, self.behaviour)

    @cached_property
    def staying(self) -> NestedModel:
        return NestedModel.fit(
            replace(self.study, outcomes=self.drawn.graded * 1.0), self.behaviour
        )

    @cached_property
    def sequential(self) -> SequentialModel:
        return SequentialModel.fit(self.nested)

    @cached_property
    def planner(self) -> Planner:
        return Planner.fit(self.study, by_cluster=self.design.by_cluster)

    def policy(self, wished: Array) -> _Policy | str:
        """The policy within what could be drawn, or why the log cannot value it.

        Where nothing that it wishes could be drawn, it does as the log does.
        """
        study = self.study
        lacking = float((wished * (self.allowed & ~study.possible)).sum(axis=1).mean())
        within = wished * study.possible
        totals = within.sum(axis=1, keepdims=True)
        policy = np.where(totals > 0, within / np.maximum(totals, 1e-300), self.behaviour.modelled)
        ratios = self.behaviour.ratios(study, policy)
        if reason := _obstacle(self.drawn, ratios, lacking):
            return reason
        followed = followers(study, policy, self.behaviour.modelled, ratios)
        linear = self.nested.linear_gain(policy, followed)
        if linear.curvature > 1:  # the model's error may exceed the gain, and turn its sign
            return (
                "it changes so many of a student's decisions that no episode of the log is like "
                "its own. Give it an arm in a trial"
            )
        seen = self.drawn.outcomes[self.drawn.graded] - study.outcomes.mean()
        slack = SMALLEST_OF_INTEREST * seen.std()
        if not seen.min() - slack <= linear.gain <= seen.max() + slack:
            return "its value would lie beyond every outcome in the log"
        staying = None if self.drawn.graded.all() else self.staying.linear_gain(policy, followed)
        return _Policy(policy, ratios, followed, linear, staying)

    def judge(self, pairs: list[tuple[_Policy, _Policy | None]]) -> list[Judged]:
        """One family of tests: each first policy less the second, or less the logged behaviour."""
        linears = [first.linear - other.linear if other else first.linear for first, other in pairs]
        estimates = [self.nested.estimate(linear) for linear in linears]
        estimates = [self._bound(each, *pair) for each, pair in zip(estimates, pairs, strict=True)]
        if observational(self.study):
            return [
                Judged(
                    estimate, erased_by=strength_of(abs(estimate.gain) / (exposure(linear) or 1))
                )
                for estimate, linear in zip(estimates, linears, strict=True)
            ]
        p_values = [estimate.p_value for estimate in estimates]
        found = verdicts([estimate.gain for estimate in estimates], p_values)
        return list(map(Judged, estimates, p_values, found))

    def _bound(self, estimate: Estimate, first: _Policy, other: _Policy | None) -> Estimate:
        """Widened for the students who left, and for the few rows that have no propensity."""
        study, n = self.study, self.study.n_students
        if first.staying:
            staying, rate = first.staying, float(self.drawn.graded.mean())
            if other and other.staying:
                staying, rate = staying - other.staying, rate + other.staying.gain
            ratios = [first.ratios, other.ratios if other else np.ones(study.n_rows)]
            sides = np.array([study.by_student(each) / study.lengths for each in ratios])
            estimate = self.attrition.bound(
                estimate, self.staying.estimate(staying), rate, sides, shown=self.bounded
            )
        if (empty := self.behaviour.estimated).any() and not observational(study):
            # Whatever was drawn there, no row's weight is wrong by more than its range.
            against = other.probabilities if other else self.behaviour.modelled
            weights = (first.probabilities - against) / np.maximum(self.behaviour.modelled, 1e-300)
            worst = np.ptp(weights[empty], axis=1) @ np.abs(self.nested.unexplained[empty]) / n
            estimate = estimate.widened(worst, worst)
        return estimate

    def describe(self, policy: _Policy, judged: Judged, compare: bool) -> PolicyValue:
        study, estimate = self.study, judged.estimate
        assert estimate is not None
        estimates = {HEADLINE: estimate}
        # The others know nothing of bounds, or of few clusters.
        if compare and not self.bounded and study.n_clusters >= FEWEST_STUDENTS:
            estimates["fitted_q"] = self.sequential.fitted_q(policy.probabilities)
            if policy.followers >= FEWEST_FOLLOWERS:
                estimates["doubly_robust"] = self.sequential.doubly_robust(policy.probabilities)
                estimates["importance_sampling"] = weighted_sampling(study, policy.ratios)
        of_mean = study.by_cluster(study.centred) / study.n_students
        value = replace(
            estimate,
            gain=estimate.gain + float(study.outcomes.mean()),
            influence=estimate.influence + of_mean * np.sqrt(len(of_mean) / (len(of_mean) - 1)),
        )
        return PolicyValue(
            **vars(judged),
            effective_students=estimate.effective_students,
            novel=self._departs(policy.probabilities),
            value=value,
            estimates=estimates,
        )

    def plan(self, value: PolicyValue, policy: Array | str) -> Plan | None:
        """The experiment that would show the estimated gain, or the smallest one of interest."""
        sought = SMALLEST_OF_INTEREST * float(np.nanstd(self.drawn.outcomes))
        if value.estimate:
            settled = max(np.abs(value.estimate.interval)) < sought
            if settled and not (value.novel and observational(self.study)):
                return None  # settled: whatever its sign, the gain is too small to matter
            low, high = value.estimate.bounds
            sought = max(sought, low, -high)
        known = not isinstance(policy, str)
        return self.planner.plan(policy - self.behaviour.modelled if known else None, sought)

    def _departs(self, policy: Array) -> bool:
        changed = np.abs(policy - self.behaviour.modelled).sum(axis=1).mean() / 2
        return bool(changed > SLIGHT_DEPARTURE)


def _obstacle(study: Study, ratios: Array, lacking: float) -> str:
    """Why the log cannot value a policy with these ratios [row]; empty where it can.

    The ratios have mean 1 if the propensities are right, and the log tries all that the policy
    does. All is judged by the actions alone: the width of an interval would favour lucky outcomes.
    """
    drawn = study.propensities != 1
    excess = study.by_cluster(study.by_student(ratios - 1)) / drawn.sum()
    slack = SUPPORT_SLACK + 3 * np.linalg.norm(excess - excess.mean())
    if lacking > SUPPORT_SLACK or excess.sum() < -slack:
        return (
            f"about {max(lacking, -excess.sum()):.0%} of its choices are ones that the log never "
            "or hardly ever makes in such a situation"
        )
    if excess.sum() > slack:
        return (
            f"its choices occur {1 + excess.sum():.1f} times as often as their propensities allow"
        )
    seen = ratios[drawn & study.graded[study.owners]]
    effective = study.n_students / (1 + ((ratios - 1) ** 2).sum() / study.n_students)
    fewest = FEWEST_DECISIONS if study.lengths.max() > 1 else FEWEST_IN_AN_ARM
    if effective_size(seen) < fewest - 1e-6:
        if np.count_nonzero(seen) < fewest:
            return f"an estimate needs {fewest:.0f} graded decisions that match it"
        return "a few decisions with small propensities would carry nearly all the weight"
    if effective < FEWEST_EFFECTIVE:
        return (
            "over a whole episode it departs so far from the log that all students together "
            f"tell less than {FEWEST_EFFECTIVE:.0f} who followed it would"
        )
    clusters = study.clusters[study.owners]
    for side in (ratios > 1 + SUPPORT_SLACK, ratios < 1 - SUPPORT_SLACK):
        if study.n_clusters < study.n_students and len(np.unique(clusters[side])) == 1:
            return "one cluster alone stands on one side of the comparison"
    return ""
