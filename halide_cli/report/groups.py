"""Scores for groups of students, by a column of their grades."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from halide_cli.data.log import SMALLEST_GROUP, persons
from halide_cli.errors import InputError
from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import POPULATIONS, PREDICTIONS_FILE
from halide_cli.pages.bundle import Bundle, slug
from halide_cli.pages.document import Aside, Block, Heading, Text
from halide_cli.pages.grid import Grid
from halide_cli.report import words
from halide_cli.report.analysis import Analysis
from halide_cli.report.differences import Bootstrap, bootstrap_subsets
from halide_cli.report.grade_columns import column_of_grades
from halide_cli.report.grid import row_grid
from halide_cli.report.predictions import Predictions
from halide_cli.trajectories import Array

EMPTY = "(empty)"
OTHERS = "(others)"
_MOST_GROUPS = 12
_MOST_NUMBERS = 8  # a column with more distinct numbers is cut into thirds


@dataclass(frozen=True, eq=False)
class _Split:
    analysis: Analysis
    column: str
    students: str
    groups: dict[str, Bootstrap]

    def grid(self, metric: str) -> Grid:
        comparison, groups = self.analysis.fair_table.comparison, self.groups
        caption = f"{words.with_direction(metric)} by '{self.column}': mean over folds"
        if self.analysis.settings.resamples:
            caption += f", with its {self.analysis.bootstrap.coverage}"
        return row_grid(
            comparison,
            f"{caption}; n is the students. {words.context(comparison.title, self.students)}.",
            [f"{name} (n={sum(each.sizes.values()):,})" for name, each in groups.items()],
            lambda row: [each.cell(comparison.rows[row], metric) for each in groups.values()],
        )

    def frame(self, metric: str) -> pd.DataFrame:
        table = replace(self.analysis.fair_table, students=self.students)
        return pd.DataFrame(
            table.keys
            | {"name": row.name, "column": self.column, "group": name}
            | {"n_students": sum(each.sizes.values()), "metric": metric}
            | asdict(each.interval(row, metric))
            for row in table.comparison.rows
            for name, each in self.groups.items()
        )


def by_groups(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    if (wanted := analysis.settings.by) is None:
        return
    comparison = analysis.fair_table.comparison
    values = column_of_grades(analysis.comparison, wanted, analysis.settings.grades)
    column = str(values.name)
    found = bootstrap_subsets(
        comparison, METRICS, analysis.settings, lambda first: _subsets(first, values)
    )
    if not found:
        raise InputError(
            f"--by {wanted} needs each run's {PREDICTIONS_FILE} and at least {SMALLEST_GROUP} test "
            f"students, which the runs on {comparison.title} lack. Restore the files, or leave "
            "--by out."
        )
    yield Heading(f"Scores by {column}")
    yield Text(
        "A group can score lower because its choices are harder to predict, so compare the rows "
        f"within a group too. Groups of fewer than {SMALLEST_GROUP} students are pooled as "
        f"{OTHERS}, or left out if they are too few even so.",
        "note",
    )
    stem = f"by_{slug(column) or 'group'}"
    for students in sorted(POPULATIONS, key=lambda each: each != analysis.settings.students):
        groups = {name: each for (who, name), each in found.items() if who == students}
        if not groups:
            yield Text(f"There are too few {words.STUDENT_NAMES[students]} to split.", "note")
            continue
        split, grids = _Split(analysis, column, students, groups), []
        for metric in METRICS:
            if metric in analysis.metrics:
                grids.append(bundle.add_table(stem, split.grid(metric), split.frame(metric)))
            else:
                bundle.add_frame(stem, split.frame(metric))
        if students == analysis.settings.students:
            yield from grids
        else:
            yield Aside(f"The same for {words.STUDENT_NAMES[students]}", grids)


def _subsets(predictions: Predictions, values: pd.Series) -> dict[tuple[str, str], Array]:
    """The decisions of each group, by population and name. [decision]"""
    decisions = predictions.decisions
    owners, students = pd.factorize(pd.MultiIndex.from_frame(decisions[["student", "semester"]]))
    keys = students if values.index.nlevels == 2 else students.get_level_values(0)
    if (own := values.reindex(keys)).isna().all():
        raise InputError(
            f"--by {values.name}: the column is empty for every test student. Check that the "
            "grades name the students and semesters as the log does."
        )
    groups = as_groups(own.reset_index(drop=True))
    people = persons(pd.Series(students.get_level_values(0)))
    subsets = {}
    for who in POPULATIONS:
        scored = predictions.scored(who)
        for name, members in _large_enough(groups.iloc[np.unique(owners[scored])], people).items():
            subsets[who, name] = scored & np.isin(owners, members)
    return subsets


def as_groups(values: pd.Series) -> pd.Series:
    """Ordered categories: the values themselves or, where they are many numbers, their thirds."""
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if numbers.count() < values.count():
        names = values.astype("str").astype("category")
    elif numbers.nunique() <= _MOST_NUMBERS:
        names = numbers.astype("category").cat.rename_categories(lambda value: f"{value:.15g}")
    else:
        # The cuts are values that occur, so that the labels say exactly who is in a group.
        cuts = numbers.quantile([1 / 3, 2 / 3], interpolation="lower").unique()
        ends = _distinctly(cuts)
        between = (f"over {low}, up to {high}" for low, high in itertools.pairwise(ends))
        labels = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
        names = pd.cut(numbers, [-np.inf, *cuts, np.inf], labels=labels)
    if EMPTY not in names.cat.categories:
        names = names.cat.add_categories(EMPTY)
    return names.fillna(EMPTY)


def _distinctly(cuts: Array) -> list[str]:
    forms = ([f"{cut:.{digits}g}" for cut in cuts] for digits in (6, 17))
    return next(form for form in forms if len(set(form)) == len(form))


def _large_enough(groups: pd.Series, people: pd.Series) -> dict[str, Array]:
    """The trajectories of each group that may be shown. A tiny group's score would be a person's.

    A student who returns for several semesters counts once.
    """
    sizes = people[groups.index].groupby(groups, observed=True).nunique()
    shown = sizes[sizes >= SMALLEST_GROUP].nlargest(_MOST_GROUPS).index
    members = {name: groups.index[groups == name] for name in shown.sort_values()}
    if people[rest := groups.index[~groups.isin(shown)]].nunique() >= SMALLEST_GROUP:
        members[OTHERS] = rest
    return members
