"""A table of policies' values as a grid and as a figure, for `halide value` and for reports."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from halide_cli.pages.grid import GAP, Cell, Grid, plot_text
from halide_cli.pages.style import INK, MUTED, PALETTE
from halide_cli.pages.text import listed

_MARKS = {"better": (PALETTE[0], "^"), "worse": (PALETTE[1], "v"), "unclear": (MUTED, "o")}
_LONGEST_LABEL = 44


def signed(number: float, digits: int = 3) -> str:
    return GAP if math.isnan(number) else f"{number:+z,.{digits}f}"


def interval(low: float, high: float, digits: int = 3) -> str:
    return GAP if math.isnan(low) else f"{signed(low, digits)} to {signed(high, digits)}"


def digits_for(spread: float) -> int:
    """Decimal places that show a hundredth of the outcome's spread."""
    return max(2 - math.floor(math.log10(spread)), 0) if spread > 0 else 3


def shown_gains(values: pd.DataFrame) -> str:
    """The verdicts as sentences; empty where all are unclear."""
    return " ".join(
        f"Students would learn {more} under {listed(names)} than they did in the log."
        for verdict, more in (("better", "more"), ("worse", "less"))
        if (names := list(values["policy"][values["verdict"] == verdict]))
    )


def values_grid(values: pd.DataFrame, caption: str, digits: int = 3) -> Grid:
    """`values` has the columns of values.csv, and perhaps `true_gain`."""
    truth = ["True gain"] if "true_gain" in values else []
    rows = [
        [
            Cell(row["policy"]),
            Cell(row["verdict"], bold=row["verdict"] != "unclear"),
            Cell(signed(row["value"], digits).removeprefix("+")),
            Cell(signed(row["gain"], digits)),
            Cell(interval(row["low"], row["high"], digits)),
            *(Cell(signed(row["true_gain"], digits)) for _ in truth),
            Cell(f"{row['effective_students']:,.0f}"),
        ]
        for row in values.to_dict("records")
    ]
    header = ["Policy", "Verdict", "Value", "Gain", "95% interval", *truth, "Effective students"]
    return Grid(caption, header, [rows], n_text=2)


def gains_figure(values: pd.DataFrame, unit: str, *, simulated: bool = False) -> Figure:
    """Each gain with its interval. Call it inside `figure_style`."""
    figure = Figure(figsize=(6.6, 1.1 + 0.28 * len(values)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(values))
    axes.axvline(0, color=INK, linewidth=0.8)
    for verdict, (colour, marker) in _MARKS.items():
        chosen = ((values["verdict"] == verdict) & values["gain"].notna()).to_numpy()
        if chosen.any():
            part = values[chosen]
            axes.hlines(places[chosen], part["low"], part["high"], color=colour)
            axes.plot(part["gain"], places[chosen], marker, color=colour, label=verdict)
    if "true_gain" in values:
        axes.plot(values["true_gain"], places, "x", color=INK, label="true gain (simulated)")
    labels = [
        plot_text(_shortened(policy)) + (" (no estimate)" if math.isnan(gain) else "")
        for policy, gain in zip(values["policy"], values["gain"], strict=True)
    ]
    axes.set_yticks(places, labels)
    axes.set_ylim(len(values) - 0.4, -0.6)
    # On the figure itself, since it may be shown without the page.
    axes.set_xlabel(f"Gain in {unit} over the logged behaviour" + " (simulated)" * simulated)
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    figure.legend(loc="outside upper right", ncols=4, handletextpad=0.2)
    return figure


def _shortened(name: str) -> str:
    """The end of a long path is what tells it from the others."""
    return name if len(name) <= _LONGEST_LABEL else "..." + name[3 - _LONGEST_LABEL :]
