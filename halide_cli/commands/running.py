"""What `halide run` does once its settings are composed: check all, run what is missing, tell."""

import time
from pathlib import Path

from omegaconf import OmegaConf
from rich.console import Console

from halide_cli.commands import display
from halide_cli.commands.check import print_summary
from halide_cli.commands.hydra_app import App, output_folder
from halide_cli.commands.launchers import launch, uses_launcher
from halide_cli.errors import InputError
from halide_cli.evaluation.record import ERROR_FILE, RECORD_FILE, read_record
from halide_cli.experiment import store
from halide_cli.experiment.jobs import Job, Sources, prepare
from halide_cli.experiment.runner import run_jobs
from halide_cli.report.text import counted

REPORT_FOLDER = "report"


def run_one(app: App) -> bool:
    if uses_launcher(app):
        raise InputError("hydra/launcher applies to sweeps. Add -m, even for a single job.")
    console, folder, sources = display.plain_console(), output_folder(), Sources()
    if folder.is_file():
        raise InputError(f"hydra.run.dir={folder} is a file. Name a folder.")
    (job,) = _prepare(app, sources, console)
    if store.is_done(folder, job):
        console.print("This very run is already done, so nothing was fitted.")
    else:
        store.require_writable(folder, job.record)
        with display.FitProgress(console, [job]) as progress:
            failure = run_jobs({job: folder}, sources, progress).get(job)
        if failure and failure.bad_input:
            raise InputError(failure.message)
        if failure:
            display.plain_console(stderr=True).print(
                f"error: {failure.message}\nThe traceback is in {folder / ERROR_FILE}"
            )
            return False
    display.print_run(folder, console)
    return True


def run_sweep(app: App) -> bool:
    started = time.perf_counter()
    console, sweep, sources = display.plain_console(), output_folder(sweep=True), Sources()
    if any(line.startswith("hydra.run.dir=") for line in app.plan.master.hydra.overrides.hydra):
        raise InputError("hydra.run.dir is for a single run. For a sweep, set hydra.sweep.dir.")
    jobs = _prepare(app, sources, console)
    # A sweep without a folder of its own choosing gets a new one, and resumes from its neighbours.
    is_new = OmegaConf.is_interpolation(app.plan.master.hydra.sweep, "dir")
    with store.locked(sweep):
        folders = {job: store.job_folder(sweep, job) for job in jobs}
        missing = {
            job: folder
            for job, folder in folders.items()
            if not store.reuse(folder, job, sweep.parent if is_new else None)
        }
        console.print(_workload(len(app.plan.jobs), len(jobs), len(missing), sweep))
        try:
            if missing and uses_launcher(app):
                launch(app, missing, sweep, console)
            elif missing:
                with display.FitProgress(console, list(missing), lists_jobs=True) as progress:
                    run_jobs(missing, sources, progress)
        except KeyboardInterrupt:
            console.print("Finished jobs are kept. Repeat the command to run the rest.")
            raise
        problems = {job: problem for job in jobs if (problem := _problem(folders[job], job))}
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


def _prepare(app: App, sources: Sources, console: Console) -> list[Job]:
    jobs, warnings = prepare(app.plan.jobs, sources)
    shown = set()
    for job in jobs:
        source = sources.of(job.recipe)
        if source not in shown:
            shown.add(source)
            print_summary(source.dataset, console, job.request.config)
    for warning in warnings:
        console.print(f"warning: {warning}", style="yellow")
    return jobs


def _workload(asked: int, distinct: int, missing: int, sweep: Path) -> str:
    merged = f" ({asked} combinations, some the same job)" if asked > distinct else ""
    return (
        f"{counted(distinct, 'job')}{merged}: {distinct - missing} already done, "
        f"{missing} to run, in {sweep}"
    )


def _problem(folder: Path, job: Job) -> str | None:
    if store.is_done(folder, job):
        return None
    if not (folder / ERROR_FILE).exists():
        return "It did not finish."
    return f"{read_record(folder).error}\n    See {folder / ERROR_FILE}"


def _report(folders: list[Path], sweep: Path) -> None:
    from halide_cli.commands.report import print_report
    from halide_cli.report.build import write_report

    print_report(write_report(folders, sweep / REPORT_FOLDER), Console())
