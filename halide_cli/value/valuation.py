"""Off-policy evaluation of named policies on a data set: `uniform`, each `always:` and models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from halide_cli.data.findings import listing, quoted
from halide_cli.data.log import Log
from halide_cli.errors import InputError
from halide_cli.model.fitted import Model
from halide_cli.trajectories import Array
from halide_cli.value.assessment import Assessment, assess, too_small
from halide_cli.value.experiment import Experiment

UNIFORM, ALWAYS = "uniform", "always:"
NEGLIGIBLE = 0.01  # the mean probability that a policy may give to actions that the log lacks


@dataclass(frozen=True, eq=False)
class Valuation:
    experiment: Experiment
    policies: dict[str, Array | str]  # probabilities [row of the study, action], or why none
    assessment: Assessment

    @property
    def unit(self) -> str:
        return "NLG" if "pretest" in self.experiment.dataset.grades else "quality"


def probabilities_of(model: Model, log: Log) -> pd.DataFrame:
    """The model as a policy: its probabilities [row, action name], from each row's past alone."""
    predictions = model.predict_log(log)
    return pd.DataFrame({action: predictions[f"p_{action}"] for action in model.actions})


def value_policies(
    experiment: Experiment,
    models: Mapping[str, pd.DataFrame],
    *,
    offered: Collection[str] = (),
    expected: Collection[str] = (),
    compare: bool = True,
) -> Valuation:
    """`models` are as `probabilities_of` gives them. `uniform` draws from the log's actions and
    the `offered` ones. Each of those, of a model's and of the `expected` ones has an `always:`."""
    study, taken = experiment.study, experiment.actions
    offered = sorted({*taken, *offered})
    named = sorted({*offered, *expected, *(name for frame in models.values() for name in frame)})
    fixed = {UNIFORM: dict.fromkeys(offered, 1 / len(offered))}
    fixed |= {f"{ALWAYS}{action}": {action: 1.0} for action in named}
    if clash := sorted(set(models) & set(fixed)):
        raise InputError(f"{clash[0]} is also the name of a fixed policy. Give it as ./{clash[0]}.")
    policies: dict[str, Array | str] = {}
    for name, frame in models.items():
        if experiment.settings.draw == "student" and experiment.dataset.log.lengths.max() > 1:
            policies[name] = "each student kept one action, and a model chooses anew at every step"
        else:
            policies[name] = _policy(frame[experiment.rows], taken, study.n_rows)
    for name, shares in fixed.items():
        policies[name] = _policy(pd.DataFrame([shares]), taken, study.n_rows)
    design = None if too_small(study) else experiment.design
    assessment = assess(study, policies, experiment.context, design, compare=compare)
    return Valuation(experiment, policies, assessment)


def _policy(probabilities: pd.DataFrame, taken: list[str], n_rows: int) -> Array | str:
    """Probabilities [row, taken action], or why there are none. One row stands for all."""
    lacking = probabilities.drop(columns=taken, errors="ignore").mean()
    if lacking.sum() > NEGLIGIBLE:
        names = listing(map(quoted, lacking.index[lacking > NEGLIGIBLE / len(lacking)]))
        return f"it offers what was never taken in the log: {names}"
    known = probabilities.reindex(columns=taken, fill_value=0.0).to_numpy(dtype=float)
    known = known / np.maximum(known.sum(axis=1, keepdims=True), 1e-300)
    return np.broadcast_to(known, (n_rows, len(taken)))
