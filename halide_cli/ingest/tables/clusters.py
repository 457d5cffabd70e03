"""Columns that say which students belong together, in the log or in the grades."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from halide_cli.data.cells import CellRules
from halide_cli.data.findings import Findings, counted
from halide_cli.data.log import Log, persons
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import alternatives, describe_absent
from halide_cli.ingest.cells.labels import merge_lookalikes, read_labels
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.grades import locate, name_students
from halide_cli.trajectories import Array

ALONE = "student "  # before their id, it names the cluster of a student who has none


def read_clusters(
    table: Keyed, students: Keyed | None, log: Log, settings: TableSettings, findings: Findings
) -> Array | None:
    """Each trajectory's cluster, by name. None where students are their own. [trajectory]"""
    if settings.columns.cluster is None:
        return None
    for holder in filter(None, (table, students)):
        if (index := next(alternatives(holder.sheet, settings, "cluster"), None)) is not None:
            break
    else:
        raise InputError(describe_absent((students or table).sheet, settings, ["cluster"]))
    if index == holder.roles["student"]:
        return None
    column = holder.sheet.column(index)
    labels = merge_lookalikes(read_labels(column, CellRules().label), column, findings)
    clusters, several = _by_trajectory(labels, locate(holder, log.keys), len(log.keys))
    if several.any():
        raise InputError(
            f"{column.place}: more than one cluster for {name_students(log.keys[several])}. Give "
            "each student the one that they were in at the start of the semester."
        )
    if (blank := clusters.isna().to_numpy()).any():
        summary = f"No cluster for {counted(int(blank.sum()), 'student')}, so each counts as one"
        findings.warn(
            f"{column.place}: {summary}: {name_students(log.keys[blank])}.", 0, f"{summary}."
        )
    return clusters.fillna(ALONE + persons(log.keys["student"])).to_numpy(object)


def student_columns(table: Keyed, indices: Iterable[int], keys: pd.DataFrame) -> pd.DataFrame:
    """Those of these columns that have one value for each student, as text. [trajectory]"""
    owners, found = locate(table, keys), {}
    for index in sorted(set(indices) - table.sheet.spent - set(table.roles.values())):
        labels = read_labels(table.sheet.column(index), CellRules().label)
        values, several = _by_trajectory(labels, owners, len(keys))
        if table.sheet.header[index] and not several.any():
            found[table.sheet.header[index]] = values
    return pd.DataFrame(found, index=keys.index)


def _by_trajectory(labels: pd.Categorical, owners: Array, count: int) -> tuple[pd.Series, Array]:
    """Each trajectory's label, and whether its rows have several."""
    known = (owners >= 0) & (labels.codes >= 0)
    codes, several = np.full(count, -1), np.zeros(count, bool)
    codes[owners[known]] = labels.codes[known]
    several[owners[known & (labels.codes != codes[owners])]] = True
    return pd.Series(pd.Categorical.from_codes(codes, labels.categories)).astype("str"), several
