"""HIRL's sub-tasks: a Dirichlet-process Gaussian mixture over pairs (x_{t-1}, x_t)."""

import warnings
from dataclasses import dataclass

import numpy as np

from halide_cli.diagnostics import Diagnostics, Loop
from halide_cli.segmentation.gaussians import Gaussians
from halide_cli.segmentation.windows import Projection, Windows
from halide_cli.settings import Count, Positive, Settings, Share
from halide_cli.trajectories import Array, Trajectories

_COVARIANCE_FLOOR = 0.01  # components have variance 1


@dataclass(frozen=True)
class SubtaskSettings(Settings):
    max_clusters: Count
    concentration: Positive
    dims: Count
    min_share: Share
    max_rows: Count
    max_iterations: Count


@dataclass(frozen=True, eq=False)
class Subtasks:
    projection: Projection
    gaussians: Gaussians  # of windows of two projected states
    weights: Array  # [sub-task]

    @property
    def n_subtasks(self) -> int:
        return len(self.weights)

    def scores(self, pairs: Windows) -> Array:
        """log p(sub-task, pair); a first step is scored by its marginal. [row, sub-task]"""
        return np.log(self.weights) - self.gaussians.costs(pairs)

    def labels(self, data: Trajectories) -> Array:
        """Each row's likeliest sub-task, which depends on no later row. [row]"""
        return self.scores(_pairs(data, self.projection)).argmax(axis=1)


def find_subtasks(
    data: Trajectories,
    settings: SubtaskSettings,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> Subtasks:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    sample = rng.permutation(data.n_rows)[: settings.max_rows]
    projection = Projection.fit(data.states[sample], settings.dims)
    windows = _pairs(data, projection)
    pairs = windows.values[rng.permutation(np.flatnonzero(windows.full))[: settings.max_rows]]
    n_dims = pairs.shape[1]
    # A covariance needs more rows than dimensions, and k-means needs distinct starting points.
    most = min(settings.max_clusters, len(np.unique(pairs, axis=0)), len(pairs) // (n_dims + 1))
    weights, means, covariances = np.ones(1), np.zeros((1, n_dims)), np.eye(n_dims)[None]
    if most > 1:
        mixture = BayesianGaussianMixture(
            n_components=most,
            weight_concentration_prior_type="dirichlet_process",
            weight_concentration_prior=settings.concentration,
            covariance_prior=np.eye(n_dims),
            reg_covar=_COVARIANCE_FLOOR,
            max_iter=settings.max_iterations,
            tol=1e-4 * len(pairs),  # scikit-learn's bound is a sum over rows
            random_state=int(rng.integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(pairs)  # the diagnostics report it instead
        trace = [float(bound) / len(pairs) for bound in mixture.lower_bounds_]
        diagnostics.loops["sub-tasks"] = Loop(bool(mixture.converged_), "bound per row", trace)
        kept = mixture.weights_ >= min(settings.min_share, mixture.weights_.max())
        weights, means = mixture.weights_[kept], mixture.means_[kept]
        covariances = mixture.covariances_[kept]
    else:
        diagnostics.note("There are too few consecutive decisions to tell sub-tasks apart.")
    return Subtasks(
        projection, Gaussians(means, np.linalg.inv(covariances)), weights / weights.sum()
    )


def _pairs(data: Trajectories, projection: Projection) -> Windows:
    blocks = np.array_split(data.states, 1 + data.n_rows // 8192)  # bounds the float64 copy
    return Windows.over(np.concatenate([projection.apply(block) for block in blocks]), data, 2)
