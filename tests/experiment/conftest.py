import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor

from halide_cli.commands import execution
from halide_cli.commands.hydra.app import THREAD_VARIABLES
from halide_cli.evaluation.record import read_record
from tests.running import exit_status

CHECKOUT = Path(__file__).resolve().parents[2]
PRESETS = Path(__file__).parent / "presets"
SEMESTERS = ("S21", "F21", "S22")
STUDENTS = 12
STEPS = 4
COURSE = ("dataset=table", "dataset.decisions=log.csv", "dataset.students=grades.csv")
COURSE += ("dataset.features=[x,y]", "dataset.checks.marks=keep")
TOY = ("--config-dir", str(PRESETS), "method=toy", "workers=1", *COURSE)
ONE_FOLD = ("test_semesters=[S22]", "validation=false")


@dataclass
class Result:
    status: int
    out: str
    err: str
    fits: list[list[int]]  # of the toy method: students, process id and threads

    def ok(self):
        assert self.status == 0, self.out + self.err
        return self

    def refused(self, *words):
        assert self.status == 2, self.out + self.err
        assert not self.fits
        assert "Traceback" not in self.err
        for word in words:
            assert word in self.err
        return self


class Halide:
    """Runs the command in a folder that holds a small course."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        self.trace = folder / "trace.txt"
        self.reported = []

    def __call__(self, *arguments):
        self.trace.write_text("")
        status = exit_status(*arguments)
        return Result(status, *self.capsys.readouterr(), self._fits())

    def in_new_process(self, *arguments, **environment):
        self.trace.write_text("")
        done = subprocess.run(
            [sys.executable, "-m", "halide_cli", *arguments],
            capture_output=True,
            text=True,
            env=os.environ | environment,
        )
        return Result(done.returncode, done.stdout, done.stderr, self._fits())

    def _fits(self):
        return [list(map(int, line.split())) for line in self.trace.read_text().splitlines()]


def write_course(folder, semesters=SEMESTERS):
    """Three actions that follow two features. Every third student gains, and is an expert."""
    rng = np.random.default_rng(0)
    grades = pd.DataFrame(
        [
            (f"{s}-{n}", s, 40 + n, 90 if n % 3 == 0 else 35)
            for s in semesters
            for n in range(STUDENTS)
        ],
        columns=["student", "semester", "pretest", "posttest"],
    )
    grades["expert"] = grades.posttest > 50
    log = grades.loc[grades.index.repeat(STEPS), ["student", "semester"]].reset_index(drop=True)
    log["time"] = log.groupby("student").cumcount()
    log[["x", "y"]] = rng.normal(size=(len(log), 2)).round(3)
    leaning = np.column_stack([log.x, log.y, -log.x - log.y]) + rng.normal(size=(len(log), 3))
    log["action"] = np.array(["ask", "read", "solve"])[leaning.argmax(axis=1)]
    log.to_csv(folder / "log.csv", index=False)
    grades.to_csv(folder / "grades.csv", index=False)


def edit(path, change):
    frame = pd.read_csv(path)
    change(frame)
    frame.to_csv(path, index=False)


def contents(folder, *, ignore=("run.json", ".hydra", ".lock")):
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in files if path.parts[0] not in ignore}


def records(sweep):
    return {path.parent: read_record(path.parent) for path in Path(sweep).glob("*/run.json")}


@pytest.fixture
def halide_reporting(tmp_path, monkeypatch, capsys):
    write_course(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOY_TRACE", str(tmp_path / "trace.txt"))
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    monkeypatch.setenv("COLUMNS", "100")
    for name in THREAD_VARIABLES:
        monkeypatch.setenv(name, "4")
    yield Halide(tmp_path, capsys)
    get_reusable_executor(reuse=True).shutdown()  # joblib's workers would keep this environment


@pytest.fixture
def halide(halide_reporting, monkeypatch):
    """Notes which folders a sweep would report on. Drawing the report takes seconds."""

    def note(folders, sweep):
        halide_reporting.reported = folders

    monkeypatch.setattr(execution, "_report", note)
    return halide_reporting
