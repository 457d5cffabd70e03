"""GP+DQN (THEMES 3.2.2). It learns what would raise grades, not what students choose."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.flat import FlatPredictor
from halide_cli.policies.dqn import DqnSettings, fit_q
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.rewards.gp import GpSettings, RewardProcess, median_distance
from halide_cli.settings import Positive
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import Array, Demonstrations, Predictor

_TEMPERATURES = np.geomspace(100, 0.01, 25)  # rewards have a mean square of 1
_NOISES = np.geomspace(1e-4, 10, 21)


@dataclass(frozen=True)
class GpDqn(Method, DqnSettings):
    gp: GpSettings
    temperature: Positive | Literal["auto"]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics = demonstrations.trajectories, context.diagnostics
        rewards = self._rewards(demonstrations, context)
        fitted, held_out = hold_out(data, self.holdout, context.rng)
        values, diagnostics.loops["Q-learning"] = fit_q(
            data, rewards, fitted, held_out, self, context.rng, context.device, until_settled=True
        )
        counts = np.bincount(data.actions[fitted], minlength=data.n_actions)
        if self.temperature != "auto":
            return FlatPredictor(softmax_policy(values, self.temperature, counts))
        logits = softmax_policy(values, 1.0, counts).logits(data.states[held_out])[:, 0]
        taken = np.arange(len(logits)), data.actions[held_out]
        scaled = (np.where(counts > 0, logits / heat, logits) for heat in _TEMPERATURES)
        best = int(np.argmax([log_softmax(candidate)[taken].mean() for candidate in scaled]))
        diagnostics.chosen["temperature"] = float(_TEMPERATURES[best])
        if best == 0:
            diagnostics.note(
                "Students' choices do not follow the learned values, so the probabilities are "
                "nearly even."
            )
        return FlatPredictor(softmax_policy(values, _TEMPERATURES[best], counts))

    def _rewards(self, demonstrations: Demonstrations, context: FitContext) -> Array:
        """Step rewards [row] with mean square 1, whatever the unit of the grades."""
        data, gp, returns = demonstrations.trajectories, self.gp, demonstrations.returns
        if np.ptp(returns) == 0:
            context.diagnostics.note("All training students have one return: every reward is 0.")
            return np.zeros(data.n_rows)
        landmarks = None
        if data.n_rows > gp.exact_rows:
            landmarks = context.rng.permutation(data.n_rows)[: gp.landmarks]
            context.diagnostics.note(
                f"The Gaussian process's kernel is approximated on {len(landmarks):,} decisions."
            )
        length_scale = gp.length_scale * median_distance(data.states, context.rng)
        standardised = (returns - returns.mean()) / returns.std()
        process = RewardProcess(data, standardised, length_scale, landmarks)
        noise, unit = gp.noise, float(np.square(data.lengths).mean())
        if noise == "auto":
            noise = float(max(_NOISES, key=lambda tried: process.log_evidence(tried * unit)))
            context.diagnostics.chosen["gp.noise"] = noise
        rewards = process.rewards(noise * unit)
        return rewards / max(np.sqrt(np.square(rewards).mean()), 1e-9)


def softmax_policy(values: Networks, temperature: float, counts: Array) -> Networks:
    """Logits Q / temperature. An action with no count has no value, and stays unlikely.

    >>> values = Networks([np.zeros((1, 1, 2))], [np.array([[[1.0, 3.0]]])])
    >>> softmax_policy(values, 0.5, np.array([9, 9])).biases[0].tolist()
    [[[-2.0, 2.0]]]
    """
    logged = counts > 0
    weight, bias = (
        logged * (layer - layer[..., logged].mean(axis=-1, keepdims=True)) / temperature
        for layer in (values.weights[-1], values.biases[-1])
    )
    bias = bias - ~logged * np.log(counts.sum() + 1)
    return Networks(
        [*values.weights[:-1], weight.astype(np.float32)],
        [*values.biases[:-1], bias.astype(np.float32)],
    )
