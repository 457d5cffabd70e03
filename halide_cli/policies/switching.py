"""Strategies as departures from one shared policy, trained on the causal likelihood.

At each step a student keeps their strategy, or draws a new one with a chance (the hazard) that
depends on the high-level state and the time gap. The product of the causal predictions is this
hidden Markov model's likelihood, so forward-backward gives the exact gradient of what is scored.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from halide_cli.diagnostics import Loop
from halide_cli.policies.network import log_softmax
from halide_cli.stats.hmm import hmm_smoother, in_step_order
from halide_cli.trajectories import Array, Sequences

_LONGEST = 100  # longer trajectories are cut for training, which keeps the loops short
_MAX_ITERATIONS = 100
_USUAL_HAZARD = np.array([-3.0, 1.0, 0.0])  # about 5% a step, and more when the state changes


@dataclass(frozen=True, eq=False)
class Steps:
    """What the strategies see of each decision. Rows come last, where NumPy is quickest."""

    shared: Array  # [action, row] the shared policy's log-probabilities
    features: Array  # [feature, row] that a strategy may depart on
    state_belief: Array  # [high-level state, row]
    cues: Array  # [cue, row] of a switch: 1, the chance of a new high-level state, log(1 + gap)
    first: Array  # [row] true at a student's first decision

    def take(self, rows: Array) -> "Steps":
        return Steps(*(values.take(rows, axis=-1) for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Switching:
    sharpness: Array  # [strategy] added to the shared policy's inverse temperature of 1
    intercepts: Array  # [strategy, action] added to the logits
    slopes: Array  # [strategy, action, feature]
    entry: Array  # [strategy, high-level state] logits of a newly drawn strategy
    hazard: Array  # [cue]

    @classmethod
    def initial(cls, steps: Steps, n_strategies: int, rng: np.random.Generator) -> "Switching":
        """Small random departures, since identical strategies are a saddle."""
        shape = (n_strategies, len(steps.shared), len(steps.features))
        return cls(
            sharpness=np.linspace(-0.1, 0.1, n_strategies),
            intercepts=rng.normal(0, 0.3, shape[:2]),
            slopes=rng.normal(0, 0.3 / np.sqrt(shape[2] + 1), shape),
            entry=rng.normal(0, 0.3, (n_strategies, len(steps.state_belief))),
            hazard=_USUAL_HAZARD,
        )

    def log_policies(self, shared: Array, features: Array) -> Array:
        """log pi_o(a | x, past), from arguments laid out as in Steps. [strategy, action, row]"""
        logits = self.slopes @ features + self.intercepts[..., None]
        logits += (1 + self.sharpness[:, None, None]) * shared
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


@dataclass(frozen=True)
class SwitchingPrior:
    """Precisions of independent Gaussians, centred on no departure."""

    slopes: float
    sharpness: float = 20.0
    intercepts: float = 6.0
    entry: float = 1.0
    hazard: float = 0.5

    def moments(self, model: Switching) -> tuple[Array, Array]:
        """The centre and the precision of each entry of `model.flat()`."""
        centre = replace(model.like(0 * model.flat()), hazard=_USUAL_HAZARD).flat()
        parts = [np.full(part.size, getattr(self, name)) for name, part in vars(model).items()]
        return centre, np.concatenate(parts)


class CausalLikelihood:
    """sum over students of weight * sum_t log P(a_t | states to t, actions before t)."""

    def __init__(self, steps: Steps, actions: Array, sequences: Sequences, weights: Array) -> None:
        """`actions` is [row] and `weights` is [student]."""
        starts = np.flatnonzero(sequences.steps % _LONGEST == 0)
        pieces = Sequences(np.diff(starts, append=sequences.n_rows))
        rows, self._edges = in_step_order(pieces)
        self._steps = replace(steps.take(rows), first=pieces.steps[rows] == 0)
        self._taken = np.eye(len(steps.shared)).take(actions[rows], axis=1)
        self.weights = weights[sequences.owners[rows]]

    def __call__(self, model: Switching) -> tuple[float, Switching]:
        """The log-likelihood, and its gradient by Fisher's identity."""
        steps = self._steps
        policies = np.exp(model.log_policies(steps.shared, steps.features))
        likelihoods = np.einsum("oar,ar->or", policies, self._taken) + 1e-30
        hazards, fresh = model.redraws(steps)
        smoothed = hmm_smoother(likelihoods, hazards, fresh, self._edges)

        at_logits = (self.weights * smoothed.posterior)[:, None] * (self._taken - policies)
        given = model.strategy_given_state()
        at_given = (self.weights * smoothed.redrawn / fresh) @ steps.state_belief.T
        at_hazard = self.weights * (smoothed.redrawn.sum(axis=0) - hazards)
        gradient = Switching(
            sharpness=np.einsum("oar,ar->o", at_logits, steps.shared),
            intercepts=at_logits.sum(axis=2),
            slopes=at_logits @ steps.features.T,
            entry=given * (at_given - (given * at_given).sum(axis=0)),
            hazard=steps.cues @ at_hazard,
        )
        return float(self.weights @ np.log(smoothed.evidence)), gradient


def fit_switching(
    likelihood: CausalLikelihood, prior: SwitchingPrior, start: Switching
) -> tuple[Switching, Loop]:
    """Maximise the likelihood times the prior, by L-BFGS."""
    centre, precision = prior.moments(start)
    total = likelihood.weights.sum()
    # Roughly each parameter's curvature, so that L-BFGS starts well scaled.
    scale = np.sqrt(precision / total + 0.02)
    trace: list[float] = []

    def loss(scaled: Array) -> tuple[float, Array]:
        offset = scaled / scale - centre
        fit, gradient = likelihood(start.like(scaled / scale))
        slope = (precision * offset - gradient.flat()) / total / scale
        return (precision @ offset**2 / 2 - fit) / total, slope

    found = minimize(
        loss,
        start.flat() * scale,
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: trace.append(float(intermediate_result.fun)),
        options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-5},
    )
    return start.like(found.x / scale), Loop(bool(found.success), "penalised log loss", trace)
