"""An additive policy: each logit is a sum of piecewise-linear functions of single inputs."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from halide_cli.policies.network import log_softmax
from halide_cli.stats.splines import LinearSpline
from halide_cli.trajectories import Array

# Each action has inputs of its own, so a fit's cost grows with the square of their number.
MANY_ACTIONS = 8
_KNOTS = 4  # per input, at its quantiles
_MOST_KNOTS = 600  # in all, so wide inputs get fewer each
_KNOT_PENALTY = 3.0  # relative to a slope's: straight lines extrapolate more safely
_INTERCEPT_PENALTY = 0.3  # keeps the logit of an action that was never taken finite
_CURVATURE = 0.15  # a typical p (1 - p), for the preconditioner


def _basis(spline: LinearSpline, inputs: Array) -> Array:
    """[row, input] -> [row, input + knot + 1]"""
    return np.concatenate([inputs, spline.of(inputs), np.ones_like(inputs[:, :1])], axis=1)


@dataclass(frozen=True, eq=False)
class Additive:
    spline: LinearSpline
    weights: Array  # [copy, action, input + knot + 1]

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[2] - len(self.spline.knots) - 1

    def logits(self, inputs: Array) -> Array:
        """[row, input] -> [row, copy, action]"""
        return np.tensordot(_basis(self.spline, inputs), self.weights, (1, 2))


class AdditiveLearner:
    """Ridge multinomial regressions on one basis: one copy for each set of row weights."""

    def __init__(self, inputs: Array, actions: Array, n_actions: int) -> None:
        in_all = _MOST_KNOTS * MANY_ACTIONS // max(n_actions, MANY_ACTIONS)
        self._spline = LinearSpline.fit(inputs, min(_KNOTS, in_all // inputs.shape[1]))
        self._basis = _basis(self._spline, inputs)
        self._gram = (self._basis.T @ self._basis).astype(float)
        self._taken = np.eye(n_actions, dtype=np.float32)[:, actions]
        self._penalties = np.repeat([1, _KNOT_PENALTY], [inputs.shape[1], len(self._spline.knots)])

    def logits(self, additive: Additive) -> Array:
        """Of the training rows. [row, copy, action]"""
        return np.tensordot(self._basis, additive.weights, (1, 2))

    def fit(self, row_weights: Array, ridge: float) -> Additive:
        """Minimise weighted cross-entropy + ridge |W|^2 / 2. `row_weights` is [copy, row]."""
        basis, taken, n_rows = self._basis, self._taken, len(self._basis)
        penalties = np.append(ridge * self._penalties, _INTERCEPT_PENALTY)
        # In these coordinates the curvature is near the identity, so L-BFGS takes few steps.
        curvature = _CURVATURE * self._gram + np.diag(penalties + 1e-5 * np.diag(self._gram))
        to_weights = np.linalg.inv(np.linalg.cholesky(curvature / n_rows))
        shape = (len(row_weights), len(taken), -1)
        row_weights = row_weights.astype(np.float32)[:, None]

        def loss(flat: Array) -> tuple[float, Array]:
            weights = flat.reshape(-1, len(penalties)) @ to_weights
            logits = (weights.astype(np.float32) @ basis.T).reshape(shape)
            log_policies = log_softmax(logits, axis=1)
            errors = ((np.exp(log_policies) - taken) * row_weights).reshape(len(weights), -1)
            fit = np.sum(log_policies * taken * row_weights, dtype=float)
            gradient = (errors @ basis + penalties * weights) @ to_weights.T
            return (np.sum(penalties * weights**2) / 2 - fit) / n_rows, gradient.ravel() / n_rows

        start = np.zeros(len(row_weights) * len(taken) * len(penalties))
        found = minimize(
            loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-5}
        )
        weights = found.x.reshape(-1, len(penalties)) @ to_weights
        return Additive(self._spline, weights.reshape(shape).astype(np.float32))
