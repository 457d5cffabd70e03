"""Writes the settings for a raw export, with what was guessed and what is left to decide."""

import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.findings import listing, quoted
from halide_cli.ingest.cells.columns import columns_found
from halide_cli.ingest.drafting.commented_yaml import Page, entry, one_or_all
from halide_cli.ingest.drafting.events import MOST_ACTIONS, candidates, tally
from halide_cli.ingest.drafting.guesses import NAMES, full_marks, score_columns
from halide_cli.ingest.drafting.survey import Layout
from halide_cli.ingest.drafting.understanding import Export, Files, total_counts
from halide_cli.ingest.reshaping.derived import fields_of

_SCORES = ("pretest", "posttest", "quality")
_WIDEST = 50  # columns that are searched for other events
_MOST_KINDS = 20  # of an outcome in words, each of which gives three features
_SHOWN = 8  # unmatched events, or unused columns
# Moodle calls the opening of a file, a quiz or a forum by one name, and only the component differs.
_MOODLE_EVENT = "{Component}: {Event name}"


def draft(export: Export, folder: Path) -> Page:
    """The settings, for a file in `folder`."""
    page = Page()
    page.remark("Drafted by `halide init`. Paths count from this file's folder.")
    page.set("defaults", [export.preset, "_self_"])
    if export.preset != "table":
        page.guess(
            f"The log is an export of the kind {quoted(export.preset)}, so that preset applies."
        )
    _files(page, export, folder)
    events = _columns(page, export)
    _actions(page, export, events)
    _features(page, export)
    _grades(page, export)
    return page


def _files(page: Page, export: Export, folder: Path) -> None:
    formats: dict[str, dict[str, object]] = {}
    for dotted, value in _hints(export, "format.").items():
        kind, key = dotted.split(".")
        formats.setdefault(kind, {})[key] = value
    for key, files in (("decisions", export.log), ("students", export.grades)):
        if files is None:
            continue
        patterns = [_seen_from(folder, pattern) for pattern in files.patterns]
        meaning = "; ".join(f"{name}: {listing(labels)}" for name, labels in files.named.items())
        page.set(key, one_or_all(patterns), meaning)
        for name, labels in files.named.items():
            what = "log" if key == "decisions" else "grade sheet"
            page.guess(f"The name of each {what} gives its {name}: {listing(map(quoted, labels))}.")
        if files.strangers:
            page.ask(
                f"the pattern in `{key}` also matches {listing(p.name for p in files.strangers)}. "
                "Move such files away, or list the semesters to use in `semesters`."
            )
        headless = [layout for layout in files.layouts if layout.headless]
        if headless:
            formats.setdefault(key, {})["header"] = False
            page.guess(f"{headless[0].sheets[0].name} has no header: its first row is data.")
        if headless and len(files.layouts) > 1:
            page.ask(f"the files of `{key}` differ, and not all have a header. Give each one.")
    log = export.log
    several = sum(len(layout.sheets) for layout in log.layouts) > 1
    if several and not (log.named or log.fields("semester")):
        page.ask(
            "is each log a semester of its own? Then write {semester} for the part of the path "
            "that names it, as in logs/{semester}.csv."
        )
    if formats:
        page.set("format", formats)
    if steps := export.hints.get("step_columns"):
        page.set("step_columns", steps, "the columns that hold a row's actions, in their order")
        named = listing(map(quoted, steps if isinstance(steps, list) else [steps]))
        page.guess(f"Each row is a sequence, with its steps in the columns {named}.")


def _hints(export: Export, prefix: str) -> dict[str, object]:
    found = (key for key in export.hints if key.startswith(prefix))
    return {key.removeprefix(prefix): export.hints[key] for key in found}


def _seen_from(folder: Path, pattern: str) -> str:
    """Relative, so that the folder can move, unless the two paths have nothing in common."""
    path = Path(pattern).expanduser().absolute()
    near = path.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(path, folder) if near else path).as_posix()


