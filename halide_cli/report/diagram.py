"""The critical difference diagram."""

from collections.abc import Sequence

import numpy as np

from halide_cli.pages.palette import INK, MUTED, PALETTE
from halide_cli.pages.sketch import Label, Sketch, Stroke, disc, width_of, wrapped
from halide_cli.report import words
from halide_cli.report.ranks import FoldRanks

# In points. It is drawn at the size of a paper's column, so its labels are printed as they are.
_WIDTH, _AXIS_Y, _LONGEST_NAME = 236, 34, 124
_LINE, _BAR, _NOTE = 10, 6.5, 9.5  # from one line of a name, bar or line of notes to the next
_MARGIN = 8
_SIZE, _SMALL = 8, 7.5


def difference_diagram(ranked: FoldRanks) -> Sketch:
    """Mean ranks on one axis, best first. A bar joins rows that the test cannot tell apart."""
    test, n_rows = ranked.test, len(ranked.names)
    names = [wrapped(name, _LONGEST_NAME, _SIZE) for name in ranked.names]
    name_end = 2 + max(width_of(line, _SIZE) for name in names for line in name)
    rank_end = name_end + 4 + width_of(f"{n_rows:.2f}", _SMALL)
    left, right = rank_end + _MARGIN, _WIDTH - _MARGIN
    places = left + (right - left) * (test.mean_ranks - 1) / (n_rows - 1)  # [row]
    links = [places[rows].tolist() for rows in _unconfirmed(ranked)]
    joins, y = _joins([places[bar].tolist() for bar in test.bars], links)

    strokes, labels = [], []
    for row in test.order:
        elbow = [(places[row], _AXIS_Y), (places[row], y + 4), (rank_end + 3, y + 4)]
        strokes += [Stroke(elbow, INK, 0.6), disc(places[row], _AXIS_Y, 2, INK)]
        labels.append(Label(f"{test.mean_ranks[row]:.2f}", rank_end, y + 7, "right", _SMALL, MUTED))
        for line in names[row]:
            labels.append(Label(line, name_end, y + 7, "right", _SIZE))
            y += _LINE
        y += 2
    strokes += [*joins, Stroke([(left, _AXIS_Y), (right, _AXIS_Y)], INK, 0.7)]
    step = next((n for n in (1, 2, 5, 10, 20, 50) if 15 * n_rows <= n * (right - left)), n_rows)
    for rank in range(1, n_rows + 1, step):
        x = left + (right - left) * (rank - 1) / (n_rows - 1)
        strokes.append(Stroke([(x, _AXIS_Y), (x, _AXIS_Y - 4)], INK, 0.7))
        labels.append(Label(str(rank), x, _AXIS_Y - 7, "center", _SIZE))
    title = f"Mean rank by {words.in_sentence(ranked.metric)} (1 is best)"
    labels.append(Label(title, _WIDTH / 2, 12, "center"))
    for line in wrapped(" ".join(_notes(ranked)), _WIDTH - _MARGIN, _SMALL):
        y += _NOTE
        labels.append(Label(line, 2, y + 4, size=_SMALL, colour=MUTED))
    return Sketch(_WIDTH, y + 9, strokes, labels)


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
