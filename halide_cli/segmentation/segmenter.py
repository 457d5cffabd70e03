"""RMT-TICC on trajectories: its fit, and the fitted segmenter that new students meet."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from halide_cli.cache import NO_CACHE, StageCache, stage
from halide_cli.data.limits import MAX_WINDOW_DIMENSION
from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.errors import InputError
from halide_cli.segmentation.assignment import time_decay, viterbi
from halide_cli.segmentation.bic import bic
from halide_cli.segmentation.gaussians import Gaussians
from halide_cli.segmentation.ticc import SegmentDims, Ticc, TiccSettings
from halide_cli.segmentation.toeplitz import ToeplitzLasso
from halide_cli.segmentation.windows import Projection, Windows, projected_size
from halide_cli.stats.splits import sample_trajectories
from halide_cli.trajectories import Array, Memory, Trajectories

_ROWS_AT_A_TIME = 50_000  # bounds the memory that windows take
# The belief has already counted the window's earlier states. Counting them again in full makes
# the forward pass notice every second switch a step late.
_CONTEXT_DISCOUNT = 0.5


@dataclass(frozen=True, eq=False)
class Frame:
    """How trajectories become windows and switch costs."""

    projection: Projection | None
    window: int
    beta: float
    time_scale: float  # tau: the median positive training gap

    def points(self, states: Array) -> Array:
        return self.projection.apply(states) if self.projection else states

    def windows(self, data: Trajectories) -> Windows:
        return Windows.over(self.points(data.states).astype(np.float32), data, self.window)

    def switch_costs(self, data: Trajectories, reward_factors: Array | float) -> Array:
        """c_t of Eq. 2. [row]"""
        costs = self.beta * reward_factors * time_decay(data.hindsight_gaps, self.time_scale)
        return np.where(data.steps > 0, costs, 0.0)


@dataclass(frozen=True, eq=False)
class Segmenter:
    frame: Frame
    gaussians: Gaussians
    mean_reward_factor: float  # stands in where the step's reward is not known yet

    @property
    def n_states(self) -> int:
        return len(self.gaussians.means)

    def costs(self, data: Trajectories) -> Array:
        """The negative log-likelihood of every window. [row, high-level state]"""
        cuts = np.flatnonzero(np.diff(data.starts // _ROWS_AT_A_TIME)) + 1
        groups = np.split(np.arange(len(data.lengths)), cuts)
        return np.concatenate(
            [self.gaussians.costs(self.frame.windows(data.select(group))) for group in groups]
        )

    def segment(self, data: Trajectories, reward_factors: Array | None = None) -> Array:
        """High-level states [row], with hindsight."""
        factors = self.mean_reward_factor if reward_factors is None else reward_factors
        return viterbi(self.costs(data), self.frame.switch_costs(data, factors))

    def beliefs(self, data: Trajectories) -> Array:
        """The forward pass, which has no hindsight. [row, high-level state]"""
        memory, beliefs = self.start(len(data.lengths)), np.empty((data.n_rows, self.n_states))
        for rows in data.by_step():
            running = {name: values[: len(rows)] for name, values in memory.items()}
            memory, _ = self.advance(running, data.states[rows], data.gaps[rows])
            beliefs[rows] = memory["state_belief"]
        return beliefs

    def start(self, n_students: int) -> Memory:
        return {
            "window": np.zeros((n_students, self.gaussians.means.shape[1])),
            "blocks": np.zeros(n_students, int),
            "state_belief": np.zeros((n_students, self.n_states)),
        }

    def advance(self, memory: Memory, states: Array, gaps: Array) -> tuple[Memory, Array]:
        """One step of the forward pass: Viterbi's recursion with sums in place of minima.

        Returns the new memory, and P(the segment goes on | its state): [student, state].
        """
        frame, belief = self.frame, memory["state_belief"]
        points = frame.points(states.astype(float))
        window = np.concatenate([points, memory["window"]], axis=1)[:, : -points.shape[1]]
        blocks = np.minimum(memory["blocks"] + 1, frame.window)
        switch_cost = frame.beta * self.mean_reward_factor * time_decay(gaps, frame.time_scale)
        elsewhere = np.maximum(1 - belief, 0)
        arriving = belief + np.exp(-switch_cost)[:, None] * elsewhere + 1e-300
        windows = Windows(window, blocks, frame.window)
        scores = np.log(arriving) - self.gaussians.costs(windows)
        scores += _CONTEXT_DISCOUNT * self.gaussians.context_costs(windows)
        posterior = np.exp(scores - scores.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        return {"window": window, "blocks": blocks, "state_belief": posterior}, belief / arriving


def fit_frame(
    data: Trajectories, n_states: int, window: int, dims: SegmentDims, settings: TiccSettings
) -> Frame:
    n_features = data.states.shape[1]
    size = projected_size(dims, min(data.n_rows, settings.max_rows), n_features, n_states * window)
    if (size or n_features) * window > MAX_WINDOW_DIMENSION:
        raise InputError(
            f"Windows of {window} steps and {size or n_features} features have more than the limit "
            f"of {MAX_WINDOW_DIMENSION} dimensions. Lower method.omega or method.segment_dims."
        )
    stride = -(-data.n_rows // settings.max_rows)
    gaps = data.hindsight_gaps[data.hindsight_gaps > 0]
    return Frame(
        projection=Projection.fit(data.states[::stride], size) if size else None,
        window=window,
        beta=settings.beta,
        time_scale=float(np.median(gaps)) if len(gaps) else 1.0,
    )


@dataclass(frozen=True, eq=False)
class _Progress:
    """All that one run of TICC hands to the next."""

    labels: Array  # [row of the sample]
    lasso: ToeplitzLasso | None


class SegmentLearner:
    """RMT-TICC on one training set, warm-started from each call of `fit` to the next."""

    survivors: Array  # each high-level state's number before the latest `fit`, which may drop some

    def __init__(
        self,
        data: Trajectories,
        frame: Frame,
        n_states: int,
        settings: TiccSettings,
        rng: np.random.Generator,
        cache: StageCache = NO_CACHE,
    ) -> None:
        self._data, self._frame, self._n_states, self._settings = data, frame, n_states, settings
        self._rows, self.sample = np.arange(data.n_rows), data
        if data.n_rows > settings.max_rows:
            chosen = sample_trajectories(
                data.lengths, settings.max_rows, rng, shortest=frame.window
            )
            self._rows, self.sample = data.rows_of(chosen), data.select(chosen)
        self._windows = frame.windows(self.sample)
        self._plain_costs = frame.switch_costs(self.sample, 1.0)
        self.stages = cache.given(
            self._windows, self.sample.lengths, self._plain_costs, n_states, settings
        )
        self._progress = self._best_start(rng)

    def fit(self, reward_factors: Array) -> tuple[Segmenter, Array, Loop]:
        """The segmenter, and the labels [row] of the training set under these factors [row]."""
        switch_costs = self._frame.switch_costs(self.sample, reward_factors[self._rows])
        self._progress, gaussians, self.survivors, loop = self._run(self._progress, switch_costs)
        later = reward_factors[self._data.steps > 0]
        mean_factor = float(later.mean()) if len(later) else 1.0
        segmenter = Segmenter(self._frame, gaussians, mean_factor)
        if self.sample is self._data:
            return segmenter, self._progress.labels, loop
        return segmenter, segmenter.segment(self._data, reward_factors), loop

    def bic(self) -> float:
        return self._bic(self._progress.labels)

    @stage
    def _best_start(self, rng: np.random.Generator) -> _Progress:
        ticc = Ticc.best_start(
            self._windows, self.sample, self._plain_costs, self._n_states, self._settings, rng
        )
        return _Progress(ticc.labels, ticc.lasso)

    @stage
    def _run(
        self, start: _Progress, switch_costs: Array
    ) -> tuple[_Progress, Gaussians, Array, Loop]:
        ticc = Ticc(self._windows, start.labels, self._settings)
        ticc.lasso = deepcopy(start.lasso)
        loop = ticc.run(switch_costs, self._settings.max_rounds)
        return _Progress(ticc.labels, ticc.lasso), ticc.gaussians, ticc.survivors, loop

    @stage
    def _bic(self, labels: Array) -> float:
        start = Ticc(self._windows, labels, self._settings)
        return bic(start, self._n_states, self.sample, self._plain_costs)

    def describe(self, diagnostics: Diagnostics) -> None:
        projection = self._frame.projection
        n_features, n_components = projection.axes.shape if projection else (0, 0)
        if n_components < n_features:
            diagnostics.note(
                f"High-level states use {n_components} whitened principal components of the "
                f"{n_features} features (method.segment_dims). Policies see every feature."
            )
        if self.sample is not self._data:
            diagnostics.note(
                f"High-level states were estimated on {self.sample.n_rows:,} decisions of random "
                "students (method.ticc.max_rows), then assigned to all."
            )
        if (in_use := len(np.unique(self._progress.labels))) < self._n_states:
            diagnostics.note(
                f"{in_use} of {self._n_states} high-level states are in use. The others had too "
                "few decisions and were dropped."
            )
        elif in_use > 1:
            diagnostics.note(f"All {in_use} high-level states are in use.")
