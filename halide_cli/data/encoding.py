"""From a log in the user's units to finite, scaled states, by statistics of the training rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.cells import ANSWERS, TRUTHS
from halide_cli.data.coding import (
    EMPTY,
    moments,
    numbers_of,
    one_hot,
    position,
    positions,
    widespread,
    with_training_types,
)
from halide_cli.data.drift import Ranges
from halide_cli.data.findings import listing
from halide_cli.data.history import HistorySettings, Tracker
from halide_cli.data.log import NO_ACTION, Finding, Log, TimeOf
from halide_cli.errors import InputError
from halide_cli.trajectories import Array, Memory, Trajectories

CLIP = 6.0  # standard deviations
_CHUNK = 8192  # rows held in float64 at a time


@dataclass(frozen=True, eq=False)
class Encoder:
    """A state is: the numeric columns, a flag for each column that had empty cells in training,
    one column for each category, and the history features.

    An empty cell or a new or rare category takes the training mean. A column that was constant in
    training is always 0, since no model can have learned what its other values mean.
    """

    actions: list[str]  # seen in training, sorted
    numeric: list[str]
    categorical: list[str]
    categories: list[list[str]]  # of each categorical column, common in training, sorted
    flagged: list[str]  # the columns that had empty cells
    outcomes: list[str]
    tracker: Tracker | None
    mean: Array  # [feature]
    scale: Array  # [feature] 0 for a constant
    outcome_categories: dict[str, list[str]] = field(default_factory=dict)  # of those in words
    bounds: Array | None = None  # [2, feature] the least and the most that a state may be
    time_of: TimeOf = "action"

    @classmethod
    def fit(cls, log: Log, history: HistorySettings, time_of: TimeOf = "action") -> "Encoder":
        # Neither a column's type nor its presence may depend on the rows that are tested.
        features = with_training_types(log.features, log, TRUTHS)
        empty = {name: int(pd.isna(column.array).sum()) for name, column in features.items()}
        features = features.drop(columns=[name for name in empty if empty[name] == log.n_rows])
        after = with_training_types(log.outcomes, log, ANSWERS)
        people = pd.factorize(log.people)[0][log.owners]
        known = {n: widespread(features[n], people) for n in features.select_dtypes("category")}
        features = features.drop(columns=[name for name in known if not known[name]])
        categorical = [name for name in known if known[name]]
        actions = sorted(set(pd.unique(log.actions)) - {NO_ACTION})
        outcomes, worded, tracker = [], {}, None
        if history.enabled:
            worded = {n: widespread(after[n], people) for n in after.select_dtypes("category")}
            outcomes = [name for name in log.outcomes if worded.get(name, True)]
            worded = {name: categories for name, categories in worded.items() if categories}
            width = len(_outcome_names(outcomes, worded))
            tracker = Tracker.fit(history, len(actions), log.gaps, width)
        unscaled = cls(
            actions=actions,
            numeric=[name for name in features if name not in categorical],
            categorical=categorical,
            categories=[known[name] for name in categorical],
            flagged=[name for name in features if empty[name]],
            outcomes=outcomes,
            tracker=tracker,
            mean=np.empty(0),
            scale=np.empty(0),
            outcome_categories=worded,
            time_of=time_of,
        )
        if not unscaled.feature_names:
            raise InputError(
                "The log has no features and dataset.history.enabled=false. "
                "Set it to true, which derives features from each student's past."
            )
        mean, scale = np.array([moments(column) for column in unscaled._columns(log)]).T
        return replace(unscaled, mean=mean.copy(), scale=scale.copy())

    def held_within(self, states: Array) -> "Encoder":
        """An encoder whose states stay within the range of `states` [row, feature]."""
        return replace(self, bounds=np.array([states.min(axis=0), states.max(axis=0)]))

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            *self.numeric,
            *(f"{name} is empty" for name in self.flagged),
            *(
                f"{name} = {category}"
                for name, categories in zip(self.categorical, self.categories, strict=True)
                for category in categories
            ),
            *self.history_names,
        ]

    @property
    def history_names(self) -> list[str]:
        outcomes = _outcome_names(self.outcomes, self.outcome_categories)
        return self.tracker.names(self.actions, outcomes) if self.tracker else []

    @cached_property
    def ranges(self) -> Ranges:
        count = len(self.numeric)
        return Ranges(self.numeric, self.mean[:count], self.scale[:count])

    @cached_property
    def outcome_ranges(self) -> Ranges:
        """Of the outcomes that are numbers, from their last values, which close the state."""
        names = _outcome_names(self.outcomes, self.outcome_categories)
        counted = [name for name in self.outcomes if name not in self.outcome_categories]
        places = [names.index(name) - len(names) for name in counted]
        return Ranges(counted, self.mean[places], self.scale[places])

    def transform(self, log: Log) -> Trajectories:
        """Each row's state depends on that row and on its own student's earlier rows alone."""
        _require(log.features, [*self.numeric, *self.categorical], "feature")
        actions = self.action_codes(log.actions)
        columns = [numbers_of(log.features[name], log.rules, TRUTHS)[0] for name in self.numeric]
        codes, past = self._codes(log), self._past(log, actions)
        states = np.empty((log.n_rows, len(self.mean)), dtype=np.float32)
        for start in range(0, log.n_rows, _CHUNK):
            rows = slice(start, start + _CHUNK)
            numbers = np.column_stack([past[rows, :0], *(column[rows] for column in columns)])
            states[rows] = self._states(numbers, [column[rows] for column in codes], past[rows])
        return Trajectories(
            log.lengths,
            self.bound(states),
            actions,
            log.known_gaps(self.time_of),
            len(self.actions),
            tied=log.tied,
            own_gaps=None if self.time_of == "offer" else log.gaps,
        )

    def bound(self, states: Array) -> Array:
        """Hold `states` [row, feature] within the bounds, in place."""
        if self.bounds is not None:
            np.minimum(np.maximum(states, self.bounds[0], out=states), self.bounds[1], out=states)
        return states

    def action_codes(self, actions: Array) -> Array:
        return positions(actions, self.actions, any_case=True)

    def unseen(self, log: Log) -> list[Finding]:
        """What the log holds that the training rows did not, and what is done about it."""

        def strangers(labels: Any, codes: Array) -> tuple[str, str]:
            new = labels[(codes < 0) & pd.notna(labels) & (labels != NO_ACTION)]
            return _some(sorted(set(pd.unique(new)))), f"{len(new):,} of {log.n_rows:,} rows"

        findings, messages = [], []
        for name, codes in zip(self.categorical, self._codes(log), strict=True):
            names, extent = strangers(log.features[name], codes)
            summary = (
                f"In {extent}, column {name!r} has a category that few or no training students "
                "had, which counts as an average one."
            )
            if names:
                findings.append(Finding("warning", f"{summary} These: {names}.", summary=summary))
        for frame, ranges, words in [
            (log.features, self.ranges, TRUTHS),
            (log.outcomes, self.outcome_ranges, ANSWERS),
        ]:
            read = {name: numbers_of(frame[name], log.rules, words) for name in ranges.names}
            numbers = {name: pd.Series(values, copy=False) for name, (values, _) in read.items()}
            messages += [finding.message for finding in ranges.check_log(numbers)]
            for name, (_, new) in read.items():
                summary = f"Column {name!r} has words where training had numbers, taken as empty."
                remedy = "Write the column one way, or list it in dataset.categorical."
                if new:
                    message = f"{summary} These: {_some(new)}. {remedy}"
                    findings.append(Finding("warning", message, summary=summary))
        filled = (name for name in (*self.numeric, *self.categorical) if name not in self.flagged)
        if lost := [name for name in filled if pd.isna(log.features[name].array).all()]:
            effect = "Each cell counts as the training mean."
            messages.append(f"Column {_some(lost)} is empty, as it never was in training. {effect}")
        names, extent = strangers(log.actions, self.action_codes(log.actions))
        if names:
            messages.append(
                f"The log has actions that training did not ({names}; {extent}). The model cannot "
                "predict them, nor learn from them."
            )
        return findings + [Finding("warning", message, summary=message) for message in messages]

    def unseen_in(self, features: Mapping[str, Any], states: Array) -> list[str]:
        """The same of one live row and its state."""
        messages = [
            f"{name!r} is {features[name]!r}, a new or rare category. It counts as an average one."
            for name, categories in zip(self.categorical, self.categories, strict=True)
            if position(features[name], categories) == -1
        ]
        if np.abs(states).max() >= CLIP:  # no value that is far out escapes the clip
            messages += self.ranges.check_row(
                np.array([features[n] for n in self.numeric])
            ).values()
        return messages

    def start(self) -> Memory:
        """The memory of one live student who has made no decision yet."""
        return self.tracker.start(1) if self.tracker else {}

    def encode_step(
        self, memory: Memory, features: Mapping[str, Any], gap: float
    ) -> tuple[Array, Memory]:
        """One live student's state [1, feature], not yet bound, from cells that were read."""
        numbers = np.array([[features[name] for name in self.numeric]], dtype=float)
        codes = [
            np.array([position(features[name], categories)])
            for name, categories in zip(self.categorical, self.categories, strict=True)
        ]
        past = numbers[:, :0]
        if self.tracker:
            past, memory = self.tracker.advance(memory, numbers, np.array([gap], dtype=float))
        return self._states(numbers, codes, past).astype(np.float32), memory

    def observe_step(self, memory: Memory, action: int, outcomes: Mapping[str, Any]) -> Memory:
        """Take in a live student's action, and outcomes that `CellRules` has read."""
        if self.tracker is None:
            return memory
        blocks = [np.empty((1, 0))]
        for name in self.outcomes:
            if (known := self.outcome_categories.get(name)) is None:
                blocks.append(np.array([[outcomes[name]]], dtype=float))
            else:
                blocks.append(one_hot(np.array([position(outcomes[name], known, True)]), known))
        values = np.concatenate(blocks, axis=1)
        return self.tracker.observe(memory, np.array([action]), values)

    def _columns(self, log: Log) -> Iterator[Array]:
        """The unscaled state columns, one at a time to spare memory."""
        for name in self.numeric:
            yield numbers_of(log.features[name], log.rules, TRUTHS)[0]
        for name in self.flagged:
            column = log.features[name]
            cells = column if name in self.categorical else numbers_of(column, log.rules, TRUTHS)[0]
            yield np.asarray(pd.isna(cells), dtype=float)
        for codes, categories in zip(self._codes(log), self.categories, strict=True):
            known = codes[codes >= 0]
            for code in range(len(categories)):
                yield (known == code).astype(float)
        yield from self._past(log, self.action_codes(log.actions)).T

    def _codes(self, log: Log) -> list[Array]:
        columns = (log.features[name] for name in self.categorical)
        return list(map(positions, columns, self.categories))

    def _past(self, log: Log, actions: Array) -> Array:
        if self.tracker is None:
            return np.empty((log.n_rows, 0))
        _require(log.outcomes, self.outcomes, "outcome")
        blocks = [np.empty((log.n_rows, 0))]
        for name in self.outcomes:
            if (known := self.outcome_categories.get(name)) is None:
                blocks.append(numbers_of(log.outcomes[name], log.rules, ANSWERS)[0][:, None])
            else:
                blocks.append(one_hot(positions(log.outcomes[name], known, True), known))
        gaps = log.known_gaps(self.time_of)
        return self.tracker.replay(log, actions, gaps, np.concatenate(blocks, axis=1))

    @cached_property
    def _flagged_numbers(self) -> list[int]:
        return [self.numeric.index(name) for name in self.flagged if name in self.numeric]

    @cached_property
    def _divisor(self) -> Array:
        return np.where(self.scale > 0, self.scale, np.nan)

    def _states(self, numbers: Array, codes: list[Array], past: Array) -> Array:
        """[row, feature], from numbers [row, column], each category's code [row] and the past."""
        blocks = [numbers]
        if self.flagged:
            empty = dict(zip(self.categorical, (code == EMPTY for code in codes), strict=True))
            blank = iter(np.isnan(numbers[:, self._flagged_numbers]).T)
            flags = [empty[name] if name in empty else next(blank) for name in self.flagged]
            blocks.append(np.array(flags).T)
        blocks += [*map(one_hot, codes, self.categories), past]
        values = np.concatenate(blocks, axis=1, dtype=float)
        with np.errstate(over="ignore"):  # an overflow is clipped like any other wild value
            values -= self.mean
            values /= self._divisor
        values[np.isnan(values)] = 0.0
        return np.minimum(np.maximum(values, -CLIP, out=values), CLIP, out=values)


def _outcome_names(outcomes: list[str], categories: Mapping[str, list[str]]) -> list[str]:
    return [
        name if category is None else f"{name} = {category}"
        for name in outcomes
        for category in categories.get(name, [None])
    ]


def _require(given: pd.DataFrame, names: list[str], kind: str) -> None:
    if missing := [name for name in names if name not in given]:
        raise InputError(
            f"The model needs the {kind}s {_some(missing)}, which are missing. "
            "Add them; their values may be empty."
        )


def _some(names: Sequence[str]) -> str:
    return listing(map(repr, names), most=8)
