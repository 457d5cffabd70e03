from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halide_cli.data import encoding
from halide_cli.data.encoding import CLIP, Encoder
from halide_cli.data.history import Tracker
from halide_cli.errors import InputError
from halide_cli.trajectories import UNKNOWN_ACTION, Sequences
from tests.data.logs import history_settings, make_log

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LENGTHS = st.lists(st.integers(1, 7), min_size=1, max_size=5)


def messy_log(seed, lengths, categories="uvw", actions="abc"):
    rng, n_rows = np.random.default_rng(seed), sum(lengths)

    def holed(values):
        return pd.Series(values).mask(rng.random(n_rows) < 0.25)

    return make_log(
        lengths,
        rng.choice(list(actions), n_rows).tolist(),
        features={
            "x": holed(rng.normal(size=n_rows)),
            "kind": holed(rng.choice(list(categories), n_rows)).astype("category"),
            "y": rng.normal(1e6, 1e3, n_rows),
        },
        outcomes={"correct": holed(rng.random(n_rows))},
        times=rng.exponential(size=n_rows).cumsum(),
    )


def encoded(training, test=None, **history):
    encoder = Encoder.fit(training, history_settings(**history))
    return pd.DataFrame(encoder.transform(test or training).states, columns=encoder.feature_names)


def test_statistics_come_from_training_alone():
    training = make_log([3], features={"x": [1.0, np.nan, 3.0], "same": [5.0] * 3})
    test = make_log([4], features={"same": [5, 6, 7, np.nan], "x": [4.0, np.nan, 1e300, -np.inf]})
    states = encoded(training, test, enabled=False)
    assert list(states) == ["x", "same", "x is empty"]
    assert states["x"].tolist() == [2, 0, CLIP, -CLIP]
    assert states["same"].tolist() == [0] * 4
    assert (states["x is empty"] > 0).tolist() == [False, True, False, False]
    assert (states.dtypes == np.float32).all()


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e300, 0), (1, 1.7e9), (1e6, 5e6)])
def test_the_unit_of_a_column_does_not_matter(unit, offset):
    values = np.random.default_rng(0).normal(size=200)
    states = encoded(make_log([200], features={"x": values * unit + offset}))
    np.testing.assert_allclose(states["x"], (values - values.mean()) / values.std(), atol=1e-5)


def test_one_wild_value_does_not_flatten_the_others():
    values = np.append(np.random.default_rng(0).normal(size=199), 999_999)
    states = encoded(make_log([200], features={"x": values}))["x"]
    assert states[:199].std() > 0.5
    assert states[199] == CLIP


def test_new_categories_and_actions_are_neutral_and_reported():
    log = make_log([4, 2], "abab" + "za", {"kind": pd.Categorical([*"uvuv", "new", "v"])})
    training, test = log.select(np.array([0])), log.select(np.array([1]))
    encoder = Encoder.fit(training, history_settings(enabled=False))
    assert encoder.feature_names == ["kind = u", "kind = v"]
    assert encoder.transform(test).states.tolist() == [[0, 0], [-1, 1]]
    assert encoder.transform(test).actions.tolist() == [UNKNOWN_ACTION, 0]
    category, action = (finding.message for finding in encoder.unseen(test))
    assert "'kind'" in category and "'new'" in category and "1 of 2 rows" in category
    assert "'z'" in action and "new" not in encoder.unseen(test)[0].summary
    assert encoder.unseen(training) == []


def test_a_category_of_a_few_people_is_never_known():
    students = np.repeat(np.arange(20), 3)
    features = {
        "email": pd.Categorical([f"s{number}@uni.example" for number in students]),
        "school": pd.Categorical(np.where(students < 4, "tiny", "large")),
    }
    encoder = Encoder.fit(make_log([3] * 20, features=features), history_settings(enabled=False))
    assert encoder.feature_names == ["school = large"]


