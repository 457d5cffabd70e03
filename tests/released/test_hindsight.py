"""Stored hierarchies keep their retrospective answers, which no stored predictions.csv holds."""

from pathlib import Path

import numpy as np
import pytest

from halide_cli.model.storage import load_model
from halide_cli.trajectories import Trajectories

KINDS = Path(__file__).resolve().parents[1] / "fixtures" / "format2" / "kinds"
# What `hindsight` gave when 45a4c43 ran it.
RELEASED = {
    "em_edm": -3359.2966,
    "halide": -3320.9452,
    "halide_assigned_state": -3113.4473,
    "themes0": -3333.4027,
    "themes0_unshrunk": -3382.499,
    "themes1": -3058.8953,
}


def hindsight(kind):
    """The retrospective log-likelihood of random students."""
    predictor = load_model(KINDS / kind / "model").predictor
    layers, rng = predictor.mixture.networks.weights, np.random.default_rng(0)
    n_features, n_actions = layers[0].shape[1], layers[-1].shape[2]
    states = rng.normal(0, 0.5, (3000, n_features)).astype(np.float32)
    if segmenter := predictor.segmenter:  # between the high-level states, where the cuts are open
        projection = segmenter.frame.projection
        means = segmenter.gaussians.means[:, : projection.axes.shape[1]]
        points = rng.dirichlet(np.ones(len(means)), 3000) @ means
        states = (projection.mean + points @ np.linalg.pinv(projection.axes)).astype(np.float32)
    actions, gaps = rng.integers(n_actions, size=3000), rng.exponential(size=3000)
    probabilities = predictor.retrospective(
        Trajectories(np.full(300, 10), states, actions, gaps, n_actions)
    )
    return np.log(probabilities[np.arange(3000), actions]).sum()


@pytest.mark.parametrize("kind", RELEASED)
def test_a_stored_hierarchy_sees_the_same_with_hindsight(kind):
    assert hindsight(kind) == pytest.approx(RELEASED[kind], abs=1e-3)
