"""The numerical kernels, each timed beside its peer in this process."""

import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

import halide_cli
from benchmarks import Rows
from halide_cli.methods.base import load_method
from halide_cli.policies.network import Networks
from halide_cli.policies.trainer import EdmTrainer
from halide_cli.segmentation.gaussians import Gaussians, state_moments
from halide_cli.segmentation.ticc import Ticc, objective
from halide_cli.segmentation.toeplitz import ToeplitzLasso
from halide_cli.segmentation.windows import Windows
from halide_cli.settings import read_preset
from halide_cli.simulation.catalogue import tables
from halide_cli.trajectories import Array, Sequences

FEATURES, HIDDEN, BATCH, ACTIONS, LANGEVIN_STEPS = 130, 64, 64, 3, 20
BUFFER = 10_000


def seconds(call: Callable[[], object]) -> float:
    """Of the processor, so that other programs on the same cores do not count."""
    started = time.process_time()
    call()
    return time.process_time() - started


def side_by_side(calls: list[Callable[[], object]], repeats: int) -> Array:
    """Median seconds of each call on one thread. They take turns, so a busy moment hits all."""
    with threadpool_limits(1):
        return np.median([[seconds(call) for call in calls] for _ in range(repeats)], axis=0)


def plain_edm() -> Callable[[int], None]:
    """Updates of one EDM policy as a textbook would write them, with autograd throughout."""
    torch.set_num_threads(1)
    layers = [nn.Linear(FEATURES, HIDDEN), nn.ELU(), nn.Linear(HIDDEN, HIDDEN), nn.ELU()]
    network = nn.Sequential(*layers, nn.Linear(HIDDEN, ACTIONS))
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
    states, actions = torch.randn(2000, FEATURES), torch.randint(ACTIONS, (2000,))
    buffer = torch.randn(BUFFER, FEATURES)

    def train(n_updates: int) -> None:
        for _ in range(n_updates):
            rows, slots = torch.randint(len(states), (BATCH,)), torch.randint(BUFFER, (BATCH,))
            samples = torch.where(torch.rand(BATCH, 1) < 0.05, states[rows], buffer[slots])
            for _ in range(LANGEVIN_STEPS):
                samples.requires_grad_()
                (slope,) = torch.autograd.grad(network(samples).logsumexp(1).sum(), samples)
                samples = samples.detach() + 0.01 * slope + 0.01 * torch.randn_like(slope)
            buffer[slots] = samples
            logits = network(states[rows])
            gap = network(samples).logsumexp(1).mean() - logits.logsumexp(1).mean()
            loss = nn.functional.cross_entropy(logits, actions[rows]) + gap + gap**2
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return train


def yardstick() -> float:
    train = plain_edm()
    train(20)
    return seconds(lambda: train(1000))


def edm() -> Rows:
    rng, updates = np.random.default_rng(0), 20
    states = rng.normal(size=(2000, FEATURES)).astype(np.float32)
    actions, weights = rng.integers(ACTIONS, size=2000), np.ones((2000, 3))
    same = {"batch_size": BATCH, "langevin.steps": LANGEVIN_STEPS, "langevin.buffer": BUFFER}
    start = Networks.initial(FEATURES, HIDDEN, ACTIONS, rng, count=3)
    trainer = EdmTrainer(start, states, actions, load_method("edm", same), rng, "cpu")
    peers = [plain_edm() for _ in range(3)]
    ours, plain = side_by_side(
        [lambda: trainer.train(weights, updates), lambda: [train(updates) for train in peers]], 15
    )
    yield (
        f"one EDM update for each of 3 policies, {LANGEVIN_STEPS} Langevin steps",
        f"{1e3 * ours / updates:.1f} ms against autograd's {1e3 * plain / updates:.1f}: "
        f"{plain / ours:.1f} times faster",
        "4 times",
        plain / ours >= 4,
    )


