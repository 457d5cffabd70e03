"""The routes by which actions may work: how they move the next row's features, or end the log.

Every row shows that, but only one outcome for each student shows what helps. So each route offers
the outcome one ready pattern of effects, in place of hundreds of free terms. The outcome plays no
part in finding them: a route that does not help only costs one more coefficient.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.rewards import ridge
from halide_cli.rewards.basis import SLOPE
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Sequences

_PRIOR_SIZE = np.array([3.0, 1.0, 0.5, 0.4], np.float32)  # [family] of a coefficient
_MOST_ROWS = 30_000  # that the routes are fitted on
_CLEARLY = 3.0  # the held-out t statistic from which the actions count as moving a feature


@dataclass(frozen=True, eq=False)
class Routes:
    weights: Array  # [function * action, route]
    effects: Array  # [student, route] what the student's actions added to it, cross-fitted
    luck: Array  # [student, column] sums of the changes that neither state nor action explains


def find_routes(
    data: Sequences, families: Array, functions: Array, contrasts: Array, rng: np.random.Generator
) -> Routes:
    """`functions` [row, function] is the basis, and `contrasts` [row, action] the action taken less
    its chances."""
    goes_on, n_actions = np.append(data.steps[1:] > 0, False), contrasts.shape[1]
    if not goes_on.any():
        none = np.empty((len(data.lengths), 0))
        return Routes(np.empty((len(families) * n_actions, 0)), none, none)
    sized, sizes = functions * _PRIOR_SIZE[families], np.repeat(_PRIOR_SIZE[families], n_actions)
    parts = Parts.deal(data, rng)
    lateness = (data.steps / data.steps.max())[:, None] - 0.5

    def explain(targets: Array, known: Array) -> tuple[Array, Array, Array]:
        rows = rng.permutation(np.flatnonzero(known))[:_MOST_ROWS]
        by_state = ridge.cross_fit(sized[rows], targets[rows], parts.take(rows))
        left = targets - ridge.held_out(sized, by_state, parts)
        terms = (sized[rows, :, None] * contrasts[rows, None, :]).reshape(len(rows), -1)
        weights = ridge.cross_fit(terms, left[rows], parts.take(rows))
        effects = np.zeros_like(left)
        for action, contrast in enumerate(contrasts.T):
            effects += contrast[:, None] * ridge.held_out(
                sized, weights[:, action::n_actions], parts
            )
        agreement = np.add.reduceat(left * effects * known[:, None], data.starts, dtype=float)
        moved = agreement.sum(axis=0) > _CLEARLY * np.sqrt(np.square(agreement).sum(axis=0))
        luck = (left - effects) * known[:, None]
        return (
            (weights.mean(axis=0) * sizes[:, None])[:, moved],
            np.add.reduceat(effects[:, moved], data.starts, dtype=float),
            np.add.reduceat(np.hstack([luck, luck * lateness]), data.starts),
        )

    inputs = functions[:, families == SLOPE]
    changes = explain(np.diff(inputs, axis=0, append=inputs[-1:]), goes_on)
    endings = explain(goes_on[:, None].astype(np.float32), np.ones_like(goes_on))
    return Routes(*map(np.hstack, zip(changes, endings, strict=True)))
