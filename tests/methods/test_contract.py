"""What every method promises. A preset added to conf/method is tested without further ado."""

import copy
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import softmax

from halide_cli.codec import flatten, restore
from halide_cli.data.encoding import Encoder
from halide_cli.methods.base import FitContext, load_method
from halide_cli.settings import preset_names, read_preset
from halide_cli.simulation.cohort import draw
from halide_cli.trajectories import UNKNOWN_ACTION, Demonstrations, Trajectories, replay
from scripts.simulators.planted import auc
from tests.data.logs import history_settings, make_log

pytestmark = pytest.mark.parametrize("name", preset_names("method"))

SMALL_BUDGET = {"max_updates": 30, "max_trees": 15, "K": 2}
RAGGED = [1, 2, 10, 400, 3, 10, 7]
BLIND_TO_STATES = {"majority", "repeat_last", "markov"}


def noise(seed, lengths, n_features=5, n_actions=3):
    rng = np.random.default_rng(seed)
    lengths = np.asarray(lengths)
    n_rows = lengths.sum()
    gaps = rng.exponential(size=n_rows)
    gaps[np.cumsum(lengths) - lengths] = 0
    states = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    return Trajectories(lengths, states, rng.integers(n_actions, size=n_rows), gaps, n_actions)


def easy_rule(seed, lengths):
    """The largest of the first three features names the action, for students who pay attention.

    The return is the share of the rule's actions, so a learner of rewards can find the rule too.
    """
    data, rng = noise(seed, lengths), np.random.default_rng([seed, 1])
    attention = rng.choice([0.3, 4.0, 8.0], len(data.lengths))[data.owners, None]
    data = replace(data, actions=draw(softmax(attention * data.states[:, :3], axis=1), rng))
    followed = data.actions == data.states[:, :3].argmax(axis=1)
    return data, np.add.reduceat(followed, data.starts) / data.lengths


def fit(name, data, returns=None, seed=0, **overrides):
    """Fit on a small budget. A method gets those of the overrides that it has keys for."""
    n_students = len(data.lengths)
    if returns is None:
        returns = np.random.default_rng(1).normal(size=n_students)
    z = (returns - returns.mean()) / (returns.std() or 1)
    semesters = 2 * np.arange(n_students) // n_students
    keys = read_preset("method", name)
    method = load_method(name, {k: v for k, v in (SMALL_BUDGET | overrides).items() if k in keys})
    before = copy.deepcopy(data)
    context = FitContext(np.random.default_rng(seed))
    predictor = method.fit(Demonstrations(data, z[data.owners], returns, semesters), context)
    np.testing.assert_array_equal(data.states, before.states, "fit changed its input")
    np.testing.assert_array_equal(data.actions, before.actions, "fit changed its input")
    return predictor


def fit_ragged(name):
    return fit(name, *easy_rule(0, RAGGED + [10] * 30), omega=3, order=3)


fitted = cache(fit_ragged)


def predict(predictor, data):
    return replay(predictor, data).probabilities


def assert_valid(predictor, data):
    forecast = replay(predictor, data)
    assert forecast.probabilities.shape == (data.n_rows, data.n_actions)
    assert (forecast.probabilities > 0).all()
    for values in [*vars(forecast).values(), predictor.retrospective(data)]:
        if values is not None:
            assert len(values) == data.n_rows
            assert (values >= 0).all()
            np.testing.assert_allclose(values.sum(axis=1), 1, atol=1e-5)


def test_every_step_is_scored_however_short_or_long_the_student(name):
    assert_valid(fitted(name), noise(1, RAGGED))


@pytest.mark.parametrize("step", [0, 1, 6])
def test_an_action_and_all_that_follows_leave_earlier_predictions_alone(name, step):
    data, other = noise(2, [1, 2, 10, 12, 7]), noise(3, [1, 2, 10, 12, 7])
    later = data.steps > step
    changed = replace(
        data,
        actions=np.where(data.steps >= step, (data.actions + 1) % 3, data.actions),
        states=np.where(later[:, None], other.states, data.states),
        gaps=np.where(later, other.gaps, data.gaps),
    )
    before, after = predict(fitted(name), data), predict(fitted(name), changed)
    np.testing.assert_array_equal(before[~later], after[~later])
    assert name == "majority" or not np.allclose(before[later], after[later])


