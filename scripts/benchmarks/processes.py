"""Whole commands, timed from outside."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks import Rows

CHECKOUT = Path(__file__).resolve().parents[2]
_BYTECODE = tempfile.TemporaryDirectory()
MAIN = "from halide_cli.cli import main; main()"
LAST_FOLD = "test_semesters=S25 workers=1 device=cpu hydra.run.dir=run"
SWEEP = (
    "run -m method=halide method.Q=4,6 method.O=2,3 method.omega=1,2 method.K=1,10 "
    "method.alpha=0,1 test_semesters=[S25] validation=false workers=1"
)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the resident memory of all processes together


def halide(words: str, program: str = MAIN) -> Cost:
    import psutil  # of the extra `benchmark`, which processor times do without

    with tempfile.TemporaryDirectory() as folder:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-c", program, *words.split()]
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        elapsed = time.perf_counter() - started
        if process.returncode:
            raise SystemExit(f"`halide {words}` failed with status {process.returncode}.")
        return Cost(elapsed, peak / 1e9)


def start() -> Rows:
    watched = "import sys; sys.modules['torch'] = None; "  # importing it would now fail
    for words in ("--help", "run --cfg job"):
        best = min(halide(words, watched + MAIN).seconds for _ in range(3))
        yield f"`halide {words}`", f"{best:.2f} s, no torch", "about 1 s, no torch", best < 1.2


def run(yardstick: float) -> Rows:
    cost, plus = (halide(f"run method={name} data=e_plus_i") for name in ("halide", "halide_plus"))
    yield (
        "`halide run method=halide data=e_plus_i`",
        f"{cost.seconds:.1f} s: {cost.seconds / yardstick:.1f} yardsticks, {cost.gigabytes:.2f} GB",
        "2.5 yardsticks, 1.5 GB",
        cost.seconds <= 2.5 * yardstick and cost.gigabytes < 1.5,
    )
    ratio = plus.seconds / cost.seconds
    measured = f"{plus.seconds:.1f} s: {ratio:.1f} times `halide`'s"
    yield "the same with `method=halide_plus`", measured, "3 times", ratio <= 3


def table(yardstick: float) -> Rows:
    seconds = halide("run experiment=halide_table1").seconds
    measured = f"{seconds:.1f} s: {seconds / yardstick:.1f} yardsticks"
    yield "`experiment=halide_table1`", measured, "12 yardsticks", seconds <= 12 * yardstick


def sweep(rounds: int) -> Rows:
    shared, alone = take_turns([(SWEEP, CHECKOUT), (f"{SWEEP} cache=false", CHECKOUT)], rounds)
    yield (
        "a sweep of 32 jobs from an empty cache, against `cache=false`",
        f"{shared:.1f} CPU s against {alone:.1f}: {alone / shared:.2f} times less",
        "2.5 times",
        alone / shared >= 2.5,
    )


def against(rival: Path, rounds: int) -> Rows:
    """Each command here and in the checkout `rival`, on inputs that the rival wrote."""
    with tempfile.TemporaryDirectory() as inputs:
        log = f"{inputs}/log/decisions.csv"
        table = (
            f"dataset=table dataset.decisions={log} dataset.students={inputs}/log/students.csv "
            "dataset.columns.propensity=propensity"
        )
        run = "run method=halide data=e_plus_i workers=1"
        processor_seconds(f"simulate {inputs}/log dataset=planted dataset.explore=0.5", rival)
        processor_seconds(f"fit {table} hydra.run.dir={inputs}/fit", rival)
        processor_seconds(f"{run} hydra.run.dir={inputs}/run", rival)
        for work, words, most in [
            ("`halide check` on 600 students", f"check {table}", 0.5),
            ("`halide value` on them", f"value {table} -o out", 0.5),
            ("`halide predict` on them", f"predict {inputs}/fit {log} -o out.csv", 1.1),
            ("`halide explain` on them", f"explain {inputs}/fit {log} -o out", 1.1),
            ("`halide run --cfg job`", "run --cfg job", 1.1),
            ("`halide run method=halide workers=1`", run, 1.1),
            ("`halide report` on that run", f"report {inputs}/run -o out", 1.1),
        ]:
            ours, theirs = take_turns([(words, CHECKOUT), (words, rival)], rounds)
            measured = f"{ours:.2f} CPU s against {theirs:.2f}: {ours / theirs:.2f} of it"
            yield work, measured, f"{most} of it", ours <= most * theirs


def take_turns(commands: list[tuple[str, Path]], rounds: int) -> list[float]:
    """The least time of each. A busy machine only ever adds time, as does compiling at first."""
    times = [[processor_seconds(*command) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def processor_seconds(words: str, checkout: Path) -> float:
    """Both checkouts keep their bytecode, as an installation does, but outside their folders."""
    environment = {"PYTHONPYCACHEPREFIX": _BYTECODE.name} | os.environ
    environment |= {"PYTHONPATH": str(checkout.resolve()), "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryDirectory() as folder:
        before = os.times()
        command = [sys.executable, "-c", MAIN, *words.split()]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        after = os.times()
    if done.returncode:
        raise SystemExit(f"`halide {words}` failed in {checkout}:\n{done.stderr}")
    used = after.children_user + after.children_system
    return used - before.children_user - before.children_system


def million() -> Rows:
    # The fold trains on 211 x 475 students of 10 steps, and tests 33 x 475 more.
    cost = halide(f"run method=halide dataset.scale=475 {LAST_FOLD}")
    yield (
        "one fold of `halide` on 1,002,250 decisions x 130 features",
        f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB",
        "finishes, 8 GB",
        cost.gigabytes < 8,
    )
