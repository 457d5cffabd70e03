"""Which column plays which role, and which are features."""

import difflib
import re
from collections.abc import Iterator, Sequence

from halide_cli.data.cells import loose, matches, tidy
from halide_cli.data.findings import Findings, listing, quoted
from halide_cli.errors import InputError
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.settings import TableSettings
from halide_cli.simulation import MARK

GRADES = ("pretest", "posttest", "quality", "expert")
DRAW_ROLES = ("propensity", "excluded")
ARM_ROLES = ("arm", "arm_chance", "arm_weights")
DECISION_ROLES = ("student", "semester", "action", "time", "order", "day", *DRAW_ROLES, *GRADES)
STUDENT_ROLES = ("student", "semester", *GRADES)

# Even where the role is mapped elsewhere.
_NEVER_FEATURES = {"student", "semester", *GRADES, loose(MARK)}
_USUAL = {"excluded": "excluded_actions"}  # the default column, where it is not the role's name
_ROW_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # as pandas and R write it


def role_names(settings: TableSettings, roles: Sequence[str]) -> list[str]:
    return [name for role in roles for name in getattr(settings.columns, role) or ()]


def is_mapped(settings: TableSettings, role: str) -> bool:
    """Whether the user named this role's column, which then has to exist."""
    names = getattr(settings.columns, role)
    usual = names is None or (names == (_USUAL.get(role, role),) and role != "day")
    return not usual and not set(names) <= set(settings.optional)


def columns_found(sheet: Sheet) -> str:
    names = [quoted(name) for name in sheet.header if name]
    return f"The columns found are {listing(names, most=40)}."


def find(sheet: Sheet, name: str) -> int | None:
    """The column of this name, taken exactly or else in any case and spacing."""
    found = _named(sheet, name)
    if len(found) > 1:
        positions = " and ".join(str(index + 1) for index in found)
        raise InputError(
            f"{sheet.name}: columns {positions} are each named {quoted(name)}. Rename all but one."
        )
    return found[0] if found else None


def _named(sheet: Sheet, name: str) -> list[int]:
    tidied, wanted = tidy(name), loose(name)
    exact = [index for index, header in enumerate(sheet.header) if header == tidied]
    alike = [i for i, header in enumerate(sheet.header) if header and loose(header) == wanted]
    renamed = sheet.renamed.get(wanted)
    return exact or alike or [i for i, header in enumerate(sheet.header) if header == renamed]


def alternatives(sheet: Sheet, settings: TableSettings, role: str) -> Iterator[int]:
    """The columns that may play a role, in the order given. A path's {role} comes last."""
    names = [*role_names(settings, [role]), *(n for n in sheet.from_paths if loose(n) == role)]
    return (index for name in names if (index := find(sheet, name)) is not None)


def find_roles(
    sheet: Sheet, settings: TableSettings, roles: Sequence[str], required: Sequence[str]
) -> dict[str, int]:
    """The position of each role's column, for those that the sheet has."""
    found: dict[str, int] = {}
    for role in roles:
        if (index := next(alternatives(sheet, settings, role), None)) is not None:
            found[role] = index
    # dataset.columns.posttest=quality takes that column from its default role.
    taken = {index for role, index in found.items() if is_mapped(settings, role)}
    found = {r: i for r, i in found.items() if is_mapped(settings, r) or i not in taken}
    absent = [role for role in required if role not in found]
    if absent:
        raise InputError(describe_absent(sheet, settings, absent))
    for role, index in found.items():
        others = [other for other in found if found[other] == index and other != role]
        if others:
            raise InputError(
                f"{sheet.name}: column {quoted(sheet.header[index])} is both the {role} and the "
                f"{others[0]}. Correct dataset.columns."
            )
    return found


