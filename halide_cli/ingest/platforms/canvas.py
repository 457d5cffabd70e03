"""Canvas's gradebook, which is known by its header, so that it goes with any platform's log."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from halide_cli.data.findings import Findings
from halide_cli.ingest.cells.columns import find
from halide_cli.ingest.formats.sheet import Sheet, flags

_TEST_LOGIN = "^[0-9a-f]{40}$"  # the test student's name is translated, but its login is a hash


def as_grades(sheet: Sheet, findings: Findings) -> Sheet:
    """Without the student whom teachers play, and with an excused assignment as an empty cell."""
    login, section = find(sheet, "SIS Login ID"), find(sheet, "Section")
    if login is None or section is None:
        return sheet
    test = flags(pc.match_substring_regex(sheet.column(login).text, _TEST_LOGIN))
    test &= test.sum() == 1  # a researcher may have hashed everyone's
    test |= flags(pc.equal(sheet.column(0).text, "Student, Test"))
    for index in range(section + 1, len(sheet.header)):
        column = sheet.column(index)
        if (excused := flags(pc.equal(column.text, "EX"))).any():
            findings.note(f"{column.at(excused)}: excused, so there is no score.")
            cells = pc.if_else(pa.array(excused), None, column.cells)
            sheet = sheet.with_column(index, column.name, cells)
    if test.any():
        findings.note(f"{sheet.at(test)}: Canvas's test student, left out.", int(test.sum()))
    unnamed = (~flags(pc.not_equal(sheet.column(index).text, "")) for index in (0, 1, login))
    return sheet.keep(~test & ~np.all([*unnamed], axis=0))  # as is the row of posting policies
