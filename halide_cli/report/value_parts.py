"""A table of policies' values as a grid and as a figure, for `halide value` and for reports."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from halide_cli.pages.forest import ForestRow, forest_plot
from halide_cli.pages.grid import GAP, Cell, Grid
from halide_cli.pages.sketch import Sketch
from halide_cli.pages.text import listed


def signed(number: float, digits: int = 3) -> str:
    return GAP if math.isnan(number) else f"{number:+z,.{digits}f}"


def interval(low: float, high: float, digits: int = 3) -> str:
    return GAP if math.isnan(low) else f"{signed(low, digits)} to {signed(high, digits)}"


def estimate_texts(estimate: float, row: Mapping[Any, Any], digits: int) -> tuple[str, str]:
    """It and the row's interval. An end that misses 0 is not rounded to it beside a verdict.

    >>> estimate_texts(-0.06, {"low": -0.08, "high": -0.04, "verdict": "worse"}, 1)
    ('-0.06', '-0.08 to -0.04')
    """
    nearest = min(abs(row["low"]), abs(row["high"]))
    if row["verdict"] != "unclear" and 0 < nearest < 0.5 * 10**-digits:
        digits = min(-math.floor(math.log10(nearest)), digits + 2)
    return signed(estimate, digits), interval(row["low"], row["high"], digits)


def terms(unit: str) -> str:
    """What a reader must know of the outcome and of the policies' names."""
    outcome = "Quality is the outcome, in the unit of the grades."
    if unit == "NLG":
        outcome = (
            "NLG is the normalised learning gain: (posttest − pretest) / √(1 − pretest), with "  # noqa: RUF001
            "both tests as shares of full marks."
        )
    return (
        f"{outcome} A policy is a rule for choosing actions: always:X takes the action X at every "
        "decision, and uniform draws evenly among the actions."
    )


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
            Cell(row["verdict"]),  # not bold, which in a report means best
            Cell(signed(row["value"], digits).removeprefix("+")),
            *map(Cell, estimate_texts(row["gain"], row, digits)),
            *(Cell(signed(row["true_gain"], digits)) for _ in truth),
            Cell(f"{row['effective_students']:,.0f}" if row["effective_students"] else GAP),
        ]
        for row in values.to_dict("records")
    ]
    header = ["Policy", "Verdict", "Value", "Gain", "95% interval", *truth, "Effective students"]
    return Grid(caption, header, [rows], n_text=2)


def gains_figure(values: pd.DataFrame, unit: str, *, simulated: bool = False) -> Sketch:
    """Each gain with its interval, and its `true_gain` if `values` has that column."""
    columns = values.reindex(columns=["policy", "gain", "low", "high", "verdict", "true_gain"])
    # On the figure itself, since it may be shown without the page.
    title = f"Gain in {unit} over the logged behaviour" + " (simulated)" * simulated
    return forest_plot([ForestRow(*row) for row in columns.itertuples(index=False)], title)
