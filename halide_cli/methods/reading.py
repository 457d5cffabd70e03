"""A new log, read the way a model's training log was."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from halide_cli.data.log import NO_ACTION, Finding, Log
from halide_cli.data.sources import read_grades, read_log
from halide_cli.dotted import leaves
from halide_cli.errors import InputError
from halide_cli.methods.model import Model, clock_of

Table: TypeAlias = pd.DataFrame | Path | str

_CLOCKS = {"number": "numbers", "datetime": "date-times"}


def read_decisions(
    model: Model, decisions: Table, overrides: Mapping[str, Any] | None = None
) -> tuple[Log, list[Finding]]:
    """The log, and what the user should know of it. `overrides` are dotted `dataset` keys."""
    encoder = model.encoder
    log, findings = read_log(
        _source(decisions),
        _config(model, overrides),
        numeric=encoder.numeric,
        categorical=encoder.categorical,
    )
    return log, [*findings, *_check_clock(model, log), *encoder.unseen(log)]


def read_students(
    model: Model, students: Table, log: Log, overrides: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Grades aligned with the log's students, NaN where one has none."""
    return read_grades(_source(students), _config(model, overrides), log)


def open_choices(log: Log) -> int:
    """How many rows have no action yet."""
    return int((log.actions == NO_ACTION).sum())


def _check_clock(model: Model, log: Log) -> list[Finding]:
    """Gaps in another unit would give confident, wrong answers."""
    clock = clock_of(log)
    if model.clock in ("step", clock) or log.lengths.max() == 1:
        return []
    if clock != "step":
        raise InputError(
            f"The log's times are {_CLOCKS[clock]}, but the model was trained on "
            f"{_CLOCKS[model.clock]}. Give the times as in training."
        )
    message = (
        f"The model was trained on times ({_CLOCKS[model.clock]}), but this log has none, or they "
        "all lie 1 apart. Every gap counts as 1; add the time column if you have it."
    )
    return [Finding("warning", message)]


def _source(table: Table) -> pd.DataFrame | Path:
    return table if isinstance(table, pd.DataFrame) else Path(table).expanduser()


def _config(model: Model, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """Plain dictionaries only: OmegaConf would resolve a `${...}` that a stored model held."""
    config = copy.deepcopy(model.reading)
    for dotted, value in leaves(overrides or {}):
        *parents, key = dotted.split(".")
        node = config
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[key] = value
    return config
