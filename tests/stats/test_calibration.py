import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from halide_cli.stats.calibration import Calibration


def test_curves_are_scikit_learns_and_parts_add_up_to_the_whole():
    rng = np.random.default_rng(0)
    second = rng.random(4000)
    probabilities, actions = np.c_[1 - second, second], (rng.random(4000) < second**2).astype(int)
    whole = Calibration.of(actions, probabilities)
    for action in (0, 1):
        expected = calibration_curve(actions == action, probabilities[:, action], n_bins=10)
        np.testing.assert_allclose(whole.curve(action)[::-1], expected)
        assert whole.error(action) == pytest.approx(1 / 6, abs=0.02)
    parts = [Calibration.of(actions[rows], probabilities[rows]) for rows in np.s_[:99, 99:]]
    np.testing.assert_allclose(np.sum(parts, axis=0), whole)
