"""Stacked policy networks as plain arrays, so that prediction needs NumPy alone."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from halide_cli.trajectories import Array

_CHUNK = 1024  # rows at a time, so that activations stay in cache


def log_softmax(logits: Array, axis: int = -1) -> Array:
    shifted = logits - logits.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


@dataclass(frozen=True, eq=False)
class Networks:
    """One ELU network per policy."""

    weights: list[Array]  # per layer: [policy, input, output]
    biases: list[Array]  # per layer: [policy, 1, output]

    @classmethod
    def initial(
        cls,
        n_features: int,
        n_hidden: int,
        n_outputs: int,
        rng: np.random.Generator,
        count: int = 1,
    ) -> "Networks":
        """Random networks. Small weights start them in the ELUs' linear range."""
        shapes = list(pairwise([n_features, n_hidden, n_hidden, n_outputs]))
        bounds = [max(n_inputs, n_hidden) ** -0.5 for n_inputs, _ in shapes]
        return cls(
            weights=[
                rng.uniform(-bound, bound, (count, *shape)).astype(np.float32)
                for bound, shape in zip(bounds, shapes, strict=True)
            ],
            biases=[np.zeros((count, 1, n_units), np.float32) for _, n_units in shapes],
        )

    @property
    def n_policies(self) -> int:
        return len(self.weights[0])

    def take(self, policies: Array) -> "Networks":
        """The networks at these indices, which may repeat."""
        return Networks([w[policies] for w in self.weights], [b[policies] for b in self.biases])

    def logits(self, states: Array) -> Array:
        """f_o(x) in the precision of `states`. [row, feature] -> [row, policy, action]"""
        n_actions = self.weights[-1].shape[-1]
        logits = np.empty((len(states), self.n_policies, n_actions), states.dtype)
        for start in range(0, len(states), _CHUNK):
            hidden = states[start : start + _CHUNK]
            for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
                hidden = hidden @ weight
                hidden += bias
                below = np.exp(np.minimum(hidden, 0))
                below -= 1
                np.maximum(hidden, below, out=hidden)  # ELU, since x <= exp(x) - 1
            output = hidden @ self.weights[-1] + self.biases[-1]
            logits[start : start + _CHUNK] = output.swapaxes(0, 1)
        return logits

    def log_probabilities(self, states: Array) -> Array:
        """log pi_o(a | x). [row, feature] -> [row, policy, action]"""
        return log_softmax(self.logits(states))

    def log_likelihoods(self, states: Array, actions: Array) -> Array:
        """log pi_o(a_t | x_t) of the actions taken. [row, policy]"""
        # NumPy reduces a long first axis far faster than a short last one.
        logits = np.ascontiguousarray(self.logits(states).transpose(2, 0, 1))
        return log_softmax(logits, axis=0)[actions, np.arange(len(actions))].astype(np.float64)
