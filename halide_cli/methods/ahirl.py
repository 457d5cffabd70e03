"""Adapted hierarchical IRL (THEMES 3.2.4): sub-tasks, sub-goals, and one EDM policy for each."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from halide_cli.methods.base import FitContext, Method
from halide_cli.policies.mixture import PolicyLearner
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.policies.per_state import ShrinkageSettings, note_if_unseparated
from halide_cli.policies.settings import PolicySettings
from halide_cli.segmentation.subtasks import Subtasks, SubtaskSettings, find_subtasks
from halide_cli.segmentation.windows import Windows
from halide_cli.trajectories import (
    Array,
    Demonstrations,
    Forecast,
    Memory,
    Predictor,
    Sequences,
    Structure,
    Trajectories,
)


def subgoals_reached(sequences: Sequences, labels: Array, n_subtasks: int) -> Array:
    """HIRL's v: the sub-tasks that a student has been in and has left. [row, sub-task]

    >>> subgoals_reached(Sequences(np.array([3])), np.array([0, 0, 1]), 2).astype(int).tolist()
    [[0, 0], [0, 0], [1, 0]]
    """
    previous = np.roll(labels, 1)
    moved = (labels != previous) & (sequences.steps > 0)
    exits = np.cumsum(moved[:, None] & (previous[:, None] == np.arange(n_subtasks)), axis=0)
    return exits > exits[sequences.starts][sequences.owners]


@dataclass(frozen=True, eq=False)
class AhirlPredictor(Predictor):
    kind: ClassVar[str] = "ahirl"
    subtasks: Subtasks
    networks: Networks  # one for each sub-task, on the state and the sub-goals

    def start(self, n_students: int) -> Memory:
        return {
            "point": np.zeros((n_students, self.subtasks.projection.axes.shape[1])),
            "inside": np.zeros((n_students, self.subtasks.n_subtasks)),  # one-hot once begun
            "reached": np.zeros((n_students, self.subtasks.n_subtasks)),
        }

    def predict(self, memory: Memory, states: Array, gaps: Array) -> tuple[Forecast, Memory]:
        point = self.subtasks.projection.apply(states)
        depths = np.where(memory["inside"].any(axis=1), 2, 1)  # a first step has no predecessor
        scores = self.subtasks.scores(Windows(np.hstack([point, memory["point"]]), depths, 2))
        inside = np.eye(self.subtasks.n_subtasks)[scores.argmax(axis=1)]
        reached = np.maximum(memory["reached"], memory["inside"] - inside)
        belief = np.exp(log_softmax(scores))
        policies = np.exp(self.networks.log_probabilities(np.hstack([states, reached])))
        forecast = Forecast(np.einsum("sq,sqa->sa", belief, policies), belief, belief)
        return forecast, {"point": point, "inside": inside, "reached": reached}

    def strategy_policies(self, trajectories: Trajectories) -> Array:
        _, extended = _with_subgoals(trajectories, self.subtasks)
        return np.exp(self.networks.log_probabilities(extended.states))

    def structure(self) -> Structure:
        return Structure(strategy_given_state=np.eye(self.subtasks.n_subtasks))


@dataclass(frozen=True)
class Ahirl(Method, PolicySettings):
    subtasks: SubtaskSettings
    shrinkage: ShrinkageSettings

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics = demonstrations.trajectories, context.diagnostics
        subtasks = context.cache.run(find_subtasks, data, self.subtasks, context.rng, diagnostics)
        diagnostics.chosen["subtasks"] = subtasks.n_subtasks
        labels, extended = _with_subgoals(data, subtasks)
        weights = np.ones(data.n_rows)
        learner = PolicyLearner(extended, weights, self, context.rng, context.device, context.cache)
        # A sub-task has few rows, so its policy starts from one that has seen them all.
        single, shared = learner.fit_one()
        members = np.eye(subtasks.n_subtasks)[labels]
        mixture, separate = learner.fit_per_state(single, members, self.shrinkage)
        diagnostics.loops |= {"single policy": shared, "sub-task policies": separate}
        note_if_unseparated(separate, "sub-tasks", diagnostics)
        return AhirlPredictor(subtasks, mixture.networks)


def _with_subgoals(data: Trajectories, subtasks: Subtasks) -> tuple[Array, Trajectories]:
    labels = subtasks.labels(data)
    reached = subgoals_reached(data, labels, subtasks.n_subtasks)
    return labels, replace(data, states=np.hstack([data.states, reached]))
