"""What each student's past alone says of their next action: the baseline that a leak must beat."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from halide_cli.data.encoding import Encoder
from halide_cli.data.history import HistorySettings
from halide_cli.data.log import Log
from halide_cli.settings import build, read_preset
from halide_cli.stats.curves import curve_areas
from halide_cli.stats.ridge import CrossFit, standardised
from halide_cli.stats.splits import Parts, sample_trajectories
from halide_cli.trajectories import Array

MOST_ROWS = 6_000  # an AUC from so many is good to about 0.01
_LONGEST = 200  # rows of one trajectory, so that a sample holds many students
_MOST_ACTIONS = 16  # the rarer ones count as one
_SET_STEPS = 40  # first steps, at each of which a course may set its own action


@dataclass(frozen=True, eq=False)
class Past:
    """A sample of rows, each forecast by a regression that never saw its student."""

    rows: Array  # [row] in the log
    names: list[str]  # [target] the actions, and last whether an action repeats the one before
    targets: Array  # [row, target] 0 or 1
    forecasts: Array  # [row, target]
    parts: Parts

    @classmethod
    def of(cls, log: Log, chosen: Array) -> "Past":
        """`chosen` [row] are whole openings of trajectories, as `sample` gives them."""
        rows = np.flatnonzero(chosen)
        bare = replace(log, features=log.features[[]], outcomes=log.outcomes[[]]).keep(chosen)
        common = pd.Series(bare.actions).value_counts().index[:_MOST_ACTIONS]
        actions = np.where(pd.Index(bare.actions).isin(common), bare.actions, "the rarest actions")
        bare = replace(bare, actions=actions, groups=pd.factorize(bare.units)[0])
        history = build(HistorySettings, read_preset("dataset", "table")["history"], "")
        encoder = Encoder.fit(bare, history)
        data = encoder.transform(bare)
        steps = bare.steps[bare.leads]
        repeats = (steps > 0) & (data.actions == data.actions[bare.leads - 1])
        targets = np.column_stack([np.eye(data.n_actions)[data.actions], repeats])
        inputs = np.column_stack([data.states, steps[:, None] == np.unique(steps)[:_SET_STEPS]])
        parts = Parts.deal(bare, np.random.default_rng(0))
        forecasts = held_out_regression(inputs, targets, parts)
        past = cls(rows, [*encoder.actions, "a repeat"], targets, forecasts.clip(0.01, 0.99), parts)
        return past if log.propensities is None else past._as_if_uniform(log.propensities[rows])

    def _as_if_uniform(self, propensities: Array) -> "Past":
        """Rejection sampling by 1 / propensity, after which no honest feature tells the action.

        A tutor that adapts to a feature makes it predict the draw, and that is no leak.
        """
        if np.isnan(propensities).all():
            return self
        keeps = np.nan_to_num(np.nanquantile(propensities, 0.05) / propensities, nan=1.0)
        kept = np.flatnonzero(np.random.default_rng(0).random(len(keeps)) < keeps)
        targets, parts = self.targets[kept], self.parts.take(kept)
        forecasts = held_out_regression(self.forecasts[kept], targets, parts)
        return Past(self.rows[kept], self.names, targets, forecasts.clip(0.01, 0.99), parts)

    def with_ties(self, log: Log) -> "Past":
        """Also knowing the other actions of each row's moment, some of which came before it."""
        codes = pd.Index(self.names[:-1]).get_indexer(log.actions)
        moments = pd.DataFrame(codes[:, None] == np.arange(len(self.names) - 1)).groupby(log.leads)
        others = moments.transform("sum").to_numpy()[self.rows] - self.targets[:, :-1]
        inputs = np.column_stack([self.forecasts, others / np.maximum(others.sum(1), 1)[:, None]])
        forecasts = held_out_regression(inputs, self.targets, self.parts)
        return replace(self, forecasts=forecasts.clip(0.01, 0.99))

    @property
    def shares(self) -> Array:
        """Each target's weight in a mean AUC: an action's share of the rows. [target]"""
        return np.append(self.targets[:, :-1].mean(axis=0), 0.0)


def sample(log: Log, most: int = MOST_ROWS) -> Array:
    """A mask [row] of the openings of random trajectories."""
    lengths = np.minimum(log.lengths, _LONGEST)
    chosen = np.zeros(len(lengths), bool)
    chosen[sample_trajectories(lengths, most, np.random.default_rng(0))] = True
    return np.asarray(chosen[log.owners] & (log.steps < _LONGEST))


def held_out_regression(inputs: Array, targets: Array, parts: Parts) -> Array:
    """Ridge forecasts [row, target] from `inputs` [row, input], each by the other parts' rows."""
    mean = targets.mean(axis=0)
    ridge = CrossFit.of(standardised(inputs.astype(float)), parts)
    return np.asarray(ridge.predict(ridge.columns, parts, ridge.weights(targets - mean)) + mean)


def areas(targets: Array, scores: Array) -> Array:
    """Each target's AUC; 0.5 where it has one class. [row, target] -> [target]"""
    pairs = zip(targets.T == 1, scores.T, strict=True)
    return np.array([curve_areas(hit, own)[0] if 0 < hit.mean() < 1 else 0.5 for hit, own in pairs])
