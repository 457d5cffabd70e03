"""CSV and TSV files."""

import csv
import io
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes

from halide_cli.data import limits
from halide_cli.data.findings import Findings, quoted
from halide_cli.data.sheet import (
    BLANKS,
    HEADER_WITHIN,
    Sheet,
    flags,
    header_score,
    holds,
    row_list,
    tidy,
)
from halide_cli.data.table_settings import FileFormat
from halide_cli.errors import InputError
from halide_cli.trajectories import Array

# A few accents cannot tell the one-byte code pages apart, so only the commonest is a candidate.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_BYTES = 16 << 20
_NOT_ASCII = bytes(range(128, 256))
_HEAD_CHARACTERS = 1 << 20
_BLOCK_BYTES = 8 << 20
_IN_MEMORY_BYTES = 128 << 20


@dataclass(frozen=True)
class _Layout:
    encoding: str
    delimiter: str
    header: list[str]  # padded to the usual length of a row
    named: int  # how many cells the header itself has
    header_row: int  # as a spreadsheet counts, where a quoted line break starts no row
    header_line: int  # the line that the header ends on


def read_delimited(
    path: Path, form: FileFormat, key: str, wanted: Collection[str], findings: Findings
) -> Sheet:
    """`key` is the config key of `form`, and `wanted` the names by which the header is known."""
    encoding = form.encoding or _encoding(path, key, findings)
    try:
        layout = _find_header(path, encoding, form.delimiter, wanted)
        _count_lines(path, len(layout.header))
        return _read(path, layout, findings)
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(
                f"{path}: some of it is not {encoding} text. Save it as UTF-8, or name its "
                f"encoding, as in {key}.encoding=cp1252."
            ) from None
        raise InputError(
            f"{path}: a cell or a row runs on for too long. Look for a quote that is never closed."
        ) from None


def _encoding(path: Path, key: str, findings: Findings) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(_NOT_ASCII)  # so that it does not end inside a character
    # The whole sample must decode, but only its start is judged: rows of numbers and symbols look
    # so little like prose that good UTF-8 would lose to Windows-1252.
    match = from_bytes(
        sample,
        steps=1,
        chunk_size=16,
        threshold=1.0,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    remedy = f"Save it as UTF-8, or name its encoding, as in {key}.encoding=cp1250."
    if match is None:
        raise InputError(f"{path}: this is not text in Unicode or Windows-1252. {remedy}")
    if match.encoding == "cp1252":
        example = next((word for word in str(match).split() if not word.isascii()), "")
        findings.warn(
            f"{path}: read as Windows-1252, which gives {quoted(example)}. Is that wrong? {remedy}"
        )
    return match.encoding


def _find_header(
    path: Path, encoding: str, delimiter: str | None, wanted: Collection[str]
) -> _Layout:
    """The header is the row, and the delimiter the character, that yield most wanted names."""
    with path.open(encoding=encoding, newline="") as file:
        head = file.read(_HEAD_CHARACTERS).lstrip("\ufeff")
    candidates = []
    for mark in delimiter or ",;\t|":
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=mark, skipinitialspace=True)
        rows = []
        try:
            for cells in islice(reader, HEADER_WITHIN):
                rows.append((cells, reader.line_num))
        except csv.Error:
            pass  # a wrong delimiter can turn the rest of the file into one cell
        candidates += [(mark, rows, row) for row in range(len(rows)) if any(rows[row][0])]
    if not candidates:
        raise InputError(f"{path}: its first {HEADER_WITHIN} rows hold no header.")
    mark, rows, row = max(candidates, key=lambda c: header_score(c[1][c[2]][0], wanted))
    header = [tidy(cell) for cell in rows[row][0]]
    limits.require_shape(str(path), 0, len(header))
    while not header[-1] and len(header) > 1:
        header.pop()
    # Rows that end in a delimiter are longer than the header, and should still be read at speed.
    lengths = Counter(len(cells) for cells, _ in rows[row + 1 :] if len(cells) >= len(header))
    padding = [""] * (max(lengths, key=lengths.__getitem__, default=0) - len(header))
    limits.require_shape(str(path), 0, len(header + padding))
    return _Layout(encoding, mark, header + padding, len(rows[row][0]), row + 1, rows[row][1])


def _count_lines(path: Path, n_columns: int) -> None:
    """Refuse an oversized file without parsing it."""
    feeds = returns = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            feeds += block.count(b"\n")
            returns += 0 if feeds else block.count(b"\r")
            limits.require_shape(str(path), max(feeds, returns) - 1, n_columns)


