"""HIRL's sub-tasks: a Dirichlet-process Gaussian mixture over pairs (x_{t-1}, x_t)."""

import warnings
from dataclasses import dataclass

import numpy as np

from halide_cli.diagnostics import Diagnostics, Loop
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
class Gaussians:
    means: Array  # [cluster, dimension]
    whiteners: Array  # [cluster, dimension, dimension] inverse Cholesky factors, transposed
    offsets: Array  # [cluster] log weight - log det / 2

    @classmethod
    def of(cls, weights: Array, means: Array, covariances: Array) -> "Gaussians":
        factors = np.linalg.cholesky(covariances)
        half_log_det = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        return cls(means, np.linalg.inv(factors).mT.copy(), np.log(weights) - half_log_det)

    def scores(self, points: Array) -> Array:
        """log p(cluster, point) up to a constant. [row, dimension] -> [row, cluster]"""
        distances = [
            np.square((points - mean) @ whitener).sum(axis=1)
            for mean, whitener in zip(self.means, self.whiteners, strict=True)
        ]
        return self.offsets - np.stack(distances, axis=1) / 2


@dataclass(frozen=True, eq=False)
class Subtasks:
    projection: Array  # [feature, component] whitened principal components
    pairs: Gaussians  # of (previous, current) components
    firsts: Gaussians  # the marginal of the current ones, for a step with none before it

    @property
    def n_clusters(self) -> int:
        return len(self.pairs.means)

    def scores(self, previous: Array, current: Array, first: Array) -> Array:
        """[row, component] twice, and a mask [row] of first steps -> [row, cluster]"""
        scores = self.pairs.scores(np.concatenate([previous, current], axis=1))
        if first.any():
            scores[first] = self.firsts.scores(current[first])
        return scores

    def labels(self, data: Trajectories) -> Array:
        """Each row's likeliest cluster, which depends on no later row. [row]"""
        blocks = np.array_split(data.states, 1 + data.n_rows // 8192)  # bounds the float64 copy
        points = np.concatenate([block @ self.projection for block in blocks])
        return self.scores(np.roll(points, 1, axis=0), points, data.steps == 0).argmax(axis=1)


def find_subtasks(
    data: Trajectories,
    settings: SubtaskSettings,
    rng: np.random.Generator,
    diagnostics: Diagnostics,
) -> Subtasks:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    rows = rng.permutation(np.flatnonzero(data.steps > 0))[: settings.max_rows]
    projection = _whitened_components(data.states[rows].astype(float), settings.dims)
    pairs = np.hstack([data.states[rows - 1] @ projection, data.states[rows] @ projection])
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
    now = slice(n_dims // 2, None)
    return Subtasks(
        projection,
        Gaussians.of(weights, means, covariances),
        Gaussians.of(weights, means[:, now], covariances[:, now, now]),
    )


def _whitened_components(states: Array, most: int) -> Array:
    """[feature, component]; directions without variance are left out."""
    if len(states) < 2:
        return np.zeros((states.shape[1], 1))
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(states.T)))
    count = int(np.clip((variances > 1e-6).sum(), 1, most))
    return directions[:, -count:] / np.sqrt(np.maximum(variances[-count:], 1e-6))
