"""The groups of students that a column makes, as with `--by COLUMN`."""

import re

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.findings import counted, listing, quoted
from halide_cli.data.log import Dataset
from halide_cli.errors import InputError
from halide_cli.trajectories import Array

MOST_GROUPS = 20
MOST_VALUES = 8  # a number with more is cut into thirds
EMPTY = "(empty)"
A_CLUSTER = re.compile(  # in a column's name
    r"(?i)[ck]las|school|section|teacher|instructor|lecturer|tutor|cohort|site|room|course|cluster"
    r"|period|team|campus|district"
)


def labels_by(dataset: Dataset, column: str, students: Array) -> pd.Series:
    """Each student's group, as ordered categories. A feature counts as in their first row."""
    first = dataset.log.features.iloc[dataset.log.starts].reset_index(drop=True)
    own = [dataset.log.keys[["semester"]], dataset.grades.filter(["pretest"]).mul(100).round(1)]
    known = pd.concat([*own, first, dataset.unused, dataset.labels], axis=1)
    places = [place for place, name in enumerate(known) if loose(name) == loose(column)]
    if not places:
        raise InputError(
            f"--by {column}: no such column of what is known at a student's start. Those that can "
            f"serve: {listing(map(quoted, dict.fromkeys(known)), most=30)}."
        )
    values = known.iloc[students, places[0]].reset_index(drop=True)
    numbers = pd.to_numeric(values.astype("str"), errors="coerce")
    if numbers.notna().sum() < values.notna().sum() or loose(column) == "semester":
        labels, order = values.astype("str"), sorted(values.dropna().astype("str").unique())
    else:
        parts = (
            pd.qcut(numbers, 3, duplicates="drop") if numbers.nunique() > MOST_VALUES else numbers
        )
        by_part = numbers.groupby(parts, observed=True)
        low, high = (by_part.transform(end).map("{:g}".format) for end in ("min", "max"))
        labels = low.where(low == high, low + " to " + high).where(numbers.notna())
        order = list(labels.iloc[np.argsort(numbers.to_numpy())].dropna().unique())
    order += [EMPTY] * bool(labels.isna().any())
    return labels.fillna(EMPTY).astype(pd.CategoricalDtype(order, ordered=True))


def changes(dataset: Dataset, column: str) -> bool:
    """Whether it is a feature that changes over some student's rows."""
    log, wanted = dataset.log, loose(column)
    found = (pd.factorize(log.features[name])[0] for name in log.features if loose(name) == wanted)
    return any((codes != codes[log.starts][log.owners]).any() for codes in found)


def require_groups(column: str, count: int) -> None:
    if not 2 <= count <= MOST_GROUPS:
        raise InputError(
            f"--by {column}: it makes {counted(count, 'group')}. Give a column with 2 to "
            f"{MOST_GROUPS}."
        )
