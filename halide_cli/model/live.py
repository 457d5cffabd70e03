"""One live student, stepped through the same encoder and predictor as the evaluation."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

import numpy as np
from pandas.api.types import is_list_like

from halide_cli.codec import digest, flatten, odd_keys, restore
from halide_cli.data.log import Finding
from halide_cli.errors import InputError
from halide_cli.model.call import CellError, read_action, read_features, read_outcomes, read_time
from halide_cli.model.fitted import Model
from halide_cli.model.migrations import migrate_memory
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Memory

FORMAT_VERSION = 1
_GAP = "own_gap"  # in the encoder's memory

Time = float | date | np.datetime64 | str


class InputWarning(UserWarning):
    """Input that was handled, but that you should know about, such as a new category."""


@dataclass(frozen=True, eq=False)
class _Position:
    """All that is known of a student just before, or just after, a prediction."""

    time: float | None
    encoder: Memory
    predictor: Memory


@dataclass(frozen=True, eq=False)
class _Pending:
    position: _Position
    situation: str  # a hash, so that stored states hold no feature values
    state_belief: Array | None  # [high-level state]
    strategy_belief: Array | None  # [strategy]


@dataclass(frozen=True, eq=False)
class _Progress:
    steps: int
    position: _Position
    pending: _Pending | None  # a prediction whose action has not been reported


class Student:
    """Call `predict` at each choice, then `observe` with what was done.

    A call that raises leaves the student as it was.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self.findings: list[Finding] = []  # about the latest call
        self.warns = True  # whether they are also issued as an InputWarning
        start = _Position(None, model.encoder.start(), model.predictor.start(1))
        self._progress = _Progress(0, start, None)

    @property
    def steps(self) -> int:
        """How many actions have been reported."""
        return self._progress.steps

    @property
    def waiting(self) -> bool:
        """Whether a prediction awaits its action."""
        return self._progress.pending is not None

    @property
    def high_level_states(self) -> dict[int, float]:
        """The belief behind the waiting prediction, numbered from 1. Empty if there is none."""
        pending = self._progress.pending
        return _numbered(pending.state_belief if pending else None)

    @property
    def strategies(self) -> dict[int, float]:
        """The belief behind the waiting prediction, numbered from 1. Empty if there is none."""
        pending = self._progress.pending
        return _numbered(pending.strategy_belief if pending else None)

    def predict(
        self,
        features: Mapping[str, Any] | None = None,
        *,
        time: Time | None = None,
        exclude: Iterable[str] = (),
    ) -> dict[str, float]:
        """Each action's probability at this choice. Excluded actions get 0; the rest sum to 1.

        `features` maps the log's column names to values, with None for an empty cell. Other keys
        are ignored. Asking again about the same choice changes nothing.
        """
        model, before = self._model, self._progress.position
        allowed = self._allowed(exclude)
        now, gap = self._time_and_gap(time)
        cells = read_features(model, features)
        memory = before.encoder
        if model.encoder.time_of == "action":  # as `Log.known_gaps`: a gap waits for the next step
            gap, memory = float(memory.get(_GAP, [0.0])[0]), memory | {_GAP: np.array([gap])}
        states, encoder = model.encoder.encode_step(memory, cells, gap)
        self._warn(model.encoder.unseen_in(cells, states))
        states = model.encoder.bound(states)
        situation = digest(now, {"states": states})[:16]
        if self._progress.pending and self._progress.pending.situation != situation:
            raise InputError(
                "The previous prediction still awaits its action. Call observe(action), "
                "observe(None) if it is unknown, or cancel() if no choice was made."
            )
        forecast, predictor = model.predictor.predict(before.predictor, states, np.array([gap]))
        state, strategy = (
            None if belief is None else belief[0]
            for belief in (forecast.state_belief, forecast.strategy_belief)
        )
        pending = _Pending(_Position(now, encoder, predictor), situation, state, strategy)
        self._progress = replace(self._progress, pending=pending)
        probabilities = model.widen(forecast.probabilities)[0]
        if not allowed.all():
            # The floor shares the step equally where all that remains had probability 0.
            probabilities = np.maximum(probabilities, 1e-300) * allowed
            probabilities /= probabilities.sum()
        return dict(zip(model.actions, probabilities.tolist(), strict=True))

    def observe(
        self,
        action: str | None,
        outcomes: Mapping[str, Any] | None = None,
        *,
        time: Time | None = None,
    ) -> None:
        """Report the action taken, or None if it is unknown, and the model's outcome columns.

        `time` is the action's own. It replaces the prediction's, if training's times were actions'.
        """
        model, pending = self._model, self._progress.pending
        if pending is None:
            raise InputError("No prediction awaits an action. Call predict() before observe().")
        known = model.encoder.actions
        name, cells = read_action(model, action), read_outcomes(model, outcomes)
        index = known.index(name) if name in known else UNKNOWN_ACTION
        unknown = f"The action {name!r} is not one of {_names(known)}, and counts as unknown."
        messages = [] if name is None or name in model.actions else [unknown]
        if (ranges := model.encoder.outcome_ranges).names:
            messages += ranges.check_row(np.array([cells[n] for n in ranges.names])).values()
        at = pending.position
        if time is not None and model.clock != "step" and model.encoder.time_of == "action":
            now, gap = self._time_and_gap(time)
            at = _Position(now, at.encoder | {_GAP: np.array([gap])}, at.predictor)
        self._warn(messages)
        after = _Position(
            at.time,
            model.encoder.observe_step(at.encoder, index, cells),
            model.predictor.observe(at.predictor, np.array([index])),
        )
        self._progress = _Progress(self.steps + 1, after, None)

    def cancel(self) -> None:
        """Forget the waiting prediction, as if it had not been asked for."""
        self._progress = replace(self._progress, pending=None)

    def to_json(self) -> str:
        """The running state, for `Policy.resume`. It may be taken while a prediction waits."""
        return json.dumps(self.to_dict(), separators=(",", ":"))

    def to_dict(self) -> dict[str, Any]:
        """What `to_json` writes, for a caller with a quicker JSON writer."""
        arrays: dict[str, Array] = {}
        progress = flatten(self._progress, arrays)
        stored = {
            name: {"type": array.dtype.name, "shape": array.shape, "values": array.ravel().tolist()}
            for name, array in arrays.items()
        }
        return {
            "format_version": FORMAT_VERSION,
            "model": self._model.id,
            "checksum": _checksum(self._progress),
            "progress": progress,
            "arrays": stored,
        }

    @classmethod
    def from_json(cls, model: Model, text: str | bytes) -> Self:
        student = cls(model)
        try:
            student._progress = _read_progress(json.loads(text), model)
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise InputError(
                f"This student's state is damaged{odd_keys(error)}. Pass the text of to_json() "
                "whole, or start a new student and replay the decisions."
            ) from error
        return student

    def _time_and_gap(self, time: Time | None) -> tuple[float, float]:
        model, before = self._model, self._progress.position.time
        now = float(self.steps) if model.clock == "step" else read_time(model, time)
        if before is not None and now < before:
            raise CellError(
                f"time={time!r} is before this student's previous decision. "
                "Report decisions in order, or start a new student.",
                "time",
            )
        return now, 0.0 if before is None else now - before

    def _allowed(self, exclude: Iterable[str]) -> Array:
        actions = self._model.actions
        given = exclude if is_list_like(exclude) else [exclude]
        names = {read_action(self._model, action) for action in given} - {None}
        if unknown := sorted(map(str, names.difference(actions))):
            raise CellError(
                f"Cannot exclude {_names(unknown)}: the actions are {_names(actions)}.", "exclude"
            )
        if len(names) == len(actions):
            raise CellError("Every action is excluded. Leave at least one.", "exclude")
        return np.array([name not in names for name in actions])

    def _warn(self, messages: list[str]) -> None:
        self.findings = [Finding("warning", message) for message in messages]
        for message in messages if self.warns else ():
            warnings.warn(message, InputWarning, stacklevel=3)


