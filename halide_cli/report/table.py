"""The papers' table: mean and standard deviation over folds, with the best marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from halide_cli.data.findings import counted
from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.evaluation.significance import DECIMALS
from halide_cli.pages.grid import DAGGER, GAP, STAR, Cell, Grid, number
from halide_cli.pages.text import listed
from halide_cli.report import words
from halide_cli.report.grid import groups_of, row_grid
from halide_cli.report.notes import SCORES, table_notes
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row
from halide_cli.trajectories import Array

_DATA_MEANINGS = {"e": "E: trained on experts", "e_plus_i": "E+I: trained on all students"}


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """A comparison's scores under one protocol, for one population of test students."""

    comparison: Comparison
    students: str = "experts"
    protocol: str = "causal"

    @cached_property
    def scores(self) -> Array:
        """Seeds are averaged within a fold. [row, fold, metric]"""
        return np.array([row.scores(self.students, self.protocol) for row in self.comparison.rows])

    @cached_property
    def means(self) -> Array:
        """Over the folds that have a score. [row, metric]"""
        return np.ma.masked_invalid(self.scores).mean(axis=1).filled(np.nan)

    @cached_property
    def spreads(self) -> Array:
        """The sample standard deviation over folds; NaN with fewer than two. [row, metric]"""
        return np.ma.masked_invalid(self.scores).std(axis=1, ddof=1).filled(np.nan)

    @cached_property
    def defined(self) -> Array:
        """Whether any row has this score. A fold without experts has none. [fold, metric]"""
        return ~np.isnan(self.scores).all(axis=0)

    @cached_property
    def complete(self) -> Array:
        """Whether a row has every fold that any has, so that its mean compares. [row, metric]"""
        return ~(np.isnan(self.scores) & self.defined).any(axis=1) & self.defined.any(axis=0)

    @cached_property
    def best(self) -> Array:
        """The best overall, with ties. [row, metric]"""
        return self._best_of(np.arange(len(self.comparison.rows)))

    @cached_property
    def best_in_group(self) -> Array:
        """[row, metric]"""
        return self.best | np.vstack([self._best_of(rows) for rows in groups_of(self.comparison)])

    def _best_of(self, rows: Sequence[int] | Array) -> Array:
        """Nobody is the best of one, in hindsight, or among settings that validation must part."""
        signs = [-1 if metric in LOWER_IS_BETTER else 1 for metric in METRICS]
        fair = self.protocol == "causal" and not self.comparison.has_rival_settings
        complete = self.complete[rows] & fair
        merit = np.where(complete, (self.means[rows] * signs).round(DECIMALS), -np.inf)
        return complete & (merit == merit.max(axis=0)) & (complete.sum(axis=0) > 1)

    @property
    def context(self) -> str:
        return words.context(self.comparison.title, self.students, self.protocol)

    def grid(self, metrics: Sequence[str] = METRICS) -> Grid:
        """For `grid.to_markdown` and `grid.to_latex`."""
        columns = [METRICS.index(metric) for metric in metrics]
        return row_grid(
            self.comparison,
            self._caption(columns),
            [words.COLUMN_NAMES[metric] for metric in metrics],
            lambda row: [self._cell(row, column, column == columns[0]) for column in columns],
            f"{table_notes(self.comparison)} {SCORES}",
        )

    def frame(self) -> pd.DataFrame:
        """One line for each row, at full precision."""
        lines = []
        for index, row in enumerate(self.comparison.rows):
            line = self.keys | row_keys(row)
            line |= {"seeds": len(row.seeds), "folds": sum(map(bool, row.runs.values()))}
            line["status"] = "incomplete" if row.finished and row.gaps else _status(row)
            for column, metric in enumerate(METRICS):
                line[f"{metric}_mean"] = self.means[index, column]
                line[f"{metric}_std"] = self.spreads[index, column]
            lines.append(line | dict(row.fixed) | dict(row.settings))
        return pd.DataFrame(lines)

    def fold_frame(self) -> pd.DataFrame:
        """One line for each row and fold."""
        return pd.DataFrame(
            self.keys
            | row_keys(row)
            | {"test_semester": semester}
            | dict(zip(METRICS, scores, strict=True))
            for row, folds in zip(self.comparison.rows, self.scores, strict=True)
            for semester, scores in zip(self.comparison.semesters, folds, strict=True)
        )

    @property
    def keys(self) -> dict[str, object]:
        """The columns that say what a line of a CSV file is about."""
        return {
            "dataset": self.comparison.title,
            "dataset_hash": self.comparison.dataset.hash,
            "protocol": self.protocol,
            "students": self.students,
        }

    def _cell(self, index: int, column: int, first: bool = False) -> Cell:
        row, spread = self.comparison.rows[index], self.spreads[index, column]
        if np.isnan(self.means[index, column]):
            return Cell(_status(row) if first and not row.finished else GAP)
        partial = bool(row.gaps) or not self.complete[index, column]
        return Cell(
            number(self.means[index, column]),
            spread="" if np.isnan(spread) else number(spread),
            bold=bool(self.best_in_group[index, column]),
            marks=STAR * int(self.best[index, column]) + DAGGER * partial,
        )

    def _caption(self, columns: Sequence[int]) -> str:
        rows, semesters = self.comparison.rows, self.comparison.semesters
        seeds = sorted({len(row.seeds) for row in rows if row.seeds}) or [1]
        averaged = " to ".join(map(str, sorted({seeds[0], seeds[-1]})))
        fold = "test semester" if self.comparison.temporal else "student fold"
        sentences = [
            self.context,
            (
                f"Mean ± standard deviation over {counted(len(semesters), fold)}"
                if len(semesters) > 1
                else f"One {fold}, {semesters[0]}"
            )
            + ("" if self.comparison.temporal else " (not temporal)")
            + (f", after averaging {averaged} seeds within each" if seeds != [1] else ""),
            "; ".join(_DATA_MEANINGS.get(data, data) for data in sorted({r.data for r in rows})),
        ]
        if self.best.any():
            sentences.append(words.marks(len(groups_of(self.comparison)) > 1))
        elif self.comparison.has_rival_settings:
            sentences.append("None is marked best, as that would choose a setting on test scores")
        if METRICS.index("log_loss") in columns:
            sentences.append("Lower log loss is better")
        cells = [self._cell(row, column) for row in range(len(rows)) for column in columns]
        if any(DAGGER in cell.marks for cell in cells):
            sentences.append(f"{DAGGER}: some seeds or folds have no score")
        if any(row.finished for row in rows):
            for semester, defined in zip(semesters, self.defined, strict=True):
                if absent := [words.COLUMN_NAMES[METRICS[c]] for c in columns if not defined[c]]:
                    what = "scores" if len(absent) == len(columns) else listed(absent)
                    sentences.append(f"Left out as undefined: {what} in {semester}")
        return ". ".join(sentences) + "."


def row_keys(row: Row) -> dict[str, object]:
    return {"name": row.name, "method": row.method, "data": row.data, "group": row.group}


def _status(row: Row) -> str:
    return "finished" if row.finished else min((run.status for run in row.gaps), default="missing")
