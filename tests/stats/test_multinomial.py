import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from halide_cli.policies.regression import l2_penalty
from halide_cli.stats.multinomial import multinomial


@pytest.mark.parametrize("n_options", [3, 25])
def test_it_finds_what_scikit_learn_does(n_options):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2000, 6)) @ rng.normal(size=(6, 6)) / 2
    logits = inputs @ rng.normal(size=(6, n_options)) / 2 + rng.normal(size=n_options)
    options = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    peer = LogisticRegression(**l2_penalty(1 / 3), tol=1e-8, max_iter=1000).fit(inputs, options)
    columns, taken = np.c_[np.ones(2000), inputs], np.eye(n_options)[options]
    weights = multinomial(columns, taken, np.r_[1e-6, [3] * 6], np.zeros((n_options, 7)))
    found = softmax(columns @ weights.T, axis=1)
    np.testing.assert_allclose(found[:, peer.classes_], peer.predict_proba(inputs), atol=0.005)
