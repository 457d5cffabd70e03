"""xAPI statements, of which a later one may take back an earlier."""

import pyarrow.compute as pc

from halide_cli.data.findings import Findings, counted
from halide_cli.ingest.cells.columns import find
from halide_cli.ingest.formats.sheet import Sheet, flags

_WRAPPER = "statement."  # Learning Locker keeps each statement in a record of its own


def as_log(sheet: Sheet, findings: Findings) -> Sheet:
    """With the statements' own fields at the top."""
    if find(sheet, f"{_WRAPPER}verb.id") is None:
        return sheet
    return sheet.with_names(
        {
            index: name.removeprefix(_WRAPPER) if name.startswith(_WRAPPER) else f"record.{name}"
            for index, name in enumerate(sheet.header)
        }
    )


def without_voided(sheet: Sheet, findings: Findings) -> Sheet:
    """Without the statements whose id is the object of a voiding one, in whichever file."""
    for mark in ".-":
        places = [find(sheet, name) for name in ("id", f"verb{mark}id", f"object{mark}id")]
        if len(columns := [sheet.column(index) for index in places if index is not None]) < 3:
            continue
        ids, verbs, objects = (pc.utf8_lower(column.text) for column in columns)
        taken_back = objects.filter(pc.ends_with(verbs, "/voided")).drop_null().combine_chunks()
        voided = flags(pc.is_in(ids, taken_back))
        if count := int(voided.sum()):
            summary = f"{counted(count, 'statement')} left out, as voided."
            findings.note(f"{sheet.at(voided)}: {summary}", count, summary)
            sheet = sheet.keep(~voided)
    return sheet
