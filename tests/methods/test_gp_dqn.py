"""GP+DQN against the exact formula and value iteration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

from halide_cli.methods.base import load_method
from halide_cli.policies.dqn import fit_q
from halide_cli.rewards import gp
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import Trajectories, replay
from scripts.simulators.planted import fit
from tests.methods.test_contract import easy_rule, noise


def kernel_and_sums(data, length_scale):
    points = np.hstack([data.states / np.float64(length_scale), np.eye(3)[data.actions]])
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2) / 2)
    return kernel, (data.owners == np.arange(len(data.lengths))[:, None]).astype(float)


def exact_rewards(data, returns, length_scale, s2):
    kernel, sums = kernel_and_sums(data, length_scale)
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
            rewards = gp.RewardProcess(data, returns, length_scale, landmarks).rewards(s2)
            np.testing.assert_allclose(rewards, expected, atol=1e-6)


@pytest.mark.parametrize("landmarks", [None, np.arange(60)])
def test_gp_evidence_is_the_returns_density_at_the_best_scale(landmarks):
    data, returns = noise(0, [2, 3, 7] * 5), np.random.default_rng(1).normal(size=15)
    kernel, sums = kernel_and_sums(data, 2.0)
    covariance = sums @ kernel @ sums.T + 0.7 * np.eye(15)
    best = minimize_scalar(
        lambda log_c: -multivariate_normal(cov=np.exp(log_c) * covariance).logpdf(returns)
    )
    found = gp.RewardProcess(data, returns, 2.0, landmarks).log_evidence(0.7)
    assert found == pytest.approx(-best.fun, abs=1e-5)


def test_gp_dqn_takes_noisier_grades_for_noisier():
    data = noise(6, [5] * 100)
    clean = np.add.reduceat(data.actions == 0, data.starts)
    chosen = [
        fit("gp_dqn", data, {"max_updates": 1}, quality=clean + spread * data.states[::-5, 0])[1]
        for spread in (0, 2)
    ]
    assert chosen[0].chosen["gp.noise"] < 0.001 < 0.05 < chosen[1].chosen["gp.noise"]


def test_a_few_landmarks_come_close_to_the_exact_rewards():
    data, returns = easy_rule(5, [5] * 150)
    returns = returns - returns.mean()
    approximate = gp.RewardProcess(data, returns, 3.0, np.arange(0, 750, 5)).rewards(0.25)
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
    values, _ = fit_q(
        data, rewards, *hold_out(data, 0.2, rng), settings, rng, "cpu", until_settled=True
    )
    np.testing.assert_allclose(values.logits(states)[:, 0], [[0.3, 1.8], [0, 0], [2, -1]], atol=0.1)


@pytest.fixture(scope="module")
def ladder():
    """A log of random choices on 6 steps, its step rewards, and Q by exact value iteration.

    Action 0 pays 0.5 at once. Action 1 pays nothing, and more often leads to the high lane, where
    every step pays 1.5 more. It is worth taking in the low lane, unless the end is near.
    """
    rng, n_students, n_steps = np.random.default_rng(0), 1500, 6
    pay, rising = np.array([[0.5, 0], [2, 1.5]]), np.array([[0.1, 0.7], [0.8, 0.8]])  # lane, action
    values = np.zeros((n_steps + 1, 2, 2))
    for step in reversed(range(n_steps)):
        low, high = values[step + 1].max(axis=1)
        values[step] = pay + 0.9 * (rising * high + (1 - rising) * low)
    actions, lanes = rng.integers(2, size=(2, n_students, n_steps))
    for step in range(1, n_steps):
        lanes[:, step] = rng.random(n_students) < rising[lanes[:, step - 1], actions[:, step - 1]]
    places = np.indices((n_steps, 2)).reshape(2, -1).T
    states = np.hstack([np.eye(n_steps)[places[:, 0]], 2 * places[:, 1:] - 1], dtype=np.float32)
    visited = states[(2 * np.arange(n_steps) + lanes).ravel()]
    data = Trajectories(
        np.full(n_students, n_steps), visited, actions.ravel(), 0 * visited[:, 0], 2
    )
    return data, pay[lanes, actions].ravel(), states, values[:-1].reshape(-1, 2)


def test_q_learning_settles_at_the_values_of_exact_value_iteration(ladder):
    data, rewards, states, exact = ladder
    rng = np.random.default_rng(0)
    values, loop = fit_q(
        data,
        rewards,
        *hold_out(data, 0.1, rng),
        load_method("gp_dqn"),
        rng,
        "cpu",
        until_settled=True,
    )
    assert loop.converged
    np.testing.assert_allclose(values.logits(states)[:, 0], exact, atol=0.3)


def test_q_learning_goes_on_where_the_bellman_error_is_lowest_at_the_start():
    # A lane pays 1 or -1, and changes with chance 0.2. One step in 50 is a last one.
    rng = np.random.default_rng(0)
    lanes = np.cumprod(rng.choice([1, -1], 10_000, p=[0.8, 0.2]))
    states = lanes[:, None].astype(np.float32)
    data = Trajectories(np.full(200, 50), states, 0 * lanes, np.zeros(10_000), 1)

    def value(until_settled):
        masks, settings = hold_out(data, 0.2, rng), load_method("gp_dqn")
        values, _ = fit_q(data, lanes, *masks, settings, rng, "cpu", until_settled=until_settled)
        return values.logits(states)[:, 0, 0] @ lanes / len(lanes)

    exact = 1 / (1 - 0.9 * 0.98 * (0.8 - 0.2))
    assert value(until_settled=True) == pytest.approx(exact, abs=0.15)
    assert value(until_settled=False) < exact - 0.25


def test_gp_dqn_finds_the_best_plan_from_noisy_final_grades(ladder):
    data, rewards, states, exact = ladder
    grades = np.add.reduceat(rewards, data.starts) + np.random.default_rng(1).normal(size=1500)
    predictor, _ = fit("gp_dqn", data, {"temperature": 1}, quality=grades)
    assert exact.argmax(axis=1).tolist() == [1, 0] * 5 + [0, 0]  # no step's own pay says so
    np.testing.assert_array_equal(
        predictor.networks.logits(states)[:, 0].argmax(axis=1), exact.argmax(axis=1)
    )


def test_gp_dqn_prefers_what_pays_even_where_students_choose_at_random():
    data = noise(6, [5] * 300)
    returns = np.add.reduceat(data.actions == (data.states[:, 0] > 0), data.starts).astype(float)
    settings = {"temperature": 1, "gp.exact_rows": 100, "gp.landmarks": 200, "max_updates": 200}
    predictor, diagnostics = fit("gp_dqn", data, settings, quality=returns)
    preferred = replay(predictor, data).probabilities.argmax(axis=1)
    assert (preferred == (data.states[:, 0] > 0)).mean() > 0.85
    assert any("approximated" in note for note in diagnostics.notes)
