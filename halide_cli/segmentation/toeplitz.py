"""The block-Toeplitz graphical lasso, by ADMM, for all high-level states at once."""

from dataclasses import dataclass

import numpy as np

from halide_cli.trajectories import Array

_RELAXATION = 1.6
_IMBALANCE = 3.0  # rho moves once one residual is this many times the other


def toeplitz_average(matrices: Array, window: int) -> Array:
    """The nearest symmetric block-Toeplitz matrices. [high-level state, dimension, dimension]

    >>> toeplitz_average(np.array([[[1.0, 0.0], [4.0, 3.0]]]), window=2)
    array([[[2., 2.],
            [2., 2.]]])
    """
    size = matrices.shape[-1] // window
    blocks = matrices.reshape(-1, window, size, window, size)
    nearest = np.empty_like(blocks)
    for lag in range(window):
        places = range(window - lag)
        tied = sum(blocks[:, i + lag, :, i] + blocks[:, i, :, i + lag].mT for i in places)
        mean = np.divide(tied, 2 * len(places))
        for i in places:
            nearest[:, i, :, i + lag] = mean.mT
            nearest[:, i + lag, :, i] = mean
    return nearest.reshape(matrices.shape)


def _norms(matrices: Array) -> Array:
    return np.sqrt(np.einsum("qij,qij->q", matrices, matrices)) + 1e-300


@dataclass
class ToeplitzLasso:
    """Minimises -log det T + tr(S T) + sparsity * |T|_1 over block-Toeplitz T (Eq. 2's M-step).

    It keeps ADMM's state, so that solving again for nearby covariances takes few steps.
    """

    window: int
    sparsity: float
    precisions: Array  # the sparse iterate: [high-level state, dimension, dimension]
    duals: Array  # scaled by 1 / rho
    rhos: Array  # [high-level state]

    @classmethod
    def start(cls, covariances: Array, window: int, sparsity: float) -> "ToeplitzLasso":
        # At the optimum, the diagonal of T's inverse is that of S plus the penalty.
        shifted = toeplitz_average(covariances, window) + sparsity * np.eye(covariances.shape[-1])
        spectrum, basis = np.linalg.eigh(shifted)
        spectrum = np.maximum(np.abs(spectrum), 1e-8)
        precisions = toeplitz_average((basis / spectrum[:, None]) @ basis.mT, window)
        rhos = spectrum.min(axis=1) * spectrum.mean(axis=1)
        return cls(window, sparsity, precisions, np.zeros_like(precisions), rhos)

    def keep(self, chosen: Array) -> None:
        self.precisions, self.duals = self.precisions[chosen], self.duals[chosen]
        self.rhos = self.rhos[chosen]

    def step(self, covariances: Array, chosen: Array) -> tuple[Array, Array]:
        """One ADMM step for these high-level states: their relative primal and dual residuals."""
        rho = self.rhos[chosen, None, None]
        previous, duals, targets = (a[chosen] for a in (self.precisions, self.duals, covariances))
        spectrum, basis = np.linalg.eigh(rho * (previous - duals) - targets)
        # The positive root of rho t^2 - spectrum t - 1, in the form that does not cancel.
        reach = np.abs(spectrum) + np.sqrt(spectrum**2 + 4 * rho[:, 0])
        roots = np.where(spectrum > 0, reach / (2 * rho[:, 0]), 2 / reach)
        basis *= np.sqrt(roots)[:, None]
        dense = basis @ basis.mT
        duals += _RELAXATION * dense + (1 - _RELAXATION) * previous
        sparse = toeplitz_average(duals, self.window)
        sparse -= np.clip(sparse, -self.sparsity / rho, self.sparsity / rho)
        duals -= sparse
        self.precisions[chosen], self.duals[chosen] = sparse, duals
        primal = _norms(dense - sparse) / _norms(dense)
        return primal, rho.ravel() * _norms(sparse - previous) / np.linalg.norm(1 / roots, axis=1)

    def solve(
        self, covariances: Array, tolerance: float, max_steps: int, *, adapt: bool = True
    ) -> bool:
        """Step each high-level state until its residuals are small. True if all got there."""
        active = np.arange(len(covariances))
        for _ in range(max_steps):
            primal, dual = self.step(covariances, active)
            if adapt:
                factor = np.where(primal > _IMBALANCE * dual, 1.5, 1.0)
                factor[dual > _IMBALANCE * primal] = 1 / 1.5
                self.rhos[active] *= factor
                self.duals[active] /= factor[:, None, None]
            active = active[np.maximum(primal, dual) > tolerance]
            if not len(active):
                return True
        return False

    def positive_definite(self) -> Array:
        """The precisions, with the diagonal raised where ADMM stopped short of the cone."""
        lowest = np.linalg.eigvalsh(self.precisions)[:, :1, None]
        raised = np.where(lowest > 1e-8, 0.0, 1e-3 - 2 * lowest)
        return self.precisions + raised * np.eye(self.precisions.shape[-1])
