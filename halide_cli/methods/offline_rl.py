"""Two standard ways to learn from logged rewards: discrete CQL and advantage-weighted cloning."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.flat import FlatPredictor
from halide_cli.methods.gp_dqn import softmax_policy
from halide_cli.policies.dqn import DqnSettings, fit_q
from halide_cli.policies.mixture import PolicyLearner
from halide_cli.policies.settings import PolicySettings
from halide_cli.rewards.returns import final_rewards
from halide_cli.settings import NonNegative, Positive
from halide_cli.stats.ridge import CrossFit, standardised
from halide_cli.stats.splits import Parts, hold_out
from halide_cli.trajectories import Array, Demonstrations, Predictor


@dataclass(frozen=True, eq=False)
class TeachingPredictor(FlatPredictor):
    kind: ClassVar[str] = "teaching"
    teaches: ClassVar[bool] = True  # its probabilities are offers, not predictions of students


@dataclass(frozen=True)
class Cql(Method, DqnSettings):
    """Conservative Q-learning (Kumar, Zhou, Tucker and Levine, 2020), for discrete actions."""

    conservatism: NonNegative
    temperature: Positive

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, rewards = demonstrations.trajectories, final_rewards(demonstrations)
        fitted, held_out = hold_out(data, self.holdout, context.rng)
        values, context.diagnostics.loops["Q-learning"] = fit_q(
            data, rewards, fitted, held_out, self, context.rng, context.device, self.conservatism
        )
        counts = np.bincount(data.actions[fitted], minlength=data.n_actions)
        return TeachingPredictor(softmax_policy(values, self.temperature, counts))


@dataclass(frozen=True)
class AdvantageWeighted(Method, PolicySettings):
    """Advantage-weighted regression (Peng, Kumar, Zhang and Levine, 2019), in one offline round."""

    temperature: Positive
    max_weight: Positive

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        """Cloning with weights min(exp(A / temperature), max_weight)."""
        exponents = _advantages(demonstrations, context.rng) / self.temperature
        weights = np.exp(np.minimum(exponents, np.log(self.max_weight)))
        learner = PolicyLearner(
            demonstrations.trajectories, weights, self, context.rng, context.device, context.cache
        )
        networks, context.diagnostics.loops["single policy"] = learner.fit_one()
        return TeachingPredictor(networks)


def _advantages(shown: Demonstrations, rng: np.random.Generator) -> Array:
    """A = the return less V(x), with V a cross-fitted ridge regression; mean square 1. [row]"""
    data = shown.trajectories
    returns = np.add.reduceat(final_rewards(shown), data.starts)[data.owners]
    states = np.hstack([data.states, standardised(data.steps[:, None])])
    surplus = CrossFit.of(states, Parts.deal(data, rng)).residuals(returns)
    return surplus / max(surplus.std(), 1e-9)
