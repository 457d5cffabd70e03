"""TICC: alternate the Toeplitz lasso and Viterbi until the labels settle (HALIDE Eq. 2)."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.diagnostics import Loop
from halide_cli.segmentation.assignment import viterbi
from halide_cli.segmentation.gaussians import Gaussians, state_moments
from halide_cli.segmentation.starts import k_means, merge_states, views_of
from halide_cli.segmentation.toeplitz import ToeplitzLasso
from halide_cli.segmentation.windows import Windows
from halide_cli.settings import Count, NonNegative, Positive, Settings, Share
from halide_cli.trajectories import Array, Sequences

_MIN_WINDOWS = 3  # a high-level state with fewer full windows has no covariance to speak of
_SCREENING_ROUNDS = 4  # after these, only the best start goes on
_SEARCH_ROWS = 3000  # of a long series, that the starts are compared on
_SEARCH_COMPONENTS = 32  # of wide states, likewise
_SHAKES = (3.0, 0.1)
_ADMM_STEPS_PER_ROUND = 15  # the labels are still moving, and the next round warm-starts
_ADMM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class TiccSettings(Settings):
    sparsity: NonNegative
    beta: NonNegative
    covariance_floor: Positive
    pooling: NonNegative
    starts: Count
    max_rounds: Count
    tolerance: Share
    max_rows: Annotated[Count, Field(ge=100)]


SegmentDims = Count | Literal["auto"] | None


class Ticc:
    """One segmentation in progress. `run` can be called again with other switch costs."""

    gaussians: Gaussians
    survivors: Array  # each high-level state's number when the latest `run` began

    def __init__(
        self, windows: Windows, labels: Array, settings: TiccSettings, *, conditional: bool = False
    ) -> None:
        self._conditional = conditional
        self.windows, self.labels, self.settings = windows, labels, settings
        self.objective = np.inf
        self.lasso: ToeplitzLasso | None = None
        self.lasso_converged = False

    @classmethod
    def best_start(
        cls,
        windows: Windows,
        sequences: Sequences,
        switch_costs: Array,
        n_states: int,
        settings: TiccSettings,
        rng: np.random.Generator,
    ) -> "Ticc":
        """The best of several starts, compared cheaply: plain inverses stand in for the lasso."""
        # In long series neighbours are alike, so the search looks at every few rows only.
        stride = int(max(1, min(sequences.n_rows / _SEARCH_ROWS, sequences.lengths.mean() / 100)))
        rows = np.arange(0, sequences.n_rows, stride)
        views = [view[rows] for view in views_of(windows, sequences, n_states)]
        thin_windows = windows.take(rows).narrowed(_SEARCH_COMPONENTS)
        thin_costs = switch_costs[rows] / stride

        def screened(labels: Array) -> "Ticc":
            start = cls(thin_windows, labels, settings)
            start.run(thin_costs, _SCREENING_ROUNDS, sparse=False)
            return start

        def attempt(turn: int) -> "Ticc":
            view = views[turn % len(views)]
            if turn < len(views):
                return screened(k_means(view, n_states, rng))
            # The usual local optimum has two regimes under one label, and one regime under two.
            # Starting with too many labels and merging them escapes it.
            fine = screened(k_means(view, 2 * n_states, rng))
            return screened(fine._merged(n_states))

        best = min(map(attempt, range(settings.starts)), key=lambda start: start.objective)
        best.run(thin_costs, settings.max_rounds, sparse=False)
        best = cls(windows, best.labels.repeat(stride)[: sequences.n_rows], settings)
        return best._shaken(switch_costs) if stride > 1 else best

    def _shaken(self, switch_costs: Array) -> "Ticc":
        """Dearer, then cheaper switches for a moment, kept where the objective ends lower.

        A short visit in a long series keeps the label whose covariance it has helped to fit.
        """
        best = self
        best.run(switch_costs, _SCREENING_ROUNDS)
        for factor in _SHAKES:
            rival = Ticc(self.windows, best.labels, self.settings)
            rival.lasso = deepcopy(best.lasso)
            rival.run(factor * switch_costs, 2)
            rival.run(switch_costs, _SCREENING_ROUNDS)
            best = min(best, rival, key=lambda fit: fit.objective)
        return best

    def _merged(self, n_states: int) -> Array:
        """The labels once the most alike high-level states have been joined."""
        settings, count = self.settings, self._drop_empty_states()
        floor = settings.covariance_floor + settings.sparsity
        means, covariances = state_moments(
            self.windows, self.labels, count, floor, settings.pooling
        )
        return merge_states(np.bincount(self.labels), means, covariances, n_states)[self.labels]

    def run(self, switch_costs: Array, max_rounds: int, *, sparse: bool = True) -> Loop:
        """`switch_costs` [row] is c_t, with 0 at each student's first row."""
        self.survivors = np.arange(self.labels.max() + 1)
        trace = []
        for _ in range(max_rounds):
            self._estimate(sparse)
            costs = self.costs()
            labels = viterbi(costs, switch_costs)
            moved, self.labels = np.mean(labels != self.labels), labels
            # A plain inverse is the optimum under a penalty on the diagonal alone.
            precisions = self.gaussians.precisions
            penalised = precisions if sparse else precisions * np.eye(precisions.shape[1])
            self.objective = objective(
                costs, labels, switch_costs, penalised, self.settings.sparsity
            )
            trace.append(self.objective / len(labels))
            if moved <= self.settings.tolerance and (self.lasso_converged or not sparse):
                return Loop(True, "Eq. 2's objective per decision", trace)
        return Loop(False, "Eq. 2's objective per decision", trace)

    def costs(self) -> Array:
        """-log p of each window or, if conditional, of its newest state. [row, high-level state]"""
        costs = self.gaussians.costs(self.windows)
        return costs - self.gaussians.context_costs(self.windows) if self._conditional else costs

    def _estimate(self, sparse: bool) -> None:
        settings, window = self.settings, self.windows.window
        n_states = self._drop_empty_states()
        means, covariances = state_moments(
            self.windows, self.labels, n_states, settings.covariance_floor, settings.pooling
        )
        if not sparse:
            ridge = settings.sparsity * np.eye(means.shape[1])
            self.gaussians = Gaussians(means, np.linalg.inv(covariances + ridge))
            return
        self.lasso = self.lasso or ToeplitzLasso.start(covariances, window, settings.sparsity)
        self.lasso_converged = self.lasso.solve(covariances, _ADMM_TOLERANCE, _ADMM_STEPS_PER_ROUND)
        self.gaussians = Gaussians(means, self.lasso.positive_definite())

    def _drop_empty_states(self) -> int:
        """Renumber the high-level states that have members. Rows of the others join the largest."""
        counts = np.bincount(self.labels[self.windows.full], minlength=self.labels.max() + 1)
        kept = np.flatnonzero(counts >= min(_MIN_WINDOWS, counts.max()))
        numbers = np.full(len(counts), counts[kept].argmax())
        numbers[kept] = np.arange(len(kept))
        self.labels, self.survivors = numbers[self.labels], self.survivors[kept]
        if self.lasso:
            self.lasso.keep(kept)
        return len(kept)


def objective(
    costs: Array, labels: Array, switch_costs: Array, precisions: Array, sparsity: float
) -> float:
    """Eq. 2. The penalty counts once per row, as the lasso's undivided lambda implies."""
    penalties = sparsity / 2 * np.abs(precisions).sum(axis=(1, 2))
    fit = costs[np.arange(len(labels)), labels].sum() + penalties[labels].sum()
    return float(fit + switch_costs[1:][np.diff(labels) != 0].sum())
