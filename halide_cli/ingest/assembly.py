"""Joins a decisions table and its grades into a Dataset, or refuses with every problem found."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from halide_cli.data.findings import Findings, counted, listing, quoted
from halide_cli.data.log import Dataset
from halide_cli.data.quality import perfect_pretests
from halide_cli.errors import InputError
from halide_cli.ingest.cells.columns import GRADES, select_features
from halide_cli.ingest.cells.features import holds_dates, infer_features, infer_outcomes
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.checks.audit import Audit
from halide_cli.ingest.formats.opening import Source
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.reshaping.people import ids_by_mark
from halide_cli.ingest.reshaping.pipeline import open_decisions, open_students
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.building import build_log
from halide_cli.ingest.tables.clusters import read_clusters, student_columns
from halide_cli.ingest.tables.cohorts import group_columns, with_semesters
from halide_cli.ingest.tables.decisions import Decisions, calendar_of, find_outcomes, read_decisions
from halide_cli.ingest.tables.grades import (
    GradeColumn,
    align,
    locate,
    name_students,
    read_grade_columns,
    report_unused_rows,
)
from halide_cli.ingest.tables.identifiers import without_identifiers
from halide_cli.ingest.tables.semesters import require_order, semester_dates
from halide_cli.simulation import MARK
from halide_cli.simulation import SOURCES as SIMULATED
from halide_cli.trajectories import Array

_Ungraded = Literal["none", "leavers", "all"]  # which students without a grade are kept


def assemble(
    log_source: Source,
    grade_source: Source | None,
    settings: TableSettings,
    name: str,
    *,
    needs_order: bool = True,
    scored: bool = True,
    uses_features: bool = True,
) -> Dataset:
    """A step that fails is recorded and the rest go on where they can, to find every problem."""
    findings = Findings()
    table = students = decisions = None
    grades: dict[str, GradeColumn] = {}
    with findings.gathering():
        table = open_decisions(log_source, settings, findings)
    with findings.gathering():
        if grade_source is not None and (settings.graded or not scored or _lacks_semesters(table)):
            logged = () if table is None else table.keys["student"].cat.categories
            by_mark = ids_by_mark(table, settings)
            students = open_students(grade_source, settings, findings, logged, by_mark)
            if table is not None and students.sheet.name == table.sheet.name:
                students = None  # one table, given twice
    with findings.gathering():
        if table is not None:
            table = with_semesters(table, students, settings, findings, everyone=not scored)
            decisions = read_decisions(table, settings, findings, pending=False)
    if settings.graded == "auto":
        graded = grade_source is not None or bool(table and table.roles.keys() & set(GRADES))
        settings = replace(settings, graded=graded)
    with findings.gathering():
        tables = [keyed for keyed in (students, table) if keyed is not None]
        if grade_source is not None and students is None and findings.errors:
            tables = []  # the grade sheet has been refused already
        if settings.graded and tables:
            grades = read_grade_columns(tables, settings, findings)
    if decisions is None:
        raise findings.refusal()

    if grades and not findings.errors:  # a refused score is no reason to call a student ungraded
        keep: _Ungraded = "all" if not uses_features else "none" if scored else "leavers"
        with findings.gathering():
            decisions = _graded_only(decisions, students, grades, findings, keep)
    semesters = tuple(decisions.table.keys["semester"].unique())
    with findings.gathering():
        decisions, semesters = _in_semesters(decisions, settings, findings, needs_order)

    table, sheet = decisions.table, decisions.table.sheet
    # Columns that are not used are still read, as they can show that rows were repeated or sorted.
    of_columns = findings if uses_features else Findings()
    reader = NumberReader(sheet, settings, of_columns)
    outcomes = find_outcomes(table, settings, of_columns)
    taken = {*table.roles.values(), *outcomes.values()}
    outcomes = without_identifiers(table, outcomes, (), of_columns)
    features, empty = {}, []
    with of_columns.gathering():
        positions = select_features(sheet, taken, settings, of_columns)
        positions = without_identifiers(table, positions, settings.features or (), of_columns)
        features = infer_features(positions, reader)
        unused = {column: index for column, index in positions.items() if column not in features}
        empty = [column for column, index in unused.items() if not holds_dates(sheet.column(index))]
    quality = _decision_quality(grades, table)
    log, rows = build_log(
        decisions, semesters, features, infer_outcomes(outcomes, reader), quality, reader
    )
    if len(decisions.actions.unique()) < 2:
        findings.refuse(
            f"{table.column('action').place}: every action is {quoted(log.actions[0])}, so there "
            "is no choice to learn. Check dataset.columns.action."
        )
    with findings.gathering():
        log = replace(log, groups=read_clusters(table, students, log, settings, findings))
    if findings.errors:
        raise findings.refusal()

    final = _final_grades(grades, log.keys, findings if uses_features else Findings())
    groups = None if students is None else _groups(students, log.keys, settings)
    simulated = settings.source in SIMULATED or MARK in sheet.header
    dataset = Dataset(name, log, final, semesters, simulated, (), groups, tuple(empty))
    if not scored:
        used = {*log.features, *log.outcomes}
        others = (index for index, name in enumerate(sheet.header) if name not in used)
        dataset = replace(dataset, unused=student_columns(table, others, log.keys))
        if students is not None:
            labels = student_columns(students, range(len(students.sheet.header)), log.keys)
            dataset = replace(dataset, labels=labels)
    dataset = replace(dataset, personal_tests=table.personal_tests)
    if settings.source == "table":  # what halide builds itself needs no audit
        audit = Audit(dataset, rows, decisions, settings, findings, scored)
        dataset = audit.run() if uses_features else audit.of_rows()
    _describe(dataset, sheet.name, findings)
    if findings.questions:
        raise findings.refusal()
    return replace(dataset, findings=tuple(findings.all))


def _describe(dataset: Dataset, place: str, findings: Findings) -> None:
    keys = dataset.log.keys
    if (twice := keys["student"].duplicated()).any():
        students = keys[twice][["student"]].drop_duplicates()
        summary = f"{counted(len(students), 'student')} in more than one semester"
        findings.note(
            f"{place}: {summary}, with one trajectory for each: {name_students(students)}."
        )
    if count := perfect_pretests(dataset.grades):
        summary = (
            f"A perfect pretest for {counted(count, 'student')}: their learning gain uses 0.01 "
            "for 1 - pretest."
        )
        findings.note(summary, summary=summary)


def _lacks_semesters(table: Keyed | None) -> bool:
    return table is not None and "semester" not in table.keys


def _groups(students: Keyed, keys: pd.DataFrame, settings: TableSettings) -> pd.DataFrame:
    by_trajectory = group_columns(students, settings).groupby(locate(students, keys)).first()
    return by_trajectory.reindex(range(len(keys))).astype("str")


def _graded_only(
    decisions: Decisions,
    students: Keyed | None,
    grades: dict[str, GradeColumn],
    findings: Findings,
    keep: _Ungraded,
) -> Decisions:
    """Leavers are those without a grade in a semester where others have one."""
    table = decisions.table
    keys = table.keys.drop_duplicates().astype("str").reset_index(drop=True)
    scores = align(grades, keys).drop(columns="expert", errors="ignore")
    ungraded = scores.isna().any(axis=1).to_numpy()
    if students is not None:
        report_unused_rows(students, keys, keys[ungraded], findings)
    if not ungraded.any():
        return decisions
    source, lacking = (students or table).sheet.name, " or ".join(scores)
    if ungraded.all():
        raise InputError(
            f"{source}: no student of {table.sheet.name} has grades here ({lacking}). Both files "
            f"must write ids and semesters alike; the log has {name_students(keys)}."
        )
    lost = sorted(set(keys["semester"]) - set(keys["semester"][~ungraded]))
    if keep == "leavers":
        ungraded = keys["semester"].isin(lost).to_numpy()
    if keep == "all" or not ungraded.any():
        return decisions
    left_out = ungraded[locate(table, keys)]
    who = f"{counted(int(ungraded.sum()), 'student')} with no {lacking}"
    effect = f"so {counted(int(left_out.sum()), 'row')} left out"
    findings.warn(
        f"{table.sheet.at(left_out)}: {who} in {source}, {effect}: "
        f"{name_students(keys[ungraded])}.",
        int(left_out.sum()),
        f"{who}, {effect}.",
    )
    if lost:
        summary = f"Nobody has grades in {listing(lost)}, so it is in no fold."
        findings.warn(f"{source}: n{summary[1:]}", summary=summary)
    return decisions.keep(~left_out)


def _in_semesters(
    decisions: Decisions, settings: TableSettings, findings: Findings, needs_order: bool
) -> tuple[Decisions, tuple[str, ...]]:
    table = decisions.table
    labels = table.keys["semester"]
    present = set(labels.unique())
    known = present if settings.semesters is None else set(labels.cat.categories)
    dates = semester_dates(labels, calendar_of(decisions, settings))
    trusted = settings.semesters is not None and settings.checks.times == "keep"
    place, dates = _semester_place(table), {} if trusted else dates
    ordered = require_order(
        known, settings.semesters, place, dates, findings, needs_order=needs_order
    )
    semesters = tuple(semester for semester in ordered if semester in present)
    if not semesters:
        raise InputError("No semester in dataset.semesters has a graded student. List others.")
    unlisted = ~labels.isin(semesters).to_numpy()
    if count := int(unlisted.sum()):
        findings.warn(
            f"{table.sheet.at(unlisted)}: {listing(map(quoted, sorted(present - {*semesters})))} "
            f"not in dataset.semesters, so {counted(count, 'row')} left out.",
            count,
        )
    return decisions.keep(~unlisted), semesters


def _semester_place(table: Keyed) -> str:
    return table.column("semester").place if "semester" in table.roles else table.sheet.name


def _decision_quality(grades: dict[str, GradeColumn], table: Keyed) -> Array | None:
    """Each remaining row's own quality, where it varies within a student."""
    quality = grades.get("quality")
    if quality is None or not quality.per_decision or quality.table.sheet.name != table.sheet.name:
        return None
    return quality.values[np.searchsorted(quality.table.sheet.rows, table.sheet.rows)]


def _final_grades(
    grades: dict[str, GradeColumn], keys: pd.DataFrame, findings: Findings
) -> pd.DataFrame:
    if not grades:
        summary = (
            "No grades were read (see dataset.graded): every student counts as an expert, and "
            "all weights are equal."
        )
        findings.warn(summary, summary=summary)
        return pd.DataFrame({"quality": np.zeros(len(keys))})
    final = align(grades, keys)
    if "expert" in final:
        blank = final["expert"].isna()
        if blank.any():
            findings.note(
                f"{grades['expert'].table.column('expert').place}: blank for "
                f"{counted(int(blank.sum()), 'student')}, taken as no: "
                f"{name_students(keys[blank])}."
            )
        final["expert"] = final["expert"] == 1
    return final
