"""Starts for EM-EDM.

Identical policies are a saddle of the mixture's likelihood, and networks leave it slowly. So the
symmetry is broken by cheaper mixtures: one for strategies that respond differently to the state,
and one for strategies that favour different actions.
"""

import numpy as np

from halide_cli.policies.network import Networks, log_softmax
from halide_cli.trajectories import Array, Sequences, Trajectories

_STARTS = 4
_ITERATIONS = 40
_MAX_ROWS = 6000
_RIDGE = 10.0  # precision of the prior on a departure's coefficients


def start_from_responses(
    data: Trajectories,
    single: Networks,
    segments: Sequences,
    segment_states: Array,
    usable: Array,
    n_strategies: int,
    rng: np.random.Generator,
) -> tuple[Networks, Array]:
    """Networks and responsibilities [segment, strategy] from a mixture of linear departures."""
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
    shares = np.exp(log_softmax(np.add.reduceat(scores.astype(float), segments.starts)))
    return single.take(np.zeros(n_strategies, int)), shares


def start_from_habits(
    data: Trajectories,
    single: Networks,
    segments: Sequences,
    usable: Array,
    n_strategies: int,
    rng: np.random.Generator,
) -> tuple[Networks, Array]:
    """Networks and responsibilities [segment, strategy] from a mixture of action frequencies.

    Where features record past actions, the single policy has absorbed the habits. So only its
    hidden layers are kept.
    """
    counts = np.add.reduceat(np.eye(data.n_actions)[data.actions], segments.starts)
    sample = counts[rng.permutation(np.flatnonzero(usable[segments.starts]))[:_MAX_ROWS]].T
    shares = rng.dirichlet(np.ones(n_strategies), (_STARTS, sample.shape[1])).mT
    for _ in range(_ITERATIONS):  # axes are [start, strategy, action or segment]
        log_mixes = log_softmax(np.log(shares @ sample.T + 1))
        log_priors = np.log(shares.mean(axis=2, keepdims=True) + 1e-9)
        evidence = log_mixes @ sample + log_priors
        shares = np.exp(log_softmax(evidence, axis=1))
    best = np.logaddexp.reduce(evidence, axis=1).sum(axis=1).argmax()
    networks = single.take(np.zeros(n_strategies, int))
    networks.weights[-1][:], networks.biases[-1][:, 0] = 0, log_mixes[best]
    return networks, np.exp(log_softmax(counts @ log_mixes[best].T + log_priors[best].T))


def _design(states: Array, single: Networks) -> tuple[Array, Array]:
    """The inputs [row, feature + 1] and the single policy's log-probabilities [action, row]."""
    # A large constant all but frees the intercept from the prior.
    inputs = np.column_stack([states, np.full(len(states), 3, np.float32)])
    return inputs, np.ascontiguousarray(single.log_probabilities(states)[:, 0].T)
