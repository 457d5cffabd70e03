from types import SimpleNamespace

import numpy as np
import pytest
import torch

from halide_cli.policies.adamw import AdamW


@pytest.mark.parametrize("as_vector", [np.array, torch.tensor])
@pytest.mark.parametrize("beta2", [0.99, 0.999])
def test_updates_equal_torchs_on_arrays_and_on_tensors(as_vector, beta2):
    start, *gradients = np.random.default_rng(0).normal(size=(30, 7))
    settings = SimpleNamespace(learning_rate=0.01, weight_decay=50.0, averaging=0.5)
    ours = as_vector(start)
    optimiser = AdamW(ours, 5, settings, n_rows=100, beta2=beta2)
    weights, biases = torch.tensor(start[:5]), torch.tensor(start[5:])
    groups = [{"params": [weights], "weight_decay": 0.5}, {"params": [biases], "weight_decay": 0}]
    peer = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, beta2))
    path = []
    for gradient in gradients:
        optimiser.step(as_vector(gradient))
        weights.grad, biases.grad = torch.tensor(gradient).split([5, 2])
        peer.step()
        path.append(torch.cat([weights, biases]).numpy())
    np.testing.assert_allclose(ours, path[-1], atol=1e-12)
    halving = 0.5 ** np.arange(len(path), 0, -1)
    np.testing.assert_allclose(optimiser.average, halving @ path, atol=1e-6)
