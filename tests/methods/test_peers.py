"""The GRU and LightGBM, and the features of the past that they read, against other answers."""

import sys
from dataclasses import replace
from typing import get_args

import lightgbm
import numpy as np
import pytest
import torch
from scipy.stats import norm, zscore

from halide_cli.data.history import Signal, Tracker, TrackerSettings, unit_of_time
from halide_cli.errors import InputError
from halide_cli.methods.base import load_method
from halide_cli.methods.extended_state import Inputs
from halide_cli.policies.network import log_softmax
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.recurrent import Grus
from halide_cli.policies.recurrent_training import fit_recurrent, recurrent_tracker
from halide_cli.policies.tree_training import fit_trees
from halide_cli.simulation.cohort import draw
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import UNKNOWN_ACTION, Trajectories, follow, replay
from scripts.simulators import planted


def ragged(seed, lengths, n_actions=3):
    rng, lengths = np.random.default_rng(seed), np.array(lengths)
    states = rng.normal(size=(lengths.sum(), 2)).astype(np.float32)
    gaps = rng.exponential(size=len(states))
    gaps[np.cumsum(lengths) - lengths] = 0
    return Trajectories(lengths, states, rng.integers(n_actions, size=len(states)), gaps, n_actions)


@pytest.mark.parametrize("seed", range(3))
def test_the_grus_gradient_equals_autograd_through_torchs_own_cell(seed):
    rng = np.random.default_rng(seed)
    shapes = [part.shape for part in vars(Grus.initial(5, 4, np.ones(3), 2, rng)).values()]
    grus = Grus(*(rng.normal(size=shape) for shape in shapes))
    start, inputs = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 6, 3, 5))
    carried = 1.0 * (rng.random((2, 6, 3, 1)) < 0.8)
    targets = np.eye(3)[rng.integers(3, size=(2, 6, 3))] * rng.random((2, 6, 3, 1))
    slopes, last = grus.gradient(start, inputs, carried, targets)

    for copy in range(2):
        parts = [torch.tensor(part[copy], requires_grad=True) for part in vars(grus).values()]
        (reading, bias, looping, output), summary, loss = parts, torch.tensor(start[copy]), 0
        cell = torch.nn.GRUCell(5, 4).double()
        weights = {"weight_ih": reading[:, :12].T, "weight_hh": looping.T}
        weights |= {"bias_ih": bias[0, :12], "bias_hh": torch.zeros(12).double()}
        for x, keep, wanted in zip(
            *(torch.tensor(each[copy]) for each in (inputs, carried, targets)), strict=True
        ):
            summary = torch.func.functional_call(cell, weights, (x, summary * keep))
            logits = summary @ output + x @ reading[:, 12:] + bias[:, 12:]
            loss = loss - (wanted * logits.log_softmax(1)).sum()
        loss.backward()
        np.testing.assert_allclose(last[copy], summary.detach(), atol=1e-10)
        for ours, part in zip(vars(slopes).values(), parts, strict=True):
            np.testing.assert_allclose(ours[copy], part.grad, atol=1e-9)


def test_grus_with_and_without_changes_predict_together_as_they_do_apart():
    data, rng = ragged(0, [1, 9, 30, 4]), np.random.default_rng(0)
    shown = np.ones(data.n_rows), Parts.deal(data, rng, 2)
    settings = load_method("gru", {"max_updates": 8})
    trackers = (recurrent_tracker(data, None, changes=each) for each in (False, True))
    plain, wide = (fit_recurrent(data, tracker, *shown, settings, rng)[0] for tracker in trackers)
    apart = (follow(plain, data) + follow(wide, data)) / 2
    np.testing.assert_allclose(follow(wide.joined_by(plain), data), apart, atol=1e-6)


