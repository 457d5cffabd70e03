"""What is shown of logs whose strategies and cues are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from halide_cli.explain import analysis, exports, wording
from halide_cli.explain.inputs import OTHER
from halide_cli.explain.strategy_figure import strategy_figure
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
        each.name: [(*d.columns, found.options[d.action], d.effect.sign) for d in each.influences]
        for each in found.strategies
    }
    assert shown == {
        "mostly a": [(*planted.cues[0], "b", 1)],
        "mostly b": [(*planted.cues[1], "c", -1)],
        "mostly c": [(*planted.cues[2], "a", 1)],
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


@pytest.fixture
def at_most_three(monkeypatch):
    """More strategies only take longer."""
    monkeypatch.setattr("halide_cli.explain.selection.MOST_STRATEGIES", 3)


@pytest.mark.usefixtures("at_most_three")
@pytest.mark.parametrize(
    ("twist", "baseline"),
    [
        ({"markov": 1.5, "cue": 0}, "Markov"),
        ({"quirk": 1.0, "actions": 2}, "random intercept"),
    ],
)
def test_a_policy_that_no_regression_can_hold_is_still_one(twist, baseline):
    found = analyse_log(plant(0, strategies=1, favourite=0, features=6, **twist).decisions)
    assert not found.several
    assert baseline in found.support.single


@pytest.mark.usefixtures("at_most_three")
def test_pisas_three_strategies_are_a_finding(shared_data):
    log = pd.read_csv(shared_data / "pisa-climate" / "decisions.csv").assign(semester=1)
    found = analyse_log(log, dataset={"ties": "file_order"})
    names = {each.name for each in found.strategies}
    assert names == {"mostly vary_one", "mostly vary_many", "mostly diagram"}


@pytest.fixture(scope="module")
def two_actions():
    """Hints rise with `hard` and topic y, and fall with `skill`, which `unskilled` mirrors."""
    rng = np.random.default_rng(0)
    log = plant(4, strategies=1, **SMALL).decisions[["student", "semester"]].copy()
    log[["hard", "skill"]] = rng.normal(size=(len(log), 2))
    log["unskilled"] = -log["skill"] + 0.01 * rng.normal(size=len(log))
    log["topic"] = rng.choice(["x", "y", "z"], len(log))
    logits = log["hard"] - 0.6 * log["skill"] + 1.5 * (log["topic"] == "y") - 1.5
    log["action"] = np.where(rng.logistic(size=len(log)) < logits, "hint", "attempt")
    return analyse_log(log, flat=True), log, logits


def test_a_driver_has_its_action_sign_level_and_unit(two_actions):
    found, log, logits = two_actions
    rows = drivers_of(found).set_index("term")
    assert set(rows["action"]) == {"hint"}
    mirrored, other = ("skill", "unskilled") if "skill" in rows.index else ("unskilled", "skill")
    without = logits - 1.5 * (log["topic"] == "y")
    slope = {"skill": -0.6, "unskilled": 0.6}[mirrored]
    truths = {
        "topic = y": ("low to high", expit(without + 1.5) - expit(without)),
        "hard": ("one SD", expit(logits + 0.5) - expit(logits - 0.5)),
        mirrored: ("one SD", expit(logits + slope / 2) - expit(logits - slope / 2)),
    }
    assert set(rows.index) == set(truths)
    for term, (unit, change) in truths.items():
        assert rows.loc[term, "unit"] == unit
        assert rows.loc[term, "effect"] == pytest.approx(change.mean(), abs=0.03)
    assert rows.loc[mirrored, ["same_way", "opposite_way"]].tolist() == ["", other]


def test_the_figure_draws_the_rows_of_drivers_csv_with_one_unit_to_an_axis(two_actions):
    drawn = {}
    for axes in strategy_figure(two_actions[0]).axes:
        if "change" in axes.get_xlabel():
            unit = "one SD" if "deviation" in axes.get_xlabel() else "low to high"
            points = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"]
            for label, point, words in zip(axes.get_yticklabels(), points, axes.texts, strict=True):
                drawn[label.get_text()] = (unit, pytest.approx(point / 100), words.get_text())
    assert drawn == {
        row.term + f"\nor lower {row.opposite_way}" * bool(row.opposite_way): (
            row.unit,
            row.effect,
            "more hint" if row.effect > 0 else "less hint",
        )
        for row in drivers_of(two_actions[0]).itertuples()
    }


def test_a_rare_flag_is_not_extrapolated_to_rows_where_it_cannot_occur():
    """As a skipped assignment is always the latest."""
    rng = np.random.default_rng(0)
    log = plant(4, strategies=1, steps=40, features=6).decisions
    log["lateness"] = rng.normal(size=len(log))
    log["skipped"] = (log["lateness"] > 1.2) * rng.integers(2, size=len(log))
    logits = -3 * log["lateness"] + 3 * log["skipped"] - 1
    log["action"] = np.where(rng.logistic(size=len(log)) < logits, "early", "late")
    rows = drivers_of(analyse_log(log, flat=True)).set_index("term")
    change = (expit(logits) - expit(logits - 3))[log["skipped"] == 1].mean()
    assert rows.loc["skipped", "action"] == "early"
    assert rows.loc["skipped", "effect"] == pytest.approx(change, abs=0.04)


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
    own *= 1 if driver.action == "a" else -1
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
