"""`halide describe` on files, as a user runs it."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.describe.description import describe, read
from halide_cli.describe.page import summary
from halide_cli.describe.questions import possible_clusters
from halide_cli.errors import InputError
from scripts.simulators.sequences import as_dataset, draw_log, ids
from tests import running
from tests.pages.lettering import lettering

FILES = "dataset=table dataset.decisions=log.csv dataset.students=grades.csv"
COLUMNS = {
    "transitions.csv": ["group", "action", "next", "count", "share"],
    "behaviours.csv": ["behaviour", "correlation", "low", "high", "verdict"],
    "types.csv": ["type", "name", "share", "outcome", "low", "high"],
}


@pytest.fixture
def halide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: running.halide(*words.split())


def course(students=80):
    """Every second student asks for hints, and scores less."""
    rng, asks = np.random.default_rng(0), np.arange(students) % 2
    odds = np.array([[6, 1, 2], [1, 6, 2]])[asks]
    log = draw_log(lambda *_: odds, rng.integers(15, 30, students), rng)
    log["action"] = log["action"].map({"a0": "try", "a1": "=<b>$hint$", "a2": "read"})
    scores = 70 - 20 * asks + rng.normal(0, 5, students)
    return log, pd.DataFrame({"student": ids(students), "quality": scores})


def test_a_messy_course_gets_a_true_page_that_names_nobody(halide, tmp_path, capsys):
    log, grades = course()
    log["comment"] = [f"Quill wrote {row}" for row in log.index]  # no feature is asked about
    log["shown"] = log["action"]
    log.loc[5, "action"] = "write to Mr Quill"
    grades["room"] = ["Mr Quill's"] * 2 + ["east", "all"] * 39
    log.to_csv("log.csv", index=False)
    grades.drop(index=79).to_csv("grades.csv", index=False)
    with lettering() as words:
        halide(f"describe {FILES} folds=students --output out --by room")
    leads = ("More try goes with a higher", "More =<b>$hint$ goes with a lower")
    assert capsys.readouterr().out.startswith(leads)

    tables = {name: pd.read_csv(f"out/{name}") for name in COLUMNS}
    assert {name: list(table) for name, table in tables.items()} == COLUMNS
    transitions = tables["transitions.csv"]
    assert set(transitions["group"]) == {"all", "east", "room=all"}
    assert transitions.query("group == 'all'")["count"].sum() == len(log) - 80
    np.testing.assert_allclose(transitions.groupby(["group", "action"])["share"].sum(), 1)
    assert "'=<b>$hint$" in set(transitions["action"])
    kinds = tables["types.csv"].sort_values("outcome")
    np.testing.assert_allclose(kinds["outcome"], [50, 70], atol=2)
    assert kinds["name"].iloc[1].startswith("Mostly try")

    page = (tmp_path / "out" / "index.html").read_text()
    assert "These are associations" in page and "groups by room differ" in page
    assert "<b>$hint" not in page and "1 has no grade" in page
    written = [path.read_text("latin-1") for path in (tmp_path / "out").iterdir()]
    assert words and not any("Quill" in text or "s0000" in text for text in [*written, *words])
    with pytest.raises(SystemExit):
        halide(f"describe {FILES} --output out")
    assert "--overwrite" in capsys.readouterr().err

    latex = "".join(path.read_text() for path in (tmp_path / "out").glob("*.tex"))
    assert r"$\rightarrow$" in latex and "U+" not in latex and r"\caption{log: " in latex
    if shutil.which("pdflatex"):
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "paper.tex").write_text(f"{start}\n{latex}\\end{{document}}")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper"]
        subprocess.run(command, check=True, capture_output=True)


def in_classes(link):
    """Ten classes of 20. Without a `link`, each has its own habits and, unrelated, its level."""
    rng, of = np.random.default_rng(0), np.arange(200) % 10
    habit, level = [rng.normal(size=200)] * 2 if link else rng.normal(size=(2, 10))[:, of]
    log = draw_log(lambda *_: np.c_[np.exp(habit), np.ones((200, 2))], np.full(200, 15), rng)
    score = level + rng.normal(0, 0.5, 200)
    columns = {"quality": score, "unit": of * 7 % 10, "arm": habit > np.median(habit)}
    others = {"mark": np.round(2 * score), "letter": pd.qcut(score, 8, list("HGFEDCBA"))}
    return log, columns | others


def test_claims_that_rest_on_an_unnamed_class_get_a_question(halide, tmp_path, capsys):
    log, columns = in_classes(link=False)
    log.to_csv("log.csv", index=False)
    pd.DataFrame({"student": ids(200)} | columns).to_csv("grades.csv", index=False)
    with pytest.raises(SystemExit, match="2"):
        halide(f"describe {FILES} --output out")
    yes, *_, no = (word for word in capsys.readouterr().err.split() if "columns.cluster=" in word)
    assert yes == "dataset.columns.cluster=unit" and not (tmp_path / "out").exists()
    assert "None of" in summary(describe(as_dataset(log, columns, "unit"))).text
    halide(f"describe {FILES} {no} --output out")
    assert capsys.readouterr().out.startswith("More")

    ungraded = describe(as_dataset(log, columns | {"quality": 0}), "arm")
    assert ungraded.comparison.differs.any() and possible_clusters(ungraded)[0] == "unit"


def test_a_true_link_gets_no_question_about_classes_marks_or_the_groups_compared():
    found = describe(as_dataset(*in_classes(link=True)), "quality")
    assert found.comparison.differs.any() and summary(found).text.startswith("More a0")
    assert len(found.groups.names) == 3 and possible_clusters(found) == []


def test_a_semester_without_grades_is_described_too(tmp_path):
    log, grades = course(30)
    log["semester"] = np.where(log["student"] < "s000020", 2020, 2021)
    log.assign(topic=log["time"] % 2 + (log["semester"] - 2020)).to_csv(tmp_path / "a.csv")
    grades[:20].assign(semester=2020).to_csv(tmp_path / "b.csv", index=False)
    settings = [f"dataset.decisions={tmp_path}/a.csv", f"dataset.students={tmp_path}/b.csv"]
    found = describe(read(dataset_node(settings)), "topic")
    assert found.actions.n_rows == len(log) and found.outcome.graded.sum() == 20
    assert found.outcome.adjusted_for == [] and "by topic in a student's first" in str(
        summary(found)
    )


def test_the_tables_agree_on_a_kind_and_name_what_they_hold():
    log, grades = course()
    log = log[log["time"] < 8]  # so that a student's kind is in doubt
    columns = {"expert": (grades["quality"] > 60) * 1, "half": np.arange(80) // 40}
    found = describe(as_dataset(log, columns), "half")
    shares = found.tables["comparison.csv"].groupby("behaviour")["mean"].mean().filter(like="type:")
    np.testing.assert_allclose(shares, found.tables["types.csv"]["share"])
    assert len(shares) == 2 and "share of experts" in summary(found).text


def test_colons_in_actions_make_no_two_behaviours_alike():
    log = draw_log(lambda *_: np.ones(4), np.full(20, 30), np.random.default_rng(0))
    log["action"] = log["action"].map({"a0": "a", "a1": "a:b", "a2": "b:c", "a3": "c"})
    keys = describe(as_dataset(log, {"quality": np.arange(20)})).behaviours.keys
    assert len(set(keys)) == len(keys) and {"share:a:b", 'after:"a:b":"c"'} <= set(keys)


def test_a_log_with_no_grades_and_no_order_still_gets_its_shares(halide, tmp_path, capsys):
    log, _ = course(12)
    log.assign(time=0, row=log.index).to_csv("log.csv", index=False)
    halide("describe dataset.decisions=log.csv --output out")
    printed = capsys.readouterr()
    assert "Nothing is said of success" in printed.out
    assert printed.err.count("warning:") == 1 and "dataset.ties=file_order" in printed.err
    assert pd.read_csv("out/transitions.csv").empty and pd.read_csv("out/behaviours.csv").empty
    assert pd.read_csv("out/types.csv")["share"].tolist() == [1]
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {"steps", "sequences"}


def test_the_terminal_says_that_students_are_simulated(halide, capsys):
    halide("describe dataset.scale=0.1 --output out")
    assert capsys.readouterr().out.startswith("These students are simulated.")


def test_a_student_who_returns_counts_once(tmp_path):
    log, _ = course(12)
    log = pd.concat([log.assign(semester=year) for year in (2020, 2021, 2022)], ignore_index=True)
    log.loc[(log["student"] < "s000002") & (log["time"] == 3), "action"] = "call home"
    log.assign(time=log.index).to_csv(tmp_path / "log.csv", index=False)
    settings = [f"dataset.decisions={tmp_path}/log.csv", "dataset.checks.copies=keep"]
    found = describe(read(dataset_node(settings)))
    assert len(found.actions.lengths) == 36
    assert found.actions.units.max() == 11 and found.actions.names[-1] == "(other)"


@pytest.mark.parametrize("alike", [True, False])
def test_students_who_are_all_alike_or_in_one_class_get_no_claim(alike):
    log, grades = course(12)
    if alike:
        log = log[log["time"] < 4].assign(action=lambda log: log["time"] % 2)
    columns = {"quality": grades["quality"], "class": "one", "half": np.arange(12) // 6}
    found = describe(as_dataset(log, columns, "class"), "half")
    assert ("hardly differ" if alike else "in only 1 cluster") in str(summary(found))
    assert (found.tables["behaviours.csv"][["low", "high"]] == [-1, 1]).all(axis=None)


@pytest.mark.parametrize(
    ("students", "by", "message"),
    [(4, None, "is taken by 5 students"), (30, "name", "fewer than two"), (30, "x", "no such col")],
)
def test_what_cannot_be_described_is_refused(students, by, message):
    log, grades = course(students)
    dataset = as_dataset(log, {"quality": grades["quality"], "name": "N" + grades["student"]})
    with pytest.raises(InputError, match=message):
        describe(dataset, by)


def test_it_loads_no_learning_library():
    code = "import sys, halide_cli.describe.page; print({'torch', 'lightgbm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
