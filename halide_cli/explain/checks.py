"""The model against what happened: learning gains, the strategies' worth, calibration."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from halide_cli.evaluation.metrics import SMALLEST_PROBABILITY, score
from halide_cli.explain.evidence import Evidence
from halide_cli.methods.summary import Gains, summarise_gains
from halide_cli.trajectories import Array

CALIBRATION_BINS = 10
SLIGHT_GAIN = 0.01  # of the log loss
_ROWS_PER_BIN = 30  # at least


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


@dataclass(frozen=True)
class Distinctness:
    """Whether the strategies are more than copies of one policy."""

    distance: float  # mean total variation between two strategies' policies at one decision
    followed: float  # log loss with each student's own belief over the strategies
    fixed: float  # log loss with one blend of the strategies for everyone

    @property
    def slight(self) -> bool:
        return self.followed > (1 - SLIGHT_GAIN) * self.fixed


def gains(evidence: Evidence) -> Gains | None:
    """From the grades given or, without any, those that the model keeps of its training."""
    if evidence.strategies is None:
        return None
    if evidence.grades is None:
        return evidence.model.summary.gains
    use = np.add.reduceat(evidence.strategies, evidence.log.starts)
    return summarise_gains(use, evidence.grades)


def _scored_rows(evidence: Evidence) -> tuple[Array, bool]:
    """A mask of the semesters that the model never saw, if the log has any, and whether it has."""
    log = evidence.log
    trained = log.keys["semester"].isin(evidence.model.provenance.semesters).to_numpy()
    unseen = evidence.known & ~trained[log.owners]
    return (unseen, True) if unseen.any() else (evidence.known, False)


def distinctness(evidence: Evidence) -> Distinctness | None:
    belief, policies = evidence.expected_strategies, evidence.policies
    if belief is None or policies is None or belief.shape[1] < 2:
        return None
    rows = np.flatnonzero(_scored_rows(evidence)[0])
    belief, policies = belief[rows], policies[rows]
    shares = belief.mean(axis=0)
    pairs = list(combinations(range(len(shares)), 2))
    distances = [np.abs(policies[:, a] - policies[:, b]).sum(axis=1).mean() / 2 for a, b in pairs]
    taken = policies[np.arange(len(rows)), :, evidence.trajectories.actions[rows]]
    followed, fixed = (
        float(-np.log(np.maximum((blend * taken).sum(axis=1), SMALLEST_PROBABILITY)).mean())
        for blend in (belief, shares)
    )
    weights = [shares[a] * shares[b] + 1e-30 for a, b in pairs]
    return Distinctness(float(np.average(distances, weights=weights)), followed, fixed)


def calibration(evidence: Evidence) -> Calibration:
    log = evidence.log
    rows, held_out = _scored_rows(evidence)
    present = list(log.keys["semester"].iloc[np.unique(log.owners[rows])].unique())
    in_order = [name for name in evidence.model.provenance.semesters if name in present]
    actions, probabilities = evidence.trajectories.actions[rows], evidence.probabilities[rows]
    return Calibration(
        semesters=present if held_out else in_order,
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
