"""From a log in the user's units to finite, scaled states, by statistics of the training rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.history import HistorySettings, Tracker
from halide_cli.data.log import NO_ACTION, Finding, Log
from halide_cli.errors import InputError
from halide_cli.trajectories import Array, Memory, Trajectories

CLIP = 6.0  # standard deviations
_CHUNK = 8192  # rows held in float64 at a time


@dataclass(frozen=True, eq=False)
class Encoder:
    """A state is: the numeric columns, a flag for each column that had empty cells in training,
    one column for each category, and the history features.

    An empty cell or a new category takes the training mean. A column that was constant in
    training is always 0, since no model can have learned what its other values mean.
    """

    actions: list[str]  # seen in training, sorted
    numeric: list[str]
    categorical: list[str]
    categories: list[list[str]]  # of each categorical column, seen in training, sorted
    flagged: list[str]  # the columns that had empty cells
    outcomes: list[str]
    tracker: Tracker | None
    mean: Array  # [feature]
    scale: Array  # [feature] 0 for a constant

    @classmethod
    def fit(cls, log: Log, history: HistorySettings) -> "Encoder":
        features = log.features
        categorical = [name for name in features if features[name].dtype == "category"]
        actions = sorted(set(pd.unique(log.actions)) - {NO_ACTION})
        outcomes, tracker = [], None
        wanted = features.shape[1] == 0 or log.outcomes.shape[1] > 0
        if wanted if history.enabled == "auto" else history.enabled:
            outcomes = list(log.outcomes)
            tracker = Tracker.fit(history, len(actions), log.gaps, len(outcomes))
        unscaled = cls(
            actions=actions,
            numeric=[name for name in features if name not in categorical],
            categorical=categorical,
            categories=[_present(features[name]) for name in categorical],
            flagged=[name for name in features if features[name].hasnans],
            outcomes=outcomes,
            tracker=tracker,
            mean=np.empty(0),
            scale=np.empty(0),
        )
        if not unscaled.feature_names:
            raise InputError(
                "The log has no features and dataset.history.enabled=false. "
                "Set it to auto, which derives features from each student's past."
            )
        mean, scale = np.array([_moments(column) for column in unscaled._columns(log)]).T
        return replace(unscaled, mean=mean.copy(), scale=scale.copy())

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
            *(self.tracker.names(self.actions, self.outcomes) if self.tracker else []),
        ]

    def transform(self, log: Log) -> Trajectories:
        """Each row's state depends on that row and on its own student's earlier rows alone."""
        _require(log.features, [*self.numeric, *self.categorical], "feature")
        actions = _positions(log.actions, self.actions)
        numbers = [log.features[name].to_numpy(dtype=float) for name in self.numeric]
        flags = [log.features[name].isna().to_numpy() for name in self.flagged]
        codes = self._codes(log)
        past = self._past(log, actions)
        states = np.empty((log.n_rows, len(self.mean)), dtype=np.float32)
        for start in range(0, log.n_rows, _CHUNK):
            rows = slice(start, start + _CHUNK)
            blocks = [column[rows, None] for column in numbers + flags]
            blocks += map(_one_hot, (column[rows] for column in codes), self.categories)
            states[rows] = self._standardise([*blocks, past[rows]])
        return Trajectories(log.lengths, states, actions, log.gaps, len(self.actions))

    def unseen(self, log: Log) -> list[Finding]:
        """What the log holds that the training rows did not, and what is done about it."""
        findings = []
        for name, categories in zip(self.categorical, self.categories, strict=True):
            column = log.features[name]
            if new := sorted(set(_present(column)) - set(categories)):
                count = int((_positions(column, new) >= 0).sum())
                message = (
                    f"Column {name!r} has categories that training did not ({_some(new)}; "
                    f"{count:,} of {log.n_rows:,} rows). They count as an average category."
                )
                findings.append(Finding("warning", message))
        if new := sorted(set(pd.unique(log.actions)) - {NO_ACTION, *self.actions}):
            count = int((_positions(log.actions, new) >= 0).sum())
            message = (
                f"The log has actions that training did not ({_some(new)}; {count:,} of "
                f"{log.n_rows:,} rows). The model cannot predict them, nor learn from them."
            )
            findings.append(Finding("warning", message))
        return findings

    def start(self) -> Memory:
        """The memory of one live student who has made no decision yet."""
        return self.tracker.start(1) if self.tracker else {}

    def encode_step(
        self, memory: Memory, features: Mapping[str, Any], gap: float
    ) -> tuple[Array, Memory]:
        """One live student's state [1, feature], as `transform` gives it. None or NaN is empty."""
        _require(features, [*self.numeric, *self.categorical], "feature")
        blocks = [
            _numbers(features, self.numeric, "feature"),
            np.array([[_is_empty(features[name]) for name in self.flagged]]),
        ]
        for name, categories in zip(self.categorical, self.categories, strict=True):
            value = features[name]
            known = not _is_empty(value) and str(value) in categories
            code = categories.index(str(value)) if known else -1
            blocks.append(_one_hot(np.array([code]), categories))
        if self.tracker:
            past, memory = self.tracker.advance(memory, np.array([gap], dtype=float))
            blocks.append(past)
        return self._standardise(blocks).astype(np.float32), memory

    def observe_step(self, memory: Memory, action: int, outcomes: Mapping[str, Any]) -> Memory:
        """Take in a live student's action. An outcome that is left out counts as empty."""
        if self.tracker is None:
            return memory
        values = _numbers(outcomes, self.outcomes, "outcome")
        return self.tracker.observe(memory, np.array([action]), values)

    def _columns(self, log: Log) -> Iterator[Array]:
        """The unscaled state columns, one at a time to spare memory."""
        for name in self.numeric:
            yield log.features[name].to_numpy(dtype=float)
        for name in self.flagged:
            yield log.features[name].isna().to_numpy(dtype=float)
        for codes, categories in zip(self._codes(log), self.categories, strict=True):
            known = codes[codes >= 0]
            for code in range(len(categories)):
                yield (known == code).astype(float)
        yield from self._past(log, _positions(log.actions, self.actions)).T

    def _codes(self, log: Log) -> list[Array]:
        columns = (log.features[name] for name in self.categorical)
        return list(map(_positions, columns, self.categories))

    def _past(self, log: Log, actions: Array) -> Array:
        if self.tracker is None:
            return np.empty((log.n_rows, 0))
        _require(log.outcomes, self.outcomes, "outcome")
        outcomes = log.outcomes[self.outcomes].to_numpy(dtype=float)
        return self.tracker.replay(log, actions, log.gaps, outcomes)

    def _standardise(self, blocks: list[Array]) -> Array:
        values = np.concatenate(blocks, axis=1, dtype=float)
        with np.errstate(over="ignore"):  # an overflow is clipped like any other wild value
            values -= self.mean
            values /= np.where(self.scale > 0, self.scale, np.nan)
        values[np.isnan(values)] = 0.0
        return np.clip(values, -CLIP, CLIP, out=values)


