"""Majority, repeat-last, logistic and boosting against answers that are known without them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression

from halide_cli.data.history import Tracker
from halide_cli.methods import logistic
from halide_cli.methods.base import load_method
from halide_cli.policies.tree_training import fit_trees
from halide_cli.trajectories import follow, replay
from scripts.simulators.planted import fit, split
from tests.methods.test_contract import easy_rule, noise


def test_majority_gives_the_smoothed_shares():
    data = replace(noise(0, [3, 4]), actions=np.array([0, 0, 0, 0, 0, 1, 1]))
    probabilities = replay(fit("majority", data)[0], data).probabilities
    np.testing.assert_allclose(probabilities, [[0.6, 0.3, 0.1]] * 7)


@pytest.mark.parametrize("rate", [0.05, 0.8])
def test_repeat_last_predicts_the_previous_action_at_its_training_rate(rate):
    data, rng = noise(1, [50] * 40), np.random.default_rng(0)
    moves = (rng.random(data.n_rows) > rate) * rng.integers(1, 3, data.n_rows)
    data = replace(data, actions=np.cumsum(moves) % 3)
    probabilities = replay(fit("repeat_last", data)[0], data).probabilities[data.steps > 0]
    assert (probabilities.argmax(axis=1) == np.roll(data.actions, 1)[data.steps > 0]).all()
    assert probabilities.max(axis=1) == pytest.approx(max(rate, 1 / 3), abs=0.03)


@pytest.mark.parametrize("name", ["logistic", "boosting"])
def test_the_classifiers_see_two_past_actions(name):
    data = noise(2, [8] * 80)
    first_two = np.random.default_rng(0).integers(3, size=(80, 2))
    training, test = split(replace(data, actions=np.tile(first_two, 4).ravel()))
    guesses = replay(fit(name, training)[0], test).probabilities.argmax(axis=1)
    assert (guesses == test.actions)[test.steps >= 2].mean() > 0.98


@pytest.mark.parametrize("n_actions", [2, 3])
def test_logistic_is_scikit_learns_on_standardised_inputs(n_actions):
    data, _ = easy_rule(3, [6] * 40)
    data = replace(data, actions=data.actions % n_actions, n_actions=n_actions)
    past = follow(Tracker(n_actions, 0, ["earlier", "shares"], 2, 1.0, 1.0), data)
    inputs = np.hstack([data.states, zscore(past)])
    expected = LogisticRegression().fit(inputs, data.actions).predict_proba(inputs)
    ours = replay(fit("logistic", data, {"C": 1})[0], data).probabilities
    np.testing.assert_allclose(ours, expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_logistic_chooses_a_strong_penalty_for_noise_and_a_weak_one_for_a_rule(seed):
    assert fit("logistic", noise(seed, [10] * 30, n_features=60))[1].chosen["C"] <= 0.01
    # Everyone follows the rule: inattentive held-out students would rightly ask for a penalty.
    data = noise(seed, [10] * 60)
    data = replace(data, actions=data.states[:, :3].argmax(axis=1))
    assert fit("logistic", data)[1].chosen["C"] == 1


def test_logistic_minimises_the_loss_that_c_stands_for():
    # The gradient of C * cross-entropy + |W|^2 / 2 vanishes, whatever scikit-learn calls C.
    data, _ = easy_rule(3, [6] * 40)
    inputs, taken = data.states.astype(float), np.eye(data.n_actions)[data.actions]
    weights, biases, _ = load_method("logistic")._solve(inputs, data.actions, data.n_actions, 0.1)
    errors = taken - softmax(inputs @ weights + biases, axis=1)
    np.testing.assert_allclose(weights, 0.1 * inputs.T @ errors, atol=5e-3)


def test_on_many_rows_logistic_stops_weakening_the_penalty_once_that_hurts(monkeypatch):
    data, tried, solve = noise(0, [10] * 30, n_features=60), [], logistic.Logistic._solve
    expected = replay(fit("logistic", data)[0], data).probabilities
    monkeypatch.setattr(logistic, "_MANY_ROWS", 100)
    monkeypatch.setattr(logistic.Logistic, "_solve", lambda *a: tried.append(a[-1]) or solve(*a))
    found = replay(fit("logistic", data, {"C": [1, 0.1, 0.01, 0.001]})[0], data).probabilities
    assert tried == [0.001, 0.01, 0.001]
    np.testing.assert_array_equal(found, expected)


def test_trees_follow_row_weights_and_stop_at_the_best_round():
    rng = np.random.default_rng(0)
    inputs, actions = rng.normal(size=(1500, 2)), rng.integers(2, size=1500)
    weights = np.where(actions == (inputs[:, 0] > 0), 9.0, 1.0)
    held_out = np.arange(1500) < 400
    trees, _, loop = fit_trees(inputs, actions, 2, held_out, load_method("boosting"), rng, weights)
    probabilities = softmax(trees.raw_scores(inputs), axis=1)
    assert probabilities[inputs[:, 0] > 0, 1].mean() == pytest.approx(0.9, abs=0.05)
    losses = -np.log(probabilities[np.arange(1500), actions])
    assert np.average(losses[:400], weights=weights[:400]) == pytest.approx(min(loop.trace))
    assert loop.converged
