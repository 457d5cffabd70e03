"""Numbers that are unlike the training rows', as in a column that has changed its unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from halide_cli.data.findings import quoted
from halide_cli.data.log import Finding
from halide_cli.trajectories import Array

_OUTSIDE = 6.0  # standard deviations; by Chebyshev, at most 3% of training rows lie beyond
_FAR, _FAR_IN_A_TAIL = 20.0, 60.0  # standard deviations, beyond which one value is enough
_SHRUNK = 20.0  # times smaller; minutes for seconds are 60, and shares for percentages 100
_MANY_OUTSIDE, _MANY_FAR = 0.2, 0.03  # shares of a log's rows
_ENOUGH = 10  # values, to judge a column as a whole


@dataclass(frozen=True, eq=False)
class Ranges:
    """Where some numeric columns lay in training. A column that was constant is never judged."""

    names: Sequence[str]
    mean: Array  # [column]
    scale: Array  # [column] the standard deviation

    def far(self, values: Array) -> Array:
        """Which values [..., column] are implausible each on its own. NaN is not."""
        return _far(values, self.mean, self.scale)

    def check_row(self, values: Array) -> dict[str, str]:
        """A warning for each column whose value in one live row [column] is implausible."""
        return {
            self.names[index]: self._message(index, f"is {values[index]:.4g}")
            for index in np.flatnonzero(self.far(values)).tolist()
        }

    def check_log(self, columns: Mapping[str, pd.Series] | pd.DataFrame) -> list[Finding]:
        """A warning for each column that is, as a whole, unlike what it was."""
        findings = []
        for index, name in enumerate(self.names):
            values = columns[name].to_numpy(dtype=float)
            values = values[~np.isnan(values)]
            odd = values[_unlike(values, self.mean[index], self.scale[index])]
            if len(odd):
                what = f"is about {np.median(odd):.4g} in {len(odd):,} of {len(values):,} rows"
                findings.append(Finding("warning", self._message(index, what)))
        return findings

    def _message(self, index: int, what: str) -> str:
        return (
            f"Column {quoted(self.names[index])} {what}, but in training its mean was "
            f"{self.mean[index]:.4g} and its standard deviation {self.scale[index]:.4g}. If it is "
            "in another unit, convert it."
        )


def _far(values: Array, mean: Array, scale: Array) -> Array:
    size, distance = np.abs(values), np.abs(values / 2 - mean / 2)  # halved, against overflow
    # The 1 of a rare flag or count lies many deviations from its mean, and is no surprise.
    rare_count = (values == 1) & (mean > 0) & (mean < 1)
    long_tail = (values > 0) & (mean > 0) & (mean < scale / 2)  # as of pauses: mostly none
    too_large = (distance / np.where(long_tail, _FAR_IN_A_TAIL, _FAR) > scale / 2) & ~rare_count
    too_small = (size > 0) & (size < np.abs(mean) / _SHRUNK) & (distance / _OUTSIDE > scale / 2)
    return (too_large | too_small) & (scale > 0)


def _unlike(values: Array, mean: Array, scale: Array) -> Array:
    """The values [row] of one column that show it to have changed; none if it has not."""
    far = _far(values, mean, scale)
    if not (len(values) and scale > 0):
        return far
    if len(values) >= _ENOUGH:
        outside = np.abs(values / 2 - mean / 2) / _OUTSIDE > scale / 2
        if outside.mean() >= _MANY_OUTSIDE:
            return outside
        # Small whole numbers are more likely counts, early in a term, than another unit.
        measured = np.count_nonzero(values) >= _ENOUGH and (values != np.round(values)).any()
        # The quantile alone is 0 in a column that is mostly zeros.
        size = max(np.quantile(np.abs(values), 0.95), np.hypot.reduce(values / len(values) ** 0.5))
        if measured and size < np.hypot(mean, scale) / _SHRUNK:
            return values != 0
    return far & (far.mean() >= _MANY_FAR)
