"""The confusion matrix and the calibration plot."""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from halide_cli.pages.grid import plot_text
from halide_cli.pages.style import INK, MARKERS, MUTED, PALETTE, RULE
from halide_cli.pages.text import shortened
from halide_cli.report.rows import Row
from halide_cli.report.tallies import Tallies
from halide_cli.trajectories import Array

_MOST_IN_MATRIX = 10
_MOST_PANELS = 4
_FEWEST_IN_BIN = 10  # decisions
# In inches. The axes fill a figure, and saving widens it to their labels.
_CELL = 0.5
_PANEL = 1.6
_GAP = 0.25


def commonest(taken: Array, most: int) -> Array:
    """The indices of the actions that were taken most, in their own order."""
    return np.sort(np.argsort(-taken, kind="stable")[:most])


def action_figures(
    tallies: Tallies, rows: Sequence[Row], context: str
) -> Iterator[tuple[str, Figure, str]]:
    """Each figure's name, the figure, and what a screen reader says in its place."""
    matrix = confusion_figure(tallies, rows[0], context)
    yield "confusion", matrix, f"Confusion matrix of {rows[0].name}"
    curves = calibration_figure(tallies, rows, context)
    yield "calibration", curves, "Predicted probability against the share taken, for each action"


def confusion_figure(tallies: Tallies, row: Row, context: str) -> Figure:
    confusion = tallies.confusion(row)
    taken = confusion.sum(axis=1)
    shown = commonest(taken, _MOST_IN_MATRIX)
    shares = confusion[np.ix_(shown, shown)] / np.maximum(taken[shown, None], 1)
    names = [plot_text(shortened(tallies.actions[action], 28)) for action in shown]
    size = _CELL * max(len(shown), 4)
    figure = Figure(figsize=(size, size * 0.7))
    axes = figure.add_axes((0, 0, 1, 1), xlabel="Predicted", ylabel="Taken (decisions)")
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    middles = np.arange(len(shown)) + 0.5
    axes.set_xticks(middles, names, rotation=35, ha="right", rotation_mode="anchor")
    counts = (f"{name} ({count:,.0f})" for name, count in zip(names, taken[shown], strict=True))
    axes.set_yticks(middles, list(counts))
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.set_title(plot_text(shortened(row.name, 60)), y=1)
    for (line, column), share in np.ndenumerate(shares):
        if taken[shown[line]]:
            style = {"ha": "center", "va": "center", "color": "white" if share > 0.6 else INK}
            axes.text(column + 0.5, line + 0.5, f"{share:.0%}", style, size=8, in_layout=False)
    notes = f"{context}. Of the times that an action was taken, how often each was predicted."
    if len(shown) < len(taken):
        notes += f" Only the {len(shown)} commonest actions are shown."
    _footnote(figure, notes)
    return figure


def calibration_figure(tallies: Tallies, rows: Sequence[Row], context: str) -> Figure:
    taken = tallies.confusion(rows[0]).sum(axis=1)
    shown = commonest(taken, _MOST_PANELS)
    width = len(shown) * (_PANEL + _GAP) - _GAP
    figure = Figure(figsize=(width, _PANEL))
    sums = [tallies.calibration(row) for row in rows]
    for place, action in enumerate(shown):
        axes = figure.add_axes((place * (_PANEL + _GAP) / width, 0, _PANEL / width, 1))
        axes.plot([0, 1], [0, 1], color=RULE, lw=1)
        for (decisions, *totals), colour, marker in zip(sums, PALETTE, MARKERS, strict=False):
            kept = decisions[action] >= _FEWEST_IN_BIN
            points = (total[action, kept] / decisions[action, kept] for total in totals)
            axes.plot(*points, color=colour, marker=marker, ms=3.5, lw=1.2, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set_yticks([0, 0.5, 1], ["", "", ""] if place else ["0", "0.5", "1"])
        axes.set_title(plot_text(shortened(tallies.actions[action], 22)), size=9, y=1)
    figure.axes[0].set(xlabel="Predicted probability", ylabel="Share taken")
    figure.legend(
        figure.axes[0].lines[1:],
        [plot_text(shortened(row.name, 60)) for row in rows],
        loc="lower left",
        bbox_to_anchor=(0, 1.16),
        borderaxespad=0,
        ncols=len(rows),
        fontsize=8,
    )
    notes = (
        f"{context}. A point is a tenth of the range with {_FEWEST_IN_BIN} decisions or more. "
        "Below the diagonal, the action was taken less often than predicted."
    )
    if len(shown) < len(taken):
        notes += f" Only the {len(shown)} commonest actions are shown."
    _footnote(figure, notes)
    return figure


def _footnote(figure: Figure, notes: str) -> None:
    """Under all else, and no wider."""
    box = figure.get_tightbbox()
    lines = map(plot_text, textwrap.wrap(notes, round(max(box.width, 4) * 17)))
    left, top = box.x0 / figure.get_figwidth(), (box.y0 - 0.08) / figure.get_figheight()
    figure.text(left, top, "\n".join(lines), size=7.5, color=MUTED, va="top")
