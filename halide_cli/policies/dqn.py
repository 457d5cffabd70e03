"""Offline deep Q-learning on logged transitions."""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.diagnostics import Loop
from halide_cli.policies.network import Networks
from halide_cli.policies.settings import NetworkSettings
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.settings import Count, Share
from halide_cli.threads import one_torch_thread
from halide_cli.trajectories import Array, Trajectories

_REFRESHES_PER_ROUND = 10  # each carries the values one step further back


@dataclass(frozen=True)
class DqnSettings(NetworkSettings):
    discount: Share
    target_interval: Count


def fit_q(
    data: Trajectories,
    rewards: Array,
    fitted: Array,
    held_out: Array,
    settings: DqnSettings,
    rng: np.random.Generator,
    device: str,
    conservatism: float = 0.0,
    *,
    until_settled: bool = False,
) -> tuple[Networks, Loop]:
    """Q(x, a) towards r + discount * max Q_target(x', .).

    Training keeps the lowest held-out Bellman error or, with `until_settled`, ends once the values'
    change in a round has stopped falling. The Bellman error can be smallest at the start, as it
    includes the variance of Q(x', .).

    `rewards` and both masks are [row]. The maximum leaves out actions that were never logged,
    whose values nothing would correct. CQL adds `conservatism` * (logsumexp Q(x, .) - Q(x, a))
    to half the squared error.
    """
    import torch

    from halide_cli.policies.device import choose_device
    from halide_cli.policies.stack import Stack

    goes_on = np.append(data.steps[1:] > 0, False)
    logged = np.unique(data.actions[fitted])

    def targets(network: Networks, rows: Array) -> Array:
        ahead = network.logits(data.states[rows + goes_on[rows]])[:, 0, logged].max(axis=1)
        return (rewards[rows] + settings.discount * goes_on[rows] * ahead).astype(np.float32)

    def update(rows: Array, wanted: Array) -> None:
        inputs = torch.as_tensor(data.states[rows], device=place)[None]
        actions = torch.as_tensor(data.actions[rows], device=place).long()[None, None]
        first, second, values = stack.forward(inputs)
        error = values.gather(1, actions) - torch.as_tensor(wanted, device=place)
        at_values = torch.zeros_like(values).scatter_(1, actions, error / len(rows))
        if conservatism:
            excess = values.softmax(dim=1) - torch.zeros_like(values).scatter_(1, actions, 1.0)
            at_values += conservatism * excess / len(rows)
        stack.backward(inputs, first, second, at_values)
        stack.step()

    target = Networks.initial(data.states.shape[1], settings.hidden_units, data.n_actions, rng)
    place = choose_device(device, 3 * settings.batch_size * sum(w.size for w in target.weights))
    stack = Stack(target, settings, data.n_rows, place)
    training, held = np.flatnonzero(fitted), np.flatnonzero(held_out)
    stopping = EarlyStopping[Networks](settings, data.n_rows)
    since_refresh = 0

    def train(n_updates: int) -> Networks:
        nonlocal since_refresh, target
        with one_torch_thread():
            for rows in rng.choice(training, (n_updates, settings.batch_size)):
                update(rows, targets(target, rows))
                since_refresh = (since_refresh + 1) % settings.target_interval
                if since_refresh == 0:
                    target = stack.averaged()
        return stack.averaged()

    def taken(network: Networks) -> Array:
        return network.logits(data.states[held])[np.arange(len(held)), 0, data.actions[held]]

    if not until_settled:
        for network in map(train, stopping.rounds()):
            stopping.offer(
                network, float(np.square(taken(network) - targets(network, held)).mean())
            )
        return stopping.best, replace(stopping.loop, measure="held-out squared Bellman error")

    before, size = taken(target), _REFRESHES_PER_ROUND * settings.target_interval
    for done in range(0, settings.max_updates, size):
        network = train(min(size, settings.max_updates - done))
        values = taken(network)
        stopping.offer(network, float(np.sqrt(np.square(values - before).mean())))
        before = values
        if stopping.loop.converged:
            break
    return network, replace(stopping.loop, measure="change in the held-out values")
