"""A committee of additive policies, networks and boosted trees, cross-fitted by student.

Each copy of a member is trained without one part of the students. So every training row has a
prediction from a copy that never saw its student, and whatever is fitted on top of those
predictions meets the errors that new students will bring.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.policies.additive import Additive
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.policies.settings import TrainingSettings
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.policies.trees import Trees, TreeSettings, fit_trees
from halide_cli.trajectories import Array, Sequences, Trajectories

MEMBERS = ("additive", "networks", "trees")
_COPIES = 5
_TREE_COPIES = 3  # trees cost the most
_PSEUDO_ROWS = 3.0  # that each member is credited with, which keeps every share above 0


@dataclass(frozen=True)
class CommitteeSettings(TrainingSettings):
    trees: TreeSettings


@dataclass(frozen=True, eq=False)
class Committee:
    additive: Additive
    networks: Networks
    trees: list[Trees]
    shares: Array  # [member]

    def member_policies(self, inputs: Array) -> Array:
        """The softmax of each member's mean logits. [row, input] -> [member, row, action]"""
        logits = [
            self.additive.logits(inputs).mean(axis=1),
            self.networks.logits(inputs).mean(axis=1),
            np.mean([trees.raw_scores(inputs) for trees in self.trees], axis=0),
        ]
        return np.exp(log_softmax(np.stack(logits)))


@dataclass(frozen=True, eq=False)
class Parts:
    """The students, dealt into parts."""

    of_row: Array  # [row]
    count: int

    @classmethod
    def deal(cls, data: Sequences, rng: np.random.Generator, most: int = _COPIES) -> "Parts":
        count = min(most, len(data.lengths))
        return cls((rng.permutation(len(data.lengths)) % count)[data.owners], count)

    def training_weights(self, weights: Array) -> Array:
        """Each copy's row weights [copy, row]. A lone student is both trained on and held out."""
        return weights * ((self.of_row != np.arange(self.count)[:, None]) | (self.count == 1))

    def held_out(self, logits: Array) -> Array:
        """Each row's log-probabilities under its own copy. [row, copy, action] -> [row, action]"""
        return log_softmax(logits[np.arange(len(logits)), self.of_row].astype(float))


def fit_committee(
    data: Trajectories,
    weights: Array,
    additive: Additive,
    parts: Parts,
    settings: CommitteeSettings,
    rng: np.random.Generator,
    device: str,
    diagnostics: Diagnostics,
) -> tuple[Committee, Array]:
    """The committee around `additive`, and its held-out probabilities [row, action]."""
    inputs, actions, n_actions = data.states, data.actions, data.n_actions
    networks, diagnostics.loops["networks"] = _fit_networks(
        data, weights, parts, settings, rng, device
    )
    trees, by_trees = [], np.empty((data.n_rows, n_actions))
    tree_parts = Parts.deal(data, rng, _TREE_COPIES)
    for part in range(tree_parts.count):
        held = tree_parts.of_row == part
        copy, diagnostics.loops["trees"] = fit_trees(
            inputs, actions, n_actions, held, settings.trees, rng, weights
        )
        by_trees[held] = log_softmax(copy.raw_scores(inputs[held]))
        trees.append(copy)
    held_out = np.exp(
        [parts.held_out(additive.logits(inputs)), parts.held_out(networks.logits(inputs)), by_trees]
    )
    shares = pooling_shares(held_out[:, np.arange(data.n_rows), actions], weights)
    return Committee(additive, networks, trees, shares), np.tensordot(shares, held_out, 1)


def pooling_shares(likelihoods: Array, weights: Array) -> Array:
    """The mixture of members with the best weighted likelihood, by EM. [member, row] -> [member]"""
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(200):
        credit = shares * (likelihoods @ (weights / (shares @ likelihoods + 1e-300)))
        shares = (credit + _PSEUDO_ROWS) / (credit + _PSEUDO_ROWS).sum()
    return shares


def _fit_networks(
    data: Trajectories,
    weights: Array,
    parts: Parts,
    settings: TrainingSettings,
    rng: np.random.Generator,
    device: str,
) -> tuple[Networks, Loop]:
    from halide_cli.policies.trainer import EdmTrainer  # torch is slow to import

    inputs, actions, n_actions = data.states, data.actions, data.n_actions
    start = Networks.initial(inputs.shape[1], settings.hidden_units, n_actions, rng, parts.count)
    trainer = EdmTrainer(start, inputs, actions, settings, rng, device)
    row_weights = parts.training_weights(weights).T
    held = [np.flatnonzero(parts.of_row == part) for part in range(parts.count)]
    stopping = EarlyStopping[Networks](settings, len(inputs))
    for n_updates in stopping.rounds():
        networks = trainer.train(row_weights, n_updates)
        fit = sum(
            weights[rows]
            @ networks.take(np.array([part])).log_likelihoods(inputs[rows], actions[rows])[:, 0]
            for part, rows in enumerate(held)
        )
        stopping.offer(networks, -fit / weights.sum())
    return stopping.best, stopping.loop
