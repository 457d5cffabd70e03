"""Whole commands, timed from outside."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks import Rows
from halide_cli.evaluation.record import read_record
from halide_cli.settings import preset_names

MAIN = "from halide_cli.cli import main; main()"
# With the libraries loaded first, a fold's recorded time is its own work alone.
PRELOADED = "import torch, sklearn.cluster, sklearn.ensemble, sklearn.mixture; " + MAIN
LAST_FOLD = "test_semesters=S25 workers=1 device=cpu hydra.run.dir=run"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the resident memory of all processes together
    fit_seconds: float


def halide(words: str, program: str = MAIN) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-c", program, *words.split()]
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        elapsed, run = time.perf_counter() - started, Path(folder, "run")
        if process.returncode:
            raise SystemExit(f"`halide {words}` failed with status {process.returncode}.")
        return Cost(elapsed, peak / 1e9, read_record(run).timings["fits"] if run.exists() else 0.0)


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


def scaling() -> Rows:
    for method in preset_names("method"):
        base, *larger = (
            halide(f"run method={method} {LAST_FOLD} {size}", PRELOADED)
            for size in ("", "dataset.scale=10", "dataset.steps=100")
        )
        seconds, memory, fit = (np.array(larger) / base).T
        yield (
            f"`{method}`: 10 times the students, and the steps",
            "time {:.1f} and {:.1f} times; memory {:.1f} and {:.1f}; ".format(*seconds, *memory)
            + "the fold alone {:.1f} and {:.1f}".format(*fit),
            "10 times, for the whole process",
            max(*seconds, *memory) <= 10,
        )


def million() -> Rows:
    # The fold trains on 211 x 475 students of 10 steps, and tests 33 x 475 more.
    cost = halide(f"run method=halide dataset.scale=475 {LAST_FOLD}")
    yield (
        "one fold of `halide` on 1,002,250 decisions x 130 features",
        f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB",
        "finishes, 8 GB",
        cost.gigabytes < 8,
    )
