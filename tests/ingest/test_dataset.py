"""Columns, grades and the order of decisions, and the account of what is left out."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import halide_cli
from halide_cli.data.encoding import Encoder
from halide_cli.data.fingerprint import fingerprint
from halide_cli.data.history import HistorySettings
from halide_cli.data.log import NO_ACTION
from halide_cli.data.quality import decision_weights, returns
from halide_cli.ingest.prediction_input import read_grades, read_log
from halide_cli.ingest.settings import reading_config
from halide_cli.settings import build, read_preset
from tests.ingest.course import course, finding, from_frames, from_text, mentions, refusal

LOG, GRADES = course()
FEATURES = {"numeric": ["mastery", "elapsed"], "categorical": ["topic"]}


def csv(frame):
    return frame.to_csv(index=False)


def changed(frame, row, column, value):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


def test_mapped_columns_may_differ_between_the_files():
    log = LOG.rename(columns={"student": "Anon Id", "action": "KC(Default)"})
    grades = GRADES.rename(columns={"student": "ID", "pretest": "Pre-Test", "posttest": "exam"})
    columns = {"student": ["anon_id", "id"], "action": "KC(Default)", "posttest": "Exam"}
    mapped = from_frames(log, grades, columns=columns)
    assert fingerprint(mapped) == fingerprint(from_frames(LOG, GRADES))


@pytest.mark.parametrize("role", ["student", "action", "time", "pretest", "expert"])
def test_a_mapped_column_that_does_not_exist_lists_those_found(role):
    message = refusal(from_frames, LOG, GRADES, columns={role: "nowhere"})
    assert mentions(message, "'nowhere'", "'student', 'semester'", f"dataset.columns.{role}=")


def test_features_by_name_and_by_pattern():
    names = ["KC(Default)", "10^n", "a_b & $c", "<b>", "=1+1", "x[0]", "x0", "a*", "ab", "${x}"]
    log = LOG.assign(**dict.fromkeys(names, 1.5))

    def chosen(**settings):
        return set(from_frames(log, GRADES, **settings).log.features)

    assert chosen(features=names) == set(names)
    assert chosen(features=["x[0]", "a*"]) == {"x[0]", "a*"}
    assert chosen(features=["X*", "kc*"], exclude=["x?"]) == {"x[0]", "KC(Default)"}
    assert chosen(features=[]) == set()
    assert mentions(refusal(chosen, exclude=["masterry"]), "'masterry'", "'mastery'")


def test_ids_and_outcomes_never_become_features():
    log = LOG.merge(GRADES).assign(
        quality=1, expert=1, correct=["yes", "no"] * 12, id=LOG["student"]
    )
    settings = {"history": {"outcomes": ["correct"]}, "columns": {"student": "id", "expert": None}}
    read = from_frames(log, None, features=["*"], **settings).log
    assert list(read.features) == ["elapsed", "mastery", "topic"]
    assert read.outcomes["correct"].tolist() == [1, 0] * 12
    assert "cannot be a feature" in refusal(from_frames, log, None, features=["posttest"])
    assert "posttest" in refusal(from_frames, log, None, history={"outcomes": ["posttest"]})


def test_two_columns_of_one_name_are_refused(tmp_path):
    text = "student,semester,action,x,x\na,1,p,1,2\na,1,q,1,2\n"
    assert "columns 4 and 5" in refusal(from_text, tmp_path, text)
    assert from_text(tmp_path, text, exclude=["x"]).log.features.shape == (2, 0)


def test_dates_and_empty_columns_are_no_features(tmp_path):
    dataset = from_text(tmp_path, csv(LOG.assign(ended=LOG["time"], remark=None)))
    assert list(dataset.log.features) == ["elapsed", "mastery", "topic"]
    assert "dates" in finding(dataset, "'ended'").message
    assert "empty" in finding(dataset, "'remark'").message


def test_all_problems_come_at_once(tmp_path):
    log = changed(changed(LOG, 3, "elapsed", "slow"), 5, "time", "later")
    message = refusal(from_text, tmp_path, csv(log), csv(changed(GRADES, 1, "posttest", 140)))
    assert mentions(
        message,
        "3 problems",
        "log.csv, column 'elapsed', row 5 ('slow')",
        "log.csv, column 'time', row 7 ('later')",
        "grades.csv, column 'posttest', row 3 ('140')",
    )


def test_every_row_left_out_is_counted_and_named(tmp_path):
    log = changed(changed(changed(LOG, 0, "student", " "), 9, "action", ""), 10, "time", "NA")
    grades = changed(GRADES, 1, "student", "07")
    dataset = from_text(tmp_path, csv(log), csv(grades))
    for word, count, named in [
        ("'student' is blank", 1, "log.csv, row 2"),
        ("'action' is blank", 1, "log.csv, row 11"),
        ("'time' is blank", 1, "log.csv, row 12"),
        ("with no pretest", 4, "'7' (S21)"),
        ("no decisions", 1, "Is '07' (S21) the log's '7' (S21)?"),
    ]:
        found = finding(dataset, word)
        assert (found.level, found.rows_left_out) == ("warning", count)
        assert named in found.message
    assert dataset.log.n_rows == len(LOG) - 7
    assert dataset.log.keys["student"].tolist() == ["007", "José", "007f", "7f", "Joséf"]
    np.testing.assert_array_equal(dataset.grades["pretest"], GRADES["pretest"].drop(1) / 100)


def test_two_grade_rows_for_one_student(tmp_path):
    twice = pd.concat([GRADES, GRADES[2:3]], ignore_index=True)
    assert finding(from_frames(LOG, twice), "Counted once").rows_left_out == 1
    message = refusal(from_text, tmp_path, csv(LOG), csv(changed(twice, 6, "posttest", 1)))
    assert mentions(message, "grades.csv", "'posttest'", "'José' (S21) in rows 4, 8")


def test_one_student_in_two_semesters():
    log, grades = (frame.replace({"Joséf": "José"}) for frame in (LOG, GRADES))
    dataset = from_frames(log, grades)
    assert (dataset.log.keys["student"] == "José").sum() == 2
    assert "'José'" in finding(dataset, "more than one semester").message
    assert "no semester column" in refusal(from_frames, log, grades.drop(columns="semester"))


def test_grades_need_no_semester_where_ids_are_unique():
    dataset = from_frames(LOG, GRADES.drop(columns="semester"))
    assert fingerprint(dataset) == fingerprint(from_frames(LOG, GRADES))


def test_a_perfect_pretest():
    dataset = from_frames(LOG, changed(GRADES, 0, "pretest", 100))
    assert np.isfinite(decision_weights(returns(dataset.grades), 1.0)).all()
    assert "1 student" in finding(dataset, "perfect pretest").message


def test_scores_on_another_scale():
    shares = GRADES.assign(pretest=GRADES["pretest"] / 100, posttest=GRADES["posttest"] / 100)
    assert "dataset.max_score=1\n" in refusal(from_frames, LOG, shares)
    np.testing.assert_allclose(from_frames(LOG, shares, max_score=1).grades, shares.iloc[:, 2:])
    assert "dataset.max_pretest=1\n" in refusal(from_frames, LOG, shares.assign(posttest=70))
    assert "above full marks" in refusal(from_frames, LOG, changed(GRADES, 0, "posttest", 100.5))
    assert "below 0" in refusal(from_frames, LOG, changed(GRADES, 0, "posttest", -1))


def test_percentages_do_not_depend_on_max_score():
    grades = GRADES.assign(pretest="62,5 %", posttest="15.125")
    assert from_frames(LOG, grades, max_score=20).grades.iloc[0].tolist() == [0.625, 15.125 / 20]


def test_quality_per_decision_and_per_student():
    quality = np.arange(len(LOG), dtype=float)
    dataset = from_frames(LOG.assign(quality=quality)[::-1], None)
    np.testing.assert_array_equal(dataset.log.quality, quality)
    np.testing.assert_array_equal(dataset.grades["quality"], quality.reshape(-1, 4).mean(axis=1))
    by_student = GRADES[["student", "semester"]].assign(quality=range(6))
    together = from_frames(LOG.merge(by_student), None)
    assert together.log.quality is None
    assert fingerprint(together) == fingerprint(from_frames(LOG, by_student))


def test_expert_marks():
    marks = ["Yes", "no", "1", "FALSE", None, "x"]
    dataset = from_frames(LOG, GRADES.assign(expert=marks))
    assert dataset.grades["expert"].tolist() == [True, False, True, False, False, True]
    alone = from_frames(LOG, GRADES[["student"]].assign(expert=marks))
    assert alone.grades["quality"].tolist() == [1, 0, 1, 0, 0, 1]
    assert "'2'" in refusal(from_frames, LOG, GRADES.assign(expert=2))


def test_a_log_without_grades():
    assert mentions(refusal(from_frames, LOG, None), "dataset.students=", "dataset.graded=false")
    assert "'posttest'" in refusal(from_frames, LOG, GRADES.drop(columns="posttest"))
    dataset = from_frames(LOG[["student", "semester", "time", "action"]], None, graded=False)
    assert dataset.log.features.shape == (len(LOG), 0)
    assert finding(dataset, "every student counts as an expert").level == "warning"


def test_actions_that_differ_in_case_are_merged_aloud():
    row = LOG.index[LOG["action"] == "solve"][0]
    dataset = from_frames(changed(LOG, row, "action", "Solve"), GRADES)
    assert dataset.log.actions.tolist() == LOG["action"].tolist()
    assert finding(dataset, "'solve' and 'Solve'").level == "warning"


def test_an_action_with_a_stray_full_stop_is_the_same_action(tmp_path):
    dataset = from_text(tmp_path, csv(changed(LOG, 2, "action", "solve.")))
    assert mentions(finding(dataset, "count as one").message, "'solve.'", "'solve'")
    assert set(dataset.log.actions) == set(LOG["action"])


def test_a_score_column_with_nothing_in_it():
    message = refusal(from_frames, LOG, GRADES.assign(posttest=None))
    assert mentions(message, "column 'posttest': every cell is empty", "formulas")


@given(st.integers(0, 999), st.sampled_from([[], ["topic"], ["elapsed", "mastery", "topic"]]))
def test_rows_in_any_order_even_with_tied_times(seed, features):
    rng = np.random.default_rng(seed)
    log = LOG.assign(time=rng.integers(2, size=len(LOG)), quality=rng.random(len(LOG)))
    tables = (log, log.sample(frac=1, random_state=seed))
    first, second = (
        from_frames(table, None, features=features, ties="shuffle") for table in tables
    )
    assert fingerprint(first) == fingerprint(second)
    assert (first.log.gaps >= 0).all()
    assert "dataset.ties=file_order" in finding(first, "share a time").message


def test_breaking_ties_plants_no_pattern():
    actions = np.random.default_rng(0).choice(["a", "b"], 4000)
    log = pd.DataFrame(
        {"student": np.arange(4000) // 20, "semester": 1, "time": 0, "action": actions}
    )
    read = from_frames(log, None, graded=False).log
    assert np.mean(read.actions[1:] == read.actions[:-1]) == pytest.approx(0.5, abs=0.04)
    assert np.mean(read.actions[read.steps < 5] == "a") == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_a_tied_row_does_not_come_before_the_action_that_it_records(step):
    actions = np.random.default_rng(0).integers(2, size=400)
    log = pd.DataFrame({"student": np.arange(400) // 20, "semester": 1, "action": actions})
    log = log.assign(time=log.index // 4, previous=np.roll(actions, 1))[::step]
    assert from_frames(log, None, graded=False, features="*").log.tied.sum() == 300
    dataset = from_frames(log, None, graded=False, ties="file_order")
    read = dataset.log.select(np.argsort(dataset.log.keys["student"].astype(int)))
    assert read.actions.astype(int).tolist() == actions.tolist()
    assert finding(dataset, "keep the file's order").level == "note"


def test_the_order_of_ties_can_be_given():
    tied, elapsed = LOG.assign(time=0), LOG["elapsed"].tolist()
    assert from_frames(tied, GRADES, ties="file_order").log.features["elapsed"].tolist() == elapsed
    numbered = from_frames(tied.assign(n=LOG.index)[::-1], GRADES, columns={"order": "n"})
    assert numbered.log.features["elapsed"].tolist() == elapsed
    assert from_frames(LOG.drop(columns="time"), GRADES).log.times.tolist() == [0, 1, 2, 3] * 6


def test_a_log_to_predict_is_read_as_in_training():
    log = LOG.assign(time=LOG.index // 2)
    trained = from_frames(log, GRADES)
    other = log.rename(columns=str.upper).iloc[::-1, ::-1].assign(extra="?")
    read, _ = read_log(other, {}, numeric=["elapsed", "mastery"], categorical=["topic"])
    assert fingerprint(replace(trained, log=read)) == fingerprint(trained)
    assert "'mastery'" in refusal(read_log, log.drop(columns="mastery"), {}, **FEATURES)


def test_only_a_last_row_may_wait_for_its_action():
    log = changed(changed(LOG, 3, "action", None), 5, "action", None).replace({"F21": "A pilot"})
    read, findings = read_log(log[::-1], {}, **FEATURES)
    assert read.lengths.tolist() == [4, 4, 4, 4, 3, 4]
    assert np.flatnonzero(read.actions == NO_ACTION).tolist() == [15]
    assert [found.rows_left_out for found in findings] == [1]
    first, _ = read_log(log[3:4].assign(mastery=None, topic=1), {}, **FEATURES)
    assert (first.actions[0], first.features["topic"][0]) == (NO_ACTION, "1")


def test_grades_for_a_predicted_log():
    log, _ = read_log(LOG, {}, **FEATURES)
    grades = read_grades(GRADES[:0:-1], {}, log)
    np.testing.assert_array_equal(grades["posttest"], [np.nan, *GRADES["posttest"][1:] / 100])
    per_decision = read_grades(LOG.assign(quality=LOG.index), {}, log)
    assert per_decision["quality"].tolist() == [1.5, 5.5, 9.5, 13.5, 17.5, 21.5]


def test_a_model_keeps_no_path():
    config = {"source": "table", "decisions": "/secret/log.csv", "columns": {"student": "id"}}
    kept = reading_config(config)
    assert "secret" not in json.dumps(kept)
    assert reading_config(kept) == kept
    log, _ = read_log(LOG.rename(columns={"student": "id"}), kept, **FEATURES)
    assert log.n_rows == len(LOG)


@pytest.mark.parametrize(
    ("column", "value"),
    [("elapsed", 1), ("topic", "new"), ("action", "new"), ("time", pd.Timestamp("2020-01-01"))],
)
def test_the_fingerprint_sees_one_changed_cell(column, value):
    original = fingerprint(from_frames(LOG, GRADES))
    assert fingerprint(from_frames(changed(LOG, 0, column, value), GRADES)) != original
    assert fingerprint(from_frames(LOG, changed(GRADES, 0, "pretest", 3))) != original


@pytest.mark.filterwarnings("ignore::halide_cli.InputWarning")
def test_outcomes_in_words_and_by_pattern_reach_later_steps_in_a_file_and_live():
    log = LOG.assign(Result=np.resize(["CORRECT", "INCORRECT", "HINT"], len(LOG)), mouse_x=1.0)
    dataset = {"history.outcomes": ["Result", "mouse_*"]}
    policy = halide_cli.fit(log, GRADES, method="logistic", settings={"C": 1}, dataset=dataset)
    assert policy.outcomes == ("Result", "mouse_x")
    assert "last Result = HINT" in policy._model.encoder.feature_names
    student, found = policy.start(), []
    for row in log[:4].to_dict("records"):
        found.append(list(student.predict(row, time=row["time"]).values()))
        student.observe(row["action"], row | {"Result": row["Result"].lower()})
    np.testing.assert_allclose(found, policy.predict(log).filter(regex="^p_")[:4], atol=1e-6)


@pytest.mark.parametrize(
    ("column", "early", "late"),
    [
        ("level", [1, 2], ["L1", "L2", "L3"]),
        ("level", [None], [4]),
        ("right", ["correct", "incorrect"], ["hint"]),
    ],
)
def test_test_rows_never_shape_a_column(column, early, late):
    history = build(HistorySettings, read_preset("dataset", "table")["history"], "")
    first = (LOG["semester"] == "S21").to_numpy()
    states = []
    for later in (early, late):
        cells = [*np.resize(early, first.sum() - 1), None, *np.resize(later, (~first).sum())]
        log = LOG.assign(**{column: pd.Series(cells, dtype=object)})
        read = from_frames(log, GRADES, history={"outcomes": ["right"] * (column == "right")}).log
        training = read.select((read.keys["semester"] == "S21").to_numpy())
        encoder = Encoder.fit(training, history)
        states.append(encoder.transform(training).states)
        warned = [found.message for found in encoder.unseen(read)]
    np.testing.assert_array_equal(*states)
    assert any(repr(column) in message for message in warned) == isinstance(late[0], str)


def test_propensities_are_checked_and_never_a_feature():
    mapped = {"columns": {"propensity": "p"}}
    log = from_frames(LOG.assign(p=np.resize([0.5, np.nan], len(LOG))), GRADES, **mapped).log
    np.testing.assert_array_equal(log.propensities[:2], [0.5, np.nan])
    assert "p" not in log.features
    for wrong in (0, 1.2):
        assert "(0, 1]" in refusal(from_frames, LOG.assign(p=wrong), GRADES, **mapped)


def test_the_fingerprint_tells_a_mixed_column_from_declared_categories():
    log = LOG.assign(level=np.resize(["1", "L2", "L3"], len(LOG)))
    mixed, declared = from_frames(log, GRADES), from_frames(log, GRADES, categorical=["level"])
    pd.testing.assert_frame_equal(mixed.log.features, declared.log.features)
    assert fingerprint(mixed) != fingerprint(declared)
