"""Warnings about input that reads well but would mislead."""

import re
import unicodedata

import numpy as np
import pandas as pd

from halide_cli.data.cells import spelling
from halide_cli.data.findings import Findings, counted, quoted
from halide_cli.data.log import Dataset, Log
from halide_cli.data.quality import perfect_pretests, returns
from halide_cli.ingest.checks.copies import warn_of_copies
from halide_cli.ingest.checks.give_aways import numbers, warn_of_give_aways
from halide_cli.ingest.formats.sheet import row_list
from halide_cli.ingest.tables.grades import name_students
from halide_cli.trajectories import Array

_ENOUGH_STUDENTS = 20
_TO_COMPARE = 6  # students, below which one may well have most of the rows
_LARGE_SHARE, _TIMES_USUAL = 0.1, 4  # of the rows, and of a busy student's
_ALONE = 0.3  # a share of the rows that needs no further sign
_NOBODY = re.compile(r"anon(ymous)?(user)?|guest(user)?|unknown(user)?|none|deleted(user)?|-1")


def audit(dataset: Dataset, place: str, rows: Array, findings: Findings, *, timed: bool) -> None:
    """`rows` number the log's rows as the file does; `timed` is whether a column sorts them."""
    log = dataset.log
    copies = warn_of_copies(log, place, findings)
    warn_of_give_aways(log, place, copies, findings)
    _mistyped_actions(log, place, rows, findings)
    _shared_ids(log, place, findings)
    _student_constants(dataset, place, findings)
    twice = log.keys["student"].duplicated()
    if twice.any():
        students = log.keys[twice][["student"]].drop_duplicates()
        findings.note(
            f"{place}: {counted(len(students), 'student')} in more than one semester, with one "
            f"trajectory for each: {name_students(students)}."
        )
    if count := perfect_pretests(dataset.grades):
        findings.note(
            f"A perfect pretest for {counted(count, 'student')}: their learning gain uses 0.01 "
            "for 1 - pretest."
        )


def _mistyped_actions(log: Log, place: str, rows: Array, findings: Findings) -> None:
    """Actions that are a commoner one but for a full stop or the width of their letters."""
    usual: dict[str, str] = {}
    for action in pd.Series(log.actions).value_counts().index:
        bare = spelling(unicodedata.normalize("NFKC", action)).rstrip(".,;:")
        if usual.setdefault(bare, action) != action:
            findings.warn(
                f"{place}, {row_list(np.sort(rows[log.actions == action]))}: {quoted(action)} "
                f"counts as another action than {quoted(usual[bare])}. Spell them alike if they "
                "are one."
            )


def _shared_ids(log: Log, place: str, findings: Findings) -> None:
    """Ids with far more rows than anyone else; or than most, if they are a word for nobody."""
    lengths = pd.Series(log.lengths).groupby(log.keys["student"].to_numpy())
    sizes, longest = lengths.sum(), lengths.max()
    usual, busy = np.quantile(log.lengths, [0.5, 0.75], method="lower")
    for student, size in sizes[longest >= 2 * usual].items():
        large = size >= _LARGE_SHARE * log.n_rows and longest[student] >= _TIMES_USUAL * busy
        # Activity is skewed, so the busiest student is far above most, but not above all.
        large &= size >= _ALONE * log.n_rows or size >= _TIMES_USUAL * sizes.nlargest(3).iloc[-1]
        if (large and len(sizes) >= _TO_COMPARE) or _NOBODY.fullmatch(spelling(str(student))):
            findings.warn(
                f"{place}: one id, {quoted(student)}, holds {size / log.n_rows:.0%} of the rows "
                f"({size:,}, where a typical student has {usual:,.0f}). If it stands for several "
                "people, or for none, their decisions are mixed up: leave it out with dataset.keep."
            )


def _student_constants(dataset: Dataset, place: str, findings: Findings) -> None:
    """Features that are the student's id or final grade under another name."""
    log, grades = dataset.log, dataset.grades
    if len(log.lengths) < _ENOUGH_STUDENTS or log.lengths.max() == 1:
        return
    outcomes = [returns(grades)]
    if "posttest" in grades:
        outcomes += [grades["posttest"], grades["posttest"] - grades["pretest"]]
    for name, column in log.features.items():
        numeric, values = column.dtype != "category", numbers(column)
        first = values[log.starts]
        if not (first == values[log.starts + log.lengths - 1]).all() or first.min() == first.max():
            continue
        if not (values == first[log.owners]).all():
            continue
        exclude = "If so, list it in dataset.exclude."
        if numeric and any(
            np.ptp(outcome) > 0 and abs(np.corrcoef(first, outcome)[0, 1]) > 0.99
            for outcome in map(np.asarray, outcomes)
        ):
            findings.warn(
                f"{place}, column {quoted(name)}: this looks like the student's final grade, "
                f"which is not known at the time of a choice. {exclude}"
            )
        elif not (first % 1).any() and len(set(first)) >= log.keys["student"].nunique():
            findings.warn(f"{place}, column {quoted(name)}: this looks like an id. {exclude}")
