"""What a job trains, and on whom. This loads no method and no model, so that a check is quick."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.data.log import Dataset, Finding
from halide_cli.data.quality import QualitySettings, Ranking
from halide_cli.evaluation.folds import Fold, deal
from halide_cli.experiment.settings import RunSettings
from halide_cli.methods.base import Method
from halide_cli.seeds import named_seed
from halide_cli.stats.splits import stratified_hold_out
from halide_cli.trajectories import Array

HELD_OUT_ONE_IN = 4


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a model, given the students to train it on."""

    method: Method
    settings: RunSettings
    quality: QualitySettings
    dataset_config: dict[str, Any]
    cache: StageCache = NO_CACHE  # saves time, and decides nothing
    data_hash: str = ""  # of the data set, once it is read: the cache knows it by this

    def parts(self, dataset: Dataset) -> pd.Series:
        """The name by which folds know each trajectory: its semester or its share. [trajectory]"""
        log = dataset.log
        return log.keys["semester"] if self.settings.temporal else deal(log, self.settings.n_folds)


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


def warnings_in(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(" ".join(f.message.splitlines()) for f in findings if f.level == "warning")
