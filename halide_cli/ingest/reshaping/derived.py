"""Columns made of others: "{First name} {Last name}", and alternatives that fill each other."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.cells import MISSING_SIGNS, MISSING_WORDS, tidy
from halide_cli.data.findings import Findings, quoted
from halide_cli.ingest.cells.columns import find
from halide_cli.ingest.formats.sheet import Sheet, flags
from halide_cli.ingest.formats.stacking import of_one_type
from halide_cli.trajectories import Array

_FIELD = re.compile(r"\{([^{}]+)\}")


def fields_of(name: str) -> list[str]:
    """The columns that a name stands for."""
    return _FIELD.findall(name) or [name]


def with_joined_columns(sheet: Sheet, names: Sequence[str]) -> Sheet:
    """A column for each name with {fields} that the sheet has."""
    for name in names:
        parts = _FIELD.split(name)
        found = [index for field in parts[1::2] if (index := find(sheet, field)) is not None]
        if found and len(found) == len(parts[1::2]) and find(sheet, name) is None:
            parts[1::2] = texts = [sheet.column(index).text.fill_null("") for index in found]
            filled = [flags(pc.not_equal(text, "")) for text in texts]
            empty = ~np.any(filled, axis=0)
            for rows in filled if sheet.files else ():  # a file that lacks one of the columns
                empty |= ~np.isin(sheet.file_of, sheet.file_of[rows])
            joined = pc.if_else(empty, None, pc.binary_join_element_wise(*parts, ""))
            sheet = sheet.with_column(len(sheet.header), tidy(name), joined)
            sheet = replace(sheet, spent=sheet.spent | {*found})
    return sheet


def with_joined_ids(sheet: Sheet, names: Sequence[str], known: Sequence[str]) -> Sheet:
    """The same, but blank where any part is, since half an id would pool strangers.

    It stands if it is among the `known` ids, as that of a student with a single name is.
    """
    for name in names:
        index, sheet = len(sheet.header), with_joined_columns(sheet, [name])
        if index < len(sheet.header):
            parts = (find(sheet, field) for field in fields_of(name))
            partial = np.any([_blank(sheet, part) for part in parts if part is not None], axis=0)
            joined = sheet.column(index)
            partial &= ~flags(pc.is_in(joined.text, pa.array(list(known), pa.string())))
            sheet = sheet.with_column(index, joined.name, pc.if_else(partial, None, joined.cells))
    return sheet


def filled_from(sheet: Sheet, positions: Sequence[int], findings: Findings) -> Sheet:
    """The first of these columns, with its blanks filled from the others in turn."""
    first, *others = dict.fromkeys(positions)
    for other in others:
        gaps = _blank(sheet, first) & ~_blank(sheet, other)
        if gaps.any():
            findings.note(
                f"{sheet.at(gaps)}: {quoted(sheet.header[first])} is blank, so "
                f"{quoted(sheet.header[other])} stands in for it."
            )
            own, spare = of_one_type([sheet.column(index).cells for index in (first, other)])
            sheet = sheet.with_column(first, sheet.header[first], pc.if_else(gaps, spare, own))
            sheet = replace(sheet, spent=sheet.spent | {other})
    return sheet


def _blank(sheet: Sheet, index: int) -> Array:
    text = sheet.column(index).text.fill_null("")
    return flags(pc.is_in(text, pa.array([*MISSING_WORDS, *MISSING_SIGNS])))
