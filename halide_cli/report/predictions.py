"""Read a run's predictions.csv, and check it against the run's scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from halide_cli.evaluation.metrics import METRICS, SMALLEST_PROBABILITY
from halide_cli.evaluation.record import METRICS_FILE, PREDICTIONS_FILE, damaged
from halide_cli.report.runs import Run, read_results_file
from halide_cli.trajectories import Array

_TEXT = ["student", "semester", "action"]


@dataclass(frozen=True, eq=False)
class Predictions:
    decisions: pd.DataFrame  # [row] student, semester, action and expert
    actions: Array  # [row] columns of `probabilities`
    probabilities: Array  # [row, action]


def predictions_path(run: Run) -> Path:
    assert run.folder is not None
    return run.folder / PREDICTIONS_FILE


def read_predictions(run: Run) -> Predictions:
    path = predictions_path(run)
    frame = read_results_file(path, _TEXT, ["expert"])
    names = [name for name in frame if name.startswith("p_")]
    decisions = frame[[*_TEXT, "expert"]]
    actions = pd.Index([name.removeprefix("p_") for name in names]).get_indexer(frame["action"])
    try:
        probabilities = frame[names].to_numpy(dtype=float)
    except ValueError as error:
        raise damaged(path, f"a probability is not a number ({error})") from None
    broken = (actions < 0) | np.isnan(probabilities).any(axis=1) | decisions.isna().any(axis=1)
    if broken.any():
        raise damaged(path, f"row {broken.argmax() + 2} is incomplete")
    if not decisions["expert"].isin([True, False]).all():
        raise damaged(path, "`expert` is not always True or False")
    # A file that was cut at the end of a line, or that belongs to another run, shows only here.
    taken = probabilities[np.arange(len(frame)), actions]
    losses = pd.Series(-np.log(np.maximum(taken, SMALLEST_PROBABILITY)))
    means = losses.groupby(frame["semester"]).mean()
    for fold in run.folds:
        recorded = run.scores[fold.test, "causal", "all"][METRICS.index("log_loss")]
        if not np.isclose(means.get(fold.test, np.nan), recorded, rtol=1e-6):
            raise damaged(path, f"it does not give the log loss of {fold.test} in {METRICS_FILE}")
    return Predictions(decisions, actions, probabilities)
