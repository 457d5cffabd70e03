"""The settings that may be `auto`, chosen from the training semesters alone."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.methods.base import FitContext
from halide_cli.methods.hierarchy_predictor import HierarchyPredictor
from halide_cli.policies.mixture import Mixture, PolicyLearner, Segments
from halide_cli.policies.network import Networks
from halide_cli.segmentation.segmenter import SegmentLearner, fit_frame
from halide_cli.segmentation.ticc import SegmentDims, TiccSettings
from halide_cli.settings import Count, Settings
from halide_cli.trajectories import Trajectories, replay

_Small = Annotated[Count, Field(le=64)]
# A number, `auto`, or the numbers to choose among.
Size = _Small | Literal["auto"] | Annotated[list[_Small], Field(min_length=1)]

AUTO_STATES = range(1, 9)
AUTO_WINDOWS = range(1, 4)
AUTO_STRATEGIES = range(1, 9)
RESTART_RATES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.4)

_EMPTY_SHARE = 0.01  # THEMES' rule: a strategy with less of the segments is empty
_SMALL_GAIN = 0.005  # and a smaller gain in log-likelihood per decision is none


@dataclass(frozen=True, kw_only=True)
class SegmentationSettings(Settings):
    """The keys of every method that has high-level states."""

    n_states: Annotated[Size, Field(alias="Q")]
    window: Annotated[Size, Field(alias="omega")]
    segment_dims: SegmentDims
    ticc: TiccSettings

    def start_ticc(
        self, data: Trajectories, rng: np.random.Generator, context: FitContext
    ) -> SegmentLearner:
        sizes = self.n_states, self.window, self.segment_dims
        return start_segmentation(data, *sizes, self.ticc, rng, context.diagnostics, context.cache)


def size_grid(size: Size, automatic: range) -> list[int]:
    """The sizes to try, smallest first.

    >>> size_grid(6, AUTO_WINDOWS), size_grid("auto", AUTO_WINDOWS), size_grid([4, 2], AUTO_WINDOWS)
    ([6], [1, 2, 3], [2, 4])
    """
    if isinstance(size, int):
        return [size]
    return list(automatic) if size == "auto" else sorted(set(size))


def record_choice(
    key: str, winner: int, grid: list[int], rule: str, diagnostics: Diagnostics
) -> None:
    """
    >>> record_choice("Q", 4, [2, 4, 6], "BIC", diagnostics := Diagnostics())
    >>> diagnostics.notes
    ['BIC chose Q = 4 among [2, 4, 6].']
    """
    if len(grid) == 1:
        return
    diagnostics.chosen[key] = winner
    diagnostics.note(f"{rule} chose {key} = {winner} among {grid}.")
    if winner == grid[-1] or winner == grid[0] > 1:
        diagnostics.note(
            f"Warning: {key} = {winner} is at the edge of its grid, so a better value may lie "
            f"beyond. Give method.{key} a wider list."
        )


def start_segmentation(
    data: Trajectories,
    n_states: Size,
    window: Size,
    dims: SegmentDims,
    settings: TiccSettings,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
    cache: StageCache = NO_CACHE,
) -> SegmentLearner:
    """RMT-TICC at its best start, with Q and omega chosen by BIC where there is a choice."""
    counts, windows = size_grid(n_states, AUTO_STATES), size_grid(window, AUTO_WINDOWS)
    longest = int(data.lengths.max())
    if windows[0] > longest:
        diagnostics.chosen["omega"] = longest
        diagnostics.note(
            f"Warning: omega was lowered from {windows[0]} to {longest}, the most decisions that "
            "any training student has."
        )
    windows = [size for size in windows if size <= longest] or [longest]
    # One projection and one sample for the whole grid, or the likelihoods could not be compared.
    frame = fit_frame(data, counts[-1], windows[-1], dims, settings)
    seed = rng.integers(2**63)

    def start(count: int, size: int) -> SegmentLearner:
        sized = replace(frame, window=size)
        return SegmentLearner(data, sized, count, settings, np.random.default_rng(seed), cache)

    pairs = [(count, size) for count in counts for size in windows]
    count, size = min(pairs, key=lambda pair: start(*pair).bic()) if len(pairs) > 1 else pairs[0]
    record_choice("Q", count, counts, "BIC", diagnostics)
    record_choice("omega", size, windows, "BIC", diagnostics)
    return start(count, size)


def start_mixture(
    learner: PolicyLearner,
    single: Networks,
    segments: Segments,
    n_strategies: Size,
    diagnostics: Diagnostics,
) -> Mixture:
    """The first mixture of strategies.

    Where there is a choice of O, THEMES' rule adds strategies until one comes out empty or the
    likelihood stops growing.
    """

    def fit(count: int) -> tuple[Mixture, Loop]:
        if count > 1:
            return learner.split(single, segments, count)
        alone = Mixture(single, np.ones(1), np.ones((segments.n_states, 1)))
        return alone, diagnostics.loops["single policy"]

    grid = size_grid(n_strategies, AUTO_STRATEGIES)
    mixture, loop = fit(grid[0])
    for count in grid[1:]:
        larger, larger_loop = fit(count)
        gain = min(loop.trace) - min(larger_loop.trace)
        if larger.priors.min() < _EMPTY_SHARE or gain < _SMALL_GAIN:
            break
        mixture, loop = larger, larger_loop
    diagnostics.loops["EM-EDM"] = loop
    record_choice("O", len(mixture.priors), grid, "THEMES' rule", diagnostics)
    if empty := int(np.sum(mixture.priors < _EMPTY_SHARE)):
        diagnostics.note(f"{empty} of {len(mixture.priors)} strategies are all but unused.")
    return mixture


def with_restart(
    model: HierarchyPredictor,
    restart: float | Literal["auto"],
    data: Trajectories,
    learner: PolicyLearner,
    diagnostics: Diagnostics,
) -> HierarchyPredictor:
    """With this restart rate, or that with the best causal log loss on the held-out students."""
    if restart != "auto":
        return replace(model, restart=restart)
    held = data.select(learner.held_out[data.starts])

    def loss(rate: float) -> float:
        probabilities = replay(replace(model, restart=rate), held).probabilities
        taken = probabilities[np.arange(held.n_rows), held.actions]
        return learner.held_out_loss(np.log(taken + 1e-300))

    diagnostics.chosen["restart"] = rate = min(RESTART_RATES, key=loss)
    return replace(model, restart=rate)
