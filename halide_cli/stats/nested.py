"""The structural nested mean model (Robins, 1994): what each action adds to a final outcome.

Taking a_t in place of a draw from a policy changes the outcome by the blip

    (E(s_t, a_t) - E(s_t, policy)) psi

for effect terms E, which are functions of the state times indicators of the action. With the
contrast c_t, the action taken less its propensities, Z_t = E(s_t, c_t) has mean 0 whatever came
before. So the outcome less its blips is uncorrelated with Z, and that identifies psi even where
nothing else about the outcome is modelled rightly.

There are more terms than a log can settle, so psi has a prior. To value a given policy it is
normal, which keeps the estimate linear in the outcomes, and its error known. To find a policy it is
spike and slab (spike_slab.py), which picks the few terms that matter.
"""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.trajectories import Array

_HEAVIEST = 30.0  # a row's weight, or one tiny propensity would drown all other rows


def contrasts(actions: Array, modelled: Array, logged: Array) -> Array:
    """c_t [row, action], from a model of all propensities [row, action] and the logged ones [row].

    Weighting by the modelled over the logged propensity gives c_t a mean of 0, although only the
    taken action's is known, and even where it depended on something that the log lacks.

    >>> contrasts(np.array([1]), np.array([[0.5, 0.5]]), np.array([0.25])).tolist()
    [[-1.0, 1.0]]
    """
    fitted = modelled[np.arange(len(actions)), actions]
    weights = np.where(np.isnan(logged), 1.0, np.minimum(fitted / logged, _HEAVIEST))
    weights[logged == 1] = 0.0  # no other action was possible, so the row compares nothing
    return weights[:, None] * (np.eye(modelled.shape[1])[actions] - modelled)


@dataclass(frozen=True, eq=False)
class Effects:
    """The effect terms E. Each column is one function of the state, for one action.

    >>> effects = Effects.crossed(np.array([[1.0, 3]]), n_actions=2)
    >>> effects.under(np.array([[0.25, 0.75]])).tolist()
    [[0.25, 0.75, 0.75, 2.25]]
    """

    functions: Array  # [row, function]
    function: Array  # [column]
    action: Array  # [column]

    @classmethod
    def crossed(cls, functions: Array, n_actions: int) -> "Effects":
        """Every function [row, function] for every action, in the order [function, action]."""
        function, action = np.indices((functions.shape[1], n_actions)).reshape(2, -1)
        return cls(functions, function, action)

    def take(self, rows: Array | slice) -> "Effects":
        return replace(self, functions=self.functions[rows])

    def under(self, shares: Array) -> Array:
        """E(s, shares) [row, column], for a policy or a contrast [row, action]."""
        return self.functions[:, self.function] * shares[:, self.action]

    def summed(self, shares: Array, starts: Array) -> Array:
        """`under`, summed over each trajectory, an action at a time. [trajectory, column]"""
        sums = np.empty((len(starts), len(self.action)))
        for action, share in enumerate(shares.T):
            terms = self.functions[:, self.function[self.action == action]] * share[:, None]
            sums[:, self.action == action] = np.add.reduceat(terms, starts, dtype=float)
        return sums

    def project(self, weights: Array, shares: Array) -> Array:
        """weights' `under`(shares) [weight, column], skipping the actions that have no share."""
        product = np.zeros((weights.shape[1], len(self.action)))
        for action in np.flatnonzero(shares.any(axis=0)):
            own = self.action == action
            product[:, own] = weights.T @ (
                self.functions[:, self.function[own]] * shares[:, [action]]
            )
        return product

    def of_actions(self, psi: Array) -> Array:
        """Each action's effect [row, action], from coefficients [column]."""
        table = np.zeros((self.functions.shape[1], self.action.max() + 1))
        table[self.function, self.action] = psi
        return self.functions @ table
