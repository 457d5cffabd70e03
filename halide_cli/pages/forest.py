"""The forest plot: one row for each estimate, with its interval, around a line at 0."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from halide_cli.pages.palette import INK, MUTED, PALETTE, RULE
from halide_cli.pages.sketch import WIDEST, Label, Sketch, Stroke, disc, ticks, width_of
from halide_cli.pages.text import one_line, shortened

# By verdict: a colour, and the corners and the turn of a marker that survives a print in grey.
_UP, _DOWN, _OTHER = (PALETTE[0], 3, -90), (PALETTE[1], 3, 90), (MUTED, 24, 0)
_MARKS = {"better": _UP, "higher": _UP, "worse": _DOWN, "lower": _DOWN}
_TRUTH = "true value (simulated)"
_LONGEST_LABEL = 52
# In points.
_ROW, _BAND, _TOP, _BOTTOM, _MARGIN, _HALF_LETTER = 29, 14, 22, 40, 9, 3


class ForestRow(NamedTuple):
    name: str
    estimate: float  # NaN where there is none
    low: float
    high: float
    verdict: str
    truth: float = math.nan  # where a simulator knows it


def forest_plot(rows: Sequence[ForestRow], axis_title: str) -> Sketch:
    """For `Bundle.add_sketch`. Each name stands above its row, so a phone or a column has room.

    >>> plot = forest_plot([ForestRow("hints", 0.3, 0.1, 0.5, "better")], "Gain")
    >>> " ".join(label.text for label in plot.labels)
    '0.0 0.1 0.2 0.3 0.4 0.5 Gain hints better'
    """
    names = [
        shortened(one_line(row.name), _LONGEST_LABEL) + " (no estimate)" * math.isnan(row.estimate)
        for row in rows
    ]
    kinds = [row.verdict for row in rows if math.isfinite(row.estimate)]
    kinds += [_TRUTH for row in rows if math.isfinite(row.truth)]
    legend = {kind: width_of(kind) + 3 * _MARGIN for kind in sorted(set(kinds))}
    title = one_line(axis_title)
    longest = max(sum(legend.values()) - 2 * _MARGIN, *map(width_of, [*names, title]))
    bottom = _TOP + _ROW * len(rows)
    sketch = Sketch(max(WIDEST, longest + 2 * _MARGIN), bottom + _BOTTOM)
    middles = [_TOP + _ROW * (index + 1) - _BAND / 2 for index in range(len(rows))]
    numbers = [number for row in rows for number in (row.estimate, row.low, row.high, row.truth)]
    place = _draw_axis(sketch, [0, *filter(math.isfinite, numbers)], middles, bottom)
    sketch.labels.append(Label(title, sketch.width / 2, bottom + 30, "center"))
    for row, name, y in zip(rows, names, middles, strict=True):
        sketch.labels.append(Label(name, _MARGIN, y - _BAND / 2 - _HALF_LETTER))
        top = y + _BAND / 2 - _ROW
        sketch.strokes.append(Stroke([(_MARGIN, top), (sketch.width - _MARGIN, top)], RULE, 0.5))
        if math.isfinite(row.high - row.low):
            colour = _MARKS.get(row.verdict, _OTHER)[0]
            sketch.strokes.append(Stroke([(place(row.low), y), (place(row.high), y)], colour, 1.5))
        for kind, number in ((row.verdict, row.estimate), (_TRUTH, row.truth)):
            if math.isfinite(number):
                sketch.strokes.extend(_marker(kind, place(number), y))
    x = sketch.width - sum(legend.values()) + 2 * _MARGIN
    for kind, width in legend.items():
        sketch.strokes.extend(_marker(kind, x - _MARGIN, _TOP / 2))
        sketch.labels.append(Label(kind, x, _TOP / 2 + _HALF_LETTER))
        x += width
    return sketch


def _draw_axis(
    sketch: Sketch, numbers: Sequence[float], middles: Sequence[float], bottom: float
) -> Callable[[float], float]:
    """Draw an axis that holds `numbers`, and return how it places one."""
    span = max(numbers) - min(numbers) or 1
    low, high = min(numbers) - span / 20, min(numbers) + span * 1.05
    left, right = 2 * _MARGIN, sketch.width - 2 * _MARGIN

    def place(number: float) -> float:
        return left + (right - left) * (number - low) / (high - low)

    for tick, label in ticks(low, high, 7.7).items():
        x = place(tick)
        for y in middles:  # in pieces, which pass between the names
            ends = [(x, y - _BAND / 2), (x, y + _BAND / 2)]
            sketch.strokes.append(Stroke(ends, RULE if tick else INK, 0.7))
        sketch.labels.append(Label(label, x, bottom + 14, "center"))
    sketch.strokes.append(Stroke([(_MARGIN, bottom), (right + _MARGIN, bottom)], MUTED, 0.7))
    return place


def _marker(kind: str, x: float, y: float) -> list[Stroke]:
    if kind == _TRUTH:
        return [Stroke([(x - 3, y - rise), (x + 3, y + rise)], INK, 1) for rise in (3, -3)]
    colour, corners, turn = _MARKS.get(kind, _OTHER)
    return [disc(x, y, 4.6 if corners == 3 else 3.4, colour, corners, turn)]
