"""Run folders: where a job's results go, when they count as done, and who may write there."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold
from halide_cli.evaluation.record import (
    ERROR_FILE,
    GROUPS_FILE,
    METRICS_FILE,
    MODELS_FOLDER,
    PREDICTIONS_FILE,
    RECORD_FILE,
    VALIDATION_FILE,
    VALUES_FILE,
    FoldRecord,
    RunRecord,
    Status,
    checksum,
    is_intact,
    read_record,
    write_record,
)
from halide_cli.experiment.changes import changes
from halide_cli.experiment.jobs import Job
from halide_cli.files import SCRATCH_PREFIX, DiskFullError, atomic, needing_room
from halide_cli.spreadsheet import csv_text, write_csv

SETTINGS_FOLDER = ".hydra"
LOCK_FILE = ".lock"
VALIDATION_MODELS = ".validation"  # kept only until the run has finished
TABLES = (METRICS_FILE, PREDICTIONS_FILE, VALIDATION_FILE, VALUES_FILE, GROUPS_FILE)
RESULTS = (*TABLES, MODELS_FOLDER, ERROR_FILE)
KEY_DIGITS = 12
INTERRUPTED = "The run was interrupted."


def model_folder(run: Path, job: Job, fold: Fold) -> Path:
    """Named after what it tests, with %XX for what no file name may hold, such as a slash."""
    if fold not in job.folds:
        return run / VALIDATION_MODELS / str(job.fits.index(fold))
    unsafe = r'[<>:"/\\|?*%\x00-\x1f]|^\.|[. ]$'
    return run / MODELS_FOLDER / re.sub(unsafe, lambda match: f"%{ord(match[0]):02X}", fold.test)


def job_folder(sweep: Path, job: Job) -> Path:
    """A job's folder ends in its key, so a changed job never meets an earlier one's results."""
    key = job.record.key[:KEY_DIGITS]
    return next(sweep.glob(f"*-{key}"), sweep / f"{_stem(job)}-{key}")


def _stem(job: Job) -> str:
    words = re.sub(r"\b(method|data)=|\b[a-z_.]+\.(?=\w+=)", "", job.name)
    return re.sub(r"[^A-Za-z0-9_.=+-]+", "-", words)[:100].lstrip(".")


def is_done(folder: Path, job: Job) -> bool:
    """Whether `folder` holds this very job, finished, with all its files as it wrote them."""
    record = _own_record(folder, job)
    if record is None or record.status != "finished":
        return False
    return METRICS_FILE in record.checksums and not _spoilt(folder, record)


def _own_record(folder: Path, job: Job) -> RunRecord | None:
    record = read_record(folder) if (folder / RECORD_FILE).exists() else None
    return record if record and record.key == job.record.key else None


def _readable_record(folder: Path) -> RunRecord | None:
    """Damage to an earlier run is no reason to stop this one."""
    with suppress(InputError):
        return read_record(folder)
    return None


def _spoilt(folder: Path, record: RunRecord) -> list[str]:
    return [name for name in record.checksums if not is_intact(folder, name, record)]


def _kept_models(folder: Path, job: Job) -> int:
    return sum(model_folder(folder, job, fold).is_dir() for fold in job.fits)


def reuse(folder: Path, job: Job, earlier_sweeps: Path | None = None) -> bool:
    """Take up what the job has finished: in `folder`, or in a sweep under `earlier_sweeps`.

    True if that is all of it.
    """
    if earlier_sweeps is not None and not folder.exists():
        earlier = sorted(earlier_sweeps.glob(f"*/*-{job.record.key[:KEY_DIGITS]}"))
        attempts = [path for path in earlier if _readable_record(path)]
        if attempts := [path for path in attempts if _own_record(path, job)]:
            _copy(max(attempts, key=lambda at: (is_done(at, job), _kept_models(at, job))), folder)
    if not is_done(folder, job):
        return False
    # The same results may now be a row of another table, or have other groups of students.
    done = read_record(folder)
    checksums = {name: value for name, value in done.checksums.items() if name != GROUPS_FILE}
    checksums |= _write_groups(folder, job)
    for name in done.checksums.keys() - checksums.keys():
        (folder / name).unlink()
    relabelled = replace(
        _finished(job, done.folds, done.timings, checksums), versions=done.versions
    )
    if relabelled.config != done.config:
        write_settings(folder, job.request.config, job.request.overrides)
    if relabelled != done:
        write_record(relabelled, folder)
    return True


def _copy(earlier: Path, folder: Path) -> None:
    def copy_file(source: str, target: str) -> None:
        with needing_room(folder):  # copytree would hide the cause in a list of errors
            shutil.copy2(source, target)

    unfinished = shutil.ignore_patterns(LOCK_FILE, f"{SCRATCH_PREFIX}*")
    with atomic(folder) as copy:
        shutil.copytree(earlier, copy, ignore=unfinished, copy_function=copy_file)


def why_again(folder: Path, job: Job, namesakes: Sequence[Path] = ()) -> str | None:
    """Why a job that is not done has to run, if it or one of its `namesakes` ran before."""
    if own := _own_record(folder, job):
        if spoilt := _spoilt(folder, own):
            return f"{folder / spoilt[0]} was edited, cut short or removed"
        kept = _kept_models(folder, job)
        ended = "failed" if own.status == "failed" and own.error != INTERRUPTED else "was cut off"
        return f"the last attempt {ended}" + ", and its finished folds are kept" * bool(kept)
    for path in sorted(namesakes, key=lambda path: path.stat().st_mtime, reverse=True):
        earlier = _readable_record(path)
        if not earlier or earlier.status != "finished" or earlier.key == job.record.key:
            continue
        names = {record.dataset and record.dataset.name for record in (earlier, job.record)}
        if path.parent == folder.parent or len(names) == 1:  # else it is another course's sweep
            return changes(earlier, job.record)
    return None


def namesakes(job: Job, sweeps: Sequence[Path]) -> list[Path]:
    """The folders of jobs with this one's method, data, swept settings and seed."""
    return [path for at in sweeps for path in at.glob(f"{_stem(job)}-{'?' * KEY_DIGITS}")]


