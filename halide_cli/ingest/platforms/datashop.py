"""DataShop's transactions, in which each click through a hint's levels is a request."""

import re

import numpy as np
import pandas as pd

from halide_cli.data.cells import text_of
from halide_cli.data.findings import Findings, counted
from halide_cli.ingest.cells.columns import find
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.cells.times import read_times
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.settings import TableSettings
from halide_cli.trajectories import Array


def as_log(sheet: Sheet, findings: Findings) -> Sheet:
    """With its own header, where R has made `Duration..sec.` of `Duration (sec)`."""
    if "Anon.Student.Id" not in sheet.header:
        return sheet
    names = (re.sub(r"\.\.(.+)\.$", r" (\1)", name).replace(".", " ") for name in sheet.header)
    return sheet.with_names(dict(enumerate(names)))


def continued_hints(
    sheet: Sheet, students: Array, settings: TableSettings, findings: Findings
) -> Array:
    """The requests that follow another at once, and go on with it. [row]

    A level above the first or the button says so. Where levels are not logged, the step does.
    """

    def cells(name: str) -> pd.Series:
        index = find(sheet, name)
        blank = index is None
        labels = [""] * len(order) if blank else read_labels(sheet.column(index or 0), text_of)
        return pd.Series(labels, dtype="str").fillna("").iloc[order].reset_index(drop=True)

    def as_before(values: pd.Series) -> pd.Series:
        return values == values.shift()

    clock = find(sheet, "Time")
    reader = NumberReader(sheet, settings, Findings())
    times = [] if clock is None else [read_times(sheet.column(clock), reader)]
    order = np.lexsort([*times, students])
    hint = cells("Student Response Type").str.match("(?i)hint")
    level, step = pd.to_numeric(cells("Help Level"), errors="coerce"), cells("Step Name")
    same_step = (step != "") & as_before(step) & as_before(cells("Problem Name"))
    button = cells("Selection").str.contains("(?i)(?:next|prev(?:ious)?).?(?:hint|button)")
    goes_on = (level > 1) | button | (same_step & ~(level >= 1))
    again = np.zeros(len(order), bool)
    again[order] = hint & as_before(hint) & as_before(pd.Series(students[order])) & goes_on
    if count := int(again.sum()):
        summary = f"{counted(count, 'row')} left out, as a further hint continues one request."
        findings.note(f"{sheet.at(again)}: {summary}", count, summary)
    return again
