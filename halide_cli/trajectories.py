"""Many trajectories as flat arrays plus lengths, and the protocol that predicts along them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray

# What a predictor remembers of each student: finite numeric arrays with axes [student, ...].
Memory: TypeAlias = dict[str, Array]

UNKNOWN_ACTION = -1  # not chosen yet, or never seen in training


@dataclass(frozen=True, eq=False)
class Sequences:
    """Rows grouped into consecutive, non-empty trajectories."""

    lengths: Array  # [trajectory]
    # [trajectory] a label of its person or cluster, which no split parts; None if each is its own.
    groups: Array | None = field(default=None, kw_only=True)

    @property
    def n_rows(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def starts(self) -> Array:
        """Each trajectory's first row. [trajectory]"""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owners(self) -> Array:
        """Each row's trajectory. [row]"""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def steps(self) -> Array:
        """Each row's position in its trajectory, from 0. [row]"""
        return np.arange(self.n_rows) - self.starts[self.owners]

    def rows_of(self, chosen: Array) -> Array:
        """The rows of the chosen trajectories (indices or a mask), in the order given."""
        picked = Sequences(self.lengths[chosen])
        return self.starts[chosen][picked.owners] + picked.steps

    def groups_among(self, chosen: Array) -> Array | None:
        return None if self.groups is None else self.groups[chosen]

    def by_step(self) -> Iterator[Array]:
        """The rows of step 0, of step 1, and so on.

        Longest trajectories come first, so those still running are a prefix of the step before.
        """
        order = np.argsort(-self.lengths, kind="stable")
        starts, lengths = self.starts[order], self.lengths[order]
        running = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0)))
        for step, count in enumerate(running):
            yield starts[:count] + step


@dataclass(frozen=True, eq=False)
class Trajectories(Sequences):
    states: Array  # [row, feature] float32: finite, and scaled on the training semesters
    actions: Array  # [row] 0 to n_actions - 1, or UNKNOWN_ACTION outside training
    gaps: Array  # [row] time since the student's previous decision; 0 at the first
    n_actions: int

    def select(self, chosen: Array) -> "Trajectories":
        rows = self.rows_of(chosen)
        return Trajectories(
            self.lengths[chosen],
            self.states[rows],
            self.actions[rows],
            self.gaps[rows],
            self.n_actions,
            groups=self.groups_among(chosen),
        )


@dataclass(frozen=True, eq=False)
class Demonstrations:
    """All that a method may learn from. Some of the actions may never occur in it."""

    trajectories: Trajectories
    quality: Array  # [row] z of HALIDE Eq. 1
    returns: Array  # [trajectory] NLG, or the student's mean quality
    semesters: Array  # [trajectory] position in time, from 0
    propensities: Array | None = None  # [row] the logged action's chance; NaN where not logged
    pretests: Array | None = None  # [trajectory] on 0 to 1; None without tests


@dataclass(frozen=True, eq=False)
class Forecast:
    probabilities: Array  # [row, action]
    state_belief: Array | None = None  # [row, high-level state]
    strategy_belief: Array | None = None  # [row, strategy], before the row's action is seen


@dataclass(frozen=True, eq=False)
class Structure:
    """The readable tables of a hierarchical model. A part that a model lacks is None."""

    strategy_given_state: Array | None = None  # [high-level state, strategy]
    transitions: Array | None = None  # [high-level state, strategy, next state; last is the end]
    rewards: Array | None = None  # [high-level state, strategy]


class Predictor(ABC):
    """A fitted policy. It is asked for probabilities first and told the action afterwards.

    Subclasses are frozen dataclasses of arrays, plain values, lists and other such dataclasses,
    which is what lets them be saved without pickle. `kind` names the class in saved models.
    No method changes the memory that it is given, and students never affect each other.
    """

    kinds: ClassVar[dict[str, type["Predictor"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" in vars(cls):
            Predictor.kinds[cls.kind] = cls

    def start(self, n_students: int) -> Memory:
        """The memory of students who have made no decision yet."""
        return {}

    @abstractmethod
    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        """One step for many students: states [student, feature] and gaps [student]."""

    def observe(self, memory: Memory, actions: Array) -> Memory:
        """Learn the actions [student] taken at the step just predicted, or UNKNOWN_ACTION."""
        return memory

    def retrospective(self, trajectories: Trajectories) -> Array | None:
        """Probabilities [row, action] with hindsight, or None where they equal the causal ones."""
        return None

    def strategy_policies(self, trajectories: Trajectories) -> Array | None:
        """What each strategy would do at each row. [row, strategy, action]"""
        return None

    def structure(self) -> Structure:
        return Structure()


class Follower(Protocol):
    """Derives values from each student's past, one step at a time, as a Predictor does."""

    def start(self, n_students: int) -> Memory: ...
    def advance(self, memory: Memory, states: Array, gaps: Array) -> tuple[Array, Memory]: ...
    def observe(self, memory: Memory, actions: Array) -> Memory: ...


def follow(follower: Follower, data: Trajectories) -> Array:
    """Its values [row, value] along whole trajectories, by the same steps as a live student's."""
    memory, values = follower.start(len(data.lengths)), np.empty((data.n_rows, 0))
    for rows in data.by_step():
        memory = {name: kept[: len(rows)] for name, kept in memory.items()}
        found, memory = follower.advance(memory, data.states[rows], data.gaps[rows])
        memory = follower.observe(memory, data.actions[rows])
        if not values.size:
            values = np.empty((data.n_rows, found.shape[1]), found.dtype)
        values[rows] = found
    return values


def replay(predictor: Predictor, trajectories: Trajectories) -> Forecast:
    """The causal protocol: step all students together, revealing each action once predicted."""
    memory = predictor.start(len(trajectories.lengths))
    columns: dict[str, Array] = {}
    for rows in trajectories.by_step():
        memory = {name: values[: len(rows)] for name, values in memory.items()}
        forecast, memory = predictor.predict(
            memory, trajectories.states[rows], trajectories.gaps[rows]
        )
        memory = predictor.observe(memory, trajectories.actions[rows])
        for name, values in vars(forecast).items():
            if values is not None:
                if name not in columns:
                    columns[name] = np.empty((trajectories.n_rows, values.shape[1]))
                columns[name][rows] = values
    return Forecast(**columns)