def _columns(page: Page, export: Export) -> pd.Series:
    """Returns the counts of the events in the action's column."""
    log, everywhere = export.log, [files for files in (export.log, export.grades) if files]
    events = log.counts("action")
    chosen = {
        role: [field.name for files in everywhere for field in files.fields(role)]
        for role in (*NAMES, *_SCORES)
    }
    if export.preset != "table":  # its further ids may fill the blanks of the first
        ids = export.settings.columns.student
        chosen["student"] += [n for n in ids if any(layout.find(n) for layout in log.layouts)]
    joined = [layout.column(_MOODLE_EVENT) for layout in log.layouts]
    given = _hints(export, "columns.")
    if (
        "action" not in given
        and all(joined)
        and {loose(name) for name in chosen["action"]} == {"eventname"}
    ):
        chosen["action"], events = [_MOODLE_EVENT], total_counts([f for f in joined if f])
    is_wide = bool(export.hints.get("step_columns"))
    if is_wide:  # these are made of the steps and the rows
        chosen["action"] = []
        chosen["student"] = [name for name in chosen["student"] if name != "student"]
    _ask_of_roles(page, log, given)
    heading = len(page.lines)
    page.remark("columns:")  # YAML would read a key with only comments under it as null
    for role, value in given.items():
        page.lines[heading] = "columns:"
        page.set(role, value, nested=True)
    for role, names in chosen.items():
        if not names or role in given:
            continue
        fields = [field for files in everywhere for field in files.fields(role)]
        example = f"such as {quoted(fields[0].counts.index[0])}" if len(fields[0].counts) else ""
        n_students = len(log.counts("student")) or len(log.named.get("student", ()))
        sizes = {"student": f"{n_students} in the log", "action": f"{len(events)} kinds of event"}
        comment = sizes.get(role, example)
        usual = getattr(export.settings.columns, role) or ()
        if export.preset != "table" and {*map(loose, names)} <= {*map(loose, usual)}:
            # The preset's alternatives may fill one another's blanks, so they all stay.
            page.remark(entry(role, one_or_all(names), f"from the preset; {comment}"), nested=True)
        else:
            page.lines[heading] = "columns:"
            page.set(role, one_or_all(names), comment, nested=True)
        page.guess(
            f"The {role} is column {' or '.join(map(quoted, dict.fromkeys(names)))} ({comment})."
        )
    if not (chosen["time"] or chosen["order"] or is_wide):
        page.ask("no column looks like a time. Are each student's rows in time order?")
    return events


def _ask_of_roles(page: Page, log: Files, given: Collection[str]) -> None:
    for role in ("student", "action"):
        if role not in {*given, *log.named} and not all(role in own for own in log.roles):
            page.ask(
                f"which column is the {role}? Name it in columns.{role}. "
                f"{columns_found(log.layouts[0].sheets[0])} Is this the log, and not the grades?"
            )
    if len(rows := log.counts("student")) and rows.max() == 1:
        page.ask(
            "each student has one row, and so one decision. If a row holds a sequence, give each "
            "step a column, and name those in step_columns."
        )
    if "student" not in given and any("{" in field.name for field in log.fields("student")):
        page.ask("an id alone repeats in the grades, so it was joined. Is that one student?")


def _used(files: Files) -> set[str]:
    fields = (field for roles in files.roles for field in roles.values())
    return {loose(name) for field in fields for name in fields_of(field.name)}


def _actions(page: Page, export: Export, events: pd.Series) -> None:
    if events.empty:
        return
    if export.settings.actions:
        actions, rest = tally(export.settings.actions, events)
    else:
        actions = candidates(events)
        rest = tally({action.name: action.patterns for action in actions}, events)[1]
    page.ask(
        "which events are the student's choices? Group them into a few actions, each with its "
        "patterns (* is any text). The first match wins, and other rows are left out."
    )
    if export.preset == "table" and (others := _other_event_columns(export.log)):
        page.remark(f"Other columns that could be the action: {listing(others)}.")
    # Events that need no grouping keep their names, and a new one is then not left out.
    plain = export.preset == "table" and len(events) == len(actions) <= MOST_ACTIONS
    if plain:
        page.remark("actions:  # as it stands, each event is an action")
    else:
        page.open("actions")
    for action in actions:
        line = entry(action.name, list(action.patterns), f"{action.count} rows")
        page.lines.append(f"#   {line}" if plain else f"  {line}")
    if len(rest):
        shown = (f"{quoted(event)} ({count})" for event, count in rest.items())
        page.remark(f"Left out, {rest.sum()} rows:", nested=True)
        for text in listing(shown, len(rest), most=_SHOWN).replace("), ", ")\n").split("\n"):
            page.remark(f"  {text}", nested=True)
    counts = (
        f"{quoted(action.patterns[0] if plain else action.name)} ({action.count:,})"
        for action in actions
    )
    page.guess(f"The actions are {listing(counts, most=MOST_ACTIONS)}.")


