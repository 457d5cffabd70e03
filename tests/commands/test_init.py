"""`halide init` on exports that it has never seen: the draft must read them as they were made."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.commands.init import main
from halide_cli.errors import InputError
from halide_cli.ingest.drafting.events import candidates
from halide_cli.ingest.drafting.naming import patterns_of
from halide_cli.ingest.sources import load_dataset

YEARS, STUDENTS, STEPS = ("2021", "2022", "2023"), 8, 12
EVENTS = [
    ("File", "Course module viewed"),
    ("Quiz", "Course module viewed"),
    ("Forum", "Discussion viewed"),
]


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def init(monkeypatch, capsys):
    def run(*words, output="course.yaml"):
        monkeypatch.setattr(sys, "argv", ["halide", *map(str, words), "--output", output])
        main()
        return capsys.readouterr().out

    return run


def drafted(path="course.yaml"):
    return load_dataset(dataset_node([f"dataset={path}"]))


def moodle_year(year):
    """The log, newest first, and the gradebook."""
    rng = np.random.default_rng(int(year))
    first = [f"Ann{letter}" for letter in "abcdefgh"]
    grades = pd.DataFrame({"First name": first, "Last name": f"Year{year}"})
    grades["Quiz: One (Real)"] = rng.integers(10, size=STUDENTS)
    grades["Course total (Real)"] = 40.5 + 5 * np.arange(STUDENTS)
    size = STUDENTS * STEPS
    component, event = np.array(EVENTS)[rng.integers(3, size=size)].T
    times = pd.Timestamp(f"{year}-09-20") + pd.to_timedelta(np.arange(size) * 97, "min")
    log = pd.DataFrame(
        {
            "Time": times.strftime("%d/%m/%y, %H:%M:%S"),
            "User full name": [f"{name} Year{year}" for name in rng.permutation(first * STEPS)],
            "Affected user": "-",
            "Event context": [f"{name}: Week {rng.integers(9)}" for name in component],
            "Component": component,
            "Event name": event,
            "Description": [f"The user viewed the module with id '{n}'." for n in range(size)],
            "Origin": "web",
            "IP address": [f"10.0.0.{number}" for number in rng.integers(30, size=size)],
        }
    )
    return log[::-1], grades


GERMAN = ["Zeit", "Vollständiger Name", "Betroffen", "Kontext", "Komponente", "Ereignis", "Text"]


@pytest.mark.parametrize(
    ("headers", "preset"),
    [
        ([True] * 3, "moodle"),
        ([False] * 3, "moodle"),
        ([[*GERMAN, "Herkunft", "IP"]] * 3, "moodle"),
        ([True, True, ["Timestamp", "Learner", "a", "b", "c", "Event", "d", "e", "f"]], "moodle"),
    ],
    ids=["as downloaded", "no header", "in German", "renamed in the last year"],
)
def test_years_of_moodle_logs_with_grade_sheets_beside_them(init, headers, preset):
    for year, header in zip(YEARS, headers, strict=True):
        log, grades = moodle_year(year)
        log.to_csv(f"logs_{year}.csv", index=False, header=header)
        grades.to_excel(f"grades {year}.xlsx", index=False)
    logs, sheets = (sorted(Path().glob(pattern)) for pattern in ("*.csv", "*.xlsx"))
    printed = init(*logs, "--students", *sheets, output="settings/course.yaml")
    text = Path("settings/course.yaml").read_text(encoding="utf-8")
    settings = yaml.safe_load(text)
    assert (settings["defaults"][0], settings["decisions"]) == (preset, "../logs_{semester}.csv")
    assert all(words in printed for words in ("Guessed:", "For you to decide:", "288 decisions"))
    dataset = drafted("settings/course.yaml")
    assert dataset.semesters == YEARS
    assert dataset.log.lengths.tolist() == [STEPS] * STUDENTS * 3
    assert dataset.grades["quality"].tolist() == list(40.5 + 5 * np.arange(STUDENTS)) * 3
    assert dataset.log.features.empty
    assert not [found for found in dataset.findings if found.level == "warning"]
    for count in pd.Series(dataset.log.actions).value_counts():
        assert f"# {count} rows" in text


def activities(seed):
    rng, size = np.random.default_rng(seed), STUDENTS * STEPS
    kinds = ["Chapter {} notes", "Lecture {}", "Quiz {}"]
    return pd.DataFrame(
        {
            "Student": np.repeat(seed * 100 + np.arange(STUDENTS), STEPS),
            "Day": np.tile(np.arange(STEPS), STUDENTS),
            "Time": [f"{hour}:15:00" for hour in rng.integers(8, 22, size)],
            "Activity": [rng.choice(kinds).format(rng.integers(1, 12)) for _ in range(size)],
            "Seconds": rng.integers(5, 900, size),
        }
    )


def test_days_numbered_events_and_two_maxima_in_a_folder_for_each_year(init):
    for seed, folder in enumerate(map(Path, ["2020-21", "2021-22"]), start=1):
        folder.mkdir()
        log = activities(seed)
        log.to_csv(folder / "activity.csv", index=False)
        scores = {
            "Pre-test (out of 20)": 5 + np.arange(8),
            "Post-test (out of 50)": 40 - np.arange(8),
        }
        pd.DataFrame({"ID": log["Student"].unique(), **scores}).to_csv(folder / "marks.csv")
    init("*/activity.csv", "--students", "*/marks.csv")
    dataset = drafted()
    assert dataset.semesters == ("2020-21", "2021-22")
    assert set(dataset.log.actions) == {"chapter_notes", "lecture", "quiz"}
    assert (dataset.log.n_rows, dataset.log.gaps.max() > 86_400) == (2 * STUDENTS * STEPS, True)
    assert dataset.grades.iloc[0].tolist() == [0.25, 0.8]


@pytest.mark.parametrize("graded", [True, False])
def test_a_file_for_each_student_with_no_header(init, graded):
    log = activities(1).assign(Day=lambda log: "2024-03-" + (log["Day"] + 10).astype(str))
    for student, rows in log.groupby("Student"):
        rows.to_csv(f"{student}.txt", index=False, header=False)
    grades = pd.DataFrame({"Student ID": log["Student"].unique(), "Final": np.arange(STUDENTS) % 5})
    grades.to_csv("grades.csv", index=False)
    printed = init("*.txt", *(["--students", "grades.csv"] if graded else []))
    assert "folds=students" in printed
    dataset = drafted()
    assert dataset.log.keys["student"].tolist() == [str(number) for number in range(100, 108)]
    assert dataset.log.lengths.tolist() == [STEPS] * STUDENTS
    assert len(set(dataset.log.actions)) == 3


def test_odd_names_stay_text_and_further_columns_are_outcomes(init):
    log = activities(1).rename(columns={"Student": "student", "Seconds": "a: ${b} #c"})
    log["action"] = np.random.default_rng(0).choice(["no", 'say "x"\n- y: 1', "007"], len(log))
    log.assign(semester="S21").drop(columns="Activity").to_csv("my log [1].csv", index=False)
    init("my log [1].csv")
    read = drafted().log
    assert (list(read.features), list(read.outcomes)) == ([], ["a: ${b} #c"])
    assert sorted(read.actions) == sorted(log["action"])


def test_a_draft_that_cannot_be_read_says_what_to_set(init):
    activities(1).assign(
        Day=lambda log: "01/0" + (log["Day"] % 9 + 1).astype(str) + "/2024"
    ).to_csv("log.csv")
    assert "date_order" in init("log.csv")
    assert Path("course.yaml").exists()


def test_a_draft_is_written_whatever_is_unknown_and_hints_settle_it(init):
    Path("numbers.csv").write_text("a,b\n1,2\n3,4\n", encoding="utf-8")
    assert "Which column is the action?" in init("numbers.csv", output="open.yaml")
    assert "Decide: which column" in Path("open.yaml").read_text(encoding="utf-8")
    init("numbers.csv", "dataset.columns.student=a", "dataset.columns.action=b")
    assert drafted().log.actions.tolist() == ["2", "4"]


def test_columns_id_and_action(init):
    pd.DataFrame({"id": [1, 1, 2, 2, 3], "action": list("pqqpp")}).to_csv("log.csv", index=False)
    init("log.csv")
    assert drafted().log.lengths.tolist() == [2, 2, 1]


def test_a_survey_that_numbers_each_countrys_students_anew(init):
    rng = np.random.default_rng(0)
    grades = pd.DataFrame({"CNT": np.repeat(["DNK", "NOR"], 15), "NR": np.tile(range(15), 2)})
    log = grades.loc[grades.index.repeat(40)].rename(columns=str.lower)
    log = log.assign(click=np.tile(range(40), 30), event=rng.choice(["try", "reset"], len(log)))
    log.to_csv("log.csv", index=False)
    grades = grades.assign(PV1=rng.random(30), PV2=rng.random(30), W_STUWT=rng.random(30))
    grades.round(4).to_csv("grades.csv", index=False)
    assert "Which of 'PV1', 'PV2' ranks" in init("log.csv", "--students", "grades.csv")
    init("log.csv", "--students", "grades.csv", "dataset.columns.quality=PV1", output="b.yaml")
    dataset = drafted("b.yaml")
    assert dataset.log.lengths.tolist() == [40] * 30
    assert dataset.groups["CNT"].value_counts().tolist() == [15, 15]


@pytest.mark.parametrize(
    "steps", [["T1", "T2", "T3", "T4"], ["Sep.93", "Oct.93", "Nov.93", "Dec.93"], list("1234")]
)
def test_a_column_for_each_step(init, steps):
    actions = np.random.default_rng(1).choice(["read", "quiz", "ask"], (12, 4))
    table = pd.DataFrame(actions, columns=steps)
    table.insert(0, "who", [f"s{number:02}" for number in range(12)])
    table.to_csv("log.csv", index=False)
    table[["who"]].assign(mark=list("ABCF") * 3).to_csv("grades.csv", index=False)
    init("log.csv", "--students", "grades.csv")
    dataset = drafted()
    assert dataset.log.actions.tolist() == actions.ravel().tolist()
    assert dataset.grades["quality"].tolist() == [4, 3, 2, 0] * 3


def test_refusals_write_nothing(init):
    Path("numbers.csv").write_text("a,b\n1,2\n3,4\n", encoding="utf-8")
    with pytest.raises(InputError, match="no such file"):
        init("absent.csv")
    with pytest.raises(InputError, match="belongs in the draft"):
        init("numbers.csv", "dataset.max_score=20")
    assert not Path("course.yaml").exists()
    Path("course.yaml").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="already exists"):
        init("numbers.csv")


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        (["log_2019.csv", "log_2020.csv"], "log_{semester}.csv"),
        (["Fall 2021 log.csv", "Fall 2022 log.csv"], "{semester} log.csv"),
        (["x_2023_spring.csv", "x_2023_fall.csv"], "x_{semester}.csv"),
        (["2021/log_2021.csv", "2022/log_2022.csv"], "{semester}/log_{semester}.csv"),
        (["F21/u1.csv", "F21/u2.csv", "S22/u3.csv"], "{semester}/{student}.csv"),
        (["term1.csv", "term2.csv"], "term{semester}.csv"),
        (["part10.csv", "part11.csv"], "part*.csv"),
        (["logs_20240131-0900.csv", "logs_20240229-0900.csv"], "logs_*-0900.csv"),
    ],
)
def test_patterns_in_paths(paths, pattern):
    found, _ = patterns_of(list(map(Path, paths)), {"u1", "u2", "u3"}, wants_semester=True)
    assert found == [pattern]


def test_a_dozen_plain_events_keep_their_names_and_their_rows():
    events = pd.Series({f"{letter}ask": 10 for letter in "bcdfghjklmpt"})
    assert [action.name for action in candidates(events)] == list(events.index)


def test_a_wide_pattern_does_not_hide_a_narrow_one():
    events = {f"Quiz {n}": 10 for n in range(9)} | {f"Quiz {n} review": 2 for n in range(9)}
    found = {action.name: action.count for action in candidates(pd.Series(events))}
    assert found == {"quiz": 90, "quiz_review": 18}


def test_steps_between_other_columns_which_no_step_may_see(init):
    rows = "a,p,3,q,5,q,1,70\nb,q,2,p,9,p,4,60\nc,p,7,p,6,q,8,50\n"
    Path("log.csv").write_text("id,do1,secs1,do2,secs2,do3,secs3,GPA\n" + rows, encoding="utf-8")
    init("log.csv")
    log = drafted().log
    assert ("".join(log.actions), log.features.empty, log.outcomes.empty) == ("pqqqppppq", 1, 1)
    init("log.csv", "dataset.step_columns=[do3,do1]", output="hinted.yaml")
    assert "".join(drafted("hinted.yaml").log.actions) == "qppqqp"


@pytest.mark.parametrize("deleted", [[], ["User full name"]])
def test_moodles_grades_may_go_by_user_id(init, deleted):
    log, _ = moodle_year("2021")
    ids = log["User full name"].astype("category").cat.codes + 100
    log["Description"] = "The user with id '" + ids.astype("str") + "' viewed it."
    log.drop(columns=deleted).to_csv("log.csv", index=False)
    book = pd.DataFrame({"ID": ids.unique()}).assign(Result=lambda own: own["ID"] % 5)
    book.to_csv("grades.csv", index=False)
    init("log.csv", "--students", "grades.csv")
    dataset = drafted()
    assert len(dataset.grades) >= STUDENTS
    assert dataset.grades["quality"].tolist() == [
        int(own) % 5 for own in dataset.log.keys["student"]
    ]
