"""Guesses which column plays which role, from its name and from what it holds."""

import re
from collections.abc import Sequence
from itertools import combinations, product

import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.ingest.drafting.survey import Field, Layout

Roles = dict[str, Field]

# The likeliest names first.
NAMES = {
    "student": [
        *(
            "student",
            "student id",
            "user id",
            "learner id",
            "anon id",
            "anon student id",
            "user full name",
        ),
        *("username", "user", "learner", "participant", "participant id", "subject id", "sid"),
        *("uid", "full name", "pupil", "person", "actor"),
    ],
    "semester": ["semester", "term", "cohort", "academic year", "year", "presentation"],
    "action": [
        *("action", "activity", "activity type", "event name", "event type", "event", "verb"),
        *("choice", "action type", "component", "resource", "type"),
    ],
    "time": ["time", "timestamp", "date time", "time created", "event time", "created at", "when"],
    "day": ["day", "date", "course day", "day number"],
    "order": ["order", "order id", "event number", "sequence", "seq", "step", "step number"],
}
_FULL_NAMES = ("{First name} {Last name}", "{First name} {Surname}")
_PERSON = re.compile(r"student|user|learner|participant|pupil|person|mail|matric")
_EVENT = re.compile(r"action|activit|event|verb|resource|page|type")
_TESTS = {
    "pretest": re.compile(
        r"(?<![a-z])(pre(?![a-z])|pre.?(test|score|quiz)|baseline|entry|diagnostic)"
    ),
    "posttest": re.compile(r"(?<![a-z])(post(?![a-z])|post.?(test|score|quiz)|exit)"),
}
_TOTALS = (
    *("quality", "course total", "overall", "final", "total", "grade", "exam", "mark", "score"),
    *("gesamt", "note", "nota", "calificación", "result"),
)
_NO_GRADE = re.compile(r"(?i)weight$|^w_|wgt|wt$")  # a survey's weights
_TASK = re.compile(r"(?i)quiz|assign|assess|test|exam|item|problem|task|activit|attempt")
_CODE = re.compile(r"[a-z]ID$")  # CourseID names a thing, where verb.id names an event
_MOST_EVENTS = 2_000
_MOST_STATES = 50  # of a column that holds one step


def log_roles(log: Layout, known: Roles, *, has_student: bool) -> Roles:
    """`known` are the roles that the user, or the grades' ids, have settled."""
    roles = _clocks(log)
    if (term := log.find(*NAMES["semester"])) and 1 <= len(term.counts) <= 50:
        roles["semester"] = term
    roles = {role: field for role, field in roles.items() if field not in known.values()} | known
    free = [f for f in log.fields if f not in roles.values() and f.kind in ("text", "number")]
    if has_student and "student" not in roles and (student := _student(log, free)):
        roles["student"] = student
    events = [f for f in free if f not in roles.values() and 2 <= len(f.counts) <= _MOST_EVENTS]
    named = [field for name in NAMES["action"] if (field := log.find(name)) in events]
    words = [f for f in events if f.kind == "text" and not _CODE.search(f.name)]
    # Events are phrases that everyone shares: not too many, and rarely empty.
    words.sort(
        key=lambda field: (
            not _EVENT.search(loose(field.name)),
            field.counts.sum() < 0.9 * log.n_rows,
            not 3 <= len(field.counts) <= 60,
            field.counts.iloc[0] / log.n_rows,
        )
    )
    if action := next(iter([*named, *words]), None):
        roles.setdefault("action", action)
    return roles


def _clocks(log: Layout) -> dict[str, Field]:
    def first(role: str, *kinds: str) -> Field | None:
        named = (log.find(name) for name in NAMES[role])
        return next((f for f in [*named, *log.fields] if f and f.kind in kinds), None)

    day = log.find(*NAMES["day"])
    if day is None or day.kind not in ("date", "number"):
        day = first("day", "date")
    if (clock := first("time", "clock")) and day:
        return {"day": day, "time": clock}
    named = log.find(*NAMES["time"])
    time = first("time", "moment") or (named if named and named.kind != "text" else day or clock)
    order = log.find(*NAMES["order"])
    roles = {"time": time, "order": order if order and order.kind == "number" else None}
    return {role: field for role, field in roles.items() if field}


