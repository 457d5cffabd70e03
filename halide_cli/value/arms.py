"""A trial's arms as they were assigned (intention to treat).

Drawing a student into an arm is an experiment with one decision. So it gets the estimator, the
tests of the design and the bounds for drop-out of any other.
"""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.findings import listing, quoted
from halide_cli.data.log import Dataset
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import ARM_ROLES, role_names
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.clusters import ALONE
from halide_cli.trajectories import Array
from halide_cli.value.assessment import Assessment, assess, too_small
from halide_cli.value.experiment import Experiment
from halide_cli.value.study import Study
from halide_cli.value.verdicts import verdicts

_MEASURES = ["difference", "low", "high", "effect_size", "effect_low", "effect_high"]
_COLUMNS = ["arm", "other", "students", *_MEASURES[:3], "verdict", "p_value", *_MEASURES[3:]]
_POLICY = re.compile(r"uniform|always:.+|[0-9a-f]{16}")  # as `halide log` writes them


def assignment(dataset: Dataset, settings: TableSettings) -> Experiment | None:
    """One row for each student, whose action is their arm. None where no arms were drawn."""
    if settings.columns.arm is None:
        return None
    arms, chances = _column(dataset, settings, "arm"), _column(dataset, settings, "arm_chance")
    chances = pd.to_numeric(chances, errors="coerce")
    if (bad := arms.isna() | ~chances.between(0, 1, inclusive="right")).any():
        raise InputError(
            f"{int(bad.sum()):,} students of {dataset.name} lack an arm, or its chance as a number "
            "above 0 and up to 1. Check dataset.columns.arm and dataset.columns.arm_chance."
        )
    if (chances == 1).all():
        return None
    # `Experiment` leaves out a pilot's students, whose chance was 1. Their arm must go with them.
    arms = arms.where(chances < 1, arms[chances < 1].iloc[0])
    first = dataset.keep(dataset.log.steps == 0)
    nothing = first.log.features.iloc[:, :0]
    # A class has its arm before some of its students start, and may already show its effect.
    features, excluded = first.log.features if first.log.groups is None else nothing, None
    if settings.columns.arm_weights:
        weights = _column(dataset, settings, "arm_weights")
        features = features.assign(**{"chances of the arms": weights.astype("category")})
        closed = {cell: _closed_arms(cell, set(arms)) for cell in weights.dropna().unique()}
        excluded = np.array([closed.get(cell) for cell in weights], object)
    log = replace(
        first.log,
        actions=arms.to_numpy(object),
        propensities=chances.to_numpy(float),
        excluded=excluded,
        features=features,
        outcomes=nothing,
    )
    own = {loose(name) for name in [*role_names(settings, ARM_ROLES), *settings.exclude]}
    unused, labels = (
        None if frame is None else frame[[name for name in frame if loose(name) not in own]]
        for frame in (first.unused, first.labels)
    )
    return Experiment.of(replace(first, log=log, unused=unused, labels=labels), settings)


@dataclass(frozen=True, eq=False)
class ArmComparison:
    experiment: Experiment  # as `assignment` gives it
    # One row for each ordered pair, as in arms.csv.
    pairs: pd.DataFrame
    bounded: bool  # leaving depends on the arm, so the intervals reach out from bounds

    @classmethod
    def of(cls, experiment: Experiment) -> "ArmComparison":
        """Two arms are compared on the students who could have been drawn into either."""
        study, names = experiment.study, experiment.actions
        assessed: dict[bytes, Assessment] = {}
        rows = []
        for first, second in combinations(range(len(names)), 2):
            both = study.possible[:, first] & study.possible[:, second]
            row = {"arm": names[first], "other": names[second], "p_value": np.nan}
            row["students"] = int((both & np.isin(study.actions, [first, second])).sum())
            if not both.any():
                rows.append(row | {"reason": "the two were never drawn at the same time"})
                continue
            if (key := both.tobytes()) not in assessed:
                assessed[key] = _assess(experiment, both)
            rows.append(row | _compare(assessed[key], names, first, second))
        pairs = pd.DataFrame(rows).reindex(columns=[*_COLUMNS, "reason"])
        bounded = any(each.bounded for each in assessed.values())
        return cls(experiment, _both_ways(pairs), bounded)

    @cached_property
    def flow(self) -> pd.DataFrame:
        """For each arm: who was drawn and graded, and the outcome's plain mean and spread."""
        study, rows = self.experiment.study, []
        for name, own in zip(self.experiment.actions, study.taken.T > 0, strict=True):
            outcomes = pd.Series(study.outcomes[own])
            clusters = len(np.unique(study.clusters[own & self.clustered])) or None
            counts = len(outcomes), outcomes.count(), outcomes.isna().sum()
            rows.append((name, clusters, *counts, outcomes.mean(), outcomes.std()))
        columns = ["arm", "clusters", "drawn", "graded", "left", "mean", "sd"]
        return pd.DataFrame(rows, columns=columns).astype({"clusters": "Int64"})

    @cached_property
    def clustered(self) -> Array:
        """Who has a cluster. [student]"""
        groups, students = self.experiment.dataset.log.groups, self.experiment.students
        if groups is None:
            return np.zeros(len(students), bool)
        clusters = self.experiment.study.clusters
        unnamed = np.array([str(group).startswith(ALONE) for group in groups[students]])
        return ~unnamed | (np.bincount(clusters)[clusters] > 1)

    @property
    def by_cluster(self) -> bool:
        """Whether whole clusters were drawn. A few may have two arms, if one was retired."""
        study = self.experiment.study
        arms = pd.Series(study.actions).groupby(study.clusters).agg(["nunique", "size"])
        return bool((arms["nunique"][arms["size"] > 1] == 1).mean() > 0.5)

    def policies(self, dataset: Dataset) -> dict[str, list[str]]:
        """What served each arm, if the whole log `dataset` names one policy for each student."""
        if dataset.unused is None or "policy" not in dataset.unused:
            return {}
        served = dataset.unused["policy"].iloc[self.experiment.students].astype("str")
        arms = np.array(self.experiment.actions, object)[self.experiment.study.actions]
        found = {arm: sorted(set(own.dropna())) for arm, own in served.groupby(arms)}
        return found if served.str.fullmatch(_POLICY).all() else {}

    def balance(self, dataset: Dataset) -> pd.DataFrame:
        """The graded students' pretest and first features, by arm. `dataset` is the whole log.

        `largest_difference` is between two arms' means, in standard deviations within the arms.
        The features that go most closely with the outcome come first, as they could mislead most.
        """
        study, students = self.experiment.study, self.experiment.students
        features = dataset.log.features.select_dtypes("number").iloc[dataset.log.starts[students]]
        features = features[study.graded].reset_index(drop=True)
        features = features.loc[:, features.std() > 0]
        closeness = features.corrwith(pd.Series(study.outcomes[study.graded])).abs()
        pretest = 100 * dataset.grades.filter(["pretest"]).iloc[students[study.graded]]
        ordered = features[closeness.sort_values(ascending=False).index]
        known = pd.concat([pretest.reset_index(drop=True), ordered], axis=1)
        arms = np.array(self.experiment.actions, object)[study.actions[study.graded]]
        rows = []
        for name, column in known.items():
            by_arm = column.groupby(arms).agg(["mean", "std", "count"])
            spread = _pooled_spread(by_arm["std"].to_numpy(), by_arm["count"].to_numpy())
            largest = (by_arm["mean"].max() - by_arm["mean"].min()) / spread
            rows += [(name, arm, mean, sd, largest) for arm, mean, sd, _ in by_arm.itertuples()]
        return pd.DataFrame(rows, columns=["measure", "arm", "mean", "sd", "largest_difference"])


def _assess(experiment: Experiment, students: Array) -> Assessment:
    whole = experiment.study
    study = whole.keep(students)
    design = None if too_small(whole) else experiment.design
    if design and design.impossible is not None:
        design = replace(design, impossible=design.impossible[students])
    policies = {
        name: np.broadcast_to(always, study.taken.shape)
        for name, always in zip(experiment.actions, np.eye(study.n_actions), strict=True)
    }
    return assess(study, policies, experiment.context.keep(whole, students), design, compare=False)


def _compare(assessment: Assessment, names: list[str], first: int, second: int) -> dict:
    for name in (names[first], names[second]):
        if reason := assessment.policies[name].reason:
            shared = all(each.reason == reason for each in assessment.policies.values())
            return {"reason": reason if shared else f"as to {name}, {reason}"}
    pair = names[first], names[second]
    sign = 1 if pair in assessment.differences else -1
    estimate = assessment.differences[pair if sign > 0 else (pair[1], pair[0])].estimate
    assert estimate is not None
    numbers = np.array([sign * estimate.gain, *sorted(sign * end for end in estimate.interval)])
    sizes = numbers * _per_hedges_g(assessment.study, first, second)
    measures = dict(zip(_MEASURES, [*numbers, *sizes], strict=True))
    return measures | {"p_value": estimate.p_value, "reason": ""}


def _per_hedges_g(study: Study, first: int, second: int) -> float:
    """g = (1 - 3 / (4 n - 9)) difference / s, for the two arms' n students and pooled spread s."""
    outcomes = [study.outcomes[study.graded & (study.actions == arm)] for arm in (first, second)]
    counts = np.array([len(each) for each in outcomes])
    spread = _pooled_spread(np.array([each.std(ddof=1) for each in outcomes]), counts)
    return float((1 - 3 / (4 * counts.sum() - 9)) / spread)


def _pooled_spread(spreads: Array, counts: Array) -> float:
    """NaN where nothing varies within the arms."""
    freedom = np.maximum(counts - 1, 0)
    return float(np.sqrt(np.nansum(freedom * spreads**2) / max(freedom.sum(), 1))) or np.nan


def _both_ways(pairs: pd.DataFrame) -> pd.DataFrame:
    """With the verdicts, for which a pair counts as one test."""
    swaps = {"arm": "other", "low": "high", "effect_low": "effect_high"}
    turned = pairs.rename(columns=swaps | {new: old for old, new in swaps.items()})
    turned[_MEASURES] = -turned[_MEASURES]
    ways = [
        way.assign(verdict=verdicts(list(way["difference"]), list(way["p_value"])))
        for way in (pairs, turned)
    ]
    return pd.concat(ways).sort_values(["arm", "other"], ignore_index=True)


def _column(dataset: Dataset, settings: TableSettings, role: str) -> pd.Series:
    """As text. [trajectory]"""
    known = pd.concat([dataset.log.keys[[]], dataset.unused, dataset.labels], axis=1)
    names = role_names(settings, [role])
    for name in names:
        if places := [place for place, each in enumerate(known) if loose(each) == loose(name)]:
            return known.iloc[:, places[0]]
    raise InputError(
        f"dataset.columns.{role} must name a column of the log or the grades that has one value "
        f"for each student, as of their draw. These do: {listing(map(quoted, known), most=20)}."
    )


def _closed_arms(cell: str, arms: set[str]) -> str:
    """Those that had no chance, as a cell of dataset.columns.excluded."""
    try:
        weights = json.loads(cell)
        return json.dumps(sorted(arm for arm in arms if not weights.get(arm)))
    except (ValueError, AttributeError):
        raise InputError(
            f'dataset.columns.arm_weights: {quoted(cell)} is not like {{"new": 0.5, "usual": 0.5}}.'
        ) from None
