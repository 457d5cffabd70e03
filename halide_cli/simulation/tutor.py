"""A simulated probability tutor with the shape of the papers' private data.

Students know ten skills to some degree. Before each problem they choose to solve it, to
collaborate with the tutor, or to read a worked example, and the choice changes what they learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import expit, softmax

from halide_cli.settings import Count, Positive, Settings
from halide_cli.simulation.cohort import (
    DECIMALS,
    Choice,
    Cohort,
    Explore,
    Seed,
    Simulation,
    draw,
    explored,
    own_settings,
    record,
    scaled_sizes,
)
from halide_cli.simulation.cohort import MAX_DECISIONS as MAX_DECISIONS
from halide_cli.simulation.draws import CommonDraws
from halide_cli.simulation.ledger import SKILLS, Ledger, Problem, Work
from halide_cli.trajectories import Array

ACTIONS = ("solve", "collaborate", "worked_example")
STRATEGIES = ("self_reliant", "help_seeking", "effort_saving")
STATES = tuple(
    f"{mastery}, {mood}"
    for mastery in ("struggling", "learning", "fluent")
    for mood in ("engaged", "tired")
)

_OPENING = ("worked_example", "solve")  # chosen by the tutor, so that the first choice has a past
_PRETEST_QUESTIONS, _POSTTEST_QUESTIONS = 8, 12
_ELICIT_SHARE = np.array([1.0, 0.5, 0.0])  # [action] of a problem's steps, done by the student
_MOST_USEFUL_AT = np.array([0.7, 0.45, 0.2])  # [action] the knowledge at which it teaches most
# [strategy, action, cue] logits. The cues are 1, how hard the problem is, how well the student's
# recent steps went, and whether the problem brings a new skill.
_POLICIES = np.array(
    [
        [[2.2, -0.3, 0.9, 0.0], [0.0, 0.3, -0.6, 0.3], [-0.8, 0.0, 0.0, 0.0]],
        [[-0.4, -0.7, 0.6, -0.5], [2.0, 0.0, 0.0, 0.0], [-0.4, 0.3, -0.6, 0.9]],
        [[-0.6, -0.9, 0.3, 0.0], [-0.3, 0.0, 0.0, 0.0], [2.0, 0.6, -0.3, 0.0]],
    ]
)
# [state, strategy] logits of the strategy that a student takes up in each of STATES.
_TAKE_UP = np.array(
    [
        [-0.5, 1.0, 0.3],
        [-1.0, 0.0, 1.5],
        [0.5, 1.0, -0.8],
        [-0.3, 0.2, 0.8],
        [1.8, 0.0, -1.0],
        [0.8, -0.5, 0.6],
    ]
)


@dataclass(frozen=True)
class SimulatorSettings(Settings):
    seed: Seed
    sizes: Annotated[dict[str, Count], Field(min_length=1)]
    scale: Positive
    steps: Count
    drift: Annotated[float, Field(ge=0, le=10)]
    explore: Explore = 0.0


def simulate(config: Mapping[str, Any]) -> Simulation:
    """Run the tutor that a `dataset` config node describes. Other keys of the node are ignored."""
    settings = own_settings(SimulatorSettings, config)
    sizes = scaled_sizes(settings.sizes, settings.scale, settings.steps)
    rng = np.random.default_rng(settings.seed)
    shifts = np.repeat(_semester_shifts(settings, rng), list(sizes.values()), axis=0)
    return record(_Course(settings, shifts, rng), sizes, with_propensities=settings.explore > 0)


def fresh_cohort(settings: SimulatorSettings, n_students: int, rng: np.random.Generator) -> Cohort:
    """New students of the same semesters as the log's, in the same proportions."""
    shifts = _semester_shifts(settings, np.random.default_rng(settings.seed))
    sizes = np.array(list(settings.sizes.values()))
    semesters = rng.choice(len(sizes), n_students, p=sizes / sizes.sum())
    return _Course(settings, shifts[semesters], CommonDraws(rng.bit_generator))


def _semester_shifts(settings: SimulatorSettings, rng: np.random.Generator) -> Array:
    """From one semester to the next, these wander: preparation, pace, taste for each strategy."""
    steps = rng.normal(size=(len(settings.sizes), 2 + len(STRATEGIES)))
    walk = settings.drift * np.cumsum(steps, axis=0)
    return walk - walk.mean(axis=0)


class _Course(Cohort):
    """Takes the students through the curriculum, and shows of them what a ledger can see."""

    actions = ACTIONS

    def __init__(self, settings: SimulatorSettings, shift: Array, rng: np.random.Generator) -> None:
        super().__init__(np.full(len(shift), settings.steps))
        self._students = _Cohort(rng, shift, settings.explore)
        self.pretest = self._students.sit_test(_PRETEST_QUESTIONS)
        self._ledger = Ledger(self.n_students)
        for number, action in enumerate(_OPENING, start=1):
            given = np.full(self.n_students, ACTIONS.index(action))
            self._students.work(_problem(number), given, self._ledger)

    @property
    def _next_problem(self) -> Problem:
        return _problem(len(_OPENING) + self.step + 1)

    def best_actions(self) -> Array:
        each = (np.full(self.n_students, action) for action in range(len(ACTIONS)))
        after = [self._students.learned(self._next_problem, given).mean(axis=1) for given in each]
        return np.argmax(after, axis=0)

    def sit_posttest(self) -> Array:
        return self._students.sit_test(_POSTTEST_QUESTIONS)

    def expected_posttest(self) -> Array:
        return 100 * self._students.chance_of_marks(_POSTTEST_QUESTIONS).mean(axis=1)

    def _present(self) -> Choice:
        problem = self._next_problem
        known = {
            k: v for group in self._ledger.features(problem).values() for k, v in group.items()
        }
        hidden = self._students.choose(problem, known)
        drawn, propensities = hidden.pop("action"), hidden.pop("propensities")
        for name, labels in [("state", STATES), ("strategy", STRATEGIES)]:
            hidden[name] = np.array(labels, dtype=object)[hidden[name]]
        shown = {k: np.full(self.n_students, v, float).round(DECIMALS) for k, v in known.items()}
        return Choice(shown, self._ledger.seconds.round(), propensities, drawn, hidden)

    def _advance(self, actions: Array) -> None:
        self._students.work(self._next_problem, actions, self._ledger)


