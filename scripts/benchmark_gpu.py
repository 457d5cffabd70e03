"""Check that a CUDA GPU agrees with the CPU, and measure from what size it pays."""

import time

import numpy as np
import torch
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

import halide_cli
from halide_cli.methods.base import load_method
from halide_cli.policies.device import GPU_PAYS_FROM
from halide_cli.policies.network import Networks
from halide_cli.policies.trainer import EdmTrainer, work_per_update
from halide_cli.settings import read_preset
from halide_cli.simulation.catalogue import tables

DEVICES = ("cpu", "cuda")
# Method, policies, features, hidden units, batch size.
SIZES = [
    ("bc", 1, 130, 64, 128),
    ("edm", 1, 130, 64, 128),
    ("edm", 3, 130, 64, 128),
    ("bc", 1, 130, 256, 128),
    ("bc", 3, 1000, 64, 128),
    ("edm", 3, 130, 128, 128),
    ("edm", 3, 1000, 64, 128),
    ("edm", 3, 130, 256, 128),
    ("edm", 3, 130, 512, 512),
]


def trainer(size: tuple[str, int, int, int, int], device: str, **more: float) -> EdmTrainer:
    method, n_policies, n_features, hidden, batch = size
    rng = np.random.default_rng(0)
    states = rng.normal(size=(2000, n_features)).astype(np.float32)
    start = Networks.initial(n_features, hidden, 3, rng, n_policies)
    settings = load_method(method, {"batch_size": batch, **more})
    return EdmTrainer(start, states, states[:, :3].argmax(axis=1), settings, rng, device)


def speed() -> None:
    print("| method | policies | features | units | batch | work | CPU ms | GPU ms | auto |")
    for size in SIZES:
        method, n_policies, *_, batch = size
        times, weights = [], np.ones((2000, n_policies))
        for device in DEVICES:
            timed = trainer(size, device)
            timed.train(weights, 5)
            started = time.perf_counter()
            networks = timed.train(weights, 50)
            times.append(1e3 * (time.perf_counter() - started) / 50)
        work = work_per_update(networks, load_method(method, {"batch_size": batch}))
        cells = [*size, f"{work:.1e}", *(f"{t:.2f}" for t in times), DEVICES[work >= GPU_PAYS_FROM]]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def same_updates() -> None:
    """The devices draw different noise, so without it they must take the same steps."""
    quiet = {"langevin.noise": 0.0, "langevin.restart_rate": 0.0}
    states = np.random.default_rng(1).normal(size=(500, 130))
    cpu, gpu = (
        trainer(SIZES[2], device, **quiet).train(np.ones((2000, 3)), 100) for device in DEVICES
    )
    gap = np.abs(np.exp(cpu.log_probabilities(states)) - np.exp(gpu.log_probabilities(states)))
    print(f"100 EDM updates without noise: probabilities differ by at most {gap.max():.1e}.")


def same_scores() -> None:
    decisions, students, _ = tables(read_preset("dataset", "simulated"))
    training, test = (decisions[(decisions["semester"] == "S25") == last] for last in (False, True))
    print("| method | device | AUC, seeds 0 to 2 | log loss | seconds |")
    for method in ("bc", "edm", "mil", "gp_dqn", "halide", "halide_plus"):
        for device in DEVICES:
            started, aucs, losses = time.perf_counter(), [], []
            for seed in range(3):
                policy = halide_cli.fit(training, students, method=method, seed=seed, device=device)
                found = policy.predict(test)
                scored = found["action"], found.filter(like="p_").to_numpy()
                aucs.append(f"{roc_auc_score(*scored, multi_class='ovr', average='weighted'):.3f}")
                losses.append(f"{log_loss(*scored):.3f}")
            seconds = f"{(time.perf_counter() - started) / 3:.1f}"
            cells = [method, device, " ".join(aucs), " ".join(losses), seconds]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA GPU.")
    began = time.perf_counter()
    trainer(SIZES[1], "cuda").train(np.ones((2000, 1)), 1)
    start_up = time.perf_counter() - began
    print(f"{torch.cuda.get_device_name()}: the first update takes {start_up:.1f} s.")
    with threadpool_limits(1):
        same_updates()
        speed()
        same_scores()
