"""The opening of a report, against scores whose winner is plain to see."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score, log_loss

from halide_cli.report.analysis import Analysis
from halide_cli.report.results import load_results
from halide_cli.report.settings import report_settings
from halide_cli.report.verdict import chance, verdict
from halide_cli.report.verdict import grounds as grounds_of
from halide_cli.spreadsheet import read_csv
from tests.pages.lettering import lettering
from tests.report.folders import EXPERIMENT, TUTOR, make_run


def said(folder, metrics=("f1",), **settings):
    (comparison,) = load_results([folder]).comparisons
    analysis = Analysis(comparison, report_settings(metrics=metrics, **settings))
    text = verdict(analysis)
    assert text.text.count(". ") < 3
    return text.text, " ".join([*text.items, *grounds_of(analysis), *chance(analysis)])


def runs(folder, **scores):
    for method, folds in scores.items():
        semesters = tuple(f"T{number}" for number in range(len(folds) + 1))
        make_run(folder, method, scores=folds, dataset=replace(TUTOR, semesters=semesters))
    return folder


@pytest.mark.parametrize(
    ("n_folds", "clause"), [(5, "but the folds cannot"), (6, "and the folds can")]
)
def test_a_lead_without_any_spread_tells_only_from_six_folds_on(tmp_path, n_folds, clause):
    headline, grounds = said(runs(tmp_path, bc=[0.5] * n_folds, edm=[0.62] * n_folds))
    assert headline.startswith(f"edm leads on F1, by 0.120 over bc, {clause} tell the two apart.")
    assert f"holds in {n_folds} of {n_folds} folds" in grounds
    assert "Not tested: accuracy, recall, precision, AUC, APR and Jaccard." in grounds


def test_a_steady_lead_tells_in_four_folds_and_log_loss_stands_beside_it(tmp_path):
    headline, grounds = said(runs(tmp_path, bc=[0.5] * 4, edm=[0.55, 0.54, 0.54, 0.55]))
    assert headline == (
        "edm leads on F1, by 0.045 over bc, and the folds can tell the two apart. Log loss, where "
        "lower is better: 0.545 against 0.500. On log loss, bc leads."
    )
    assert "Corrected t-test: p = 0.008." in grounds


def test_the_leader_must_be_told_from_every_row(tmp_path):
    scores = {"bc": [0.5] * 4, "edm": [0.55, 0.54, 0.54, 0.55], "mil": [0.1, 0.8, 0.2, 0.7]}
    assert "over bc, but the folds cannot tell it from mil." in said(runs(tmp_path, **scores))[0]


def test_a_lead_that_only_conover_finds_is_marked_and_no_verdict(halide_report, tmp_path):
    runs(tmp_path, bc=[0.5] * 4, edm=[0.501, 0.51, 0.502, 0.5], mil=[0.1, 0.11, 0.12, 0.1])
    with lettering() as figures:
        _, printed = halide_report(tmp_path, "--metrics", "f1")
    assert "but the folds cannot tell the two apart" in printed
    assert "only Conover's test parts" in " ".join(figures[0].split())
    pairs = read_csv(tmp_path / "report" / "pairwise.csv")
    assert pairs["different"].all()
    assert pairs.query("conover_only")[["first", "second"]].values.tolist() == [["bc", "edm"]]


def test_the_scores_that_chance_gives_are_scikit_learns(tmp_path):
    frame = read_csv(make_run(tmp_path, skill=1) / "predictions.csv").query("expert")
    f1, loss = [], []
    for _, taken in frame.groupby("semester")["action"]:
        prior = DummyClassifier().fit(taken, taken)
        f1.append(f1_score(taken, prior.predict(taken), average="weighted"))
        loss.append(log_loss(taken, prior.predict_proba(taken)))
    assert f"F1 {np.mean(f1):.3f}, AUC 0.5 and log loss {np.mean(loss):.3f}" in said(tmp_path)[1]


def test_log_loss_is_led_by_the_lowest(tmp_path):
    headline, _ = said(runs(tmp_path, bc=[0.5] * 2, edm=[0.6] * 2), ["log_loss", "f1", "auc"])
    assert headline.startswith("bc leads on log loss, by 0.100 over edm")
    assert headline.endswith("On F1 and AUC, edm leads.")


def test_one_large_lead_wins_the_table_and_not_the_diagram(tmp_path):
    headline, grounds = said(runs(tmp_path, bc=[0.5, 0.5, 0.9, 0.5], edm=[0.51, 0.52, 0.5, 0.51]))
    assert headline.startswith("bc leads on F1, by 0.090")
    assert "the table's winner is bc and the diagram's is edm" in grounds
    assert "in 3 of 4 folds, by 0.020 at most, while bc leads by 0.400 in T3" in grounds


def test_folds_that_favour_the_runner_up_do_not_confirm_the_leader(tmp_path):
    headline, _ = said(runs(tmp_path, bc=[0.5] * 9 + [0.9], edm=[0.51] * 10))
    assert headline.startswith("bc leads on F1, by 0.030 over edm, but the folds cannot tell")


@pytest.mark.parametrize(
    ("scores", "headline"),
    [
        ({"bc": [0.5, 0.6], "edm": [0.6, 0.5]}, "bc and edm tie for the lead on F1."),
        (
            {"bc": [0.5, 0.6]},
            "Only bc has scores, so there is nothing to compare it with: F1 0.550",
        ),
        ({"bc": [0.5, 0.6], "edm": [0.9, np.nan]}, "Only bc has every fold's scores"),
        ({"bc": [np.nan, 0.6], "edm": [0.9, np.nan]}, "There is no verdict, as no two rows have"),
        ({"bc": [np.nan], "edm": [np.nan]}, "There are no scores on expert test students"),
        ({"bc": [0.5], "edm": [0.5001]}, "edm leads on F1, by less than 0.001 over bc, but"),
    ],
)
def test_no_lead_is_made_of_nothing(tmp_path, scores, headline):
    assert said(runs(tmp_path, **scores))[0].startswith(headline)


def test_a_tuned_method_enters_with_the_setting_that_validation_chose(tmp_path):
    for q, test, loss in ((2, 0.9, 2.0), (4, 0.4, 1.0)):
        make_run(tmp_path, "halide", settings={"Q": q}, scores=test, validation=loss)
    assert "chosen on validation, halide (Q=chosen) has F1 0.400" in said(tmp_path)[0]
    make_run(tmp_path, "bc", scores=0.5)
    assert "has F1 0.400 and log loss 0.400, against 0.500 and 0.500 for bc" in said(tmp_path)[0]


NOISE = np.array([0.004, -0.004, 0.002, -0.002])


@pytest.mark.parametrize(
    ("own", "outcome", "leaders"),
    [
        (0.7 + NOISE, "On F1 it beats every baseline (p < 0.001).", "halide_plus on F1, and bc"),
        (0.3 + NOISE, "On F1 it is worse than edm (p < 0.001).", "halide_plus on F1, and halide"),
        (
            0.5 + NOISE,
            "On F1, the 4 folds cannot tell it from that baseline.",
            "halide_plus on F1, and bc",
        ),
    ],
)
def test_the_papers_method_is_set_against_the_baselines_whoever_leads(
    tmp_path, own, outcome, leaders
):
    runs(tmp_path, bc=[0.4] * 4, edm=[0.5] * 4, halide=own, halide_plus=[0.9] * 4)
    mean = f"{own.mean():.3f}"
    assert said(tmp_path)[0] == (
        f"halide has F1 {mean} and log loss {mean}, against 0.500 and 0.500 for edm, the best of 2 "
        f"baselines. {outcome} Best mean of all rows: {leaders} on log loss."
    )


def test_the_papers_row_is_known_by_its_name_and_must_beat_every_baseline(tmp_path):
    scores = [0.5, [0.1, 0.8, 0.1, 0.8], 0.4, 0.9, 0.4, 0.6 + NOISE]
    for row, folds in zip(EXPERIMENT.rows, scores, strict=True):
        make_run(tmp_path, row.method, row.data, scores=folds, experiment=EXPERIMENT)
    headline = said(tmp_path)[0]
    assert headline.startswith("HALIDE has F1 0.600")
    assert (
        "EDM (E), the best of 4 baselines. On F1, the 4 folds cannot tell it from BC." in headline
    )


def test_the_interval_of_a_lead_in_log_loss_is_positive(tmp_path):
    make_run(tmp_path, "bc", skill=0)
    make_run(tmp_path, "edm", skill=3)
    _, grounds = said(tmp_path, ["log_loss"], resamples=50)
    lead, low, high = re.search(r"lead is (\S+) .*? students (\S+) to (\S+)\)", grounds).groups()
    assert 0 < float(low) < float(lead) < float(high)


def test_pages_count_the_warnings_that_the_terminal_prints(halide_report, no_figures, tmp_path):
    named, rare = "ann@school.edu has no grades.", "S22 has a new action."
    make_run(tmp_path, "bc", scores=0.5, warnings=(named,), notes=3, summaries=("1 lacks grades.",))
    make_run(tmp_path, "edm", scores=0.6, warnings=(named, rare))
    make_run(tmp_path, "mil", status="failed", error="ann@school.edu has no rows.")
    _, printed = halide_report(tmp_path)
    assert printed.count(f"warning: {named}") == printed.count(f"warning: edm: {rare}") == 1
    assert "has no rows" in printed
    files = {path.name: path.read_text("utf-8") for path in (tmp_path / "report").glob("*.*")}
    assert not [name for name, text in files.items() if "ann@" in text or "untrue" in text]
    for name in ("index.html", "report.md", "table.md"):
        assert "2 warnings and 3 notes." in files[name] and "1 lacks grades." in files[name]
    for text in (printed, files["index.html"].partition("<body>")[2], files["report.md"]):
        assert text.index("edm leads on F1") < text.index("Method")


def test_hindsight_is_never_marked_best(halide_report, no_figures, tmp_path):
    halide_report(runs(tmp_path, bc=[0.5] * 2, edm=[0.6] * 2))
    tables = tmp_path / "report" / "tables"
    assert "mathbf" in (tables / "causal_all.tex").read_text("utf-8")
    assert not re.search(r"mathbf|\^\{\*", (tables / "retrospective_all.tex").read_text("utf-8"))


def test_a_narrower_report_keeps_the_wider_one_and_says_so(halide_report, no_figures, tmp_path):
    grid = {(q, seed): {"settings": {"Q": q}, "seed": seed} for q in (2, 4) for seed in (0, 1)}
    jobs = {key: make_run(tmp_path, "halide", scores=0.5, **job) for key, job in grid.items()}
    report = tmp_path / "report"

    def narrows(*keys):
        return "was wider" in halide_report(*(jobs[key] for key in keys), "-o", report)[1]

    assert not narrows((2, 0))
    assert not narrows(*jobs)
    wide = (report / "table.csv").read_bytes()
    assert not narrows(*jobs)
    assert narrows((2, 0), (4, 0))
    assert narrows((4, 0))
    assert not narrows((4, 0))
    assert (report / "wider-1" / "table.csv").read_bytes() == wide
    assert read_csv(report / "wider-2" / "table.csv")["seeds"].tolist() == [1, 1]
    assert 'href="wider-2/index.html"' in (report / "index.html").read_text("utf-8")
