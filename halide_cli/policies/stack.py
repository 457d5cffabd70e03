"""Stacked ELU networks in torch, with closed-form gradients.

These networks are so small that autograd's bookkeeping costs more than their arithmetic.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import elu_

from halide_cli.policies.adamw import AdamW
from halide_cli.policies.network import Networks
from halide_cli.policies.settings import TrainingSettings


def log_density(logits: Tensor) -> Tensor:
    """EDM's s(x), up to its normaliser. [policy, action, row] -> [policy, row]

    It is the logits' component along the one unit vector that a softmax ignores. Their plain mean
    would learn more slowly the more actions there are.
    """
    return logits.sum(dim=1) / logits.shape[1] ** 0.5


def quickest_view(tensor: Tensor) -> Any:
    """On the CPU, NumPy's view: at these sizes its calls cost half of what torch's do."""
    return tensor.contiguous().numpy() if tensor.device.type == "cpu" else tensor


def _through_elu(gradient: Tensor, output: Tensor) -> Tensor:
    return torch.ops.aten.elu_backward.default(gradient, 1.0, 1.0, 1.0, True, output)


class Stack:
    """Trainable networks with AdamW and a moving average of their weights.

    Inputs have axes [policy, row, feature]. Logits have axes [policy, action, row], because a
    softmax over a short last axis is slow.
    """

    def __init__(
        self, start: Networks, settings: TrainingSettings, n_rows: int, device: torch.device
    ) -> None:
        arrays = [*start.weights, *start.biases]
        self._shapes = [array.shape for array in arrays]
        flat = torch.tensor(np.concatenate([array.ravel() for array in arrays])).to(device)
        gradient = torch.zeros_like(flat)
        self.weights, self.biases = self._layers(flat)
        self.weight_gradients, self.bias_gradients = self._layers(gradient)
        self._gradient = quickest_view(gradient)
        n_weights = sum(weight.size for weight in start.weights)
        self._optimiser = AdamW(quickest_view(flat), n_weights, settings, n_rows)

    def _layers(self, flat: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        parts = flat.split([int(np.prod(shape)) for shape in self._shapes])
        views = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return views[:3], views[3:]

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The two hidden layers, and the logits."""
        first = elu_(torch.baddbmm(self.biases[0], inputs, self.weights[0]))
        second = elu_(torch.baddbmm(self.biases[1], first, self.weights[1]))
        return first, second, torch.baddbmm(self.biases[2].mT, self.weights[2].mT, second.mT)

    def backward(self, inputs: Tensor, first: Tensor, second: Tensor, at_logits: Tensor) -> None:
        """Set the parameters' gradients from the loss's gradient at the logits."""
        at_second = _through_elu(torch.bmm(at_logits.mT, self.weights[2].mT), second)
        at_first = _through_elu(torch.bmm(at_second, self.weights[1].mT), first)
        upstream = at_first, at_second, at_logits.mT
        for layer, (below, above) in enumerate(zip((inputs, first, second), upstream, strict=True)):
            torch.bmm(below.mT, above, out=self.weight_gradients[layer])
            torch.sum(above, dim=1, keepdim=True, out=self.bias_gradients[layer])

    def step(self) -> None:
        self._optimiser.step(self._gradient)

    def averaged(self) -> Networks:
        average = torch.as_tensor(self._optimiser.average).to("cpu", copy=True)
        weights, biases = self._layers(average)
        return Networks([w.numpy() for w in weights], [b.numpy() for b in biases])
