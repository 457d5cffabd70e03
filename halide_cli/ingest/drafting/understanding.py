"""A raw export as it is understood: its files, its platform and its columns' roles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from halide_cli.data.cells import loose, matches, text_of
from halide_cli.data.findings import Findings
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import find, role_names
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.drafting.guesses import (
    NAMES,
    Roles,
    grade_roles,
    id_columns,
    is_of_each_row,
    log_roles,
    shared_id,
    step_columns,
)
from halide_cli.ingest.drafting.naming import patterns_of
from halide_cli.ingest.drafting.survey import Field, Layout, survey
from halide_cli.ingest.formats.paths import find_files
from halide_cli.ingest.formats.records import TooDeepError
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.platforms.preparation import as_grades, as_log
from halide_cli.ingest.reshaping.recipe import passing
from halide_cli.ingest.reshaping.steps import by_number, with_a_row_for_each_step
from halide_cli.ingest.settings import TableSettings, table_settings
from halide_cli.settings import preset_names, read_preset

_SHALLOW = 2  # levels of JSON fields, where all of them would be too many columns


@dataclass(frozen=True, eq=False)
class Files:
    """The log's files, or the grades'."""

    patterns: list[str]
    named: dict[str, list[str]]  # what each {name} of the patterns stands for
    strangers: list[Path]  # other files that the patterns match
    layouts: list[Layout]
    roles: list[Roles]  # of each layout

    def fields(self, role: str) -> list[Field]:
        return [roles[role] for roles in self.roles if role in roles]

    def counts(self, role: str) -> pd.Series:
        return total_counts(self.fields(role))


@dataclass(frozen=True, eq=False)
class Export:
    preset: str
    settings: TableSettings  # the preset's
    log: Files
    grades: Files | None
    hints: dict[str, Any]  # dotted keys: the user's, and what it took to open the files


def total_counts(fields: Sequence[Field]) -> pd.Series:
    counts = pd.concat([field.counts for field in fields] or [pd.Series(dtype=int)])
    return counts.groupby(level=0, sort=False).sum().sort_values(ascending=False, kind="stable")


def examine(
    logs: Sequence[str],
    students: Sequence[str],
    hints: Mapping[str, Any],
    preset: str | None = None,
) -> Export:
    """Each of `logs` and `students` is a file or a pattern. `hints` are dotted `dataset` keys."""
    presets, hints = _presets(), dict(hints)
    given = table_settings(read_preset("dataset", "table", hints))
    keys = (role_names(own, ["student", "action", "time"]) for own in [*presets.values(), given])
    wanted = [name for names in (*keys, *NAMES.values()) for name in names]
    log_files, grade_files = find_files(logs), find_files(students)
    form = given.format.decisions
    try:
        layouts = survey(list(log_files), "decisions", form, wanted)
    except TooDeepError:
        hints["format.decisions.depth"] = _SHALLOW
        layouts = survey(list(log_files), "decisions", replace(form, depth=_SHALLOW), wanted)
    preset = preset or next((n for n, own in presets.items() if _fits(layouts, own)), "table")
    if preset not in presets:
        raise InputError(f"dataset={preset}: a draft starts from one of {', '.join(presets)}.")
    settings = presets[preset]
    layouts = [layout.through(partial(_as_read, settings=settings)) for layout in layouts]
    wanted += ["pretest", "posttest", "First name"]
    sheets = [
        sheet.through(lambda own: as_grades(own, settings.platform, Findings()))
        for sheet in survey(list(grade_files), "students", given.format.students, wanted)
    ]

    known = {
        role: names for role, names in vars(given.columns).items() if f"columns.{role}" in hints
    }
    if preset == "table" and not hints.keys() & {"step_columns", "columns.action"}:
        hints |= _steps(layouts[0])
    if hints.get("step_columns"):
        wide = table_settings(read_preset("dataset", preset, hints))
        known = {"student": _student_of_wide(layouts[0], sheets), "action": ["action"]} | known
        lengthen = partial(with_a_row_for_each_step, settings=wide, findings=Findings())
        layouts = [layout.through(lengthen) for layout in layouts]

    id_like = (field for sheet in sheets for field in id_columns(sheet) if is_of_each_row(field))
    graded = {value for field in id_like for value in field.counts.index}
    patterns, named, strangers = _patterns(logs, log_files, layouts, graded)
    roles = [
        _preset_roles(layout, settings, sheets) | _named_roles(layout, known)
        if _has_own_log(settings)
        else _guessed_roles(layout, _named_roles(layout, known), sheets, "student" in named)
        for layout in layouts
    ]
    log, grades = Files(patterns, named, strangers, layouts, roles), None
    if sheets:
        ids = log.fields("student"), named.get("student", ())
        roles = [grade_roles(sheet, *ids, _named_roles(sheet, known)) for sheet in sheets]
        grades = Files(*_patterns(students, grade_files, sheets, set()), sheets, roles)
    return Export(preset, settings, log, grades, hints)


def _presets() -> dict[str, TableSettings]:
    configs = {name: read_preset("dataset", name) for name in preset_names("dataset")}
    return {name: table_settings(own) for name, own in configs.items() if own["source"] == "table"}


def _has_own_log(settings: TableSettings) -> bool:
    return settings.columns.action != ("action",)


def _fits(layouts: Sequence[Layout], settings: TableSettings) -> bool:
    """Whether every file has the platform's own columns, and not just the usual ones."""
    columns = settings.columns
    own = [name for name in columns.student if name != "student"]
    timed = set(columns.time or ()) <= set(settings.optional)
    prepare = partial(as_log, platform=settings.platform, findings=Findings())
    return _has_own_log(settings) and all(
        layout.find(*own)
        and any(map(layout.column, columns.action))
        and (timed or ((time := layout.find(*columns.time or ())) and time.kind != "clock"))
        for layout in (layout.through(prepare) for layout in layouts)
    )


