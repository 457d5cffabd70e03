"""When an estimate is withheld, when it is a verdict, and what would settle it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from halide_cli.value.assessment import assess
from halide_cli.value.sensitivity import Benchmark, partial_shares
from halide_cli.value.study import Study
from halide_cli.value.tables import values_table
from scripts.simulators.sequential import Drill, Sepsis, Workshop, fixed_policies, study_of

SEPSIS = Path(__file__).parents[3] / "shared" / "data" / "icu-sepsis" / "dynamics.npz"


def table(study):
    return values_table(assess(study, fixed_policies(study), compare=False), "").set_index("policy")


def one_decision(features, treated, chances, outcomes):
    names = tuple(f"x{i}" for i in range(features.shape[1]))
    chances = np.broadcast_to(chances, len(treated))
    return Study(np.ones(len(treated), int), features, treated * 1, 2, chances, outcomes, names)


def own_choices(effect, hidden, n=4000):
    rng = np.random.default_rng(3)
    x, unseen = rng.normal(size=(n, 2)), rng.normal(size=n)
    treated = rng.random(n) < expit(0.5 * x[:, 0] + hidden * unseen)
    outcomes = 0.5 * x[:, 0] + hidden * unseen + effect * treated + rng.normal(size=n)
    return one_decision(x, treated, np.nan, outcomes), unseen


def test_idle_actions_rarely_get_a_verdict():
    tables = [table(Workshop(effect=0).run(400, seed)) for seed in range(20)]
    assert sum((each["verdict"] != "unclear").any() for each in tables) <= 2


def test_partial_shares_match_dropping_each_feature():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3))
    y = x[:, :1] + rng.normal(size=(200, 1))

    def left(columns):
        return np.linalg.lstsq(columns, y)[1][0]

    expected = [1 - left(x) / left(np.delete(x, column, axis=1)) for column in range(3)]
    np.testing.assert_allclose(partial_shares(x, y, [[0], [1], [2]])[:, 0], expected, rtol=1e-5)


def test_the_formal_bound_is_the_bias_of_a_confounder_as_strong_as_the_feature():
    study = own_choices(effect=0, hidden=0.5, n=20_000)[0]
    found = assess(study, fixed_policies(study))
    assert (found.benchmark.for_choices, found.benchmark.for_outcome) == (("x0",), ("x0",))
    erased_by = found.differences["always:1", "always:0"].erased_by
    assert erased_by == pytest.approx(found.benchmark.strength, rel=0.15)


def test_a_near_copy_of_a_feature_does_not_hide_its_share():
    study = own_choices(effect=0, hidden=0)[0]
    twins = replace(study, states=study.states @ [[1, 1], [0, 0.1]])
    assert Benchmark.fit(twins).for_choices == ("x0", "x1")
    assert Benchmark.fit(twins).strength == pytest.approx(Benchmark.fit(study).strength, rel=0.05)


def test_no_association_is_a_verdict_however_large():
    row = table(own_choices(effect=1, hidden=0)[0]).loc["always:1"]
    assert row["low"] > 0 and row["hidden_strength"] > row["feature_strength"]
    assert row["verdict"] == "unclear" and np.isnan(row["p_value"])


def test_a_few_empty_propensities_are_bounded_and_many_make_an_association():
    # The weakest 0.8% of all were offered action 1, took action 0, and have no propensity.
    rng = np.random.default_rng(0)
    offered, outcomes = rng.random(40_000) < 0.5, rng.normal(size=40_000)
    refused = offered & (outcomes < -2.15)
    logged = np.where(refused, np.nan, 0.5)
    study = one_decision(np.zeros((40_000, 1)), offered & ~refused, logged, outcomes)
    row = table(study).loc["always:1"]
    assert row["gain"] > 0.025 and row["low"] < 0 and row["verdict"] == "unclear"
    assert table(replace(study, outcomes=outcomes + offered))["verdict"]["always:1"] == "better"
    logged[:400] = np.nan
    assert table(replace(study, outcomes=outcomes + offered))["p_value"].isna().all()


@pytest.mark.parametrize("logged", [1.0, np.nan])
def test_a_rule_that_never_varies_values_nothing(logged):
    x = np.random.default_rng(0).normal(size=(800, 2))
    ruled = np.column_stack([np.sign(x[:, 0]), x[:, 1]])
    values = table(one_decision(ruled, x[:, 0] > 0, logged, x.sum(axis=1)))
    assert values["gain"].isna().all()
    assert values["reason"].str.contains("never or hardly ever").all()


def test_chances_that_cannot_be_right_are_named():
    study = Workshop().run(300, 0)
    values = table(replace(study, propensities=study.propensities / 2))
    assert values["reason"].str.contains("times as often as its propensities").all()


def test_too_few_students():
    values = table(Workshop().run(12, 0))
    assert values["reason"].str.contains("there are 12").all()
    assert set(values["verdict"]) == {"unclear"}


@pytest.mark.skipif(not SEPSIS.exists(), reason="needs ../shared/data/icu-sepsis")
def test_sepsis_is_covered_or_withheld():
    ward = Sepsis(SEPSIS, explore=0.5)
    study = ward.run(1200, 0)
    values, policies = table(study).dropna(subset="gain"), fixed_policies(study)
    truth = np.array([ward.gain(policies[name][0]) for name in values.index])
    assert 0 < len(values) < len(policies)
    assert ((values["low"] <= truth) & (truth <= values["high"])).mean() >= 0.9


def test_a_value_beyond_every_outcome_is_withheld():
    # Each hint adds 1, and nobody had more than a few of the 12 that always:1 would give.
    hinted = np.random.default_rng(0).random((1500, 12)) < 0.1
    chances, everyone = np.where(hinted, 0.1, 0.9), np.ones_like(hinted)
    states = np.zeros((*hinted.shape, 1))
    values = table(study_of(states, hinted * 1, chances, everyone, hinted.sum(axis=1) * 1.0, 2))
    assert "beyond every outcome" in values["reason"]["always:1"]
    assert values["value"]["always:0"] == pytest.approx(0, abs=0.1)


def test_one_tiny_chance_leaves_the_other_actions_alone():
    study = Workshop().run(600, 0)
    chances = study.propensities.copy()
    chances[np.argmax(study.actions == 2)] = 1e-9
    before, after = table(study), table(replace(study, propensities=chances))
    assert np.isnan(after["gain"]["always:2"])
    kept = ["always:0", "always:1"], ["low", "high"]
    np.testing.assert_allclose(after.loc[kept], before.loc[kept], atol=0.04)


def test_a_tutor_that_never_drew_at_random_needs_a_real_experiment():
    study = Workshop().run(200, 0, lambda seen: np.eye(3)[seen[:, 4:7].argmax(axis=1)])
    assert table(study)["reason"].str.contains("every propensity is 1").all()


def test_a_policy_that_changes_a_long_episode_throughout_is_withheld():
    drill = Drill(steps=40, rate=0.02)
    study = drill.run(600, 0)
    policies = fixed_policies(study) | {"leaning": np.tile([0.4, 0.6], (study.n_rows, 1))}
    values = assess(study, policies, compare=False).policies
    assert "no episode of the log is like its own" in values["always:1"].reason
    leaning = values["leaning"].estimate
    assert leaning.gain == pytest.approx(drill.gain([0.4, 0.6]), abs=3 * leaning.error)
