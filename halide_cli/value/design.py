"""Tests the design against the log, and names what is wrong with it.

Each family of tests has its share of a false-alarm rate of about 1% in all.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from halide_cli.data.findings import quoted
from halide_cli.stats.clusters import sums_by
from halide_cli.stats.ridge import standardised
from halide_cli.stats.splits import numbered
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour, observational
from halide_cli.value.classes import cluster_columns, crossed_columns, levels_of, within_clusters
from halide_cli.value.context import Context
from halide_cli.value.draws import ALARM, MOSTLY, Draws
from halide_cli.value.study import Study
from halide_cli.value.terms import past_actions

ALARM_IF_HARMFUL = 0.006  # the same for the outcome that the features predict
UNLIKE_BLOCKS = 0.05  # the p-value from which the clusters' shares count as their own
NEVER = 12.0  # an action is impossible where it is absent, but this many were to be expected
ROUNDING = 0.03  # propensities that vary less may do so by rounding alone
_DAY = 86_400
_TIME_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)


class Question(Enum):
    """What only the user can settle."""

    ONE_DRAW = auto()  # each student keeps one action
    CLUSTER = auto()  # the draws go with a label
    CROSSED = auto()  # the draws go with two labels together
    RECORDED_AFTER = auto()  # a feature predicts its own row's draw


@dataclass(frozen=True, eq=False)
class Design:
    contradiction: str = ""  # how the log contradicts its propensities
    questions: dict[Question, list[str]] = field(default_factory=dict)  # with their columns
    impossible: Array | None = None  # [row, action] which the log shows, but does not list
    by_cluster: bool = False  # whether the members of a cluster shared their draws

    @property
    def sound(self) -> bool:
        return not self.contradiction and not self.questions


def examine(study: Study, context: Context) -> Design:
    """A tutor may rule actions out without logging it, which is no fault where all else holds."""
    if observational(study):
        return _examine_choices(study, context)
    design = _examine(study, context)
    if not design.sound and (impossible := _impossible(study)).any():
        narrowed = _examine(without(study, impossible), context)
        if narrowed.sound:
            return replace(narrowed, impossible=impossible)
    return design


def without(study: Study, impossible: Array) -> Study:
    return replace(study, excluded=~study.possible | impossible)


def with_shares(study: Study, *, clustered: bool) -> Study:
    """Fixed propensities that were not logged are the actions' shares.

    Where the clusters hold several actions in shares that differ beyond chance, they are blocks,
    and each has its own. Pooled shares would confound the action with the block.
    """
    shares = np.broadcast_to(study.taken.mean(axis=0), study.taken.shape)
    if clustered:
        clusters = study.clusters[study.owners]
        likeness = _about_their_shares(study).shared_by(study.owners).likeness(clusters)
        if likeness.p_value < UNLIKE_BLOCKS and likeness.correlation < MOSTLY:
            counts = sums_by(clusters, study.taken)
            shares = (counts / counts.sum(axis=1, keepdims=True))[clusters]
            study = without(study, shares == 0)
    return replace(study, propensities=shares[np.arange(study.n_rows), study.actions])


def _about_their_shares(study: Study) -> Draws:
    shares = study.taken.mean(axis=0)
    spreads = np.broadcast_to(np.sqrt(shares * (1 - shares)), study.taken.shape)
    return Draws(study.taken - shares, spreads)


def follows_draws(study: Study, design: Design, members: Array) -> bool:
    """Whether groups of students [student, group] go with the draws."""
    if observational(study):
        return False
    study = study if design.impossible is None else without(study, design.impossible)
    draws = Draws.of(study, Behaviour.fit(study))
    if design.by_cluster:
        draws = draws.shared_by(study.clusters[study.owners])
    return bool(draws.p_values(members[study.owners] * 1.0).min() * members.shape[1] < ALARM)


def _examine_choices(study: Study, context: Context) -> Design:
    """Without propensities only clusters can be found, and an association's interval needs them."""
    draws = _about_their_shares(study).shared_by(study.clusters[study.owners])
    found = [] if context.cluster else cluster_columns(study, context, draws, constant_only=True)
    questions = {Question.CLUSTER: found} if found else {}
    return Design(questions=questions, by_cluster=context.cluster is not None)


def _examine(study: Study, context: Context) -> Design:
    behaviour = Behaviour.fit(study)
    draws, questions = Draws.of(study, behaviour), {}
    within_student = draws.likeness(study.owners)
    first = study.actions[study.starts][study.owners]
    if within_student.p_value < ALARM and (study.actions == first).all():
        opening = study.steps == 0
        design = _examine(study.keep(opening), context.keep(study, opening))
        return Design(questions={Question.ONE_DRAW: [], **design.questions})

    clusters = study.clusters[study.owners]
    shared = study.n_clusters < study.n_students and draws.likeness(clusters).p_value < 0.05
    named = bool(context.cluster)
    units = draws.shared_by(clusters if shared else study.owners)
    found = cluster_columns(study, context, units, constant_only=named)
    crossed = crossed_columns(study, context, units, found)
    classes = [levels_of(context.labels[name]) for name in found]
    if crossed:
        found, classes = crossed, [levels_of(*(context.labels[name] for name in crossed))]
    # Classes that were drawn within each named school: errors by school hold for them too.
    if named and any(within_clusters(study, levels) for levels in classes):
        shared, crossed = True, []
        found = cluster_columns(study, context, draws.shared_by(clusters), constant_only=True)
    if shared:
        draws = draws.shared_by(clusters)
    if found:
        if context.cluster:
            return Design(
                f"whole groups of {' and '.join(map(quoted, crossed or found[:1]))} share their "
                f"action, though the cluster is {quoted(context.cluster)}. Set "
                "dataset.columns.cluster to what was drawn"
            )
        questions[Question.CROSSED if crossed else Question.CLUSTER] = found
        draws = draws.shared_by(classes[0][study.owners])

    cause = _contradiction(study, context, behaviour, draws)
    if not cause and draws.units is None and within_student.p_value < ALARM:
        cause = "students keep to their own actions more than separate draws would let them"
    if not cause and (features := _predicting_features(study, context, behaviour, draws)):
        columns = [context.columns[feature] if context.columns else "" for feature in features]
        if context.vouched or not all(columns):
            cause = (
                f"{quoted(study.feature_names[features[0]])} predicts which action was drawn. "
                "Either the draws depended on it, or rows were lost, or it was recorded after "
                "the action and belongs in dataset.exclude"
            )
        elif late := [name for name in dict.fromkeys(columns) if name not in found]:
            questions[Question.RECORDED_AFTER] = late
    return Design("" if questions else cause, questions, by_cluster=shared)


