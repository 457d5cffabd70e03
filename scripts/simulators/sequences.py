"""Logs of actions alone, with known kinds of student or none, for `halide describe`."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from halide_cli.data.log import Dataset
from halide_cli.ingest.sources import dataset_from_frames
from halide_cli.settings import read_preset
from halide_cli.trajectories import Array

# Odds [student, action], from the step and the two earlier actions [student], the latest first.
Odds: TypeAlias = Callable[[int, Array, Array], Array]


def uneven_lengths(students: int, rng: np.random.Generator) -> Array:
    """A median of 15, some of one action, and some of hundreds."""
    return np.ceil(rng.lognormal(2.7, 1.1, students)).astype(int)


def draw_log(odds: Odds, lengths: Array, rng: np.random.Generator) -> pd.DataFrame:
    last = before = np.zeros(len(lengths), int)
    steps = []
    for step in range(lengths.max()):
        reach = np.cumsum(odds(step, last, before), axis=-1)
        last, before = (reach < rng.random((len(last), 1)) * reach[..., -1:]).sum(axis=1), last
        steps.append(last.astype(np.int16))
    students, times = np.nonzero(np.arange(len(steps)) < lengths[:, None])
    actions = np.char.add("a", np.transpose(steps)[students, times].astype(str))
    return pd.DataFrame({"student": ids(len(lengths))[students], "time": times, "action": actions})


def ids(students: int) -> Array:
    """Their order as text is that of their numbers."""
    return np.array([f"s{number:06}" for number in range(students)])


def independent(rng: np.random.Generator) -> Odds:
    shares = rng.dirichlet(np.full(rng.integers(2, 9), 2))
    return lambda step, last, before: shares


def second_order(rng: np.random.Generator) -> Odds:
    """One chain for all, with a longer memory than the kinds' chains have."""
    table = rng.dirichlet(np.full(4, 0.7), (4, 4))
    return lambda step, last, before: table[before, last]


def drifting(rng: np.random.Generator) -> Odds:
    """All students move from one mix of actions to another."""
    early, late = rng.dirichlet(np.ones(4), 2)
    return lambda step, last, before: late + (early - late) * np.exp(-step / 8)


def planted(kinds: Array, rng: np.random.Generator) -> Odds:
    """A random chain over five actions for each kind [student]."""
    chains = rng.dirichlet(np.ones(5), (kinds.max() + 1, 5))
    return lambda step, last, before: chains[kinds, last]


def as_dataset(log: pd.DataFrame, grades: dict[str, Any], cluster: str | None = None) -> Dataset:
    """`grades` has a value for each student in each column."""
    config = read_preset("dataset", "table")
    config["columns"] = config["columns"] | {"cluster": cluster}
    config["checks"] = config["checks"] | dict.fromkeys(["shared_ids", "copies", "marks"], "keep")
    sheet = pd.DataFrame({"student": ids(log["student"].nunique())} | grades)
    return dataset_from_frames(log, sheet, config, scored=False)
