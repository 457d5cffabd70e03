"""Reads feature columns as numbers or as categories."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data import limits
from halide_cli.data.cells import ANSWERS, TRUTHS
from halide_cli.data.dates import DATE_LIKE
from halide_cli.data.findings import Findings, counted, listing, quoted
from halide_cli.ingest.cells.columns import matching
from halide_cli.ingest.cells.labels import (
    describe_lookalikes,
    lookalikes,
    merge_lookalikes,
    read_labels,
)
from halide_cli.ingest.cells.numbers import NumberReader, Numbers
from halide_cli.ingest.formats.sheet import Column, flags

_MANY = 10  # distinct values, beyond which numbers are no longer codes
# A number with a unit or a currency; also 58:30, 3/4, (12) and 1 min 10 secs.
_WITH_UNIT = (
    r"^[$€£¥<>~(]?\s?-?\d[\d.,:/ ]*\)?(?:[^\d\s]{1,12}\.?(?:[ ,]*\d[\d.,]* ?[^\d\s]{1,12})*)?$"
)


def infer_features(positions: Mapping[str, int], reader: NumberReader) -> dict[str, Any]:
    """Each feature as float64 values or a Categorical, whichever its cells are."""
    sheet, findings = reader.sheet, reader.findings
    _require_room(sheet.name, len(sheet.rows), len(positions))
    declared = matching(sheet, reader.settings, "categorical", findings)
    features: dict[str, Any] = {}
    unused: dict[str, list[str]] = {"is empty": [], "holds dates": []}
    for name, index in positions.items():
        column = sheet.column(index)
        if index not in declared and holds_dates(column):
            unused["holds dates"].append(quoted(name))
            continue
        values = _infer(column, reader, categorical=index in declared)
        if pd.isna(values).all():
            unused["is empty"].append(quoted(name))
        else:
            features[name] = values
    for reason, names in unused.items():
        if names:
            findings.note(f"{sheet.name}: not a feature, as it {reason}: column {listing(names)}.")
    widths = [len(getattr(values, "categories", [0])) for values in features.values()]
    with findings.gathering():
        width = sum(width for width in widths if width <= limits.MAX_CATEGORIES)
        _require_room(sheet.name, len(sheet.rows), width)
    gaps = {name: int(pd.isna(values).sum()) for name, values in features.items()}
    gappy = [f"{count:,} in {quoted(name)}" for name, count in gaps.items() if count]
    if gappy:
        findings.note(
            f"{sheet.name}: empty cells in {counted(len(gappy), 'feature')}: {listing(gappy)}."
        )
    return features


def holds_dates(column: Column) -> bool:
    kind = column.cells.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        sample = column.cells[:5000].drop_null()
        # Arrow compiles its pattern for each column, which adds up over thousands.
        if not any(re.match(DATE_LIKE, cell) for cell in sample[:_MANY].to_pylist()):
            return False
        return (pc.mean(pc.match_substring_regex(sample, DATE_LIKE)).as_py() or 0) > 0.5
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def infer_outcomes(positions: Mapping[str, int], reader: NumberReader) -> dict[str, Any]:
    """The same of outcomes, in which right and wrong alone count as numbers."""
    declared = matching(reader.sheet, reader.settings, "categorical", reader.findings)
    return {
        name: _infer(reader.sheet.column(index), reader, ANSWERS, categorical=index in declared)
        for name, index in positions.items()
    }


def _infer(
    column: Column, reader: NumberReader, words: dict[str, float] = TRUTHS, *, categorical: bool
) -> Any:
    # pandas' category type says what the user means, unless the file merely packed its text.
    kind = column.cells.type
    coded = pa.types.is_dictionary(kind) and pa.types.is_integer(kind.value_type)
    if not (categorical or coded):
        numbers = reader.parse(column.cells, words)
        if not numbers.words.any() or _mostly_numbers(column, numbers):
            remedy = " If the column holds categories, list it in dataset.categorical=[...]."
            reader.refuse_words(column, numbers, remedy)
            return reader.settle(column, numbers).values
        if np.isfinite(numbers.values).any():
            reader.mixed.add(column.name)
    labels = read_labels(column, reader.rules.label)
    _check_categories(column, labels, reader.findings, declared=categorical)
    return labels if words is TRUTHS else merge_lookalikes(labels, column, reader.findings)


def _mostly_numbers(column: Column, numbers: Numbers) -> bool:
    """Whether the words of a column are strays, rather than its numbers being names."""
    # `correct` and `5 min` make fine categories too, so they count for neither side.
    worded = flags(pc.match_substring_regex(column.text, r"(?i)[a-z]\.?$"))
    truths = flags(pc.is_in(pc.utf8_lower(column.text), pa.array(list(TRUTHS))))
    values = numbers.values[~np.isnan(numbers.values) & (truths | ~worded)]
    if len(values) >= numbers.words.sum():
        return True
    n_words = pc.count_distinct(column.text.filter(numbers.words)).as_py()
    measured = (values % 1).any()
    return bool(len(np.unique(values)) > max(_MANY, 0 if measured else 2 * n_words))


def _check_categories(
    column: Column, labels: pd.Categorical, findings: Findings, *, declared: bool
) -> None:
    names = labels.categories
    examples = listing(map(quoted, names), len(names), most=3)
    exclude = "An id or free text is no feature: list the column in dataset.exclude=[...]."
    if len(names) > limits.MAX_CATEGORIES:
        excess = limits.over("categories", len(names), limits.MAX_CATEGORIES, exclude)
        findings.refuse(f"{column.place} ({examples}): {excess}")
        return
    if not declared and len(names) > _MANY and names.str.contains(_WITH_UNIT).mean() > 0.5:
        findings.warn(
            f"{column.place}: read as categories ({examples}). If these are amounts, write them "
            "as plain numbers, with no unit."
        )
    elif len(names) > max(2 * _MANY, len(labels) / 2):
        findings.warn(f"{column.place}: nearly every row has its own value ({examples}). {exclude}")
    if groups := lookalikes(labels):
        findings.warn(
            f"{column.place}: {describe_lookalikes(groups)} differ only in case or spaces, and "
            "count as different categories. Spell them alike if they are one."
        )


def _require_room(place: str, n_rows: int, width: int) -> None:
    remedy = "Choose fewer with dataset.features=[...] or dataset.exclude=[...]"
    for what, count, limit in [
        ("features", width, limits.MAX_FEATURES),
        ("cells", width * n_rows, limits.MAX_CELLS),
    ]:
        limits.require(place, f"{what} once categories are one-hot", count, limit, f"{remedy}.")
    work = f"fitting {n_rows:,} rows of {width:,} features, with one for each category,"
    limits.require_memory(place, work, n_rows * width * limits.BYTES_PER_CELL, remedy)
