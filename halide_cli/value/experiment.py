"""A data set as an experiment: who was drawn, by what, and what else is known of them."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.encoding import Encoder
from halide_cli.data.findings import quoted
from halide_cli.data.history import HistorySettings
from halide_cli.data.log import Dataset, Log
from halide_cli.data.quality import returns
from halide_cli.errors import InputError
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.grades import name_students
from halide_cli.stats.ridge import standardised
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import observational
from halide_cli.value.context import Context
from halide_cli.value.design import Design, examine, with_shares
from halide_cli.value.study import Study

MOST_CATEGORIES = 120  # over all columns. The rarest count as empty cells
# For the earlier outcomes. The counts are dropped again: the estimators derive the earlier actions.
_HISTORY = HistorySettings(("counts",), lags=1, half_life=3.0, enabled=True, outcomes=())


@dataclass(frozen=True, eq=False)
class Experiment:
    dataset: Dataset  # with the students who have no grade
    settings: TableSettings
    study: Study
    context: Context
    rows: Array  # [row of the log] a mask of those in the study

    @classmethod
    def of(cls, dataset: Dataset, settings: TableSettings) -> "Experiment":
        log = dataset.log
        encoder = Encoder.fit(_narrowed(log), _HISTORY)
        encoded, known = encoder.transform(log), _known_at_the_start(dataset, settings.randomised)
        first_count = len(encoder.feature_names) - len(encoder.history_names)
        counts = first_count + np.arange(1 + encoded.n_actions)
        study = Study(
            log.lengths,
            np.hstack([np.delete(encoded.states, counts, axis=1), known.to_numpy()[log.owners]]),
            encoded.actions,
            encoded.n_actions,
            np.full(log.n_rows, np.nan) if log.propensities is None else log.propensities,
            returns(dataset.grades),
            (*np.delete(encoder.feature_names, counts).tolist(), *known),
            _excluded(log, encoder.actions),
            groups=pd.factorize(log.units if log.groups is None else log.groups)[0],
        )
        categories = zip(encoder.categorical, encoder.categories, strict=True)
        columns = [*encoder.numeric, *encoder.flagged, *(n for n, own in categories for _ in own)]
        named = settings.columns.cluster
        context = Context(
            tuple(encoder.actions),
            log.times,
            _labels(dataset),
            frozenset(() if dataset.unused is None else dataset.unused),
            (*columns, *[""] * (len(study.feature_names) - len(columns))),
            vouched=settings.features is not None or settings.source != "table",
            cluster=named[0] if named else None,
            alone=bool(named) and log.groups is None,
        )
        rows = _rows_with_a_draw(study, log, settings)
        if settings.randomised and log.propensities is None:
            drawn = with_shares(study.keep(rows), clustered=log.groups is not None)
            own = np.cumsum(rows) - 1  # the row whose draw holds
            study = replace(
                study, propensities=drawn.propensities[own], excluded=~drawn.possible[own]
            )
        # A student for whom nothing was drawn is no part of the experiment, if anyone else is.
        if (compared := study.by_student(rows & (study.propensities != 1)) > 0).any():
            rows = rows & compared[study.owners]
        if not rows.all():
            study, context = study.keep(rows), context.keep(study, rows)
        return cls(dataset, settings, study, context, rows)

    @cached_property
    def design(self) -> Design:
        return examine(self.study, self.context)

    @property
    def actions(self) -> list[str]:
        return list(self.context.actions)

    @property
    def students(self) -> Array:
        """The data set's trajectories that are in the study. [student]"""
        return np.unique(self.dataset.log.owners[self.rows])

    @property
    def basis(self) -> str:
        """Where the propensities come from, as the column `chances` says it."""
        if self.dataset.log.propensities is None:
            return "randomised" if self.settings.randomised else "estimated"
        empty = np.isnan(self.study.propensities)
        return "estimated" if empty.all() else "partly estimated" if empty.any() else "logged"

    @property
    def observational(self) -> bool:
        return observational(self.study)


