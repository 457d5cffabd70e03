"""A table with a column for each step, as TraMineR and tna keep sequences."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data import limits
from halide_cli.data.cells import MISSING_WORDS
from halide_cli.data.findings import Findings, counted
from halide_cli.ingest.cells.columns import DECISION_ROLES, alternatives, is_mapped, matching
from halide_cli.ingest.formats.sheet import Sheet, flags
from halide_cli.ingest.settings import TableSettings

STEP = "step of dataset.step_columns"  # the column that numbers a row's steps
_NO_STATE = (*MISSING_WORDS, "*", "%")  # TraMineR's marks for a gap and for the end


def by_number(positions: list[int], header: list[str]) -> list[int]:
    """Columns that differ only in one number go by it, as a sort by name puts T10 before T2."""
    parts = {index: re.split(r"(\d+)", header[index]) for index in positions}
    if len({(own[0], own[-1]) for own in parts.values()}) > 1 or {*map(len, parts.values())} != {3}:
        return positions
    return sorted(positions, key=lambda index: int(parts[index][1]))


def with_a_row_for_each_step(sheet: Sheet, settings: TableSettings, findings: Findings) -> Sheet:
    """Each row once for each step that it has filled. Without ids, each row is a student."""
    if not settings.step_columns:
        return sheet
    # T* is not meant for Time. A model also reads its server's log, which has no such columns.
    roles = {index for role in DECISION_ROLES for index in alternatives(sheet, settings, role)}
    named = matching(sheet, settings, "step_columns", Findings() if settings.trained else findings)
    if not (positions := [index for index in named if index not in roles]):
        return sheet
    if any({"*", "?"} & set(entry) for entry in settings.step_columns):
        positions = by_number(positions, sheet.header)
    n_rows, n_steps = len(sheet.rows), len(positions)
    limits.require_shape(sheet.name, n_rows * n_steps, 1)
    chunks = [chunk for index in positions for chunk in sheet.column(index).text.chunks]
    rows, steps = np.divmod(np.arange(n_rows * n_steps), n_steps)
    actions = pa.chunked_array(chunks, pa.string()).take(steps * n_rows + rows).fill_null("")
    long = replace(
        sheet,
        rows=sheet.rows[rows],
        stored=rows if sheet.stored is None else sheet.stored[rows],
        spent=sheet.spent | {*positions},
    )
    added = {settings.columns.action[0]: actions, STEP: pa.chunked_array([steps])}
    if not is_mapped(settings, "student") and not list(alternatives(sheet, settings, "student")):
        findings.note(f"{sheet.name}: no student column, so each row is a student.")
        ids = pa.chunked_array([[f"row {number}" for number in sheet.rows]])
        if not sheet.header[0] and len(sheet.files) < 2:  # R keeps ids as the rows' names
            ids = sheet.column(0).text
        added["student"] = ids.take(rows)
    for name, cells in added.items():
        long = long.with_spent(name, cells)
    findings.note(f"{sheet.name}: {counted(n_steps, 'column')} of steps, each with a decision.")
    return long.keep(~flags(pc.is_in(actions, pa.array(_NO_STATE))))
