"""Whom a policy helps: each group's gain, and whether the groups differ."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from halide_cli.data.findings import quoted
from halide_cli.data.labels import EMPTY, labels_by, require_groups
from halide_cli.stats.intervals import holm, p_value
from halide_cli.trajectories import Array
from halide_cli.value.assessment import Assessment, PolicyValue, assess
from halide_cli.value.design import follows_draws
from halide_cli.value.experiment import Experiment
from halide_cli.value.study import Estimate
from halide_cli.value.valuation import Valuation
from halide_cli.value.verdicts import verdicts

FEWEST_NAMED = 5  # a smaller group's name could point to a student
RARE = "(rare)"


@dataclass(frozen=True, eq=False)
class Subgroups:
    column: str
    groups: dict[str, Assessment]
    # For each policy: `p_value`, of one gain in all groups; `differs`, by Holm's rule; and the
    # groups with the clearest difference, `higher` and `lower`.
    tests: pd.DataFrame


def group_labels(experiment: Experiment, column: str) -> pd.Series:
    """Each student's group, as ordered categories."""
    labels = labels_by(experiment.dataset, column, experiment.students)
    require_groups(column, len(labels.cat.categories))
    counts = labels.value_counts(sort=False)
    if rare := [name for name, count in counts.items() if count < FEWEST_NAMED]:
        labels = labels.cat.set_categories(
            [*counts.index.drop([*rare, RARE], errors="ignore"), RARE]
        )
    return labels.fillna(RARE) if rare else labels


def compare_groups(valuation: Valuation, column: str, labels: pd.Series) -> Subgroups:
    """Each group is fitted alone, so that none is shrunk towards the others."""
    whole, context = valuation.assessment, valuation.experiment.context
    study, design, groups, clusters = whole.study, whole.design, {}, {}
    members = {name: (labels == name).to_numpy() for name in labels.cat.categories}
    obstacle = ""
    unplaced = (~study.graded & (labels == EMPTY).to_numpy()).any()  # leavers of no known group
    if whole.bounded and unplaced:
        obstacle = f"leaving depends on the action, and some who left have no {quoted(column)}"
    elif design.sound and follows_draws(study, design, np.array([*members.values()]).T):
        obstacle = f"{quoted(column)} predicts the draws, so it cannot have come before them"
    for name, own in members.items():
        rows = own[study.owners]
        policies = {
            key: obstacle or (policy if isinstance(policy, str) else policy[rows])
            for key, policy in valuation.policies.items()
        }
        impossible = None if design.impossible is None else design.impossible[rows]
        groups[name] = assess(
            study.keep(rows),
            policies,
            context,
            replace(design, impossible=impossible),
            compare=False,
            bounded=whole.bounded,
        )
        for key, value in groups[name].policies.items() if unplaced else ():
            groups[name].policies[key] = _as_cautious(value, whole.policies[key].estimate)
        clusters[name] = pd.unique(study.clusters[own])
    _judge_together([group.policies for group in groups.values()])
    tests = []
    for policy in valuation.policies:
        estimates = {
            name: _among(value.estimate, clusters[name], study.n_clusters)
            for name, group in groups.items()
            if (value := group.policies[policy]).estimate and not np.isnan(value.p_value)
        }
        tests.append({"policy": policy, **_clearest_difference(estimates)})
    table = pd.DataFrame(tests, columns=["policy", "higher", "lower", "difference", "p_value"])
    return Subgroups(column, groups, table.assign(differs=holm(list(table["p_value"]))))


def _as_cautious(value: PolicyValue, whole: Estimate | None) -> PolicyValue:
    """A group that does not know its own leavers allows for those of the whole log."""
    if not (whole and whole.caution and value.estimate and value.value):
        return value
    below, above = np.maximum(value.estimate.tails, whole.tails)
    caution = max(value.estimate.caution, whole.caution)
    estimate = replace(value.estimate, caution=caution, tails=(below, above))
    return replace(
        value,
        estimate=estimate,
        value=replace(value.value, tails=estimate.tails),
        p_value=np.nan if np.isnan(value.p_value) else estimate.p_value,
    )


def _judge_together(tables: list[dict[str, PolicyValue]]) -> None:
    """All groups' verdicts are one family of tests."""
    places = [(table, name) for table in tables for name in table]
    values = [table[name] for table, name in places]
    gains = [value.estimate.gain if value.estimate else np.nan for value in values]
    found = verdicts(gains, [value.p_value for value in values])
    for (table, name), verdict in zip(places, found, strict=True):
        table[name] = replace(table[name], verdict=verdict)


def _among(estimate: Estimate, clusters: Array, n_clusters: int) -> Estimate:
    """With its influence on the clusters of the whole study, which two groups may share."""
    influence = np.zeros(n_clusters)
    influence[clusters] = estimate.influence
    return replace(estimate, influence=influence)


def _clearest_difference(estimates: dict[str, Estimate]) -> dict[str, object]:
    """The pair with the smallest p-value, with Bonferroni's allowance for all pairs."""
    found = []
    for higher, lower in combinations(sorted(estimates, key=lambda n: -estimates[n].gain), 2):
        first, second = estimates[higher], estimates[lower]
        apart = first.influence - second.influence
        added = sum(each.added_variance + each.caution for each in (first, second))
        error = np.sqrt(apart @ apart + added)
        excess = max(first.bounds[0] - second.bounds[1], 0.0)
        p = p_value(excess / error, min(first.freedom, second.freedom)) if error else 1.0
        found.append((p, higher, lower, first.gain - second.gain))
    if not found:
        return {"p_value": np.nan}
    p, higher, lower, difference = min(found)
    p = min(p * len(found), 1.0)
    return {"higher": higher, "lower": lower, "difference": difference, "p_value": p}
