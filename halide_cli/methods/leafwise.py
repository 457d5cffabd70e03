"""LightGBM on the state and a rich summary of the student's past: the mean of several copies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.data.history import Trace, TrackerSettings
from halide_cli.diagnostics import Loop
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.extended_state import ClassifierPredictor, Inputs
from halide_cli.policies.settings import Copies
from halide_cli.policies.tree_training import TreeSettings, fit_trees
from halide_cli.policies.trees import Trees
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Demonstrations, Predictor


@dataclass(frozen=True, eq=False)
class TreesPredictor(ClassifierPredictor):
    kind: ClassVar[str] = "lightgbm"
    trees: list[Trees]  # one for each copy

    def logits(self, inputs: Array) -> Array:
        return np.array([trees.raw_scores(inputs) for trees in self.trees])


@dataclass(frozen=True, kw_only=True)
class LightGbm(TreeSettings, Method):
    past: TrackerSettings
    traces: tuple[Trace, ...]
    copies: Copies

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, rng = demonstrations.trajectories, context.rng
        inputs, seen = Inputs.fit(data, context.history, self.past, self.traces)
        parts, alike = Parts.deal(data, rng, self.copies), np.ones(data.n_rows)
        fits = [
            fit_trees(seen, data.actions, data.n_actions, parts.of_row == part, self, rng, alike)
            for part in range(parts.count)
        ]
        copies = [trees for trees, _, _ in fits]
        context.diagnostics.loops["boosting"] = Loop.longest(loop for _, _, loop in fits)
        context.diagnostics.chosen["trees"] = max(len(trees.roots) for trees in copies)
        return TreesPredictor(inputs, copies)
