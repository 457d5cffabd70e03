"""Write small models, live students, a sweep and a serving store, for tests/released.

    python scripts/make_format_fixtures.py tests/fixtures/format3

Fixtures stand for what users have on disk. Once a format is released, leave its fixtures alone.
"""

import argparse
import contextlib
import json
import multiprocessing
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import torch  # noqa: F401 (loaded once, for all of the forked commands)

from halide_cli import cli, load
from halide_cli.files import atomic

ACTIONS = np.array(["hint", "solve", "worked example"])
STUDENTS, STEPS = 36, 8
DATA = (
    "data=e_plus_i device=cpu workers=1 dataset=table dataset.name=simulated "
    "dataset.decisions=decisions.csv dataset.students=students.csv "
    "dataset.history.outcomes=[correct]"
)
NETWORK = "method.hidden_units=4 method.max_updates=200"
HIERARCHY = f"method.Q=2 method.O=2 method.K=2 {NETWORK}"
PLUS = f"method=halide_plus method.Q=2 method.O=2 {NETWORK}"
FEW_SIGNALS = "dataset.history.signals=[shares]"
SWEEP = f"-m method=majority,logistic,halide method.C=0.01,1 {HIERARCHY} {DATA} {FEW_SIGNALS}"
SERVED = "halide"
# Every kind of predictor, and each shape that one can take.
KINDS = {
    "halide": f"method=halide {HIERARCHY} method.segment_dims=3",
    "edm": f"method=edm {NETWORK}",
    "em_edm": f"method=em_edm method.O=2 {NETWORK}",
    "themes0": f"method=themes0 method.Q=2 {NETWORK} {FEW_SIGNALS}",
    "themes1": f"method=themes1 method.Q=2 method.O=2 {NETWORK} {FEW_SIGNALS}",
    "ahirl": f"method=ahirl method.subtasks.max_clusters=2 {NETWORK}",
    "mil": f"method=mil {NETWORK}",
    "gp_dqn": f"method=gp_dqn {NETWORK}",
    "cql": f"method=cql {NETWORK}",
    "awbc": f"method=awbc {NETWORK}",
    "majority": "method=majority",
    "repeat_last": "method=repeat_last",
    "logistic": "method=logistic",
    "halide_gain": "method=halide_gain",
    "boosting": "method=boosting method.max_trees=5 method.min_leaf_rows=5",
    "lightgbm": "method=lightgbm method.copies=2 method.max_trees=5 method.min_leaf_rows=5",
    "gru": "method=gru method.copies=2 method.units=4 method.max_updates=100",
    "halide_plus": f"{PLUS} method.trees.max_trees=5 method.gru.units=4 {FEW_SIGNALS}",
}


