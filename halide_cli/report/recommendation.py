"""Which setting of a sweep to use: the one with the best mean validation score."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from halide_cli.data.findings import counted
from halide_cli.evaluation.metrics import LOWER_IS_BETTER
from halide_cli.evaluation.significance import DECIMALS, lead_test
from halide_cli.pages.document import Block, Command, Text
from halide_cli.pages.grid import DAGGER, GAP, STAR, Cell, Grid, number
from halide_cli.pages.text import listed
from halide_cli.report import words
from halide_cli.report.fit_line import fit_line, fit_words, may_quote_cells
from halide_cli.report.grid import groups_of, row_grid
from halide_cli.report.notes import table_notes
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row
from halide_cli.report.settings import ReportSettings
from halide_cli.report.table import row_keys
from halide_cli.report.tuning import validation_scores
from halide_cli.trajectories import Array


@dataclass(frozen=True, eq=False)
class Recommendation:
    """It reads no test score."""

    comparison: Comparison
    settings: ReportSettings
    scores: Array  # [row, fold], in the folds where any row has one
    widened: list[str]  # the folds that all students validate, for want of an expert

    @cached_property
    def _merits(self) -> Array:
        """Higher is better, and a row that lacks a fold is out. [row]"""
        return np.nan_to_num((self._sign * self.scores).mean(axis=1).round(DECIMALS), nan=-np.inf)

    @property
    def _sign(self) -> int:
        return -1 if self.settings.select_by in LOWER_IS_BETTER else 1

    @cached_property
    def rows(self) -> list[Row]:
        """The best of all, then the best of each other tuned method. Ties go to the first."""
        merit = dict(zip(self.comparison.rows, self._merits, strict=True))
        tuned = (rows for rows in self.comparison.families if len(rows) > 1)
        best = (max(rows, key=merit.__getitem__) for rows in (self.comparison.rows, *tuned))
        return [row for row in dict.fromkeys(best) if merit[row] > -np.inf]

    @property
    def headline(self) -> Text:
        rows, metric = self.comparison.rows, self.settings.select_by
        best = rows.index(self.rows[0])
        rivals = np.flatnonzero(self._merits > -np.inf)
        sentence = (
            f"Use {rows[best].name}: of {counted(len(rivals), 'row')}, it has the best "
            f"{words.in_sentence(metric)} on validation students, "
            f"{number(self.scores[best].mean())}"
        )
        if len(rivals) > 1:
            lead = lead_test(self._sign * self.scores[rivals].T, metric)
            if lead.p >= self.settings.level:
                second = rivals[np.argsort(-self._merits[rivals], kind="stable")[1]]
                sentence += f", in a close choice ({rows[second].name} has "
                sentence += f"{number(self.scores[second].mean())})"
        return Text(f"{sentence}.", "verdict")

    def commands(self, *, shared: bool) -> Iterator[Block]:
        """How to train each of `rows`. A page that is `shared` quotes no cell of the data."""
        for row in self.rows:
            run = row.finished[0]
            name = row.name if row is self.rows[0] else f"the best of its method, {row.name},"
            if not (line := fit_words(run)):
                yield Text(f"To train {name} give halide fit the settings in its run's .hydra.")
            elif not shared:
                yield from (Text(f"To train {name} on all the data:"), Command(fit_line(run)))
            else:
                yield Text(f"To train {name} on all the data, from where the sweep was started:")
                yield Command(shlex.join(word for word in line if not may_quote_cells(word)))
                if keys := [word.partition("=")[0] for word in filter(may_quote_cells, line)]:
                    why = "which could name a student. halide report prints the whole line."
                    yield Text(f"Add the sweep's {listed(keys)}, {why}", "warning")

    def grid(self) -> Grid:
        merits, metric = self._merits, self.settings.select_by
        groups = {row: group for group in groups_of(self.comparison) for row in group}
        means, spreads = self._summary

        def cells(row: int) -> list[Cell]:
            if merits[row] == -np.inf:
                return [Cell(number(means[row]), marks=DAGGER * (not np.isnan(means[row])))]
            best = bool(merits[row] == merits.max())
            of_group = len(groups[row]) > 1 and merits[row] == merits[groups[row]].max()
            spread = number(spreads[row]).replace(GAP, "")
            return [Cell(number(means[row]), spread, "", best or bool(of_group), STAR * best)]

        title, students = self.comparison.title, self.settings.students
        whom = "all validation students" if students == "all" else "expert validation students"
        caption = (
            f"Validation scores, which choose the setting; {whom}; {title}. Mean ± standard "
            f"deviation over {counted(self.scores.shape[1], 'fold')}, each scored within its "
            f"training students. {words.marks(len(groups_of(self.comparison)) > 1)}."
        )
        if self.widened:
            caption += f" All students validate {listed(self.widened)}, for want of an expert."
        if ((merits == -np.inf) & ~np.isnan(means)).any():
            caption += f" {DAGGER}: some folds have no score."
        header = [words.with_direction(metric)]
        return row_grid(self.comparison, caption, header, cells, table_notes(self.comparison))

    def frame(self) -> pd.DataFrame:
        keys = {"dataset": self.comparison.title, "metric": self.settings.select_by}
        return pd.DataFrame(
            keys
            | row_keys(row)
            | {"mean": mean, "std": spread, "recommended": row is self.rows[0]}
            | dict(row.settings)
            for row, mean, spread in zip(self.comparison.rows, *self._summary, strict=True)
        )

    @property
    def _summary(self) -> tuple[Array, Array]:
        """The mean and the standard deviation over the folds that have a score. [row]"""
        scores = np.ma.masked_invalid(self.scores)
        return scores.mean(axis=1).filled(np.nan), scores.std(axis=1, ddof=1).filled(np.nan)


def recommend(comparison: Comparison, settings: ReportSettings) -> Recommendation | None:
    """None where no row has every fold's validation score."""
    scores, whose = validation_scores(comparison.rows, settings.select_by, settings.students)
    scored = ~np.isnan(scores).all(axis=0)
    if not scored.any() or np.isnan(scores[:, scored]).any(axis=1).all():
        return None
    folds = zip(comparison.semesters, whose, scored, strict=True)
    widened = [fold for fold, who, used in folds if used and who != settings.students]
    return Recommendation(comparison, settings, scores[:, scored], widened)
