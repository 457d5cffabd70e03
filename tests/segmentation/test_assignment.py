from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from halide_cli.segmentation.assignment import reward_factor, time_decay, viterbi
from halide_cli.segmentation.gaussians import Gaussians
from halide_cli.segmentation.segmenter import Frame, Segmenter
from halide_cli.segmentation.windows import Windows
from halide_cli.trajectories import Sequences, Trajectories


def total(costs, switch_costs, labels):
    labels = np.array(labels)
    return costs[np.arange(len(costs)), labels].sum() + switch_costs[1:][np.diff(labels) != 0].sum()


def random_gaussians(rng, n_states, dimension):
    roots = rng.normal(size=(n_states, dimension, dimension))
    return Gaussians(rng.normal(size=(n_states, dimension)), roots @ roots.mT + np.eye(dimension))


@given(st.integers(0, 9999), st.integers(1, 7), st.integers(1, 3))
def test_viterbi_equals_brute_force(seed, n_rows, n_states):
    rng = np.random.default_rng(seed)
    costs, switches = rng.normal(size=(n_rows, n_states)), rng.exponential(size=n_rows)
    paths = product(range(n_states), repeat=n_rows)
    best = min(paths, key=lambda path: total(costs, switches, path))
    assert tuple(viterbi(costs, switches)) == best


@given(st.integers(0, 9999), st.lists(st.integers(1, 60), min_size=1, max_size=6))
def test_students_do_not_affect_each_others_paths(seed, lengths):
    rng, sequences = np.random.default_rng(seed), Sequences(np.array(lengths))
    costs = rng.normal(size=(sequences.n_rows, 4))
    switches = 3 * rng.random(sequences.n_rows) * (sequences.steps > 0)
    cuts = sequences.starts[1:]
    alone = list(map(viterbi, np.split(costs, cuts), np.split(switches, cuts)))
    np.testing.assert_array_equal(viterbi(costs, switches), np.concatenate(alone))


def test_short_windows_are_scored_by_their_marginal():
    rng, sequences = np.random.default_rng(0), Sequences(np.array([4, 1, 2]))
    points, gaussians = rng.normal(size=(7, 2)), random_gaussians(rng, 2, 6)
    windows = Windows.over(points, sequences, 3)
    costs, context = gaussians.costs(windows), gaussians.context_costs(windows)
    for row, label in np.ndindex(costs.shape):
        seen = np.concatenate(
            [points[row - lag] for lag in range(min(3, sequences.steps[row] + 1))]
        )
        mean, spread = gaussians.means[label], np.linalg.inv(gaussians.precisions[label])
        for found, part in [(costs, slice(0, len(seen))), (context, slice(2, len(seen)))]:
            expected = 0.0
            if len(seen[part]):
                expected = -multivariate_normal(mean[part], spread[part, part]).logpdf(seen[part])
            assert found[row, label] == pytest.approx(expected)


def test_pauses_and_jumps_in_reward_make_a_switch_cheap():
    np.testing.assert_allclose(time_decay(np.array([0, 2 * (np.e**2 - np.e)]), 2), [1, 0.5])
    np.testing.assert_allclose(reward_factor(np.array([1, 1, 0.5]), 0.5), [1, 1, np.exp(-0.5)])


def test_the_forward_pass_equals_a_sum_over_every_path():
    rng = np.random.default_rng(1)
    segmenter = Segmenter(Frame(None, 1, 2.0, 1.0), random_gaussians(rng, 3, 2), 0.7)
    states = rng.normal(size=(5, 2)).astype(np.float32)
    data = Trajectories(np.array([5]), states, np.zeros(5, int), rng.exponential(size=5), 2)
    costs, switches = segmenter.costs(data), 2.0 * 0.7 / np.log(np.e + data.gaps)
    memory = segmenter.start(1)
    for step in range(5):
        memory, _ = segmenter.advance(memory, states[[step]], data.gaps[[step]])
        mass = np.zeros(3)
        for path in product(range(3), repeat=step + 1):
            mass[path[-1]] += np.exp(-total(costs[: step + 1], switches[: step + 1], path))
        np.testing.assert_allclose(memory["state_belief"][0], mass / mass.sum(), atol=1e-5)
