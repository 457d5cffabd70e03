"""Features of a student's past, kept up step by step so that they cannot see ahead.

Whatever reads the past as columns reads it here: the encoder, the classifiers, the GRUs and the
explanations. A signal is one family of columns:

    earlier   the last few actions
    shares    each action's share so far
    counts    the number of decisions, and of each action
    recent    each action's share, at the tracker's half-life
    runs      the current run of each action, the decisions since it, and the share of switches
    gaps      the last two gaps, their mean and their sum
    gap       the last gap alone
    fading    each action's share, at three fixed half-lives
    waits     the time since each action, or since the start
    sequels   what this student did before, right after the action that they took last
    changes   each feature less its value at the previous decision
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.settings import Positive, Settings
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Memory, Sequences

Signal = Literal["earlier", "shares", "counts", "recent", "runs", "gaps"]
Trace = Literal["fading", "waits", "sequels", "changes"]  # signals that only a method asks for

_HALF_LIVES = (1, 8, 32)  # of `fading`, in decisions
_DECAYS = 0.5 ** (1 / np.array(_HALF_LIVES)[:, None])
_SEQUEL_DECAY = 0.5 ** (1 / 16)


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
    """The median positive gap, so that the log's own unit does not matter.

    >>> unit_of_time(np.array([0, 10, 20, 0, 600]))
    20.0
    """
    positive = gaps[gaps > 0]
    return float(np.median(positive)) if len(positive) else 1.0


@dataclass(frozen=True)
class Tracker:
    """Steps many students together: `advance` to a decision, then `observe` what came of it.

    Its memory's keys start with `past_` or `trace_` and other keys pass through, so a Predictor
    can hold a Tracker and keep both in one Memory. Features are unscaled, with counts and times on
    a log scale. They are finite, except that an outcome's are NaN until it has first been seen.

    >>> tracker = Tracker(2, 0, ["earlier", "shares"], lags=1, decay=0.5, typical_gap=1.0)
    >>> tracker.names(["ask", "try"])
    ['last action = ask', 'last action = try', 'share of ask so far', 'share of try so far']
    >>> tracker.replay(Sequences(np.array([3])), actions=np.array([0, 1, 1]), gaps=np.ones(3))
    array([[0. , 0. , 0. , 0. ],
           [1. , 0. , 1. , 0. ],
           [0. , 1. , 0.5, 0.5]])
    """

    n_actions: int
    n_outcomes: int
    signals: list[str]  # in the order of their columns
    lags: int
    decay: float  # what one more decision leaves of a recent share or mean
    typical_gap: float  # the unit of time
    first_lag: int = 1  # more recent actions have no columns
    n_features: int = 0  # how many of the state's first features have `changes`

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

    def beyond(self, history: "Tracker | None", n_columns: int) -> "Tracker":
        """What is left to add to states of `n_columns`, which end in the features of `history`.

        >>> history = Tracker(2, 0, ["earlier", "shares"], lags=1, decay=0.5, typical_gap=1.0)
        >>> replace(history, lags=2).beyond(history, n_columns=4).names(["ask", "try"])
        ['action 2 back = ask', 'action 2 back = try']
        """
        if history is None:
            return replace(self, n_features=n_columns)
        held = set(history.signals)
        first_lag = history.lags + 1 if "earlier" in held else 1
        if first_lag <= self.lags:
            held.discard("earlier")
        if history.decay != self.decay:
            held.discard("recent")
        if "gaps" in held:
            held.add("gap")
        signals = [signal for signal in self.signals if signal not in held]
        n_features = n_columns - history.width
        return replace(self, signals=signals, first_lag=first_lag, n_features=n_features)

    def names(self, actions: Sequence[str], outcomes: Sequence[str] = ()) -> list[str]:
        """One readable name for each column that `advance` returns."""
        ago = ["last action", *(f"action {lag} back" for lag in range(2, self.lags + 1))]
        changes = [f"change in feature {number + 1}" for number in range(self.n_features)]
        families = {
            "earlier": [f"{when} = {a}" for when in ago[self.first_lag - 1 :] for a in actions],
            "shares": [f"share of {action} so far" for action in actions],
            "counts": ["decisions so far", *(f"count of {action} so far" for action in actions)],
            "recent": [f"recent share of {action}" for action in actions],
            "runs": [
                *(f"current run of {action}" for action in actions),
                *(f"decisions since {action}" for action in actions),
                "share of switches so far",
            ],
            "gaps": ["latest gap", "previous gap", "mean gap", "time since start"],
            "gap": ["latest gap"],
            "fading": [f"share of {a} at half-life {h}" for h in _HALF_LIVES for a in actions],
            "waits": [f"time since {action}" for action in actions],
            "sequels": [f"share of {action} after the last action" for action in actions],
            "changes": changes,
            "changes_after_known": changes,
        }
        return [name for signal in self.signals for name in families[signal]] + [
            f"{summary} {outcome}"
            for summary in ("mean", "recent mean", "last")
            for outcome in outcomes
        ]

    @property
    def width(self) -> int:
        return len(self.names([""] * self.n_actions, [""] * self.n_outcomes))

    @property
    def n_changes(self) -> int:
        """How many of the columns are changes of features."""
        return self.n_features * any(signal.startswith("changes") for signal in self.signals)

    def start(self, n_students: int) -> Memory:
        """Only the tallies that the signals read. Live students' saved states hold these keys."""
        per_action = (self.n_actions,)
        shapes: dict[str, dict[str, tuple[int, ...]]] = {
            "shares": {"past_counts": per_action},
            "counts": {"past_counts": per_action},
            "recent": {"past_recent": per_action},
            "runs": {"past_run": per_action, "past_since": per_action, "past_switches": (1,)},
            "gaps": {"past_times": (3,)},  # this gap, the one before, the sum of all
            "fading": {"trace_fading": (len(_HALF_LIVES), *per_action)},
            "waits": {"trace_waits": per_action},
            "sequels": {"trace_sequels": 2 * per_action},  # [action, the action after it]
        }
        tallies: dict[str, tuple[int, ...]] = {"past_steps": (1,)}
        for signal in self.signals:
            tallies |= shapes.get(signal, {})
        if self.n_changes:
            tallies["trace_changes"] = (self.n_features,)  # the previous decision's features
        if self.n_outcomes:
            for name in ("count", "sum", "weight", "recent", "last"):
                tallies[f"past_outcome_{name}"] = (self.n_outcomes,)
        memory = {name: np.zeros((n_students, *shape)) for name, shape in tallies.items()}
        latest_first = np.full((n_students, self.lags), UNKNOWN_ACTION)
        return memory | {"past_actions": latest_first}

    def advance(self, memory: Memory, states: Array, gaps: Array) -> tuple[Array, Memory]:
        """The features [student, feature] at a decision that comes after `gaps` [student].

        Only `changes` read the `states` [student, feature].
        """
        gap, memory = gaps[:, None] / self.typical_gap, dict(memory)
        if "past_times" in memory:
            times = memory["past_times"]
            memory["past_times"] = np.concatenate([gap, times[:, :1], times[:, 2:] + gap], axis=1)
        if "trace_waits" in memory:
            memory["trace_waits"] = memory["trace_waits"] + gap
        changes = nothing = gap[:, :0]
        if self.n_changes:
            now = states[:, : self.n_features].astype(float)
            changes, memory["trace_changes"] = now - memory["trace_changes"], now
        blocks = [nothing, *self._features(memory, gap, changes)]
        return np.concatenate(blocks, axis=1, dtype=float), memory

    def observe(self, memory: Memory, actions: Array, outcomes: Array | None = None) -> Memory:
        """Take in actions [student] and their outcomes [student, outcome], NaN where unknown."""
        taken, earlier = self._one_hot(actions), memory["past_actions"]
        switched = (memory["past_steps"] > 0) & (actions[:, None] != earlier[:, :1])
        updates: dict[str, Callable[[Array], Array]] = {
            "past_actions": lambda old: np.concatenate([actions[:, None], old[:, :-1]], axis=1),
            "past_steps": lambda old: old + 1,
            "past_switches": lambda old: old + switched,
            "past_counts": lambda old: old + taken,
            "past_recent": lambda old: self.decay * old + taken,
            "past_run": lambda old: (old + 1) * taken,
            "past_since": lambda old: (old + 1) * ~taken,
            "trace_fading": lambda old: _DECAYS * old + taken[:, None],
            "trace_waits": lambda old: old * ~taken,
            "trace_sequels": lambda old: np.where(
                self._one_hot(earlier[:, :1]).mT, _SEQUEL_DECAY * old + taken[:, None], old
            ),
        }
        memory = {key: updates[key](old) if key in updates else old for key, old in memory.items()}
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
        """The features [row, feature] of a log that has no states yet, by a live student's steps.

        Along states, which `changes` need, use `trajectories.follow`.
        """
        features = np.empty((sequences.n_rows, self.width))
        memory = self.start(len(sequences.lengths))
        for rows in sequences.by_step():
            memory = {name: values[: len(rows)] for name, values in memory.items()}
            features[rows], memory = self.advance(memory, np.empty((len(rows), 0)), gaps[rows])
            memory = self.observe(
                memory, actions[rows], None if outcomes is None else outcomes[rows]
            )
        return features if sequences.tied is None else features[sequences.leads]

    def sequels(self, memory: Memory) -> Array:
        """Fading counts [student, action] of what followed the action that was taken last."""
        last = self._one_hot(memory["past_actions"][:, 0])
        return np.einsum("sb,sba->sa", last, memory["trace_sequels"])

    def _one_hot(self, actions: Array) -> Array:
        return actions[..., None] == np.arange(self.n_actions)

    def _features(self, memory: Memory, gap: Array, changes: Array) -> Iterator[Array]:
        """Blocks [student, feature], in the order of `names`."""
        steps, earlier = memory["past_steps"], memory["past_actions"]
        for signal in self.signals:
            match signal:
                case "earlier":
                    yield self._one_hot(earlier[:, self.first_lag - 1 :]).reshape(len(steps), -1)
                case "shares":
                    yield memory["past_counts"] / np.maximum(steps, 1)
                case "counts":
                    yield np.log1p(steps)
                    yield np.log1p(memory["past_counts"])
                case "recent":
                    yield _shares(memory["past_recent"])
                case "runs":
                    yield np.log1p(memory["past_run"])
                    yield np.log1p(memory["past_since"])
                    yield memory["past_switches"] / np.maximum(steps - 1, 1)
                case "gaps":
                    times = memory["past_times"]
                    yield np.log1p(times[:, :2])
                    yield np.log1p(times[:, 2:] / np.maximum(steps, 1))
                    yield np.log1p(times[:, 2:])
                case "gap":
                    yield np.log1p(gap)
                case "fading":
                    yield _shares(memory["trace_fading"]).reshape(len(steps), -1)
                case "waits":
                    yield np.log1p(memory["trace_waits"])
                case "sequels":
                    counts = self.sequels(memory)
                    yield counts / (counts.sum(axis=1, keepdims=True) + 1)
                case "changes":  # as precise as the states, so that equal changes come out equal
                    yield changes.astype(np.float32) * (steps > 0)
                case "changes_after_known":  # in the trees of models that were stored in format 2
                    yield changes * (earlier[:, :1] != UNKNOWN_ACTION)
        if self.n_outcomes:
            count = memory["past_outcome_count"]
            seen = np.where(count > 0, 1.0, np.nan)
            yield memory["past_outcome_sum"] / (seen * count)
            yield memory["past_outcome_recent"] / (seen * memory["past_outcome_weight"])
            yield memory["past_outcome_last"] * seen


def _shares(counts: Array) -> Array:
    """Of fading counts [..., action]. They are 0 before the first action."""
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
