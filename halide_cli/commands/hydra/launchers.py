"""Hand a sweep's jobs to one of Hydra's launchers: joblib, or submitit for SLURM."""

import copy
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks  # a launcher needs one, and none is public
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext, RunMode
from joblib.externals.loky.process_executor import TerminatedWorkerError
from omegaconf import DictConfig, read_write
from rich.console import Console

from halide_cli.commands.hydra.overrides import Setting
from halide_cli.commands.hydra.session import App
from halide_cli.errors import InputError
from halide_cli.evaluation.record import RunRecord
from halide_cli.experiment import store
from halide_cli.experiment.changes import changes
from halide_cli.experiment.cross_validation import Observer, run_jobs
from halide_cli.experiment.jobs import Job, Sources, prepare
from halide_cli.experiment.settings import JobRequest
from halide_cli.experiment.workers import Failure, attempt
from halide_cli.files import DiskFullError

# Hydra's default is none, but here a job goes on from its last finished fold.
REQUEUES_ON_TIMEOUT = 3
_OUT_OF_TIME = "Raise hydra.launcher.timeout_min, or repeat the command: finished folds are kept."


def uses_launcher(app: App) -> bool:
    return _name(app) != "basic"


def _name(app: App) -> str:
    return str(app.master.hydra.runtime.choices["hydra/launcher"])


def launch(
    app: App, folders: Mapping[Job, Path], sweep: Path, console: Console
) -> dict[Job, Failure]:
    """Run the jobs, wait for them, and return those that failed."""
    console.print(f"Waiting for the {_name(app)} launcher.")
    failures: dict[Job, Failure] = {}
    batches = [dict(folders)]
    while batches:
        batch = batches.pop(0)
        outcome = attempt(partial(_submit, app, batch, sweep))
        if not isinstance(outcome, Failure):
            failures |= outcome
        elif len(batch) > 1 and outcome.message.startswith(TerminatedWorkerError.__name__):
            batches = [*_after_a_kill(batch, console), *batches]
        else:
            failures |= dict.fromkeys(batch, _lost(app, outcome))
    # A job that was lost, or had no room, has not recorded its failure.
    for job, failure in failures.items():
        with suppress(DiskFullError), store.locked(folders[job], wait=True):
            store.write_failure(folders[job], job.record, failure.message, failure.details)
    return failures


def _after_a_kill(batch: dict[Job, Path], console: Console) -> list[dict[Job, Path]]:
    """joblib stops all its workers when one dies, and does not say whose job that was.

    So each job that was at work runs alone, which also helps if memory ran out.
    """
    status = {}
    for job, folder in batch.items():
        with store.locked(folder, wait=True):
            status[job] = store.status_of(folder)
    left = {job: folder for job, folder in batch.items() if status[job] != "finished"}
    suspects = [job for job in left if status[job] == "running"] or list(left)
    console.print(
        "A worker was killed. These jobs go on one at a time, from their last finished fold:",
        *(f"  {job.name}" for job in suspects),
        sep="\n",
    )
    alone = [{job: left.pop(job)} for job in suspects]
    return [left, *alone] if left else alone


def _lost(app: App, failure: Failure) -> Failure:
    cause = " ".join(failure.message.split())
    if cause.startswith("UncompletedJobError"):  # submitit quotes its whole log, as error.txt does
        cause = "It was killed or cancelled, as when memory or time runs out."
    return replace(failure, message=f"The {_name(app)} launcher lost this job. {cause}")


