"""Prediction with HALIDE+: a shared policy, strategies that depart from it, and fallbacks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.methods.extended_state import Inputs
from halide_cli.policies.ensemble import Ensemble
from halide_cli.policies.mixture import Segments, likelihoods_of, responsibilities
from halide_cli.policies.switching import Steps, Switching
from halide_cli.segmentation.segmenter import Segmenter
from halide_cli.trajectories import (
    Array,
    Forecast,
    Memory,
    Predictor,
    Structure,
    Trajectories,
    follow,
)

_FLOOR = 1e-12  # under a probability, before its logarithm is taken
_FALLBACKS = 3
_HABIT_ROWS = 3  # what overall habits count for, beside those that follow the last action
_FORGETTING = 0.01  # a step, so that an odd stretch does not decide the trust for good


def steps_of(
    belief: Array,
    continuing: Array,
    waits: Array,
    first: Array,
    shared: Array,
    features: Array,
) -> Steps:
    """What the strategies see, from the segmenter's forward pass. Arguments are [row, ...].

    `waits` are the gaps in units of the typical one.
    """
    changed = 1 - np.einsum("rq,rq->r", belief, continuing)
    cues = np.stack([np.ones(len(waits)), changed, np.log1p(waits)])
    return Steps(np.log(shared.T + _FLOOR), features.T, belief.T, cues, first)


@dataclass(frozen=True, eq=False)
class PlusPredictor(Predictor):
    kind: ClassVar[str] = "plus"
    inputs: Inputs
    ensemble: Ensemble
    segmenter: Segmenter
    switching: Switching
    contamination: float  # the prior chance that a student is unlike those of training

    @property
    def _prior_trust(self) -> Array:
        return np.array([1 - self.contamination] + [self.contamination / _FALLBACKS] * _FALLBACKS)

    def start(self, n_students: int) -> Memory:
        recurrent = self.ensemble.recurrent
        return {
            **self.inputs.start(n_students),
            "past_counts": np.zeros((n_students, self.inputs.tracker.n_actions)),  # for habits
            **(recurrent.start(n_students) if recurrent else {}),
            **self.segmenter.start(n_students),
            "strategy_belief": np.zeros((n_students, len(self.switching.sharpness))),
            "trust": np.tile(self._prior_trust, (n_students, 1)),
        }

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        first = memory["past_steps"][:, 0] == 0
        inputs, memory = self.inputs.advance(memory, states, gaps)
        recurrent = self.ensemble.recurrent
        logits, memory = recurrent.advance(memory, states, gaps) if recurrent else (None, memory)
        shared, additive, features = self._shared(inputs, logits)
        filtered, continuing = self.segmenter.advance(memory, states, gaps)
        state_belief = filtered["state_belief"]
        waits = gaps / self.segmenter.frame.time_scale
        steps = steps_of(state_belief, continuing, waits, first, shared, features)

        hazards, fresh = self.switching.redraws(steps)
        carried = memory["strategy_belief"]
        belief = carried + hazards[:, None] * (fresh.T - carried)
        policies = self._policies(shared, features)
        mixed = np.einsum("so,soa->sa", belief, policies)

        # The hierarchy, then its fallbacks: two softened policies, and the student's own habits.
        habits = memory["past_counts"] + 1
        if "sequels" in (tracker := self.inputs.tracker).signals:
            habits = tracker.sequels(memory) + _HABIT_ROWS * habits / habits.sum(1, keepdims=True)
        advice = np.stack([mixed, np.sqrt(mixed), np.sqrt(additive), habits], axis=1)
        advice /= advice.sum(axis=2, keepdims=True)
        probabilities = np.einsum("sk,ska->sa", memory["trust"], advice)
        pending = {"strategy_belief": belief, "policies": policies, "advice": advice}
        return Forecast(probabilities, state_belief, belief), memory | filtered | pending

    def observe(self, memory: Memory, actions: Array) -> Memory:
        memory = dict(memory)
        for name, evidence in [("strategy_belief", "policies"), ("trust", "advice")]:
            posterior = memory[name] * likelihoods_of(memory.pop(evidence), actions)
            memory[name] = posterior / posterior.sum(axis=1, keepdims=True)
        memory["trust"] += _FORGETTING * (self._prior_trust - memory["trust"])
        if recurrent := self.ensemble.recurrent:
            memory = recurrent.observe(memory, actions)
        return self.inputs.observe(memory, actions)

    def retrospective(self, trajectories: Trajectories) -> Array:
        """Segment each whole trajectory, and give each segment its likeliest policy (Eq. 4)."""
        policies = self.strategy_policies(trajectories)
        labels = self.segmenter.segment(trajectories)
        segments = Segments.from_labels(trajectories, labels, self.segmenter.n_states)
        shares = responsibilities(
            np.log(likelihoods_of(policies, trajectories.actions)),
            segments,
            self.switching.strategy_given_state().T[segments.states],
        )
        return policies[np.arange(trajectories.n_rows), shares.argmax(axis=1)[segments.owners]]

    def strategy_policies(self, trajectories: Trajectories) -> Array:
        recurrent = self.ensemble.recurrent
        logits = follow(recurrent, trajectories) if recurrent else None
        shared, _, features = self._shared(follow(self.inputs, trajectories), logits)
        return self._policies(shared, features)

    def structure(self) -> Structure:
        return Structure(self.switching.strategy_given_state().T)

    def _shared(self, inputs: Array, by_recurrent: Array | None) -> tuple[Array, Array, Array]:
        """The shared and the additive policy [row, action], and the features with slopes."""
        inputs = inputs.astype(float)
        shared, additive = self.ensemble.policies(inputs, by_recurrent)
        return shared, additive, inputs[:, : self.switching.slopes.shape[2]]

    def _policies(self, shared: Array, features: Array) -> Array:
        """[row, strategy, action]"""
        log_policies = self.switching.log_policies(np.log(shared.T + _FLOOR), features.T)
        return np.exp(log_policies).transpose(2, 0, 1)