def _moments(column: Array) -> tuple[float, float]:
    """The mean and the standard deviation of the finite values, with wild ones pulled in."""
    values = column[np.isfinite(column)]
    magnitude = np.abs(values).max(initial=0.0)
    if magnitude == 0:
        return 0.0, 0.0
    # One 999999 among ordinary values would otherwise squeeze them all into one point.
    tail = max(1, len(values) // 100)
    if len(values) > 10 * tail:
        low, high = np.partition(values, [tail, -tail - 1])[[tail, -tail - 1]].tolist()
        if high - low > 1e-9 * abs(high):
            values = np.clip(values, low - 3 * (high - low), high + 3 * (high - low))
            magnitude = np.abs(values).max()
    values = values / magnitude  # squares of huge values would overflow
    spread = values.std()
    return float(values.mean() * magnitude), float(spread * magnitude) if spread > 1e-13 else 0.0


def _present(column: pd.Series) -> list[str]:
    """Only the values in these rows: the dtype also lists those of other semesters."""
    return sorted({str(value) for value in column.dropna().unique()})


def _positions(values: Array | pd.Series, names: list[str]) -> Array:
    """Each value's place among `names`, or -1 (UNKNOWN_ACTION) where it has none. [row]"""
    codes, distinct = pd.factorize(values)
    places = {name: place for place, name in enumerate(names)}
    return np.array([*(places.get(str(value), -1) for value in distinct), -1])[codes]


def _one_hot(codes: Array, categories: list[str]) -> Array:
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(categories)))


def _is_empty(value: Any) -> bool:
    return bool(pd.isna(value)) or value == ""


def _numbers(values: Mapping[str, Any], names: list[str], kind: str) -> Array:
    numbers = []
    for name in names:
        value: Any = values.get(name)
        try:
            numbers.append(float(value))
        except (TypeError, ValueError):
            if np.ndim(value) or not _is_empty(value):
                raise InputError(
                    f"The {kind} {name!r} is {value!r}. Give a number, or None if it is unknown."
                ) from None
            numbers.append(np.nan)
    return np.array([numbers])


def _require(given: Mapping[str, Any] | pd.DataFrame, names: list[str], kind: str) -> None:
    if missing := [name for name in names if name not in given]:
        raise InputError(
            f"The model needs the {kind}s {_some(missing)}, which are missing. "
            "Add them; their values may be empty."
        )


def _some(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
