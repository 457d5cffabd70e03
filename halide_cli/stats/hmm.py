"""The forward and backward passes of a hidden Markov chain whose state is kept or drawn anew.

    P(z_t = k | z_{t-1} = j) = (1 - hazard_t) [k = j] + hazard_t fresh_t(k)

so a step costs one operation for each hidden state, and no transition matrix is formed. Many
sequences are passed at once. Their rows stand in order of step (`in_step_order`) and on the last
axis, so that each step is one slice.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from halide_cli.trajectories import Array, Sequences


@dataclass(frozen=True, eq=False)
class Filtered:
    posterior: Array  # [hidden state, row] P(z_t | y up to t)
    evidence: Array  # [row] P(y_t | y before t), whose product is the likelihood


@dataclass(frozen=True, eq=False)
class Smoothed:
    posterior: Array  # [hidden state, row] P(z_t | all y)
    redrawn: Array  # [hidden state, row] P(z_t, and it was drawn anew at t | all y)
    evidence: Array  # [row] as in Filtered


def in_step_order(sequences: Sequences) -> tuple[Array, list[int]]:
    """The rows of step 0, of step 1 and so on; and where each step begins, then the end.

    The sequences that reach a step lead the step before it, in the same order.

    >>> in_step_order(Sequences(np.array([1, 3])))
    (array([1, 0, 2, 3]), [0, 2, 3, 4])
    """
    steps = list(sequences.by_step())
    return np.concatenate(steps), [0, *np.cumsum([len(rows) for rows in steps]).tolist()]


def hmm_filter(likelihoods: Array, hazards: Array, fresh: Array, edges: list[int]) -> Filtered:
    """The scaled forward pass. A sequence's first state is drawn from `fresh`, whatever its hazard.

    `likelihoods` P(y_t | z_t) and `fresh` are [hidden state, row], and `hazards` is [row].

    >>> likelihoods, even = np.array([[0.9, 0.9], [0.1, 0.1]]), np.full((2, 2), 0.5)
    >>> hmm_filter(likelihoods, np.zeros(2), even, edges=[0, 1, 2]).evidence
    array([0.5 , 0.82])
    """
    return _forward(*_kept_and_drawn(likelihoods, hazards, fresh, edges), edges)


def hmm_smoother(likelihoods: Array, hazards: Array, fresh: Array, edges: list[int]) -> Smoothed:
    """The forward pass, then the backward one. The arguments are those of `hmm_filter`.

    >>> likelihoods, even = np.array([[0.5, 0.9], [0.5, 0.1]]), np.full((2, 2), 0.5)
    >>> hmm_smoother(likelihoods, np.zeros(2), even, edges=[0, 1, 2]).posterior
    array([[0.9, 0.9],
           [0.1, 0.1]])
    """
    kept, drawn = _kept_and_drawn(likelihoods, hazards, fresh, edges)
    filtered = _forward(kept, drawn, edges)
    kept /= filtered.evidence
    drawn /= filtered.evidence
    backward = np.ones_like(kept)  # P(y after t | z_t) / P(y after t | y up to t)
    for step in range(len(edges) - 2, 0, -1):
        earlier, start, stop = edges[step - 1 : step + 2]
        ahead = backward[:, start:stop]
        anew = (drawn[:, start:stop] * ahead).sum(axis=0)
        backward[:, earlier : earlier + stop - start] = kept[:, start:stop] * ahead + anew
    return Smoothed(filtered.posterior * backward, drawn * backward, filtered.evidence)


def _kept_and_drawn(
    likelihoods: Array, hazards: Array, fresh: Array, edges: list[int]
) -> tuple[Array, Array]:
    """The chance of keeping z_t and emitting y_t, and of drawing z_t and emitting it."""
    hazards = np.where(np.arange(edges[-1]) < edges[1], 1.0, hazards)
    return (1 - hazards) * likelihoods, hazards * fresh * likelihoods


def _forward(kept: Array, drawn: Array, edges: list[int]) -> Filtered:
    posterior, evidence = np.empty_like(kept), np.empty(edges[-1])
    belief = np.zeros((len(kept), edges[1]))
    for start, stop in pairwise(edges):
        joint = belief[:, : stop - start] * kept[:, start:stop] + drawn[:, start:stop]
        evidence[start:stop] = total = joint.sum(axis=0)
        posterior[:, start:stop] = belief = joint / total
    return Filtered(posterior, evidence)
