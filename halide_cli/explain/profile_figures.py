"""Figures of what marks the states, what the strategies do, and who gains."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import blended_transform_factory

from halide_cli.explain import drawing
from halide_cli.explain.states import StateProfile
from halide_cli.explain.strategies import DRIVERS, StrategyProfile
from halide_cli.methods.summary import Gains
from halide_cli.report import text
from halide_cli.report.style import INK, MUTED

MOST_ACTIONS = 12  # rarer ones are left out
_MARKERS_DRAWN = 3  # for each state


def marker_figure(profiles: Sequence[StateProfile], names: Sequence[str]) -> Figure | None:
    features = list(
        dict.fromkeys(m.feature for profile in profiles for m in profile.markers[:_MARKERS_DRAWN])
    )
    if not features:
        return None
    figure = drawing.new_figure(0.7 + 0.24 * len(features), min(3.2 + 0.6 * len(profiles), 11))
    axes = figure.subplots()
    drawing.heatmap(
        axes,
        np.array([profile.contrasts[features] for profile in profiles]).T,
        [drawing.name(names[feature]) for feature in features],
        [str(profile.number) for profile in profiles],
        signed=True,
        digits=1,
    )
    axes.set_xlabel("high-level state")
    return figure


def strategy_figure(
    profiles: Sequence[StrategyProfile], actions: Sequence[str], *, flat: bool
) -> Figure:
    """One band for each strategy: its mix of actions, then the features that move it."""
    overall = sum(profile.share * profile.taken for profile in profiles)
    drawn = np.sort(np.argsort(-np.asarray(overall), kind="stable")[:MOST_ACTIONS]).tolist()
    band = 0.7 + 0.2 * max(len(drawn), DRIVERS)
    figure = drawing.new_figure(0.85 + band * len(profiles))
    grid = figure.add_gridspec(2 * len(profiles), 2, height_ratios=[0.38, band] * len(profiles))
    longest = max((d.effect for profile in profiles for d in profile.drivers), default=0.1)
    for index, profile in enumerate(profiles):
        mix, drivers = (figure.add_subplot(grid[2 * index + 1, column]) for column in (0, 1))
        _draw_mix(mix, profile, actions, drawn)
        _draw_drivers(drivers, profile, actions, longest)
        heading = figure.add_subplot(grid[2 * index, :])
        heading.set_axis_off()
        title = "The policy" if flat else f"Strategy {profile.number}"
        words = textwrap.shorten(f"{title}: {profile.label}", 80, placeholder="…")
        place: dict[str, Any] = {
            "y": 0,
            "transform": blended_transform_factory(figure.transFigure, heading.transAxes),
        }
        figure.text(0.008, s=text.plot(words), weight="bold", size=10.5, **place)
        if not flat:
            share = f"{profile.share:.0%} of decisions"
            figure.text(0.992, s=share, color=MUTED, ha="right", **place)
        if index == len(profiles) - 1:
            mix.set_xlabel("share of actions")
            drivers.set_xlabel("probability moved by shuffling the feature")
    if any(profile.everywhere is not None for profile in profiles):
        marks = [*drawing.swatches([drawing.GREY]), Line2D([], [], **_DIAMOND)]
        words_of = ["taken where the strategy is in use", "its policy, averaged over all decisions"]
        labels = ["taken", "predicted"] if flat else words_of
        figure.legend(marks, labels, loc="outside lower left", ncols=2, handlelength=1)
    return figure


_DIAMOND: dict[str, Any] = {
    "marker": "D",
    "markersize": 4.5,
    "markerfacecolor": "white",
    "color": INK,
    "linestyle": "none",
}


def _draw_mix(
    axes: Axes, profile: StrategyProfile, actions: Sequence[str], drawn: list[int]
) -> None:
    places = np.arange(len(drawn))
    colours = [drawing.action_colour(action) for action in drawn]
    axes.barh(places, profile.taken[drawn], color=colours, height=0.68)
    ends = profile.taken[drawn]
    if profile.everywhere is not None:
        axes.plot(profile.everywhere[drawn], places, clip_on=False, **_DIAMOND)
        ends = np.maximum(ends, profile.everywhere[drawn])
    for place, (end, share) in enumerate(zip(ends, profile.taken[drawn], strict=True)):
        axes.text(end + 0.03, place, f"{share:.0%}", va="center", size=8.5)
    axes.set_yticks(places, [drawing.name(actions[action], 22) for action in drawn])
    axes.set(xlim=(0, 1.12), ylim=(len(drawn) - 0.4, -0.6), xticks=[0, 0.5, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)


def _draw_drivers(
    axes: Axes, profile: StrategyProfile, actions: Sequence[str], longest: float
) -> None:
    if not profile.drivers:
        axes.set_axis_off()
        words = "No one feature moves it." if profile.everywhere is not None else ""
        axes.text(0.5, 0.5, words, ha="center", color=MUTED, transform=axes.transAxes)
        return
    for place, driver in enumerate(profile.drivers):
        favours = driver.favours
        colour = drawing.GREY if favours is None else drawing.action_colour(favours)
        axes.barh(place, driver.effect, color=colour, height=0.68)
        if favours is not None:
            words = f" ↑ {drawing.name(actions[favours], 18)}"
            axes.text(driver.effect, place, words, va="center", size=8, color=MUTED)
    names = [drawing.name(driver.name, 34) for driver in profile.drivers]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 1.7 * longest), ylim=(DRIVERS - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.tick_params(axis="y", length=0)


def gain_figure(gains: Gains) -> Figure | None:
    if all(group.mean is None for group in gains.groups):
        return None
    figure = drawing.new_figure(0.75 + 0.38 * len(gains.groups), 6.4)
    axes = figure.subplots()
    for place, group in enumerate(gains.groups):
        if group.mean is None:
            words = "not shown" if group.students else ""
            axes.text(
                0.02, place, words, va="center", color=MUTED, transform=axes.get_yaxis_transform()
            )
            continue
        colour = drawing.strategy_colour(place)
        axes.errorbar(group.mean, place, xerr=group.margin, color=INK, linewidth=1.2, capsize=3)
        axes.plot(group.mean, place, "o", markersize=9, color=colour, markeredgecolor=INK)
    labels = [
        f"Strategy {number} ({text.counted(group.students, 'student')})"
        for number, group in enumerate(gains.groups, start=1)
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=f"mean {gains.measure}, with its 95% interval")
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure
