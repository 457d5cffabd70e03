"""Columns that identify a student, by which a model would learn people by heart."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from halide_cli.data.cells import PLAIN_NUMBER, loose, text_of
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.formats.sheet import Column
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.trajectories import Array

_ENOUGH = 20  # students, below which each may well have an age or a score of their own
_NEARLY_ALL = 0.95  # namesakes share a name


def without_identifiers(
    table: Keyed, positions: Mapping[str, int], wanted: Collection[str], findings: Findings
) -> dict[str, int]:
    """These columns, but for words or whole numbers of which each student has one of their own.

    Naming one in `wanted` keeps it. A pattern does not.
    """
    students = table.keys["student"].cat.codes.to_numpy()
    _, first = np.unique(students, return_index=True)
    named = {loose(name) for name in wanted}
    found = [
        name
        for name, index in (positions.items() if len(first) >= _ENOUGH else ())
        if loose(name) not in named and _identifies(table, index, students, first)
    ]
    if found:
        summary = f"Column {listing(map(quoted, found))} identifies a student, and is not used."
        findings.note(f"{table.sheet.name}: {summary}", summary=summary)
    return {name: index for name, index in positions.items() if name not in found}


def _identifies(table: Keyed, index: int, students: Array, first: Array) -> bool:
    column = table.sheet.column(index)
    probe = Column(table.sheet, index, column.cells.take(first[:200])).text.drop_null()
    distinct = probe.unique().to_pylist()
    if len(distinct) < max(_ENOUGH, _NEARLY_ALL * len(probe)):
        return False
    if any(
        re.fullmatch(PLAIN_NUMBER, cell) and not re.fullmatch(r"\d+([.,]0+)?", cell)
        for cell in distinct
    ):
        return False  # a measure, such as an earlier mean grade
    pairs = pd.DataFrame({"student": students, "value": read_labels(column, text_of)})
    pairs = pairs[pairs["value"] != ""].dropna().drop_duplicates()
    return bool(pairs.nunique().min() >= _NEARLY_ALL * len(pairs))
