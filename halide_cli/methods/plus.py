"""HALIDE+: the hierarchy and the ranking, around a strong shared policy. See docs/plus.md."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from halide_cli.data.history import Trace, TrackerSettings
from halide_cli.data.quality import decision_weights
from halide_cli.diagnostics import Diagnostics
from halide_cli.methods.base import FitContext, Method
from halide_cli.methods.extended_state import Inputs
from halide_cli.methods.plus_predictor import PlusPredictor, steps_of
from halide_cli.methods.sizing import (
    AUTO_STRATEGIES,
    Size,
    record_choice,
    size_grid,
    start_segmentation,
)
from halide_cli.policies.additive import Additive, AdditiveLearner
from halide_cli.policies.ensemble import MEMBERS, EnsembleSettings, fit_ensemble
from halide_cli.policies.network import log_softmax
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.switching import (
    CausalLikelihood,
    Steps,
    Switching,
    SwitchingPrior,
    fit_switching,
)
from halide_cli.policies.tree_training import load_lightgbm
from halide_cli.segmentation.segmenter import Segmenter
from halide_cli.segmentation.ticc import SegmentDims, TiccSettings
from halide_cli.settings import ONE_OR_MORE, NonNegative, Positive, Share
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import (
    Array,
    Demonstrations,
    Predictor,
    Sequences,
    Trajectories,
)

_VALIDATION_ROWS = 3000  # with this many scored, further parts would not change a choice
_SMALL_GAIN = 0.002  # in held-out log loss
_ALIKE = 0.02  # strategies whose policies are this close to their mean say little


@dataclass(frozen=True, eq=False)
class _Trial:
    loss: float
    additive: Additive
    ridge: float
    alpha: float


@dataclass(frozen=True, kw_only=True)
class HalidePlus(Method, EnsembleSettings):
    n_states: Annotated[Size, Field(alias="Q")]
    window: Annotated[Size, Field(alias="omega")]
    segment_dims: SegmentDims
    ticc: TiccSettings
    n_strategies: Annotated[Size, Field(alias="O")]
    alpha: Annotated[tuple[NonNegative, ...], *ONE_OR_MORE]
    past: TrackerSettings
    traces: tuple[Trace, ...]
    ridge: Annotated[tuple[Positive, ...], *ONE_OR_MORE]
    slope_penalty: Annotated[tuple[Positive | None, ...], *ONE_OR_MORE]
    contamination: Annotated[Share, Field(alias="doubt")]

    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor:
        data, diagnostics, cache = demonstrations.trajectories, context.diagnostics, context.cache
        shared_rng, ticc_rng, strategy_rng = context.rng.spawn(3)

        load_lightgbm()  # so that a lack of OpenMP stops the fit before any work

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

        # High-level states, by MT-TICC.
        sizes = self.n_states, self.window, self.segment_dims
        ticc = start_segmentation(data, *sizes, self.ticc, ticc_rng, diagnostics, cache)
        segmenter, _, diagnostics.loops["MT-TICC"] = ticc.fit(np.ones(data.n_rows))
        ticc.describe(diagnostics)

        # Strategies, as departures from what the shared policy says of unseen students.
        steps = _training_steps(segmenter, data, held_out)
        per_student = np.add.reduceat(weights, data.starts) / data.lengths
        switching = self._fit_strategies(steps, data, per_student, strategy_rng, diagnostics)
        return PlusPredictor(
            inputs.held_within(seen), ensemble, segmenter, switching, self.contamination
        )

    def _fit_strategies(
        self,
        steps: Steps,
        data: Trajectories,
        weights: Array,
        rng: np.random.Generator,
        diagnostics: Diagnostics,
    ) -> Switching:
        """O and the penalty on slopes are chosen by the causal likelihood of held-out students."""
        parts = Parts.deal(data, rng, 3)
        n_parts = min(parts.count, -(-_VALIDATION_ROWS * parts.count // data.n_rows))
        part_of = parts.of_row[data.starts]

        def likelihood(seen: Steps, students: Array) -> CausalLikelihood:
            rows, chosen = data.rows_of(students), Sequences(data.lengths[students])
            return CausalLikelihood(seen.take(rows), data.actions[rows], chosen, weights[students])

        def setup(count: int, penalty: float | None) -> tuple[Steps, SwitchingPrior, Switching]:
            seen = steps if penalty else replace(steps, features=steps.features[:0])
            return seen, SwitchingPrior(penalty or 1.0), Switching.initial(seen, count, rng)

        def validate(choice: tuple[int, float | None]) -> float:
            seen, prior, start = setup(*choice)
            return sum(
                likelihood(seen, part_of == part)(
                    fit_switching(likelihood(seen, part_of != part), prior, start)[0]
                )[0]
                for part in range(n_parts)
            )

        counts = size_grid(self.n_strategies, AUTO_STRATEGIES)
        choices = [(count, penalty) for count in counts for penalty in self.slope_penalty]
        count, penalty = choices[0]
        if len(choices) > 1 and parts.count > 1:
            n_scored = int(np.sum(parts.of_row < n_parts))
            fits = np.array([validate(choice) for choice in choices]) / n_scored
            count, penalty = choices[np.argmax(fits >= fits.max() - _margin(n_scored))]
        record_choice("O", count, counts, "Validation", diagnostics)
        if penalty:
            diagnostics.chosen["slope_penalty"] = penalty
        else:
            diagnostics.note(
                "The strategies have no slopes: they differ in intercept and sharpness."
            )
        seen, prior, start = setup(count, penalty)
        everyone = likelihood(seen, np.arange(len(data.lengths)))
        switching, diagnostics.loops["strategies"] = fit_switching(everyone, prior, start)

        policies = np.exp(switching.log_policies(seen.shared, seen.features))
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

    def attempt(ridge: float, alpha: float) -> _Trial:
        weights = parts.training_weights(_unit_weights(shown.quality, alpha))
        additive = learner.fit(weights, ridge)
        held_out = log_softmax(parts.held_out(learner.logits(additive)).astype(float))
        loss = -held_out[np.arange(data.n_rows), data.actions].mean()
        return _Trial(loss, additive, ridge, alpha)

    best = attempt(ridges[0], alphas[0])
    for ridge in ridges[1:]:
        if (trial := attempt(ridge, best.alpha)).loss >= best.loss:
            break
        best = trial
    for alpha in alphas[1:]:
        if (trial := attempt(best.ridge, alpha)).loss > best.loss - _margin(data.n_rows):
            break
        best = trial
    return quantiles, best


def _margin(n_rows: int) -> float:
    """What a less simple setting must gain per decision. Few rows give noisy scores."""
    return max(_SMALL_GAIN, 3 / n_rows)


def _unit_weights(quality: Array, alpha: float) -> Array:
    """Eq. 1's weights with a mean of 1, so that alpha leaves the priors' strength alone. [row]"""
    weights = decision_weights(quality, alpha)
    return weights / weights.mean()


def _training_steps(segmenter: Segmenter, data: Trajectories, shared: Array) -> Steps:
    """The training rows as the strategies will meet new ones: by the forward pass alone."""
    belief, continuing = np.empty((2, data.n_rows, segmenter.n_states))
    memory = segmenter.start(len(data.lengths))
    for rows in data.by_step():
        memory = {name: values[: len(rows)] for name, values in memory.items()}
        memory, continuing[rows] = segmenter.advance(memory, data.states[rows], data.gaps[rows])
        belief[rows] = memory["state_belief"]
    features = data.states.astype(float)
    return steps_of(segmenter, belief, continuing, data.gaps, data.steps == 0, shared, features)
