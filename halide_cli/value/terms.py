"""The terms of the regressions: what predicts the outcome, and what changes an action's effect."""

import numpy as np

from halide_cli.stats.nested import Effects
from halide_cli.stats.ridge import unexplained
from halide_cli.stats.splines import LinearSpline
from halide_cli.trajectories import Array
from halide_cli.value.study import Study

MOST_FEATURES = 150  # wider states are cut to their principal components
MOST_EFFECTS = 200  # columns of the effect model, over all actions
MARKED_STEPS = 12  # the first steps each have their own intercept
FEW_ACTIONS = 4  # up to here, an action's effect may depend on each other action's past
REFINEMENT = 0.4  # the prior scale of a refining term, beside 1 for a feature
ECHO = 0.75  # what a feature loses of that scale if the earlier actions decide it wholly
_UNSHRUNK = 30.0  # the scale of a term that the ridge should leave alone

AVERAGE, STATE, PAST = range(3)  # the families of effect terms


def outcome_terms(study: Study) -> Array:
    """What is known before a row's action, for predicting the outcome. [row, term]"""
    states = _components(study.states, MOST_FEATURES)
    blocks = [_curves(states)]
    if study.lengths.max() > 1:
        progress = _progress(study)
        marks = study.steps[:, None] == np.arange(MARKED_STEPS)
        first = states[study.starts][study.owners]
        varying = (first != states).any(axis=0)
        blocks += [progress, REFINEMENT * _standard(np.hstack([marks, *past_actions(study)]))]
        blocks += [REFINEMENT * states * progress, first[:, varying]]
    terms = np.hstack(blocks)
    return terms[:, terms.any(axis=0)]


def start_terms(study: Study) -> Array:
    """What is known before a student's first action. [student, term]"""
    return _curves(_components(study.states[study.starts], MOST_FEATURES))


def start_residuals(study: Study) -> Array:
    """The outcome less what the start and the first action predict. [graded student]"""
    graded = study.graded
    first = _UNSHRUNK * study.taken[study.starts]
    terms = np.hstack([start_terms(study), first if study.lengths.max() == 1 else first[:, :0]])
    return unexplained(terms[graded], study.outcomes[graded], study.groups_among(graded))


def choice_terms(study: Study) -> Array:
    """What is known before a row's action, for predicting that action. [row, term]"""
    past = _standard(np.hstack(past_actions(study)))
    return np.hstack([_components(study.states, MOST_FEATURES), _progress(study), past])


def effect_terms(study: Study) -> tuple[Effects, Array]:
    """Each action has an average effect, which the state and the earlier actions may change.

    Also gives each column's family.
    """
    n_actions, several = study.n_actions, study.lengths.max() > 1
    last, counts = past_actions(study)
    past = np.stack([last - last.mean(axis=0), _standard(counts) / 2], axis=2)
    n_past = 2 * several * (n_actions if n_actions <= FEW_ACTIONS else 1)
    states = _components(study.states, max(MOST_EFFECTS // n_actions - n_past - 2, 1))
    shared = states
    if several:
        # A feature that only counts earlier actions is no better known than the past itself.
        echo = _explained(states, _progress(study), np.hstack([last, counts]))
        shared = np.hstack([states * (1 - ECHO * echo), _progress(study)])
    past = past.reshape(study.n_rows, -1)[:, : 2 * several * n_actions]
    effects = Effects.crossed(np.hstack([np.ones((study.n_rows, 1)), shared, past]), n_actions)
    family = np.repeat([AVERAGE, STATE, PAST], [1, shared.shape[1], past.shape[1]])[
        effects.function
    ]
    own_past = (effects.function - 1 - shared.shape[1]) // 2 == effects.action
    kept = (family != PAST) | own_past | (n_actions <= FEW_ACTIONS)
    return Effects(effects.functions, effects.function[kept], effects.action[kept]), family[kept]


def past_actions(study: Study) -> tuple[Array, Array]:
    """The previous action, one-hot, and each action's count less its usual one. [row, action]"""
    last = np.roll(study.taken, 1, axis=0) * (study.steps > 0)[:, None]
    surplus = study.taken - study.taken.mean(axis=0)
    return last, study.so_far(surplus) - surplus


def _curves(states: Array) -> Array:
    return np.hstack([states, REFINEMENT * _standard(LinearSpline.fit(states, 1).of(states))])


def _progress(study: Study) -> Array:
    """The step, never the steps left, which an action may change. [row, 1]"""
    return _standard(np.minimum(study.steps, np.quantile(study.steps, 0.95))[:, None])


def _explained(columns: Array, given: Array, causes: Array) -> Array:
    """The partial R^2 [column] of `causes` [row, cause], beyond `given` [row, term]."""
    left = []
    for terms in (given, np.hstack([given, causes])):
        terms = np.column_stack([np.ones(len(terms)), terms])
        slopes = np.linalg.lstsq(terms.T @ terms, terms.T @ columns, rcond=1e-10)[0]
        left.append((columns - terms @ slopes).var(axis=0) + 1e-9)
    return 1 - left[1] / left[0]


def _standard(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 1e-9, spread, np.inf)


def _components(states: Array, most: int) -> Array:
    """The columns that vary or, if they are too many, their first principal components."""
    states = states[:, np.ptp(states, axis=0) > 0].astype(float)
    if states.shape[1] <= most:
        return states
    _, axes = np.linalg.eigh(states.T @ states)
    return _standard(states @ axes[:, -most:])
