"""What a run shows on the terminal: progress, then scores, notes and files."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from halide_cli.commands.display import print_warnings
from halide_cli.data.findings import counted
from halide_cli.diagnostics import Diagnostics
from halide_cli.evaluation.folds import Fold
from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import (
    METRICS_FILE,
    POPULATIONS,
    RECORD_FILE,
    VALUES_FILE,
    read_record,
)
from halide_cli.experiment.cross_validation import Observer
from halide_cli.experiment.jobs import Job
from halide_cli.experiment.store import RESULTS
from halide_cli.experiment.workers import Failure
from halide_cli.spreadsheet import read_csv

METRIC_NAMES = {"f1": "F1", "auc": "AUC", "apr": "APR", "jaccard": "Jaccard"}


class FitProgress(Observer):
    """A bar over all fits. Jobs are also listed as they end, which is what a log file keeps."""

    def __init__(self, console: Console, jobs: Sequence[Job], *, lists_jobs: bool = False) -> None:
        self._console, self._lists_jobs = console, lists_jobs
        self._n_jobs, self._n_ended = len(jobs), 0
        self._bar = Progress(
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            "fits",
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=sum(len(job.fits) for job in jobs))

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def fit_started(self, job: Job, fold: Fold) -> None:
        self._bar.update(self._task, description=f"{job.record.method}, {fold.test}")

    def fit_ended(self, job: Job) -> None:
        self._bar.advance(self._task)

    def job_ended(self, job: Job, seconds: float, failure: Failure | None) -> None:
        self._n_ended += 1
        if self._lists_jobs:
            outcome = "failed" if failure else f"done in {seconds:.1f} s"
            line = f"[{self._n_ended}/{self._n_jobs}] {job.name}: {outcome}"
            self._console.print(line, style="red" if failure else None)


def print_run(folder: Path, console: Console) -> None:
    record = read_record(folder)
    scores = read_csv(folder / METRICS_FILE, text=["test_semester"])
    assert record.dataset is not None
    source = "simulated data" if record.dataset.simulated else record.dataset.name
    tested = ", ".join(fold.test for fold in record.folds)
    console.print(
        f"\n{record.method}, data={record.data}, seed={record.seed}, on {source}", style="bold"
    )
    spread = "Mean ± std over" if len(record.folds) > 1 else "From"
    console.print(f"{spread} {counted(len(record.folds), 'fold')} ({tested})")
    if not record.temporal:
        console.print(
            "These folds are not temporal: each tests other students of the same semesters, so a "
            "later semester may score lower."
        )
    _print_scores(scores, record.warnings, console)
    _print_values(folder, console)
    print_notes({fold.test: fold.diagnostics for fold in record.folds}, console)
    files = [name for name in (*RESULTS, RECORD_FILE) if (folder / name).exists()]
    console.print(f"\nWritten in {record.timings['total']:.0f} s to {folder}", style="bold")
    console.print("  " + "  ".join(f"{n}/" if (folder / n).is_dir() else n for n in files))


def _print_values(folder: Path, console: Console) -> None:
    """The pooled values of a run with `value=true`; nothing for any other run."""
    if (folder / VALUES_FILE).exists():
        # These bring in matplotlib, which costs a tenth of a small run.
        from halide_cli.commands.report import print_grid
        from halide_cli.report.value_section import read_values, run_grid

        print_grid(run_grid(read_values(folder / VALUES_FILE)), console)


def _print_scores(scores: pd.DataFrame, warnings: Sequence[str], console: Console) -> None:
    values = {
        key: rows.set_index("test_semester")[list(METRICS)]
        for key, rows in scores.groupby(["protocol", "students"])
    }
    with_hindsight = not values["causal", "all"].equals(values["retrospective", "all"])
    protocols = ["causal", "retrospective"] if with_hindsight else ["causal"]
    columns = [(protocol, students) for protocol in protocols for students in POPULATIONS]
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for position, (protocol, students) in enumerate(columns):
        style = "bold" if position == 0 else "dim" if protocol != "causal" else ""
        who = "all students" if students == "all" else students
        table.add_column(f"{protocol}\n{who}", justify="right", style=style)
    for metric in METRICS:
        cells = (_mean_and_spread(values[column][metric]) for column in columns)
        table.add_row(METRIC_NAMES.get(metric, metric.replace("_", " ")), *cells)
    console.print(table, soft_wrap=False)
    print_warnings(warnings, console)
    console.print("Causal: each action is predicted from the past alone.")
    if with_hindsight:
        console.print("Retrospective: sees the actions that it scores. It is fit, not prediction.")
    else:
        console.print("Retrospective scores are the same: this method has no use for hindsight.")
    if scores[list(METRICS)].isna().any(axis=None):
        console.print("* Undefined in some folds, which had no such students or only one action.")


def _mean_and_spread(folds: pd.Series) -> str:
    mean, spread = folds.mean(), folds.std()
    text = "" if math.isnan(mean) else f"{mean:.3f}"
    text += "" if math.isnan(spread) else f" ± {spread:.3f}"
    return text + ("*" if folds.isna().any() else "")


def print_notes(fits: Mapping[str, Diagnostics], console: Console) -> None:
    """What the fits said about themselves. A sentence that several share is printed once."""
    said: dict[str, list[str]] = {}
    for name, diagnostics in fits.items():
        sentences = list(diagnostics.notes)
        if diagnostics.chosen:
            chosen = ", ".join(f"{key}={value:g}" for key, value in diagnostics.chosen.items())
            sentences.append(f"Chose {chosen}.")
        if capped := [name for name, loop in diagnostics.loops.items() if not loop.converged]:
            sentences.append(f"Stopped at the cap without converging: {', '.join(capped)}.")
        for sentence in sentences:
            said.setdefault(sentence, []).append(name)
    if said:
        console.print("\nNotes", style="bold")
    for sentence, names in said.items():
        where = "" if len(names) == len(fits) else f"{', '.join(names)}: "
        console.print(f"  {where}{sentence}")
