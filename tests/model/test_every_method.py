"""What must hold for a fold's model, whatever its method."""

import subprocess
import sys

import numpy as np
import pytest

import halide_cli
from halide_cli import spreadsheet
from halide_cli.data.quality import QualitySettings
from halide_cli.explain import page
from halide_cli.ingest.sources import dataset_from_frames
from halide_cli.methods.base import load_method
from halide_cli.model.storage import save_model
from halide_cli.settings import build, preset_names, read_preset
from halide_cli.training import fit_model
from tests.model.course import DATASET, probabilities, small_settings

METHODS = preset_names("method")
TEXT = ["student", "semester", "action"]
PREDICT_ALL = """
import sys
from pathlib import Path
from halide_cli.cli import main

folder = Path(sys.argv[1])
for name in sys.argv[2:]:
    files = [folder / name, folder / "shuffled.csv", "--output", folder / f"{name}.csv"]
    sys.argv = ["halide", "predict", *map(str, files)]
    main()
assert "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def fold(decisions, grades):
    """The test semester's log, and each method's model of the semester before."""
    config = read_preset("dataset", "table", DATASET)
    dataset = dataset_from_frames(decisions, grades, config)
    tested = (dataset.log.keys["semester"] == "S22").to_numpy()
    options = {
        "data": "e_plus_i",
        "quality": build(QualitySettings, read_preset("quality", "default"), "quality"),
        "dataset_config": config,
        "seed": 0,
        "everyone": dataset,
    }
    training = dataset.select(~tested)
    return dataset.log.select(tested), {
        name: fit_model(training, load_method(name, small_settings(name)), **options)
        for name in METHODS
    }


@pytest.fixture(scope="module")
def folder(fold, decisions, tmp_path_factory):
    """Each model saved, and what `halide predict` made of a shuffled file in a new process."""
    folder = tmp_path_factory.mktemp("models")
    for name, model in fold[1].items():
        save_model(model, folder / name)
    shuffled = decisions.query("semester == 'S22'").sample(frac=1, random_state=0).iloc[:, ::-1]
    shuffled.to_csv(folder / "shuffled.csv", index=False)
    subprocess.run([sys.executable, "-c", PREDICT_ALL, folder, *METHODS], check=True)
    return folder


@pytest.mark.parametrize("name", METHODS)
def test_a_new_process_with_reordered_columns_reproduces_the_fold(name, fold, folder):
    log, models = fold
    expected = models[name].predict_log(log)
    found = spreadsheet.read_csv(folder / f"{name}.csv", text=TEXT)
    assert list(found) == list(expected)
    assert found[TEXT].to_numpy().tolist() == expected[TEXT].to_numpy().tolist()
    numbers = [column for column in expected if column not in TEXT]
    np.testing.assert_allclose(
        found[numbers].astype(float), expected[numbers].astype(float), atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("name", METHODS)
def test_a_live_student_stored_at_every_turn_equals_the_evaluation(name, fold, folder, decisions):
    log, models = fold
    expected = models[name].predict_log(log)
    policy = halide_cli.load(folder / name)
    live, strategies = [], []
    for who in log.keys["student"]:
        student = policy.start()
        for row in decisions[decisions["student"] == who].to_dict("records"):
            live.append(list(student.predict(row, time=row["time"]).values()))
            student = policy.resume(student.to_json())
            strategies.append(max(student.strategies, key=student.strategies.get, default=0))
            student.observe(row["action"], row)
            student = policy.resume(student.to_json())
    np.testing.assert_allclose(live, probabilities(expected), atol=1e-5, rtol=0)
    assert np.mean(strategies == expected["strategy"].fillna(0).to_numpy()) > 0.9  # bar near ties


@pytest.mark.parametrize("name", METHODS)
def test_a_model_names_no_student_and_survives_a_round_trip(name, folder, tmp_path):
    with np.load(folder / name / "arrays.npz") as arrays:
        content = b"".join(array.tobytes().replace(b"\0", b"") for array in arrays.values())
    content += (folder / name / "model.json").read_bytes()
    assert b"pupil" not in content
    assert str(folder.parent).encode() not in content
    halide_cli.load(folder / name).save(tmp_path / "again")
    assert halide_cli.load(tmp_path / "again").id == halide_cli.load(folder / name).id


@pytest.mark.parametrize("name", METHODS)
def test_every_method_can_be_explained(name, fold, monkeypatch):
    monkeypatch.setattr("halide_cli.explain.explanation.map_states", lambda *_: None)  # it is slow
    log, models = fold
    explanation = page.explain(models[name], log)
    predictions = models[name].predict_log(log)
    assert bool(explanation.states) == predictions["high_level_state"].notna().all()
    assert (explanation.gains is not None) == predictions["strategy"].notna().all()
    assert sum(each.share for each in explanation.analysis.strategies) == pytest.approx(1)
    assert explanation.predictions.held_out
