"""Measure the error and cover of `halide value`'s estimators, for the tables of docs/value.md.

    python scripts/measure_values.py [CASE ...] [--logs N] [--first-seed N]

Each case draws many logs from a tutor whose true gains are known. All cases take about 4
minutes on one core. The sepsis cases need ../shared/data/icu-sepsis.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.ingest.settings import table_settings
from halide_cli.ingest.sources import load_dataset
from halide_cli.settings import read_preset
from halide_cli.simulation import outcomes
from halide_cli.simulation.catalogue import fresh_cohort
from halide_cli.value.assessment import ESTIMATORS, assess
from halide_cli.value.experiment import Experiment
from halide_cli.value.study import Study

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from scripts.simulators.course import Course  # noqa: E402
from scripts.simulators.sequential import Drill, Sepsis, Workshop, fixed_policies  # noqa: E402

SEPSIS = ROOT.parent / "shared" / "data" / "icu-sepsis" / "dynamics.npz"


def study_of(config: dict[str, Any]) -> Study:
    return Experiment.of(load_dataset(config, scored=False), table_settings(config)).study


@dataclass(frozen=True)
class Packaged:
    """One of the package's own tutors, read as `halide value` reads it."""

    preset: str
    settings: dict[str, Any] = field(default_factory=dict)

    def run(self, n: int, seed: int) -> Study:
        scale = n / sum(self._config()["sizes"].values())
        return study_of(self._config(scale=scale, seed=seed))

    def gain(self, shares: np.ndarray) -> float:
        config = self._config()
        own_order = np.argsort(np.argsort(fresh_cohort(config, 1).actions))
        return outcomes.true_gain(
            config, lambda cohort: np.tile(shares[own_order], (cohort.n_students, 1)), 20_000
        )

    def _config(self, **more: Any) -> dict[str, Any]:
        return read_preset("dataset", self.preset, self.settings | more)


class CourseFiles(Course):
    """Each log is written to CSV files, and read as a user's would be."""

    def run(self, n: int, seed: int) -> Study:
        with tempfile.TemporaryDirectory() as folder:
            config = read_preset("dataset", "table", self.write(Path(folder), n, seed))
            return study_of(config)


@dataclass(frozen=True)
class Case:
    tutor: Callable[[], Any]
    students: int
    logs: int
    logged: bool = True  # whether the estimators are given the propensities
    compare: bool = False  # whether the other three estimators run too


CASES = {
    "planted": Case(partial(Packaged, "planted"), 600, 200, compare=True),
    "planted-6000": Case(partial(Packaged, "planted"), 6000, 10),
    "planted-idle": Case(partial(Packaged, "planted", {"effect": 0}), 600, 100),
    "planted-estimated": Case(partial(Packaged, "planted"), 600, 30, logged=False),
    "course": Case(CourseFiles, 600, 50),
    "course-uneven": Case(partial(CourseFiles, lean=2.5, floor=0.03), 600, 30),
    "workshop": Case(Workshop, 600, 100, compare=True),
    "workshop-6000": Case(Workshop, 6000, 15),
    **{f"drill-{k}": Case(partial(Drill, k), 600, 100, compare=k < 8) for k in (2, 4, 8, 16)},
    "sepsis-expert": Case(partial(Sepsis, SEPSIS, 0.0), 2000, 5),
    "sepsis-mixed": Case(partial(Sepsis, SEPSIS, 0.5), 2000, 5),
    "sepsis-random": Case(partial(Sepsis, SEPSIS, 1.0), 2000, 5),
}


def measure(case: Case, seeds: range) -> pd.DataFrame:
    """One row for each log, policy and estimator."""
    tutor = case.tutor()
    fixed = fixed_policies(tutor.run(100, 0))
    truth = {name: tutor.gain(shares[0]) for name, shares in fixed.items()}
    rows = []
    for seed in seeds:
        study = tutor.run(case.students, seed)
        if not case.logged:
            study = replace(study, propensities=np.full(study.n_rows, np.nan))
        for name, value in assess(
            study, fixed_policies(study), compare=case.compare
        ).policies.items():
            if value.estimate and not value.estimate.error:
                continue  # the policy is the logged behaviour
            for estimator in ESTIMATORS if case.compare else ESTIMATORS[:1]:
                row = {"seed": seed, "policy": name, "estimator": estimator, "truth": truth[name]}
                if estimate := value.estimates.get(estimator):
                    low, high = estimate.interval
                    row |= {
                        "error": estimate.gain - truth[name],
                        "half_width": (high - low) / 2,
                        "cover": float(low <= truth[name] <= high),
                    }
                rows.append(row | {"verdict": value.verdict})
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=frame.columns.union(["error", "half_width", "cover"]))


def summarise(rows: pd.DataFrame, by: str) -> str:
    table = rows.groupby(by, sort=False).agg(
        truth=("truth", "mean"),
        withheld=("error", lambda errors: errors.isna().mean()),
        bias=("error", "mean"),
        rmse=("error", lambda errors: np.sqrt((errors**2).mean())),
        half_width=("half_width", "mean"),
        cover=("cover", "mean"),
    )
    return str(table.to_string(float_format="{:.3f}".format))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--logs", type=int, help="in place of each case's own number")
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    for name in arguments.cases or CASES:
        case, started = CASES[name], time.process_time()
        n_logs = arguments.logs or case.logs
        rows = measure(case, range(arguments.first_seed, arguments.first_seed + n_logs))
        headline = rows[rows["estimator"] == ESTIMATORS[0]]
        said = headline["verdict"] != "unclear"
        wrong = said & (np.where(headline["verdict"] == "better", 1, -1) * headline["truth"] <= 0)
        seconds = time.process_time() - started
        print(f"\n{name}: {n_logs} logs of {case.students:,} students, {seconds:.0f} CPU seconds")
        print(summarise(rows, "estimator"))
        if headline["policy"].nunique() < 10:
            print(summarise(headline, "policy"))
        print(
            f"verdicts: {said.mean():.1%} of rows; false in {wrong.mean():.1%} of rows and "
            f"{wrong.groupby(headline['seed']).any().mean():.1%} of tables",
            flush=True,
        )


if __name__ == "__main__":
    main()
