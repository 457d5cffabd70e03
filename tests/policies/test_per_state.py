import numpy as np

from halide_cli.methods.base import load_method
from halide_cli.policies.network import Networks
from halide_cli.policies.per_state import train_shrunk, with_own_intercepts
from halide_cli.policies.stopping import EarlyStopping


def constant(values):
    """Networks whose every weight is the policy's value, with 2 inputs and 2 actions."""
    layer = np.ones((1, 2, 2), np.float32) * np.float32(values)[:, None, None]
    return Networks([layer] * 3, [layer[:, :1]] * 3)


def test_a_states_habits_count_for_more_as_its_rows_grow():
    labels = np.repeat([0, 1], [20, 2000])
    states, actions = np.zeros((2020, 2), np.float32), np.zeros(2020, int)
    own = with_own_intercepts(constant([0]), states, actions, np.eye(3)[labels], prior_count=50)
    odds = np.exp(own.logits(states[:1])[0] @ [1, -1])
    np.testing.assert_allclose(odds, [70 / 50, 2050 / 50, 1], rtol=1e-5)


def test_each_state_keeps_its_own_round_and_share_unless_the_evidence_is_pooled():
    def kept(pooling):
        rounds, best = iter(range(1, 100)), np.array([0, 0.25, 3])
        networks, loop = train_shrunk(
            constant([0, 0, 0]),
            lambda _: constant([next(rounds)] * 3),
            lambda tried: -100 * np.square(tried.biases[0][:, 0, 0] - best),
            1.0,
            pooling,
            EarlyStopping(load_method("themes0"), 100),
        )
        assert loop.converged
        return networks.weights[1][:, 0, 0].tolist()

    assert kept(0) == [0, 0.25, 3]
    assert kept(1) == [1, 1, 1]
