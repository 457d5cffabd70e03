"""One pass over the runs' predictions: what is counted for each action, and the hidden labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from halide_cli.report.predictions import Predictions
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row
from halide_cli.report.runs import Run
from halide_cli.stats.calibration import Calibration
from halide_cli.trajectories import Array


@dataclass(frozen=True, eq=False)
class Tally:
    """One run's predictions in one fold."""

    confusion: Array  # [taken, predicted] decisions
    auc: Array  # [action] one against the rest; NaN where always or never taken
    calibration: Calibration
    labels: Mapping[str, Array]  # [decision] of all test students, by column of predictions.csv


@dataclass(frozen=True, eq=False)
class Tallies:
    """A row's counts are averaged over its seeds, and then summed over the folds."""

    actions: tuple[str, ...]
    by_fold: Mapping[tuple[Run, str], Tally]

    def covers(self, row: Row) -> bool:
        wanted = [(run, fold) for fold, runs in row.runs.items() for run in runs]
        return bool(wanted) and all(key in self.by_fold for key in wanted)

    def confusion(self, row: Row) -> Array:
        """[taken, predicted]"""
        return self._folds(row, lambda tally: tally.confusion).sum(axis=0)

    def calibration(self, row: Row) -> Calibration:
        return Calibration(*self._folds(row, lambda tally: np.array(tally.calibration)).sum(axis=0))

    def auc(self, row: Row) -> Array:
        """The mean over folds: different models' probabilities have no common order. [action]"""
        folds = self._folds(row, lambda tally: tally.auc)
        return np.ma.masked_invalid(folds).mean(axis=0).filled(np.nan)

    def taken_by_fold(self) -> list[Array]:
        """How often each action was taken, in each fold that has scored decisions. [action]"""
        folds = {fold: tally.confusion.sum(axis=1) for (_, fold), tally in self.by_fold.items()}
        return [taken for taken in folds.values() if taken.any()]

    def _folds(self, row: Row, part: Callable[[Tally], Array]) -> Array:
        return np.array(
            [
                np.mean([part(self.by_fold[run, fold]) for run in runs], axis=0)
                for fold, runs in row.runs.items()
                if runs
            ]
        )


def tally_runs(comparison: Comparison, students: str) -> Tallies:
    """Runs without predictions.csv are left out."""
    runs = [run for row in comparison.rows for run in row.finished if run.has_predictions]
    if not runs:
        return Tallies((), {})
    template = comparison.predictions.read(runs[0])
    scored = template.scored(students)
    folds = {fold: template.in_fold(fold) for fold in comparison.semesters}
    by_fold = {}
    for run in runs:
        predictions = comparison.predictions.read(run)
        for fold, rows in folds.items():
            by_fold[run, fold] = _tally(predictions, rows, scored)
    return Tallies(template.names, by_fold)


def _tally(predictions: Predictions, in_fold: Array, scored: Array) -> Tally:
    actions = predictions.actions[in_fold & scored]
    probabilities = predictions.probabilities[in_fold & scored]
    n_actions = probabilities.shape[1]
    pairs = actions * n_actions + probabilities.argmax(axis=1)
    taken = actions[:, None] == np.arange(n_actions)  # [decision, action]
    return Tally(
        np.bincount(pairs, minlength=n_actions**2).reshape(n_actions, n_actions),
        np.array([_auc(*columns) for columns in zip(taken.T, probabilities.T, strict=True)]),
        Calibration.of(actions, probabilities),
        {name: labels[in_fold] for name, labels in predictions.labels.items()},
    )


def _auc(positive: Array, scores: Array) -> float:
    """Mann and Whitney's share of pairs in the right order, with ties as half."""
    hits, misses = scores[positive], np.sort(scores[~positive])
    if len(hits) == 0 or len(misses) == 0:
        return np.nan
    below = misses.searchsorted(hits, "left") + misses.searchsorted(hits, "right")
    return below.sum() / (2 * len(hits) * len(misses))
