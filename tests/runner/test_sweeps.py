import os
import sys
from pathlib import Path

import pandas as pd
import pytest

from halide_cli.commands import running
from halide_cli.commands.hydra_app import open_app
from halide_cli.experiment import jobs, provenance
from halide_cli.experiment.workers import count_workers
from halide_cli.report.results import load_results
from tests.runner.conftest import COURSE, PRESETS, TOY, contents, edit, records

ONE_FOLD = ("test_semesters=[S22]", "validation=false")
EIGHT_JOBS = ("seed=0,1,2,3", "data=e,e_plus_i")


def sweep(halide, *settings):
    return halide("run", "-m", *TOY, *ONE_FOLD, *settings)


def change_one_cell(log):
    log.loc[0, "x"] += 1


@pytest.mark.parametrize("folder", [["hydra.sweep.dir=out"], []])
def test_an_interrupted_sweep_runs_what_is_missing_and_changed_data_runs_all(
    halide, monkeypatch, folder
):
    with monkeypatch.context() as interrupted:
        interrupted.setenv("TOY_INTERRUPT_AT", "4")
        assert sweep(halide, *EIGHT_JOBS, *folder).status == 130
    resumed = sweep(halide, *EIGHT_JOBS, *folder).ok()
    assert len(resumed.fits) == 5 and "3 already done" in resumed.out
    old = {path: contents(path, ignore=()) for path in halide.reported}
    assert len(old) == 8

    edit("log.csv", change_one_cell)
    assert len(sweep(halide, *EIGHT_JOBS, *folder).ok().fits) == 8
    assert len(halide.reported) == 8 and old.keys().isdisjoint(halide.reported)
    assert {path: contents(path, ignore=()) for path in old} == old


def test_what_makes_a_result_stale(halide, monkeypatch):
    def fits(*settings):
        return len(sweep(halide, "hydra.sweep.dir=out", *settings).ok().fits)

    assert fits() == 1
    Path("moved").mkdir()
    Path("moved/log.csv").write_bytes(Path("log.csv").read_bytes())
    assert fits("workers=2", "dataset.decisions=moved/log.csv") == 0
    assert fits("method.noise=0.2") == 1
    assert fits("quality.standardise=pooled") == 1
    assert fits("dataset.history.enabled=true") == 1
    assert fits("seed=0,1") == 1
    (halide.reported[0] / "predictions.csv").unlink()
    assert fits() == 1
    monkeypatch.setattr(provenance, "code_fingerprint", lambda: "a later version")
    assert fits() == 1


def test_the_code_fingerprint_follows_every_source_file(tmp_path, monkeypatch):
    (tmp_path / "deep").mkdir()
    monkeypatch.setattr(provenance, "PACKAGE", tmp_path)
    seen = set()
    for text in ("x = 1", "x = 2"):
        (tmp_path / "deep" / "module.py").write_text(text)
        seen.add(provenance.code_fingerprint.__wrapped__())
    assert len(seen) == 2


