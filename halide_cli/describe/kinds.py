"""Kinds of student: a mixture of Markov chains, each of which gives whole trajectories.

A student's likelihood under kind k is the product of P_k(action | context) over their rows, so it
needs only their counts. Halves of the students are fitted apart, and a number of kinds holds if
both find the same kinds, and each predicts the other half better than fewer kinds do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.describe.sequences import Actions, head_counts, tally
from halide_cli.stats.agreement import LEAST_OVERLAP, match
from halide_cli.stats.intervals import Estimate, per_decision
from halide_cli.stats.splits import halves
from halide_cli.trajectories import Array, Sequences

SPLITS = 7
MOST_KINDS = 6
FEWEST_STUDENTS = 4 * SMALLEST_GROUP  # two kinds in each of two halves
_MOST_ACTIONS = 30
_MOST_STUDENTS = 2000  # in the search; all are in the last fit
_STAGES = np.array([1, 2, 3, 4, 6, 9, 14, 21, 32, 48])  # the steps at which a stage starts
_STARTS, _FIRST_ROUNDS, _MOST_ROUNDS, _TOLERANCE = 16, 12, 100, 1e-5
_PRIOR = 1.0  # for each action, the pseudo-counts that draw a kind towards all students


@dataclass(frozen=True, eq=False)
class Counts:
    cells: csr_array  # [trajectory, context x action]
    n_actions: int

    def __getitem__(self, chosen: Array) -> "Counts":
        return Counts(self.cells[chosen], self.n_actions)

    def smoothed(self, counts: Array, prior: Array) -> Array:
        """P(action | context), from counts and a prior that are [context x action, chain]."""
        drawn = counts + _PRIOR * self.n_actions * prior
        table = drawn.reshape(-1, self.n_actions, drawn.shape[1])
        return np.asarray(table / table.sum(axis=1, keepdims=True)).reshape(drawn.shape)

    def pooled(self) -> Array:
        """One chain for all. [context x action, 1]"""
        totals = self.cells.sum(axis=0).reshape(-1, self.n_actions)
        shares = (totals.sum(axis=0) + 1) / (totals.sum() + self.n_actions)
        return self.smoothed(totals.reshape(-1, 1), np.tile(shares, len(totals))[:, None])


@dataclass(frozen=True, eq=False)
class Mixture:
    chains: Array  # [context x action, start x kind]
    priors: Array  # [start, kind]

    def expect(self, data: Counts) -> tuple[Array, Array]:
        """Responsibilities [start, kind, trajectory] and log-likelihoods [start, trajectory]."""
        joint = (data.cells @ np.log(self.chains)).T.copy().reshape(*self.priors.shape, -1)
        joint += np.log(self.priors)[:, :, None]
        odds = np.exp(joint - (peaks := joint.max(axis=1))[:, None])
        totals = odds.sum(axis=1)
        return odds / totals[:, None], peaks + np.log(totals)

    def improved(self, data: Counts, rounds: int) -> "Mixture":
        """EM from every start at once. The best is returned."""
        mixture, pooled, across, before = self, data.pooled(), data.cells.T, -np.inf
        for _ in range(rounds):
            shares, fits = mixture.expect(data)
            chains = data.smoothed(across @ shares.reshape(-1, shares.shape[2]).T, pooled)
            sizes = shares.sum(axis=2) + 1
            mixture = Mixture(chains, sizes / sizes.sum(axis=1, keepdims=True))
            if abs(fits.sum() - before) < -_TOLERANCE * (before := fits.sum()):
                break
        best = int(fits.sum(axis=1).argmax())
        return Mixture(np.split(chains, len(fits), axis=1)[best], mixture.priors[[best]])


def fit(data: Counts, count: int, rng: np.random.Generator) -> Mixture:
    """Each kind starts from the chain of one student."""
    seeds = data.cells[rng.choice(data.cells.shape[0], _STARTS * count)].toarray().T
    starts = Mixture(data.smoothed(seeds, data.pooled()), np.full((_STARTS, count), 1 / count))
    return starts.improved(data, _FIRST_ROUNDS).improved(data, _MOST_ROUNDS)


def families(actions: Actions) -> Iterator[Counts]:
    """The context is the last action; the last two; or the last and the stage of the sequence.

    An action that is not known to come just before is one more symbol, as is the start.
    """
    n_actions, lengths = len(actions.names), actions.lengths
    earlier, known = [], actions.ordered
    for lag in (1, 2):
        known = known & np.roll(actions.ordered, lag)
        symbols = np.where(known, np.roll(actions.codes, lag), n_actions)
        earlier.append(np.where(actions.steps[actions.leads] >= lag, symbols, n_actions + 1))
    stages = _STAGES.searchsorted(actions.steps[actions.leads], side="right")
    # No few long sequences may outweigh the rest.
    weights = np.minimum(np.quantile(lengths, 0.9) / lengths, 1)[:, None]
    for further in (0, earlier[1], stages):
        seen, contexts = np.unique(further * (n_actions + 2) + earlier[0], return_inverse=True)
        shape = len(lengths), len(seen) * n_actions
        cells = tally(actions.owners, contexts * n_actions + actions.codes, shape)
        yield Counts(csr_array(cells * weights), n_actions)


@dataclass(frozen=True)
class Trial:
    """One number of kinds, on halves of the students."""

    count: int
    overlap: float  # Jaccard's, between halves, of the kind that recurs worst
    gain: Estimate  # in held-out log loss, over the best that has fewer kinds

    @property
    def holds(self) -> bool:
        return self.overlap >= LEAST_OVERLAP and self.gain.low > 0


@dataclass(frozen=True, eq=False)
class Kinds:
    beliefs: Array  # [trajectory, kind], the largest kind first
    trials: list[Trial]

    @cached_property
    def labels(self) -> Array:
        """Each trajectory's likeliest kind, from 0."""
        return np.asarray(self.beliefs.argmax(axis=1))

    @property
    def count(self) -> int:
        return int(self.beliefs.shape[1])


