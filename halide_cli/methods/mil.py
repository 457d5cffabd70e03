"""Multi-modal imitation learning (THEMES 3.2.3), offline, with intentions filtered causally."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.methods.base import FitContext, Method
from halide_cli.policies.mixture import likelihoods_of
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.policies.settings import NetworkSettings
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.settings import Count, NonNegative
from halide_cli.stats.hmm import hmm_filter, in_step_order
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import (
    Array,
    Demonstrations,
    Forecast,
    Memory,
    Predictor,
    Sequences,
    Trajectories,
)

_PERSISTENCES = np.array([0.0, 0.2, 0.4, 0.6, 0.75, 0.85, 0.92, 0.97, 0.995])
_TINY = 1e-30  # keeps a belief defined after an action that no intention expected


def next_belief(belief: Array, likelihoods: Array, persistence: float) -> Array:
    """Bayes' rule, then a uniform redraw with chance 1 - persistence. [student, intention]

    >>> next_belief(np.array([[0.5, 0.5]]), np.array([[0.9, 0.1]]), 0.5).round(2).tolist()
    [[0.7, 0.3]]
    """
    posterior = belief * likelihoods + _TINY
    posterior /= posterior.sum(axis=-1, keepdims=True)
    return persistence * posterior + (1 - persistence) / belief.shape[-1]


def filtered_losses(likelihoods: Array, sequences: Sequences, persistences: Array) -> Array:
    """The causal log loss for each persistence, from pi(a_t | x_t, i) [row, intention].

    >>> likelihoods, student = np.array([[0.9, 0.1]] * 2), Sequences(np.array([2]))
    >>> losses = filtered_losses(likelihoods, student, np.array([0.0, 1.0]))
    >>> np.exp(-2 * losses).round(2).tolist()  # the likelihood of both rows
    [0.25, 0.41]
    """
    rows, edges = in_step_order(sequences)
    ordered = likelihoods[rows].T + _TINY
    uniform = np.full_like(ordered, 1 / len(ordered))
    passes = (hmm_filter(ordered, np.full(len(rows), 1 - p), uniform, edges) for p in persistences)
    return np.array([-np.log(filtered.evidence).mean() for filtered in passes])


@dataclass(frozen=True, eq=False)
class MilPredictor(Predictor):
    kind: ClassVar[str] = "mil"
    network: Networks
    n_intentions: int
    persistence: float  # the chance that an intention carries over to the next decision

    def start(self, n_students: int) -> Memory:
        return {"belief": np.full((n_students, self.n_intentions), 1 / self.n_intentions)}

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        belief, policies = memory["belief"], self._policies(states.astype(float))
        forecast = Forecast(np.einsum("si,sia->sa", belief, policies), strategy_belief=belief)
        return forecast, {"belief": belief, "policies": policies}

    def observe(self, memory: Memory, actions: Array) -> Memory:
        likelihoods = likelihoods_of(memory["policies"], actions)
        return {"belief": next_belief(memory["belief"], likelihoods, self.persistence)}

    def retrospective(self, trajectories: Trajectories) -> Array:
        """Each student's one intention is that which best explains all their actions."""
        policies = self.strategy_policies(trajectories)
        likelihoods = likelihoods_of(policies, trajectories.actions)
        evidence = np.add.reduceat(np.log(likelihoods + _TINY), trajectories.starts)
        return policies[np.arange(len(policies)), evidence.argmax(axis=1)[trajectories.owners]]

    def strategy_policies(self, trajectories: Trajectories) -> Array:
        return self._policies(trajectories.states)

    def _policies(self, states: Array) -> Array:
        """pi(a | x, i). [row, intention, action]"""
        logits = self.network.logits(states).reshape(len(states), self.n_intentions, -1)
        return np.exp(log_softmax(logits.astype(float)))


@dataclass(frozen=True)
class Mil(Method, NetworkSettings):
    intentions: Count
    information_weight: NonNegative

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        from halide_cli.policies.adversarial import MilTrainer  # torch is slow to import

        data = demonstrations.trajectories
        fitted, held_out = hold_out(data, self.holdout, context.rng)
        rows, held = np.flatnonzero(fitted), data.select(held_out[data.starts])
        trainer = MilTrainer(
            data, self.intentions, self.information_weight, self, context.rng, context.device
        )
        stopping = EarlyStopping[MilPredictor](self, data.n_rows)
        for n_updates in stopping.rounds():
            network = trainer.train(rows, n_updates)
            policies = MilPredictor(network, self.intentions, 0.0).strategy_policies(held)
            losses = filtered_losses(likelihoods_of(policies, held.actions), held, _PERSISTENCES)
            persistence = float(_PERSISTENCES[losses.argmin()])
            stopping.offer(MilPredictor(network, self.intentions, persistence), losses.min())
        context.diagnostics.loops["adversarial training"] = stopping.loop
        context.diagnostics.chosen["persistence"] = stopping.best.persistence
        return stopping.best
