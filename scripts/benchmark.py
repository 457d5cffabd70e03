"""Measure halide's speed against its targets. docs/performance.md explains each row.

pip install ".[benchmark]"
python scripts/benchmark.py [PART ...] [--ticc-series series.csv.gz] [--rival CHECKOUT]
"""

import argparse
import platform
from functools import cache
from pathlib import Path

from benchmarks import growth, kernels, processes
from joblib import cpu_count
from threadpoolctl import threadpool_limits

PARTS = (
    "admm",
    "edm",
    "ticc",
    "live",
    "start",
    "run",
    "table",
    "sweep",
    "rival",
    "scaling",
    "million",
)


@cache
def yardstick() -> float:
    with threadpool_limits(1):
        return kernels.yardstick()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--ticc-series", type=Path, help="the original TICC solver's example")
    parser.add_argument("--rival", type=Path, help="a checkout of another version, for `rival`")
    parser.add_argument("--rounds", type=int, default=3, help="of `sweep` and `rival`")
    parser.add_argument("--methods", nargs="+", help="for `scaling`; by default all")
    arguments = parser.parse_args()
    needs = {
        "ticc": ("--ticc-series", arguments.ticc_series),
        "rival": ("--rival", arguments.rival),
    }
    lacking = {part: option for part, (option, given) in needs.items() if not given}
    parts = arguments.parts or [part for part in PARTS if part not in lacking]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for part in lacking.keys() & parts:
        parser.error(f"{part} needs {lacking[part]}")

    print(f"{platform.machine()}, {cpu_count()} cores.\n")
    measures = {
        "admm": kernels.admm,
        "edm": kernels.edm,
        "ticc": lambda: kernels.ticc(arguments.ticc_series),
        "live": kernels.live,
        "start": processes.start,
        "run": lambda: processes.run(yardstick()),
        "table": lambda: processes.table(yardstick()),
        "sweep": lambda: processes.sweep(arguments.rounds),
        "rival": lambda: processes.against(arguments.rival, arguments.rounds),
        "scaling": lambda: growth.scaling(arguments.methods),
        "million": processes.million,
    }
    print("| work | measured | target | met |\n|---|---|---|---|")
    for part in parts:
        for work, measured, target, met in measures[part]():
            print(f"| {work} | {measured} | {target} | {'yes' if met else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
