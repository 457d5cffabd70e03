"""A platform's events, read by a recipe, give the Dataset of the table that one would code."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import halide_cli
from halide_cli.data.fingerprint import fingerprint
from tests.ingest.course import (
    course,
    finding,
    from_frames,
    mentions,
    refusal,
)

LOG, GRADES = course()
CLEAN = fingerprint(from_frames(LOG, GRADES))
EVENTS = pd.DataFrame(
    {
        "student": "a",
        "Day": [0, 1, 2, 3, 60, 61],
        "action": ["Chapter 1", "Lecture [2]", "Login", "SLIDES of lecture", "Chapter 2", "Login"],
    }
)
ACTIONS = {"read": ["*chapter*", "*slides*"], "watch": "lecture [?]"}


def test_filters_and_patterns_account_for_every_row():
    keep = {"Day": {"from": 1, "to": 60}}
    dataset = from_frames(EVENTS, None, graded=False, actions=ACTIONS, keep=keep)
    assert dataset.log.actions.tolist() == ["watch", "read", "read"]
    assert finding(dataset, "dataset.keep").rows_left_out == 2
    assert "'Login' (1)" in finding(dataset, "dataset.actions").message
    assert sum(found.rows_left_out for found in dataset.findings) == 3


@pytest.mark.parametrize(
    ("keep", "days"),
    [
        ({"action": ["chapter*", "LOGIN"]}, [0, 2, 60, 61]),
        ({"action": {"not": "login"}}, [0, 1, 3, 60]),
        ({"Day": ["1.0", 2]}, [1, 2]),
        ({"time": {"from": "2024-01-02", "to": "2024-01-04"}}, [1, 2, 3]),
    ],
)
def test_each_kind_of_filter(keep, days):
    log = EVENTS.assign(time=pd.Timestamp("2024-01-01 10:00") + pd.to_timedelta(EVENTS["Day"], "D"))
    assert from_frames(log, None, graded=False, keep=keep).log.features["Day"].tolist() == days


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"actions": {"a": "quiz"}}, ["no event matches", "'Login' (2)"]),
        ({"keep": {"Day": [99]}}, ["no row passes"]),
        ({"keep": {"Week": [1]}}, ["'Week'", "dataset.keep"]),
        ({"keep": {"Day": {"to": "soon"}}}, ["'soon'", "number"]),
        ({"keep": {"Day": {"until": 3}}}, ["until"]),
        ({"merge": ["id"]}, ["'id'", "dataset.merge"]),
        ({"columns": {"semester": "Term"}}, ["'Term'"]),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(settings, words):
    assert mentions(refusal(from_frames, EVENTS, None, graded=False, **settings), *words)


@given(st.lists(st.integers(1, 3), min_size=len(LOG), max_size=len(LOG)))
def test_a_row_for_each_skill_is_merged(copies):
    dataset = from_frames(LOG.loc[LOG.index.repeat(copies)], GRADES, merge="time")
    assert fingerprint(dataset) == CLEAN
    assert sum(found.rows_left_out for found in dataset.findings) == sum(copies) - len(LOG)


def test_a_model_reads_the_next_raw_export_by_its_recipe(tmp_path):
    recipe = {"actions": {"z": "*slides*", "watch": "*lecture*", "a": "chapter*"}, "graded": False}
    with pytest.warns(halide_cli.InputWarning):
        halide_cli.fit(EVENTS, method="majority", dataset=recipe).save(tmp_path / "model")
        table = halide_cli.load(tmp_path / "model").predict(EVENTS)
    assert table["action"].tolist() == ["a", "watch", "z", "a"]


def test_a_semester_that_differs_in_its_events_or_its_scale_is_named():
    log, grades = course(students=list("abcdefghij"))
    later = log["semester"] == "F21"
    actions = {name: name for name in log["action"].unique()}
    renamed = log.assign(action=log["action"].mask(later, log["action"].replace("solve", "try")))
    assert mentions(
        finding(from_frames(renamed, grades, actions=actions), "renamed").message,
        "F21",
        "'solve'",
        "'try'",
    )
    foreign = log.assign(action=log["action"].mask(later, "Versuch"))
    assert finding(from_frames(foreign, grades, actions=actions), "leave no row").level == "warning"
    grades.loc[grades["semester"] == "F21", "posttest"] //= 5
    assert "dataset.max_scores=['F21:20']" in refusal(from_frames, log, grades)


def test_days_and_times_of_day_under_a_recipe():
    moments = LOG["time"].dt
    log = LOG.assign(Day=moments.strftime("%d/%m/%Y"), time=moments.strftime("%H:%M:%S"))
    mapped = {"columns": {"day": "Day"}}
    assert fingerprint(from_frames(pd.concat([log, log]), GRADES, merge="time", **mapped)) == CLEAN
    alone = from_frames(log.drop(columns="time"), GRADES, **mapped)
    assert set(alone.log.gaps) == {0, 86400}
    early = from_frames(log, GRADES, keep={"Day": {"to": "2021-03-12"}}, **mapped, graded=False)
    assert early.log.time_labels.tolist()[-1] == "2021-03-12T19:05:00"
    by_day = from_frames(log, GRADES, keep={"time": {"from": "09:05", "to": "17:00"}}, **mapped)
    assert by_day.log.n_rows == moments.hour.between(9, 16).sum()


@pytest.mark.filterwarnings("ignore::halide_cli.InputWarning")
def test_a_model_takes_a_raw_event_live_and_notices_times_in_another_unit():
    log = LOG.assign(time=np.arange(len(LOG)) ** 2)
    recipe = {"actions": {"read": ["r*", "w*"], "solve": "solve"}}
    policy = halide_cli.fit(log, GRADES, method="repeat_last", dataset=recipe)
    student, row = policy.start(), log.iloc[0]
    student.predict(row, time=0)
    student.observe("worked example")
    assert student.findings == []
    with pytest.warns(halide_cli.InputWarning, match="another unit"):
        policy.predict(log.assign(time=log["time"] * 1000))