class _Halves:
    def __init__(self, actions: Actions, rng: np.random.Generator) -> None:
        self.students = np.sort(rng.permutation(len(actions.lengths))[:_MOST_STUDENTS])
        self.people = actions.people[self.students]
        self.units = np.unique(actions.units[self.students], return_inverse=True)[1]
        chosen = Sequences(actions.lengths[self.students], groups=self.units)
        self.halves = [half for _ in range(SPLITS) for half in halves(chosen, rng)]

    def fit(self, data: Counts, count: int, rng: np.random.Generator) -> list[Mixture]:
        if count == 1:
            return [Mixture(data[half].pooled(), np.ones((1, 1))) for half in self.halves]
        return [fit(data[half], count, rng) for half in self.halves]

    def losses(self, data: Counts, mixtures: list[Mixture]) -> Array:
        """Under the fits that left it out, as a mean over splits. [unit]"""
        losses = -np.array([mixture.expect(data)[1][0] for mixture in mixtures])
        for own, half in zip(losses, self.halves, strict=True):
            own[half] = 0
        return np.bincount(self.units, losses.sum(axis=0)) / SPLITS

    def overlaps(self, data: Counts, mixtures: list[Mixture]) -> Array:
        """Of the kind that recurs worst; 0 where a half has hardly anyone of it. [split]"""
        count = mixtures[0].priors.size
        labels = [mixture.expect(data)[0][0].argmax(axis=0) for mixture in mixtures]
        fewest = [
            head_counts(self.people[half], own[half], count).min()
            for own, half in zip(labels, self.halves, strict=True)
        ]
        found = [
            match(labels[at], labels[at + 1], count)[1].min() for at in range(0, 2 * SPLITS, 2)
        ]
        return np.where(np.reshape(fewest, (-1, 2)).min(axis=1) >= SMALLEST_GROUP, found, 0)


def find_kinds(actions: Actions, rng: np.random.Generator) -> Kinds:
    """The grades have no say.

    Kinds must beat the best single chain of any family, or a longer memory or a change over the
    steps, which all students share, would pass for them.

    >>> actions = Actions.spelled(["aaabaaaab" * 3] * 40 + ["bbabbbbba" * 3] * 20)
    >>> np.bincount(find_kinds(actions, np.random.default_rng(0)).labels).tolist()
    [40, 20]
    """
    one = Kinds(np.ones((len(actions.lengths), 1)), [])
    if actions.people.max() + 1 < FEWEST_STUDENTS:
        return one
    split = _Halves(actions, rng)
    if not split.units.any():
        return one
    everyone = list(families(actions.commonest(_MOST_ACTIONS)))
    samples = [data[split.students] for data in everyone]
    singles = [split.losses(data, split.fit(data, 1, rng)) for data in samples]
    best = int(np.argmin(np.sum(singles, axis=1)))
    for family in dict.fromkeys([0, best]):
        trials, start = _search(samples[family], split, singles[best], rng)
        if start is not None:
            shares = start.improved(everyone[family], _MOST_ROUNDS).expect(everyone[family])[0][0]
            labels = shares.argmax(axis=0)
            if head_counts(actions.people, labels, len(shares)).min() >= SMALLEST_GROUP:
                return Kinds(shares[np.argsort(-np.bincount(labels), kind="stable")].T, trials)
    return Kinds(one.beliefs, trials)


def _search(
    data: Counts, split: _Halves, to_beat: Array, rng: np.random.Generator
) -> tuple[list[Trial], Mixture | None]:
    """The trials, and a half's fit of the most kinds that hold."""
    decisions = np.bincount(split.units, data.cells.sum(axis=1))
    trials, chosen, before = [], None, split.losses(data, split.fit(data, 1, rng))
    for count in range(2, MOST_KINDS + 1):
        mixtures = split.fit(data, count, rng)
        losses, overlaps = split.losses(data, mixtures), split.overlaps(data, mixtures)
        gain = per_decision(to_beat - losses, decisions)
        trials.append(trial := Trial(count, float(np.median(overlaps)), gain))
        if trial.holds:
            to_beat, chosen = losses, mixtures[2 * int(overlaps.argmax())]
        if losses.sum() >= before.sum():
            break
        before = losses
    return trials, chosen
