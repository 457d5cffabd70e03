"""Reports on what `halide run` really writes."""

import shutil

import numpy as np
import pytest

from halide_cli.spreadsheet import read_csv
from tests.model.course import course
from tests.running import halide

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Two methods on three folds of the students of one semester."""
    log, grades = (table.assign(semester="S21") for table in course())
    log.to_csv(tmp_path / "log.csv", index=False)
    grades.assign(room=np.resize(["a", "b"], len(grades))).to_csv(
        tmp_path / "grades.csv", index=False
    )
    words = "run -m method=majority,logistic folds=students n_folds=3 workers=1 hydra.sweep.dir=out"
    words += " dataset=table dataset.decisions=log.csv dataset.students=grades.csv groups=room"
    monkeypatch.chdir(tmp_path)
    halide(*words.split())
    return tmp_path / "out"


def test_student_folds_get_the_whole_report_and_are_called_not_temporal(
    halide_report, cohort, monkeypatch
):
    for path in cohort.glob("*/groups.csv"):
        path.unlink()
    (cohort / "grades.csv").write_text("another course's")
    monkeypatch.chdir(cohort)
    status, printed = halide_report(cohort, "--students", "all", "--by", "room")
    assert status == 0
    report = cohort / "report"
    for text in (printed, (report / "index.html").read_text("utf-8")):
        assert "not temporal" in text
        assert "a Friedman test over them is optimistic" in text
        assert "earlier semesters" not in text
    intervals = read_csv(report / "intervals.csv").query("metric == 'f1'")
    assert intervals["estimate"].tolist() == pytest.approx(
        read_csv(report / "table.csv")["f1_mean"]
    )
    assert (intervals["low"] < intervals["high"]).all()
    assert set(read_csv(report / "by_room.csv").query("students == 'all'")["n_students"]) == {14}


def test_an_edited_or_shortened_file_is_refused_by_name(halide_report, cohort):
    run = next(cohort.glob("logistic*"))
    shutil.rmtree(cohort / "report")
    for name in ("metrics.csv", "predictions.csv", "groups.csv"):
        whole = (run / name).read_bytes()
        for changed in (whole.replace(b"1", b"2", 1), whole[: whole.rindex(b"\n", 0, -1) + 1]):
            (run / name).write_bytes(changed)
            status, printed = halide_report(cohort)
            assert status == 2
            assert f"{name} is damaged" in printed
        (run / name).write_bytes(whole)
    assert not (cohort / "report").exists()
