"""Run the commands of docs/trial.md as printed, each as its own process.

Simulated students of the planted tutor take the trial over HTTP, as many as the pilot asks for.
In the end, each difference between the arms is set beside the truth.
"""

import argparse
import asyncio
import os
import re
import shlex
from pathlib import Path

import pandas as pd
from benchmarks.server import Server, halide
from close_the_loop import JUDGES, TUTOR, teach, write_grades

from halide_cli.files import require_free
from halide_cli.model.storage import load_model
from halide_cli.simulation.catalogue import fresh_cohort
from halide_cli.simulation.cohort import explored
from halide_cli.simulation.following import Following
from halide_cli.simulation.outcomes import always, true_outcomes, uniform

PAGE = Path(__file__).resolve().parents[1] / "docs" / "trial.md"
EXPLORE = 0.1  # the server's default
MOST_STUDENTS = 3_000


def printed_commands() -> list[list[str]]:
    blocks = re.findall(r"```sh\n([^`]*)```", PAGE.read_text(encoding="utf-8"))
    return [shlex.split(line) for line in "".join(blocks).replace("\\\n", "").splitlines()]


def planned_students() -> int:
    """As the page says, for three arms."""
    plans = pd.read_csv("plan/values.csv", index_col="policy")
    own = plans.loc["fitted/model"]
    plan = own if pd.notna(own["students_needed"]) else plans.dropna(subset="gain_sought").iloc[0]
    sought = (plan["gain_sought"] if plan is own else own["gain"]) / 2
    needed = round(1.5 * plan["students_needed"] * (plan["gain_sought"] / sought) ** 2)
    print(f"  {needed:,} students would show a gain of {sought:.3f}.")
    return min(needed, MOST_STUDENTS)


def hold_trial(options: list[str], seed: int) -> None:
    cohort = fresh_cohort(TUTOR, planned_students(), seed=2 * seed)
    with Server(*options, "--seed", seed) as server:
        asyncio.run(teach(cohort, server.port))
    write_grades(cohort, Path("grades.csv"))


def judge(seed: int) -> None:
    model = Following(load_model("fitted/model"))
    policies = {
        "new": lambda cohort: explored(model(cohort), EXPLORE),
        "usual": uniform,
        "drill": always("practice"),
    }
    truth = {arm: true_outcomes(TUTOR, each, JUDGES, seed).mean() for arm, each in policies.items()}
    print("\n| arms (simulated) | students | difference | 95% interval | truth | verdict |")
    print("|---|---|---|---|---|---|")
    for pair in pd.read_csv("result/arms.csv").query("arm < other").itertuples():
        print(
            f"| {pair.arm} less {pair.other} | {pair.students} | {pair.difference:+.3f} "
            f"| {pair.low:+.3f} to {pair.high:+.3f} | {truth[pair.arm] - truth[pair.other]:+.3f} "
            f"| {pair.verdict} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--output", type=Path, default=Path("outputs/walk_through"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    require_free(arguments.output)
    arguments.output.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.output)
    for words in printed_commands():
        print(shlex.join(words), flush=True)
        if words[1] == "serve":
            hold_trial(words[2:], arguments.seed)
        else:
            halide(*words[1:])
    judge(seed=2 * arguments.seed + 1)
    print(f"\nThe page is {Path('result/index.html').resolve()}")


if __name__ == "__main__":
    main()
