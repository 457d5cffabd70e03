"""Programs and configs that follow the manual of a release must keep working."""

import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from halide_cli.methods.base import build_method
from halide_cli.settings import read_preset

CHECKOUT = Path(__file__).resolve().parents[2]
TARGETS = {
    "ahirl": "ahirl.Ahirl",
    "awbc": "offline_rl.AdvantageWeighted",
    "boosting": "boosting.Boosting",
    "cql": "offline_rl.Cql",
    "edm": "flat.Flat",
    "em_edm": "hierarchy.EmEdm",
    "gp_dqn": "gp_dqn.GpDqn",
    "gru": "gru.Gru",
    "halide": "hierarchy.Hierarchy",
    "halide_gain": "gain.HalideGain",
    "halide_plus": "plus.HalidePlus",
    "lightgbm": "leafwise.LightGbm",
    "logistic": "logistic.Logistic",
    "majority": "frequencies.Majority",
    "mil": "mil.Mil",
    "repeat_last": "frequencies.RepeatLast",
}
# What the manual of a release imports or names.
NAMES = {
    "": "Demonstrations FitContext Forecast InputError InputWarning Method Policy Predictor "
    "Student fit load",
    ".report.build": "write_report",
    ".report.differences": "bootstrap",
    ".report.grid": "to_markdown",
    ".report.results": "load_results",
    ".report.settings": "report_settings",
    ".report.table": "ScoreTable",
    ".settings": "Positive",
    ".spreadsheet": "read_csv",
    ".trajectories": "Array Memory",
}


@pytest.mark.parametrize("module", NAMES)
def test_a_documented_name_still_imports(module):
    found = importlib.import_module(f"halide_cli{module}")
    assert [name for name in NAMES[module].split() if not callable(getattr(found, name))] == []


@pytest.mark.parametrize("method", TARGETS)
def test_a_released_target_still_builds_its_method(method):
    config = read_preset("method", method) | {"_target_": f"halide_cli.methods.{TARGETS[method]}"}
    assert build_method(config).name == method


def test_both_entry_points_start_the_command():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    assert project["scripts"] == {"halide": "halide_cli.cli:main"}
    printed = subprocess.check_output([sys.executable, "-m", "halide_cli", "--version"], text=True)
    assert printed.startswith("halide ")
