"""What a model remembers of its training students: aggregates, never of a small group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.data.quality import returns
from halide_cli.stats.intervals import critical_t, jackknife_of_mean
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Predictor, Trajectories, replay

WEIGHT_BINS = 10
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Gain:
    """The students who mainly use one strategy. A small group has no mean and no margin."""

    students: int
    mean: float | None
    margin: float | None  # half of the mean's 95% t interval; None within one cluster


@dataclass(frozen=True)
class Gains:
    measure: str  # in words
    groups: tuple[Gain, ...]  # [strategy]


@dataclass(frozen=True)
class TrainingSummary:
    weights: tuple[float, ...] | None  # share of decisions in equal bins from 0 to 1
    gains: Gains | None


def batches(trajectories: Trajectories) -> Iterator[Trajectories]:
    """Consecutive groups of whole students, small enough to pass through a network at once."""
    group = trajectories.starts // _ROWS_AT_ONCE
    for index in np.unique(group):
        yield trajectories.select(group == index)


def strategy_posterior(belief: Array, policies: Array | None, actions: Array) -> Array:
    """Bayes' rule: belief [row, strategy] times policies [row, strategy, action] at the action."""
    if policies is None:
        return belief
    likelihood = policies[np.arange(len(actions)), :, actions]
    joint = belief * np.where((actions == UNKNOWN_ACTION)[:, None], 1.0, likelihood + 1e-30)
    return joint / joint.sum(axis=1, keepdims=True)


def strategy_use(predictor: Predictor, trajectories: Trajectories) -> Array | None:
    """Each student's total belief in each strategy. [trajectory, strategy]"""
    totals = []
    for batch in batches(trajectories):
        belief = replay(predictor, batch).strategy_belief
        if belief is None:
            return None
        posterior = strategy_posterior(belief, predictor.strategy_policies(batch), batch.actions)
        totals.append(np.add.reduceat(posterior, batch.starts))
    return np.concatenate(totals)


def summarise_gains(use: Array, grades: pd.DataFrame, units: Array) -> Gains | None:
    """None where all students have the same grade, as in a log that was read without any."""
    gains = returns(grades)
    if len(np.unique(gains[np.isfinite(gains)])) == 1:
        return None
    measures = {"pretest": "normalised learning gain", "quality": "quality"}
    measure = next((measures[c] for c in measures if c in grades), "expert mark (1 or 0)")
    return Gains(measure, gains_by_strategy(use, gains, units))


def gains_by_strategy(use: Array, gains: Array, units: Array | None = None) -> tuple[Gain, ...]:
    """Group gains [student] (NaN where unknown) by the largest of use [student, strategy].

    A small group's students count with the strategy that they use next most. To leave them out
    would give their mean away, by subtraction from the overall one. Margins go by the `units`
    [student], such as classes.
    """
    graded = np.isfinite(gains)
    units = np.flatnonzero(graded) if units is None else units[graded]
    use, gains = use[graded].astype(float), gains[graded]
    while True:
        main = use.argmax(axis=1)
        sizes = np.bincount(main, minlength=use.shape[1])
        small = (sizes > 0) & (sizes < SMALLEST_GROUP)
        if not small.any() or len(gains) < SMALLEST_GROUP:
            break
        use[
            :, (sizes == 0) | (np.arange(len(sizes)) == np.where(small, sizes, np.inf).argmin())
        ] = -1
    return tuple(
        _gain(gains[main == strategy], units[main == strategy])
        if size >= SMALLEST_GROUP
        else Gain(0, None, None)
        for strategy, size in enumerate(sizes)
    )


def _gain(values: Array, units: Array) -> Gain:
    variance, freedom = jackknife_of_mean(values, units)
    margin = None if np.isnan(variance) else critical_t(freedom) * float(np.sqrt(variance))
    return Gain(len(values), float(values.mean()), margin)


def weight_histogram(weights: Array, owners: Array) -> tuple[float, ...] | None:
    """Shares of weights [row] by bin. A bin with few students is averaged with its neighbours."""
    bins = np.minimum((weights * WEIGHT_BINS).astype(int), WEIGHT_BINS - 1)
    shares = np.bincount(bins, minlength=WEIGHT_BINS) / len(bins)
    edges = [int(bins.min())]
    for stop in range(edges[0] + 1, bins.max() + 2):
        if len(np.unique(owners[(bins >= edges[-1]) & (bins < stop)])) >= SMALLEST_GROUP:
            edges.append(stop)
    if len(edges) == 1:
        return None
    edges[-1] = int(bins.max()) + 1
    for start, stop in pairwise(edges):
        shares[start:stop] = shares[start:stop].mean()
    return tuple(shares.tolist())
