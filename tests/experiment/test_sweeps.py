"""Which jobs a sweep runs, skips and runs again."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from halide_cli.commands import execution
from halide_cli.evaluation.record import verify
from halide_cli.experiment import fingerprints, jobs
from halide_cli.experiment.workers import count_workers
from halide_cli.report.results import load_results
from halide_cli.settings import CONF_DIR
from tests.experiment.conftest import COURSE, ONE_FOLD, PRESETS, TOY, contents, edit, records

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
    assert "moved/log.csv" in (halide.reported[0] / ".hydra/config.yaml").read_text()
    assert fits("method.noise=0.2") == 1
    assert fits("quality.standardise=pooled") == 1
    assert fits("dataset.history.enabled=false") == 1
    assert fits("seed=0,1") == 1
    (halide.reported[0] / "predictions.csv").unlink()
    assert fits() == 0 and (halide.reported[0] / "predictions.csv").exists()
    monkeypatch.setattr(fingerprints, "code_fingerprint", lambda: "a later version")
    assert fits() == 1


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
    monkeypatch.setattr(execution, "_report", lambda folders, sweep: None)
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
    monkeypatch.setattr(jobs, "load_dataset", lambda *a, **k: reads.append(1) or load(*a, **k))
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


def test_the_cache_changes_neither_a_job_s_key_nor_its_files(halide):
    tiny = ("method=halide", "method.max_updates=3", "method.K=1", "method.Q=2", "method.O=2")
    found = []
    for n, cache in enumerate(["true", "false", "my cache"]):
        words = (*COURSE, *tiny, *ONE_FOLD, f"cache={cache}", f"hydra.sweep.dir=out{n}")
        halide("run", "-m", *words).ok()
        found += [(path.name, contents(path)) for path in records(f"out{n}")]
    assert found[0] == found[1] == found[2]
    assert {path.parent for path in Path().rglob("*.stage")} == {
        Path("out0/.cache"),
        Path("my cache"),
    }
    sweep(halide, "cache=log.csv").refused("is a file")


def test_jobs_share_an_encoder_only_on_the_same_data_and_keep_their_warnings(halide):
    log = pd.read_csv("log.csv").assign(topic=lambda log: np.where(log.index % 2, "odd", "even"))
    log.to_csv("log.csv", index=False)
    log.loc[log.index[[0, -1]], "topic"] = ["rare", "unheard of"]
    log.to_csv("other.csv", index=False)
    grid = ("dataset.decisions=log.csv,other.csv", "dataset.history.lags=1,2", "seed=0,1")
    fixed = ("dataset.name=one", "dataset.features=[x,y,topic]")
    found = []
    for cache in ("true", "false"):
        words = (*TOY, *grid, *fixed, f"cache={cache}", f"hydra.sweep.dir={cache}_")
        halide("run", "-m", *words).ok()
        runs = records(f"{cache}_").items()
        found.append({path.name: (contents(path), record.warnings) for path, record in runs})
    assert found[0] == found[1]
    assert sum("unheard of" in str(warnings) for _, warnings in found[0].values()) == 4
    assert not any(b"unheard of" in path.read_bytes() for path in Path().rglob("*.stage"))


def test_groups_follow_the_grades_without_a_new_fit(halide):
    for school, fits in (("007", 1), ("north", 0)):
        pd.read_csv("grades.csv").assign(school=school).to_csv("grades.csv", index=False)
        assert len(sweep(halide, "hydra.sweep.dir=out", "groups=school").ok().fits) == fits
        (folder,) = halide.reported
        groups = pd.read_csv(folder / "groups.csv", dtype=str)
        assert list(groups) == ["student", "semester", "school"] and set(groups.school) == {school}
        verify(folder, records("out")[folder])
    assert not sweep(halide, "hydra.sweep.dir=out").ok().fits
    assert not (folder / "groups.csv").exists()
    sweep(halide, "groups=[gender]").refused("'gender'", "'school'")


def test_an_own_root_config_runs_if_it_has_every_key_and_the_hydra_section(halide):
    shutil.copytree(PRESETS, "own")
    root = (CONF_DIR / "config.yaml").read_text()

    def run(text):
        Path("own/root.yaml").write_text(text)
        return halide("run", "-cd", "own", "-cn", "root", *TOY[2:], *ONE_FOLD)

    assert len(run(root).ok().fits) == 1
    run(re.sub("\nn_folds:.*", "", root)).refused("n_folds")
    run(root.partition("\nhydra:")[0]).refused("`hydra:` section")


def test_a_column_declared_categorical_is_another_job_than_one_left_to_the_training_rows(halide):
    log = pd.read_csv("log.csv")
    log["level"] = [str(n % 3) if n < 48 else "abcde"[n % 5] for n in log.index]  # numbers in S21
    log.to_csv("log.csv", index=False)
    for words in ((), ("dataset.categorical=[level]",)):
        assert sweep(halide, "hydra.sweep.dir=out", "dataset.features=[level]", *words).ok().fits
