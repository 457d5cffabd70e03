"""What the analysis may use to predict a decision, and which column of the log each part is."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from halide_cli.data.encoding import CLIP
from halide_cli.data.history import Tracker, unit_of_time
from halide_cli.model.fitted import Model
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Trajectories

MOST_OPTIONS = 8  # actions; the rarest beyond this count as one
OTHER = "(any other action)"
_RECENT_DECAY = 0.7


@dataclass(frozen=True)
class Input:
    name: str  # such as `topic = algebra`
    column: str  # of the log, such as `topic`
    habit: bool = False  # worked out from the student's earlier actions or their times
    binary: bool = False  # a category's level, or has two values in this log


@dataclass(frozen=True, eq=False)
class Design:
    inputs: list[Input]  # the constant first
    values: Array  # [row, input but the constant], standardised on this log
    options: list[str]  # the actions that the log has
    actions: Array  # [option] each one's number in the model; UNKNOWN_ACTION for OTHER
    taken: Array  # [row, option] one-hot; all False where the action is not known

    @property
    def habits(self) -> Array:
        return np.array([each.habit for each in self.inputs])


def design(model: Model, trajectories: Trajectories, usable: Array) -> Design:
    """The model's `usable` [feature] features, and a short history where it keeps none."""
    actions, taken = _options(trajectories)
    options = [OTHER if a == UNKNOWN_ACTION else model.encoder.actions[a] for a in actions]
    inputs, values = _model_inputs(model), trajectories.states
    if model.encoder.tracker is None:
        gaps = trajectories.gaps
        signals = ["earlier", "shares", "counts", "recent"] + ["gaps"] * (model.clock != "step")
        tracker = Tracker(len(options), 0, signals, 2, _RECENT_DECAY, unit_of_time(gaps))
        chosen = np.where(taken.any(axis=1), taken.argmax(axis=1), UNKNOWN_ACTION)
        inputs += _history_inputs(model, tracker, options)
        values = np.hstack([values, tracker.replay(trajectories, chosen, gaps)], dtype=np.float32)
    varies = np.ptp(values, axis=0) > 1e-6
    varies[: len(usable)] &= usable
    values = values[:, varies]
    values -= values.mean(axis=0, dtype=float)
    values /= values.std(axis=0, dtype=float)
    binary = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
    pairs = zip(compress(inputs, varies), binary.tolist(), strict=True)
    kept = [Input("", ""), *(replace(each, binary=two or each.binary) for each, two in pairs)]
    return Design(kept, values.clip(-CLIP, CLIP, out=values), options, actions, taken)


def _options(trajectories: Trajectories) -> tuple[Array, Array]:
    """The actions [option], and which was taken [row, option]."""
    known = trajectories.actions != UNKNOWN_ACTION
    actions, counts = np.unique(trajectories.actions[known], return_counts=True)
    if len(actions) <= MOST_OPTIONS:
        return actions, trajectories.actions[:, None] == actions
    actions = np.sort(actions[np.argsort(-counts, kind="stable")[: MOST_OPTIONS - 1]])
    taken = trajectories.actions[:, None] == actions
    return np.append(actions, UNKNOWN_ACTION), np.column_stack([taken, known & ~taken.any(axis=1)])


def _model_inputs(model: Model) -> list[Input]:
    """In the order of the encoder's features."""
    encoder = model.encoder
    columns = [*encoder.numeric, *encoder.flagged]
    for column, categories in zip(encoder.categorical, encoder.categories, strict=True):
        columns += [column] * len(categories)
    named = enumerate(zip(encoder.feature_names, columns, strict=False))
    # A level is yes or no, even where an empty cell gives it a third value, the mean.
    inputs = [Input(*pair, binary=index >= len(encoder.numeric)) for index, pair in named]
    if encoder.tracker:
        inputs += _history_inputs(model, encoder.tracker, encoder.actions)
        names = encoder.feature_names[len(inputs) :]
        worded = encoder.outcome_categories  # these have a feature for each word
        outcomes = [name for name in encoder.outcomes for _ in worded.get(name, [name])]
        inputs += map(Input, names, outcomes * len(names))
    return inputs


def _history_inputs(model: Model, tracker: Tracker, actions: list[str]) -> list[Input]:
    timed = replace(tracker, signals=["gaps"]).names(actions)
    roles = ((name, "time" if name in timed else "action") for name in tracker.names(actions))
    return [Input(name, _column(model, role), habit=True) for name, role in roles]


def _column(model: Model, role: str) -> str:
    """The column that has a role, or the role itself where several or none were named."""
    named = model.reading.get("columns", {}).get(role) or []
    names = [named] if isinstance(named, str) else named
    return str(names[0]) if len(names) == 1 else role
