"""Scores by action, by group and between seeds, against scikit-learn on the same predictions."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from halide_cli.report.groups import as_groups
from halide_cli.spreadsheet import read_csv, write_csv
from tests.report.folders import ACTIONS, TESTED, TUTOR, make_run

pytestmark = pytest.mark.usefixtures("no_figures")


def predictions(run):
    frame = read_csv(run / "predictions.csv", text=["student"])
    return frame.assign(predicted=frame.filter(like="p_").idxmax(axis=1).str[2:])


def test_each_action_has_its_scores_confusions_and_calibration(halide_report, tmp_path):
    seeds = [predictions(make_run(tmp_path, seed=s, skill=1)).query("expert") for s in (0, 1)]
    assert halide_report(tmp_path, "--resamples", "0")[0] == 0
    both, report = pd.concat(seeds), tmp_path / "report"
    actions = read_csv(report / "actions.csv").set_index("action")
    *scores, support = metrics.precision_recall_fscore_support(both["action"], both["predicted"])
    assert pytest.approx(np.array(scores)) == actions[["precision", "recall", "f1"]].to_numpy().T
    assert (2 * actions["taken"] == support).all()
    confusion = read_csv(report / "confusion.csv").set_index(["taken", "predicted"])["decisions"]
    expected = metrics.confusion_matrix(both["action"], both["predicted"])
    assert (2 * confusion.unstack(fill_value=0).to_numpy() == expected).all()
    for action, bins in read_csv(report / "calibration.csv").groupby("action"):
        curve = calibration_curve(both["action"] == action, both[f"p_{action}"], n_bins=10)
        assert (
            pytest.approx(np.array(curve)) == bins[["share_taken", "mean_probability"]].to_numpy().T
        )
        folds = (fold for seed in seeds for _, fold in seed.groupby("semester"))
        areas = [metrics.roc_auc_score(f["action"] == action, f[f"p_{action}"]) for f in folds]
        assert actions.loc[action, "auc"] == pytest.approx(np.mean(areas))
    assert f"weakest on '{ACTIONS[scores[1].argmin()]}'" in (report / "report.md").read_text()


def test_the_leader_is_the_one_looked_at_also_beside_a_tuned_method(halide_report, tmp_path):
    for q in (2, 4):
        make_run(tmp_path, "halide", settings={"Q": q}, skill=0, validation=q)
    make_run(tmp_path, "mil", skill=3)
    halide_report(tmp_path, "--resamples", "0", "--metrics", "f1")
    assert "mil is weakest on" in (tmp_path / "report" / "report.md").read_text()
    names = read_csv(tmp_path / "report" / "actions.csv")["name"].unique()
    assert set(names) == {"halide (Q=2)", "halide (Q=4)", "halide (Q=chosen)", "mil"}


def test_seeds_agree_within_folds_whatever_the_labels_are_called(halide_report, tmp_path):
    rng = np.random.default_rng(0)
    states, strategies = rng.integers(3, size=216), rng.integers(1, 4, size=(3, 216))
    for seed in range(3):
        labels = {"high_level_state": (states + seed) % 3 + 1, "strategy": strategies[seed]}
        make_run(tmp_path, "halide", seed=seed, skill=1, labels=labels)
        make_run(tmp_path, "bc", seed=seed, skill=1, labels=dict.fromkeys(labels, np.nan))
    make_run(tmp_path, "edm", skill=1)
    halide_report(tmp_path, "--resamples", "0")
    found = read_csv(tmp_path / "report" / "stability.csv").set_index("row")
    folds = np.split(strategies, len(TESTED), axis=1)
    pairs = (pair for fold in folds for pair in itertools.combinations(fold, 2))
    chance = np.mean([metrics.adjusted_rand_score(*pair) for pair in pairs])
    indices = found[["states_ari", "strategies_ari"]]
    assert list(indices.index) == ["bc", "halide"]
    assert indices.loc["halide"].tolist() == pytest.approx([1, chance])
    assert indices.loc["bc"].isna().all()
    words = (tmp_path / "report" / "report.md").read_text()
    assert "The strategies of halide change with the seed" in words
    assert "The states of" not in words


@pytest.fixture
def sections(tmp_path):
    """A run whose students change section after the first semester. Section C has two of them."""
    run = make_run(tmp_path, skill=1, n_students=30)
    grades = predictions(run)[["student", "semester"]].drop_duplicates()
    later = grades["semester"] != TESTED[0]
    grades["Section"] = np.where((grades["student"].astype(int) + later) % 2, "=A", "乙")
    grades.iloc[:2, -1] = "C"
    write_csv(grades.assign(mail=grades["student"] + "@school"), run / "groups.csv")
    return run, predictions(run).merge(grades)


def test_a_group_is_scored_as_the_table_is(halide_report, sections):
    run, frame = sections
    status, printed = halide_report(run, "--by", "section", "--resamples", "40")
    assert status == 0
    assert "F1 by 'Section'" in printed
    found = read_csv(run / "report" / "by_Section.csv").query("metric == 'accuracy'")
    assert len(found) == 4
    assert set(found["group"]) == {"=A", "乙"}
    for line in found.itertuples():
        rows = frame[
            (frame["Section"] == line.group) & (frame["expert"] | (line.students == "all"))
        ]
        right = (rows["action"] == rows["predicted"]).groupby(rows["semester"]).mean()
        assert line.low <= line.estimate == pytest.approx(right.mean())
        assert line.n_students == len(rows) / 6


def test_a_column_that_names_students_names_none(halide_report, sections):
    run, _ = sections
    assert halide_report(run, "--by", "mail", "--resamples", "0")[0] == 0
    assert set(read_csv(run / "report" / "by_mail.csv")["group"]) == {"(others)"}


def test_a_student_who_returns_five_times_is_no_group(halide_report, tmp_path):
    semesters = tuple(f"T{number}" for number in range(7))
    run = make_run(tmp_path, skill=1, n_students=15, dataset=replace(TUTOR, semesters=semesters))
    grades = predictions(run)[["student", "semester"]].drop_duplicates()
    write_csv(grades.assign(mail=grades["student"] + "@school"), run / "groups.csv")
    assert halide_report(run, "--by", "mail", "--resamples", "0")[0] == 0
    assert set(read_csv(run / "report" / "by_mail.csv")["group"]) == {"(others)"}


def test_an_unknown_column_is_refused_with_those_that_exist(halide_report, sections, tmp_path):
    run, frame = sections
    write_csv(frame[["student", "semester", "Section"]].drop_duplicates(), tmp_path / "sheet.csv")
    status, printed = halide_report(run, "--by", "gender", "--grades", tmp_path / "sheet.csv")
    assert status == 2
    assert "'Section'" in printed
    assert not (run / "report").exists()


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["10", "9", "9.0", None], {"9": 2, "10": 1, "(empty)": 1}),
        (["b", "1", "b"], {"1": 1, "b": 2}),
        (list(map(str, range(1, 10))), {"up to 3": 3, "over 3, up to 6": 3, "over 6": 3}),
        (["0"] * 30 + list(map(str, range(1, 10))), {"up to 0": 30, "over 0": 9}),
    ],
)
def test_numbers_make_groups_in_order_and_many_make_thirds(cells, groups):
    sizes = as_groups(pd.Series(cells, dtype="str")).value_counts(sort=False)
    assert list(sizes[sizes > 0].items()) == list(groups.items())


def test_a_released_run_is_split_by_a_sheet_as_a_user_saves_it(halide_report, tmp_path):
    folder = Path(__file__).parents[1] / "fixtures" / "format1"
    students = read_csv(folder / "run" / "predictions.csv", text=["student"])["student"].unique()
    lines = [f"{student};{'ÄB'[number % 2]}" for number, student in enumerate(students)]
    (tmp_path / "rooms.csv").write_text("\r\n".join(["Student;Room", *lines]), "utf-8-sig")
    words = [folder / "run", "-o", tmp_path / "report", "--students", "all", "--by", "room"]
    assert halide_report(*words, "--grades", tmp_path / "rooms.csv")[0] == 0
    found = read_csv(tmp_path / "report" / "by_Room.csv").query("students == 'all'")
    assert found.groupby("group")["n_students"].max().to_dict() == {"B": 6, "Ä": 6}
