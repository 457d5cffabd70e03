"""`quality.credit=decision`: Eq. 1's z from what each decision added to the grade."""

import numpy as np

from halide_cli.data.history import Tracker
from halide_cli.diagnostics import Diagnostics
from halide_cli.methods.base import FitContext, load_method
from halide_cli.methods.gain import HalideGain
from halide_cli.trajectories import Array, Demonstrations


def decision_quality(
    shown: Demonstrations,
    history: Tracker | None,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> Array:
    """z = E[A] / sqrt(mean E[A^2]), for the advantage A of each action taken. [row]

    The divisor holds the posterior variance, so a log that says little gives nearly equal weights.
    """
    method = load_method("halide_gain")
    assert isinstance(method, HalideGain)
    policy, shown, usual = method.estimate(shown, FitContext(rng, history=history))
    advantage, data = policy.advantage, shown.trajectories
    taken = np.arange(data.n_rows), data.actions
    mean, deviation = (values[taken] for values in advantage.of(data.states, data.steps, usual))
    diagnostics.note(
        "Each decision is weighted by its estimated advantage (quality.credit=decision)."
    )
    if advantage.evidence <= 1:
        diagnostics.note(
            "The log gives too little evidence that any action teaches more, so those weights "
            "are mostly noise."
        )
    return mean / max(np.sqrt(np.mean(mean**2 + deviation**2)), 1e-300)
