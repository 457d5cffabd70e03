"""halide describe: what students do and what goes with success, from a log and its grades."""

import argparse
from functools import partial
from typing import Any

from halide_cli.commands.hydra.app import run_hydra
from halide_cli.commands.model_list import check_folder, files_of
from halide_cli.commands.saved_model import path


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="halide describe",
        usage="%(prog)s [SETTING ...] -o DIR [--by COLUMN] [--overwrite]",
        description="Write one page of what students do, what goes with success, and the kinds of "
        "student that recur. It needs no model. The settings are those of `halide check`.",
        epilog="example: halide describe dataset=course.yaml --output described --by class",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", type=path, required=True, help="the folder to write")
    add("--by", metavar="COLUMN", help="also compare the groups of students in it")
    add("--overwrite", action="store_true", help="replace an earlier output")
    arguments, words = parser.parse_known_args()
    keys = {word.partition("=")[0] for word in words}
    words = ["dataset=table"] * ("dataset.decisions" in keys and "dataset" not in keys) + words
    run_hydra(partial(_describe, arguments), writes_output=False, words=words)


def _describe(arguments: argparse.Namespace, config: dict[str, Any]) -> None:
    node = config["dataset"]
    check_folder(arguments, files_of(node))

    from halide_cli.commands.display import plain_console, print_warnings
    from halide_cli.describe.description import describe, read
    from halide_cli.describe.page import summary, warnings_of, write_page
    from halide_cli.describe.questions import require_clusters
    from halide_cli.ingest.settings import table_settings

    description = describe(read(node), by=arguments.by, seed=config["seed"])
    require_clusters(description, table_settings(node))
    print_warnings([each.message for each in warnings_of(description)], plain_console(stderr=True))
    page = write_page(description, arguments.output)
    console, said = plain_console(), summary(description)
    if description.dataset.simulated:
        console.print("These students are simulated.")
    console.print(said.text, style="bold")
    for item in said.items:
        console.print(f"- {item}")
    console.print(f"\nWrote {page}, with its figures and {', '.join(description.tables)}")
