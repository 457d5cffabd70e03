"""Stored hierarchies whose regulator read a step's reward in its assigned high-level state alone.

No method fits one any more: that reward jumps wherever the labels change, which holds even a wrong
cut in place. No reward table gives the same jumps when read in every state, so no migration can
stand in for this class.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.methods.hierarchy_predictor import HierarchyPredictor, high_level_episodes
from halide_cli.policies.mixture import Segments
from halide_cli.policies.network import log_softmax
from halide_cli.rewards.irl import Regulator
from halide_cli.segmentation.assignment import reward_factor
from halide_cli.trajectories import Array, Sequences


@dataclass(frozen=True, eq=False)
class AssignedStatePredictor(HierarchyPredictor):
    kind: ClassVar[str] = "hierarchy_assigned_state"

    def _reward_factors(
        self, data: Sequences, segments: Segments, log_likelihoods: Array, regulator: Regulator
    ) -> Array:
        """From r_t = sum_o P(o | q_t, x_t, a_t) R(q_t, o). [row]"""
        prior = self.mixture.strategy_given_state[segments.labels]
        posterior = np.exp(log_softmax(log_likelihoods + np.log(prior)))
        episodes = high_level_episodes(data, segments, log_likelihoods, self.mixture)
        rewards = regulator.step_rewards(episodes, data.owners, posterior)
        assigned = np.take_along_axis(rewards, segments.labels[:, None], axis=1)
        return reward_factor(assigned, regulator.sigma)
