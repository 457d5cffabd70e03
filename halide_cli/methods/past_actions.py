"""What the classifier references share: a state extended by the student's past actions."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from halide_cli.data.history import Tracker, TrackerSettings
from halide_cli.methods.base import Method
from halide_cli.policies.network import log_softmax
from halide_cli.settings import Share
from halide_cli.trajectories import Array, Forecast, Memory, Predictor, Trajectories


@dataclass(frozen=True, eq=False)
class ClassifierPredictor(Predictor):
    tracker: Tracker

    @abstractmethod
    def logits(self, inputs: Array) -> Array:
        """[row, feature + history feature] -> [row, action]"""

    def start(self, n_students: int) -> Memory:
        return self.tracker.start(n_students)

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        past, memory = self.tracker.advance(memory, gaps)
        return Forecast(np.exp(log_softmax(self.logits(_join(states, past))))), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return self.tracker.observe(memory, actions)


@dataclass(frozen=True)
class Classifier(Method):
    past: TrackerSettings
    holdout: Annotated[Share, Field(gt=0)]

    def design(self, data: Trajectories) -> tuple[Tracker, Array]:
        """A tracker, and the inputs [row, feature + history feature] that it gives in training."""
        tracker = Tracker.fit(self.past, data.n_actions, data.gaps)
        return tracker, _join(data.states, tracker.replay(data, data.actions, data.gaps))


def _join(states: Array, past: Array) -> Array:
    # One precision in training and in use, or a share such as 1/3 could change sides of a split.
    return np.concatenate([states, past], axis=1, dtype=np.float32)
