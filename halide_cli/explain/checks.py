"""The model against what happened: learning gains and calibration."""

from dataclasses import dataclass

import numpy as np

from halide_cli.data.quality import returns
from halide_cli.evaluation.metrics import score
from halide_cli.explain.evidence import Evidence
from halide_cli.methods.summary import Gain, gains_by_strategy
from halide_cli.trajectories import Array

CALIBRATION_BINS = 10
_ROWS_PER_BIN = 30  # at least


@dataclass(frozen=True)
class Gains:
    measure: str
    of_training: bool  # kept in the model, rather than computed from the grades given
    groups: tuple[Gain, ...]  # [strategy]


@dataclass(frozen=True, eq=False)
class Reliability:
    action: int
    predicted: Array  # [bin] mean probability
    observed: Array  # [bin] share taken
    error: float  # their mean distance, over decisions


@dataclass(frozen=True, eq=False)
class Calibration:
    semesters: list[str]
    held_out: bool  # none of them was trained on
    decisions: int
    scores: dict[str, float]
    curves: list[Reliability]


def gains(evidence: Evidence) -> Gains | None:
    model, grades = evidence.model, evidence.grades
    if evidence.strategies is None:
        return None
    if grades is not None:
        use = np.add.reduceat(evidence.strategies, evidence.log.starts)
        return Gains(_measure("pretest" in grades), False, gains_by_strategy(use, returns(grades)))
    if model.summary.gains is None:
        return None
    return Gains(_measure(bool(model.ranking.pretest_cuts)), True, model.summary.gains)


def _measure(tested: bool) -> str:
    return "normalised learning gain" if tested else "quality"


def calibration(evidence: Evidence) -> Calibration:
    """On the semesters that the model never saw, if the log has any."""
    log = evidence.log
    labels = log.keys["semester"]
    unseen = ~labels.isin(evidence.model.provenance.semesters).to_numpy()[log.owners]
    held_out = bool((unseen & evidence.known).any())
    rows = evidence.known & (unseen | (not held_out))
    actions, probabilities = evidence.trajectories.actions[rows], evidence.probabilities[rows]
    return Calibration(
        semesters=list(labels.iloc[np.unique(log.owners[rows])].unique()),
        held_out=held_out,
        decisions=len(actions),
        scores=score(actions, probabilities),
        curves=[
            reliability(action, probabilities[:, action], actions == action)
            for action in range(probabilities.shape[1])
        ],
    )


def reliability(action: int, probabilities: Array, taken: Array) -> Reliability:
    """Bins of about equal size, from probabilities [row] and taken [row]. Ties share a bin."""
    n_bins = int(np.clip(len(taken) // _ROWS_PER_BIN, 1, CALIBRATION_BINS))
    edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
    _, bins, sizes = np.unique(
        np.searchsorted(edges, probabilities), return_inverse=True, return_counts=True
    )
    predicted, observed = (np.bincount(bins, values) / sizes for values in (probabilities, taken))
    error = float(np.average(np.abs(predicted - observed), weights=sizes))
    return Reliability(action, predicted, observed, error)
