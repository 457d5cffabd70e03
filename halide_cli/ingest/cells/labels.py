"""Columns of text: ids, semesters, actions and categories."""

from collections import defaultdict
from collections.abc import Callable
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.cells import spelling
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.ingest.formats.sheet import Column


def read_labels(column: Column, label: Callable[[str], str | None]) -> pd.Categorical:
    """Sorted categories, by a rule such as `CellRules.label` that sees each spelling once."""
    text = column.cells if pa.types.is_string(column.cells.type) else column.text
    encoded = pc.dictionary_encode(text).combine_chunks()
    names = pd.Series(map(label, encoded.dictionary.to_pylist()), dtype="str")
    codes, categories = pd.factorize(names, sort=True)
    indices = np.asarray(encoded.indices.cast(pa.int64()).fill_null(-1))
    return pd.Categorical.from_codes(np.append(codes, -1)[indices], categories)


def lookalikes(labels: pd.Categorical) -> list[list[str]]:
    """The groups of labels that differ only in case, spaces or a final stop, commonest first."""
    groups = defaultdict(list)
    for label, count in labels.value_counts().sort_values(ascending=False, kind="stable").items():
        if count:
            groups[spelling(normalize("NFKC", label)).rstrip(".,;:") or label].append(label)
    return [group for group in groups.values() if len(group) > 1]


def describe_lookalikes(groups: list[list[str]]) -> str:
    return listing(" and ".join(map(quoted, group)) for group in groups)


def merge_lookalikes(labels: pd.Categorical, column: Column, findings: Findings) -> pd.Categorical:
    groups = lookalikes(labels)
    if not groups:
        return labels
    findings.warn(
        f"{column.place}: {describe_lookalikes(groups)} differ only in case, spaces or a final "
        "stop, and count as one. Rename one if they are not."
    )
    usual = {label: group[0] for group in groups for label in group}
    codes, categories = pd.factorize(
        labels.categories.map(lambda label: usual.get(label, label)), sort=True
    )
    return pd.Categorical.from_codes(np.append(codes, -1)[labels.codes], categories)
