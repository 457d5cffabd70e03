"""The papers' layout of a table: Data, Method, then the numbers."""

import itertools
from collections.abc import Callable, Sequence

from halide_cli.pages.grid import Cell, Grid, to_markdown
from halide_cli.report.results import Comparison
from halide_cli.report.rows import data_name

__all__ = ["groups_of", "row_grid", "to_markdown"]  # the manual imports to_markdown from here


def groups_of(comparison: Comparison) -> list[list[int]]:
    """Neighbouring rows with the same group and data, as indices."""
    rows = comparison.rows
    stretches = itertools.groupby(range(len(rows)), lambda i: (rows[i].group, rows[i].data))
    return [list(stretch) for _, stretch in stretches]


def row_grid(
    comparison: Comparison,
    caption: str,
    header: Sequence[str],
    cells: Callable[[int], list[Cell]],
    notes: str = "",
) -> Grid:
    """A grid in the papers' layout: Data, Method, and then the `cells` of each row's index."""
    rows = comparison.rows
    groups = [
        [
            [Cell(data_name(rows[i].data) if i == group[0] else ""), Cell(rows[i].title), *cells(i)]
            for i in group
        ]
        for group in groups_of(comparison)
    ]
    return Grid(caption, ["Data", "Method", *header], groups, n_text=2, notes=notes)
