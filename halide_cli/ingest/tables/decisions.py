"""From the rows of a decisions table to a Log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from halide_cli.data import limits
from halide_cli.data.cells import CellRules, loose
from halide_cli.data.findings import Findings, counted, quoted, setting
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import find, matching
from halide_cli.ingest.cells.features import holds_dates
from halide_cli.ingest.cells.labels import merge_lookalikes, read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.cells.times import add_time_of_day, is_time_of_day, read_times
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import TableSettings
from halide_cli.trajectories import Array

_TIME_LIKE = re.compile(
    r"time ?_?stamp|(?<!up)date|^(start|event|created)[ _]?(time|at)$", re.IGNORECASE
)
_DAY_LIKE = re.compile(r"(?i)^(day|date|datum|fecha|jour|tag|week)(?![a-z])|(day|date)$")


@dataclass(frozen=True, eq=False)
class Decisions:
    """The usable rows, still in the file's order."""

    table: Keyed
    actions: pd.Categorical  # NaN where the choice is still to be made
    clocks: dict[str, Array]  # `time` and `order`, where the file has them
    rules: CellRules  # with the order of its dates

    def keep(self, chosen: Array) -> "Decisions":
        clocks = {role: values[chosen] for role, values in self.clocks.items()}
        return replace(
            self, table=self.table.keep(chosen), actions=self.actions[chosen], clocks=clocks
        )


def read_decisions(
    table: Keyed, settings: TableSettings, findings: Findings, *, pending: bool
) -> Decisions:
    """With `pending`, a student's last row may have no action yet."""
    column = table.column("action")
    actions = read_labels(column, partial(settings.rules.label, signs=False))
    remedy = "Check dataset.columns.action, or group the actions into fewer kinds."
    with findings.gathering():
        limits.require(column.place, "actions", len(actions.categories), limits.MAX_ACTIONS, remedy)
        actions = merge_lookalikes(actions, column, findings)
    reader = NumberReader(table.sheet, settings, findings)
    reader.rules = replace(reader.rules, date_order=table.date_order or reader.rules.date_order)
    clocks: dict[str, Array] = {}
    for role in ("day", "time", "order"):
        if role in table.roles and (role == "order" or settings.checks.times != "drop"):
            errors = len(findings.errors)
            values = read_times(table.column(role), reader)
            if len(findings.errors) == errors and not np.isnan(values).all():
                clocks[role] = values
            elif len(findings.errors) == errors:
                findings.warn(
                    f"{table.column(role).place}: every cell is empty, so it is not used."
                )
    if "day" in clocks:
        days = clocks.pop("day")
        if "time" in clocks:
            days = add_time_of_day(days, clocks.pop("time"), table.column("time"), reader)
        clocks = {"time": days, **clocks}
    elif "time" not in table.roles:
        _report_no_time(table, reader)
    elif "time" in clocks and "day" not in table.roles and is_time_of_day(table.column("time")):
        _require_one_day(table, clocks["time"], reader)

    decisions = Decisions(table, actions, clocks, reader.rules)
    for role in clocks:
        decisions = _without(decisions, np.isnan(decisions.clocks[role]), role, findings)
    blank = decisions.actions.isna()
    if pending and blank.any():
        owners = decisions.table.keys.groupby(["semester", "student"]).ngroup().to_numpy()
        ties = [blank] if decisions.clocks else []  # at one time, the open choice comes last
        order = np.lexsort([*ties, *reversed(decisions.clocks.values()), owners])
        blank[order[~np.roll(same_as_previous([owners], order), -1)]] = False
    return _without(decisions, blank, "action", findings)


def _report_no_time(table: Keyed, reader: NumberReader) -> None:
    """Ask where a column that looks like the time would give another order."""
    sheet, settings = table.sheet, reader.settings
    order = "dataset.columns.order" if "order" in table.roles else "the file's order"
    reader.findings.note(f"{sheet.name}: no time column, so each student's rows count in {order}.")
    if settings.columns.time is None or "order" in table.roles or settings.checks.times == "keep":
        return
    for index, name in enumerate(sheet.header):
        if not _TIME_LIKE.search(name) or index in table.roles.values():
            continue
        problems = Findings()
        times = read_times(sheet.column(index), NumberReader(sheet, settings, problems))
        steps = pd.Series(times).rank().groupby([table.keys[key] for key in table.keys]).diff()
        if not problems.errors and (steps < 0).any():
            reader.findings.ask(
                f"{sheet.column(index).place}: no time column is named, and the file does not "
                "list a student's rows by this one. Is it the time of each action?",
                {
                    "Yes": setting("dataset.columns.time", [name]),
                    "No, the file is in the true order": "dataset.columns.time=null",
                },
            )
            return


