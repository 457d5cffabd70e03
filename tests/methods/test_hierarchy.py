from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from halide_cli.methods.hierarchy_predictor import high_level_episodes, reward_factors
from halide_cli.policies.mixture import Mixture, Segments
from halide_cli.rewards.irl import Regulator
from halide_cli.simulation.cohort import draw
from halide_cli.trajectories import Sequences, replay
from scripts.simulators import planted

QUICK = {"max_updates": 40}
CHEAP = {"energy_weight": 0}


@pytest.fixture(scope="module")
def small():
    return planted.switching(0, n_students=24)[0]


def predictions(name, data, overrides=None):
    return replay(planted.fit(name, data, QUICK | (overrides or {}))[0], data).probabilities


@pytest.mark.parametrize(
    ("name", "overrides", "simpler"),
    [
        ("halide", {"alpha": 0}, "themes"),
        ("themes", {"K": 1}, "themes1"),
        ("em_edm", {"O": 1}, "edm"),
        ("edm", {"energy_weight": 0}, "bc"),
        ("edm_w", {"alpha": 0}, "edm"),
    ],
)
def test_a_method_reduces_to_a_simpler_one(small, name, overrides, simpler):
    expected = predictions(simpler, small)
    np.testing.assert_allclose(predictions(name, small, overrides), expected, atol=1e-12)
    assert np.abs(predictions(name, small) - expected).max() > 1e-4


def test_switching_strategies_beat_one_policy():
    training, test = planted.split(planted.switching(1, hint=1.0, slope=1.0, lean=2.5)[0])
    flat, halide = (
        planted.causal_auc(planted.fit(name, training)[0], test) for name in ("edm", "halide")
    )
    logistic = LogisticRegression().fit(training.states, training.actions)
    assert flat == pytest.approx(planted.auc(test, logistic.predict_proba(test.states)), abs=0.015)
    assert halide >= flat + 0.08


def test_random_actions_fool_only_the_retrospective_protocol():
    data = planted.regimes(0, n_students=400, n_features=8)[0]
    training, test = planted.split(data, 0.4)
    predictor, _ = planted.fit("halide", training)
    assert 0.47 < planted.causal_auc(predictor, test) < 0.53
    assert planted.auc(test, predictor.retrospective(test)) > 0.55


def test_the_regulator_changes_the_segmentation():
    data = planted.switching(0, n_students=40, hint=1.0, slope=0.5, lean=3.0)[0]
    regulated, diagnostics = planted.fit("themes", data, QUICK | {"K": 2})
    assert diagnostics.loops["outer loop"].trace[0] > 0.005
    assert regulated.segmenter.mean_reward_factor < 1
    # With a very wide sigma no jump in reward counts, which leaves MT-TICC.
    _, diagnostics = planted.fit("themes", data, QUICK | {"K": 2, "regulator.sigma": 1e6})
    assert diagnostics.loops["outer loop"].trace[0] <= 0.002


def test_quality_weights_tilt_the_policy_towards_good_students(small):
    quality = np.where(np.arange(len(small.lengths)) % 2, 2.0, -2.0)
    data = replace(small, actions=(quality > 0).astype(int)[small.owners])
    share = {
        name: replay(planted.fit(name, data, quality=quality)[0], data).probabilities[:, 1].mean()
        for name in ("edm", "edm_w")
    }
    assert share["edm"] == pytest.approx(0.5, abs=0.12)
    assert share["edm_w"] == pytest.approx(0.88, abs=0.08)  # sigmoid(2)


def test_themes_rule_finds_two_kinds_of_student():
    rng = np.random.default_rng(0)
    habits = np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]]).repeat(1000, axis=0)
    data = planted.trajectories(rng, rng.normal(size=(2000, 3)), draw(habits, rng), 20)
    assert planted.fit("em_edm", data, {"O": "auto"})[1].chosen["O"] == 2


def test_themes0_follows_the_high_level_state():
    data, truth = planted.regimes(0, 60, n_steps=20, n_features=4, n_regimes=3, separation=4)
    data = replace(data, actions=truth)
    predictor, _ = planted.fit("themes0", data, QUICK | {"Q": 3})
    forecast = replay(predictor, data)
    np.testing.assert_allclose(forecast.strategy_belief, forecast.state_belief, atol=1e-12)
    assert planted.auc(data, forecast.probabilities) > 0.98


@pytest.mark.parametrize("spread", [0, 1.5])
def test_themes0_finds_rules_that_differ_by_state_and_invents_none(spread):
    data, chances = planted.per_state_rules(0, 160, spread)
    training, test = planted.split(data, 0.5)
    truth = chances[training.n_rows :]
    shared, own = (
        planted.divergence(planted.fit(name, training, CHEAP)[0], test, truth)
        for name in ("edm", "themes0")
    )
    assert own < (0.9 * shared if spread else shared + 0.005)


def test_the_regulator_finds_regimes_that_the_rewards_tell():
    def ari(seed, name, overrides):
        data, truth = planted.telling_rewards(seed, n_students=60)
        predictor, _ = planted.fit(name, data, CHEAP | QUICK | {"Q": 3} | overrides)
        return planted.segmentation_ari(predictor, data, truth)

    gains = [ari(seed, "themes", {"K": 3}) - ari(seed, "themes1", {}) for seed in range(3)]
    assert min(gains) > 0
    assert np.mean(gains) > 0.03


def test_a_reward_read_in_every_state_jumps_with_behaviour_and_not_with_labels():
    # The labels change at row 2, and the strategy that explains the actions at row 4.
    student = Sequences(np.array([6]))
    segments = Segments.from_labels(student, np.array([0, 0, 1, 1, 1, 1]), 2)
    scores = np.repeat([[0.0, -50], [-50, 0]], [4, 2], axis=0)
    mixture = Mixture(None, np.full(2, 0.5), np.full((2, 2), 0.5))
    regulator = Regulator(np.eye(2)[None], np.zeros((1, 2, 2)), np.ones(1), None, sigma=0.5)
    episodes = high_level_episodes(student, segments, scores, mixture)
    factors = reward_factors(student, episodes, scores, mixture, regulator)
    np.testing.assert_allclose(factors, [1, 1, 1, 1, np.exp(-2), 1])
