"""Rows that an export wrote twice, told from two true choices that merely look the same."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from halide_cli.data.findings import Findings, counted
from halide_cli.ingest.formats.sheet import Sheet, as_text, flags
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import TableSettings
from halide_cli.trajectories import Array

_TO_THE_SECOND = r"\d:\d\d:(0[1-9]|[1-5]\d)|^\d{9,}[1-9]$"
_RARELY = 0.03  # the share of a student's pairs of rows that may agree in their further cells
_ENOUGH = 4  # different rows of one student, to show that


def without_identical_rows(table: Keyed, settings: TableSettings, findings: Findings) -> Keyed:
    """Of rows with one time that are equal in every cell, the first stands.

    Under a coarse clock, two true choices can give equal rows. So the time has to be to the second,
    or the student's other cells have to tell their rows apart. Each student is judged alone.
    """
    sheet, roles = table.sheet, table.roles
    clocks = [roles[role] for role in ("order", "time", "day") if role in roles]
    if settings.checks.repeats == "keep" or not clocks:
        return table
    owners = table.keys.groupby(list(table.keys), sort=False).ngroup().to_numpy()
    rows, groups = np.arange(len(owners)), owners
    for index in dict.fromkeys([*clocks, *range(len(sheet.header))]):
        groups = _split(groups, sheet, [index], rows)
        alike = np.bincount(groups)[groups] > 1
        rows, groups = rows[alike], groups[alike]
        if not len(rows):
            return table
    again = np.zeros(len(owners), bool)
    again[rows[pd.Series(groups).duplicated()]] = True
    sure = _told_apart(table, owners, np.flatnonzero(np.isin(owners, owners[again]) & ~again))
    for index in clocks:
        fine = flags(pc.match_substring_regex(sheet.keep(again).column(index).text, _TO_THE_SECOND))
        sure[owners[again][fine]] = True
    if not (again := again & sure[owners]).any():
        return table
    summary = f"{counted(int(again.sum()), 'row')} left out, the same as another in every cell."
    remedy = "If each is a decision of its own, set dataset.checks.repeats=keep."
    findings.note(f"{sheet.at(again)}: {summary} {remedy}", int(again.sum()), summary)
    return table.keep(~again)


def _told_apart(table: Keyed, owners: Array, rows: Array) -> Array:
    """Whose different `rows` rarely agree in their further cells, and never at one time. [owner]"""
    sheet, roles = table.sheet, table.roles
    times = [roles[role] for role in ("time", "day") if role in roles]
    further = set(range(len(sheet.header))) - {*times, roles["action"]}
    content = _split(owners[rows], sheet, further, rows)

    def equal_pairs(groups: Array) -> Array:
        return np.bincount(owners[rows], np.bincount(groups)[groups] - 1, owners.max() + 1)

    sizes = np.bincount(owners[rows], minlength=owners.max() + 1)
    rarely = equal_pairs(content) <= _RARELY * sizes * (sizes - 1) + 2
    at_one_time = equal_pairs(_split(content, sheet, times, rows))
    return np.asarray((sizes >= _ENOUGH) & rarely & (at_one_time == 0))


def _split(groups: Array, sheet: Sheet, columns: Iterable[int], rows: Array) -> Array:
    """The `groups` of these rows, parted further by their cells in the `columns`."""
    for index in columns:
        cells = as_text(sheet.column(index).cells.take(rows)).fill_null("")
        codes = np.asarray(pc.dictionary_encode(cells).combine_chunks().indices)
        groups = pd.factorize(groups * len(rows) + codes)[0]
    return groups
