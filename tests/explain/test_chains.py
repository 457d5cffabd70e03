"""The hidden Markov model against enumeration, and its fit against other solvers."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from halide_cli.explain.chains import RIDGE, Chain, Panel, Regression, e_step, gradient, maximise
from halide_cli.trajectories import Sequences

LOG = Sequences(np.array([2, 5, 1, 4]))
NO_HABITS = np.zeros(3, bool)


def small(seed):
    """Ragged students, one unknown action, and two strategies with slopes everywhere."""
    rng = np.random.default_rng(seed)
    taken = np.eye(3)[rng.integers(3, size=LOG.n_rows)]
    taken[4] = 0
    panel = Panel.of(LOG, rng.normal(size=(LOG.n_rows, 2)), NO_HABITS, taken, np.arange(4))
    shapes = [(3, 1), (3, 2), (2, 1), (2, 2)]
    return Chain([Regression([0, term], rng.normal(size=(n, 2))) for n, term in shapes]), panel


@pytest.mark.parametrize("seed", range(3))
def test_the_recursion_agrees_with_every_path(seed):
    chain, panel = small(seed)
    *policies, uptake, (keep, _) = (
        regression.probabilities(panel.inputs) for regression in chain.regressions
    )
    emitted = np.where(panel.known, (policies * panel.taken).sum(axis=1), 1)
    seen, total = e_step(chain, panel), 0
    for student in range(4):
        rows = np.flatnonzero(panel.owners == student)
        paths = np.array(list(product(range(2), repeat=len(rows))))
        kept = keep[rows] * (np.arange(len(rows)) > 0)
        moves = (1 - kept) * uptake[paths, rows] + kept * (paths == np.roll(paths, 1, axis=1))
        joint = (moves * emitted[paths, rows]).prod(axis=1)
        np.testing.assert_allclose(seen.use[1, rows], joint @ paths / joint.sum(), atol=1e-9)
        total += np.log(joint.sum())
    assert seen.log_likelihood == pytest.approx(total)


def test_the_gradient_is_that_of_the_log_posterior():
    chain, panel = small(0)

    def posterior(point):
        return e_step(chain.at(point), panel).log_likelihood - RIDGE / 2 * point @ point

    expected = approx_fprime(chain.point, posterior)
    np.testing.assert_allclose(gradient(chain, panel, e_step(chain, panel)), expected, atol=1e-5)


def test_a_chance_never_sees_a_later_action():
    chain, panel = small(1)
    last = np.flatnonzero(panel.owners == 1)[-1]
    before = e_step(chain, panel).probabilities
    panel.taken[:, last] = np.roll(panel.taken[:, last], 1)
    assert np.flatnonzero(e_step(chain, panel).probabilities != before).tolist() == [last]


def test_one_policy_is_a_ridge_regression():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 2))
    actions = (values @ rng.normal(size=(2, 3)) + rng.gumbel(size=(300, 3))).argmax(axis=1)
    panel = Panel.of(
        Sequences(np.ones(300, int)), values, NO_HABITS, np.eye(3)[actions], np.arange(300)
    )
    start = Chain([Regression([0, 1, 2], np.zeros((3, 3)))])
    fitted = maximise(start, panel, rounds=100, tolerance=1e-9)[0]
    peer = LogisticRegression(C=1 / RIDGE, fit_intercept=False, tol=1e-9)
    np.testing.assert_allclose(
        fitted.regressions[0].slopes, peer.fit(panel.inputs.T, actions).coef_, atol=1e-3
    )
