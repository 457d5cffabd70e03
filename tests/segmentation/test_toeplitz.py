import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from halide_cli.segmentation.assignment import viterbi
from halide_cli.segmentation.gaussians import Gaussians
from halide_cli.segmentation.toeplitz import ToeplitzLasso, toeplitz_average
from halide_cli.segmentation.windows import Windows


def covariance(seed, dimension):
    rng = np.random.default_rng(seed)
    return np.cov(
        rng.normal(size=(40, dimension)) @ rng.normal(size=(dimension,) * 2), rowvar=False
    )


def tied_entries(size, window):
    """One 0/1 matrix for each free parameter of a symmetric block-Toeplitz matrix."""
    groups = {}
    for row, column in np.ndindex(size * window, size * window):
        (a, i), (b, j) = divmod(row, size), divmod(column, size)
        key = max((a - b, i, j), (b - a, j, i))
        groups.setdefault(key, np.zeros((size * window,) * 2))[row, column] = 1
    return np.array(list(groups.values()))


def solve_with_slsqp(target, size, window, sparsity):
    """The same problem, smooth in the parameters' positive and negative parts."""
    basis = tied_entries(size, window)
    basis = np.concatenate([basis, -basis])
    counts = np.abs(basis).sum(axis=(1, 2))

    def loss(parts):
        precision = np.tensordot(parts, basis, 1)
        spectrum = np.linalg.eigvalsh(precision)
        if spectrum[0] <= 0:
            return 1e6, np.zeros_like(parts)
        value = np.sum(target * precision) - np.log(spectrum).sum() + sparsity * counts @ parts
        return value, np.tensordot(basis, target - np.linalg.inv(precision)) + sparsity * counts

    start = 0.1 * (np.trace(basis, axis1=1, axis2=2) > 0)
    bounds = [(0, None)] * len(start)
    options = {"ftol": 1e-14, "maxiter": 1000}
    found = minimize(loss, start, jac=True, method="SLSQP", bounds=bounds, options=options)
    return np.tensordot(found.x, basis, 1)


@pytest.mark.parametrize(("rho", "adapt"), [(0.1, False), (1, False), (10, False), (1e3, True)])
def test_every_rho_reaches_an_independent_solvers_optimum(rho, adapt):
    target = covariance(0, 6)
    lasso = ToeplitzLasso.start(target[None], window=3, sparsity=0.5)
    lasso.rhos[:] = rho
    assert lasso.solve(target[None], 1e-9, 20_000, adapt=adapt)
    np.testing.assert_allclose(lasso.precisions[0], solve_with_slsqp(target, 2, 3, 0.5), atol=1e-5)
    assert np.any(lasso.precisions == 0)


def test_the_step_cap_is_not_called_convergence():
    target = covariance(0, 6)[None]
    assert not ToeplitzLasso.start(target, 3, 0.5).solve(target, 1e-9, 2)


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 4))
def test_toeplitz_average_is_the_least_squares_projection(seed, size, window):
    matrix = np.random.default_rng(seed).normal(size=(size * window,) * 2)
    expected = sum(tied * np.sum(tied * matrix) / tied.sum() for tied in tied_entries(size, window))
    np.testing.assert_allclose(toeplitz_average(matrix[None], window)[0], expected, atol=1e-12)


def test_the_original_solvers_example_is_reproduced(shared_data):
    folder = shared_data / "ticc"
    series = np.loadtxt(folder / "series.csv.gz", delimiter=",")[:-4]
    labels = np.loadtxt(folder / "labels.txt", dtype=int)
    # That solver's windows look ahead, and are padded with zeros at the end.
    padded = np.pad(series, [(0, 4), (0, 0)])
    values = np.hstack([padded[lag : lag + len(series)] for lag in range(5)])
    members = [values[labels == label] for label in range(5)]
    covariances = np.stack([np.cov(rows, rowvar=False) for rows in members])

    lasso = ToeplitzLasso.start(covariances, window=5, sparsity=0.11)
    assert lasso.solve(covariances, 1e-6, 2000)
    expected = [np.loadtxt(folder / f"precision_{k}.txt", delimiter=",") for k in range(5)]
    assert np.abs(lasso.precisions - expected).max() < 0.006

    gaussians = Gaussians(np.stack([rows.mean(axis=0) for rows in members]), lasso.precisions)
    costs = gaussians.costs(Windows(values, np.full(len(values), 5), 5))
    np.testing.assert_array_equal(viterbi(costs, np.full(len(costs), 300.0)), labels)
