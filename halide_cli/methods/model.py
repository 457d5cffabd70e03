"""A fitted model: a predictor, with all that turns a user's log into named probabilities."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from halide_cli import spreadsheet
from halide_cli.data.encoding import Encoder
from halide_cli.data.history import HistorySettings
from halide_cli.data.log import NO_ACTION, Dataset, Log
from halide_cli.data.quality import QualitySettings, Ranking, decision_weights, returns
from halide_cli.data.sources import fingerprint, reading_config
from halide_cli.diagnostics import Diagnostics
from halide_cli.errors import InputError
from halide_cli.methods.base import Device, FitContext, Method
from halide_cli.methods.codec import digest, flatten
from halide_cli.methods.summary import (
    TrainingSummary,
    strategy_use,
    summarise_gains,
    weight_histogram,
)
from halide_cli.settings import build
from halide_cli.trajectories import Array, Demonstrations, Predictor, Trajectories, replay

UNSEEN_ACTION_PROBABILITY = 1e-6
ALL_SEMESTERS = "all semesters"  # names the seed of a fit that is no fold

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


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    id: str  # a hash of all that decides the predictions
    provenance: Provenance
    actions: tuple[str, ...]  # sorted; those of the encoder, and any that training lacked
    clock: Clock  # "step" where training gave no times, or only consecutive ones
    reading: dict[str, Any]  # the `dataset` settings that say how to read a log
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
        with threadpool_limits(1):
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
        with threadpool_limits(1):
            probabilities = self.predictor.retrospective(self.encode(log))
        return None if probabilities is None else self.widen(probabilities)

    @cached_property
    def _seen_columns(self) -> list[int]:
        return [self.actions.index(name) for name in self.encoder.actions]


def fit_model(
    training: Dataset,
    method: Method,
    *,
    data: Population,
    quality: QualitySettings,
    dataset_config: Mapping[str, Any],
    seed: np.random.SeedSequence | int,
    device: Device = "cpu",
    everyone: Dataset | None = None,
) -> Model:
    """Fit on `training`. `everyone` supplies only action names and pooled standardisation."""
    everyone = everyone or training
    history = build(HistorySettings, dataset_config["history"], "dataset.history")
    clock = clock_of(training.log)
    log = training.log
    if clock == "step":
        log = replace(log, times=log.steps.astype(np.float64))
    context = FitContext(np.random.default_rng(seed), device)
    alpha = getattr(method, "alpha", None)

    # With one thread, sums keep their order, and a seed gives the same model on any worker count.
    with threadpool_limits(1):
        encoder = Encoder.fit(log, history)
        ranking = Ranking.fit(training, quality, everyone)
        trajectories = encoder.transform(log)
        shown = _demonstrations(training, trajectories, ranking, data)
        predictor = method.fit(shown, context)
        use = strategy_use(predictor, trajectories)

    alpha = context.diagnostics.chosen.get("alpha", alpha)
    alpha = float(alpha) if isinstance(alpha, int | float) else None
    summary = TrainingSummary(
        weights=None
        if alpha is None
        else weight_histogram(decision_weights(shown.quality, alpha), shown.trajectories.owners),
        gains=None if use is None else summarise_gains(use, training.grades),
    )
    provenance = Provenance(
        method=method.name,
        settings=_plain(method),
        data=data,
        seed=_users_seed(seed),
        dataset=training.name,
        simulated=training.simulated,
        data_hash=fingerprint(training),
        semesters=training.semesters,
        students=len(shown.trajectories.lengths),
        decisions=shown.trajectories.n_rows,
        versions={name: version(name) for name in ("halide-cli", "numpy")},
    )
    actions = tuple(sorted({*encoder.actions, *pd.unique(everyone.log.actions)} - {NO_ACTION}))
    arrays: dict[str, Array] = {}
    return Model(
        id=digest(flatten([actions, clock, encoder, predictor], arrays), arrays)[:16],
        provenance=provenance,
        actions=actions,
        clock=clock,
        reading=reading_config(dataset_config),
        alpha=alpha,
        encoder=encoder,
        ranking=ranking,
        diagnostics=context.diagnostics,
        summary=summary,
        predictor=predictor,
    )


def named_seed(seed: int, name: str) -> np.random.SeedSequence:
    """A stream that depends on the run's seed and a name alone, not on what else is run."""
    return np.random.SeedSequence([seed, int.from_bytes(hashlib.sha256(name.encode()).digest())])


def clock_of(log: Log) -> Clock:
    if np.all(log.gaps[log.steps > 0] == 1):
        return "step"
    try:
        float(log.time_labels[0])
    except (TypeError, ValueError):
        return "datetime"
    return "number"


def write_predictions(frame: pd.DataFrame, path: Path, *, replace: bool = False) -> None:
    """Write predictions at full precision. No cell runs as a formula in a spreadsheet."""
    spreadsheet.write_csv(frame, path, replace=replace)


def _demonstrations(
    training: Dataset, trajectories: Trajectories, ranking: Ranking, data: Population
) -> Demonstrations:
    quality, gains = ranking.z(training), returns(training.grades)
    semesters = pd.Index(training.semesters).get_indexer(training.log.keys["semester"])
    if data == "e_plus_i":
        return Demonstrations(trajectories, quality, gains, semesters)
    experts = ranking.experts(training)
    if not experts.any():
        raise InputError(
            f"There is no expert to train on in {', '.join(training.semesters)}. The rule is: "
            f"{ranking.rule}. Use data=e_plus_i, or add an `expert` column."
        )
    rows = trajectories.rows_of(experts)
    return Demonstrations(
        trajectories.select(experts), quality[rows], gains[experts], semesters[experts]
    )


def _likeliest(belief: Array | None, n_rows: int) -> pd.api.extensions.ExtensionArray:
    """Numbered from 1, as in the papers. Empty where a method has no such belief."""
    if belief is None:
        return pd.arrays.IntegerArray(np.zeros(n_rows, np.int64), np.ones(n_rows, bool))
    return pd.array(belief.argmax(axis=1) + 1, dtype="Int64")


def _users_seed(seed: np.random.SeedSequence | int) -> int:
    entropy: Any = seed.entropy if isinstance(seed, np.random.SeedSequence) else seed
    return int(entropy[0] if isinstance(entropy, list) else entropy)


def _config_key(name: str, annotation: Any) -> str:
    """A field's alias, such as Q, where it has one."""
    return next(filter(None, (getattr(x, "alias", None) for x in get_args(annotation))), name)


def _plain(value: Any) -> Any:
    """Settings as JSON. Any other value, such as a path, leaves only the name of its type."""
    if is_dataclass(value):
        return {_config_key(f.name, f.type): _plain(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    plain = value is None or isinstance(value, str | int | float)
    return value if plain else f"<{type(value).__name__}>"
