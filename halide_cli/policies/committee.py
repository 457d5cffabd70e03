"""A committee of additive policies, networks, boosted trees and GRUs, cross-fitted by student.

Each copy of a member is trained without one part of the students. So every training row has a
prediction from a copy that never saw its student, and whatever is fitted on top of those
predictions meets the errors that new students will bring.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.errors import InputError
from halide_cli.policies.additive import Additive
from halide_cli.policies.leafwise import LeafwiseSettings, fit_leafwise, library
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.policies.pooling import Pooling, pooled, shares_of
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.recurrent import Recurrent
from halide_cli.policies.recurrent_training import RecurrentSettings, fit_recurrent
from halide_cli.policies.settings import TrainingSettings
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.policies.trees import Trees, fit_trees
from halide_cli.stats.splits import N_PARTS, Parts
from halide_cli.trajectories import Array, Trajectories

MEMBERS = ("additive", "networks", "trees", "GRUs")
_FEW_COPIES, _MANY_ROWS = 3, 10_000  # trees cost the most, and gain least from copies on many rows
_CLEARLY = 0.99
_ROWS_A_CHANGE = 250  # with fewer for each feature, its changes make a GRU overfit


@dataclass(frozen=True)
class MemberTrees(LeafwiseSettings):
    library: Literal["lightgbm", "sklearn"] = "sklearn"


@dataclass(frozen=True, kw_only=True)
class CommitteeSettings(TrainingSettings):
    """Configs that lack a key get what version 0eac73a did."""

    trees: MemberTrees
    gru: RecurrentSettings | None = None
    pooling: Pooling = "probabilities"


@dataclass(frozen=True, eq=False)
class Committee:
    additive: Additive
    networks: Networks
    trees: list[Trees]
    shares: Array  # [member]
    recurrent: Recurrent | None
    quantiles: Quantiles | None  # scales the inputs of the additive policy and the networks
    pooling: Pooling

    def policies(self, inputs: Array, by_recurrent: Array | None) -> tuple[Array, Array]:
        """The pooled and the additive policy [row, action], given the GRUs' logits if any."""
        smooth = smoothed(inputs, self.networks.weights[0].shape[1], self.quantiles)
        logits = [
            self.additive.logits(smooth).mean(axis=1),
            self.networks.logits(smooth).mean(axis=1),
            np.mean([trees.raw_scores(inputs) for trees in self.trees], axis=0),
            *([] if by_recurrent is None else [by_recurrent]),
        ]
        members = log_softmax(np.stack(logits))
        return pooled(members, self.shares, self.pooling), np.exp(members[0])


def smoothed(inputs: Array, width: int, quantiles: Quantiles | None) -> Array:
    """What the additive policy and the networks see: the first inputs. [row, input]"""
    return quantiles.of(inputs[:, :width]) if quantiles else inputs[:, :width]


def fit_committee(
    data: Trajectories,
    inputs: Array,
    weights: Array,
    additive: Additive,
    quantiles: Quantiles | None,
    parts: Parts,
    settings: CommitteeSettings,
    rng: np.random.Generator,
    device: str,
    diagnostics: Diagnostics,
) -> tuple[Committee, Array]:
    """The committee around `additive`, and its held-out probabilities [row, action]."""
    smooth = smoothed(inputs, additive.n_inputs, quantiles)
    networks, diagnostics.loops["networks"] = _fit_networks(
        replace(data, states=smooth), weights, parts, settings, rng, device
    )
    trees, by_trees = _fit_trees(
        replace(data, states=inputs), weights, settings.trees, rng, diagnostics
    )
    held_out = [
        log_softmax(parts.held_out(member.logits(smooth)).astype(float))
        for member in (additive, networks)
    ]
    held_out.append(by_trees)
    recurrent = None
    if settings.gru:
        recurrent, by_recurrent, diagnostics.loops["GRUs"] = _fit_grus(
            data, weights, parts, settings.gru, rng
        )
        held_out.append(by_recurrent)
    members = np.array(held_out)
    shares = shares_of(members, data.actions, weights, settings.pooling)
    committee = Committee(additive, networks, trees, shares, recurrent, quantiles, settings.pooling)
    return committee, pooled(members, shares, settings.pooling)


def _fit_grus(
    data: Trajectories,
    weights: Array,
    parts: Parts,
    settings: RecurrentSettings,
    rng: np.random.Generator,
) -> tuple[Recurrent, Array, Loop]:
    """On a large log, as many copies again also read the features' changes."""
    plain, held_out, loop = fit_recurrent(data, weights, parts, settings, rng)
    if data.n_rows < _ROWS_A_CHANGE * data.states.shape[1]:
        return plain, held_out, loop
    wide, by_wide, its_loop = fit_recurrent(data, weights, parts, settings, rng, changes=True)
    both = log_softmax((held_out + by_wide) / 2)
    return wide.joined_by(plain), both, Loop.longest([loop, its_loop])


def _fit_trees(
    data: Trajectories,
    weights: Array,
    settings: MemberTrees,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> tuple[list[Trees], Array]:
    """The copies, and their held-out log-probabilities [row, action]."""
    parts = Parts.deal(data, rng, N_PARTS if data.n_rows <= _MANY_ROWS else _FEW_COPIES)
    grow = fit_leafwise if _has_lightgbm(settings, diagnostics) else _fit_by_sklearn
    copies, loops, held_out = [], [], np.empty((data.n_rows, data.n_actions))
    # LightGBM's trees are kept small by their leaves, so they need no choice of depth.
    shallow = [replace(settings, depth=-(-settings.depth // 2))] if grow is _fit_by_sklearn else []
    choices = [*shallow, settings]
    for part in range(parts.count):
        held, seed = parts.of_row == part, rng.integers(2**63)
        shown = data.states, data.actions, data.n_actions, held
        fits = [grow(*shown, choice, np.random.default_rng(seed), weights) for choice in choices]
        # The first copy settles the depth. Shallow trees win unless deep ones are clearly better.
        losses = [min(loop.trace, default=0.0) for _, _, loop in fits]
        winner = -1 if losses[-1] < _CLEARLY * losses[0] else 0
        choices, (trees, logits, loop) = [choices[winner]], fits[winner]
        held_out[held] = log_softmax(logits)
        copies.append(trees)
        loops.append(loop)
    if shallow:
        diagnostics.chosen["trees.depth"] = choices[0].depth
    diagnostics.loops["trees"] = Loop.longest(loops)
    return copies, held_out


def _has_lightgbm(settings: MemberTrees, diagnostics: Diagnostics) -> bool:
    try:
        return settings.library == "lightgbm" and bool(library())
    except InputError as error:
        diagnostics.note(f"{error} Until then, scikit-learn grows the trees, more slowly.")
        return False


def _fit_by_sklearn(
    inputs: Array,
    actions: Array,
    n_actions: int,
    held_out: Array,
    settings: LeafwiseSettings,
    rng: np.random.Generator,
    weights: Array,
) -> tuple[Trees, Array, Loop]:
    trees, loop = fit_trees(
        inputs, actions, n_actions, held_out, settings, rng, weights, settings.leaves
    )
    return trees, trees.raw_scores(inputs[held_out]), loop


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
