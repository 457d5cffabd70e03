"""Both passes against a sum over every path of hidden states and of redraws."""

from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_cli.stats.hmm import hmm_filter, hmm_smoother, in_step_order
from halide_cli.trajectories import Sequences


def enumerated(likelihoods, hazards, fresh):
    """Of one sequence: its likelihood, P(z_t | all y), and the same with a redraw at t."""
    n_states, length = likelihoods.shape
    total, posterior, redrawn = 0.0, np.zeros_like(fresh), np.zeros_like(fresh)
    steps = np.arange(length)
    for path in map(np.array, product(range(n_states), repeat=length)):
        for later in product([False, True], repeat=length - 1):
            anew = np.array([True, *later])
            chosen = np.where(anew, hazards, 1 - hazards)[1:].prod()
            moved = np.where(anew, fresh[path, steps], path == np.roll(path, 1)).prod()
            joint = chosen * moved * likelihoods[path, steps].prod()
            total += joint
            posterior[path, steps] += joint
            redrawn[path, steps] += joint * anew
    return total, posterior / total, redrawn / total


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.integers(1, 3), st.integers(0, 99))
def test_the_passes_agree_with_every_path(lengths, n_states, seed):
    rng, sequences = np.random.default_rng(seed), Sequences(np.array(lengths))
    likelihoods = rng.uniform(0.01, 1, (n_states, sequences.n_rows))
    hazards = rng.uniform(-0.2, 1.2, sequences.n_rows).clip(0, 1)
    fresh = rng.dirichlet(np.ones(n_states), sequences.n_rows).T
    order, edges = in_step_order(sequences)
    chain = likelihoods[:, order], hazards[order], fresh[:, order]
    filtered, smoothed = hmm_filter(*chain, edges), hmm_smoother(*chain, edges)
    for student in range(len(lengths)):
        places = np.flatnonzero(sequences.owners[order] == student)
        total, posterior, redrawn = enumerated(*(part[..., places] for part in chain))
        np.testing.assert_allclose(smoothed.evidence[places].prod(), total)
        np.testing.assert_allclose(smoothed.posterior[:, places], posterior, atol=1e-12)
        np.testing.assert_allclose(smoothed.redrawn[:, places], redrawn, atol=1e-12)
        for seen in range(1, len(places) + 1):
            total, posterior, _ = enumerated(*(part[..., places[:seen]] for part in chain))
            np.testing.assert_allclose(filtered.evidence[places[:seen]].prod(), total)
            np.testing.assert_allclose(filtered.posterior[:, places[seen - 1]], posterior[:, -1])


def test_a_long_sequence_does_not_underflow():
    likelihoods, fresh = np.full((2, 5000), 1e-3), np.full((2, 5000), 0.5)
    smoothed = hmm_smoother(likelihoods, np.full(5000, 0.1), fresh, list(range(5001)))
    np.testing.assert_allclose(smoothed.evidence, 1e-3)
    np.testing.assert_allclose(smoothed.posterior, 0.5)
