"""A fitted model: a predictor, with all that turns a user's log into named probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from halide_cli import spreadsheet
from halide_cli.data.cells import CellRules
from halide_cli.data.encoding import Encoder
from halide_cli.data.log import Log
from halide_cli.data.quality import Ranking
from halide_cli.diagnostics import Diagnostics
from halide_cli.model.aggregates import TrainingSummary
from halide_cli.threads import one_thread
from halide_cli.trajectories import Array, Predictor, Trajectories, replay

UNSEEN_ACTION_PROBABILITY = 1e-6

Population = Literal["e", "e_plus_i"]
Clock = Literal["step", "number", "datetime"]


@dataclass(frozen=True)
class Provenance:
    """Where a model came from. It names no student and no path, and holds no time of day."""

    method: str
    settings: dict[str, Any]  # the method's
    data: Population
    seed: int
    dataset: str
    simulated: bool
    data_hash: str  # of the training semesters alone
    semesters: tuple[str, ...]
    students: int  # that the method learned from
    decisions: int
    versions: dict[str, str]
    sketch: tuple[int, ...] = ()  # hashes of a few whole records, by which they are recognised


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    id: str  # a hash of all that decides the predictions
    provenance: Provenance
    actions: tuple[str, ...]  # sorted; those of the encoder, and any that training lacked
    clock: Clock  # "step" where training gave no times, or only consecutive ones
    typical_gap: float | None  # the median positive one in training
    reading: dict[str, Any]  # the `dataset` settings that say how to read a log
    cells: CellRules
    alpha: float | None  # of the quality weights; None for an unweighted method
    encoder: Encoder
    ranking: Ranking
    diagnostics: Diagnostics
    summary: TrainingSummary
    predictor: Predictor

    def encode(self, log: Log) -> Trajectories:
        if self.clock == "step":
            # Training never saw a gap vary, so time can only say which decision came first.
            log = replace(log, times=log.steps.astype(np.float64))
        return self.encoder.transform(log)

    def widen(self, probabilities: Array) -> Array:
        """Probabilities [row, encoder's action] as [row, action], summing to 1."""
        unseen = len(self.actions) - len(self._seen_columns)
        wide = np.full((len(probabilities), len(self.actions)), UNSEEN_ACTION_PROBABILITY)
        total = probabilities.sum(axis=1, keepdims=True, dtype=np.float64)
        wide[:, self._seen_columns] = (
            probabilities / total * (1 - unseen * UNSEEN_ACTION_PROBABILITY)
        )
        return wide

    def predict_log(self, log: Log) -> pd.DataFrame:
        """Causal predictions, one row for each of the log's."""
        with one_thread():
            forecast = replay(self.predictor, self.encode(log))
        probabilities = self.widen(forecast.probabilities)
        return pd.DataFrame(
            {
                "student": log.keys["student"].array.take(log.owners),
                "semester": log.keys["semester"].array.take(log.owners),
                "time": log.time_labels,
                "action": log.actions,
                "high_level_state": _likeliest(forecast.state_belief, log.n_rows),
                "strategy": _likeliest(forecast.strategy_belief, log.n_rows),
                **{f"p_{name}": probabilities[:, i] for i, name in enumerate(self.actions)},
            }
        )

    def retrospective(self, log: Log) -> Array | None:
        """Probabilities [row, action] with hindsight, or None where they equal the causal ones."""
        if type(self.predictor).retrospective is Predictor.retrospective:
            return None  # spares encoding a large log for nothing
        with one_thread():
            probabilities = self.predictor.retrospective(self.encode(log))
        return None if probabilities is None else self.widen(probabilities)

    @cached_property
    def _seen_columns(self) -> list[int]:
        return [self.actions.index(name) for name in self.encoder.actions]


def clock_of(log: Log) -> Clock:
    if np.all(log.gaps[log.steps > 0] == 1):
        return "step"
    try:
        float(log.time_labels[0])
    except (TypeError, ValueError):
        return "datetime"
    return "number"


def typical_gap(log: Log) -> float | None:
    gaps = log.gaps
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else None


def write_predictions(frame: pd.DataFrame, path: Path, *, replace: bool = False) -> None:
    """Write predictions at full precision. No cell runs as a formula in a spreadsheet."""
    spreadsheet.write_csv(frame, path, replace=replace, private=True)


def _likeliest(belief: Array | None, n_rows: int) -> pd.api.extensions.ExtensionArray:
    """Numbered from 1, as in the papers. Empty where a method has no such belief."""
    if belief is None:
        return pd.arrays.IntegerArray(np.zeros(n_rows, np.int64), np.ones(n_rows, bool))
    return pd.array(belief.argmax(axis=1) + 1, dtype="Int64")
