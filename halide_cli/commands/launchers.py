"""Hand a sweep's jobs to one of Hydra's launchers: joblib, or submitit for SLURM."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, read_write
from rich.console import Console

from halide_cli.commands.hydra_app import App
from halide_cli.commands.overrides import quote
from halide_cli.errors import InputError
from halide_cli.evaluation.record import RunRecord
from halide_cli.experiment import store
from halide_cli.experiment.jobs import Job, Sources, prepare
from halide_cli.experiment.runner import Observer, run_jobs
from halide_cli.experiment.settings import JobRequest
from halide_cli.experiment.workers import Failure, attempt


def uses_launcher(app: App) -> bool:
    return app.plan.master.hydra.runtime.choices["hydra/launcher"] != "basic"


def launch(app: App, folders: Mapping[Job, Path], sweep: Path, console: Console) -> None:
    """Run the jobs and wait for them. Each leaves its results or its error in its folder."""
    master = copy.deepcopy(app.plan.master)
    with read_write(master.hydra):
        master.hydra.mode = RunMode.MULTIRUN
        master.hydra.sweep.dir = str(sweep.resolve())
    task = _RemoteTask([(job.request, job.record, path.resolve()) for job, path in folders.items()])
    same_folder = f"hydra.sweep.dir={quote(str(sweep.resolve()))}"
    context = HydraContext(app.hydra.config_loader, Callbacks(master))
    name = master.hydra.runtime.choices["hydra/launcher"]
    console.print(f"Waiting for the {name} launcher.")
    failure = attempt(
        lambda: (
            Plugins.instance()
            .instantiate_launcher(context, task, master)
            .launch([[*job.request.overrides, same_folder] for job in folders], initial_job_idx=0)
        )
    )
    if not isinstance(failure, Failure):
        return
    message = f"The {name} launcher stopped: {failure.message.strip().splitlines()[0]}"
    # A launcher gives up at the first job that it loses, while others may still be running.
    for job, folder in folders.items():
        with store.locked(folder, wait=True):
            if store.status_of(folder) != "failed":
                store.write_failure(folder, job.record, message, failure.details)


@dataclass(frozen=True)
class _RemoteTask:
    """What a launcher sends to each of its processes. It carries settings, never students' data."""

    jobs: list[tuple[JobRequest, RunRecord, Path]]

    def __call__(self, config: DictConfig) -> None:
        request, record, folder = self.jobs[HydraConfig.get().job.num]
        failure = attempt(lambda: _run_here(request, record, folder))
        if failure:
            with store.locked(folder, wait=True):
                store.write_failure(folder, record, failure.message, failure.details)


def _run_here(request: JobRequest, planned: RunRecord, folder: Path) -> None:
    sources = _sources_of_sweep(folder.parent, planned.dataset and planned.dataset.hash)
    (job,), _ = prepare([request], sources)
    if job.record.key != planned.key:
        raise InputError(
            "The data or the code changed after the sweep began, or differs on this machine."
        )
    # An earlier submission of the same job may still be in the queue, or at work.
    with store.locked(folder, wait=True):
        done = store.is_done(folder, job)
    if not done:
        # The launcher already fills the cores, so a job takes its folds one at a time.
        run_jobs({job: folder}, sources, Observer(), workers=1)


@cache
def _sources_of_sweep(sweep: Path, data_hash: str | None) -> Sources:
    """A process that gets several jobs reads their data once."""
    return Sources()
