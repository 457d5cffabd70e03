"""Many trajectories as flat arrays plus lengths, and the protocol that predicts along them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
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
    # [row] whether it is simultaneous with the row before; None if no row is. The rows of such a
    # moment have no known order, so each is predicted from what came before the moment.
    tied: Array | None = field(default=None, kw_only=True)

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

    @cached_property
    def leads(self) -> Array:
        """The first row of each row's moment. [row]

        >>> Sequences(np.array([4]), tied=np.array([False, False, True, False])).leads.tolist()
        [0, 1, 1, 3]
        """
        rows = np.arange(self.n_rows)
        return rows if self.tied is None else np.maximum.accumulate(rows * ~self.tied)

    def tied_among(self, rows: Array) -> Array | None:
        """`tied` for these rows, given in order, once the others are gone."""
        return None if self.tied is None else np.diff(self.leads[rows], prepend=-1) == 0

    def rows_of(self, chosen: Array) -> Array:
        """The rows of the chosen trajectories (indices or a mask), in the order given."""
        picked = Sequences(self.lengths[chosen])
        return self.starts[chosen][picked.owners] + picked.steps

    def sample(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Random trajectories [chosen], at least two if there are, with about `n_rows` in all."""
        order = rng.permutation(len(self.lengths))
        return order[: 2 + np.searchsorted(self.lengths[order].cumsum(), n_rows)]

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
    # [row] the latest time between two decisions that is known before the row's action: the one
    # that ends at the row or, where times stamp actions, the one before that. 0 if there is none.
    gaps: Array
    n_actions: int
    # [row] the time that ends at the row, where that is not `gaps`. No prediction may read it.
    own_gaps: Array | None = field(default=None, kw_only=True)

    @property
    def hindsight_gaps(self) -> Array:
        """dT_t of Eq. 2, for segmenting whole trajectories. [row]"""
        return self.gaps if self.own_gaps is None else self.own_gaps

    def select(self, chosen: Array) -> "Trajectories":
        rows = self.rows_of(chosen)
        return Trajectories(
            self.lengths[chosen],
            self.states[rows],
            self.actions[rows],
            self.gaps[rows],
            self.n_actions,
            groups=self.groups_among(chosen),
            tied=None if self.tied is None else self.tied[rows],
            own_gaps=None if self.own_gaps is None else self.own_gaps[rows],
        )


@dataclass(frozen=True, eq=False)
class Demonstrations:
    """All that a method may learn from. Some of the actions may never occur in it."""

    trajectories: Trajectories
    quality: Array  # [row] z of HALIDE Eq. 1
    returns: Array  # [trajectory] NLG, or the student's mean quality
    semesters: Array  # [trajectory] position in time, from 0
    propensities: Array | None = None  # [row] of the logged action; NaN where not logged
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

    def advance(memory: Memory, states: Array, gaps: Array) -> tuple[dict[str, Any], Memory]:
        values, memory = follower.advance(memory, states, gaps)
        return {"values": values}, memory

    return _step_through(follower, advance, data)["values"]


def replay(predictor: Predictor, trajectories: Trajectories) -> Forecast:
    """The causal protocol: step all students together, revealing each action once predicted."""

    def advance(memory: Memory, states: Array, gaps: Array) -> tuple[dict[str, Any], Memory]:
        forecast, memory = predictor.predict(memory, states, gaps)
        given = {name: values for name, values in vars(forecast).items() if values is not None}
        return {name: np.asarray(values, float) for name, values in given.items()}, memory

    return Forecast(**_step_through(predictor, advance, trajectories))


def _step_through(
    owner: Follower | Predictor,
    advance: Callable[[Memory, Array, Array], tuple[dict[str, Array], Memory]],
    data: Trajectories,
) -> dict[str, Array]:
    """What `advance` gives [row, ...] from each row's state and the memory before its moment."""
    memory, columns = owner.start(len(data.lengths)), dict[str, Array]()
    others = np.bincount(data.leads, minlength=data.n_rows) - 1  # [row] -1 unless it leads

    def write(rows: Array, found: dict[str, Array], chosen: Array | slice = slice(None)) -> None:
        for name, values in found.items():
            if name not in columns:
                columns[name] = np.empty((data.n_rows, *values.shape[1:]), values.dtype)
            columns[name][rows[chosen]] = values[chosen]

    for rows in data.by_step():
        memory = {name: values[: len(rows)] for name, values in memory.items()}
        if data.tied is not None and (waiting := Sequences(np.maximum(others[rows], 0))).n_rows:
            # The moment's further rows branch off here, before any of its actions is revealed.
            leads, branch = rows[waiting.owners], {k: v[waiting.owners] for k, v in memory.items()}
            further = leads + 1 + waiting.steps
            write(further, advance(branch, data.states[further], data.gaps[leads])[0])
        found, memory = advance(memory, data.states[rows], data.gaps[rows])
        write(rows, found, slice(None) if data.tied is None else ~data.tied[rows])
        memory = owner.observe(memory, data.actions[rows])
    return columns
