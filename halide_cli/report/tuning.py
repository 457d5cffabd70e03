"""Pick each method's setting for each fold on validation scores, never on test scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.pages.grid import GAP, Cell, Grid, number
from halide_cli.report import words
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row, describe, grouped, named, varying
from halide_cli.report.table import ScoreTable
from halide_cli.trajectories import Array

CHOSEN = "chosen"


@dataclass(frozen=True, eq=False)
class Choice:
    name: str  # of the row that it helps to make
    semester: str
    row: Row | None  # None where no candidate has a validation score
    settings: str
    score: float  # on validation
    students: str  # on whom
    n_candidates: int


@dataclass(frozen=True, eq=False)
class Selection:
    comparison: Comparison  # one row for each method; its folds come from the rows chosen for them
    choices: list[Choice]
    metric: str
    students: str

    @property
    def table(self) -> ScoreTable:
        return ScoreTable(self.comparison, self.students)

    def grid(self, metrics: Sequence[str] = METRICS) -> Grid:
        """The test scores of what was chosen."""
        grid = self.table.grid(metrics)
        metric = words.in_sentence(self.metric)
        rule = f"Test scores, with each fold's settings chosen by its validation {metric}."
        return replace(grid, caption=f"{rule} {grid.caption}")

    def choice_grid(self) -> Grid:
        metric = words.in_sentence(self.metric)
        groups = [
            [
                [
                    Cell(name if choice is choices[0] else ""),
                    Cell(choice.semester),
                    Cell(choice.settings or GAP),
                    Cell(str(choice.n_candidates)),
                    Cell(
                        number(choice.score),
                        aside="" if choice.students == self.students else "(all students)",
                    ),
                    Cell(number(self._test_score(choice))),
                ]
                for choice in choices
            ]
            for name, choices in grouped(self.choices, lambda choice: choice.name).items()
        ]
        fold = "Test semester" if self.comparison.temporal else "Fold"
        header = ["Method", fold, "Choice", "Candidates", "Validation", "Test"]
        caption = f"What was chosen for each fold, with its {metric}. {self.table.context}."
        return Grid(caption, header, groups, n_text=3)

    def choice_frame(self) -> pd.DataFrame:
        keys = self.table.keys
        return pd.DataFrame(
            keys
            | {
                "name": choice.name,
                "test_semester": choice.semester,
                "choice": choice.settings,
                "candidates": choice.n_candidates,
                "metric": self.metric,
                "validation_students": choice.students,
                "validation_score": choice.score,
                "test_score": self._test_score(choice),
            }
            for choice in self.choices
        )

    def _test_score(self, choice: Choice) -> float:
        if choice.row is None:
            return np.nan
        fold = self.comparison.semesters.index(choice.semester)
        return choice.row.scores(self.students)[fold, METRICS.index(self.metric)]


def select(comparison: Comparison, metric: str, students: str) -> Selection | None:
    """None where no method has several settings and validation scores to choose by."""
    candidates = comparison.families
    rivals = (row for rows in candidates if len(rows) > 1 for row in rows)
    if not any(run.validation for row in rivals for run in row.finished):
        return None
    blanks = named([_blank(rows) for rows in candidates])
    chosen, choices = [], []
    for blank, rows in zip(blanks, candidates, strict=True):
        if len(rows) > 1:
            picks = _choose(blank.name, rows, metric, students)
            runs = {p.semester: p.row.runs[p.semester] if p.row else () for p in picks}
            gaps = dict.fromkeys(gap for pick in picks if pick.row for gap in pick.row.gaps)
            blank = replace(blank, runs=runs, gaps=tuple(gaps))
            choices += picks
        chosen.append(blank)
    return Selection(replace(comparison, rows=tuple(chosen)), choices, metric, students)


def validation_scores(rows: Sequence[Row], metric: str, students: str) -> tuple[Array, list[str]]:
    """The scores [row, fold], and on whom [fold]: a fold's few validators may include no expert."""
    own, everyone = (
        np.array([row.scores(who, validation=True)[:, METRICS.index(metric)] for row in rows])
        for who in (students, "all")
    )
    lacking = np.isnan(own).all(axis=0)
    return np.where(lacking, everyone, own), np.where(lacking, "all", students).tolist()


def _blank(rows: Sequence[Row]) -> Row:
    tuned = varying([row.settings for row in rows])
    return replace(rows[0], settings={**rows[0].settings, **dict.fromkeys(tuned, CHOSEN)})


def _choose(name: str, rows: Sequence[Row], metric: str, students: str) -> list[Choice]:
    """A fold sees its own validation scores alone: a later fold's come from its test semester."""
    tuned = varying([row.settings for row in rows])
    sign = 1 if metric in LOWER_IS_BETTER else -1
    scores, validators = validation_scores(rows, metric, students)
    choices = []
    for semester, values, who in zip(rows[0].runs, scores.T, validators, strict=True):
        if n_candidates := int((~np.isnan(values)).sum()):
            best = int(np.nanargmin(sign * values))
            own = {key: value for key, value in rows[best].settings.items() if key in tuned}
            settings = ", ".join(describe(own))
            choice = Choice(name, semester, rows[best], settings, values[best], who, n_candidates)
        else:
            choice = Choice(name, semester, None, "", np.nan, students, 0)
        choices.append(choice)
    return choices
