"""How often `halide explain` is right on planted logs, and how well its strategies recur.

python scripts/measure_explanations.py planted [--seeds 5] [CASE...]
python scripts/measure_explanations.py agreement SWEEP DECISIONS
"""

import argparse
import sys
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from halide_cli.evaluation.record import read_record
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
}


def measure_planted(cases: list[str], seeds: int) -> None:
    print("| case | planted | shown | ARI | cues found | largest group | false drivers | seconds |")
    print("|---" * 8 + "|")
    for case in cases:
        shown, aris, found, cues, largest, false = [], [], 0, 0, 0, 0
        began = time.process_time()
        for seed in range(seeds):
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
        seconds = (time.process_time() - began) / seeds
        cells = [case, len(planted.cues), " ".join(shown), f"{np.mean(aris):.2f}"]
        cells += [f"{found} of {cues}", largest, false, f"{seconds:.1f}"]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def measure_agreement(sweep: Path, decisions: Path) -> None:
    """Between seeds, for each fold's model on the whole log. The seed draws the halves too."""
    labels = defaultdict(list)
    for folder in sorted(sweep.glob("*/models/*")):
        record, model = read_record(folder.parents[1]), load_model(folder)
        log, rng = read_decisions(model, decisions)[0], np.random.default_rng(record.seed)
        evidence = gather(model, log, None, rng)
        if evidence.strategies is not None:
            shown = analyse(evidence, rng, lambda _: None)
            drivers = {driver.columns[0] for each in shown.strategies for driver in each.drivers}
            found = (evidence.strategies.argmax(axis=1), shown.use.argmax(axis=1), drivers)
            labels[record.method, folder.name].append(found)
    print("| method | fold | model's strategies, ARI | shown | shown, ARI | drivers, Jaccard |")
    print("|---" * 6 + "|")
    for (method, fold), seeds in labels.items():
        pairs = list(combinations(seeds, 2))
        own, ours = (np.mean([adjusted_rand_score(a[i], b[i]) for a, b in pairs]) for i in (0, 1))
        same = np.mean([len(a[2] & b[2]) / max(len(a[2] | b[2]), 1) for a, b in pairs])
        counts = " ".join(str(each[1].max() + 1) for each in seeds)
        print(f"| {method} | {fold} | {own:.2f} | {counts} | {ours:.2f} | {same:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    planted = commands.add_parser("planted")
    planted.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    planted.add_argument("--seeds", type=int, default=5)
    agreement = commands.add_parser("agreement")
    agreement.add_argument("sweep", type=Path, help="of `halide run -m seed=0,1,2`")
    agreement.add_argument("decisions", type=Path)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.command == "planted":
            measure_planted(arguments.cases or list(CASES), arguments.seeds)
        else:
            measure_agreement(arguments.sweep, arguments.decisions)


if __name__ == "__main__":
    main()
