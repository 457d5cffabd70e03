from itertools import product

import numpy as np
import pytest

from halide_cli.rewards import planning
from halide_cli.rewards.planning import Episodes
from halide_cli.stats.nested import Effects
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Sequences


def uniform_log(actions, states, n_actions):
    """From actions and numbered states [student, step]."""
    data = Sequences(np.full(len(actions), actions.shape[1]))
    usual = np.full((data.n_rows, n_actions), 1 / n_actions)
    contrasts = np.eye(n_actions)[actions.ravel()] - usual
    functions = np.eye(states.max() + 1)[states.ravel()]
    return Episodes.of(
        data, usual, contrasts, functions, Parts.deal(data, np.random.default_rng(0))
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_two_terms_are_the_exact_gain_of_two_decisions(seed):
    """A log that holds every path equally often has no sampling error."""
    rng = np.random.default_rng(seed)
    outcomes = rng.normal(size=(3, 3))  # [first action, second action]
    policies = rng.dirichlet(np.ones(3), 4)  # at the start, and after each first action
    actions = np.tile(list(product(range(3), repeat=2)), (400, 1))
    states = np.column_stack([0 * actions[:, 0], 1 + actions[:, 0]])
    episodes, worths = uniform_log(actions, states, 3), np.vstack([outcomes.mean(axis=1), outcomes])
    judged = policies[states.ravel()], worths[states.ravel()]
    first, (second, _) = episodes.gains(*judged).sum() / len(actions), episodes.knock_on(*judged)
    exact = policies[0] @ np.sum(policies[1:] * outcomes, axis=1) - outcomes.mean()
    assert first + second == pytest.approx(exact, abs=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_planning_agrees_with_backward_induction_on_a_tree(monkeypatch, seed):
    monkeypatch.setattr(planning, "_ROUNDS", 20)
    outcomes = np.random.default_rng(seed).normal(size=(2, 2, 2))  # by the three actions
    actions = np.tile(list(product(range(2), repeat=3)), (400, 1))
    states = actions @ [[0, 1, 2], [0, 0, 1], [0, 0, 0]] + [0, 1, 3]

    def advantages(later):
        first, second = later(outcomes, axis=(1, 2)), later(outcomes, axis=2)
        worths = np.vstack([first, second, outcomes.reshape(4, 2)])
        return (worths - worths.mean(axis=1, keepdims=True))[states.ravel()]

    episodes, logged = uniform_log(actions, states, 2), advantages(np.mean)
    terms = Effects.crossed(episodes.by_state.columns, 2)
    added = episodes.plan(logged, terms, lambda worths: np.eye(2)[worths.argmax(axis=1)])
    assert np.abs(logged - advantages(np.max)).max() > 0.1
    np.testing.assert_allclose(logged + terms.of_actions(added), advantages(np.max), atol=0.01)


@pytest.mark.parametrize(
    ("wear", "least", "reached"), [(0, 0, True), (0.1, 0, False), (0, 0.9, False)]
)
def test_a_greedy_policy_is_out_of_reach_only_where_decisions_may_interfere(wear, least, reached):
    taken = np.random.default_rng(0).integers(2, size=(300, 20))
    surplus = (np.cumsum(taken - 0.5, axis=1) - (taken - 0.5)).ravel()
    advantages = np.outer(1 - 2 * wear * surplus, [-0.5, 0.5])
    episodes = uniform_log(taken, np.tile(np.arange(20), (300, 1)), 2)
    policies = [np.array([1 - share, share]) for share in (0.6, 1.0)]
    assert [episodes.within_reach(p, advantages, least) for p in policies] == [True, reached]