def test_a_custom_method_s_fingerprint_follows_the_files_that_it_imports(tmp_path, monkeypatch):
    (tmp_path / "own_method.py").write_text("from own_helper import RATE\nclass Own: ...")
    (tmp_path / "own_helper.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    own = __import__("own_method").Own
    first = provenance.custom_code_fingerprint(own)
    (tmp_path / "unrelated.py").write_text("")
    assert provenance.custom_code_fingerprint(own) == first
    (tmp_path / "own_helper.py").write_text("RATE = 2")
    assert provenance.custom_code_fingerprint(own) != first
    del sys.modules["own_method"], sys.modules["own_helper"]


def test_failed_jobs_are_all_named_marked_in_the_report_and_retried(halide_reporting, monkeypatch):
    halide = halide_reporting
    six_jobs = ("method=toy,wide_toy", "method.fault=none,raise,harmless", "hydra.sweep.dir=out")
    result = sweep(halide, *six_jobs)
    assert result.status == 1 and "4 of 6 jobs finished" in result.out
    assert result.err.count("ZeroDivisionError: [bold]planted[/bold]") == 2
    assert "method=toy data" in result.err and "method=wide_toy data" in result.err
    failed = [folder for folder, record in records("out").items() if record.status == "failed"]
    assert [("planted" in (folder / "error.txt").read_text()) for folder in failed] == [True] * 2
    assert "failed" in Path("out/report/table.md").read_text()
    assert len(pd.read_csv("out/report/table.csv")) == 6

    monkeypatch.setenv("TOY_MENDED", "1")
    monkeypatch.setattr(running, "_report", lambda folders, sweep: None)
    assert len(sweep(halide, *six_jobs).ok().fits) == 2
    assert not list(Path("out").glob("*/error.txt"))


def test_neither_an_exit_nor_a_killed_worker_ends_a_sweep(halide):
    result = sweep(halide, "method.fault=die,exit,none", "workers=2", "hydra.sweep.dir=out")
    statuses = {r.swept["method.fault"]: r.status for r in records("out").values()}
    assert statuses == {"die": "failed", "exit": "failed", "none": "finished"}
    assert result.status == 1 and "SystemExit" in result.err and "SIGKILL" in result.err
    assert all(process != os.getpid() and threads == 1 for _, process, threads in result.fits)


def test_sweeps_of_one_second_get_separate_folders_and_count_once_in_a_report(halide, monkeypatch):
    class Frozen:
        now = staticmethod(lambda: pd.Timestamp("2025-01-01"))

    monkeypatch.setattr("hydra.core.utils.datetime", Frozen)
    sweep(halide, "seed=0,1").ok()
    sweep(halide, "seed=1,2").ok()
    folders = sorted(Path("outputs/sweeps").glob("2025-01-01_00-00-00*"))
    assert [len(records(folder)) for folder in folders] == [2, 2]
    (comparison,) = load_results(folders).comparisons
    (row,) = comparison.rows
    assert sorted(run.record.seed for run in row.finished) == [0, 1, 2]


def test_a_key_that_only_some_methods_have_runs_the_others_once(halide, monkeypatch):
    reads = []
    load = jobs.load_dataset
    monkeypatch.setattr(jobs, "load_dataset", lambda config: reads.append(1) or load(config))
    sweep(halide, "method=toy,wide_toy", "method.width=1,2", "hydra.sweep.dir=out").ok()
    swept = [record.swept for record in records("out").values()]
    assert sorted(swept, key=lambda values: values.get("method.width", 0)) == [
        {"method": "toy"},
        {"method": "wide_toy", "method.width": 1},
        {"method": "wide_toy", "method.width": 2},
    ]
    assert len(reads) == 1


def test_bad_settings_in_any_job_stop_the_sweep_before_it_starts(halide):
    sweep(halide, "method=toy,wide_toy", "method.depth=1,2").refused("method.depth", "toy,wide_toy")
    sweep(halide, "method.noise=0.1,loud", "seed=0,-1").refused("method.noise='loud'", "seed=-1")
    sweep(halide, "method=toy,nothing").refused("no method named 'nothing'")
    sweep(halide, "hydra.run.dir=out").refused("hydra.sweep.dir")
    assert not Path("outputs").exists()


@pytest.mark.parametrize(("axis", "validated"), [("seed=0,1", 0), ("method.noise=0.1,0.2", 2)])
def test_validation_is_on_where_there_is_a_setting_to_choose(halide, axis, validated):
    halide("run", *TOY, axis, "-m", "hydra.sweep.dir=out").ok()
    assert len(list(Path("out").glob("*/validation.csv"))) == validated


def test_an_experiment_combines_with_a_sweep_and_writes_its_report(halide_reporting):
    toys = ("run", "-cd", str(PRESETS), "experiment=toys", *COURSE, "workers=1", *ONE_FOLD)
    result = halide_reporting(*toys, "seed=0,1", "method.width=3", "hydra.sweep.dir=out").ok()
    assert len(result.fits) == 6
    widths = {r.label: r.config["method"].get("width") for r in records("out").values()}
    assert widths == {"Wide": 3, "Plain": None, "Plain0": None}
    table = Path("out/report/table.md").read_text()
    assert table.index("Wide") < table.index("Plain") < table.index("Plain0")
    halide_reporting(*toys, "method=toy").refused("sets the method and the data of each row")


def planned(*arguments):
    with open_app(arguments) as app:
        return app.plan.jobs


def test_hydra_s_own_named_sweeps_need_no_flag(halide):
    grid = planned("-cd", str(PRESETS), "experiment=named_grid", "method=toy", "seed=range(3)")
    assert len(grid) == 6 and grid[0].grid == {"seed": [0, 1, 2], "method.noise": [0.1, 0.2]}


@pytest.mark.parametrize(
    ("name", "rows", "semesters"),
    [
        (
            "halide_table1",
            "bc:e edm:e ahirl:e themes:e edm_w:e halide:e edm themes edm_w halide",
            None,
        ),
        (
            "themes_table1",
            "bc:e gp_dqn:e edm:e mil:e ahirl:e em_edm:e themes0:e themes1:e themes:e",
            4,
        ),
        (
            "references",
            "majority repeat_last logistic boosting bc edm themes halide halide_plus",
            None,
        ),
    ],
)
def test_the_built_in_experiments_have_valid_rows(halide, name, rows, semesters):
    configs = [job.config for job in planned(f"experiment={name}", "method.Q=4")]
    recipes = list(map(jobs.read_recipe, configs))
    listed = " ".join(f"{recipe.method.name}:{recipe.settings.data}" for recipe in recipes)
    assert listed.replace(":e_plus_i", "") == rows
    assert {recipe.settings.first_semesters for recipe in recipes} == {semesters}
    assert {config["method"].get("Q") for config in configs} == {None, 4}


@pytest.mark.parametrize(
    "launcher",
    [("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"), ("hydra/launcher=submitit_local",)],
    ids=["joblib", "submitit_local"],
)
def test_a_launcher_gives_the_same_files_and_keeps_errors(halide, launcher):
    two_folds = ("run", "-m", *TOY, "validation=false")
    halide(*two_folds, "hydra.sweep.dir=here").ok()
    remote = (*two_folds, *launcher, "workers=2", "hydra.sweep.dir=there")
    result = halide(*remote, "method.fault=none,raise")
    assert result.status == 1 and "planted" in result.err
    processes = {process for _, process, _ in result.fits}
    assert len(processes) <= 2 and os.getpid() not in processes
    assert {threads for _, _, threads in result.fits} == {1}
    (finished,) = (path for path, record in records("there").items() if record.status == "finished")
    assert contents(finished) == contents(*records("here"))
    assert not halide(*remote).ok().fits


def test_auto_uses_this_process_for_one_fit_or_for_very_large_data():
    assert count_workers("auto", n_calls=1, n_cells=1000) == 1
    assert count_workers("auto", n_calls=4, n_cells=1_000_000 * 130) == 1
    assert count_workers(3, n_calls=4, n_cells=1_000_000 * 130) == 3
