"""Find run folders, and read their records and scores."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from halide_cli.dotted import leaves
from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold, temporal_folds
from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import (
    ERROR_FILE,
    METRICS_FILE,
    POPULATIONS,
    PREDICTIONS_FILE,
    PROTOCOLS,
    RECORD_FILE,
    VALIDATION_FILE,
    ExperimentRow,
    RunRecord,
    damaged,
    read_record,
    verify,
)
from halide_cli.spreadsheet import read_csv
from halide_cli.trajectories import Array

# One value for each of METRICS, by test semester, protocol and students.
Scores: TypeAlias = Mapping[tuple[str, str, str], Array]


@dataclass(frozen=True, eq=False)
class Run:
    record: RunRecord
    folder: Path | None  # None for a job of a sweep that never started
    scores: Scores = field(default_factory=dict)
    validation: Scores = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.record.status == "finished"

    @property
    def has_predictions(self) -> bool:
        """predictions.csv names students: only its owner can read it, and may have removed it."""
        return self.folder is not None and os.access(self.folder / PREDICTIONS_FILE, os.R_OK)

    @property
    def status(self) -> str:
        if self.folder is None:
            return "missing"
        return "unfinished" if self.record.status == "running" else self.record.status

    def problem(self, with_error: bool) -> str:
        """Why there are no scores, as a predicate."""
        if self.status == "failed" and with_error:
            return f"failed: {self.record.error or 'no error was recorded'}"
        if self.status == "failed":
            return f"failed. The cause is in its {ERROR_FILE}"
        return "never ran" if self.folder is None else "is still running, or was killed"

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings by dotted key."""
        return dict(leaves(self.record.config))

    @cached_property
    def typed(self) -> dict[str, str]:
        return {key: as_typed(value) for key, value in self.config.items()}

    @property
    def experiment_row(self) -> ExperimentRow | None:
        """The row that it was run as. That names a preset, whose `name` may be another."""
        record = self.record
        rows = record.experiment.rows if record.experiment else ()
        own = record.label, record.group, record.data
        alike = [row for row in rows if (row.label, row.group, row.data) == own]
        return max(alike, key=lambda row: row.method == record.method, default=None)

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        """Those that were tested or, for a run that did not finish, would have been."""
        if not self.record.temporal:
            # Each trains on all other students, so its name and their number say which it is.
            names = [fold.test for fold in self.record.folds] or self.record.planned
            return tuple(Fold((), name) for name in names)
        if self.finished or self.record.dataset is None:
            return tuple(Fold(fold.training, fold.test) for fold in self.record.folds)
        folds = temporal_folds(self.record.dataset.semesters, self.config.get("train_on", "all"))
        if (wanted := self.config.get("test_semesters")) is None:
            return tuple(folds)
        return tuple(fold for fold in folds if fold.test in np.atleast_1d(wanted).astype(str))


def find_runs(folder: Path) -> list[Path]:
    """The run folders at or under `folder`, which may be a run, a sweep or a folder of either."""
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {cause}. Name the folder of a run or of a sweep.")
    found = []
    for parent, children, files in os.walk(folder):
        # Hidden folders hold Hydra's settings and unfinished copies.
        children[:] = sorted(name for name in children if not name.startswith("."))
        if RECORD_FILE in files:
            found.append(Path(parent))
        elif METRICS_FILE in files:
            raise damaged(Path(parent), f"it has {METRICS_FILE} but no {RECORD_FILE}")
    if not found:
        raise InputError(
            f"There is no run in {folder}: no {RECORD_FILE} is in it or under it. Name a folder "
            "that `halide run` wrote."
        )
    return found


def read_run(folder: Path) -> Run:
    record = read_record(folder)
    if record.status != "finished":
        return Run(record, folder)
    if record.dataset is None or not record.folds:
        raise damaged(folder / RECORD_FILE, "it is finished but names no data or no folds")
    verify(folder, record)
    semesters = [fold.test for fold in record.folds]
    scores = _read_scores(folder / METRICS_FILE, semesters, PROTOCOLS)
    if not (folder / VALIDATION_FILE).exists():
        return Run(record, folder, scores)
    return Run(
        record, folder, scores, _read_scores(folder / VALIDATION_FILE, semesters, ["causal"])
    )


def read_results_file(path: Path, text: Sequence[str], others: Sequence[str]) -> pd.DataFrame:
    """A CSV file of a finished run, which must have the `text` columns and the `others`."""
    try:
        frame = read_csv(path, text=text)
    except OSError as error:
        raise damaged(path, f"it cannot be read ({error.strerror})") from None
    except ValueError as error:
        raise damaged(path, f"it is not valid CSV ({str(error).strip()})") from None
    if absent := [name for name in (*text, *others) if name not in frame]:
        raise damaged(path, f"it has no column {absent[0]}")
    return frame


def _read_scores(path: Path, semesters: Sequence[str], protocols: Sequence[str]) -> Scores:
    keys = ["test_semester", "protocol", "students"]
    frame = read_results_file(path, keys, METRICS)
    # Empty cells are undefined scores, so only the line end shows that the last line is whole.
    if not path.read_bytes().endswith(b"\n"):
        raise damaged(path, "its last line is cut short")
    try:
        values = frame[list(METRICS)].to_numpy(dtype=float)
    except ValueError as error:
        raise damaged(path, f"a score is not a number ({error})") from None
    scores = dict(zip(frame[keys].itertuples(index=False, name=None), values, strict=True))
    if len(scores) < len(frame):
        raise damaged(path, "a row is repeated")
    for key in ((s, p, who) for s in semesters for p in protocols for who in POPULATIONS):
        if key not in scores:
            raise damaged(path, f"it has no row for {', '.join(key)}")
    return scores


def as_typed(value: Any) -> str:
    """A setting's value as on the command line. 1 and 1.0 are the same setting."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_typed, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def in_order(value: str) -> tuple[int, float, str]:
    """A sort key for typed values: numbers by size, then words."""
    try:
        return 0, float(value), ""
    except ValueError:
        return 1, 0.0, value
