"""HALIDE's Algorithm 1. THEMES is the preset without weights, and THEMES1 its first round."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.data.quality import decision_weights
from halide_cli.diagnostics import Loop
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.hierarchy_predictor import (
    HierarchyPredictor,
    high_level_episodes,
    reward_factors,
)
from halide_cli.methods.sizing import SegmentationSettings, Size, start_mixture, with_restart
from halide_cli.policies.mixture import PolicyLearner, Segments
from halide_cli.policies.settings import WeightedSettings
from halide_cli.rewards.irl import RegulatorSettings, fit_regulator
from halide_cli.settings import Count, Share
from halide_cli.trajectories import Demonstrations, Predictor


@dataclass(frozen=True, kw_only=True)
class Hierarchy(Method, WeightedSettings, SegmentationSettings):
    """High-level states, strategies and a reward regulator, each fitted in turn.

    >>> from halide_cli.methods.base import load_method
    >>> halide = load_method("halide", {"Q": 4})
    >>> halide.n_states, halide.n_strategies, halide.max_rounds
    (4, 3, 10)
    """

    n_strategies: Annotated[Size, Field(alias="O")]
    restart: Share | Literal["auto"]
    # THEMES1 has neither of these keys.
    max_rounds: Annotated[Count, Field(alias="K")] = 1
    regulator: RegulatorSettings | None = None

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics = demonstrations.trajectories, context.diagnostics
        loops = diagnostics.loops

        # Line 1: each decision's quality becomes its weight (Eq. 1).
        weights = decision_weights(demonstrations.quality, self.alpha or 0.0)
        em_edm = PolicyLearner(data, weights, self, context.rng, context.device, context.cache)

        # Line 3: a constant reward. Strategies start from one policy, and states from k-means.
        regulator, factors = None, np.ones(data.n_rows)
        single, loops["single policy"] = em_edm.fit_one()
        ticc_rng, irl_rng = context.rng.spawn(2)
        ticc = self.start_ticc(data, ticc_rng, context)

        segments, moved, settled = Segments.whole(data), [], False
        for k in range(self.max_rounds):
            # Line 5: high-level states and segments, by RMT-TICC under the reward (Eq. 2).
            segmenter, labels, loop = ticc.fit(factors)
            loops["RMT-TICC, last round" if k else "RMT-TICC"] = loop
            before, segments = segments, Segments.from_labels(data, labels, segmenter.n_states)
            if k:
                moved.append(float(np.mean(ticc.survivors[labels] != before.labels)))
                settled = moved[-1] <= self.ticc.tolerance and segments.n_states == before.n_states
            if settled:
                break

            # Line 6: strategies, by weighted EM-EDM on those segments (Eqs. 4 and 5).
            if k == 0:
                mixture = start_mixture(em_edm, single, segments, self.n_strategies, diagnostics)
            else:
                mixture, loops["EM-EDM, last round"] = em_edm.refine(mixture, segments)
            if k + 1 == self.max_rounds or not self.regulator:
                break  # no segmentation would use another reward

            # Line 7: the reward regulator, by EM-IRL on high-level states and strategies.
            log_likelihoods = em_edm.log_likelihoods(mixture.networks)
            episodes = high_level_episodes(data, segments, log_likelihoods, mixture)
            regulator, loops["EM-IRL"] = fit_regulator(
                episodes, mixture.strategy_given_state.shape, self.regulator, irl_rng
            )
            factors = reward_factors(data, episodes, log_likelihoods, mixture, regulator)

        # Line 10: the strategies, with what a new student needs to choose among them.
        if regulator:
            loops["outer loop"] = Loop(settled, "share of decisions relabelled", moved)
            regulator = regulator.keep(ticc.survivors)
        ticc.describe(diagnostics)
        model = HierarchyPredictor(mixture, segmenter, regulator)
        return with_restart(model, self.restart, data, em_edm, diagnostics)


@dataclass(frozen=True, kw_only=True)
class EmEdm(Method, WeightedSettings):
    """Line 6 alone: the mixture of strategies, with each trajectory as one segment."""

    n_strategies: Annotated[Size, Field(alias="O")]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics = demonstrations.trajectories, context.diagnostics
        weights = decision_weights(demonstrations.quality, self.alpha or 0.0)  # Eq. 1
        em_edm = PolicyLearner(data, weights, self, context.rng, context.device, context.cache)
        single, diagnostics.loops["single policy"] = em_edm.fit_one()
        segments = Segments.whole(data)
        mixture = start_mixture(em_edm, single, segments, self.n_strategies, diagnostics)
        return HierarchyPredictor(mixture, segmenter=None)