def admm() -> Rows:
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3000, FEATURES)) @ rng.normal(size=(FEATURES, FEATURES)) / 11
    windows = Windows.over(points, Sequences(np.array([len(points)])), 2)
    _, covariances = state_moments(windows, np.zeros(len(points), int), 1, 0.01, 0.0)
    lasso = ToeplitzLasso.start(covariances, 2, 1e-3)
    step, bare = side_by_side(
        [lambda: lasso.step(covariances, np.arange(1)), lambda: np.linalg.eigh(covariances[0])], 60
    )
    yield (
        "one ADMM step, 260 dimensions",
        f"{1e3 * step:.1f} ms: {step / bare:.2f} times its eigendecomposition",
        "1.5 times",
        step / bare <= 1.5,
    )


def ticc(path: Path) -> Rows:
    """Both solvers get the same windows, and both answers are scored by our Eq. 2."""
    import fast_ticc

    series, window, n_states, sparsity, beta = np.loadtxt(path, delimiter=","), 5, 5, 0.11, 300.0
    # Oldest state first, as fast-ticc stacks them. No window is short.
    values = np.hstack([series[lag : len(series) - window + 1 + lag] for lag in range(window)])
    windows = Windows(values, np.full(len(values), window), window)
    single = Windows(values.astype(np.float32), windows.blocks, window)  # as halide holds them
    switch_costs = np.append(0.0, np.full(len(values) - 1, beta))
    plain = {"ticc.sparsity": sparsity, "ticc.covariance_floor": 1e-9, "ticc.pooling": 0.0}
    settings = load_method("halide", plain).ticc

    def score(labels: Array, precisions: Array) -> float:
        means, _ = state_moments(windows, labels, len(precisions), 0.0, 0.0)
        costs = Gaussians(means, precisions).costs(windows)
        return objective(costs, labels, switch_costs, precisions, sparsity) / len(labels)

    def peer(rows: Array, iterations: int) -> tuple[Array, Array]:
        with redirect_stdout(None):
            found = fast_ticc.ticc_labels(rows, window, n_states, sparsity, beta, iterations)
        labels = np.array(found.point_labels)
        return labels[labels >= 0], np.array(found.markov_random_fields)

    def own(seed: int) -> tuple[Array, Array]:
        whole, rng = Sequences(np.array([len(values)])), np.random.default_rng(seed)
        fit = Ticc.best_start(single, whole, switch_costs, n_states, settings, rng)
        fit.run(switch_costs, settings.max_rounds)
        return fit.labels, fit.gaussians.precisions

    def timed(solve: Callable[[int], tuple[Array, Array]]) -> Array:
        runs = []
        for seed in range(3):
            started = time.perf_counter()
            answer = solve(seed)
            runs.append((time.perf_counter() - started, score(*answer)))
        return np.median(runs, axis=0)

    peer(series[::10], 1)  # compiles its kernels, which is left out of its time
    theirs, their_value = timed(lambda _: peer(series, 1000))
    with threadpool_limits(1):
        ours, our_value = timed(own)
    yield (
        "TICC on the original solver's example, median of 3",
        f"{ours:.2f} s against fast-ticc's {theirs:.1f}: {theirs / ours:.0f} times faster; "
        f"objective per row {our_value:.4f} against {their_value:.4f}",
        "20 times, at an objective no higher",
        theirs / ours >= 20 and our_value <= their_value,
    )


def live() -> Rows:
    decisions, students, _ = tables(read_preset("dataset", "simulated"))
    for method in ("halide", "halide_plus"):
        policy, times = halide_cli.fit(decisions, students, method=method), []
        for _, rows in decisions.head(1000).groupby("student"):
            student = policy.start()
            for row in rows.to_dict("records"):
                started = time.perf_counter()
                student.predict(row, time=row["time"])
                student.observe(row["action"])
                times.append(time.perf_counter() - started)
        median = 1e3 * np.median(times)
        yield f"one live step of `{method}`", f"median {median:.2f} ms", "2 ms", median < 2
