"""One policy for each high-level state, shrunk towards the policy that all states share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.policies.network import Networks
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.settings import Positive, Settings
from halide_cli.trajectories import Array

_SHARES = (0.125, 0.25, 0.5, 1.0)  # of the way from a state's start to its trained weights
_ENTRY_COST = 1.0  # nats of held-out evidence that leaving the start takes, as in Akaike's rule


@dataclass(frozen=True)
class ShrinkageSettings(Settings):
    prior_count: Positive
    pooling: Annotated[float, Field(ge=0, le=1)]


def with_own_intercepts(
    shared: Networks, states: Array, actions: Array, memberships: Array, prior_count: float
) -> Networks:
    """A copy of `shared` for each high-level state, biased to the actions that it sees more of.

    An action's odds grow by (taken + prior_count) / (expected + prior_count), both summed with
    the weights `memberships` [row, high-level state].
    """
    expected = np.exp(shared.log_probabilities(states)[:, 0])
    taken = np.eye(expected.shape[1])[actions]
    ratios = (memberships.T @ taken + prior_count) / (memberships.T @ expected + prior_count)
    copies = shared.take(np.zeros(len(ratios), int))
    intercepts = copies.biases[-1] + np.log(ratios, dtype=np.float32)[:, None]
    return Networks(copies.weights, [*copies.biases[:-1], intercepts])


def train_shrunk(
    start: Networks,
    train: Callable[[int], Networks],
    score: Callable[[Networks], Array],
    total_weight: float,
    pooling: float,
    stopping: EarlyStopping[Networks],
) -> tuple[Networks, Loop]:
    """Each state keeps the round of `train`, and the share of its change, that scores best.

    `score` gives each state's held-out log-likelihood [high-level state], on rows whose weights
    sum to `total_weight`. A state has few such rows, so the other states' count at `pooling`.
    """

    def pooled(own: Array) -> Array:
        return own + pooling * (own.sum() - own)

    kept, kept_scores = start, score(start)
    to_beat = pooled(kept_scores) + _ENTRY_COST
    stopping.offer(kept, -kept_scores.sum() / total_weight)
    for n_updates in stopping.rounds():
        trained = train(n_updates)
        for share in _SHARES:
            candidate = _between(start, trained, np.full(start.n_policies, share))
            scores = score(candidate)
            if not np.isfinite(scores).all():
                raise FloatingPointError("Training diverged. Lower method.learning_rate.")
            better = pooled(scores) > to_beat
            kept = _between(kept, candidate, better)
            kept_scores = np.where(better, scores, kept_scores)
            to_beat = np.maximum(to_beat, pooled(scores))
        stopping.offer(kept, -kept_scores.sum() / total_weight)
    return stopping.best, stopping.loop


def note_if_unseparated(loop: Loop, parts: str, diagnostics: Diagnostics) -> None:
    """Say so where no round of training the `parts` separately beat their start."""
    if np.argmin(loop.trace) == 0:
        diagnostics.note(
            f"Separate training predicted the held-out students no better, so the {parts} differ "
            "only in how much they favour each action."
        )


def _between(first: Networks, second: Networks, shares: Array) -> Networks:
    """The weights at `shares` [policy] of the way from `first` to `second`."""
    share = shares.astype(np.float32)[:, None, None]

    def blend(these: list[Array], those: list[Array]) -> list[Array]:
        return [(1 - share) * a + share * b for a, b in zip(these, those, strict=True)]

    return Networks(blend(first.weights, second.weights), blend(first.biases, second.biases))