def _read(path: Path, layout: _Layout, findings: Findings) -> Sheet:
    """Park the cells in a nameless scratch file, so that one column at a time is in memory."""
    scratch = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
    schema = pa.schema((str(index), pa.string()) for index in range(len(layout.header)))
    rows = _Rows(path, layout, schema)

    def load(index: int) -> pa.ChunkedArray:
        options = pa.ipc.IpcReadOptions(included_fields=[index], use_threads=False)
        return pa.ipc.open_file(scratch, options=options).read_all().column(0)

    weakref.finalize(load, scratch.close)
    with pa.ipc.new_file(scratch, schema) as writer:
        for batch in rows.batches():
            writer.write_batch(batch)
    numbers = rows.numbers()
    rows.report(numbers, findings)
    order = np.argsort(numbers) if rows.ragged else None
    return Sheet(str(path), layout.header, np.sort(numbers), load, order, layout.delimiter)


class _Rows:
    """The rows under the header. Arrow parses those of the usual length, and `csv` the rest."""

    def __init__(self, path: Path, layout: _Layout, schema: pa.Schema) -> None:
        self.path, self.layout, self.schema = path, layout, schema
        self.ragged: list[int] = []  # row numbers
        self.short: list[int] = []
        self._waiting: list[list[str]] = []
        self._usual: list[Array] = [np.empty(0, bool)]  # each of these has one flag per stored row
        self._long: list[Array] = [np.empty(0, bool)]
        self._unclosed: list[Array] = [np.empty(0, bool)]
        self._overflowing: list[int] = []

    def batches(self) -> Iterator[pa.RecordBatch]:
        layout = self.layout
        with self.path.open(encoding=layout.encoding, newline="") as file:
            if next(islice(file, layout.header_line, None), None) is None:
                return
        with pa.OSFile(str(self.path)) as source:
            reader = pyarrow.csv.open_csv(
                source,
                pyarrow.csv.ReadOptions(
                    use_threads=False,  # or a ragged row would have no number
                    block_size=_BLOCK_BYTES,
                    skip_rows=layout.header_line,
                    column_names=self.schema.names,
                    encoding=layout.encoding.replace("utf_8", "utf8"),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=self.schema, null_values=[""], strings_can_be_null=True
                ),
            )
            for batch in reader:
                yield self._inspected(batch, usual=True)
                yield from self._flush()
        yield from self._flush()

    def _set_aside(self, row: pyarrow.csv.InvalidRow) -> str:
        layout, width = self.layout, len(self.schema)
        number = row.number - layout.header_line + layout.header_row
        try:
            cells = next(csv.reader([row.text], delimiter=layout.delimiter, skipinitialspace=True))
        except csv.Error:
            return "error"
        if any(cell.strip(BLANKS) for cell in cells[width:]):
            self._overflowing.append(number)
        if len(cells) < width and layout.header[len(cells)] and any(cells[1:]):
            self.short.append(number)
        self.ragged.append(number)
        self._waiting.append((cells + [""] * width)[:width])
        return "skip"

    def _flush(self) -> Iterator[pa.RecordBatch]:
        waiting, self._waiting = self._waiting, []
        if waiting:
            columns = [pa.array(cells, pa.string()) for cells in zip(*waiting, strict=True)]
            yield self._inspected(pa.record_batch(columns, schema=self.schema), usual=False)

    def _inspected(self, batch: pa.RecordBatch, *, usual: bool) -> pa.RecordBatch:
        long, unclosed = np.zeros((2, len(batch)), bool)
        for cells in batch.columns[self.layout.named :]:
            long |= flags(pc.not_equal(pc.utf8_trim(cells, BLANKS), ""))
        # An unclosed quote swallows whole rows: a line break, then a row's worth of delimiters.
        mark = rf"\x{ord(self.layout.delimiter):02x}"
        swallowed = rf"[\r\n]([^\r\n{mark}]*{mark}){{{min(max(self.layout.named - 1, 1), 50)}}}"
        for cells in batch.columns:
            if holds(cells, "\n") or holds(cells, "\r"):
                unclosed |= flags(pc.match_substring_regex(cells, swallowed))
        self._usual.append(np.full(len(batch), usual))
        self._long.append(long)
        self._unclosed.append(unclosed)
        return batch

    def numbers(self) -> Array:
        """The row number of each stored row."""
        usual = np.concatenate(self._usual)
        every = self.layout.header_row + 1 + np.arange(len(usual))
        numbers = np.empty_like(every)
        numbers[usual], numbers[~usual] = every[~np.isin(every, self.ragged)], self.ragged
        return numbers

    def report(self, numbers: Array, findings: Findings) -> None:
        unclosed = np.sort(numbers[np.concatenate(self._unclosed)])
        long = np.union1d(numbers[np.concatenate(self._long)], self._overflowing).astype(int)
        if len(unclosed):
            raise InputError(
                f"{self.path}, {row_list(unclosed)}: a quote opens and swallows the rows below "
                "it. Close it or remove it."
            )
        if len(long):
            raise InputError(
                f"{self.path}, {row_list(long)}: more cells than the {self.layout.named} of the "
                f"header in row {self.layout.header_row}. Put quotes around a value that holds "
                f"{self.layout.delimiter!r}, or give every column a header."
            )
        if self.short:
            findings.warn(
                f"{self.path}, {row_list(self.short)}: fewer cells than the header. The last "
                "columns count as empty there; check that the file was not cut off."
            )
