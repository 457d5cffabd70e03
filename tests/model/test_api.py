import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

import halide_cli
from halide_cli import InputError
from halide_cli.settings import CONF_DIR
from tests.model.course import ACTIONS, FEATURES, fit_small

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_example_in_the_docs_runs(halide, tmp_path, monkeypatch):
    page = (DOCS / "api.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    (command,) = re.findall(r"```sh\nhalide (.*?)\n```", page)
    assert halide(*command.split())[0] == 0
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL):
        exec(block, names)
    assert names["choice"]["worked_example"] == 0
    assert sum(names["choice"].values()) == pytest.approx(1)
    assert names["student"].steps == 2
    assert len(names["table"]) == len(names["new"])


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, halide_cli; assert not {'numpy', 'pandas', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_defaults_are_those_of_the_command_line():
    config = OmegaConf.to_container(OmegaConf.load(CONF_DIR / "config.yaml"))
    for entry in config["defaults"]:
        config |= entry if isinstance(entry, dict) else {}
    parameters = inspect.signature(halide_cli.fit).parameters
    for name in ("method", "data", "seed", "device"):
        assert parameters[name].default == config[name]


def test_fit_gives_the_model_of_halide_fit(halide, decisions, grades, tmp_path, monkeypatch):
    decisions.to_csv(tmp_path / "log.csv", index=False)
    grades.to_csv(tmp_path / "grades.csv", index=False)
    words = (
        "fit method=bc method.max_updates=12 method.hidden_units=8 seed=3 dataset=table "
        "dataset.decisions=log.csv dataset.students=grades.csv hydra.run.dir=out"
    )
    monkeypatch.chdir(tmp_path)
    assert halide(*words.split())[0] == 0
    policy = fit_small("bc", decisions, grades, dataset={}, seed=3)
    assert halide_cli.load(tmp_path / "out").id == policy.id
    assert policy.provenance.seed == 3
    assert "log.csv" not in (tmp_path / "out" / "model" / "model.json").read_text()


def test_a_policy_describes_itself(policy):
    assert list(policy.actions) == ACTIONS
    assert sorted(policy.features) == FEATURES
    assert policy.provenance.settings["Q"] == 2
    assert policy.outcomes == ("correct",)
    assert (policy.provenance.semesters, policy.provenance.students) == (("S21",), 14)


def test_the_tables_are_left_unchanged(decisions, grades):
    copies = decisions.copy(), grades.copy()
    fit_small("majority", *copies).predict(copies[0])
    pd.testing.assert_frame_equal(copies[0], decisions)
    pd.testing.assert_frame_equal(copies[1], grades)


def test_data_e_learns_from_experts_alone(decisions, grades):
    marked = grades.assign(expert=grades["student"] == "pupil002")
    assert fit_small("majority", decisions, marked, data="e").provenance.decisions == 9
    with pytest.raises(InputError, match=r"no expert to train on in S21, S22.*`expert` column"):
        fit_small("majority", decisions, marked.assign(expert=False), data="e")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hallide"}, "Unknown method"),
        ({"settings": {"Q": 0}}, "method.Q"),
        ({"settings": {"typo": 1}}, "method.typo"),
        ({"data": "everyone"}, "data='everyone'"),
        ({"seed": -1}, "seed=-1"),
        ({"quality": {"standardise": "never"}}, "quality.standardise"),
        ({"students": "grades.csv"}, "Give a pandas DataFrame"),
    ],
)
def test_bad_settings_are_refused(decisions, grades, options, message):
    with pytest.raises(InputError, match=message):
        halide_cli.fit(decisions, **{"students": grades, **options})


@pytest.mark.filterwarnings("ignore::halide_cli.InputWarning")
def test_a_network_holds_features_within_their_training_range(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"student": np.arange(400) // 5, "semester": "S21", "time": range(400)})
    log["quality"], log["weight"] = log["student"], rng.uniform(10, 15, 400)
    log["action"] = np.where(log["weight"] + rng.normal(0, 3, 400) > 12.5, "late", "early")
    settings = {"max_updates": 50}
    dataset = {"features": "weight", "history.enabled": False}
    halide_cli.fit(log, method="bc", settings=settings, dataset=dataset).save(tmp_path / "model")
    policy = halide_cli.load(tmp_path / "model")
    rows = log.head(2).assign(weight=[log["weight"].max(), 20.0])
    at_the_edge, beyond = policy.predict(rows)["p_late"]
    assert beyond == pytest.approx(at_the_edge, abs=1e-6)
    assert policy.start().predict({"weight": 20.0}, time=0)["late"] == pytest.approx(beyond)
