"""What `halide run` does once its settings are composed: check all, run what is missing, tell."""

import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from omegaconf import OmegaConf
from rich.console import Console

from halide_cli.commands import display, run_display
from halide_cli.commands.hydra.launchers import launch, uses_launcher
from halide_cli.commands.hydra.session import App, output_folder
from halide_cli.commands.overview import print_overview
from halide_cli.data.findings import counted
from halide_cli.errors import InputError
from halide_cli.evaluation.record import ERROR_FILE, RECORD_FILE, read_record
from halide_cli.experiment import store
from halide_cli.experiment.cross_validation import run_jobs
from halide_cli.experiment.jobs import Job, Sources, prepare
from halide_cli.experiment.workers import Failure

REPORT_FOLDER = "report"


def run_one(app: App) -> bool:
    if uses_launcher(app):
        raise InputError("hydra/launcher applies to sweeps. Add -m, even for a single job.")
    console, folder, sources = display.plain_console(), output_folder(), Sources()
    if folder.is_file():
        raise InputError(f"hydra.run.dir={folder} is a file. Name a folder.")
    (job,) = _prepare(app, sources, console)
    if store.reuse(folder, job):
        console.print("This very run is already done, so nothing was fitted.")
    else:
        store.require_writable(folder, job.record)
        if reason := store.why_again(folder, job):
            console.print(f"This run is repeated: {reason}.")
        with run_display.FitProgress(console, [job]) as progress:
            failure = run_jobs({job: folder}, sources, progress).get(job)
        if failure and failure.bad_input:
            raise InputError(failure.message)
        if failure:
            display.plain_console(stderr=True).print(
                f"error: {failure.message}\nThe traceback is in {folder / ERROR_FILE}"
            )
            return False
    run_display.print_run(folder, console)
    return True


def run_sweep(app: App) -> bool:
    started = time.perf_counter()
    console, sweep, sources = display.plain_console(), output_folder(sweep=True), Sources()
    if any(line.startswith("hydra.run.dir=") for line in app.master.hydra.overrides.hydra):
        raise InputError("hydra.run.dir is for a single run. For a sweep, set hydra.sweep.dir.")
    jobs = _prepare(app, sources, console, sweep)
    # A sweep without a folder of its own choosing gets a new one, and resumes from its neighbours.
    is_new = OmegaConf.is_interpolation(app.master.hydra.sweep, "dir")
    with store.locked(sweep):
        folders = {job: store.job_folder(sweep, job) for job in jobs}
        missing = {
            job: folder
            for job, folder in folders.items()
            if not store.reuse(folder, job, sweep.parent if is_new else None)
        }
        console.print(_workload(len(app.plan.jobs), len(jobs), len(missing), sweep))
        _print_reasons(missing, list(sweep.parent.glob("*/")) if is_new else [sweep], console)
        failures: dict[Job, Failure] = {}
        try:
            if missing and uses_launcher(app):
                failures = launch(app, missing, sweep, console)
            elif missing:
                with run_display.FitProgress(console, list(missing), lists_jobs=True) as progress:
                    failures = run_jobs(missing, sources, progress)
        except KeyboardInterrupt:
            console.print("Finished jobs are kept. Repeat the command to run the rest.")
            raise
        problems = {
            job: _problem(folder, failures.get(job))
            for job, folder in missing.items()
            if not store.is_done(folder, job)
        }
        if len(problems) < len(jobs):
            _report([f for f in folders.values() if (f / RECORD_FILE).exists()], sweep)
    finished = len(jobs) - len(problems)
    console.print(
        f"{finished} of {counted(len(jobs), 'job')} finished, "
        f"in {time.perf_counter() - started:.0f} s. Their folders are in {sweep}"
    )
    if problems:
        lines = (f"  {job.name}: {problem}" for job, problem in problems.items())
        display.plain_console(stderr=True).print(
            f"error: {counted(len(problems), 'job')} failed. Repeat the command to retry.",
            *lines,
            sep="\n",
        )
    return not problems


def _prepare(app: App, sources: Sources, console: Console, sweep: Path | None = None) -> list[Job]:
    jobs, warnings = prepare(app.plan.jobs, sources, sweep)
    shown = set()
    for job in jobs:
        source = sources.of(job.recipe)
        if source not in shown:
            shown.add(source)
            print_overview(source.dataset, job.request.config, console)
    display.print_warnings(warnings, console)
    return jobs


def _workload(asked: int, distinct: int, missing: int, sweep: Path) -> str:
    merged = f" ({asked} combinations, some the same job)" if asked > distinct else ""
    return (
        f"{counted(distinct, 'job')}{merged}: {distinct - missing} already done, "
        f"{missing} to run, in {sweep}"
    )


def _print_reasons(missing: Mapping[Job, Path], sweeps: list[Path], console: Console) -> None:
    reasons = Counter(
        store.why_again(folder, job, store.namesakes(job, sweeps))
        for job, folder in missing.items()
    )
    for reason, count in reasons.items():
        if reason:
            console.print(f"Running {counted(count, 'job')} again: {reason}.")


def _problem(folder: Path, failure: Failure | None) -> str:
    if (folder / ERROR_FILE).exists():
        message = failure.message if failure else read_record(folder).error
        return f"{message}\n    See {folder / ERROR_FILE}"
    return failure.message if failure else "It did not finish."


def _report(folders: list[Path], sweep: Path) -> None:
    from halide_cli.commands.report import print_report
    from halide_cli.report.build import write_report

    print_report(write_report(folders, sweep / REPORT_FOLDER), Console())
