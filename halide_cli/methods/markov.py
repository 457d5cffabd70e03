"""A smoothed Markov chain on the student's earlier actions.

With c_k the last k actions, n the training counts and s the smoothing, each order is drawn towards
the one below it (a hierarchical Dirichlet prior):

    P_k(a | c_k) = (n(c_k, a) + s P_{k-1}(a | c_{k-1})) / (n(c_k) + s)

P_0 is each action's share, with one added to every count. The places before a student's first
decision hold a start symbol, so an opening has probabilities of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from halide_cli.methods.base import FitContext, Method
from halide_cli.settings import ONE_OR_MORE, Positive
from halide_cli.stats.splits import Parts, groups_of
from halide_cli.trajectories import Array, Demonstrations, Forecast, Memory, Predictor, Trajectories

Order = Annotated[int, Field(ge=0, le=20, strict=True)]


@dataclass(frozen=True, eq=False)
class MarkovPredictor(Predictor):
    """Holds the contexts that training saw. For any other, the longest known ending answers."""

    kind: ClassVar[str] = "markov"
    contexts: list[Array]  # for each order from 1: [context] sorted keys, as `_keys` makes them
    tables: list[Array]  # for each order from 0: [context, action]

    @property
    def _n_actions(self) -> int:
        return self.tables[0].shape[1]

    def start(self, n_students: int) -> Memory:
        return {"earlier": np.full((n_students, len(self.contexts)), self._n_actions)}

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        context, known = np.zeros(len(states), int), np.ones(len(states), bool)
        probabilities = self.tables[0][context]
        orders = zip(self.contexts, self.tables[1:], memory["earlier"].T, strict=True)
        for seen, table, symbols in orders:
            keys = _keys(context, symbols, self._n_actions)
            context = np.minimum(seen.searchsorted(keys), len(seen) - 1)
            known &= seen[context] == keys
            probabilities[known] = table[context[known]]
        return Forecast(probabilities), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return {"earlier": np.column_stack([actions, memory["earlier"]])[:, :-1]}


@dataclass(frozen=True)
class Markov(Method):
    """Chooses the lowest order that is within one standard error of the best, by cross-validation.

    >>> from halide_cli.methods.base import load_method
    >>> rng = np.random.default_rng(0)
    >>> actions = np.cumsum(rng.random(900) < 0.2) % 2  # each repeats the last, four times in five
    >>> data = Trajectories(np.full(30, 30), np.zeros((900, 1)), actions, np.ones(900), n_actions=2)
    >>> order, smoothing = load_method("markov").choose(data, rng)
    >>> order
    1
    """

    order: Annotated[tuple[Order, ...], *ONE_OR_MORE]
    smoothing: Annotated[tuple[Positive, ...], *ONE_OR_MORE]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, n_actions = demonstrations.trajectories, demonstrations.trajectories.n_actions
        order, smoothing = self.choose(data, context.rng)
        context.diagnostics.chosen |= {"order": order, "smoothing": smoothing}
        totals = np.bincount(data.actions, minlength=n_actions) + 1.0
        contexts, tables = [], [totals[None] / totals.sum()]
        for keys, of_row in islice(_contexts(data), order):
            counts = np.zeros((len(keys), n_actions))
            np.add.at(counts, (of_row, data.actions), 1)
            counts += smoothing * tables[-1][keys // (n_actions + 2)]
            contexts.append(keys)
            tables.append(counts / counts.sum(axis=1, keepdims=True))
        return MarkovPredictor(contexts, tables)

    def choose(self, data: Trajectories, rng: np.random.Generator) -> tuple[int, float]:
        """The order and the smoothing."""
        orders, groups = sorted(set(self.order)), groups_of(data)[data.owners]
        losses = np.array(  # [order, smoothing, group]
            [
                [np.bincount(groups, -np.log(each)) for each in likelihoods]
                for likelihoods in islice(
                    held_out_likelihoods(data, Parts.deal(data, rng), np.array(self.smoothing)),
                    orders[-1] + 1,
                )
            ]
        )[orders]
        smoothings = losses.sum(axis=2).argmin(axis=1)
        losses = losses[np.arange(len(orders)), smoothings]
        excess = losses - losses[losses.sum(axis=1).argmin()]
        lowest = np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(excess.shape[1]))
        return orders[lowest], self.smoothing[smoothings[lowest]]


def held_out_likelihoods(data: Trajectories, parts: Parts, smoothings: Array) -> Iterator[Array]:
    """P_k of each row's action [smoothing, row] by the other parts' counts, for k = 0, 1, ...

    >>> actions, ones = np.array([0, 1, 0, 1]), np.ones(4)
    >>> data = Trajectories(np.array([2, 2]), ones[:, None], actions, ones, n_actions=2)
    >>> orders = held_out_likelihoods(data, Parts(data.owners, 2), np.array([1.0]))
    >>> next(orders).tolist(), next(orders).tolist()
    ([[0.5, 0.5, 0.5, 0.5]], [[0.75, 0.75, 0.75, 0.75]])
    """

    def alike(labels: Array) -> Array:
        _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        return counts[codes]

    def elsewhere(labels: Array) -> Array:
        """How many rows of the other parts have each row's label. [row]"""
        return alike(labels) - alike(labels * parts.count + parts.of_row)

    shares = (elsewhere(data.actions) + 1) / (elsewhere(0 * data.actions) + data.n_actions)
    likelihoods, prior = np.tile(shares, (len(smoothings), 1)), smoothings[:, None]
    yield likelihoods
    for _, context in _contexts(data):
        followed = elsewhere(context * data.n_actions + data.actions)
        likelihoods = (followed + prior * likelihoods) / (elsewhere(context) + prior)
        yield likelihoods


def _contexts(data: Trajectories) -> Iterator[tuple[Array, Array]]:
    """For the orders 1, 2, ...: the sorted keys [context], and each row's context [row]."""
    context, lag = np.zeros(data.n_rows, int), 1
    while True:
        symbols = np.where(data.steps >= lag, np.roll(data.actions, lag), data.n_actions)
        # Simultaneous rows all follow what came before the first of them.
        keys = _keys(context, symbols[data.leads], data.n_actions)
        keys, context = np.unique(keys, return_inverse=True)
        yield keys, context
        lag += 1


def _keys(shorter: Array, symbols: Array, n_actions: int) -> Array:
    """One number for a context and the symbol before it: unknown (-1), an action, or the start."""
    return shorter * (n_actions + 2) + symbols + 1
