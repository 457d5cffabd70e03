"""True values: what each policy teaches fresh simulated students who share their luck."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from halide_cli.errors import InputError
from halide_cli.model.fitted import Model
from halide_cli.simulation import outcomes
from halide_cli.simulation.catalogue import SOURCES, fresh_cohort
from halide_cli.simulation.following import Following, misfit
from halide_cli.stats.intervals import mean_margin
from halide_cli.trajectories import Array

_ROUNDING = 1e-12  # in NLG: a smaller difference between two policies is none


@dataclass(frozen=True, eq=False)
class Trial:
    # One row for each policy: policy, value, gain, low, high, effective_students, verdict, and
    # headroom_share, which is empty where actions do nothing.
    values: pd.DataFrame
    logged: float  # the mean NLG under the behaviour that made the log
    headroom: float  # what the best next step, knowing the truth, adds to it
    n_students: int
    source: str  # the tutor


def run_trial(
    config: Mapping[str, Any],
    models: Mapping[str, Model],
    n_students: int = outcomes.N_STUDENTS,
    seed: int = 0,
) -> Trial:
    """The models, `uniform` and each `always:`, on the tutor of the `dataset` node `config`."""
    sample = fresh_cohort(config, 1)
    for name, model in models.items():
        if reason := misfit(model, sample):
            trained_on = model.provenance.dataset
            remedy = (
                f"Add dataset={trained_on}, on which it was trained"
                if trained_on in SOURCES and trained_on != config["source"]
                else "A trial needs a model that was fitted on the same simulated tutor; "
                "`halide value` estimates from any log"
            )
            raise InputError(
                f"{name} cannot run on dataset={config['source']}: {reason}. {remedy}."
            )
    policies: list[tuple[str, outcomes.Policy]] = [
        *((name, Following(model)) for name, model in models.items()),
        ("uniform", outcomes.uniform),
        *((f"always:{action}", outcomes.always(action)) for action in sorted(sample.actions)),
    ]

    def followed(policy: outcomes.Policy) -> Array:
        return outcomes.true_outcomes(config, policy, n_students, seed)

    with threadpool_limits(1):
        logged = followed(outcomes.logged)
        headroom = float((followed(outcomes.best) - logged).mean())
        rows = [{"policy": name, **_compare(followed(policy), logged)} for name, policy in policies]
    values = pd.DataFrame(rows)
    values["headroom_share"] = values["gain"] / headroom if headroom > _ROUNDING else np.nan
    return Trial(values, float(logged.mean()), headroom, n_students, config["source"])


def _compare(followed: Array, logged: Array) -> dict[str, Any]:
    """A paired t interval of the gain, which holds the error of simulation alone."""
    gains, n = followed - logged, len(logged)
    gain, margin = gains.mean(), mean_margin(gains)
    clear = abs(gain) > max(margin, _ROUNDING)
    return {
        "value": followed.mean(),
        "gain": gain,
        "low": gain - margin,
        "high": gain + margin,
        "effective_students": n,
        "verdict": ("better" if gain > 0 else "worse") if clear else "unclear",
    }
