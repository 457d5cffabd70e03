"""MIL against planted intentions and exact sums."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy

from halide_cli.methods.mil import filtered_losses
from halide_cli.policies.adversarial import mil_losses
from halide_cli.simulation.cohort import draw
from halide_cli.trajectories import Sequences
from scripts.simulators.planted import auc, causal_auc, fit, runs, split, trajectories


def test_mils_filter_equals_a_sum_over_all_paths_of_intentions():
    likelihoods = np.random.default_rng(0).uniform(0.05, 1, size=(5, 2))
    move = 0.7 * np.eye(2) + 0.15
    total = 0.0
    for rows in (likelihoods[:1], likelihoods[1:]):
        paths = map(np.array, np.ndindex(*[2] * len(rows)))
        total -= np.log(
            sum(0.5 * move[p[:-1], p[1:]].prod() * rows[range(len(p)), p].prod() for p in paths)
        )
    losses = filtered_losses(likelihoods, Sequences(np.array([1, 4])), np.array([0.7]))
    assert losses == pytest.approx([total / 5])


def test_mils_terms_at_known_points():
    logits = torch.tensor(np.random.default_rng(0).normal(size=(3, 4, 1)))
    policies = softmax(logits[..., 0].numpy(), axis=1)
    fooled = torch.tensor(np.log(policies.mean(axis=0)))[:, None]
    terms = mil_losses(logits, fooled, torch.tensor([2]))
    information = entropy(policies.mean(axis=0)) - entropy(policies, axis=1).mean()
    assert terms["information"].item() == pytest.approx(information)
    assert terms["discriminator"].item() == pytest.approx(2 * np.log(2))


def test_mil_discovers_intentions_that_no_state_shows():
    rng = np.random.default_rng(0)
    intentions = runs(rng, 80, 20, 3, 20, 20)
    actions = draw(softmax(3 * np.eye(3)[intentions], axis=1), rng)
    training, test = split(trajectories(rng, rng.normal(size=(1600, 3)), actions, 20))
    predictor, diagnostics = fit("mil", training, {"max_updates": 400})
    assert diagnostics.chosen["persistence"] > 0.8
    causal = causal_auc(predictor, test)
    assert causal > 0.85
    assert auc(test, predictor.retrospective(test)) > causal - 0.02
