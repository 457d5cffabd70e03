"""When an estimate is withheld, when it is a verdict, and what would settle it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from halide_cli.value.assessment import assess
from halide_cli.value.sensitivity import Benchmark, exposure, partial_shares, strength_of
from halide_cli.value.study import Study
from halide_cli.value.tables import values_table
from halide_cli.value.verdicts import students_needed, verdicts
from scripts.simulators.sequential import Sepsis, Workshop, fixed_policies, study_of

SEPSIS = Path(__file__).parents[3] / "shared" / "data" / "icu-sepsis" / "dynamics.npz"


def table(study):
    return values_table(assess(study, fixed_policies(study), compare=False)).set_index("policy")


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


def test_holms_rule():
    found = verdicts([1, -1, 1, 1, np.nan], [0.012, 0.016, 0.03, 0.04, np.nan])
    assert found == ["better", "worse", "unclear", "unclear", "unclear"]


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
    np.testing.assert_allclose(partial_shares(x, y)[:, 0], expected)


def test_the_bound_is_the_bias_of_a_known_hidden_cause():
    study, unseen = own_choices(effect=0, hidden=0.8, n=20_000)
    estimate = assess(study, fixed_policies(study)).differences["always:1", "always:0"].estimate
    cause = Benchmark.fit(replace(study, states=np.column_stack([unseen, study.states[:, 0]])))
    assert (cause.for_choices, cause.for_outcome) == ("x0", "x0")
    bound = cause.factor * exposure(estimate, np.ones(study.n_rows, bool))
    assert bound == pytest.approx(estimate.gain, rel=0.1)
    assert strength_of(0.2 / np.sqrt(0.8)) == pytest.approx(0.2)


def test_a_gain_that_a_hidden_cause_made_is_no_verdict():
    row = table(own_choices(effect=0, hidden=0.45)[0]).loc["always:1"]
    assert row["low"] > 0
    assert row["verdict"] == "unclear"
    assert row["hidden_strength"] < row["feature_strength"]


def test_a_large_gain_survives_unless_no_feature_sets_a_scale():
    study = own_choices(effect=1, hidden=0)[0]
    assert table(study)["verdict"]["always:1"] == "better"
    assert set(table(replace(study, states=0 * study.states))["verdict"]) == {"unclear"}


def test_a_few_empty_chances_leave_little_to_a_hidden_cause():
    study = Workshop().run(600, 0)
    chances = np.where(np.arange(study.n_rows) % 100 == 0, np.nan, study.chances)
    row = table(replace(study, chances=chances)).loc["always:0"]
    assert (row["chances"], row["verdict"]) == ("partly estimated", "worse")


@pytest.mark.parametrize("logged", [1.0, np.nan])
def test_a_rule_that_never_varies_values_nothing(logged):
    x = np.random.default_rng(0).normal(size=(800, 2))
    ruled = np.column_stack([np.sign(x[:, 0]), x[:, 1]])
    values = table(one_decision(ruled, x[:, 0] > 0, logged, x.sum(axis=1)))
    assert values["gain"].isna().all()
    assert values["reason"].str.contains("never or hardly ever").all()


def test_chances_that_cannot_be_right_are_named():
    study = Workshop().run(300, 0)
    values = table(replace(study, chances=study.chances / 2))
    assert values["reason"].str.contains("cannot be right").all()


def test_too_few_students():
    values = table(Workshop().run(12, 0))
    assert values["reason"].str.contains("there are 12").all()
    assert set(values["verdict"]) == {"unclear"}


def test_students_needed_is_the_textbook_size_of_a_two_arm_trial():
    # A difference of 0.2 standard deviations needs 393 in each arm; the gain is half of it.
    assert students_needed(np.array([[0.5, -0.5]]), 1, noise=1, gain=0.1, tests=1) == 790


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
    chances = study.chances.copy()
    chances[np.argmax(study.actions == 2)] = 1e-9
    before, after = table(study), table(replace(study, chances=chances))
    assert np.isnan(after["gain"]["always:2"])
    kept = ["always:0", "always:1"], ["low", "high"]
    np.testing.assert_allclose(after.loc[kept], before.loc[kept], atol=0.04)


def test_a_tutor_that_never_drew_at_random_needs_a_real_experiment():
    study = Workshop().run(200, 0, lambda seen: np.eye(3)[seen[:, 4:7].argmax(axis=1)])
    values = table(study)
    assert values["gain"].isna().all()
    assert (values["students_needed"] > 5000).all()
    same = assess(study, {"its own": study.taken}).policies["its own"].estimate
    assert same.gain == pytest.approx(0)
