"""Strategies as departures from one shared policy, trained on the causal likelihood.

At each step a student keeps their strategy, or draws a new one with a chance (the hazard) that
depends on the high-level state and the time gap. The product of the causal predictions is this
hidden Markov model's likelihood, so forward-backward gives the exact gradient of what is scored.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from halide_cli.diagnostics import Loop
from halide_cli.policies.network import log_softmax
from halide_cli.trajectories import Array, Sequences

_LONGEST = 100  # longer trajectories are cut for training, which keeps the loops short


@dataclass(frozen=True, eq=False)
class Steps:
    """What the strategies see of each decision. Rows come last, where NumPy is quickest."""

    shared: Array  # [action, row] the shared policy's log-probabilities
    features: Array  # [feature, row] that a strategy may depart on
    state_belief: Array  # [high-level state, row]
    cues: Array  # [cue, row] of a switch: 1, the chance of a new high-level state, log(1 + gap)
    first: Array  # [row] true at a student's first decision

    def take(self, rows: Array) -> "Steps":
        return Steps(*(values[..., rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Switching:
    sharpness: Array  # [strategy] added to the shared policy's inverse temperature of 1
    leanings: Array  # [strategy, action] added to the logits
    slopes: Array  # [strategy, action, feature]
    entry: Array  # [strategy, high-level state] logits of a newly drawn strategy
    hazard: Array  # [cue]

    def log_policies(self, steps: Steps) -> Array:
        """log pi_o(a | x, past). [strategy, action, row]"""
        logits = self.slopes @ steps.features + self.leanings[..., None]
        logits += (1 + self.sharpness[:, None, None]) * steps.shared
        return log_softmax(logits, axis=1)

    def strategy_given_state(self) -> Array:
        """[strategy, high-level state]"""
        return np.exp(log_softmax(self.entry, axis=0))

    def redraws(self, steps: Steps) -> tuple[Array, Array]:
        """The hazard [row], and what a new strategy is drawn from [strategy, row]."""
        hazards = np.where(steps.first, 1.0, expit(self.hazard @ steps.cues))
        return hazards, self.strategy_given_state() @ steps.state_belief

    def flat(self) -> Array:
        return np.concatenate([part.ravel() for part in vars(self).values()])

    def like(self, flat: Array) -> "Switching":
        """The parameters in `flat`, in this one's shapes."""
        parts = list(vars(self).values())
        pieces = np.split(flat, np.cumsum([part.size for part in parts])[:-1])
        return Switching(*(a.reshape(b.shape) for a, b in zip(pieces, parts, strict=True)))


class CausalLikelihood:
    """sum over students of weight * sum_t log P(a_t | states to t, actions before t)."""

    def __init__(self, steps: Steps, actions: Array, sequences: Sequences, weights: Array) -> None:
        starts = np.flatnonzero(sequences.steps % _LONGEST == 0)
        pieces = Sequences(np.diff(starts, append=sequences.n_rows))
        by_step = list(pieces.by_step())
        rows = np.concatenate(by_step)
        bounds = np.cumsum([0, *map(len, by_step)])
        # In this order, each step is one slice, and its students lead the slice before it.
        self._slices = [slice(*pair) for pair in pairwise(bounds)]
        ordered = steps.take(rows)
        self._steps = Steps(*list(vars(ordered).values())[:-1], pieces.steps[rows] == 0)
        self._taken = np.eye(len(steps.shared))[:, actions[rows]]
        self.weights = weights[sequences.owners[rows]]

    def __call__(self, model: Switching) -> tuple[float, Switching]:
        """The log-likelihood and its gradient."""
        steps = self._steps
        policies = np.exp(model.log_policies(steps))
        likelihoods = np.einsum("oar,ar->or", policies, self._taken) + 1e-30
        hazards, fresh = model.redraws(steps)

        carried, beliefs = np.zeros_like(fresh), np.empty_like(fresh)
        posterior = fresh
        for now in self._slices:
            carried[:, now] = posterior[:, : now.stop - now.start]
            beliefs[:, now] = carried[:, now] + hazards[now] * (fresh[:, now] - carried[:, now])
            posterior = beliefs[:, now] * likelihoods[:, now]
            posterior /= posterior.sum(axis=0)
        predicted = (beliefs * likelihoods).sum(axis=0)

        at_belief = likelihoods / predicted
        for before, now in reversed(list(pairwise(self._slices))):
            later = at_belief[:, now]
            backward = later + hazards[now] * ((fresh[:, now] * later).sum(axis=0) - later)
            at_belief[:, before][:, : later.shape[1]] *= backward
        at_belief *= self.weights

        at_logits = (beliefs * at_belief)[:, None] * (self._taken - policies)
        given = model.strategy_given_state()
        at_given = (hazards * at_belief) @ steps.state_belief.T
        at_hazard = ((fresh - carried) * at_belief).sum(axis=0) * hazards * (1 - hazards)
        gradient = Switching(
            sharpness=np.einsum("oar,ar->o", at_logits, steps.shared),
            leanings=at_logits.sum(axis=2),
            slopes=at_logits @ steps.features.T,
            entry=given * (at_given - (given * at_given).sum(axis=0)),
            hazard=steps.cues @ at_hazard,
        )
        return float(self.weights @ np.log(predicted)), gradient


def fit_switching(
    likelihood: CausalLikelihood,
    start: Switching,
    centre: Switching,
    precision: Switching,
    max_iterations: int,
) -> tuple[Switching, Loop]:
    """Maximise the likelihood under independent Gaussian priors, by L-BFGS."""
    total, mean, tightness = likelihood.weights.sum(), centre.flat(), precision.flat()
    # Roughly each parameter's curvature, so that L-BFGS starts well scaled.
    scale = np.sqrt(tightness / total + 0.02)
    trace: list[float] = []

    def loss(scaled: Array) -> tuple[float, Array]:
        offset = scaled / scale - mean
        fit, gradient = likelihood(start.like(scaled / scale))
        slope = (tightness * offset - gradient.flat()) / total / scale
        return (tightness @ offset**2 / 2 - fit) / total, slope

    found = minimize(
        loss,
        start.flat() * scale,
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: trace.append(float(intermediate_result.fun)),
        options={"maxiter": max_iterations, "ftol": 2e-6},
    )
    return start.like(found.x / scale), Loop(bool(found.success), "penalised log loss", trace)
