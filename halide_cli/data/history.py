"""Features of a student's past, kept up step by step so that they cannot see ahead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.settings import Positive, Settings
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Memory, Sequences

Signal = Literal["earlier", "shares", "counts", "recent", "runs", "gaps"]


@dataclass(frozen=True)
class TrackerSettings(Settings):
    signals: Annotated[tuple[Signal, ...], Field(min_length=1)]
    lags: Annotated[int, Field(ge=1, le=100, strict=True)]
    half_life: Positive


@dataclass(frozen=True)
class HistorySettings(TrackerSettings):
    enabled: bool | Literal["auto"]  # auto is true
    outcomes: tuple[str, ...]


def unit_of_time(gaps: Array) -> float:
    """The median positive gap, so that the log's own unit does not matter."""
    positive = gaps[gaps > 0]
    return float(np.median(positive)) if len(positive) else 1.0


@dataclass(frozen=True)
class Tracker:
    """Steps many students together: `advance` to a decision, then `observe` what came of it.

    Its memory's keys start with `past_` and other keys pass through, so a Predictor can hold a
    Tracker and keep both in one Memory. Features are unscaled, with counts and times on a log
    scale. They are finite, except that an outcome's are NaN until it has first been seen.
    """

    n_actions: int
    n_outcomes: int
    signals: list[str]
    lags: int
    decay: float  # what one more decision leaves of a recent share or mean
    typical_gap: float  # the unit of time

    @classmethod
    def fit(
        cls, settings: TrackerSettings, n_actions: int, gaps: Array, n_outcomes: int = 0
    ) -> "Tracker":
        return cls(
            n_actions=n_actions,
            n_outcomes=n_outcomes,
            signals=list(dict.fromkeys(settings.signals)),
            lags=settings.lags,
            decay=0.5 ** (1 / settings.half_life),
            typical_gap=unit_of_time(gaps),
        )

    def names(self, actions: Sequence[str], outcomes: Sequence[str] = ()) -> list[str]:
        """One readable name for each column that `advance` returns."""
        ago = ["last action", *(f"action {lag} back" for lag in range(2, self.lags + 1))]
        families = {
            "earlier": [f"{when} = {action}" for when in ago for action in actions],
            "shares": [f"share of {action} so far" for action in actions],
            "counts": ["decisions so far", *(f"count of {action} so far" for action in actions)],
            "recent": [f"recent share of {action}" for action in actions],
            "runs": [
                *(f"current run of {action}" for action in actions),
                *(f"decisions since {action}" for action in actions),
                "share of switches so far",
            ],
            "gaps": ["latest gap", "previous gap", "mean gap", "time since start"],
        }
        return [name for signal in self.signals for name in families[signal]] + [
            f"{summary} {outcome}"
            for summary in ("mean", "recent mean", "last")
            for outcome in outcomes
        ]

    def start(self, n_students: int) -> Memory:
        per_action, per_outcome = (n_students, self.n_actions), (n_students, self.n_outcomes)
        memory = {
            "past_actions": np.full((n_students, self.lags), UNKNOWN_ACTION),  # the latest first
            "past_steps": np.zeros((n_students, 1)),
            "past_switches": np.zeros((n_students, 1)),
            "past_times": np.zeros((n_students, 3)),  # this gap, the one before, the sum of all
        }
        for name in ("counts", "recent", "run", "since"):
            memory[f"past_{name}"] = np.zeros(per_action)
        if self.n_outcomes:
            for name in ("count", "sum", "weight", "recent", "last"):
                memory[f"past_outcome_{name}"] = np.zeros(per_outcome)
        return memory

    def advance(self, memory: Memory, gaps: Array) -> tuple[Array, Memory]:
        """The features [student, feature] at a decision that comes after `gaps` [student]."""
        gap = gaps / self.typical_gap
        before = memory["past_times"]
        times = np.stack([gap, before[:, 0], before[:, 2] + gap], axis=1)
        memory = {**memory, "past_times": times}
        return np.concatenate(list(self._features(memory)), axis=1, dtype=float), memory

    def observe(self, memory: Memory, actions: Array, outcomes: Array | None = None) -> Memory:
        """Take in actions [student] and their outcomes [student, outcome], NaN where unknown."""
        actions = actions[:, None]
        taken = actions == np.arange(self.n_actions)
        earlier = memory["past_actions"]
        switched = (memory["past_steps"] > 0) & (actions != earlier[:, :1])
        memory = {
            **memory,
            "past_actions": np.concatenate([actions, earlier[:, :-1]], axis=1),
            "past_steps": memory["past_steps"] + 1,
            "past_switches": memory["past_switches"] + switched,
            "past_counts": memory["past_counts"] + taken,
            "past_recent": self.decay * memory["past_recent"] + taken,
            "past_run": (memory["past_run"] + 1) * taken,
            "past_since": (memory["past_since"] + 1) * ~taken,
        }
        if self.n_outcomes and outcomes is not None:
            known = np.isfinite(outcomes)
            values = np.where(known, outcomes, 0.0)
            # An empty cell leaves the means as they are, rather than fading them.
            decay = np.where(known, self.decay, 1.0)
            memory |= {
                "past_outcome_count": memory["past_outcome_count"] + known,
                "past_outcome_sum": memory["past_outcome_sum"] + values,
                "past_outcome_weight": decay * memory["past_outcome_weight"] + known,
                "past_outcome_recent": decay * memory["past_outcome_recent"] + values,
                "past_outcome_last": np.where(known, values, memory["past_outcome_last"]),
            }
        return memory

    def replay(
        self, sequences: Sequences, actions: Array, gaps: Array, outcomes: Array | None = None
    ) -> Array:
        """The features [row, feature] of whole trajectories, by the same steps as a live one."""
        width = len(self.names([""] * self.n_actions, [""] * self.n_outcomes))
        features = np.empty((sequences.n_rows, width))
        memory = self.start(len(sequences.lengths))
        for rows in sequences.by_step():
            memory = {name: values[: len(rows)] for name, values in memory.items()}
            features[rows], memory = self.advance(memory, gaps[rows])
            memory = self.observe(
                memory, actions[rows], None if outcomes is None else outcomes[rows]
            )
        return features if sequences.tied is None else features[sequences.leads]

    def _features(self, memory: Memory) -> Iterator[Array]:
        """Blocks [student, feature], in the order of `names`."""
        steps = memory["past_steps"]
        for signal in self.signals:
            if signal == "earlier":
                earlier = memory["past_actions"][:, :, None] == np.arange(self.n_actions)
                yield earlier.reshape(len(steps), -1)
            elif signal == "shares":
                yield memory["past_counts"] / np.maximum(steps, 1)
            elif signal == "counts":
                yield np.log1p(steps)
                yield np.log1p(memory["past_counts"])
            elif signal == "recent":
                recent = memory["past_recent"]
                yield recent / np.maximum(recent.sum(axis=1, keepdims=True), 1)
            elif signal == "runs":
                yield np.log1p(memory["past_run"])
                yield np.log1p(memory["past_since"])
                yield memory["past_switches"] / np.maximum(steps - 1, 1)
            elif signal == "gaps":
                times = memory["past_times"]
                yield np.log1p(times[:, :2])
                yield np.log1p(times[:, 2:] / np.maximum(steps, 1))
                yield np.log1p(times[:, 2:])
        if self.n_outcomes:
            count = memory["past_outcome_count"]
            seen = np.where(count > 0, 1.0, np.nan)
            yield memory["past_outcome_sum"] / (seen * count)
            yield memory["past_outcome_recent"] / (seen * memory["past_outcome_weight"])
            yield memory["past_outcome_last"] * seen