def _problem(number: int) -> Problem:
    """The curriculum, which is the same for every student, semester and seed."""
    rng = np.random.default_rng(number)
    taught = min(len(SKILLS), 2 + (3 * number) // 4)
    skills = rng.integers(taught, size=rng.integers(5, 10))
    if number <= 12:
        skills[:2] = taught - 1
    difficulty = 0.15 + 0.45 * ((number - 1) % 12) / 11 + 0.3 * rng.random()
    return Problem(number, round(difficulty, 2), skills)


class _Cohort:
    """The hidden side of all students. Arrays are [student] unless they say otherwise."""

    def __init__(self, rng: np.random.Generator, shift: Array, explore: float) -> None:
        self.rng, self.n, self.explore = rng, len(shift), explore
        self.aptitude = rng.normal(size=self.n)
        prepared = -0.5 + 0.3 * self.aptitude + 0.7 * rng.normal(size=self.n) + 0.15 * shift[:, 0]
        self.knowledge = expit(  # [student, skill]
            prepared[:, None] + 0.5 * rng.normal(size=(self.n, len(SKILLS)))
        )
        self.pace = np.exp(0.25 * rng.normal(size=self.n) + 0.08 * shift[:, 1])
        self.taste = 0.6 * rng.normal(size=(self.n, len(STRATEGIES))) + 0.25 * shift[:, 2:]
        self.tired = rng.random(self.n) < 0.15
        self.returned = np.zeros(self.n, dtype=bool)  # from a break, just now
        self.state = np.full(self.n, -1)
        self.strategy = np.zeros(self.n, dtype=int)

    def chance_of_marks(self, n_questions: int) -> Array:
        """Each question of a test is on one skill. [student, question]"""
        skills = np.linspace(0, len(SKILLS) - 1, n_questions).round().astype(int)
        return 0.1 + 0.88 * self.knowledge[:, skills]

    def sit_test(self, n_questions: int) -> Array:
        """A score on 0 to 100. Each question has four marks."""
        marks = self.rng.binomial(4, self.chance_of_marks(n_questions))
        return (25 * marks.mean(axis=1)).round(1)

    def choose(self, problem: Problem, known: Mapping[str, Any]) -> dict[str, Array]:
        """Each student's action, and the truth behind it."""
        mastery = self.knowledge.mean(axis=1)
        state = 2 * np.digitize(mastery, [0.42, 0.62]) + self.tired
        # A strategy lasts until something prompts second thoughts: a new state, or a break.
        rethink = np.select(
            [self.state < 0, state != self.state, self.returned], [1, 0.7, 0.5], 0.04
        )
        fresh = draw(softmax(_TAKE_UP[state] + self.taste, axis=1), self.rng)
        self.strategy = np.where(self.rng.random(self.n) < rethink, fresh, self.strategy)
        self.state = state

        cues = np.ones((self.n, _POLICIES.shape[2]))
        cues[:, 1] = (problem.difficulty - 0.5) / 0.2
        cues[:, 2] = (known["correct_share_recent"] - 0.5) / 0.2
        cues[:, 3] = known["problem_new_skills"] > 0
        intended = softmax(np.einsum("sac,sc->sa", _POLICIES[self.strategy], cues), axis=1)
        slip = 0.02 + 0.4 * expit(-1.5 * self.aptitude - 1)  # a choice made at random
        own = (1 - slip[:, None]) * intended + slip[:, None] / len(ACTIONS)
        # Only the propensity given the hidden strategy and slip keeps weighting unbiased.
        propensities = explored(own, self.explore)
        return {
            "action": draw(propensities, self.rng),
            "propensities": propensities,
            "state": state,
            "strategy": self.strategy,
            "knowledge": mastery,
            "slip": slip,
        }

    def work(self, problem: Problem, actions: Array, ledger: Ledger) -> None:
        """Go through a problem in the chosen way, learn from it, and pause."""
        rng, shape, tired = self.rng, (self.n, len(problem.skills)), self.tired[:, None]
        knowledge = self.knowledge[:, problem.skills]
        elicited = rng.random(shape) < _ELICIT_SHARE[actions, None]
        able = expit(5 * (knowledge - 0.4) - 2 * (problem.difficulty - 0.5) - 0.7 * tired)
        correct = elicited & (rng.random(shape) < able)
        missed = elicited & ~correct
        hints = missed * rng.binomial(3, 0.15 + 0.35 * (1 - knowledge) + 0.3 * tired)
        errors = missed * (rng.poisson(1.2 * (1 - knowledge)) + (hints == 0))
        # Tired students skim what they are told, and dawdle over what they must do.
        doing = (25 + 40 * (1 - knowledge) + 15 * errors + 10 * hints) * (1 + 0.4 * tired)
        reading = 25 * (1 - 0.55 * tired)
        seconds = np.where(elicited, doing, reading) * self.pace[:, None]
        seconds *= rng.lognormal(0, 0.35, shape)
        ledger.record(problem, Work(elicited, correct, errors, hints, seconds))

        self.knowledge = self.learned(problem, actions)

        tires = rng.random(self.n) < 0.05 + 0.3 * missed.mean(axis=1)
        self.returned = rng.random(self.n) < np.where(self.tired, 0.2, 0.06)
        self.tired = (self.tired | tires) & ~self.returned
        pause = np.where(self.returned, 6 * 3600, 20) * rng.lognormal(0, 0.9, self.n)
        self.knowledge *= (1 - 0.04 * np.log1p(pause / 86400))[:, None]  # forgetting
        ledger.wait(pause, self.returned)

    def learned(self, problem: Problem, actions: Array) -> Array:
        """The knowledge after a problem. [student, skill]"""
        # Examples teach novices most, and solving teaches those who nearly know already.
        fit = np.exp(-(((self.knowledge - _MOST_USEFUL_AT[actions, None]) / 0.25) ** 2) / 2)
        alert = 1 - 0.5 * self.tired[:, None]
        rate = 0.08 * np.exp(0.5 * self.aptitude[:, None]) * (0.25 + fit) * alert
        practice = problem.steps_on + 0.25  # a little carries over to the other skills
        return 1 - (1 - self.knowledge) * np.exp(-rate * practice)
