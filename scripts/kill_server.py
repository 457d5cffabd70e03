"""Kill `halide serve` again and again under load, and check that the store is exactly right.

A client whose request fails repeats it, with its idempotency key, once the server is back. In the
end, the log must hold each answered step once, and `halide predict` must give what was served.
There are three arms, whose weights change at every other start, and half of the students are in
classes that several clients share. No student and no class may ever be seen in two arms.
"""

import asyncio
import json
import random
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarks.server import Client, Server, fit_default, halide, load_parser, simulated_features

from halide_cli.model.storage import load_model

STEPS = 4  # of one student
CLASS_SIZE = 5


@dataclass
class Tutor:
    """One client, which leads one student after another."""

    index: int
    features: list[str]
    offers: list[dict[str, Any]] = field(default_factory=list)  # every answered choice
    reported: int = 0  # answered outcomes

    async def step(self, client: Client) -> None:
        number, step = divmod(self.reported, STEPS)
        student, time = f"client{self.index:03}-{number:04}", 30 * step**2
        cluster = f"class{self.index // CLASS_SIZE}-{number}" if number % 2 else None
        if len(self.offers) == self.reported:
            row = random.Random(f"{student} {step}").choice(self.features)
            body = f'{{"features":{row},"time":{time},"cluster":{json.dumps(cluster)}}}'
            offer = await client.post(student, "choice", body, str(step))
            self.offers.append(
                {"student": student, "time": time, "unit": cluster or student, **offer}
            )
        body = json.dumps({name: self.offers[-1][name] for name in ("action", "step")})
        progress = await client.post(student, "outcome", body, str(step))
        require(progress["steps"] == step + 1, f"{student} has {progress} after step {step + 1}")
        self.reported += 1

    async def work(self, port: int, *, forever: bool) -> None:
        async with Client(port) as client:
            await self.step(client)
            with suppress(ConnectionError):
                while forever:
                    await self.step(client)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {fault}.")


async def load(server: Server, tutors: list[Tutor], seconds: float | None) -> None:
    """Kill the server so long after every client has had an answer. With None, end in peace."""
    before = [tutor.reported for tutor in tutors]
    working = asyncio.gather(*(t.work(server.port, forever=seconds is not None) for t in tutors))
    if seconds is not None:
        while not working.done() and any(
            t.reported == n for t, n in zip(tutors, before, strict=True)
        ):
            await asyncio.sleep(0.01)
        await asyncio.sleep(seconds)
        server.kill()
    await working


def unanswered_writes(store: Path, tutors: list[Tutor]) -> int:
    """Requests that were stored but not answered: those that a retry could double."""
    with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as database:
        require(database.execute("PRAGMA integrity_check").fetchone() == ("ok",), "a damaged store")
        stored = database.execute("SELECT count(*) + count(action) FROM steps").fetchone()[0]
    answered = sum(len(tutor.offers) + tutor.reported for tutor in tutors)
    require(stored >= answered, f"{answered - stored} answered requests were lost")
    return stored - answered


def compare(model: Path, store: Path, tutors: list[Tutor]) -> tuple[int, float]:
    """The log's steps, and how far `halide predict` on it is from what was served."""
    log_file, predicted_file = store.with_name("log.csv"), store.with_name("predicted.csv")
    halide("log", store, "--output", log_file)
    halide(
        "predict", model, log_file, f"dataset={log_file.with_suffix('.yaml')}", "-o", predicted_file
    )
    served = pd.DataFrame([offer for tutor in tutors for offer in tutor.offers])
    served, log, predicted = (
        table.sort_values(["student", "time"], ignore_index=True)
        for table in (served, pd.read_csv(log_file), pd.read_csv(predicted_file))
    )
    keys = ["student", "time", "action", "arm"]
    require(log[keys].equals(served[keys]), "the log's steps are not the answered ones")
    require(np.allclose(log["propensity"], served["propensity"], 0, 1e-12), "a wrong propensity")
    probabilities = pd.DataFrame(list(served["probabilities"])).add_prefix("p_")
    distances = (probabilities - predicted[probabilities.columns])[served["arm"] == "new"].abs()
    return len(log), float(distances.max(axis=None))


def count_units(tutors: list[Tutor]) -> tuple[int, int]:
    """The students who were drawn alone, and the classes."""
    served = pd.DataFrame([offer for tutor in tutors for offer in tutor.offers])
    arms = served.groupby("unit")["arm"].nunique()
    require((arms == 1).all(), f"{(arms > 1).sum()} students or classes moved to another arm")
    classes = int(arms.index.str.startswith("class").sum())
    return len(arms) - classes, classes


def main() -> None:
    parser = load_parser(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    features, rng = simulated_features(1000), random.Random(0)
    tutors = [Tutor(index, features) for index in range(arguments.clients)]
    with tempfile.TemporaryDirectory() as scratch:
        model = arguments.model or fit_default(Path(scratch), arguments.method)
        store, retried = Path(scratch, "tutor.db"), 0
        drill = f"always:{load_model(model).actions[0]}"
        arms = [f"--arm=new={model}", "--arm=usual=uniform", f"--arm=drill={drill}"]
        delays = [rng.uniform(0, 0.5) for _ in range(arguments.kills)]
        for start, seconds in enumerate([*delays, None]):
            weights = ["--weights", f"new={1 + start // 2 % 2}", "usual=1", "drill=1"]
            with Server(*arms, *weights, "--store", store) as server:
                asyncio.run(load(server, tutors, seconds))
            retried += unanswered_writes(store, tutors)
        alone, classes = count_units(tutors)
        steps, distance = compare(model, store, tutors)
    require(distance <= 1e-5, f"`halide predict` is {distance:.1e} from what was served")
    print(f"{arguments.kills} kills under {arguments.clients} clients: {steps:,} steps answered.")
    print(f"None lost and none doubled, though {retried:,} requests were stored but not answered.")
    print(f"None of {alone:,} students and {classes:,} classes moved to another arm.")
    print(f"`halide predict` on the log is at most {distance:.1e} from what was served.")


if __name__ == "__main__":
    main()
