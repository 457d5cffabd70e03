"""Classmates are alike, so what only sets a few classes apart is no finding."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import halide_cli
from halide_cli.explain import exports, wording
from halide_cli.explain.checks import spread
from halide_cli.model.aggregates import Gains, gains_by_strategy
from scripts.simulators.planted_logs import analyse_log

BY_CLASS = {"columns": {"cluster": "class"}, "history": {"enabled": False}}


def in_classes(seed, classes=12):
    """Each class has its own taste for hints and, unrelated, its `size`. Only `hard` acts."""
    rng, students = np.random.default_rng(seed), np.arange(240).repeat(8)
    taste, size = rng.normal(size=(2, classes))[:, students % classes]
    log = pd.DataFrame({"student": students, "semester": "S21", "class": students % classes})
    log = log.assign(size=size, hard=rng.normal(size=len(log)))
    return log.assign(action=np.where(rng.random(len(log)) < expit(taste + log["hard"]), "a", "b"))


def drivers(log, dataset):
    return set(exports.tables(analyse_log(log, flat=True, dataset=dataset))["drivers.csv"]["term"])


def test_a_trait_of_a_few_classes_is_no_driver():
    log = in_classes(6)
    assert drivers(log.drop(columns="class"), BY_CLASS | {"columns": {}}) == {"hard", "size"}
    assert drivers(log, BY_CLASS) == {"hard"}
    assert "6 clusters" in wording.grounds(analyse_log(in_classes(0, 3), dataset=BY_CLASS))


def test_a_gap_in_gains_goes_by_class():
    classes = np.arange(8).repeat(25)
    levels = np.array([1.0, 4, 2, 7, 3, 8, 5, 6])
    use = np.eye(2)[classes // 4]
    assert spread(Gains("", gains_by_strategy(use, levels[classes]))).gap.sign
    groups = gains_by_strategy(use, levels[classes], classes)
    assert groups[0].margin == pytest.approx(3.182 * levels[:4].std(ddof=1) / 2, rel=1e-3)
    assert not spread(Gains("", groups)).gap.sign
    assert spread(Gains("", gains_by_strategy(use, levels[classes], classes // 4))) is None


def test_the_command_finds_the_clusters_in_the_grades_or_asks(halide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = in_classes(0).query("student < 36")
    grades = log[["student", "semester", "class"]].drop_duplicates().assign(quality=range(36))
    log = log.drop(columns="class")
    log.to_csv("log.csv", index=False)
    grades.to_csv("grades.csv", index=False)
    dataset = BY_CLASS | {"features": "*"}
    halide_cli.fit(log, grades, method="majority", dataset=dataset).save("model")
    status, printed = halide("explain", "model", "log.csv", "-o", "out")
    assert status == 2 and "--students FILE" in printed and "cluster=null" in printed
    for words in (["--students", "grades.csv"], ["dataset.columns.cluster=null"]):
        assert halide("explain", "model", "log.csv", "-o", "out", "--overwrite", *words)[0] == 0
        page = (tmp_path / "out" / "index.html").read_text("utf-8")
        assert ("go by cluster" in page) == ("--students" in words)