def describe_absent(sheet: Sheet, settings: TableSettings, roles: Sequence[str]) -> str:
    names = [" or ".join(map(quoted, role_names(settings, [role]) or [role])) for role in roles]
    fixes = []
    for role in roles:
        guess = _closest(sheet, (role_names(settings, [role]) or [role])[0]) or "NAME"
        plain = re.fullmatch(r"[A-Za-z]\w*", guess, re.ASCII)
        fixes.append(
            f"dataset.columns.{role}={guess}" if plain else f'"dataset.columns.{role}={guess!r}"'
        )
    return (
        f"{sheet.name}: no column {', no column '.join(names)}. {columns_found(sheet)} "
        f"Name yours, as in {' '.join(fixes)}."
        + " If each step has a column, name those in dataset.step_columns."
        * ("action" in roles)
    )


def _closest(sheet: Sheet, name: str) -> str | None:
    headers = {loose(header): header for header in sheet.header if header}
    close = [key for key in headers if loose(name) in key]
    close = close or difflib.get_close_matches(loose(name), headers, n=1, cutoff=0.75)
    return headers[close[0]] if close else None


def find_all(sheet: Sheet, names: Sequence[str], what: str, findings: Findings) -> dict[str, int]:
    """The position of each of these columns, every one of which has to exist."""
    found = {name: find(sheet, name) for name in names}
    absent = [quoted(name) for name, index in found.items() if index is None]
    if absent:
        findings.refuse(
            f"{sheet.name}: no column {listing(absent, most=20)}, {what}. {columns_found(sheet)}"
        )
    return {name: index for name, index in found.items() if index is not None}


def matching(sheet: Sheet, settings: TableSettings, key: str, findings: Findings) -> list[int]:
    """The columns that a list picks. An entry is a name if a column has it, else a pattern."""
    picked: list[int] = []
    for pattern in getattr(settings, key.removeprefix("history.")) or ():
        found = _named(sheet, pattern) or [
            index for index, name in enumerate(sheet.header) if matches(name, tidy(pattern))
        ]
        if not found and pattern not in settings.optional:
            findings.refuse(
                f"{sheet.name}: {quoted(pattern)} in dataset.{key} matches no column. "
                f"{columns_found(sheet)}"
            )
        picked += found
    return list(dict.fromkeys(picked))


def select_features(
    sheet: Sheet, taken: set[int], settings: TableSettings, findings: Findings
) -> dict[str, int]:
    """The position of each feature, by name, so that the order of the columns changes nothing."""
    header = sheet.header
    reserved = _NEVER_FEATURES | {loose(n) for n in role_names(settings, STUDENT_ROLES)}
    barred = (
        taken
        | sheet.spent
        | {index for index, name in enumerate(header) if loose(name) in reserved}
    )
    barred |= {
        index
        for name in role_names(settings, ["propensity", "cluster", *ARM_ROLES])
        for index in _named(sheet, name)
    }
    chosen = set(range(len(header)))
    if settings.features is not None:
        chosen = set(matching(sheet, settings, "features", findings))
        for index in sorted(barred & {i for n in settings.features for i in _named(sheet, n)}):
            findings.refuse(
                f"{sheet.name}: column {quoted(header[index])} is an id, a time, the action or an "
                "outcome, and cannot be a feature. Take it out of dataset.features."
            )
    chosen -= barred | set(matching(sheet, settings, "exclude", findings))
    features: dict[str, int] = {}
    for index in sorted(chosen, key=lambda index: (loose(header[index]), header[index], index)):
        name = header[index]
        if _ROW_INDEX.fullmatch(name):
            if any(sheet.column(index).text.drop_null().unique()[:2].to_pylist()):
                findings.note(
                    f"{sheet.name}: column {index + 1} has no name, and is not a feature."
                )
        elif features.setdefault(name, index) != index:
            findings.refuse(
                f"{sheet.name}: columns {features[name] + 1} and {index + 1} are each named "
                f"{quoted(name)}. Rename one, or list the name in dataset.exclude."
            )
    return features
