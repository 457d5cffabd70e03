"""The model against what happened: learning gains, its components' worth, calibration."""

import math
from dataclasses import dataclass

import numpy as np

from halide_cli.evaluation.metrics import SMALLEST_PROBABILITY, score
from halide_cli.explain.evidence import Evidence
from halide_cli.model.aggregates import Gains, summarise_gains
from halide_cli.stats.calibration import Calibration
from halide_cli.stats.intervals import Estimate, critical_t, per_decision
from halide_cli.trajectories import Array

SLIGHT_GAIN = 0.01  # of the log loss


@dataclass(frozen=True, eq=False)
class Predictions:
    """How well the model predicts the log."""

    semesters: list[str]
    held_out: bool  # none of them was trained on
    decisions: int
    scores: dict[str, float]
    calibration: Calibration


@dataclass(frozen=True)
class Distinctness:
    """Whether the model's components are more than copies of one policy."""

    followed: float  # log loss with each student's own belief over the components
    fixed: float  # log loss with one blend of them for everyone
    gain: Estimate | None  # fixed less followed; None for a single student or cluster

    @property
    def slight(self) -> bool:
        return self.followed > (1 - SLIGHT_GAIN) * self.fixed


@dataclass(frozen=True)
class Spread:
    """The widest gap between the mean gains of two strategies' students."""

    highest: int  # from 1
    lowest: int
    gap: Estimate
    pairs: int  # that it was picked from


def gains(evidence: Evidence, use: Array | None = None) -> Gains | None:
    """By use [row, strategy], or else by the model's components.

    Without grades, those that the model keeps of its training.
    """
    if evidence.strategies is None:
        return None
    if evidence.grades is None:
        return evidence.model.summary.gains
    use = evidence.strategies if use is None else use
    totals = np.add.reduceat(use, evidence.log.starts)
    return summarise_gains(totals, evidence.grades, evidence.units)


def spread(gains: Gains) -> Spread | None:
    """Welch's interval, widened by Bonferroni's rule since the pair was picked for its gap."""
    shown = sorted(
        (group.mean, number, group.margin / critical_t(group.students - 1), group.students)
        for number, group in enumerate(gains.groups, start=1)
        if group.mean is not None and group.margin is not None
    )
    if len(shown) < 2:
        return None
    means, numbers, errors, sizes = np.array([shown[0], shown[-1]]).T
    variance, pairs = (errors**2).sum(), math.comb(len(shown), 2)
    freedom = variance**2 / (errors**4 / (sizes - 1)).sum() if variance else 1
    margin = critical_t(freedom, pairs) * np.sqrt(variance)
    return Spread(int(numbers[1]), int(numbers[0]), Estimate.around(np.ptp(means), margin), pairs)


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
    taken = policies[np.arange(len(rows)), :, evidence.trajectories.actions[rows]]
    followed, fixed = (
        -np.log(np.maximum((blend * taken).sum(axis=1), SMALLEST_PROBABILITY))
        for blend in (belief, shares)
    )
    units = evidence.units[evidence.log.owners[rows]]
    _, owners, sizes = np.unique(units, return_inverse=True, return_counts=True)
    gain = per_decision(np.bincount(owners, fixed - followed), sizes) if len(sizes) > 1 else None
    return Distinctness(float(followed.mean()), float(fixed.mean()), gain)


def predictions(evidence: Evidence) -> Predictions:
    log = evidence.log
    rows, held_out = _scored_rows(evidence)
    present = list(log.keys["semester"].iloc[np.unique(log.owners[rows])].unique())
    in_order = [name for name in evidence.model.provenance.semesters if name in present]
    actions, probabilities = evidence.trajectories.actions[rows], evidence.probabilities[rows]
    return Predictions(
        semesters=present if held_out else in_order,
        held_out=held_out,
        decisions=len(actions),
        scores=score(actions, probabilities),
        calibration=Calibration.of(actions, probabilities),
    )
