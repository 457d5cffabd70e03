"""The figure of what holds up: each strategy's mix of actions, and what moves it."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import blended_transform_factory

from halide_cli.explain import drawing, wording
from halide_cli.explain.analysis import Analysis, Strategy
from halide_cli.explain.drivers import Influence
from halide_cli.pages.palette import MUTED

_NAMED = 3  # of a group's features; the page's table has all
_UNITS = {False: "points per standard deviation", True: "points from low to high, or no to yes"}


def strategy_figure(analysis: Analysis) -> Figure:
    """A strategy has one axis for each unit, since a yes or no is no standard deviation."""
    strategies = analysis.strategies
    units = [_by_unit([*each.drivers, *each.habits]) for each in strategies]
    widest = {
        binary: max(max(each.effect.high, -each.effect.low) for each in shown)
        for binary, shown in _by_unit([i for s in strategies for i in s.influences]).items()
    }
    heights = []  # [strategy][axes] in inches
    for own in units:
        needed = np.array([sum(map(_height, shown)) for shown in own.values()] or [0.5])
        spare = 0.24 * len(analysis.options) - 0.45 * (len(needed) - 1)
        heights.append(needed * max(1, spare / needed.sum()))
    ratios = [part for own in heights for part in (0.26, *own)]
    figure = drawing.new_figure(0.1 + sum(ratios) + 0.5 * (len(ratios) - 0.8 * len(strategies)))
    grid = figure.add_gridspec(len(ratios), 2, height_ratios=ratios, width_ratios=[1, 1.2])
    tops = np.cumsum([0, *(1 + len(own) for own in heights)]).tolist()
    for strategy, own, (top, bottom) in zip(strategies, units, pairwise(tops), strict=True):
        _draw_mix(figure.add_subplot(grid[top + 1 : bottom, 0]), strategy, analysis)
        for row, (binary, shown) in enumerate(own.items(), start=top + 1):
            axes = figure.add_subplot(grid[row, 1], xlabel=f"change in {_UNITS[binary]}")
            _draw_influences(axes, shown, analysis, widest[binary])
        if not own:
            axes = figure.add_subplot(grid[top + 1, 1])
            axes.set_axis_off()
            words = "No driver holds up." if analysis.students else "Too little data for drivers."
            axes.text(0.5, 0.5, words, ha="center", color=MUTED, transform=axes.transAxes)
        heading = figure.add_subplot(grid[top, :])
        heading.set_axis_off()
        place: dict[str, Any] = {
            "y": 0,
            "transform": blended_transform_factory(figure.transFigure, heading.transAxes),
        }
        title = f"Strategy {strategy.number}: {strategy.name}" if analysis.several else "One policy"
        figure.text(0.008, s=drawing.name(title, 76), weight="bold", size=10.5, **place)
        if analysis.several:
            share = f"{strategy.share:.0%} of decisions"
            figure.text(0.992, s=share, color=MUTED, ha="right", **place)
    return figure


def _by_unit(influences: list[Influence]) -> dict[bool, list[Influence]]:
    present = sorted({each.term.binary for each in influences})
    return {unit: [each for each in influences if each.term.binary == unit] for unit in present}


def _lines(influence: Influence) -> list[str]:
    names = [drawing.name(words, 36) for words in wording.terms(influence)]
    if len(names) > _NAMED:
        names[_NAMED - 1 :] = [f"one of {len(names) - _NAMED + 1} others"]
    return [names[0], *(f"or {name}" for name in names[1:])]


def _height(influence: Influence) -> float:
    """In inches."""
    return 0.12 + 0.14 * len(_lines(influence))


def _draw_mix(axes: Axes, strategy: Strategy, analysis: Analysis) -> None:
    places = np.arange(len(strategy.mix))
    colours = [drawing.action_colour(action) for action in analysis.actions]
    bars = axes.barh(places, strategy.mix, color=colours, height=0.68)
    axes.bar_label(bars, [wording.percent(share) for share in strategy.mix], padding=3, size=8.5)
    axes.set_yticks(places, [drawing.name(option, 22) for option in analysis.options])
    axes.set(xlim=(0, 1.15), ylim=(len(places) - 0.4, -0.6), xticks=[0, 0.5, 1])
    axes.set_xlabel("share of the actions taken")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)


def _draw_influences(axes: Axes, shown: list[Influence], analysis: Analysis, widest: float) -> None:
    heights = np.array([_height(each) for each in shown])
    places = heights.cumsum() - heights / 2
    for place, each in zip(places, shown, strict=True):
        option = each.action
        value, low, high = 100 * np.array(each.effect)
        colour = drawing.action_colour(analysis.actions[option])
        axes.plot([low, high], [place, place], color=colour, linewidth=2)
        axes.plot(
            value, place, "o", color=colour, markerfacecolor="white" if each.habit else colour
        )
        axes.annotate(
            f"{wording.direction(each)} {drawing.name(analysis.options[option], 18)}",
            (1.02, place),
            xycoords=axes.get_yaxis_transform(),
            va="center",
            size=8.5,
        )
    axes.grid(axis="y")
    axes.axvline(0, color=MUTED, linewidth=0.7)
    axes.set_yticks(places, ["\n".join(_lines(each)) for each in shown], size=8.5)
    for label, each in zip(axes.get_yticklabels(), shown, strict=True):
        label.set_fontstyle("italic" if each.habit else "normal")
    axes.set(xlim=(-110 * widest, 110 * widest), ylim=(heights.sum() + 0.03, -0.03))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], symmetric=True))
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
