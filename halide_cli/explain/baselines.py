"""Single policies that would pass for strategies, if strategies had only a regression to beat.

Each is fitted on one panel, and gives the probability [row] of each action taken in another. None
is flexible in a student's whole past: any strategies can be written as such a policy.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from halide_cli.explain.chains import Chain, Panel, e_step, softmax
from halide_cli.explain.search import fit_one
from halide_cli.trajectories import Array


def markov(fitted: Panel, scored: Panel) -> Array:
    """A regression on the features and on each pair of last actions."""
    return e_step(fit_one(_lagged(fitted, pairs=True)), _lagged(scored, pairs=True)).probabilities


def random_intercepts(fitted: Panel, scored: Panel) -> Array:
    """A regression on the features and the last actions, whose students differ by degrees."""
    fitted, scored = _lagged(fitted), _lagged(scored)
    chain = fit_one(fitted)
    for _ in range(2):  # slopes that were fitted without intercepts are too flat
        extended = [_with(p, p.inputs, _intercepts(chain, p)) for p in (fitted, scored)]
        chain = fit_one(extended[0])
    return e_step(chain, extended[1]).probabilities


def trees(fitted: Panel, scored: Panel) -> Array:
    """Boosted trees on the features and the last actions, for curves and interactions."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    known = fitted.known > 0
    actions = fitted.taken.argmax(axis=0)[known]
    if len(np.unique(actions)) < 2:
        return np.zeros(scored.n_rows)
    learner = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.15,
        max_depth=3,
        max_bins=32,
        l2_regularization=10,
        early_stopping=False,
        random_state=0,
    ).fit(_lagged(fitted).inputs[:, known].T, actions)
    predicted = learner.predict_proba(_lagged(scored).inputs.T).T
    return (predicted * scored.taken[learner.classes_]).sum(axis=0) + (1 - scored.known)


BASELINES = {
    "a second-order Markov chain with features": markov,
    "a regression with a random intercept for each student": random_intercepts,
    "boosted trees on the features and the last two actions": trees,
}


def _lagged(panel: Panel, *, pairs: bool = False) -> Panel:
    """With the last two actions in place of all habits."""
    last = _previous(panel.taken, panel.edges)
    before = _previous(last, panel.edges)
    if pairs:
        before = (before[:, None] * last).reshape(-1, panel.n_rows)
    return _with(panel, panel.inputs[~panel.habits], last, before)


def _with(panel: Panel, *blocks: Array) -> Panel:
    inputs = np.vstack(blocks)
    return replace(panel, inputs=inputs, habits=np.zeros(len(inputs), bool))


def _previous(values: Array, edges: list[int]) -> Array:
    """Values [..., row] at each student's decision before, and 0 at their first.

    >>> _previous(np.array([1, 2, 3, 4]), edges=[0, 2, 3, 4])
    array([0, 0, 1, 3])
    """
    shifted = np.zeros_like(values)
    for earlier, start, stop in zip(edges, edges[1:], edges[2:], strict=False):
        shifted[..., start:stop] = values[..., earlier : earlier + stop - start]
    return shifted


def _intercepts(chain: Chain, panel: Panel) -> Array:
    """Each student's intercepts u [action, row], from their past alone, by a Laplace filter from
    a unit prior: precision += diag(p) - p p', then u += precision⁻¹ (taken - p).
    """
    (policy,), n_actions = chain.policies, len(panel.taken)
    unshifted = np.pad(panel.inputs, ((0, n_actions), (0, 0)))  # any earlier intercepts are 0
    logits = policy.slopes @ unshifted[policy.terms]
    found, now = np.empty_like(logits), np.zeros((panel.n_students, n_actions))
    precision = np.tile(np.eye(n_actions), (panel.n_students, 1, 1))
    for start, stop in pairwise(panel.edges):
        now, precision = now[: stop - start], precision[: stop - start]
        found[:, start:stop] = now.T
        p = (softmax(logits[:, start:stop] + now.T) * panel.known[start:stop]).T
        precision += p[:, None] * (np.eye(n_actions) - p[..., None])
        now += np.linalg.solve(precision, (panel.taken[:, start:stop].T - p)[..., None])[..., 0]
    return found
