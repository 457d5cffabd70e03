"""`value=true` in a run, and the rows of several runs in a report."""

from dataclasses import replace

import numpy as np
import pytest

from halide_cli.ingest.settings import table_settings
from halide_cli.ingest.sources import load_dataset
from halide_cli.model.storage import load_model
from halide_cli.pages.bundle import Bundle
from halide_cli.report.differences import bootstrap
from halide_cli.report.results import load_results
from halide_cli.report.settings import ReportSettings
from halide_cli.report.value_section import value_section
from halide_cli.settings import build, read_preset
from halide_cli.spreadsheet import read_csv
from halide_cli.value.experiment import Experiment
from halide_cli.value.tables import values_table
from halide_cli.value.valuation import value_policies
from scripts.simulators import experiments as made
from tests.value.test_command import FIXED, halide


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    words = ["method=majority,logistic", "dataset=planted", "first_semesters=3", "value=true"]
    assert halide("run", "-m", *words, "workers=1", f"hydra.sweep.dir={folder}") == 0
    return folder


def run_values(sweep, method):
    return read_csv(next(sweep.glob(f"{method}-*")) / "values.csv")


def test_pooled_rows_value_each_student_under_their_own_folds_model(sweep):
    run, values = next(sweep.glob("logistic-*")), run_values(sweep, "logistic")
    assert list(values["semester"].unique()) == ["pooled", "S22", "S23"]
    assert list(values["policy"]) == ["logistic", *FIXED] * 3
    dataset = load_dataset(read_preset("dataset", "planted"))
    tested = dataset.select(dataset.log.keys["semester"].isin(["S22", "S23"]).to_numpy())
    chances = read_csv(run / "predictions.csv").filter(regex="^p_")
    chances.columns = load_model(run / "models" / "S22").actions
    experiment = Experiment.of(tested, table_settings(read_preset("dataset", "planted")))
    expected = values_table(value_policies(experiment, {"logistic": chances}).assessment, "")
    np.testing.assert_allclose(values["gain"][:5], expected["gain"], atol=1e-9)
    assert values["true_gain"][2] == pytest.approx(-0.032, abs=0.003)  # always:example


def test_a_report_sets_the_rows_side_by_side(sweep):
    values = read_csv(sweep / "report" / "values.csv").set_index("policy")
    assert sorted(values.index[:2]) == ["logistic", "majority"]
    assert list(values.index[2:]) == FIXED
    for method in values.index[:2]:
        own = run_values(sweep, method).loc[0, ["gain", "high", "true_gain"]]
        np.testing.assert_allclose(values.loc[method, own.index].astype(float), own.astype(float))
    assert "Learning gain" in (sweep / "report" / "index.html").read_text()


def test_a_row_tuned_fold_by_fold_takes_each_fold_from_its_own_run(sweep):
    (comparison,) = load_results([sweep]).comparisons
    first, second = comparison.row("majority"), comparison.row("logistic")
    mixed = replace(first, runs={"S22": first.runs["S22"], "S23": second.runs["S23"]})
    bundle = Bundle()
    list(value_section(replace(comparison, rows=(mixed,)), bundle, ""))
    parts = run_values(sweep, "majority")["gain"][5], run_values(sweep, "logistic")["gain"][10]
    assert bundle.frames["values"][0]["gain"][0] == pytest.approx(np.mean(parts))


def test_a_run_goes_by_cluster_and_counts_those_who_left(tmp_path, capsys):
    tables = made.by_class(0, alike=0.1)
    left = (tables.log["action"] == "video") & (tables.grades["quality"] < 49.3)
    tables.log.to_csv(tmp_path / "log.csv", index=False)
    tables.grades.assign(quality=tables.grades["quality"].mask(left)).to_csv(
        tmp_path / "grades.csv"
    )
    files = f"dataset.decisions={tmp_path}/log.csv", f"dataset.students={tmp_path}/grades.csv"
    words = "run", "method=majority", "dataset=table", *files, "folds=students", "n_folds=2"
    words += "value=true", "workers=1", f"hydra.run.dir={tmp_path}/run"
    assert halide(*words) == 2 and "dataset.columns.cluster=class" in capsys.readouterr().err
    assert halide(*words, "dataset.columns.cluster=class") == 0
    pooled = read_csv(tmp_path / "run" / "values.csv").query("semester == 'pooled'")
    assert (pooled["students"] == 600).all() and pooled["lower_bound"].notna().any()
    predictions = read_csv(tmp_path / "run" / "predictions.csv")
    assert (predictions.groupby("cluster")["fold"].nunique() == 1).all()

    # An action that whole classes share is far less certain than their students would make it.
    (comparison,) = load_results([tmp_path / "run"]).comparisons
    settings = build(ReportSettings, read_preset("report", "default", {"students": "all"}), "")
    found = bootstrap(comparison, ["accuracy"], settings).interval(comparison.rows[0], "accuracy")
    assert found.high - found.low > 3 * 2 * 1.96 * 0.5 / np.sqrt(len(predictions))
