"""Tutors that other people wrote, run from their own files. Their logs offer actions at random.

    SmartPrimer   a clone of github.com/StanfordAI4HI/SmartPrimer_Gym, at 12f379e
    deeptutor     a clone of github.com/rddy/deeptutor, at dfbf19a
    ICU-Sepsis    a folder with dynamics.npz of icu-sepsis 2.0.1

The first two execute the clone's code, so give only folders that you trust.
"""

# Their code draws from NumPy's global generator, and still uses np.float.
# ruff: noqa: NPY001, NPY002

import copy
import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from halide_cli.simulation.cohort import draw
from halide_cli.trajectories import Demonstrations, Trajectories


class Outside:
    """A subclass has `n_actions`, `begin(n, seed)`, which gives features [student, feature], and
    `step(students, actions)`, which gives features, who goes on, and the others' outcomes."""

    def log(self, n_students, seed):
        steps, outcomes = self._play(None, n_students, seed)
        owners, states, actions, _ = map(np.concatenate, zip(*steps, strict=True))
        order = np.argsort(owners, kind="stable")
        gaps = (np.diff(owners[order], prepend=-1) == 0).astype(float)
        data = Trajectories(
            np.bincount(owners), states[order], actions[order], gaps, self.n_actions
        )
        propensities = np.full(data.n_rows, 1 / self.n_actions)
        return Demonstrations(data, 0 * gaps, outcomes, np.zeros(n_students, int), propensities)

    def value(self, predictor, n_students, seed=0):
        """The mean outcome of fresh students who follow `predictor`; with None, random offers."""
        return self._play(predictor, n_students, 10**6 + seed)[1].mean()

    def _play(self, predictor, n, seed):
        rng = np.random.default_rng([seed, 1])
        states, students, outcomes, steps = self.begin(n, seed), np.arange(n), np.zeros(n), []
        memory = predictor.start(n) if predictor else {}
        while len(students):
            states = np.array(states, np.float32)
            propensities = np.full((len(students), self.n_actions), 1 / self.n_actions)
            if predictor:
                gaps = np.full(len(students), float(bool(steps)))
                forecast, memory = predictor.predict(memory, states, gaps)
                propensities = forecast.probabilities
            actions = draw(propensities, rng)
            steps.append((students, states, actions, propensities))
            states, goes_on, outcomes[students] = map(np.array, self.step(students, actions))
            if predictor:
                memory = {k: v[goes_on] for k, v in predictor.observe(memory, actions).items()}
            states, students = states[goes_on], students[goes_on]
        return steps, outcomes


@dataclass
class SmartPrimer(Outside):
    """Children who need hints or encouragement at each of four stages, and may quit.

    `Realistic` ends in `improvementPerChild`. `knownPersonas` ends in its last reward, and
    punishes a needless hint ten times as hard. The loop of their gym classes is repeated here,
    without its running plots.
    """

    folder: Path
    variant: str = "Realistic"
    n_actions = 4

    def __post_init__(self):
        np.float = float
        source = self.folder / "gym_SmartPrimer/envs/V2" / self.variant
        self.settings, self.code = json.loads((source / "childConfig.json").read_text()), {}
        for name in ("Childclass.py", "ChildBehavior.py", "NextObservation.py"):
            exec((source / name).read_text(), self.code)
        # They read the settings anew at every step, which takes most of their time.
        path = SimpleNamespace(abspath=str, dirname=str, join=max)
        self.code |= {"os": SimpleNamespace(path=path), "open": nullcontext, "__file__": ""}
        self.code["json"] = SimpleNamespace(load=lambda _: self.settings)

    def begin(self, n, seed):
        np.random.seed(seed)
        self.children = [self.code["Child"](self.settings) for _ in range(n)]
        self.seen = [
            self.code["nextObservation"](c, [0, 0, 0], "nothing", 0) for c in self.children
        ]
        return [features for features, _, _ in self.seen]

    def step(self, students, actions):
        results = []
        for student, action in zip(students, actions, strict=True):
            name = ("nothing", "encourage", "question", "hint")[action]
            child, (_, times, stage) = self.children[student], self.seen[student]
            child.neededTime -= 1
            outcome, *_, done, _ = self.code["react2action"](name, child, stage, times)
            if not done:
                self.seen[student] = self.code["nextObservation"](child, times, name, stage)
            results.append((self.seen[student][0], not done, outcome or 0))
        return zip(*results, strict=True)


