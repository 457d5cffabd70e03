"""The critical difference diagram."""

import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from halide_cli.pages.grid import plot_text
from halide_cli.pages.palette import INK, MUTED, PALETTE
from halide_cli.report import words
from halide_cli.report.ranks import FoldRanks

# In inches, which are also the vertical unit of the axes.
_AXIS_WIDTH = 3.6
_LINE = 0.2
_BAR = 0.085
_REACH = 0.12  # of a method's line beyond the end of the axis
_DOTTED: dict[str, Any] = {"color": PALETTE[1], "lw": 1.1, "markersize": 4, "clip_on": False}


def difference_diagram(ranked: FoldRanks) -> Figure:
    """Mean ranks on one axis, best first. A bar joins rows that the test cannot tell apart."""
    test = ranked.test
    ranks, order, n_rows = test.mean_ranks, test.order, len(ranked.names)
    n_left = (n_rows + 1) // 2
    bars = _stack([(ranks[bar[0]], ranks[bar[-1]]) for bar in test.bars], (n_rows - 1) / 25)
    n_levels = max((level + 1 for level, _, _ in bars), default=0)
    links = _unconfirmed(ranked)
    dotted = _stack([(link[0], link[-1]) for link in links], (n_rows - 1) / 25)
    n_dotted = max((level + 1 for level, _, _ in dotted), default=0)
    first_line = 0.24 + _BAR * (n_levels + n_dotted)
    depth = first_line + _LINE * (n_left - 1) + 0.2

    # The axes fill the figure, and saving widens it to whatever the labels need.
    figure = Figure(figsize=(_AXIS_WIDTH, depth))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(1, n_rows), ylim=(depth, 0), yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, color=INK)
    ticks = MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]).tick_values(1, n_rows)
    axes.set_xticks(sorted({1, *(int(tick) for tick in ticks if 1 < tick <= n_rows)}))
    axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, color=INK)
    title = f"Mean rank by {words.METRIC_NAMES[ranked.metric]} (1 is best)"
    axes.set_title(title, loc="center", pad=8)

    reach = _REACH * (n_rows - 1) / _AXIS_WIDTH
    for place, index in enumerate(order):
        left = place < n_left
        height = first_line + _LINE * (place if left else n_rows - 1 - place)
        end, rank = (1 - reach if left else n_rows + reach), ranks[index]
        axes.plot([rank, rank, end], [0, height, height], color=INK, lw=0.7, clip_on=False)
        axes.plot(rank, 0, "o", color=INK, markersize=3.5, clip_on=False)
        labels = (
            (f"{rank:.2f}", 4, MUTED, 8),
            (ranked.names[index], 9 + 5.2 * len(f"{n_rows:.2f}"), INK, 9),
        )
        for label, offset, colour, size in labels:
            axes.annotate(
                plot_text(label),
                (end, height),
                (-offset if left else offset, -3),
                textcoords="offset points",
                annotation_clip=False,
                ha="right" if left else "left",
                color=colour,
                size=size,
            )
    for level, low, high in bars:
        span, heights = [low, high], [0.14 + _BAR * level] * 2
        axes.plot(span, heights, color=PALETTE[0], lw=3, solid_capstyle="round", clip_on=False)
    for (level, _, _), link in zip(dotted, links, strict=True):
        heights = [0.14 + _BAR * (n_levels + level)] * len(link)
        axes.plot(link, heights, ":o", markerfacecolor="white", **_DOTTED)
        axes.plot(link[0], heights[0], "o", **_DOTTED)

    notes = [f"{ranked.table.context}.", ranked.method]
    if bars:
        notes.append("A bar joins methods that do not differ significantly.")
    if links:
        name = "Conover's test" if test.test == "conover" else "the sign test"
        notes.append(
            f"A dotted line joins a method (full dot) to those (rings) that only {name} parts "
            "from it: a corrected t-test does not."
        )
    if n_absent := len(ranked.table.comparison.rows) - n_rows:
        notes.append(f"Rows left out for missing scores: {n_absent}.")
    lines = (plot_text(line) for note in notes for line in textwrap.wrap(note, 90))
    style = {"ha": "center", "va": "top", "size": 7.5, "color": MUTED, "linespacing": 1.4}
    axes.text((1 + n_rows) / 2, depth, "\n".join(lines), style)
    return figure


def _unconfirmed(ranked: FoldRanks) -> list[list[float]]:
    """A row's mean rank, then those of the worse rows that only the rank test parts from it."""
    order, ranks = ranked.test.order, ranked.test.mean_ranks
    links = (
        [ranks[row], *(ranks[other] for other in order[place:] if ranked.unconfirmed[row, other])]
        for place, row in enumerate(order)
    )
    return [link for link in links if len(link) > 1]


def _stack(spans: list[tuple[float, float]], margin: float) -> list[tuple[int, float, float]]:
    """Put each span, from left to right, on the first level where it touches no other."""
    ends: dict[int, float] = {}
    stacked = []
    for low, high in spans:
        level = next((level for level, end in ends.items() if end + margin < low), len(ends))
        ends[level] = high
        stacked.append((level, low, high))
    return stacked
