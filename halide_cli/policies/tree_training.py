"""Boosted trees grown by LightGBM, and copied into plain arrays that predict without it."""

from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from halide_cli.diagnostics import Loop
from halide_cli.errors import InputError
from halide_cli.policies.trees import Trees
from halide_cli.settings import Count, NonNegative, Positive, Settings
from halide_cli.trajectories import Array

_PROGRESS = 1e-4  # a smaller fall in held-out log loss is no reason to go on


@dataclass(frozen=True)
class TreeSettings(Settings):
    depth: Count
    learning_rate: Positive
    max_trees: Count
    min_leaf_rows: Count
    patience: Count
    l2: NonNegative
    feature_share: Annotated[Positive, Field(le=1)]
    bins: Annotated[int, Field(ge=2, le=255, strict=True)]
    leaves: Annotated[int, Field(ge=2, le=4096, strict=True)] = 31


def load_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:  # its wheel leaves OpenMP to the system
        raise InputError(
            "LightGBM cannot load OpenMP. Install it: `brew install libomp` on macOS, or the "
            "package libgomp1 on Linux."
        ) from error
    return lightgbm


def fit_trees(
    inputs: Array,
    actions: Array,
    n_actions: int,
    held_out: Array,
    settings: TreeSettings,
    rng: np.random.Generator,
    weights: Array,
) -> tuple[Trees, Array, Loop]:
    """Boost on inputs [row, feature], keeping the round that suits the `held_out` [row] best.

    Also returns the logits [held-out row, action]. A lone student is both fitted and held out.
    """
    fitting = held_out if held_out.all() else ~held_out
    counts = np.bincount(actions[fitting], weights[fitting], n_actions)
    baseline = np.log((counts + 0.5) / (counts + 0.5).sum())  # finite for an action not taken
    if np.count_nonzero(counts) < 2 or not np.ptp(inputs[fitting], axis=0).any():
        logits = np.tile(baseline, (held_out.sum(), 1))
        return Trees.constant(baseline), logits, Loop(True, "held-out log loss", [])
    lightgbm = load_lightgbm()
    parameters = {
        "objective": "multiclass",
        "num_class": n_actions,
        "num_leaves": settings.leaves,
        "max_depth": settings.depth,
        "learning_rate": settings.learning_rate,
        "min_data_in_leaf": settings.min_leaf_rows,
        "lambda_l2": settings.l2,
        "feature_fraction": settings.feature_share,
        "max_bin": settings.bins,
        "seed": int(rng.integers(2**31)),
        "use_missing": False,
        "feature_pre_filter": False,
        "force_col_wise": True,  # or it would choose by timing both ways
        "num_threads": 1,  # more can crash beside torch's OpenMP on macOS
        "verbosity": -1,
    }

    def dataset(rows: Array, **options: Any) -> Any:
        start = np.tile(baseline, (rows.sum(), 1))
        return lightgbm.Dataset(
            inputs[rows], actions[rows], weight=weights[rows], init_score=start, **options
        )

    training, scores = dataset(fitting), dict[str, Any]()
    booster = lightgbm.train(
        parameters,
        training,
        settings.max_trees,
        valid_sets=[dataset(held_out, reference=training)],
        callbacks=[
            lightgbm.early_stopping(settings.patience, verbose=False, min_delta=_PROGRESS),
            lightgbm.record_evaluation(scores),
        ],
    )
    losses = scores["valid_0"]["multi_logloss"]
    logits = baseline + booster.predict(inputs[held_out], raw_score=True, num_threads=1)
    loop = Loop(len(losses) < settings.max_trees, "held-out log loss", list(map(float, losses)))
    return Trees.from_dump(booster.dump_model()["tree_info"], baseline), logits, loop