def write_tables(folder: Path) -> None:
    """Random students with habits, date-times, a category, empty cells and an outcome.

    `new.csv` has three other students, whose rows also leave the range of training.
    """
    rng = np.random.default_rng(0)
    semesters = np.repeat(["S21", "S22"], [STUDENTS // 2, STUDENTS // 2 + 3])
    students = pd.DataFrame({"student": [f"s{n:02}" for n in range(len(semesters))]})
    students["semester"] = semesters
    decisions = students.loc[students.index.repeat(STEPS)].reset_index(drop=True)
    rows = len(decisions)
    mastery = rng.normal(size=rows).round(2)
    habit = rng.choice([-0.7, 0.7], len(students)).repeat(STEPS)
    seconds = pd.to_timedelta(rng.integers(1, 900, rows).cumsum(), unit="s")
    starts = pd.to_datetime(decisions["semester"].map({"S21": "2021-02-01", "S22": "2022-02-01"}))
    decisions = decisions.assign(
        time=(starts + seconds).dt.strftime("%Y-%m-%dT%H:%M:%S"),
        action=ACTIONS[np.digitize(mastery + habit + rng.normal(size=rows), [-0.6, 0.6])],
        mastery=mastery,
        pace=np.where(rng.random(rows) < 0.1, np.nan, rng.integers(20, 80, rows)),
        topic=rng.choice(["algebra", "geometry"], rows),
        correct=rng.integers(2, size=rows),
    )
    decisions.loc[rows - 3, ["mastery", "topic"]] = [9.0, "calculus"]
    decisions[: STUDENTS * STEPS].to_csv(folder / "decisions.csv", index=False)
    decisions[STUDENTS * STEPS :].to_csv(folder / "new.csv", index=False)
    pretest, posttest = rng.integers(10, 95, (2, STUDENTS))
    graded = students[:STUDENTS].assign(pretest=pretest, posttest=posttest)
    graded.to_csv(folder / "students.csv", index=False)


def halide(words: str) -> None:
    def command() -> None:
        sys.argv = ["halide", *words.split()]
        cli.main()

    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"This failed: halide {words}")


def new_rows() -> list[dict]:
    table = pd.read_csv("new.csv")
    return table.astype(object).where(table.notna(), None).to_dict("records")


def write_model(settings: str, into: Path) -> None:
    """A model, its predictions, and a student just before and just after their fourth one."""
    halide(f"fit {DATA} {settings} hydra.run.dir=fitted")
    halide("predict fitted new.csv --output fitted/predictions.csv")
    into.mkdir(parents=True)
    for name in ("model", "predictions.csv"):
        Path("fitted", name).rename(into / name)
    shutil.rmtree("fitted")
    *done, waiting = new_rows()[:4]
    student = load(into / "model").start()
    for row in done:
        student.predict(row, time=row["time"])
        student.observe(row["action"], row)
    (into / "student.json").write_text(student.to_json() + "\n", encoding="utf-8")
    student.predict(waiting, time=waiting["time"])
    (into / "waiting_student.json").write_text(student.to_json() + "\n", encoding="utf-8")


def write_store(model: Path) -> None:
    """A store with a waiting, a resting and a cancelled student, and all that it answered."""
    words = ["serve", str(model), "--store", "tutor.db", "--port", "0", "--explore", "0.3"]
    command = [sys.executable, "-m", "halide_cli", *words, "--seed", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stdout if "Serving on" in line).split()[-1]
            with httpx.Client(base_url=address, trust_env=False) as client:
                answers = serve_students(client)
        finally:
            server.terminate()
    Path("served.json").write_text(json.dumps(answers, indent=1) + "\n", encoding="utf-8")
    halide("log tutor.db --output log.csv")


def serve_students(client: httpx.Client) -> dict:
    posts = []

    def post(student: str, route: str, body: dict | None) -> None:
        path, key = f"/v1/students/{student}/{route}", str(len(posts))
        response = client.post(path, json=body, headers={"Idempotency-Key": key})
        answer = response.raise_for_status().json()
        posts.append({"path": path, "key": key, "body": body, "answer": answer})

    rows = new_rows()
    for first, ending in enumerate(["wait", "rest", "cancel"]):
        *done, last = rows[first * STEPS :][: STEPS - 1]
        for row in done:
            post(row["student"], "choice", {"features": row, "time": row["time"]})
            outcome = {"action": row["action"], "outcomes": {"correct": row["correct"]}}
            post(row["student"], "outcome", outcome)
        if ending != "rest":
            post(last["student"], "choice", {"features": last, "time": last["time"]})
        if ending == "cancel":
            post(last["student"], "cancel", None)
    paths = ["/v1/health", *sorted({f"/v1/students/{row['student']}" for row in rows})]
    return {"posts": posts, "gets": {path: client.get(path).json() for path in paths}}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the fixtures of the current format.")
    parser.add_argument("folder", type=Path, help="must not exist yet")
    with atomic(parser.parse_args().folder.resolve()) as folder:
        folder.mkdir()
        with contextlib.chdir(folder):  # so that no file records a path of this machine
            write_tables(folder)
            for name, settings in KINDS.items():
                write_model(settings, Path("kinds", name))
            write_store(Path("kinds", SERVED, "model"))
            halide(f"run {SWEEP} hydra.sweep.dir=sweep")
            Path("sweep/report/table.csv").rename("sweep_table.csv")
            for made_again in ("report", ".cache"):
                shutil.rmtree(Path("sweep", made_again))
        for transient in [*folder.rglob(".lock"), *folder.glob("tutor.db-*")]:
            transient.unlink()


if __name__ == "__main__":
    main()
