"""Reads tests, quality and expert marks, and matches them to trajectories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from halide_cli.data.cells import ANSWERS, loose, spelling
from halide_cli.data.findings import EXAMPLES, Findings, counted, listing, quoted
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import GRADES, columns_found, describe_absent, is_mapped
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.formats.sheet import Column, holds, row_list
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.marks import ask_of_semesters, ask_of_tests, by_semester
from halide_cli.trajectories import Array

TESTS = ("pretest", "posttest")

_LETTERS = {"A": 4.0, "B": 3.0, "C": 2.0, "D": 1.0, "E": 0.5, "FX": 0.25, "F": 0.0}
_LETTERS |= {"G": -0.5, "U": -1.0}  # in Britain
_LETTERS |= {  # in Turkey, and between two grades in Wisconsin
    pair: (_LETTERS[pair[0]] + _LETTERS[pair[1]]) / 2
    for pair in ("AA", "AB", "BA", "BB", "BC", "CB", "CC", "CD", "DC", "DD", "FD", "FF")
}
_NO_GRADE = ("W", "I", "INC", "AU")  # withdrawn, incomplete and audited
_SIGNS = {"+": 0.3, "*": 0.3, "-": -0.3, "\u2212": -0.3, "\u2013": -0.3}
_LETTER_GRADE = re.compile(f"({'|'.join(_LETTERS)}) ?((?<![EFGUX])[-+*\u2212\u2013])?")


@dataclass(frozen=True, eq=False)
class GradeColumn:
    table: Keyed
    values: Array  # [row of the table] NaN where empty; tests on 0 to 1
    per_decision: bool = False


def read_grade_columns(
    tables: Sequence[Keyed], settings: TableSettings, findings: Findings
) -> dict[str, GradeColumn]:
    """Each grade that is used, from the first table that has it. The students file comes first."""
    holders = {role: [table for table in tables if role in table.roles] for role in GRADES}
    roles = _roles_used({role for role in GRADES if holders[role]}, tables[0], settings, findings)
    grades, maxima = {}, {}
    for role in roles:
        table, *others = holders[role]
        reader = NumberReader(table.sheet, settings, findings)
        errors = len(findings.errors)
        if role in TESTS:
            maxima[role] = by_semester(table, settings, _full_marks(table, role, reader))
            values = _read_test(table.column(role), role, maxima[role], reader)
        else:
            values = (_read_expert if role == "expert" else _read_quality)(
                table.column(role), reader
            )
        if role == "quality" and settings.max_scores:
            values = values * settings.max_score / by_semester(table, settings, settings.max_score)
        if settings.checks.zeros == "drop" and role in ("posttest", "quality"):
            values = np.where(values == 0, np.nan, values)
        if role != "expert" and len(findings.errors) == errors and np.isnan(values).all():
            findings.refuse(
                f"{table.column(role).place}: every cell is empty. Fill it in; if it holds "
                "formulas, open the workbook and save it, so that their results are stored."
            )
        spread = pd.Series(values).groupby([table.keys[key] for key in table.keys])
        differing = (spread.transform("max") > spread.transform("min")).to_numpy()
        per_decision = role == "quality" and "action" in table.roles and bool(differing.any())
        if differing.any() and not per_decision:
            _refuse_differing(table, role, differing, findings)
        for other in others:
            findings.note(
                f"{other.column(role).place}: not used, as {table.sheet.name} has it too."
            )
        grades[role] = GradeColumn(table, values, per_decision)
    if settings.checks.marks == "ask" and settings.source == "table":
        columns = {role: (g.table, g.values) for role, g in grades.items() if role != "expert"}
        usual = all((marks == settings.max_score).all() for marks in maxima.values())
        if not ask_of_semesters(columns, settings, findings) and maxima and usual:
            ask_of_tests(columns, settings, findings)
    return grades


def _roles_used(
    present: set[str], table: Keyed, settings: TableSettings, findings: Findings
) -> list[str]:
    sheet = table.sheet
    absent = [role for role in GRADES if role not in present and is_mapped(settings, role)]
    tests = present.intersection(TESTS)
    if len(tests) == 1 and "quality" not in present:
        absent = list(dict.fromkeys([*absent, *(set(TESTS) - tests)]))
    if absent:
        alone = " A single score can serve as dataset.columns.quality." if len(tests) == 1 else ""
        raise InputError(describe_absent(sheet, settings, absent) + alone)
    if not present or ("action" not in table.roles and not table.roles.keys() & set(GRADES)):
        source = " Give the grade sheet as dataset.students=FILE." * ("action" in table.roles)
        raise InputError(
            f"{sheet.name}: no grades, that is, no columns 'pretest' and 'posttest' and no column "
            f"'quality'. {columns_found(sheet)}{source} Name other columns as in "
            "dataset.columns.pretest=NAME, or set dataset.graded=false to rank nobody."
        )
    used = list(TESTS) if len(tests) == 2 else ["quality"] if "quality" in present else []
    if ignored := sorted(present - {*used, "expert"}):
        findings.note(
            f"Students are ranked by {' and '.join(used)}, not by {' or '.join(ignored)}."
        )
    return used + ["expert"] * ("expert" in present)


def _read_quality(column: Column, reader: NumberReader) -> Array:
    points = _grade_points(column, reader)
    if not (points > 0).any():  # F alone is false
        return reader.read(column, words=ANSWERS, scores=True).values
    numbers = reader.parse(column.cells, {}, scores=True)
    others = np.isnan(points) & (numbers.words | ~np.isnan(numbers.values))
    if (others := others & ~read_labels(column, reader.rules.label).isin(_NO_GRADE)).any():
        reader.findings.refuse(
            f"{column.at(others)}: no letter grade, as other cells are. Correct it, or list it in "
            "dataset.missing=[...] if it means no grade."
        )
    reader.findings.note(f"{column.place}: letter grades count as points, from F at 0 to A at 4.")
    return points


def _grade_points(column: Column, reader: NumberReader) -> Array:
    """NaN where a cell is no letter grade. [row]"""
    labels = read_labels(column, reader.rules.label)
    found = (_LETTER_GRADE.fullmatch(label.upper()) for label in labels.categories)
    points = [_LETTERS[own[1]] + _SIGNS.get(own[2], 0) if own else np.nan for own in found]
    return np.append(points, np.nan)[labels.codes]


def _read_expert(column: Column, reader: NumberReader) -> Array:
    numbers = reader.parse(column.cells, {**ANSWERS, "x": 1.0, "expert": 1.0})
    wrong = numbers.words | ~(np.isin(numbers.values, [0, 1]) | np.isnan(numbers.values))
    if wrong.any():
        reader.findings.refuse(f"{column.at(wrong)}: write 1 or 0, yes or no, or true or false.")
    return numbers.values


def _full_marks(table: Keyed, test: str, reader: NumberReader) -> Array:
    """[row]: the test's own setting, what the sheet states, or else dataset.max_score."""
    settings, files = reader.settings, table.sheet.file_of
    given = getattr(settings, f"max_{test}")
    stated = table.maxima.get(test, pd.Series()).loc[lambda marks: marks > 0]
    # A max_score of 100 is the default, which says nothing.
    if given or stated.empty or settings.max_score != 100:
        return np.full(len(files), given or settings.max_score)
    if (stated != settings.max_score).any():
        found = listing(f"{marks:g}" for marks in stated.unique())
        reader.findings.note(
            f"{table.column(test).place}: full marks are {found}, "
            f"as the sheet states. dataset.max_{test} sets others."
        )
    return stated.reindex(files).fillna(settings.max_score).to_numpy()


