"""No method's prediction can see its row's own time, or the action of a row at the same time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halide_cli
from scripts.simulators.logs import clean_log
from tests.ingest.course import from_frames

SHAPE = {"students": 25, "steps": 12, "n_actions": 3, "semesters": 1, "uneven": 0, "features": 4}
SHAPE |= {"habit": "sticky", "listed": "by student", "records": False}
QUICK = {
    "repeat_last": {},
    "logistic": {},
    "lightgbm": {},
    "gru": {},
    "halide": {"Q": 2, "O": 2, "K": 1, "max_updates": 20},
    "halide_plus": {"Q": 2, "O": 2, "max_updates": 20},
}


def course(clock, seed=0):
    return clean_log(seed, clock=clock, **SHAPE)[:2]


@pytest.fixture(scope="module", params=QUICK)
def policy(request):
    return halide_cli.fit(*course("seconds"), method=request.param, settings=QUICK[request.param])


def test_a_rows_own_time_changes_only_later_predictions(policy):
    log = course("seconds")[0]
    steps = log.groupby("student").cumcount().to_numpy()
    before, after = (
        policy.predict(each).filter(like="p_").to_numpy()
        for each in (log, log.assign(time=log["time"] + 5_000 * (steps >= 6)))
    )
    np.testing.assert_array_equal(before[steps <= 6], after[steps <= 6])
    if policy.provenance.method not in ("repeat_last", "lightgbm"):
        assert (before[steps == 7] != after[steps == 7]).any()


@pytest.mark.filterwarnings("ignore::halide_cli.InputWarning")
def test_tied_rows_never_see_each_others_actions(policy):
    log = course("long ties")[0].query("student == 's3'")
    last = log["time"] == log["time"].max()
    changed = log.assign(action=log["action"].mask(last, np.resize(["hint", "solve"], len(log))))

    def at_the_last_time(table, **dataset):
        # Rows come back in an order of their own, so the set of their forecasts is compared.
        return np.sort(policy.predict(table, dataset=dataset).filter(like="p_")[-6:], axis=0)

    np.testing.assert_allclose(at_the_last_time(log), at_the_last_time(changed), atol=1e-6)
    in_order = (at_the_last_time(each, ties="file_order") for each in (log, changed))
    assert not np.allclose(*in_order, atol=1e-6)


def test_with_the_time_of_the_offer_the_gap_before_a_row_counts():
    log, grades = course("seconds")
    policy = halide_cli.fit(log, grades, method="logistic", dataset={"time_of": "offer"})
    last = log.groupby("student").cumcount() == 11
    later = policy.predict(log.assign(time=log["time"] + 5_000 * last))
    assert (policy.predict(log)["p_hint"] != later["p_hint"]).tolist() == last.tolist()


def test_a_live_student_may_report_the_time_with_the_action():
    log, grades = course("seconds")
    policy, own = halide_cli.fit(log, grades, method="logistic"), log.query("student == 's0'")
    student, offered, live = policy.start(), 0.0, []
    for row in own.to_dict("records"):
        live.append(student.predict(row, time=offered)["hint"])
        student = policy.resume(student.to_json())
        student.observe(row["action"], time=row["time"])
        offered = row["time"]
    np.testing.assert_allclose(live, policy.predict(own)["p_hint"], atol=1e-6)


@settings(max_examples=8)
@given(st.integers(0, 999))
def test_the_order_of_the_file_changes_nothing(seed):
    log, grades = course("long ties", seed)
    files = (log, log.sample(frac=1, random_state=seed), log.sort_values("action"))
    first, *others = (from_frames(each, grades).log for each in files)
    for other in others:
        assert other.features.equals(first.features) and (other.tied == first.tied).all()


@pytest.mark.parametrize("step", [1, -1])
def test_one_setting_says_that_the_file_has_the_true_order(step):
    log, grades = course("long ties")
    read = from_frames(log[::step], grades, ties="file_order").log
    assert read.tied is None
    assert read.features["x0"].tolist() == log.sort_values("student", kind="stable")["x0"].tolist()
