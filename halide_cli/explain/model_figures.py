"""Figures of the model itself: its tables, its weights and its training."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from halide_cli.diagnostics import Loop
from halide_cli.explain import drawing
from halide_cli.pages import text
from halide_cli.pages.palette import INK, PALETTE
from halide_cli.trajectories import Array, Structure


def reward_figure(structure: Structure) -> Figure | None:
    """The reward table, beside how often each component is chosen in each state."""
    both = (
        ("Learned reward", structure.rewards, True),
        ("Component chosen, %", structure.strategy_given_state, False),
    )
    tables = [(title, table, signed) for title, table, signed in both if table is not None]
    if not tables:
        return None
    n_states, n_strategies = tables[0][1].shape
    width = len(tables) * (1.1 + 0.62 * max(n_strategies, 2))
    figure, panels = _panels(len(tables), 2, 0.95 + 0.3 * n_states, min(width, 11))
    for axes, (title, table, signed) in zip(panels, tables, strict=True):
        drawing.heatmap(axes, table, _numbers(n_states), _numbers(n_strategies), signed=signed)
        axes.set(title=title, xlabel="component", ylabel="high-level state")
    return figure


def transition_figure(transitions: Array) -> Figure:
    n_states, n_strategies, _ = transitions.shape
    columns = 3 if n_states <= 7 else 2 if n_states <= 11 else 1
    width = min(drawing.WIDTH, min(columns, n_strategies) * (0.9 + 0.36 * (n_states + 1)))
    figure, panels = _panels(n_strategies, columns, 0.95 + 0.3 * n_states, width)
    for strategy, axes in enumerate(panels):
        states = _numbers(n_states)
        drawing.heatmap(axes, transitions[:, strategy], states, [*states, "end"], signed=False)
        axes.set(title=f"Under component {strategy + 1}, %", xlabel="to state", ylabel="from state")
    return figure


def weight_figure(shares: Sequence[float]) -> Figure:
    figure = drawing.new_figure(2.3, 5.2)
    axes = figure.subplots()
    width = 1 / len(shares)
    axes.bar(np.arange(len(shares)) * width, shares, width, align="edge", edgecolor="white")
    axes.set(xlim=(0, 1), xlabel="quality weight", ylabel="share of training decisions")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    return figure


def convergence_figure(loops: Mapping[str, Loop]) -> Figure | None:
    traced = {name: loop for name, loop in loops.items() if len(loop.trace) > 1}
    if not traced:
        return None
    columns = 2 if len(traced) == 4 else 3
    figure, panels = _panels(len(traced), columns, 2.3, _width(len(traced), columns))
    for axes, (name, loop) in zip(panels, traced.items(), strict=True):
        rounds = np.arange(1, len(loop.trace) + 1)
        colour = PALETTE[0] if loop.converged else PALETTE[1]
        axes.plot(rounds, loop.trace, color=colour, marker="o" if len(rounds) <= 30 else "", ms=3.5)
        if loop.measure.startswith("held-out"):
            kept = int(np.argmin(loop.trace))
            axes.plot(rounds[kept], loop.trace[kept], "o", ms=9, color=INK, markerfacecolor="none")
        verdict = "converged" if loop.converged else "stopped at its cap"
        axes.set_title(f"{text.plot(name)}\n{verdict}", size=9)
        axes.set_ylabel(textwrap.fill(text.plot(loop.measure), 26), size=8)
        axes.set(xlabel="round", xlim=(0.5, len(rounds) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.grid(axis="y")
    return figure


def _panels(count: int, columns: int, row_height: float, width: float) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = drawing.new_figure(rows * row_height, width)
    figure.set_layout_engine("constrained", hspace=0.08, wspace=0.06)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _width(count: int, columns: int) -> float:
    return min(drawing.WIDTH, 3.6 * min(count, columns))


def _numbers(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
