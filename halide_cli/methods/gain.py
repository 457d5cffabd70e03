"""HALIDE-gain: the students' own behaviour, left only as far as the log can vouch for."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from halide_cli.methods.base import FitContext
from halide_cli.methods.logistic import Logistic
from halide_cli.policies.network import log_softmax
from halide_cli.rewards.advantage import Advantage, contrasts_of, fit_advantage
from halide_cli.rewards.planning import Episodes
from halide_cli.rewards.smoothing import Smoother
from halide_cli.settings import NonNegative, Share
from halide_cli.stats.nested import Effects
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import (
    Array,
    Demonstrations,
    Forecast,
    Memory,
    Predictor,
    replay,
)

# Bayes factors. With estimated propensities, the policy starts to depart at the first and departs
# fully at the second. Logged ones need no gate: following chance costs nothing on average.
_EVEN, _ENOUGH, _CLEAR = 1.0, 2.0, 10.0
_RUNGS = 2 ** np.linspace(-14, 0, 29)  # the shares of `boldness` that are tried
_MOST_ROWS = 50_000  # that the policy is planned on
_PLANNED = 0.5  # the planned advantages' greatest weight: they and the plain ones err differently
_FARTHEST = 0.995  # a little of the imitator stays, so that no action becomes impossible


@dataclass(frozen=True, eq=False)
class GainPredictor(Predictor):
    kind: ClassVar[str] = "gain"
    teaches: ClassVar[bool] = True  # its probabilities are offers, not predictions of students
    imitator: Predictor
    smoother: Smoother
    advantage: Advantage  # allowing for the policy's own later choices
    departure: float  # 0 is the imitator
    boldness: float  # as far as the log reaches
    support: float

    def start(self, n_students: int) -> Memory:
        return self.imitator.start(n_students) | self.smoother.start(n_students)

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        """pi = (1 - departure) usual + departure * normalised(usual exp(boldness A / sd(A)))"""
        forecast, memory = self.imitator.predict(memory, states, gaps)
        if self.departure == 0:
            return forecast, memory
        usual = forecast.probabilities
        states, memory = self.smoother.advance(memory, states, gaps)
        gain, deviation = self.advantage.of(states, memory["step"], usual)
        tilted = _tilted(usual, _scores(usual, gain, deviation, self.support), self.boldness)
        return Forecast(usual + self.departure * (tilted - usual)), memory

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return self.smoother.observe(self.imitator.observe(memory, actions), actions)


@dataclass(frozen=True)
class HalideGain(Logistic):
    boldness: NonNegative
    support: Share
    confounding: Annotated[float, Field(ge=0, le=1, alias="hidden_cause")]

    def estimate(
        self, shown: Demonstrations, context: FitContext
    ) -> tuple[GainPredictor, Demonstrations, Array]:
        """A policy that has the advantages against its imitator, but does not depart yet; the log
        with the states that those advantages read; and the imitator's probabilities [row, action].
        """
        imitator, data = super().fit(shown, context), shown.trajectories
        usual = replay(imitator, data).probabilities
        n_features = data.states.shape[1] - (context.history.width if context.history else 0)
        smoother = Smoother.fit(data, n_features, context.rng)
        shown = replace(shown, trajectories=smoother.extended(data))
        advantage = fit_advantage(shown, usual, context.history, self.confounding, context.rng)
        return GainPredictor(imitator, smoother, advantage, 0.0, 0.0, self.support), shown, usual

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> GainPredictor:
        policy, shown, usual = self.estimate(demonstrations, context)
        advantage = policy.advantage
        departure = float(np.interp(advantage.evidence, [_EVEN, _ENOUGH], [0, 1]))
        if advantage.logged_share == 1:
            departure = float(advantage.weights.any())
        boldness = 0.0
        if departure:
            boldness, advantage = self._plan(shown, usual, advantage, context.rng)
        context.diagnostics.chosen |= {
            "evidence": round(advantage.evidence, 3),
            "departure": round(departure, 3),
            "boldness": round(boldness, 3),
        }
        for sentence in _account(advantage, departure, held_back=boldness < self.boldness):
            context.diagnostics.note(sentence)
        return replace(
            policy, advantage=advantage, departure=_FARTHEST * departure, boldness=boldness
        )

    def _plan(
        self, shown: Demonstrations, usual: Array, advantage: Advantage, rng: np.random.Generator
    ) -> tuple[float, Advantage]:
        """A boldness within the trust region, and the advantages under that policy."""
        chosen = shown.trajectories.sample(_MOST_ROWS, rng)
        data, rows = shown.trajectories.select(chosen), shown.trajectories.rows_of(chosen)
        contrasts, usual = contrasts_of(shown, usual)[rows], usual[rows]
        functions = advantage.basis.of(data.states, data.steps).astype(np.float32)
        episodes = Episodes.of(data, usual, contrasts, functions, Parts.deal(data, rng))
        gain, deviation = advantage.of(data.states, data.steps, usual)

        def policy(gain: Array, boldness: float) -> Array:
            """Rare actions keep their share here, so that a boldness of 0 changes nothing."""
            scores = _scores(usual, gain, deviation, self.support)
            rare = usual * np.isnan(scores)
            return rare + (1 - rare.sum(axis=1, keepdims=True)) * _tilted(usual, scores, boldness)

        # An interference as large as the advantages' relative error could hide in that error.
        known, boldness = np.sum(gain**2) / np.sum(gain**2 + deviation**2), 0.0
        for rung in self.boldness * _RUNGS:
            if not episodes.within_reach(policy(gain, rung), gain, np.sqrt(1 - known)):
                break
            boldness = float(rung)
        if boldness < self.boldness:
            # At the region's edge, the advantages' errors interfere too, and gain nothing.
            boldness *= float(known)
        terms = Effects(functions, *np.nonzero(advantage.weights))
        added = np.zeros_like(advantage.weights)
        added[terms.function, terms.action] = episodes.plan(
            gain, terms, lambda planned: policy(planned, boldness)
        )
        # Planning builds on the advantages' errors too, so it counts as far as they are known.
        return boldness, advantage.plus(_PLANNED * known * added)


def _scores(usual: Array, gain: Array, deviation: Array, support: float) -> Array:
    """Advantages in standard errors, and NaN for actions too rare to promote. [row, action]"""
    tried = usual >= support * usual.max(axis=1, keepdims=True)
    error = np.sqrt(np.mean(deviation**2, axis=1, keepdims=True, where=tried)) + 1e-300
    return np.where(tried, gain, np.nan) / error


def _tilted(usual: Array, scores: Array, boldness: float) -> Array:
    logits = np.log(usual + 1e-300) + boldness * scores
    return np.exp(log_softmax(np.where(np.isnan(scores), -np.inf, logits)))


def _account(advantage: Advantage, departure: float, held_back: bool) -> list[str]:
    if departure == 0:
        sentences = [
            "The log gives too little evidence that any action teaches more, so this policy "
            "imitates the students."
        ]
    else:
        how = "clear" if advantage.evidence >= _CLEAR else "only weak"
        how = "no" if advantage.evidence <= _EVEN else how
        far = "" if departure == 1 else f" {departure:.0%} of the way"
        sentences = [
            f"The log gives {how} evidence that the actions matter. This policy moves{far} "
            "towards those that seem to teach more."
        ]
        if held_back:
            sentences.append(
                "Its choices may change what its later ones add, so it stays close enough to the "
                "logged behaviour for the log to speak of whole episodes."
            )
    if advantage.logged_share < 1:
        which = "Some" if advantage.logged_share else "The"
        sentences.append(
            f"{which} propensities were estimated, not logged, so effects that a confounder could "
            "explain were discounted."
        )
    return sentences
