"""Whether groups of students behave differently: a permutation test that keeps clusters whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from halide_cli.data.labels import changes, labels_by, require_groups
from halide_cli.data.log import SMALLEST_GROUP, Dataset
from halide_cli.describe.associations import FAMILY_ALPHA, PERMUTATIONS
from halide_cli.describe.behaviours import centred
from halide_cli.describe.sequences import OTHER, head_counts
from halide_cli.errors import InputError
from halide_cli.trajectories import Array

ALL = "all"


@dataclass(frozen=True, eq=False)
class Groups:
    column: str
    names: list[str]
    labels: Array  # [trajectory] positions in `names`; -1 for the few who are in none

    @classmethod
    def of(cls, dataset: Dataset, column: str, people: Array) -> "Groups":
        """Values that only a few people have become one group, or none if it is small too."""
        grades = dataset.grades.filter(["posttest", "quality", "expert"]).astype(float)
        grades = (grades * np.where(grades.columns == "posttest", 100, 1)).round(6)
        graded = replace(dataset, labels=pd.concat([dataset.labels, grades], axis=1))
        values = labels_by(graded, column, np.arange(len(people))).cat
        codes, names = values.codes.to_numpy(int), values.categories.to_numpy(object)
        names = np.where(names == ALL, f"{column}={ALL}", names)
        small = head_counts(people, codes, len(names)) < SMALLEST_GROUP
        kept = pd.Index([*names[~small], OTHER]).unique()
        labels = kept.get_indexer(np.where(small, OTHER, names))[codes]
        if head_counts(people, labels, len(kept))[-1] < SMALLEST_GROUP:
            labels, kept = np.where(labels == len(kept) - 1, -1, labels), kept[:-1]
        if len(kept) < 2 <= len(names):
            raise InputError(
                f"--by {column}: fewer than two of its values have {SMALLEST_GROUP} students, and "
                "a page says nothing of fewer. Give a column with larger groups."
            )
        require_groups(column, len(kept))
        first = " in a student's first row" * changes(dataset, column)
        return cls(column + first, list(kept), labels)


@dataclass(frozen=True, eq=False)
class Comparison:
    statistics: Array  # [column] the largest |t| of a group against the rest
    p_values: Array  # [column] that some group's mean differs, adjusted for all columns
    enough: bool  # whether there are so many of them that the test can reject

    @property
    def p_value(self) -> float:
        return float(self.p_values.min(initial=1.0))

    @property
    def differs(self) -> Array:
        return self.p_values <= FAMILY_ALPHA


class Shuffler:
    """Units that lie in one group exchange their labels. Any other shuffles its own."""

    def __init__(self, labels: Array, units: Array) -> None:
        _, first, self._units = np.unique(units, return_index=True, return_inverse=True)
        self._labels, self._of_unit = labels, labels[first]
        self.pure = np.bincount(self._units, labels != self._of_unit[self._units]) == 0
        mixed = np.flatnonzero(~self.pure[self._units])
        self._mixed = mixed[np.argsort(self._units[mixed], kind="stable")]
        # Within these, every permutation keeps the labels that there are. [trajectory]
        self.strata = np.where(self.pure[self._units], -1, self._units)

    def draw(self, rng: np.random.Generator) -> Array:
        of_unit = self._of_unit.copy()
        of_unit[self.pure] = rng.permutation(of_unit[self.pure])
        labels, mixed = of_unit[self._units], self._mixed
        order = np.argsort(self._units[mixed] + rng.random(len(mixed)))
        labels[mixed] = self._labels[mixed[order]]
        return labels


def compare(amounts: Array, labels: Array, units: Array, rng: np.random.Generator) -> Comparison:
    """Max-T over columns of amounts [trajectory, column], of each group's t against the rest.

    >>> amounts = np.array([np.arange(40.0), np.arange(40) % 2]).T
    >>> compare(amounts, np.arange(40) // 20, np.arange(40), np.random.default_rng(0)).differs
    array([ True, False])
    """
    amounts, units, labels = (each[labels >= 0] for each in (amounts, units, labels))
    shuffler, n_groups = Shuffler(labels, units), int(labels.max()) + 1
    frame = pd.DataFrame(amounts)
    x = centred((frame - frame.groupby(shuffler.strata).transform("mean")).to_numpy(np.float32))
    squares, tested = x**2, np.arange(n_groups if n_groups > 2 else 1)[:, None]

    def statistics(drawn: Array) -> Array:
        """[draw, trajectory] -> [draw, column]"""
        members = (drawn[:, None] == tested).reshape(-1, len(x)).astype(np.float32)
        inside = np.clip(members.sum(axis=1, keepdims=True), 1, len(x) - 1)
        outside, sums, own = len(x) - inside, members @ x, members @ squares
        # Welch's error, unless the pooled one is larger: a group may never show a rare behaviour.
        total = squares.sum(axis=0)
        welch = own / inside**2 + (total - own) / outside**2
        errors = np.sqrt(np.maximum(welch, total / (inside * outside)) + 1e-12)
        t = np.abs(sums) * (1 / inside + 1 / outside) / errors
        return np.asarray(t.reshape(len(drawn), len(tested), -1).max(axis=1))

    largest = np.concatenate(
        [
            statistics(np.array([shuffler.draw(rng) for _ in batch])).max(axis=1, initial=0)
            for batch in np.array_split(np.arange(PERMUTATIONS), 40 * len(tested))
        ]
    )
    observed = statistics(labels[None])[0]
    beyond = (largest[:, None] >= observed * (1 - 1e-4)).sum(axis=0)
    enough = np.mean(largest >= largest.max() * (1 - 1e-4)) < FAMILY_ALPHA
    return Comparison(observed, (beyond + 1) / (PERMUTATIONS + 1), bool(enough))