def test_history_is_on_whatever_the_log_holds():
    features, outcomes = {"x": [1.0, 2.0]}, {"correct": [1, 0]}
    assert "last action = a" in encoded(make_log([2]))
    assert "last action = a" in encoded(make_log([2], features=features))
    assert "mean correct" in encoded(make_log([2], features=features, outcomes=outcomes))
    with pytest.raises(InputError, match=r"dataset\.history\.enabled"):
        encoded(make_log([2]), enabled=False)


def test_history_features_of_one_student_worked_out_by_definition():
    gaps, correct = np.array([0, 2, 2, 6, 2.0]), np.array([[1, np.nan, 0, 0.5, 1]]).T
    tracker = Tracker.fit(history_settings(half_life=1), 2, gaps, 1)
    rows = tracker.replay(Sequences(np.array([5])), np.array([0, 0, 1, 1, 0]), gaps, correct)
    first, last = (dict(zip(tracker.names("ab", ["ok"]), rows[i], strict=True)) for i in (0, 4))
    assert last == pytest.approx(
        {
            "last action = a": 0,
            "last action = b": 1,
            "action 2 back = a": 0,
            "action 2 back = b": 1,
            "share of a so far": 0.5,
            "share of b so far": 0.5,
            "decisions so far": np.log1p(4),
            "count of a so far": np.log1p(2),
            "count of b so far": np.log1p(2),
            "recent share of a": 3 / 15,
            "recent share of b": 12 / 15,
            "current run of a": 0,
            "current run of b": np.log1p(2),
            "decisions since a": np.log1p(2),
            "decisions since b": 0,
            "share of switches so far": 1 / 3,
            "latest gap": np.log1p(1),
            "previous gap": np.log1p(3),
            "mean gap": np.log1p(1.5),
            "time since start": np.log1p(6),
            "mean ok": 0.5,
            "recent mean ok": 0.75 / 1.75,
            "last ok": 0.5,
        }
    )
    assert all(np.isnan(v) if name.endswith("ok") else v == 0 for name, v in first.items())


def test_the_unit_of_time_does_not_matter():
    log = messy_log(0, [6, 7])
    np.testing.assert_allclose(encoded(log), encoded(replace(log, times=60 * log.times)), atol=1e-5)


@given(LENGTHS, st.integers(0, 6))
def test_a_state_never_sees_its_action_its_outcome_or_anything_later(lengths, step):
    training, log, other = messy_log(0, [9, 9]), messy_log(1, lengths), messy_log(2, lengths)
    now, later = log.steps >= step, log.steps > step
    changed = replace(
        log,
        actions=np.where(now, other.actions, log.actions),
        outcomes=log.outcomes.mask(now[:, None], other.outcomes),
        features=log.features.assign(x=np.where(later, 9.0, log.features["x"])),
        times=log.times + 5 * now,
    )
    assert encoded(training, log)[~later].equals(encoded(training, changed)[~later])


@given(LENGTHS, st.integers(0, 99))
def test_a_batch_one_student_and_live_steps_give_the_same_states(lengths, seed):
    encoder = Encoder.fit(messy_log(seed, [3, 9]), history_settings())
    log = messy_log(seed + 1, lengths, categories="uvwx", actions="abcd")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "_CHUNK", 4)
        batch = encoder.transform(log)
    last = np.array([len(lengths) - 1])
    alone = encoder.transform(log.select(last))
    np.testing.assert_array_equal(alone.states, batch.select(last).states)
    for row in range(log.n_rows):
        if log.steps[row] == 0:
            memory = encoder.start()
        cells = log.features.iloc[row].to_dict()
        state, memory = encoder.encode_step(memory, cells, batch.gaps[row])
        np.testing.assert_array_equal(state[0], batch.states[row])
        memory = encoder.observe_step(memory, batch.actions[row], log.outcomes.iloc[row].to_dict())
        assert all(np.isfinite(values).all() for values in memory.values())
