"""The plot of a sweep's scores against one key, with their spread over folds."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from halide_cli.data.findings import counted
from halide_cli.evaluation.metrics import METRICS
from halide_cli.pages.palette import MUTED, RULE
from halide_cli.pages.sketch import WIDEST, Label, Sketch, Stroke, disc, ticks, width_of
from halide_cli.pages.sketch_parts import colour_of, draw_legend, marker, with_footnote
from halide_cli.pages.text import one_line, sentences
from halide_cli.report import words
from halide_cli.report.rows import short_key
from halide_cli.report.runs import in_order
from halide_cli.report.sweeps import Line, sweep_lines
from halide_cli.report.table import ScoreTable
from halide_cli.trajectories import Array

# In points.
_LEFT, _GAP, _PANEL, _ROW = 38, 10, 62, 102
_SOURCES = ("Validation", "Test")


class Point(NamedTuple):
    line: int
    value: str | None
    mean: float
    spread: float  # the standard deviation over folds; 0 with one fold
    settings: Array  # the mean of each setting of the other keys that it stands for


def points_of(lines: Sequence[Line], source: int, metric: str) -> Iterator[Point]:
    for index, line in enumerate(lines):
        for value, scores in line.points.items():
            own = np.ma.masked_invalid(scores[:, source, :, METRICS.index(metric)])
            if len(folds := own.mean(axis=0).compressed()):
                spread = folds.std(ddof=1) if len(folds) > 1 else 0
                yield Point(index, value, folds.mean(), spread, own.mean(axis=1).compressed())


def sweep_plot(table: ScoreTable, key: str, metrics: Sequence[str]) -> Sketch:
    """A row of panels for each metric. Values are evenly spaced, as grids are often geometric."""
    lines = sweep_lines(table.comparison, key, table.students)
    values = list(dict.fromkeys(v for line in lines for v in line.points if v is not None))
    values = values if key == "method" else sorted(values, key=in_order)
    ordered = key != "seed" and all(in_order(value)[0] == 0 for value in values)
    panels = {(s, m): list(points_of(lines, s, m)) for s in range(2) for m in metrics}
    sources = [0, 1] if any(panels[0, metric] for metric in metrics) else [1]
    width = (WIDEST - _LEFT) / len(sources) - _GAP
    slot, longest = width / len(values), max(map(width_of, values)) + 4
    numbered = not ordered and longest > slot
    shown = [str(n) for n in range(1, len(values) + 1)] if numbered else values
    every = int((max(map(width_of, shown)) + 4) // slot) + 1

    sketch = Sketch(WIDEST, 0)
    y = draw_legend(sketch, [line.name for line in lines])
    for metric in metrics:
        top, y = y + 24, y + _ROW
        sketch.labels.append(Label(words.with_direction(metric), 2, top - 11))
        both = [point for source in sources for point in panels[source, metric]]
        height = _draw_scale(sketch, both, top)
        for column, source in enumerate(sources):
            left, bottom = _LEFT + column * (width + _GAP), top + _PANEL
            places = {value: left + slot * (n + 0.5) for n, value in enumerate(values)}
            sketch.labels.append(
                Label(_SOURCES[source], left + width, top - 2, "right", colour=MUTED)
            )
            sketch.strokes.append(Stroke([(left, bottom), (left + width, bottom)], MUTED, 0.7))
            for x, name in list(zip(places.values(), shown, strict=True))[::every]:
                sketch.labels.append(Label(one_line(name), x, bottom + 11, "center"))
            for index in range(len(lines)):
                own = [point for point in panels[source, metric] if point.line == index]
                shift = (index - (len(lines) - 1) / 2) * min(5, 0.7 * slot / len(lines))
                moved = {value: x + shift for value, x in places.items()}
                sketch.strokes.extend(_series(own, moved, height, joined=ordered))
    sketch.labels.append(Label(one_line(short_key(key)), (_LEFT + WIDEST) / 2, y + 8, "center"))

    points, n_folds = [p for each in panels.values() for p in each], len(table.comparison.folds)
    notes = sentences(
        numbered and "; ".join(map(": ".join, zip(shown, values, strict=True))) + ".",
        f"{table.context}.",
        n_folds > 1 and f"Bars: ± the standard deviation over {counted(n_folds, 'fold')}.",
        any(len(point.settings) > 1 for point in points)
        and "Small dots are single settings of the other keys; markers are their mean.",
        any(point.value is None for point in points) and "Dashed: a method without this key.",
    )
    return with_footnote(sketch, y + 12, notes)


def _draw_scale(sketch: Sketch, points: Sequence[Point], top: float) -> Callable[[float], float]:
    """Draw a scale that holds `points`, and return how it places a score."""
    ends = [x for p in points for x in (p.mean - p.spread, p.mean + p.spread, *p.settings)] or [0]
    margin = max((max(ends) - min(ends)) / 12, 0.001)
    low, high = min(ends) - margin, max(ends) + margin

    def height(score: float) -> float:
        return top + _PANEL * (high - score) / (high - low)

    for tick, label in ticks(low, high, 5).items():
        y = height(tick)
        sketch.strokes.append(Stroke([(_LEFT, y), (WIDEST - _GAP, y)], RULE, 0.6))
        sketch.labels.append(Label(label, _LEFT - 4, y + 3, "right"))
    return height


def _series(
    points: Sequence[Point],
    places: dict[str, float],
    height: Callable[[float], float],
    *,
    joined: bool,
) -> Iterator[Stroke]:
    path, (first, *_, last) = [], places.values()
    for point in points:
        colour, y = colour_of(point.line), height(point.mean)
        if point.value is None:
            x = last + (last - first) / (len(places) - 1) / 3
            yield from (Stroke([(at, y), (at + 3, y)], colour, 1) for at in np.arange(first, x, 6))
        else:
            x = places[point.value]
            path.append((x, y))
        if point.spread:
            ends = (height(point.mean + sign * point.spread) for sign in (-1, 1))
            yield Stroke([(x, end) for end in ends], colour, 0.8)
        if len(point.settings) > 1:
            yield from (disc(x + 4, height(score), 0.9, colour, 8) for score in point.settings)
        yield marker(point.line, x, y)
    if joined and len(path) > 1:
        yield Stroke(sorted(path), colour, 1.2)
