"""What is shown of logs whose strategies and cues are known."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from halide_cli.explain import analysis, exports, wording
from halide_cli.explain.inputs import OTHER
from halide_cli.trajectories import Sequences
from scripts.simulators.planted_logs import analyse_log, plant

SMALL = {"students": 120, "steps": 20, "features": 12}


def drivers_of(found):
    return exports.tables(found)["drivers.csv"]


def test_three_planted_strategies_are_shown_with_their_cues_and_nothing_else():
    planted = plant(0, cue=[1.5, -1.0, 1.0])
    found = analyse_log(planted.decisions)
    assert wording.headline(found) == "The log supports 3 distinct strategies. 3 drivers hold up."
    assert adjusted_rand_score(planted.strategies, found.use.argmax(axis=1)) > 0.95
    shown = {
        each.name: [(*d.columns, found.options[d.cue.action], d.cue.rises) for d in each.influences]
        for each in found.strategies
    }
    assert shown == {
        "mostly a": [(*planted.cues[0], "b", True)],
        "mostly b": [(*planted.cues[1], "c", False)],
        "mostly c": [(*planted.cues[2], "a", True)],
    }
    assert exports.tables(found)["strategies.csv"]["share"].sum() == pytest.approx(1)


def test_strategies_that_switch_and_share_a_mix_are_named_by_their_cues():
    planted = plant(1, strategies=2, actions=2, favourite=0, cue=2.5, hazard=0.05, **SMALL)
    names = {each.name for each in analyse_log(planted.decisions).strategies}
    assert names == {f"follows {cue}" for (cue,) in planted.cues}


@pytest.mark.parametrize(
    "twist",
    [{}, {"habit": 1.5}, {"quirk": 0.8}, {"bend": 1.0, "memory": 0.9}],
    ids=["random", "habit", "quirks", "bend"],
)
def test_one_policy_is_not_mistaken_for_strategies(twist):
    planted = plant(2, strategies=1, favourite=0, cue=0, **twist, **SMALL)
    found = analyse_log(planted.decisions)
    assert [each.name for each in found.strategies] == ["one policy"]
    assert set(drivers_of(found)["features"]) <= planted.cues[0]
    assert bool(found.strategies[0].habits) == bool(twist)  # each twist makes actions persist


def test_features_that_cannot_be_told_apart_are_one_driver():
    planted = plant(3, strategies=1, **SMALL)
    (cue,), log = planted.cues[0], planted.decisions
    noise = np.random.default_rng(0).normal(size=(2, len(log)))
    log = log.assign(copy=60 * log[cue], close=log[cue] + 0.02 * noise[0], kin=log[cue] + noise[1])
    (group,) = drivers_of(analyse_log(log, flat=True))["features"]
    assert set(group.split(";")) == {cue, "copy", "close"}


def test_a_cue_beyond_the_models_training_range_is_still_the_driver():
    planted = plant(3, strategies=1, **SMALL)
    (cue,), log = planted.cues[0], planted.decisions
    log = log.assign(kin=log[cue] + np.random.default_rng(0).normal(size=len(log)))
    earlier = log.assign(**{cue: log[cue].clip(-1.5, 1.5) - 3.5})
    assert list(drivers_of(analyse_log(log, flat=True, earlier=earlier))["features"]) == [cue]


def test_a_feature_that_records_the_last_action_is_grouped_with_it():
    log = plant(3, strategies=1, actions=2, cue=0, habit=2, **SMALL).decisions
    log["was_a"] = (log.groupby("student")["action"].shift() == "a").astype(float)
    log = log.rename(columns={"action": "Choice"})
    (group,) = drivers_of(analyse_log(log, flat=True, dataset={"columns.action": "Choice"}))[
        "features"
    ]
    assert set(group.split(";")) == {"was_a", "Choice"}


def test_drivers_go_by_the_logs_own_columns():
    rng = np.random.default_rng(0)
    log = plant(4, strategies=1, **SMALL).decisions
    log["topic"] = rng.choice(["x", "y", "z"], len(log))
    log["pace"] = np.where(rng.random(len(log)) < 0.3, np.nan, rng.normal(size=len(log)))
    log["right"] = rng.integers(2, size=len(log)).astype(float)
    logits = 2 * (log["topic"] == "y") - 2 * log["pace"].isna()
    logits += 2 * log.groupby("student")["right"].shift().fillna(0.5) - 1
    log["action"] = np.where(rng.logistic(size=len(log)) < logits, "a", "b")
    found = analyse_log(log, flat=True, dataset={"history.outcomes": ["right"]})
    assert set(drivers_of(found)["features"]) == {"topic", "pace", "right"}
    terms = set(exports.tables(found)["effects.csv"]["term"])
    assert terms == {"topic = y", "pace is empty", "last right"}


@pytest.mark.parametrize("cue", ["mood", "right"])
def test_an_outcome_in_words_does_not_shift_the_drivers_columns(cue):
    rng = np.random.default_rng(0)
    log = plant(4, strategies=1, **SMALL).decisions
    log["mood"] = rng.choice(["bored", "calm", "tense"], len(log))
    log["right"] = rng.integers(2, size=len(log))
    on = log[cue].isin(["calm", 1]).groupby(log["student"]).shift(fill_value=False)
    log["action"] = np.where(rng.logistic(size=len(log)) < 3 * on - 1, "a", "b")
    found = analyse_log(log, flat=True, dataset={"history.outcomes": ["mood", "right"]})
    assert drivers_of(found)["features"].tolist() == [cue]


def test_an_interval_is_over_students_and_holds_the_true_effect():
    """Each student's own slope differs, which an interval over decisions would not see."""
    rng = np.random.default_rng(0)
    log = plant(5, strategies=1, students=60, steps=100, features=6).decisions
    slopes = 1 + rng.permutation(np.linspace(-1.5, 1.5, 60)).repeat(100)
    x = log["f00"] / log["f00"].std()
    log["action"] = np.where(rng.logistic(size=len(log)) < slopes * x, "a", "b")
    (driver,) = drivers_of(analyse_log(log, flat=True)).itertuples()
    own = (expit(slopes * (x + 0.5)) - expit(slopes * (x - 0.5))).groupby(log["student"]).mean()
    assert driver.low < own.mean() < driver.high
    assert (driver.high - driver.low) / 2 == pytest.approx(2 * own.sem(), rel=0.3)


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.groupby("student").head(1),
        lambda log: log.assign(action=np.where(log.index == 5, "b", "a")),
        lambda log: log.assign(action=np.where(log["f00"] > 0, "b", "a")),
        lambda log: log[["student", "semester", "action"]],
    ],
    ids=["one step each", "a lone other action", "a perfect rule", "no features"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::halide_cli.InputWarning")
def test_a_degenerate_log_gives_one_policy_and_finite_numbers(change):
    log = change(plant(7, strategies=1, cue=0, students=30, steps=6, features=6).decisions)
    found = analyse_log(log)
    assert not found.several
    assert np.isfinite([(each.loss, *each.gain) for each in found.support.verdicts]).all()
    assert set(drivers_of(found)["features"]) <= {"f00"}


def test_rare_actions_count_as_one():
    found = analyse_log(plant(6, strategies=1, actions=12, **SMALL).decisions, flat=True)
    assert (len(found.options), found.options[-1]) == (8, OTHER)
    assert found.strategies[0].mix.sum() == pytest.approx(1)


def test_a_large_log_loses_late_steps_before_it_loses_students():
    log = Sequences(np.full(100, 1000))
    sample, rows = analysis._sample(log, 10, np.random.default_rng(0))
    assert sample.lengths.tolist() == [150] * 100
    assert log.steps[rows].tolist() == sample.steps.tolist()
