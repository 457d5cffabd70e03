"""Columns of text: ids, semesters, actions and categories."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.data.sheet import Column, as_text, holds

# Matched exactly, since None is a fine action and Nan a fine name.
MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N")
MISSING_SIGNS = ("?", "-", "--", ".", "\u2013", "\u2014")

# "text" after a space, and the ="007" by which exports keep Excel off their ids.
_WRAPPED = r'^(?:\s+|=)"(.*)"\s*$'


def read_labels(column: Column, missing: Collection[str]) -> pd.Categorical:
    """Trimmed text with sorted categories, NaN where a cell is one of `missing`."""
    cells = column.cells
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        cells = column.text
    encoded = pc.dictionary_encode(cells).combine_chunks()
    spellings = encoded.dictionary
    if pa.types.is_string(spellings.type) and holds(spellings, '"'):
        spellings = pc.replace_substring_regex(spellings, _WRAPPED, r"\1")
    names = pd.Series(as_text(spellings), dtype="str")
    if not names.str.isascii().all():
        names = names.str.normalize("NFC").str.replace("[\u00a0\u202f]", " ", regex=True)
    names = names.str.replace(r"\r\n?", "\n", regex=True)
    codes, categories = pd.factorize(names.mask(names.isin(list(missing))), sort=True)
    indices = np.asarray(encoded.indices.cast(pa.int64()).fill_null(-1))
    return pd.Categorical.from_codes(np.append(codes, -1)[indices], categories)


def spelling(label: str) -> str:
    """What is left of a label once case and spaces are ignored."""
    return "".join(label.casefold().split())


def lookalikes(labels: pd.Categorical) -> list[list[str]]:
    """The groups of labels that differ only in case or spaces, commonest first."""
    groups = defaultdict(list)
    for label, count in labels.value_counts().sort_values(ascending=False, kind="stable").items():
        if count:
            groups[spelling(label)].append(label)
    return [group for group in groups.values() if len(group) > 1]


def describe_lookalikes(groups: list[list[str]]) -> str:
    return listing(" and ".join(map(quoted, group)) for group in groups)


def merge_lookalikes(labels: pd.Categorical, column: Column, findings: Findings) -> pd.Categorical:
    groups = lookalikes(labels)
    if not groups:
        return labels
    findings.warn(
        f"{column.place}: {describe_lookalikes(groups)} differ only in case or spaces, and count "
        "as one. Rename one if they are not."
    )
    usual = {label: group[0] for group in groups for label in group}
    codes, categories = pd.factorize(
        labels.categories.map(lambda label: usual.get(label, label)), sort=True
    )
    return pd.Categorical.from_codes(np.append(codes, -1)[labels.codes], categories)