def require_writable(folder: Path, record: RunRecord) -> None:
    """Refuse a folder that holds results. What an unfinished run left behind is not a result."""
    if (folder / RECORD_FILE).exists():
        earlier = read_record(folder)
        if earlier.status == "finished" and earlier.key != record.key:
            raise InputError(
                f"{folder} already holds a finished run, and since then "
                f"{changes(earlier, record)}. Move it away, or choose another hydra.run.dir."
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
        with needing_room(folder):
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
    """Mark the locked `folder` as running. Of an earlier attempt, only this job's models stay."""
    require_writable(folder, job.record)
    stale = [folder / MODELS_FOLDER, folder / VALIDATION_MODELS]
    if own := _own_record(folder, job):
        spoilt = _spoilt(folder, own)
        models = (model_folder(folder, job, fold) for fold in job.folds)
        stale = [path for path in models if any((folder / n).parent == path for n in spoilt)]
        stale += [
            *folder.glob(f"{SCRATCH_PREFIX}*"),
            *folder.glob(f"{MODELS_FOLDER}/{SCRATCH_PREFIX}*"),
        ]
    # Before the record changes, so that no kill leaves another job's models under this one's key.
    for path in stale:
        shutil.rmtree(path, ignore_errors=True)
        if path.exists() and not path.name.startswith(SCRATCH_PREFIX):  # it would be scored
            raise InputError(f"Cannot remove {path}, which an earlier run left. Move it away.")
    write_record(job.record, folder)
    for name in (*TABLES, ERROR_FILE):
        (folder / name).unlink(missing_ok=True)
    write_settings(folder, job.request.config, job.request.overrides)


def finish(
    folder: Path, job: Job, folds: tuple[FoldRecord, ...], timings: dict[str, float]
) -> None:
    """Write the record last: a folder counts as finished only once all else is there."""
    _write_groups(folder, job)
    files = [folder / name for name in TABLES]
    files += [file for fold in job.folds for file in model_folder(folder, job, fold).glob("[!.]*")]
    checksums = {f.relative_to(folder).as_posix(): checksum(f) for f in sorted(files) if f.exists()}
    write_record(_finished(job, folds, timings, checksums), folder)
    shutil.rmtree(folder / VALIDATION_MODELS, ignore_errors=True)


def _finished(
    job: Job, folds: tuple[FoldRecord, ...], timings: dict[str, float], checksums: dict[str, str]
) -> RunRecord:
    of_folds = (f"Testing {fold.test}: {warning}" for fold in folds for warning in fold.warnings)
    return replace(
        job.record,
        status="finished",
        timings=timings,
        folds=folds,
        warnings=(*job.record.warnings, *of_folds),
        checksums=checksums,
    )


def _write_groups(folder: Path, job: Job) -> dict[str, str]:
    """Bring groups.csv up to date, and give its checksum. No fit depends on it."""
    path = folder / GROUPS_FILE
    if job.groups is None:
        return {}
    if not path.exists() or path.read_bytes() != csv_text(job.groups).encode():
        write_csv(job.groups, path, replace=True, private=True)
    return {GROUPS_FILE: checksum(path)}


def write_settings(folder: Path, config: Mapping[str, Any], overrides: Sequence[str]) -> None:
    with atomic(folder / SETTINGS_FOLDER, replace=True) as scratch:
        scratch.mkdir()
        for name, content in (("config", dict(config)), ("overrides", list(overrides))):
            text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
            (scratch / f"{name}.yaml").write_text(text, encoding="utf-8")


def write_failure(folder: Path, record: RunRecord, message: str, details: str) -> None:
    if status_of(folder) == "finished":
        return  # by another submission of this job, or just before an interruption
    for name in TABLES:
        (folder / name).unlink(missing_ok=True)
    with suppress(DiskFullError):  # the record then still says that the run has not finished
        write_record(replace(record, status="failed", error=message), folder)
        with atomic(folder / ERROR_FILE, replace=True, private=True) as scratch:
            scratch.write_text(f"{message}\n\n{details}", encoding="utf-8")


def status_of(folder: Path) -> Status | None:
    return read_record(folder).status if (folder / RECORD_FILE).exists() else None
