"""HALIDE+'s time and log loss beside its peers', on the last semester of a log.

python scripts/measure_plus.py [--actions 30] [--students 300] [--folder FOLDER]

The log is made up, unless FOLDER holds decisions.csv and students.csv.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import halide_cli

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from scripts.simulators.logs import clean_log

SHAPE = {"steps": 40, "semesters": 5, "uneven": 0.5, "clock": "sessions", "features": 4}
SHAPE |= {"listed": "by student", "returning": False, "records": False}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=30)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--habit", default="markov")
    parser.add_argument("--folder", type=Path)
    parser.add_argument(
        "--methods", nargs="+", default=["halide", "halide_plus", "lightgbm", "gru"]
    )
    arguments = parser.parse_args()
    if folder := arguments.folder:
        log, grades = (pd.read_csv(folder / f"{name}.csv") for name in ("decisions", "students"))
    else:
        size = {"n_actions": arguments.actions, "students": arguments.students}
        log, grades, _ = clean_log(0, habit=arguments.habit, **SHAPE, **size)
    tested = log["semester"] == log["semester"].max()
    grades = grades[grades["semester"] != log["semester"].max()]
    for method in ("bc", "boosting"):  # so that no timed fit pays for an import
        halide_cli.fit(*clean_log(0, students=12, **SHAPE)[:2], method=method)

    taken = {}
    for method in arguments.methods:
        start = time.process_time()
        table = halide_cli.fit(log[~tested], grades, method=method).predict(log[tested])
        seconds = time.process_time() - start
        columns = table.columns.get_indexer("p_" + table["action"].astype(str))
        taken[method] = table.to_numpy()[np.arange(len(table)), columns].astype(float)
        print(f"{method}: {seconds:.1f} s, log loss {-np.log(taken[method]).mean():.4f}")
    if {"lightgbm", "gru"} <= taken.keys():
        print(f"their mean: log loss {-np.log((taken['lightgbm'] + taken['gru']) / 2).mean():.4f}")


if __name__ == "__main__":
    main()
