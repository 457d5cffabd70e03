"""Each file as its platform's preset expects it."""

from halide_cli.data.findings import Findings
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.platforms import canvas, datashop, moodle, xapi


def as_log(sheet: Sheet, platform: str | None, findings: Findings) -> Sheet:
    prepare = {"datashop": datashop.as_log, "moodle": moodle.as_log, "xapi": xapi.as_log}
    return prepare[platform](sheet, findings) if platform in prepare else sheet


def as_grades(sheet: Sheet, platform: str | None, findings: Findings) -> Sheet:
    sheet = canvas.as_grades(sheet, findings)
    return moodle.as_grades(sheet, findings) if platform == "moodle" else sheet
