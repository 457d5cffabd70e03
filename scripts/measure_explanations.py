"""How often `halide explain` is right on planted logs, and how well its strategies recur.

python scripts/measure_explanations.py planted [--seeds 5] [--first-seed 0] [CASE...]
python scripts/measure_explanations.py agreement FOLDER [KEY=VALUE...]
"""

import argparse
import sys
import tempfile
import time
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import halide_cli
from halide_cli.explain.analysis import analyse
from halide_cli.explain.evidence import gather
from halide_cli.ingest.prediction_input import read_decisions
from halide_cli.model.storage import load_model

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from scripts.simulators.planted_logs import analyse_log, plant

ONE = {"strategies": 1}
CASES: dict[str, dict[str, Any]] = {
    "three": {},
    "weak-favourites": {"favourite": 0.5, "cue": 1.0},
    "weak-cues": {"cue": 0.5},
    "both-weak": {"favourite": 0.8, "cue": 0.6, "target": 0},
    "mixed-signs": {"favourite": 2.5, "cue": [1.5, -1.0, 0.8], "target": 0},
    "no-favourites": {"favourite": 0.0},
    "strong-favourites": {"favourite": 3.0, "cue": 0.8, "target": 0},
    "no-cues": {"cue": 0.0},
    "two": {"strategies": 2},
    "four": {"strategies": 4, "actions": 4},
    "unequal": {"shares": [0.6, 0.28, 0.12]},
    "switching": {"hazard": 0.1},
    "slow-features": {"memory": 0.9},
    "near-copies": {"correlation": 0.98},
    "quirks": {"quirk": 0.4},
    "60-students": {"students": 60},
    "random": ONE | {"favourite": 0.0, "cue": 0.0},
    "one": ONE | {"shared": 0.7},
    "one-habit": ONE | {"favourite": 0.0, "habit": 1.5},
    "one-quirks": ONE | {"favourite": 0.0, "quirk": 0.8},
    "one-bend": ONE | {"bend": 1.0, "memory": 0.9},
    "one-bend-habit": ONE | {"favourite": 0.0, "bend": 1.0, "memory": 0.9, "habit": 1.0},
    "one-joint": ONE | {"favourite": 0.0, "joint": 1.5, "memory": 0.9},
    "one-dense": ONE | {"favourite": 0.0, "cue": 0.0, "dense": 0.3, "memory": 0.9},
    "one-markov": ONE | {"favourite": 0.0, "cue": 0.0, "markov": 1.5},
    "one-quirks-two-actions": ONE | {"favourite": 0.0, "quirk": 1.0, "actions": 2},
}


def measure_planted(cases: list[str], seeds: range) -> None:
    print("| case | planted | shown | ARI | cues found | largest group | false drivers | seconds |")
    print("|---" * 8 + "|")
    for case in cases:
        shown, aris, found, cues, largest, false = [], [], 0, 0, 0, 0
        began = time.process_time()
        for seed in seeds:
            planted = plant(seed, **CASES[case])
            analysis = analyse_log(planted.decisions, seed)
            labels = analysis.use.argmax(axis=1)
            shown.append(str(len(analysis.strategies)))
            aris.append(adjusted_rand_score(planted.strategies, labels))
            hits = set()
            for index, strategy in enumerate(analysis.strategies):
                # A strategy answers for the planted ones that it mostly holds.
                held = pd.Series(labels == index).groupby(planted.strategies).mean() > 0.5
                true = {(k, cue) for k in held.index[held] for cue in planted.cues[k]}
                for driver in strategy.drivers:
                    own = {(k, cue) for k, cue in true if cue in driver.columns}
                    hits, false = hits | own, false + (not own)
                    largest = max(largest, len(driver.columns))
            found, cues = found + len(hits), cues + sum(map(len, planted.cues))
        seconds = (time.process_time() - began) / len(seeds)
        cells = [case, len(planted.cues), " ".join(shown), f"{np.mean(aris):.2f}"]
        cells += [f"{found} of {cues}", largest, false, f"{seconds:.1f}"]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def measure_agreement(folder: Path, dataset: dict[str, str], seeds: int) -> None:
    """Between seeds, of `halide` fitted on the whole log. The seed draws the halves too."""
    decisions, students = (pd.read_csv(folder / f"{n}.csv") for n in ("decisions", "students"))
    fits = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as scratch:
            halide_cli.fit(decisions, students, dataset=dataset, seed=seed).save(f"{scratch}/m")
            model = load_model(f"{scratch}/m")
        rng = np.random.default_rng(seed)
        evidence = gather(model, read_decisions(model, decisions)[0], None, rng)
        shown = analyse(evidence, rng, lambda _: None)
        drivers = {driver.columns[0] for each in shown.strategies for driver in each.drivers}
        fits.append((evidence.strategies.argmax(axis=1), shown.use.argmax(axis=1), drivers))
        print(f"Seed {seed}: {', '.join(each.name for each in shown.strategies)}", flush=True)
    pairs = list(combinations(fits, 2))
    for index, name in enumerate(["Components", "Strategies"]):
        print(name, "ARI", *(f"{adjusted_rand_score(a[index], b[index]):.2f}" for a, b in pairs))
    same = (len(a[2] & b[2]) / max(len(a[2] | b[2]), 1) for a, b in pairs)
    print("Drivers Jaccard", *(f"{each:.2f}" for each in same))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    planted = commands.add_parser("planted")
    planted.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    planted.add_argument("--seeds", type=int, default=5)
    planted.add_argument("--first-seed", type=int, default=0)
    agreement = commands.add_parser("agreement")
    agreement.add_argument("folder", type=Path, help="with decisions.csv and students.csv")
    agreement.add_argument("dataset", nargs="*", metavar="KEY=VALUE", help="such as time_of=offer")
    agreement.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.command == "planted":
            seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
            measure_planted(arguments.cases or list(CASES), seeds)
        else:
            dataset = dict(pair.split("=", 1) for pair in arguments.dataset)
            measure_agreement(arguments.folder, dataset, arguments.seeds)


if __name__ == "__main__":
    main()
