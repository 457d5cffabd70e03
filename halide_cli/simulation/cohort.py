"""What every simulated tutor offers: students who can be stepped together, and their log."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from halide_cli.errors import InputError
from halide_cli.settings import Settings, build
from halide_cli.trajectories import UNKNOWN_ACTION, Array

MAX_DECISIONS = 5_000_000  # about 5 GB of features
DECIMALS = 3  # of a feature, so that the files of `halide simulate` hold the very same numbers
PROPENSITY = "propensity"

Seed = Annotated[int, Field(ge=0, strict=True)]
Explore = Annotated[float, Field(ge=0, le=1)]
S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, eq=False)
class Simulation:
    decisions: pd.DataFrame  # student, semester, time, action, any propensity, and the features
    students: pd.DataFrame  # student, semester, pretest, posttest
    # Row for row with `decisions`, what no log shows: p_<action> for the probabilities that the
    # action was drawn from and, of the probability tutor, state, strategy, knowledge and slip.
    truth: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Choice:
    """The decision that every student faces now. Arrays are [student] unless they say otherwise."""

    features: dict[str, Array]  # as the log shows them
    times: Array
    propensities: Array  # [student, action] of the logged behaviour, exploration included
    drawn: Array  # an action from `propensities`
    hidden: dict[str, Array]  # further columns of `Simulation.truth`


class Cohort(ABC):
    """Students of one tutor, who have sat the pretest. Call `choice`, then `act`, until `done`.

    Every call covers all students. What is done for one who is no longer `running` has no effect.
    """

    actions: ClassVar[tuple[str, ...]]
    pretest: Array  # [student] on 0 to 100

    def __init__(self, lengths: Array) -> None:
        self.lengths = lengths  # [student] decisions; no action changes them
        self.n_students = len(lengths)
        self.step = 0
        self.previous = np.full(self.n_students, UNKNOWN_ACTION)  # the last step's actions
        self._choice: Choice | None = None

    @property
    def running(self) -> Array:
        return self.step < self.lengths

    @property
    def done(self) -> bool:
        return not self.running.any()

    def choice(self) -> Choice:
        """Asking again before `act` changes nothing."""
        if self._choice is None:
            self._choice = self._present()
        return self._choice

    def act(self, actions: Array) -> None:
        """Carry out `actions` [student], which are places in `self.actions`."""
        self.choice()  # presenting a choice draws random numbers, whether or not anyone looks
        self._advance(actions)
        self.step, self.previous, self._choice = self.step + 1, actions, None

    @abstractmethod
    def best_actions(self) -> Array:
        """What teaches each student most on the next problem alone, given the whole truth."""

    @abstractmethod
    def sit_posttest(self) -> Array:
        """A score on 0 to 100. [student]"""

    @abstractmethod
    def expected_posttest(self) -> Array:
        """The mean of `sit_posttest` over the luck of the test. [student]"""

    @abstractmethod
    def _present(self) -> Choice: ...

    @abstractmethod
    def _advance(self, actions: Array) -> None: ...


def own_settings(kind: type[S], config: Mapping[str, Any]) -> S:
    """A tutor's keys of a `dataset` node. The node's other keys are for reading its tables."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return build(kind, {key: config[key] for key in config if key in names}, "dataset")


def draw(probabilities: Array, rng: np.random.Generator) -> Array:
    """One uniform number for each row picks a column. [row, action] -> [row]"""
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def explored(probabilities: Array, share: float) -> Array:
    """The propensities [student, action] where the tutor draws `share` of the choices at random."""
    return (1 - share) * probabilities + share / probabilities.shape[1]


def scaled_sizes(sizes: Mapping[str, int], scale: float, steps: int) -> dict[str, int]:
    """Students by semester, for trajectories of at most `steps`."""
    scaled = {semester: max(1, round(size * scale)) for semester, size in sizes.items()}
    require_room(sum(scaled.values()) * steps, "dataset.scale or dataset.steps")
    return scaled


def require_room(n_decisions: int, to_lower: str) -> None:
    if n_decisions > MAX_DECISIONS:
        raise InputError(
            f"The simulator would make {n_decisions:,} decisions; its limit is "
            f"{MAX_DECISIONS:,}. Lower {to_lower}."
        )


def record(cohort: Cohort, sizes: Mapping[str, int], *, with_propensities: bool) -> Simulation:
    """Let the students behave as they do, and write down the log and the grades."""
    shown = np.arange(cohort.lengths.max()) < cohort.lengths[:, None]  # [student, step]
    names = list(cohort.choice().features)
    features = np.empty((len(names), int(shown.sum())))
    starts = np.cumsum(cohort.lengths) - cohort.lengths
    steps: list[dict[str, Any]] = []
    while not cohort.done:
        choice, running = cohort.choice(), cohort.running
        features[:, starts[running] + cohort.step] = [v[running] for v in choice.features.values()]
        propensities = {
            f"p_{name}": p for name, p in zip(cohort.actions, choice.propensities.T, strict=True)
        }
        steps.append(
            {"time": choice.times, "action": choice.drawn, **choice.hidden, **propensities}
        )
        cohort.act(choice.drawn)
    truth = pd.DataFrame({k: np.stack([s[k] for s in steps], axis=1)[shown] for k in steps[0]})

    semesters = np.repeat(list(sizes), list(sizes.values()))
    numbers = np.concatenate([np.arange(1, size + 1) for size in sizes.values()]).astype(str)
    ids = semesters + "-" + np.strings.zfill(numbers, len(str(max(sizes.values()))))
    students = pd.DataFrame({"student": ids, "semester": semesters})
    taken = truth.pop("action").to_numpy()
    keys = students.loc[students.index.repeat(cohort.lengths)].reset_index(drop=True)
    keys = keys.assign(time=truth.pop("time"), action=pd.Index(cohort.actions).take(taken))
    if with_propensities:
        every = truth[[f"p_{name}" for name in cohort.actions]].to_numpy()
        keys[PROPENSITY] = every[np.arange(len(taken)), taken]
    return Simulation(
        decisions=pd.concat([keys, pd.DataFrame(features.T, columns=names, copy=False)], axis=1),
        students=students.assign(pretest=cohort.pretest, posttest=cohort.sit_posttest()),
        truth=truth,
    )
