"""An ensemble of additive policies, networks, boosted trees and GRUs, cross-fitted by student.

Each copy of a member is trained without one part of the students. So every training row has a
prediction from a copy that never saw its student, and whatever is fitted on top of those
predictions meets the errors that new students will bring.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from halide_cli.data.history import Tracker
from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.policies.additive import MANY_ACTIONS, Additive
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.policies.pooling import Pooling, pooled, shares_of
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.recurrent import Recurrent
from halide_cli.policies.recurrent_training import (
    RecurrentSettings,
    fit_recurrent,
    recurrent_tracker,
)
from halide_cli.policies.settings import TrainingSettings
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.policies.tree_training import TreeSettings, fit_trees
from halide_cli.policies.trees import Trees
from halide_cli.stats.splits import N_PARTS, Parts
from halide_cli.trajectories import Array, Trajectories

MEMBERS = ("additive", "networks", "trees", "GRUs")
# Trees cost the most, as each round grows one for every action, and gain least from more copies.
_FEW_COPIES, _MANY_CELLS = 3, 40_000  # rows times actions
_MOST_HASTE = 2.5  # times the learning rate. Longer steps lose more than they save
_ROWS_A_CHANGE = 250  # with fewer for each feature, its changes make a GRU overfit


@dataclass(frozen=True, kw_only=True)
class EnsembleSettings(TrainingSettings):
    trees: TreeSettings
    gru: RecurrentSettings | None


@dataclass(frozen=True, eq=False)
class Ensemble:
    additive: Additive
    networks: Networks
    trees: list[Trees]
    shares: Array  # [member]
    recurrent: Recurrent | None
    quantiles: Quantiles  # scales the inputs of the additive policy and the networks
    pooling: Pooling = "logits"

    def policies(self, inputs: Array, by_recurrent: Array | None) -> tuple[Array, Array]:
        """The pooled and the additive policy [row, action], given the GRUs' logits if any."""
        smooth = self.quantiles.of(inputs[:, : self.additive.n_inputs])
        logits = [
            self.additive.logits(smooth).mean(axis=1),
            self.networks.logits(smooth).mean(axis=1),
            np.mean([trees.raw_scores(inputs) for trees in self.trees], axis=0),
            *([] if by_recurrent is None else [by_recurrent]),
        ]
        members = log_softmax(np.stack(logits))
        return pooled(members, self.shares, self.pooling), np.exp(members[0])


def fit_ensemble(
    data: Trajectories,
    history: Tracker | None,
    inputs: Array,
    weights: Array,
    additive: Additive,
    quantiles: Quantiles,
    parts: Parts,
    settings: EnsembleSettings,
    rng: np.random.Generator,
    device: str,
    diagnostics: Diagnostics,
) -> tuple[Ensemble, Array]:
    """The ensemble around `additive`, and its held-out probabilities [row, action]."""
    smooth = quantiles.of(inputs[:, : additive.n_inputs])
    networks, diagnostics.loops["networks"] = _fit_networks(
        replace(data, states=smooth), weights, parts, settings, rng, device
    )
    trees, by_trees, diagnostics.loops["trees"] = _fit_trees(
        replace(data, states=inputs), weights, settings.trees, rng
    )
    held_out = [
        log_softmax(parts.held_out(member.logits(smooth)).astype(float))
        for member in (additive, networks)
    ]
    held_out.append(by_trees)
    recurrent = None
    if settings.gru:
        recurrent, by_recurrent, diagnostics.loops["GRUs"] = _fit_grus(
            data, history, weights, parts, settings.gru, rng
        )
        held_out.append(by_recurrent)
    members = np.array(held_out)
    shares = shares_of(members, data.actions, weights)
    ensemble = Ensemble(additive, networks, trees, shares, recurrent, quantiles)
    return ensemble, pooled(members, shares)


def _fit_grus(
    data: Trajectories,
    history: Tracker | None,
    weights: Array,
    parts: Parts,
    settings: RecurrentSettings,
    rng: np.random.Generator,
) -> tuple[Recurrent, Array, Loop]:
    """On a large log, as many copies again also read the features' changes."""
    plain, wide = (recurrent_tracker(data, history, changes=each) for each in (False, True))
    grus, held_out, loop = fit_recurrent(data, plain, weights, parts, settings, rng, history)
    if not 0 < _ROWS_A_CHANGE * wide.n_changes <= data.n_rows:
        return grus, held_out, loop
    more, by_wide, its_loop = fit_recurrent(data, wide, weights, parts, settings, rng, history)
    both = log_softmax((held_out + by_wide) / 2)
    return more.joined_by(grus), both, Loop.longest([loop, its_loop])


def _fit_trees(
    data: Trajectories,
    weights: Array,
    settings: TreeSettings,
    rng: np.random.Generator,
) -> tuple[list[Trees], Array, Loop]:
    """The copies, and their held-out log-probabilities [row, action]."""
    parts = Parts.deal(
        data, rng, N_PARTS if data.n_rows * data.n_actions <= _MANY_CELLS else _FEW_COPIES
    )
    haste = min(max(1, data.n_actions / MANY_ACTIONS), _MOST_HASTE)
    settings = replace(
        settings,
        learning_rate=settings.learning_rate * haste,
        patience=math.ceil(settings.patience / haste**2),
    )
    copies, loops, held_out = [], [], np.empty((data.n_rows, data.n_actions))
    for part in range(parts.count):
        held, own_rng = parts.of_row == part, np.random.default_rng(rng.integers(2**63))
        trees, logits, loop = fit_trees(
            data.states, data.actions, data.n_actions, held, settings, own_rng, weights
        )
        held_out[held] = log_softmax(logits)
        copies.append(trees)
        loops.append(loop)
    return copies, held_out, Loop.longest(loops)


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
