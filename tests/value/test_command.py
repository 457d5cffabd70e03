"""`halide value`, as a user runs it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from halide_cli.model.storage import load_model, save_model
from halide_cli.settings import read_preset
from halide_cli.simulation.catalogue import simulation
from halide_cli.spreadsheet import read_csv
from scripts.simulators.course import Course
from tests.running import exit_status as halide

SHARED = Path(__file__).parents[3] / "shared" / "data"
CHANCES = "dataset.columns.propensity=propensity"
FIXED = ["uniform", "always:example", "always:hint", "always:practice"]


def planted(seed, scale=0.5):
    """One table, with the tests beside the decisions."""
    tutor = simulation(read_preset("dataset", "planted", {"seed": seed, "scale": scale}))
    return tutor.decisions.merge(tutor.students, on=["student", "semester"])


def saved(log, folder):
    log.to_csv(folder / "log.csv", index=False)
    return "dataset=table", f"dataset.decisions={folder / 'log.csv'}"


@pytest.fixture
def value(tmp_path, capsys):
    """Runs the command. Gives values.csv, or None after exit 2, and all that was printed."""

    def run(log, *words):
        table = saved(log, tmp_path) if log is not None else ()
        status = halide("value", *words, *table, "--output", tmp_path / "out")
        printed = "".join(capsys.readouterr())
        assert status in (0, 2)
        assert (tmp_path / "out").exists() == (status == 0) or "already exists" in printed
        return None if status else read_csv(tmp_path / "out" / "values.csv"), printed

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    log = saved(planted(0), folder)
    assert halide("fit", "method=logistic", *log, CHANCES, f"hydra.run.dir={folder / 'fit'}") == 0
    return folder / "fit" / "model"


def test_a_model_on_fresh_students_who_reuse_ids_and_semesters(value, model, tmp_path):
    log = planted(1)
    values, printed = value(log, model, CHANCES)
    assert list(values["policy"]) == [str(model), *FIXED]
    assert list(values)[:7] == "policy value gain low high effective_students verdict".split()  # noqa: SIM905
    tests = log.drop_duplicates(["student", "semester"])[["pretest", "posttest"]] / 100
    mean = ((tests["posttest"] - tests["pretest"]) / np.sqrt(1 - tests["pretest"])).mean()
    np.testing.assert_allclose(values["value"] - values["gain"], mean)
    assert ((values["low"] < values["gain"]) & (values["gain"] < values["high"])).all()
    assert abs(values["gain"][0]) < 0.01  # it imitates the log
    assert "draws) were logged" in " ".join(printed.split())
    assert "draws) were logged" in (tmp_path / "out" / "index.html").read_text()
    assert read_csv(tmp_path / "out" / "estimators.csv")["estimator"].nunique() == 4
    assert "--overwrite" in value(log, CHANCES)[1]


@pytest.mark.parametrize("part", ["all", "one semester", "renamed", "among others"])
def test_training_students_are_refused(value, model, part):
    log = planted(0)
    log = {
        "all": log,
        "one semester": log[log["semester"] == "S22"],
        "renamed": log.drop(columns="semester")[log["semester"] == "S22"],
        "among others": pd.concat(
            [log, planted(1).query("semester == 'S25'").assign(semester="S26")]
        ),
    }[part]
    values, printed = value(log, model, CHANCES)
    assert values is None
    assert "was trained on students of this log" in printed
    assert ("dataset.semesters=[S26]" in printed) == (part == "among others")


def test_a_model_without_a_sketch_is_told_by_its_hash(value, model, tmp_path):
    stored = load_model(model)
    save_model(replace(stored, provenance=replace(stored.provenance, sketch=())), tmp_path / "old")
    assert value(planted(0), tmp_path / "old", CHANCES)[0] is None


def test_a_mixed_column_does_not_hide_that_hash(value, tmp_path):
    log = planted(0, 0.1)
    log["level"] = np.resize(["1", "L2", "L3"], len(log))
    fitting = ("method=majority", "dataset.categorical=[level]", f"hydra.run.dir={tmp_path}/fit")
    assert halide("fit", *saved(log, tmp_path), CHANCES, *fitting) == 0
    stored = load_model(tmp_path / "fit" / "model")
    save_model(replace(stored, provenance=replace(stored.provenance, sketch=())), tmp_path / "old")
    assert "was trained on students of this log" in value(log, tmp_path / "old", CHANCES)[1]


def test_features_that_are_empty_throughout_however_many_and_however_spelled(value, model):
    empty = dict.fromkeys([f"blank{i}" for i in range(20)], np.nan)
    log = pd.concat([pd.DataFrame(empty, index=planted(1).index), planted(1)], axis=1)
    log = log.assign(fatigue=np.nan).rename(columns={"fatigue": "Fatigue"})
    values, printed = value(log, model, CHANCES)
    assert abs(values["gain"][0]) < 0.02
    assert "every cell of 'fatigue' is empty" in printed


def test_a_feature_that_now_holds_dates_is_not_taken_for_empty(value, model):
    values, printed = value(planted(1).assign(fatigue="2025-03-01"), model, CHANCES)
    assert values is None
    assert "It needs the features 'fatigue'" in printed


def test_an_action_that_was_never_taken(value, model):
    log = planted(1).replace({"action": {"hint": "practice"}})
    values = value(log.drop(columns="propensity"), model)[0].set_index("policy")
    for policy in ("always:hint", str(model)):
        assert values.loc[policy, ["value", "gain", "low", "high"]].isna().all()
        assert values["verdict"][policy] == "unclear"
        assert "never taken in the log: 'hint'" in values["reason"][policy]
    assert values["gain"][["uniform", "always:example"]].notna().all()


def test_a_column_called_propensity_is_mapped_unasked(value):
    assert set(value(planted(1))[0]["chances"]) == {"logged"}


def test_an_interval_that_misses_0_without_a_verdict_is_explained(value):
    _, printed = value(None, "dataset=planted")
    said = " ".join(printed.split())
    assert "cannot rank" in said and "as chance can give for one of 6 pairs" in said


def test_simulated_files_stay_simulated(value, tmp_path):
    assert halide("simulate", tmp_path / "made", "dataset=planted", "dataset.scale=0.2") == 0
    files = [f"dataset.{name}={tmp_path}/made/{name}.csv" for name in ("decisions", "students")]
    printed = value(None, *files, "dataset.time_of=offer")[1]
    assert "120 simulated students" in printed and "simulated_by" not in printed
    assert "not real students" in (tmp_path / "out" / "index.html").read_text()


def test_a_users_two_files_give_the_true_gains(value, tmp_path):
    course = Course()
    files = [f"dataset.{key}={name}" for key, name in course.write(tmp_path, 2400, 0).items()]
    values, _ = value(None, *files)
    for row, chances in zip(values.itertuples(), [np.full(3, 1 / 3), *np.eye(3)], strict=True):
        assert row.low < course.gain(chances, 5000) < row.high
        assert row.high - row.low < 0.1


def test_empty_chances_are_estimated_and_names_stay_text(value, tmp_path):
    log = planted(1).replace({"action": {"hint": "<b>$x$"}})
    log.loc[:9, "propensity"] = np.nan
    values, printed = value(log, CHANCES)
    assert set(values["chances"]) == {"partly estimated"}
    assert "warning: The propensity is empty in 10 of" in printed
    page = (tmp_path / "out" / "index.html").read_text()
    assert "always:&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (lambda log: log.assign(propensity=log["propensity"] * 100), [], "propensity"),
        (lambda log: log.assign(propensity=0), [], "propensity"),
        (lambda log: log.drop(columns=["pretest", "posttest"]), [], "posttest"),
        (lambda log: log, ["dataset.graded=false"], "no outcome"),
        (lambda log: log.assign(posttest=log["pretest"]), [], "same learning gain"),
        (lambda log: log.drop(columns="fatigue"), [], "needs the features 'fatigue'"),
        (lambda log: log, ["dataset.categorical=[on_phone]"], "takes 'on_phone' as numbers"),
        (lambda log: log, ["seed=1"], "Unexpected argument 'seed=1'"),
    ],
)
def test_bad_input(value, model, change, words, message):
    values, printed = value(change(planted(1, 0.1)), model, CHANCES, *words)
    assert values is None
    assert message in printed


@pytest.mark.parametrize("spelling", ["{}/values.csv", "[{}/values.csv]", "[{}/*.csv]"])
def test_an_input_is_never_replaced(spelling, tmp_path, capsys):
    log = tmp_path / "values.csv"
    planted(1, 0.1).to_csv(log, index=False)
    before = log.read_bytes()
    words = f"dataset.decisions={spelling.format(tmp_path)}", CHANCES, "-o", tmp_path, "--overwrite"
    assert halide("value", *words) == 2
    assert "would replace" in capsys.readouterr().err
    assert log.read_bytes() == before


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return [f"dataset.{file}={SHARED / name / file}.csv" for file in ("decisions", "students")]


def lessons(folder):
    differences = read_csv(folder / "out" / "differences.csv").set_index(["policy", "other"])
    return differences.loc["always:maths", "always:vocabulary"]


def test_a_real_experiment(value, tmp_path):
    values, printed = value(None, *shared("wsc-randomised"), CHANCES)
    assert lessons(tmp_path)["low"] < 0.76 < lessons(tmp_path)["high"]
    assert list(values["verdict"]) == ["unclear", "better", "worse"]
    assert printed.startswith("Use always:maths:") and "+0.39" in printed.splitlines()[0]
    assert "always:maths less always:vocabulary" in printed


def test_the_same_lessons_by_own_choice(value, tmp_path):
    _, printed = value(None, *shared("wsc-own-choice"))
    assert 0.5 < lessons(tmp_path)["difference"] < 1.5
    assert "warning: The propensities (the chances of the draws) were not logged" in printed
    assert "mathLike" in (tmp_path / "out" / "index.html").read_text()


def test_a_log_that_is_too_small(value):
    values, printed = value(None, *shared("smart-primer"), CHANCES, "dataset.max_score=8")
    assert set(values["verdict"]) == {"unclear"}
    assert "This log cannot rank the policies" in printed
    assert (values["students_needed"] > 171).all()
