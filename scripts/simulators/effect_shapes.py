"""Tutors that are built unlike the planted one, to check that a teaching method is general.

Each seed of a `Tutor` draws new effects. Its features wander by themselves and a hidden sum of the
actions' effects makes the outcome, so no feature shows what an action did.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from halide_cli.simulation.cohort import draw, explored
from halide_cli.trajectories import Demonstrations, Sequences, Trajectories


@dataclass(frozen=True)
class Tutor:
    shape: str = "sparse"  # of the effects: dense, sparse, bumps, crossed or none
    n_features: int = 12
    n_actions: int = 3
    lengths: tuple[int, int] = (6, 10)
    hidden: float = 0.0  # how strongly an unlogged ability drives both choices and the outcome
    seed: int = 0

    def log(self, n_students, logged=True):
        return self._run(n_students, self._usual, np.random.default_rng([self.seed, 1]), logged)[0]

    def share_of_headroom(self, predictor, n_students=3000):
        """What students who follow `predictor` gain, over what the best actions would give."""
        memory = predictor.start(n_students)

        def follow(states, ability, previous):
            nonlocal memory
            if previous is not None:
                memory = predictor.observe(memory, previous)
            gaps = np.full(n_students, float(previous is not None))
            forecast, memory = predictor.predict(memory, states.astype(np.float32), gaps)
            return forecast.probabilities

        followed, usual, top = (
            self._run(n_students, policy, np.random.default_rng([self.seed, 2]))[1]
            for policy in (follow, self._usual, self._best)
        )
        return (followed - usual) / (top - usual)

    def _best(self, states, ability, previous):
        return np.eye(self.n_actions)[self.effects(states).argmax(axis=1)]

    def _usual(self, states, ability, previous=None):
        weights = np.random.default_rng([self.seed, 3]).normal(size=(4, self.n_actions))
        logits = 0.35 * states[:, 1:5] @ weights
        logits[:, 0] += self.hidden * ability
        return explored(softmax(logits, axis=1), 0.15)

    def _raw_effects(self, states):
        rng, k = np.random.default_rng([self.seed, 4]), self.n_actions
        if self.shape == "dense":
            return states[:, :-1] @ rng.normal(size=(self.n_features - 1, k))
        if self.shape == "sparse":
            return states[:, :3] @ rng.normal(size=(3, k)) + 0.4 * rng.normal(size=k)
        if self.shape == "bumps":
            peaks = rng.permutation(np.linspace(-1.2, 1.2, k))
            bumps = np.exp(-((states[:, :1] - peaks) ** 2))
            return bumps + 0.2 * (states[:, 1:2] > 0.3) * rng.normal(size=k)
        crossed = np.tanh(2 * states[:, :1] * states[:, 1:2]) * rng.normal(size=k)
        return crossed + 0.4 * states[:, 2:3] * rng.normal(size=k)

    def effects(self, states):
        """[student, action], scaled for a headroom of about 0.5 on an outcome whose SD is 1."""
        if self.shape == "none":
            return np.zeros((len(states), self.n_actions))
        typical = self._raw_effects(np.random.default_rng(0).normal(size=(999, self.n_features)))
        room = (typical.max(axis=1) - typical.mean(axis=1)).mean() * np.mean(self.lengths)
        effects = self._raw_effects(states)
        return (effects - effects.mean(axis=1, keepdims=True)) * 0.5 / room

    def _run(self, n, policy, rng, logged=True):
        """The log, and the mean of the sum of the effects."""
        students = Sequences(rng.integers(self.lengths[0], self.lengths[1] + 1, n))
        states, ability = rng.normal(size=(n, self.n_features)), rng.normal(size=n)
        start, learned, actions, steps = states[:, 0] + states[:, 3], np.zeros(n), None, []
        for step in range(self.lengths[1]):
            propensities = policy(states, ability, actions)
            actions = draw(propensities, rng)
            steps.append((states, actions, propensities[np.arange(n), actions]))
            learned += (step < students.lengths) * self.effects(states)[np.arange(n), actions]
            states = 0.8 * states + 0.6 * rng.normal(size=states.shape)
            states[:, 4] += 0.4 * ((actions == 0) - 1 / self.n_actions)  # moved, to no purpose
        outcome = 0.45 * start + learned + 0.5 * ability + 0.5 * rng.normal(size=n)
        return self._shown(students, steps, outcome, logged), learned.mean()

    def _shown(self, students, steps, outcome, logged):
        states, actions, propensities = (
            np.stack(column)[students.steps, students.owners] for column in zip(*steps, strict=True)
        )
        gaps = (students.steps > 0).astype(float)
        data = Trajectories(
            students.lengths, states.astype(np.float32), actions, gaps, self.n_actions
        )
        z = ((outcome - outcome.mean()) / outcome.std())[students.owners]
        semesters = np.zeros(len(outcome), int)
        return Demonstrations(data, z, outcome, semesters, propensities if logged else None)


@dataclass(frozen=True)
class Quizzed(Tutor):
    """Knowledge grows by how well an action suits the student, and the log sees it only roughly.

    Unlike a `Tutor`, its effects are the same for every seed, and its outcome is an NLG.
    """

    def _best(self, states, knowledge, previous):
        return np.eye(3)[self._suits(states, knowledge).argmax(axis=1)]

    def _suits(self, states, knowledge):
        """[student, action] of an example, a problem and work in pairs."""
        ready = np.tanh((knowledge - 0.5) / 0.15 - 0.5 * states[:, 1])
        return np.column_stack([-ready, ready, np.tanh(states[:, 2])])

    def _run(self, n, policy, rng, logged=True):
        students = Sequences(rng.integers(self.lengths[0], self.lengths[1] + 1, n))
        knowledge = before = rng.beta(4, 7, n)
        aptitude = rng.normal(size=n)
        pace = 0.04 * np.exp(0.4 * aptitude + 0.08 * rng.normal(size=n))
        states, actions, steps = rng.normal(size=(n, self.n_features)), None, []
        pretest = np.clip(before + 0.02 * rng.normal(size=n), 0, 0.9)
        for step in range(self.lengths[1]):
            states = 0.8 * states + 0.6 * rng.normal(size=states.shape)  # 2 is sociability
            states[:, 0] = (knowledge - 0.5) / 0.15 + 0.5 * rng.normal(size=n)  # a quiz
            states[:, 1] = rng.normal(size=n)  # the problem's difficulty
            states[:, 3], states[:, 4] = (pretest - 0.4) / 0.15, step / 3 - 1
            states[:, 5] = rng.random(n) < knowledge  # the last answer
            states[:, -1] = aptitude
            propensities = policy(states, knowledge, actions)
            actions = draw(propensities, rng)
            steps.append((states, actions, propensities[np.arange(n), actions]))
            suited = self._suits(states, knowledge)[np.arange(n), actions]
            rate = (step < students.lengths) * pace * (1 + 0.48 * suited)
            knowledge = knowledge + rate * (1 - knowledge)
        expected = (knowledge - pretest) / np.sqrt(1 - pretest)
        outcome = expected + 0.02 * rng.normal(size=n)
        return self._shown(students, steps, outcome, logged), expected.mean()
