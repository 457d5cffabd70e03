"""HALIDE's Algorithm 1. THEMES, its ablations and EM-EDM are presets that leave parts out."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.diagnostics import Loop
from halide_cli.methods.base import FitContext
from halide_cli.methods.flat import Flat
from halide_cli.methods.hierarchy_predictor import (
    HierarchyPredictor,
    high_level_episodes,
    reward_factors,
)
from halide_cli.methods.selection import Size, choose_restart, start_mixture, start_segmentation
from halide_cli.policies.mixture import Segments
from halide_cli.rewards.irl import RegulatorSettings, fit_regulator
from halide_cli.segmentation.ticc import SegmentDims, TiccSettings
from halide_cli.settings import Count, Share
from halide_cli.trajectories import Demonstrations, Predictor


@dataclass(frozen=True, kw_only=True)
class EmEdm(Flat):
    """The mixture of strategies, with each trajectory as one segment."""

    n_strategies: Annotated[Size, Field(alias="O")]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        learner, single = self.fit_single_policy(demonstrations, context)
        segments = Segments.whole(demonstrations.trajectories)
        mixture = start_mixture(learner, single, segments, self.n_strategies, context.diagnostics)
        return HierarchyPredictor(mixture, segmenter=None)


@dataclass(frozen=True, kw_only=True)
class Hierarchy(Flat):
    n_states: Annotated[Size, Field(alias="Q")]
    window: Annotated[Size, Field(alias="omega")]
    segment_dims: SegmentDims
    ticc: TiccSettings
    # Presets leave out the keys of the parts that they lack.
    n_strategies: Annotated[Size | None, Field(alias="O")] = None
    restart: Share | Literal["auto"] = 0.0
    max_rounds: Annotated[Count, Field(alias="K")] = 1
    regulator: RegulatorSettings | None = None

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics = demonstrations.trajectories, context.diagnostics
        learner, single = self.fit_single_policy(demonstrations, context)
        ticc_rng, irl_rng = context.rng.spawn(2)
        ticc = start_segmentation(
            data, self.n_states, self.window, self.segment_dims, self.ticc, ticc_rng, diagnostics
        )

        # The first round, under a constant reward.
        segmenter, labels, diagnostics.loops["RMT-TICC"] = ticc.fit(np.ones(data.n_rows))
        segments = Segments.from_labels(data, labels, segmenter.n_states)
        mixture = start_mixture(learner, single, segments, self.n_strategies, diagnostics)
        model = HierarchyPredictor(mixture, segmenter, per_state=self.n_strategies is None)

        moved: list[float] = []
        while self.regulator and len(moved) + 1 < self.max_rounds:
            # Line 7: the reward regulator, from high-level states and strategies.
            scores = learner.log_likelihoods(mixture.networks)
            episodes = high_level_episodes(data, segments, scores, mixture)
            regulator, diagnostics.loops["EM-IRL"] = fit_regulator(
                episodes, mixture.strategy_given_state.shape, self.regulator, irl_rng
            )
            # Line 5: high-level states, under that reward.
            factors = reward_factors(data, segments, scores, mixture, regulator)
            segmenter, labels, diagnostics.loops["RMT-TICC, last round"] = ticc.fit(factors)
            moved.append(float(np.mean(ticc.survivors[labels] != segments.labels)))
            settled = moved[-1] <= self.ticc.tolerance and segmenter.n_states == segments.n_states
            segments = Segments.from_labels(data, labels, segmenter.n_states)
            # Line 6: strategies, on the new segments.
            if not settled:
                mixture, diagnostics.loops["EM-EDM, last round"] = learner.refine(mixture, segments)
            model = HierarchyPredictor(mixture, segmenter, regulator.keep(ticc.survivors))
            diagnostics.loops["outer loop"] = Loop(settled, "share of decisions relabelled", moved)
            if settled:
                break

        ticc.describe(diagnostics)
        if self.restart == "auto":
            return choose_restart(model, data, learner, diagnostics)
        return replace(model, restart=self.restart)
