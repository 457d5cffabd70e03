"""From a platform's events to decisions: `dataset.keep`, `dataset.actions` and `dataset.merge`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from halide_cli.data.cells import MISSING_WORDS, known_as, matching_any, text_of
from halide_cli.data.dates import Dates, compact_dates
from halide_cli.data.findings import Findings, counted, listing, quoted
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import columns_found, find, matching
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.cells.times import is_time_of_day, read_times, seconds_of_day
from halide_cli.ingest.formats.sheet import Column
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import RowTest, TableSettings
from halide_cli.trajectories import Array

_EXPECTED = 10  # decisions, from which an action's absence is no chance
_MOST_TERMS = 12  # more files than this are days or students, in which any action may be absent


def keep_rows(table: Keyed, settings: TableSettings, findings: Findings) -> Keyed:
    for name, test in (settings.keep or {}).items():
        sheet = table.sheet
        if (index := find(sheet, name)) is None:
            if name in settings.optional:
                continue
            absent = f"{sheet.name}: no column {quoted(name)}, named in dataset.keep."
            raise InputError(f"{absent} {columns_found(sheet)} dataset.keep=null drops the tests.")
        column = sheet.column(index)
        values = read_labels(column, text_of)
        if name in settings.optional and values.categories.isin(MISSING_WORDS).all():
            continue  # an export has every column, whether the tool logged it or not
        pairs = pd.DataFrame({"student": table.keys["student"], "value": values}).drop_duplicates()
        if 2 * pairs.nunique().min() > len(pairs):  # few share a value, and few have two
            table = replace(table, personal_tests=(*table.personal_tests, name))
        passed = passing(values, test)
        if test.low is not None or test.high is not None:
            rest = sheet.keep(passed)
            reader = NumberReader(rest, settings, findings)
            passed[passed] = _within(rest.column(index), test, reader)
            table = replace(table, date_order=reader.rules.date_order or table.date_order)
        if not passed.any():
            raise InputError(
                f"{column.place}: no row passes dataset.keep. It holds {_commonest(values)}. "
                "Change the test, or set dataset.keep=null."
            )
        if count := int((~passed).sum()):
            failed = f"{counted(count, 'row')} left out by dataset.keep"
            findings.note(f"{column.place}: {failed}: {_commonest(values[~passed])}.", count)
        table = table.keep(passed)
    return table


def passing(values: pd.Categorical, test: RowTest) -> Array:
    """Which rows pass a test's patterns. [row]"""
    return (test.among is None or _matching(values, test.among)) & ~_matching(values, test.but)


def name_actions(table: Keyed, settings: TableSettings, findings: Findings) -> Keyed:
    """Each event becomes the first action that has a pattern for it. A blank one stays blank."""
    if not settings.actions:
        return table
    column = table.column("action")
    events = read_labels(column, partial(settings.rules.label, signs=False))
    if settings.trained and events.categories.isin(list(settings.actions)).all():
        return table  # a log of the model's own actions, such as a server's
    codes = np.full(len(events), -1)
    for code, (action, patterns) in enumerate(settings.actions.items()):
        chosen = _matching(events, patterns)
        if not (chosen & (codes < 0)).any() and not settings.trained:
            findings.note(f"{column.place}: no event is left for the action {quoted(action)}.")
        codes[chosen & (codes < 0)] = code
    unmatched = (codes < 0) & ~events.isna()
    if (codes < 0).all() and unmatched.any():
        raise InputError(
            f"{column.place}: no event matches dataset.actions. The commonest are "
            f"{_commonest(events, 10)}. A pattern has to match a whole event, as *quiz* does."
        )
    if count := int(unmatched.sum()):
        findings.note(
            f"{column.place}: {counted(count, 'row')} left out, matching none of dataset.actions. "
            f"The commonest: {_commonest(events[unmatched], 10)}.",
            count,
        )
    _warn_of_renamed(table, events, codes, settings, findings)
    named = pa.array(list(settings.actions)).take(pa.array(codes, mask=codes < 0))
    sheet = table.sheet.with_column(column.index, column.name, pa.chunked_array([named]))
    return replace(table, sheet=sheet).keep(~unmatched)


