"""Multinomial logistic regression on the state and the student's past actions."""

import warnings
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from halide_cli.data.history import TrackerSettings
from halide_cli.diagnostics import Loop
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.extended_state import ClassifierPredictor, Inputs
from halide_cli.policies.network import log_softmax
from halide_cli.policies.regression import l2_penalty
from halide_cli.settings import Count, Positive, Share
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import Array, Demonstrations, Predictor

# The weaker the penalty, the more steps L-BFGS takes, and more so the more rows there are.
# Above this many, weaker penalties are tried only while the held-out loss falls.
_MANY_ROWS = 15_000


@dataclass(frozen=True, eq=False)
class LogisticPredictor(ClassifierPredictor):
    kind: ClassVar[str] = "logistic"
    weights: Array  # [input, action]
    biases: Array  # [action]

    def logits(self, inputs: Array) -> Array:
        return (inputs @ self.weights + self.biases)[None]


@dataclass(frozen=True)
class Logistic(Method):
    past: TrackerSettings
    holdout: Annotated[Share, Field(gt=0)]
    C: Positive | Annotated[tuple[Positive, ...], Field(min_length=1)]
    max_iterations: Count

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data = demonstrations.trajectories
        extension, inputs = Inputs.fit(data, context.history, self.past)
        choices = self.C if isinstance(self.C, tuple) else (self.C,)
        best = choices[0]
        if len(choices) > 1:
            fitted, held_out = hold_out(data, self.holdout, context.rng)
            training, losses = inputs[fitted], []
            if many := data.n_rows > _MANY_ROWS:
                choices = tuple(sorted(choices))
            for choice in choices:
                weights, biases, _ = self._solve(
                    training, data.actions[fitted], data.n_actions, choice
                )
                losses.append(_loss(inputs[held_out] @ weights + biases, data.actions[held_out]))
                if many and losses[-1] > min(losses):
                    break
            best = context.diagnostics.chosen["C"] = choices[int(np.argmin(losses))]
        weights, biases, converged = self._solve(inputs, data.actions, data.n_actions, best)
        loss = _loss(inputs @ weights.astype(np.float32) + biases, data.actions)
        context.diagnostics.loops["logistic regression"] = Loop(converged, "log loss", [loss])
        return LogisticPredictor(extension, weights, biases)

    def _solve(
        self, inputs: Array, actions: Array, n_actions: int, inverse_penalty: float
    ) -> tuple[Array, Array, bool]:
        """Weights [input, action], biases [action], and whether the solver converged."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        weights, biases = np.zeros((inputs.shape[1], n_actions)), np.zeros(n_actions)
        seen, converged = np.unique(actions), True
        if len(seen) > 1:
            model = LogisticRegression(**l2_penalty(inverse_penalty), max_iter=self.max_iterations)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(inputs, actions)  # the diagnostics report it instead
            scored = seen[1:] if len(seen) == 2 else seen  # two classes share one logit
            weights[:, scored], biases[scored] = model.coef_.T, model.intercept_
            converged = bool(model.n_iter_.max() < self.max_iterations)
        # An action that was never taken follows the others' mean logit, far below it.
        absent = np.setdiff1d(np.arange(n_actions), seen)
        weights[:, absent] = weights[:, seen].mean(axis=1, keepdims=True)
        biases[absent] = biases[seen].mean() - np.log(len(actions) + 1)
        return weights, biases, converged


def _loss(logits: Array, actions: Array) -> float:
    return -float(log_softmax(logits)[np.arange(len(actions)), actions].mean())
