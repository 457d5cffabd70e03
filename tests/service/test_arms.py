import random
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from halide_cli import spreadsheet
from halide_cli.commands.serve import _changes
from halide_cli.errors import InputError
from halide_cli.service.allocation import draw_blocks
from halide_cli.service.arms import Arms
from tests.model.course import ACTIONS, fit_small, probabilities
from tests.service.conftest import FEATURES, address, cells, ok, on_disk, serving


@pytest.fixture
def three(model):
    return {"new": model, "usual": "uniform", "drill": f"always:{ACTIONS[1]}"}


@pytest.fixture(scope="module")
def successor(decisions, grades, tmp_path_factory):
    """Another model and its folder. It lacks one of the first one's features, and adds one."""
    fitted = fit_small("halide", decisions.rename(columns={"pace": "speed"}), grades)
    folder = tmp_path_factory.mktemp("successor") / "model"
    fitted.save(folder)
    return fitted, folder


@pytest.mark.parametrize("weights", [[1 / 3] * 3, [0.5, 0.25, 0.25], [0.93, 0.0, 0.07]])
def test_every_place_in_the_order_has_the_stated_chances(weights):
    rng, chances = random.Random(0), dict(zip("abc", weights, strict=True))
    orders = [draw_blocks(chances, rng) for _ in range(1000)]
    for place in (0, 2, 5, -1):
        drawn = Counter(order[place] for order in orders)
        assert all(binomtest(drawn[a], 1000, p).pvalue > 1e-3 for a, p in chances.items())


def test_equal_arms_stay_in_balance_without_a_fixed_pattern():
    rng = random.Random(0)
    orders = np.array([draw_blocks(dict.fromkeys("abc", 1 / 3), rng) for _ in range(200)])
    counts = (orders[:, :, None] == np.array(["a", "b", "c"])).cumsum(axis=1)
    assert (counts[:, -1] == 5).all() and np.ptp(counts, axis=2).max() == 2
    assert np.ptp(counts[:, :-1], axis=2).any(axis=0).all()  # no other place always ends a block


def test_30_classes_give_10_to_each_arm_through_restarts(three, tmp_path):
    arms = {}
    for classes in (range(7), range(4, 30)):
        with serving(three, tmp_path / "trial.db", seed=None) as tutor:
            for number in classes:
                for pupil, name in enumerate([f"Class {number}", f"class  {number}"]):
                    offer = tutor.choose(f"{number} {pupil} {classes}", cluster=name)
                    assert arms.setdefault(number, offer["arm"]) == offer["arm"]
            health = tutor.health()
    assert Counter(arms.values()) == dict.fromkeys(three, 10)
    assert [arm["clusters"] for arm in health["arms"].values()] == [10] * 3
    assert sum(arm["students"] for arm in health["arms"].values()) == 66 and not health["warnings"]


def test_a_cluster_s_name_is_erased_with_its_last_student_but_its_arm_stays(three, tmp_path):
    path, classes = tmp_path / "trial.db", [f"Lovelace{number}" for number in range(6)]
    with serving(three, path) as tutor:
        arms = [tutor.step(name, cluster=name)["arm"] for name in classes]
        tutor.step("bob", cluster=classes[0])
        for name in classes:
            assert ok(tutor.client.delete(address(name))) == {"steps": 1}
        assert set(re.findall(rb"(?i)lovelace\d", on_disk(path))) == {b"Lovelace0"}
        for spelling in (str.upper, str.lower):
            assert [tutor.step(spelling(n), cluster=spelling(n))["arm"] for n in classes] == arms
        assert sum(arm["clusters"] for arm in tutor.health()["arms"].values()) == 6


def test_only_a_model_explores(three, tmp_path):
    with serving(three, tmp_path / "trial.db") as tutor:
        offers = {}
        for number in range(15):
            offer = tutor.step(str(number), time=0)
            offers[offer["arm"]] = offer, tutor.choose(str(number), time=1, exclude=ACTIONS[1:2])
    new = offers["new"][0]
    assert new["propensity"] == pytest.approx(0.7 * new["probabilities"][new["action"]] + 0.1)
    assert [offer["propensity"] for offer in offers["usual"]] == pytest.approx([1 / 3, 1 / 2])
    assert [offer["propensity"] for offer in offers["drill"]] == [1, 0.5]
    assert offers["drill"][0]["action"] == ACTIONS[1]


