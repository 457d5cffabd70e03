"""Paired bootstrap intervals for rows, and for the difference between any two."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from halide_cli.evaluation.bootstrap import (
    Interval,
    draw_counts,
    percentile_interval,
    resampled_scores,
)
from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.evaluation.significance import DECIMALS
from halide_cli.pages.grid import DOUBLE_DAGGER, GAP, Cell, Grid, number
from halide_cli.report import words
from halide_cli.report.grid import row_grid
from halide_cli.report.predictions import Predictions
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row
from halide_cli.report.runs import Run
from halide_cli.report.settings import ReportSettings
from halide_cli.report.table import ScoreTable
from halide_cli.trajectories import Array

_MOST_THREADS = 4  # each holds the predictions of one row

K = TypeVar("K")


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Causal scores on resamples of the test students. Every row sees the same resamples."""

    settings: ReportSettings
    metrics: tuple[str, ...]
    sizes: Mapping[str, int]  # the students that are scored in each test semester
    # By the seeds' runs and the semester: the mean over the seeds. [metric, 1 + resample]
    values: Mapping[tuple[Run, ...], Mapping[str, Array]]

    def interval(self, row: Row, metric: str) -> Interval:
        """For the row's mean over folds."""
        return self._interval(self._folds(row, metric))

    def difference(self, first: Row, second: Row, metric: str) -> Interval:
        """For `first` minus `second`, as a mean over the folds that both have."""
        return self._interval(self._folds(first, metric) - self._folds(second, metric))

    def _folds(self, row: Row, metric: str) -> Array:
        column, absent = self.metrics.index(metric), np.full(1 + self.settings.resamples, np.nan)
        found = (self.values.get(runs, {}).get(semester) for semester, runs in row.runs.items())
        return np.array([absent if values is None else values[column] for values in found])

    def _interval(self, folds: Array) -> Interval:
        scored = folds[~np.isnan(folds[:, 0])]
        if len(scored) == 0:
            return Interval(np.nan, np.nan, np.nan)
        return percentile_interval(scored.mean(axis=0).round(DECIMALS), 1 - self.settings.level)

    def cell(self, row: Row, metric: str) -> Cell:
        estimate, low, high = map(number, asdict(self.interval(row, metric)).values())
        return Cell(estimate, aside="" if low == GAP else f"[{low}, {high}]")

    def interval_grid(self, comparison: Comparison) -> Grid:
        return self._grid(comparison, f"Mean over folds, with its {self.coverage}", self.cell)

    def difference_grid(self, comparison: Comparison, reference: Row) -> Grid:
        """Each row minus `reference`."""
        students = self.settings.students

        def cell(row: Row, metric: str) -> Cell:
            if row is reference:
                return Cell("reference" if metric == self.metrics[0] else "")
            interval = self.difference(row, reference, metric)
            if np.isnan(interval.estimate):
                return Cell(GAP)
            estimate, low, high = (number(value, "+z.3f") for value in asdict(interval).values())
            won, lost = wins_and_losses(row, reference, metric, students)
            aside = f"[{low}, {high}] {won}:{lost}"
            return Cell(estimate, aside=aside, marks=DOUBLE_DAGGER * interval.excludes_zero)

        subject = (
            f"Each row minus {reference.name}, with its {self.coverage} ({DOUBLE_DAGGER}: it "
            "excludes 0) and the folds won:lost"
        )
        return self._grid(comparison, subject, cell)

    @property
    def coverage(self) -> str:
        return f"{100 * (1 - self.settings.level):g}% interval"

    def _grid(self, comparison: Comparison, subject: str, cell: Callable[[Row, str], Cell]) -> Grid:
        caption = f"{subject}. {words.context(comparison.title, self.settings.students)}."
        return row_grid(
            comparison,
            caption,
            [words.with_direction(metric) for metric in self.metrics],
            lambda index: [cell(comparison.rows[index], metric) for metric in self.metrics],
        )

    def interval_frame(self, comparison: Comparison) -> pd.DataFrame:
        keys = self._keys(comparison)
        return pd.DataFrame(
            keys | {"metric": metric, "name": row.name} | asdict(self.interval(row, metric))
            for metric in self.metrics
            for row in comparison.rows
        )

    def difference_frame(self, comparison: Comparison) -> pd.DataFrame:
        """Every pair of rows: the first minus the second."""
        keys = self._keys(comparison)
        return pd.DataFrame(
            keys
            | {"metric": metric, "first": first.name, "second": second.name}
            | asdict(self.difference(first, second, metric))
            for metric in self.metrics
            for first, second in itertools.combinations(comparison.rows, 2)
        )

    def _keys(self, comparison: Comparison) -> dict[str, object]:
        keys = ScoreTable(comparison, self.settings.students).keys
        return keys | {"confidence": 1 - self.settings.level}


