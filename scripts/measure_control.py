"""How well `edm` and `bc` control the tasks of EDM's own paper, from a few demonstrations.

    python scripts/measure_control.py ZOO [--tasks CartPole-v1] [--seeds 10] [KEY=VALUE ...]

ZOO is the folder trained_agents/ppo2 of github.com/araffin/rl-baselines-zoo, whose experts EDM's
code names. As in that paper, a learner sees every 20th decision of each demonstration, and then
acts greedily. KEY=VALUE changes a setting of `edm`. It needs the `benchmark` extra, and gives the
figures of docs/method.md. Seeds below FIRST_SEED served to develop the method.
"""

import argparse
import pickletools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from omegaconf import OmegaConf

from halide_cli.methods.base import FitContext, load_method
from halide_cli.trajectories import Array, Demonstrations, Trajectories

Policy = Callable[[Array], Array]  # states [episode, feature] -> actions [episode]

TASKS = ("CartPole-v1", "Acrobot-v1")
SIZES = (1, 3, 7, 15)
FIRST_SEED = 100
STRIDE = 20
N_TEST_EPISODES = 20
EXPERT_UNITS = 64


def buffers_of(path: Path, dtype: type) -> list[Array]:
    """The arrays in a pickle, flat and in order. Its opcodes are listed, and never run."""
    opcodes = pickletools.genops(path.read_bytes())
    found = [data for code, data, _ in opcodes if code.name.endswith("BINBYTES") and len(data) > 2]
    return [np.frombuffer(data, dtype) for data in found]


def load_expert(zoo: Path, task: str) -> Policy:
    # The file ends with the layers of the policy and of its critic in turn, then three heads.
    w1, b1, _, _, w2, b2, _, _, _, _, w3, b3, _, _ = buffers_of(zoo / f"{task}.pkl", np.float32)[
        -14:
    ]
    scaling = zoo / task / "obs_rms.pkl"

    moments = buffers_of(scaling, np.float64) if scaling.exists() else None

    def act(states: Array) -> Array:
        if moments:
            mean, variance = moments
            states = np.clip((states - mean) / np.sqrt(variance + 1e-8), -10, 10)
        first = np.tanh(states @ w1.reshape(-1, EXPERT_UNITS) + b1)
        second = np.tanh(first @ w2.reshape(EXPERT_UNITS, -1) + b2)
        return (second @ w3.reshape(EXPERT_UNITS, -1) + b3).argmax(axis=1)

    return act


def play(task: str, policy: Policy, n_episodes: int, seed: int) -> Iterator[tuple[Array, ...]]:
    """At each step: which episodes still run, and their states, actions and rewards. [episode]"""
    environments = gymnasium.make_vec(task, n_episodes)
    states, _ = environments.reset(seed=seed)
    running = np.ones(n_episodes, bool)
    while running.any():
        actions = policy(states)
        following, rewards, ended, cut_off, _ = environments.step(actions)
        yield running, states, actions, rewards
        states, running = following, running & ~ended & ~cut_off


def mean_return(task: str, policy: Policy, seed: int) -> float:
    steps = play(task, policy, N_TEST_EPISODES, 1000 * seed + 500)
    return sum(rewards @ running for running, _, _, rewards in steps) / N_TEST_EPISODES


def demonstrate(task: str, expert: Policy, n_episodes: int, seed: int) -> Trajectories:
    """Every 20th decision of each episode, from a random offset."""
    steps = zip(*play(task, expert, n_episodes, 1000 * seed), strict=True)
    running, states, actions, _ = (np.stack(values, axis=1) for values in steps)  # [episode, step]
    offsets = np.random.default_rng(seed).integers(STRIDE, size=(n_episodes, 1))
    kept = running & (np.arange(running.shape[1]) % STRIDE == offsets)
    n_actions = int(gymnasium.make(task).action_space.n)
    return Trajectories(
        kept.sum(axis=1), states[kept], actions[kept], np.ones(kept.sum()), n_actions
    )


def imitate(name: str, overrides: dict[str, Any], shown: Trajectories, seed: int) -> Policy:
    """The method's greedy policy, on features that are scaled and clipped as `halide fit` does."""
    mean, scale = shown.states.mean(axis=0), shown.states.std(axis=0) + 1e-9
    scaled = ((shown.states - mean) / scale).astype(np.float32)
    data = Trajectories(shown.lengths, scaled, shown.actions, shown.gaps, shown.n_actions)
    unranked = np.zeros(len(data.lengths), int)
    demonstrations = Demonstrations(data, np.zeros(data.n_rows), unranked, unranked)
    context = FitContext(np.random.default_rng(seed))
    predictor = load_method(name, overrides).fit(demonstrations, context)

    def act(states: Array) -> Array:
        clipped = np.clip((states - mean) / scale, scaled.min(axis=0), scaled.max(axis=0))
        forecast, _ = predictor.predict({}, clipped, np.ones(len(states)))
        return forecast.probabilities.argmax(axis=1)

    return act


def show(label: str, returns: list[float]) -> None:
    error = np.std(returns, ddof=1) / np.sqrt(len(returns))
    each = " ".join(f"{value:.0f}" for value in returns)
    print(f"{label}: {np.mean(returns):.0f} ± {error:.0f} ({each})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("zoo", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_intermixed_args()
    overrides = OmegaConf.to_container(OmegaConf.from_dotlist(arguments.overrides))
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    for task in arguments.tasks:
        expert = load_expert(arguments.zoo, task)
        show(f"{task}, the expert", [mean_return(task, expert, seed) for seed in seeds])
        for size in arguments.sizes:
            shown = {seed: demonstrate(task, expert, size, seed) for seed in seeds}
            for name, changed in [("bc", {}), ("edm", overrides)]:
                returns = [
                    mean_return(task, imitate(name, changed, shown[seed], seed), seed)
                    for seed in seeds
                ]
                show(f"{task}, {size} demonstrations, {name}", returns)


if __name__ == "__main__":
    main()
