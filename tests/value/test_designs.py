"""Experiments as they are really run: clusters, wrong propensities, leavers and subgroups."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from halide_cli.spreadsheet import read_csv
from halide_cli.value.assessment import assess
from halide_cli.value.context import Context
from halide_cli.value.design import Design, examine
from halide_cli.value.planning import Planner
from halide_cli.value.subgroups import compare_groups, group_labels
from halide_cli.value.tables import values_table
from halide_cli.value.valuation import value_policies
from scripts.simulators import experiments as made
from scripts.simulators.sequential import fixed_policies, study_of
from tests.value.test_command import halide

PAIR = "always:video", "always:text"


def assessed(tables):
    return value_policies(tables.experiment(), {}, compare=False).assessment


def table(tables):
    return values_table(assessed(tables), "logged").set_index("policy")


@pytest.fixture
def value(tmp_path, capsys, monkeypatch):
    """Runs the command. Gives values.csv, or None after exit 2, and what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(tables, *words):
        tables.log.to_csv("log.csv", index=False)
        tables.grades.to_csv("grades.csv", index=False)
        files = "dataset.decisions=log.csv", "dataset.students=grades.csv"
        status, printed = (
            halide("value", *files, *words, "-o", "out", "--overwrite"),
            capsys.readouterr(),
        )
        assert status in (0, 2)
        if status:
            return None, printed.err
        return read_csv(tmp_path / "out" / "values.csv").set_index("policy"), " ".join(
            printed.out.split()
        )

    return run


def answers(question):
    return [shlex.split(line) for line in question.splitlines() if line.startswith(" " * 6)]


@pytest.mark.parametrize("design", [made.by_class, made.returning, made.even_drop_out])
def test_the_measured_shortcut_gives_what_reading_the_tables_does(design):
    tables = design(0, 0.3)
    quick, read = (value_policies(e, {}).assessment for e in (tables.experiment(), tables.read()))
    assert (quick.study.n_students, quick.study.n_clusters) == (
        len(read.study.lengths),
        read.study.n_clusters,
    )
    # Reading sorts the students, which deals other parts for cross-fitting.
    intervals = [each.differences[PAIR].estimate.interval for each in (quick, read)]
    np.testing.assert_allclose(*intervals, atol=0.03)


def test_an_interval_by_class_is_that_of_the_classes_means():
    tables = made.by_class(1, 1.0, classes=12, size=60, alike=0.4)
    tables = replace(tables, log=tables.log.drop(columns="prior").assign(prior=0.0))
    means = tables.grades.assign(video=tables.log["action"] == "video").groupby("class")
    means = means[["quality", "video"]].mean()
    arms = [means["quality"][means["video"] == arm] for arm in (1, 0)]
    expected = stats.ttest_ind(*arms, equal_var=False).confidence_interval()
    low, high = assessed(tables).differences[PAIR].estimate.interval
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.2)


def test_ten_classes_are_covered():
    found = [assessed(made.by_class(seed, 0.3, classes=10, size=25)) for seed in range(40)]
    intervals = [each.policies[PAIR[0]].estimate.interval for each in found]
    assert np.mean([low < 0.15 < high for low, high in intervals]) >= 0.875


