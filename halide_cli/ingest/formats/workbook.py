"""Workbooks: xlsx, xls and ods."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date, datetime, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from halide_cli.data import limits
from halide_cli.data.cells import loose, tidy
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.errors import InputError
from halide_cli.ingest.formats.containers import ZIP
from halide_cli.ingest.formats.sheet import (
    HEADER_WITHIN,
    Sheet,
    from_objects,
    given_header,
    header_score,
)
from halide_cli.ingest.settings import FileFormat

_AS_CSV = "Save the sheet as CSV or Parquet."
_SMALL_BYTES = 20_000_000  # unpacked; harmless however well it was compressed

Rows = Callable[[], Iterator[list[Any]]]  # of one sheet, from its first


def read_workbook(
    path: Path,
    file: IO[bytes],
    form: FileFormat,
    key: str,
    wanted: Collection[str],
    findings: Findings,
) -> Sheet:
    """The sheet that `form` names, or else the one whose header has most of the wanted names."""
    try:
        with warnings.catch_warnings(action="ignore"):
            sheets = _sheets(path, file)
            title, header_row = _choose(path, sheets, form.sheet, key, wanted)
            name = str(path)
            if len(sheets) > 1:
                name += f", sheet {quoted(title)}"
                findings.note(f"{name} was read. {key}.sheet picks another.")
            return _read(name, sheets[title], header_row if form.header is None else 1, form.header)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the readers pass on whatever zip, zlib and XML raise
        raise InputError(
            f"{path}: not a readable xlsx, xls or ods workbook ({error}). Save it again as xlsx "
            "or CSV, with no password."
        ) from None


def _sheets(path: Path, file: IO[bytes]) -> dict[str, Rows]:
    """By title. Only openpyxl knows how a cell is shown, and only calamine reads xls and ods."""
    entries = []
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file.read(len(ZIP)) == ZIP:
        entries = zipfile.ZipFile(file).infolist()
    # zipfile never yields more than the size that an entry declares.
    unpacked = sum(entry.file_size for entry in entries) or size
    plausible = max(_SMALL_BYTES, limits.MAX_WORKBOOK_INFLATION * size)
    limit = min(limits.MAX_WORKBOOK_BYTES, plausible)
    limits.require(str(path), "bytes once unpacked", unpacked, limit, _AS_CSV)
    file.seek(0)
    names = {entry.filename for entry in entries}
    if "[Content_Types].xml" in names and "xl/workbook.bin" not in names:
        import openpyxl

        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        return {sheet.title: partial(_xlsx_rows, sheet) for sheet in book.worksheets}
    from python_calamine import CalamineWorkbook

    other = CalamineWorkbook.from_filelike(file)
    return {title: partial(_other_rows, path, other, title) for title in other.sheet_names}


def _choose(
    path: Path, sheets: dict[str, Rows], title: str | None, key: str, wanted: Collection[str]
) -> tuple[str, int]:
    """A sheet's title and the number of its header row."""
    titles = [own for own in sheets if title is None or loose(own) == loose(title)]
    if title is not None and not titles:
        found = listing(map(quoted, sheets), most=30)
        raise InputError(f"{path}: {key}.sheet={quoted(title)} is none of its sheets: {found}.")
    best = []
    for own in titles:
        scores = [header_score(row, wanted) for row in islice(sheets[own](), HEADER_WITHIN)]
        if any(words or names for names, words in scores):
            best.append((max(scores), own, scores.index(max(scores)) + 1))
    if not best:
        raise InputError(f"{path}: its first {HEADER_WITHIN} rows hold no header.")
    (most, _), chosen, header_row = max(best, key=lambda entry: entry[0])
    equals = [quoted(own) for (names, _), own, _ in best if names == most]
    if most and len(equals) > 1:
        raise InputError(
            f"{path}: the sheets {listing(equals)} fit equally well. Pick one with "
            f"{key}.sheet=NAME, or stack them in one sheet."
        )
    return chosen, header_row


def _xlsx_rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    return (_trimmed([_shown(cell) for cell in cells]) for cells in sheet.iter_rows())


def _other_rows(path: Path, book: Any, title: str) -> Iterator[list[Any]]:
    sheet = book.get_sheet_by_name(title)
    n_rows, width = (last + 1 for last in sheet.end or (0, 0))
    limits.require(str(path), "cells", n_rows * width, limits.MAX_WORKBOOK_CELLS, _AS_CSV)
    for cells in sheet.to_python(skip_empty_area=False):
        yield _trimmed([_as_in_xlsx(cell) for cell in cells])


def _as_in_xlsx(cell: Any) -> Any:
    """calamine gives an empty cell as text, and a midnight as a date among date-times."""
    return datetime.combine(cell, time()) if type(cell) is date else None if cell == "" else cell


def _trimmed(row: list[Any]) -> list[Any]:
    while row and row[-1] is None:
        row.pop()
    return row


def _shown(cell: Any) -> Any:
    """A cell's value, or its text where the format changes what it means: 66% and 007."""
    value = cell.value
    if type(value) in (int, float):
        form = cell.number_format
        if "%" in form and "%" in re.sub(r'"[^"]*"|\\.', "", form):
            return f"{value * 100:.15g}%" if value * 100 % 1 == 0 else f"{value * 100:.14e}%"
        if type(value) is int and form.startswith("00") and not form.strip("0"):
            return str(value).zfill(len(form))
    return value


def _read(name: str, sheet: Rows, header_row: int, names: Sequence[str] | None) -> Sheet:
    rows: list[list[Any]] = []
    numbers, width = [], 0
    for number, row in enumerate(sheet(), start=1):
        width = max(width, len(row) if number >= header_row else 0)
        limits.require_shape(name, number, width)
        if row and number >= header_row:
            rows.append(row)
            numbers.append(number)
            limits.require(
                name, "cells or more", len(rows) * width, limits.MAX_WORKBOOK_CELLS, _AS_CSV
            )
    if names is not None:
        rows, numbers = [given_header(names, width), *rows], [0, *numbers]
        width = max(width, len(names))
    header, *body = (row + [None] * (width - len(row)) for row in rows)
    columns = [from_objects([row[index] for row in body]) for index in range(width)]
    return Sheet(
        name, [tidy(cell) for cell in header], np.array(numbers[1:], int), columns.__getitem__
    )
