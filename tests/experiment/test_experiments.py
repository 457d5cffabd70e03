"""Named experiments, and the settings of their rows."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from halide_cli.commands.hydra.session import open_app
from halide_cli.experiment import jobs
from tests.experiment.conftest import COURSE, ONE_FOLD, PRESETS, records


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
            "majority repeat_last markov logistic boosting lightgbm gru "
            "bc edm themes halide halide_plus",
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


def write_rows(*settings):
    rows = [
        {"label": f"R{n}", "method": "toy", "data": "e", "settings": own}
        for n, own in enumerate(settings)
    ]
    shutil.copytree(PRESETS, "own", dirs_exist_ok=True)
    content = {"name": "rows", "diagrams": [], "rows": rows}
    Path("own/experiment/rows.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return ("run", "-cd", "own", "experiment=rows", *COURSE, "workers=1", *ONE_FOLD)


def test_a_row_s_own_settings_win_in_either_spelling(halide):
    rows = write_rows({}, {"method.noise": 2}, {"method": {"noise": 3, "fault": "007"}})
    halide(*rows, "method.noise=1,2", "hydra.sweep.dir=out").ok()
    found = sorted((r.label, r.config["method"]["noise"]) for r in records("out").values())
    assert found == [("R0", 1), ("R0", 2), ("R1", 2), ("R2", 3)]
    last = next(record for record in records("out").values() if record.label == "R2")
    assert last.experiment.rows[2].settings == {"method.noise": 3, "method.fault": "007"}
    assert not last.swept


def test_bad_settings_of_a_row_are_refused(halide):
    halide(*write_rows({"method.nois": 2})).refused("The row R0", "Did you mean method.noise")
    halide(*write_rows({"cache": False})).refused("The row R0", "cache")
    halide(*write_rows({"seed": 2}, {"seed": 2})).refused("two rows")
    halide(*write_rows({"seed": 2}), "seed=3").refused("Every row")


def test_rows_that_differ_in_the_order_of_their_actions_read_their_own_data(halide):
    actions = [("first", ["ask", "read"]), ("second", ["read", "solve"])]
    rows = write_rows(*({"dataset.actions": dict(order)} for order in (actions, actions[::-1])))
    halide(*rows, "hydra.sweep.dir=out").ok()
    logged = pd.read_csv("log.csv").query("semester == 'S22'").action
    firsts = {
        record.label: (pd.read_csv(folder / "predictions.csv").action == "first").sum()
        for folder, record in records("out").items()
    }
    assert firsts == {"R0": (logged != "solve").sum(), "R1": (logged == "ask").sum()}
