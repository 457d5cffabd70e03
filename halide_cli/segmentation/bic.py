"""The Bayesian information criterion of a TICC fit."""

import numpy as np
from scipy.special import xlogy

from halide_cli.segmentation.ticc import Ticc
from halide_cli.trajectories import Sequences


def bic(ticc: Ticc, sequences: Sequences) -> float:
    """-2 log-likelihood + free parameters * log(rows). Lower is better.

    The likelihood is that of each state given the rest of its window, times that of the labels
    as a Markov chain. It counts every state once whatever the window, so windows can be compared.
    """
    windows, gaussians, labels = ticc.windows, ticc.gaussians, ticc.labels
    size, n_clusters = windows.size, len(gaussians.means)
    costs = gaussians.costs(windows) - gaussians.context_costs(windows)

    moves = np.zeros((n_clusters + 1, n_clusters))  # the last row counts first states
    np.add.at(moves, (np.where(sequences.steps > 0, np.roll(labels, 1), -1), labels), 1)
    chain = xlogy(moves, moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)).sum()
    log_likelihood = chain - costs[np.arange(len(labels)), labels].sum()

    # A block-Toeplitz matrix is fixed by the upper triangle of its first block row.
    tied = np.count_nonzero(np.triu(gaussians.precisions[:, :size]))
    n_parameters = gaussians.means.size + tied + (n_clusters + 1) * (n_clusters - 1)
    return float(-2 * log_likelihood + n_parameters * np.log(len(labels)))
