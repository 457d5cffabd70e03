import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from halide_cli.model.aggregates import (
    SMALLEST_GROUP,
    gains_by_strategy,
    strategy_posterior,
    weight_histogram,
)


def test_the_posterior_follows_bayes_rule_and_ignores_an_unknown_action():
    policies = np.tile([[0.9, 0.1], [0.3, 0.7]], (2, 1, 1))
    posterior = strategy_posterior(np.full((2, 2), 0.5), policies, np.array([0, -1]))
    np.testing.assert_allclose(posterior, [[0.75, 0.25], [0.5, 0.5]])


def test_a_gain_has_scipys_interval_and_skips_students_without_grades():
    gains = np.append(np.random.default_rng(0).normal(size=9), np.nan)
    (group,) = gains_by_strategy(np.ones((10, 1)), gains)
    expected = stats.ttest_1samp(gains[:9], 0).confidence_interval()
    assert group.students == 9
    assert (group.mean - group.margin, group.mean + group.margin) == pytest.approx(expected)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=5))
def test_no_small_group_shows_directly_or_by_subtraction(sizes):
    use = np.eye(len(sizes)).repeat(sizes, axis=0)
    groups = gains_by_strategy(use, np.arange(len(use), dtype=float))
    shown = [group.students for group in groups if group.mean is not None]
    assert all(size >= SMALLEST_GROUP for size in shown)
    assert not shown or sum(shown) == sum(sizes)
    assert len(shown) >= sum(size >= SMALLEST_GROUP for size in sizes)


def test_a_lone_student_counts_with_their_next_strategy_and_hides_no_other():
    use = np.repeat([[1, 0, 0], [0, 1, 0], [0, 0.4, 0.6]], [20, 9, 1], axis=0)
    groups = gains_by_strategy(use, np.repeat([1.0, 2.0, 12.0], [20, 9, 1]))
    assert [(group.students, group.mean) for group in groups] == [(20, 1), (10, 3), (0, None)]


def test_the_histogram_is_exact_where_every_bar_has_enough_students():
    weights = np.random.default_rng(0).random(500)
    expected = np.histogram(weights, 10, (0, 1))[0] / 500
    np.testing.assert_allclose(weight_histogram(weights, np.arange(500)), expected)


def test_a_lone_student_has_no_bar_of_their_own():
    weights = np.array([0.55] * 10 + [0.75] * 20)
    owners = np.array([*range(10), *[10] * 20])
    np.testing.assert_allclose(weight_histogram(weights, owners)[5:8], [1 / 3] * 3)
    assert weight_histogram(weights[-22:], owners[-22:]) is None
