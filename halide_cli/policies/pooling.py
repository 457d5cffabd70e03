"""One policy from several, by logarithmic pooling: a weighted sum of their log-probabilities."""

from typing import Literal

import numpy as np
from scipy.optimize import minimize

from halide_cli.policies.network import log_softmax
from halide_cli.trajectories import Array

Pooling = Literal["logits", "probabilities"]  # the second in models of formats 1 and 2

_PRECISION = 60.0  # of a Gaussian prior on the shares of logits, centred on equal ones


def pooled(members: Array, shares: Array, pooling: Pooling = "logits") -> Array:
    """Probabilities [row, action] from log-probabilities [member, row, action].

    >>> pooled(np.log([[[0.5, 0.5]], [[0.9, 0.1]]]), shares=np.array([0.5, 0.5]))
    array([[0.75, 0.25]])
    """
    if pooling == "logits":
        return np.exp(log_softmax(np.tensordot(shares, members, 1)))
    return np.tensordot(shares, np.exp(members), 1)


def shares_of(members: Array, actions: Array, weights: Array) -> Array:
    """The shares [member] of the logits under which the weighted actions [row] are likeliest.

    They need not sum to 1, so they also set the temperature.

    >>> members = np.log(np.tile([[[0.8, 0.2]], [[0.2, 0.8]]], (1, 1000, 1)))
    >>> right, wrong = shares_of(members, np.repeat([0, 1], [800, 200]), np.ones(1000))
    >>> bool(right > 0.8 and wrong < 0.1)
    True
    """
    taken = members[:, np.arange(len(actions)), actions]
    equal, observed = np.full(len(members), 1 / len(members)), taken @ weights

    def loss(shares: Array) -> tuple[float, Array]:
        logits = np.tensordot(shares, members, 1)
        policy = log_softmax(logits)
        normaliser = weights @ (logits[:, 0] - policy[:, 0])
        expected = np.tensordot(members, np.exp(policy) * weights[:, None], 2)
        offset = shares - equal
        value = normaliser - shares @ observed + _PRECISION * offset @ offset / 2
        return value / len(weights), (expected - observed + _PRECISION * offset) / len(weights)

    return minimize(loss, equal, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(equal)).x
