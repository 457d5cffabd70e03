import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from halide_cli.errors import InputError
from halide_cli.report.arms_page import ArmsPage
from halide_cli.report.value_page import ValuePage
from halide_cli.value.arms import ArmComparison, assignment
from halide_cli.value.experiment import Experiment
from halide_cli.value.valuation import value_policies
from scripts.simulators.trials import ARMS, SETTINGS, draw_arms, trial


def compare(dataset, settings=SETTINGS):
    return ArmComparison.of(assignment(dataset, settings))


def pair(comparison, arm="new", other="usual"):
    return comparison.pairs.set_index(["arm", "other"]).loc[arm, other]


def outcomes(dataset):
    pretest, posttest = dataset.grades["pretest"], dataset.grades["posttest"]
    return (posttest - pretest) / np.sqrt(1 - pretest)


def test_a_difference_agrees_with_least_squares_and_its_effect_size_with_the_textbook():
    dataset = trial(0, (0.0, 0.1, 0.0), students=600)
    arms, gains = dataset.unused["arm"], outcomes(dataset)
    terms = np.c_[pd.get_dummies(arms), dataset.grades["pretest"], dataset.log.features] * 1.0
    slopes, (squares,), *_ = np.linalg.lstsq(terms.astype(float), gains)
    comparison = compare(dataset)
    found, back = pair(comparison), pair(comparison, "usual", "new")
    assert found["difference"] == pytest.approx(slopes[1] - slopes[2], abs=0.004)
    margin = 1.96 * np.sqrt(squares / 594 * 2 / 200)
    assert (found["high"] - found["low"]) / 2 == pytest.approx(margin, rel=0.1)
    spread = np.sqrt(gains.groupby(arms).var()[["new", "usual"]].mean())
    assert found["effect_size"] == pytest.approx(found["difference"] / spread, rel=0.003)
    assert (found["students"], found["verdict"], back["verdict"]) == (400, "better", "worse")
    assert (back["low"], back["effect_high"]) == (-found["high"], -found["effect_low"])
    balance = comparison.balance(dataset).query("measure == 'pretest'")
    np.testing.assert_allclose(
        balance["mean"], 100 * dataset.grades["pretest"].groupby(arms).mean()
    )


def test_classes_count_as_one_draw_each_and_are_asked_about_if_unnamed():
    dataset = trial(1, classes=30)
    comparison = compare(dataset)
    means = outcomes(dataset).groupby([dataset.unused["arm"], dataset.log.groups]).mean()
    margin = 2.05 * np.sqrt(means.groupby("arm").var().mean() * 2 / 10)
    assert pair(comparison)["high"] - pair(comparison)["difference"] == pytest.approx(
        margin, rel=0.3
    )
    assert list(comparison.flow["clusters"]) == [10] * 3
    labels = pd.DataFrame({"class": dataset.log.groups})
    unnamed = replace(dataset, log=replace(dataset.log, groups=None), labels=labels)
    assert compare(unnamed).pairs["reason"].str.contains("'class'").all()


def test_an_arm_that_drives_its_weakest_away_gets_no_verdict():
    dataset = trial(2, students=1500, leave=(0.0, 0.2, 0.0), weakest=True)
    means = outcomes(dataset).groupby(dataset.unused["arm"]).mean()
    comparison = compare(dataset)
    assert means["new"] - means["usual"] > 0.04 and comparison.bounded
    assert set(comparison.pairs["verdict"]) == {"unclear"}
    assert list(comparison.flow["left"]) == [0, 100, 0]


def test_an_arm_that_lost_students_from_the_log_contradicts_its_chances():
    dataset = trial(3, students=900)
    kept = (dataset.unused["arm"] != "new") | (np.arange(900) % 2 == 0)
    pairs = compare(dataset.select(kept.to_numpy())).pairs
    assert pairs["difference"].isna().all() and pairs["reason"].str.contains("mismatch").all()


def test_a_later_arm_is_compared_only_with_students_of_its_own_time():
    """The second cohort learns more in every arm, and `new` takes the place of `drill` in it."""
    dataset, phases = (
        trial(4, students=800),
        [{"drill": 0.5, "usual": 0.5}, {"new": 0.75, "usual": 0.25}],
    )
    drawn = pd.DataFrame(
        [
            (arm, str(each[arm]), json.dumps(each))
            for each in phases
            for arm in draw_arms(400, each, 0)
        ],
        columns=["arm", "arm_chance", "arm_weights"],
    )
    dataset.grades.loc[400:, "posttest"] += 0.2
    settings = replace(SETTINGS, columns=replace(SETTINGS.columns, arm_weights=("arm_weights",)))
    comparison = compare(replace(dataset, unused=drawn), settings)
    for arm in ARMS[:2]:
        assert pair(comparison, arm)["students"] == 400
        assert -0.08 < pair(comparison, arm)["low"] < 0 < pair(comparison, arm)["high"] < 0.08
    assert "never drawn at the same time" in pair(comparison, "new", "drill")["reason"]


@pytest.mark.parametrize(
    ("chance", "cause"), [("1.5", "lack an arm"), (None, "must name a column")]
)
def test_arms_need_their_chances(chance, cause):
    dataset = trial(5, students=30)
    drawn = dataset.unused.assign(arm_chance=chance).dropna(axis=1)
    with pytest.raises(InputError, match=cause):
        assignment(replace(dataset, unused=drawn), SETTINGS)


def page_of(dataset):
    return ArmsPage(
        compare(dataset), ValuePage(value_policies(Experiment.of(dataset, SETTINGS), {}))
    )


@pytest.mark.parametrize(
    ("effects", "advice"),
    [
        ((0, 0.3, 0.15), "Use the arm new: its students learned more than those of usual, the c"),
        ((-0.2, 0, 0), "Prefer the arm (new|usual) over drill: .* not shown to beat (new|usual)"),
        ((0, 0, 0), "Change nothing on this evidence: no arm is shown to differ"),
    ],
)
def test_the_page_recommends_no_more_than_the_verdicts_show(effects, advice):
    assert re.match(advice, page_of(trial(6, effects)).summary().text)


def test_students_drawn_within_their_classes_are_not_said_to_be_randomised_by_cluster(tmp_path):
    dataset = trial(7)
    classes = (np.arange(300) // 20).astype(str).astype(object)
    page = page_of(replace(dataset, log=replace(dataset.log, groups=classes))).write(tmp_path / "a")
    assert "in 15 clusters were randomised, and analysed" in page.read_text("utf-8")
