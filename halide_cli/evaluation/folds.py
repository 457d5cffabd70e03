"""Who is tested in each fold: a later semester, or a share of the students."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from halide_cli.data.log import Log
from halide_cli.errors import InputError
from halide_cli.stats.splits import deal_by_name

TrainOn: TypeAlias = Literal["all", "previous"]


@dataclass(frozen=True)
class Fold:
    """Names parts of the data: semesters in time order, or the shares that `deal` makes."""

    training: tuple[str, ...]
    test: str


def temporal_folds(semesters: Sequence[str], train_on: TrainOn = "all") -> list[Fold]:
    """One fold for each semester after the first. `semesters` are in time order."""
    if train_on not in ("all", "previous"):
        raise InputError(f"train_on={train_on!r}: it should be 'all' or 'previous'.")
    if len(semesters) < 2:
        raise InputError(
            f"Folds need two semesters, one to train on and a later one to test, and the data has "
            f"{len(semesters)} ({', '.join(semesters)}). Use folds=students to test on other "
            "students of the same semester, or `halide fit` to train a model without testing it."
        )
    return [
        Fold(tuple(semesters[0 if train_on == "all" else position - 1 : position]), test)
        for position, test in enumerate(semesters[1:], start=1)
    ]


def student_folds(n_folds: int) -> list[Fold]:
    """Each share is tested once. Training goes round from the next, so each is last once too."""
    names = _share_names(n_folds)
    return [Fold((*names[i + 1 :], *names[:i]), test) for i, test in enumerate(names)]


def deal(log: Log, n_folds: int) -> pd.Series:
    """The share of each trajectory. Each semester's units are spread evenly. [trajectory]"""
    if (count := len(set(log.units))) < n_folds:
        unit = "student" if log.groups is None else "cluster"
        raise InputError(
            f"n_folds={n_folds}: each fold needs a {unit} to test, and the data has "
            f"{count}. Lower n_folds, to no less than 2."
        )
    parts = deal_by_name(log.units.tolist(), log.keys["semester"].tolist(), n_folds)
    return pd.Series(np.array(_share_names(n_folds))[parts])


def _share_names(n_folds: int) -> list[str]:
    return [f"fold{number}" for number in range(1, n_folds + 1)]
