"""From the rows of a decisions table to a Log."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data import limits
from halide_cli.data.columns import find_all
from halide_cli.data.findings import Findings, counted, quoted
from halide_cli.data.keyed import Keyed
from halide_cli.data.labels import MISSING_WORDS, merge_lookalikes, read_labels
from halide_cli.data.log import NO_ACTION, Log
from halide_cli.data.numbers import ANSWERS, NumberReader
from halide_cli.data.ordering import file_direction, same_as_previous, shuffle_ties, ties_differ
from halide_cli.data.table_settings import TableSettings
from halide_cli.data.times import read_times, seconds_and_labels
from halide_cli.errors import InputError
from halide_cli.trajectories import Array, Sequences

_TIME_LIKE = re.compile(r"time ?_?stamp|date|^(start|event|created)[ _]?(time|at)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Decisions:
    """The usable rows, still in the file's order."""

    table: Keyed
    actions: pd.Categorical  # NaN where the choice is still to be made
    clocks: dict[str, Array]  # `time` and `order`, where the file has them

    def keep(self, chosen: Array) -> "Decisions":
        clocks = {role: values[chosen] for role, values in self.clocks.items()}
        return Decisions(self.table.keep(chosen), self.actions[chosen], clocks)


def read_decisions(
    table: Keyed, settings: TableSettings, findings: Findings, *, pending: bool
) -> Decisions:
    """With `pending`, a student's last row may have no action yet."""
    column = table.column("action")
    actions = read_labels(column, [*MISSING_WORDS, *settings.missing])
    remedy = "Check dataset.columns.action, or group the actions into fewer kinds."
    with findings.gathering():
        limits.require(column.place, "actions", len(actions.categories), limits.MAX_ACTIONS, remedy)
        actions = merge_lookalikes(actions, column, findings)
    reader = NumberReader(table.sheet, settings, findings)
    clocks: dict[str, Array] = {}
    for role in ("time", "order"):
        if role in table.roles:
            errors = len(findings.errors)
            values = read_times(table.column(role), reader)
            if len(findings.errors) == errors and not np.isnan(values).all():
                clocks[role] = values
            elif len(findings.errors) == errors:
                findings.warn(
                    f"{table.column(role).place}: every cell is empty, so it is not used."
                )
    if "time" not in table.roles:
        _report_no_time(table, findings)

    decisions = Decisions(table, actions, clocks)
    for role in clocks:
        decisions = _without(decisions, np.isnan(decisions.clocks[role]), role, findings)
    blank = decisions.actions.isna()
    if pending and blank.any():
        owners = decisions.table.keys.groupby(["semester", "student"]).ngroup().to_numpy()
        ties = [blank] if decisions.clocks else []  # at one time, the open choice comes last
        order = np.lexsort([*ties, *reversed(decisions.clocks.values()), owners])
        blank[order[~np.roll(same_as_previous([owners], order), -1)]] = False
    return _without(decisions, blank, "action", findings)


def _report_no_time(table: Keyed, findings: Findings) -> None:
    sheet = table.sheet
    message = f"{sheet.name}: no time column, so each student's rows count in the file's order."
    likely = next((name for name in sheet.header if _TIME_LIKE.search(name)), None)
    if likely:
        findings.warn(f"{message} If {quoted(likely)} is the time, set dataset.columns.time to it.")
    else:
        findings.note(message)


def _without(decisions: Decisions, blank: Array, role: str, findings: Findings) -> Decisions:
    count = int(blank.sum())
    if not count:
        return decisions
    sheet = decisions.table.sheet
    name = quoted(sheet.header[decisions.table.roles[role]])
    if blank.all():
        raise InputError(f"{sheet.name}: column {name} is blank in every row. Fill in the {role}.")
    findings.warn(
        f"{sheet.at(blank)}: column {name} is blank, so {counted(count, 'row')} left out.", count
    )
    return decisions.keep(~blank)


