import numpy as np
import pytest

from halide_cli.stats.clusters import bias_reduction, intraclass_correlation


@pytest.mark.parametrize("correlation", [0.0, 0.3])
def test_cr2_of_two_arms_of_equal_clusters_is_welchs_test_of_their_means(correlation):
    groups = np.repeat(np.arange(10), 4)
    treated = groups < 3
    arms = np.c_[treated, ~treated] * 1.0
    weights = arms @ [1 / 12, -1 / 28]
    residual_maker = np.eye(40) - arms @ np.linalg.pinv(arms)
    loadings = residual_maker @ (weights[:, None] * np.eye(10)[groups])
    factors, freedom = bias_reduction(groups, np.arange(10), weights, loadings, correlation)

    outcomes = np.random.default_rng(0).normal(size=40)
    means = outcomes.reshape(10, 4).mean(axis=1)
    expected = means[:3].var(ddof=1) / 3 + means[3:].var(ddof=1) / 7
    assert np.square(factors * (outcomes @ loadings)).sum() == pytest.approx(expected)
    assert freedom == pytest.approx((1 / 3 + 1 / 7) ** 2 / (1 / (9 * 2) + 1 / (49 * 6)))


def test_a_planted_intraclass_correlation():
    rng = np.random.default_rng(0)
    groups = rng.integers(400, size=6000)
    values = rng.normal(size=400)[groups] + 2 * rng.normal(size=6000)
    assert intraclass_correlation(groups, values) == pytest.approx(0.2, abs=0.03)
