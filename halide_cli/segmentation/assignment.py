"""Eq. 2's consistency term, and the assignment that minimises cost plus switches."""

import math

import numpy as np

from halide_cli.trajectories import Array


def time_decay(gaps: Array, time_scale: float) -> Array:
    """1 / log(e + dT / tau): a long pause makes a switch cheap. [row]

    >>> time_decay(np.array([0.0, 1.0, 100.0]), time_scale=1.0).round(2)
    array([1.  , 0.76, 0.22])
    """
    return 1 / np.log(np.e + gaps / time_scale)


def reward_factor(rewards: Array, width: float) -> Array:
    """exp(-(r_t - r_{t-1})^2 / (2 sigma^2)): so does a jump in reward. [row]

    Of rewards [row, high-level state], the mean squared jump counts.

    >>> reward_factor(np.array([[0.0], [0.0], [1.0]]), width=0.5).round(2)
    array([1.  , 1.  , 0.14])
    """
    jumps = np.diff(rewards, axis=0, prepend=rewards[:1]).reshape(len(rewards), -1)
    return np.exp(-0.5 * np.square(jumps / width).mean(axis=1))


def viterbi(costs: Array, switch_costs: Array) -> Array:
    """The labels [row] that minimise costs [row, label] plus switch_costs [row] at each change.

    A switch cost of 0 at each student's first row keeps students apart. The rows are cut into
    about sqrt(rows) blocks that are all stepped together, so one long series is as quick as many
    short ones, and the result is still exact.

    >>> costs = np.array([[0, 3], [1, 0], [0, 3], [3, 0], [3, 0]])
    >>> viterbi(costs, switch_costs=np.array([0, 2, 2, 2, 2]))
    array([0, 0, 0, 1, 1])
    """
    n_rows, n_states = costs.shape
    length = math.isqrt(n_rows - 1) + 1
    padding = -n_rows % length
    costs = np.pad(costs, [(0, padding), (0, 0)]).reshape(-1, length, n_states)
    costs = np.ascontiguousarray(costs.transpose(1, 2, 0))  # [step, label, block]
    switches = np.pad(switch_costs, (0, padding)).reshape(-1, length).T.copy()  # [step, block]
    n_blocks = costs.shape[2]

    # The cheapest way through each block: [label at its end, label before it, block].
    through = np.where(np.eye(n_states), 0.0, np.inf)[..., None].repeat(n_blocks, axis=2)
    for cost, switch in zip(costs, switches, strict=True):
        np.minimum(through, through.min(axis=0) + switch, out=through)
        through += cost[:, None]
    totals = np.zeros((n_states, n_blocks))
    for block in range(1, n_blocks):
        entering = (through[..., block - 1] + totals[:, block - 1]).min(axis=1)
        totals[:, block] = entering - entering.min()

    # With each block's entry costs known, the usual forward pass and its back-pointers.
    labels = np.arange(n_states, dtype=np.int16)[:, None]
    pointers = np.empty(costs.shape, np.int16)
    for step, (cost, switch) in enumerate(zip(costs, switches, strict=True)):
        switching = totals.min(axis=0) + switch
        pointers[step] = np.where(totals <= switching, labels, totals.argmin(axis=0))
        totals = np.minimum(totals, switching) + cost

    # Walk back from every possible end of each block, then chain the blocks.
    paths = np.empty_like(pointers)
    blocks, at = np.arange(n_blocks), labels.repeat(n_blocks, axis=1)
    for step in reversed(range(length)):
        paths[step] = at
        at = pointers[step][at, blocks]
    ends = np.full(n_blocks, totals[:, -1].argmin())
    for block in reversed(range(1, n_blocks)):
        ends[block - 1] = at[ends[block], block]
    return paths[:, ends, blocks].T.ravel()[:n_rows].astype(np.int64)
