"""A planted tutor on which choices matter and nothing is hidden.

All that decides a choice or what it teaches is a column of the log, and so is each action's
propensity. The constants are frozen: methods are measured on this tutor, never the reverse.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import expit, softmax

from halide_cli.settings import Count, Positive, Settings
from halide_cli.simulation.cohort import DECIMALS, Choice, Cohort, Explore, Seed, draw, explored
from halide_cli.trajectories import Array

ACTIONS = ("example", "hint", "practice")
SHORTEST, LONGEST = 6, 10  # decisions of one student

_QUESTIONS = 40  # in each test
_RATE = 0.06  # the share of what is left to learn that an average problem teaches
_STAKE = 0.85  # how far the way of working moves that rate; set so that the headroom is half an SD
_TIRING = np.array([0.02, 0.06, 0.10])  # [action] the share of their freshness that it takes


@dataclass(frozen=True)
class PlantedSettings(Settings):
    seed: Seed
    sizes: Annotated[dict[str, Count], Field(min_length=1)]
    scale: Positive
    explore: Explore
    effect: Annotated[float, Field(ge=0, le=1)]


class PlantedCohort(Cohort):
    """Arrays are [student]. No draw depends on an action, so policies share their luck."""

    actions = ACTIONS

    def __init__(self, settings: PlantedSettings, n: int, rng: np.random.Generator) -> None:
        super().__init__(rng.integers(SHORTEST, LONGEST + 1, n))
        self._rng, self._settings = rng, settings
        self._aptitude, self._reading, self._confidence = rng.normal(size=(3, n))
        self._mastery = expit(-0.5 + 0.25 * self._aptitude + 0.55 * rng.normal(size=n))
        self._fatigue = 0.3 * rng.random(n)
        self._on_phone = rng.random(n) < 0.3
        self._last_correct = rng.random(n) < self._mastery
        self._last_minutes = rng.lognormal(1.5, 0.4, n)
        self._seconds = np.zeros(n)
        self.pretest = self._sit_test()
        self._set_problem()

    def best_actions(self) -> Array:
        return self._suitability().argmax(axis=1)

    def sit_posttest(self) -> Array:
        return self._sit_test()

    def expected_posttest(self) -> Array:
        return 100 * self._mastery

    def _present(self) -> Choice:
        features = {
            "mastery": self._mastery,
            "fatigue": self._fatigue,
            "confidence": self._confidence,
            "aptitude": self._aptitude,
            "reading_skill": self._reading,
            "on_phone": self._on_phone,
            "problem_number": np.full(self.n_students, self.step + 1),
            "problems_left": self.lengths - self.step - 1,
            "difficulty": self._difficulty,
            "new_topic": self._new_topic,
            "last_correct": self._last_correct,
            "last_minutes": self._last_minutes,
        }
        shown = {name: values.astype(float).round(DECIMALS) for name, values in features.items()}
        # Students go by how they feel, which says little about what would teach them.
        taste = [
            1.5 * (shown["fatigue"] - 0.3) + 0.4 * shown["on_phone"],
            0.3 - 0.4 * shown["last_correct"] + 0.8 * (shown["difficulty"] - 0.5),
            0.6 * shown["confidence"] + 0.3 * shown["last_correct"] - 0.1,
        ]
        own = explored(softmax(np.stack(taste, axis=1), axis=1), 0.15)  # some choose idly
        propensities = explored(own, self._settings.explore)
        return Choice(shown, self._seconds.round(), propensities, draw(propensities, self._rng), {})

    def _suitability(self) -> Array:
        """How well each way of working suits the problem at hand, on -1 to 1. [student, action]"""
        stretch = (self._difficulty - self._mastery) / 0.25
        suits = [
            -0.2 + 0.6 * stretch + 0.4 * self._reading + 0.5 * self._new_topic,
            0.5 - 0.3 * stretch**2,  # a hint helps where the problem is just within reach
            0.2 - 0.6 * stretch - 1.5 * (self._fatigue - 0.3),
        ]
        return np.tanh(np.stack(suits, axis=1))

    def _advance(self, actions: Array) -> None:
        rng, n, effect = self._rng, self.n_students, self._settings.effect
        suited = effect * self._suitability()[np.arange(n), actions]
        rate = _RATE * np.exp(0.25 * self._aptitude) * (1.15 - 0.5 * self._fatigue)
        self._mastery = self._mastery + (
            self.running * rate * (1 + _STAKE * suited) * (1 - self._mastery)
        )
        tiring = _TIRING.mean() + effect * (_TIRING[actions] - _TIRING.mean())
        rested = rng.random(n) < 0.1
        self._fatigue = np.where(rested, 0.3, 1) * (self._fatigue + tiring * (1 - self._fatigue))
        self._last_correct = rng.random(n) < expit(4 * (self._mastery - self._difficulty))
        self._confidence = (
            0.85 * self._confidence + 0.6 * (self._last_correct - 0.5) + 0.4 * rng.normal(size=n)
        )
        self._last_minutes = rng.lognormal(1.2 + 0.6 * self._difficulty, 0.4)
        self._seconds = self._seconds + 60 * self._last_minutes + 1800 * rested
        self._set_problem()

    def _set_problem(self) -> None:
        self._difficulty = self._rng.uniform(0.15, 0.85, self.n_students)
        self._new_topic = self._rng.random(self.n_students) < 0.3

    def _sit_test(self) -> Array:
        right = self._rng.random((self.n_students, _QUESTIONS)) < self._mastery[:, None]
        return 100 * right.sum(axis=1) / _QUESTIONS
