"""A simulated probability tutor with the shape of the papers' private data.

Students know ten skills to some degree. Before each problem they choose to solve it, to
collaborate with the tutor, or to read a worked example, and the choice changes what they learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from halide_cli.data.simulator_features import SKILLS, Ledger, Problem, Work
from halide_cli.errors import InputError
from halide_cli.settings import Count, Positive, Settings, build
from halide_cli.trajectories import Array

ACTIONS = ("solve", "collaborate", "worked_example")
STRATEGIES = ("self_reliant", "help_seeking", "effort_saving")
STATES = tuple(
    f"{mastery}, {mood}"
    for mastery in ("struggling", "learning", "fluent")
    for mood in ("engaged", "tired")
)
MAX_DECISIONS = 5_000_000  # about 5 GB of features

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
    seed: Annotated[int, Field(ge=0, strict=True)]
    sizes: Annotated[dict[str, Count], Field(min_length=1)]
    scale: Positive
    steps: Count
    drift: Annotated[float, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class Simulation:
    decisions: pd.DataFrame  # student, semester, time, action and the features
    students: pd.DataFrame  # student, semester, pretest, posttest
    # Row for row with `decisions`, what no log shows: state, strategy, knowledge, the chance of
    # a slip, and p_<action> for the probabilities that the action was drawn from.
    truth: pd.DataFrame


def simulated_tables(config: Mapping[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The decisions and the students of `dataset=simulated`."""
    simulation = simulate(config)
    return simulation.decisions, simulation.students


