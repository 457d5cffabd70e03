import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import f1_score, log_loss

from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import read_record
from halide_cli.experiment import store
from halide_cli.model.storage import load_model
from tests.experiment.conftest import COURSE, STEPS, STUDENTS, TOY, contents, edit, write_course


def run(halide, folder, *settings):
    return halide("run", *TOY, f"hydra.run.dir={folder}", *settings)


def test_a_run_writes_its_files_and_scores_that_its_predictions_bear_out(halide):
    result = run(halide, "out").ok()
    metrics, predictions = pd.read_csv("out/metrics.csv"), pd.read_csv("out/predictions.csv")
    assert ",".join(metrics) == (
        "method,data,seed,test_semester,protocol,students,"
        "accuracy,recall,precision,f1,auc,apr,jaccard,log_loss"
    )
    assert ",".join(predictions) == (
        "student,semester,time,action,expert,high_level_state,strategy,p_ask,p_read,p_solve"
    )
    assert len(metrics) == 2 * 2 * 2 and len(predictions) == 2 * STUDENTS * STEPS
    assert predictions.expert.mean() == pytest.approx(1 / 3)
    for row in metrics.itertuples():
        rows = predictions[predictions.semester == row.test_semester]
        rows = rows[rows.expert] if row.students == "experts" else rows
        beliefs = rows.filter(like="p_").rename(columns=lambda name: name[2:])
        assert row.log_loss == pytest.approx(log_loss(rows.action, beliefs, labels=list(beliefs)))
        assert row.f1 == pytest.approx(
            f1_score(rows.action, beliefs.idxmax(axis=1), average="weighted")
        )
    record = read_record(Path("out"))
    assert record.status == "finished" and record.versions["numpy"] == np.__version__
    assert [fold.training for fold in record.folds] == [("S21",), ("S21", "F21")]
    assert load_model("out/models/S22").provenance.semesters == ("S21", "F21")
    assert not Path("out/validation.csv").exists()
    headline = metrics.query("protocol == 'causal' and students == 'experts'").auc
    for text in (
        f"{headline.mean():.3f} ± {headline.std():.3f}",
        "causal",
        "S21",
        "predictions.csv",
    ):
        assert text in result.out
    assert result.out.count("A toy was fitted.") == 1


def test_a_hierarchy_is_scored_under_both_protocols_and_simulation_is_labelled(halide):
    tiny = ("dataset.sizes={A1:14,A2:10}", "method.max_updates=5", "method.K=1", "method.Q=2")
    result = halide("run", "method=halide", *tiny, "hydra.run.dir=out").ok()
    losses = pd.read_csv("out/metrics.csv").set_index(["protocol", "students"]).log_loss
    assert losses["retrospective", "all"] != losses["causal", "all"]
    assert pd.read_csv("out/predictions.csv").strategy.notna().all()
    assert "simulated" in result.out and "fit, not prediction" in result.out


@pytest.mark.parametrize(
    ("settings", "students"),
    [
        ((), [24, 12]),
        (("data=e",), [8, 4]),
        (("train_on=previous",), [12, 12]),
        (("first_semesters=2",), [12]),
    ],
)
def test_who_is_trained_on_with_the_largest_fold_first(halide, settings, students):
    assert [fit[0] for fit in run(halide, "out", *settings).ok().fits] == students


def test_a_seed_gives_the_same_bytes_in_any_process_and_with_any_workers(halide):
    network = ("run", *COURSE, "method=halide", "method.max_updates=5", "method.K=2", "method.Q=2")
    halide(*network, "workers=1", "hydra.run.dir=one").ok()
    halide.in_new_process(*network, "workers=2", "hydra.run.dir=two", PYTHONHASHSEED="1").ok()
    halide(*network, "workers=1", "seed=1", "hydra.run.dir=other").ok()
    one, other = contents("one"), contents("other")
    assert contents("two") == one
    fitted = {name.name for name in one if other[name] != one[name]}
    assert fitted == {"metrics.csv", "predictions.csv", "model.json", "arrays.npz"}


def test_a_fold_does_not_depend_on_the_other_folds_or_on_the_name_of_the_method(halide):
    run(halide, "all").ok()
    assert len(run(halide, "last", "test_semesters=[S22]").ok().fits) == 1
    assert contents("last/models/S22") == contents("all/models/S22")
    run(halide, "renamed", "method.name=other").ok()
    assert Path("renamed/predictions.csv").read_bytes() == Path("all/predictions.csv").read_bytes()


def test_the_test_semester_changes_neither_the_model_nor_the_validation_score(halide):
    def scramble_log(log):
        log.loc[log.semester == "S22", ["x", "y"]] *= -7

    def scramble_grades(grades):
        grades.loc[grades.semester == "S22", "posttest"] = 100

    run(halide, "before", "validation=true").ok()
    edit("log.csv", scramble_log)
    edit("grades.csv", scramble_grades)
    run(halide, "after", "validation=true").ok()
    before, after = contents("before"), contents("after")
    changed = {name.name for name in before if before[name] != after[name]}
    assert changed == {"metrics.csv", "predictions.csv"}


def test_validation_reuses_the_previous_fold_and_holds_out_a_quarter_for_the_first(halide):
    def causal(path, semester):
        rows = pd.read_csv(path).query("protocol == 'causal' and test_semester == @semester")
        return rows[list(METRICS)].to_numpy().tolist()

    assert [fit[0] for fit in run(halide, "all", "validation=true").ok().fits] == [24, 12, 9]
    assert causal("all/validation.csv", "S22") == causal("all/metrics.csv", "F21")
    assert pd.read_csv("all/validation.csv").log_loss.notna().tolist() == [True] * 4
    run(halide, "last", "validation=true", "test_semesters=S22").ok()
    assert causal("last/validation.csv", "S22") == causal("all/validation.csv", "S22")
    assert [path.name for path in Path("last/models").iterdir()] == ["S22"]


