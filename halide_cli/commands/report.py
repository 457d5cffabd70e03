"""halide report: tables, diagrams and tests from finished runs. It never fits."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from halide_cli.errors import InputError
from halide_cli.settings import read_preset

if TYPE_CHECKING:
    from halide_cli.report.build import ReportSummary
    from halide_cli.report.grid import Grid


def main() -> None:
    options = vars(_parser().parse_intermixed_args())
    folders, output = options.pop("folders"), options.pop("output")
    if output is None and len({folder.resolve() for folder in folders}) > 1:
        raise InputError("Several folders make one report. Say where it goes with --output DIR.")

    from halide_cli.report.build import FOLDER, write_report
    from halide_cli.report.settings import report_settings

    summary = write_report(folders, output or folders[0] / FOLDER, report_settings(**options))
    print_report(summary, Console())
    if not any(row.finished for each in summary.analyses for row in each.comparison.rows):
        sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    defaults = read_preset("report", "default")
    parser = argparse.ArgumentParser(
        prog="halide report",
        description="Write tables, diagrams, tests and one HTML page from finished runs.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("folders", nargs="+", type=_path, metavar="DIR", help="runs, sweeps, or folders of them")
    add("-o", "--output", type=_path, default=None, metavar="DIR", help="default: DIR/report")
    add(
        "--students",
        choices=["experts", "all"],
        help=f"whose decisions the headline scores (default: {defaults['students']})",
    )
    add(
        "--metrics",
        type=lambda names: [name.strip().lower() for name in names.split(",")],
        metavar="A,B",
        help="the metrics with diagrams, intervals and plots (default: an experiment's, or "
        f"{','.join(defaults['usual_metrics'])})",
    )
    add(
        "--reference",
        metavar="NAME",
        help="the row that the others are set against (default: an experiment's last row, or else "
        "the first)",
    )
    for key, kind, metavar, purpose in (
        ("select_by", str, "METRIC", "the validation metric that picks a sweep's settings"),
        ("level", float, "P", "the tests' level; intervals cover 1 - P"),
        ("resamples", int, "N", "the bootstrap's resamples; 0 leaves it out"),
        ("seed", int, "N", "the bootstrap's seed"),
    ):
        flag = f"--{key.replace('_', '-')}"
        add(flag, type=kind, metavar=metavar, help=f"{purpose} (default: {defaults[key]})")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def print_report(summary: "ReportSummary", console: Console) -> None:
    """The headline tables, the verdicts, the gaps, and where the files are."""
    for analysis in summary.analyses:
        _print_grid(analysis.table.grid(analysis.metrics), console)
        if analysis.selection:
            _print_grid(analysis.selection.grid(analysis.metrics), console)
        for standings in analysis.standings:
            console.print(Text.assemble((f"{standings.metric}: ", "bold"), standings.verdict))
    for gap in summary.gaps:
        console.print(Text(f"Gap: {gap}", "yellow"))
    for path in summary.kept:
        console.print(Text(f"A file that you edited is kept as {path}", "yellow"), soft_wrap=True)
    console.print(Text(f"\nReport: {summary.output / 'index.html'}"), soft_wrap=True)


def _print_grid(grid: "Grid", console: Console) -> None:
    table = Table(box=box.HORIZONTALS, pad_edge=False, padding=(0, 0, 0, 1))
    for name in grid.header:
        table.add_column(Text(name), overflow="fold")
    for group in grid.groups:
        for row in group:
            cells = (Text(c.plain.replace(" ± ", "±"), "bold" if c.bold else "") for c in row)
            table.add_row(*cells)
        table.add_section()
    console.print(table, Text(grid.caption + "\n", "dim"))
