"""One policy for every student and step: BC, EDM and EDM_W."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from halide_cli.data.quality import decision_weights
from halide_cli.methods.base import FitContext, Method
from halide_cli.policies.mixture import PolicyLearner
from halide_cli.policies.network import Networks
from halide_cli.policies.settings import PolicySettings
from halide_cli.settings import NonNegative
from halide_cli.trajectories import Array, Demonstrations, Forecast, Memory, Predictor


@dataclass(frozen=True, eq=False)
class FlatPredictor(Predictor):
    kind: ClassVar[str] = "flat"
    networks: Networks

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        return Forecast(np.exp(self.networks.log_probabilities(states.astype(float))[:, 0])), memory


@dataclass(frozen=True, kw_only=True)
class Flat(Method, PolicySettings):
    alpha: NonNegative | None = None  # absent from the presets that do not rank

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        return FlatPredictor(self.fit_single_policy(demonstrations, context)[1])

    def fit_single_policy(
        self, demonstrations: Demonstrations, context: FitContext
    ) -> tuple[PolicyLearner, Networks]:
        weights = decision_weights(demonstrations.quality, self.alpha or 0.0)
        learner = PolicyLearner(
            demonstrations.trajectories, weights, self, context.rng, context.device
        )
        networks, context.diagnostics.loops["single policy"] = learner.fit_one()
        return learner, networks
