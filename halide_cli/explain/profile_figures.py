"""Figures of what marks the states, and of who gains."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from halide_cli.data.findings import counted
from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.explain import drawing
from halide_cli.explain.states import StateProfile
from halide_cli.model.aggregates import Gains
from halide_cli.pages.palette import INK, MUTED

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


def gain_figure(gains: Gains, names: Sequence[str] = ()) -> Figure | None:
    """Without `names`, the groups are the model's components."""
    if all(group.mean is None for group in gains.groups):
        return None
    figure = drawing.new_figure(0.95 + 0.38 * len(gains.groups), 6.4)
    axes = figure.subplots()
    for place, group in enumerate(gains.groups):
        if group.mean is None:
            words = "not shown" if group.students else f"fewer than {SMALLEST_GROUP} students"
            axes.text(
                0.02, place, words, va="center", color=MUTED, transform=axes.get_yaxis_transform()
            )
            continue
        colour = drawing.strategy_colour(place) if names else drawing.GREY
        axes.errorbar(group.mean, place, xerr=group.margin, color=INK, linewidth=1.2, capsize=3)
        axes.plot(group.mean, place, "o", markersize=9, color=colour, markeredgecolor=INK)
    labels = [
        (f"{place + 1}: {drawing.name(names[place])}" if names else f"Component {place + 1}")
        + f" ({counted(group.students, 'student')})" * bool(group.students)
        for place, group in enumerate(gains.groups)
    ]
    axes.set_title("An association, not an effect", size=9, color=MUTED)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=f"mean {gains.measure}, with its 95% interval")
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure
