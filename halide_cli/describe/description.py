"""All that `halide describe` finds in a data set, and its tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.log import SMALLEST_GROUP, Dataset
from halide_cli.describe.associations import Outcome, correlate
from halide_cli.describe.behaviours import Behaviours, representatives
from halide_cli.describe.groups import ALL, Comparison, Groups, compare
from halide_cli.describe.kinds import Kinds, find_kinds
from halide_cli.describe.sequences import OTHER, Actions
from halide_cli.errors import InputError
from halide_cli.ingest.sources import load_dataset
from halide_cli.stats.intervals import Estimate
from halide_cli.trajectories import Array

NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)
_VERDICTS = {1: "higher", -1: "lower", 0: "unclear"}
_FOR_SIMPLICITY = 0.05  # how much more a pattern must correlate than one that is an action shorter


def read(config: Mapping[str, Any]) -> Dataset:
    """The log of a `dataset` node, with its grades if it has any, and those who have none."""
    if config.get("source") == "table" and config.get("graded") is True:
        config = {**config, "graded": "auto"}
    return load_dataset(config, needs_order=False, scored=False, uses_features=False)


def verdict(correlation: Estimate) -> str:
    return _VERDICTS[correlation.sign]


@dataclass(frozen=True, eq=False)
class Description:
    dataset: Dataset
    actions: Actions
    behaviours: Behaviours
    kinds: Kinds
    outcome: Outcome | None
    correlations: list[Estimate]  # [behaviour]
    kind_correlations: list[Estimate]  # [kind] of belonging to it, in the same family of tests
    groups: Groups | None
    comparison: Comparison | None  # of the shares and transitions, and then of the kinds

    @cached_property
    def ranking(self) -> Array:
        """The behaviours that have a correlation: the clear ones, the strongest first."""
        values = np.array([each.value for each in self.correlations])
        merits = np.abs(values) - _FOR_SIMPLICITY * self.behaviours.lengths
        unclear = np.array([not each.sign for each in self.correlations])
        # Rounded, so that of two actions' mirrored shares the one that goes with success leads.
        order = np.lexsort((-values, -merits.round(4), unclear))
        return order[~np.isnan(values[order])]

    @cached_property
    def stand_ins(self) -> Array:
        """The near-duplicate that is shown for each behaviour, or itself. [behaviour]"""
        return representatives(self.behaviours.amounts, self.ranking)

    @property
    def distinct(self) -> Array:
        return np.asarray(self.ranking[self.stand_ins[self.ranking] == self.ranking])

    @cached_property
    def kind_names(self) -> list[str]:
        return (
            ["All students"] if self.kinds.count == 1 else self.behaviours.names(self.kinds.labels)
        )

    def means(self, labels: Array) -> list[Estimate]:
        """The outcome of each label [trajectory], with intervals that hold all at once."""
        count, actions = int(labels.max()) + 1, self.actions
        if self.outcome is None:
            return [NO_ESTIMATE] * count
        members = (labels == label for label in range(count))
        return [self.outcome.mean(own, actions.people, actions.units, count) for own in members]

    @cached_property
    def within_groups(self) -> list[list[Estimate]]:
        """Correlations [group, behaviour], each with a 95% interval of its own."""
        actions, amounts, groups = self.actions, self.behaviours.amounts, self.groups
        members = [groups.labels == g for g in range(len(groups.names))] if groups else []
        if self.outcome is None:
            return [[NO_ESTIMATE] * amounts.shape[1]] * len(members)
        return [correlate(amounts, self.outcome.among(own), actions, None) for own in members]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "transitions.csv": self._transitions(),
            "behaviours.csv": self._behaviours(),
            "types.csv": self._types(),
        }
        return tables | ({"comparison.csv": self.group_table} if self.comparison else {})

    def _transitions(self) -> pd.DataFrame:
        members, names = {ALL: np.ones(len(self.actions.lengths), bool)}, self.actions.names
        if groups := self.groups:
            members |= {name: groups.labels == place for place, name in enumerate(groups.names)}
        parts = []
        for group, chosen in members.items():
            counts = self.actions.transitions(chosen).tocoo()
            pairs = {"action": np.take(names, counts.row), "next": np.take(names, counts.col)}
            shares = counts.data / counts.sum(axis=1)[counts.row]
            numbers = {"count": counts.data.astype(int), "share": shares}
            parts.append(pd.DataFrame({"group": group} | pairs | numbers))
        return pd.concat(parts, ignore_index=True)

    def _behaviours(self) -> pd.DataFrame:
        keys, found = self.behaviours.keys, self.correlations
        order = dict.fromkeys([*self.distinct, *self.ranking])
        rows = [(keys[place], *found[place], verdict(found[place])) for place in order]
        return pd.DataFrame(rows, columns=["behaviour", "correlation", "low", "high", "verdict"])

    def _types(self) -> pd.DataFrame:
        labels = self.kinds.labels
        own = {
            "type": np.arange(self.kinds.count) + 1,
            "name": self.kind_names,
            "share": np.bincount(labels) / len(labels),
        }
        means = pd.DataFrame(np.array(self.means(labels)), columns=["outcome", "low", "high"])
        return pd.DataFrame(own).join(means)

    @property
    def compared(self) -> Array:
        """What groups are compared on: shares, transitions and kinds. [trajectory, column]"""
        short = self.behaviours.amounts[:, : self.behaviours.n_short]
        return np.hstack([short, _of_kinds(np.eye(self.kinds.count)[self.kinds.labels])])

    @cached_property
    def group_table(self) -> pd.DataFrame:
        """A row for each behaviour or kind that was compared, and each group."""
        assert self.groups and self.comparison
        amounts, n_short = self.compared, self.behaviours.n_short
        kinds = [f"type:{kind + 1}" for kind in range(amounts.shape[1] - n_short)]
        keys, parts = self.behaviours.keys[:n_short] + kinds, []
        for place, group in enumerate(self.groups.names):
            means = pd.DataFrame(amounts[self.groups.labels == place], dtype=float).mean()
            own = {"group": group, "mean": means.round(6), "p_value": self.comparison.p_values}
            found = self.within_groups[place][:n_short] + [NO_ESTIMATE] * len(kinds)
            correlations = pd.DataFrame(found, columns=list(Estimate._fields))
            parts.append(pd.DataFrame({"behaviour": keys} | own).join(correlations))
        return pd.concat(parts).sort_index(kind="stable").rename(columns={"value": "correlation"})


def _of_kinds(values: Array) -> Array:
    """Values [trajectory, kind] as columns to test. One kind makes none."""
    return values[:, : 0 if values.shape[1] == 1 else None].astype(np.float32)


def describe(dataset: Dataset, by: str | None = None, seed: int = 0) -> Description:
    """Each part has a generator of its own, so that neither grades nor groups move the kinds."""
    actions, outcome = Actions.of(dataset.log), Outcome.of(dataset)
    if actions.names == [OTHER]:
        raise InputError(
            f"No action of {dataset.name} is taken by {SMALLEST_GROUP} students, and a page says "
            "nothing of fewer. Check dataset.columns.student and dataset.columns.action."
        )
    for_kinds, for_outcome, for_groups = np.random.default_rng(seed).spawn(3)
    groups = None if by is None else Groups.of(dataset, by, actions.people)
    behaviours = Behaviours.of(actions)
    count = len(behaviours.patterns)
    kinds = (
        find_kinds(actions, for_kinds) if count else Kinds(np.ones((len(actions.lengths), 1)), [])
    )
    amounts = np.hstack([behaviours.amounts, _of_kinds(np.eye(kinds.count)[kinds.labels])])
    found = [NO_ESTIMATE] * amounts.shape[1]
    if outcome:
        sorts = np.pad(behaviours.lengths, (0, amounts.shape[1] - count))
        found = correlate(amounts, outcome, actions, for_outcome, sorts)
    comparison = None
    if groups and count:
        # Beliefs, as the likeliest kind of a short sequence leans to the largest.
        steady = np.hstack([behaviours.steadied(), _of_kinds(kinds.beliefs)])
        comparison = compare(steady, groups.labels, actions.units, for_groups)
    return Description(
        dataset,
        actions,
        behaviours,
        kinds,
        outcome,
        found[:count],
        found[count:],
        groups,
        comparison,
    )
