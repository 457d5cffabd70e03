"""From single decisions to whole episodes: a policy's own later choices, and how far it may go.

An advantage A assumes that the later choices are the logged ones. Under a policy pi, a decision
then seems to add g_t = sum_a (pi_a - usual_a) A_a. But pi's choice at t also moves the student to
states where its own later choices add more or less.

Backward induction. The advantage under pi's own later choices solves, over logged episodes,

    A^pi(s, a) = A(s, a) + what a adds in s to sum_{k > t} g_k,   with g from A^pi.

The trust region. That is solved only among the states that the log saw. To second order,

    gain = E sum_t g_t  +  E sum_t (rho_t - 1) sum_{k > t} g_k,   with g from A,

where rho_t = pi / usual at the logged action. The second term's size over the first's is the
interference. Where it is 0, each decision can be judged alone, and a greedy policy is safe however
long the episode. Where it is 1, only whole episodes speak for a policy, and n of them speak for
those within a Kullback-Leibler divergence of about log n, beyond which importance sampling fails.
Our rule joins these two ends. It is no theorem, and its factor was chosen on simulators:

    interference * divergence of an episode <= 2 log n.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from halide_cli.stats.nested import Effects
from halide_cli.stats.ridge import CrossFit
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Sequences

_DOUBT = 2.0  # standard errors that are added to the interference
_BUDGET = 2.0
_ROUNDS = 5  # each goes half of the way, since whole steps can swing back and forth


@dataclass(frozen=True, eq=False)
class Episodes:
    """Logged episodes, on which policies [row, action] are judged."""

    data: Sequences
    usual: Array  # [row, action]
    contrasts: Array  # [row, action]
    by_state: CrossFit  # on functions of the state

    @classmethod
    def of(
        cls, data: Sequences, usual: Array, contrasts: Array, functions: Array, parts: Parts
    ) -> "Episodes":
        return cls(data, np.maximum(usual, 1e-300), contrasts, CrossFit.of(functions, parts))

    def gains(self, policy: Array, advantages: Array) -> Array:
        """g [row]"""
        return np.sum((policy - self.usual) * advantages, axis=1)

    def knock_on(self, policy: Array, advantages: Array) -> tuple[float, float]:
        """The gain's second term, and its standard error.

        Where the first of two choices doubles what the second can add:

        >>> data, usual = Sequences(np.full(100, 2)), np.full((200, 2), 0.5)
        >>> contrasts = np.tile([[0.5, -0.5], [0, 0], [-0.5, 0.5], [0, 0]], (50, 1))
        >>> advantages = np.outer(np.tile([0, 2, 0, 1], 50), [1, -1])
        >>> parts = Parts.deal(data, np.random.default_rng(0))
        >>> episodes = Episodes.of(data, usual, contrasts, np.eye(2)[data.steps], parts)
        >>> round(episodes.knock_on(np.array([1, 0]), advantages)[0], 1)
        0.5
        """
        excess = np.sum(policy / self.usual * self.contrasts, axis=1)  # rho - 1
        sums = np.add.reduceat(excess * self._later(policy, advantages), self.data.starts)
        return float(sums.mean()), float(sums.std() / np.sqrt(len(sums)))

    def within_reach(self, policy: Array, advantages: Array, least: float) -> bool:
        """Whether the policy lies in the trust region, with an interference of at least `least`."""
        n_students = len(self.data.lengths)
        second, error = self.knock_on(policy, advantages)
        first = self.gains(policy, advantages).sum() / n_students
        divergence = rel_entr(policy, self.usual).sum() / n_students
        second = max(abs(second) + _DOUBT * error, least * abs(first))
        return bool(second * divergence <= first * _BUDGET * np.log(n_students))

    def plan(self, advantages: Array, terms: Effects, follow: Callable[[Array], Array]) -> Array:
        """A^pi - A as coefficients of `terms` [column], where pi = follow(A^pi)."""
        effects = CrossFit.of(terms.under(self.contrasts), self.by_state.parts)
        added = np.zeros(len(terms.action))
        for _ in range(_ROUNDS):
            planned = advantages + terms.of_actions(added)
            later = self._later(follow(planned), planned)
            added = (added + effects.weights(later[:, None]).mean(axis=0)[:, 0]) / 2
        return added

    def _later(self, policy: Array, advantages: Array) -> Array:
        """sum_{k > t} g_k [row], less what the state predicts, which no choice in it changes."""
        so_far, data = np.cumsum(self.gains(policy, advantages)), self.data
        later = so_far[(data.starts + data.lengths - 1)[data.owners]] - so_far
        return self.by_state.residuals(later.astype(self.by_state.columns.dtype))