@dataclass
class DeepTutor(Outside):
    """Flashcards under a model of memory: 6 items, 19 reviews, and the mean recall at the end.

    The features are each item's reviews, correct answers and steps since its last review.
    """

    folder: Path
    memory: str  # EFC, HLR or DASH
    n_actions = 6

    def __post_init__(self):
        cells = json.loads((self.folder / "spaced-repetition.ipynb").read_text())["cells"]
        spaces = SimpleNamespace(Discrete=int, Box=lambda *_: None)
        code = {"np": np, "sys": sys, "copy": copy, "spaces": spaces}
        code["gym"] = SimpleNamespace(Env=object)
        for cell in cells[4:12]:
            exec("".join(cell["source"]), code)
        np.random.seed(0)  # which draws the items
        delay = code["sample_const_delay"](5)
        self.student = code[f"{self.memory}Env"](n_items=6, n_steps=20, sample_delay=delay)

    def begin(self, n, seed):
        np.random.seed(seed)
        self.students = [copy.copy(self.student) for _ in range(n)]
        self.tallies = np.zeros((n, 3, self.n_actions))
        return self._tally(np.arange(n), [student._reset() for student in self.students])

    def step(self, students, actions):
        steps = [self.students[i]._step(a) for i, a in zip(students, actions, strict=True)]
        seen, recall, done, _ = zip(*steps, strict=True)
        return self._tally(students, seen), ~np.array(done), recall

    def _tally(self, students, seen):
        items, correct = np.array(seen)[:, :2].T
        self.tallies[students, 0, items] += 1
        self.tallies[students, 1, items] += correct
        self.tallies[students, 2] += 1
        self.tallies[students, 2, items] = 0
        return self.tallies[students].reshape(len(students), -1)


@cache
def _sepsis_tables(folder):
    tables = np.load(folder / "dynamics.npz")
    moves, first = tables["tx_mat"], tables["d_0"]
    rewards = np.einsum("san,san->sa", moves, tables["r_mat"])
    inner = slice(len(first) - 3)  # the last three states are death, survival and the end
    at_random = np.linalg.solve(
        np.eye(inner.stop) - moves.mean(axis=1)[inner, inner], rewards.mean(axis=1)[inner]
    )
    advantages = rewards[inner] + moves[inner, :, inner] @ at_random - at_random[:, None]
    return moves, first, tables["state_cluster_centers"], advantages, first[inner] @ at_random


@dataclass
class Sepsis(Outside):
    """No tutor, but a hard case: 47 features, 25 actions, and survival as the outcome."""

    folder: Path
    n_actions = 25

    def __post_init__(self):
        self.moves, self.first, self.features, self.advantages, self.at_random = _sepsis_tables(
            self.folder
        )

    def begin(self, n, seed):
        self.rng, self.visited = np.random.default_rng(seed), []
        self.states = draw(np.tile(self.first, (n, 1)), self.rng)
        return self.features[self.states]

    def step(self, students, actions):
        self.visited.append(self.states[students])
        self.states[students] = now = draw(self.moves[self.states[students], actions], self.rng)
        return self.features[now], now < len(self.advantages), now == len(self.advantages) + 1

    def value(self, predictor, n_students, seed=0):
        """The exact value of random offers, plus their exact advantages along the way.

        A policy that reads the history has no table, so the way itself is drawn.
        """
        steps, _ = self._play(predictor, n_students, 10**6 + seed)
        propensities = np.concatenate([propensities for *_, propensities in steps])
        gains = propensities * self.advantages[np.concatenate(self.visited)]
        return self.at_random + gains.sum() / n_students
