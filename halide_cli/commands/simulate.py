"""`halide simulate`: the simulated tutor's data, as example input for dataset=table."""

import argparse
import shlex
from pathlib import Path

from halide_cli.commands.hydra_app import open_app
from halide_cli.errors import InputError
from halide_cli.files import require_free

FILES = ("decisions.csv", "students.csv")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="halide simulate",
        description="Write a simulated tutor's log and grades as example input files.",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help=f"gets {' and '.join(FILES)}")
    parser.add_argument(
        "settings",
        metavar="dataset.KEY=VALUE",
        nargs="*",
        help="settings of dataset=simulated, such as dataset.seed=1 or dataset.scale=10",
    )
    arguments = parser.parse_args()
    for setting in arguments.settings:
        if not setting.lstrip("+~").startswith("dataset."):
            raise InputError(f"{setting}: the simulator's settings start with `dataset.`.")
    paths = [arguments.folder.expanduser() / name for name in FILES]
    for path in paths:
        require_free(path)
    with open_app(arguments.settings) as app:
        assert app is not None
        config = app.plan.jobs[0].config["dataset"]

    from halide_cli.data.simulator import simulated_tables
    from halide_cli.spreadsheet import write_csv

    decisions, students = simulated_tables(config)
    write_csv(decisions, paths[0])
    write_csv(students, paths[1])
    print(f"Wrote {len(decisions):,} simulated decisions to {paths[0]}")
    print(f"Wrote {len(students):,} simulated students to {paths[1]}")
    settings = (shlex.quote(f"dataset.{path.stem}={path}") for path in paths)
    print(f"Try: halide run dataset=table {' '.join(settings)}")
