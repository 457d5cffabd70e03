"""Run folders: where a job's results go, when they count as done, and who may write there."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from halide_cli.errors import InputError
from halide_cli.evaluation.record import (
    ERROR_FILE,
    METRICS_FILE,
    MODELS_FOLDER,
    PREDICTIONS_FILE,
    RECORD_FILE,
    VALIDATION_FILE,
    RunRecord,
    Status,
    read_record,
    write_record,
)
from halide_cli.experiment.jobs import Job
from halide_cli.files import atomic

SETTINGS_FOLDER = ".hydra"
LOCK_FILE = ".lock"
RESULTS = (METRICS_FILE, PREDICTIONS_FILE, VALIDATION_FILE, MODELS_FOLDER, ERROR_FILE)
KEY_DIGITS = 12


def model_folder(run: Path, semester: str) -> Path:
    """Named after the semester, with %XX for what no file name may hold, such as a slash."""
    unsafe = r'[<>:"/\\|?*%\x00-\x1f]|^\.|[. ]$'
    return run / MODELS_FOLDER / re.sub(unsafe, lambda match: f"%{ord(match[0]):02X}", semester)


def job_folder(sweep: Path, job: Job) -> Path:
    """A job's folder ends in its key, so a changed job never meets an earlier one's results."""
    key = job.record.key[:KEY_DIGITS]
    words = re.sub(r"\b(method|data)=|\b[a-z_.]+\.(?=\w+=)", "", job.name)
    readable = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", words)[:100].lstrip(".")
    return next(sweep.glob(f"*-{key}"), sweep / f"{readable}-{key}")


def is_done(folder: Path, job: Job) -> bool:
    """Whether `folder` holds this very job, finished and with all its files."""
    expected = [folder / name for name in (RECORD_FILE, METRICS_FILE, PREDICTIONS_FILE)]
    expected += [model_folder(folder, fold.test) for fold in job.folds]
    expected += [folder / VALIDATION_FILE] if job.validated else []
    if not all(path.exists() for path in expected):
        return False
    record = read_record(folder)
    return record.status == "finished" and record.key == job.record.key


def reuse(folder: Path, job: Job, earlier_sweeps: Path | None) -> bool:
    """Take up the job's finished results: in `folder`, or from a sweep under `earlier_sweeps`."""
    if earlier_sweeps is not None and not folder.exists():
        for earlier in sorted(earlier_sweeps.glob(f"*/*-{job.record.key[:KEY_DIGITS]}")):
            if is_done(earlier, job):
                with atomic(folder) as copy:
                    shutil.copytree(earlier, copy)
                break
    if not is_done(folder, job):
        return False
    # The same results may now be a row of another table, or a point of a wider grid.
    done = read_record(folder)
    relabelled = replace(
        job.record,
        status="finished",
        versions=done.versions,
        timings=done.timings,
        folds=done.folds,
    )
    if relabelled != done:
        write_record(relabelled, folder)
    return True


def require_writable(folder: Path, record: RunRecord) -> None:
    """Refuse a folder that holds results. What an unfinished run left behind is not a result."""
    if (folder / RECORD_FILE).exists():
        earlier = read_record(folder)
        if earlier.status == "finished" and earlier.key != record.key:
            raise InputError(
                f"{folder} already holds a finished run with other data, settings or code. Move it "
                "away, or choose another hydra.run.dir."
            )
    elif taken := [name for name in (*RESULTS, SETTINGS_FOLDER) if (folder / name).exists()]:
        raise InputError(
            f"{folder / taken[0]} already exists. Move it away, or choose another hydra.run.dir."
        )


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Make `folder` and keep other processes out of it. The lock ends with this process."""
    lock = FileLock(folder / LOCK_FILE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=wait)
    except Timeout:
        raise InputError(
            f"Another halide process is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror}. Choose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def begin(folder: Path, job: Job) -> None:
    """Mark the locked `folder` as running, and clear what an earlier attempt left in it."""
    require_writable(folder, job.record)
    write_record(job.record, folder)
    shutil.rmtree(folder / MODELS_FOLDER, ignore_errors=True)
    for name in RESULTS:
        (folder / name).unlink(missing_ok=True)
    write_settings(folder, job.request.config, job.request.overrides)


def write_settings(folder: Path, config: Mapping[str, Any], overrides: Sequence[str]) -> None:
    with atomic(folder / SETTINGS_FOLDER, replace=True) as scratch:
        scratch.mkdir()
        for name, content in (("config", dict(config)), ("overrides", list(overrides))):
            text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
            (scratch / f"{name}.yaml").write_text(text, encoding="utf-8")


def write_failure(folder: Path, record: RunRecord, message: str, details: str) -> None:
    if status_of(folder) == "finished":
        return  # by another submission of this job, or just before an interruption
    with atomic(folder / ERROR_FILE, replace=True) as scratch:
        scratch.write_text(f"{message}\n\n{details}", encoding="utf-8")
    write_record(replace(record, status="failed", error=message), folder)


def status_of(folder: Path) -> Status | None:
    return read_record(folder).status if (folder / RECORD_FILE).exists() else None
