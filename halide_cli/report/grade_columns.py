"""The column of the grades that splits the students: from a run's folder, or from the sheet."""

import os
from contextlib import chdir, nullcontext
from pathlib import Path

import pandas as pd

from halide_cli.data.findings import listing, quoted
from halide_cli.errors import InputError
from halide_cli.evaluation.record import GROUPS_FILE
from halide_cli.report.results import Comparison
from halide_cli.report.runs import read_results_file

_KEYS = ["student", "semester"]


def column_of_grades(comparison: Comparison, name: str, sheet: Path | None) -> pd.Series:
    """By student and, if the grades have one, semester. `sheet` stands in for the runs' own."""
    grades = _kept_by_runs(comparison, name) if sheet is None else None
    if grades is None:
        grades = _from_sheet(comparison, name, sheet)
    if (column := _column(grades, name)) is None:
        place = sheet or f"the grades of {comparison.title}"
        others = (quoted(column) for column in grades if column != "student")
        raise InputError(
            f"--by {name}: there is no such column in {place}. Choose from "
            f"{listing(others, most=30)}, or give another sheet with --grades FILE."
        )
    keys = [key for key in _KEYS if key in grades]
    return grades.drop_duplicates(keys).set_index(keys, drop=False)[column]


def _column(grades: pd.DataFrame, name: str) -> str | None:
    columns = [column for column in grades if column != "student"]
    matches = [column for column in columns if column == name]
    matches = matches or [c for c in columns if c.casefold() == name.strip().casefold()]
    return matches[0] if len(matches) == 1 else None


def _kept_by_runs(comparison: Comparison, name: str) -> pd.DataFrame | None:
    """The newest groups.csv, if it has the column: the grades may have changed between runs."""
    runs = (run for row in comparison.rows for run in row.finished)
    paths = (run.folder / GROUPS_FILE for run in runs if run.folder)
    if not (stored := [path for path in paths if os.access(path, os.R_OK)]):
        return None
    path = max(stored, key=lambda each: each.stat().st_mtime)
    grades = read_results_file(path, list(read_results_file(path, _KEYS, [])), [])
    return grades if _column(grades, name) else None


def _from_sheet(comparison: Comparison, name: str, sheet: Path | None) -> pd.DataFrame:
    from halide_cli.ingest.sources import grade_columns

    run = next(run for row in comparison.rows for run in row.finished)
    # From another folder, a relative path could lead to another course's grades.
    start = Path(run.record.working_directory)
    try:
        with chdir(start) if sheet is None and start.is_dir() else nullcontext():
            return grade_columns(run.record.config.get("dataset", {}), sheet)
    except InputError as error:
        if sheet is not None:
            raise
        raise InputError(
            f"--by {name}: the runs on {comparison.title} keep no such column in a {GROUPS_FILE}, "
            f"and their grade sheet cannot be read. Name it with --grades FILE. The cause: {error}"
        ) from None
