"""A committee of additive policies, networks and boosted trees, cross-fitted by student.

Each copy of a member is trained without one part of the students. So every training row has a
prediction from a copy that never saw its student, and whatever is fitted on top of those
predictions meets the errors that new students will bring.
"""

from dataclasses import dataclass, replace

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
_FEW_COPIES, _MANY_ROWS = 3, 10_000  # trees cost the most, and gain least from copies on many rows
_CLEARLY = 0.99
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
    inputs, actions = data.states, data.actions
    networks, diagnostics.loops["networks"] = _fit_networks(
        data, weights, parts, settings, rng, device
    )
    trees, by_trees = _fit_trees(data, weights, settings.trees, rng, diagnostics)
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


def _fit_trees(
    data: Trajectories,
    weights: Array,
    settings: TreeSettings,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> tuple[list[Trees], Array]:
    """The copies, and their held-out log-probabilities [row, action]."""
    parts = Parts.deal(data, rng, _COPIES if data.n_rows <= _MANY_ROWS else _FEW_COPIES)
    copies, held_out = [], np.empty((data.n_rows, data.n_actions))
    choices = [replace(settings, depth=-(-settings.depth // 2)), settings]
    for part in range(parts.count):
        held, seed = parts.of_row == part, rng.integers(2**63)
        fits = [
            fit_trees(
                data.states,
                data.actions,
                data.n_actions,
                held,
                choice,
                np.random.default_rng(seed),
                weights,
            )
            for choice in choices
        ]
        # The first copy settles the depth. Shallow trees win unless deep ones are clearly better.
        losses = [min(loop.trace, default=0.0) for _, loop in fits]
        winner = -1 if losses[-1] < _CLEARLY * losses[0] else 0
        choices, (trees, diagnostics.loops["trees"]) = [choices[winner]], fits[winner]
        held_out[held] = log_softmax(trees.raw_scores(data.states[held]))
        copies.append(trees)
    diagnostics.chosen["trees.depth"] = choices[0].depth
    return copies, held_out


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
