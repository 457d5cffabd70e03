"""A store as a log that halide reads back as it was served, with the YAML that says how."""

import csv
import dataclasses
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from halide_cli.data.cells import CellRules, loose, tidy
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.data.log import Finding
from halide_cli.errors import InputError
from halide_cli.files import atomic
from halide_cli.service.description import EXCLUDED, POLICY, ROLES, TAKEN, WEIGHTS, describe
from halide_cli.service.records import Served, Step
from halide_cli.service.store import Store
from halide_cli.service.survey import Survey, logged_steps, report, take_survey
from halide_cli.service.timeline import in_order
from halide_cli.spreadsheet import protect

# A reader may take these ids for a number that a spreadsheet has rounded, or for broken rows.
_MISTAKEN = re.compile(r"\d[.,]\d+E\+\d\d|.*[\x00-\x1f].*", re.DOTALL)


@dataclass(frozen=True)
class Written:
    students: int
    decisions: int
    findings: list[Finding]


def export_log(
    source: Path, log: Path, description: Path, *, taken: bool = False, replace: bool = False
) -> Written:
    """Every offer, with the action that was drawn, whatever the student then did.

    Only that was random, so only that can be valued. With `taken`, the rows are the finished steps
    instead, with the action that the student took, and no propensity.
    """
    findings = Findings()
    with Store.snapshot(source) as store:
        served, survey = _all_columns(store.setups), take_survey(store, taken)
        if not survey.decisions:
            raise InputError(f"{source} holds no step yet.")
        report(survey, store.tallies("erased"), findings)
        own = _own_columns(survey, taken)
        roles, outcomes = _columns(served, own, survey.outcomes, findings)
        ids = _spell_ids(survey.students, findings)
        header = [*roles.values(), *served.features, *outcomes.values()]
        with (
            atomic(description, replace=replace) as text,
            atomic(log, replace=replace, private=True) as table,
        ):
            with table.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(map(protect, header))
                for step, cells in _own_cells(store, survey, ids, taken):
                    read = _read_cells(step, store.setups[step.setup], served.features, outcomes)
                    writer.writerow(map(_written, [*map(cells.get, own), *read]))
            text.write_text(describe(served, log, roles, outcomes, survey), "utf-8")
    return Written(len(ids), survey.decisions, findings.all)


def _all_columns(setups: Sequence[Served]) -> Served:
    """The last set-up, with every column that any has read."""

    def names(kind: str) -> list[str]:
        return list(dict.fromkeys(name for setup in setups for name in getattr(setup, kind)))

    categorical = names("categorical")
    numeric = [name for name in names("numeric") if name not in categorical]
    return dataclasses.replace(
        setups[-1], numeric=numeric, categorical=categorical, outcomes=names("outcomes")
    )


def _own_columns(survey: Survey, taken: bool) -> list[str]:
    if taken:
        return [*ROLES[:3], *["cluster"] * survey.clustered]
    reweighted = len(set(survey.weights.values())) > 1
    trial = ["arm", "arm_chance", *[WEIGHTS] * reweighted, "cluster", POLICY]
    return [*ROLES, TAKEN, *[EXCLUDED] * survey.excludes, *trial]


def _columns(
    served: Served, own: Collection[str], reported: set[str], findings: Findings
) -> tuple[dict[str, str], dict[str, str]]:
    """The header of each role and of each outcome. The model's own columns keep their names."""
    taken = {tidy(name) for name in [*served.features, *served.outcomes]}

    def header(name: str, prefix: str, barred: Collection[str] = ()) -> str:
        chosen = name
        while chosen in taken or loose(chosen) in barred:
            chosen = f"{prefix}_{chosen}"
        if chosen != name:
            findings.note(f"another column is called {name!r}, so the {prefix}'s is {chosen!r}.")
        taken.add(chosen)
        return chosen

    roles = {role: header(role, "log") for role in own}
    outcomes = {name: name for name in served.outcomes}
    for name in sorted(reported.difference(served.outcomes)):
        outcomes[name] = header(name, "outcome", barred=("semester", *ROLES, EXCLUDED))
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


def _own_cells(
    store: Store, survey: Survey, ids: dict[str, str], taken: bool
) -> Iterator[tuple[Step, dict[str, Any]]]:
    """Each step, with its cell for each column that may be the log's own."""
    timed = survey.clocks in ({"number"}, {"datetime"})
    for student, of_student in groupby(logged_steps(store, taken), lambda step: step.student):
        steps, draw = list(of_student), survey.draws[student]
        times = in_order([step.time for step in steps])
        for number, (step, time) in enumerate(zip(steps, times, strict=True)):
            cells = {
                "student": ids[student],
                "time": _time(step.clock, time) if timed else number,
                "action": step.drawn,
                "propensity": step.propensity,
                TAKEN: step.action,
                EXCLUDED: step.excluded,
                "arm": draw.arm,
                "arm_chance": draw.chance,
                WEIGHTS: survey.weights.get(draw.setup),
                "cluster": draw.cluster,
                POLICY: store.policy_of(step),
            }
            yield step, cells


def _read_cells(
    step: Step, setup: Served, features: list[str], outcomes: Iterable[str]
) -> list[Any]:
    """Empty for a feature that no model read at the time."""
    cells = json.loads(step.features)
    if setup.features != features:
        cells = map(dict(zip(setup.features, cells, strict=True)).get, features)
    return [*cells, *map(json.loads(step.outcomes or "{}").get, outcomes)]


def _time(clock: str, time: float) -> float | str:
    if clock != "datetime":
        return time
    moment = datetime(1970, 1, 1) + timedelta(seconds=time)
    return f"{moment.isoformat(timespec='microseconds')}Z"


def _written(cell: Any) -> Any:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return protect(cell) if isinstance(cell, str) else cell
