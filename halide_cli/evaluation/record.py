"""The run format: the files of a run folder, and run.json, which says what was run on what."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from halide_cli.diagnostics import Diagnostics
from halide_cli.errors import InputError
from halide_cli.files import atomic
from halide_cli.settings import adapter

FORMAT_VERSION = 1

RECORD_FILE = "run.json"
METRICS_FILE = "metrics.csv"
# The columns of metrics.csv, scored on training semesters alone. `test_semester` names the fold
# for which a score may be used.
VALIDATION_FILE = "validation.csv"
PREDICTIONS_FILE = "predictions.csv"
GROUPS_FILE = "groups.csv"  # student, semester, and the columns of the grades that `groups` names
VALUES_FILE = "values.csv"
MODELS_FOLDER = "models"
ERROR_FILE = "error.txt"

# The columns of metrics.csv that come before the metrics.
SCORE_KEYS = ("method", "data", "seed", "test_semester", "protocol", "students")
PROTOCOLS = ("causal", "retrospective")
POPULATIONS = ("experts", "all")

Status = Literal["running", "finished", "failed"]


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    hash: str  # of the parsed content, not of paths
    simulated: bool
    semesters: tuple[str, ...]  # in time order


@dataclass(frozen=True)
class FoldRecord:
    test: str
    training: tuple[str, ...]
    seconds: float
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    warnings: tuple[str, ...] = ()  # of what the test students have and the training ones lacked
    resumed: bool = False  # its model was kept from an earlier attempt: `seconds` is scoring alone


@dataclass(frozen=True)
class ExperimentRow:
    method: str
    data: str
    label: str  # as a paper prints it: HALIDE0, EDM_W
    group: str = ""  # bold marks the best of the neighbouring rows that share a group
    settings: dict[str, Any] = field(default_factory=dict, hash=False)  # its own, by dotted key


@dataclass(frozen=True)
class ExperimentRecord:
    name: str
    rows: tuple[ExperimentRow, ...]  # in the table's order, whether or not they ran
    diagrams: tuple[str, ...] = ()  # the metrics that get a critical difference diagram


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    status: Status
    error: str | None = None
    key: str  # fingerprint of data, settings and code: runs with equal keys are the same run
    code: str  # fingerprint of the code that reads, fits and scores
    custom_code: str = ""  # fingerprint of a user's own method
    method: str
    data: str
    seed: int
    label: str | None = None
    group: str | None = None
    dataset: DatasetRecord | None  # None where a job failed before its data was read
    config: dict[str, Any]  # resolved, with only the keys that the method has
    working_directory: str = ""  # where the paths in `config` start
    # What to type for this job's settings alone. Empty where a user's own experiment or root config
    # has a say in them, and None in earlier releases' runs.
    arguments: tuple[str, ...] | None = None
    # This job's value of each swept key that applies to it, and all values of every swept key.
    # From the two a report can tell which jobs of a sweep never started.
    swept: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    experiment: ExperimentRecord | None = None
    versions: dict[str, str] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)  # seconds; `total` is the whole run
    temporal: bool = True  # false where students were dealt into folds
    planned: tuple[str, ...] = ()  # the folds to test, whether or not they finished
    folds: tuple[FoldRecord, ...] = ()
    warnings: tuple[str, ...] = ()  # each on one line. They may name students, so no page has them
    notes: int = 0  # how many the input drew
    summaries: tuple[str, ...] = ()  # of its notes and warnings, for pages: they name nobody
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256, by path within the run


def write_record(record: RunRecord, folder: Path) -> None:
    """Write run.json. It replaces the record of an earlier stage of the same run."""
    content = {"format_version": FORMAT_VERSION} | adapter(RunRecord).dump_python(
        record, warnings=False
    )
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_plain)
    may_name_students = bool(record.warnings or record.error)
    with atomic(folder / RECORD_FILE, replace=True, private=may_name_students) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    """NumPy numbers as Python's, and paths as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD_FILE
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a run's folder.") from None
    except ValueError as error:
        raise damaged(path, f"it is not complete JSON ({error})") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(path, "it has no valid format_version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has run format {version}, which is newer than the format {FORMAT_VERSION} "
            "that this version of halide reads. Upgrade halide-cli."
        )
    try:
        return adapter(RunRecord).validate_python(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(folder: Path, name: str, record: RunRecord) -> bool:
    """Whether the file `name` is there, and as the run wrote it."""
    try:
        return checksum(folder / name) == record.checksums[name]
    except OSError:
        return False


def verify(folder: Path, record: RunRecord) -> None:
    """Refuse a table that has changed since the run wrote it. Models check themselves on loading.

    A table that was removed or is another user's passes, as does a run without checksums.
    """
    for name in record.checksums:
        path = folder / name
        if (
            path.suffix == ".csv"
            and os.access(path, os.R_OK)
            and not is_intact(folder, name, record)
        ):
            raise damaged(path, "it was edited or cut short after the run wrote it")


def damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}. Restore it, or move {path.parent} away and repeat the run."
    )
