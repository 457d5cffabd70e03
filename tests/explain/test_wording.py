"""Names that differ, and sentences that follow their intervals."""

import numpy as np
import pytest
from scipy.stats import ttest_ind

from halide_cli.explain import wording
from halide_cli.explain.checks import Distinctness, spread
from halide_cli.explain.names import distinct, name_strategies
from halide_cli.model.aggregates import Gains, gains_by_strategy
from halide_cli.stats.intervals import Estimate


def test_strategies_with_one_commonest_action_are_named_by_how_they_differ():
    mixes = np.array([[0.7, 0.15, 0.15], [0.52, 0.38, 0.1], [0.52, 0.1, 0.38]])
    names = name_strategies(mixes, ["on_time", "early", "late"])
    assert names == ["mostly on_time", "more early", "more late"]
    mixes = np.array([[0.6, 0.29, 0.11], [0.6, 0.23, 0.17], [0.52, 0.31, 0.17]])
    names = name_strategies(mixes, ["on_time", "early", "late"])
    assert names == ["a little less late", "a little less early", "a little less on_time"]


@pytest.mark.parametrize("seed", range(20))
def test_no_two_strategies_share_a_name(seed):
    rng = np.random.default_rng(seed)
    mixes = rng.dirichlet([30, 10, 10], size=3)[rng.integers(3, size=5)]
    assert (
        len(set(name_strategies(mixes, list("abc"), rng.choice(["x", "y"], (5, 1)).tolist()))) == 5
    )


def test_a_name_grows_only_while_another_is_the_same():
    phrases = [["a", "b", "c"], ["a", "d", "c"], ["e", "f"], ["g"], ["g"]]
    assert distinct(phrases, "state") == ["a, b", "a, d", "e", "g (state 4)", "g (state 5)"]


@pytest.mark.parametrize("shift", [0, 2])
def test_the_sentence_on_gains_follows_welchs_interval(shift):
    groups = np.repeat([0, 1], [20, 45])
    values = np.random.default_rng(1).normal(size=65) * (1 + groups) + shift * groups
    gains = Gains("quality", gains_by_strategy(np.eye(2)[groups], values))
    widest = spread(gains)
    high, low = (values[groups == number - 1] for number in (widest.highest, widest.lowest))
    expected = ttest_ind(high, low, equal_var=False).confidence_interval()
    assert widest.gap[1:] == pytest.approx(expected)
    sentence = wording.gains(gains, ["a", "b"])
    assert "association" in sentence
    assert "95% interval" in sentence
    assert sentence.startswith("No association") == (shift == 0)


def test_components_that_hurt_are_said_to():
    found = Distinctness(0.95, 0.90, Estimate(-0.05, -0.07, -0.03))
    assert "make its predictions worse" in wording.components(found)


def test_an_end_of_an_interval_never_rounds_to_the_wrong_side_of_zero():
    assert wording.interval(Estimate(0.004, 0.0003, 0.0077), 3, named=False) == (
        "0.0040 (0.0003 to 0.0077)"
    )
