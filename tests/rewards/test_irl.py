from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, logsumexp

from halide_cli.methods.base import load_method
from halide_cli.rewards.irl import Episodes, fit_regulator, fit_rewards, log_likelihood

SETTINGS = load_method("themes").regulator


def value_iteration(rewards, transitions, discount=0.8):
    values = np.zeros(len(rewards) + 1)
    for _ in range(120):
        action_values = rewards + discount * transitions @ values
        values[:-1] = logsumexp(action_values, axis=1)
    return log_softmax(action_values, axis=1)


def episodes(rng, choose, n_students=200, length=8):
    students = np.repeat(np.arange(n_students), length)
    states = rng.integers(2, size=len(students))
    usual = choose(students, states)
    return Episodes(students, states, np.where(rng.random(len(states)) < 0.9, usual, 1 - usual))


@pytest.mark.parametrize("seed", range(3))
def test_likelihood_and_gradient_equal_plain_value_iteration(seed):
    rng = np.random.default_rng(seed)
    rewards, counts = rng.normal(size=(3, 2)), rng.integers(9, size=(3, 2))
    transitions = rng.dirichlet(np.ones(4), (3, 2))

    def plain(flat):
        return np.sum(counts * value_iteration(flat.reshape(3, 2), transitions))

    value, gradient = log_likelihood(rewards, counts, transitions, 0.8)
    assert value == pytest.approx(plain(rewards.ravel()))
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(rewards.ravel(), plain), atol=1e-4)


def test_a_choice_made_for_what_follows_is_not_taken_for_a_reward():
    # In state 0, strategy 0 leads to a long stay in state 1, and strategy 1 ends the episode.
    transitions = np.array([[[0, 1.0, 0], [0, 0, 1]], [[0, 1, 0], [0, 1, 0]]])
    planted = np.array([[-0.5, 0.5], [0.0, 0.0]])
    counts = 1000 * np.exp(value_iteration(planted, transitions))
    assert counts[0, 0] > 2 * counts[0, 1]  # so counts alone would prefer strategy 0
    found = fit_rewards(counts, transitions, replace(SETTINGS, l2=1e-5), np.zeros((2, 2)))
    assert found[0, 0] < found[0, 1]
    np.testing.assert_allclose(
        1000 * np.exp(value_iteration(found, transitions)), counts, rtol=0.01
    )


def test_the_regulator_recovers_a_planted_preference():
    rng = np.random.default_rng(0)
    regulator, loop = fit_regulator(episodes(rng, lambda _, q: 1 - q), (2, 2), SETTINGS, rng)
    assert regulator.rewards[0].argmax(axis=1).tolist() == [1, 0]
    assert np.abs(regulator.rewards).max() <= 1
    assert loop.converged


def test_em_irl_separates_two_kinds_of_student():
    rng = np.random.default_rng(0)
    seen = episodes(rng, lambda student, state: (student + state) % 2)
    regulator, _ = fit_regulator(seen, (2, 2), replace(SETTINGS, n_rewards=2), rng)
    assert sorted(regulator.rewards.argmax(axis=2).tolist()) == [[0, 1], [1, 0]]
    usual = np.eye(2)[(seen.students + seen.states) % 2]
    rewards = regulator.step_rewards(seen, seen.students, usual)
    assert np.mean(rewards[np.arange(len(usual)), seen.states] > 0) > 0.95


@given(st.lists(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=1), min_size=1))
def test_transitions_stay_within_a_student(paths):
    expected = np.full((3, 2, 4), 0.5)
    for path in paths:
        for (state, strategy), (following, _) in zip(path, [*path[1:], (3, None)], strict=True):
            expected[state, strategy, following] += 1
    rows = [(student, *step) for student, path in enumerate(paths) for step in path]
    found = Episodes(*np.array(rows).T).transitions((3, 2), smoothing=0.5)
    np.testing.assert_allclose(found, expected / expected.sum(axis=2, keepdims=True))
