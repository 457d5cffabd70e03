"""A recurrent network on the student's states, actions and gaps: the mean of several copies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.methods.base import FitContext, Method
from halide_cli.policies.network import log_softmax
from halide_cli.policies.recurrent import Recurrent
from halide_cli.policies.recurrent_training import (
    RecurrentSettings,
    fit_recurrent,
    recurrent_tracker,
)
from halide_cli.policies.settings import Copies
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Demonstrations, Forecast, Memory, Predictor


@dataclass(frozen=True, eq=False)
class GruPredictor(Predictor):
    kind: ClassVar[str] = "gru"
    recurrent: Recurrent

    def start(self, n_students: int) -> Memory:
        return self.recurrent.start(n_students)

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        logits, memory = self.recurrent.advance(memory, states, gaps)
        return Forecast(np.exp(log_softmax(logits))), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return self.recurrent.observe(memory, actions)


@dataclass(frozen=True)
class Gru(Method, RecurrentSettings):
    copies: Copies

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data = demonstrations.trajectories
        parts = Parts.deal(data, context.rng, self.copies)
        tracker = recurrent_tracker(data, context.history)
        recurrent, _, context.diagnostics.loops["GRU"] = fit_recurrent(
            data, tracker, np.ones(data.n_rows), parts, self, context.rng, context.history
        )
        return GruPredictor(recurrent)
