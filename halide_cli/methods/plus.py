"""HALIDE+: the hierarchy and the ranking, around a strong shared policy. See docs/plus.md."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from halide_cli.data.history import Trace, TrackerSettings, unit_of_time
from halide_cli.data.quality import decision_weights
from halide_cli.diagnostics import Diagnostics
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.extended_state import Inputs
from halide_cli.methods.plus_predictor import PlusPredictor, steps_of
from halide_cli.methods.plus_strategies import StrategyLearner, margin
from halide_cli.methods.sizing import (
    AUTO_STRATEGIES,
    SegmentationSettings,
    Size,
    record_choice,
    size_grid,
)
from halide_cli.policies.additive import MANY_ACTIONS, Additive, AdditiveLearner
from halide_cli.policies.ensemble import MEMBERS, EnsembleSettings, fit_ensemble
from halide_cli.policies.network import log_softmax
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.switching import (
    Steps,
    Switching,
)
from halide_cli.policies.tree_training import load_lightgbm
from halide_cli.segmentation.segmenter import Segmenter
from halide_cli.settings import ONE_OR_MORE, NonNegative, Positive, Share
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import (
    Array,
    Demonstrations,
    Predictor,
    Trajectories,
)

_USUAL_STRATEGIES = 3
_ALIKE = 0.02  # strategies whose policies are this close to their mean say little


@dataclass(frozen=True, eq=False)
class _Trial:
    loss: float
    additive: Additive
    ridge: float
    alpha: float


@dataclass(frozen=True, kw_only=True)
class HalidePlus(Method, EnsembleSettings, SegmentationSettings):
    n_strategies: Annotated[Size | None, Field(alias="O")]
    alpha: Annotated[tuple[NonNegative, ...], *ONE_OR_MORE]
    past: TrackerSettings
    traces: tuple[Trace, ...]
    ridge: Annotated[tuple[Positive, ...], *ONE_OR_MORE]
    slope_penalty: Annotated[tuple[Positive | None, ...], *ONE_OR_MORE]
    contamination: Annotated[Share, Field(alias="doubt")]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        load_lightgbm()  # so that a lack of OpenMP stops the fit before any work
        data, diagnostics, cache = demonstrations.trajectories, context.diagnostics, context.cache
        shared_rng, ticc_rng, strategy_rng = context.rng.spawn(3)

        # The shared policy. Its cheapest member settles the ridge and alpha.
        inputs, seen = Inputs.fit(data, context.history, self.past, self.traces)
        smooth = seen[:, : seen.shape[1] - inputs.tracker.n_changes]  # only trees gain from those
        parts = Parts.deal(data, shared_rng)
        choices = self.ridge, self.alpha
        quantiles, best = cache.run(_choose_additive, demonstrations, smooth, parts, *choices)
        weights = _unit_weights(demonstrations.quality, best.alpha)
        ensemble, held_out = cache.run(
            fit_ensemble,
            data,
            context.history,
            seen,
            weights,
            best.additive,
            quantiles,
            parts,
            EnsembleSettings.within(self),
            shared_rng,
            context.device,
            diagnostics,
        )
        diagnostics.chosen |= {"alpha": best.alpha, "ridge": best.ridge}
        for member, share in zip(MEMBERS, ensemble.shares, strict=False):
            diagnostics.chosen[f"share of {member}"] = round(float(share), 2)

        # Strategies, as departures from what the shared policy says of unseen students.
        per_student = np.add.reduceat(weights, data.starts) / data.lengths
        learner = StrategyLearner(
            data, per_student, Parts.deal(data, strategy_rng, 3), strategy_rng
        )
        # The shared policy has read the past, so slopes are on the log's own features, if any.
        features = data.states[:, : inputs.tracker.n_features or None].astype(float)
        hierarchy = self
        if self.n_strategies is None and learner.rules_out(
            _steps_in_one_state(data, held_out, features), _USUAL_STRATEGIES, self.slope_penalty
        ):
            hierarchy = replace(self, n_states=1, window=1, n_strategies=1, slope_penalty=(None,))
            diagnostics.chosen |= {"Q": 1, "O": 1}
            diagnostics.note(
                "Strategies did not predict held-out students better, so this model has one, and "
                f"one high-level state. To fit them regardless, set method.O={_USUAL_STRATEGIES}."
            )
        segmenter = hierarchy._fit_states(data, ticc_rng, context)
        steps = _training_steps(segmenter, data, held_out, features)
        switching = hierarchy._fit_strategies(learner, steps, diagnostics)
        bounded = inputs.held_within(seen)
        return PlusPredictor(bounded, ensemble, segmenter, switching, self.contamination)

    def _fit_states(
        self, data: Trajectories, rng: np.random.Generator, context: FitContext
    ) -> Segmenter:
        """High-level states, by MT-TICC."""
        ticc, diagnostics = self.start_ticc(data, rng, context), context.diagnostics
        segmenter, _, diagnostics.loops["MT-TICC"] = ticc.fit(np.ones(data.n_rows))
        ticc.describe(diagnostics)
        return segmenter

    def _fit_strategies(
        self, learner: StrategyLearner, steps: Steps, diagnostics: Diagnostics
    ) -> Switching:
        counts = size_grid(self.n_strategies or _USUAL_STRATEGIES, AUTO_STRATEGIES)
        count, penalty = learner.choose(steps, counts, self.slope_penalty)
        record_choice("O", count, counts, "Validation", diagnostics)
        switching, diagnostics.loops["strategies"] = learner.fit(steps, count, penalty)
        if penalty:
            diagnostics.chosen["slope_penalty"] = penalty
        elif count > 1:
            diagnostics.note(
                "The strategies have no slopes: they differ in intercept and sharpness."
            )
        sloped = steps.features[: switching.slopes.shape[2]]
        policies = np.exp(switching.log_policies(steps.shared, sloped))
        if count > 1 and np.abs(policies - policies.mean(axis=0)).sum(axis=1).mean() / 2 < _ALIKE:
            diagnostics.note(
                "The strategies are nearly alike: the state and the student's past leave little "
                "for them to explain."
            )
        return switching


def _choose_additive(
    shown: Demonstrations,
    smooth: Array,
    parts: Parts,
    ridges: tuple[float, ...],
    alphas: tuple[float, ...],
) -> tuple[Quantiles, _Trial]:
    """One setting at a time, by the unweighted log loss of held-out students."""
    data, quantiles = shown.trajectories, Quantiles.fit(smooth)
    learner = AdditiveLearner(quantiles.of(smooth), data.actions, data.n_actions)
    n_tried = 1 if data.n_actions > MANY_ACTIONS else parts.count

    def attempt(ridge: float, alpha: float, n_copies: int = n_tried) -> _Trial:
        weights = parts.training_weights(_unit_weights(shown.quality, alpha))
        additive = learner.fit(weights[:n_copies], ridge)
        rows = np.flatnonzero(parts.of_row < n_copies)
        held_out = log_softmax(learner.logits(additive)[rows, parts.of_row[rows]].astype(float))
        loss = -held_out[np.arange(len(rows)), data.actions[rows]].mean()
        return _Trial(loss, additive, ridge, alpha)

    best = attempt(ridges[0], alphas[0])
    for ridge in ridges[1:]:
        if (trial := attempt(ridge, best.alpha)).loss >= best.loss:
            break
        best = trial
    for alpha in alphas[1:]:
        if (trial := attempt(best.ridge, alpha)).loss > best.loss - margin(data.n_rows):
            break
        best = trial
    if n_tried < parts.count:  # one copy chose the settings, and the ensemble needs them all
        best = attempt(best.ridge, best.alpha, parts.count)
    return quantiles, best


def _unit_weights(quality: Array, alpha: float) -> Array:
    """Eq. 1's weights with a mean of 1, so that alpha leaves the priors' strength alone. [row]"""
    weights = decision_weights(quality, alpha)
    return weights / weights.mean()


def _steps_in_one_state(data: Trajectories, shared: Array, features: Array) -> Steps:
    """The training rows before any segmentation, which is what costs most of the hierarchy."""
    sure, waits = np.ones((data.n_rows, 1)), data.gaps / unit_of_time(data.gaps)
    return steps_of(sure, sure, waits, data.steps == 0, shared, features)


def _training_steps(
    segmenter: Segmenter, data: Trajectories, shared: Array, features: Array
) -> Steps:
    """The training rows as the strategies will meet new ones: by the forward pass alone."""
    belief, continuing = np.empty((2, data.n_rows, segmenter.n_states))
    memory = segmenter.start(len(data.lengths))
    for rows in data.by_step():
        memory = {name: values[: len(rows)] for name, values in memory.items()}
        memory, continuing[rows] = segmenter.advance(memory, data.states[rows], data.gaps[rows])
        belief[rows] = memory["state_belief"]
    waits = data.gaps / segmenter.frame.time_scale
    return steps_of(belief, continuing, waits, data.steps == 0, shared, features)
