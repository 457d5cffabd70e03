"""Figures of individual students: the map of states, and timelines."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from halide_cli.explain import drawing
from halide_cli.explain.evidence import Evidence
from halide_cli.explain.states import Path, StateMap, StateProfile
from halide_cli.pages.palette import INK, MUTED
from halide_cli.trajectories import Array

TIMELINE_STUDENTS = 24
TIMELINE_STEPS = 60


def map_figure(
    state_map: StateMap, labels: Sequence[str], states: Sequence[StateProfile] = ()
) -> Figure:
    """One panel for each drawn student, so that their paths never cross."""
    panels = len(state_map.paths)
    visited = np.unique(state_map.states).tolist()
    height = 4.1 + 0.18 * len(visited) / panels
    figure = drawing.new_figure(height, drawing.WIDTH if panels > 1 else 5.6)
    colours = [drawing.state_colour(state) for state in state_map.states]
    for axes, path, label in zip(
        figure.subplots(1, panels, squeeze=False)[0], state_map.paths, labels, strict=True
    ):
        axes.scatter(*state_map.points.T, c=colours, s=11, alpha=0.55, linewidths=0)
        _draw_path(axes, path)
        axes.set(xticks=[], yticks=[], title=drawing.name(label, 50))
        axes.set_aspect("equal", adjustable="datalim")
        drawing.bare(axes)
    names = {state.number: drawing.name(state.name, 72) for state in states}
    figure.legend(
        drawing.swatches([drawing.state_colour(state) for state in visited]),
        [f"{state + 1}: {names.get(state + 1, 'state')}" for state in visited],
        loc="outside lower center",
        ncols=panels,
        fontsize=8,
        handlelength=1,
    )
    return figure


def _draw_path(axes: Axes, path: Path) -> None:
    x, y = path.points.T
    axes.plot(x, y, color=INK, linewidth=1.1, zorder=3)
    colours = [drawing.state_colour(state) for state in path.states]
    axes.scatter(x, y, c=colours, s=42, edgecolors=INK, linewidths=1, zorder=4)
    for point, word, offset in ((path.points[0], "first", 9), (path.points[-1], "last", -14)):
        axes.annotate(
            word,
            point,
            xytext=(0, offset),
            textcoords="offset points",
            ha="center",
            weight="bold",
            path_effects=[withStroke(linewidth=3, foreground="white")],
            zorder=5,
        )


def timeline_students(evidence: Evidence, use: Array | None = None) -> Array:
    """Students at even intervals along an order by main strategy (or action) and its share.

    `use` [row, strategy] is given where several strategies hold up.
    """
    log, trajectories = evidence.log, evidence.trajectories
    if use is None:
        use = trajectories.actions[:, None] == np.arange(trajectories.n_actions)
    shares = np.add.reduceat(use, log.starts, dtype=float) / log.lengths[:, None]
    order = np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))
    count = min(len(order), TIMELINE_STUDENTS)
    return order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]


def timeline_figure(
    evidence: Evidence, students: Array, labels: Sequence[str], use: Array | None = None
) -> Figure:
    tracks: list[tuple[str, Array, Callable[[int], str], Callable[[int], str]]] = []
    if evidence.states is not None:
        tracks.append(("High-level state", evidence.states, drawing.state_colour, _number))
    if use is not None:
        tracks.append(("Strategy", use.argmax(axis=1), drawing.strategy_colour, _number))
    actions = [drawing.name(action, 20) for action in evidence.model.encoder.actions]
    tracks.append(
        ("Action", evidence.trajectories.actions, drawing.action_colour, actions.__getitem__)
    )

    log = evidence.log
    rows = log.rows_of(students)
    lines = np.repeat(np.arange(len(students)), log.lengths[students])
    shown = log.steps[rows] < TIMELINE_STEPS
    rows, lines = rows[shown], lines[shown]
    n_steps = int(log.steps[rows].max()) + 1
    height = 1.3 + 0.16 * len(students) + 0.09 * min(len(actions), 24)
    figure = drawing.new_figure(height, drawing.WIDTH if len(tracks) > 1 else 6)
    grid = figure.add_gridspec(2, len(tracks), height_ratios=[1, 0.001])
    for column, (title, codes, colour, word) in enumerate(tracks):
        axes = figure.add_subplot(grid[0, column])
        cells = np.full((len(students), n_steps), -1)
        cells[lines, log.steps[rows]] = codes[rows]
        count = max(int(cells.max()) + 1, 1)
        axes.pcolormesh(
            np.arange(n_steps + 1) + 0.5,
            np.arange(len(students) + 1) - 0.5,
            np.ma.masked_less(cells, 0),
            cmap=ListedColormap([colour(code) for code in range(count)]),
            vmin=-0.5,
            vmax=count - 0.5,
            edgecolors="white",
            linewidth=0.8 if n_steps <= 20 else 0.15,
        )
        axes.set(title=title, xlabel="decision", ylim=(len(students) - 0.5, -0.5), yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
        if column == 0:
            names = [drawing.name(label, 28) for label in labels]
            axes.set_yticks(range(len(students)), names, size=7.5, color=MUTED)
        drawing.bare(axes)
        present = np.unique(cells[cells >= 0]).tolist()[:24]
        key = figure.add_subplot(grid[1, column])
        key.set_axis_off()
        key.legend(
            drawing.swatches([colour(code) for code in present]),
            [word(code) for code in present],
            loc="upper left",
            ncols=2 if title == "Action" else 6,
            handlelength=0.9,
            handletextpad=0.35,
            columnspacing=0.8,
            borderaxespad=0,
            borderpad=0,
            fontsize=8,
        )
    return figure


def _number(index: int) -> str:
    return str(index + 1)
