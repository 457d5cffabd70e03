"""Time `method=gru` beside the same network trained with torch.nn.GRU.

python -m scripts.benchmark_gru [--rows 2000 10000] [--steps 5 20]

Both fit five copies on the same planted log, with the same inputs, batch size, optimiser, moving
average and stopping rule. torch.nn.GRU cannot restart within a sequence, so its batches are whole
students, which are equally long here and need no padding. Times are processor seconds on one
thread. PyTorch's import, which a job of `method=gru` never pays, is printed apart.
"""

import argparse
import time
from copy import deepcopy
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from halide_cli.methods.base import load_method
from halide_cli.policies.quantiles import Quantiles
from halide_cli.policies.recurrent_training import fit_recurrent, recurrent_tracker
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Trajectories, follow
from scripts.simulators import planted

SETTINGS = load_method("gru")


def by_hand(data: Trajectories, parts: Parts, rng: np.random.Generator) -> float:
    tracker = recurrent_tracker(data, None)
    return min(fit_recurrent(data, tracker, np.ones(data.n_rows), parts, SETTINGS, rng)[2].trace)


def by_torch(data: Trajectories, parts: Parts, rng: np.random.Generator) -> float:
    import torch
    from torch import nn

    class Network(nn.Module):
        def __init__(self, n_inputs: int) -> None:
            super().__init__()
            self.gru = nn.GRU(n_inputs, SETTINGS.units, batch_first=True)
            self.output = nn.Linear(SETTINGS.units + n_inputs, data.n_actions)

        def forward(self, inputs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
            logits = self.output(torch.cat([self.gru(inputs)[0], inputs], dim=2))
            return nn.functional.cross_entropy(logits.flatten(0, 1), actions.flatten())

    shape = (len(data.lengths), int(data.lengths[0]))
    columns = np.hstack([data.states, follow(recurrent_tracker(data, None), data)], dtype="f")
    inputs = torch.tensor(Quantiles.fit(columns).of(columns)).reshape(*shape, -1)
    actions, loss = torch.tensor(data.actions).reshape(shape), 0.0
    for part in range(parts.count):
        held = parts.of_row[data.starts] == part
        network, students = Network(inputs.shape[2]), np.flatnonzero(~held)
        average, done = deepcopy(network), 0
        pairs = list(average.parameters()), list(network.parameters())
        decay = SETTINGS.weight_decay / data.n_rows
        optimiser = torch.optim.AdamW(
            pairs[1], SETTINGS.learning_rate, (0.9, 0.99), weight_decay=decay, fused=True
        )
        stopping = EarlyStopping[None](SETTINGS, data.n_rows)
        for n_updates in stopping.rounds():
            for batch in rng.choice(students, (n_updates, SETTINGS.batch_size // shape[1])):
                optimiser.zero_grad()
                network(inputs[batch], actions[batch]).backward()
                optimiser.step()
                done += 1
                with torch.no_grad():
                    for mean, now in zip(*pairs, strict=True):
                        mean.lerp_(now, max(1 - SETTINGS.averaging, 4 / (3 + done)))
            with torch.no_grad():
                stopping.offer(None, float(average(inputs[held], actions[held])))
        loss += stopping.loss * held.mean()
    return loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 10_000])
    parser.add_argument("--steps", type=int, nargs="+", default=[5, 20], help="divisors of 40")
    arguments = parser.parse_args()
    started = time.process_time()
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.optim.AdamW([torch.zeros(1)])  # the first one imports PyTorch's compiler
    print(f"Importing PyTorch and its optimiser: {time.process_time() - started:.1f} s\n")
    print("| decisions | per student | by hand: s | log loss | torch.nn.GRU: s | log loss |")
    print("|---|---|---|---|---|---|")
    for n_rows, n_steps in product(arguments.rows, arguments.steps):
        log = planted.switching(0, n_rows // 40, n_features=30)[0]
        data = planted.trajectories(np.random.default_rng(0), log.states, log.actions, n_steps)
        cells = [f"{n_rows:,}", str(n_steps)]
        for fit in (by_hand, by_torch):
            rng, started = np.random.default_rng(0), time.process_time()
            with threadpool_limits(1):
                loss = fit(data, Parts.deal(data, rng), rng)
            cells += [f"{time.process_time() - started:.2f}", f"{loss:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