def wins_and_losses(first: Row, second: Row, metric: str, students: str) -> tuple[int, int]:
    """In how many folds `first` is better than `second`, and in how many worse."""
    column, sign = METRICS.index(metric), -1 if metric in LOWER_IS_BETTER else 1
    mine, theirs = (sign * r.scores(students)[:, column].round(DECIMALS) for r in (first, second))
    return int((mine > theirs).sum()), int((mine < theirs).sum())


def has_predictions(row: Row) -> bool:
    return bool(row.finished) and all(run.has_predictions for run in row.finished)


def bootstrap(
    comparison: Comparison, metrics: Sequence[str], settings: ReportSettings
) -> Bootstrap:
    """Resample `settings.students` within each fold. Rows without predictions get NaN."""
    found = bootstrap_subsets(
        comparison, metrics, settings, lambda first: {"": first.scored(settings.students)}
    )
    return found.get("", Bootstrap(settings, tuple(metrics), {}, {}))


def bootstrap_subsets(
    comparison: Comparison,
    metrics: Sequence[str],
    settings: ReportSettings,
    subsets: Callable[[Predictions], Mapping[K, Array]],
) -> dict[K, Bootstrap]:
    """The same for each of the masks [decision] that `subsets` gives, reading each run once."""
    rows = filter(has_predictions, comparison.rows)
    seeds = list(dict.fromkeys(runs for row in rows for runs in row.runs.values() if runs))
    if not seeds:
        return {}
    template = comparison.predictions.read(seeds[0][0])
    draws = {
        key: dict(_draws(template, mask, comparison.semesters, settings))
        for key, mask in subsets(template).items()
    }

    def resample(runs: tuple[Run, ...]) -> dict[K, dict[str, Array]]:
        probabilities = [comparison.predictions.read(run).probabilities for run in runs]

        def score(chosen: Array, students: Array, counts: Array) -> Array:
            tables = [table[chosen] for table in probabilities]
            scores = resampled_scores(students, template.actions[chosen], tables, counts, metrics)
            return np.array([scores[metric] for metric in metrics])

        return {
            key: {fold: score(*draw) for fold, draw in folds.items()}
            for key, folds in draws.items()
        }

    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool:
        values = dict(zip(seeds, pool.map(resample, seeds), strict=True))
    ids = template.decisions["student"]
    return {
        key: Bootstrap(
            settings,
            tuple(metrics),
            {fold: ids.iloc[chosen].nunique() for fold, (chosen, _, _) in folds.items()},
            {runs: of_runs[key] for runs, of_runs in values.items()},
        )
        for key, folds in draws.items()
    }


def _draws(
    template: Predictions, mask: Array, folds: Sequence[str], settings: ReportSettings
) -> Iterator[tuple[str, tuple[Array, Array, Array]]]:
    """For each fold: its decisions, their students or clusters, and counts [unit, 1 + resample]."""
    for fold in folds:
        if len(chosen := np.flatnonzero(mask & template.in_fold(fold))):
            rows = template.decisions.iloc[chosen]
            # A lone cluster shows nothing of how clusters differ.
            by_cluster = "cluster" in rows and rows["cluster"].nunique() > 1
            students, ids = pd.factorize(rows["cluster" if by_cluster else "student"], sort=True)
            counts = draw_counts(len(ids), settings.resamples, settings.seed, fold, few=by_cluster)
            yield fold, (chosen, students, counts)
