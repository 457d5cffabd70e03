"""Short tutors in which actions change the student, and so what the later actions add.

Each has 6 to 10 steps and 10 features, of which those not named only wander. The outcome is the
gain in hidden knowledge, with noise whose SD is 1.5 times the headroom.
"""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from halide_cli.simulation.cohort import draw
from halide_cli.trajectories import Sequences
from scripts.simulators.effect_shapes import Tutor


@dataclass(frozen=True)
class Lesson(Tutor):
    """A subclass gives a hidden student with `known` [student, skill], the features that are
    `seen`, what each action `teaches` [student, action, skill], and what else it `moves`."""

    n_features: int = 10

    def worth(self, student):
        """What the best policy known goes by. [student, action]"""
        return self.teaches(student).sum(axis=2)

    def moves(self, student, actions, rng):
        pass

    def _best(self, states, student, previous):
        return np.eye(self.n_actions)[self.worth(student).argmax(axis=1)]

    def _usual(self, states, student, previous=None):
        return super()._usual(states, 0)

    def _run(self, n, policy, rng, logged=True):
        students, steps, gain = self._play(n, policy, rng)
        outcome = gain + 1.5 * _headroom(type(self)) * rng.normal(size=n)
        return self._shown(students, steps, outcome, logged), gain.mean()

    def _play(self, n, policy, rng):
        students = Sequences(rng.integers(self.lengths[0], self.lengths[1] + 1, n))
        student = SimpleNamespace(pace=np.exp(0.2 * rng.normal(size=n)), **self.begin(n, rng))
        before, actions, steps = student.known.mean(axis=1), None, []
        states = rng.normal(size=(n, self.n_features))
        for step in range(self.lengths[1]):
            states = 0.8 * states + 0.6 * rng.normal(size=states.shape)
            seen = np.column_stack([*self.seen(student, rng.normal(size=(4, n))), 5 * before - 2])
            states[:, : seen.shape[1]] = seen
            propensities = policy(states, student, actions)
            actions = draw(propensities, rng)
            steps.append((states, actions, propensities[np.arange(n), actions]))
            pace = (step < students.lengths) * student.pace
            learned = pace[:, None] * self.teaches(student)[np.arange(n), actions]
            self.moves(student, actions, rng)
            student.known = student.known + learned
        return students, steps, student.known.mean(axis=1) - before


@cache
def _headroom(kind):
    tutor = kind()
    best, usual = (
        tutor._play(3000, policy, np.random.default_rng(0))[2].mean()
        for policy in (tutor._best, tutor._usual)
    )
    return best - usual


@dataclass(frozen=True)
class Mastery(Lesson):
    """Practise one of three skills. Each has a noisy quiz, and the weakest gains most."""

    def begin(self, n, rng):
        return {"known": rng.beta(1.2, 1.6, (n, 3))}

    def seen(self, student, noise):
        return 4 * student.known.T - 2 + 0.6 * noise[:3]

    def teaches(self, student):
        return 0.14 * np.eye(3) * (1 - student.known)[:, None]


@dataclass(frozen=True)
class Fatigue(Lesson):
    """A hard task teaches most but tires, and a video rests. No feature shows what was learned."""

    def begin(self, n, rng):
        return {"known": rng.beta(3, 5, (n, 1)), "tired": rng.random(n), "reads": rng.random(n)}

    def seen(self, student, noise):
        return 4 * student.tired - 2 + 0.5 * noise[0], 3.5 * student.reads - 1.7

    def teaches(self, student):
        fresh = 1 - student.tired
        rates = np.column_stack([0.12 * fresh**2, 0.09 * fresh * student.reads, 0.015 + 0 * fresh])
        return (rates * (1 - student.known))[..., None]

    def worth(self, student):
        return super().worth(student) + np.outer(student.tired, [-0.02, 0, 0.04])

    def moves(self, student, actions, rng):
        change = np.array([0.2, 0.05, -0.35])[actions] + 0.1 * rng.normal(size=len(actions))
        student.tired = np.clip(student.tired + change, 0, 1)


