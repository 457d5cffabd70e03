"""Redraw the README's picture from what `halide describe` finds in PISA's climate problem."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from halide_cli.describe.description import describe
from halide_cli.describe.figures import draw_profiles
from halide_cli.describe.network import draw_network
from halide_cli.pages.palette import MUTED
from halide_cli.pages.style import figure_style
from scripts.measure_descriptions import in_folder

IMAGE = Path(__file__).resolve().parents[1] / "docs" / "images" / "describe.png"
CREDIT = "Data: OECD, PISA 2012, Climate control,\nas distributed in the R package LOGAN"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pisa", type=Path, help="a folder with decisions.csv and students.csv")
    parser.add_argument("--output", type=Path, default=IMAGE)
    arguments = parser.parse_args()

    found = describe(in_folder(arguments.pisa))
    labels = found.kinds.labels
    shares = np.bincount(labels) / len(labels)
    titles = [f"{name} ({share:.0%})" for name, share in zip(found.kind_names, shares, strict=True)]
    with figure_style():
        figure = Figure(figsize=(9, 5), layout="constrained")
        left, right = figure.subfigures(1, 2, wspace=0.05)
        draw_network(left.subplots(), found.actions, labels >= 0)
        draw_profiles(right, found.actions, labels, titles, found.means(labels), "score")
        left.suptitle(f"What {len(labels):,} students do next", weight="bold", size=11)
        right.suptitle("Kinds that recur, and their scores", weight="bold", size=11)
        left.supxlabel(CREDIT, size=7.5, color=MUTED)
        figure.savefig(arguments.output, dpi=150, bbox_inches="tight")
    print(f"Wrote {arguments.output} ({arguments.output.stat().st_size // 1000} KB)")


if __name__ == "__main__":
    main()
