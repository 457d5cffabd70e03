"""A request's values, read by the model's rules for a cell, or refused by their place."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from halide_cli.data.cells import ANSWERS, CellRules, loose, tidy
from halide_cli.data.findings import listing, quoted
from halide_cli.model.call import CellError, read_action, read_features, read_outcomes, read_time
from halide_cli.model.fitted import Clock, Model
from halide_cli.service.bodies import MAX_TEXT
from halide_cli.service.records import Step

# A log must be able to write each time, and the gap between any two must be finite.
_LIMITS = {"number": (-1e30, 1e30), "datetime": (-1e10, 1e11)}  # the years 1653 to 5138


class BadField(Exception):
    """A part of a request cannot be used. `place` leads to it, as in ("body", "time")."""

    def __init__(self, place: Sequence[str | int], message: str) -> None:
        super().__init__(message)
        self.place = place


@dataclass(frozen=True)
class Moment:
    clock: str  # as in `Step`
    value: float

    @property
    def for_student(self) -> float | datetime:
        return datetime.fromtimestamp(self.value, UTC) if self.clock == "datetime" else self.value


def features_of(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    _require_cells(given, "features")
    with _within("features"):
        return read_features(model, given)


def left_out(model: Model, given: Mapping[str, Any]) -> list[str]:
    """The model's features that `given` has no key for."""
    keys = set(map(loose, given))
    names = [*model.encoder.numeric, *model.encoder.categorical]
    return [name for name in names if loose(name) not in keys]


def outcomes_of(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The model's outcomes, empty where left out, and then any others that the tutor reports."""
    _require_cells(given, "outcomes")
    own = {loose(name): name for name in model.encoder.outcomes}
    named = {_own_name(name, own): value for name, value in given.items()}
    with _within("outcomes"):
        outcomes = read_outcomes(model, dict.fromkeys(model.encoder.outcomes) | named)
    for name, value in given.items():
        if not loose(name):
            raise BadField(("body", "outcomes", name), "Give this outcome a name.")
        if loose(name) not in own:
            try:
                outcomes[tidy(name)] = model.cells.number(value, ANSWERS)
            except ValueError as error:
                if not isinstance(value, str):
                    message = f"{quoted(value)} is {error}. Give a number, a word or null."
                    raise BadField(("body", "outcomes", name), message) from None
                outcomes[tidy(name)] = model.cells.label(value)
    return outcomes


def action_of(model: Model, given: Any, field: str) -> str:
    _require_cells({field: given})
    action = read_action(model, given)
    if action is None or action not in model.actions:
        known = listing(map(quoted, model.actions), most=20)
        raise BadField(("body", field), f"{quoted(given)} is not one of the actions {known}.")
    return action


def cluster_of(given: Any) -> str | None:
    if given is None:
        return None
    _require_cells({"cluster": given})
    if isinstance(given, bool) or (cluster := CellRules().label(given)) is None:
        message = f"A log would read {quoted(given)} as no cluster. Give a name, or leave it out."
        raise BadField(("body", "cluster"), message)
    return cluster


def allowed_by(model: Model, exclude: Sequence[Any]) -> list[str]:
    excluded = {action_of(model, action, "exclude") for action in exclude}
    if len(excluded) == len(model.actions):
        raise BadField(("body", "exclude"), "Every action is excluded. Leave at least one.")
    return [action for action in model.actions if action not in excluded]


def moment_of(model: Model, given: Any, last: Step | None) -> Moment:
    """The time that the model is told and the log will show, so that the two agree."""
    if given is None:
        return _implied(model.clock, last)
    _require_cells({"time": given})
    return _stated(model, given)


def _implied(clock: Clock, last: Step | None) -> Moment:
    if clock == "datetime":
        now = datetime.now(UTC).timestamp()
        return Moment(clock, max(now, last.time) if last else now)
    if last is None:
        return Moment(clock, 0.0)
    # Every gap counts as 1, as it does in a file without times.
    return Moment(clock, (last.number if clock == "step" else last.time) + 1.0)


def _stated(model: Model, given: Any) -> Moment:
    """A model without times ignores them, but either kind is kept for the log."""
    clocks: list[Clock] = ["number", "datetime"] if model.clock == "step" else [model.clock]
    for clock in [] if isinstance(given, bool) else clocks:
        with suppress(CellError):
            value = read_time(model if clock == model.clock else replace(model, clock=clock), given)
            if _LIMITS[clock][0] < value < _LIMITS[clock][1]:
                return Moment(clock, value)
    kinds = {"number": "a number", "datetime": "a date-time such as 2024-01-31T14:05:00Z"}
    wanted = " or ".join(kinds[clock] for clock in clocks)
    raise BadField(("body", "time"), f"{quoted(given)} is no time for this model. Give {wanted}.")


def _require_cells(given: Mapping[str, Any], *within: str) -> None:
    for name, value in given.items():
        if type(value) in (list, dict) or (type(value) is str and len(value) > MAX_TEXT):
            message = f"Give one value: a number, or text of at most {MAX_TEXT:,} characters."
            raise BadField(("body", *within, name), message)


def _own_name(name: str, own: Mapping[str, str]) -> str:
    return name if name in own.values() else own.get(loose(name), name)


@contextmanager
def _within(field: str) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        message = str(error).replace(" None ", " null ")  # as JSON spells it
        raise BadField(("body", field, error.field), message) from None
