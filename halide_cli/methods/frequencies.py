"""The two references that ignore the state: the commonest action, and the previous one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.methods.base import FitContext, Method
from halide_cli.trajectories import (
    UNKNOWN_ACTION,
    Array,
    Demonstrations,
    Forecast,
    Memory,
    Predictor,
)


@dataclass(frozen=True, eq=False)
class TablePredictor(Predictor):
    kind: ClassVar[str] = "table"
    table: Array  # [previous action, action]; UNKNOWN_ACTION, which is -1, finds the last row

    def start(self, n_students: int) -> Memory:
        return {"previous": np.full(n_students, UNKNOWN_ACTION)}

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        return Forecast(self.table[memory["previous"]]), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return {"previous": actions}


@dataclass(frozen=True)
class Majority(Method):
    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        shares = _shares(demonstrations)
        return TablePredictor(np.tile(shares, (len(shares) + 1, 1)))


@dataclass(frozen=True)
class RepeatLast(Method):
    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, shares = demonstrations.trajectories, _shares(demonstrations)
        if data.n_actions == 1:
            return TablePredictor(np.ones((2, 1)))
        repeats = (data.actions == np.roll(data.actions, 1))[data.steps > 0]
        others = shares * (1 - np.eye(data.n_actions))
        others /= others.sum(axis=1, keepdims=True)
        # Even where students rarely repeat themselves, the previous action stays the likeliest.
        rival = others.max(axis=1, keepdims=True)
        stay = np.maximum((repeats.sum() + 1) / (len(repeats) + 2), rival / (1 + rival) + 1e-3)
        table = stay * np.eye(data.n_actions) + (1 - stay) * others
        return TablePredictor(np.vstack([table, shares]))


def _shares(demonstrations: Demonstrations) -> Array:
    """Each action's share, with one added to every count. [action]"""
    data = demonstrations.trajectories
    counts = np.bincount(data.actions, minlength=data.n_actions) + 1.0
    return counts / counts.sum()