def _submit(app: App, folders: Mapping[Job, Path], sweep: Path) -> dict[Job, Failure]:
    master = copy.deepcopy(app.master)
    with read_write(master.hydra):
        master.hydra.mode = RunMode.MULTIRUN
        master.hydra.sweep.dir = str(sweep.resolve())
        typed = any("max_num_timeout=" in line for line in master.hydra.overrides.hydra)
        if master.hydra.launcher.get("max_num_timeout") == 0 and not typed:
            master.hydra.launcher.max_num_timeout = REQUEUES_ON_TIMEOUT
    by_submitit = _name(app).startswith("submitit")
    if by_submitit:  # its pickles and logs hold warnings and errors, which may name students
        (sweep / ".submitit").mkdir(mode=0o700, parents=True, exist_ok=True)
    jobs = [(job.request, job.record, path.resolve()) for job, path in folders.items()]
    task = _RemoteTask(jobs, by_submitit)
    # The task carries each job's settings, so Hydra need only know where they all go.
    lines = [[str(Setting("hydra.sweep.dir", str(sweep.resolve())))]] * len(folders)
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(master))
    launcher = Plugins.instance().instantiate_launcher(context, task, master)
    with _waiting_for_all() if by_submitit else nullcontext():
        returned: Sequence[JobReturn | Failure] = launcher.launch(lines, initial_job_idx=0)
    outcomes = (
        _lost(app, each) if isinstance(each, Failure) else each.return_value for each in returned
    )
    return {job: failure for job, failure in zip(folders, outcomes, strict=True) if failure}


@contextmanager
def _waiting_for_all() -> Iterator[None]:
    """Hydra would give up at the first job that submitit loses, while others are still queued."""
    import submitit

    jobs: Any = submitit.Job
    results = jobs.results

    def results_or_failure(job: Any) -> Any:
        outcome = attempt(lambda: results(job))
        return [outcome] if isinstance(outcome, Failure) else outcome

    jobs.results = results_or_failure
    try:
        yield
    finally:
        jobs.results = results


@dataclass(frozen=True)
class _RemoteTask:
    """What a launcher sends to each of its processes. It carries settings, never students' data."""

    jobs: list[tuple[JobRequest, RunRecord, Path]]
    by_submitit: bool

    def __call__(self, config: DictConfig) -> Failure | None:
        request, record, folder = self.jobs[HydraConfig.get().job.num]
        try:
            with _preemptible() if self.by_submitit else nullcontext():
                failure = attempt(lambda: _run_here(request, record, folder))
        except _Preempted as preempted:
            if isinstance(preempted.ending, SystemExit):
                raise preempted.ending from None
            failure = Failure(f"{preempted.ending} {_OUT_OF_TIME}", "")
        if failure:
            with suppress(DiskFullError), store.locked(folder, wait=True):
                store.write_failure(folder, record, failure.message, failure.details)
        return failure


class _Preempted(BaseException):
    """Carries submitit's exit past all that would catch it as a fit's error."""

    def __init__(self, ending: BaseException) -> None:
        self.ending = ending


@contextmanager
def _preemptible() -> Iterator[None]:
    """On SIGUSR2 submitit's handler requeues the job and exits, or raises that it may not."""
    import submitit

    number = submitit.JobEnvironment._usr_sig()
    requeue: Any = signal.getsignal(number)

    def handler(*arguments: Any) -> None:
        try:
            requeue(*arguments)
        except (Exception, SystemExit) as ending:
            raise _Preempted(ending) from None

    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, requeue)


def _run_here(request: JobRequest, planned: RunRecord, folder: Path) -> Failure | None:
    sources = _sources_of_sweep(folder.parent, planned.dataset and planned.dataset.hash)
    (job,), _ = prepare([request], sources, folder.parent)
    if job.record.key != planned.key:
        raise InputError(
            f"Since the sweep began, or on this machine, {changes(planned, job.record)}."
        )
    # An earlier submission of the same job may still be in the queue, or at work.
    with store.locked(folder, wait=True):
        if store.is_done(folder, job):
            return None
    # The launcher already fills the cores, so a job takes its folds one at a time.
    return run_jobs({job: folder}, sources, Observer(), workers=1).get(job)


@cache
def _sources_of_sweep(sweep: Path, data_hash: str | None) -> Sources:
    """A process that gets several jobs reads their data once."""
    return Sources()
