"""Weighted EDM updates for all policies at once (HALIDE Eqs. 3 and 5).

EDM reads one network as a joint model, p(x, a) proportional to exp f(x, a). Here

    f(x, a) = log pi(a | x) + s(x),  with pi the outputs' softmax and s their `log_density`,

so EDM's log density of a state, logsumexp f(x), is s(x). With the outputs themselves as f, it would
grow with the policy's confidence. The chains would then climb to wherever the policy is sure, and
the energy term would flatten it there.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from halide_cli.policies.device import choose_device
from halide_cli.policies.langevin import Chains
from halide_cli.policies.network import Networks
from halide_cli.policies.settings import PolicySettings, TrainingSettings
from halide_cli.policies.stack import Stack, log_density
from halide_cli.threads import one_torch_thread
from halide_cli.trajectories import Array


def edm_loss(logits: Tensor, actions: Tensor, energy_weight: float) -> Tensor:
    """Eq. 5 on a minibatch whose rows were drawn in proportion to u * w. [policy]

    `logits` is [policy, action, row], the data rows and then any states that the chains sampled.
    `actions` is [policy, data row].

    Training follows this loss through `edm_gradient` and `Stack.backward`, as autograd is slower.
    tests/policies/test_edm.py holds the trainer's updates to autograd's of this function.

    >>> logits = torch.tensor([[[0.0, 0.5]] * 4])  # four even actions; s is 0, and 1 at the sample
    >>> edm_loss(logits, torch.tensor([[0]]), energy_weight=1.0)  # log 4 + 1 + 1
    tensor([3.3863])
    """
    n_data = actions.shape[1]
    cloning = cross_entropy(logits[..., :n_data], actions, reduction="none").mean(dim=1)
    density = log_density(logits)
    occupancy = density[:, n_data:].mean(dim=1) - density[:, :n_data].mean(dim=1)
    stabiliser = occupancy**2  # gives the loss a lower bound
    return cloning + energy_weight * (occupancy + stabiliser) if energy_weight else cloning


def edm_gradient(logits: Tensor, actions: Tensor, energy_weight: float) -> Tensor:
    """The gradient of `edm_loss` at the logits, in closed form. [policy, action, row]"""
    n_data = actions.shape[1]
    gradient = logits.softmax(dim=1)
    on_data, on_samples = gradient[..., :n_data], gradient[..., n_data:]
    if energy_weight:
        density = log_density(logits)[:, None]
        occupancy = density[..., n_data:].mean(2, True) - density[..., :n_data].mean(2, True)
        slope = energy_weight * (1 + 2 * occupancy) / logits.shape[1] ** 0.5  # for every action
        on_samples.copy_(slope / on_samples.shape[2])
        on_data.sub_(slope)
    on_data.scatter_add_(1, actions[:, None], torch.full_like(on_data[:, :1], -1.0))
    on_data.div_(n_data)
    return gradient


def _with_energy(settings: TrainingSettings) -> PolicySettings | None:
    return settings if isinstance(settings, PolicySettings) and settings.energy_weight else None


def work_per_update(networks: Networks, settings: TrainingSettings) -> int:
    """Roughly the multiply-adds of one update: a forward pass counts 1, and a backward pass 2."""
    passes = 3 * settings.batch_size
    if energy := _with_energy(settings):
        passes += energy.langevin.chains * (3 + 2 * energy.langevin.steps)
    return passes * sum(weights.size for weights in networks.weights)


class EdmTrainer:
    """Trains a copy of `start` on rows drawn in proportion to each policy's row weights.

    Settings without an energy term leave cross-entropy alone.
    """

    def __init__(
        self,
        start: Networks,
        states: Array,
        actions: Array,
        settings: TrainingSettings,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        energy = _with_energy(settings)
        self._energy_weight = energy.energy_weight if energy else 0.0
        self._n_chains = energy.langevin.chains if energy else 0
        self._device = choose_device(device, work_per_update(start, settings))
        self._batch_size = settings.batch_size
        self._states = torch.as_tensor(states, device=self._device)
        self._actions = torch.as_tensor(actions, dtype=torch.int64, device=self._device)
        # Separate streams: the minibatches do not depend on whether chains run.
        self._batch_rng, self._chain_rng = rng.spawn(2)
        self.stack = Stack(start, settings, len(states), self._device)
        self._chains = Chains(energy.langevin, self._chain_rng, self._device) if energy else None

    @one_torch_thread()
    @torch.inference_mode()
    def train(self, row_weights: Array, n_updates: int) -> Networks:
        """Update, and return the averaged networks. `row_weights` is c = u * w: [row, policy]."""
        n_data = self._batch_size
        cumulative = np.cumsum(row_weights.T, axis=1)
        draws = np.concatenate(
            [
                self._batch_rng.random((len(cumulative), n_updates, n_data)),
                self._chain_rng.random((len(cumulative), n_updates, self._n_chains)),
            ],
            axis=2,
        )
        drawn = [
            np.searchsorted(c, (1 - d) * c[-1]) for c, d in zip(cumulative, draws, strict=True)
        ]
        batches = torch.as_tensor(np.stack(drawn, axis=1), device=self._device)
        for rows, actions in zip(batches, self._actions[batches[..., :n_data]], strict=True):
            inputs = self._states.index_select(0, rows.ravel()).view(*rows.shape, -1)
            if self._chains:
                inputs[:, n_data:] = self._chains.sample(self.stack, inputs[:, n_data:])
            first, second, logits = self.stack.forward(inputs)
            at_logits = edm_gradient(logits, actions, self._energy_weight)
            self.stack.backward(inputs, first, second, at_logits)
            self.stack.step()
        return self.stack.averaged()