def _other_event_columns(log: Files) -> list[str]:
    layout, used = log.layouts[0], log.roles[0].values()
    return [
        f"{quoted(field.name)} (such as {quoted(field.counts.index[0])})"
        for field in layout.fields[:_WIDEST]
        if field not in used
        and field.index not in field.sheets[0].spent
        and field.kind == "text"
        and 2 <= len(field.counts) <= layout.n_rows / 4
    ]


def _features(page: Page, export: Export) -> None:
    if export.preset != "table":
        return
    log, used = export.log, _used(export.log)
    names = (f.name for own in log.layouts for f in own.fields if f.index not in f.sheets[0].spent)
    others = [name for name in dict.fromkeys(names) if loose(name) not in {*used, *_SCORES}]
    if not others:
        return
    if export.hints.get("step_columns"):  # every step would see an outcome of the whole sequence
        page.ask(
            f"which of {listing(map(quoted, others), most=_SHOWN)} were known before the first "
            "step? Name those in `features`."
        )
        page.set("features", [], "with none, choices are predicted from each student's past")
        return
    usable = [name for name in others if all(_is_outcome(layout, name) for layout in log.layouts)]
    page.ask(
        f"which of {listing(map(quoted, others), most=_SHOWN)} were known before the choice? Move "
        "those to `features`. An outcome is seen only from the student's next row on."
    )
    page.set("features", [], "with none, choices are predicted from each student's past")
    page.open("history")
    page.set("outcomes", usable, nested=True)
    if unused := [name for name in others if name not in usable]:
        page.remark(f"Not used: {listing(map(quoted, unused), most=_SHOWN)}.", nested=True)


def _is_outcome(layout: Layout, name: str) -> bool:
    """Numbers, or words of a few kinds. Not dates, free text, or numbers with a stray word."""
    if (field := layout.find(name)) is None:
        return True
    if field.kind == "number":
        return field.is_all_numbers
    return field.kind == "text" and 1 < len(field.counts) <= _MOST_KINDS


def _grades(page: Page, export: Export) -> None:
    grades = export.grades
    scores = (f.name for sheet in (grades.layouts if grades else ()) for f in score_columns(sheet))
    taken = _used(grades) if grades else set()
    others = [quoted(name) for name in dict.fromkeys(scores) if loose(name) not in taken]
    if grades is None or not any(grades.fields(role) for role in _SCORES):
        if any(export.hints.get(f"columns.{role}") for role in _SCORES):
            return
        if others:
            page.ask(
                f"which of {listing(others, most=_SHOWN)} ranks the students? No name says. Give "
                "it as columns.quality, or two tests as columns.pretest and columns.posttest."
            )
            return
        page.ask(
            "no grades were found, so every student counts as an equally good expert, unless the "
            "log holds some. Name a grade sheet in `students`, and its score in columns.quality."
        )
        page.set("graded", "auto" if grades is None else False)
    elif grades.fields("pretest") and grades.fields("posttest"):
        _maxima(page, grades)
    elif others and grades.fields("quality") and "columns.quality" not in export.hints:
        page.ask(
            f"should students be ranked by {quoted(grades.fields('quality')[0].name)}? The "
            f"grades also hold {listing(others, most=_SHOWN)}. For a learning "
            "gain, name columns.pretest and columns.posttest in its place."
        )


def _maxima(page: Page, grades: Files) -> None:
    fields = {test: grades.fields(test)[0] for test in _SCORES[:2]}
    best = {
        test: pd.to_numeric(grades.counts(test).index.to_series(), errors="coerce").max()
        for test in fields
    }
    for test, field in fields.items():
        key, stated = f"max_{test}", full_marks(field)
        if stated and not stated < best[test]:
            page.set(key, _whole(stated), "from its header")
        elif best[test] > 100 or max(best.values()) <= 50:
            page.ask(f"what are full marks in {quoted(field.name)}? The best is {best[test]:g}.")
            # Nobody may have reached full marks, so the best score is only a suggestion.
            page.remark(entry(key, _whole(best[test]), "the default is 100"))


def _whole(number: float) -> float:
    return int(number) if number == int(number) else float(number)
