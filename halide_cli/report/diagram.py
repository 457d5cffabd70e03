"""The critical difference diagram."""

import textwrap
from collections.abc import Sequence

import numpy as np

from halide_cli.pages.palette import INK, MUTED, PALETTE
from halide_cli.pages.sketch import Label, Sketch, Stroke, disc, width_of
from halide_cli.pages.text import one_line
from halide_cli.report import words
from halide_cli.report.ranks import FoldRanks

# In points.
_AXIS_WIDTH, _AXIS_Y = 260, 42
_LINE, _BAR, _NOTE = 14.4, 6.5, 11  # from one method, bar or line of notes to the next
_REACH = 9  # of a method's line beyond the end of the axis
_MARGIN = 8
_SMALL = 7.5


def difference_diagram(ranked: FoldRanks) -> Sketch:
    """Mean ranks on one axis, best first. A bar joins rows that the test cannot tell apart."""
    test, n_rows = ranked.test, len(ranked.names)
    names, n_left = list(map(one_line, ranked.names)), (n_rows + 1) // 2
    name_offset = _REACH + 9 + width_of(f"{n_rows:.2f}", _SMALL)
    notes = [line for note in _notes(ranked) for line in textwrap.wrap(note, 90)]
    overhang = (max(width_of(line, _SMALL) for line in notes) - _AXIS_WIDTH) / 2
    left, right = (
        _MARGIN + max(overhang, name_offset + max(width_of(names[row]) for row in side))
        for side in (test.order[:n_left], test.order[n_left:])
    )
    places = left + _AXIS_WIDTH * (test.mean_ranks - 1) / (n_rows - 1)  # [row]
    links = [places[rows].tolist() for rows in _unconfirmed(ranked)]
    joins, depth = _joins([places[bar].tolist() for bar in test.bars], links)
    first_note = depth + _LINE * n_left + 14
    sketch = Sketch(left + _AXIS_WIDTH + right, first_note + _NOTE * len(notes))

    for turn, row in enumerate(test.order):
        outwards, end = (-1, left) if turn < n_left else (1, left + _AXIS_WIDTH)
        x, y = places[row], depth + _LINE * (0.5 + min(turn, n_rows - 1 - turn))
        elbow = [(x, _AXIS_Y), (x, y), (end + outwards * _REACH, y)]
        sketch.strokes.extend([Stroke(elbow, INK, 0.7), disc(x, _AXIS_Y, 2.2, INK)])
        rank = Label(f"{test.mean_ranks[row]:.2f}", _REACH + 4, y + 3, size=_SMALL, colour=MUTED)
        for label in (rank, Label(names[row], name_offset, y + 3)):
            x = end + outwards * label.x
            sketch.labels.append(label._replace(x=x, align="right" if turn < n_left else "left"))
    sketch.strokes.extend(joins)
    _draw_axis(sketch, left, ranked)
    for number, line in enumerate(notes):
        y = first_note + _NOTE * number
        sketch.labels.append(Label(line, left + _AXIS_WIDTH / 2, y, "center", _SMALL, MUTED))
    return sketch


def _draw_axis(sketch: Sketch, left: float, ranked: FoldRanks) -> None:
    n_rows = len(ranked.names)
    step = next((step for step in (1, 2, 5, 10, 20, 50) if n_rows <= 12 * step), n_rows)
    sketch.strokes.append(Stroke([(left, _AXIS_Y), (left + _AXIS_WIDTH, _AXIS_Y)], INK, 0.7))
    for rank in sorted({1, *range(step, n_rows + 1, step)}):
        x = left + _AXIS_WIDTH * (rank - 1) / (n_rows - 1)
        sketch.strokes.append(Stroke([(x, _AXIS_Y), (x, _AXIS_Y - 4)], INK, 0.7))
        sketch.labels.append(Label(str(rank), x, _AXIS_Y - 8, "center"))
    title = f"Mean rank by {words.METRIC_NAMES[ranked.metric]} (1 is best)"
    sketch.labels.append(Label(title, left + _AXIS_WIDTH / 2, _AXIS_Y - 25, "center", 10))


def _joins(bars: list[list[float]], links: list[list[float]]) -> tuple[list[Stroke], float]:
    """Bars and then dotted links, each through the given places, and the height below them."""
    strokes, top = [], _AXIS_Y + 10.0
    levels = _levels(bars)
    for level, bar in zip(levels, bars, strict=True):
        y = top + _BAR * level
        strokes.append(Stroke([(bar[0] - 2, y), (bar[-1] + 2, y)], PALETTE[0], 3))
    top += _BAR * len(set(levels))
    levels = _levels(links)
    for level, (first, *others) in zip(levels, links, strict=True):
        y = top + _BAR * level
        dots = np.arange(first, others[-1] - 1, 3)
        strokes += [Stroke([(x, y), (x + 1.2, y)], PALETTE[1], 1.2) for x in dots]
        strokes += [disc(x, y, 2.6, PALETTE[1]) for x in (first, *others)]
        strokes += [disc(x, y, 1.6, "#ffffff") for x in others]
    return strokes, top + _BAR * len(set(levels))


def _levels(spans: Sequence[Sequence[float]]) -> list[int]:
    """For each span, from left to right, the first level where it touches no other."""
    ends: dict[int, float] = {}
    levels = []
    for span in spans:
        free = (level for level, end in ends.items() if end + _MARGIN < span[0])
        levels.append(next(free, len(ends)))
        ends[levels[-1]] = span[-1]
    return levels


def _unconfirmed(ranked: FoldRanks) -> list[list[int]]:
    """A row, then the worse rows that only the rank test parts from it."""
    order = ranked.test.order
    links = (
        [row, *(other for other in order[place:] if ranked.unconfirmed[row, other])]
        for place, row in enumerate(order)
    )
    return [link for link in links if len(link) > 1]


def _notes(ranked: FoldRanks) -> list[str]:
    notes = [f"{ranked.table.context}.", ranked.method]
    if ranked.test.bars:
        notes.append("A bar joins methods that this test does not part.")
    if ranked.unconfirmed.any():
        name = "Conover's test" if ranked.test.test == "conover" else "the sign test"
        notes.append(
            f"A dotted line joins a method (full dot) to those (rings) that only {name} parts "
            "from it: a corrected t-test does not."
        )
    if n_absent := len(ranked.table.comparison.rows) - len(ranked.rows):
        notes.append(f"Rows left out for missing scores: {n_absent}.")
    return notes
