import itertools

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from halide_cli.evaluation.significance import baseline_test, corrected_t_test, lead_test, rank_test

VECTOR_1 = np.array(
    [[.43, .67, .72, .78], [.50, .70, .69, .80], [.38, .60, .66, .71], [.45, .71, .79, .77]]
)  # fmt: skip
VECTOR_2 = np.array([[0.5, 0.5, 0.7], [0.4, 0.6, 0.8], [0.5, 0.7, 0.7], [0.6, 0.5, 0.9]])


def compare(scores, lower_is_better=False):
    return rank_test(np.array(scores), lower_is_better=lower_is_better, level=0.05)


def upper(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def test_agrees_with_pmcmrplus():
    test = compare(VECTOR_1)
    assert test.overall_p == pytest.approx(0.0194355807, abs=1e-10)
    holm = [0.0587118866, 0.0070742672, 0.0009125013, 0.2463714929, 0.0314095930, 0.2463714929]
    assert upper(test.p) == pytest.approx(holm, abs=1e-10)
    assert test.bars == [[3, 2], [2, 1], [1, 0]]
    assert test.mean_ranks.tolist() == [4, 2.75, 2, 1.25]
    assert test.firsts.tolist() == [0, 0, 1, 3]


def test_no_pair_differs_unless_friedman_rejects():
    test = compare(VECTOR_2)
    assert test.overall_p == pytest.approx(0.0616850126, abs=1e-10)
    assert upper(test.p) == pytest.approx([0.4071705077, 0.0355864124, 0.0737182619], abs=1e-10)
    assert not test.different.any()
    assert test.bars == [[2, 1, 0]]


@pytest.mark.parametrize("n_methods", [3, 4, 7])
def test_the_same_ranking_in_every_fold_has_ranks_and_wins_but_no_test(n_methods):
    test = compare(np.arange(n_methods) + np.arange(4)[:, None] / 10)
    assert (test.test, test.p, test.bars) == (None, None, [])
    assert "the same in every fold" in test.why_undefined
    assert test.mean_ranks.tolist() == list(range(n_methods, 0, -1))
    assert test.firsts.tolist() == [0] * (n_methods - 1) + [4]
    assert not test.different.any()


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        (np.ones((4, 3)), "tied"),
        (np.ones((4, 2)), "tied"),
        ([[0.1, 0.2, 0.3]], "one fold"),
        ([[0.1, 0.2]], "one fold"),
        ([[0.1], [0.2]], "nothing to compare"),
        ([[1, 1, 2], [3, 3, 4]], "the same in every fold"),
        ([[0.1 + 0.2, 0.3]] * 8, "tied"),
    ],
)
def test_undefined_cases_say_why(scores, reason):
    test = compare(scores)
    assert test.test is None
    assert reason in test.why_undefined
    assert test.bars == []


@pytest.mark.parametrize(
    ("wins", "ties", "losses", "p"), [(4, 0, 0, 0.125), (3, 0, 1, 0.625), (6, 2, 0, 2 / 64)]
)
def test_two_methods_get_the_exact_sign_test(wins, ties, losses, p):
    test = compare([[1, 0]] * wins + [[1, 1]] * ties + [[0, 1]] * losses)
    assert (test.test, test.overall_p) == ("sign", pytest.approx(p))
    assert test.wins.tolist() == [[0, wins], [losses, 0]]
    assert test.bars == ([] if p < 0.05 else [[0, 1]])


def test_a_missing_score_is_named_not_dropped():
    scores = VECTOR_1.copy()
    scores[2, 1] = np.nan
    with pytest.raises(ValueError, match="fold 2, method 1"):
        compare(scores)


@given(
    arrays(float, (6, 5), elements=st.integers(0, 3), fill=st.nothing()), st.permutations(range(5))
)
def test_bars_are_the_pairs_not_told_apart_in_any_order_and_direction(noise, order):
    scores = noise + np.arange(5)
    test = compare(scores)
    mirrored = compare(-scores[:, order], lower_is_better=True)
    assert (mirrored.mean_ranks == test.mean_ranks[order]).all()
    assert (mirrored.different == test.different[np.ix_(order, order)]).all()
    for pair in itertools.combinations(range(5), 2):
        joined = any(set(pair) <= set(bar) for bar in test.bars)
        assert joined == (test.test is not None and not test.different[pair])


@settings(deadline=None, max_examples=40)
@given(arrays(float, (5, 4), elements=st.integers(0, 4), fill=st.nothing()))
def test_ranks_with_ties_are_tested_as_scipy_and_scikit_posthocs_do(scores):
    from scikit_posthocs import posthoc_conover_friedman

    test = compare(scores, lower_is_better=True)
    assume(test.test)
    assert (test.ranks == stats.rankdata(scores, axis=1)).all()
    assert test.overall_p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    np.testing.assert_allclose(test.p, posthoc_conover_friedman(scores, p_adjust="holm"))


@pytest.mark.parametrize(
    ("k", "metric", "factor"), [(2, "auc", 3), (4, "log_loss", 3), (9, "f1", 6)]
)
def test_the_corrected_t_is_students_with_a_wider_error(k, metric, factor):
    differences = np.random.default_rng(k).normal(1, 1, (k, 3))
    t = stats.ttest_1samp(differences, 0).statistic / np.sqrt(factor)
    assert corrected_t_test(differences, metric) == pytest.approx(2 * stats.t.sf(abs(t), k - 1))


@pytest.mark.parametrize(("k", "equal", "worse"), [(3, 2, 0), (4, 2, 3), (10, 2, 8), (5, 10, 0)])
def test_equal_leaders_are_seldom_parted_even_where_folds_share_their_luck(k, equal, worse):
    rng, handicaps = np.random.default_rng(0), np.repeat([0, 50], [equal, worse])
    shared = rng.normal(size=(1000, 1, equal + worse)) * np.sqrt(3 / k)
    merits = shared + rng.normal(size=(1000, k, equal + worse)) - handicaps
    assert np.mean([lead_test(each, "f1").p < 0.05 for each in merits]) <= 0.05
    merits[:, :, 0] += 20
    assert np.mean([lead_test(each, "f1").p < 0.05 for each in merits]) >= 0.9


@pytest.mark.parametrize("n_baselines", [1, 20])
def test_a_method_is_seldom_called_better_or_worse_than_equal_baselines(n_baselines):
    rng, k = np.random.default_rng(0), 10
    shared = rng.normal(size=(1000, 1, 1 + n_baselines)) * np.sqrt(4 / k)
    merits = shared + rng.normal(size=(1000, k, 1 + n_baselines))
    for edge, (least, most) in {0: (0, 0.05), 10: (0.9, 1), -10: (0.9, 1)}.items():
        p = [baseline_test(each[:, 0] + edge, each[:, 1:], "f1")[1] for each in merits]
        assert least <= np.mean(np.less(p, 0.05)) <= most
