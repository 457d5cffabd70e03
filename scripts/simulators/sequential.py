"""Tutors whose policies have known values, built unlike the package's own."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from halide_cli.simulation.cohort import draw
from halide_cli.value.study import Study


def study_of(states, actions, propensities, active, outcomes, n_actions):
    """From arrays [student, step, ...], of which `active` marks the steps that happened."""
    states = states[active]
    states = (states - states.mean(axis=0)) / np.maximum(states.std(axis=0), 1e-9)
    names = tuple(f"x{i}" for i in range(states.shape[1]))
    return Study(
        active.sum(axis=1),
        states,
        actions[active],
        n_actions,
        propensities[active],
        outcomes,
        names,
    )


@dataclass(frozen=True)
class Workshop:
    """Drill, read or discuss, for 3 to 12 steps.

    Drill helps only above a threshold of skill and tires, reading pays off two steps later, and
    discussion helps in a good mood. Tired students leave early. Skill is seen through noise.
    """

    effect: float = 1.0  # 0: actions do nothing
    lean: float = 1.0  # 0: the log's choices are uniform
    boredom: float = 0.25  # what repeating the last action takes from its effect
    hidden: float = 0.0  # how far an unlogged talent drives both the choices and the outcome

    def run(self, n, seed, policy=None):
        """A study of n students. `policy` gives probabilities [student, action] from features."""
        rng = np.random.default_rng(seed)
        start, talent, mood = rng.beta(3, 4, n) * 0.8, rng.normal(size=n), rng.normal(size=n)
        skill, tired, last = start.copy(), np.zeros(n), np.full(n, -1)
        pending, here = np.zeros((2, n)), np.ones(n, bool)
        pretest = np.clip(start + 0.04 * rng.normal(size=n), 0, 0.9)
        steps = []
        for step in range(12):
            noise = rng.normal(size=(n, 8))
            seen = np.column_stack(
                [skill + 0.06 * noise[:, 0], mood, tired + 0.3 * noise[:, 1], pretest, noise[:, 2:]]
            )
            level = (seen[:, 0] - 0.45) / 0.15
            logits = np.column_stack([0.6 + 0.7 * level, -0.5 * level, 0.6 * mood - 0.5])
            logits = self.lean * logits + self.hidden * talent[:, None] * [0, 0, 1]
            propensities = (
                0.25 / 3 + 0.75 * softmax(logits, axis=1) if policy is None else policy(seen)
            )
            action = draw(propensities, rng)
            steps.append((seen, action, propensities[np.arange(n), action], here.copy()))
            fresh = 1 - self.boredom * (action == last)
            drill = 0.09 * expit((skill - 0.45) / 0.04) * np.exp(-0.2 * tired)
            now = np.choose(action, [drill, 0, 0.06 * (mood > 0)]) * fresh + pending[0]
            pending = np.stack([pending[1], 0.11 * (skill < 0.5) * (action == 1) * fresh])
            rate = 0.03 + self.effect * (now - 0.03) + 0.01 * talent
            skill = skill + here * (rate * (1 - skill) + 0.01 * rng.normal(size=n))
            tired = 0.7 * tired + self.effect * (action == 0)
            mood, last = 0.6 * mood + 0.8 * rng.normal(size=n), action
            here &= (step < 2) | (rng.random(n) > 0.08 + 0.04 * tired)
        outcomes = (skill + 0.06 * rng.normal(size=n) - pretest) / np.sqrt(1 - pretest)
        return study_of(*(np.stack(part, axis=1) for part in zip(*steps, strict=True)), outcomes, 3)

    def gain(self, propensities, n=60_000):
        """The true gain of the policy with these fixed propensities [action]."""
        followed = self.run(n, 10**6, lambda seen: np.tile(propensities, (len(seen), 1)))
        return followed.outcomes.mean() - self.run(n, 10**6).outcomes.mean()


class Sepsis:
    """ICU-Sepsis, logged under its expert's policy with a share of random choices."""

    n_actions = 25
    LIVING = 713  # the states after these end an episode

    def __init__(self, path: Path, explore: float):
        with np.load(path) as file:
            self.moves, self.first = file["tx_mat"], file["d_0"]
            self.rewards = (self.moves * file["r_mat"]).sum(axis=2)
            self.paid, self.features = file["r_mat"], file["state_cluster_centers"]
            self.behaviour = (1 - explore) * file["expert_policy"] + explore / self.n_actions

    def run(self, n, seed):
        rng = np.random.default_rng(seed)
        state, who = draw(np.tile(self.first, (n, 1)), rng), np.arange(n)
        outcomes, rows = np.zeros(n), []
        while len(who):
            action = draw(self.behaviour[state], rng)
            rows.append(np.column_stack([who, state, action]))
            after = draw(self.moves[state, action], rng)
            outcomes[who] += self.paid[state, action, after]
            who, state = who[after < self.LIVING], after[after < self.LIVING]
        table = np.concatenate(rows)
        who, state, action = table[np.argsort(table[:, 0], kind="stable")].T
        states = self.features[state]
        states = (states - states.mean(axis=0)) / np.maximum(states.std(axis=0), 1e-9)
        names = tuple(f"x{i}" for i in range(states.shape[1]))
        propensities = self.behaviour[state, action]
        return Study(
            np.bincount(who), states, action, self.n_actions, propensities, outcomes, names
        )

    def gain(self, propensities):
        return self._value(np.broadcast_to(propensities, self.behaviour.shape)) - self._value(
            self.behaviour
        )

    def _value(self, policy):
        """Exact, from Bellman's equations."""
        living = slice(self.LIVING)
        moves = np.einsum("sa,sat->st", policy[living], self.moves[living, :, living])
        rewards = (policy * self.rewards).sum(axis=1)[living]
        return self.first[living] @ np.linalg.solve(np.eye(self.LIVING) - moves, rewards)


def fixed_policies(study):
    """`uniform` and each `always:`, as propensities [row, action]."""
    rows = {"uniform": np.full(study.n_actions, 1 / study.n_actions)}
    rows |= {f"always:{i}": row for i, row in enumerate(np.eye(study.n_actions))}
    return {name: np.tile(row, (study.n_rows, 1)) for name, row in rows.items()}


@dataclass(frozen=True)
class Drill:
    """A review closes a share of what is left to learn, so its effects do not add up.

    No feature shows what a student knows but a first test, and `fixed_policies` mislead most here.
    """

    steps: int = 8
    rate: float = 0.15  # the share that one review closes

    def run(self, n, seed, policy=None):
        rng = np.random.default_rng(seed)
        start = rng.uniform(0, 0.5, n)
        actions = rng.random((n, self.steps)) < (0.5 if policy is None else policy[1])
        known = 1 - (1 - start) * (1 - self.rate) ** actions.sum(axis=1)
        seen = np.repeat((start + 0.1 * rng.normal(size=n))[:, None, None], self.steps, axis=1)
        outcomes, half = known + 0.2 * rng.normal(size=n), np.full(actions.shape, 0.5)
        return study_of(seen, actions * 1, half, half > 0, outcomes, 2)

    def gain(self, shares):
        """Exact."""
        left = [0.75 * (1 - self.rate * share) ** self.steps for share in (0.5, shares[1])]
        return left[0] - left[1]