def test_students_keep_their_arm_and_its_chance_until_it_is_retired(halide, three, tmp_path):
    store, students = tmp_path / "trial.db", [f"s{number}" for number in range(15)]

    def arms(tutor, names=students):
        return {student: tutor.step(student)["arm"] for student in names}

    with serving(three, store) as tutor:
        first = arms(tutor)
        moved = tutor.step("s0", cluster="7a")
        assert moved["arm"] == first["s0"] and "keeps the arm" in moved["warnings"][0]
    with serving(three, store, weights=["new=3", "usual=1", "drill=0"]) as tutor:
        assert arms(tutor) == first and not list(_changes(tutor.store))
        late = arms(tutor, [f"late{number}" for number in range(20)])
        assert Counter(late.values()) == {"new": 15, "usual": 5}
    with serving({"new": three["new"], "usual": "uniform"}, store) as tutor:
        assert "'drill' is retired" in next(_changes(tutor.store))
        again = arms(tutor)
        assert all((again[s] == arm) == (arm != "drill") for s, arm in first.items())
        assert arms(tutor) == again and tutor.health()["arms"]["drill"]["policy"] is None
    with serving(three, store) as tutor:
        assert arms(tutor) == first
    status, said = halide("log", store, "-o", tmp_path / "log.csv")
    assert status == 0 and "students of arm 'drill' were served by" in said
    for row in cells(tmp_path / "log.csv"):
        assert row["arm"] == (first | late)[row["student"]]
        chance = 1 / 3 if row["student"] in first else {"new": 0.75, "usual": 0.25}[row["arm"]]
        assert (
            float(row["arm_chance"]) == chance and f'"{row["arm"]}": {chance}' in row["arm_weights"]
        )


@pytest.mark.parametrize("before", ["the model", "uniform"])
def test_a_new_model_rebuilds_a_student_from_their_steps(
    halide, model, policy, successor, decisions, tmp_path, before
):
    (fitted, folder), store = successor, tmp_path / "tutor.db"
    rows = decisions.query("student == 'pupil002'").head(6).reset_index(drop=True)
    rows["speed"] = rows["pace"].where(rows.index > 3)  # nothing read it earlier
    steps, served = rows.astype(object).where(rows.notna(), None).to_dict("records"), []

    def choose(tutor, step):
        return tutor.choose("ada", step, time=step["time"])

    first = {"model": model if before == "the model" else before, "idle": model}
    with serving(first, store, weights=["model=1", "idle=0"]) as tutor:
        for step in steps[:3]:
            choose(tutor, step)
            tutor.report("ada", step["action"], correct=step["correct"])
        waiting = choose(tutor, steps[3])
    with serving(folder, store) as tutor:
        assert f"go on under {fitted.id}" in next(_changes(tutor.store))
        for step in steps[3:]:
            served.append(choose(tutor, step))
            tutor.report("ada", step["action"], correct=step["correct"])
    assert served[0] == waiting
    found = [list(offer["probabilities"].values()) for offer in served[1:]]
    np.testing.assert_allclose(found, probabilities(fitted.predict(rows))[4:], atol=1e-5)
    assert halide("log", store, "-o", tmp_path / "log.csv")[0] == 0
    log = spreadsheet.read_csv(tmp_path / "log.csv", text=["policy"])
    assert (
        list(log["policy"])
        == [policy.id if before == "the model" else before] * 4 + [fitted.id] * 2
    )
    np.testing.assert_allclose(log["speed"], rows["speed"])
    np.testing.assert_allclose(log["pace"], rows["pace"].where(rows.index <= 3))


