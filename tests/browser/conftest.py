"""Each kind of page, full of long and Chinese or Japanese names, and a browser."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from halide_cli.report.build import write_report
from halide_cli.report.settings import report_settings
from scripts.simulators.planted_logs import plant
from scripts.simulators.trials import trial
from tests.model.course import fit_small
from tests.report.folders import TUTOR, make_run
from tests.running import halide
from tests.value.test_arms import page_of

LONG = "0f8fad5bd9cb469fa16570867728950e" * 4
ACTIONS = ["例題を見る", "练习", LONG]


def _report(folder):
    dataset = replace(TUTOR, name=f"数学の授業{LONG}", semesters=("春", "秋", "冬", LONG))
    for skill, name in enumerate(["提案手法", LONG, "edm"]):
        fields = {"dataset": dataset, "warnings": ("",), "summaries": (f"'{LONG}' is empty.",)}
        make_run(folder / "runs", name, skill=skill / 2, actions=ACTIONS, **fields)
    tuned = {"skill": 1, "actions": ACTIONS, "arguments": (f"dataset.decisions={LONG}",)} | fields
    for q in (2, 4):
        make_run(folder / "runs", "halide", settings={"Q": q}, validation=q, **tuned)
    write_report([folder / "runs"], folder / "page", report_settings(metrics=["f1"], resamples=20))


def _course(folder):
    planted = plant(0, students=40, steps=12, features=9)
    log, grades = planted.decisions, planted.grades
    log["action"] = np.take(ACTIONS, np.unique(log["action"], return_inverse=True)[1])
    features = log.columns.difference(["student", "semester", "time", "action"])
    log = log.rename(columns={name: f"習熟度{LONG}{name}" for name in features})
    for table, name in ((log, "log.csv"), (grades, "grades.csv")):
        table["student"] = LONG + table["student"].astype(str)
        table.to_csv(folder / name, index=False)
    return log, grades


def _explain(folder):
    log, grades = _course(folder)
    policy = fit_small("halide", log, grades, dataset={})
    policy.explain(log, folder / "page", students=grades, show_ids=True)


def _on_the_course(command, folder):
    _course(folder)
    files = [f"dataset.decisions={folder}/log.csv", f"dataset.students={folder}/grades.csv"]
    halide(command, "dataset=table", *files, "--output", folder / "page")


def _value(folder):
    _on_the_course("value", folder)


def _describe(folder):
    _on_the_course("describe", folder)


def _trial(folder):
    halide("trial", "dataset=planted", "--students", 30, "--output", folder / "page")


def _arms(folder):
    page_of(trial(0)).write(folder / "page")


@pytest.fixture(scope="module")
def built(chromium, tmp_path_factory):
    """Builds a page once. It asks for the browser first, so that a skip costs nothing."""

    @cache
    def address_of(build):
        folder = tmp_path_factory.mktemp("browser")
        build(folder)
        return (folder / "page" / "index.html").as_uri()

    return address_of


@pytest.fixture(params=[_report, _explain, _value], ids=lambda f: f.__name__[1:])
def address(request, built):
    """Of the pages that, between them, have every part of the frame."""
    return built(request.param)


@pytest.fixture(
    params=[_report, _explain, _value, _describe, _trial, _arms], ids=lambda f: f.__name__[1:]
)
def any_address(request, built):
    return built(request.param)


def require(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{names[0]} is not on PATH")
    return found


@pytest.fixture(scope="module")
def playwright():
    """It holds the thread's event loop until it closes, so it must not outlive its module."""
    api = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with api.sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def chromium(playwright):
    program = require("chromium", "chromium-browser", "google-chrome")
    with playwright.chromium.launch(executable_path=program, timeout=0) as browser:
        yield browser
