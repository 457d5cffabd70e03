"""A new log, read the way a model's training log was."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from halide_cli.data.cells import ANSWERS, TRUTHS
from halide_cli.data.findings import Findings, quoted
from halide_cli.data.log import NO_ACTION, Finding, Log
from halide_cli.dotted import leaves
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import DRAW_ROLES, alternatives, find_all
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.formats.opening import Source
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.reshaping.people import ids_by_mark
from halide_cli.ingest.reshaping.pipeline import open_decisions, open_students
from halide_cli.ingest.settings import TableSettings, table_settings
from halide_cli.ingest.sources import enough_memory
from halide_cli.ingest.tables import decisions as tables
from halide_cli.ingest.tables.building import build_log
from halide_cli.ingest.tables.clusters import read_clusters
from halide_cli.ingest.tables.cohorts import ONE_SEMESTER, with_semesters
from halide_cli.ingest.tables.grades import align, read_grade_columns
from halide_cli.ingest.tables.semesters import order_semesters
from halide_cli.model.fitted import Model, clock_of, typical_gap

Table: TypeAlias = pd.DataFrame | Path | str

_CLOCKS = {"number": "numbers", "datetime": "date-times"}
_OTHER_UNIT, _ENOUGH_ROWS = 30, 20  # times the usual gap, since a minute has 60 seconds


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
        outcomes=encoder.outcomes,
        worded=encoder.outcome_categories,
    )
    return log, [*findings, *check_clock(model, log), *encoder.unseen(log)]


def read_students(
    model: Model,
    students: Table,
    log: Log,
    overrides: Mapping[str, Any] | None = None,
    decisions: Table | None = None,
) -> pd.DataFrame:
    """Grades aligned with the log's students, NaN where one has none. `decisions` gave `log`."""
    source = None if decisions is None else _source(decisions)
    return read_grades(_source(students), _config(model, overrides), log, source)


def with_clusters(
    model: Model,
    log: Log,
    decisions: Table,
    students: Table | None,
    overrides: Mapping[str, Any] | None = None,
) -> Log:
    """The log with its clusters, if the model names a column for them. Intervals need them."""
    settings, findings = table_settings(_config(model, overrides)), Findings()
    if settings.columns.cluster is None:
        return log
    with enough_memory(), findings.gathering():
        table = open_decisions(_source(decisions), settings, Findings())
        table, sheet = with_semesters(table, None, settings, Findings()), None
        if students is not None:
            sheet = _grade_sheet(_source(students), settings, log, _source(decisions), Findings())
        holders = filter(None, (table, sheet))
        if any(list(alternatives(each.sheet, settings, "cluster")) for each in holders):
            return replace(log, groups=read_clusters(table, sheet, log, settings, findings))
        findings.ask(
            f"{table.sheet.name}: the model's students were in clusters, and no file has their "
            f"column {quoted(settings.columns.cluster[0])}. Are these students in clusters too?",
            {
                "Yes. Give the grades that have it": "--students FILE",
                "No": "dataset.columns.cluster=null",
            },
        )
    raise findings.refusal()


def read_log(
    decisions: Source,
    config: Mapping[str, Any],
    *,
    numeric: Sequence[str],
    categorical: Sequence[str],
    outcomes: Sequence[str] | None = None,
    worded: Collection[str] = (),
) -> tuple[Log, list[Finding]]:
    """A log with exactly these columns and types. Last rows may have no action yet."""
    settings, findings = table_settings(config), Findings()

    def read(names: Sequence[str], labelled: Collection[str], words: Any) -> dict[str, Any]:
        return {
            name: read_labels(sheet.column(index), reader.rules.label)
            if name in labelled
            else reader.read(sheet.column(index), words=words).values
            for name, index in find_all(sheet, names, "which the model needs", findings).items()
        }

    with enough_memory(), findings.gathering():
        table = open_decisions(decisions, settings, findings)
        table = with_semesters(table, None, settings, findings)
        rows = tables.read_decisions(table, settings, findings, pending=True)
        sheet = rows.table.sheet
        reader = NumberReader(sheet, settings, findings)
        features = read([*numeric, *categorical], categorical, TRUTHS)
        after = read(settings.outcomes if outcomes is None else outcomes, worded, ANSWERS)
        labels = set(rows.table.keys["semester"].unique())
        semesters = order_semesters(labels) or sorted(labels)
        log, _ = build_log(rows, semesters, features, after, None, reader)
    if findings.errors or findings.questions:
        raise findings.refusal()
    return log, findings.all


def read_grades(
    students: Source, config: Mapping[str, Any], log: Log, decisions: Source | None = None
) -> pd.DataFrame:
    """Grades aligned with `log.keys`, NaN where a student has none. `students` may be a log."""
    settings, findings = table_settings(config), Findings()
    with enough_memory(), findings.gathering():
        table = _grade_sheet(students, settings, log, decisions, findings)
        grades = align(read_grade_columns([table], settings, findings), log.keys)
    if findings.errors or findings.questions:
        raise findings.refusal()
    return grades


def _grade_sheet(
    students: Source,
    settings: TableSettings,
    log: Log,
    decisions: Source | None,
    findings: Findings,
) -> Keyed:
    by_mark = None
    if decisions is not None and settings.platform == "moodle":  # `log` keeps no user ids
        by_mark = ids_by_mark(open_decisions(decisions, settings, Findings()), settings)
    table = open_students(students, settings, findings, log.keys["student"], by_mark)
    if set(log.keys["semester"]) == {ONE_SEMESTER}:
        table = replace(table, keys=table.keys[["student"]])
    return table


def open_choices(log: Log) -> int:
    """How many rows have no action yet."""
    return int((log.actions == NO_ACTION).sum())


def check_clock(model: Model, log: Log) -> list[Finding]:
    """Gaps in another unit would give confident, wrong answers."""
    clock = clock_of(log)
    gap, usual = typical_gap(log), model.typical_gap
    numbered = model.clock == clock == "number" and log.n_rows >= _ENOUGH_ROWS
    if numbered and gap and usual and not 1 / _OTHER_UNIT < gap / usual < _OTHER_UNIT:
        message = (
            f"The log's times are about {gap:.4g} apart, and those of training {usual:.4g}. If "
            "they are in another unit, convert them."
        )
        return [Finding("warning", message)]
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
    config, given = copy.deepcopy(model.reading), dict(overrides or {})
    # These replace the model's whole, and the user's names in them may have dots.
    config |= {key: given.pop(key) for key in ("actions", "keep") if key in given}
    for dotted, value in [*leaves(given), *((f"columns.{role}", None) for role in DRAW_ROLES)]:
        *parents, key = dotted.split(".")
        node = config
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[key] = value
    return config | {"source": "table", "trained": model.cells}
