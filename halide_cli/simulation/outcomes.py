"""What a policy truly teaches: fresh students follow it, with common random numbers."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from halide_cli.data.quality import normalised_gain
from halide_cli.simulation.catalogue import fresh_cohort
from halide_cli.simulation.cohort import Cohort, draw
from halide_cli.trajectories import Array

# Called once at each step, for the propensities [student, action] in the order of `cohort.actions`.
Policy: TypeAlias = Callable[[Cohort], Array]

N_STUDENTS = 4000
_DICE = (2,)  # a spawn key: the stream that draws the policy's actions


def logged(cohort: Cohort) -> Array:
    """The behaviour that made the log."""
    return cohort.choice().propensities


def best(cohort: Cohort) -> Array:
    """The best next step, knowing the truth. Its gain over `logged` is the headroom."""
    return np.eye(len(cohort.actions))[cohort.best_actions()]


def uniform(cohort: Cohort) -> Array:
    return np.full((cohort.n_students, len(cohort.actions)), 1 / len(cohort.actions))


def always(action: str) -> Policy:
    def policy(cohort: Cohort) -> Array:
        return np.tile(np.equal(cohort.actions, action), (cohort.n_students, 1)).astype(float)

    return policy


def true_outcomes(
    config: Mapping[str, Any], policy: Policy, n_students: int = N_STUDENTS, seed: int = 0
) -> Array:
    """Each fresh student's NLG under `policy`, less the luck of the posttest. [student]

    Calls that differ only in the policy are paired: subtract them student by student.
    """
    cohort = fresh_cohort(config, n_students, seed)
    dice = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_DICE))
    while not cohort.done:
        cohort.act(draw(policy(cohort), dice))
    return normalised_gain(cohort.pretest / 100, cohort.expected_posttest() / 100)


def true_gain(
    config: Mapping[str, Any], policy: Policy, n_students: int = N_STUDENTS, seed: int = 0
) -> float:
    """The mean NLG under `policy`, less that under the logged behaviour."""
    followed, left_alone = (true_outcomes(config, p, n_students, seed) for p in (policy, logged))
    return float((followed - left_alone).mean())


def headroom(config: Mapping[str, Any], n_students: int = N_STUDENTS, seed: int = 0) -> float:
    return true_gain(config, best, n_students, seed)
