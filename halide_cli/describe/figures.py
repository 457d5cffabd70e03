"""Actions over the steps: as shares, and as sorted sequences. Each fits a column or a phone."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.describe.network import colours, draw_network
from halide_cli.describe.sequences import Actions, tally
from halide_cli.pages.palette import INK
from halide_cli.pages.text import plot, shortened
from halide_cli.stats.intervals import Estimate
from halide_cli.trajectories import Array

WIDTH = 4.3  # inches
_MOST_STRETCHES = 80
_MOST_BANDS = 120
_OPENING = 10  # the steps that sort sequences of one length


def step_edges(actions: Actions) -> Array:
    """Stretches of steps, up to the last that a tenth of the students, and several, reach."""
    longest = np.sort(actions.lengths)[::-1]
    last = int(longest[max(len(longest) // 10, SMALLEST_GROUP - 1)])
    width = -(-last // _MOST_STRETCHES)
    return np.arange(0, last + 1, width)


def network_figure(actions: Actions, chosen: Array, title: str = "") -> Figure:
    figure = Figure(figsize=(3.2, 3.4) if len(actions.names) <= 6 else (4, 4.2))
    axes = figure.add_axes((0, 0, 1, 1))
    draw_network(axes, actions, chosen)
    box = figure.get_tightbbox()
    corner = box.x0 / figure.get_figwidth(), (box.y1 + 0.05) / figure.get_figheight()
    figure.text(*corner, _title(title), size=9, va="bottom")
    return figure


def profile_figure(
    actions: Actions,
    labels: Array,
    titles: Sequence[str],
    means: Sequence[Estimate] = (),
    outcome: str = "",
) -> Figure:
    height = 0.07 * len(actions.names) + (2.5 if len(titles) == 1 else 0.7 + 1.2 * len(titles))
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    draw_profiles(figure, actions, labels, titles, means, outcome)
    return figure


def draw_profiles(
    figure: FigureBase,
    actions: Actions,
    labels: Array,
    titles: Sequence[str],
    means: Sequence[Estimate],
    outcome: str,
) -> None:
    """For each label [trajectory], the actions' shares by step, beside its mean `outcome`.

    A lone panel shares out the students who are still active. Several show those who are not.
    """
    edges, widths = step_edges(actions), [2.6, 1][: 1 + bool(outcome)]
    grid = figure.subplots(
        len(titles), len(widths), sharex="col", width_ratios=widths, squeeze=False
    )
    counts, sizes = actions.by_steps(labels, edges), np.bincount(labels[labels >= 0])
    lone = len(titles) == 1
    has_line = lone and bool(actions.lengths.min() < edges[-1])
    for axes, own, size, title in zip(grid[:, 0], counts, sizes, titles, strict=True):
        present = own.sum(axis=1)
        shown = int((present >= SMALLEST_GROUP - 1e-6).sum())
        tops = np.cumsum(own[:shown], axis=1) / (present[:shown, None] if lone else size)
        for top, colour in list(zip(tops.T, colours(actions), strict=True))[::-1]:
            axes.stairs(top, edges[: shown + 1] + 0.5, fill=True, color=colour, linewidth=0)
        middles = (edges[:-1] + edges[1:] + 1)[:shown] / 2
        for colour, width in (("white", 2.4), (INK, 1.1)) * has_line:
            axes.plot(middles, present[:shown] / size, color=colour, linewidth=width)
        axes.set(
            ylim=(0, 1), yticks=[0, 0.5, 1], ylabel="Active students" if has_line else "Students"
        )
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(_title(title), size=9)
    _label_steps(grid[-1, 0], edges)
    for axes, mean in zip(grid[:, 1] if outcome else (), means, strict=False):
        axes.plot([mean.low, mean.high], [0, 0], color=INK)
        axes.plot(mean.value, 0, "o", color=INK, markersize=4.5)
        if not np.isnan(mean.value):
            above = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
            axes.annotate(rounded(mean.value), (mean.value, 0), **above)
        axes.set(yticks=[], ylim=(-1, 1), xmargin=0.2)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
    if outcome:
        grid[-1, 1].set_xlabel(f"Mean {outcome}")
    line = Line2D([], [], color=INK, linewidth=1.1, label="still active")
    _legend(figure, actions, [line] * has_line)


def rounded(value: float) -> str:
    """An outcome, whose unit may be anything.

    >>> [rounded(value) for value in (514.3, 62.81, 0.4567, 12345.6)]
    ['514', '62.8', '0.457', '12,346']
    """
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def sequence_bands(actions: Actions, kinds: Array) -> Array:
    """Each trajectory's band of neighbours, when sorted by kind, commonest action and length."""
    counts = tally(actions.owners, actions.codes, (len(kinds), len(actions.names))).toarray()
    openings, rows = np.zeros((_OPENING, len(kinds)), int), actions.steps < _OPENING
    openings[actions.steps[rows], actions.owners[rows]] = ((actions.codes + 1) * actions.ordered)[
        rows
    ]
    order = np.lexsort([*counts.T, *openings[::-1], -actions.lengths, counts.argmax(axis=1), kinds])
    bands = np.zeros(len(kinds), int)
    size, first = max(SMALLEST_GROUP, -(-len(kinds) // _MOST_BANDS)), 0
    for kind in range(kinds.max() + 1):
        own = order[kinds[order] == kind]
        count = max(len(own) // size, 1)
        bands[own], first = first + np.arange(len(own)) * count // len(own), first + count
    return bands


def sequence_figure(actions: Actions, kinds: Array, titles: Sequence[str]) -> Figure:
    """An index plot. Within a band, each step is sorted apart, so that no line is one student."""
    edges = step_edges(actions)
    bands = sequence_bands(actions, kinds)
    reached = np.cumsum(actions.by_steps(bands, edges), axis=2) / np.bincount(bands)[:, None, None]
    lines = (np.arange(SMALLEST_GROUP) + 0.5) / SMALLEST_GROUP
    codes = (reached[:, None] < lines[:, None, None]).sum(axis=3)  # [band, line, stretch]
    image = np.array([*map(to_rgb, colours(actions)), (1, 1, 1)])[codes]
    sizes = np.bincount(kinds)
    figure = Figure(figsize=(WIDTH, 4.6 + 0.3 * len(sizes)), layout="constrained")
    grid = figure.subplots(len(sizes), sharex=True, height_ratios=[*sizes], squeeze=False)[:, 0]
    for kind, (axes, title) in enumerate(zip(grid, titles, strict=True)):
        own = image[np.unique(bands[kinds == kind])].reshape(-1, len(edges) - 1, 3)
        extent = (0.5, edges[-1] + 0.5, sizes[kind], 0)
        axes.imshow(own, aspect="auto", interpolation="none", extent=extent)
        axes.set_yticks([sizes[kind]], [f"{sizes[kind]:,}"])
        axes.set_title(_title(title), size=9)
    _label_steps(grid[-1], edges)
    figure.supylabel("Students", size=9)
    _legend(figure, actions, [])
    return figure


def _title(text: str) -> str:
    return "\n".join(map(plot, textwrap.wrap(shortened(text, 80), 44)))


def _label_steps(axes: Axes, edges: Array) -> None:
    axes.set(xlabel="Step", xlim=(0.5, edges[-1] + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _legend(figure: FigureBase, actions: Actions, others: list[Line2D]) -> None:
    handles = [*(Patch(color=colour) for colour in colours(actions)), *others]
    names = [plot(shortened(name, 26)) for name in actions.names]
    columns = max(52 // (max(map(len, names)) + 4), 2)  # so many letters fit the width
    names += [str(line.get_label()) for line in others]
    columns = -(-len(names) // -(-len(names) // columns))  # the fewest that need no more rows
    spacing = {"handlelength": 1, "columnspacing": 1.2, "handletextpad": 0.5}
    figure.legend(handles, names, loc="outside lower center", ncols=columns, **spacing)