def _read_test(column: Column, test: str, maxima: Array, reader: NumberReader) -> Array:
    maximum, rule = maxima.max(), reader.settings.extra_credit
    if not np.isnan(points := _grade_points(column, reader)).all() and np.nanmax(points) > 0:
        raise InputError(
            f"{column.at(points >= 0)}: a letter grade has an order, but a learning gain needs "
            "points. To rank by the last one, set dataset.columns.quality=NAME "
            "dataset.columns.pretest=null dataset.columns.posttest=null."
        )
    numbers = reader.read(column, ceiling=max(maximum, 100), scores=True)
    bare = ~numbers.percent & (numbers.values > 0)
    if numbers.percent.any() and bare.any() and (maximum != 100 or holds(column.text, "/")):
        reader.findings.warn(
            f"{column.at(bare)}: read as points out of {maximum:g}, though other cells are "
            "percentages or fractions."
        )
    shares = numbers.values / np.where(numbers.percent, 100, maxima)
    if (shares > 1).any() and rule == "refuse":
        reader.findings.refuse(
            f"{column.at(shares > 1)}: above full marks, which are {maximum:g} or 100%. Correct "
            f"the score, or set dataset.max_score or dataset.max_{test}. For extra credit, set "
            "dataset.extra_credit=keep or dataset.extra_credit=cap."
        )
    elif (shares > 1).any():
        done = "capped" if rule == "cap" else "kept"
        reader.findings.note(f"{column.at(shares > 1)}: above full marks, and {done}.")
        shares = np.minimum(shares, 1) if rule == "cap" else shares
    if (shares < 0).any():
        reader.findings.refuse(
            f"{column.at(shares < 0)}: below 0. Correct the score, or list it in "
            "dataset.missing=[...] if it means no score."
        )
    return shares


