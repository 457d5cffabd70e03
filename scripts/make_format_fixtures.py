"""Write a small model and a small run in the current format, for tests/models/test_formats.py.

    python scripts/make_format_fixtures.py tests/fixtures/format1

Fixtures stand for what users have on disk. Once a format is released, leave its fixtures alone.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from halide_cli import load
from halide_cli.files import atomic

ACTIONS = np.array(["hint", "solve", "worked example"])
SETTINGS = (
    "method=halide data=e_plus_i method.Q=2 method.O=2 method.K=2 method.hidden_units=4 "
    "method.max_updates=200 device=cpu workers=1 dataset=table dataset.name=simulated "
    "dataset.decisions=decisions.csv dataset.students=students.csv "
    "dataset.history.outcomes=[correct] dataset.history.signals=[shares]"
)


def write_tables(folder: Path) -> None:
    """Random students, with a category, empty cells and an outcome."""
    rng = np.random.default_rng(0)
    students = pd.DataFrame(
        {"student": [f"{n:03}" for n in range(24)], "semester": np.repeat(["S21", "S22"], 12)}
    )
    decisions = students.loc[students.index.repeat(5)]
    rows = len(decisions)
    mastery = rng.normal(size=rows).round(2)
    decisions.assign(
        time=rng.integers(1, 90, rows).cumsum(),
        action=ACTIONS[np.digitize(mastery + rng.normal(size=rows) / 2, [-0.4, 0.4])],
        mastery=mastery,
        pace=np.where(rng.random(rows) < 0.1, np.nan, rng.integers(20, 80, rows)),
        topic=rng.choice(["algebra", "geometry"], rows),
        correct=rng.integers(2, size=rows),
    ).to_csv(folder / "decisions.csv", index=False)
    pretest, posttest = rng.integers(10, 95, (2, len(students)))
    students.assign(pretest=pretest, posttest=posttest).to_csv(folder / "students.csv", index=False)


def halide(folder: Path, words: str) -> None:
    """Run inside `folder`, so that no file records a path of this machine."""
    program = [sys.executable, "-c", "from halide_cli.cli import main; main()"]
    subprocess.run([*program, *words.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def write_live_state(folder: Path) -> None:
    """The first student, waiting for the action of their third decision."""
    *done, waiting = pd.read_csv(folder / "decisions.csv").head(3).to_dict("records")
    student = load(folder / "model").start()
    for row in done:
        student.predict(row, time=row["time"])
        student.observe(row["action"], row)
    student.predict(waiting, time=waiting["time"])
    (folder / "student.json").write_text(student.to_json() + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the fixtures of the current format.")
    parser.add_argument("folder", type=Path, help="must not exist yet")
    with atomic(parser.parse_args().folder.resolve()) as folder:
        folder.mkdir()
        write_tables(folder)
        halide(folder, f"run {SETTINGS} hydra.run.dir=run")
        halide(folder, f"fit {SETTINGS} hydra.run.dir=fitted")
        (folder / "fitted" / "model").rename(folder / "model")
        halide(folder, "predict model decisions.csv --output predictions.csv")
        write_live_state(folder)
        shutil.rmtree(folder / "fitted")
        shutil.rmtree(folder / "run" / ".hydra")
        (folder / "run" / ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