def _read_progress(document: dict[str, Any], model: Model) -> _Progress:
    if document["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This student's state has format version {document['format_version']}, which is newer "
            f"than this halide reads (up to {FORMAT_VERSION}). Upgrade halide-cli."
        )
    if document["model"] != model.id:
        raise InputError(
            f"This student's state belongs to model {document['model']}, not to {model.id}. "
            "Load that model, or start a new student and replay the decisions."
        )
    arrays = {
        name: np.array(array["values"], dtype=array["type"]).reshape(array["shape"])
        for name, array in document["arrays"].items()
    }
    progress = restore(_Progress, document["progress"], arrays)
    # Hashed after parsing, as a database or a browser may respell 1.0 as 1 and reorder keys.
    if _checksum(progress) != document["checksum"]:
        raise ValueError("the checksum differs")
    for position in _positions(progress):
        migrate_memory(position.predictor)
    return progress


def _positions(progress: _Progress) -> list[_Position]:
    return [progress.position, *([progress.pending.position] if progress.pending else [])]


def _checksum(progress: _Progress) -> str:
    positions = _positions(progress)
    arrays = {
        f"{index} {part} {name}": values + 0  # -0.0 may come back as 0
        for index, position in enumerate(positions)
        for part, memory in (("encoder", position.encoder), ("predictor", position.predictor))
        for name, values in memory.items()
    }
    return digest([progress.steps, [position.time for position in positions]], arrays)[:16]


def _numbered(belief: Array | None) -> dict[int, float]:
    return {} if belief is None else dict(enumerate(belief.tolist(), start=1))


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
