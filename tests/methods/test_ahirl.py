"""AHIRL against planted subtasks and exact densities."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from halide_cli.methods.ahirl import subgoals_reached
from halide_cli.trajectories import Sequences, replay
from scripts.simulators.planted import fit, split, trajectories
from tests.methods.test_contract import noise


def test_subgoals_are_the_subtasks_that_a_student_has_left():
    reached = subgoals_reached(Sequences(np.array([4, 2])), np.array([0, 0, 1, 0, 2, 1]), 3)
    expected = [[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 0, 1]]
    np.testing.assert_array_equal(reached, expected)


@pytest.fixture(scope="module")
def three_stages():
    """Stages A, B, A, where the action in A tells whether B is done: only sub-goals show that."""
    rng = np.random.default_rng(0)
    stage = np.tile(np.repeat([0, 1, 2], 8), 80)
    states = rng.normal(size=(len(stage), 3)) + 8.0 * (stage == 1)[:, None]
    training, test = split(trajectories(rng, states, stage, 24))
    return fit("ahirl", training, {"max_updates": 150, "subtasks.min_share": 0.1})[0], test


def test_ahirl_finds_subtasks_and_remembers_subgoals(three_stages):
    predictor, test = three_stages
    forecast = replay(predictor, test)
    inside = test.steps % 8 > 0
    labels = forecast.state_belief.argmax(axis=1)
    assert adjusted_rand_score(test.actions[inside] == 1, labels[inside]) > 0.9
    assert (forecast.probabilities.argmax(axis=1) == test.actions)[inside].mean() > 0.95


def test_ahirl_keeps_the_shared_weights_where_separate_ones_only_overfit():
    data = noise(0, [10] * 30, n_features=40)
    predictor, diagnostics = fit("ahirl", data, {"subtasks.dims": 3})
    assert predictor.networks.n_policies > 1
    for weights in predictor.networks.weights:
        np.testing.assert_allclose(np.ptp(weights, axis=0), 0, atol=1e-6)
    assert any("differ only in how much" in note for note in diagnostics.notes)


def test_ahirl_separates_subtasks_whose_rules_differ():
    rng = np.random.default_rng(0)
    stage = np.tile(np.repeat([0, 1], 10), 100)
    states = rng.normal(size=(len(stage), 3)) + np.outer(stage, [0, 0, 8])
    data = trajectories(rng, states, ((states[:, 0] > 0) ^ stage).astype(int), 20)
    predictor, _ = fit("ahirl", data, {"max_updates": 60, "subtasks.min_share": 0.1})
    assert np.ptp(predictor.strategy_policies(data), axis=1).mean() > 0.2


def test_ahirl_steps_as_it_was_trained(three_stages):
    predictor, test = three_stages
    forecast = replay(predictor, test)
    mixed = np.einsum("rq,rqa->ra", forecast.state_belief, predictor.strategy_policies(test))
    np.testing.assert_allclose(forecast.probabilities, mixed, atol=1e-5)


def test_ahirl_scores_a_first_step_by_its_marginal(three_stages):
    predictor, test = three_stages
    subtasks, first = predictor.subtasks, test.starts
    points = subtasks.projection.apply(test.states[first])
    covariances = np.linalg.inv(subtasks.gaussians.precisions)
    scores = np.log(subtasks.weights) + np.transpose(
        [
            multivariate_normal(mean[:3], covariance[:3, :3]).logpdf(points)
            for mean, covariance in zip(subtasks.gaussians.means, covariances, strict=True)
        ]
    )
    belief = replay(predictor, test).state_belief[first]
    np.testing.assert_allclose(belief, softmax(scores, axis=1), atol=1e-6)
