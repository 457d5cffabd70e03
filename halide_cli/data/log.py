"""A checked log and its grades, in the user's own names and units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from halide_cli.data.cells import CellRules
from halide_cli.trajectories import Array, Sequences

NO_ACTION = ""  # a last row whose choice is still to be made
SMALLEST_GROUP = 5  # students: a model or a page says nothing of fewer

TimeOf = Literal["action", "offer"]  # what a row's time stamps


def persons(ids: pd.Series) -> pd.Series:
    """One spelling for ids that may be one person: Ann and ann, or 007, 7 and 7.0. [trajectory]

    Each year's export may spell them its own way. If they are two people, they only share a fold.
    """
    alike = ids.str.casefold().str.replace(r"^0*(\d+?)(?:\.0+)?$", r"\1", regex=True)
    codes, distinct = pd.factorize(ids, sort=True)
    first = pd.Series(codes).groupby(pd.factorize(alike)[0]).transform("min")
    return pd.Series(distinct[first], index=ids.index)


@dataclass(frozen=True, eq=False)
class Log(Sequences):
    """Decisions, sorted by semester, student and time. Every frame has a default index.

    Its `groups` are the clusters' names, where dataset.columns.cluster gives them.
    """

    keys: pd.DataFrame  # [trajectory] text columns `student` and `semester`
    times: Array  # [row] float64: the number given, seconds for date-times, or else the step
    time_labels: Array  # [row] the times as predictions.csv shows them
    actions: Array  # [row] names (object dtype)
    features: pd.DataFrame  # [row] float or `category` columns, NaN where empty; may have none
    outcomes: pd.DataFrame  # [row] the same, of what is known only after the row's action
    quality: Array | None = None  # [row] per-decision quality
    propensities: Array | None = None  # [row] of the logged action; NaN where not logged
    rules: CellRules = field(default_factory=CellRules)  # by which its cells were read
    # Loose names of the columns that hold both words and numbers. Training rows settle their type.
    mixed: frozenset[str] = frozenset()
    excluded: Array | None = None  # [row] as written: the actions that could not be drawn

    @property
    def gaps(self) -> Array:
        return np.where(self.steps == 0, 0.0, np.diff(self.times, prepend=0.0))

    def known_gaps(self, time_of: TimeOf) -> Array:
        """The latest gap that is known before each row's action. [row]

        A time that stamps the action ends the wait for it, which tells a click from an essay. Each
        moment then has the gap of the moment before.
        """
        gaps = self.gaps
        if time_of == "offer":
            return gaps
        opens = (self.steps > 0) & (self.leads == np.arange(self.n_rows))
        return np.where(opens, gaps[np.roll(self.leads, 1)], 0.0)

    @cached_property
    def units(self) -> Array:
        """What no split parts, by name: each trajectory's cluster, or else its person.

        Someone who returns in another cluster stays with their first. [trajectory]
        """
        if self.groups is None:
            return self.people
        return pd.Series(self.groups).groupby(self.people).transform("first").to_numpy(object)

    @cached_property
    def people(self) -> Array:
        """The name of each trajectory's person. [trajectory]"""
        return persons(self.keys["student"]).to_numpy(object)

    def select(self, chosen: Array) -> "Log":
        """The chosen trajectories, given as indices or a mask."""
        return self._take(chosen, self.lengths[chosen], self.rows_of(chosen))

    def keep(self, rows: Array) -> "Log":
        """The rows of a mask, and the trajectories that still have one."""
        lengths = np.bincount(self.owners[rows], minlength=len(self.lengths))
        return self._take(lengths > 0, lengths[lengths > 0], np.flatnonzero(rows))

    def untimed(self, order: Array) -> "Log":
        """Each trajectory's rows in this `order` [row], with their steps for times."""
        log = replace(self, tied=None)._take(np.arange(len(self.lengths)), self.lengths, order)
        return replace(log, times=self.steps.astype(float), time_labels=self.steps)

    def _take(self, chosen: Array, lengths: Array, rows: Array) -> "Log":
        tied = self.tied_among(rows)
        return replace(
            self,
            lengths=lengths,
            tied=None if tied is None else tied & (Sequences(lengths).steps > 0),
            keys=self.keys.iloc[chosen].reset_index(drop=True),
            times=self.times[rows],
            time_labels=self.time_labels[rows],
            actions=self.actions[rows],
            features=self.features.iloc[rows].reset_index(drop=True),
            outcomes=self.outcomes.iloc[rows].reset_index(drop=True),
            quality=None if self.quality is None else self.quality[rows],
            propensities=None if self.propensities is None else self.propensities[rows],
            excluded=None if self.excluded is None else self.excluded[rows],
            groups=self.groups_among(chosen),
        )


@dataclass(frozen=True)
class Finding:
    """Something about the input that the user should know."""

    level: Literal["note", "warning", "question", "error"]
    message: str  # names the file, row and column where there is one
    rows_left_out: int = 0
    summary: str = ""  # for pages, which are shared: counts, and never an id or a cell


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    log: Log
    # [trajectory], aligned with log.keys: `pretest` and `posttest` on 0 to 1, or `quality` (the
    # student's mean where it is given per decision); optionally a boolean `expert`.
    grades: pd.DataFrame
    semesters: tuple[str, ...]  # in time order
    simulated: bool = False
    findings: tuple[Finding, ...] = field(default=())
    groups: pd.DataFrame | None = None  # [trajectory] the grade sheet's columns, as text
    empty_features: tuple[str, ...] = ()  # columns that the log leaves out, as no row has a value
    # [trajectory] as text, and only where it was read to be valued: the grades' other columns,
    # and those of the log that are not used and have one value for each student.
    labels: pd.DataFrame | None = None
    unused: pd.DataFrame | None = None
    personal_tests: tuple[str, ...] = ()  # the columns in dataset.keep that name students

    def select(self, chosen: Array) -> "Dataset":
        return self._with(self.log.select(chosen), chosen)

    def keep(self, rows: Array) -> "Dataset":
        """The rows of a mask, and the trajectories that still have one."""
        return self._with(self.log.keep(rows), np.unique(self.log.owners[rows]))

    def _with(self, log: Log, chosen: Array) -> "Dataset":
        present = set(log.keys["semester"])

        def of(frame: pd.DataFrame | None) -> pd.DataFrame | None:
            return None if frame is None else frame.iloc[chosen].reset_index(drop=True)

        return Dataset(
            name=self.name,
            log=log,
            grades=self.grades.iloc[chosen].reset_index(drop=True),
            semesters=tuple(semester for semester in self.semesters if semester in present),
            simulated=self.simulated,
            groups=of(self.groups),
            labels=of(self.labels),
            unused=of(self.unused),
            empty_features=self.empty_features,
            personal_tests=self.personal_tests,
        )
