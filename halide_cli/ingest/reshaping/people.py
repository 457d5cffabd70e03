"""One person, one id: namesakes are told apart, and one id's spellings are brought together."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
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
_ENCODINGS = (
    *(f"cp{page}" for page in (1252, 1250, 1251, *range(1253, 1259), 932, 936, 949, 950, 874)),
    *("iso8859-2", "iso8859-4", "iso8859-13", "koi8-u", "euc-jp", "mac-roman", "cp850", "cp866"),
)
_MOST_COMPARED = 500  # ids of each file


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
    if settings.checks.case == "keep" or ids.map(_folded).is_unique:
        return table
    keys = table.keys.value_counts().loc[lambda rows: rows > 0].index.to_frame(index=False)
    spellings = keys["student"].astype("str")  # the commonest first
    folded = spellings.map(_folded)
    if settings.checks.case == "ask":
        usual = spellings.groupby([keys.get("semester", folded), folded]).transform("first")
    else:
        usual = spellings.groupby(folded).transform("first")
    others = {own: first for own, first in zip(spellings, usual, strict=True) if own != first}
    _of_case(table.sheet.name, others, settings, findings)
    return _renamed(table, others)


def _folded(name: str) -> str:
    """One spelling for every case, in German and Turkish too.

    >>> [_folded(name) for name in ("GROSS", "Groß", "IŞIK", "Iş\u0131k", "İpek", "ipek")]
    ['gross', 'gross', 'işik', 'işik', 'ipek', 'ipek']
    """
    return name.upper().casefold().replace("\N{COMBINING DOT ABOVE}", "")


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
    by_case = {_folded(own).removeprefix(_MAILTO): own for own in sorted(ungraded)}
    by_bare_id = {_bare(own): own for own in sorted(ungraded)}
    addresses, cased, spaced = {}, {}, {}
    for own in strangers if ungraded else ():
        plain = own.removeprefix(_MAILTO)
        hashed = hashlib.sha1(f"{_MAILTO}{plain}".encode(), usedforsecurity=False)  # mbox_sha1sum
        if same := ungraded.intersection([plain, _MAILTO + plain, hashed.hexdigest()]):
            addresses[own] = min(same)
        elif _folded(plain) in by_case and settings.checks.case != "keep":
            cased[own] = by_case[_folded(plain)]
        elif _bare(own) in by_bare_id:
            spaced[own] = by_bare_id[_bare(own)]
    if spaced:
        findings.note(
            f"{column.place}: ids were matched to the log's, but for spaces, commas or .0."
        )
    if not (settings.format.decisions.encoding or settings.format.students.encoding):
        _ask_of_encodings(column.place, strangers, ungraded, findings)
    if addresses:
        findings.note(f"{column.place}: the addresses were matched to the log's, with mailto:.")
    _of_case(f"{column.place}, and the log", cased, settings, findings)
    if not (names := addresses | cased | spaced):
        return sheet
    ids = pd.Series(labels, dtype="str")
    cells = pa.array(ids.map(names).fillna(ids), pa.string())
    return sheet.with_column(index, column.name, pa.chunked_array(cells))


def _bare(name: str) -> str:
    """Chinese and Korean join the two names, but class 1's pupil 23 is not class 12's pupil 3.

    pandas writes 7.0 for 7 in a column that has a blank.
    """
    if re.search(r"\d", name):
        return re.sub(r"^(\d+)\.0$", r"\1", name)
    return re.sub(r"[\s,]", "", name)


def _ask_of_encodings(
    place: str, graded: Collection[str], logged: Collection[str], findings: Findings
) -> None:
    """Two unmatched ids with the same bytes show that a file's encoding was misjudged."""

    def as_bytes(ids: Collection[str]) -> dict[bytes, tuple[str, str]]:
        foreign = sorted(own for own in ids if not own.isascii())[:_MOST_COMPARED]
        found = ((own, name) for name in _ENCODINGS[::-1] for own in foreign)
        return {_encoded(own, name): (own, name) for own, name in found}

    in_log, in_grades = as_bytes(logged), as_bytes(graded)
    for content in sorted(in_log.keys() & in_grades.keys() - {b""})[:1]:
        (log_id, log_encoding), (grade_id, grade_encoding) = in_log[content], in_grades[content]
        findings.ask(
            f"{place}: {quoted(grade_id)} is {quoted(log_id)} in the log, so one file was read in "
            "the wrong encoding. Which spelling is right?",
            {
                quoted(grade_id): f"dataset.format.decisions.encoding={grade_encoding}",
                quoted(log_id): f"dataset.format.students.encoding={log_encoding}",
            },
        )


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeError:
        return b""


def ids_by_mark(log: Keyed | None, settings: TableSettings) -> dict[str, str]:
    """The log's id for each cell of dataset.namesakes_by that only one student has."""
    if log is None or (marks := _marks(log, settings)) is None:
        return {}
    pairs = pd.DataFrame({"mark": marks, "id": log.keys["student"]}).dropna().drop_duplicates()
    return dict(pairs.drop_duplicates("mark", keep=False).itertuples(index=False))


def with_ids_by_mark(
    sheet: Sheet, candidates: list[int], ids: Mapping[str, str], settings: TableSettings
) -> tuple[Sheet, list[int]]:
    """One more column of ids, where the grades go by Moodle's user id and the log by name."""
    marked = (find(sheet, name) for name in settings.namesakes_by)
    if not ids or (index := next((own for own in marked if own in candidates), None)) is None:
        return sheet, candidates
    cells = pa.array(map(ids.get, sheet.column(index).text.to_pylist()), pa.string())
    sheet = sheet.with_spent(f"{sheet.header[index]}, as logged", pa.chunked_array(cells))
    return sheet, [*candidates, len(sheet.header) - 1]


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
