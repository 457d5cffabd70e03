import numpy as np
import pandas as pd

from halide_cli.rewards.smoothing import Smoother
from halide_cli.trajectories import Trajectories


def log(states):
    """From states [student, step, feature]."""
    n, length, width = states.shape
    rows = np.zeros(n * length, int)
    return Trajectories(np.full(n, length), states.reshape(-1, width).astype("f"), rows, rows, 2)


def test_only_a_rough_measure_of_something_lasting_gets_a_level():
    rng = np.random.default_rng(0)
    noise, trait = rng.normal(size=(4, 300, 8)), np.tile(rng.normal(size=(300, 1)), 8)
    rising = noise[2] + np.arange(8)  # the step foretells it, and the student's past does not
    features = [trait, noise[0], noise[1].cumsum(axis=1), trait + noise[3], rising, 0 * trait]
    data = log(np.stack(features, axis=2))
    smoother = Smoother.fit(data, 6, rng)
    assert smoother.columns.tolist() == [3]
    level = smoother.extended(data).states[:, 0]
    assert np.mean((level - trait.ravel()) ** 2) < 0.5


def test_a_level_is_the_mean_so_far_and_then_fades():
    values = np.random.default_rng(0).normal(size=9)
    levels = Smoother(np.array([0]), np.array([0.25])).extended(log(values[None, :, None])).states
    means = values[:4].cumsum() / np.arange(1, 5)
    faded = pd.Series([means[-1], *values[4:]]).ewm(alpha=0.25, adjust=False).mean()
    np.testing.assert_allclose(levels[:, 0], [*means[:-1], *faded], atol=1e-6)


def test_single_decisions_have_no_levels():
    rng = np.random.default_rng(0)
    data = log(rng.normal(size=(50, 1, 3)))
    assert Smoother.fit(data, 3, rng).extended(data) is data
