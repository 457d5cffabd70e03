"""A store as a log that halide reads back as it was served, with the YAML that says how."""

import csv
import dataclasses
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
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
from halide_cli.service.store import Draw, Served, Step, Store
from halide_cli.service.timeline import in_order
from halide_cli.spreadsheet import protect

_ROLES = ("student", "time", "action", "propensity")
TAKEN, _EXCLUDED = "taken", "excluded_actions"
_POLICY, _WEIGHTS = "policy", "arm_weights"
_FEW_FORGOTTEN = 0.005  # the share of the offers that may be lost without harm
# A reader may take these ids for a number that a spreadsheet has rounded, or for broken rows.
_MISTAKEN = re.compile(r"\d[.,]\d+E\+\d\d|.*[\x00-\x1f].*", re.DOTALL)
_SIGNATURE = "# Written by `halide log`"
_HEADING = """\
{signature}: the choices of {policies}.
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
    unanswered: int = 0
    forgotten: int = 0  # cancelled choices that the store did not keep
    excludes: bool = False
    draws: dict[str, Draw] = field(default_factory=dict)  # by student: the one that counts
    policies: dict[str, set[str]] = field(default_factory=dict)  # that served each arm's students
    weights: dict[int, str] = field(default_factory=dict)  # as JSON, by the set-up of a real draw

    @property
    def clustered(self) -> bool:
        return any(draw.cluster is not None for draw in self.draws.values())

    @property
    def incomplete(self) -> bool:
        return self.forgotten > _FEW_FORGOTTEN * self.decisions


def export_log(
    source: Path, log: Path, description: Path, *, taken: bool = False, replace: bool = False
) -> Written:
    """Every offer, with the action that was drawn, whatever the student then did.

    Only that was random, so only that can be valued. With `taken`, the rows are the finished steps
    instead, with the action that the student took, and no propensity.
    """
    findings = Findings()
    with Store.snapshot(source) as store:
        served, survey = _all_columns(store.setups), _survey(store, taken)
        if not survey.decisions:
            raise InputError(f"{source} holds no step yet.")
        _report(survey, findings)
        _report_trial(survey, store.tallies("erased"), findings)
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
            text.write_text(_describe(served, log, roles, outcomes, survey), "utf-8")
    return Written(len(ids), survey.decisions, findings.all)


def description_of(log: Path) -> Path | None:
    """The YAML file that `halide log` wrote beside this log, if it did."""
    with suppress(OSError, ValueError):
        description = log.with_suffix(".yaml")
        if log.suffix.lower() == ".csv" and _SIGNATURE.encode() in description.read_bytes():
            return description
    return None


def taken_column(description: Path) -> str | None:
    """The column that holds what students took, if the log that this describes holds offers."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        settings = yaml.safe_load(description.read_bytes())
        if "excluded" in settings["columns"] and re.fullmatch(
            f"(log_)*{TAKEN}", name := settings["exclude"][0]
        ):
            return name
    return None


def _all_columns(setups: Sequence[Served]) -> Served:
    """The last set-up, with every column that any has read."""

    def names(kind: str) -> list[str]:
        return list(dict.fromkeys(name for setup in setups for name in getattr(setup, kind)))

    categorical = names("categorical")
    numeric = [name for name in names("numeric") if name not in categorical]
    return dataclasses.replace(
        setups[-1], numeric=numeric, categorical=categorical, outcomes=names("outcomes")
    )


def _own_columns(survey: _Survey, taken: bool) -> list[str]:
    if taken:
        return [*_ROLES[:3], *["cluster"] * survey.clustered]
    reweighted = len(set(survey.weights.values())) > 1
    trial = ["arm", "arm_chance", *[_WEIGHTS] * reweighted, "cluster", _POLICY]
    return [*_ROLES, TAKEN, *[_EXCLUDED] * survey.excludes, *trial]


def _steps(store: Store, taken: bool) -> Iterator[Step]:
    if not taken:
        return store.offers()
    return (step._replace(drawn=step.action) for step in store.steps() if step.action is not None)


def _survey(store: Store, taken: bool) -> _Survey:
    survey = _Survey(forgotten=0 if taken else store.count_forgotten())
    for student, draw in store.student_draws():
        # The first real draw counts, whatever followed. A pilot's only arm was none.
        if student not in survey.draws or survey.draws[student].chance == 1:
            survey.draws[student] = draw
    for setup in {draw.setup for draw in survey.draws.values() if draw.chance < 1}:
        survey.weights[setup] = json.dumps(store.setups[setup].weights, sort_keys=True)
    for step in _steps(store, taken):
        if step.setup >= (draw := survey.draws[step.student]).setup:
            survey.policies.setdefault(draw.arm, set()).add(store.policy_of(step))
        survey.decisions += 1
        survey.unanswered += step.action is None
        survey.excludes |= step.excluded is not None
        survey.students.add(step.student)
        survey.clocks.add(step.clock)
        outcomes = json.loads(step.outcomes or "{}")
        survey.outcomes.update(outcomes)
        survey.worded.update(name for name, value in outcomes.items() if isinstance(value, str))
    return survey