def find_outcomes(table: Keyed, settings: TableSettings, findings: Findings) -> dict[str, int]:
    outcomes = find_all(
        table.sheet, settings.outcomes, "named in dataset.history.outcomes", findings
    )
    for role, index in table.roles.items():
        if index in outcomes.values():
            findings.refuse(
                f"{table.column(role).place}: this is the {role}, and features are never derived "
                "from it. Take it out of dataset.history.outcomes."
            )
    return outcomes


def build_log(
    decisions: Decisions,
    semesters: Sequence[str],
    features: dict[str, Any],
    outcome_columns: Mapping[str, int],
    quality: Array | None,
    reader: NumberReader,
) -> tuple[Log, Array]:
    """The sorted log, and each of its rows' number in the file. Empties `features` as it goes."""
    sheet, keys = decisions.table.sheet, decisions.table.keys
    outcomes = {
        name: reader.read(sheet.column(index), words=ANSWERS).values
        for name, index in outcome_columns.items()
    }
    owner = [
        pd.Index(semesters).get_indexer(keys["semester"].cat.categories)[
            keys["semester"].cat.codes
        ],
        keys["student"].cat.codes.to_numpy(),
    ]
    moment = [*owner, *decisions.clocks.values()]
    if decisions.clocks:
        moment.append(decisions.actions.isna())
    order = np.lexsort(moment[::-1])
    if decisions.clocks and (tied := same_as_previous(moment, order)).any():
        telling = ties_differ(order, tied, features)
        rule = reader.settings.ties
        direction = int(rule == "file_order")
        if rule == "auto" and telling:
            direction = file_direction(order, ~same_as_previous(owner, order), tied)
        _report_ties(decisions, order, tied, direction, telling, reader.findings)
        if direction:
            order = np.lexsort([direction * np.arange(len(order)), *moment[::-1]])
        else:
            ids = {f"\0{role}": keys[role].array for role in keys}
            clocks = {
                f"\0{role}": values.view(np.int64) for role, values in decisions.clocks.items()
            }
            after = {**outcomes, "\0action": decisions.actions}
            order = shuffle_ties(order, tied, {**features, **ids, **clocks}, after, quality)

    starts = np.flatnonzero(~same_as_previous(owner, order))
    lengths = np.diff(starts, append=len(order))
    clock = decisions.clocks.get("time")
    times, labels = seconds_and_labels(
        Sequences(lengths).steps.astype(float) if clock is None else clock[order]
    )
    names = np.array([*decisions.actions.categories, NO_ACTION], dtype=object)
    log = Log(
        lengths=lengths,
        keys=keys.iloc[order[starts]].astype("str").reset_index(drop=True),
        times=times,
        time_labels=labels,
        actions=names[decisions.actions.codes[order]],
        features=_sorted_frame(features, order),
        outcomes=_sorted_frame(outcomes, order),
        quality=None if quality is None else quality[order],
    )
    return log, sheet.rows[order]


def _sorted_frame(columns: dict[str, Any], order: Array) -> pd.DataFrame:
    # Each column is let go once it is sorted, so the features are never in memory twice.
    ordered = {name: columns.pop(name)[order] for name in list(columns)}
    return pd.DataFrame(ordered, index=pd.RangeIndex(len(order)), copy=False)


def _report_ties(
    decisions: Decisions,
    order: Array,
    tied: Array,
    direction: int,
    telling: bool,
    findings: Findings,
) -> None:
    chosen = np.zeros(len(order), bool)
    chosen[order[tied | np.roll(tied, -1)]] = True
    what = f"{decisions.table.sheet.at(chosen)}: decisions of one student share a time"
    if direction:
        backwards = ", from its last row up" if direction < 0 else ""
        findings.note(f"{what}, and keep the file's order{backwards}.")
        return
    risk = " A feature that records earlier choices can then give one away and inflate the scores."
    findings.warn(
        f"{what}, so their order is unknown and they were shuffled.{risk if telling else ''} If "
        "the file has them in order, set dataset.ties=file_order; if a column numbers them, "
        "dataset.columns.order."
    )