@pytest.mark.parametrize(("n_students", "summaries_read"), [(20, True), (500, False)])
def test_on_a_large_log_a_gru_reads_the_last_action_and_no_summary(n_students, summaries_read):
    data, rng = ragged(0, [10] * n_students), np.random.default_rng(0)
    history = Tracker(data.n_actions, 0, ["earlier", "shares"], 1, 0.5, 1.0)
    data = replace(data, states=np.hstack([data.states, follow(history, data)], dtype="f"))
    shown = recurrent_tracker(data, history), np.ones(data.n_rows), Parts.deal(data, rng, 2)
    recurrent = fit_recurrent(data, *shown, load_method("gru", {"max_updates": 4}), rng, history)[0]

    def matters(column):
        states = data.states.copy()
        states[:, column] = 1 - states[:, column]
        return (follow(recurrent, data) != follow(recurrent, replace(data, states=states))).any()

    assert matters(-history.width) and matters(-1) == summaries_read


@pytest.mark.parametrize("changes", [False, True])
def test_a_held_out_row_is_scored_as_a_live_one_by_a_copy_that_never_trained_on_it(changes):
    data, rng = ragged(0, [1, 9, 30, 4, 4, 17, 2]), np.random.default_rng
    parts, settings = Parts.deal(data, rng(0), 3), load_method("gru", {"max_updates": 8})

    def fit(shown):
        tracker = recurrent_tracker(shown, None, changes=changes)
        return fit_recurrent(shown, tracker, np.ones(data.n_rows), parts, settings, rng(1))[:2]

    recurrent, held_out = fit(data)
    for copy in range(3):
        alone = Grus(*(part[[copy]] for part in vars(recurrent.grus).values()))
        live, own = follow(replace(recurrent, grus=alone), data), parts.of_row == copy
        np.testing.assert_allclose(held_out[own], log_softmax(live[own]), atol=1e-5)

    # Swapping two final actions of one part leaves every input and every action's share alone.
    ends = data.starts + data.lengths - 1
    first, second = ends[parts.of_row[ends] == 0][:2]
    fits = []
    for pair in [(0, 1), (1, 0)]:
        actions = data.actions.copy()
        actions[[first, second]] = pair
        fits.append(fit(replace(data, actions=actions))[0].grus.output)
    np.testing.assert_array_equal(fits[0][0], fits[1][0])
    assert not np.allclose(fits[0][1], fits[1][1])


def test_the_gru_remembers_a_cue_from_a_students_first_step():
    rng = np.random.default_rng(0)
    cues, steps = rng.integers(2, size=400).repeat(6), np.tile(np.arange(6), 400)
    states = np.column_stack([(2 * cues - 1) * (steps == 0), steps == 5])
    actions = np.where(steps == 5, cues, 2)
    training, test = planted.split(planted.trajectories(rng, states, actions, 6))
    predictor, _ = planted.fit("gru", training, {"copies": 2, "max_updates": 150})
    found = replay(predictor, test).probabilities[np.arange(test.n_rows), test.actions]
    assert found[test.steps == 5].mean() > 0.8  # 0.5 without the cue


def test_lightgbm_finds_a_rule_in_the_time_since_an_action_and_in_a_change():
    data = ragged(1, [30] * 100)
    actions, waited = np.zeros(data.n_rows, int), 0.0
    for row in range(data.n_rows):
        waited = waited + data.gaps[row] if data.steps[row] else 0.0
        rose = data.steps[row] and data.states[row, 0] > data.states[row - 1, 0]
        actions[row] = 2 if waited > 4 else int(rose)
        waited *= actions[row] != 2
    training, test = planted.split(replace(data, actions=actions))
    quick = {"copies": 2, "max_trees": 30, "learning_rate": 0.3, "feature_share": 1}
    found = replay(planted.fit("lightgbm", training, quick)[0], test).probabilities
    assert np.mean(found.argmax(axis=1) == test.actions) > 0.97


@pytest.mark.parametrize("n_actions", [2, 4])
def test_copied_trees_score_as_lightgbm_does(n_actions):
    rng = np.random.default_rng(n_actions)
    inputs = rng.normal(size=(900, 6)).astype(np.float32)
    inputs[:, 1:3] = inputs[:, 1:3].round()  # LightGBM treats 0 apart
    actions = draw(np.exp(log_softmax(2 * np.sin(2 * inputs[:, :n_actions]))), rng)
    held, settings = rng.random(900) < 0.3, load_method("lightgbm", {"learning_rate": 0.3})
    trees, own, loop = fit_trees(inputs, actions, n_actions, held, settings, rng, np.ones(900))
    np.testing.assert_allclose(trees.raw_scores(inputs[held]), own, atol=1e-9)
    loss = -log_softmax(own)[np.arange(held.sum()), actions[held]].mean()
    assert loop.converged
    assert loss == pytest.approx(min(loop.trace), abs=2e-4)


