"""The calibration plot."""

from collections.abc import Mapping, Sequence

import numpy as np

from halide_cli.pages.palette import MUTED, RULE
from halide_cli.pages.sketch import WIDEST, Label, Sketch, Stroke
from halide_cli.pages.sketch_parts import (
    LINE,
    colour_of,
    draw_legend,
    fitted,
    marker,
    with_footnote,
)
from halide_cli.stats.calibration import Calibration
from halide_cli.trajectories import Array

DESCRIPTION = "Predicted probability against the share taken, for each action"
_FEWEST_IN_BIN = 10  # decisions
_ACROSS = 3
_LEFT, _PANEL, _GAP, _ROW = 22.0, 82, 13, 114  # points


def commonest(taken: Array, most: int) -> Array:
    """The indices of the actions that were taken most, in their own order.

    >>> commonest(np.array([5, 1, 9]), 2).tolist()
    [0, 2]
    """
    return np.sort(np.argsort(-taken, kind="stable")[:most])


def calibration_plot(
    models: Mapping[str, Calibration], actions: Sequence[str], context: str, most: int = 6
) -> Sketch:
    """A panel for each of the `most` commonest actions, with a curve for each named model.

    >>> model = Calibration.of(np.array([0, 1]), np.array([[0.75, 0.25]] * 2))
    >>> plot = calibration_plot({"edm": model}, ["try", "hint"], "Test students")
    >>> "mean gap 0.250" in [label.text for label in plot.labels]
    True
    """
    first = next(iter(models.values()))
    shown, sketch = commonest(first.taken.sum(axis=1), most), Sketch(WIDEST, 0)
    top = draw_legend(sketch, list(models)) + LINE + 4
    sketch.labels.append(Label("Share taken", 2, top, colour=MUTED))
    for place, action in enumerate(shown):
        line, column = divmod(place, _ACROSS)
        left, bottom = _LEFT + column * (_PANEL + _GAP), top + 20 + _PANEL + line * _ROW
        corners = [(left, bottom - _PANEL), (left, bottom), (left + _PANEL, bottom)]
        diagonal = [(left, bottom), (left + _PANEL, bottom - _PANEL)]
        sketch.strokes.extend([Stroke(diagonal, RULE, 1), Stroke(corners, MUTED, 0.7)])
        sketch.labels.append(Label(fitted(actions[action], _PANEL + 4), left, bottom - _PANEL - 6))
        for share in (0, 0.5, 1):
            sketch.labels.append(Label(f"{share:g}", left + share * _PANEL, bottom + 11, "center"))
            if not column:
                y = bottom + 3 - share * _PANEL
                sketch.labels.append(Label(f"{share:g}", left - 4, y, "right"))
        for series, model in enumerate(models.values()):
            curve = zip(*model.curve(action, _FEWEST_IN_BIN), strict=True)
            points = [(left + _PANEL * x, bottom - _PANEL * y) for x, y in curve]
            sketch.strokes.extend([Stroke(points, colour_of(series), 1.2)] * (len(points) > 1))
            sketch.strokes.extend(marker(series, *point) for point in points)
        if len(models) == 1:
            gap = f"mean gap {first.error(action):.3f}"
            sketch.labels.append(Label(gap, left + 3, bottom - _PANEL + 8, colour=MUTED))
    sketch.labels.append(Label("Predicted probability", _LEFT, bottom + 24, colour=MUTED))
    notes = (
        f"{context}. A point is a tenth of the range with {_FEWEST_IN_BIN} decisions or more. "
        "Below the diagonal, the action was taken less often than predicted."
    )
    if len(shown) < len(actions):
        notes += f" Only the {len(shown)} commonest actions are shown."
    return with_footnote(sketch, bottom + 30, notes)
