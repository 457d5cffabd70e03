"""Behaviours: an action, a transition or a pattern of three, and each student's amount of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.describe.sequences import OTHER, Actions, head_counts, tally
from halide_cli.trajectories import Array

ARROW = " \N{RIGHTWARDS ARROW} "
MOST_OF_A_LENGTH = 150  # the most widespread are kept, whatever the outcome
NEAR_DUPLICATE = 0.7  # a correlation at which two amounts share half their variance
_PREFIXES = ("share", "after", "pattern")


@dataclass(frozen=True, eq=False)
class Behaviours:
    patterns: list[tuple[str, ...]]  # the shorter first
    # [trajectory, behaviour] its share of the trajectory's runs of that length; NaN without any.
    amounts: Array
    runs: Array  # [trajectory, length - 1] how many runs of that length it has

    @classmethod
    def of(cls, actions: Actions) -> "Behaviours":
        """Those that several people show, and in which they differ.

        >>> Behaviours.of(Actions.spelled(["ab"] * 5 + ["aa"])).keys
        ['share:a', 'share:b', 'after:a:b']
        """
        patterns, columns, runs, n_students = [], [], [], len(actions.lengths)
        for length in range(1, len(_PREFIXES) + 1):
            owners, keys = actions.windows(length)
            distinct, keys = np.unique(keys, return_inverse=True)
            spelled = np.transpose(np.unravel_index(distinct, (len(actions.names),) * length))
            heads = head_counts(actions.people[owners], keys)
            heads[(np.array(actions.names) == OTHER)[spelled].any(axis=1)] = 0
            kept = np.argsort(-heads, kind="stable")[:MOST_OF_A_LENGTH]
            kept = np.sort(kept[heads[kept] >= SMALLEST_GROUP])
            counts = tally(owners, keys, (n_students, len(distinct)))[:, kept].toarray()
            runs.append(np.bincount(owners, minlength=n_students))
            with np.errstate(invalid="ignore"):
                amounts = counts / runs[-1][:, None]
            varies = np.fmax.reduce(amounts) > np.fmin.reduce(amounts)
            patterns += [tuple(actions.names[c] for c in each) for each in spelled[kept[varies]]]
            columns.append(amounts[:, varies].astype(np.float32))
        return cls(patterns, np.hstack(columns), np.column_stack(runs))

    @property
    def keys(self) -> list[str]:
        """Where colons in the actions' names would make two alike, their actions are quoted."""
        plain = Counter(map(_key, self.patterns))
        return [
            _key(pattern if plain[_key(pattern)] == 1 else [f'"{each}"' for each in pattern])
            for pattern in self.patterns
        ]

    @property
    def labels(self) -> list[str]:
        return [ARROW.join(pattern) for pattern in self.patterns]

    @property
    def lengths(self) -> Array:
        return np.array([len(pattern) for pattern in self.patterns], int)

    @property
    def n_short(self) -> int:
        """How many are shares or transitions."""
        return int((self.lengths <= 2).sum())

    def steadied(self) -> Array:
        """Shares and transitions about their means, with a short sequence's noise scaled down.

        A group with shorter sequences would otherwise seem to differ in its amounts.
        """
        amounts, runs = self.amounts[:, : self.n_short], self.runs.astype(np.float32)
        enough = np.maximum(np.quantile(runs, 0.75, axis=0), 1)
        weights = np.sqrt(np.minimum(runs / enough, 1))[:, self.lengths[: self.n_short] - 1]
        return np.asarray(
            weights * (amounts - np.nansum(weights * amounts, axis=0) / weights.sum(axis=0))
        )

    def names(self, kinds: Array) -> list[str]:
        """For each kind [trajectory], what sets it most apart. No two names are alike.

        >>> Behaviours.of(Actions.spelled(["aab"] * 5 + ["abc"] * 5)).names(np.arange(10) // 5)
        ['Mostly a', 'More c']
        """
        phrases, counts = zip(
            *(self._marks(kinds == k) for k in range(kinds.max() + 1)), strict=True
        )
        names = []
        for own, count in zip(phrases, counts, strict=True):
            rivals = [other for other in phrases if other is not own]
            apart = (n for n in range(count, len(own)) if all(r[:n] != own[:n] for r in rivals))
            name = ", ".join(own[: next(apart, count)])
            names.append(name[0].upper() + name[1:])
        return names

    def _marks(self, chosen: Array) -> tuple[list[str], int]:
        """Phrases for the `chosen` students, the most telling first, and how many to say."""
        amounts, labels, lengths = (
            pd.DataFrame(self.amounts, dtype=float),
            self.labels,
            self.lengths,
        )
        own = amounts[chosen].mean()
        # A longer pattern serves only if it stands out much more.
        excess = (own - amounts[~chosen].mean()).fillna(0).to_numpy() / lengths**2
        order = list(dict.fromkeys([excess.argmax(), *np.argsort(-np.abs(excess), kind="stable")]))
        words = np.where(
            excess < 0, "less", np.where((own > 0.5) & (lengths == 1), "mostly", "more")
        )
        # Of two actions, more of one says it all.
        adds = (lengths == 1).sum() > 2 and abs(excess[order[1]]) >= excess[order[0]] / 2
        return [f"{words[place]} {labels[place]}" for place in order], 1 + int(adds)


def _key(pattern: Sequence[str]) -> str:
    return ":".join([_PREFIXES[len(pattern) - 1], *pattern])


def centred(amounts: Array) -> Array:
    """Less each column's mean, and 0 where there is no amount. [student, behaviour]"""
    known = ~np.isnan(amounts)
    means = np.nansum(amounts, axis=0, dtype=float) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, amounts - means.astype(amounts.dtype), 0)


def representatives(amounts: Array, order: Array) -> Array:
    """For each behaviour, the first in `order` of which it is a near-duplicate. [behaviour]

    That is, their amounts [student, behaviour] correlate by NEAR_DUPLICATE or more, either way.

    >>> amounts = np.array([[0.1, 0.9, 0.5], [0.5, 0.5, 0.0], [0.9, 0.1, 0.5]])
    >>> representatives(amounts, np.array([1, 0, 2])).tolist()
    [1, 1, 2]
    """
    scaled = centred(amounts)
    scaled /= np.maximum(np.linalg.norm(scaled, axis=0), 1e-12)
    near, found = np.abs(scaled.T @ scaled) >= NEAR_DUPLICATE, np.full(amounts.shape[1], -1)
    for place in order:
        if found[place] < 0:
            found[near[place] & (found < 0)] = found[place] = place
    return found
