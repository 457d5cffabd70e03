"""Persistent Langevin chains on each policy's state density, exp(logsumexp f(x))."""

import numpy as np
import torch
from torch import Tensor

from halide_cli.policies.settings import LangevinSettings
from halide_cli.policies.stack import Stack


class Chains:
    """A buffer of chains, moved one block at a time. Axes are [policy, chain, feature]."""

    def __init__(
        self, settings: LangevinSettings, rng: np.random.Generator, device: torch.device
    ) -> None:
        self._settings = settings
        self._generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        self._blocks: dict[int, Tensor] = {}
        self._turn = 0

    def sample(self, stack: Stack, data: Tensor) -> Tensor:
        """Move the next block: x += step_size * grad s(x) + noise * N(0, I), `steps` times.

        Chains that are new or restart take their place from `data`, or from noise.
        """
        settings, generator = self._settings, self._generator
        fresh = data.clone()
        if settings.restart_from == "noise":
            fresh.uniform_(-1, 1, generator=generator)
        self._turn = (self._turn + 1) % max(1, settings.buffer // settings.chains)
        draws = torch.rand((*data.shape[:2], 1), generator=generator, device=data.device)
        states = torch.where(
            draws < settings.restart_rate, fresh, self._blocks.get(self._turn, fresh)
        )
        noise = torch.empty_like(states)
        for _ in range(settings.steps):
            first, second, logits = stack.forward(states)
            at_first, _ = stack.pull_back(first, second, logits.softmax(dim=1))
            states.baddbmm_(at_first, stack.weights[0].mT, alpha=settings.step_size)
            states.add_(noise.normal_(generator=generator), alpha=settings.noise)
        self._blocks[self._turn] = states
        return states
