"""The figure of what holds up: each strategy's mix of actions, and what moves it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import blended_transform_factory

from halide_cli.explain import drawing, wording
from halide_cli.explain.analysis import Analysis, Influence, Strategy
from halide_cli.pages.palette import MUTED

_NAMED = 3  # of a group's features; the page's table has all


def strategy_figure(analysis: Analysis) -> Figure:
    strategies = analysis.strategies
    heights = [
        max(0.24 * len(analysis.options), sum(map(_height, each.influences)), 0.5)
        for each in strategies
    ]
    figure = drawing.new_figure(0.45 + sum(heights) + 0.72 * len(strategies))
    ratios = [part for height in heights for part in (0.26, height)]
    grid = figure.add_gridspec(len(ratios), 2, height_ratios=ratios, width_ratios=[1, 1.2])
    widest = max((i.cue.size.high for each in strategies for i in each.influences), default=0.1)
    for index, strategy in enumerate(strategies):
        mix, moves = (figure.add_subplot(grid[2 * index + 1, column]) for column in (0, 1))
        _draw_mix(mix, strategy, analysis)
        _draw_influences(moves, strategy, analysis, widest)
        heading = figure.add_subplot(grid[2 * index, :])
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
    mix.set_xlabel("share of the actions taken")
    moves.set_xlabel("change in probability as the feature rises,\nin points (95% interval)")
    return figure


def _lines(influence: Influence) -> list[str]:
    names = [drawing.name(each.name, 36) for each in influence.inputs]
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
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)


def _draw_influences(axes: Axes, strategy: Strategy, analysis: Analysis, widest: float) -> None:
    shown = [*strategy.drivers, *strategy.habits]
    if not shown:
        axes.set_axis_off()
        words = "No driver holds up." if analysis.students else "Too little data to test drivers."
        axes.text(0.5, 0.5, words, ha="center", color=MUTED, transform=axes.transAxes)
        return
    heights = np.array([_height(each) for each in shown])
    places = heights.cumsum() - heights / 2
    for place, each in zip(places, shown, strict=True):
        option = each.cue.action
        value, low, high = 100 * np.array(each.cue.effects[option])
        colour = drawing.action_colour(analysis.actions[option])
        axes.plot([low, high], [place, place], color=colour, linewidth=2)
        axes.plot(
            value, place, "o", color=colour, markerfacecolor="white" if each.habit else colour
        )
        axes.annotate(
            f"{wording.direction(each.cue)} {drawing.name(analysis.options[option], 18)}",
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
