"""MIL's game between a policy with intentions and a discriminator, played at logged states."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from halide_cli.policies.device import choose_device
from halide_cli.policies.network import Networks
from halide_cli.policies.settings import NetworkSettings
from halide_cli.policies.stack import Stack
from halide_cli.threads import one_torch_thread
from halide_cli.trajectories import Array, Trajectories


def mil_losses(policy_logits: Tensor, critic_logits: Tensor, actions: Tensor) -> dict[str, Tensor]:
    """The terms of the game, for logits [intention, action, row] and [action, row].

    Actions and intentions are few, so expectations over them are sums, and the mutual
    information is exact where InfoGAN needs a learned bound. The discriminator's logit is
    f(x, a) - log pi(a | x): it need not relearn the policy each time the policy moves.
    """
    log_policies = policy_logits.log_softmax(dim=1)
    log_marginal = log_policies.logsumexp(dim=0) - np.log(len(log_policies))
    marginal = log_marginal.exp()
    looks_real = critic_logits.log_softmax(dim=0) - log_marginal.detach()
    on_logged = softplus(-looks_real.gather(0, actions[None])).mean()
    on_generated = (marginal.detach() * softplus(looks_real)).sum(dim=0).mean()
    return {
        "discriminator": on_logged + on_generated,
        "imitation": -(marginal * looks_real.detach()).sum(dim=0).mean(),
        "information": (log_policies.exp() * (log_policies - log_marginal)).sum(dim=1).mean(),
    }


class MilTrainer:
    """The policy is one network with an output for each (intention, action)."""

    def __init__(
        self,
        data: Trajectories,
        n_intentions: int,
        information_weight: float,
        settings: NetworkSettings,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        self._data, self._settings, self._rng = data, settings, rng
        self._information_weight = information_weight
        policy, critic = (
            Networks.initial(data.states.shape[1], settings.hidden_units, n_outputs, rng)
            for n_outputs in (n_intentions * data.n_actions, data.n_actions)
        )
        # Equal intentions are a saddle of the information term.
        policy.biases[-1][:] = rng.normal(0, 0.5, policy.biases[-1].shape)
        work = 6 * settings.batch_size * sum(weight.size for weight in policy.weights)
        self._device = choose_device(device, work)
        self._players = [
            Stack(net, settings, data.n_rows, self._device) for net in (policy, critic)
        ]

    @one_torch_thread()
    def train(self, rows: Array, n_updates: int) -> Networks:
        """Update both players on minibatches of `rows`, and return the averaged policy."""
        for batch in self._rng.choice(rows, (n_updates, self._settings.batch_size)):
            inputs = torch.as_tensor(self._data.states[batch], device=self._device)[None]
            actions = torch.as_tensor(self._data.actions[batch], device=self._device).long()
            passes = [player.forward(inputs) for player in self._players]
            policy, critic = (logits.requires_grad_() for _, _, logits in passes)
            terms = mil_losses(policy.view(-1, *critic.shape[1:]), critic[0], actions)
            loss = terms["discriminator"] + terms["imitation"]
            loss = loss - self._information_weight * terms["information"]
            gradients = torch.autograd.grad(loss, [policy, critic])
            for player, (first, second, _), at_logits in zip(
                self._players, passes, gradients, strict=True
            ):
                player.backward(inputs, first, second, at_logits)
                player.step()
        return self._players[0].averaged()
