"""Persistent Langevin chains on each policy's state density, exp s(x)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from halide_cli.policies.settings import LangevinSettings
from halide_cli.policies.stack import Stack, log_density, quickest_view


class Chains:
    """A buffer of chains, moved one block at a time. Axes are [policy, chain, feature]."""

    def __init__(
        self, settings: LangevinSettings, rng: np.random.Generator, device: torch.device
    ) -> None:
        self._settings, self._device = settings, device
        self._generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        self._blocks: dict[int, Tensor] = {}
        self._turn = 0

    def sample(self, stack: Stack, data: Tensor) -> Tensor:
        """Move the next block: x += step_size * grad s(x) + noise * N(0, I), `steps` times.

        Chains that are new or restart take their place from `data`, or from noise.
        """
        settings, generator = self._settings, self._generator
        fresh = data
        if settings.restart_from == "noise":
            fresh = torch.empty_like(data).uniform_(-1, 1, generator=generator)
        self._turn = (self._turn + 1) % max(1, settings.buffer // settings.chains)
        states = self._blocks.get(self._turn, fresh)
        draws = torch.rand((*data.shape[:2], 1), generator=generator, device=data.device)
        states = torch.lerp(states, fresh, (draws < settings.restart_rate).float())

        weights = stack.weights[0]
        start = torch.baddbmm(stack.biases[0], states, weights)
        n_features, n_units = weights.shape[1:]
        # Each policy learns from its own chains alone, so all policies can use the same noise.
        noise = self._normal((settings.steps, data.shape[1], min(n_features, n_units)))
        if n_features <= n_units:
            states += _walk(stack, start, weights, settings.step_size, noise)
        else:
            # The gradient lies in the span of the first layer's weights, so the walk is taken
            # there. Across that span only the noise acts, and its sum is one Gaussian draw.
            basis, reduced = _orthonormal(weights)
            along = _walk(stack, start, reduced, settings.step_size, noise)
            across = self._normal(data.shape[1:], n_summed=settings.steps).expand_as(states)
            along.baddbmm_(across, basis, alpha=-1)
            states += across.baddbmm(along, basis.mT)
        self._blocks[self._turn] = states
        return states

    def _normal(self, shape: tuple[int, ...], n_summed: int = 1) -> Tensor:
        """The sum of `n_summed` draws of noise * N(0, I)."""
        spread = self._settings.noise * n_summed**0.5
        return torch.empty(shape, device=self._device).normal_(0, spread, generator=self._generator)


def _orthonormal(weights: Tensor) -> tuple[Tensor, Tensor]:
    """W = Q R, through a Cholesky factor. W and Q are [policy, feature, unit]."""
    gram = weights.mT @ weights
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += 1e-5 * diagonal.amax(dim=1, keepdim=True) + 1e-12  # W may lack full rank
    upper = torch.linalg.cholesky_ex(gram).L.mT
    return torch.linalg.solve_triangular(upper, weights, upper=True, left=False), upper


def _walk(
    stack: Stack, start: Tensor, first_weights: Tensor, step_size: float, noise: Tensor
) -> Tensor:
    """How far the chains move [policy, chain, input], from first pre-activations `start`.

    `noise` is [step, chain, input].
    """
    xp: Any = np if start.device.type == "cpu" else torch
    origin, into_first, into_second = map(quickest_view, (start, first_weights, stack.weights[1]))
    # Expanded once, because NumPy is slow to broadcast along short rows.
    second_bias = quickest_view(stack.biases[1].expand_as(start))
    into_density = log_density(stack.weights[2].mT)[..., None]  # s is linear: [policy, unit, 1]
    from_second = quickest_view(into_density * stack.weights[1].mT)
    from_first = quickest_view(step_size * first_weights.mT)
    zeros, hidden = xp.zeros_like(origin), origin + 0

    def elu_slope(inputs: Any) -> Any:
        slope = xp.minimum(inputs, zeros)
        return xp.exp(slope, out=slope)

    moved = None
    for kick in quickest_view(noise):
        if moved is not None:
            xp.matmul(moved, into_first, out=hidden)
            hidden += origin
        first_slope = elu_slope(hidden)
        xp.maximum(hidden, first_slope - 1, out=hidden)  # ELU
        second = hidden @ into_second
        second += second_bias
        first_slope *= xp.matmul(elu_slope(second), from_second, out=second)
        step = first_slope @ from_first
        step += kick
        moved = step if moved is None else xp.add(moved, step, out=moved)
    return torch.as_tensor(moved)
