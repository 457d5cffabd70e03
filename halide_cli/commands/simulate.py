"""`halide simulate`: the simulated tutor's data, as example input for dataset=table."""

import argparse
import shlex
from pathlib import Path

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.files import require_free
from halide_cli.simulation import MARK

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
        help="settings of dataset=simulated, such as dataset.scale=10; or dataset=planted",
    )
    arguments = parser.parse_args()
    paths = [arguments.folder.expanduser() / name for name in FILES]
    for path in paths:
        require_free(path)
    config = dataset_node(arguments.settings, "simulated")

    from halide_cli.simulation.catalogue import tables
    from halide_cli.spreadsheet import write_csv

    decisions, students, _ = tables(config)
    write_csv(decisions.assign(**{MARK: "halide"}), paths[0])
    write_csv(students, paths[1])
    print(f"Wrote {len(decisions):,} simulated decisions to {paths[0]}")
    print(f"Wrote {len(students):,} simulated students to {paths[1]}")
    settings = [shlex.quote(f"dataset.{path.stem}={path}") for path in paths]
    settings += ["dataset.time_of=offer"]
    print(f"Try: halide run dataset=table {' '.join(settings)}")
