"""Colours and marks that the figures share. A thing keeps its colour from figure to figure."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from halide_cli.explain.wording import percent
from halide_cli.pages import text
from halide_cli.pages.document import Swatch
from halide_cli.pages.palette import PALETTE
from halide_cli.trajectories import UNKNOWN_ACTION, Array

WIDTH = 8.6  # inches
GREY = "#aab2bd"
DIVERGING = LinearSegmentedColormap.from_list("diverging", ["#b8500f", "#f7f7f7", "#0b5f99"])
SEQUENTIAL = LinearSegmentedColormap.from_list("sequential", ["#f7f9fb", "#0b5f99"])

_MORE = tuple(to_hex(colour) for colour in colormaps["tab20b"](np.arange(20) * 7 % 20))
_STRATEGIES = ("#3d2c6b", "#a58fd0", "#e3d9f2", "#8a5a44", "#d2ab8f", "#4d5763", *_MORE)
# Paul Tol's bright scheme, which readers with colour blindness can tell apart.
_ACTIONS = ("#4477aa", "#ee6677", "#ccbb44", "#228833", "#66ccee", "#aa3377", *_MORE)


def state_colour(index: int) -> str:
    return (PALETTE + _MORE)[index % len(PALETTE + _MORE)]


def strategy_colour(index: int) -> str:
    return _STRATEGIES[index % len(_STRATEGIES)]


def action_colour(index: int) -> str:
    """Grey for UNKNOWN_ACTION, which stands for several."""
    return GREY if index == UNKNOWN_ACTION else _ACTIONS[index % len(_ACTIONS)]


def ink_on(colour: str | tuple) -> str:
    """Black or white, whichever has the higher contrast with `colour` by WCAG's luminance."""
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return "black" if linear @ [0.2126, 0.7152, 0.0722] > 0.179 else "white"


def chip(number: int, colour_of: Callable[[int], str]) -> Swatch:
    """A strategy's or a state's number, from 1, on its colour."""
    return Swatch(str(number), colour_of(number - 1), ink_on(colour_of(number - 1)))


def action_mix(shares: Array, names: Sequence[str], numbers: Array | None = None) -> list[Swatch]:
    """The colours go by the actions' `numbers` in the model, or else by their order."""
    numbers = np.arange(len(names)) if numbers is None else numbers
    return [
        Swatch(f"{name} {percent(share)}", action_colour(int(number)), share=share)
        for share, name, number in zip(shares, names, numbers, strict=True)
    ]


def name(words: str, longest: int = 40) -> str:
    """A user's name for a plot, shortened in the middle since names often differ at the end."""
    return text.plot(text.shortened(words, longest))


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def swatches(colours: Sequence[str]) -> list[Patch]:
    return [Patch(facecolor=colour) for colour in colours]


def bare(axes: Axes) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def heatmap(
    axes: Axes,
    values: Array,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    signed: bool,
    digits: int = 2,
) -> None:
    """A table of shaded numbers: signed ones around 0, or else probabilities."""
    limit = max(float(np.abs(values).max()), 0.5)  # so that small values stay pale
    colours, scale = (
        (DIVERGING, Normalize(-limit, limit)) if signed else (SEQUENTIAL, Normalize(0, 1))
    )
    axes.pcolormesh(values, cmap=colours, norm=scale, edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.invert_yaxis()
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    bare(axes)
    if len(columns) > 16:
        return
    for (row, column), value in np.ndenumerate(values):
        label = f"{value:+z.{digits}f}".replace("-", "\u2212") if signed else f"{100 * value:.0f}"
        colour = ink_on(colours(scale(value)))
        axes.text(
            column + 0.5, row + 0.5, label, ha="center", va="center", color=colour, size=8
        ).set_in_layout(False)
