"""The default `dataset.history` and scaling, for simulators that deal in arrays."""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.data.encoding import CLIP
from halide_cli.data.history import HistorySettings, Tracker
from halide_cli.methods.base import FitContext
from halide_cli.settings import build, read_preset
from halide_cli.trajectories import follow


@dataclass(frozen=True)
class Encoded:
    """Follows raw features with a predictor that was fitted on encoded states."""

    tracker: Tracker
    mean: np.ndarray
    scale: np.ndarray
    predictor: object = None

    @classmethod
    def of(cls, shown):
        """The encoding, still without a predictor, and the log as a method would see it."""
        data = shown.trajectories
        settings = build(HistorySettings, read_preset("dataset", "table")["history"], "")
        tracker = Tracker.fit(settings, data.n_actions, data.gaps)
        raw = np.hstack([data.states, follow(tracker, data)])
        encoded = cls(tracker, raw.mean(axis=0), np.where(raw.std(axis=0), raw.std(axis=0), np.inf))
        return encoded, replace(shown, trajectories=replace(data, states=encoded._scaled(raw)))

    @classmethod
    def fit(cls, method, shown):
        encoded, shown = cls.of(shown)
        context = FitContext(np.random.default_rng(0), history=encoded.tracker)
        return replace(encoded, predictor=method.fit(shown, context))

    def start(self, n_students):
        return _joined(self.tracker.start(n_students), self.predictor.start(n_students))

    def predict(self, memory, states, gaps):
        own, inner = _parted(memory)
        past, own = self.tracker.advance(own, states, gaps)
        states = self._scaled(np.hstack([states, past]))
        forecast, inner = self.predictor.predict(inner, states, gaps)
        return forecast, _joined(own, inner)

    def observe(self, memory, actions):
        own, inner = _parted(memory)
        return _joined(self.tracker.observe(own, actions), self.predictor.observe(inner, actions))

    def _scaled(self, raw):
        return np.clip((raw - self.mean) / self.scale, -CLIP, CLIP).astype(np.float32)


def _joined(own, inner):
    return {("own", name): values for name, values in own.items()} | {
        ("inner", name): values for name, values in inner.items()
    }


def _parted(memory):
    return [
        {name: values for (whose, name), values in memory.items() if whose == part}
        for part in ("own", "inner")
    ]
