"""Short tutors that were kept out of the development of `halide_gain`. See lessons.py."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scripts.simulators.lessons import Lesson


@dataclass(frozen=True)
class Indicators(Lesson):
    """Expertise and load are hidden behind eight rough, skewed indicators. Guidance helps novices
    and the overloaded, and open problems help experts."""

    def begin(self, n, rng):
        return {"known": rng.beta(2, 3, (n, 1)), "load": rng.normal(size=n), "rng": rng}

    def seen(self, student, noise):
        expert, load = 5 * student.known[:, 0] - 2.3, student.load
        mixes = np.array([[1, 0], [0.8, -0.3], [0.7, 0], [-0.6, 0.5], [0, 1], [0.2, 0.7], [0, 0.6]])
        rough = np.vstack([mixes, [-0.5, 0]]) @ [expert, load]
        rough += 0.7 * student.rng.normal(size=rough.shape)
        return *rough[:3], np.exp(rough[3] / 2), *rough[4:6], rough[6] > 0, np.exp(rough[7] / 2)

    def teaches(self, student):
        room = student.known[:, 0] - 0.12 * student.load
        rates = np.column_stack([0.06 * (1 - room), 0.036 + 0 * room, 0.075 * room])
        return np.maximum(rates, 0)[..., None] / 2

    def moves(self, student, actions, rng):
        student.load = (
            0.6 * student.load + 0.3 * (actions - 1) + 0.7 * rng.normal(size=len(actions))
        )


@dataclass(frozen=True)
class Groups(Lesson):
    """Three groups of students each have a best medium, which a survey tells. A summary helps
    everyone, but only late. No feature moves."""

    n_actions: int = 4

    def begin(self, n, rng):
        group = rng.choice(3, n, p=[0.5, 0.3, 0.2])
        said = np.where(rng.random(n) < 0.85, group, rng.integers(3, size=n))
        return {"known": rng.beta(3, 5, (n, 1)), "group": group, "said": said, "step": 0}

    def seen(self, student, noise):
        return *np.eye(3)[student.said].T, noise[0] > 0

    def teaches(self, student):
        late = np.full(len(student.group), 0.075 * expit(student.step - 5))
        rates = np.column_stack([0.02 + 0.035 * np.eye(3)[student.group], late])
        return (rates * (1 - student.known))[..., None]

    def moves(self, student, actions, rng):
        student.step += 1


@dataclass(frozen=True)
class Consolidation(Lesson):
    """Reading fills a store that fades, a test turns the store into knowledge, and discussion helps
    the talkative. The log has the last answer and a running score."""

    def begin(self, n, rng):
        known, talks = rng.beta(2, 4, (n, 1)), rng.normal(size=n)
        return {"known": known, "store": 0.5 * rng.random(n), "talks": talks, "score": known[:, 0]}

    def seen(self, student, noise):
        fluent = 3 * student.store + 0.7 * noise[0]
        return 5 * student.score - 2, fluent - 1, student.talks + 0.4 * noise[1]

    def teaches(self, student):
        talk = 0.06 * expit(1.5 * student.talks)
        rates = np.column_stack([0.02 + 0 * talk, 0.11 * student.store, talk])
        return (rates * (1 - student.known))[..., None]

    def worth(self, student):
        return super().worth(student) + 0.03 * np.outer(1 - student.store, [1, -0.3, 0])

    def moves(self, student, actions, rng):
        store = student.store
        student.store = np.choose(actions, [store + 0.6 * (1 - store), 0.6 * store, 0.85 * store])
        right = rng.random(len(actions)) < student.known[:, 0] + 0.2 * store
        student.score = 0.7 * student.score + 0.3 * right


@dataclass(frozen=True)
class Insight(Lesson):
    """Two actions, and four skills that are learned all at once, as in knowledge tracing. Telling
    works on hard items and after errors, and eliciting works otherwise."""

    n_actions: int = 2

    def begin(self, n, rng):
        known, hard = 1.0 * (rng.random((n, 4)) < 0.2), rng.normal(size=n)
        return {"known": known, "hard": hard, "errors": rng.poisson(1, n), "luck": rng.random(n)}

    def seen(self, student, noise):
        return student.hard, student.errors, 3 * student.known.mean(axis=1) + 0.6 * noise[0] - 1

    def _chances(self, student):
        stuck = expit(1.5 * student.hard + student.errors - 1.2)
        return np.column_stack([0.08 + 0.25 * stuck, 0.38 * (1 - stuck)])

    def worth(self, student):
        return self._chances(student)

    def teaches(self, student):
        unknown = student.known < 0.5
        following = unknown * (unknown.cumsum(axis=1) == 1)
        return (student.luck[:, None] < self._chances(student))[..., None] * following[:, None]

    def moves(self, student, actions, rng):
        n = len(actions)
        student.hard, student.luck = rng.normal(size=n), rng.random(n)
        student.errors = rng.poisson(1.5 - np.minimum(student.known.mean(axis=1), 1))
