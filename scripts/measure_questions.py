"""How often halide asks of a clean made-up log, and how often it finds a planted fault.

python scripts/measure_questions.py [--logs 400] [--first-seed 0]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from halide_cli.errors import InputError
from halide_cli.ingest.sources import dataset_from_frames

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from scripts.simulators.logs import FAULTS, clean_log


def question(log, grades) -> str | None:
    try:
        dataset_from_frames(log, grades, {})
    except InputError as error:
        return str(error)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.logs)

    needless = 0
    for seed in seeds:
        log, grades, shape = clean_log(seed)
        if asked := question(log, grades):
            needless += 1
            print(f"seed {seed}, {shape}:\n  {' '.join(asked.splitlines()[2:4])}")
    print(f"Needless questions: {needless} of {len(seeds)} clean logs")

    found, tried = Counter(), seeds[: len(seeds) // 10]
    for name, plant in FAULTS.items():
        for seed in tried:
            log, grades, _ = clean_log(seed, **plant.needs)
            found[name] += bool(question(*plant(log, grades, np.random.default_rng(seed))))
        print(f"{name}: asked of {found[name]} of {len(tried)}")


if __name__ == "__main__":
    main()
