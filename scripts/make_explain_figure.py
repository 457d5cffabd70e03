"""Redraw docs/images/strategies.png, unless it says something that is false of the simulator."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from halide_cli.data.quality import QualitySettings
from halide_cli.explain.analysis import Analysis
from halide_cli.explain.explanation import explain
from halide_cli.explain.page import draw
from halide_cli.ingest.sources import load_dataset
from halide_cli.methods.base import load_method
from halide_cli.pages.style import figure_style
from halide_cli.seeds import named_seed
from halide_cli.settings import build, read_preset
from halide_cli.simulation.tutor import _POLICIES, ACTIONS, STRATEGIES, simulate
from halide_cli.training import ALL_SEMESTERS, fit_model
from halide_cli.trajectories import Array

IMAGE = Path(__file__).resolve().parents[1] / "docs" / "images" / "strategies.png"
# The default 244 students of 10 steps are too few to tell the strategies from one policy.
SIZE = {"scale": 2, "steps": 30}
CUES = ("problem_difficulty", "correct_share_recent", "problem_new_skills")  # as in _POLICIES


def agreement(found: Array, planted: Array) -> str:
    counts = pd.crosstab(found, planted).to_numpy()
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()
    return f"{matched:.0%} of decisions, ARI {adjusted_rand_score(planted, found):.2f}"


def falsehoods(analysis: Analysis, planted: Array) -> Iterator[str]:
    """Each driver must be led by a cue of its planted strategy [row], in the right direction."""
    likeliest = analysis.use.argmax(axis=1)
    if len(analysis.strategies) != len(STRATEGIES):
        yield f"It shows {len(analysis.strategies)} strategies, not {len(STRATEGIES)}."
    for index, strategy in enumerate(analysis.strategies):
        logits = _POLICIES[STRATEGIES.index(pd.Series(planted[likeliest == index]).mode()[0])]
        slopes = logits[:, 1:] - softmax(logits[:, 0]) @ logits[:, 1:]  # [action, cue] of log p
        for each in strategy.influences:
            moved = slopes[ACTIONS.index(analysis.options[each.action])]
            lead = dict(zip(CUES, moved, strict=True)).get(each.term.name, 0)
            if not lead or (lead > 0) != (each.effect.value > 0):
                yield f"{each.term.name} does not move strategy {strategy.number} that way."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="halide", help="one that has strategies")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=IMAGE)
    arguments = parser.parse_args()

    config = read_preset("dataset", "simulated") | SIZE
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
    if (own := explanation.evidence.strategies) is None:
        parser.error(f"{arguments.method} has no strategies")
    planted, analysis = simulate(config).truth["strategy"].to_numpy(), explanation.analysis
    print(f"The strategy matches the planted one in {agreement(analysis.use.argmax(1), planted)}.")
    print(f"The model's own matches it in {agreement(own.argmax(axis=1), planted)}.")
    print(f"The action alone matches it in {agreement(dataset.log.actions, planted)}.")
    if wrong := list(falsehoods(analysis, planted)):
        raise SystemExit(f"The figure is not drawn. {' '.join(wrong)}")

    with figure_style():
        figure = next(figure for name, figure in draw(explanation) if name == "strategies")
        size = f"{len(dataset.log.lengths)} students of {SIZE['steps']} decisions"
        figure.texts[-1].set_text(f"Simulated data: {size}")
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(arguments.output, dpi=130, bbox_inches="tight")
    print(f"Wrote {arguments.output} ({arguments.output.stat().st_size // 1000} KB)")


if __name__ == "__main__":
    main()
