"""Serve, log, value, learn: the whole loop on the planted tutor, whose truth is known.

An imitator is fitted on the tutor's own log and served to fresh simulated students over HTTP.
`halide value` then judges other policies from the served log, and `halide_gain` learns from it.
"""

import argparse
import asyncio
import json
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.server import Client, Server, halide

from halide_cli.files import require_free
from halide_cli.model.storage import load_model
from halide_cli.settings import read_preset
from halide_cli.simulation.catalogue import fresh_cohort
from halide_cli.simulation.cohort import Cohort, explored
from halide_cli.simulation.following import Following
from halide_cli.simulation.outcomes import always, best, true_outcomes, uniform

TUTOR = read_preset("dataset", "planted")
EXPLORE = 0.3
CLIENTS = 20
JUDGES = 20_000  # other fresh students, on whom every policy's true value is measured


async def teach(cohort: Cohort, port: int) -> None:
    """Lead every student through the course, doing at each step what the server draws."""
    while not cohort.done:
        actions = np.zeros(cohort.n_students, int)
        shares = np.array_split(np.flatnonzero(cohort.running), CLIENTS)
        await asyncio.gather(*(ask(port, cohort, share, actions) for share in shares))
        cohort.act(actions)


async def ask(port: int, cohort: Cohort, students: np.ndarray, actions: np.ndarray) -> None:
    choice, key = cohort.choice(), str(cohort.step)
    async with Client(port) as client:
        for index in students:
            features = {name: values[index].item() for name, values in choice.features.items()}
            body = json.dumps({"features": features, "time": choice.times[index].item()})
            action = (await client.post(f"s{index}", "choice", body, key))["action"]
            await client.post(f"s{index}", "outcome", json.dumps({"action": action}), key)
            actions[index] = cohort.actions.index(action)


def write_grades(cohort: Cohort, path: Path) -> None:
    students = [f"s{index}" for index in range(cohort.n_students)]
    grades = {"student": students, "pretest": cohort.pretest, "posttest": cohort.sit_posttest()}
    pd.DataFrame(grades).to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--output", type=Path, default=Path("outputs/loop"))
    parser.add_argument("--students", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, seed = arguments.output, arguments.seed
    require_free(folder)

    halide("fit", "method=halide", "dataset=planted", f"hydra.run.dir={folder / 'served'}")
    cohort = fresh_cohort(TUTOR, arguments.students, seed=2 * seed)
    options = ("--explore", EXPLORE, "--seed", seed)
    with Server(folder / "served", "--store", folder / "tutor.db", *options) as server:
        asyncio.run(teach(cohort, server.port))
    write_grades(cohort, folder / "grades.csv")

    halide("log", folder / "tutor.db", "--output", folder / "log.csv")
    dataset = (f"dataset={folder / 'log.yaml'}", f"dataset.students={folder / 'grades.csv'}")
    halide("value", folder / "served", *dataset, "--output", folder / "value")
    halide("fit", "method=halide_gain", *dataset, f"hydra.run.dir={folder / 'learned'}")
    judge(folder, cohort.actions, seed=2 * seed + 1)


def judge(folder: Path, actions: tuple[str, ...], seed: int) -> None:
    """Set the estimates beside the truth. Every gain is over the policy as it was served."""

    def following(name: str) -> Following:
        return Following(load_model(folder / name))

    imitator = following("served")
    served = true_outcomes(TUTOR, lambda cohort: explored(imitator(cohort), EXPLORE), JUDGES, seed)
    policies = {str(folder / "served"): imitator, "uniform": uniform}
    policies |= {f"always:{action}": always(action) for action in actions}
    values = pd.read_csv(folder / "value" / "values.csv", index_col="policy")
    print("| policy (simulated) | estimated gain | 95% interval | true gain | covered |")
    print("|---|---|---|---|---|")
    covered = []
    for name, policy in policies.items():
        truth = (true_outcomes(TUTOR, policy, JUDGES, seed) - served).mean()
        gain, low, high = values.loc[name, ["gain", "low", "high"]]
        covered.append(low <= truth <= high)
        cells = [name, f"{gain:+.3f}", f"{low:+.3f} to {high:+.3f}", f"{truth:+.3f}"]
        print(f"| {' | '.join(cells)} | {'yes' if covered[-1] else 'NO'} |")
    gains = true_outcomes(TUTOR, following("learned"), JUDGES, seed) - served
    margin = 1.96 * gains.std(ddof=1) / np.sqrt(JUDGES)
    headroom = (true_outcomes(TUTOR, best, JUDGES, seed) - served).mean()
    print(f"\n{sum(covered)} of {len(covered)} intervals cover the truth.")
    print(
        f"The served policy's true NLG is {served.mean():.3f}. halide_gain adds "
        f"{gains.mean():+.3f} ± {margin:.3f}, or {gains.mean() / headroom:.0%} of the headroom."
    )
    if gains.mean() <= margin:
        raise SystemExit("FAILED: halide_gain does not teach better than the served policy.")


if __name__ == "__main__":
    main()
