"""One person, one id: namesakes are told apart, and one id's spellings are brought together."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from halide_cli.data.cells import CellRules
from halide_cli.data.findings import Findings, counted, listing, quoted
from halide_cli.ingest.cells.columns import find
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import TableSettings
from halide_cli.trajectories import Array

_MAILTO = "mailto:"
_TOLD_APART = re.compile(r"(.+) \([^()]+\)")  # Ann Lee (103)


def with_one_id_each(table: Keyed, settings: TableSettings, findings: Findings) -> Keyed:
    """A log in which an id is one person, and a person has one id."""
    ids = table.keys["student"].cat.categories
    if settings.platform == "xapi" and (twice := ids[(_MAILTO + ids).isin(ids)]).size:
        table = _renamed(table, dict(zip(twice, _MAILTO + twice, strict=True)))
    table = _in_one_case(table, settings, findings)
    marks = _marks(table, settings)
    if marks is None or settings.checks.namesakes == "keep":
        return table
    people = marks.groupby([table.keys[key] for key in table.keys]).transform("nunique")
    if not (shared := (people > 1).to_numpy()).any():
        return table
    names, unknown = table.keys["student"].astype("str"), shared & marks.isna().to_numpy()
    findings.note(
        f"{table.sheet.name}: several students are called "
        f"{listing(map(quoted, names[shared].unique()))}, and column {quoted(marks.name)} tells "
        "them apart. If each is one person, set dataset.checks.namesakes=keep."
    )
    if count := int(unknown.sum()):
        summary = f"{counted(count, 'row')} left out, as they may be either namesake's."
        findings.warn(f"{table.sheet.at(unknown)}: {summary}", count, summary)
    return _with_ids(table, names.mask(shared, names + " (" + marks + ")")).keep(~unknown)


def _marks(table: Keyed, settings: TableSettings) -> pd.Series | None:
    """The cells of dataset.namesakes_by, where the table has such a column. [row]"""
    for name in settings.namesakes_by:
        if (index := find(table.sheet, name)) is not None:
            cells = read_labels(table.sheet.column(index), CellRules().label)
            return pd.Series(cells, dtype="str", name=name).str.rstrip("/")
    return None


def _in_one_case(table: Keyed, settings: TableSettings, findings: Findings) -> Keyed:
    """Between semesters no question is needed, as Ann and ann then only share a fold."""
    ids = table.keys["student"].cat.categories
    if settings.checks.case == "keep" or ids.str.lower().is_unique:
        return table
    keys = table.keys.value_counts().loc[lambda rows: rows > 0].index.to_frame(index=False)
    spellings = keys["student"].astype("str")  # the commonest first
    folded = spellings.str.lower()
    if settings.checks.case == "ask":
        usual = spellings.groupby([keys.get("semester", folded), folded]).transform("first")
    else:
        usual = spellings.groupby(folded).transform("first")
    others = {own: first for own, first in zip(spellings, usual, strict=True) if own != first}
    _of_case(table.sheet.name, others, settings, findings)
    return _renamed(table, others)


def _of_case(place: str, same: dict[str, str], settings: TableSettings, findings: Findings) -> None:
    pairs = listing(f"{quoted(own)} and {quoted(other)}" for own, other in same.items())
    if same and settings.checks.case == "ask":
        findings.ask(
            f"{place}: the ids {pairs} differ only in case. Are such ids one student?",
            {"Yes": "dataset.checks.case=merge", "No": "dataset.checks.case=keep"},
        )
    elif same:
        findings.note(f"{place}: the ids {pairs} differ only in case, and count as one.")


def _renamed(table: Keyed, names: dict[str, str]) -> Keyed:
    ids = table.keys["student"].astype("str")
    return _with_ids(table, ids.map(names).fillna(ids)) if names else table


def _with_ids(table: Keyed, ids: pd.Series) -> Keyed:
    return replace(table, keys=table.keys.assign(student=pd.Categorical(ids.astype("str"))))


def spelled_as_logged(
    sheet: Sheet, index: int, logged: Sequence[str], settings: TableSettings, findings: Findings
) -> Sheet:
    """A grade sheet's column of ids, with each address and each id's case as the log has it."""
    column = sheet.column(index)
    labels = read_labels(column, CellRules().label)
    strangers = labels.categories.difference(logged)
    ungraded = set(pd.Index(logged, dtype="str").difference(labels.categories))
    by_case = {own.lower().removeprefix(_MAILTO): own for own in sorted(ungraded)}
    addresses, cased = {}, {}
    for own in strangers if ungraded else ():
        plain = own.removeprefix(_MAILTO)
        hashed = hashlib.sha1(f"{_MAILTO}{plain}".encode(), usedforsecurity=False)  # mbox_sha1sum
        if same := ungraded.intersection([plain, _MAILTO + plain, hashed.hexdigest()]):
            addresses[own] = min(same)
        elif plain.lower() in by_case and settings.checks.case != "keep":
            cased[own] = by_case[plain.lower()]
    if addresses:
        findings.note(f"{column.place}: the addresses were matched to the log's, with mailto:.")
    _of_case(f"{column.place}, and the log", cased, settings, findings)
    if not (names := addresses | cased):
        return sheet
    ids = pd.Series(labels, dtype="str")
    cells = pa.array(ids.map(names).fillna(ids), pa.string())
    return sheet.with_column(index, column.name, pa.chunked_array(cells))


def without_open_namesakes(
    grades: Keyed, logged: Sequence[str], settings: TableSettings, findings: Findings
) -> Keyed:
    """Without the rows whose name stands for several students, in the log or in the grades."""
    if not settings.namesakes_by or settings.checks.namesakes == "keep":
        return grades
    if (marks := _marks(grades, settings)) is not None:
        names = grades.keys["student"].astype("str")
        full = names + " (" + marks + ")"
        grades = _with_ids(grades, names.mask(full.isin(logged), full))
    split = Counter(found[1] for own in set(logged) if (found := _TOLD_APART.fullmatch(own)))
    names = grades.keys["student"].astype("str")
    known = names.isin(logged).to_numpy()
    several = names.isin([name for name, count in split.items() if count > 1]).to_numpy()
    unclear = (several & ~known) | (known & _listed_twice(grades))
    if not unclear.any():
        return grades
    who = f"{grades.sheet.at(unclear)}: {listing(map(quoted, names[unclear].unique()))}"
    if settings.checks.namesakes == "ask":
        findings.ask(
            f"{who} stands for several students, and nothing says whose grades are whose. To keep "
            f"them, give the grades a column {quoted(settings.namesakes_by[0])}, filled in for "
            "these. Are they different people?",
            {
                "Yes. Leave them out": "dataset.checks.namesakes=drop",
                "No, one person with several accounts": "dataset.checks.namesakes=keep",
            },
        )
    else:
        findings.note(f"{who} stands for several students, and is left out.", int(unclear.sum()))
    return grades.keep(~unclear)


def _listed_twice(grades: Keyed) -> Array:
    """The rows of a gradebook that share their name with a row of another address. [row]"""
    sheet = grades.sheet
    twice = grades.keys.assign(file=sheet.file_of)
    differing = np.zeros(len(twice), bool)
    for index in range(len(sheet.header)) if twice.duplicated().any() else ():
        cells = pd.Series(sheet.column(index).text, dtype="str")
        if cells.str.fullmatch(r"\S+@\S+").mean() > 0.5:
            differing |= cells.groupby([twice[key] for key in twice]).transform("nunique") > 1
    return np.asarray(differing)
