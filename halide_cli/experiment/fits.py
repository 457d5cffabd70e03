"""One fit: train on some students, then score others under both protocols."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.data.fingerprint import fingerprint
from halide_cli.data.log import Dataset, Log
from halide_cli.diagnostics import Diagnostics
from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold
from halide_cli.evaluation.metrics import score
from halide_cli.experiment.recipe import Recipe, split, warnings_in
from halide_cli.model.fitted import Model
from halide_cli.model.storage import load_model, save_model
from halide_cli.seeds import named_seed
from halide_cli.threads import one_thread
from halide_cli.training import fit_model
from halide_cli.trajectories import Array

if TYPE_CHECKING:
    from halide_cli.value.runs import FoldValue


@dataclass(frozen=True, eq=False)
class FitResult:
    scores: dict[tuple[str, str], dict[str, float]]  # by protocol and population
    predictions: pd.DataFrame | None
    diagnostics: Diagnostics
    seconds: float
    warnings: tuple[str, ...]
    resumed: bool
    value: "FoldValue | None"


def fit_recipe(
    recipe: Recipe,
    training: Dataset,
    everyone: Dataset,
    name: str,
    same_data: StageCache = NO_CACHE,
) -> Model:
    """`name` picks the stream of random numbers. `same_data` is as for `fit_model`."""
    return fit_model(
        training,
        recipe.method,
        data=recipe.settings.data,
        quality=recipe.quality,
        dataset_config=recipe.dataset_config,
        seed=named_seed(recipe.settings.seed, name),
        device=recipe.settings.device,
        everyone=everyone,
        cache=recipe.cache,
        same_data=same_data,
    )


def run_fit(
    dataset: Dataset, fold: Fold, recipe: Recipe, model_path: Path, *, validates: bool = False
) -> FitResult:
    """Score the model at `model_path`, which is fitted unless an earlier attempt left it there.

    A fit that only `validates` returns no more than its scores.
    """
    started = time.perf_counter()
    training, tested = split(dataset, fold, recipe)
    kept = _kept_model(model_path, dataset, training)
    same_data = NO_CACHE
    if recipe.data_hash:
        same_data = recipe.cache.given(recipe.data_hash, recipe.dataset_config, training, tested)
    model = kept or fit_recipe(recipe, dataset.select(training), dataset, fold.test, same_data)
    test = dataset.select(tested)
    predictions, hindsight = model.predict_log(test.log), model.retrospective(test.log)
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
    if test.log.groups is not None:
        after = list(predictions.columns).index("semester") + 1
        predictions.insert(after, "cluster", test.log.groups[test.log.owners])
    if not recipe.settings.temporal:
        predictions.insert(list(predictions.columns).index("semester") + 1, "fold", fold.test)
    warnings = () if validates else _unseen(model, test.log, same_data)
    value = None
    if recipe.settings.value and not validates:
        from halide_cli.value.runs import value_fold

        with one_thread():
            value = value_fold(
                fold.test, model, dataset, tested, recipe.dataset_config, recipe.parts
            )
    return FitResult(
        scores,
        None if validates else predictions,
        model.diagnostics,
        time.perf_counter() - started,
        warnings,
        resumed=kept is not None,
        value=value,
    )


def _unseen(model: Model, log: Log, same_data: StageCache) -> tuple[str, ...]:
    def is_familiar() -> bool:  # the warnings themselves quote cells, which no cache may hold
        return not model.encoder.unseen(log)

    if same_data.folder and same_data.run_given(is_familiar):
        return ()
    return warnings_in(model.encoder.unseen(log))


def _kept_model(path: Path, dataset: Dataset, training: Array) -> Model | None:
    try:
        model = load_model(path)
    except InputError:
        shutil.rmtree(path, ignore_errors=True)  # a damaged one is fitted again
        return None
    if model.provenance.data_hash != fingerprint(dataset.select(training)):
        raise InputError(f"{path} holds a model of other training students. Move it away.")
    return model
