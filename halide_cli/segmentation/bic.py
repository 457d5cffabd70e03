"""The Bayesian information criterion for Q and omega."""

import numpy as np
from scipy.special import xlogy

from halide_cli.segmentation.ticc import Ticc
from halide_cli.trajectories import Array, Sequences


def bic(start: Ticc, n_asked: int, sequences: Sequences, switch_costs: Array) -> float:
    """-2 log-likelihood + free parameters * log(rows). Lower is better.

    Eq. 2's likelihood cannot be compared across the grid: it counts each state omega times, and
    rewards a spare high-level state for catching the windows that straddle a cut. So the labels are
    refitted to the likelihood of each state given the rest of its window, which does neither.
    They count as a Markov chain.
    """
    ticc = Ticc(start.windows, start.labels, start.settings, conditional=True)
    ticc.run(switch_costs, ticc.settings.max_rounds, sparse=False)
    labels, n_states = ticc.labels, len(ticc.gaussians.means)
    moves = np.zeros((n_states + 1, n_states))  # the last row counts first states
    np.add.at(moves, (np.where(sequences.steps > 0, np.roll(labels, 1), -1), labels), 1)
    chain = xlogy(moves, moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)).sum()
    log_likelihood = chain - ticc.costs()[np.arange(len(labels)), labels].sum()

    size, window = ticc.windows.size, ticc.windows.window
    toeplitz_entries = size * (size + 1) // 2 + (window - 1) * size**2
    # Dropped high-level states are paid for too, so the smaller Q wins where both end alike.
    n_parameters = n_asked * (size + toeplitz_entries) + n_asked**2 - 1
    return float(-2 * log_likelihood + n_parameters * np.log(len(labels)))
