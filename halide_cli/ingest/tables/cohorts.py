"""What the grade sheet adds beside grades: a log's semesters, and groups of students."""

import numpy as np
import pandas as pd

from halide_cli.data.cells import CellRules
from halide_cli.data.findings import Findings
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import describe_absent, is_mapped
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.grades import name_students

ONE_SEMESTER = "all"
_UNKNOWN = "no semester"
_MOST_GROUPS = 300


def with_semesters(
    table: Keyed,
    students: Keyed | None,
    settings: TableSettings,
    findings: Findings,
    *,
    everyone: bool = False,
) -> Keyed:
    """A log without semesters takes them from the grades, or else is one semester.

    With `everyone`, those whom the grades lack are kept, in the commonest semester.
    """
    if "semester" in table.keys:
        return table
    name = table.sheet.name
    if students is None or "semester" not in students.keys:
        if is_mapped(settings, "semester") and not settings.trained:
            raise InputError(describe_absent(table.sheet, settings, ["semester"]))
        findings.note(
            f"{name}: no semester column, so all students are in one, {ONE_SEMESTER!r}. "
            "dataset.columns.semester names one."
        )
        codes = np.zeros(len(table.keys), int)
        return table.with_semesters(pd.Categorical.from_codes(codes, [ONE_SEMESTER]))
    listed = students.keys.drop_duplicates().astype("str")
    listed = listed[listed["student"].isin(table.keys["student"].cat.categories)]
    if len(twice := listed.loc[listed["student"].duplicated(), ["student"]].drop_duplicates()):
        raise InputError(
            f"{name}: no semester column, which is needed as {students.sheet.name} has these "
            f"students in several: {name_students(twice)}. Add one, or give a file for each "
            "semester, as in dataset.decisions=log_{semester}.csv."
        )
    findings.note(f"{name}: no semester column, so {students.sheet.name} gives each student's.")
    semesters = table.keys["student"].astype("str").map(listed.set_index("student")["semester"])
    if everyone and semesters.notna().any():
        semesters = semesters.fillna(semesters.mode()[0])
    table = table.with_semesters(pd.Categorical(semesters.astype("str").fillna(_UNKNOWN)))
    if not (unknown := semesters.isna().to_numpy()).any() or unknown.all():
        return table
    strangers = table.keys.loc[unknown, ["student"]].drop_duplicates()
    findings.warn(
        f"{table.sheet.at(unknown)}: left out, as {students.sheet.name} has no grades and no "
        f"semester for {name_students(strangers)}.",
        int(unknown.sum()),
    )
    table = table.keep(~unknown)
    return table.with_semesters(table.keys["semester"].array.remove_unused_categories())


def group_columns(students: Keyed, settings: TableSettings) -> pd.DataFrame:
    """The sheet's columns [row] as text, but for its keys and those that name students."""
    sheet, groups = students.sheet, dict[str, pd.Categorical]()
    keys = {students.roles[role] for role in students.keys}
    reader = NumberReader(sheet, settings, Findings())
    for index, name in enumerate(sheet.header):
        if name not in ("", "student", "semester") and index not in keys:
            column = sheet.column(index)
            labels = read_labels(column, CellRules().label)
            distinct, values = len(labels.categories), reader.parse(column.cells)
            few = distinct <= min(_MOST_GROUPS, max(10, len(labels) / 2))
            measure = not values.words.any() and np.nanmax(values.values, initial=0) < 10_000
            # Of a joined id, the school or the country is a group, but a name or a number is not.
            if few and 2 * distinct <= len(labels) if index in sheet.spent else few or measure:
                groups.setdefault(name, labels)
    return pd.DataFrame(groups, index=students.keys.index)
