import csv
import html
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from halide_cli.report.build import write_report
from halide_cli.report.settings import report_settings
from halide_cli.spreadsheet import read_csv
from tests.pages.lettering import lettering
from tests.report.folders import EXPERIMENT, TUTOR, make_run

AWKWARD = ["KC(Default)", "10^n", "a_b & $c", "<b>", "=1+1", r"[$\x$ 100% #~{ω}"]
DRAWN = {}  # by fixture, the words in each figure
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    dataset = replace(TUTOR, simulated=True)
    for skill, row in enumerate(EXPERIMENT.rows):
        fields = {"status": "failed", "error": f"No memory {skill}"} if skill in (1, 2) else {}
        fields |= {"dataset": dataset, "experiment": EXPERIMENT}
        make_run(folder, row.method, row.data, skill=skill / 9, **fields)
    with lettering() as DRAWN["experiment"]:
        write_report([folder], folder / "report")
    return folder


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    dataset = replace(TUTOR, name=AWKWARD[2] + AWKWARD[3], semesters=("0", *AWKWARD[1:]))
    for skill, name in enumerate(AWKWARD):
        make_run(folder, name, skill=skill / 9, dataset=dataset, n_students=3)
        settings = {"a_$b$": name}
        make_run(folder, "tuned", scores=0.5, validation=skill, dataset=dataset, settings=settings)
    with lettering() as DRAWN["awkward"]:
        write_report([folder], folder / "report", report_settings(metrics=["f1"], resamples=20))
    return folder / "report"


def test_an_experiment_gets_its_tables_diagrams_and_page(experiment):
    report = experiment / "report"
    figures = {path.name for path in report.glob("*.p??")}
    stems = ("cd_f1", "cd_jaccard", "confusion", "calibration")
    assert figures == {f"{stem}.{kind}" for stem in stems for kind in ("pdf", "png")}
    assert b"/Type3" not in (report / "cd_f1.pdf").read_bytes()
    table = read_csv(report / "table.csv")
    assert table["name"].tolist() == ["EDM (E)", "BC", "EDM_W", "HALIDE0", "EDM (E+I)", "HALIDE"]
    assert set(zip(table["protocol"], table["students"], strict=True)) == {("causal", "experts")}
    fitted = read_csv(report / "tables" / "retrospective_experts.csv")
    assert (fitted["auc_mean"] - table["auc_mean"]).dropna().tolist() == pytest.approx([0.1] * 4)
    page = (report / "index.html").read_text("utf-8")
    assert all(source.startswith("data:") for source in re.findall('src="(.*?)"', page))
    files = [path for path in report.rglob("*") if path.suffix in (".csv", ".tex", ".pdf", ".png")]
    linked = {report / link for link in re.findall('<a href="([^#].*?)"', page)}
    assert set(files) <= linked
    assert all(path.is_file() for path in linked)
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall('id="(.*?)"', page))
    assert "<script" not in page
    assert str(experiment) not in page
    assert "Each row minus HALIDE," in page


def test_failed_jobs_are_gaps_whose_errors_stay_in_their_folders(experiment):
    report = experiment / "report"
    table = read_csv(report / "table.csv")
    assert table["status"].tolist() == ["finished", "failed", "failed", *["finished"] * 3]
    assert table["f1_mean"].isna().tolist() == (table["status"] == "failed").tolist()
    assert (report / "table.tex").read_text("utf-8").count("& failed &") == 2
    for name in ("table.md", "report.md", "index.html"):
        text = (report / name).read_text("utf-8")
        assert text.count("failed. The cause is in its error.txt") == 2
        assert "No memory" not in text


def test_every_table_and_figure_says_simulated_and_hindsight_is_called_fit(experiment):
    report = experiment / "report"
    page = (report / "index.html").read_text("utf-8")
    captions = re.findall("<figcaption>(.*?)</figcaption>", page)
    assert len(captions) == page.count("</table>") > 5
    assert all("simulated" in caption for caption in captions)
    assert all("not prediction" in c for c in captions if "retrospective" in c.lower())
    for path in report.rglob("*"):
        if path.suffix in (".md", ".tex", ".csv"):
            assert "simulated" in path.read_text("utf-8"), path.name
        if path.suffix in (".md", ".tex") and "retrospective" in path.name:
            assert "fit, not prediction" in path.read_text("utf-8")
    assert page.count("<img ") == len(DRAWN["experiment"]) == 4
    assert all("simulated" in words for words in DRAWN["experiment"])


def test_the_same_runs_give_the_same_files(experiment, tmp_path):
    write_report(sorted((p.parent for p in experiment.glob("*/run.json")), reverse=True), tmp_path)
    manifest = ".written.json"
    assert (tmp_path / manifest).read_text() == (experiment / "report" / manifest).read_text()


