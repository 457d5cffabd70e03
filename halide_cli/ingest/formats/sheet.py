"""A table as it was saved, read one column at a time, with the row numbers that its user sees."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.cells import BLANKS, loose, spelled, tidy
from halide_cli.data.findings import EXAMPLES, listing, quoted
from halide_cli.trajectories import Array

HEADER_WITHIN = 100  # rows from the top
ROWS_PER_FILE = 10**9  # row 7 of the second of several files has the number 2 * this + 7


def header_score(cells: Sequence[object], wanted: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: the wanted names in it, then its words."""
    names = {loose(cell) for cell in cells if isinstance(cell, str)}
    return len(names & {loose(name) for name in wanted}), sum(n[:1].isalpha() for n in names)


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    header: list[str]  # tidied; empty for a column without one
    rows: Array  # [row] the number of each row in the file
    load: Callable[[int], pa.ChunkedArray]  # a stored column: text, or typed where the file is
    stored: Array | None = None  # [row] positions in the stored columns; None for all, in order
    delimiter: str | None = None
    files: tuple[str, ...] = ()  # of a sheet that joins several; see ROWS_PER_FILE
    delimiters: tuple[str | None, ...] = ()  # [file]
    from_paths: tuple[str, ...] = ()  # the columns that the files' paths gave
    spent: frozenset[int] = frozenset()  # the columns that went into another
    renamed: Mapping[str, str] = field(default_factory=dict)  # the file's loose name: the header's

    def column(self, index: int) -> "Column":
        cells = self.load(index)
        return Column(self, index, cells if self.stored is None else cells.take(self.stored))

    def keep(self, chosen: Array) -> "Sheet":
        """The rows of a mask."""
        if chosen.all():
            return self
        stored = np.flatnonzero(chosen) if self.stored is None else self.stored[chosen]
        return replace(self, rows=self.rows[chosen], stored=stored)

    @property
    def file_of(self) -> Array:
        """Each row's file, from 1; 0 where there is only one. [row]"""
        return self.rows // ROWS_PER_FILE

    def with_column(self, index: int, name: str, cells: pa.ChunkedArray) -> "Sheet":
        """With this column replaced, or added if `index` is past the last."""

        def load(position: int) -> pa.ChunkedArray:
            return cells if position == index else self.column(position).cells

        header = [*self.header[:index], name, *self.header[index + 1 :]]
        return replace(self, header=header, load=load, stored=None)

    def with_spent(self, name: str, cells: pa.ChunkedArray) -> "Sheet":
        """With one more column, which is never a feature."""
        index = len(self.header)
        return replace(self.with_column(index, name, cells), spent=self.spent | {index})

    def with_names(self, names: Mapping[int, str]) -> "Sheet":
        """With the columns at these positions renamed. Their own names still find them."""
        header = [names.get(index, own) for index, own in enumerate(self.header)]
        renamed = {loose(own): names[i] for i, own in enumerate(self.header) if i in names}
        return replace(self, header=header, renamed={**self.renamed, **renamed})

    def at(self, chosen: Array) -> str:
        """Where the rows of a mask are, for a message."""
        return f"{self.name}, {row_list(self.rows[chosen], self.files)}"

    def empty_among(self, suspects: Array) -> Array:
        """Which rows of a mask hold nothing at all."""
        empty = suspects.copy()
        for index in range(len(self.header)):
            if empty.any() and self.header[index] not in self.from_paths:
                text = self.keep(empty).column(index).text
                empty[empty] = ~flags(pc.not_equal(text, ""))
        return empty


@dataclass(frozen=True, eq=False)
class Column:
    sheet: Sheet
    index: int
    cells: pa.ChunkedArray

    @property
    def name(self) -> str:
        return self.sheet.header[self.index]

    @property
    def place(self) -> str:
        return f"{self.sheet.name}, column {quoted(self.name)}"

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return as_text(self.cells)

    def at(self, chosen: Array) -> str:
        """Where the cells of a mask are and what they hold, for a message."""
        found = np.flatnonzero(chosen)
        first = found[:EXAMPLES]
        values = as_text(self.cells.take(first)).to_pylist()
        cells = (
            f"row {_row(row, self.sheet.files)} ({quoted(value or '')})"
            for row, value in zip(self.sheet.rows[first], values, strict=True)
        )
        return f"{self.place}, {listing(cells, len(found))}"


def row_list(rows: Sequence[int] | Array, files: Sequence[str] = ()) -> str:
    named = (_row(number, files) for number in rows)
    return f"row{'' if len(rows) == 1 else 's'} {listing(named, len(rows))}"


def _row(number: int, files: Sequence[str]) -> str:
    file, row = divmod(int(number), ROWS_PER_FILE)
    return f"{row} of {files[file - 1] if files else f'file {file}'}" if file else str(row)


def given_header(names: Sequence[str], width: int) -> list[str]:
    """For a file that has none: the user's names, or else the columns' numbers."""
    return [tidy(name) for name in names or range(1, width + 1)]


def flags(condition: pa.ChunkedArray | pa.Array) -> Array:
    """An Arrow condition as a mask, false for empty cells."""
    return np.array(pc.fill_null(condition, False), dtype=bool)


def holds(text: pa.ChunkedArray | pa.Array, character: str) -> bool:
    """Whether a character may occur in a text column: one quick scan of its raw bytes."""
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    buffers = (chunk.buffers()[2] for chunk in chunks)
    return any(character.encode() in buffer.to_pybytes() for buffer in buffers if buffer)


def as_text(cells: pa.ChunkedArray | pa.Array) -> Any:
    """Cells of any type as trimmed text. Whole numbers have no decimals, so that ids match."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        integers = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(cells), None, pc.coalesce(integers, cells.cast(pa.string())))
    if pa.types.is_nested(cells.type):
        return pa.chunked_array([pa.array([spelled(cell) for cell in cells.to_pylist()], "str")])
    text = pc.utf8_trim(cells.cast(pa.string()), BLANKS)
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$", "")
    return text


def from_objects(values: Sequence[Any]) -> pa.ChunkedArray:
    """Python values as one column: typed where they share a type, else text."""
    kinds = {type(value) for value in values} - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            return pa.chunked_array([pa.array(values, from_pandas=True)])
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    # Half an emoji, as JavaScript cuts text, has no UTF-8 and becomes a question mark.
    cells = [text and text.encode(errors="replace") for text in map(spelled, values)]
    return pa.chunked_array([pa.array(cells, pa.string())])