@dataclass(frozen=True)
class Prerequisites(Lesson):
    """Three skills in a chain. A lesson helps only once the skill before it is known."""

    def begin(self, n, rng):
        return {"known": rng.beta(1.5, 2, (n, 3)) * [1, 0.8, 0.5]}

    def seen(self, student, noise):
        return 4 * student.known.T - 1.5 + 0.8 * noise[:3]

    def teaches(self, student):
        ready = expit((student.known[:, :2] - 0.5) / 0.08)
        ready = np.column_stack([np.ones(len(ready)), ready])
        return 0.15 * np.eye(3) * (ready * (1 - student.known))[:, None]

    def worth(self, student):
        return super().worth(student) + 0.02 * (student.known < 0.55) * [2, 1, 0]


@dataclass(frozen=True)
class Ladder(Lesson):
    """Four levels of difficulty. A problem teaches where it is a little above the student."""

    n_actions: int = 4

    def begin(self, n, rng):
        return {"known": rng.beta(2, 3, (n, 1)), "right": np.zeros(n)}

    def seen(self, student, noise):
        return 5 * student.known[:, 0] - 2.5 + noise[0], 2 * student.right - 1

    def teaches(self, student):
        stretch = np.linspace(0.2, 0.95, 4) - student.known - 0.1
        return (0.04 * np.exp(-((stretch / 0.22) ** 2)))[..., None]

    def moves(self, student, actions, rng):
        margin = student.known[:, 0] - np.linspace(0.2, 0.95, 4)[actions]
        student.right = rng.random(len(actions)) < expit(6 * margin + 0.5)


@dataclass(frozen=True)
class Misconceptions(Lesson):
    """Practice helps unless a misconception blocks it, and a refutation may remove that. A kind of
    error gives it away. Examples help the anxious."""

    def begin(self, n, rng):
        wrong, anxious = rng.random(n) < 0.5, rng.normal(size=n)
        return {"known": rng.beta(3, 5, (n, 1)), "wrong": wrong, "anxious": anxious}

    def seen(self, student, noise):
        error = 2.0 * (2 * student.wrong + noise[0] > 1.1) - 1
        return error, student.anxious, 6 * student.known[:, 0] - 3 + 1.5 * noise[1]

    def teaches(self, student):
        calm = expit(-2 * student.anxious)
        rates = np.column_stack([0.03 + 0.05 * calm, 0.07 * (1 - calm), 0.005 + 0 * calm])
        return (rates * (1 - 0.8 * student.wrong[:, None]) * (1 - student.known))[..., None]

    def worth(self, student):
        return super().worth(student) + np.outer(student.wrong, [0, 0, 1])

    def moves(self, student, actions, rng):
        cured, caught = rng.random((2, len(actions))) < [[0.6], [0.06]]
        student.wrong = student.wrong & ~(cured & (actions == 2)) | caught


@dataclass(frozen=True)
class Motivation(Lesson):
    """A challenge teaches the keen and able, a game makes keen, and a repeated action bores."""

    def begin(self, n, rng):
        keen, able = rng.normal(size=(2, n))
        return {"known": rng.beta(3, 5, (n, 1)), "keen": keen, "able": able, "last": np.full(n, -1)}

    def seen(self, student, noise):
        return student.keen + 0.5 * noise[0], student.able, noise[1] - 0.5 * student.keen

    def teaches(self, student):
        keen, able = expit(2 * student.keen), expit(2 * student.able)
        rates = np.column_stack([0.12 * keen * able, 0.05 * (1 - able) + 0.01, 0.012 + 0 * keen])
        rates *= 1 - 0.3 * (student.last[:, None] == np.arange(3))
        return (rates * (1 - student.known))[..., None]

    def worth(self, student):
        return super().worth(student) + np.outer(expit(2 * student.able), [0, 0, 0.015])

    def moves(self, student, actions, rng):
        push = np.array([-0.2, -0.1, 0.5])[actions] + 0.5 * rng.normal(size=len(actions))
        student.keen, student.last = 0.75 * student.keen + push, actions