def test_awkward_names_stay_text(awkward):
    page = (awkward / "index.html").read_text("utf-8")
    assert not re.search(r"<b>(?![+\-\d])", page)
    assert set(AWKWARD) <= set(read_csv(awkward / "table.csv")["name"])
    diagram = DRAWN["awkward"][1]
    for name in AWKWARD:
        assert html.escape(name) in page
        assert name.replace("$", r"\$") in diagram
    for path in awkward.rglob("*.csv"):
        cells = [cell for line in csv.reader(path.read_text("utf-8").splitlines()) for cell in line]
        assert not any(cell.startswith("=") for cell in cells), path.name
    assert "Without predictions.csv there are no intervals for tuned" in page


def test_labels_are_unique_across_reports_and_outlast_new_scores(
    experiment, awkward, no_figures, tmp_path
):
    def labels(folder):
        texts = (path.read_text("utf-8") for path in sorted(folder.rglob("*.tex")))
        return re.findall(r"\\label\{(.*?)\}", "".join(texts))

    for name, seed, rate in (("a", 0, 1), ("again", 1, 1), ("b", 0, 2)):
        make_run(tmp_path / name, seed=seed, scores=seed / 2, settings={"rate": rate})
        write_report([tmp_path / name], tmp_path / name / "report")
    every = [
        label
        for each in (experiment, awkward, tmp_path / "a", tmp_path / "b")
        for label in labels(each)
    ]
    assert len(set(every)) == len(every) > 20
    assert labels(tmp_path / "a") == labels(tmp_path / "again")


def test_bold_only_ever_means_best(experiment):
    page = (experiment / "report" / "index.html").read_text("utf-8")
    tables = [each for each in re.findall("<figure>.*?</figure>", page, re.DOTALL) if "<b>" in each]
    assert len(tables) > 2 and all("Bold: best" in table for table in tables)
    assert '<span class="marks">\N{DOUBLE DAGGER}' in page


@needs_latex
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles(experiment, awkward, tmp_path, packages):
    tables = [experiment / "report" / "table.tex", *awkward.glob("*.tex")]
    body = "\\clearpage\n".join(path.read_text("utf-8") for path in tables)
    source = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}" + "\n"
    (tmp_path / "paper.tex").write_text(source + body + r"\end{document}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "graphicx" not in packages or "Overfull" not in result.stdout


def test_one_run_is_reported_in_its_own_folder(halide_report, tmp_path):
    run = make_run(tmp_path, "[red]bc", skill=1)
    status, printed = halide_report(run, "--students", "all", "--metrics", "APR, f1")
    assert status == 0
    assert "[red]bc" in printed
    intervals = read_csv(run / "report" / "intervals.csv")
    assert intervals[["students", "metric"]].to_numpy().tolist() == [["all", "f1"], ["all", "apr"]]
    assert not list(run.glob("report/cd_*"))


def test_several_data_sets_get_a_table_each(halide_report, tmp_path):
    first, second, output = tmp_path / "a", tmp_path / "b", tmp_path / "both"
    make_run(first, "bc", skill=0)
    make_run(first, "edm", skill=1)
    make_run(second, "halide", skill=1, dataset=replace(TUTOR, name="other", hash="b" * 64))
    assert halide_report(first, second) == (
        2,
        "error: Several folders make one report. Say where it goes with --output DIR.",
    )
    options = ["--output", output, "--metrics", "auc", "--reference", "edm"]
    assert halide_report(first, second, *options)[0] == 0
    assert (output / "table.tex").read_text("utf-8").count(r"\begin{table*}") == 2
    assert [path.relative_to(output) for path in output.rglob("cd_*.pdf")] == [
        Path("1-tutor/cd_auc.pdf")
    ]
    for name in ("pairwise.csv", "differences.csv"):
        assert read_csv(output / name)[["first", "second"]].to_numpy().tolist() == [["bc", "edm"]]
    assert "Each row minus edm," in (output / "report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--metrics=f1,f2", "'f2' is no metric. Choose from accuracy,"),
        ("--select-by=loss", "'loss' is no metric"),
        ("--resamples=-1", "resamples=-1"),
        ("--resamples=5", "at least"),
        ("--level=5", "level=5"),
        ("--reference=edm", "Choose from: bc."),
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_written(halide_report, tmp_path, option, message):
    make_run(tmp_path, scores=0.5)
    status, printed = halide_report(tmp_path, option)
    assert status == 2
    assert message in printed
    assert not (tmp_path / "report").exists()


def test_without_a_finished_run_the_errors_are_shown_and_the_status_is_1(halide_report, tmp_path):
    make_run(tmp_path, status="failed", error="No memory.")
    status, printed = halide_report(tmp_path)
    assert status == 1
    assert "bc, seed 0, failed: No memory." in printed


def test_the_documented_example_runs(experiment, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "reports.md").read_text("utf-8")
    (example,) = re.findall("```python\n(.*?)```", manual, flags=re.DOTALL)
    exec(example.replace('"outputs/table1"', repr(str(experiment))), {})
    printed = capsys.readouterr().out
    assert "HALIDE<sub>0</sub>" in printed
    assert "Interval(estimate=" in printed
