"""A store as a log that halide reads back as it was served, with the YAML that says how."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from halide_cli.data.cells import CellRules, loose, tidy
from halide_cli.data.findings import Findings, counted, listing, quoted
from halide_cli.data.log import Finding
from halide_cli.errors import InputError
from halide_cli.files import atomic
from halide_cli.ingest.cells.columns import GRADES
from halide_cli.service.store import Served, Step, Store
from halide_cli.spreadsheet import protect

_ROLES = ("student", "time", "action", "propensity")
# A reader may take these ids for a number that a spreadsheet has rounded, or for broken rows.
_MISTAKEN = re.compile(r"\d[.,]\d+E\+\d\d|.*[\x00-\x1f].*", re.DOTALL)
_SIGNATURE = "# Written by `halide log`"
_HEADING = """\
{signature}: the choices of model {model}.
# Use it as dataset=THIS_FILE, and name the grades with `students: grades.csv` here,
# or with dataset.students=grades.csv.
"""


@dataclass(frozen=True)
class Written:
    students: int
    decisions: int
    findings: list[Finding]


@dataclass
class _Survey:
    """What must be known of all steps before the first is written."""

    students: set[str] = field(default_factory=set)
    outcomes: set[str] = field(default_factory=set)
    worded: set[str] = field(default_factory=set)  # the outcomes that were ever text
    clocks: set[str] = field(default_factory=set)
    decisions: int = 0
    waiting: int = 0
    not_followed: int = 0


def export_log(
    source: Path, log: Path, description: Path, *, offers: bool = False, replace: bool = False
) -> Written:
    """With `offers`, the action is the one that was drawn, whatever the student then did."""
    findings = Findings()
    with Store.snapshot(source) as store:
        served, survey = store.served, _survey(store)
        if not survey.decisions:
            raise InputError(
                f"{source} holds no step yet. A choice is logged once its outcome is reported."
            )
        _report(survey, offers, findings)
        roles, outcomes = _columns(served, survey.outcomes, findings)
        ids = _spell_ids(survey.students, findings)
        header = [*roles.values(), *served.numeric, *served.categorical, *outcomes.values()]
        with (
            atomic(description, replace=replace) as text,
            atomic(log, replace=replace, private=True) as table,
        ):
            with table.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(map(protect, header))
                timed = len(survey.clocks) == 1
                writer.writerows(_rows(store, ids, outcomes, timed=timed, offers=offers))
            text.write_text(_describe(served, log, roles, outcomes, survey.worded), "utf-8")
    return Written(len(ids), survey.decisions, findings.all)


def description_of(log: Path) -> Path | None:
    """The YAML file that `halide log` wrote beside this log, if it did."""
    with suppress(OSError, ValueError):
        description = log.with_suffix(".yaml")
        if log.suffix.lower() == ".csv" and _SIGNATURE.encode() in description.read_bytes():
            return description
    return None


def _survey(store: Store) -> _Survey:
    survey = _Survey()
    for step in store.steps():
        if step.outcomes is None:
            survey.waiting += 1
            continue
        survey.decisions += 1
        survey.not_followed += step.action != step.drawn
        survey.students.add(step.student)
        survey.clocks.add(step.clock)
        outcomes = json.loads(step.outcomes)
        survey.outcomes.update(outcomes)
        survey.worded.update(name for name, value in outcomes.items() if isinstance(value, str))
    return survey


def _report(survey: _Survey, offers: bool, findings: Findings) -> None:
    if survey.waiting:
        findings.note(f"left out {counted(survey.waiting, 'choice')} with no outcome yet.")
    if len(survey.clocks) > 1:
        findings.note("the times are not all of one kind, so 'time' numbers each student's steps.")
    if survey.not_followed and not offers:
        findings.warn(
            f"'propensity' is empty in {survey.not_followed:,} of {survey.decisions:,} rows, where "
            "the student took another action than the one drawn. What they took was then not "
            "random; --offers writes what was drawn, which was."
        )


def _columns(
    served: Served, reported: set[str], findings: Findings
) -> tuple[dict[str, str], dict[str, str]]:
    """The header of each role and of each outcome. The model's own columns keep their names."""
    taken = {tidy(name) for name in [*served.numeric, *served.categorical, *served.outcomes]}

    def header(name: str, prefix: str, barred: Collection[str] = ()) -> str:
        chosen = name
        while chosen in taken or loose(chosen) in barred:
            chosen = f"{prefix}_{chosen}"
        if chosen != name:
            findings.note(f"another column is called {name!r}, so the {prefix}'s is {chosen!r}.")
        taken.add(chosen)
        return chosen

    roles = {role: header(role, "log") for role in _ROLES}
    outcomes = {name: name for name in served.outcomes}
    for name in sorted(reported.difference(served.outcomes)):
        outcomes[name] = header(name, "outcome", barred=("semester", *_ROLES))
    return roles, outcomes


