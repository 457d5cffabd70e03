"""First responsibilities for EM-EDM.

Identical policies are a saddle of the mixture's likelihood, and networks leave it slowly. So the
symmetry is broken by a cheaper mixture, of linear departures from one policy, from several starts.
"""

import numpy as np

from halide_cli.policies.network import Networks, log_softmax
from halide_cli.trajectories import Array, Sequences, Trajectories

_STARTS = 4
_ITERATIONS = 40
_MAX_ROWS = 6000
_RIDGE = 10.0  # precision of the prior on a departure's coefficients


def first_responsibilities(
    data: Trajectories,
    single: Networks,
    segments: Sequences,
    segment_states: Array,
    usable: Array,
    n_strategies: int,
    rng: np.random.Generator,
) -> Array:
    """Responsibilities [segment, strategy] under the best linear mixture of the `usable` rows."""
    order = rng.permutation(np.flatnonzero(usable[segments.starts]))
    chosen = order[: 1 + np.searchsorted(np.cumsum(segments.lengths[order]), _MAX_ROWS)]
    rows, sample = segments.rows_of(chosen), Sequences(segments.lengths[chosen])
    inputs, base = _design(data.states[rows], single)
    taken = np.eye(data.n_actions, dtype=np.float32)[data.actions[rows]].T
    # Boehning's bound on the softmax's curvature gives a step that cannot overshoot.
    curvature = 0.5 * inputs.T.astype(float) @ inputs / n_strategies
    step = np.linalg.inv(curvature + _RIDGE * np.eye(len(curvature))).astype(np.float32)

    fits = []
    for start in range(_STARTS):
        # The first start trusts the high-level states; the others are random.
        groups = segment_states[chosen] if start == 0 else np.arange(len(chosen))
        shares = rng.dirichlet(np.full(n_strategies, 0.3), groups.max() + 1)[groups].T
        departures = np.zeros((n_strategies, data.n_actions, inputs.shape[1]), np.float32)
        log_policies = np.broadcast_to(base, (n_strategies, *base.shape))
        for _ in range(_ITERATIONS):
            row_shares = shares.astype(np.float32)[:, None, sample.owners]
            gradient = (row_shares * (taken - np.exp(log_policies))) @ inputs
            departures += (gradient - _RIDGE * departures) @ step
            log_policies = log_softmax(base + departures @ inputs.T, axis=1)
            evidence = np.add.reduceat((log_policies * taken).sum(axis=1), sample.starts, axis=1)
            shares = np.exp(log_softmax(evidence, axis=0))
        fit = np.logaddexp.reduce(evidence, axis=0).sum() - _RIDGE / 2 * np.sum(departures**2)
        fits.append((fit, departures))

    _, departures = max(fits, key=lambda pair: pair[0])
    inputs, base = _design(data.states, single)
    log_policies = log_softmax(base + departures @ inputs.T, axis=1)
    scores = log_policies[:, data.actions, np.arange(data.n_rows)].T
    return np.exp(log_softmax(np.add.reduceat(scores.astype(float), segments.starts)))


def _design(states: Array, single: Networks) -> tuple[Array, Array]:
    """The inputs [row, feature + 1] and the single policy's log-probabilities [action, row]."""
    # A large constant all but frees the intercept from the prior.
    inputs = np.column_stack([states, np.full(len(states), 3, np.float32)])
    return inputs, np.ascontiguousarray(single.log_probabilities(states)[:, 0].T)
