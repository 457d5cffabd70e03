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
_UNIX_TIME = r"^[12]([ .,\x{a0}]?\d{3}){3}([.,]0+)?$"
_SAMPLE = 1000  # rows


def in_english(sheet: Sheet) -> Sheet:
    """A log download, known by its column of origins. A site's log has the course before it."""
    if find(sheet, "Event name") is not None:
        return sheet
    place = _HEADER.index("Origin")
    for index in range(place, min(place + 3, len(sheet.header))):
        if _mostly(sheet, index, _ORIGINS):
            return sheet.with_names(dict(enumerate(_HEADER, start=index - place)))
    return sheet


def as_log(sheet: Sheet, findings: Findings) -> Sheet:
    """In English, with the table's `userid`, and without staff who were logged in as a student."""
    sheet = in_english(sheet)
    named, described = find(sheet, "User full name"), find(sheet, "Description")
    if named is None or described is None or find(sheet, "userid") is not None:
        return sheet
    names = pd.Series(read_labels(sheet.column(named), CellRules().label), dtype="str")
    found = pc.extract_regex(sheet.column(described).text, _USER_ID)
    ids = pd.Series(pc.struct_field(found, "id"), dtype="str")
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
    if not (last := next((index for index in ends if _mostly(sheet, index, _UNIX_TIME)), 0)):
        return sheet
    names = {0: "First name", 1: "Last name"}
    # The total may be there as points, percentage, letter and feedback, each in brackets.
    items = [re.sub(r" ?[(（][^(（]*$", "", name) for name in sheet.header]  # noqa: RUF001
    if ":" not in items[last - 1]:  # as in "Quiz: One"
        total = items.index(items[last - 1])
        names[total] = "Course total"
        findings.note(f"{sheet.name}: column {quoted(sheet.header[total])} is the course total.")
    return sheet.with_names(names)


def _mostly(sheet: Sheet, index: int, pattern: str) -> bool:
    cells = sheet.keep(np.arange(len(sheet.rows)) < _SAMPLE).column(index).text
    return bool(2 * flags(pc.match_substring_regex(cells, pattern)).sum() > len(cells))
