"""Addresses as ids, through every command that writes files: what others can read names nobody."""

import os
import re

import numpy as np
import pandas as pd
import pytest

from tests.pages.lettering import lettering
from tests.running import halide

NAMED = re.compile(r"school\.edu|Quill")
DATASET = "dataset=table dataset.decisions=../log.csv dataset.students=../grades.csv"
DATASET += " dataset.features=[pace,topic]"
COMMANDS = [
    f"run -m method=majority,logistic workers=1 value=true {DATASET} hydra.sweep.dir=sweep",
    f"run method=majority workers=1 groups=[room] {DATASET} hydra.run.dir=run",
    "report sweep --by room --students all --metrics f1 --resamples 20 -o by_room",
    "predict sweep/MODEL ../log.csv -o predicted.csv",
    "explain sweep/MODEL ../log.csv --students ../grades.csv -o explained",
    f"value sweep/MODEL {DATASET} dataset.semesters=[S22] -o valued",
    f"describe {DATASET} --by room -o described",
]


def write_course(folder):
    rng = np.random.default_rng(0)
    grades = pd.DataFrame(
        {
            "student": [f"pupil{number}@school.edu" for number in range(62)],
            "semester": np.repeat(["S21", "S22"], 31),
            "pretest": rng.integers(20, 60, 62),
            "posttest": rng.integers(50, 100, 62),
            "room": [*np.resize(["east", "west"], 60), "Mr Quill's", "Mr Quill's"],
            "name": [f"Ann Quill {number}" for number in range(62)],
        }
    )
    log = grades.loc[grades.index.repeat(8), ["student", "semester"]].reset_index(drop=True)
    log["time"] = log.groupby("student").cumcount() * 10.0
    log["pace"], log["topic"] = rng.normal(size=len(log)), rng.choice(["sums", "sets"], len(log))
    log["action"] = np.where(log["pace"] + rng.normal(size=len(log)) * 3 > 0, "hint", "solve")
    log.loc[log.index[-16:-12], "topic"] = "with Ann Quill"  # one student's, and new in S22
    log.loc[3, "action"] = None
    log.to_csv(folder / "log.csv", index=False)
    grades.drop(index=40).to_csv(folder / "grades.csv", index=False)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Every file, and the words in every figure."""
    folder = tmp_path_factory.mktemp("course") / "out"
    folder.mkdir()
    write_course(folder.parent)
    umask = os.umask(0o022)
    with pytest.MonkeyPatch.context() as patch, lettering() as figures:
        patch.chdir(folder)
        try:
            for command in COMMANDS:
                model = next(folder.glob("sweep/logistic*/models/S22"), "")
                words = [str(model) if word == "sweep/MODEL" else word for word in command.split()]
                halide(*words)
        finally:
            os.umask(umask)
    return [path for path in folder.rglob("*") if path.is_file()], figures


def names_somebody(path):
    return bool(NAMED.search(path.read_bytes().decode("latin-1")))


def test_a_file_that_names_a_student_is_its_owners_alone(written):
    naming = list(filter(names_somebody, written[0]))
    assert {"predictions.csv", "groups.csv", "predicted.csv"} <= {path.name for path in naming}
    assert [path for path in naming if path.stat().st_mode & 0o077] == []


def test_pages_their_tables_and_their_figures_name_nobody_and_can_be_shared(written):
    files, figures = written
    folders = [path.parent for path in files if path.name == "index.html"]
    assert {folder.name for folder in folders} == {
        "report",
        "by_room",
        "explained",
        "valued",
        "described",
    }
    shared = [path for path in files if any(map(path.is_relative_to, folders))]
    assert list(filter(names_somebody, shared)) == []
    assert all(path.stat().st_mode & 0o004 for path in shared)
    assert figures and not NAMED.search("\n".join(figures))


def test_groups_csv_holds_only_what_was_asked_for(written):
    (groups,) = (path for path in written[0] if path.name == "groups.csv")
    assert list(pd.read_csv(groups)) == ["student", "semester", "room"]
