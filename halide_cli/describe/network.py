"""The transition network: actions on a circle, and an arrow to what comes next."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from halide_cli.describe.sequences import OTHER, Actions
from halide_cli.pages.palette import INK, MUTED, PALETTE
from halide_cli.pages.text import one_line, plot, shortened
from halide_cli.trajectories import Array

MOST_ACTIONS = 9
LEAST_SHARE = 0.05
_MOST_ARROWS = 20
_BEND = 0.13  # of an arrow's length, which parts it from the one that comes back
_ALONG = np.linspace(0, 1, 200)[:, None]


def colours(actions: Actions) -> list[str]:
    return ["#b4bac2" if name == OTHER else PALETTE[at] for at, name in enumerate(actions.names)]


def drawn_arrows(shares: Array) -> Array:
    """[arrow, 2] from shares [action, next]: each action's commonest change, and other big ones."""
    changes = shares * (1 - np.eye(len(shares)))
    merits = np.where((changes == changes.max(axis=1, keepdims=True)) & (changes > 0), 1, changes)
    order = np.argsort(-merits, axis=None, kind="stable")[:_MOST_ARROWS]
    return np.transpose(np.unravel_index(order[merits.flat[order] >= LEAST_SHARE], shares.shape))


def _label(axes: Axes, text: str, x: float, y: float, gap: float, n_actions: int) -> None:
    """Outside the circle, where no arrow passes, and clear of its neighbours' labels."""
    across, upright = "left" if x > 0 else "right", "bottom" if y >= 0 else "top"
    if abs(y) < 0.6 and n_actions > 2:
        x, upright = x + np.sign(x) * gap, "center"
    elif n_actions > 6 and abs(x) > 0.1:
        x, y = x - 0.2 * np.sign(x), y + np.sign(y) * gap
    else:
        y, across = y + (gap if y >= 0 else -gap), "center"
    axes.text(x, y, text, ha=across, va=upright, size=8.5, linespacing=1.15)


def draw_network(axes: Axes, actions: Actions, chosen: Array) -> None:
    """Of the `chosen` trajectories, a mask. Every choice has its actions in the same places."""
    counts, totals = actions.transitions(chosen).toarray(), actions.totals(chosen)
    shares, sizes = counts / np.maximum(counts.sum(axis=1)[:, None], 1), totals / totals.sum()
    if actions.names[-1] == OTHER:  # its arrows would crowd out those that say something
        shares, sizes = shares[:-1, :-1], sizes[:-1]
    angles = 2 * np.pi * (np.arange(len(sizes)) - 0.5) / len(sizes)
    places = np.column_stack([np.sin(angles), np.cos(angles) * (len(sizes) > 2)])
    radii, inks = np.maximum(0.36 * np.sqrt(sizes), 0.07), colours(actions)
    for at, (x, y) in enumerate(places):
        axes.add_patch(Circle((x, y), radii[at], color=inks[at], zorder=3))
        lines = [*map(plot, textwrap.wrap(shortened(one_line(actions.names[at]), 30), 16))]
        lines += [f"repeats {shares[at, at]:.0%}"] * bool(counts[at].any())
        _label(axes, "\n".join(lines), x, y, radii[at] + 0.04, len(sizes))
    labelled = list(places)
    for start, end in drawn_arrows(shares):
        step = places[end] - places[start]
        curve = places[start] + _ALONG * step
        curve += 2 * _ALONG * (1 - _ALONG) * _BEND * np.array([step[1], -step[0]])
        away = [np.hypot(*(curve - places[at]).T) - radii[at] for at in (start, end)]
        curve, share = curve[(away[0] > 0) & (away[1] > 0.04)], shares[start, end]
        tail = curve[np.hypot(*(curve - curve[-1]).T) > 0.06 + 0.08 * share]
        ink, layer = inks[start], 1 + share
        axes.plot(*tail.T, color=ink, lw=0.5 + 8 * share, solid_capstyle="butt", zorder=layer)
        head = FancyArrowPatch(
            path=Path([tail[max(len(tail) - 8, 0)], curve[-1]]), arrowstyle="-|>"
        )
        head.set(color=ink, linewidth=0, mutation_scale=16 + 34 * share, zorder=layer)
        axes.add_patch(head)
        # Its number goes near its start, where no other is in the way.
        spots = tail[len(tail) // 5 : 3 * len(tail) // 4 + 1]
        room = np.linalg.norm(spots[:, None] - labelled, axis=2).min(axis=1)
        labelled.append(spot := spots[np.minimum(room, 0.3).argmax()])
        box = {"boxstyle": "round,pad=0.13", "facecolor": "white", "edgecolor": "none"}
        ink = INK if share >= 2 * LEAST_SHARE else MUTED
        axes.text(
            spot[0], spot[1], f"{share:.0%}", ha="center", va="center", size=8, color=ink, bbox=box
        )
    height = np.array([places[:, 1].min() - 0.42, places[:, 1].max() + 0.42])
    axes.set(xlim=(-1.3, 1.3), ylim=height, aspect="equal")
    axes.set_axis_off()
