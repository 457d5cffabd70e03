"""What 45a4c43 stored must open whole, with the same answers, in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import halide_cli
from halide_cli.data.fingerprint import fingerprint
from halide_cli.evaluation.record import read_record
from halide_cli.ingest.sources import load_dataset
from halide_cli.model.migrations import _state_whole_departures
from tests.model.course import probabilities
from tests.service.conftest import ok, serving

FORMAT_2 = Path(__file__).resolve().parents[1] / "fixtures" / "format2"
FITTED = sorted((FORMAT_2 / "kinds").iterdir())
RUNS = sorted((FORMAT_2 / "sweep").iterdir())
SERVED = FORMAT_2 / "kinds" / "halide"
STEPS = 8  # of each student in new.csv

each_model = pytest.mark.parametrize("folder", FITTED, ids=lambda folder: folder.name)
pytestmark = pytest.mark.filterwarnings("ignore::halide_cli.InputWarning")


def stored(folder):
    return json.loads((folder / "model" / "model.json").read_text())["model"]


def new_rows():
    table = pd.read_csv(FORMAT_2 / "new.csv")
    return table.astype(object).where(table.notna(), None).to_dict("records")


def as_stored_and_saved_again(folder, tmp_path):
    halide_cli.load(folder / "model").save(tmp_path / "again")
    return folder / "model", tmp_path / "again"


def test_the_fixtures_hold_every_kind_of_released_predictor():
    assert {stored(folder)["predictor"]["$kind"] for folder in FITTED} == {
        *("ahirl", "boosting", "flat", "gain", "gru", "hierarchy", "hierarchy_every_state"),
        *("lightgbm", "logistic", "mil", "plus", "table", "teaching"),
    }


@each_model
def test_a_stored_model_still_gives_its_predictions(halide, folder, tmp_path):
    expected = pd.read_csv(folder / "predictions.csv")
    for number, model in enumerate(as_stored_and_saved_again(folder, tmp_path)):
        output = tmp_path / f"{number}.csv"
        assert halide("predict", model, FORMAT_2 / "new.csv", "-o", output)[0] == 0
        pd.testing.assert_frame_equal(pd.read_csv(output), expected, atol=1e-5, rtol=0)


@each_model
def test_a_stored_model_keeps_its_id_and_its_provenance(folder, tmp_path):
    expected = stored(folder)
    for model in as_stored_and_saved_again(folder, tmp_path):
        policy = halide_cli.load(model)
        assert policy.id == expected["id"]
        found = {key: getattr(policy.provenance, key) for key in expected["provenance"]}
        assert json.loads(json.dumps(found)) == expected["provenance"]


@pytest.mark.parametrize("kind", ["halide_assigned_state", "halide_plus_0eac73a"])
def test_a_model_of_a_former_default_is_still_explained(halide, kind, tmp_path):
    model = FORMAT_2 / "kinds" / kind / "model"
    status, printed = halide(
        "explain", model, FORMAT_2 / "decisions.csv", "--output", tmp_path / "page"
    )
    assert status == 0, printed
    assert stored(model.parent)["id"] in (tmp_path / "page" / "index.html").read_text("utf-8")


@each_model
@pytest.mark.parametrize("file", ["student.json", "waiting_student.json"])
def test_a_stored_student_goes_on_as_before(folder, file, tmp_path):
    expected = probabilities(pd.read_csv(folder / "predictions.csv"))[3:STEPS]
    for model in as_stored_and_saved_again(folder, tmp_path):
        policy = halide_cli.load(model)
        student = policy.resume((folder / file).read_text())
        assert (student.steps, student.waiting) == (3, file == "waiting_student.json")
        found = []
        for row in new_rows()[3:STEPS]:
            found.append(list(student.predict(row, time=row["time"]).values()))
            student.observe(row["action"], row)
            student = policy.resume(student.to_json())
        np.testing.assert_allclose(found, expected, atol=1e-5)


@each_model
def test_a_waiting_student_takes_their_action_without_being_asked_again(folder):
    waiting, following = new_rows()[3:5]
    policy = halide_cli.load(folder / "model")
    student = policy.resume((folder / "waiting_student.json").read_text())
    student.observe(waiting["action"], waiting)
    found = list(student.predict(following, time=following["time"]).values())
    expected = probabilities(pd.read_csv(folder / "predictions.csv"))[4]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_the_model_of_a_stored_job_still_gives_its_predictions(halide, folder, tmp_path):
    model, output = folder / "models" / "S22", tmp_path / "out.csv"
    assert halide("predict", model, FORMAT_2 / "decisions.csv", "-o", output)[0] == 0
    expected = pd.read_csv(folder / "predictions.csv").drop(columns="expert")
    found = pd.read_csv(output).tail(len(expected)).reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, rtol=0)


def test_the_data_of_a_stored_job_keeps_its_hash():
    files = {name: FORMAT_2 / f"{name}.csv" for name in ("decisions", "students")}
    record = read_record(RUNS[0])
    config = record.config["dataset"] | files | {"features": ["*"], "ties": "file_order"}
    assert fingerprint(load_dataset(config)) == record.dataset.hash


def test_a_stored_sweep_still_gives_its_table(halide, tmp_path):
    assert halide("report", FORMAT_2 / "sweep", "--output", tmp_path / "report")[0] == 0
    expected = pd.read_csv(FORMAT_2 / "sweep_table.csv")
    found = pd.read_csv(tmp_path / "report" / "table.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected)


@pytest.fixture
def store(tmp_path):
    return Path(shutil.copy(FORMAT_2 / "tutor.db", tmp_path))


def test_a_stored_server_keeps_its_students_its_counts_and_its_answers(store):
    served = json.loads((FORMAT_2 / "served.json").read_text())
    with serving(SERVED / "model", store) as tutor:
        for post in served["posts"]:
            key = {"Idempotency-Key": post["key"]}
            repeated = tutor.client.post(post["path"], json=post["body"], headers=key)
            assert ok(repeated) == post["answer"]
        for path, expected in served["gets"].items():
            found = ok(tutor.client.get(path))
            assert {key: found[key] for key in expected} == expected


def test_the_students_of_a_stored_server_go_on_as_before(store):
    """The first still waits, the second rests between choices, and the third has cancelled one."""
    rows, expected = new_rows(), probabilities(pd.read_csv(SERVED / "predictions.csv"))
    with serving(SERVED / "model", store) as tutor:
        for number in [end - left for end in (STEPS, 2 * STEPS, 3 * STEPS) for left in (2, 1)]:
            row = rows[number]
            offer = tutor.choose(row["student"], row, time=row["time"])
            found = list(offer["probabilities"].values())
            np.testing.assert_allclose(found, expected[number], atol=1e-5)
            tutor.report(row["student"], row["action"], correct=row["correct"])


def test_a_stored_server_still_gives_its_log(halide, store, tmp_path):
    assert halide("log", store, "--output", tmp_path / "log.csv")[0] == 0
    expected = pd.read_csv(FORMAT_2 / "log.csv")
    answered = pd.read_csv(tmp_path / "log.csv").dropna(subset="taken").reset_index(drop=True)
    followed = answered["propensity"].where(answered["action"] == answered["taken"])
    as_then = answered.assign(action=answered["taken"], propensity=followed)[expected.columns]
    pd.testing.assert_frame_equal(as_then, expected, check_dtype=False)
    assert "propensity: null" in (tmp_path / "log.yaml").read_text()  # it forgot a cancelled offer


def test_a_stored_log_is_still_read_by_its_own_mapping(halide, tmp_path):
    output = tmp_path / "out.csv"
    assert halide("predict", SERVED / "model", FORMAT_2 / "log.csv", "-o", output)[0] == 0
    expected = pd.read_csv(SERVED / "predictions.csv").groupby("student").head(STEPS - 2)
    found = probabilities(pd.read_csv(output))
    np.testing.assert_allclose(found, probabilities(expected), atol=1e-5)


def test_a_stored_model_reads_ids_as_they_are_spelled():
    rows = pd.read_csv(FORMAT_2 / "new.csv").head(2 * STEPS)
    rows["student"] = np.repeat(["Ann", "ann"], STEPS)
    predicted = halide_cli.load(SERVED / "model").predict(rows)
    assert set(predicted["student"]) == {"Ann", "ann"}


def test_a_stored_teacher_that_departed_fully_still_keeps_two_percent_of_its_imitator():
    model = stored(FORMAT_2 / "kinds" / "halide_gain")  # whose own departure is 0
    model["predictor"]["departure"] = 1.0
    _state_whole_departures(model, {})
    assert model["predictor"]["departure"] == 0.98
