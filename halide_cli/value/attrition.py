"""Students who were drawn, but left without an outcome."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from halide_cli.stats.intervals import p_value
from halide_cli.stats.ridge import CrossFit, standardised
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.study import Estimate, Study
from halide_cli.value.terms import start_terms

ALARM = 0.01  # the p-value from which leaving counts as depending on the action
_LEAST_LIKELY = 0.1  # the floor of a student's chance of staying


@dataclass(frozen=True, eq=False)
class Attrition:
    completed: Study  # with an outcome for every student
    residuals: Array  # [student] the outcome less what the start predicts; NaN for leavers
    p_value: float  # of "leaving does not depend on the action"; NaN where nobody leaves

    @classmethod
    def fit(cls, study: Study, behaviour: Behaviour) -> "Attrition":
        """Augmented inverse-probability weighting: Y becomes m + stayed (Y - m) / P(stay).

        That has the mean of Y if leaving depends only on the start and on the actions. m leaves the
        actions out, since a leaver's are cut short.
        """
        if study.graded.all():
            return cls(study, study.centred, np.nan)
        stayed, parts = study.graded, study.parts.take(study.starts)
        start = start_terms(study)
        fit = CrossFit.of(start[stayed], parts.take(stayed), intercept=True)
        weights = fit.weights(study.outcomes[stayed, None])
        expected = CrossFit.predict(np.c_[np.ones(len(start)), start], parts, weights)[:, 0]
        prospects = standardised(expected[:, None])
        drawn = standardised(study.by_student(behaviour.contrasts))
        staying = _chance_of_staying(
            stayed, np.c_[prospects, drawn, prospects * drawn], start, parts
        )
        residuals = study.outcomes - expected
        outcomes = expected + np.where(stayed, residuals / staying, 0.0)
        return cls(replace(study, outcomes=outcomes), residuals, _dependence(study, behaviour))

    @property
    def depends_on_action(self) -> bool:
        return self.p_value < ALARM

    def bound(
        self, gain: Estimate, staying: Estimate, rate: float, sides: Array, *, shown: bool
    ) -> Estimate:
        """Lee's (2009) bounds, on the gain of the students who would stay under both sides.

        The side that keeps more students has some whom the other loses, and they may be its best or
        its worst. `staying` is the first side's share who stay less the second's, which is `rate`.
        `sides` [2, student] weigh the students so that they stand for each.

        A difference that is too slight to be `shown` can still make a false verdict. So what it has
        beyond its own noise is bounded in the same way, and counts as a variance: against the
        verdict, and in the interval.
        """
        first_keeps_more = staying.gain > 0
        kept = max(rate + max(staying.gain, 0), _LEAST_LIKELY)
        stayed = ~np.isnan(self.residuals)
        values, weights = self.residuals[stayed], sides[0 if first_keeps_more else 1][stayed]
        if not shown:
            excess = np.sqrt(max(staying.gain**2 - staying.error**2, 0.0))
            variances = _trimmed(values, weights, excess / kept) ** 2
            below, above = gain.tails + (variances if first_keeps_more else variances[::-1])
            return replace(gain, caution=float(variances.max()), tails=(below, above))
        shifts = _trimmed(values, weights, abs(staying.gain) / kept)
        further = _trimmed(values, weights, (abs(staying.gain) + staying.error) / kept)
        below, above = shifts if first_keeps_more else shifts[::-1]
        return gain.widened(below, above, float(np.max(further - shifts)) ** 2)


def flow_table(study: Study, actions: list[str]) -> pd.DataFrame:
    """From drawn to graded, by each student's first action and, with several, by their last."""
    moments = {"first": study.starts}
    if study.lengths.max() > 1:
        moments["last"] = np.flatnonzero(study.last)
    rows = [
        (moment, name, int(own.sum()), int(study.graded[own].sum()))
        for moment, places in moments.items()
        for name, own in zip(actions, study.taken[places].T > 0, strict=True)
    ]
    flow = pd.DataFrame(rows, columns=["decision", "action", "drawn", "graded"])
    return flow.assign(left=flow["drawn"] - flow["graded"])


def _chance_of_staying(stayed: Array, main: Array, start: Array, parts: Parts) -> Array:
    """A linear model in the `main` terms, and in as much of the `start` as predicts the rest."""
    main = np.c_[np.ones(len(main)), main]
    left = stayed - main @ np.linalg.lstsq(main, stayed.astype(float))[0]
    left = CrossFit.of(start, parts, intercept=True).residuals(left)
    return np.clip(stayed - left, _LEAST_LIKELY, 1)


def _dependence(study: Study, behaviour: Behaviour) -> float:
    """Whether the draws predict leaving: at any later time, or at once."""
    leaves = ~study.graded[study.owners]
    signs = [leaves - leaves.mean()]
    if study.lengths.max() > 1:
        signs.append((leaves & study.last) - (leaves & study.last).mean())
    contrasts = behaviour.contrasts[:, 1 if study.n_actions == 2 else 0 :]
    scores = study.by_cluster(study.by_student(np.hstack([contrasts * s[:, None] for s in signs])))
    errors = scores.std(axis=0, ddof=1) * np.sqrt(len(scores))
    largest = np.max(np.abs(scores.sum(axis=0)) / np.maximum(errors, 1e-300))
    return min(p_value(largest, len(scores) - 1) * scores.shape[1], 1.0)


def _trimmed(values: Array, weights: Array, share: float) -> Array:
    """How far the weighted mean falls without its top `share`, and rises without its bottom."""
    if not weights.any():
        weights = np.ones_like(weights)
    weights, share = weights / weights.sum(), min(share, 1 - _LEAST_LIKELY)
    shifts = []
    for order in (np.argsort(values), np.argsort(-values)):
        kept = np.diff(np.minimum(np.cumsum(weights[order]), 1 - share), prepend=0)
        shifts.append(abs(kept @ values[order] / (1 - share) - weights @ values))
    return np.array(shifts)
