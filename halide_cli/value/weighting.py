"""Weighted importance sampling: the outcomes of the students who happened to follow a policy."""

import numpy as np

from halide_cli.stats.intervals import effective_size, freedom_of
from halide_cli.trajectories import Array
from halide_cli.value.study import Estimate, Study

_LARGEST_LOG = 150.0  # so that a weight's square is still a number


def running_weights(study: Study, ratios: Array) -> Array:
    """W_t = rho_1 ... rho_t, from ratios [row]. [row]"""
    possible = study.so_far(ratios == 0) == 0
    logs = study.so_far(np.log(np.where(ratios > 0, ratios, 1.0)))
    return possible * np.exp(np.minimum(logs, _LARGEST_LOG))


def weighted_sampling(study: Study, ratios: Array) -> Estimate | None:
    """gain = sum W Y / sum W - mean Y. None where no student followed the policy to the end."""
    weights = running_weights(study, ratios)[study.last]
    if not weights.any():
        return None
    shares, outcomes = weights / weights.sum(), study.outcomes
    value, mean = shares @ outcomes, outcomes.mean()
    influence = shares * (outcomes - value) - (outcomes - mean) / study.n_students
    return Estimate(float(value - mean), influence, effective_size(weights), freedom_of(weights))
