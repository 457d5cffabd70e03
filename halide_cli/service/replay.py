"""A student's state under a model, rebuilt from the steps that the store holds."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from halide_cli.model.call import CellError
from halide_cli.model.fitted import Model
from halide_cli.model.live import Student
from halide_cli.service.reading import Moment
from halide_cli.service.timeline import in_order

T = TypeVar("T")


class Past(NamedTuple):
    """A finished step."""

    moment: Moment
    features: dict[str, Any]
    action: str | None
    outcomes: dict[str, Any]


def replayed(model: Model, steps: Iterable[Past], now: Moment) -> Student:
    """The student after these steps, and before a choice at `now`.

    What the model needs but was not logged counts as empty, and a time of another kind as the
    next one that it can read.
    """
    steps, student = list(steps), Student(model)
    student.warns = False  # its findings go into the answer
    times = [step.moment.value if step.moment.clock == now.clock else now.value for step in steps]
    for step, time in zip(steps, in_order([*times, now.value]), strict=False):
        predict = partial(student.predict, time=Moment(now.clock, time).for_student)
        with_gaps(predict, step.features)
        with_gaps(partial(student.observe, step.action), step.outcomes)
    return student


def with_gaps(call: Callable[[Mapping[str, Any]], T], cells: Mapping[str, Any]) -> T:
    """Call with an empty cell for each one that is lacking, or that the model cannot read."""
    while True:
        try:
            return call(cells)
        except CellError as error:
            if cells.get(error.field, "") is None:
                raise
            cells = {**cells, error.field: None}
