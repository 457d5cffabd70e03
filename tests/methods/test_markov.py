"""The Markov chain against counting by hand, and against planted orders."""

from dataclasses import replace

import numpy as np
import pytest

from halide_cli.methods.markov import held_out_likelihoods
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import UNKNOWN_ACTION, Trajectories, replay
from scripts.simulators.planted import fit, split
from tests.methods.test_contract import noise


def pasts(data, order):
    """The actions before each row's moment, the latest first."""
    return [
        [*data.actions[data.starts[data.owners[lead]] : lead][::-1], *["start"] * order]
        for lead in data.leads
    ]


def by_counting(training, data, order, smoothing):
    known = list(zip(pasts(training, order), training.actions, strict=True))
    for past in pasts(data, order):
        chances = (np.bincount(training.actions, minlength=3) + 1) / (training.n_rows + 3)
        for k in range(1, order + 1):
            counts = np.bincount([a for other, a in known if other[:k] == past[:k]], minlength=3)
            chances = (counts + smoothing * chances) / (counts.sum() + smoothing)
        yield chances


def with_ties(data, seed):
    return replace(
        data, tied=(np.random.default_rng(seed).random(data.n_rows) < 0.2) & (data.steps > 0)
    )


def chain(seed, order, n_students=200, n_steps=25):
    """A chain of that order, and the true chance of each action taken."""
    rng = np.random.default_rng(seed)
    table = rng.dirichlet(np.ones(3), (3,) * order)
    actions, chances = np.zeros((n_students, order + n_steps), int), np.zeros((n_students, n_steps))
    for step in range(n_steps):
        now = np.broadcast_to(table[*actions[:, step : step + order].T], (n_students, 3))
        actions[:, order + step] = taken = rng.multinomial(1, now).argmax(axis=1)
        chances[:, step] = now[np.arange(n_students), taken]
    lengths, ones = np.full(n_students, n_steps), np.ones(chances.size)
    return Trajectories(lengths, ones[:, None], actions[:, order:].ravel(), ones, 3), chances


@pytest.mark.parametrize("order", [0, 1, 2, 5])
@pytest.mark.parametrize("tied", [False, True])
def test_probabilities_equal_smoothed_counts(order, tied):
    training, new = noise(order, [1, 2, 30, 9, 40]), noise(9, [1, 12, 25])
    new.actions[[5, 20]] = UNKNOWN_ACTION
    if tied:
        training, new = with_ties(training, 0), with_ties(new, 1)
    predictor, _ = fit("markov", training, {"order": order, "smoothing": 2.5})
    expected = list(by_counting(training, new, order, 2.5))
    np.testing.assert_allclose(replay(predictor, new).probabilities, expected)


def test_a_held_out_row_is_scored_by_the_counts_of_the_other_parts_alone():
    data = with_ties(noise(0, [1, 2, 30, 9, 20, 7]), 0)
    parts = Parts.deal(data, np.random.default_rng(0), 3)
    found = held_out_likelihoods(data, parts, np.array([0.5, 4]))
    for order, likelihoods in zip(range(4), found, strict=False):
        for part in range(3):
            own = parts.of_row[data.starts] == part
            held = data.select(own)
            chances = np.array(list(by_counting(data.select(~own), held, order, 4)))
            expected = chances[np.arange(held.n_rows), held.actions]
            np.testing.assert_allclose(likelihoods[1, parts.of_row == part], expected)


@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_order_is_found_and_predicts_nearly_as_the_truth_does(order, seed):
    data, chances = chain(seed, order)
    training, test = split(data)
    predictor, found = fit("markov", training)
    assert found.chosen["order"] == order
    taken = replay(predictor, test).probabilities[np.arange(test.n_rows), test.actions]
    # An estimate costs about parameters / (2 rows) in log loss: 0.02 at order 4.
    assert np.log(chances.ravel()[training.n_rows :] / taken).mean() < 0.05


def test_an_order_is_found_past_lower_ones_that_tell_nothing():
    data, rng = noise(0, [30] * 100), np.random.default_rng(0)
    actions = data.actions.reshape(100, 30).copy()
    for step in range(3, 30):
        actions[:, step] = np.where(rng.random(100) < 0.6, actions[:, step - 3], actions[:, step])
    _, found = fit("markov", replace(data, actions=actions.ravel()))
    assert found.chosen["order"] == 3
