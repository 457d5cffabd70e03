"""Moodle's downloads, whose columns have the same places in every language."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.cells import CellRules
from halide_cli.data.findings import Findings, counted, quoted
from halide_cli.ingest.cells.columns import find
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.formats.sheet import Sheet, flags
from halide_cli.trajectories import Array

_HEADER = (
    *("Time", "User full name", "Affected user", "Event context", "Component", "Event name"),
    *("Description", "Origin", "IP address"),
)
_ORIGINS = "^(web|ws|cli|restore)$"
_USER_ID = r"(?i)^(?:the )?user with (?:the )?id ['\"]?(?P<id>[1-9]\d*)"  # never translated
_CLOCK = r"\d[:.]\d\d"
_UNIX_TIME = r"^[12]([ .,\x{a0}]?\d{3}){3}([.,]0+)?$"
_SAMPLE = 1000  # rows


def in_english(sheet: Sheet) -> Sheet:
    """A log download, known by its descriptions or its origins.

    A site's log has the course first, and whoever anonymises one deletes the columns of names.
    """
    if find(sheet, "Event name") is not None:
        return sheet
    time = next((index for index in range(3) if _mostly(sheet, index, _CLOCK)), 0)
    described = (index for index in range(time + 4, time + 7) if _mostly(sheet, index, _USER_ID))
    whole = [time + 6] if _mostly(sheet, time + 7, _ORIGINS) else []
    if not (places := [*whole, *described]):
        return sheet
    context = places[0] - 3
    names = dict(enumerate(_HEADER[3:], start=context)) | {time: "Time"}
    people = _HEADER[2:3] if _mostly(sheet, time + 1, "^-$") else _HEADER[1:3]
    names |= dict(zip(range(time + 1, context), people, strict=False))
    if not _mostly(sheet, context + 4, _ORIGINS):
        del names[context + 4], names[context + 5]
    return sheet.with_names(names)


def as_log(sheet: Sheet, findings: Findings) -> Sheet:
    """In English, with the table's `userid`, and without staff who were logged in as a student."""
    sheet = in_english(sheet)
    named, described = find(sheet, "User full name"), find(sheet, "Description")
    if described is None or find(sheet, "userid") is not None:
        return sheet
    found = pc.struct_field(pc.extract_regex(sheet.column(described).text, _USER_ID), "id")
    if named is None:
        return sheet.with_spent("userid", found) if found.null_count < len(found) else sheet
    names = pd.Series(read_labels(sheet.column(named), CellRules().label), dtype="str")
    ids = pd.Series(found, dtype="str")
    pairs = pd.DataFrame({"name": names, "id": ids}).value_counts().index.to_frame(index=False)
    disguised = _logged_in_as(names, pairs)
    # A description may start with the student to whom a teacher did something.
    owners = pairs[~pairs["name"].isin(names[disguised])].drop_duplicates("id")
    ids = ids.where(names.isna() | (ids.map(owners.set_index("id")["name"]) == names))
    only = owners.drop_duplicates("name", keep=False).set_index("name")["id"]
    ids = ids.fillna(names.map(only).astype("str"))
    sheet = sheet.with_spent("userid", pa.chunked_array(pa.array(ids, pa.string())))
    if count := int(disguised.sum()):
        summary = f"{counted(count, 'row')} left out, of staff who were logged in as a student."
        findings.note(f"{sheet.at(disguised)}: {summary}", count, summary)
    return sheet.keep(~disguised)


def _logged_in_as(names: pd.Series, pairs: pd.DataFrame) -> Array:
    """The name is then "Teacher as Student", or its translation, beside the student's id. [row]"""
    shared = pairs[pairs["id"].duplicated(keep=False)]
    both = shared.merge(shared, on="id")[["name_x", "name_y"]].itertuples(index=False)
    longer = [name for name, other in both if other != name and other in name]
    return np.asarray(names.isin(longer) | names.str.contains(" as ", regex=False))


def as_grades(sheet: Sheet, findings: Findings) -> Sheet:
    """A gradebook starts with the two names, and ends with the total and the time of download."""
    if find(sheet, "First name") is not None:
        return sheet
    ends = range(3, len(sheet.header))[::-1]  # a teacher may have added columns
    last = next((index for index in ends if _mostly(sheet, index, _UNIX_TIME)), 0)
    addressed = (_mostly(sheet, index, "@") for index in range(2, 7))
    if not last and sheet.header[-1].endswith((")", "\uff09")) and any(addressed):
        last = len(sheet.header)  # or deleted the time
    if not last:
        return sheet
    names = {0: "First name", 1: "Last name"}
    # The total may be there as points, percentage, letter and feedback, each in brackets.
    items = [re.sub(r" ?[(（][^(（]*$", "", name) for name in sheet.header]  # noqa: RUF001
    if not re.search("[:\uff1a]", items[last - 1]):  # as in "Quiz: One"
        total = items.index(items[last - 1])
        names[total] = "Course total"
        findings.note(f"{sheet.name}: column {quoted(sheet.header[total])} is the course total.")
    return sheet.with_names(names)


def _mostly(sheet: Sheet, index: int, pattern: str) -> bool:
    if index >= len(sheet.header):
        return False
    cells = sheet.keep(np.arange(len(sheet.rows)) < _SAMPLE).column(index).text
    return bool(2 * flags(pc.match_substring_regex(cells, pattern)).sum() > len(cells))
