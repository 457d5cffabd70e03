"""How much each action adds to a student's final outcome, and how sure the log is of it.

The structural nested mean model of stats/nested.py, with blips against the students' own policy.
With f the basis and c_t the contrast, the equations are then those of a regression:

    outcome = what the start predicts + sum_t f(x_t)' W c_t + noise.

Of what comes after the first action, only the episode's length is regressed out, and only where the
actions do not move it. Even a change that seems to be luck holds some of their effects.
"""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.data.history import Tracker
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
_HISTORY, _MEDIATOR = PRODUCT + 1, PRODUCT + 2  # two families beyond those of the basis
# [family, 2] the beta prior of the share of its terms that have an effect.
_ACTIVE = np.array([[1.0, 1.0], [1.0, 1.5], [0.5, 6.0], [0.5, 20.0], [0.4, 3.0], [1.0, 1.0]])
_EXPLAINED = 0.05  # the share of the outcome's remaining variance that actions may well explain
_STUDENT, _ONE_ACTION, _ALL_ACTIONS = range(3)  # what a feature tells of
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

    def plus(self, weights: Array) -> "Advantage":
        """With `weights` [function, action] added, and the same deviations."""
        return replace(self, weights=self.weights + weights, draws=self.draws + weights)


def fit_advantage(
    shown: Demonstrations,
    usual: Array,
    history: Tracker | None,
    confounding: float,
    rng: np.random.Generator,
) -> Advantage:
    """`usual` [row, action] is a fitted policy of the students. Logged propensities correct it.

    Where they are missing, a confounder may correlate actions with the outcome: by
    `confounding`, or by as much as the strongest feature does. That bias adds to the error, so
    however many students there are, they are worth at most 1 / bias^2.
    """
    data, n_students = shown.trajectories, len(shown.returns)
    about = _subjects(history, data.states.shape[1])
    own, most = about == _STUDENT, max(2, _MOST_TERMS // data.n_actions)
    narrow = Basis.fit(data.states[:, own], data.steps, most, rng)
    basis = narrow.widened(own)
    contrasts = contrasts_of(shown, usual)
    logged = 0.0 if shown.propensities is None else float(np.mean(~np.isnan(shown.propensities)))
    nothing = np.zeros((len(basis.families), data.n_actions))
    if n_students < _FEWEST_STUDENTS or np.ptp(shown.returns) == 0 or np.ptp(data.actions) == 0:
        return Advantage(basis, nothing, nothing[None], 0.0, logged)

    functions = np.empty((data.n_rows, len(basis.families)), np.float32)
    for rows in _chunks(data.n_rows):
        functions[rows] = basis.of(data.states[rows], data.steps[rows])
    past = 1 + len(narrow.centre) + np.arange(np.sum(~own))  # the functions of the history
    rest = np.delete(np.arange(functions.shape[1]), past)
    mediators = find_mediators(data, narrow.families, functions[:, rest], contrasts, rng)

    # A block is one function for all actions, or one signal of the history, such as a count, with
    # each action's own value of it. That says whether an action wears off or falls due.
    whole = np.append(rest, past[about[~own] == _ALL_ACTIONS])
    function = np.append(np.repeat(whole, data.n_actions), past[about[~own] == _ONE_ACTION])
    terms = Effects(functions, function, np.arange(len(function)) % data.n_actions)
    n_blocks, n_mediators = len(function) // data.n_actions, mediators.effects.shape[1]
    blocks = np.append(
        np.arange(len(function)) // data.n_actions, n_blocks + np.arange(n_mediators)
    )
    families = np.repeat([_HISTORY, _MEDIATOR], [n_blocks, n_mediators])
    families[: len(rest)] = narrow.families
    columns = np.hstack([terms.summed(contrasts, data.starts), mediators.effects])
    # Actions share a scale, or a rare one would be allowed the largest effects.
    scales = np.sqrt(np.bincount(blocks, columns.var(axis=0)) / np.bincount(blocks))[blocks] + 1e-9
    columns = (columns - columns.mean(axis=0)) / scales

    first = functions[data.starts][:, rest].astype(float)
    outcome = _unexplained_outcome(shown, narrow.families, first)
    if np.ptp(data.lengths):
        lengths = _unexplained_outcome(replace(shown, returns=data.lengths), narrow.families, first)
        lengths /= max(lengths.std(), 1e-300)
        if _evidence(Regression.of(columns, lengths, n_students), blocks, families) < 1:
            outcome = ridge.unexplained(lengths[:, None], outcome, data.groups)
    unit = max(outcome.std(), 1e-300)

    bias = 0.0 if logged == 1 else (1 - logged) * max(confounding, _strongest_feature(shown))
    regression = Regression.of(
        columns,
        np.clip(outcome / unit, -_WILD, _WILD),
        worth=1 / (1 / n_students + bias**2),
    )
    found = np.vstack(regression.sample(blocks, families, _ACTIVE, rng)) * unit / scales
    weights = np.zeros((len(found), *nothing.shape))
    weights[:, terms.function, terms.action] = found[:, : len(function)]
    mediated = found[:, len(function) :] @ mediators.weights.T
    weights[:, rest] += mediated.reshape(len(found), -1, data.n_actions)
    evidence = _evidence(regression, blocks, families)
    return Advantage(basis, weights[0], weights[1:], evidence, logged)


def contrasts_of(shown: Demonstrations, usual: Array) -> Array:
    """c_t [row, action], corrected by whatever propensities were logged."""
    data = shown.trajectories
    given = np.full(data.n_rows, np.nan) if shown.propensities is None else shown.propensities
    return nested.contrasts(data.actions, usual, given).astype(np.float32)


def _subjects(history: Tracker | None, n_features: int) -> Array:
    """What each feature tells of [feature]. Those of one action come in runs, an action each."""
    about = np.full(n_features, _STUDENT)
    if history:
        one, other = (np.array(history.names([name] * history.n_actions)) for name in "ab")
        start = n_features - history.width  # the history ends in outcomes, which `names` left out
        about[start : start + len(one)] = np.where(one == other, _ALL_ACTIONS, _ONE_ACTION)
    return about


def _evidence(regression: Regression, blocks: Array, families: Array) -> float:
    """The Bayes factor of "the actions matter", averaged over simple ways in which they might.

    Where they do not, its mean is about 1, so it reaches k in at most about one log of k.
    """

    def each(family: int) -> list[Array]:
        return [np.flatnonzero(blocks == block) for block in np.flatnonzero(families == family)]

    def up_to(family: int) -> list[Array]:
        return [np.flatnonzero(families[blocks] <= family)]

    # Each way has a prior weight, which its sets of columns share.
    ways = [
        (2, up_to(CONSTANT)),
        (6, up_to(SLOPE)),
        (1, up_to(KNOT)),
        (2, each(SLOPE)),
        (1, each(KNOT)),
        (1, each(PRODUCT)),
        (1, each(_HISTORY)),
        (6, each(_MEDIATOR)),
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


def _unexplained_outcome(shown: Demonstrations, families: Array, first: Array) -> Array:
    """The outcome less what the `first` row's functions [student, function] predict. [student]"""
    outcome = beyond_start(shown, first[:, families == SLOPE])
    return ridge.unexplained(first[:, families >= KNOT], outcome, shown.trajectories.groups)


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
