"""From the `dataset` config node to a checked Dataset, and from a new file to a Log."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from halide_cli.data.assembly import Source, assemble
from halide_cli.data.columns import find_all
from halide_cli.data.decisions import build_log, find_outcomes, read_decisions
from halide_cli.data.features import read_categories
from halide_cli.data.findings import Findings
from halide_cli.data.grades import align, read_grade_columns
from halide_cli.data.keyed import open_decisions, open_students
from halide_cli.data.log import Dataset, Finding, Log
from halide_cli.data.numbers import NumberReader
from halide_cli.data.semesters import order_semesters
from halide_cli.data.sheet import loose
from halide_cli.data.table_settings import table_settings
from halide_cli.errors import InputError

# What a model needs to read another file. Encodings, sheets and the like belong to one file.
_READING_KEYS = ("columns", "max_score", "graded", "ties", "decimal", "date_order", "missing")


def load_dataset(config: Mapping[str, Any]) -> Dataset:
    """Read and check the data set of a resolved `dataset` node. One error lists every problem."""
    source = config.get("source", "table")
    if source == "simulated":
        from halide_cli.data.simulator import simulated_tables

        return dataset_from_frames(*simulated_tables(config), config)
    if source == "oulad":
        from halide_cli.data.oulad import oulad_tables

        return dataset_from_frames(*oulad_tables(config), config)
    if source != "table":
        raise InputError(f"dataset.source={source!r}: it should be simulated, table or oulad.")
    settings = table_settings(config)
    if not settings.decisions:
        raise InputError(
            "dataset.decisions is not set. Give your log, as dataset.decisions=log.csv."
        )
    decisions = Path(settings.decisions)
    students = Path(settings.students) if settings.students else None
    # In a folder per data set, every log is called decisions.csv.
    stem = decisions.absolute().parent.name if decisions.stem == "decisions" else decisions.stem
    with _enough_memory():
        return assemble(decisions, students, settings, settings.name or stem)


def dataset_from_frames(
    decisions: pd.DataFrame, students: pd.DataFrame | None, config: Mapping[str, Any]
) -> Dataset:
    """As `load_dataset`, for tables that are already in memory."""
    settings = table_settings(config)
    with _enough_memory():
        return assemble(decisions, students, settings, settings.name or "table")


def read_log(
    decisions: Source,
    config: Mapping[str, Any],
    *,
    numeric: Sequence[str],
    categorical: Sequence[str],
) -> tuple[Log, list[Finding]]:
    """A log to predict, with exactly a model's features. Last rows may have no action yet."""
    settings, findings = table_settings(config), Findings()
    with _enough_memory(), findings.gathering():
        table = open_decisions(decisions, settings, findings)
        rows = read_decisions(table, settings, findings, pending=True)
        sheet = rows.table.sheet
        reader = NumberReader(sheet, settings, findings)
        positions = find_all(sheet, [*numeric, *categorical], "which the model needs", findings)
        features = {
            name: read_categories(sheet.column(index), reader)
            if name in categorical
            else reader.read(sheet.column(index)).values
            for name, index in positions.items()
        }
        labels = set(rows.table.keys["semester"].unique())
        semesters = order_semesters(labels) or sorted(labels)
        outcomes = find_outcomes(rows.table, settings, findings)
        log, _ = build_log(rows, semesters, features, outcomes, None, reader)
    if findings.errors:
        raise findings.refusal()
    return log, findings.all


def read_grades(students: Source, config: Mapping[str, Any], log: Log) -> pd.DataFrame:
    """Grades aligned with `log.keys`, NaN where a student has none. `students` may be a log."""
    settings, findings = table_settings(config), Findings()
    with _enough_memory(), findings.gathering():
        table = open_students(students, settings, findings)
        grades = align(read_grade_columns([table], settings, findings), log.keys)
    if findings.errors:
        raise findings.refusal()
    return grades


def reading_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of any `dataset` node that a model keeps: no paths, and nothing about a student."""
    settings = asdict(table_settings(config))
    kept = {"source": "table", **{key: settings[key] for key in _READING_KEYS}}
    if "history" in config:
        kept["history"] = dict(config["history"])
    return dict(json.loads(json.dumps(kept, default=list)))


def fingerprint(dataset: Dataset) -> str:
    """A hash of what was read, the same for every way of saving it."""
    log = dataset.log
    steps = pd.DataFrame({"time": log.times, "action": log.actions, "quality": log.quality})
    digest = hashlib.sha256(json.dumps(dataset.semesters).encode())
    for frame in (
        log.keys.assign(n=log.lengths),
        steps,
        log.features,
        log.outcomes,
        dataset.grades,
    ):
        digest.update(json.dumps([loose(name) for name in frame]).encode())
        for _, column in frame.items():
            digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return digest.hexdigest()


@contextmanager
def _enough_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(
            "The data does not fit in the memory at hand. Reading takes about 20 bytes a cell: "
            "choose fewer columns with dataset.features=[...], or allow more memory."
        ) from None
