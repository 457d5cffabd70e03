import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold, temporal_folds
from halide_cli.evaluation.metrics import METRICS, score


def test_each_later_semester_is_tested_once():
    assert temporal_folds(["a", "b", "c"], "all") == [Fold(("a",), "b"), Fold(("a", "b"), "c")]
    assert temporal_folds(["a", "b", "c"], "previous") == [Fold(("a",), "b"), Fold(("b",), "c")]


def test_one_semester_has_no_folds():
    with pytest.raises(InputError, match="need two semesters"):
        temporal_folds(["S21"], "all")


def by_definition(actions, probabilities):
    predicted = probabilities.argmax(axis=1)
    totals = dict.fromkeys(METRICS, 0.0)
    for action in set(actions):
        taken, said, belief = actions == action, predicted == action, probabilities[:, action]
        hits = (taken & said).sum()
        pairs = itertools.product(belief[taken], belief[~taken])
        values = {
            "accuracy": np.mean(predicted == actions),
            "recall": hits / taken.sum(),
            "precision": hits / max(said.sum(), 1),
            "f1": 2 * hits / (taken.sum() + said.sum()),
            "jaccard": hits / (taken | said).sum(),
            "auc": np.mean([(a > b) + (a == b) / 2 for a, b in pairs]),
            "apr": np.mean([taken[belief >= level].mean() for level in belief[taken]]),
            "log_loss": -np.log(belief[taken]).mean(),
        }
        for name, value in values.items():
            totals[name] += taken.mean() * value
    return totals


@given(seed=st.integers(0, 10**6), n_rows=st.integers(2, 25), n_actions=st.integers(2, 5))
def test_metrics_equal_their_definitions_with_ties_and_absent_actions(seed, n_rows, n_actions):
    rng = np.random.default_rng(seed)
    actions = rng.integers(n_actions, size=n_rows)
    actions[:2] = rng.choice(n_actions, 2, replace=False)
    odds = rng.integers(1, 4, size=(n_rows, n_actions))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    assert score(actions, probabilities) == pytest.approx(by_definition(actions, probabilities))


@given(seed=st.integers(0, 10**6), decimals=st.integers(1, 9), n_actions=st.integers(3, 6))
def test_metrics_equal_scikit_learn_s(seed, decimals, n_actions):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(n_actions), 300).round(decimals)
    actions = (probabilities + rng.random(probabilities.shape)).argmax(axis=1)
    taken, predicted = np.eye(n_actions)[actions], probabilities.argmax(axis=1)
    weighted = {"average": "weighted", "zero_division": 0}
    expected = {
        "accuracy": metrics.accuracy_score(actions, predicted),
        "recall": metrics.recall_score(actions, predicted, **weighted),
        "precision": metrics.precision_score(actions, predicted, **weighted),
        "f1": metrics.f1_score(actions, predicted, **weighted),
        "jaccard": metrics.jaccard_score(actions, predicted, **weighted),
        "auc": metrics.roc_auc_score(taken, probabilities, average="weighted"),
        "apr": metrics.average_precision_score(taken, probabilities, average="weighted"),
    }
    found = score(actions, probabilities)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_a_probability_that_is_no_number_is_never_scored():
    with pytest.raises(ValueError, match="NaN"):
        score(np.array([0, 1]), np.array([[0.2, 0.8], [np.nan, 0.5]]))


def test_areas_are_undefined_with_one_action_and_everything_with_no_rows():
    scores = score(np.array([1, 1]), np.array([[0.2, 0.8], [1.0, 0.0]]))
    assert [name for name in METRICS if not math.isfinite(scores[name])] == ["auc", "apr"]
    assert all(map(math.isnan, score(np.array([], int), np.empty((0, 2))).values()))