def test_a_returning_student_counts_once():
    study = made.returning(0, 0.5).experiment().study
    errors = [
        assess(each, fixed_policies(each), design=Design()).policies["always:1"].estimate.error
        for each in (study, replace(study, groups=None))
    ]
    assert errors[0] / errors[1] == pytest.approx(np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("place", ["grades", "log", "excluded"])
def test_a_class_that_shares_its_action_is_asked_about_once(value, place):
    tables, words = made.by_class(0), ["dataset.exclude=class"] * (place == "excluded")
    if place != "grades":
        log = tables.log.assign(**{"class": tables.grades["class"]})
        tables = replace(tables, log=log, grades=tables.grades.drop(columns="class"))
    values, question = value(tables, *words)
    assert values is None and "'class'" in question
    by_class, _ = answers(question)
    values, printed = value(tables, *words, *by_class)
    assert "600 students in 20 clusters" in printed
    assert values["effective_students"][PAIR[0]] < 150


@pytest.mark.parametrize(
    ("name", "labels", "asked"),
    [
        ("turma", lambda video, place: np.where(video, "c", np.where(place % 2, "a", "b")), True),
        ("pair", lambda video, place: np.where(place < 400, place // 4 * 2 + video, place), True),
        ("study group", lambda video, place: np.where(video, place % 30, np.nan), True),
        ("minutes", lambda video, place: np.where(video, place % 30, np.nan), False),
        ("version", lambda video, place: np.where(video, "B", "A"), False),
    ],
)
def test_which_columns_with_a_constant_action_are_asked_about(name, labels, asked):
    tables = made.plain(0)
    tables.grades[name] = labels((tables.log["action"] == "video").to_numpy(), np.arange(600))
    assert list(tables.experiment().design.questions.values()) == [[name]] * asked


def test_what_was_drawn_may_be_larger_than_the_cluster_that_was_named(value):
    tables = made.by_class(0)
    tables.grades["table"] = tables.grades["class"] + (tables.grades.index % 6).astype(str)
    values, printed = value(tables, "dataset.columns.cluster=table")
    assert values["gain"].isna().all() and "whole groups of 'class'" in printed


def test_classes_drawn_within_the_named_schools_are_no_fault():
    students = made.Students(0, 1200, classes=40, alike=0.2)
    tables = students.tables(students.classes[:, None] % 2 == 1, effect=1.0)
    tables.grades["school"] = students.classes // 2
    assert table(tables.answering("school"))["verdict"][PAIR[0]] == "better"


def test_unlogged_blocks_are_compared_within_themselves():
    tables = made.blocked(0, 0.0)
    odd = tables.grades["class"].str[1:].astype(int) % 2
    tables.grades["quality"] -= 2 * odd  # the classes with fewer videos do worse
    row = table(made.unlogged(tables).answering("class")).loc[PAIR[0]]
    assert -0.2 < row["low"] < 0 < row["high"] < 0.2


def test_a_policy_that_is_nearly_the_logs_own_is_not_recommended(value):
    values, printed = value(made.plain(0, 0.6, chance=0.48))
    assert values["verdict"]["uniform"] == "better"
    assert printed.startswith("Use always:video") and "uniform" not in printed.split(" - ")[0]
    printed = value(made.plain(0, explained=0.9))[1]
    assert printed.startswith("Change nothing") and "No larger study is needed" in printed


def test_too_few_clusters_give_no_estimate():
    assert table(made.by_class(0, 2.0, classes=4))["reason"].str.contains("there are 4").all()


def test_other_results_and_the_arms_name_raise_no_question(value):
    assert value(made.with_other_results(0, 1.0))[0]["verdict"][PAIR[0]] == "better"


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (made.lost_rows, "sample-ratio mismatch"),
        (made.wrong_ratio, "sample-ratio mismatch"),
        (made.chance_of_one_action, "one action's chance"),
        (made.bandit, "change over time"),
        (made.round_robin, "take turns"),
    ],
)
def test_the_first_sentence_names_what_contradicts_the_propensities(value, design, cause):
    values, printed = value(design(1))
    assert values["gain"].isna().all() and set(values["verdict"]) == {"unclear"}
    assert printed.startswith("No policy gets a verdict") and cause in printed.split(". ")[0]
    assert values["students_needed"].isna().all()


def test_one_draw_for_each_student(value):
    tables = made.one_draw(0, 0.6)
    drawn, chosen = answers(value(tables)[1])
    assert drawn == ["dataset.draw=student"]
    assert value(tables, *drawn)[0]["gain"][PAIR[0]] == pytest.approx(0.3, abs=0.1)
    assert value(tables, *chosen)[1].startswith("These are associations")
    assert "the action changes" in value(made.plain(0, steps=2), *drawn)[1]


def test_students_with_certain_actions_compare_nothing(value):
    values, printed = value(made.certain_start(0, 0.6))
    assert values["low"][PAIR[0]] < 0.3 < values["high"][PAIR[0]]
    assert "90 students are left out" in printed


def never_twice(n=1500):
    """Three actions, of which the last one taken is ruled out. Only action 2 pays, at step 0."""
    rng = np.random.default_rng(0)
    actions = (rng.integers(3, size=(n, 1)) + np.c_[np.zeros(n, int), rng.integers(1, 3, n)]) % 3
    outcomes, chances = (actions[:, 0] == 2) + rng.normal(size=n), np.tile([1 / 3, 0.5], (n, 1))
    return study_of(rng.normal(size=(n, 2, 1)), actions, chances, chances > 0, outcomes, 3)


def test_logged_exclusions_are_respected():
    study = never_twice()
    study = replace(study, excluded=np.roll(study.taken, 1, axis=0) * study.steps[:, None] > 0)
    low, high = assess(study, fixed_policies(study)).policies["always:2"].estimate.interval
    assert 0.4 < low < 2 / 3 < high


def test_an_exclusion_that_was_not_logged_contradicts_nothing():
    study = never_twice()
    assert examine(study, Context()).sound
    assert (
        "never or hardly ever" in assess(study, fixed_policies(study)).policies["always:2"].reason
    )


def test_own_choices_are_an_association_unless_they_were_random(value):
    values, printed = value(made.own_choices(0, effect=1.0))
    assert values["low"][PAIR[0]] > 0 and set(values["verdict"]) == {"unclear"}
    assert printed.startswith("These are associations")
    tables = made.plain(0, 0.6, chance=0.3)
    tables.log.pop("propensity")
    row = value(tables, "dataset.randomised=true")[0].loc[PAIR[0]]
    assert (row["chances"], row["verdict"]) == ("randomised", "better")
    assert row["low"] < 0.7 * 0.6 < row["high"]


def test_a_feature_that_records_what_came_of_the_action(value):
    tables = made.recorded_after(0)
    values, question = value(tables)
    assert values is None and "'quiz'" in question
    after, before = answers(question)
    assert value(tables, *after)[0]["verdict"][PAIR[0]] == "better"
    assert value(tables, *before)[1].startswith("No policy gets a verdict")


def test_lees_bounds_are_those_of_trimming_the_fuller_arm(value, tmp_path):
    tables = made.one_sided_drop_out(0, n=4000)
    tables.log["prior"] = 0.0
    known = tables.log.merge(tables.grades, how="left")
    video, text = (known["quality"][known["action"] == arm] for arm in ("video", "text"))
    kept, ordered = round(len(text) * video.notna().mean()), np.sort(text)
    expected = video.mean() - ordered[-kept:].mean(), video.mean() - ordered[:kept].mean()
    np.testing.assert_allclose(
        assessed(tables).differences[PAIR].estimate.bounds, expected, atol=0.01
    )

    values, printed = value(tables)
    assert set(values["verdict"]) == {"unclear"} and "rest on bounds" in printed
    flow = read_csv(tmp_path / "out" / "flow.csv").set_index("action")
    assert flow["left"].to_dict() == {"text": 0, "video": video.isna().sum()}


def test_weights_undo_leaving_that_the_features_explain():
    students = made.Students(0, 6000)
    video = students.draw()
    tables = students.tables(video, extra=video[:, 0] * students.prior)  # no gain on average
    left = students.rng.random(6000) < np.clip(0.3 - 0.15 * students.prior, 0, 1)
    found = assessed(replace(tables, grades=tables.grades[~left]))
    assert students.prior[~left].mean() > 0.15  # what the stayers alone would show
    assert found.policies[PAIR[0]].estimate.gain == pytest.approx(0, abs=0.035)
    assert found.mean == pytest.approx(tables.grades["quality"].mean(), abs=0.04)


def test_students_whom_grades_with_semesters_lack_are_still_counted(value):
    tables = made.one_sided_drop_out(0)
    assert (
        "rest on bounds" in value(replace(tables, grades=tables.grades.assign(semester="S25")))[1]
    )


def test_a_heap_of_zeros(value):
    tables = made.plain(0, 0.6)
    tables.grades.loc[:39, "quality"] = 0
    absent, earned = answers(value(tables)[1])
    values, printed = value(tables, *absent)
    assert (
        values["verdict"][PAIR[0]] == "better"
        and "40 of the 600 students have no outcome" in printed
    )
    assert value(tables, *earned)[0]["verdict"][PAIR[0]] == "unclear"
    tables.grades["quality"] = np.random.default_rng(0).poisson(1.5, 600)
    assert value(tables)[0] is not None


@pytest.mark.parametrize("codes", [[-99], [998], [-77, -88]])
def test_a_code_for_no_score(value, codes):
    tables = made.plain(0, 0.6)
    tables.grades.loc[:39, "quality"] = np.resize(codes, 40)
    *_, absent, _ = answers(value(tables)[1])
    assert "40 of the 600 students have no outcome" in value(tables, *absent)[1]


def test_whom_it_helps(value, tmp_path):
    students = made.Students(0, 1500)
    video, first = students.draw(), np.arange(1500) % 2 == 0
    tables = students.tables(video, extra=0.6 * video[:, 0] * first)
    tables.grades["track"] = np.where(first, "<b>first", "second")
    values, printed = value(tables, "--by", "Track")
    groups = read_csv(tmp_path / "out" / "subgroups.csv")
    assert list(groups) == ["group", "policy", *values]
    of_video = groups[groups["policy"] == PAIR[0]].set_index("group")
    assert of_video["verdict"].to_dict() == {"<b>first": "better", "second": "unclear"}
    assert ((of_video["low"] < [0.3, 0]) & (of_video["high"] > [0.3, 0])).all()
    assert "The gain of always:video differs by 'Track'" in printed
    assert "<b>first" not in (tmp_path / "out" / "index.html").read_text()
    assert "No gain is shown to differ by 'prior'" in value(tables, "--by", "prior")[1]
    assert "no such column" in value(tables, "--by", "quality")[1]


def test_a_group_of_a_few_students_is_not_named(value, tmp_path):
    tables = made.plain(0)
    tables.grades["language"] = ["Sami", *np.resize(["Finnish", "Swedish"], 599)]
    assert "(rare)" in value(tables, "--by", "language")[1]
    assert not any(b"Sami" in file.read_bytes() for file in (tmp_path / "out").iterdir())


def test_groups_do_not_escape_the_bounds_where_the_leavers_have_none():
    tables = made.one_sided_drop_out(0, 0.05, anyway=0.05)
    grades = tables.grades.assign(track=np.where(tables.grades.index % 2, "first", "second"))
    experiment = replace(tables, grades=grades).experiment()
    valuation = value_policies(experiment, {}, compare=False)
    found = compare_groups(valuation, "track", group_labels(experiment, "track"))
    assert "some who left have no 'track'" in found.groups["first"].policies[PAIR[0]].reason


def test_groups_that_the_action_made_are_not_compared():
    experiment = made.with_other_results(0, 1.0).experiment()
    found = compare_groups(
        value_policies(experiment, {}), "letter", group_labels(experiment, "letter")
    )
    assert "cannot have come before" in found.groups["A"].policies[PAIR[0]].reason
    assert found.tests["p_value"].isna().all()


def test_students_needed_is_the_size_at_which_a_t_test_has_80_percent_power():
    plan = Planner(noise=1, cluster_size=1, design_effect=1, one_decision=False).plan(None, 0.2)
    critical = stats.t.isf(0.05 / 3 / 2, plan.students - 2)
    assert plan.design == "two arms"
    assert stats.nct.sf(critical, plan.students - 2, 0.1 * plan.students**0.5) == pytest.approx(
        0.8, abs=0.02
    )
    # Classes of 25 with a correlation of 0.2 need 5.8 times the students, and a little for the t.
    in_classes = Planner(1, 25, 5.8, one_decision=False).plan(None, 0.2)
    assert in_classes.students / plan.students == pytest.approx(5.8, rel=0.07)
    # With one decision, drawing between the two actions doubles the contrast.
    direct = Planner(1, 1, 1, one_decision=True).plan(np.array([[0.5, -0.5]]), 0.2)
    assert direct.students / plan.students == pytest.approx(0.25, rel=0.07)


def test_thousands_of_categories_leave_few_columns():
    tables, rng = made.plain(0, n=4000), np.random.default_rng(1)
    codes = {
        f"kind{i}": pd.Series(rng.integers(300, size=4000)).map("k{}".format) for i in range(4)
    }
    study = replace(tables, log=tables.log.assign(**codes)).read().study
    assert "prior" in study.feature_names and len(study.feature_names) < 150


@pytest.mark.parametrize("steps", [1, 3])
def test_a_log_with_nothing_but_actions_and_grades(value, steps):
    tables = made.plain(0, 1.0, steps=steps)
    bare = tables.log[["student", "action", "propensity"]]
    tables = replace(tables, log=bare, grades=tables.grades[["student", "quality"]][20:])
    assert value(tables)[0]["verdict"][PAIR[0]] == "better"
    assert value(replace(tables, log=bare[["student", "action"]]))[0]["low"][PAIR[0]] > 0


def test_classes_that_only_their_days_show_get_no_verdict():
    tables = made.by_class(3, classes=30)
    days = tables.grades.pop("class").str[1:].astype(int)
    tables.log["time"] = 1_700_000_000 + 86_400 * days + tables.log.index
    assert "on one day" in assessed(replace(tables, settings={})).design.contradiction


def test_leaving_that_is_too_slight_to_show_still_counts_against_a_verdict():
    studies = (
        assessed(made.one_sided_drop_out(seed, 0.06, n=600, anyway=0.1)) for seed in range(9)
    )
    slight = [each.policies[PAIR[0]].estimate for each in studies if not each.bounded]
    assert not any(any(each.slack) for each in slight)
    assert np.mean([each.caution / each.error**2 for each in slight]) > 0.5
    assert all(max(each.tails) > 0 for each in slight if each.caution)


def test_classes_that_only_a_school_and_a_letter_name_together(value):
    tables, rng = made.plain(0, n=480), np.random.default_rng(0)
    school, form = np.arange(480) // 48, np.arange(480) % 2
    tables.log["action"] = np.where(form == school % 2, "video", "text")
    tables.log["form"] = np.where(form, "7A", "7B")
    tables.grades["centre"] = school
    tables.grades["quality"] += rng.normal(size=(10, 2))[school, form]
    question = value(tables)[1]
    assert "'centre' and in column 'form'" in " ".join(question.split())
    values, _ = value(tables, *answers(question)[0])
    assert values["high"][PAIR[0]] - values["low"][PAIR[0]] > 0.5  # 0.2 by student
    tables.log["action"] = rng.permutation(tables.log["action"])
    assert value(tables)[0] is not None


def test_a_course_total_that_the_draws_do_not_give_away(value):
    tables = made.plain(0, 0.2, steps=4, n=200)
    total = 3 * tables.grades["quality"] + np.random.default_rng(0).normal(0, 0.5, 200)
    tables.log["points"] = np.repeat(total.to_numpy(), 4)
    question = value(tables)[1]
    assert "'points' all but gives the final score" in " ".join(question.split())
    assert all(value(tables, *answer)[0] is not None for answer in answers(question))


def test_groups_allow_for_slight_leaving_although_the_leavers_have_no_group():
    for seed in range(9):
        tables = made.one_sided_drop_out(seed, 0.06, n=600, anyway=0.1)
        grades = tables.grades.dropna().assign(half=lambda table: table.index % 2)
        valuation = value_policies(replace(tables, grades=grades).experiment(), {}, compare=False)
        if caution := valuation.assessment.policies[PAIR[0]].estimate.caution:
            break
    groups = compare_groups(valuation, "half", group_labels(valuation.experiment, "half")).groups
    value = groups["0"].policies[PAIR[0]]
    assert value.estimate.caution == caution > 0
    assert value.p_value > replace(value.estimate, caution=0.0).p_value
