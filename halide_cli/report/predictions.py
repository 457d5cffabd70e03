"""Read a run's predictions.csv, and check it against the run's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from halide_cli.evaluation.metrics import METRICS, SMALLEST_PROBABILITY
from halide_cli.evaluation.record import METRICS_FILE, PREDICTIONS_FILE, damaged
from halide_cli.report.runs import Run, read_results_file
from halide_cli.trajectories import Array

_TEXT = ["student", "semester", "action"]
_LABELS = ["high_level_state", "strategy"]
_MOST_BYTES = 500_000_000  # of probabilities that are kept for their next use


@dataclass(frozen=True, eq=False)
class Predictions:
    decisions: pd.DataFrame  # [row] student, semester, action, expert, fold and any cluster
    actions: Array  # [row] columns of `probabilities`
    probabilities: Array  # [row, action]
    names: tuple[str, ...]  # of the actions
    labels: Mapping[str, Array]  # [row] from 1, by column; 0 where the method has none
    run: Run

    def scored(self, students: str) -> Array:
        """[row]"""
        return self.decisions["expert"].to_numpy(dtype=bool) | (students == "all")

    def in_fold(self, fold: str) -> Array:
        """[row]"""
        return (self.decisions["fold"] == fold).to_numpy()


def predictions_path(run: Run) -> Path:
    assert run.folder is not None
    return run.folder / PREDICTIONS_FILE


def read_predictions(run: Run) -> Predictions:
    path = predictions_path(run)
    frame = read_results_file(path, _TEXT, ["expert"])
    columns = [name for name in frame if name.startswith("p_")]
    names = tuple(name.removeprefix("p_") for name in columns)
    decisions = frame[[*_TEXT, "expert"]].assign(fold=frame.get("fold", frame["semester"]))
    if "cluster" in frame:
        decisions["cluster"] = frame["cluster"].astype("str")
    actions = pd.Index(names).get_indexer(frame["action"])
    try:
        probabilities = frame[columns].to_numpy(dtype=float)
        labels = {key: frame[key].fillna(0).to_numpy(np.int16) for key in _LABELS if key in frame}
    except ValueError as error:
        raise damaged(path, f"a probability or a label is not a number ({error})") from None
    broken = (actions < 0) | np.isnan(probabilities).any(axis=1) | decisions.isna().any(axis=1)
    if broken.any():
        raise damaged(path, f"row {broken.argmax() + 2} is incomplete")
    if not decisions["expert"].isin([True, False]).all():
        raise damaged(path, "`expert` is not always True or False")
    # A file that was cut at the end of a line, or that belongs to another run, shows only here.
    taken = probabilities[np.arange(len(frame)), actions]
    losses = pd.Series(-np.log(np.maximum(taken, SMALLEST_PROBABILITY)))
    means = losses.groupby(decisions["fold"]).mean()
    for fold in run.folds:
        recorded = run.scores[fold.test, "causal", "all"][METRICS.index("log_loss")]
        if not np.isclose(means.get(fold.test, np.nan), recorded, rtol=1e-6):
            raise damaged(path, f"it does not give the log loss of {fold.test} in {METRICS_FILE}")
    return Predictions(decisions, actions, probabilities, names, labels, run)


class PredictionFiles:
    """The predictions of runs that were tested on the same decisions. Each file is parsed once,
    for as many as fit in memory.
    """

    def __init__(self) -> None:
        self._kept: dict[Run, Predictions] = {}
        self._first: Predictions | None = None
        self._size = 0

    def read(self, run: Run) -> Predictions:
        if run in self._kept:
            return self._kept[run]
        own = read_predictions(run)
        if first := self._first:
            if not (own.decisions.equals(first.decisions) and own.names == first.names):
                other = predictions_path(first.run)
                raise damaged(predictions_path(run), f"its decisions are not those of {other}")
            own = replace(own, decisions=first.decisions, actions=first.actions)
        self._first = first or own
        if self._size < _MOST_BYTES:
            self._kept[run] = own
            self._size += own.probabilities.nbytes
        return own
