"""Several files, or parts of one, joined by column name."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from halide_cli.data import limits
from halide_cli.data.cells import loose, spelled
from halide_cli.ingest.formats.sheet import Sheet, as_text


def stack(name: str, sheets: Sequence[Sheet]) -> Sheet:
    """One below the other. A column that a sheet lacks is empty there."""
    header: dict[tuple[str, int], str] = {}
    positions: list[dict[tuple[str, int], int]] = []
    # Case and spacing do not count, unless they alone tell a sheet's columns apart: Q1_1 and Q11.
    counts = (Counter(map(loose, set(sheet.header))) for sheet in sheets)
    exact = {name for count in counts for name in count if count[name] > 1}
    for sheet in sheets:
        seen: Counter[str] = Counter()  # a name may repeat within a sheet
        positions.append({})
        for index, column in enumerate(sheet.header):
            known = column if loose(column) in exact else loose(column)
            seen[known] += 1
            key = (known, seen[known])
            header.setdefault(key, column)
            positions[-1][key] = index
    keys, rows = list(header), np.concatenate([sheet.rows for sheet in sheets])
    limits.require_shape(name, len(rows), len(keys))

    def load(index: int) -> pa.ChunkedArray:
        parts = (
            sheet.column(own[keys[index]]).cells
            if keys[index] in own
            else pa.chunked_array([pa.nulls(len(sheet.rows))])
            for sheet, own in zip(sheets, positions, strict=True)
        )
        alike = of_one_type(list(parts))
        return pa.chunked_array([chunk for part in alike for chunk in part.chunks], alike[0].type)

    marks = {sheet.delimiter for sheet in sheets}
    mark = marks.pop() if len(marks) == 1 else None
    renamed = {own: new for sheet in sheets for own, new in sheet.renamed.items()}
    spent = frozenset(
        keys.index(key)
        for sheet, own in zip(sheets, positions, strict=True)
        for key, index in own.items()
        if index in sheet.spent
    )
    names = list(header.values())
    return Sheet(name, names, rows, load, delimiter=mark, spent=spent, renamed=renamed)


def of_one_type(parts: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """The parts in the type that they share, or else as text."""
    kinds = {part.type for part in parts} - {pa.null()}
    if kinds == {pa.int64(), pa.float64()}:
        kinds = {pa.float64()}
    if len(kinds) == 1:
        return [part.cast(next(iter(kinds)), safe=False) for part in parts]
    return [
        pa.chunked_array([list(map(spelled, part.to_pylist()))], pa.string())
        if pa.types.is_floating(part.type)
        else as_text(part)
        for part in parts
    ]
