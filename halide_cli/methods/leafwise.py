"""LightGBM on the state and a rich summary of the student's past: the mean of several copies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.data.history import TrackerSettings
from halide_cli.data.traces import Trace
from halide_cli.diagnostics import Loop
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.extended_state import Inputs
from halide_cli.policies.leafwise import LeafwiseSettings, fit_leafwise
from halide_cli.policies.network import log_softmax
from halide_cli.policies.settings import Copies
from halide_cli.policies.trees import Trees
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Demonstrations, Forecast, Memory, Predictor


@dataclass(frozen=True, eq=False)
class LightGbmPredictor(Predictor):
    kind: ClassVar[str] = "lightgbm"
    inputs: Inputs
    trees: list[Trees]  # one for each copy

    def start(self, n_students: int) -> Memory:
        return self.inputs.start(n_students)

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        inputs, memory = self.inputs.advance(memory, states, gaps)
        logits = np.array([trees.raw_scores(inputs) for trees in self.trees])
        return Forecast(np.exp(log_softmax(logits)).mean(axis=0)), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return self.inputs.observe(memory, actions)


@dataclass(frozen=True, kw_only=True)
class LightGbm(LeafwiseSettings, Method):
    past: TrackerSettings
    traces: tuple[Trace, ...]
    copies: Copies

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, rng = demonstrations.trajectories, context.rng
        inputs, seen = Inputs.fit(self.past, self.traces, data)
        parts, alike = Parts.deal(data, rng, self.copies), np.ones(data.n_rows)
        fits = [
            fit_leafwise(seen, data.actions, data.n_actions, parts.of_row == part, self, rng, alike)
            for part in range(parts.count)
        ]
        copies = [trees for trees, _, _ in fits]
        context.diagnostics.loops["boosting"] = Loop.longest(loop for _, _, loop in fits)
        context.diagnostics.chosen["trees"] = max(len(trees.roots) for trees in copies)
        return LightGbmPredictor(inputs, copies)