def _report(survey: _Survey, findings: Findings) -> None:
    if survey.unanswered:
        findings.note(f"{TAKEN!r} is empty for {counted(survey.unanswered, 'unanswered offer')}.")
    if len(survey.clocks) > 1:
        findings.note("the times are not all of one kind, so 'time' numbers each student's steps.")
    if survey.incomplete:
        findings.warn(
            f"an earlier halide forgot {counted(survey.forgotten, 'cancelled offer')}. The offers "
            "that remain were not random, so the YAML file does not map their chances, and halide "
            "value gives associations only."
        )


def _report_trial(survey: _Survey, erased: dict[str, int], findings: Findings) -> None:
    for arm, policies in survey.policies.items():
        if len(policies) > 1 and survey.weights:
            findings.warn(
                f"the students of arm {arm!r} were served by {listing(sorted(policies))}, as "
                f"{_POLICY!r} shows. They count for the arm that they were first drawn into."
            )
    if erased:
        counts = listing((f"{count:,} of {arm!r}" for arm, count in erased.items()), most=20)
        findings.warn(f"deleted students are in no log. Report them with the trial: {counts}.")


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
        outcomes[name] = header(name, "outcome", barred=("semester", *_ROLES, _EXCLUDED))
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
    store: Store, survey: _Survey, ids: dict[str, str], taken: bool
) -> Iterator[tuple[Step, dict[str, Any]]]:
    """Each step, with its cell for each column that may be the log's own."""
    timed = survey.clocks in ({"number"}, {"datetime"})
    for student, of_student in groupby(_steps(store, taken), lambda step: step.student):
        steps, draw = list(of_student), survey.draws[student]
        times = in_order([step.time for step in steps])
        for number, (step, time) in enumerate(zip(steps, times, strict=True)):
            cells = {
                "student": ids[student],
                "time": _time(step.clock, time) if timed else number,
                "action": step.drawn,
                "propensity": step.propensity,
                TAKEN: step.action,
                _EXCLUDED: step.excluded,
                "arm": draw.arm,
                "arm_chance": draw.chance,
                _WEIGHTS: survey.weights.get(draw.setup),
                "cluster": draw.cluster,
                _POLICY: store.policy_of(step),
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


def _describe(
    served: Served, log: Path, roles: dict[str, str], outcomes: dict[str, str], survey: _Survey
) -> str:
    worded, columns = survey.worded, {role: roles.get(role) for role in _ROLES}
    unused = [roles[role] for role in (TAKEN, _POLICY) if role in roles]
    if survey.incomplete and columns["propensity"]:
        unused.append(roles["propensity"])
        columns["propensity"] = None
    # Text that the model never read may be anything, such as a student's own words.
    unread = [outcomes[name] for name in sorted(worded.difference(served.outcomes))]
    results = [name for name in outcomes.values() if loose(name) not in GRADES]
    settings = {
        "decisions": log.name,
        "columns": {
            **columns,
            "excluded": roles.get(_EXCLUDED),
            "cluster": roles["cluster"] if survey.clustered else None,
            **{role: roles.get(role) for role in ("arm", "arm_chance", _WEIGHTS)},
            "semester": "semester",
            "day": None,
            "order": None,
        },
        "categorical": [*served.categorical, *sorted(worded.intersection(served.outcomes))],
        "exclude": [*unused, *unread],
        "history": {"outcomes": [name for name in results if name not in unread]},
        "features": served.features,  # each was sent before the draw
        "time_of": "offer",
        "ties": "file_order",
        "checks": {"repeats": "keep", "order": "keep"},
        "decimal": "point",
        # A model would otherwise read this log as it read the raw export that it was trained on.
        **{"keep": None, "actions": None, "merge": [], "missing": []},
        "format": {"decisions": {"header": None}},
    }
    body = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    # An action's name may hold a line break, which would end the comment.
    policies = listing(sorted(map(tidy, set().union(*survey.policies.values()))))
    heading = _HEADING.format(signature=_SIGNATURE, policies=policies)
    return f"{heading}defaults: [table, _self_]\n{body}"
