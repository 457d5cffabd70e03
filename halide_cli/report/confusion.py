"""The confusion matrix."""

import numpy as np
from matplotlib.figure import Figure

from halide_cli.pages.calibration import commonest
from halide_cli.pages.grid import plot_text
from halide_cli.pages.palette import INK
from halide_cli.pages.style import footnote
from halide_cli.pages.text import shortened
from halide_cli.report.rows import Row
from halide_cli.report.tallies import Tallies

_MOST_IN_MATRIX = 10
_CELL = 0.5  # inches. The axes fill the figure, and saving widens it to their labels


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
    footnote(figure, notes)
    return figure
