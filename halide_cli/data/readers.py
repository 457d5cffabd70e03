"""Opens a file or a DataFrame as a Sheet. A file is known by its content, not by its name."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from halide_cli.data import limits
from halide_cli.data.findings import Findings
from halide_cli.data.sheet import Sheet, from_objects, tidy
from halide_cli.data.table_settings import FileFormat
from halide_cli.errors import InputError

_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old (xls) or password-protected workbook. Save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF": "a PDF. Export the table as CSV or xlsx",
}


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
        if not size:
            raise InputError(f"{path}: the file is empty. Export it again.")
        limits.require(str(path), "bytes", size, limits.MAX_FILE_BYTES, "Keep fewer students.")
        with path.open("rb") as file:
            signature = file.read(4)
        for start, what in _UNREAD.items():
            if signature.startswith(start):
                raise InputError(f"{path}: this is {what}.")
        if signature == b"PAR1":
            return _read_parquet(path)
        if signature == b"PK\x03\x04":
            from halide_cli.data.workbook import read_workbook

            return read_workbook(path, form.sheet, key, wanted, findings)
        from halide_cli.data.delimited import read_delimited

        return read_delimited(path, form, key, wanted, findings)
    except (OSError, RuntimeError) as error:  # RuntimeError: ~ of an unknown user
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{source}: cannot be read ({reason}).") from None


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    damaged = f"{path}: not a readable Parquet file; it may be cut off. Export it again."
    try:
        file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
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
