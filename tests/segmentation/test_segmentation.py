from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from halide_cli.diagnostics import Diagnostics
from halide_cli.methods.base import load_method
from halide_cli.methods.sizing import start_segmentation
from halide_cli.segmentation.starts import merge_states
from halide_cli.segmentation.windows import projected_size
from halide_cli.trajectories import replay
from scripts.simulators import planted


def segment(data, overrides=None):
    method, diagnostics = load_method("themes1", overrides), Diagnostics()
    sizes = method.n_states, method.window, method.segment_dims
    learner = start_segmentation(data, *sizes, method.ticc, np.random.default_rng(0), diagnostics)
    segmenter, labels, loop = learner.fit(np.ones(data.n_rows))
    learner.describe(diagnostics)
    return segmenter, labels, loop, diagnostics


def few_regimes(count, n_students=60):
    return planted.regimes(0, n_students, n_steps=30, n_features=4, n_regimes=count, separation=4)


def test_unseen_students_get_their_planted_regimes_at_the_papers_size():
    data, truth = planted.regimes(0)
    training, unseen = planted.split(data)
    predictor, diagnostics = planted.fit("halide", training)
    found = replay(predictor, unseen).state_belief.argmax(axis=1)
    assert adjusted_rand_score(truth[training.n_rows :], found) >= 0.7
    assert any("20 whitened principal components" in note for note in diagnostics.notes)


def test_a_sample_of_students_segments_them_all():
    data, truth = few_regimes(3)
    _, labels, _, diagnostics = segment(data, {"Q": 3, "omega": 1, "ticc.max_rows": 600})
    assert adjusted_rand_score(truth, labels) > 0.9
    assert any("max_rows" in note for note in diagnostics.notes)


def test_bic_finds_three_planted_regimes():
    diagnostics = segment(few_regimes(3)[0], {"Q": [1, 2, 3, 4, 5, 6]})[3]
    assert diagnostics.chosen == {"Q": 3}
    assert not any("edge" in note for note in diagnostics.notes)


def test_bic_warns_at_the_edge_of_its_grid():
    diagnostics = segment(few_regimes(3)[0], {"Q": [1, 2]})[3]
    assert any("Q = 2 is at the edge" in note for note in diagnostics.notes)


@pytest.mark.parametrize(("persistence", "expected"), [(0.0, 1), (0.8, 2)])
def test_bic_finds_the_order_of_an_autoregression(persistence, expected):
    rng = np.random.default_rng(0)
    states = rng.normal(size=(60, 30, 3))
    for step in range(1, 30):
        states[:, step] = persistence * states[:, step - 1] + 0.6 * states[:, step]
    data = planted.trajectories(rng, states.reshape(-1, 3), np.zeros(1800, int), 30)
    assert segment(data, {"Q": 1, "omega": "auto"})[3].chosen == {"omega": expected}


def test_too_many_states_finish_and_say_how_many_are_in_use():
    _, labels, _, diagnostics = segment(few_regimes(2, 20)[0], {"Q": 8})
    assert any(f"{len(set(labels))} " in n and "in use" in n for n in diagnostics.notes)


def test_one_wild_outlier_among_40_rows():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(40, 3))
    states[17] = 1e6
    data = planted.trajectories(rng, states, np.zeros(40, int), 10)
    segmenter, _, _, diagnostics = segment(data)
    assert np.isfinite(segmenter.costs(data)).all()
    assert any("dropped" in note for note in diagnostics.notes)


def test_the_unit_of_time_does_not_matter():
    data = planted.regimes(0, 40, n_features=8, n_regimes=3)[0]
    np.testing.assert_array_equal(segment(data)[1], segment(replace(data, gaps=data.gaps * 64))[1])


def test_a_loop_at_its_cap_is_not_called_converged():
    data = planted.regimes(0, 60, n_features=8)[0]
    assert segment(data)[2].converged
    assert not segment(data, {"ticc.max_rounds": 1})[2].converged


def test_a_window_longer_than_every_student_is_shortened_with_a_warning():
    data = planted.regimes(0, 5, n_features=4)[0]
    predictor, diagnostics = planted.fit("themes0", data, {"omega": 11, "max_updates": 10})
    assert predictor.segmenter.frame.window == diagnostics.chosen["omega"] == 10
    assert any("omega was lowered from 11 to 10" in note for note in diagnostics.notes)


@pytest.mark.parametrize(
    ("requested", "n_rows", "n_features", "expected"),
    [
        ("auto", 570, 130, 20),
        ("auto", 3600, 130, 30),
        ("auto", 100, 8, 8),
        ("auto", 960, 8, None),
        (None, 100, 130, None),
        (5, 10**6, 130, 5),
    ],
)
def test_projected_size(requested, n_rows, n_features, expected):
    assert projected_size(requested, n_rows, n_features, load=12) == expected


def test_merging_joins_the_halves_of_one_regime():
    means, spreads = np.array([[0.0], [5.0], [0.1], [5.1], [0.0]]), np.array([1, 1, 1, 1, 100.0])
    numbers = merge_states(np.full(5, 50), means, spreads[:, None, None], 3)
    assert adjusted_rand_score([0, 1, 0, 1, 2], numbers) == 1


def test_one_long_series_is_searched_thinly_and_labelled_whole():
    rng = np.random.default_rng(0)
    truth = planted.runs(rng, 1, 9000, 3, 40, 400)
    states = rng.normal(size=(9000, 3)) + 2 * np.eye(3)[truth]
    data = planted.trajectories(rng, states, truth, 9000)
    predictor, _ = planted.fit("themes0", data, {"Q": 3, "ticc.beta": 20, "max_updates": 10})
    assert adjusted_rand_score(truth, predictor.segmenter.segment(data)) > 0.95
