from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from halide_cli.rewards.advantage import fit_advantage
from halide_cli.rewards.basis import Basis
from halide_cli.stats import spike_slab
from halide_cli.stats.spike_slab import Regression
from scripts.simulators.effect_shapes import Tutor


def estimate(shown, seed=0):
    """With a poor fitted policy, which the logged propensities must correct."""
    data = shown.trajectories
    usual = np.full((data.n_rows, data.n_actions), 1 / data.n_actions)
    return fit_advantage(shown, usual, None, 0.1, np.random.default_rng(seed)), usual


def test_the_bayes_factor_is_a_ratio_of_normal_densities():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    covariance = np.eye(30) + 0.05 / 2 * x[:, [1, 3]] @ x[:, [1, 3]].T
    expected = stats.multivariate_normal(cov=covariance).logpdf(y) - stats.norm.logpdf(y).sum()
    assert Regression.of(x, y, 30).log_bayes_factor(np.array([1, 3]), 0.05) == pytest.approx(
        expected
    )


def test_the_sampler_agrees_with_enumerating_every_model(monkeypatch):
    monkeypatch.setattr(spike_slab, "_SIZE_WEIGHT", 1e9)  # the size of an effect is then known
    monkeypatch.setattr(spike_slab, "_CHAINS", 2000)
    rng, n, blocks = np.random.default_rng(0), 800, np.array([0, 0, 1, 2, 2])
    x = rng.normal(size=(n, 5)) + 0.5 * rng.normal(size=(n, 1))
    y = x @ [0.1, -0.03, 0.04, 0, 0] + rng.normal(size=n)
    y /= y.std()
    weights, means = [], []
    for model in map(np.array, product([0, 1], repeat=3)):
        active = x * model[blocks]
        inner = active.T @ active + np.eye(5) / spike_slab._TYPICAL_SIZE**2
        means.append(np.linalg.solve(inner, y @ active))
        prior = stats.betabinom.pmf(model.sum(), 3, 1, 2) / [1, 3, 3, 1][model.sum()]
        weights.append(prior * np.exp(y @ x @ means[-1] / 2) / np.linalg.det(inner) ** 0.5)
    mean, draws = Regression.of(x, y, n).sample(blocks, np.zeros(3, int), np.array([[1, 2]]), rng)
    expected = np.average(means, axis=0, weights=weights)
    np.testing.assert_allclose(mean, expected, atol=0.002)
    np.testing.assert_allclose(draws.mean(axis=0), expected, atol=0.003)


def test_a_widened_basis_keeps_its_functions_and_adds_slopes():
    rng, known = np.random.default_rng(0), np.array([True, False, True, False, True])
    states, steps = rng.uniform(-2, 2, (200, 5)), np.arange(200) % 6
    narrow = Basis.fit(states[:, known], steps, 100, rng)
    functions, added = narrow.widened(known).of(states, steps), [5, 6]
    np.testing.assert_allclose(functions[:, added], states[:, ~known])
    kept = np.delete(functions, added, axis=1)
    np.testing.assert_allclose(kept, narrow.of(states[:, known], steps), atol=1e-12)


@pytest.mark.parametrize("n_features", [0, 5, 60, 400])
def test_the_basis_keeps_to_its_size(n_features):
    rng = np.random.default_rng(0)
    states, steps = rng.normal(size=(300, n_features)), np.arange(300) % 6
    basis = Basis.fit(states, steps, 100, rng)
    assert 2 <= basis.of(states, steps).shape[1] == len(basis.families) <= 100


def test_advantages_are_in_the_outcomes_unit_and_their_doubt_is_honest():
    tutor = Tutor(n_features=6)
    shown = tutor.log(2000)
    advantage, usual = estimate(replace(shown, returns=100 * shown.returns + 7))
    data = shown.trajectories
    mean, deviation = advantage.of(data.states, data.steps, usual)
    truth = 100 * tutor.effects(data.states)
    assert 0.6 < np.sum(mean * truth) / np.sum(truth**2) < 1.2
    assert np.mean(np.abs(mean - truth) < 2 * deviation) > 0.8


def test_a_length_that_no_action_moves_is_taken_out_of_the_noise():
    tutor = Tutor(n_features=6, lengths=(1, 8))
    shown = tutor.log(600)
    data = shown.trajectories
    advantage, usual = estimate(replace(shown, returns=shown.returns + 5 * data.lengths))
    mean, _ = advantage.of(data.states, data.steps, usual)
    assert np.corrcoef(mean.ravel(), tutor.effects(data.states).ravel())[0, 1] > 0.7


def test_logged_propensities_undo_a_confounder():
    tutor = Tutor("none", n_features=6, hidden=1.0)
    assert estimate(tutor.log(1500))[0].evidence < 1
    raw = tutor.log(1500)
    mistaken = replace(raw, propensities=np.full(raw.trajectories.n_rows, 1 / 3))
    assert estimate(mistaken)[0].evidence > 100


def test_actions_that_were_certain_are_no_evidence():
    shown = Tutor("none", n_features=6, hidden=1.0).log(500)
    certain = replace(shown, propensities=np.ones(shown.trajectories.n_rows))
    assert estimate(certain)[0].evidence <= 1