def _spell_ids(students: set[str], findings: Findings) -> dict[str, str]:
    """Each id as it is, or percent-encoded where a reader would drop it or take it for another."""

    def as_read(text: str) -> str | None:
        label = CellRules().label(protect(text))
        is_header = loose(label or "") == "student"
        return None if is_header or _MISTAKEN.fullmatch(label or "") else label

    ids: dict[str, str] = {}
    taken: set[str | None] = {None}
    for student in sorted(students, key=lambda text: (as_read(text) != text, text)):
        spelling = student
        while as_read(spelling) in taken:
            first = "".join(f"%{byte:02X}" for byte in spelling[0].encode())
            spelling = first + quote(spelling[1:], safe="")
        taken.add(as_read(spelling))
        ids[student] = spelling
    if changed := [f"{quoted(old)} as {quoted(new)}" for old, new in ids.items() if old != new]:
        findings.warn(
            f"'student' has {listing(changed)}. As they were, these ids would be read as empty or "
            "as another student's. Spell them so in the grades too."
        )
    return ids


def _rows(
    store: Store, ids: dict[str, str], outcomes: Collection[str], *, timed: bool, offers: bool
) -> Iterator[list[Any]]:
    for step in store.steps():
        if step.outcomes is not None:
            action = step.drawn if offers else step.action
            cells = [
                ids[step.student],
                _time(step) if timed else step.number,
                action,
                step.propensity if action == step.drawn else None,
                *json.loads(step.features),
                *map(json.loads(step.outcomes).get, outcomes),
            ]
            yield [_written(cell) for cell in cells]


def _time(step: Step) -> float | str:
    if step.clock != "datetime":
        return step.time
    moment = datetime(1970, 1, 1) + timedelta(seconds=step.time)
    return f"{moment.isoformat(timespec='microseconds')}Z"


def _written(cell: Any) -> Any:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return protect(cell) if isinstance(cell, str) else cell


def _describe(
    served: Served, log: Path, roles: dict[str, str], outcomes: dict[str, str], worded: set[str]
) -> str:
    # Text that the model never read may be anything, such as a student's own words.
    unread = [outcomes[name] for name in sorted(worded.difference(served.outcomes))]
    results = [name for name in outcomes.values() if loose(name) not in GRADES]
    settings = {
        "decisions": log.name,
        "columns": {**roles, "semester": "semester", "day": None, "order": None},
        "categorical": [*served.categorical, *sorted(worded.intersection(served.outcomes))],
        "exclude": unread,
        "history": {"outcomes": [name for name in results if name not in unread]},
        "features": [*served.numeric, *served.categorical],  # each was sent before the draw
        "time_of": "offer",
        "ties": "file_order",
        "checks": {"repeats": "keep", "order": "keep"},
        "decimal": "point",
        # A model would otherwise read this log as it read the raw export that it was trained on.
        **{"keep": None, "actions": None, "merge": [], "missing": []},
        "format": {"decisions": {"header": None}},
    }
    body = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    heading = _HEADING.format(signature=_SIGNATURE, model=served.model)
    return f"{heading}defaults: [table, _self_]\n{body}"
