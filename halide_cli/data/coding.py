"""One column of a log as numbers: its values, its categories' codes, and its moments."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.cells import CellRules, known_as, loose
from halide_cli.data.log import SMALLEST_GROUP, Log
from halide_cli.trajectories import Array

EMPTY = -2  # the code of an empty cell; that of a new category is -1


def moments(column: Array) -> tuple[float, float]:
    """The mean and the standard deviation of the finite values, with wild ones pulled in."""
    values = column[np.isfinite(column)]
    magnitude = np.abs(values).max(initial=0.0)
    if magnitude == 0:
        return 0.0, 0.0
    # One 999999 among ordinary values would otherwise squeeze them all into one point.
    tail = max(1, len(values) // 100)
    if len(values) > 10 * tail:
        low, high = np.partition(values, [tail, -tail - 1])[[tail, -tail - 1]].tolist()
        if high - low > 1e-9 * abs(high):
            values = np.clip(values, low - 3 * (high - low), high + 3 * (high - low))
            magnitude = np.abs(values).max()
    values = values / magnitude  # squares of huge values would overflow
    spread = values.std()
    return float(values.mean() * magnitude), float(spread * magnitude) if spread > 1e-13 else 0.0


def numbers(column: pd.Series) -> Array:
    """A column's values, or its categories' codes. [row]"""
    return (column.cat.codes if column.dtype == "category" else column).to_numpy()


def numbers_of(
    column: pd.Series, rules: CellRules, words: Mapping[str, float]
) -> tuple[Array, list[str]]:
    """A column's values [row], and those of its categories that are no number and count as NaN."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy(dtype=float), []
    values, strays = {}, []
    for label in present(column):
        try:
            values[label] = rules.number(label, words)
        except ValueError:
            strays.append(label)
    return column.astype("str").map(values).to_numpy(dtype=float), strays


def with_training_types(frame: pd.DataFrame, log: Log, words: Mapping[str, float]) -> pd.DataFrame:
    """With numbers for each mixed column that has no word in these rows."""
    frame = frame.copy(deep=False)
    for name in (name for name in list(frame) if loose(name) in log.mixed):
        values, strays = numbers_of(frame[name], log.rules, words)
        if not strays:
            frame[name] = values
    return frame


def present(column: pd.Series) -> list[str]:
    """Only the values in these rows: the dtype also lists those of other semesters."""
    return sorted({str(value) for value in column.dropna().unique()})


def widespread(column: pd.Series, people: Array) -> list[str]:
    """The values that several people have, given each row's person [row].

    A value of only a few is an id, a name or an address. It would let a model learn people by
    heart, and name them in its file. In a tiny log, most people are enough.
    """
    enough = min(SMALLEST_GROUP, len(pd.unique(people)) // 2 + 1)
    holders = pd.Series(people).groupby(column.array, observed=True).nunique()
    return sorted({str(value) for value in holders.index[holders >= enough]})


def position(label: Any, names: list[str], any_case: bool = False) -> int:
    if label is None or label != label:
        return EMPTY
    name = known_as(str(label), names, any_case=any_case)
    return names.index(name) if name in names else -1


def positions(values: Array | pd.Series, names: list[str], any_case: bool = False) -> Array:
    """Each value's place among `names`, or -1 (UNKNOWN_ACTION) where it has none. [row]"""
    codes, distinct = pd.factorize(values)
    return np.array([position(label, names, any_case) for label in [*distinct, None]])[codes]


def one_hot(codes: Array, categories: list[str]) -> Array:
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(categories)))