def _contradiction(study: Study, context: Context, behaviour: Behaviour, draws: Draws) -> str:
    """The most specific cause comes first, since each also upsets the actions' totals."""

    def predict(predictors: Array, *, centre: bool = True) -> bool:
        tests = max(np.count_nonzero(np.ptp(predictors, axis=0)), 1)
        return bool(draws.p_values(predictors, centre=centre).min() * tests < ALARM)

    previous, _ = past_actions(study)
    if predict(previous):
        return (
            "the previous action predicts the next one, as when actions take turns or are not "
            "drawn afresh"
        )
    shares = behaviour.modelled[:, 1:]
    varied = shares[study.propensities < 1].std(axis=0)[0] > ROUNDING
    if study.n_actions == 2 and varied and predict(shares):
        return (
            "the actions do not follow them, as when the column holds one action's chance on "
            "every row. It must hold that of the row's own action"
        )
    times = np.zeros(study.n_rows) if context.times is None else context.times
    together = draws.likeness(_sittings(times))
    drifts = any(map(predict, _trends(study, times)))
    if together.p_value < ALARM and (together.correlation >= MOSTLY or not drifts):
        return (
            "decisions made at one time or on one day share their action. If a whole class was "
            "drawn at once, add a column for it and name that in dataset.columns.cluster"
        )
    if drifts:
        return (
            "the actions' shares change over time while the propensities do not say so, as under "
            "a bandit or a change of tutor"
        )
    ones = np.ones((study.n_rows, 1))
    if predict(ones, centre=False):
        worst = np.abs(draws.scores(ones, centre=False)[0]).argmax() + (study.n_actions == 2)
        drawn = (study.propensities < 1) & study.possible[:, worst]
        ratio = np.mean(study.taken[drawn, worst] / study.propensities[drawn])
        name = quoted(context.actions[worst]) if context.actions else f"action {worst}"
        return (
            f"{name} occurs {ratio:.2f} times as often as its propensities say (a sample-ratio "
            "mismatch). Rows were lost or filtered out, or the draws had other chances"
        )
    return ""


def _sittings(times: Array) -> Array:
    """Each row's day if the times are dates, which count seconds since 1970; else its time."""
    return numbered(times // _DAY if times.min() > 1000 * _DAY else times)


def _trends(study: Study, times: Array) -> tuple[Array, Array]:
    """Rising lines, and jumps, in the step and in the time. Each is [row, predictor]."""
    # A row's own time may end the wait for its action, which depends on that action.
    clocks = [study.steps, np.where(study.steps == 0, times, np.roll(times, 1))]
    jumps = [
        clock > cut
        for clock in clocks
        for cut in np.unique(np.quantile(clock, _TIME_CUTS, method="lower"))
    ]
    return pd.DataFrame(np.transpose(clocks)).rank().to_numpy(), np.transpose(jumps) * 1.0


def _predicting_features(
    study: Study, context: Context, behaviour: Behaviour, draws: Draws
) -> list[int]:
    """The features that predict their own row's draw, the clearest first."""
    states = study.states.astype(float)
    if not states.size:
        return []
    p_values = draws.p_values(states)
    found = np.argsort(p_values)[: np.count_nonzero(p_values * len(p_values) < ALARM)]
    if len(found) or context.vouched:
        return found.tolist()
    # Adjusting for the features moves the estimates by as much as their prediction of the outcome
    # goes with the draws. So that one direction gets a test of its own, which is more sensitive.
    rows = study.graded[study.owners]
    terms = np.hstack([states, standardised(behaviour.contrasts)])[rows]
    gram = terms.T @ terms + np.eye(terms.shape[1])
    slopes = np.linalg.solve(gram, terms.T @ study.centred[study.owners][rows])[: len(p_values)]
    predicted = (states @ slopes)[:, None]
    if draws.p_values(predicted)[0] >= ALARM_IF_HARMFUL:
        return []
    moved = slopes * (draws.scores(states) @ draws.scores(predicted)[0])
    return [int(moved.argmax())]


def _impossible(study: Study) -> Array:
    """Where a feature, the step or the previous action lies beyond all rows that drew an action.

    [row, action]
    """
    known = np.column_stack([study.states, study.steps, past_actions(study)[0]])
    impossible = np.zeros_like(study.possible)
    for action in np.unique(study.actions):
        drew = known[study.actions == action]
        for beyond in (known < drew.min(axis=0), known > drew.max(axis=0)):
            expected = beyond.sum(axis=0) * len(drew) / study.n_rows
            impossible[:, action] |= beyond[:, expected > NEVER].any(axis=1)
    return impossible & study.possible
