"""Trajectories that copy another, as a bad join or a cumulative export leaves them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from halide_cli.data.coding import numbers
from halide_cli.data.log import Log
from halide_cli.ingest.tables.ties import row_hashes
from halide_cli.trajectories import Array

_STEPS = 40  # of each trajectory, which are compared
_OPENING = 3  # steps whose features mark the likely copies of a trajectory
_COLUMNS = 10  # features that do so
_SLIPS = 0.05  # the share of its steps in which a copy may differ
_LEVEL = 0.05  # the false discovery rate
_PAIRS = 4_000_000  # that are compared at a time


@dataclass(frozen=True, eq=False)
class CopyTest:
    """How much likelier are a trajectory's actions as another's copy than as its own?

    Over a set of peers, the mean of that likelihood ratio is an e-value: under chance it
    averages 1. Peers are everyone, those who open with the same features (of the decision, or
    of the student too), or the same student.
    """

    actions: Array  # [trajectory, step] -1 past the end
    probabilities: Array  # [trajectory, step]
    peer_sets: list[Array]  # [trajectory] each, a label that peers share

    @classmethod
    def of(cls, log: Log) -> "CopyTest":
        rows = np.flatnonzero(log.steps < _STEPS)
        owners, steps = log.owners[rows], log.steps[rows]
        actions, content = pd.factorize(log.actions[rows])[0], _changing_content(log, rows)
        opening = pd.util.hash_array(content + steps.astype(np.uint64)) * (steps < _OPENING)
        openings = pd.factorize(np.add.reduceat(opening, np.flatnonzero(steps == 0)))[0]
        table = np.full((len(log.lengths), steps.max() + 1), -1, np.int16)
        probabilities = np.ones(table.shape, np.float32)
        table[owners, steps] = actions
        probabilities[owners, steps] = _kindest_probabilities(
            owners, steps, actions, content, openings
        )
        first = {str(name): numbers(column) for name, column in log.features.items()}
        first_rows = pd.factorize(row_hashes(first, log.starts))[0]
        peer_sets = [0 * openings, openings, first_rows, pd.factorize(log.units)[0]]
        return cls(table, probabilities, peer_sets)

    def twins(self, *, sampled: bool) -> Array:
        """The trajectory that each is a copy of; -1 if none, and -2 if not sampled."""
        count = len(self.actions)
        batch = max(20, _PAIRS // count // 10)
        tested = np.random.default_rng(0).permutation(count)[: batch if sampled else count]
        evidence, twins = np.full(count, -np.inf), np.full(count, -2)
        for start in range(0, len(tested), batch):
            own = tested[start : start + batch]
            evidence[own], twins[own] = self._best_match(own)
        # Wang and Ramdas' e-BH procedure: the k-th largest e-value must reach n / (level k).
        in_turn = tested[np.argsort(-evidence[tested], kind="stable")]
        reached = evidence[in_turn] >= np.log(len(tested) / _LEVEL / np.arange(1, len(tested) + 1))
        twins[in_turn[np.flatnonzero(reached).max(initial=-1) + 1 :]] = -1
        return twins

    def _best_match(self, own: Array) -> tuple[Array, Array]:
        """The log e-value and the likeliest twin of each of these trajectories."""
        ratios = np.zeros((len(own), len(self.actions)), np.float32)  # [own, other], in logs
        alike = np.log(1 + (1 - _SLIPS) / _SLIPS / self.probabilities[own])
        for step, actions in enumerate(self.actions.T):
            going = actions[own] >= 0
            ratios += (actions[own, None] == actions) * (alike[:, step] * going)[:, None]
        lengths = (self.actions >= 0).sum(axis=1, dtype=np.int16)
        ratios += np.float32(np.log(_SLIPS)) * np.minimum(lengths[own, None], lengths)
        ratios[np.arange(len(own)), own] = -np.inf
        evidence, twins = [], []
        for labels in self.peer_sets:
            among = np.where(labels[own, None] == labels, ratios, -np.inf)
            best = among.max(axis=1)
            mean = np.exp(among - np.maximum(best, -1e9)[:, None]).sum(axis=1) + 1e-30
            evidence.append(
                best + np.log(mean / np.maximum(np.bincount(labels)[labels[own]] - 1, 1))
            )
            twins.append(among.argmax(axis=1))
        chosen = np.argmax(evidence, axis=0), np.arange(len(own))
        return np.array(evidence)[chosen], np.array(twins)[chosen]


def copied_rows(log: Log, twins: Array) -> Array:
    """A mask [row] of the steps that an earlier copy of their trajectory has too."""
    family = np.arange(len(twins))
    linked = np.flatnonzero(twins >= 0)
    while (family[linked] != family[twins[linked]]).any():
        first = np.minimum(family[linked], family[twins[linked]])
        np.minimum.at(family, linked, first)
        np.minimum.at(family, twins[linked], first)
    longest = pd.Series(log.lengths).groupby(family).cummax().groupby(family).shift(fill_value=0)
    return np.asarray(log.steps < longest.to_numpy()[log.owners])


def _changing_content(log: Log, rows: Array) -> Array:
    """A hash [row] of the columns about a decision. One about the student may differ in a copy."""

    def changing() -> Iterator[tuple[str, Array]]:
        later = rows[log.steps[rows] > 0][:2_000]
        for name, column in (*log.features.items(), *log.outcomes.items()):
            values = numbers(column)
            # A row's id differs in a copy too: it has no value twice.
            if not np.array_equal(values[later], values[later - 1], True) and not column.is_unique:
                yield str(name), values

    return row_hashes(
        dict(pair for pair, _ in zip(changing(), range(_COLUMNS), strict=False)), rows
    )


def _kindest_probabilities(
    owners: Array, steps: Array, actions: Array, content: Array, openings: Array
) -> Array:
    """The chance of each action [row], on the account that is kindest to its trajectory.

    The accounts: a course that sets each step, a habit that all share, a rule of the features, and
    a taste or a habit of the student's own.
    """
    n_actions = actions.max() + 1
    last = np.where(steps > 0, np.roll(actions, 1) + 1, 0)
    before = np.where(steps > 1, np.roll(last, 1), 0)
    usual = np.bincount(actions)[actions] / len(actions)

    def count(*keys: Array, earlier: bool = False) -> Array:
        codes = np.zeros(len(actions), int)
        for key in keys:
            codes = pd.factorize(codes * len(actions) * (n_actions + 1) + pd.factorize(key)[0])[0]
        if earlier:
            return pd.Series(codes).groupby(codes).cumcount().to_numpy()
        return np.bincount(codes)[codes]

    def shared(*context: Array, but: Array = owners) -> Array:
        """Among the rows in the same context, but for those of the same label."""
        alike = count(*context, actions) - count(*context, but, actions)
        return np.asarray((alike + 2 * usual) / (count(*context) - count(*context, but) + 2))

    def own(prior: Array, *context: Array) -> Array:
        alike, all_ = count(*context, actions, earlier=True), count(*context, earlier=True)
        return np.asarray((alike + 2 * prior) / (all_ + 2))

    accounts = np.array(
        [
            shared(steps, last),
            shared(last, before),
            shared(content, but=openings[owners]),
            own(usual, owners),
            own(shared(last), owners, last),
        ]
    )
    totals = np.add.reduceat(np.log(accounts), np.flatnonzero(steps == 0), axis=1)
    return np.asarray(accounts[totals.argmax(axis=0)[owners], np.arange(len(actions))])
