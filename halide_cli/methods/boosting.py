"""One model of gradient-boosted trees on the state and the student's past actions."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from halide_cli.data.history import TrackerSettings
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.extended_state import Inputs
from halide_cli.methods.leafwise import TreesPredictor
from halide_cli.policies.tree_training import TreeSettings, fit_trees
from halide_cli.settings import Share
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import Demonstrations, Predictor


@dataclass(frozen=True, kw_only=True)
class Boosting(TreeSettings, Method):
    past: TrackerSettings
    holdout: Annotated[Share, Field(gt=0)]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, rng = demonstrations.trajectories, context.rng
        inputs, seen = Inputs.fit(data, context.history, self.past)
        _, held_out = hold_out(data, self.holdout, rng)
        trees, _, context.diagnostics.loops["boosting"] = fit_trees(
            seen, data.actions, data.n_actions, held_out, self, rng, np.ones(data.n_rows)
        )
        context.diagnostics.chosen["trees"] = len(trees.roots)
        return TreesPredictor(inputs, [trees])
