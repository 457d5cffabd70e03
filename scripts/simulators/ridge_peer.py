"""The plain alternative to `halide_gain`: one ridge regression, and then always the best action."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from halide_cli.methods.base import Method
from halide_cli.rewards.returns import beyond_start
from halide_cli.stats.nested import Effects, contrasts
from halide_cli.trajectories import Forecast, Predictor


@dataclass(frozen=True, eq=False)
class Greedy(Predictor):
    kind: ClassVar[str] = "ridge_peer"
    weights: np.ndarray  # [1 + feature, action]

    def predict(self, memory, states, gaps):
        gains = self.weights[0] + states[:, : len(self.weights) - 1] @ self.weights[1:]
        return Forecast(np.eye(gains.shape[1])[gains.argmax(axis=1)]), memory


@dataclass(frozen=True)
class RidgePeer(Method):
    """Regresses the outcome, less what the start predicts, on the sum over steps of the log's own
    features times the action less its propensities. Leaving out one student chooses the penalty."""

    name: str = "ridge"

    def fit(self, shown, context):
        width = shown.trajectories.states.shape[1] - context.history.width
        data = replace(shown.trajectories, states=shown.trajectories.states[:, :width])
        usual = np.full((data.n_rows, data.n_actions), 1 / data.n_actions)
        if np.ptp(shown.propensities) > 0:
            usual = LogisticRegression().fit(data.states, data.actions).predict_proba(data.states)
        terms = Effects.crossed(
            np.column_stack([np.ones(data.n_rows), data.states]), data.n_actions
        )
        sums = terms.summed(contrasts(data.actions, usual, shown.propensities), data.starts)
        outcome = beyond_start(shown, data.states[data.starts])
        weights = RidgeCV(np.geomspace(1, 1e6, 19)).fit(sums, outcome).coef_
        return Greedy(weights.reshape(-1, data.n_actions))
