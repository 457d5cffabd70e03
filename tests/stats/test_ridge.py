import numpy as np
import pytest
from sklearn.linear_model import Ridge

from halide_cli.stats import ridge
from halide_cli.stats.ridge import CrossFit
from halide_cli.stats.splits import Parts


def test_leave_one_out_residuals_are_those_of_refitting(monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([4.0]))
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 6)), rng.normal(size=20)
    x, y = x - x.mean(axis=0), y - y.mean()
    others = ~np.eye(20, dtype=bool)
    fits = [Ridge(4.0, fit_intercept=False).fit(x[rows], y[rows]) for rows in others]
    expected = y - [fit.coef_ @ row for fit, row in zip(fits, x, strict=True)]
    np.testing.assert_allclose(ridge.unexplained(x, y), expected)


def test_a_row_is_not_explained_by_its_twin_in_the_same_group():
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(40, 60)), (2, 1)), np.tile(rng.normal(size=40), 2)
    assert ridge.unexplained(x, y).std() < 0.2 * y.std()
    assert ridge.unexplained(x, y, np.tile(np.arange(40), 2)).std() > 0.8 * y.std()


def test_cross_fitting_finds_signal_and_leaves_noise_alone():
    rng = np.random.default_rng(0)
    x, parts = rng.normal(size=(500, 40)), Parts(np.arange(500) % 5, 5)
    targets = np.column_stack([3 * x[:, 0], rng.normal(size=500)])
    predicted = CrossFit.predict(x, parts, CrossFit.of(x, parts).weights(targets))
    np.testing.assert_allclose(predicted[:, 0], targets[:, 0], atol=0.05)
    assert predicted[:, 1].std() < 0.15


@pytest.mark.parametrize("intercept", [True, False])
def test_residuals_and_their_adjoint_are_those_of_scikit_learn(intercept):
    rng = np.random.default_rng(0)
    x, y = rng.normal(2, size=(60, 7)), rng.normal(5, size=60)
    parts, expected = Parts(np.arange(60) % 4, 4), np.empty(60)
    for rows in parts.rows():
        fit = Ridge(9.0, fit_intercept=intercept).fit(np.delete(x, rows, 0), np.delete(y, rows))
        expected[rows] = y[rows] - fit.predict(x[rows])
    ours, weights = CrossFit.of(x, parts, intercept=intercept), rng.normal(size=(60, 3))
    np.testing.assert_allclose(ours.residuals(y, 9.0), expected)
    np.testing.assert_allclose(ours.adjoint(weights, 9.0).T @ y, weights.T @ expected)