def _student(log: Layout, free: Sequence[Field]) -> Field | None:
    """Where no grades show which column it is."""
    if named := log.find(*NAMES["student"]):
        return named
    action = log.find(*NAMES["action"])
    several = [f for f in free if 1 < len(f.counts) < log.n_rows and f is not action]
    short = [
        field
        for field in several
        if len(field.counts) <= log.n_rows / 2 and field.counts.index.str.len().max() <= 40
    ]
    return max(
        [*short, *filter(_is_named_like_an_id, several)],
        key=lambda field: (
            field in short and _is_named_like_an_id(field),
            field in short,
            _one_to_a_file(field),
            field.kind == "text",
            len(field.counts),
        ),
        default=None,
    )


def _one_to_a_file(field: Field) -> bool:
    return all(len(sheet.column(field.index).text.unique()) == 1 for sheet in field.sheets)


def _is_named_like_an_id(field: Field) -> bool:
    return bool(_PERSON.search(loose(field.name))) or loose(field.name) == "id"


def id_columns(grades: Layout) -> list[Field]:
    """Those that might name a grade sheet's students. Two names come first, in any language."""
    first = [f"{{{field.name}}}" for field in grades.fields[:2] if field.kind == "text"]
    names = [*_FULL_NAMES, *([" ".join(first), " ".join(first[::-1])] if len(first) == 2 else [])]
    return [*grades.fields, *filter(None, map(grades.column, names))]


def is_of_each_row(field: Field) -> bool:
    """Whether most rows of a grade sheet have a value of their own, unlike in a group's column."""
    return 2 * len(field.ids) > len(field.sheets[0].rows)


def shared_id(log: Layout, sheets: Sequence[Layout]) -> Field | None:
    """The log's column whose values agree best with those of one of the grades'."""
    others = [(other, sheet) for sheet in sheets for other in id_columns(sheet)]
    fields = [f for f in log.fields if f.kind in ("text", "number") and 1 < len(f.ids) < log.n_rows]
    pairs = []
    for own, (other, sheet) in product(fields, others):
        same, shared = loose(own.name) == loose(other.name), own.ids.isin(other.ids).sum()
        agreement = shared / (len(own.ids) + len(other.ids) - shared)
        # Small numbers turn up in any two tables, so they need a name to go by, or to all agree.
        telling = own.kind == "text" or same or log.headless or _is_named_like_an_id(own)
        if agreement > (0 if telling else 0.8):
            pairs.append((shared**2 / len(own.ids) * (2 if same else 1), own, other, sheet))
    if not pairs:
        return None
    _, own, other, sheet = max(pairs, key=lambda pair: pair[0])
    # Where their ids are spelled differently, two files still share a section or the like.
    if log.find(*NAMES["student"]) not in (None, own) and not is_of_each_row(other):
        return None
    return _made_unique(log, own, other, sheet) or own


def _made_unique(log: Layout, own: Field, other: Field, grades: Layout) -> Field | None:
    """Where each school or country numbers its students anew, the id joined with that."""

    def repeats(*fields: Field) -> bool:
        tables = (
            pd.DataFrame(
                {f.index: pd.Series(sheet.column(f.index).text, dtype="str") for f in fields}
            )
            for sheet in grades.sheets
        )
        return any(table.dropna().duplicated().any() for table in tables)

    term = grades.find(*NAMES["semester"])
    if log.find(other.name) is not own or not repeats(other, *filter(None, [term])):
        return None
    further = [f for f in grades.fields if f not in (other, term) and log.find(f.name)]
    further = sorted((f for f in further if not _TASK.search(f.name)), key=lambda f: len(f.ids))
    for parts in (*combinations(further, 1), *combinations(further[:10], 2)):
        if not repeats(other, *parts):
            return log.column(" ".join(f"{{{field.name}}}" for field in (*parts, other)))
    return None


