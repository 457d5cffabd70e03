"""The rows of a table that belong to a student, with an account of those that do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from halide_cli.data import limits
from halide_cli.data.columns import DECISION_ROLES, STUDENT_ROLES, find_roles, is_mapped, role_names
from halide_cli.data.findings import Findings, counted
from halide_cli.data.labels import MISSING_SIGNS, MISSING_WORDS, merge_lookalikes, read_labels
from halide_cli.data.readers import open_sheet
from halide_cli.data.sheet import Column, Sheet, loose
from halide_cli.data.table_settings import TableSettings
from halide_cli.errors import InputError
from halide_cli.trajectories import Array

_KEYS: tuple[str, ...] = ("student", "semester")
_ROUNDED_ID = r"\d[.,]\d+E\+\d\d"


@dataclass(frozen=True, eq=False)
class Keyed:
    sheet: Sheet
    roles: dict[str, int]  # the position of each role's column
    keys: pd.DataFrame  # [row] categorical `student` and, where the sheet has it, `semester`

    def column(self, role: str) -> Column:
        return self.sheet.column(self.roles[role])

    def keep(self, chosen: Array) -> "Keyed":
        keys = self.keys[chosen].reset_index(drop=True)
        return replace(self, sheet=self.sheet.keep(chosen), keys=keys)


def open_decisions(
    source: Path | pd.DataFrame, settings: TableSettings, findings: Findings
) -> Keyed:
    required = ["student", "semester", "action"]
    required += [role for role in ("time", "order") if is_mapped(settings, role)]
    return _open(source, "decisions", DECISION_ROLES, required, settings, findings)


def open_students(
    source: Path | pd.DataFrame, settings: TableSettings, findings: Findings
) -> Keyed:
    return _open(source, "students", STUDENT_ROLES, ["student"], settings, findings)


def _open(
    source: Path | pd.DataFrame,
    kind: str,
    roles: Sequence[str],
    required: Sequence[str],
    settings: TableSettings,
    findings: Findings,
) -> Keyed:
    # A workbook may hold both tables, and grades must not make its grade sheet look like the log.
    wanted = role_names(settings, DECISION_ROLES[:5] if kind == "decisions" else roles)
    sheet = open_sheet(source, kind, getattr(settings.format, kind), wanted, findings)
    # An action column shows that a table of grades is a log, where quality may vary by row.
    found = find_roles(sheet, settings, list(dict.fromkeys([*roles, "action"])), required)
    missing = [*MISSING_WORDS, *MISSING_SIGNS]
    columns = {role: sheet.column(found[role]) for role in _KEYS if role in found}
    labels = {role: read_labels(column, missing) for role, column in columns.items()}
    _refuse_rounded_ids(columns["student"], labels["student"], findings)

    used = _account(sheet, columns, labels, findings)
    labels = {role: values[used].remove_unused_categories() for role, values in labels.items()}
    if not used.any():
        raise InputError(f"{sheet.name}: no row under the header has a student. Export it again.")
    if "semester" in labels:
        place, count = columns["semester"].place, len(labels["semester"].categories)
        remedy = "Check dataset.columns.semester."
        limits.require(place, "semesters", count, limits.MAX_SEMESTERS, remedy)
        labels["semester"] = merge_lookalikes(labels["semester"], columns["semester"], findings)
    return Keyed(sheet.keep(used), found, pd.DataFrame(labels))


def _account(
    sheet: Sheet, columns: dict[str, Column], labels: dict[str, pd.Categorical], findings: Findings
) -> Array:
    """The rows to use. Each of the others is reported once."""
    empty = sheet.empty_among(np.all([values.isna() for values in labels.values()], axis=0))
    if empty.any():
        findings.note(f"{sheet.at(empty)}: empty.", int(empty.sum()))
    headers = np.all([_repeats(columns[role].name, labels[role]) for role in labels], axis=0)
    if headers.any():
        findings.note(f"{sheet.at(headers)}: the header again, left out.", int(headers.sum()))
    used = ~empty & ~headers
    for role, values in labels.items():
        blank = used & values.isna()
        if count := int(blank.sum()):
            findings.warn(
                f"{sheet.at(blank)}: column {columns[role].name!r} is blank, so "
                f"{counted(count, 'row')} left out. Fill in the {role} on every row that counts.",
                count,
            )
        used &= ~blank
    return used


def _repeats(header: str, labels: pd.Categorical) -> Array:
    names = labels.categories.str.lower().str.replace(r"[\s_-]+", "", regex=True)
    return np.isin(labels.codes, np.flatnonzero(names == loose(header)))


def _refuse_rounded_ids(column: Column, students: pd.Categorical, findings: Findings) -> None:
    rounded = np.flatnonzero(students.categories.str.fullmatch(_ROUNDED_ID))
    if len(rounded):
        findings.refuse(
            f"{column.at(np.isin(students.codes, rounded))}: a spreadsheet has rounded this id, "
            "which can merge students. Export the file again with the ids as text."
        )