def _as_read(sheet: Sheet, settings: TableSettings) -> Sheet:
    """A log in its platform's names, without the rows that its preset leaves out."""
    sheet = as_log(sheet, settings.platform, Findings())
    for name, test in (settings.keep or {}).items():
        if (index := find(sheet, name)) is not None:
            passed = passing(read_labels(sheet.column(index), text_of), test)
            sheet = sheet.keep(passed) if passed.any() else sheet
    return sheet


def _named_roles(layout: Layout, names: Mapping[str, Sequence[str] | None]) -> Roles:
    """For each role, the first of its columns that is there and not blank."""
    found = {role: [*filter(None, map(layout.column, own or ()))] for role, own in names.items()}
    return {role: min(own, key=lambda f: f.counts.empty) for role, own in found.items() if own}


def _preset_roles(log: Layout, settings: TableSettings, sheets: Sequence[Layout]) -> Roles:
    """Of the platform's ids, the first, unless the grades go by another."""
    roles = _named_roles(log, {role: getattr(settings.columns, role) for role in NAMES})
    others = [own for sheet in sheets for own in id_columns(sheet) if is_of_each_row(own)]

    def graded(field: Field) -> bool:
        return any(other.ids.isin(field.ids).mean() > 0.5 for other in others)

    ids = filter(None, map(log.find, settings.columns.student))
    return roles | ({"student": shared} if (shared := next(filter(graded, ids), None)) else {})


def _guessed_roles(log: Layout, known: Roles, sheets: Sequence[Layout], id_in_path: bool) -> Roles:
    if not id_in_path and "student" not in known and (shared := shared_id(log, sheets)):
        known = known | {"student": shared}
    return log_roles(log, known, has_student=not id_in_path)


def _steps(layout: Layout) -> dict[str, list[str]]:
    """The setting, for a table with a column for each step: patterns, if they pick just those."""
    header = layout.sheets[0].header
    if not (steps := by_number([field.index for field in step_columns(layout)], header)):
        return {}
    names = [header[index] for index in steps]
    patterns = list(dict.fromkeys(re.sub(r"\d", "?", name) for name in names))
    picked = [index for own in patterns for index, name in enumerate(header) if matches(name, own)]
    return {"step_columns": patterns if by_number(picked, header) == steps else names}


def _student_of_wide(layout: Layout, sheets: Sequence[Layout]) -> list[str]:
    """A column that is named like an id or is in the grades; else the one that numbers the rows."""
    graded = [other for sheet in sheets for other in id_columns(sheet)]
    own = [field for field in layout.fields if len(field.ids) == layout.n_rows]
    shared = [f for f in own if any(f.ids.isin(other.ids).mean() > 0.5 for other in graded)]
    found = filter(None, [layout.find(*NAMES["student"], "id"), *shared])
    return [*(field.name for field in found), "student"]


def _patterns(
    given: Sequence[str],
    files: dict[Path, dict[str, str]],
    layouts: Sequence[Layout],
    graded: set[str],
) -> tuple[list[str], dict[str, list[str]], list[Path]]:
    """The first three fields of `Files`."""
    if names := {name for fields in files.values() for name in fields}:
        return (
            list(given),
            {
                loose(name): [fields[name] for fields in files.values() if name in fields]
                for name in names
            },
            [],
        )
    paths = [path.absolute() for path in files]

    def lacks(role: str) -> bool:
        return not all(layout.find(*NAMES[role]) for layout in layouts)

    found = patterns_of(paths, graded if lacks("student") else (), wants_semester=lacks("semester"))
    if found:
        patterns, named = found
        strangers = sorted(find_files(patterns).keys() - set(paths))
        if named or not strangers:
            return (
                patterns,
                {name: list(dict.fromkeys(own)) for name, own in named.items()},
                strangers,
            )
    return list(given if len(given) < len(paths) else map(str, paths)), {}, []