def test_one_seed_gives_one_model(name):
    data = noise(4, [5, 9])
    np.testing.assert_array_equal(predict(fitted(name), data), predict(fit_ragged(name), data))


def test_a_student_scores_the_same_alone_in_a_batch_and_in_another_order(name):
    predictor, data = fitted(name), noise(5, [1, 10, 2, 25, 10])
    together = predict(predictor, data)
    for chosen in [[0], [1], [3], [4, 2, 0, 3, 1]]:
        chosen = np.array(chosen)
        apart = predict(predictor, data.select(chosen))
        np.testing.assert_allclose(apart, together[data.rows_of(chosen)], atol=1e-6)


def test_an_unknown_action_can_be_observed(name):
    data = noise(6, [1, 6, 8])
    actions = np.where(data.steps % 3 == 0, UNKNOWN_ACTION, data.actions)
    assert_valid(fitted(name), replace(data, actions=actions))


def test_memory_is_finite_per_student_and_never_changed_in_place(name):
    predictor, data = fitted(name), noise(7, [4, 4])
    memory = predictor.start(2)

    def frozen(memory):
        for values in memory.values():
            assert len(values) == 2
            assert np.isfinite(values).all()
            values.flags.writeable = False
        return memory

    for rows in data.by_step():
        _, memory = predictor.predict(frozen(memory), data.states[rows], data.gaps[rows])
        memory = predictor.observe(frozen(memory), data.actions[rows])


def test_a_predictor_survives_being_saved(name):
    predictor, data, arrays = fitted(name), noise(8, [3, 9]), {}
    tree = json.loads(json.dumps(flatten(predictor, arrays), allow_nan=False))
    loaded = restore(type(predictor), tree, arrays)
    np.testing.assert_array_equal(predict(loaded, data), predict(predictor, data))


def test_random_actions_cannot_be_predicted(name):
    predictor, unseen = fit(name, noise(9, [10] * 60)), noise(10, [10] * 400)
    assert auc(unseen, predict(predictor, unseen)) == pytest.approx(0.5, abs=0.03)


def test_an_easy_rule_is_learned_by_all_that_see_the_state(name):
    predictor = fit(name, *easy_rule(11, [4] * 300), max_updates=120, max_trees=40)
    unseen, _ = easy_rule(12, [4] * 200)
    score = auc(unseen, predict(predictor, unseen))
    assert score < 0.56 if name in BLIND_TO_STATES else score > 0.78


@pytest.mark.parametrize("seen", [[0, 2], [1]])
def test_an_action_absent_from_training_keeps_a_small_probability(name, seen):
    data = noise(13, [6] * 30, n_actions=len(seen))
    predictor = fit(name, replace(data, actions=np.array(seen)[data.actions], n_actions=3))
    unseen = noise(14, [6] * 10)
    assert_valid(predictor, unseen)
    means = predict(predictor, replace(unseen, actions=np.resize(seen, 60))).mean(axis=0)
    assert np.delete(means, seen).max() < means[seen].min() / 2


def test_180_rows_of_130_awkward_features(name):
    rng = np.random.default_rng(15)
    columns = rng.normal(size=(130, 180))
    columns[:10] = 7.0
    columns[10:20] = columns[20:30]
    columns[30:40] = 5e6 + 1e6 * columns[30:40]
    columns[40:50] = columns[40:50] > 1.5
    columns[50, 17] = 1e12
    log = make_log(
        [10] * 18, rng.choice(list("abc"), 180), {f"x{i}": c for i, c in enumerate(columns)}
    )
    data = Encoder.fit(log, history_settings()).transform(log)
    assert_valid(fit(name, data), data)


@pytest.mark.parametrize("lengths", [[12], [1] * 12], ids=["one student", "one step each"])
def test_the_smallest_training_sets(name, lengths):
    assert_valid(fit(name, noise(16, lengths)), noise(17, [1, 5]))
