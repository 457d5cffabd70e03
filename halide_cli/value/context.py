"""What a log holds beside its draws and outcomes."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from halide_cli.trajectories import Array
from halide_cli.value.study import Study


@dataclass(frozen=True, eq=False)
class Context:
    """What else the log holds that the draws can be tested against."""

    actions: tuple[str, ...] = ()  # their names
    times: Array | None = None  # [row]
    # [student] the columns of the log and the grades that are constant for each student.
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    unused: frozenset[str] = frozenset()  # those labels of the log that are no features
    columns: tuple[str, ...] = ()  # [feature] the column behind it; empty for a derived one
    vouched: bool = True  # the user has said that all features precede their row's action
    cluster: str | None = None  # the column that the user named
    alone: bool = False  # the user has said that students were drawn one by one

    def keep(self, study: Study, rows: Array) -> "Context":
        """As for `study.keep`."""
        labels = (
            self.labels.iloc[np.unique(study.owners[rows])] if self.labels.size else self.labels
        )
        return replace(self, times=None if self.times is None else self.times[rows], labels=labels)
