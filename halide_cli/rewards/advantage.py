"""How much each action adds to a student's final outcome, and how sure the log is of it.

The structural nested mean model of stats/nested.py, with blips against the students' own policy.
With f the basis and c_t the contrast, the equations are then those of a regression:

    outcome = what the start predicts + luck along the way + sum_t f(x_t)' W c_t + noise.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.rewards.basis import CONSTANT, KNOT, PRODUCT, SLOPE, Basis
from halide_cli.rewards.mediators import find_mediators
from halide_cli.rewards.returns import beyond_start
from halide_cli.stats import nested, ridge
from halide_cli.stats.nested import Effects
from halide_cli.stats.spike_slab import Regression
from halide_cli.trajectories import Array, Demonstrations

_MOST_TERMS = 800  # functions times actions
_CHUNK = 4096  # rows held in float64 at a time
_FEWEST_STUDENTS = 10
_WILD = 4.0  # standard deviations, beyond which an outcome is pulled in
_MEDIATOR = PRODUCT + 1  # the family of the effects on the next state
# [family, 2] the beta prior of the share of its terms that have an effect.
_ACTIVE = np.array([[1.0, 1.0], [0.7, 1.0], [0.2, 3.0], [0.1, 8.0], [1.0, 1.0]])
_EXPLAINED = 0.05  # the share of the outcome's remaining variance that actions may well explain
_CERTAIN = 30.0  # a log Bayes factor beyond which more would change nothing


@dataclass(frozen=True, eq=False)
class Advantage:
    basis: Basis
    weights: Array  # [function, action] the posterior mean of W, in the outcome's unit
    draws: Array  # [draw, function, action] from the posterior
    evidence: float  # the Bayes factor of "the actions matter" against "they do not"
    logged_share: float  # of the decisions; the others' propensities were estimated

    def of(self, states: Array, steps: Array, usual: Array) -> tuple[Array, Array]:
        """Each action's gain over the `usual` policy: its mean and deviation. [row, action]"""
        mean, deviation = np.empty((2, *usual.shape))
        for rows in _chunks(len(states)):
            functions = self.basis.of(states[rows], steps[rows])
            mean[rows] = _centred(functions @ self.weights, usual[rows])
            errors = _centred(functions @ self.draws, usual[rows]) - mean[rows]
            deviation[rows] = np.sqrt(np.mean(errors**2, axis=0))
        return mean, deviation


def fit_advantage(
    shown: Demonstrations, usual: Array, confounding: float, rng: np.random.Generator
) -> Advantage:
    """`usual` [row, action] is a fitted policy of the students. Logged propensities correct it.

    Where they are missing, a confounder may correlate actions with the outcome: by
    `confounding`, or by as much as the strongest feature does. That bias adds to the error, so
    however many students there are, they are worth at most 1 / bias^2.
    """
    data, n_students = shown.trajectories, len(shown.returns)
    basis = Basis.fit(data.states, data.steps, max(2, _MOST_TERMS // data.n_actions), rng)
    given = np.full(data.n_rows, np.nan) if shown.propensities is None else shown.propensities
    contrasts = nested.contrasts(data.actions, usual, given).astype(np.float32)
    logged = float(np.mean(~np.isnan(given)))
    nothing = np.zeros((len(basis.families), data.n_actions))
    if n_students < _FEWEST_STUDENTS or np.ptp(shown.returns) == 0 or np.ptp(data.actions) == 0:
        return Advantage(basis, nothing, nothing[None], 0.0, logged)

    functions = np.empty((data.n_rows, len(basis.families)), np.float32)
    for rows in _chunks(data.n_rows):
        functions[rows] = basis.of(data.states[rows], data.steps[rows])
    mediators = find_mediators(data, basis.families, functions, contrasts, rng)
    outcome = _unexplained_outcome(shown, basis.families, functions, mediators.luck)
    unit = max(outcome.std(), 1e-300)

    direct = Effects.crossed(functions, data.n_actions).summed(contrasts, data.starts)
    # Actions share a scale, or a rare one would be allowed the largest effects.
    shared = np.sqrt(direct.var(axis=0).reshape(nothing.shape).mean(axis=1))
    scales = np.append(mediators.effects.std(axis=0), np.repeat(shared, data.n_actions)) + 1e-9
    columns = np.hstack([mediators.effects, direct])
    n_mediators = mediators.effects.shape[1]
    families = np.append(np.full(n_mediators, _MEDIATOR), np.repeat(basis.families, data.n_actions))

    bias = 0.0 if logged == 1 else (1 - logged) * max(confounding, _strongest_feature(shown))
    regression = Regression.of(
        (columns - columns.mean(axis=0)) / scales,
        np.clip(outcome / unit, -_WILD, _WILD),
        worth=1 / (1 / n_students + bias**2),
    )
    found = np.vstack(regression.sample(families, _ACTIVE, rng)) * unit / scales
    weights = found[:, :n_mediators] @ mediators.weights.T + found[:, n_mediators:]
    weights = weights.reshape(-1, *nothing.shape)
    evidence = _evidence(regression, families, data.n_actions)
    return Advantage(basis, weights[0], weights[1:], evidence, logged)


def _evidence(regression: Regression, families: Array, n_actions: int) -> float:
    """The Bayes factor of "the actions matter", averaged over simple ways in which they might.

    Where they do not, its mean is about 1, so it reaches k in at most about one log of k.
    """
    mediators, direct = np.flatnonzero(families == _MEDIATOR), np.flatnonzero(families != _MEDIATOR)
    functions = direct.reshape(-1, n_actions)
    family = families[functions[:, 0]]
    # Each way has a prior weight, which its sets of columns share.
    ways = [
        (2, [functions[family == CONSTANT].ravel()]),
        (6, [functions[family <= SLOPE].ravel()]),
        (1, [functions[family <= KNOT].ravel()]),
        (2, list(functions[family == SLOPE])),
        (1, list(functions[family == KNOT])),
        (1, list(functions[family == PRODUCT])),
        (6, list(mediators[:, None])),
    ]
    weights, factors = np.array(
        [
            (weight / len(sets), regression.log_bayes_factor(chosen, _EXPLAINED))
            for weight, sets in ways
            for chosen in sets
        ]
    ).T
    return float(np.average(np.exp(np.minimum(factors, _CERTAIN)), weights=weights))


def _chunks(n_rows: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, n_rows, _CHUNK)]


def _centred(values: Array, usual: Array) -> Array:
    return values - np.sum(values * usual, axis=-1, keepdims=True)


def _unexplained_outcome(
    shown: Demonstrations, families: Array, functions: Array, luck: Array
) -> Array:
    """The outcome less what no action can have caused. [student]"""
    first = functions[shown.trajectories.starts].astype(float)
    outcome = beyond_start(shown, first[:, families == SLOPE])
    for block in (ridge.standardised(luck), first[:, families >= KNOT]):
        outcome = ridge.unexplained(block, outcome, shown.trajectories.groups)
    return outcome


def _strongest_feature(shown: Demonstrations) -> float:
    """The correlation of actions with the outcome that one feature alone can account for."""
    data = shown.trajectories
    first = ridge.standardised(data.states[data.starts].astype(float))
    if shown.pretests is not None:
        first = np.hstack([first, ridge.standardised(shown.pretests[:, None])])
    taken = np.add.reduceat(np.eye(data.n_actions)[data.actions], data.starts)
    with_actions = first.T @ ridge.standardised(taken / data.lengths[:, None]) / len(first)
    with_outcome = first.T @ ridge.standardised(shown.returns[:, None]) / len(first)
    return float(np.abs(with_actions * with_outcome).max())
