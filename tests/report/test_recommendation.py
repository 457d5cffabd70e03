"""Which setting a sweep's report says to use, and the line that trains it."""

import re
import shlex

import numpy as np
import pytest
import yaml

from halide_cli.report.fit_line import fit_words
from halide_cli.report.runs import find_runs, read_run
from halide_cli.spreadsheet import read_csv
from tests.model.conftest import halide
from tests.model.course import course
from tests.released.test_format2 import FORMAT_2
from tests.report.folders import make_run

__all__ = ["halide"]
pytestmark = pytest.mark.usefixtures("no_figures")
MARKED = re.compile(r"mathbf|\^\{\*")


def sweep(folder, tests, validation, *more):
    for q, test, loss in zip((4, 6, 8), tests, validation, strict=True):
        words = ("method=halide", f"method.Q={q}", "workers=1", "value=true", *more)
        make_run(folder, "halide", settings={"Q": q}, scores=test, validation=loss, arguments=words)


@pytest.mark.parametrize("tests", [(0.9, 0.5, 0.1), (0.1, 0.5, 0.9)])
def test_the_advice_and_every_mark_ignore_the_settings_test_scores(halide_report, tmp_path, tests):
    # Q=4 wins the most folds, Q=8 lacks one, and Q=6 has the best mean.
    sweep(tmp_path, tests, ([0.5, 0.5, 0.5, 2], [0.6] * 4, [0.55, np.nan, 0.55, 0.55]))
    _, printed = halide_report(tmp_path)
    report = tmp_path / "report"
    for text in (printed, *((report / n).read_text("utf-8") for n in ("index.html", "report.md"))):
        assert "Use halide (Q=6): of 2 rows, it has the best log loss on validation" in text
        assert re.search(r"halide fit method=halide method\.Q=6(?! workers| value)", text)
        assert not re.search(r"Q=[48]\) (leads|has the best)", text)
    (marked,) = filter(MARKED.search, (report / "validation.tex").read_text("utf-8").splitlines())
    assert "Q=6" in marked
    assert read_csv(report / "validation.csv")["mean"].tolist() == pytest.approx([0.875, 0.6, 0.55])
    others = (path for path in report.rglob("*.tex") if path.stem != "validation")
    assert not [path.name for path in others if MARKED.search(path.read_text("utf-8"))]
    assert (report / "index.html").read_text("utf-8").count("<b>") == 1


def test_the_fit_line_gives_a_plain_path_as_it_was_typed(halide_report, tmp_path):
    paths = ["dataset.decisions='my logs/a.csv'", "dataset.students='a,b.csv'"]
    sweep(tmp_path, [0.5] * 3, (1, 2, 3), *paths)
    line = re.search("halide fit .*b.csv[^ ]*", halide_report(tmp_path)[1])[0]
    assert shlex.split(line)[-2:] == ["dataset.decisions=my logs/a.csv", paths[1]]


def test_without_validation_scores_no_setting_is_named_or_marked(halide_report, tmp_path):
    sweep(tmp_path, (0.9, 0.5, 0.1), [None] * 3)
    _, printed = halide_report(tmp_path)
    assert "There is no verdict" in printed and "validation=true" in printed
    page = (tmp_path / "report" / "index.html").read_text("utf-8")
    assert "<b>" not in page and "halide fit" not in page + printed


def test_a_setting_that_may_name_a_student_stays_off_the_page(halide_report, tmp_path):
    sweep(tmp_path, [0.5] * 3, (1, 2, 3), 'dataset.keep={"student": {"not": "ann@school"}}')
    assert "ann@school" in halide_report(tmp_path)[1]
    texts = [path.read_text("utf-8") for path in (tmp_path / "report").glob("*.*")]
    assert "ann@school" not in "".join(texts) and "dataset.keep" in "".join(texts)


def test_the_line_trains_the_chosen_setting_as_printed(halide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for table, name in zip(course(), ("my log.csv", "grades.csv"), strict=True):
        table.to_csv(name, index=False)
    (tmp_path / "my course.yaml").write_text("decisions: my log.csv\nstudents: grades.csv\n")
    (tmp_path / "own" / "method").mkdir(parents=True)
    (tmp_path / "own" / "method" / "chain.yaml").write_text("defaults: [markov, _self_]\n")
    words = "run -m method=chain method.order=0,1 -cd own test_semesters=[S22] workers=1"
    status, printed = halide(*words.split(), "dataset=my course.yaml", "hydra.sweep.dir=out")
    assert status == 0, printed
    (line,) = re.findall(r"^  halide (fit .*)$", printed, re.MULTILINE)
    assert "dataset.decisions" not in line
    assert halide(*shlex.split(line))[0] == 0

    runs = [read_run(path) for path in find_runs(tmp_path / "out")]
    best = min(runs, key=lambda run: run.validation["S22", "causal", "experts"][-1])
    (fitted,) = tmp_path.glob("outputs/*/*/.hydra/config.yaml")
    for node in ("method", "dataset", "quality"):
        assert yaml.safe_load(fitted.read_text())[node] == best.record.config[node]

    monkeypatch.chdir("own")
    assert f"cd {tmp_path} && halide {line}" in halide("report", "../out")[1]


def test_a_run_of_an_earlier_release_gets_its_line_from_its_overrides():
    run = read_run(find_runs(FORMAT_2 / "sweep")[0])
    assert run.record.arguments is None
    assert fit_words(run)[:3] == ["halide", "fit", f"method={run.record.method}"]
