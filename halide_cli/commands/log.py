"""halide log: a server's store as a log, with a YAML file that says how to read it."""

import argparse
import shlex
import sys

from halide_cli.commands.saved_model import check_output, path
from halide_cli.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="halide log",
        description="Write the offers that `halide serve` has stored as a log, with each action's "
        "propensity, and beside it a YAML file for dataset=. The server may go on running.",
    )
    add = parser.add_argument
    add("store", metavar="STORE", type=path, help="the --store of `halide serve`")
    add("-o", "--output", metavar="FILE", type=path, required=True, help="the CSV file to write")
    add("--overwrite", action="store_true", help="replace an earlier log and its YAML file")
    rows = parser.add_mutually_exclusive_group().add_argument
    rows("--offers", action="store_true", help="write each action as it was drawn (the default)")
    rows(
        "--taken",
        action="store_true",
        help="write what students did, to imitate them; no propensities",
    )
    arguments = parser.parse_args()
    output = arguments.output
    if output.is_dir() or output.suffix.lower() != ".csv":
        raise InputError(f"--output {output} must name a CSV file, such as log.csv.")
    description = output.with_suffix(".yaml")
    for file in (output, description):
        check_output(file, [arguments.store], overwrite=arguments.overwrite)

    from halide_cli.service.export import export_log

    written = export_log(
        arguments.store, output, description, taken=arguments.taken, replace=arguments.overwrite
    )
    for finding in written.findings:
        print(f"{finding.level}: {finding.message}", file=sys.stderr)
    print(f"Students:  {written.students:,}")
    print(f"Decisions: {written.decisions:,}")
    print(f"Wrote {output} and {description}. With the grades in grades.csv, try:")
    dataset = shlex.quote(f"dataset={description}")
    print(f"  halide value {dataset} dataset.students=grades.csv --output values")
