"""A log with one row for each decision, and a grade sheet with one for each student."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from halide_cli.data.cells import CellRules, loose
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.ingest.cells.columns import (
    DECISION_ROLES,
    GRADES,
    STUDENT_ROLES,
    alternatives,
    find_roles,
    is_mapped,
    role_names,
)
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.formats.opening import Source, open_table
from halide_cli.ingest.formats.sheet import Sheet, flags
from halide_cli.ingest.platforms.datashop import continued_hints
from halide_cli.ingest.platforms.preparation import as_grades, as_log
from halide_cli.ingest.platforms.xapi import without_voided
from halide_cli.ingest.reshaping.derived import (
    fields_of,
    filled_from,
    with_joined_columns,
    with_joined_ids,
)
from halide_cli.ingest.reshaping.identical import without_identical_rows
from halide_cli.ingest.reshaping.keyed import Keyed, with_keys, without_blank_keys
from halide_cli.ingest.reshaping.people import (
    spelled_as_logged,
    with_ids_by_mark,
    with_one_id_each,
    without_open_namesakes,
)
from halide_cli.ingest.reshaping.recipe import (
    keep_rows,
    merge_rows,
    name_actions,
    periods_of,
)
from halide_cli.ingest.reshaping.steps import STEP, with_a_row_for_each_step
from halide_cli.ingest.settings import TableSettings

_SIGN_BEFORE_ID = r"^[#'`]"  # by which gradebooks keep a spreadsheet off their ids
_MAXIMUM_ROW = (
    r"(?i)^(points? possible|maximum|max(imum|\.)? (points|score|marks)|full marks|out of)$"
)
_MAXIMUM_IN_HEADER = re.compile(r"(?i)(?:MaxPoints:|Total Pts: ?|Grade/)(\d+(?:[.,]\d+)?)")
_HEADER_ROWS = 3  # at most, under the one that names the columns


def open_decisions(source: Source, settings: TableSettings, findings: Findings) -> Keyed:
    # A workbook may hold both tables, and grades must not make its grade sheet look like the log.
    own = [role for role in DECISION_ROLES if role not in GRADES]
    sheet = _open(source, "decisions", own, settings, findings)
    sheet = with_a_row_for_each_step(sheet, settings, findings)
    if settings.platform == "xapi":
        sheet = without_voided(sheet, findings)
    for role in DECISION_ROLES:
        if len(role_names(settings, [role])) > 1 or role in map(loose, sheet.from_paths):
            sheet = _filled(sheet, list(alternatives(sheet, settings, role)), findings)
    mapped = [role for role in own[3:] if is_mapped(settings, role)]
    roles = find_roles(sheet, settings, DECISION_ROLES, ["student", "action", *mapped])
    if STEP in sheet.header and roles.keys() & {"time", "day"}:  # the row's, so all steps share it
        roles.setdefault("order", sheet.header.index(STEP))
    table = with_keys(sheet, roles, findings)
    if len(table.keys):
        before = set(periods_of(table).dropna().unique())
        table = keep_rows(table, settings, findings)
        if settings.platform == "datashop":
            students = table.keys["student"].cat.codes.to_numpy()
            table = table.keep(~continued_hints(table.sheet, students, settings, findings))
        table = name_actions(table, settings, findings)
        if emptied := sorted(before - set(periods_of(table).unique())):
            findings.warn(
                f"{sheet.name}: dataset.keep and dataset.actions leave no row of "
                f"{listing(map(quoted, emptied))}. Check that its columns and events have the same "
                "names; `halide check` lists what was left out."
            )
    table = with_one_id_each(without_blank_keys(table, findings), settings, findings)
    return without_identical_rows(merge_rows(table, settings, findings), settings, findings)


def open_students(
    source: Source,
    settings: TableSettings,
    findings: Findings,
    logged: Sequence[str] = (),
    by_mark: Mapping[str, str] | None = None,
) -> Keyed:
    """`logged` are the log's ids, by which the sheet's own are recognised. See `ids_by_mark`."""
    sheet = _open(source, "students", STUDENT_ROLES, settings, findings, logged)
    in_headers = {test: _marks_in_headers(sheet, settings, test) for test in GRADES[:2]}
    for role in STUDENT_ROLES[1:]:
        sheet = _filled(sheet, list(alternatives(sheet, settings, role)), findings)
    # An action column shows that a table of grades is a log, where quality may vary by row.
    roles = find_roles(sheet, settings, [*STUDENT_ROLES, "action"], ["student"])
    candidates = list(alternatives(sheet, settings, "student"))
    sheet, in_rows = _marks_in_rows(sheet, roles, candidates, logged, settings, findings)
    maxima = {
        test: in_rows.get(test, marks).combine_first(marks) for test, marks in in_headers.items()
    }
    for index in candidates:
        sheet = _without_sign(sheet, index, logged, findings)
    sheet, candidates = with_ids_by_mark(sheet, candidates, by_mark or {}, settings)

    def matched(index: int) -> int:
        respelled = spelled_as_logged(sheet, index, logged, settings, Findings())
        return _overlap(respelled, index, logged)

    if len(candidates) > 1:
        candidates.sort(key=matched, reverse=True)
    roles["student"] = candidates[0]
    sheet = _unmatched_files_blank(sheet, candidates, logged)
    sheet = _filled(sheet, candidates, findings)
    sheet = spelled_as_logged(sheet, candidates[0], logged, settings, findings)
    table = _without_further_headers(with_keys(sheet, roles, findings), logged, settings, findings)
    table = without_open_namesakes(without_blank_keys(table, findings), logged, settings, findings)
    return replace(table, maxima=maxima)


def _open(
    source: Source,
    kind: str,
    roles: Sequence[str],
    settings: TableSettings,
    findings: Findings,
    logged: Sequence[str] = (),
) -> Sheet:
    def prepare(sheet: Sheet) -> Sheet:
        return (as_log if kind == "decisions" else as_grades)(sheet, settings.platform, findings)

    names = role_names(settings, roles)
    wanted = [field for name in names for field in fields_of(name)]
    sheet = open_table(source, kind, getattr(settings.format, kind), wanted, findings, prepare)
    if settings.checks.partial_ids == "drop":
        sheet = with_joined_ids(sheet, settings.columns.student, logged)
    return with_joined_columns(sheet, names)


def _filled(sheet: Sheet, positions: Sequence[int], findings: Findings) -> Sheet:
    return filled_from(sheet, positions, findings) if positions else sheet


def _overlap(sheet: Sheet, index: int, logged: Sequence[str]) -> int:
    return int(read_labels(sheet.column(index), CellRules().label).categories.isin(logged).sum())


def _without_sign(sheet: Sheet, index: int, logged: Sequence[str], findings: Findings) -> Sheet:
    column = sheet.column(index)
    bare = pc.replace_substring_regex(column.text, _SIGN_BEFORE_ID, "")
    other = sheet.with_column(index, column.name, bare)
    if bare.equals(column.text) or _overlap(other, index, logged) <= _overlap(sheet, index, logged):
        return sheet
    findings.note(f"{column.place}: the sign before each id was dropped, as the log has none.")
    return other


def _unmatched_files_blank(sheet: Sheet, candidates: list[int], logged: Sequence[str]) -> Sheet:
    """Clears the first candidate in each file where only another holds the log's ids."""
    if not sheet.files or len(candidates) < 2:
        return sheet
    known = (read_labels(sheet.column(i), CellRules().label).isin(logged) for i in candidates)
    first, *others = (np.isin(sheet.file_of, sheet.file_of[rows]) for rows in known)
    column = sheet.column(candidates[0])
    cells = pc.if_else(~first & np.any(others, axis=0), None, column.text)
    return sheet.with_column(column.index, column.name, cells)


def _marks_in_headers(sheet: Sheet, settings: TableSettings, test: str) -> pd.Series:
    """A test's full marks by file, where its column's header states them."""
    marks: dict[int, float] = {}
    for index in alternatives(sheet, settings, test):
        if named := _MAXIMUM_IN_HEADER.search(sheet.header[index]):
            files = sheet.file_of[flags(pc.not_equal(sheet.column(index).text, ""))]
            marks = dict.fromkeys(files.tolist(), float(named[1].replace(",", "."))) | marks
    return pd.Series(marks, dtype=float)


def _marks_in_rows(
    sheet: Sheet,
    roles: dict[str, int],
    ids: Sequence[int],
    logged: Sequence[str],
    settings: TableSettings,
    findings: Findings,
) -> tuple[Sheet, dict[str, pd.Series]]:
    """Each test's full marks by file, where a gradebook states them in a row."""
    texts = (sheet.column(index).text for index in (0, *ids))
    stating = np.any([flags(pc.match_substring_regex(t, _MAXIMUM_ROW)) for t in texts], axis=0)
    for index in ids:
        stating &= ~read_labels(sheet.column(index), CellRules().label).isin(logged)
    maxima = {}
    if stating.any():
        stated = sheet.keep(stating)
        reader = NumberReader(stated, settings, findings)
        for test in {"pretest", "posttest"} & roles.keys():
            values = reader.parse(stated.column(roles[test]).cells).values
            maxima[test] = pd.Series(values).groupby(stated.file_of).first()
        findings.note(f"{sheet.at(stating)}: full marks, not a student.", int(stating.sum()))
    return sheet.keep(~stating), maxima


def _without_further_headers(
    table: Keyed, logged: Sequence[str], settings: TableSettings, findings: Findings
) -> Keyed:
    """A survey tool describes each column in further rows, which have no id and no score."""
    sheet, files = table.sheet, pd.Series(table.sheet.file_of)
    further = ~table.keys["student"].isin(logged) & (files.groupby(files).cumcount() < _HEADER_ROWS)
    scores = [table.column(role) for role in GRADES[:3] if role in table.roles]
    reader = NumberReader(sheet, settings, findings)
    for column in scores:
        further &= reader.parse(column.cells, scores=True).words
    further = further.groupby(files).cummin().to_numpy()
    if not scores or not further.any() or further.all():
        return table
    first = quoted(scores[0].text.filter(further)[0].as_py())
    findings.note(f"{sheet.at(further)}: more of the header ({first}).", int(further.sum()))
    return table.keep(~further)
