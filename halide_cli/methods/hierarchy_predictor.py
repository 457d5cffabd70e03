"""Prediction with a fitted hierarchy: a filter over high-level states and strategies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.policies.mixture import Mixture, Segments, likelihoods_of, responsibilities
from halide_cli.policies.network import log_softmax
from halide_cli.rewards.irl import Episodes, Regulator
from halide_cli.segmentation.assignment import reward_factor
from halide_cli.segmentation.segmenter import Segmenter
from halide_cli.trajectories import (
    Array,
    Forecast,
    Memory,
    Predictor,
    Sequences,
    Structure,
    Trajectories,
)


def high_level_episodes(
    data: Sequences, segments: Segments, log_likelihoods: Array, mixture: Mixture
) -> Episodes:
    """Each segment as one step: its high-level state, and its likeliest strategy."""
    shares = responsibilities(log_likelihoods, segments, mixture.priors)
    return Episodes(data.owners[segments.starts], segments.states, shares.argmax(axis=1))


def reward_factors(
    data: Sequences,
    episodes: Episodes,
    log_likelihoods: Array,
    mixture: Mixture,
    regulator: Regulator,
) -> Array:
    """The regulator's part of Eq. 2's switch cost. [row, strategy] -> [row]

    The reward is read in every high-level state, so it jumps where the behaviour changes. Read in
    the row's assigned state, it would jump wherever the labels change, and hold a wrong cut there.
    """
    posterior = np.exp(log_softmax(log_likelihoods + np.log(mixture.priors)))
    return reward_factor(regulator.step_rewards(episodes, data.owners, posterior), regulator.sigma)


@dataclass(frozen=True, eq=False)
class HierarchyPredictor(Predictor):
    kind: ClassVar[str] = "hierarchy"
    mixture: Mixture
    segmenter: Segmenter | None  # None: each trajectory is one segment
    regulator: Regulator | None = None  # the one that the last segmentation used
    restart: float = 0.0  # chance per step of a new segment that the states do not show

    def start(self, n_students: int) -> Memory:
        given = self.mixture.strategy_given_state
        memory = self.segmenter.start(n_students) if self.segmenter else {}
        return memory | {"strategy_given_state": np.tile(given, (n_students, 1, 1))}

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        belief = memory["strategy_given_state"]  # [student, high-level state, strategy]
        state_belief = None
        if self.segmenter:
            memory, continuing = self.segmenter.advance(memory, states, gaps)
            state_belief = memory["state_belief"]
            kept = (1 - self.restart) * continuing[..., None]
            belief = kept * belief + (1 - kept) * self.mixture.strategy_given_state
        strategy_belief = (
            belief[:, 0] if state_belief is None else np.einsum("sq,sqo->so", state_belief, belief)
        )
        policies = self._policies(states)
        probabilities = np.einsum("so,soa->sa", strategy_belief, policies)
        forecast = Forecast(probabilities, state_belief, strategy_belief)
        return forecast, memory | {"strategy_given_state": belief, "policies": policies}

    def observe(self, memory: Memory, actions: Array) -> Memory:
        memory = dict(memory)
        likelihoods = likelihoods_of(memory.pop("policies"), actions)
        belief = memory["strategy_given_state"] * likelihoods[:, None]
        return memory | {"strategy_given_state": belief / belief.sum(axis=2, keepdims=True)}

    def retrospective(self, trajectories: Trajectories) -> Array:
        """Segment each whole trajectory, and give each segment its likeliest policy (Eq. 4)."""
        policies = self.strategy_policies(trajectories)
        log_likelihoods = np.log(likelihoods_of(policies, trajectories.actions))
        segments = self.regulated_segments(trajectories, log_likelihoods)
        episodes = high_level_episodes(trajectories, segments, log_likelihoods, self.mixture)
        return policies[np.arange(trajectories.n_rows), episodes.strategies[segments.owners]]

    def regulated_segments(self, data: Trajectories, log_likelihoods: Array) -> Segments:
        """Eq. 2's segments, with hindsight. `log_likelihoods` is [row, strategy]."""
        segments = self._segments(data)
        if not self.regulator:
            return segments
        factors = self._reward_factors(data, segments, log_likelihoods, self.regulator)
        return self._segments(data, factors)

    def strategy_policies(self, trajectories: Trajectories) -> Array:
        return self._policies(trajectories.states)

    def structure(self) -> Structure:
        regulator = self.regulator
        return Structure(
            self.mixture.strategy_given_state if self.segmenter else None,
            regulator.transitions if regulator else None,
            np.tensordot(regulator.shares, regulator.rewards, 1) if regulator else None,
        )

    def _reward_factors(
        self, data: Sequences, segments: Segments, log_likelihoods: Array, regulator: Regulator
    ) -> Array:
        episodes = high_level_episodes(data, segments, log_likelihoods, self.mixture)
        return reward_factors(data, episodes, log_likelihoods, self.mixture, regulator)

    def _policies(self, states: Array) -> Array:
        return np.exp(self.mixture.networks.log_probabilities(states.astype(float)))

    def _segments(self, data: Trajectories, factors: Array | None = None) -> Segments:
        if not self.segmenter:
            return Segments.whole(data)
        labels = self.segmenter.segment(data, factors)
        return Segments.from_labels(data, labels, self.segmenter.n_states)
