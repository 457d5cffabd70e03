"""A log as sequences of numbered actions, and what is known of their order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from halide_cli.data.log import SMALLEST_GROUP, Log
from halide_cli.trajectories import Array, Sequences

OTHER = "(other)"
_FEW_MIXED = 0.02  # of the rows


def tally(rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    """How often each pair occurs."""
    return csr_array((np.ones(len(rows)), (rows, columns)), shape)


def head_counts(people: Array, labels: Array, n_labels: int = 0) -> Array:
    """How many different people have each label, both numbered from 0. [label]

    >>> head_counts(np.array([0, 0, 1]), np.array([0, 0, 0])).tolist()
    [2]
    """
    n_people = int(people.max(initial=0)) + 1
    return np.bincount(pd.unique(labels * n_people + people) // n_people, minlength=n_labels)


@dataclass(frozen=True, eq=False)
class Actions(Sequences):
    codes: Array  # [row] positions in `names`
    names: list[str]  # the commonest first
    ordered: Array  # [row] whether its place in the sequence is known
    people: Array  # [trajectory] from 0
    units: Array  # [trajectory] from 0: the cluster or else the person, which nothing parts

    @classmethod
    def of(cls, log: Log) -> "Actions":
        """Actions that only a few people take become one, as they may be somebody's own words."""
        people = pd.factorize(log.people)[0]
        codes, names = pd.factorize(log.actions, sort=True)
        common = head_counts(people[log.owners], codes) >= SMALLEST_GROUP
        merged, names = pd.factorize(np.where(common, names, OTHER))
        order = np.lexsort((-np.bincount(merged[codes]), names == OTHER))
        ordered, codes = _ordered(log, codes), np.argsort(order)[merged[codes]]
        units = pd.factorize(log.units)[0]
        return cls(log.lengths, codes, list(names[order]), ordered, people, units, tied=log.tied)

    @classmethod
    def spelled(cls, words: Sequence[str]) -> "Actions":
        """A student for each word, and an action for each letter."""
        names, codes = np.unique(list("".join(words)), return_inverse=True)
        lengths, people = np.array(list(map(len, words))), np.arange(len(words))
        return cls(lengths, codes, names.tolist(), np.ones(len(codes), bool), people, people)

    def commonest(self, count: int) -> "Actions":
        """With `count` actions at most, of which the last stands for all the rest."""
        if len(self.names) <= count:
            return self
        names = [*self.names[: count - 1], OTHER]
        return replace(self, codes=np.minimum(self.codes, count - 1), names=names)

    def windows(self, length: int) -> tuple[Array, Array]:
        """Each run of `length` actions in a known order: its trajectory, and its actions as one
        number in base `len(names)`. [window]

        >>> Actions.spelled(["abb", "a"]).windows(2)[1].tolist()
        [1, 3]
        """
        ends = np.flatnonzero(self.steps >= length - 1)
        for lag in range(length if length > 1 else 0):
            ends = ends[self.ordered[ends - lag]]
        keys = sum(self.codes[ends - lag] * len(self.names) ** lag for lag in range(length))
        return self.owners[ends], np.asarray(keys)

    def totals(self, chosen: Array) -> Array:
        """The counts [action] of the `chosen` trajectories, a mask."""
        return np.bincount(self.codes[chosen[self.owners]], minlength=len(self.names))

    def transitions(self, chosen: Array) -> csr_array:
        """The counts [action, next] of the `chosen` trajectories, a mask."""
        owners, keys = self.windows(2)
        first, second = np.divmod(keys[chosen[owners]], len(self.names))
        return tally(first, second, (len(self.names), len(self.names)))

    def by_steps(self, bands: Array, edges: Array) -> Array:
        """Students [band, stretch, action] at the mean step of each stretch between `edges`.

        A trajectory's band is -1 for none. Actions that share a time are spread evenly over the
        steps that they fill.
        """
        rows = np.flatnonzero((self.steps < edges[-1]) & (bands[self.owners] >= 0))
        stretches, leads = edges.searchsorted(self.steps[rows], side="right") - 1, self.leads[rows]
        cells = bands[self.owners[rows]] * (len(edges) - 1) + stretches
        moments = tally(self.leads, self.codes, (self.n_rows, len(self.names)))
        weights = 1 / (np.bincount(self.leads)[leads] * np.diff(edges)[stretches])
        shape = ((int(bands.max()) + 1) * (len(edges) - 1), self.n_rows)
        counts = csr_array((weights, (cells, leads)), shape) @ moments
        return np.asarray(counts.toarray().reshape(-1, len(edges) - 1, len(self.names)))


def _ordered(log: Log, codes: Array) -> Array:
    """Whether each row's place is known: not where it shares its time with another. [row]

    Equal actions read alike in any order. But to keep just those ties would favour repeats, so
    they are kept only where hardly any others are left out.
    """
    mixed = np.bincount(log.leads, codes != codes[log.leads])[log.leads] > 0
    alone = np.bincount(log.leads)[log.leads] == 1
    return np.asarray(~mixed if mixed.mean() <= _FEW_MIXED else alone)
