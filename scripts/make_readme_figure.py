"""Redraw docs/images/strategies.png, and say how well its strategies match the planted ones."""

import argparse
from pathlib import Path

import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from halide_cli.data.quality import QualitySettings
from halide_cli.data.simulator import simulate
from halide_cli.data.sources import load_dataset
from halide_cli.explain.page import draw, explain
from halide_cli.methods.base import load_method
from halide_cli.methods.model import ALL_SEMESTERS, fit_model, named_seed
from halide_cli.report.style import figure_style
from halide_cli.settings import build, read_preset
from halide_cli.trajectories import Array

IMAGE = Path(__file__).resolve().parents[1] / "docs" / "images" / "strategies.png"


def agreement(found: Array, planted: Array) -> str:
    counts = pd.crosstab(found, planted).to_numpy()
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()
    return f"{matched:.0%} of decisions, ARI {adjusted_rand_score(planted, found):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="halide", help="one that has strategies")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=IMAGE)
    arguments = parser.parse_args()

    config = read_preset("dataset", "simulated")
    dataset = load_dataset(config)
    model = fit_model(
        dataset,
        load_method(arguments.method),
        data="e_plus_i",
        quality=build(QualitySettings, read_preset("quality", "default"), "quality"),
        dataset_config=config,
        seed=named_seed(arguments.seed, ALL_SEMESTERS),
    )
    explanation = explain(model, dataset.log)
    if (strategies := explanation.evidence.strategies) is None:
        parser.error(f"{arguments.method} has no strategies")
    planted = simulate(config).truth["strategy"].to_numpy()
    print(f"The strategy matches the planted one in {agreement(strategies.argmax(1), planted)}.")
    print(f"The action alone matches it in {agreement(dataset.log.actions, planted)}.")

    with figure_style():
        figure = next(figure for name, figure in draw(explanation) if name == "strategies")
        stamp = figure.texts[-1]
        stamp.set_text(f"{arguments.method} on {stamp.get_text().lower()}")
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(arguments.output, dpi=130, bbox_inches="tight")
    print(f"Wrote {arguments.output} ({arguments.output.stat().st_size // 1000} KB)")


if __name__ == "__main__":
    main()
