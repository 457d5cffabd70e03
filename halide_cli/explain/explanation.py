"""All the numbers of an explanation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from halide_cli.data.log import Log
from halide_cli.explain import checks, student_figures, wording
from halide_cli.explain.analysis import Analysis, analyse
from halide_cli.explain.evidence import Evidence, gather
from halide_cli.explain.importance import permutation_importance
from halide_cli.explain.states import StateMap, StateProfile, map_states, profile_states
from halide_cli.model.aggregates import Gains
from halide_cli.model.fitted import Model
from halide_cli.trajectories import Array, Structure

Progress = Callable[[str], None]  # is told each step as it starts, and the verdict


def quietly(step: str) -> None:
    """Show no progress."""


@dataclass(frozen=True, eq=False)
class Explanation:
    evidence: Evidence
    analysis: Analysis  # what holds up; the rest describes the model as it was fitted
    structure: Structure
    states: list[StateProfile]
    state_map: StateMap | None
    importance: dict[str, float]  # of the features, for a policy that teaches
    distinctness: checks.Distinctness | None
    gains: Gains | None
    predictions: checks.Predictions
    timeline: Array  # the students drawn

    @property
    def gain_names(self) -> list[str]:
        """Of the groups of `gains`. Empty where they are the model's components."""
        tested = self.analysis.several and self.evidence.grades is not None
        return [each.name for each in self.analysis.strategies] if tested else []


def explain(
    model: Model, log: Log, grades: pd.DataFrame | None = None, progress: Progress = quietly
) -> Explanation:
    """All that the page shows. Samples are seeded, so the same input gives the same page."""
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        progress("Predicting each decision")
        evidence = gather(model, log, grades, rng)
        analysis = analyse(evidence, rng, progress)
        states, use = evidence.states, analysis.use if analysis.several else None
        progress(wording.headline(analysis))
        progress("Describing the model")
        return Explanation(
            evidence=evidence,
            analysis=analysis,
            structure=model.predictor.structure(),
            states=[] if states is None else profile_states(evidence, states),
            state_map=None if states is None else map_states(evidence, states, rng),
            importance=permutation_importance(evidence, rng) if evidence.teaches else {},
            distinctness=checks.distinctness(evidence),
            gains=checks.gains(evidence, use),
            predictions=checks.predictions(evidence),
            timeline=student_figures.timeline_students(evidence, use),
        )
