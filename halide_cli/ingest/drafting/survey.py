"""What each column of some files holds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.cells import MISSING_SIGNS, MISSING_WORDS, loose
from halide_cli.data.findings import Findings
from halide_cli.ingest.formats.opening import EmptyFileError, open_sheet
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.reshaping.derived import with_joined_columns
from halide_cli.ingest.settings import FileFormat

Kind = Literal["moment", "date", "clock", "address", "number", "text", "empty"]

_MONTH = r"[^\W\d]{3,12}"
_DATE = rf"\d{{1,4}}[-./年]\d\d?[-./月]\d+|\d\d?\.?[ -](de )?{_MONTH}\b|{_MONTH}\.? \d\d?\b"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?"
_KINDS: dict[Kind, re.Pattern[str]] = {
    "clock": re.compile(_CLOCK, re.IGNORECASE),
    "moment": re.compile(
        rf"([^\W\d]+[.,]* )?({_DATE}).*?{_CLOCK}.{{0,45}}|1\d{{9}}(\d{{3}})?(\.\d+)?", re.IGNORECASE
    ),
    "date": re.compile(
        r"\d{1,4}[-./]\d\d?[-./]\d{1,4}|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}", re.IGNORECASE
    ),
    "address": re.compile(r"(\d{1,3}\.){3}\d{1,3}|[\da-f]{0,4}(:[\da-f]{0,4}){3,7}"),
    "number": re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)? ?(%|/ ?\d+)?", re.IGNORECASE),
}
_SAMPLE = 200  # cells


@dataclass(frozen=True, eq=False)
class Field:
    """One column, over all the files that have the same header."""

    name: str
    index: int
    sheets: Sequence[Sheet]

    @property
    def cells(self) -> pa.ChunkedArray:
        texts = (sheet.column(self.index).text for sheet in self.sheets)
        return pa.chunked_array([chunk for text in texts for chunk in text.chunks], pa.string())

    @cached_property
    def counts(self) -> pd.Series:
        """How often each value occurs, commonest first. Empty cells are left out."""
        found = pc.value_counts(self.cells.drop_null())
        counts = pd.Series(
            found.field("counts").to_numpy(), pd.Index(found.field("values"), dtype="str")
        )
        empty = counts.index.isin([*MISSING_WORDS, *MISSING_SIGNS])
        return counts[~empty].sort_values(ascending=False, kind="stable")

    @cached_property
    def ids(self) -> pd.Index:
        """The values in one case, and without what exports put before an id."""
        return self.counts.index.str.replace("^(#|mailto:)", "", regex=True).str.lower().unique()

    @property
    def is_all_numbers(self) -> bool:
        return bool(self.counts.index.str.fullmatch(_KINDS["number"].pattern, case=False).all())

    @cached_property
    def kind(self) -> Kind:
        values = self.counts.index[:_SAMPLE]
        kinds = pd.Series([_kind(value) for value in values], dtype=object).value_counts()
        return (
            "empty"
            if kinds.empty
            else kinds.index[0]
            if kinds.iloc[0] > 0.7 * len(values)
            else "text"
        )


@dataclass(frozen=True, eq=False)
class Layout:
    """The files that have one header."""

    sheets: list[Sheet]
    headless: bool

    @cached_property
    def fields(self) -> list[Field]:
        """Those with a name of their own."""
        header = self.sheets[0].header
        repeated = pd.Index(header).duplicated(keep=False)
        return [
            Field(name, index, self.sheets)
            for index, name in enumerate(header)
            if name and not repeated[index]
        ]

    @property
    def n_rows(self) -> int:
        return sum(len(sheet.rows) for sheet in self.sheets)

    def find(self, *names: str) -> Field | None:
        """The first of these columns that exists, in any case and spacing."""
        return next((self._by_name[key] for key in map(loose, names) if key in self._by_name), None)

    def column(self, name: str) -> Field | None:
        """As `find`, also for a name that joins columns, such as "{First name} {Last name}"."""
        if "{" not in name:
            return self.find(name)
        return self.through(lambda sheet: with_joined_columns(sheet, [name])).find(name)

    def through(self, change: Callable[[Sheet], Sheet]) -> "Layout":
        return Layout([change(sheet) for sheet in self.sheets], self.headless)

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        named = {loose(field.name): field for field in self.fields}
        former = ((own, named.get(loose(new))) for own, new in self.sheets[0].renamed.items())
        return {own: field for own, field in former if field} | named


def survey(
    paths: Sequence[Path], role: str, form: FileFormat, wanted: Sequence[str]
) -> list[Layout]:
    """`role` is decisions or students, and `wanted` names that a header may hold."""
    groups: dict[tuple[bool, tuple[str, ...]], list[Sheet]] = {}
    for path in paths:
        try:
            sheet = open_sheet(path, role, form, wanted, Findings())
        except EmptyFileError:
            if groups or path != paths[-1]:
                continue
            raise
        if headless := form.header is None and _header_is_data(sheet, wanted):
            sheet = open_sheet(path, role, replace(form, header=()), wanted, Findings())
        groups.setdefault((headless, tuple(sheet.header)), []).append(sheet)
    return [Layout(sheets, headless) for (headless, _), sheets in groups.items()]


def _kind(value: str) -> Kind:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(value)), "text")


def _header_is_data(sheet: Sheet, wanted: Sequence[str]) -> bool:
    """Whether the row taken for a header holds times or numbers, or values of its own columns."""
    names = sheet.header
    if len({*map(loose, names)} & {*map(loose, wanted)}) >= 2:
        return False
    numbers = [int(name) for name in names if name.isdecimal()]
    if len(numbers) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return False  # steps, or weeks
    kinds = [_kind(name) for name in names]
    recur = sum(
        name in sheet.column(index).text[:5000].to_pylist()
        for index, name in enumerate(names[:20])
        if name
    )
    return bool({"moment", "clock"} & set(kinds)) or recur + kinds.count("number") >= len(names) / 2
