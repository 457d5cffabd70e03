"""`value=true`: each fold's model on its test students, and all folds as one policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.log import Dataset
from halide_cli.data.quality import returns
from halide_cli.ingest.settings import table_settings
from halide_cli.ingest.sources import load_dataset
from halide_cli.model.fitted import Model
from halide_cli.simulation.catalogue import SOURCES
from halide_cli.spreadsheet import write_csv
from halide_cli.trajectories import Array
from halide_cli.value.experiment import Experiment
from halide_cli.value.questions import design_warnings, require_answers, require_outcome
from halide_cli.value.tables import VALUES_FILE, values_table
from halide_cli.value.trial import run_trial
from halide_cli.value.valuation import probabilities_of, value_policies

POOLED = "pooled"  # in the `semester` column: all test students, each under their fold's model
TRUTH = ["true_value", "true_gain"]
_MODEL = "model"  # its row's name until the run gives it the method's

Config = Mapping[str, Any]  # the `dataset` node


@dataclass(frozen=True, eq=False)
class FoldValue:
    name: str
    tested: Array  # [trajectory] a mask of the students who were drawn, graded or not
    probabilities: pd.DataFrame  # [test row, action] the model's
    values: pd.DataFrame  # as values.csv; on a simulated tutor, with the truth


def check_design(dataset: Dataset, config: Config) -> list[str]:
    """Ask what is open, before any fit. Gives the warnings."""
    require_outcome(dataset)
    experiment = Experiment.of(_as_drawn(dataset, config), table_settings(config))
    require_answers(experiment)
    return design_warnings(experiment)


def value_fold(
    name: str,
    model: Model,
    dataset: Dataset,
    tested: Array,
    config: Config,
    parts_of: Callable[[Dataset], pd.Series],
) -> FoldValue:
    """`parts_of` names each trajectory's fold, for the students whom the run left out."""
    drawn = _as_drawn(dataset, config)
    keys = pd.MultiIndex.from_frame(drawn.log.keys)
    left = np.isnan(returns(drawn.grades)) & (parts_of(drawn) == name).to_numpy()
    tested = keys.isin(pd.MultiIndex.from_frame(dataset.log.keys[tested])) | left
    test = drawn.select(tested)
    probabilities = probabilities_of(model, test.log)
    values = _values(test, probabilities, config)
    if config.get("source") in SOURCES:
        truth = run_trial(config, {_MODEL: model}).values.set_index("policy")
        values[TRUTH] = truth.reindex(values["policy"])[["value", "gain"]].to_numpy()
    return FoldValue(name, tested, probabilities, values)


def write_run_values(
    folder: Path, dataset: Dataset, config: Config, folds: Sequence[FoldValue], policy: str
) -> pd.DataFrame:
    """The pooled rows come first. They are one estimate from all test students, which is more
    exact than the mean of the folds' own."""
    drawn, tested = _as_drawn(dataset, config), np.any([fold.tested for fold in folds], axis=0)
    stitched = [fold.probabilities.set_axis(drawn.log.rows_of(fold.tested)) for fold in folds]
    pooled = _values(drawn.select(tested), pd.concat(stitched).sort_index(), config)
    if TRUTH[0] in folds[0].values:
        truths = [fold.values[TRUTH].to_numpy() for fold in folds]
        pooled[TRUTH] = np.average(truths, axis=0, weights=[fold.tested.sum() for fold in folds])
    parts = [pooled.assign(semester=POOLED), *(f.values.assign(semester=f.name) for f in folds)]
    table = pd.concat(parts, ignore_index=True).replace({"policy": {_MODEL: policy}})
    write_csv(table, folder / VALUES_FILE)
    return table


def _as_drawn(dataset: Dataset, config: Config) -> Dataset:
    """The run's semesters, read again with the students who have no grade."""
    if config.get("source", "table") != "table":
        return dataset
    drawn = load_dataset(config, needs_order=False, scored=False)
    return drawn.select(drawn.log.keys["semester"].isin(dataset.semesters).to_numpy())


def _values(test: Dataset, probabilities: pd.DataFrame, config: Config) -> pd.DataFrame:
    experiment = Experiment.of(test, table_settings(config))
    models, offered = {_MODEL: probabilities}, list(probabilities)
    valuation = value_policies(experiment, models, offered=offered, compare=False)
    outcomes = experiment.study.outcomes
    return values_table(valuation.assessment, experiment.basis).assign(
        unit=valuation.unit, students=len(outcomes), spread=np.nanstd(outcomes)
    )