def step_columns(log: Layout) -> list[Field]:
    """The longest run of columns that hold the same few states, in a table with no events."""
    student, action = log.find(*NAMES["student"]), log.find("action", "event", "activity")
    if action or (student and 2 * len(student.counts) <= log.n_rows and _clocks(log)):
        return []
    stems: dict[str, list[Field]] = {}
    for field in log.fields:
        stems.setdefault(_stem(field), []).append(field)
    # Scores, and answers of yes and no, look alike too. So steps are numbered, or most columns.
    numbered = [run for fields in stems.values() for run in _runs(fields)]
    worded = [run for run in _runs(log.fields) if 2 * len(run) > len(log.fields) and _in_words(run)]
    longest = max([*numbered, *worded], key=lambda run: (len(run), _in_words(run)), default=[])
    is_log = log.find(*NAMES["action"]) and 2 * len(longest) <= len(log.fields)
    fewest = 2 if student and len(student.counts) == log.n_rows and _in_words(longest) else 3
    return longest if len(longest) >= fewest and not is_log else []


def _runs(fields: Sequence[Field]) -> list[list[Field]]:
    runs: list[list[Field]] = [[]]
    states: set[str] = set()
    for field in fields:
        few = field.kind in ("text", "number", "empty") and len(field.counts) <= _MOST_STATES
        if not few or not (field.counts.empty or states.intersection(field.counts.index)):
            runs.append([])
            states.clear()
        if few:
            runs[-1].append(field)
            states.update(field.counts.index)
    return runs


def _in_words(fields: Sequence[Field]) -> bool:
    return all(field.kind != "number" for field in fields)


def _stem(field: Field) -> str:
    return re.sub(r"\d+", "0", field.name)


def grade_roles(
    grades: Layout, logged: Sequence[Field], in_paths: Sequence[str], known: Roles
) -> Roles:
    """The log's ids are in its columns or its paths. `known` are the roles that the user named."""
    ids = {*(own for field in logged for own in field.ids), *map(str.lower, in_paths)}
    alike = [grades.column(name) for name in dict.fromkeys(field.name for field in logged)]
    matches = {f: f.ids.isin(ids).sum() for f in filter(None, [*alike, *id_columns(grades)])}
    best = max(matches, key=matches.__getitem__, default=None)
    student = best if best and matches[best] else grades.find(*NAMES["student"], "id")
    found = {"student": student, "semester": grades.find(*NAMES["semester"])}
    roles = {role: field for role, field in found.items() if field} | known
    if roles.keys() & {"quality", *_TESTS}:
        return roles
    scores = [field for field in score_columns(grades) if field not in roles.values()]
    tests = {
        role: field
        for role, pattern in _TESTS.items()
        for field in reversed(scores)
        if pattern.search(field.name.casefold())
    }
    if len(tests) == 2:
        return roles | tests
    exact = (grades.find(name) for name in ("quality", "course total", "final score"))
    totals = (f for word in _TOTALS for f in scores[::-1] if loose(word) in loose(f.name))
    # Among several columns with no telling name, any choice would be a wrong result in waiting.
    likely = [tests.get("posttest"), *exact, *totals, *(scores if len(scores) == 1 else [])]
    if quality := next((field for field in likely if field in scores), None):
        roles["quality"] = quality
    return roles


def score_columns(grades: Layout) -> list[Field]:
    """Those of letter grades and then those of numbers, as a later one is preferred."""
    varied = [f for f in grades.fields if len(f.counts) > 1 and not _NO_GRADE.search(f.name)]
    lettered = [f for f in varied if f.counts.index.str.fullmatch("[A-F][-+*X]?").mean() > 0.7]
    return [*lettered, *(field for field in varied if field.kind == "number")]


def full_marks(field: Field) -> float | None:
    """What a header such as `Quiz (out of 15)` says."""
    found = re.search(
        r"(?:out of|/|max[a-z]*\.?:?|pts:) ?(\d+(?:\.\d+)?)", field.name, re.IGNORECASE
    )
    return float(found[1]) if found else None
