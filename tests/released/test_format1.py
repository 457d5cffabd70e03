"""Files of format 1 must stay readable, and mean the same, in every later release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import halide_cli
from halide_cli.data.fingerprint import fingerprint
from halide_cli.evaluation.record import read_record
from halide_cli.ingest.sources import load_dataset
from tests.model.course import probabilities

FORMAT_1 = Path(__file__).resolve().parents[1] / "fixtures" / "format1"
FITTED = [FORMAT_1, *sorted((FORMAT_1 / "kinds").iterdir())]
RUNS = [FORMAT_1 / "run", *sorted((FORMAT_1 / "sweep").iterdir())]


def test_the_fixtures_hold_every_kind_of_released_predictor():
    stored = (json.loads((folder / "model" / "model.json").read_text()) for folder in FITTED)
    kinds = {document["model"]["predictor"]["$kind"] for document in stored}
    assert kinds == {"ahirl", "boosting", "flat", "hierarchy", "logistic", "mil", "plus", "table"}


@pytest.mark.parametrize("folder", FITTED + RUNS, ids=lambda folder: folder.name)
def test_a_stored_model_still_gives_its_predictions(halide, folder, tmp_path):
    model = folder / ("models/S22" if folder in RUNS else "model")
    output = tmp_path / "out.csv"
    assert halide("predict", model, FORMAT_1 / "decisions.csv", "-o", output)[0] == 0
    expected = pd.read_csv(folder / "predictions.csv").drop(columns="expert", errors="ignore")
    found = pd.read_csv(output).tail(len(expected)).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("folder", FITTED, ids=lambda folder: folder.name)
def test_a_stored_student_still_resumes_even_once_the_model_is_saved_again(folder, tmp_path):
    halide_cli.load(folder / "model").save(tmp_path / "again")
    waiting, following = pd.read_csv(FORMAT_1 / "decisions.csv").iloc[2:4].to_dict("records")
    expected = probabilities(pd.read_csv(folder / "predictions.csv"))
    for model in (folder / "model", tmp_path / "again"):
        student = halide_cli.load(model).resume((folder / "student.json").read_text())
        repeated = student.predict(waiting, time=waiting["time"])
        student.observe(waiting["action"], waiting)
        found = [repeated, student.predict(following, time=following["time"])]
        np.testing.assert_allclose([list(p.values()) for p in found], expected[2:4], atol=1e-5)


def test_the_data_of_a_stored_run_keeps_its_hash():
    files = {name: FORMAT_1 / f"{name}.csv" for name in ("decisions", "students")}
    record = read_record(FORMAT_1 / "run")
    config = record.config["dataset"] | files | {"features": ["*"], "ties": "file_order"}
    assert fingerprint(load_dataset(config)) == record.dataset.hash


def test_a_stored_run_is_still_reported(halide, tmp_path):
    assert read_record(FORMAT_1 / "run").status == "finished"
    assert halide("report", FORMAT_1 / "run", "--output", tmp_path / "report")[0] == 0
    (table,) = tmp_path.rglob("table.md")
    metrics = pd.read_csv(FORMAT_1 / "run" / "metrics.csv")
    headline = metrics.query("protocol == 'causal' and students == 'experts'")
    assert f"{headline['auc'].item():.3f}".lstrip("0") in table.read_text(encoding="utf-8")


def test_a_stored_sweep_still_gives_its_table(halide, tmp_path):
    assert halide("report", FORMAT_1 / "sweep", "--output", tmp_path / "report")[0] == 0
    expected = pd.read_csv(FORMAT_1 / "sweep_table.csv")
    found = pd.read_csv(tmp_path / "report" / "table.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected)
