"""Which gains count as shown, and how many students would show the others."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from halide_cli.stats import intervals
from halide_cli.trajectories import Array
from halide_cli.value.study import Estimate

BETTER, WORSE, UNCLEAR = "better", "worse", "unclear"
POWER = 0.8


def p_value(estimate: Estimate, bias: float = 0.0) -> float:
    """Two-sided, against any gain that a bias of this size could explain."""
    excess = max(abs(estimate.gain) - bias, 0.0)
    if estimate.error == 0:  # two policies that are the same
        return 1.0
    return intervals.p_value(excess / estimate.error, estimate.freedom)


def verdicts(gains: Sequence[float], p_values: Sequence[float]) -> list[str]:
    """By Holm's rule, any false verdict in a table has a chance of at most 5%. NaN is untested."""
    return [
        (BETTER if gain > 0 else WORSE) if shown else UNCLEAR
        for gain, shown in zip(gains, intervals.holm(p_values), strict=True)
    ]


def students_needed(departure: Array, steps: float, noise: float, gain: float, tests: int) -> int:
    """How many students, given uniformly random actions, would show `gain` 8 times in 10.

    `departure` [row, action] is the policy's chances less the log's. One such student's weights
    have the variance steps x actions x |departure|^2, and the outcome has `noise` unexplained.
    """
    variance = noise * steps * departure.shape[1] * (departure**2).sum(axis=1).mean()
    reach = intervals.critical_t(np.inf, tests) + ndtri(POWER)
    needed = max(variance * (reach / gain) ** 2, 100.0)
    unit = 10 ** (int(np.log10(needed)) - 1)  # two digits: the rest would be false precision
    return int(np.ceil(needed / unit) * unit)