def test_actions_absent_from_training_or_from_the_test_have_columns_and_scores(halide):
    def change(log):
        log.loc[(log.semester == "S22") & (log.action == "ask"), "action"] = "new"

    edit("log.csv", change)
    run(halide, "out").ok()
    beliefs = pd.read_csv("out/predictions.csv").filter(like="p_")
    assert list(beliefs) == ["p_ask", "p_new", "p_read", "p_solve"]
    assert np.allclose(beliefs.sum(axis=1), 1)
    assert np.isfinite(pd.read_csv("out/metrics.csv")[list(METRICS)]).all(axis=None)


def without_experts(semester):
    def change(grades):
        grades.loc[grades.semester == semester, "expert"] = False

    edit("grades.csv", change)


def test_a_fold_with_no_expert_to_train_on_is_refused(halide):
    without_experts("S21")
    run(halide, "out", "data=e").refused("no expert to train on in S21", "`expert` column")
    assert not Path("out").exists()


def test_a_fold_with_no_expert_to_test_is_named_and_left_empty(halide):
    without_experts("S22")
    result = run(halide, "out").ok()
    assert "no expert to test in semester S22" in result.out and "`expert` column" in result.out
    metrics = pd.read_csv("out/metrics.csv")
    empty = metrics[metrics.f1.isna()]
    assert set(zip(empty.test_semester, empty.students, strict=True)) == {("S22", "experts")}


def test_one_semester_cannot_be_run_but_can_be_fitted(halide):
    write_course(halide.folder, ["S21"])
    run(halide, "out").refused("need two semesters", "halide fit")
    halide("fit", *TOY, "hydra.run.dir=out").ok()
    assert load_model("out/model").provenance.students == STUDENTS
    halide("fit", *TOY, "hydra.run.dir=out").refused("already exists")


def test_semesters_with_awkward_names_keep_their_models_inside_the_run(halide):
    write_course(halide.folder, ["2024_01", "../[b]", "=1+1"])
    result = run(halide, "out", "dataset.semesters=[2024_01,'../[b]',=1+1]").ok()
    assert sorted(path.name for path in Path("out/models").iterdir()) == ["%2E.%2F[b]", "=1+1"]
    assert "../[b]" in result.out
    assert ",'=1+1," in Path("out/metrics.csv").read_text()


def test_a_finished_run_is_never_overwritten(halide):
    run(halide, "out").ok()
    before = contents("out", ignore=())
    again = run(halide, "out").ok()
    assert not again.fits and "already done" in again.out
    run(halide, "out", "seed=1").refused("already holds a finished run")
    assert contents("out", ignore=()) == before


def test_other_files_in_the_folder_are_left_alone(halide):
    Path("metrics.csv").write_text("mine")
    run(halide, ".").refused("metrics.csv already exists")
    run(halide, "log.csv").refused("is a file")
    run(halide, "log.csv/out").refused("Cannot write")
    assert Path("metrics.csv").read_text() == "mine"


def test_a_folder_in_use_is_refused(halide):
    with store.locked(Path("out")):
        run(halide, "out").refused("Another halide process")


def test_a_failed_run_leaves_its_error_and_may_be_replaced(halide):
    failed = run(halide, "out", "method.fault=raise")
    assert failed.status == 1 and "ZeroDivisionError: [bold]planted[/bold]" in failed.err
    assert "Traceback" in Path("out/error.txt").read_text()
    assert json.loads(Path("out/run.json").read_text())["status"] == "failed"
    run(halide, "out").ok()
    assert not Path("out/error.txt").exists()


def test_saved_settings_are_resolved(halide):
    run(halide, "${method.name}${seed}", "seed=3", "method.noise=${seed}").ok()
    assert yaml.safe_load(Path("toy3/.hydra/config.yaml").read_text())["method"]["noise"] == 3


def test_simulate_writes_files_that_give_the_simulator_s_own_results(halide):
    small = ("dataset.sizes={S21:8,S22:6}", "dataset.steps=3")
    halide("simulate", "example", *small).ok()
    halide("simulate", "example").refused("already exists")
    files = ("dataset.decisions=example/decisions.csv", "dataset.students=example/students.csv")
    run(halide, "table", *files, "dataset.features=null", "dataset.time_of=offer").ok()
    halide("run", *TOY[:4], *small, "hydra.run.dir=simulated").ok()
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f"{d}/metrics.csv") for d in ("table", "simulated"))
    )


def test_warnings_stand_beside_the_score_also_when_the_run_is_done(halide):
    def change(log):
        log.loc[(log.semester == "S22") & (log.action == "ask"), "action"] = "new"
        log.loc[0, "student"] = "ungraded"

    edit("log.csv", change)
    for result in (run(halide, "out").ok(), run(halide, "out").ok()):
        beside = result.out.partition("log loss")[2].partition("Causal: each")[0].splitlines()
        warnings = [line for line in beside if line.startswith("warning: ")]
        assert warnings == [f"warning: {text}" for text in read_record(Path("out")).warnings]
        assert any("1 student with no pretest" in line for line in warnings)
        assert any("Testing S22" in line and "'new'" in line for line in warnings)
