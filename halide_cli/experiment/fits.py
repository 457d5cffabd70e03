"""One fit: train on some students, then score others under both protocols."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from halide_cli.data.log import Dataset
from halide_cli.data.quality import QualitySettings, Ranking
from halide_cli.diagnostics import Diagnostics
from halide_cli.evaluation.folds import Fold
from halide_cli.evaluation.metrics import score
from halide_cli.experiment.settings import RunSettings
from halide_cli.methods.base import Method
from halide_cli.methods.model import Model, fit_model, named_seed
from halide_cli.methods.storage import save_model
from halide_cli.trajectories import Array

HELD_OUT_ONE_IN = 4


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a model, given the students to train it on."""

    method: Method
    settings: RunSettings
    quality: QualitySettings
    dataset_config: dict[str, Any]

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
        )


@dataclass(frozen=True, eq=False)
class FitResult:
    scores: dict[tuple[str, str], dict[str, float]]  # by protocol and population
    predictions: pd.DataFrame | None
    diagnostics: Diagnostics
    seconds: float


def validation_fold(fold: Fold) -> Fold:
    """The fold that scores a setting for `fold` without touching its test semester.

    It tests the last training semester. Where that is the only one, it also trains on it, and
    `split` holds some of its students out.
    """
    return Fold(fold.training[:-1] or fold.training, fold.training[-1])


def split(dataset: Dataset, fold: Fold, recipe: Recipe) -> tuple[Array, Array]:
    """Masks [trajectory] of the students to train on and of those to score."""
    semesters = dataset.log.keys["semester"]
    training, tested = semesters.isin(fold.training).to_numpy(), (semesters == fold.test).to_numpy()
    if fold.test not in fold.training:
        return training, tested
    semester = dataset.select(tested)
    experts = Ranking.fit(semester, recipe.quality, dataset).experts(semester)
    rng = np.random.default_rng(named_seed(recipe.settings.seed, f"held out of {fold.test}"))
    # Dealing the experts first gives both sides their share of them.
    order = np.lexsort((rng.random(len(experts)), ~experts))
    held_out = np.zeros_like(tested)
    held_out[np.flatnonzero(tested)[order[1::HELD_OUT_ONE_IN]]] = True
    return training & ~held_out, held_out


def run_fit(dataset: Dataset, fold: Fold, recipe: Recipe, model_path: Path | None) -> FitResult:
    """Without `model_path` the fit serves validation, and only its scores are kept."""
    started = time.perf_counter()
    training, tested = split(dataset, fold, recipe)
    model = recipe.fit(dataset.select(training), dataset, fold.test)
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
    if model_path is not None:
        save_model(model, model_path)
    predictions.insert(list(predictions.columns).index("action") + 1, "expert", experts)
    kept = None if model_path is None else predictions
    return FitResult(scores, kept, model.diagnostics, time.perf_counter() - started)
