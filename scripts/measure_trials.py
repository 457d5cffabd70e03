"""Measure the comparison of arms on made-up trials, for the table of docs/trial.md.

Each design runs with unequal arms, for the intervals' cover, and with equal ones, for false
verdicts. Seeds below 5,000 served in development.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

from halide_cli.value.arms import ArmComparison, assignment

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.simulators.trials import ARMS, SETTINGS, trial

EFFECTS = (-0.03, 0.05, 0.0)
DESIGNS = {
    "300 students": {},
    "30 classes": {"classes": 30},
    "12 classes": {"classes": 12},
    "30 classes, and 15% leave": {"classes": 30, "leave": (0.15,) * 3},
    "300 students, and one arm's weakest 15% leave": {"leave": (0, 0.15, 0), "weakest": True},
}


def pairs_of(seeds: range, effects: tuple[float, ...], design: dict) -> pd.DataFrame:
    tables = {
        seed: ArmComparison.of(assignment(trial(seed, effects, **design), SETTINGS)).pairs
        for seed in seeds
    }
    pairs = pd.concat(tables, names=["seed"]).query("arm < other")
    truth = dict(zip(ARMS, effects, strict=True))
    return pairs.assign(truth=pairs["arm"].map(truth) - pairs["other"].map(truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=5000)
    arguments = parser.parse_args()
    first, count = arguments.first_seed, arguments.trials
    print("| three arms | cover | half-width | withheld | false verdict |\n|---|---|---|---|---|")
    for name, design in DESIGNS.items():
        pairs = pairs_of(range(first, first + count), EFFECTS, design)
        equal = pairs_of(range(first + count, first + 2 * count), (0.0,) * 3, design)
        valued = pairs.dropna(subset="difference")
        cover = valued["truth"].between(valued["low"], valued["high"]).mean()
        margin = (valued["high"] - valued["low"]).mean() / 2
        false = (equal["verdict"] != "unclear").groupby("seed").any().mean()
        withheld = 1 - len(valued) / len(pairs)
        print(f"| {name} | {cover:.1%} | {margin:.3f} | {withheld:.1%} | {false:.1%} |", flush=True)


if __name__ == "__main__":
    main()