def _refuse_differing(table: Keyed, role: str, differing: Array, findings: Findings) -> None:
    groups = table.keys[differing].groupby(list(table.keys))
    named = (
        f"{name_student(*key)} in {row_list(table.sheet.rows[rows.index], table.sheet.files)}"
        for key, rows in groups
    )
    retaken = (
        " There is no semester column: add one, or name it in dataset.columns.semester."
        if "semester" not in table.keys
        else ""
    )
    findings.refuse(
        f"{table.column(role).place}: different values for one student: "
        f"{listing(named, groups.ngroups)}. Keep one for each student and semester.{retaken}"
    )


def name_student(student: str, semester: str | None = None) -> str:
    return quoted(student) + (f" ({semester})" if semester else "")


def name_students(keys: pd.DataFrame) -> str:
    first = keys.head(EXAMPLES).itertuples(index=False)
    return listing((name_student(*key) for key in first), len(keys))


def locate(table: Keyed, keys: pd.DataFrame) -> Array:
    """The position in `keys` of each row's trajectory, or -1. [row of the table]"""
    if "semester" not in table.keys:
        twice = keys["student"].duplicated() & keys["student"].isin(table.keys["student"])
        if twice.any():
            raise InputError(
                f"{table.sheet.name}: no semester column, which is needed as these students are "
                f"in several semesters: {name_students(keys[twice][['student']])}. Add one, or "
                "name it in dataset.columns.semester."
            )

    # 2019-20 is 2019_20, unless the log itself tells such labels apart.
    labels = keys["semester"].unique()
    simplify = loose if len(set(map(loose, labels))) == len(labels) else spelling

    # One number for each key of either table. A log repeats its keys, so each is read once.
    codes = np.zeros(len(keys) + len(table.keys), np.int64)
    for role in table.keys:
        (own, ours), (other, theirs) = (pd.factorize(frame[role]) for frame in (keys, table.keys))
        names = map(simplify if role == "semester" else str, [*ours.tolist(), *theirs.tolist()])
        numbers, distinct = pd.factorize(np.array(list(names), object))
        codes = codes * len(distinct) + numbers[np.r_[own, len(ours) + other]]
    wanted, first = np.unique(codes[: len(keys)], return_index=True)
    return np.append(first, -1)[pd.Index(wanted).get_indexer(codes[len(keys) :])]


def align(grades: dict[str, GradeColumn], keys: pd.DataFrame) -> pd.DataFrame:
    """Grades for each trajectory of `keys`, NaN where it has none."""
    aligned = pd.DataFrame(index=pd.RangeIndex(len(keys)))
    for role, grade in grades.items():
        owners = locate(grade.table, keys)
        order = np.argsort(grade.values)  # so that a mean does not depend on the rows' order
        by_owner = pd.Series(grade.values[order]).groupby(owners[order])
        aligned[role] = by_owner.mean() if grade.per_decision else by_owner.first()
    if list(aligned) == ["expert"]:
        listed = np.isin(aligned.index, owners)
        aligned.insert(0, "quality", aligned["expert"].fillna(0).where(listed))
    return aligned


def report_unused_rows(
    table: Keyed, keys: pd.DataFrame, ungraded: pd.DataFrame, findings: Findings
) -> None:
    """Account for the rows of a students file that repeat another or match no trajectory."""
    repeated = table.keys.duplicated().to_numpy()
    if count := int(repeated.sum()):
        findings.note(
            f"{table.sheet.at(repeated)}: {name_students(table.keys[repeated])} again, with no "
            "other grades. Counted once.",
            count,
        )
    strangers = (locate(table, keys) < 0) & ~repeated
    if count := int(strangers.sum()):
        findings.warn(
            f"{table.sheet.at(strangers)}: grades but no decisions for "
            f"{counted(count, 'student')}, left out: {name_students(table.keys[strangers])}."
            + _near_miss(table.keys[strangers], ungraded),
            count,
        )


def _near_miss(graded: pd.DataFrame, logged: pd.DataFrame) -> str:
    """A hint where an unmatched grade row and an ungraded trajectory look like one student."""

    def bare(student: str) -> str:
        return re.sub(r"^'?0*|[.,]0+$", "", spelling(student))

    in_log = {bare(key[0]): key for key in logged.head(100_000).itertuples(index=False)}
    for key in graded.head(100_000).itertuples(index=False):
        if match := in_log.get(bare(key[0])):
            return (
                f" Is {name_student(*key)} the log's {name_student(*match)}? Ids and semesters "
                "are text, so write them alike in both files."
            )
    return ""
