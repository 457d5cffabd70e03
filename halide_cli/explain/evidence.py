"""What a model makes of a log, gathered once through the Predictor protocol."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from halide_cli.data.log import SMALLEST_GROUP, Log
from halide_cli.errors import InputError
from halide_cli.model.aggregates import strategy_posterior
from halide_cli.model.fitted import Model
from halide_cli.stats.splits import groups_of, sample_trajectories
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Trajectories, replay

MOST_ROWS = 100_000  # more would not move any figure by the width of its lines


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Model
    log: Log
    grades: pd.DataFrame | None  # [trajectory]
    trajectories: Trajectories  # as the log has them
    seen: Trajectories  # as the model takes them, which may be within its training range
    probabilities: Array  # [row, action] causal
    n_states: int  # 0 without high-level states
    states: Array | None  # [row] the likeliest high-level state, from the past alone
    expected_strategies: Array | None  # [row, strategy] the belief from the past alone
    strategies: Array | None  # [row, strategy] the belief once the row's action is seen
    policies: Array | None  # [row, strategy, action]

    @property
    def known(self) -> Array:
        """The rows whose action the model has a name for. [row]"""
        return self.trajectories.actions != UNKNOWN_ACTION

    @cached_property
    def units(self) -> Array:
        """What halves and intervals go by: the cluster, or else the person. [trajectory]"""
        return pd.factorize(self.log.units)[0]

    @cached_property
    def common(self) -> Array:
        """The features that a page may name: not those that set only a few students apart, as a
        category that is somebody's name would. [feature]
        """
        states, starts = self.trajectories.states, self.trajectories.starts
        above = np.maximum.reduceat(states, starts) > states.min(axis=0)  # [trajectory, feature]
        below = np.minimum.reduceat(states, starts) < states.max(axis=0)
        people = groups_of(self.trajectories)
        counts = [pd.DataFrame(side).groupby(people).any().sum() for side in (above, below)]
        return np.min(counts, axis=0) >= SMALLEST_GROUP

    @property
    def teaches(self) -> bool:
        """Whether the probabilities say what to offer, and not what a student will do."""
        return bool(getattr(self.model.predictor, "teaches", False))


def gather(
    model: Model, log: Log, grades: pd.DataFrame | None, rng: np.random.Generator
) -> Evidence:
    """A log of more than MOST_ROWS is cut to a random sample of whole students."""
    if log.n_rows > MOST_ROWS:
        chosen = np.sort(sample_trajectories(log.lengths, MOST_ROWS, rng))
        log = log.select(chosen)
        grades = None if grades is None else grades.iloc[chosen]
    trajectories = replace(model.encode(log), groups=pd.factorize(log.people)[0])
    if (trajectories.actions == UNKNOWN_ACTION).all():
        raise InputError(
            f"The log has none of the model's actions ({', '.join(model.encoder.actions)}), so "
            "there is nothing to explain. Give a log of decisions that have been made."
        )
    forecast = replay(model.predictor, trajectories)
    states, strategies, policies = forecast.state_belief, forecast.strategy_belief, None
    if strategies is not None:
        policies = model.predictor.strategy_policies(trajectories)
        strategies = strategy_posterior(strategies, policies, trajectories.actions)
    unbounded = trajectories
    if model.encoder.bounds is not None:
        unbounded = replace(model, encoder=replace(model.encoder, bounds=None)).encode(log)
    return Evidence(
        model=model,
        log=log,
        grades=grades,
        trajectories=unbounded,
        seen=trajectories,
        probabilities=forecast.probabilities,
        n_states=0 if states is None else states.shape[1],
        states=None if states is None else states.argmax(axis=1),
        expected_strategies=forecast.strategy_belief,
        strategies=strategies,
        policies=policies,
    )