def test_a_request_needs_the_features_of_every_arm(model, successor, tmp_path):
    with serving({"old": model, "new": successor[1]}, tmp_path / "trial.db") as tutor:
        for number in range(10):
            assert tutor.post(str(number), "choice", {"features": FEATURES}).status_code == 422
            tutor.step(str(number), FEATURES | {"speed": 50})
        assert [arm["students"] for arm in tutor.health()["arms"].values()] == [5, 5]


def test_health_flags_an_arm_that_lost_its_students(halide, model, tmp_path):
    arms = {"idle": model, "usual": "uniform", "drill": f"always:{ACTIONS[1]}"}
    with serving(arms, tmp_path / "trial.db", weights=["idle=0", "usual=1", "drill=1"]) as tutor:
        drawn = {str(number): tutor.choose(str(number))["arm"] for number in range(40)}
        assert not tutor.health()["warnings"]
        for student in [student for student, arm in drawn.items() if arm == "drill"]:
            ok(tutor.client.delete(address(student)))
        health = tutor.health()
    assert [arm["contradicts_weights"] for arm in health["arms"].values()] == [False, True, True]
    assert "'drill' has 0 students" in health["warnings"][1]
    assert "20 of 'drill'" in halide("log", tmp_path / "trial.db", "-o", tmp_path / "log.csv")[1]


@pytest.mark.parametrize(
    ("arms", "weights", "cause"),
    [
        (["a=uniform"], [], "must be a model"),
        (["MODEL"], [], "NAME=POLICY"),
        (["a=MODEL", "A=uniform"], [], "twice"),
        (["a=MODEL", "NA=uniform"], [], "as empty"),
        (["a=MODEL", "b=always:nap"], [], "none of the model's actions"),
        (["a=MODEL", "b=uniform"], ["a=1"], "--weights a=1 b=1"),
        (["a=MODEL"], ["a=1", "c=1"], "--weights a=1"),
        (["a=MODEL", "b=uniform"], ["a=2", "b=-1"], "0 or more"),
        (["a=MODEL"], ["a=nan"], "0 or more"),
    ],
)
def test_bad_arms_are_refused(model, arms, weights, cause):
    with pytest.raises(InputError, match=cause):
        Arms.parse([arm.replace("MODEL", str(model)) for arm in arms], weights, 0.1)


def test_halide_value_leads_with_the_arms_of_a_served_trial(halide, three, tmp_path):
    """After a pilot on the same store, whose only arm is no part of the trial."""
    rng, grades = np.random.default_rng(0), [("pilot", 30, 40)]
    with serving(three["new"], tmp_path / "trial.db") as tutor:
        tutor.step("pilot", time=0)
    with serving(three, tmp_path / "trial.db") as tutor:
        for number in range(150):
            features = FEATURES | {"pace": rng.normal(50, 10)}
            arm = tutor.step(f"s{number}", features, cluster=f"<b>{number // 10}", time=0)["arm"]
            pretest = rng.integers(20, 50)
            posttest = pretest + rng.integers(20) + 25 * (arm == "drill")
            grades.append((f"s{number}", pretest, posttest if number % 25 else None))
    pd.DataFrame(grades, columns=["student", "pretest", "posttest"]).to_csv(
        tmp_path / "grades.csv", index=False
    )
    assert halide("log", tmp_path / "trial.db", "-o", tmp_path / "log.csv")[0] == 0
    dataset = [f"dataset={tmp_path}/log.yaml", f"dataset.students={tmp_path}/grades.csv"]
    status, said = halide("value", *dataset, "--output", tmp_path / "value")
    assert status == 0 and "Use the arm drill: its students learned more" in said, said
    pairs = spreadsheet.read_csv(tmp_path / "value" / "arms.csv")
    assert list(pairs)[:7] == ["arm", "other", "students", "difference", "low", "high", "verdict"]
    assert list(pairs["verdict"]) == ["better"] * 2 + ["worse", "unclear"] * 2
    page = (tmp_path / "value" / "index.html").read_text(encoding="utf-8")
    assert "150 students in 15 clusters were drawn into 3 arms: drill (always:" in page
    for part in ("randomised by cluster", "Flow of students", "Balance at baseline", "g = "):
        assert part in page
