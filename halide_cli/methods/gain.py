"""HALIDE-gain: the students' own behaviour, left only as far as the evidence carries it."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from halide_cli.methods.base import FitContext
from halide_cli.methods.logistic import Logistic
from halide_cli.policies.network import log_softmax
from halide_cli.rewards.advantage import Advantage, fit_advantage
from halide_cli.settings import NonNegative, Share
from halide_cli.trajectories import (
    Array,
    Demonstrations,
    Forecast,
    Memory,
    Predictor,
    Trajectories,
    replay,
)

# Bayes factors at which the policy starts to depart, departs fully, and calls the evidence clear.
_EVEN, _ENOUGH, _CLEAR = 1.0, 2.0, 10.0
_ENOUGH_IF_LOGGED = 1.25  # no confounder can mislead it then, so weak evidence errs only by luck
_KEPT = 0.02  # of the imitator, so that a log made under this policy can value others


@dataclass(frozen=True, eq=False)
class GainPredictor(Predictor):
    kind: ClassVar[str] = "gain"
    teaches: ClassVar[bool] = True  # its probabilities are offers, not predictions of students
    imitator: Predictor
    advantage: Advantage
    departure: float  # 0 is the imitator
    boldness: float
    support: float

    def start(self, n_students: int) -> Memory:
        return {**self.imitator.start(n_students), "step": np.zeros(n_students)}

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        """pi = (1 - departure) usual + departure * normalised(usual exp(boldness A / sd(A)))"""
        forecast, memory = self.imitator.predict(memory, states, gaps)
        if self.departure == 0:
            return forecast, memory
        usual = forecast.probabilities
        gain, deviation = self.advantage.of(states, memory["step"], usual)
        tried = usual >= self.support * usual.max(axis=1, keepdims=True)
        error = np.sqrt(np.mean(deviation**2, axis=1, keepdims=True, where=tried)) + 1e-300
        logits = np.log(usual + 1e-300) + self.boldness * np.where(tried, gain, 0) / error
        tilted = np.exp(log_softmax(np.where(tried, logits, -np.inf)))
        return Forecast(usual + self.departure * (1 - _KEPT) * (tilted - usual)), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return {**self.imitator.observe(memory, actions), "step": memory["step"] + 1}

    def advantages(self, trajectories: Trajectories) -> tuple[Array, Array]:
        """What each action adds to the outcome, and that figure's deviation. [row, action]"""
        usual = replay(self.imitator, trajectories).probabilities
        return self.advantage.of(trajectories.states, trajectories.steps, usual)


@dataclass(frozen=True)
class HalideGain(Logistic):
    boldness: NonNegative
    support: Share
    confounding: Annotated[float, Field(ge=0, le=1, alias="hidden_cause")]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> GainPredictor:
        imitator = super().fit(demonstrations, context)
        usual = replay(imitator, demonstrations.trajectories).probabilities
        advantage = fit_advantage(demonstrations, usual, self.confounding, context.rng)
        enough = _ENOUGH_IF_LOGGED if advantage.logged_share == 1 else _ENOUGH
        departure = float(np.interp(advantage.evidence, [_EVEN, enough], [0, 1]))
        context.diagnostics.chosen |= {
            "evidence": round(advantage.evidence, 3),
            "departure": round(departure, 3),
        }
        for sentence in _account(advantage, departure):
            context.diagnostics.note(sentence)
        return GainPredictor(imitator, advantage, departure, self.boldness, self.support)


def _account(advantage: Advantage, departure: float) -> list[str]:
    if departure == 0:
        sentences = [
            "The log gives too little evidence that any action teaches more, so this policy "
            "imitates the students."
        ]
    else:
        how = "clear" if advantage.evidence >= _CLEAR else "only weak"
        far = "" if departure == 1 else f" {departure:.0%} of the way"
        sentences = [
            f"The log gives {how} evidence that the actions matter. This policy moves{far} "
            "towards those that seem to teach more."
        ]
    if advantage.logged_share < 1:
        which = "Some" if advantage.logged_share else "The"
        sentences.append(
            f"{which} propensities were estimated, not logged, so effects that a confounder could "
            "explain were discounted."
        )
    return sentences
