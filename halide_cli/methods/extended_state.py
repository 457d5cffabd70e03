"""The state, extended by those features of the student's past that it does not hold already."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from halide_cli.data.history import Trace, Tracker, TrackerSettings
from halide_cli.policies.network import log_softmax
from halide_cli.trajectories import Array, Forecast, Memory, Predictor, Trajectories, follow


@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns are the state and then the tracker's features, which end in any `changes`.

    >>> data = Trajectories(np.array([4]), np.ones((4, 1)), np.array([0, 1, 0, 1]), np.ones(4), 2)
    >>> inputs, seen = Inputs.fit(data, None, TrackerSettings(("earlier",), lags=1, half_life=3))
    >>> inputs.tracker.names(["ask", "try"]), seen.shape
    (['last action = ask', 'last action = try'], (4, 3))
    """

    tracker: Tracker
    mean: Array  # [feature of the past]
    scale: Array  # [feature of the past]
    bounds: Array | None = None  # [2, input] the least and the most that an input may be

    @classmethod
    def fit(
        cls,
        data: Trajectories,
        history: Tracker | None,
        past: TrackerSettings,
        traces: tuple[Trace, ...] = (),
    ) -> tuple["Inputs", Array]:
        """The rule, and the inputs [row, input] that it gives in training.

        The states end in the features of `history`. They come standardised, and the added
        features join them, so that one penalty suits all.
        """
        wanted = Tracker.fit(past, data.n_actions, data.gaps)
        signals = [*wanted.signals, *(trace for trace in get_args(Trace) if trace in traces)]
        tracker = replace(wanted, signals=signals).beyond(history, data.states.shape[1])
        added = follow(tracker, data)
        inputs = cls(tracker, added.mean(axis=0), np.maximum(added.std(axis=0), 0.1))
        return inputs, inputs._join(data.states, added)

    def held_within(self, seen: Array) -> "Inputs":
        """Inputs that stay within the range of `seen` [row, input]."""
        return replace(self, bounds=np.array([seen.min(axis=0), seen.max(axis=0)]))

    def start(self, n_students: int) -> Memory:
        return self.tracker.start(n_students)

    def advance(self, memory: Memory, states: Array, gaps: Array) -> tuple[Array, Memory]:
        """The inputs [student, input] at a decision."""
        added, memory = self.tracker.advance(memory, states, gaps)
        return self._join(states, added), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return self.tracker.observe(memory, actions)

    def _join(self, states: Array, added: Array) -> Array:
        """In one precision in training and in use, or a value could change sides of a split."""
        scaled = (added - self.mean) / self.scale
        joined = np.concatenate([states, scaled], axis=1, dtype=np.float32)
        return joined if self.bounds is None else joined.clip(*self.bounds, out=joined)


@dataclass(frozen=True, eq=False)
class ClassifierPredictor(Predictor):
    """A predictor whose only memory is that of its inputs."""

    inputs: Inputs

    @abstractmethod
    def logits(self, inputs: Array) -> Array:
        """[row, input] -> [copy, row, action]. The copies' probabilities are averaged."""

    def start(self, n_students: int) -> Memory:
        return self.inputs.start(n_students)

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        inputs, memory = self.inputs.advance(memory, states, gaps)
        return Forecast(np.exp(log_softmax(self.logits(inputs))).mean(axis=0)), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return self.inputs.observe(memory, actions)