def _require_one_day(table: Keyed, times: Array, reader: NumberReader) -> None:
    """Times of day alone put a student's days in the wrong order."""
    sheet, column = table.sheet, table.column("time")
    students = [table.keys[key] for key in table.keys]
    excluded = matching(sheet, reader.settings, "exclude", Findings())
    for index, name in enumerate(sheet.header):
        if index in (column.index, *excluded):
            continue
        if _DAY_LIKE.search(name) or holds_dates(sheet.column(index)):
            days = read_times(sheet.column(index), NumberReader(sheet, reader.settings, Findings()))
            ranks = pd.Series(days).rank(method="dense").iloc[np.argsort(times, kind="stable")]
            if (ranks.groupby(students).diff() < 0).any():  # elapsed times never go back a day
                reader.findings.refuse(
                    f"{column.place}: these are times of day, and {quoted(name)} looks like their "
                    f"day. Name it in dataset.columns.day, or else list it in dataset.exclude."
                )
                return
    steps = pd.Series(times.astype(float)).groupby(students).diff()
    if min((steps < 0).sum(), (steps > 0).sum()) and reader.settings.checks.times == "ask":
        reader.findings.ask(
            f"{column.place}: these times of day go back and forth. Are they all of one day? If a "
            "column holds the day, name it in dataset.columns.day.",
            {
                "No, and the file is in the true order": "dataset.checks.times=drop",
                "Yes": "dataset.checks.times=keep",
            },
        )


def calendar_of(decisions: Decisions, settings: TableSettings) -> Array | None:
    """What dates the rows: the time or, where that is no date, an unused column of the events'."""
    times, sheet = decisions.clocks.get("time"), decisions.table.sheet
    for index, name in enumerate(sheet.header if times is None or times.dtype.kind != "M" else ()):
        if (
            _TIME_LIKE.search(name)
            and "birth" not in name.lower()
            and holds_dates(sheet.column(index))
        ):
            problems = Findings()
            dates = read_times(sheet.column(index), NumberReader(sheet, settings, problems))
            if not (problems.errors or np.isnan(dates).any()):
                return dates
    return times


def _without(decisions: Decisions, blank: Array, role: str, findings: Findings) -> Decisions:
    count = int(blank.sum())
    if not count:
        return decisions
    sheet = decisions.table.sheet
    name = " or ".join(map(quoted, decisions.table.names_of(role)))
    if blank.all():
        raise InputError(f"{sheet.name}: column {name} is blank in every row. Fill in the {role}.")
    findings.warn(
        f"{sheet.at(blank)}: column {name} is blank, so {counted(count, 'row')} left out.", count
    )
    return decisions.keep(~blank)


def find_outcomes(table: Keyed, settings: TableSettings, findings: Findings) -> dict[str, int]:
    positions = matching(table.sheet, settings, "history.outcomes", findings)
    as_given = {loose(name): name for name in settings.outcomes}
    names = (table.sheet.header[index] for index in positions)
    outcomes = {as_given.get(loose(n), n): i for n, i in zip(names, positions, strict=True)}
    # A preset's outcome may be what the user ranks by, or knows to have come before the choice.
    moved = {*table.roles.values(), *(find(table.sheet, name) for name in settings.features or ())}
    given = {name for name in outcomes if name in settings.optional and outcomes[name] in moved}
    outcomes = {name: index for name, index in outcomes.items() if name not in given}
    for role, index in table.roles.items():
        if index in outcomes.values():
            findings.refuse(
                f"{table.column(role).place}: this is the {role}, and features are never derived "
                "from it. Take it out of dataset.history.outcomes."
            )
    return outcomes


def read_propensities(table: Keyed, reader: NumberReader) -> Array | None:
    """The propensity of each logged action, NaN where it is empty. [row]"""
    if "propensity" not in table.roles:
        return None
    column = table.column("propensity")
    numbers = reader.read(column, ceiling=100)
    propensities = numbers.values / np.where(numbers.percent, 100, 1)
    if (wrong := (propensities <= 0) | (propensities > 1 + 1e-6)).any():
        reader.findings.refuse(
            f"{column.at(wrong)}: not a chance in (0, 1]. Give the probability with which the "
            "logged action was drawn, or leave the cell empty. If the column holds something else, "
            "set dataset.columns.propensity=null."
        )
    return np.minimum(propensities, 1)


def same_as_previous(keys: Sequence[Array], order: Array) -> Array:
    """Whether each row, once in `order`, equals the one before it in every key."""
    same = np.ones(len(order), bool)
    same[:1] = False
    for key in keys:
        values = key[order]
        same[1:] &= values[1:] == values[:-1]
    return same
