"""The calibration plot."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from halide_cli.pages.grid import plot_text
from halide_cli.pages.palette import MARKERS, MUTED, PALETTE, RULE
from halide_cli.pages.style import footnote
from halide_cli.pages.text import shortened
from halide_cli.stats.calibration import Calibration
from halide_cli.trajectories import Array

DESCRIPTION = "Predicted probability against the share taken, for each action"
_FEWEST_IN_BIN = 10  # decisions
_ACROSS = 4
# In inches. The panels fill the figure, and saving widens it to their labels.
_PANEL, _GAP, _ROW_GAP = 1.6, 0.25, 0.6


def commonest(taken: Array, most: int) -> Array:
    """The indices of the actions that were taken most, in their own order.

    >>> commonest(np.array([5, 1, 9]), 2).tolist()
    [0, 2]
    """
    return np.sort(np.argsort(-taken, kind="stable")[:most])


def calibration_figure(
    models: Mapping[str, Calibration], actions: Sequence[str], context: str, most: int = _ACROSS
) -> Figure:
    """A panel for each of the `most` commonest actions, with a curve for each named model."""
    first = next(iter(models.values()))
    shown = commonest(first.taken.sum(axis=1), most)
    across, down = min(len(shown), _ACROSS), -(-len(shown) // _ACROSS)
    width, height = across * (_PANEL + _GAP) - _GAP, down * (_PANEL + _ROW_GAP) - _ROW_GAP
    figure = Figure(figsize=(width, height))
    for place, action in enumerate(shown):
        line, column = divmod(place, _ACROSS)
        left, bottom = column * (_PANEL + _GAP), (down - 1 - line) * (_PANEL + _ROW_GAP)
        axes = figure.add_axes((left / width, bottom / height, _PANEL / width, _PANEL / height))
        axes.plot([0, 1], [0, 1], color=RULE, lw=1)
        for model, colour, marker in zip(models.values(), PALETTE, MARKERS, strict=False):
            points = model.curve(action, _FEWEST_IN_BIN)
            axes.plot(*points, color=colour, marker=marker, ms=3.5, lw=1.2, clip_on=False)
        if len(models) == 1:
            axes.text(0.04, 0.91, f"mean gap {first.error(action):.3f}", color=MUTED, size=8)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set_yticks([0, 0.5, 1], ["", "", ""] if column else ["0", "0.5", "1"])
        axes.set_title(plot_text(shortened(actions[action], 22)), size=9, y=1)
    figure.axes[(down - 1) * _ACROSS].set(xlabel="Predicted probability", ylabel="Share taken")
    figure.legend(
        figure.axes[0].lines[1:],
        [plot_text(shortened(name, 60)) for name in models],
        loc="lower left",
        bbox_to_anchor=(0, 1 + 0.26 / height),
        borderaxespad=0,
        ncols=len(models),
        fontsize=8,
    )
    notes = (
        f"{context}. A point is a tenth of the range with {_FEWEST_IN_BIN} decisions or more. "
        "Below the diagonal, the action was taken less often than predicted."
    )
    if len(shown) < len(actions):
        notes += f" Only the {len(shown)} commonest actions are shown."
    footnote(figure, notes)
    return figure
