"""`value=true` in a run, and the rows of several runs in a report."""

from dataclasses import replace

import numpy as np
import pytest

from halide_cli.ingest.sources import load_dataset
from halide_cli.model.storage import load_model
from halide_cli.pages.bundle import Bundle
from halide_cli.report.results import load_results
from halide_cli.report.value_section import value_section
from halide_cli.settings import read_preset
from halide_cli.spreadsheet import read_csv
from halide_cli.value.tables import values_table
from halide_cli.value.valuation import value_policies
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
    expected = values_table(value_policies(tested, {"logistic": chances}).assessment)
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
