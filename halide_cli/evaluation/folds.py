"""Semester-based temporal cross-validation: a model is only ever tested on a later semester."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from halide_cli.errors import InputError

TrainOn: TypeAlias = Literal["all", "previous"]


@dataclass(frozen=True)
class Fold:
    training: tuple[str, ...]  # in time order
    test: str


def temporal_folds(semesters: Sequence[str], train_on: TrainOn = "all") -> list[Fold]:
    """One fold for each semester after the first. `semesters` are in time order."""
    if train_on not in ("all", "previous"):
        raise InputError(f"train_on={train_on!r}: it should be 'all' or 'previous'.")
    if len(semesters) < 2:
        raise InputError(
            f"Folds need two semesters, one to train on and a later one to test, and the data has "
            f"{len(semesters)} ({', '.join(semesters)}). Add a semester, or use `halide fit` to "
            "train a model without testing it."
        )
    return [
        Fold(tuple(semesters[0 if train_on == "all" else position - 1 : position]), test)
        for position, test in enumerate(semesters[1:], start=1)
    ]
