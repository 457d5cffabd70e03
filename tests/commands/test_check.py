"""`halide check`, the short form that a run prints, and the newcomer's page."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from halide_cli.commands.hydra.app import THREAD_VARIABLES
from halide_cli.commands.overview import print_overview
from tests.ingest.course import course, from_frames, mentions
from tests.running import exit_status

DOCS = Path(__file__).resolve().parents[2] / "docs"
FILES = ("dataset=table", "dataset.decisions=my log, été.csv", "dataset.students=grades.xlsx")
LOG, GRADES = course(students=[f"s{number}" for number in range(6)])


@pytest.fixture
def halide(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in (*THREAD_VARIABLES, "COLUMNS"):
        monkeypatch.setenv(name, "100" if name == "COLUMNS" else "1")

    def call(*arguments, status=0):
        code = exit_status(*arguments)
        output = "".join(capsys.readouterr())
        assert code == status, output
        return output

    return call


def save(log=LOG, grades=GRADES):
    log.to_csv("my log, été.csv", index=False)
    grades.to_excel("grades.xlsx", index=False)


def test_the_report(halide, tmp_path):
    log = LOG.assign(action=["solve", "[b]=1+1", "solve", "solve"] * 12)
    save(log, GRADES.assign(expert=[1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0])[:-1])
    output = halide("check", *FILES)
    assert re.search(r"decisions +\[b\]=1\+1 +solve", output)
    assert re.search(r"S21 +6 +2 +24 +25.0% +75.0%", output)
    assert re.search(r"F21 +5 +1 +20 +25.0% +75.0%", output)
    assert mentions(output, "Semester order: S21, F21", "test F21 (5 students), train on S21 (6")
    assert re.search(r"Rows left out\n +4 +my log, été.csv, rows 46, 47, 48, 49", output)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["grades.xlsx", "my log, été.csv"]


def test_names_that_the_terminal_cannot_spell():
    console = Console(file=io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    config = {"method": {}}
    print_overview(from_frames(LOG, GRADES, name="Été"), config, console)
    assert console.file.buffer.getvalue().startswith(rb"\xc9t\xe9: 12 students")


def test_a_log_of_events_alone_runs_and_no_input_changes(halide, tmp_path):
    save(LOG[["student", "semester", "time", "action"]].assign(action=["a", "b"] * 24))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "'last action = a'" in halide("check", *FILES)
    halide("run", *FILES, "method=logistic", "workers=1", "hydra.run.dir=out")
    assert (pd.read_csv("out/metrics.csv")["accuracy"] == 1).all()
    assert {path: path.read_bytes() for path in before} == before


def test_problems_end_with_status_2(halide):
    save(LOG.assign(elapsed=["fast", *range(47)]), GRADES.assign(pretest=101))
    assert mentions(halide("check", *FILES, status=2), "row 2 ('fast')", "above full marks")


def test_clusters_too_small_for_their_dimension(halide):
    save(LOG.assign(**{f"x{n}": np.random.default_rng(n).random(len(LOG)) for n in range(30)}))
    # 6 students x 3 full windows, in 6 clusters; 34 features are projected onto 20.
    assert mentions(halide("check", *FILES), "too small", "about 3 windows", "40 dimensions")
    assert "too small" not in halide("check", *FILES, "method.Q=2", "method.segment_dims=2")
    assert "too small" not in halide("check", *FILES, "method=edm")
    wide = ("method.omega=60", "method.segment_dims=null", "dataset.history.enabled=false")
    assert "2,100 dimensions, over the limit of 2,000" in halide("check", *FILES, *wide, status=2)


def test_only_one_semester(halide):
    save(LOG[:24], GRADES[:6])
    assert "folds need two semesters" in halide("check", *FILES)
    assert "need two semesters" in halide("run", *FILES, "method=majority", status=2)
    assert "Semester order: S21" in halide("fit", *FILES, "method=majority")


def test_a_fold_with_no_expert(halide):
    save(grades=GRADES.assign(expert=GRADES["semester"] == "F21"))
    assert mentions(
        halide("check", *FILES, "data=e", status=2), "no expert to train on in S21", "rule"
    )
    save(grades=GRADES.assign(expert=GRADES["semester"] == "S21"))
    assert mentions(halide("check", *FILES), "no expert to test in semester F21", "rule")


def test_a_data_set_file_given_by_its_path(halide, tmp_path):
    save(LOG.rename(columns={"action": "KC (a, b)"}), GRADES.assign(pretest=0.5, posttest=0.75))
    path = tmp_path / "settings" / "my course.yaml"
    path.parent.mkdir()
    path.write_text(
        "decisions: ../my log, été.csv\nstudents: ../grades.xlsx\nmax_score: 1\n"
        "columns:\n  action: KC (a, b)\n  order:\nexclude: [topic]\nfeatures: [mastery, 'top*']\n",
        encoding="utf-8",
    )
    output = halide("check", f"dataset={path}", "dataset.exclude=[]")
    assert "my course: 12 students, 48 decisions, 2 features" in output
    assert "max_score" not in output
    assert "absent.yaml" in halide("check", "dataset=absent.yaml", status=2)


def test_the_newcomers_page(halide):
    page = (DOCS / "your-data.md").read_text(encoding="utf-8")
    output = ""
    for kind, body in re.findall(r"```(sh|text|yaml)\n(.*?)```", page, re.DOTALL):
        if kind == "yaml":
            path = Path(re.search(r"Save this as `(.*?)`", page)[1])
            path.parent.mkdir(parents=True)
            path.write_text(body, encoding="utf-8")
        elif kind == "sh":
            program, *arguments = shlex.split(body.replace("\\\n", " "))
            assert program == "halide"
            output = halide(*arguments, status=2 if "dataset.max_score=90" in arguments else 0)
        else:
            assert " ".join(body.split()) in " ".join(output.split())
    tested = pd.read_csv("first-run/metrics.csv")["test_semester"]
    assert set(tested) == {"S22", "S24", "F24", "S25"}
    assert len(pd.read_csv("comparison/report/table.csv")) == 2
    for name in ("table.md", "table.tex", "index.html"):
        assert Path("comparison/report", name).is_file()
