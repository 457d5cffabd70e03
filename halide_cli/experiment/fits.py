"""One fit: train on some students, then score others under both protocols."""

import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.data.fingerprint import fingerprint
from halide_cli.data.log import Dataset, Finding
from halide_cli.data.quality import QualitySettings, Ranking
from halide_cli.diagnostics import Diagnostics
from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold, deal
from halide_cli.evaluation.metrics import score
from halide_cli.experiment.settings import RunSettings
from halide_cli.methods.base import Method
from halide_cli.model.fitted import Model
from halide_cli.model.storage import load_model, save_model
from halide_cli.stats.splits import stratified_hold_out
from halide_cli.training import fit_model, named_seed
from halide_cli.trajectories import Array

if TYPE_CHECKING:
    from halide_cli.value.runs import FoldValue

HELD_OUT_ONE_IN = 4


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a model, given the students to train it on."""

    method: Method
    settings: RunSettings
    quality: QualitySettings
    dataset_config: dict[str, Any]
    cache: StageCache = NO_CACHE  # saves time, and decides nothing

    def parts(self, dataset: Dataset) -> pd.Series:
        """The name by which folds know each trajectory: its semester or its share. [trajectory]"""
        log = dataset.log
        return log.keys["semester"] if self.settings.temporal else deal(log, self.settings.n_folds)

    def fit(self, training: Dataset, everyone: Dataset, name: str) -> Model:
        return fit_model(
            training,
            self.method,
            data=self.settings.data,
            quality=self.quality,
            dataset_config=self.dataset_config,
            seed=named_seed(self.settings.seed, name),
            device=self.settings.device,
            everyone=everyone,
            cache=self.cache,
        )


@dataclass(frozen=True, eq=False)
class FitResult:
    scores: dict[tuple[str, str], dict[str, float]]  # by protocol and population
    predictions: pd.DataFrame | None
    diagnostics: Diagnostics
    seconds: float
    warnings: tuple[str, ...]
    resumed: bool
    value: "FoldValue | None"


def validation_fold(fold: Fold) -> Fold:
    """The fold that scores a setting for `fold` without touching its test students.

    It tests the last training part. Where that is the only one, it also trains on it, and
    `split` holds some of its students out.
    """
    return Fold(fold.training[:-1] or fold.training, fold.training[-1])


def split(dataset: Dataset, fold: Fold, recipe: Recipe) -> tuple[Array, Array]:
    """Masks [trajectory] of the students to train on and of those to score."""
    parts = recipe.parts(dataset)
    training, tested = parts.isin(fold.training).to_numpy(), (parts == fold.test).to_numpy()
    if fold.test not in fold.training:
        return training, tested
    part = dataset.select(tested)
    experts = Ranking.fit(part, recipe.quality, dataset).experts(part)
    rng = np.random.default_rng(named_seed(recipe.settings.seed, f"held out of {fold.test}"))
    units = pd.factorize(dataset.log.units)[0]
    drawn = stratified_hold_out(units[tested], experts, HELD_OUT_ONE_IN, rng)
    held_out = tested & np.isin(units, drawn)
    return training & ~held_out, held_out


def run_fit(
    dataset: Dataset, fold: Fold, recipe: Recipe, model_path: Path, *, validates: bool = False
) -> FitResult:
    """Score the model at `model_path`, which is fitted unless an earlier attempt left it there.

    A fit that only `validates` returns no more than its scores.
    """
    started = time.perf_counter()
    training, tested = split(dataset, fold, recipe)
    kept = _kept_model(model_path, dataset, training)
    model = kept or recipe.fit(dataset.select(training), dataset, fold.test)
    test = dataset.select(tested)
    with threadpool_limits(1):
        predictions = model.predict_log(test.log)
        hindsight = model.retrospective(test.log)
    causal = predictions[[f"p_{action}" for action in model.actions]].to_numpy(dtype=float)
    actions = pd.Index(model.actions).get_indexer(test.log.actions)
    experts = model.ranking.experts(test)[test.log.owners]
    scores = {}
    for population, rows in (("experts", experts), ("all", slice(None))):
        scores["causal", population] = score(actions[rows], causal[rows])
        scores["retrospective", population] = (
            scores["causal", population]
            if hindsight is None
            else score(actions[rows], hindsight[rows])
        )
    if not kept:
        save_model(model, model_path)
    predictions.insert(list(predictions.columns).index("action") + 1, "expert", experts)
    if not recipe.settings.temporal:
        predictions.insert(list(predictions.columns).index("semester") + 1, "fold", fold.test)
    warnings = () if validates else warnings_in(model.encoder.unseen(test.log))
    value = None
    if recipe.settings.value and not validates:
        from halide_cli.value.runs import value_fold

        with threadpool_limits(1):
            value = value_fold(fold.test, model, dataset, tested, recipe.dataset_config)
    return FitResult(
        scores,
        None if validates else predictions,
        model.diagnostics,
        time.perf_counter() - started,
        warnings,
        resumed=kept is not None,
        value=value,
    )


def warnings_in(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(" ".join(f.message.splitlines()) for f in findings if f.level == "warning")


def _kept_model(path: Path, dataset: Dataset, training: Array) -> Model | None:
    try:
        model = load_model(path)
    except InputError:
        shutil.rmtree(path, ignore_errors=True)  # a damaged one is fitted again
        return None
    if model.provenance.data_hash != fingerprint(dataset.select(training)):
        raise InputError(f"{path} holds a model of other training students. Move it away.")
    return model