@pytest.mark.parametrize("name", ["boosting", "lightgbm", "halide_plus"])
def test_without_openmp_a_fit_stops_and_names_the_remedy(name, monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libomp.dylib not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, lightgbm.__name__)
    with pytest.raises(InputError, match="brew install libomp"):
        planted.fit(name, ragged(2, [8] * 12))


@pytest.mark.parametrize("seed", range(20))
def test_a_method_adds_each_column_of_the_past_that_the_state_lacks_and_no_other(seed):
    data, rng = ragged(seed, [1, 40, 25, 60]), np.random.default_rng(seed)

    def settings():
        signals = rng.choice(get_args(Signal), rng.integers(1, 7), replace=False)
        return TrackerSettings(tuple(signals), int(rng.integers(1, 4)), rng.choice([2, 3]))

    def distinct(columns):
        """Up to their scale."""
        return {tuple(column.round(7) + 0) for column in zscore(columns).T}

    history, wanted = Tracker.fit(settings(), 3, data.gaps), settings()
    held = follow(history, data)
    extended = replace(data, states=np.hstack([data.states, held], dtype=np.float32))
    added, alone = (
        follow(Inputs.fit(shown, known, wanted, ("waits", "changes"))[0].tracker, shown)
        for shown, known in [(extended, history), (data, None)]
    )
    assert distinct(added) == distinct(alone) - distinct(held)
    assert len(distinct(added)) == added.shape[1]


def test_traces_equal_their_definitions():
    data = ragged(3, [1, 25, 6])
    traces = ["fading", "waits", "sequels", "changes"]
    tracker = Tracker(3, 0, traces, 1, 1.0, unit_of_time(data.gaps), n_features=2)
    for row, found in enumerate(follow(tracker, data)):
        start = data.starts[data.owners[row]]
        past, times = data.actions[start:row], np.cumsum(data.gaps[start : row + 1])
        taken = np.eye(3)[past]

        def faded(rows, half_life):
            return 0.5 ** (np.arange(len(rows))[::-1] / half_life) @ rows

        fading = [faded(taken, h) / max(faded(taken, h).sum(), 1) for h in (1, 8, 32)]
        waits = [times[-1] - times[:-1][past == action].max(initial=0) for action in range(3)]
        sequels = faded(taken[1:][past[:-1] == past[-1:]], 16)
        expected = [
            *fading,
            np.log1p(np.array(waits) / np.median(data.gaps[data.gaps > 0])),
            sequels / (sequels.sum() + 1),
            data.states[row] - data.states[max(row - 1, start)],
        ]
        np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-6)


def test_an_unknown_action_hides_the_next_change_only_from_the_trees_of_format_2():
    data = replace(ragged(0, [3]), actions=np.array([0, UNKNOWN_ACTION, 1]))
    today, stored = (
        follow(Tracker(3, 0, [signal], 1, 1.0, 1.0, n_features=2), data)
        for signal in ("changes", "changes_after_known")
    )
    np.testing.assert_allclose(today[1:], np.diff(data.states, axis=0))
    np.testing.assert_allclose(stored, today * [[0], [1], [0]], atol=1e-6)


def test_quantiles_make_a_skewed_input_about_normal_and_keep_flags_and_constants_apart():
    normal = norm.ppf(np.random.default_rng(0).random(4000))
    inputs = np.column_stack([np.exp(normal), normal > 2, np.ones(4000)])
    quantiles = Quantiles.fit(inputs)
    scaled, middle = quantiles.of(inputs), np.abs(normal) < 1.5
    assert np.corrcoef(scaled[middle, 0], normal[middle])[0, 1] > 0.999
    assert scaled[normal > 2, 1].min() > scaled[normal <= 2, 1].max() + 2
    np.testing.assert_allclose(scaled[:, 2], 0, atol=1e-6)
    np.testing.assert_allclose(quantiles.of(np.full((1, 3), 1e9))[0], scaled.max(axis=0), atol=1e-6)
