"""THEMES0, the paper's ablation: high-level states by MT-TICC, and one EDM policy for each."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.data.quality import decision_weights
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.hierarchy_predictor import HierarchyPredictor
from halide_cli.methods.sizing import SegmentationSettings
from halide_cli.policies.mixture import PolicyLearner, likelihoods_of
from halide_cli.policies.per_state import ShrinkageSettings, note_if_unseparated
from halide_cli.policies.settings import WeightedSettings
from halide_cli.trajectories import Array, Demonstrations, Predictor, Trajectories


@dataclass(frozen=True, eq=False)
class PerStatePredictor(HierarchyPredictor):
    """A hierarchy whose strategies are its high-level states."""

    kind: ClassVar[str] = "per_state"

    def retrospective(self, trajectories: Trajectories) -> Array:
        """Segment each whole trajectory. The high-level state alone picks the policy."""
        policies = self.strategy_policies(trajectories)
        log_likelihoods = np.log(likelihoods_of(policies, trajectories.actions))
        labels = self.regulated_segments(trajectories, log_likelihoods).labels
        return policies[np.arange(trajectories.n_rows), labels]


@dataclass(frozen=True, kw_only=True)
class Themes0(Method, WeightedSettings, SegmentationSettings):
    shrinkage: ShrinkageSettings

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics = demonstrations.trajectories, context.diagnostics
        loops = diagnostics.loops
        weights = decision_weights(demonstrations.quality, self.alpha or 0.0)  # Eq. 1
        edm = PolicyLearner(data, weights, self, context.rng, context.device, context.cache)
        single, loops["single policy"] = edm.fit_one()

        ticc_rng, _ = context.rng.spawn(2)  # as in Algorithm 1, so both find the same states
        ticc = self.start_ticc(data, ticc_rng, context)
        segmenter, _, loops["RMT-TICC"] = ticc.fit(np.ones(data.n_rows))

        # By the forward pass: Viterbi has seen the next state, which can give the action away.
        beliefs = segmenter.beliefs(data)
        mixture, loops["policy per state"] = edm.fit_per_state(single, beliefs, self.shrinkage)
        note_if_unseparated(loops["policy per state"], "high-level states", diagnostics)
        ticc.describe(diagnostics)
        return PerStatePredictor(mixture, segmenter)
