"""TICC: alternate the Toeplitz lasso and Viterbi until the labels settle (HALIDE Eq. 2)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from halide_cli.diagnostics import Loop
from halide_cli.segmentation.assignment import viterbi
from halide_cli.segmentation.gaussians import Gaussians, cluster_moments
from halide_cli.segmentation.starts import first_labels
from halide_cli.segmentation.toeplitz import ToeplitzLasso
from halide_cli.segmentation.windows import Windows
from halide_cli.settings import Count, NonNegative, Positive, Settings, Share
from halide_cli.trajectories import Array, Sequences

_MIN_WINDOWS = 3  # a cluster with fewer full windows has no covariance to speak of
_SCREENING_ROUNDS = 4  # after these, only the better starts go on
_FINALISTS = 2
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
    """One clustering in progress. `run` can be called again with other switch costs."""

    gaussians: Gaussians
    survivors: Array  # each cluster's number when the latest `run` began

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
        n_clusters: int,
        settings: TiccSettings,
        rng: np.random.Generator,
    ) -> "Ticc":
        """The best of several starts, compared cheaply: plain inverses stand in for the lasso."""
        starts = [
            cls(windows, labels, settings)
            for labels in first_labels(windows, sequences, n_clusters, settings.starts, rng)
        ]
        for n_rounds, n_kept in [(_SCREENING_ROUNDS, _FINALISTS), (settings.max_rounds, 1)]:
            for start in starts:
                start.run(switch_costs, n_rounds, sparse=False)
            starts = sorted(starts, key=lambda start: start.objective)[:n_kept]
        return starts[0]

    def run(self, switch_costs: Array, max_rounds: int, *, sparse: bool = True) -> Loop:
        """`switch_costs` [row] is c_t, with 0 at each student's first row."""
        self.survivors = np.arange(self.labels.max() + 1)
        trace = []
        for _ in range(max_rounds):
            self._estimate(sparse)
            costs = self.costs()
            labels = viterbi(costs, switch_costs)
            moved, self.labels = np.mean(labels != self.labels), labels
            self.objective = objective(
                costs, labels, switch_costs, self.gaussians.precisions, self.settings.sparsity
            )
            trace.append(self.objective / len(labels))
            if moved <= self.settings.tolerance and (self.lasso_converged or not sparse):
                return Loop(True, "Eq. 2's objective per decision", trace)
        return Loop(False, "Eq. 2's objective per decision", trace)

    def costs(self) -> Array:
        """-log-likelihood of each window or, if conditional, of its newest state. [row, cluster]"""
        costs = self.gaussians.costs(self.windows)
        return costs - self.gaussians.context_costs(self.windows) if self._conditional else costs

    def _estimate(self, sparse: bool) -> None:
        settings, window = self.settings, self.windows.window
        n_clusters = self._drop_empty_clusters()
        means, covariances = cluster_moments(
            self.windows, self.labels, n_clusters, settings.covariance_floor, settings.pooling
        )
        if not sparse:
            ridge = settings.sparsity * np.eye(means.shape[1])
            self.gaussians = Gaussians(means, np.linalg.inv(covariances + ridge))
            return
        self.lasso = self.lasso or ToeplitzLasso.start(covariances, window, settings.sparsity)
        self.lasso_converged = self.lasso.solve(covariances, _ADMM_TOLERANCE, _ADMM_STEPS_PER_ROUND)
        self.gaussians = Gaussians(means, self.lasso.positive_definite())

    def _drop_empty_clusters(self) -> int:
        """Renumber the clusters that have members. Rows of the others join the largest."""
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
