"""Planted faults stop the run with a question, each answer ends it, and clean logs get none."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import halide_cli
from halide_cli.commands.hydra.app import dataset_node
from halide_cli.data.findings import setting
from halide_cli.errors import InputError
from halide_cli.ingest.checks.past import areas
from halide_cli.ingest.sources import dataset_from_frames, load_dataset
from scripts.simulators.logs import FAULTS, clean_log
from tests.ingest.course import finding, from_frames, mentions, refusal

PLAIN = FAULTS["course total"].needs | {"n_actions": 3, "features": 1, "records": False}


def plain(seed=0, **shape):
    return clean_log(seed, **PLAIN | shape)[:2]


def faulty(name, seed=1):
    log, grades, _ = clean_log(seed, **FAULTS[name].needs)
    return FAULTS[name](log, grades, np.random.default_rng(seed))


def answers(message):
    return [shlex.split(line) for line in re.findall(r"(?m)^ {6}(\S.*)", message)]


def answered(log, grades, words):
    return dataset_from_frames(log, grades, dataset_node(words))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_one_question_and_each_answer_ends_it(name):
    log, grades = faulty(name)
    message = refusal(from_frames, log, grades)
    assert message.startswith("A question") and len(answers(message)) == 2
    for words in answers(message):
        assert answered(log, grades, words).log.n_rows


@pytest.mark.parametrize(
    "name",
    ["double clicks", "row for each skill", "copied students", "copied students, no features"],
)
def test_dropping_gives_back_the_clean_log(name):
    log, grades = faulty(name)
    clean = clean_log(1, **FAULTS[name].needs)[0]
    kept = answered(log, grades, answers(refusal(from_frames, log, grades))[0]).log
    assert kept.n_rows == pytest.approx(len(clean), rel=0.02)


def test_old_rows_listed_again_are_dropped_and_the_new_ones_stay():
    log, grades = plain(returning=True, semesters=2, features=4)
    first = log[log["semester"] == "Fall 2018"]
    later = log.assign(time=log["time"] + 1e6 * (log["semester"] != "Fall 2018"))
    cumulative = pd.concat([later, first.assign(semester="Fall 2019")])
    assert mentions(refusal(from_frames, cumulative, grades), "Fall 2018", "Fall 2019", "copies")
    kept = from_frames(cumulative, grades, checks={"copies": "drop"}).log
    assert kept.features.equals(from_frames(later, grades).log.features)


def test_other_full_marks_are_put_on_one_scale():
    log, grades = plain()
    scale = np.where(grades["semester"] == "Fall 2019", 0.2, 1)
    marked = grades.assign(pretest=grades["pretest"] * scale, posttest=grades["posttest"] * scale)
    mended = answered(log, marked, answers(refusal(from_frames, log, marked))[0])
    np.testing.assert_allclose(mended.grades, from_frames(log, grades).grades)


def test_all_questions_come_at_once():
    log, grades = faulty("shared id")
    log = log.assign(kind=log["action"].str.upper())
    log["semester"] = log["semester"].map(
        {"Fall 2018": 12022, "Fall 2019": 22022, "Fall 2020": 12023}
    )
    message = refusal(from_frames, log, grades.drop(columns="semester"))
    assert mentions(message, "3 questions", "'kind'", "shared_ids", "['12022','22022','12023']")


@pytest.mark.parametrize("seed", range(25))
def test_a_clean_log_gets_no_question(seed):
    log, grades, _ = clean_log(seed, students=[12, 25, 60][seed % 3])
    assert not any(each.level == "question" for each in from_frames(log, grades).findings)


def test_a_column_that_is_named_or_matched_is_known_before_the_choice():
    log, grades = faulty("copy of the action")
    for features in (["leak"], ["*"]):
        assert "leak" in from_frames(log, grades, features=features).log.features


def test_the_python_api_asks_too():
    with pytest.raises(InputError, match=r"dataset\.history\.outcomes=\[leak\]"):
        halide_cli.fit(*faulty("own duration"), method="majority")


def test_a_copy_is_found_where_the_past_leaves_little_to_add():
    log, grades = plain(habit="very sticky", steps=30)
    assert "'kind'" in refusal(from_frames, log.assign(kind=log["action"].str.upper()), grades)


def test_a_copy_is_found_among_ties_and_repeats():
    log, grades = plain(clock="long ties")
    assert "'kind'" in refusal(from_frames, log.assign(kind=log["action"].str.upper()), grades)
    log, grades = plain()
    log = log.loc[log.index.repeat(2)].assign(kind=lambda own: own["action"].str.upper())
    assert "'kind'" in refusal(from_frames, log.assign(skill=[1, 2] * (len(log) // 2)), grades)


def test_two_columns_that_settle_the_action_only_together():
    log, grades = plain()
    before = np.random.default_rng(0).normal(0, 50, len(log))
    message = refusal(
        from_frames, log.assign(a=before, b=before + (log["action"] == "hint")), grades
    )
    assert "dataset.history.outcomes=[a,b]" in message


def test_an_outcome_may_foretell_the_next_action_but_not_hold_it():
    log, grades = plain()
    ahead = log.groupby("student")["action"].shift(-1)
    foretells = ahead.where(np.random.default_rng(0).random(len(log)) < 0.6, "hint")
    history = {"outcomes": ["result"]}
    assert (
        "result" in from_frames(log.assign(result=foretells), grades, history=history).log.outcomes
    )
    message = refusal(from_frames, log.assign(result=ahead), grades, history=history)
    assert mentions(message, "'result'", "dataset.checks.outcomes=drop")


def test_a_final_grade_is_no_outcome_and_a_pretest_is_honest():
    log, grades = plain()
    grades["posttest"] = grades["pretest"] + np.arange(len(grades)) % 5
    by_student = grades.set_index("student")
    log["before"] = log["student"].map(by_student["pretest"])
    assert "before" in from_frames(log, grades).log.features
    log["letter"] = log["student"].map(
        pd.qcut(by_student["posttest"] - by_student["pretest"], 3, labels=list("CBA"))
    )
    assert "'letter'" in refusal(from_frames, log, grades, history={"outcomes": ["letter"]})


def test_a_tutor_that_adapts_to_a_feature_is_no_leak():
    log, grades = plain(students=400, n_actions=2)
    chance = np.where(log["x0"] > 0, 0.8, 0.2)
    hinted = np.random.default_rng(0).random(len(log)) < chance
    log["action"] = np.where(hinted, "hint", "solve")
    assert "'x0'" in refusal(from_frames, log, grades)
    log["chance"] = np.where(hinted, chance, 1 - chance)
    assert "x0" in from_frames(log, grades, columns={"propensity": "chance"}).log.features


def test_a_trait_that_goes_with_the_choice_is_a_confounder_to_halide_value(tmp_path):
    log, grades = plain(students=400, steps=1)
    log["action"] = np.where(log["x0"] + np.random.default_rng(0).normal(size=400) > 0, "a", "b")
    log.merge(grades).to_csv(tmp_path / "log.csv", index=False)
    config = {"source": "table", "decisions": tmp_path / "log.csv"}
    assert "'x0'" in refusal(load_dataset, config)
    assert "x0" in load_dataset(config, scored=False).log.features


@pytest.mark.parametrize("spell", ["{}@uni.example", "1000{}"])
def test_a_column_that_identifies_a_student_is_not_used_unless_it_is_named(spell):
    log, grades = plain()
    log["who"] = log["student"].str[1:].map(spell.format)
    for keys in ({}, {"features": ["*"]}, {"history": {"outcomes": ["who"]}}):
        dataset = from_frames(log, grades, **keys)
        assert list(dataset.log.features) == ["x0"] and dataset.log.outcomes.empty
        assert finding(dataset, "identifies a student").level == "note"
    assert "who" in from_frames(log, grades, features=["who"]).log.features


def test_a_model_names_nobody(tmp_path):
    log, grades = plain()
    log, grades = (t.assign(student=t["student"] + "@uni.example") for t in (log, grades))
    log["partner"] = log["student"].shift(5).fillna("nobody")
    log["email"] = log["student"].str.upper()
    keep = {"student": {"not": ["s1@uni.example"]}, "email": {"not": ["s2@uni.example"]}}
    with pytest.warns(halide_cli.InputWarning):
        policy = halide_cli.fit(log, grades, method="majority", dataset={"keep": keep})
    policy.save(tmp_path / "model")
    assert "uni.example" not in (tmp_path / "model" / "model.json").read_text()


def test_rows_that_are_the_same_in_every_cell_count_once():
    log, grades = plain()
    dataset = from_frames(pd.concat([log, log[::3]]), grades)
    assert dataset.log.n_rows == len(log)
    assert finding(dataset, "every cell").rows_left_out == len(log) // 3
    bare = log.drop(columns="x0")
    assert from_frames(pd.concat([bare, bare[::3]]), grades).log.n_rows == len(log) * 4 // 3


@pytest.mark.parametrize("further", ["CS101", 3.25, "{student}@uni.example", "problem {time}"])
def test_true_choices_that_look_the_same_under_a_coarse_clock_all_stay(further):
    log, grades = plain(clock="long ties", features=0)
    log["further"] = [str(further).format(**row) for row in log.to_dict("records")]
    assert from_frames(log, grades, features=[]).log.n_rows == len(log)


def test_a_leak_of_each_action_in_a_column_of_its_own():
    log, grades = plain(n_actions=8, students=150)
    shown = np.random.default_rng(0).random((len(log), 1)) < 0.7
    log = log.join(pd.get_dummies(log["action"], dtype=int) * shown)
    assert "column 'hint'" in refusal(from_frames, log, grades)


@pytest.mark.parametrize("semesters", [["Fall 2018", "Fall 2019", "Fall 2020"], ["Fall 2020"]])
def test_a_sort_of_two_actions_in_long_trajectories(semesters):
    log, grades = plain(n_actions=2, steps=100, clock="none", features=0)
    key = log["action"].where(log["semester"].isin(semesters), "")
    log = log.assign(key=key).sort_values(["student", "key"], kind="stable").drop(columns="key")
    tied = from_frames(log, grades, checks={"order": "drop"}).log.tied
    assert tied.sum() == 99 * 20 * len(semesters)


def test_a_counter_that_tells_a_rows_place_at_its_time():
    log, grades = plain(n_actions=2, steps=30, features=0)
    waits = np.where(log["action"] == "hint", 5, 80) + log.index % 7
    log["time"] = pd.Series(waits).groupby(log["student"]).cumsum() // 60
    log["attempt"] = log.groupby("student").cumcount()
    assert "dataset.columns.order" in refusal(from_frames, log, grades)


@pytest.mark.parametrize("per_time", ["ties", "long ties"])
def test_ties_that_were_numbered_after_a_sort(per_time):
    log, grades = plain(clock=per_time)
    columns = {"order": "number"}
    assert from_frames(log.assign(number=log.index), grades, columns=columns).log.tied is None
    log = log.sort_values(["student", "time", "action"]).assign(number=range(len(log)))
    assert "sorted by action" in refusal(from_frames, log, grades, columns=columns)
    mended = from_frames(log, grades, columns=columns, checks={"order": "drop"}).log
    assert (mended.tied == ((mended.gaps == 0) & (mended.steps > 0))).all()


@pytest.mark.parametrize("name", ["a b", "it's", 'say "x"', "${x}", "a,b]", "1", "null", "Été"])
def test_an_answer_reaches_its_setting_as_it_was_meant(name):
    words = shlex.split(setting("dataset.exclude", ["plain", name]))
    assert dataset_node(words)["exclude"] == ["plain", name]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4)), min_size=2, max_size=30))
def test_the_area_is_that_of_scikit_learn(rows):
    taken, scores = np.array(rows).T
    expected = roc_auc_score(taken, scores) if 0 < taken.mean() < 1 else 0.5
    assert areas(taken[:, None], scores[:, None])[0] == pytest.approx(expected)