def _rows_with_a_draw(study: Study, log: Log, settings: TableSettings) -> Array:
    if settings.draw != "student":
        return np.ones(study.n_rows, bool)
    changes = study.by_student(study.actions != study.actions[study.starts][study.owners]) > 0
    if changes.any():
        raise InputError(
            "dataset.draw=student, but the action changes for "
            f"{name_students(log.keys[changes])}. It must be the one that was drawn. Set "
            "dataset.draw=decision if each row had its own draw."
        )
    return study.steps == 0


def _narrowed(log: Log) -> Log:
    """With the commonest categories alone, as thousands of columns would take minutes to fit."""
    frames = {"features": log.features.copy(deep=False), "outcomes": log.outcomes.copy(deep=False)}
    counts = {
        (kind, name): column.value_counts()
        for kind, frame in frames.items()
        for name, column in frame.select_dtypes("category").items()
        if loose(str(name)) not in log.mixed or not _mostly_numbers(column)
    }
    room = MOST_CATEGORIES
    for place, ((kind, name), count) in enumerate(sorted(counts.items(), key=lambda c: len(c[1]))):
        share = max(room // (len(counts) - place), 2)
        room -= min(len(count), share)
        if len(count) > share:
            column = frames[kind][name]
            frames[kind][name] = column.where(column.isin(count.index[:share]))
    return replace(log, **frames)


def _mostly_numbers(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column.astype("str"), errors="coerce").notna().mean() > 0.5)


def _known_at_the_start(dataset: Dataset, randomised: bool) -> pd.DataFrame:
    """The semester, the pretest and, in an experiment, who came first; standardised. [trajectory]

    Adjusting for the last keeps a drift in the shares that is too slight to find from misleading.
    """
    log, semesters = dataset.log, dataset.log.keys["semester"].to_numpy(object)
    known = {f"semester = {name}": semesters == name for name in dataset.semesters}
    if "pretest" in dataset.grades:
        known["pretest"] = dataset.grades["pretest"].to_numpy()
    if randomised or log.propensities is not None:
        known["start time"] = pd.Series(log.times[log.starts]).rank().to_numpy()
    values = np.column_stack(list(known.values())).astype(float)
    values = standardised(np.where(np.isnan(values), np.nanmean(values, axis=0), values))
    return pd.DataFrame(values, columns=list(known)).loc[:, np.ptp(values, axis=0) > 0]


def _labels(dataset: Dataset) -> pd.DataFrame:
    """Every column that has one value for each student. [trajectory]"""
    log, constant = dataset.log, {}
    for name, column in log.features.items():
        codes = pd.factorize(column)[0]
        if (codes == codes[log.starts][log.owners]).all():
            constant[name] = column.iloc[log.starts].reset_index(drop=True)
    parts = [pd.DataFrame(constant, index=log.keys.index), dataset.unused, dataset.labels]
    labels = pd.concat(parts, axis=1)
    return labels.loc[:, ~labels.columns.duplicated()]


def _excluded(log: Log, actions: list[str]) -> Array | None:
    """From cells that hold one action, or a JSON list of them. [row, action]"""
    if log.excluded is None:
        return None
    codes, cells = pd.factorize(log.excluded)
    table = np.zeros((len(cells) + 1, len(actions)), bool)  # the last is for an empty cell
    for row, cell in zip(table, cells, strict=False):
        names = None if cell.startswith("[") and cell not in actions else [cell]
        with suppress(ValueError):
            names = names or json.loads(cell)
        if names is None:
            raise InputError(
                f"dataset.columns.excluded: {quoted(cell)} is neither an action nor a list such as "
                '["hint", "example"].'
            )
        row[:] = np.isin([loose(name) for name in actions], [loose(str(name)) for name in names])
    return table[codes]
