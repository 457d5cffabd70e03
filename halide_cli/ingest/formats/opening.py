"""Opens a file or a DataFrame as a Sheet. A file is known by its content, not by its name."""

import io
import struct
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from halide_cli.data import limits
from halide_cli.data.cells import loose, tidy
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.errors import InputError
from halide_cli.ingest.formats.containers import HEAD_BYTES, ZIP, refuse_unread, unpacked
from halide_cli.ingest.formats.paths import find_files
from halide_cli.ingest.formats.sheet import ROWS_PER_FILE, Sheet, from_objects
from halide_cli.ingest.formats.stacking import stack
from halide_cli.ingest.settings import FileFormat

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_MOST_LAYERS = 2  # of compression, as in a zip archive of a gzip file

Source: TypeAlias = pd.DataFrame | Path | Sequence[str | Path]


class EmptyFileError(InputError):
    """Among several files, as of a log that is rotated every hour, this is no fault."""


def open_table(
    source: Source,
    role: str,
    form: FileFormat,
    wanted: Collection[str],
    findings: Findings,
    prepare: Callable[[Sheet], Sheet] = lambda sheet: sheet,
) -> Sheet:
    """All files of a path, a list or a pattern as one sheet. A {name} in a path is a column.

    `prepare` is done to each file before they are joined.
    """
    if isinstance(source, pd.DataFrame):
        return prepare(open_sheet(source, role, form, wanted, findings))
    patterns = [source] if isinstance(source, Path) else source
    sheets, from_paths, n_rows = [], {}, 0
    empty: dict[str, EmptyFileError] = {}
    for path, fields in find_files(patterns, findings).items():
        try:
            sheet = prepare(open_sheet(path, role, form, wanted, findings))
        except EmptyFileError as error:
            empty[str(path)] = error
            continue
        n_rows += len(sheet.rows)
        limits.require_shape(str(patterns[0]), n_rows, len(sheet.header))
        for name, text in fields.items():
            if loose(name) not in map(loose, sheet.header):
                cells = pa.chunked_array([pa.repeat(text, len(sheet.rows))])
                sheet, from_paths[name] = sheet.with_column(len(sheet.header), name, cells), True
        sheets.append(sheet)
    if not sheets:
        raise next(iter(empty.values()))
    if empty:
        findings.warn(f"{listing(empty)}: empty, and left out.")
    if len(sheets) == 1:
        return replace(sheets[0], from_paths=tuple(from_paths))
    name = str(patterns[0]) + (f" and {len(patterns) - 1} more" if len(patterns) > 1 else "")
    numbered = [replace(s, rows=s.rows + n * ROWS_PER_FILE) for n, s in enumerate(sheets, start=1)]
    joined, files = stack(name, numbered), tuple(sheet.name for sheet in sheets)
    findings.note(f"{name}: {len(files):,} files were joined: {listing(files, most=20)}.")
    everywhere = set.intersection(*(set(map(loose, sheet.header)) for sheet in sheets))
    if partial := [quoted(c) for c in joined.header if c and loose(c) not in everywhere]:
        findings.note(f"{name}: only some files have {listing(partial)}. It is empty in the rest.")
    return replace(
        joined,
        files=files,
        delimiters=tuple(sheet.delimiter for sheet in sheets),
        from_paths=tuple(from_paths),
    )


def open_sheet(
    source: Path | pd.DataFrame,
    role: str,
    form: FileFormat,
    wanted: Collection[str],
    findings: Findings,
) -> Sheet:
    """`role` is decisions or students, and `wanted` the names by which the header is known."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, f"the {role} table")
    key = f"dataset.format.{role}"
    try:
        path = source.expanduser()
        if not path.is_file():
            what = "this is not a plain file" if path.exists() else "there is no such file"
            raise InputError(f"{path}: {what}. Give the path of the {role} file.")
        size = path.stat().st_size
        limits.require(str(path), "bytes", size, limits.MAX_FILE_BYTES, "Keep fewer students.")
        with path.open("rb") as file:
            return _read(path, file, form, key, wanted, findings)
    except (OSError, RuntimeError) as error:  # RuntimeError: ~ of an unknown user
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{source}: cannot be read ({reason}).") from None


def _read(
    path: Path,
    file: IO[bytes],
    form: FileFormat,
    key: str,
    wanted: Collection[str],
    findings: Findings,
) -> Sheet:
    for _ in range(_MOST_LAYERS + 1):
        head = file.read(HEAD_BYTES)
        file.seek(0)
        if not (inner := unpacked(path, file, head)):
            break
        path, file = inner
    else:
        raise InputError(f"{path}: it is compressed several times over. Unpack it first.")
    if not head:
        raise EmptyFileError(f"{path}: the file is empty. Export it again.")
    refuse_unread(path, head)
    if head.startswith(b"PAR1"):
        # Columns are read when they are needed, by when `file` is closed.
        return _read_parquet(path, file if isinstance(file, io.BytesIO) else path)
    if head.startswith((ZIP, _OLD_WORKBOOK)):
        from halide_cli.ingest.formats.workbook import read_workbook

        return read_workbook(path, file, form, key, wanted, findings)
    if head.startswith(b"<sta") or (path.suffix.lower() == ".dta" and head[1:2] in b"\1\2"):
        return _read_stata(path, file)
    from halide_cli.ingest.formats.decoding import read_text

    return read_text(path, file, form, key, wanted, findings)


def _read_parquet(path: Path, source: Path | IO[bytes]) -> Sheet:
    import pyarrow.parquet

    damaged = f"{path}: not a readable Parquet file; it may be cut off. Export it again."
    try:
        file = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
    except (pa.ArrowException, OSError):
        raise InputError(damaged) from None
    names, n_rows = file.schema_arrow.names, file.metadata.num_rows
    limits.require_shape(str(path), n_rows, len(names))

    def load(index: int) -> pa.ChunkedArray:
        try:
            return file.read([names[index]], use_threads=False).column(0)
        except (pa.ArrowInvalid, OSError):
            raise InputError(damaged) from None

    return Sheet(str(path), [tidy(name) for name in names], np.arange(1, n_rows + 1), load)


def _read_stata(path: Path, file: IO[bytes]) -> Sheet:
    try:
        sheet = _from_frame(pd.read_stata(file), str(path))
    except (ValueError, LookupError, EOFError, struct.error) as error:
        raise InputError(f"{path}: not a readable Stata file ({error}). Save it as CSV.") from None
    return replace(sheet, rows=sheet.rows + 1)


def _from_frame(frame: pd.DataFrame, name: str) -> Sheet:
    """Rows are numbered as `iloc` numbers them. A named index counts as columns."""
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    limits.require_shape(name, *frame.shape)

    def load(index: int) -> pa.ChunkedArray:
        values = frame.iloc[:, index]
        try:
            return pa.chunked_array(pa.array(values, from_pandas=True))
        except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
            return from_objects(values.astype(object).where(values.notna(), None).tolist())

    return Sheet(name, [tidy(column) for column in frame.columns], np.arange(len(frame)), load)
