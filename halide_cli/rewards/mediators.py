"""Mediators: the features that the actions move from one row to the next, and the log's end.

Every row shows that, but only one outcome for each student shows what helps. So each mediator
offers the outcome one ready pattern of effects, in place of hundreds of free terms. The outcome
plays no part in finding them: a mediator that does not help only costs one more coefficient.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.rewards.basis import SLOPE
from halide_cli.stats.nested import Effects
from halide_cli.stats.ridge import CrossFit
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Sequences

_PRIOR_SIZE = np.array([3.0, 1.0, 0.5, 0.4], np.float32)  # [family] of a coefficient
_MOST_ROWS = 30_000  # that the mediators are fitted on
_CLEARLY = 3.0  # the held-out t statistic from which the actions count as moving a feature


@dataclass(frozen=True, eq=False)
class Mediators:
    weights: Array  # [function * action, mediator]
    effects: Array  # [student, mediator] what the student's actions added to it, cross-fitted


def find_mediators(
    data: Sequences, families: Array, functions: Array, contrasts: Array, rng: np.random.Generator
) -> Mediators:
    """From the basis `functions` [row, function] and the actions' `contrasts` [row, action]."""
    goes_on, n_actions = np.append(data.steps[1:] > 0, False), contrasts.shape[1]
    if not goes_on.any():
        return Mediators(np.empty((len(families) * n_actions, 0)), np.empty((len(data.lengths), 0)))
    sized, sizes = functions * _PRIOR_SIZE[families], np.repeat(_PRIOR_SIZE[families], n_actions)
    parts = Parts.deal(data, rng)

    def explain(targets: Array, known: Array) -> tuple[Array, Array]:
        rows = rng.permutation(np.flatnonzero(known))[:_MOST_ROWS]
        by_state = CrossFit.of(sized[rows], parts.take(rows)).weights(targets[rows])
        left = targets - CrossFit.predict(sized, parts, by_state)
        terms = Effects.crossed(sized[rows], n_actions).under(contrasts[rows])
        weights = CrossFit.of(terms, parts.take(rows)).weights(left[rows])
        effects = np.zeros_like(left)
        for action, contrast in enumerate(contrasts.T):
            own = weights[:, action::n_actions]
            effects += contrast[:, None] * CrossFit.predict(sized, parts, own)
        agreement = np.add.reduceat(left * effects * known[:, None], data.starts, dtype=float)
        moved = agreement.sum(axis=0) > _CLEARLY * np.sqrt(np.square(agreement).sum(axis=0))
        return (
            (weights.mean(axis=0) * sizes[:, None])[:, moved],
            np.add.reduceat(effects[:, moved], data.starts, dtype=float),
        )

    inputs = functions[:, families == SLOPE]
    changes = explain(np.diff(inputs, axis=0, append=inputs[-1:]), goes_on)
    endings = explain(goes_on[:, None].astype(np.float32), np.ones_like(goes_on))
    return Mediators(*map(np.hstack, zip(changes, endings, strict=True)))