def simulate(config: Mapping[str, Any]) -> Simulation:
    """Run the tutor that a `dataset` config node describes. Other keys of the node are ignored."""
    own = {field.name: config[field.name] for field in fields(SimulatorSettings)}
    settings = build(SimulatorSettings, own, "dataset")
    sizes = [max(1, round(size * settings.scale)) for size in settings.sizes.values()]
    n_students, steps = sum(sizes), settings.steps
    if n_students * steps > MAX_DECISIONS:
        raise InputError(
            f"The simulator would make {n_students * steps:,} decisions; its limit is "
            f"{MAX_DECISIONS:,}. Lower dataset.scale or dataset.steps."
        )
    cohort = _Cohort(np.random.default_rng(settings.seed), sizes, settings.drift)
    pretest = cohort.sit_test(n_questions=8)
    ledger = Ledger(n_students)
    # The tutor chooses the first two problems itself, so the first choice has a past.
    for number, action in enumerate(("worked_example", "solve"), start=1):
        cohort.work(_problem(number), np.full(n_students, ACTIONS.index(action)), ledger)

    features, times, hidden = np.empty(0), [], []
    for step in range(steps):
        problem = _problem(step + 3)
        known = {k: v for group in ledger.features(problem).values() for k, v in group.items()}
        if step == 0:
            features = np.empty((len(known), n_students, steps))
        for index, values in enumerate(known.values()):
            features[index, :, step] = values
        times.append(ledger.seconds.round())
        hidden.append(cohort.choose(problem, known))
        cohort.work(problem, hidden[-1]["action"], ledger)

    semesters = np.repeat(list(settings.sizes), sizes)
    numbers = np.concatenate([np.arange(1, size + 1) for size in sizes]).astype(str)
    ids = semesters + "-" + np.strings.zfill(numbers, len(str(max(sizes))))
    students = pd.DataFrame({"student": ids, "semester": semesters})
    truth = pd.DataFrame({k: np.stack([h[k] for h in hidden], axis=1).ravel() for k in hidden[0]})
    for name, labels in [("state", STATES), ("strategy", STRATEGIES), ("action", ACTIONS)]:
        truth[name] = pd.Index(labels).take(truth[name])
    keys = students.loc[students.index.repeat(steps)].reset_index(drop=True)
    keys = keys.assign(time=np.stack(times, axis=1).ravel(), action=truth.pop("action"))
    # Rounded, so that the files of `halide simulate` hold the very same numbers.
    table = features.round(3, out=features).reshape(len(known), -1).T
    return Simulation(
        decisions=pd.concat([keys, pd.DataFrame(table, columns=list(known), copy=False)], axis=1),
        students=students.assign(pretest=pretest, posttest=cohort.sit_test(n_questions=12)),
        truth=truth,
    )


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

    def __init__(self, rng: np.random.Generator, sizes: list[int], drift: float) -> None:
        self.rng, self.n = rng, sum(sizes)
        # From one semester to the next, these wander: preparation, pace, taste for each strategy.
        walk = drift * np.cumsum(rng.normal(size=(len(sizes), 2 + len(STRATEGIES))), axis=0)
        shift = np.repeat(walk - walk.mean(axis=0), sizes, axis=0)
        self.aptitude = rng.normal(size=self.n)
        prepared = -0.5 + 0.3 * self.aptitude + 0.7 * rng.normal(size=self.n) + 0.15 * shift[:, 0]
        self.knowledge = _sigmoid(  # [student, skill]
            prepared[:, None] + 0.5 * rng.normal(size=(self.n, len(SKILLS)))
        )
        self.pace = np.exp(0.25 * rng.normal(size=self.n) + 0.08 * shift[:, 1])
        self.taste = 0.6 * rng.normal(size=(self.n, len(STRATEGIES))) + 0.25 * shift[:, 2:]
        self.tired = rng.random(self.n) < 0.15
        self.returned = np.zeros(self.n, dtype=bool)  # from a break, just now
        self.state = np.full(self.n, -1)
        self.strategy = np.zeros(self.n, dtype=int)

    def sit_test(self, n_questions: int) -> Array:
        """A score on 0 to 100. Each question is on one skill, and has four marks."""
        skills = np.linspace(0, len(SKILLS) - 1, n_questions).round().astype(int)
        marks = self.rng.binomial(4, 0.1 + 0.88 * self.knowledge[:, skills])
        return (25 * marks.mean(axis=1)).round(1)

    def choose(self, problem: Problem, known: Mapping[str, Any]) -> dict[str, Array]:
        """Each student's action, and the truth behind it."""
        mastery = self.knowledge.mean(axis=1)
        state = 2 * np.digitize(mastery, [0.42, 0.62]) + self.tired
        # A strategy lasts until something prompts second thoughts: a new state, or a break.
        rethink = np.select(
            [self.state < 0, state != self.state, self.returned], [1, 0.7, 0.5], 0.04
        )
        fresh = self._draw(_softmax(_TAKE_UP[state] + self.taste))
        self.strategy = np.where(self.rng.random(self.n) < rethink, fresh, self.strategy)
        self.state = state

        cues = np.ones((self.n, _POLICIES.shape[2]))
        cues[:, 1] = (problem.difficulty - 0.5) / 0.2
        cues[:, 2] = (known["correct_share_recent"] - 0.5) / 0.2
        cues[:, 3] = known["problem_new_skills"] > 0
        intended = _softmax(np.einsum("sac,sc->sa", _POLICIES[self.strategy], cues))
        slip = 0.02 + 0.4 * _sigmoid(-1.5 * self.aptitude - 1)  # a choice made at random
        probabilities = (1 - slip[:, None]) * intended + slip[:, None] / len(ACTIONS)
        return {
            "action": self._draw(probabilities),
            "state": state,
            "strategy": self.strategy,
            "knowledge": mastery,
            "slip": slip,
            **{f"p_{name}": probabilities[:, index] for index, name in enumerate(ACTIONS)},
        }

    def work(self, problem: Problem, actions: Array, ledger: Ledger) -> None:
        """Go through a problem in the chosen way, learn from it, and pause."""
        rng, shape, tired = self.rng, (self.n, len(problem.skills)), self.tired[:, None]
        knowledge = self.knowledge[:, problem.skills]
        elicited = rng.random(shape) < _ELICIT_SHARE[actions, None]
        able = _sigmoid(5 * (knowledge - 0.4) - 2 * (problem.difficulty - 0.5) - 0.7 * tired)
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

        # Examples teach novices most, and solving teaches those who nearly know already.
        fit = np.exp(-(((self.knowledge - _MOST_USEFUL_AT[actions, None]) / 0.25) ** 2) / 2)
        rate = 0.08 * np.exp(0.5 * self.aptitude[:, None]) * (0.25 + fit) * (1 - 0.5 * tired)
        practice = problem.steps_on + 0.25  # a little carries over to the other skills
        self.knowledge = 1 - (1 - self.knowledge) * np.exp(-rate * practice)

        tires = rng.random(self.n) < 0.05 + 0.3 * missed.mean(axis=1)
        self.returned = rng.random(self.n) < np.where(self.tired, 0.2, 0.06)
        self.tired = (self.tired | tires) & ~self.returned
        pause = np.where(self.returned, 6 * 3600, 20) * rng.lognormal(0, 0.9, self.n)
        self.knowledge *= (1 - 0.04 * np.log1p(pause / 86400))[:, None]  # forgetting
        ledger.wait(pause, self.returned)

    def _draw(self, probabilities: Array) -> Array:
        return (self.rng.random((self.n, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def _sigmoid(values: Array) -> Array:
    return 1 / (1 + np.exp(-values))


def _softmax(logits: Array) -> Array:
    odds = np.exp(logits)
    return odds / odds.sum(axis=1, keepdims=True)
