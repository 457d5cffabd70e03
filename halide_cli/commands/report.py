"""halide report: tables, diagrams and tests from finished runs. It never fits."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from halide_cli.errors import InputError
from halide_cli.settings import read_preset

if TYPE_CHECKING:
    from halide_cli.pages.grid import Grid
    from halide_cli.report.build import ReportSummary


def main() -> None:
    options = vars(_parser().parse_intermixed_args())
    folders, output = options.pop("folders"), options.pop("output")
    if output is None and len({folder.resolve() for folder in folders}) > 1:
        raise InputError("Several folders make one report. Say where it goes with --output DIR.")
    if "grades" in options and "by" not in options:
        raise InputError("--grades only serves --by. Name the column too, as in --by section.")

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
    add("--by", metavar="COLUMN", help="also score groups of students, by a column of the grades")
    add(
        "--grades",
        type=_path,
        metavar="FILE",
        help="the grade sheet with that column (default: the runs' own)",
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
    """The verdicts, the headline tables with their warnings, the gaps, and where the files are."""
    from halide_cli.pages import document

    for analysis, chapter in zip(summary.analyses, summary.chapters, strict=True):
        console.print(Text(f"\n{chapter.title}", "dim"))
        for block in (
            *(text for text in chapter.opening if text.tone == "verdict"),
            *chapter.printed,
        ):
            if isinstance(block, document.Grid):
                print_grid(block, console)
            elif isinstance(block, document.Command):
                console.print(Text(f"  {block.text}\n", "bold"), soft_wrap=True)
            elif isinstance(block, document.Text):
                console.print(Text(block.text, "bold" if block.tone == "verdict" else ""))
                _print_items(block.items, console)
        for warning in analysis.comparison.warnings:
            console.print(Text(f"warning: {warning}", "yellow"), soft_wrap=True)
    for gap in summary.gaps:
        console.print(Text(f"Gap: {gap}", "yellow"))
    for path in summary.kept:
        console.print(Text(f"A file that you edited is kept as {path}", "yellow"), soft_wrap=True)
    if summary.narrowed:
        console.print(Text(summary.narrowed, "yellow"), soft_wrap=True)
    console.print(Text(f"\nReport: {summary.output / 'index.html'}"), soft_wrap=True)


def _print_items(items: Sequence[str], console: Console) -> None:
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(overflow="fold")
    for item in items:
        table.add_row("-", Text(item))
    console.print(table)


def print_grid(grid: "Grid", console: Console) -> None:
    table = Table(box=box.HORIZONTALS, pad_edge=False, padding=(0, 0, 0, 1))
    for name in grid.header:
        table.add_column(Text(name), overflow="fold")
    for group in grid.groups:
        for row in group:
            cells = (Text(c.plain.replace(" ± ", "±"), "bold" if c.bold else "") for c in row)
            table.add_row(*cells)
        table.add_section()
    console.print(table, Text(grid.caption + "\n", "dim"))
