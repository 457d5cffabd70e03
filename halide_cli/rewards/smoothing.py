"""Levels: what a rough measure, such as a short quiz, says over a student's rows so far.

An action's effect depends on what the student knows, and one row may show little of that. The
Kalman filter of a drifting level behind noise is close to exponential smoothing, which begins as
the plain mean:

    level_t = level_{t-1} + max(rate, 1 / (t + 1)) (x_t - level_{t-1}).

A feature gets a level where that foretells its next value clearly better than its last value does.
Every row bears on that, and the outcome plays no part in it.
"""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.trajectories import Array, Memory, Trajectories, follow

_RATES = np.array([1.0, 0.6, 0.35])  # the first keeps the feature as it is
_CLEARLY = 10.0  # twice the log likelihood ratio
_MOST_ROWS = 20_000  # that settle the rates
_EXACT = 1e-3  # a share of the variance: a feature that is foretold so well needs no level


@dataclass(frozen=True, eq=False)
class Smoother:
    """Puts the levels before the state.

    >>> data = Trajectories(np.array([3]), np.array([[4.0], [0], [6]]), *np.zeros((2, 3), int), 1)
    >>> Smoother(np.array([0]), np.array([0.5])).extended(data).states.tolist()
    [[4.0, 4.0], [2.0, 0.0], [4.0, 6.0]]
    """

    columns: Array  # [level] its feature
    rates: Array  # [level]

    @classmethod
    def fit(cls, data: Trajectories, n_features: int, rng: np.random.Generator) -> "Smoother":
        """For those of the state's first `n_features` that need a level."""
        data, columns = data.select(data.sample(_MOST_ROWS, rng)), np.arange(n_features)
        rows = np.flatnonzero(data.steps)
        steps = data.steps[rows]

        def beyond_step(values: Array) -> Array:
            sums = np.zeros((data.lengths.max(), n_features))
            np.add.at(sums, steps, values)
            return values - sums[steps] / np.bincount(steps)[steps, None]

        following, errors = beyond_step(data.states[rows, :n_features]), []
        for rate in _RATES:
            levels = follow(cls(columns, np.full(n_features, rate)), data)
            levels = beyond_step(levels[rows - 1, :n_features])
            squares = np.sum(levels**2, axis=0) * np.sum(following**2, axis=0) + 1e-9
            errors.append(1 + _EXACT - np.sum(levels * following, axis=0) ** 2 / squares)
        rough = len(rows) * np.log(errors[0] / np.min(errors, axis=0)) > _CLEARLY
        return cls(columns[rough], _RATES[np.argmin(errors, axis=0)][rough])

    def extended(self, data: Trajectories) -> Trajectories:
        return replace(data, states=follow(self, data)) if len(self.columns) else data

    def start(self, n_students: int) -> Memory:
        levels = {"levels": np.zeros((n_students, len(self.columns)))} if len(self.columns) else {}
        return {"step": np.zeros(n_students), **levels}

    def advance(self, memory: Memory, states: Array, gaps: Array) -> tuple[Array, Memory]:
        """[student, feature] -> [student, level + feature]"""
        if not len(self.columns):
            return states, memory
        rates = np.maximum(self.rates, 1 / (memory["step"][:, None] + 1))
        levels = memory["levels"] + rates * (states[:, self.columns] - memory["levels"])
        return np.hstack([levels, states], dtype=states.dtype), memory | {"levels": levels}

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return memory | {"step": memory["step"] + 1}
