"""Gradient-boosted trees on the state and the student's past actions."""

from dataclasses import dataclass
from typing import ClassVar

from halide_cli.methods.base import FitContext
from halide_cli.methods.past_actions import Classifier, ClassifierPredictor
from halide_cli.policies.trees import Trees, TreeSettings, fit_trees
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import Array, Demonstrations, Predictor


@dataclass(frozen=True, eq=False)
class BoostingPredictor(ClassifierPredictor):
    kind: ClassVar[str] = "boosting"
    trees: Trees

    def logits(self, inputs: Array) -> Array:
        return self.trees.raw_scores(inputs)


@dataclass(frozen=True)
class Boosting(Classifier, TreeSettings):
    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data = demonstrations.trajectories
        tracker, inputs = self.design(data)
        _, held_out = hold_out(data, self.holdout, context.rng)
        trees, loop = fit_trees(inputs, data.actions, data.n_actions, held_out, self, context.rng)
        context.diagnostics.loops["boosting"] = loop
        context.diagnostics.chosen["trees"] = len(trees.roots)
        return BoostingPredictor(tracker, trees)
