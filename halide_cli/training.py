"""A data set and a method give a model."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from importlib.metadata import version
from typing import Any, get_args

import numpy as np
import pandas as pd

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.codec import digest, flatten
from halide_cli.data.encoding import Encoder
from halide_cli.data.fingerprint import fingerprint
from halide_cli.data.history import HistorySettings
from halide_cli.data.log import NO_ACTION, Dataset
from halide_cli.data.quality import QualitySettings, Ranking, decision_weights, returns
from halide_cli.data.sketch import sketch
from halide_cli.errors import InputError
from halide_cli.ingest.settings import reading_config
from halide_cli.methods.base import Device, FitContext, Method
from halide_cli.methods.credit import decision_quality
from halide_cli.model.aggregates import (
    TrainingSummary,
    strategy_use,
    summarise_gains,
    weight_histogram,
)
from halide_cli.model.fitted import Model, Population, Provenance, clock_of, typical_gap
from halide_cli.seeds import named_seed
from halide_cli.settings import build
from halide_cli.threads import one_thread, one_torch_thread
from halide_cli.trajectories import Array, Demonstrations, Trajectories

ALL_SEMESTERS = "all semesters"  # names the seed of a fit that is no fold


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
    cache: StageCache = NO_CACHE,
    same_data: StageCache = NO_CACHE,
) -> Model:
    """Fit on `training`. `everyone` supplies only action names and pooled standardisation.

    `same_data` is a cache that was given all that decides `training`, and `dataset_config`.
    """
    everyone = everyone or training
    history = build(HistorySettings, dataset_config["history"], "dataset.history")
    reading, clock = reading_config(dataset_config, training.personal_tests), clock_of(training.log)
    log = training.log
    if clock == "step":
        log = replace(log, times=log.steps.astype(np.float64))
    context = FitContext(np.random.default_rng(seed), device, cache=cache)
    alpha = getattr(method, "alpha", None)

    def describe_data() -> tuple[Encoder, str]:
        return Encoder.fit(log, history, reading["time_of"]), fingerprint(training)

    # With one thread, sums keep their order, and a seed gives the same model on any worker count.
    with one_torch_thread(), one_thread():
        encoder, data_hash = same_data.run_given(describe_data)
        context = replace(context, history=encoder.tracker)
        ranking = Ranking.fit(training, quality, everyone)
        trajectories = replace(encoder.transform(log), groups=pd.factorize(log.units)[0])
        if getattr(method, "clip_states", False):
            encoder = encoder.held_within(trajectories.states)
        shown = _demonstrations(training, trajectories, ranking)
        if quality.credit == "decision":
            # A stream of its own, so that the method's draws do not depend on the credit.
            rng = np.random.default_rng(named_seed(_users_seed(seed), "credit"))
            credit = decision_quality(shown, context.history, rng, context.diagnostics)
            shown = replace(shown, quality=credit)
        if data == "e":
            shown = _of_experts(shown, training, ranking)
        predictor = method.fit(shown, context)
        use = strategy_use(predictor, trajectories)

    alpha = context.diagnostics.chosen.get("alpha", alpha)
    alpha = float(alpha) if isinstance(alpha, int | float) else None
    summary = TrainingSummary(
        weights=None
        if alpha is None
        else weight_histogram(decision_weights(shown.quality, alpha), shown.trajectories.owners),
        gains=None if use is None else summarise_gains(use, training.grades, training.log.units),
    )
    provenance = Provenance(
        method=method.name,
        settings=_plain(method),
        data=data,
        seed=_users_seed(seed),
        dataset=training.name,
        simulated=training.simulated,
        data_hash=data_hash,
        semesters=training.semesters,
        students=len(shown.trajectories.lengths),
        decisions=shown.trajectories.n_rows,
        versions={name: version(name) for name in ("halide-cli", "numpy")},
        sketch=sketch(log.keys["student"], trajectories, returns(training.grades)),
    )
    actions = tuple(sorted({*encoder.actions, *pd.unique(everyone.log.actions)} - {NO_ACTION}))
    arrays: dict[str, Array] = {}
    return Model(
        id=digest(flatten([actions, clock, encoder, predictor], arrays), arrays)[:16],
        provenance=provenance,
        actions=actions,
        clock=clock,
        typical_gap=typical_gap(log),
        reading=reading,
        cells=log.rules,
        alpha=alpha,
        encoder=encoder,
        ranking=ranking,
        diagnostics=context.diagnostics,
        summary=summary,
        predictor=predictor,
    )


def _demonstrations(
    training: Dataset, trajectories: Trajectories, ranking: Ranking
) -> Demonstrations:
    log, grades = training.log, training.grades
    return Demonstrations(
        trajectories,
        ranking.z(training),
        returns(grades),
        pd.Index(training.semesters).get_indexer(log.keys["semester"]),
        log.propensities,
        grades["pretest"].to_numpy(float) if "pretest" in grades else None,
    )


def _of_experts(shown: Demonstrations, training: Dataset, ranking: Ranking) -> Demonstrations:
    experts = ranking.experts(training)
    if not experts.any():
        raise InputError(
            f"There is no expert to train on in {', '.join(training.semesters)}. The rule is: "
            f"{ranking.rule}. Use data=e_plus_i, or add an `expert` column."
        )
    rows = shown.trajectories.rows_of(experts)
    return Demonstrations(
        shown.trajectories.select(experts),
        shown.quality[rows],
        shown.returns[experts],
        shown.semesters[experts],
        None if shown.propensities is None else shown.propensities[rows],
        None if shown.pretests is None else shown.pretests[experts],
    )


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
