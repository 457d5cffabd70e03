"""Each baseline against an answer that is known without it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy, multivariate_normal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from halide_cli.methods.ahirl import subgoals_reached
from halide_cli.methods.base import load_method
from halide_cli.methods.mil import filtered_losses
from halide_cli.policies.adversarial import mil_losses
from halide_cli.policies.dqn import fit_q
from halide_cli.policies.stopping import hold_out
from halide_cli.policies.trees import Trees, fit_trees
from halide_cli.rewards import gp
from halide_cli.trajectories import Sequences, Trajectories, replay
from tests.methods.test_contract import easy_rule, noise
from tests.planted import auc, causal_auc, draw, fit, runs, split, trajectories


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
    _, inputs = load_method("logistic").design(data)
    inputs[:, 5:] = (inputs[:, 5:] - inputs[:, 5:].mean(axis=0)) / inputs[:, 5:].std(axis=0)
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


@pytest.mark.parametrize("classes", [[0, 1, 2, 3], [1, 3], [0, 2, 3]])
@pytest.mark.parametrize("depth", [1, 4, None])
def test_exported_trees_equal_scikit_learns(classes, depth):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2000, 6)).round(1)
    labels = np.array(classes)[(3 * inputs[:, 0] * inputs[:, 1]).astype(int) % len(classes)]
    model = HistGradientBoostingClassifier(max_iter=8, max_depth=depth)
    trees = Trees.from_sklearn(model.fit(inputs[:500], labels[:500]), 4, absent_share=1e-3)
    inputs[500:600, 0] = trees.thresholds[trees.roots[0, 0]]  # exactly on a split
    scores = trees.raw_scores(inputs)
    np.testing.assert_allclose(softmax(scores[:, classes], axis=1), model.predict_proba(inputs))
    np.testing.assert_array_equal(trees.raw_scores(inputs[7:8]), scores[7:8])


def test_trees_follow_row_weights_and_stop_at_the_best_round():
    rng = np.random.default_rng(0)
    inputs, actions = rng.normal(size=(1500, 2)), rng.integers(2, size=1500)
    weights = np.where(actions == (inputs[:, 0] > 0), 9.0, 1.0)
    held_out = np.arange(1500) < 400
    trees, loop = fit_trees(inputs, actions, 2, held_out, load_method("boosting"), rng, weights)
    probabilities = softmax(trees.raw_scores(inputs), axis=1)
    assert probabilities[inputs[:, 0] > 0, 1].mean() == pytest.approx(0.9, abs=0.05)
    losses = -np.log(probabilities[np.arange(1500), actions])
    assert np.average(losses[:400], weights=weights[:400]) == pytest.approx(min(loop.trace))
    assert loop.converged


def test_subgoals_are_the_clusters_that_a_student_has_left():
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


def test_ahirl_keeps_one_policy_where_separate_ones_only_overfit():
    data = noise(0, [10] * 30, n_features=40)
    predictor, diagnostics = fit("ahirl", data, {"subtasks.dims": 3})
    policies = predictor.strategy_policies(data)
    assert policies.shape[1] > 1
    np.testing.assert_allclose(np.ptp(policies, axis=1), 0, atol=1e-6)
    assert any("share one policy" in note for note in diagnostics.notes)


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
    covariances = np.linalg.inv(subtasks.clusters.precisions)
    scores = np.log(subtasks.weights) + np.transpose(
        [
            multivariate_normal(mean[:3], covariance[:3, :3]).logpdf(points)
            for mean, covariance in zip(subtasks.clusters.means, covariances, strict=True)
        ]
    )
    belief = replay(predictor, test).state_belief[first]
    np.testing.assert_allclose(belief, softmax(scores, axis=1), atol=1e-6)


def test_mils_filter_equals_a_sum_over_all_paths_of_intentions():
    likelihoods = np.random.default_rng(0).uniform(0.05, 1, size=(5, 2))
    move = 0.7 * np.eye(2) + 0.15
    total = 0.0
    for rows in (likelihoods[:1], likelihoods[1:]):
        paths = map(np.array, np.ndindex(*[2] * len(rows)))
        total -= np.log(
            sum(0.5 * move[p[:-1], p[1:]].prod() * rows[range(len(p)), p].prod() for p in paths)
        )
    losses = filtered_losses(likelihoods, Sequences(np.array([1, 4])), np.array([0.7]))
    assert losses == pytest.approx([total / 5])


def test_mils_terms_at_known_points():
    logits = torch.tensor(np.random.default_rng(0).normal(size=(3, 4, 1)))
    policies = softmax(logits[..., 0].numpy(), axis=1)
    fooled = torch.tensor(np.log(policies.mean(axis=0)))[:, None]
    terms = mil_losses(logits, fooled, torch.tensor([2]))
    information = entropy(policies.mean(axis=0)) - entropy(policies, axis=1).mean()
    assert terms["information"].item() == pytest.approx(information)
    assert terms["discriminator"].item() == pytest.approx(2 * np.log(2))


def test_mil_discovers_intentions_that_no_state_shows():
    rng = np.random.default_rng(0)
    intentions = runs(rng, 80, 20, 3, 20, 20)
    actions = draw(rng, softmax(3 * np.eye(3)[intentions], axis=1))
    training, test = split(trajectories(rng, rng.normal(size=(1600, 3)), actions, 20))
    predictor, diagnostics = fit("mil", training, {"max_updates": 400})
    assert diagnostics.chosen["persistence"] > 0.8
    causal = causal_auc(predictor, test)
    assert causal > 0.85
    assert auc(test, predictor.retrospective(test)) > causal - 0.02


def exact_rewards(data, returns, length_scale, s2):
    points = np.hstack([data.states / np.float64(length_scale), np.eye(3)[data.actions]])
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2) / 2)
    sums = (data.owners == np.arange(len(returns))[:, None]).astype(float)
    return (
        kernel @ sums.T @ np.linalg.inv(sums @ kernel @ sums.T + s2 * np.eye(len(sums))) @ returns
    )


@given(st.lists(st.integers(1, 12), min_size=1, max_size=8), st.floats(0.5, 4), st.floats(0.01, 2))
def test_gp_rewards_equal_the_formula(lengths, length_scale, s2):
    data, returns = noise(0, lengths), np.random.default_rng(1).normal(size=len(lengths))
    expected = exact_rewards(data, returns, length_scale, s2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gp, "_CHUNK", 5)  # students span chunks
        for landmarks in (None, np.arange(data.n_rows)):
            rewards = gp.step_rewards(data, returns, length_scale, s2, landmarks)
            np.testing.assert_allclose(rewards, expected, atol=1e-6)


def test_a_few_landmarks_come_close_to_the_exact_rewards():
    data, returns = easy_rule(5, [5] * 150)
    returns = returns - returns.mean()
    approximate = gp.step_rewards(data, returns, 3.0, 0.25, np.arange(0, 750, 5))
    assert np.corrcoef(approximate, exact_rewards(data, returns, 3.0, 0.25))[0, 1] > 0.98


def test_q_learning_reaches_the_values_of_a_delayed_reward():
    # At the start, action 0 pays 0.3 and leads nowhere; action 1 opens a door to a reward of 2.
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=(2, 400))
    places = np.stack([0 * first, 1 + first], axis=1).ravel()
    actions = np.stack([first, second], axis=1).ravel()
    rewards = np.array([[0.3, 0], [0, 0], [2, -1]])[places, actions]
    states = np.eye(3, dtype=np.float32)
    data = Trajectories(np.full(400, 2), states[places], actions, np.zeros(800), 2)
    settings = load_method("gp_dqn", {"max_updates": 500})
    values, _ = fit_q(data, rewards, *hold_out(data, 0.2, rng), settings, rng, "cpu")
    np.testing.assert_allclose(values.logits(states)[:, 0], [[0.3, 1.8], [0, 0], [2, -1]], atol=0.1)


def test_gp_dqn_prefers_what_pays_even_where_students_choose_at_random():
    data = noise(6, [5] * 300)
    returns = np.add.reduceat(data.actions == (data.states[:, 0] > 0), data.starts).astype(float)
    settings = {"temperature": 1, "gp.exact_rows": 100, "gp.landmarks": 200, "max_updates": 200}
    predictor, diagnostics = fit("gp_dqn", data, settings, quality=returns)
    preferred = replay(predictor, data).probabilities.argmax(axis=1)
    assert (preferred == (data.states[:, 0] > 0)).mean() > 0.85
    assert any("approximated" in note for note in diagnostics.notes)