def _warn_of_renamed(
    table: Keyed, events: pd.Categorical, codes: Array, settings: TableSettings, findings: Findings
) -> None:
    """An action vanishes from a semester in which the platform calls its event something else."""
    if "semester" not in table.keys and len(table.sheet.files) > _MOST_TERMS:
        return
    periods, actions = periods_of(table).array, list(settings.actions or ())
    counts = np.zeros((len(periods.categories) + 1, len(actions) + 1))  # the last of each is none
    np.add.at(counts, (periods.codes, codes), 1)
    for index, period in enumerate(periods.categories):
        own = counts[index, :-1]
        # A new log is judged alone, as if its actions were equally common.
        usual = np.ones(len(own)) if settings.trained else counts[:, :-1].sum(axis=0) - own
        lost = (own == 0) & (usual * counts[index].sum() > _EXPECTED * usual.sum())
        if lost.any() and own.any():
            here = periods.codes == index
            new = events[here & (codes < 0) & ~events.isin([*events[~here].unique(), np.nan])]
            if len(new) > _EXPECTED:
                findings.warn(
                    f"{table.column('action').place}: {period} has no event for the action "
                    f"{listing(map(quoted, np.array(actions)[lost]))}, but others that match "
                    f"nothing: {_commonest(new)}. If one was renamed, add it to dataset.actions."
                )


def periods_of(table: Keyed) -> pd.Series:
    """Each row's semester or else its file, by name. [row]"""
    if "semester" in table.keys:
        return table.keys["semester"]
    names = ["the log", *table.sheet.files]
    return pd.Series(pd.Categorical.from_codes(table.sheet.file_of, names))


def merge_rows(table: Keyed, settings: TableSettings, findings: Findings) -> Keyed:
    """Of a student's rows with one action and equal `dataset.merge` cells, the first stands."""
    sheet = table.sheet
    positions = matching(sheet, settings, "merge", findings)
    if not positions:
        return table
    if table.roles.get("time") in positions and "day" in table.roles:
        positions = list(dict.fromkeys([table.roles["day"], *positions]))
    cells = pd.DataFrame({i: read_labels(sheet.column(i), settings.rules.label) for i in positions})
    same = pd.concat([table.keys, cells], axis=1)
    same["action"] = read_labels(table.column("action"), text_of)
    further = (same.duplicated() & cells.notna().any(axis=1)).to_numpy()
    if count := int(further.sum()):
        names = listing(quoted(sheet.header[index]) for index in positions)
        findings.note(
            f"{sheet.at(further)}: {counted(count, 'row')} merged into an earlier one with the "
            f"same student, action and {names}, whose other cells stand.",
            count,
        )
    return table.keep(~further)


def _matching(labels: pd.Categorical, patterns: Sequence[str]) -> Array:
    """[row]. Each distinct label is tried once, and a blank cell is the empty text."""
    if not patterns:
        return np.zeros(len(labels), bool)
    texts = [*labels.categories, ""]
    wild = [pattern for pattern in patterns if {"*", "?"} & set(pattern)]
    plain = [pattern for pattern in patterns if pattern not in wild]
    found = matching_any(texts, wild)
    if plain:
        found |= matching_any([known_as(text, plain) for text in texts], plain)
    return found[labels.codes]


def _within(column: Column, test: RowTest, reader: NumberReader) -> Array:
    """[row]. Both ends are included, so a day without a time counts whole."""
    values = read_times(column, reader)
    if by_clock := is_time_of_day(column):
        values = seconds_of_day(values)
    dated, passed = values.dtype.kind == "M", ~np.isnan(values)
    for text, reaches in ((test.low, np.greater_equal), (test.high, np.less_equal)):
        if text is not None:
            place, problems = f"dataset.keep, {quoted(column.name)}: {quoted(text)}", Findings()
            try:
                bound = compact_dates(np.array([reader.rules.number(text)]))[0]
            except ValueError:
                dates = Dates([text], lambda _, place=place: place, problems)  # type: ignore[misc]
                bound = dates.parse(reader.rules.date_order)[0]
            if by_clock and ":" in text:
                bound = seconds_of_day(np.array([bound]))[0]
            if (
                problems.errors
                or (by_clock and ":" not in text)
                or dated != isinstance(bound, np.datetime64)
            ):
                wanted = (
                    "date, as 2024-01-31" if dated else "time, as 09:30" if by_clock else "number"
                )
                raise InputError(f"{place} is not like the column's cells. Give a {wanted}.")
            whole_days = dated and ":" not in text
            passed &= reaches(values.astype("datetime64[D]") if whole_days else values, bound)
    return passed


def _commonest(labels: pd.Categorical, most: int = 5) -> str:
    counts = labels.value_counts(dropna=False).sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    named = (f"{'blank' if pd.isna(v) else quoted(v)} ({n:,})" for v, n in counts.items())
    return listing(named, len(counts), most)
