import numpy as np
import pandas as pd
import pytest

import halide_cli
from halide_cli.model.storage import load_model
from halide_cli.settings import read_preset
from halide_cli.simulation import outcomes
from halide_cli.simulation.catalogue import fresh_cohort, simulation
from halide_cli.simulation.cohort import draw
from halide_cli.simulation.following import Following
from halide_cli.value.trial import run_trial
from tests.running import halide

PLANTED = read_preset("dataset", "planted", {"scale": 0.1})
COLUMNS = ["policy", "value", "gain", "low", "high", "effective_students", "verdict"]


def save_model(folder, without=None, **dataset):
    simulated = simulation(PLANTED)
    decisions = simulated.decisions.drop(columns="propensity")
    decisions = decisions[decisions["action"] != without]
    settings = {"C": 1.0, "past.signals": ["earlier", "gaps"]}
    options = {"method": "logistic", "settings": settings, "dataset": dataset}
    halide_cli.fit(decisions, simulated.students, **options).save(folder)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("trial") / "seed=0")


@pytest.mark.parametrize(
    "options",
    [{}, {"history.enabled": True, "categorical": ["problem_number"]}, {"without": "example"}],
    ids=["plain", "history and a category", "an action that it lacks"],
)
def test_students_stepped_together_get_what_a_live_student_gets(options, tmp_path):
    folder = save_model(tmp_path / "model", **options)
    policy, cohort = Following(load_model(folder)), fresh_cohort(PLANTED, 4)
    students, rng = [halide_cli.load(folder).start() for _ in range(4)], np.random.default_rng(0)
    for _ in range(6):
        chances, choice = policy(cohort), cohort.choice()
        actions = draw(chances, rng)
        for i, student in enumerate(students):
            features = {name: values[i] for name, values in choice.features.items()}
            live = student.predict(features, time=choice.times[i])
            expected = [live.get(action, 0) for action in cohort.actions]
            np.testing.assert_allclose(chances[i], expected, atol=1e-6)
            student.observe(cohort.actions[actions[i]])
        cohort.act(actions)


def test_intervals_cover_the_gain_of_a_far_larger_trial():
    truth = outcomes.true_gain(PLANTED, outcomes.always("hint"), 40_000, seed=999)
    rows = [run_trial(PLANTED, {}, 60, seed).values.iloc[2] for seed in range(120)]
    assert {row["policy"] for row in rows} == {"always:hint"}
    assert 105 <= sum(row["low"] < truth < row["high"] for row in rows) < 120


def test_the_command_writes_a_row_for_each_policy(model, tmp_path, capsys):
    halide("trial", model, "--output", tmp_path / "out", "dataset=planted", "--students", 500)
    values = pd.read_csv(tmp_path / "out" / "values.csv")
    assert list(values)[:7] == COLUMNS
    assert values["policy"].tolist() == [
        str(model),
        "uniform",
        *(f"always:{action}" for action in ("example", "hint", "practice")),
    ]
    assert values["verdict"].tolist()[2:] == ["worse", "better", "worse"]
    assert np.ptp(values["value"] - values["gain"]) < 1e-12
    assert "simulated" in capsys.readouterr().out
    page, best = (tmp_path / "out" / "index.html").read_text("utf-8"), values["gain"].idxmax()
    assert f"use {values['policy'][best]}: it has the highest gain" in page
    assert f"{values['gain'][best]:+.4f} in NLG" in page and "normalised learning gain" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["MODEL"], "this tutor lacks its actions"),
        (["dataset=oulad"], "no simulated tutor"),
        (["--students", "1"], "--students 1"),
        (["dataset.steps=5000"], "its limit is"),
        (["--output", "MODEL"], "already exists"),
    ],
)
def test_bad_input_is_refused(words, message, model, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        halide("trial", "-o", tmp_path / "out", *(model if w == "MODEL" else w for w in words))
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_model_with_words_for_the_tutors_numbers_is_refused(tmp_path):
    simulated = simulation(PLANTED)
    log = simulated.decisions.drop(columns="propensity")
    log["on_phone"] = np.where(log["on_phone"] > 0, "phone", "desk")
    halide_cli.fit(log, simulated.students, method="logistic").save(tmp_path / "model")
    with pytest.raises(halide_cli.InputError, match="lacks its categories 'desk'"):
        run_trial(PLANTED, {"worded": load_model(tmp_path / "model")})
