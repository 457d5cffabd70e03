"""The rows of a table that belong to a student, with an account of those that do not."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data import limits
from halide_cli.data.cells import CellRules, loose
from halide_cli.data.findings import Findings, counted
from halide_cli.errors import InputError
from halide_cli.ingest.cells.labels import merge_lookalikes, read_labels
from halide_cli.ingest.formats.sheet import Column, Sheet
from halide_cli.trajectories import Array

_KEYS: tuple[str, ...] = ("student", "semester")
_ROUNDED_ID = r"\d[.,]\d+E\+\d\d"


@dataclass(frozen=True, eq=False)
class Keyed:
    sheet: Sheet
    roles: dict[str, int]  # the position of each role's column
    keys: pd.DataFrame  # [row] categorical `student` and, where the sheet has it, `semester`
    maxima: dict[str, pd.Series] = field(default_factory=dict)  # that each file states for a test
    date_order: Any = None  # that rows which were then left out have shown
    personal_tests: tuple[str, ...] = ()  # the columns in dataset.keep that name students

    def column(self, role: str) -> Column:
        return self.sheet.column(self.roles[role])

    def names_of(self, role: str) -> list[str]:
        """The headers of the columns that make up a role. A time may have its day apart."""
        parts = ("day", "time") if role == "time" else (role,)
        return [self.sheet.header[self.roles[part]] for part in parts if part in self.roles]

    def keep(self, chosen: Array) -> "Keyed":
        keys = self.keys[chosen].reset_index(drop=True)
        return replace(self, sheet=self.sheet.keep(chosen), keys=keys)

    def with_semesters(self, labels: pd.Categorical) -> "Keyed":
        return replace(self, keys=self.keys.assign(semester=labels))


def with_keys(sheet: Sheet, roles: dict[str, int], findings: Findings) -> Keyed:
    """Without empty rows and repeated headers. Keys may still be blank."""
    columns = {role: sheet.column(roles[role]) for role in _KEYS if role in roles}
    labels = {role: read_labels(column, CellRules().label) for role, column in columns.items()}
    _refuse_rounded_ids(columns["student"], labels["student"], findings)
    own = [role for role in labels if columns[role].name not in sheet.from_paths]
    suspects = np.all([np.ones(len(sheet.rows), bool), *(labels[r].isna() for r in own)], axis=0)
    empty = sheet.empty_among(suspects)
    if empty.any():
        findings.note(f"{sheet.at(empty)}: empty.", int(empty.sum()))
    repeats = [_repeats(columns[role].name, labels[role]) for role in own]
    headers = np.all(repeats or [np.zeros_like(empty)], axis=0)
    if headers.any():
        findings.note(f"{sheet.at(headers)}: the header again, left out.", int(headers.sum()))
    return Keyed(sheet, roles, pd.DataFrame(labels)).keep(~empty & ~headers)


def without_blank_keys(table: Keyed, findings: Findings) -> Keyed:
    for role in list(table.keys):
        blank = table.keys[role].isna().to_numpy()
        if count := int(blank.sum()):
            findings.warn(
                f"{table.sheet.at(blank)}: column {table.column(role).name!r} is blank, so "
                f"{counted(count, 'row')} left out. Fill in the {role} on every row that counts.",
                count,
            )
            table = table.keep(~blank)
    if table.keys.empty:
        name = table.sheet.name
        raise InputError(f"{name}: no row under the header has a student. Export it again.")
    labels = {role: values.array.remove_unused_categories() for role, values in table.keys.items()}
    if "semester" in labels:
        column, count = table.column("semester"), len(labels["semester"].categories)
        remedy = "Check dataset.columns.semester."
        limits.require(column.place, "semesters", count, limits.MAX_SEMESTERS, remedy)
        labels["semester"] = merge_lookalikes(labels["semester"], column, findings)
    return replace(table, keys=pd.DataFrame(labels))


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
