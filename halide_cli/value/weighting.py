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


def followers(study: Study, policy: Array, modelled: Array, ratios: Array) -> float:
    """How many students, in effect, followed the policy [row, action] all the way: n / E[W^2].

    The weights that occurred flatter it, since the heaviest are seldom drawn and short trajectories
    are followed most often. So it is also worked out from the `modelled` propensities.
    """
    second_moments = (policy**2 / np.maximum(modelled, 1e-300)).sum(axis=1)
    expected = study.n_students / running_weights(study, second_moments)[study.last].mean()
    return min(float(expected), effective_size(running_weights(study, ratios)[study.last]))


def weighted_sampling(study: Study, ratios: Array) -> Estimate:
    """gain = sum W Y / sum W - mean Y. Some student must have followed the policy to the end."""
    weights = running_weights(study, ratios)[study.last]
    shares, outcomes = weights / weights.sum(), study.outcomes
    value, mean = shares @ outcomes, outcomes.mean()
    influence = shares * (outcomes - value) - (outcomes - mean) / study.n_students
    freedom = freedom_of(study.by_cluster(weights**2))
    return Estimate(
        float(value - mean), study.by_cluster(influence), effective_size(weights), freedom
    )
