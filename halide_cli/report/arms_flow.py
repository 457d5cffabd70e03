"""The flow diagram of a trial, after CONSORT: who was drawn, who left, and who was analysed."""

from collections.abc import Sequence

import pandas as pd

from halide_cli.data.findings import counted
from halide_cli.pages.palette import MUTED
from halide_cli.pages.sketch import Label, Sketch, Stroke, disc, width_of
from halide_cli.pages.text import one_line, shortened

_LINE, _PADDING, _GAP = 13, 8, 22  # in points
_LONGEST_NAME = 24


def flow_diagram(flow: pd.DataFrame, everyone: Sequence[str]) -> Sketch:
    """`flow` is as `ArmComparison.flow`, and the lines `everyone` say who was drawn."""
    clustered = flow["clusters"].notna().any()
    columns = [
        [
            [
                shortened(one_line(arm["arm"]), _LONGEST_NAME),
                counted(arm["drawn"], "student"),
                *[counted(arm["clusters"] or 0, "cluster")] * int(clustered),
            ],
            ["No outcome:", f"{arm['left']:,} ({arm['left'] / arm['drawn']:.1%})"],
            ["With outcome:", f"{arm['graded']:,}"],
        ]
        for arm in flow.to_dict("records")
    ]
    width = max(width_of(line) for column in columns for box in column for line in box)
    width += 2 * _PADDING
    top_width = max(map(width_of, everyone)) + 2 * _PADDING
    whole = max(len(columns) * (width + _GAP), top_width + _GAP)
    height = sum(_height(box) + _GAP for box in [everyone, *columns[0]]) + _GAP / 2
    sketch = Sketch(whole, height)
    fork = _box(sketch, everyone, whole / 2, _GAP / 2, top_width) + _GAP / 2
    centres = [whole * (place + 0.5) / len(columns) for place in range(len(columns))]
    for line in ([(whole / 2, fork - _GAP / 2), (whole / 2, fork)], [(x, fork) for x in centres]):
        sketch.strokes.append(Stroke(line, MUTED, 0.8))
    for x, column in zip(centres, columns, strict=True):
        y = fork
        for lines in column:
            top = y + _GAP * 0.8
            sketch.strokes.append(Stroke([(x, y), (x, top - 3)], MUTED, 0.8))
            sketch.strokes.append(disc(x, top - 3.5, 3.5, MUTED, 3, 90))
            y = _box(sketch, lines, x, top, width)
    return sketch


def _height(lines: Sequence[str]) -> float:
    return _LINE * len(lines) + _PADDING


def _box(sketch: Sketch, lines: Sequence[str], x: float, top: float, width: float) -> float:
    """Draw it around `x`, and give its bottom."""
    left, right, bottom = x - width / 2, x + width / 2, top + _height(lines)
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    sketch.strokes.append(Stroke(corners, MUTED, 0.8))
    for number, line in enumerate(lines, start=1):
        sketch.labels.append(Label(line, x, top + _LINE * number + 1, "center"))
    return bottom
