"""A fitted model as the policy of simulated students, through its own encoder and predictor."""

import numpy as np
import pandas as pd

from halide_cli.data.findings import listing, quoted
from halide_cli.data.log import NO_ACTION, Log
from halide_cli.model.fitted import Model
from halide_cli.simulation.cohort import Choice, Cohort
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Memory


def misfit(model: Model, cohort: Cohort) -> str | None:
    """Why the model cannot teach these students, as a clause; None if it can."""
    encoder, shown = model.encoder, cohort.choice().features
    needed = [*encoder.numeric, *encoder.categorical]
    for kind, lacking in [
        ("actions", [name for name in model.actions if name not in cohort.actions]),
        ("features", [name for name in needed if name not in shown]),
        ("categories", [c for known in encoder.categories for c in known if not _is_number(c)]),
        ("outcomes", encoder.outcomes),
    ]:
        if lacking:
            return f"this tutor lacks its {kind} {listing(map(quoted, lacking))}"
    return None


def _is_number(category: str) -> bool:
    """A tutor's features are all numbers."""
    try:
        float(category)
    except ValueError:
        return False
    return True


class Following:
    """A `Policy` that offers each action with the model's probability."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._memory: Memory = {}
        self._choices: list[Choice] = []
        self._taken: list[Array] = []

    def __call__(self, cohort: Cohort) -> Array:
        model, known = self._model, self._model.encoder.actions
        if cohort.step == 0:
            self._memory = model.predictor.start(cohort.n_students)
            self._choices, self._taken = [], []
        else:
            places = [known.index(a) if a in known else UNKNOWN_ACTION for a in cohort.actions]
            self._memory = model.predictor.observe(self._memory, np.array(places)[cohort.previous])
            self._taken.append(np.array(cohort.actions, dtype=object)[cohort.previous])
        self._choices.append(cohort.choice())
        if model.encoder.tracker is None:  # two rows before give the gap, and no other matters
            self._choices, self._taken = self._choices[-3:], self._taken[-2:]

        so_far = model.encode(self._log(cohort.n_students))
        now = so_far.starts + so_far.lengths - 1
        forecast, self._memory = model.predictor.predict(
            self._memory, so_far.states[now], so_far.gaps[now]
        )
        propensities = np.zeros((cohort.n_students, len(cohort.actions)))
        offered = [cohort.actions.index(name) for name in model.actions]
        propensities[:, offered] = model.widen(forecast.probabilities)
        return propensities

    def _log(self, n_students: int) -> Log:
        """The remembered rows, as a file would give them. The last has no action yet."""
        encoder, choices = self._model.encoder, self._choices

        def rows(steps: list[Array]) -> Array:
            return np.stack(steps, axis=1).ravel()

        features = {
            name: rows([choice.features[name] for choice in choices])
            for name in (*encoder.numeric, *encoder.categorical)
        }
        for name, categories in zip(encoder.categorical, encoder.categories, strict=True):
            spelled = {float(category): category for category in categories}
            features[name] = pd.Series(features[name]).map(spelled).to_numpy()
        times = rows([choice.times for choice in choices])
        return Log(
            lengths=np.full(n_students, len(choices)),
            keys=pd.DataFrame({"student": np.arange(n_students).astype(str), "semester": ""}),
            times=times,
            time_labels=times,
            actions=rows([*self._taken, np.full(n_students, NO_ACTION, dtype=object)]),
            features=pd.DataFrame(features, index=pd.RangeIndex(len(times)), copy=False),
            outcomes=pd.DataFrame(index=pd.RangeIndex(len(times))),
        )
