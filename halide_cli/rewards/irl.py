"""The high-level reward regulator, by EM over maximum-likelihood IRL (HALIDE 3.4)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from halide_cli.diagnostics import Loop
from halide_cli.settings import Count, Positive, Settings, Share
from halide_cli.trajectories import Array

_MAX_EM_ROUNDS = 50
_EM_TOLERANCE = 1e-5


@dataclass(frozen=True)
class RegulatorSettings(Settings):
    sigma: Positive
    discount: Share
    l2: Positive
    smoothing: Positive
    n_rewards: Count


@dataclass(frozen=True, eq=False)
class Episodes:
    """High-level trajectories: one step per segment, in order."""

    students: Array  # [segment] from 0
    states: Array  # [segment]
    strategies: Array  # [segment]

    def counts(self, shape: tuple[int, int]) -> Array:
        """Visits. [student, state, strategy]"""
        counts = np.zeros((self.students.max() + 1, *shape))
        np.add.at(counts, (self.students, self.states, self.strategies), 1)
        return counts

    def transitions(self, shape: tuple[int, int], smoothing: float) -> Array:
        """P(q' | q, o): [state, strategy, next state], where the last next state is the end."""
        n_states = shape[0]
        last = np.diff(self.students, append=-1) != 0
        following = np.where(last, n_states, np.roll(self.states, -1))
        counts = np.full((*shape, n_states + 1), smoothing)
        np.add.at(counts, (self.states, self.strategies, following), 1)
        return counts / counts.sum(axis=2, keepdims=True)


def soft_policy(rewards: Array, transitions: Array, discount: float) -> Array:
    """log pi(o | q) at the fixed point of soft value iteration. [state, strategy]

    Q = R + discount * P V, with V = logsumexp Q and V(end) = 0. Newton's method finds it.

    >>> always_ends = np.array([[[0.0, 1.0], [0.0, 1.0]]])
    >>> np.exp(soft_policy(np.log([[1.0, 3.0]]), always_ends, discount=0.8))
    array([[0.25, 0.75]])
    """
    onward = discount * transitions[..., :-1]
    values = np.zeros(len(rewards))
    for _ in range(100):
        action_values = rewards + onward @ values
        backed_up = np.logaddexp.reduce(action_values, axis=1)
        log_policy = action_values - backed_up[:, None]
        if np.abs(backed_up - values).max() < 1e-11:
            break
        values += np.linalg.solve(_bellman_matrix(log_policy, onward), backed_up - values)
    return log_policy


def _bellman_matrix(log_policy: Array, onward: Array) -> Array:
    return np.eye(len(onward)) - np.einsum("qo,qon->qn", np.exp(log_policy), onward)


def log_likelihood(
    rewards: Array, counts: Array, transitions: Array, discount: float
) -> tuple[float, Array]:
    """sum counts * log pi, and its gradient in the rewards. Tables are [state, strategy]."""
    log_policy = soft_policy(rewards, transitions, discount)
    policy, onward = np.exp(log_policy), discount * transitions[..., :-1]
    direct = counts - counts.sum(axis=1, keepdims=True) * policy
    # A reward also moves the values of the states that lead to it.
    through_values = np.linalg.solve(
        _bellman_matrix(log_policy, onward).T, np.einsum("qo,qon->n", direct, onward)
    )
    return float(np.sum(counts * log_policy)), direct + through_values[:, None] * policy


def fit_rewards(
    counts: Array, transitions: Array, settings: RegulatorSettings, start: Array
) -> Array:
    """ML-IRL: the rewards [state, strategy] that best explain the counts, less an L2 penalty."""
    total = max(counts.sum(), 1.0)

    def loss(flat: Array) -> tuple[float, Array]:
        fit, slope = log_likelihood(
            flat.reshape(start.shape), counts, transitions, settings.discount
        )
        return (
            settings.l2 / 2 * flat @ flat - fit / total,
            settings.l2 * flat - slope.ravel() / total,
        )

    return minimize(loss, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)


@dataclass(frozen=True, eq=False)
class Regulator:
    rewards: Array  # [table, state, strategy], within -1 to 1
    log_policies: Array  # [table, state, strategy]
    shares: Array  # [table]
    transitions: Array  # [state, strategy, next state]
    sigma: float

    def keep(self, states: Array) -> "Regulator":
        """The regulator of these states alone, once the others have been dropped."""
        transitions = self.transitions[states][..., [*states, -1]]
        transitions /= transitions.sum(axis=2, keepdims=True)
        rewards, log_policies = self.rewards[:, states], self.log_policies[:, states]
        return Regulator(rewards, log_policies, self.shares, transitions, self.sigma)

    def step_rewards(self, episodes: Episodes, students: Array, strategy_posterior: Array) -> Array:
        """r_t(q) = sum_o P(o | x_t, a_t) R(q, o), the step's reward in each state. [row, state]

        `students` is [row], and `strategy_posterior` is [row, strategy].
        """
        return np.einsum("rqo,ro->rq", self._tables(episodes)[students], strategy_posterior)

    def _tables(self, episodes: Episodes) -> Array:
        """Each student's blend of the reward tables. [student, state, strategy]"""
        counts = episodes.counts(self.rewards.shape[1:])
        memberships = softmax(_evidence(counts, self.log_policies, self.shares), axis=1)
        return np.einsum("sm,mqo->sqo", memberships, self.rewards)


def _evidence(counts: Array, log_policies: Array, shares: Array) -> Array:
    return np.einsum("sqo,mqo->sm", counts, log_policies) + np.log(shares + 1e-300)


def fit_regulator(
    episodes: Episodes,
    shape: tuple[int, int],
    settings: RegulatorSettings,
    rng: np.random.Generator,
) -> tuple[Regulator, Loop]:
    """EM-IRL over `n_rewards` tables. `shape` is (states, strategies).

    Here, five students each use strategy 1 in state 0, and then strategy 0 in state 1.

    >>> episodes = Episodes(np.arange(10) // 2, np.tile([0, 1], 5), np.tile([1, 0], 5))
    >>> settings = RegulatorSettings(sigma=0.5, discount=0.8, l2=0.01, smoothing=0.1, n_rewards=1)
    >>> regulator, _ = fit_regulator(episodes, (2, 2), settings, np.random.default_rng(0))
    >>> regulator.rewards[0].argmax(axis=1)
    array([1, 0])
    """
    counts, transitions = episodes.counts(shape), episodes.transitions(shape, settings.smoothing)
    memberships = rng.dirichlet(np.ones(settings.n_rewards), len(counts))
    rewards = np.zeros((settings.n_rewards, *shape))
    trace: list[float] = []
    converged = False
    while not converged and len(trace) < _MAX_EM_ROUNDS:
        for table, weighted in enumerate(np.einsum("sm,sqo->mqo", memberships, counts)):
            rewards[table] = fit_rewards(weighted, transitions, settings, rewards[table])
        log_policies = np.stack([soft_policy(r, transitions, settings.discount) for r in rewards])
        shares = memberships.mean(axis=0)
        evidence = _evidence(counts, log_policies, shares)
        memberships = softmax(evidence, axis=1)
        trace.append(float(np.logaddexp.reduce(evidence, axis=1).sum() / counts.sum()))
        settled = len(trace) > 1 and abs(trace[-1] - trace[-2]) < _EM_TOLERANCE
        converged = settled or settings.n_rewards == 1
    rewards /= np.maximum(1.0, np.abs(rewards).max(axis=(1, 2), keepdims=True))
    loop = Loop(converged, "log-likelihood per segment", trace)
    return Regulator(rewards, log_policies, shares, transitions, settings.sigma), loop
