"""Training GRUs by AdamW, each copy stopping early on its own part of the students."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import numpy as np
from pydantic import Field

from halide_cli.data.history import Tracker, unit_of_time
from halide_cli.diagnostics import Loop
from halide_cli.policies.adamw import AdamW
from halide_cli.policies.network import log_softmax
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.recurrent import Grus, Recurrent
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.settings import Count, NonNegative, Positive, Settings, Share
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Sequences, Trajectories, follow

_BETA2 = 0.99
_LEARNS_ITS_OWN = 5000  # rows. With fewer, summaries of the past help a GRU, and then they hurt


@dataclass(frozen=True)
class RecurrentSettings(Settings):
    units: Annotated[Count, Field(le=1024)]
    lanes: Count
    window: Count
    learning_rate: Annotated[Positive, Field(le=1)]
    weight_decay: NonNegative
    averaging: Share
    max_updates: Count
    patience: Count

    @property
    def batch_size(self) -> int:
        return self.lanes * self.window


def recurrent_tracker(
    data: Trajectories, history: Tracker | None, *, changes: bool = False
) -> Tracker:
    """A GRU makes its own summary of the past, so it is told the latest step alone."""
    signals = ["earlier", "gap", "changes"] if changes else ["earlier", "gap"]
    wanted = Tracker(data.n_actions, 0, signals, 1, 1.0, unit_of_time(data.gaps))
    return wanted.beyond(history, data.states.shape[1])


def _summaries(data: Trajectories, history: Tracker | None) -> list[int]:
    """The state's columns that sum up earlier actions and gaps, which a GRU could learn itself."""
    if history is None or data.n_rows < _LEARNS_ITS_OWN:
        return []
    names = history.names([""] * history.n_actions)  # without the outcomes', which come last
    first = data.states.shape[1] - history.width
    return [
        first + column
        for column, name in enumerate(names)
        if not name.startswith(("last action", "latest gap"))
    ]


def fit_recurrent(
    data: Trajectories,
    tracker: Tracker,
    weights: Array,
    parts: Parts,
    settings: RecurrentSettings,
    rng: np.random.Generator,
    history: Tracker | None = None,
) -> tuple[Recurrent, Array, Loop]:
    """The copies, and each row's log-probabilities [row, action] under the one that held it out."""
    inputs = np.concatenate([data.states, follow(tracker, data)], axis=1, dtype=np.float32)
    quantiles = Quantiles.fit(inputs)
    inputs, unread = quantiles.of(inputs), _summaries(data, history)
    inputs[:, unread] = 0
    targets = np.eye(data.n_actions, dtype=np.float32)[data.actions]
    shares = (targets.sum(axis=0) + 0.5) / (data.n_rows + 0.5 * data.n_actions)
    targets *= weights[:, None]
    grus = Grus.initial(inputs.shape[1], settings.units, shares, parts.count, rng)
    averages = _updates(grus, data, inputs, targets, parts, settings, rng)
    scorer = _Scorer(data, parts)

    best, held_out = deepcopy(grus), np.empty((data.n_rows, data.n_actions))
    losses, stopping = np.full(parts.count, np.inf), EarlyStopping[Grus](settings, data.n_rows)
    for n_updates in stopping.rounds():
        *_, average = islice(averages, n_updates)
        scores = scorer.log_probabilities(average, inputs)
        now = np.bincount(parts.of_row, -(targets * scores).sum(axis=1)) / weights.sum()
        if not np.isfinite(now).all():
            raise FloatingPointError("Training diverged. Lower the GRU's learning_rate.")
        better = now < losses
        for kept, offered in zip(vars(best).values(), vars(average).values(), strict=True):
            kept[better] = offered[better]
        held_out[better[parts.of_row]] = scores[better[parts.of_row]]
        losses = np.minimum(losses, now)
        stopping.offer(best, losses.sum())
    best.reading[:, unread] = 0
    return Recurrent(best, tracker, quantiles), held_out, stopping.loop


def _updates(
    grus: Grus,
    data: Sequences,
    inputs: Array,
    targets: Array,
    parts: Parts,
    settings: RecurrentSettings,
    rng: np.random.Generator,
) -> Iterator[Grus]:
    """Train from `grus` without end, and yield the weights' moving average after each update."""
    trained = parts.training_weights(np.ones(data.n_rows))[:, data.starts] > 0
    streams = [_windows(data, np.flatnonzero(own), settings, rng) for own in trained]
    parameters = grus.flat()
    optimiser = AdamW(parameters, parameters.size - grus.bias.size, settings, data.n_rows, _BETA2)
    current, average = grus.viewing(parameters), grus.viewing(optimiser.average)
    summary = np.zeros((parts.count, settings.lanes, settings.units), np.float32)
    for windows in zip(*streams, strict=True):
        rows, carried = map(np.stack, zip(*windows, strict=True))
        slopes, summary = current.gradient(
            summary, inputs[rows], carried[..., None].astype(np.float32), targets[rows]
        )
        optimiser.step(slopes.flat())
        yield average


def _windows(
    data: Sequences, students: Array, settings: RecurrentSettings, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Rows [step, lane] without end, and whether each one follows the row before it in its lane.

    The shuffled students stand end to end, and that line is cut into lanes, so nothing is padded.
    """
    size = settings.lanes * settings.window
    while True:
        line = data.rows_of(rng.permutation(students))
        lanes = np.resize(line, -(-len(line) // size) * size).reshape(settings.lanes, -1).T
        carried = data.steps[lanes] > 0
        carried[0] = False
        for start in range(0, len(lanes), settings.window):
            yield lanes[start : start + settings.window], carried[start : start + settings.window]


class _Scorer:
    """Runs every copy along its own held-out students, all copies at once."""

    def __init__(self, data: Sequences, parts: Parts) -> None:
        order = np.argsort(-data.lengths, kind="stable")
        owned = [order[parts.of_row[data.starts[order]] == part] for part in range(parts.count)]
        self._starts, self._lengths = np.zeros((2, parts.count, max(map(len, owned))), int)
        for part, students in enumerate(owned):
            self._starts[part, : len(students)] = data.starts[students]
            self._lengths[part, : len(students)] = data.lengths[students]

    def log_probabilities(self, grus: Grus, inputs: Array) -> Array:
        """[row, action]"""
        logits = np.empty((len(inputs), grus.output.shape[2]))
        summary = np.zeros((*self._starts.shape, grus.n_units), np.float32)
        for step in range(self._lengths.max()):
            going = self._lengths[:, : summary.shape[1]] > step
            going = going[:, : going.sum(axis=1).max()]
            rows = (self._starts[:, : going.shape[1]] + step) * going
            scores, summary = grus.step(summary[:, : going.shape[1]], inputs[rows])
            logits[rows[going]] = scores[going]
        return log_softmax(logits)
