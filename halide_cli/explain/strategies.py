"""A model's own strategies, as it was fitted. A flat model counts as one.

None of this is tested on held-out students: for what holds up, see analysis.py.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from halide_cli.explain.evidence import Evidence, sample_students
from halide_cli.explain.names import name_strategies
from halide_cli.trajectories import Array, Predictor, Sequences, Trajectories, replay

DRIVERS = 5  # for each strategy
SMALLEST_EFFECT = 1e-3
EARLIER_ACTIONS = "(the student's earlier actions)"
_SHUFFLED_ROWS = 200_000  # over all features
_VALUES_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Driver:
    name: str
    effect: float  # the probability that moves between actions when the feature is shuffled
    favours: int | None  # the action that gains most as the feature rises


@dataclass(frozen=True, eq=False)
class StrategyProfile:
    number: int  # from 1
    share: float  # of decisions
    label: str
    taken: Array  # [action] the mix of actions where the strategy is in use
    everywhere: Array | None  # [action] what its policy would do, averaged over all decisions
    _shuffled: Callable[[], list[list[Driver]]]  # slow, and seldom needed

    @property
    def drivers(self) -> list[Driver]:
        """The features that the policy reads most."""
        return [] if self.everywhere is None else self._shuffled()[self.number - 1]

    @property
    def remembers(self) -> bool:
        """Whether the policy keeps a history of actions, and is driven by it."""
        return any(driver.name == EARLIER_ACTIONS for driver in self.drivers)


def profile_strategies(evidence: Evidence, rng: np.random.Generator) -> list[StrategyProfile]:
    trajectories, known = evidence.trajectories, evidence.known
    use, policies = evidence.strategies, evidence.policies
    if use is None:
        use, policies = np.ones((trajectories.n_rows, 1)), evidence.probabilities[:, None]
    chosen = trajectories.actions[known, None] == np.arange(trajectories.n_actions)
    counts = use[known].T @ chosen  # [strategy, action]
    used = np.flatnonzero(counts.sum(axis=1) >= min(1, counts.sum(axis=1).max()))
    mixes = counts[used] / counts[used].sum(axis=1, keepdims=True)
    labels = name_strategies(mixes, evidence.model.encoder.actions)
    shuffled = cache(partial(_drivers, evidence, use, rng))
    return [
        StrategyProfile(
            number=index + 1,
            share=float(use[:, index].mean()),
            label=label,
            taken=taken,
            everywhere=None if policies is None else policies[:, index].mean(axis=0),
            _shuffled=shuffled,
        )
        for index, label, taken in zip(used.tolist(), labels, mixes, strict=True)
    ]


def _drivers(evidence: Evidence, use: Array, rng: np.random.Generator) -> list[list[Driver]]:
    """Permutation importance, weighted by use [row, strategy], on a sample of students.

    A feature's effect is the mean total variation between a policy and the same policy with that
    feature taken from another decision.
    """
    predictor, flat = evidence.model.predictor, evidence.strategies is None
    names = evidence.model.encoder.feature_names
    budget = int(np.clip(_SHUFFLED_ROWS // len(names), 300, 3000))
    sample, rows = _sample(evidence.seen, budget, rng)
    weights = use[rows] / np.maximum(use[rows].sum(axis=0), 1e-30)  # [row, strategy]
    donors = rng.permutation(sample.n_rows)
    before = _policies(predictor, sample, flat)  # [row, strategy, action]

    effects, favoured = [], []
    at_once = max(1, min(16, _VALUES_AT_ONCE // sample.states.size))
    for start in range(0, len(names), at_once):
        features = np.arange(start, min(start + at_once, len(names)))
        copies = sample.select(np.tile(np.arange(len(sample.lengths)), len(features)))
        shuffled = copies.states.reshape(len(features), sample.n_rows, -1)
        shuffled[np.arange(len(features)), :, features] = sample.states[donors][:, features].T
        change = _policies(predictor, copies, flat).reshape(len(features), *before.shape) - before
        rise = (sample.states[donors][:, features] - sample.states[:, features]).T
        effects.append(np.einsum("frsa,rs->fs", np.abs(change), weights) / 2)
        favoured.append(np.einsum("frsa,rs,fr->fsa", change, weights, rise).argmax(axis=2))
    # Some policies keep a history of their own, which no column of the state holds.
    change = _policies(predictor, replace(sample, actions=sample.actions[donors]), flat) - before
    effects.append(np.einsum("rsa,rs->s", np.abs(change), weights)[None] / 2)

    effect, favours = np.concatenate(effects), np.concatenate(favoured)
    effect[np.flatnonzero(~evidence.common)] = 0
    return [
        [
            Driver(names[f], float(effect[f, s]), int(favours[f, s]))
            if f < len(names)
            else Driver(EARLIER_ACTIONS, float(effect[f, s]), None)
            for f in np.argsort(-effect[:, s], kind="stable")[:DRIVERS]
            if effect[f, s] >= SMALLEST_EFFECT
        ]
        for s in range(use.shape[1])
    ]


def _sample(
    trajectories: Trajectories, budget: int, rng: np.random.Generator
) -> tuple[Trajectories, Array]:
    """About `budget` rows, and their numbers: the starts of at least ten students."""
    lengths = np.minimum(trajectories.lengths, budget // 10)
    chosen = sample_students(Sequences(lengths), budget, rng)
    rows = trajectories.rows_of(chosen)
    rows = rows[trajectories.steps[rows] < budget // 10]
    parts = (trajectories.states[rows], trajectories.actions[rows], trajectories.gaps[rows])
    tied = trajectories.tied_among(rows)
    return Trajectories(lengths[chosen], *parts, trajectories.n_actions, tied=tied), rows


def _policies(predictor: Predictor, trajectories: Trajectories, flat: bool) -> Array:
    policies = None if flat else predictor.strategy_policies(trajectories)
    return replay(predictor, trajectories).probabilities[:, None] if policies is None else policies
