"""Files of format 1 must stay readable, and mean the same, in every later release."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import halide_cli
from halide_cli.evaluation.record import read_record
from tests.models.course import probabilities

FORMAT_1 = Path(__file__).resolve().parents[1] / "fixtures" / "format1"


@pytest.mark.parametrize(
    ("model", "answers"), [("model", "predictions.csv"), ("run/models/S22", "run/predictions.csv")]
)
def test_a_stored_model_still_gives_its_predictions(halide, model, answers, tmp_path):
    output = tmp_path / "out.csv"
    assert halide("predict", FORMAT_1 / model, FORMAT_1 / "decisions.csv", "-o", output)[0] == 0
    expected = pd.read_csv(FORMAT_1 / answers).drop(columns="expert", errors="ignore")
    found = pd.read_csv(output).tail(len(expected)).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, rtol=0)


def test_a_stored_student_still_resumes():
    student = halide_cli.load(FORMAT_1 / "model").resume((FORMAT_1 / "student.json").read_text())
    waiting, following = pd.read_csv(FORMAT_1 / "decisions.csv").iloc[2:4].to_dict("records")
    student.observe(waiting["action"], waiting)
    found = list(student.predict(following, time=following["time"]).values())
    expected = probabilities(pd.read_csv(FORMAT_1 / "predictions.csv"))[3]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_stored_run_is_still_reported(halide, tmp_path):
    assert read_record(FORMAT_1 / "run").status == "finished"
    assert halide("report", FORMAT_1 / "run", "--output", tmp_path / "report")[0] == 0
    (table,) = tmp_path.rglob("table.md")
    metrics = pd.read_csv(FORMAT_1 / "run" / "metrics.csv")
    headline = metrics.query("protocol == 'causal' and students == 'experts'")
    assert f"{headline['auc'].item():.3f}".lstrip("0") in table.read_text(encoding="utf-8")
