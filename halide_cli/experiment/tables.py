"""From the results of a job's fits to the tables of its run folder."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from halide_cli.data.log import Dataset
from halide_cli.evaluation.folds import Fold
from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import (
    METRICS_FILE,
    POPULATIONS,
    PREDICTIONS_FILE,
    PROTOCOLS,
    SCORE_KEYS,
    VALIDATION_FILE,
)
from halide_cli.experiment.fits import FitResult
from halide_cli.experiment.jobs import Job
from halide_cli.experiment.recipe import validation_fold
from halide_cli.model.fitted import write_predictions
from halide_cli.spreadsheet import write_csv
from halide_cli.threads import one_thread


def write_tables(
    folder: Path, job: Job, dataset: Dataset, results: Mapping[Fold, FitResult]
) -> None:
    tested = {fold.test: results[fold] for fold in job.folds}
    write_csv(_score_table(job, tested, PROTOCOLS), folder / METRICS_FILE)
    if job.validated:
        validating = {fold.test: results[validation_fold(fold)] for fold in job.folds}
        write_csv(_score_table(job, validating, ("causal",)), folder / VALIDATION_FILE)
    predictions = pd.concat([result.predictions for result in tested.values()], ignore_index=True)
    write_predictions(predictions, folder / PREDICTIONS_FILE)
    if values := [result.value for result in tested.values() if result.value]:
        from halide_cli.value.runs import write_run_values

        with one_thread():
            write_run_values(folder, dataset, job.recipe.dataset_config, values, job.record.method)


def _score_table(
    job: Job, results: Mapping[str, FitResult], protocols: tuple[str, ...]
) -> pd.DataFrame:
    run = (job.record.method, job.record.data, job.record.seed)
    rows = [
        (*run, semester, protocol, students, *map(result.scores[protocol, students].get, METRICS))
        for semester, result in results.items()
        for protocol in protocols
        for students in POPULATIONS
    ]
    return pd.DataFrame(rows, columns=[*SCORE_KEYS, *METRICS])
