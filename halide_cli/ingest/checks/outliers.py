"""An id that is far busier than any student, and a semester whose numbers are in another unit."""

import re

import numpy as np
import pandas as pd

from halide_cli.data.cells import spelling
from halide_cli.data.log import Log
from halide_cli.trajectories import Array

_NOBODY = re.compile(r"anon(ymous)?(user)?|guest(user)?|unknown(user)?|none|deleted(user)?|-1")
_MATTERS = 0.05  # of the rows
_OTHER_UNIT = 15  # times; a day has 24 hours, and a minute 60 seconds
_ENOUGH = 8  # students


def shared_ids(log: Log) -> list[str]:
    """Ids that are past Tukey's far fence in the log of their rows, or a word for nobody."""
    lengths = pd.Series(log.lengths).groupby(log.keys["student"].to_numpy())
    sizes, longest = lengths.sum(), np.log(lengths.max())
    low, usual, high = longest.quantile([0.25, 0.5, 0.75])
    far = (longest > high + 3 * max(high - low, 0.55)) & (len(sizes) >= _ENOUGH)
    far &= sizes[far].sum() >= _MATTERS * log.n_rows
    busy = sizes.index[longest >= usual + np.log(2)]
    return [name for name in busy if far[name] or _NOBODY.fullmatch(spelling(name))]


def other_unit(log: Log, values: Array) -> str | None:
    """Two semesters between which a column's size [row] differs many times over, in words."""
    rows = np.flatnonzero(abs(values) > 0)
    semesters, names = pd.factorize(log.keys["semester"])
    sizes = {}
    for number, name in enumerate(names):
        own = rows[semesters[log.owners[rows]] == number]
        if np.count_nonzero(np.diff(log.owners[own])) + 1 >= _ENOUGH:
            sizes[name] = np.quantile(abs(values[own]), [0.5, 0.9])
    if len(sizes) < 2:
        return None
    small, large = (end(sizes, key=lambda name: sizes[name][1]) for end in (min, max))
    if (sizes[large] / _OTHER_UNIT < sizes[small]).any():
        return None
    return f"is about {sizes[small][0]:.3g} in {small}, but {sizes[large][0]:.3g} in {large}"
