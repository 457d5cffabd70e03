"""Plots of the metrics against each key of a sweep."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.pages.grid import plot_text
from halide_cli.pages.palette import MARKERS, MUTED, PALETTE
from halide_cli.pages.text import listed
from halide_cli.report import words
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row, data_name, describe, grouped, short_key, varying
from halide_cli.report.runs import in_order
from halide_cli.report.table import ScoreTable
from halide_cli.report.tuning import families
from halide_cli.trajectories import Array

_MOST_LINES = 8  # beyond this, a line stands for a method and averages its other settings
_PANELS_ACROSS = 4


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    # By the key's value, the scores of each setting that the point stands for. The value is None
    # for a method that lacks the key. [setting, source, metric]; sources are test and validation.
    points: dict[str | None, Array]


def swept_keys(comparison: Comparison) -> list[str]:
    """The keys with several values. An experiment's methods and seeds are no sweep."""
    keys = [key for rows in families(comparison) for key in varying([r.settings for r in rows])]
    runs = [run for row in comparison.rows for run in row.finished]
    if not comparison.experiments:
        keys += [
            key for key in ("method", "data", "seed") if any(key in r.record.swept for r in runs)
        ]
    return [
        key
        for key in dict.fromkeys(keys)
        if len({_coordinates(row).get(key) for row in _units(comparison, key)} - {None}) > 1
    ]


def sweep_lines(comparison: Comparison, key: str, students: str) -> list[Line]:
    """One line for each combination of the other keys, or for each method if those are too many."""
    units = _units(comparison, key)
    telling = varying([_coordinates(row) for row in units])
    others = [other for other in telling if other != key]
    lines = grouped(units, lambda row: _name(row, others))
    if len(lines) > _MOST_LINES or key in ("method", "data"):
        kept = [other for other in others if other in ("method", "data", "code", "run")]
        lines = grouped(units, lambda row: _name(row, kept))
    return [
        Line(
            name,
            {
                value: np.array([_means(row, students) for row in same])
                for value, same in grouped(rows, lambda row: _coordinates(row).get(key)).items()
            },
        )
        for name, rows in lines.items()
    ]


def sweep_plot(table: ScoreTable, key: str, metrics: Sequence[str]) -> Figure:
    lines = sweep_lines(table.comparison, key, table.students)
    values = list(dict.fromkeys(v for line in lines for v in line.points if v is not None))
    values = values if key == "method" else sorted(values, key=in_order)
    points = [scores for line in lines for scores in line.points.values()]
    validated = any(not np.isnan(scores[:, 1]).all() for scores in points)
    sources = ["Test", "Validation"] if validated else ["Test"]
    across = min(len(metrics), _PANELS_ACROSS)
    down = -(-len(metrics) // across) * len(sources)
    # Sizes are in inches. The panels fill the figure, and saving widens it to their labels.
    panel_width = max(1.85, 0.22 * len(values), 3.4 / across)
    tick_height = 0.06 * max(map(len, values)) if _crowded(values) else 0
    gap = 0.8 + tick_height
    width, height = across * (panel_width + 0.6) - 0.6, down * (1.35 + gap) - gap
    figure = Figure(figsize=(width, height))
    spacing: dict[str, Any] = {"left": 0, "right": 1, "bottom": 0, "top": 1}
    spacing |= {"wspace": 0.6 / panel_width, "hspace": gap / 1.35}
    slots = figure.add_gridspec(down, across, **spacing)
    for source, source_name in enumerate(sources):
        for place, metric in enumerate(metrics):
            axes = figure.add_subplot(slots[source * across * down // len(sources) + place])
            _draw(axes, lines, key, values, (source, METRICS.index(metric)))
            axes.set_title(f"{source_name}: {words.METRIC_NAMES[metric]}", size=9, y=1)

    notes = f"{table.context}. Mean over folds."
    if lower := [words.in_sentence(metric) for metric in metrics if metric in LOWER_IS_BETTER]:
        notes += f" Lower {listed(lower)} is better."
    if any(len(scores) > 1 for scores in points):
        notes += " Faint dots are single settings of the other keys; markers are their mean."
    if any(None in line.points for line in lines):
        notes += " A dashed line is a method without this key."
    wrapped = "\n".join(map(plot_text, textwrap.wrap(notes, round(width * 18))))
    figure.text(0, -(0.55 + tick_height) / height, wrapped, size=7.5, color=MUTED, va="top")
    if any(line.name for line in lines):
        names = [plot_text(line.name) for line in lines]
        figure.legend(
            [line for line in figure.axes[0].lines if line.get_gid()],
            names,
            loc="lower center",
            bbox_to_anchor=(0.5, 1 + 0.25 / height),
            ncols=max(1, int(width * 16) // (max(map(len, names)) + 8)),
            fontsize=8,
        )
    return figure


def _crowded(values: Sequence[str]) -> bool:
    return len(values) * (max(map(len, values)) + 1) > 28


def _draw(
    axes: Axes, lines: Sequence[Line], key: str, values: list[str], cell: tuple[int, int]
) -> None:
    """The values are evenly spaced, as grids are often geometric or hold words such as `auto`."""
    ordered = key != "seed" and all(in_order(value)[0] == 0 for value in values)
    for number, line in enumerate(lines):
        colour, marker = PALETTE[number % len(PALETTE)], MARKERS[number % len(MARKERS)]
        scores = {value: each[:, cell[0], cell[1]] for value, each in line.points.items()}
        if None in scores:
            axes.axhline(scores[None].mean(), color=colour, linestyle="--", lw=1, gid="series")
            continue
        shift = 0 if ordered else (number - (len(lines) - 1) / 2) * min(0.08, 0.5 / len(lines))
        places = np.arange(len(values)) + shift
        means = [scores[value].mean() if value in scores else np.nan for value in values]
        style = "-" if ordered else "none"
        axes.plot(places, means, color=colour, marker=marker, ms=4, linestyle=style, gid="series")
        for place, value in zip(places, values, strict=True):
            if value in scores and len(dots := scores[value]) > 1:
                axes.plot([place] * len(dots), dots, ".", color=colour, alpha=0.3, mew=0)
    axes.set_xticks(range(len(values)), [plot_text(value) for value in values])
    if _crowded(values):
        for label in axes.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.4, len(values) - 0.6), xlabel=plot_text(short_key(key)))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.locator_params(axis="y", nbins=5)
    axes.tick_params(labelsize=8)
    axes.grid(axis="y")


def _units(comparison: Comparison, key: str) -> list[Row]:
    rows = [row for row in comparison.rows if row.finished]
    return [seed for row in rows for seed in _single_seeds(row)] if key == "seed" else rows


def _single_seeds(row: Row) -> Iterator[Row]:
    for run in row.finished:
        settings = {**row.settings, "seed": str(run.record.seed)}
        yield replace(row, settings=settings, runs=dict.fromkeys(row.runs, (run,)))


def _coordinates(row: Row) -> dict[str, str]:
    return {"method": row.label, "data": data_name(row.data), **row.settings}


def _name(row: Row, keys: Sequence[str]) -> str:
    own = {key: value for key, value in _coordinates(row).items() if key in keys}
    return ", ".join([*(own.pop(key) for key in ("method", "data") if key in own), *describe(own)])


def _means(row: Row, students: str) -> Array:
    """Over the folds that have a score. [source, metric]"""
    scores = np.array([row.scores(students), row.scores(students, validation=True)])
    return np.ma.masked_invalid(scores).mean(axis=1).filled(np.nan)
