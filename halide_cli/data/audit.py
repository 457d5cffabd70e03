"""Warnings about input that reads well but would mislead."""

import unicodedata

import numpy as np
import pandas as pd

from halide_cli.data.findings import Findings, counted, listing, quoted
from halide_cli.data.grades import name_students
from halide_cli.data.labels import spelling
from halide_cli.data.log import Dataset, Log
from halide_cli.data.ordering import row_hashes, same_as_previous
from halide_cli.data.quality import perfect_pretests, returns
from halide_cli.data.sheet import row_list
from halide_cli.trajectories import Array

_SAMPLE = 20_000  # rows
_FEWEST = 8  # rows with an action, and without it, below which chance can look like a copy
_GIVES_AWAY = 0.85  # agreement beyond chance, where 1 is an exact copy
_ENOUGH_STUDENTS = 20


def audit(dataset: Dataset, place: str, rows: Array, findings: Findings, *, timed: bool) -> None:
    """`rows` are the numbers in the file of the log's rows."""
    log = dataset.log
    for name, actions in give_aways(log).items():
        findings.warn(
            f"{place}, column {quoted(name)}: this feature alone gives away the action "
            f"{listing(map(quoted, actions))}. Unless it is known before the choice, scores will "
            "be too good: list it in dataset.exclude or dataset.history.outcomes."
        )
    _mistyped_actions(log, place, rows, findings)
    _repeated_rows(log, place, rows, findings, timed=timed)
    _student_constants(dataset, place, findings)
    twice = log.keys["student"].duplicated()
    if twice.any():
        students = log.keys[twice][["student"]].drop_duplicates()
        findings.note(
            f"{place}: {counted(len(students), 'student')} in more than one semester, with one "
            f"trajectory for each: {name_students(students)}."
        )
    if count := perfect_pretests(dataset.grades):
        findings.note(
            f"A perfect pretest for {counted(count, 'student')}: their learning gain uses 0.01 "
            "for 1 - pretest."
        )


def give_aways(log: Log) -> dict[str, list[str]]:
    """The actions that each feature gives away.

    With the rows sorted by a copy of the action, however it is coded, nearly every row of that
    action is followed by another. Equal values come in random order, so runs in time do not count.
    """
    sample = np.random.default_rng(0).permutation(log.n_rows)[:_SAMPLE]
    actions, names = pd.factorize(log.actions[sample], sort=True)
    counts = np.bincount(actions)
    judged = np.minimum(counts, len(sample) - counts) >= _FEWEST
    chance = counts / len(sample)
    found = {}
    for name, column in log.features.items():
        ordered = actions[np.argsort(_numbers(column)[sample], kind="stable")]
        followed = np.bincount(ordered[1:][ordered[1:] == ordered[:-1]], minlength=len(counts))
        beyond_chance = followed / np.maximum(counts - 1, 1) - chance
        given = judged & (beyond_chance >= _GIVES_AWAY * (1 - chance))
        if given.any():
            found[str(name)] = list(names[given])
    return found


def _numbers(column: pd.Series) -> Array:
    return (column.cat.codes if column.dtype == "category" else column).to_numpy()


def _mistyped_actions(log: Log, place: str, rows: Array, findings: Findings) -> None:
    """Actions that are a commoner one but for a full stop or the width of their letters."""
    usual: dict[str, str] = {}
    for action in pd.Series(log.actions).value_counts().index:
        bare = spelling(unicodedata.normalize("NFKC", action)).rstrip(".,;:")
        if usual.setdefault(bare, action) != action:
            findings.warn(
                f"{place}, {row_list(np.sort(rows[log.actions == action]))}: {quoted(action)} "
                f"counts as another action than {quoted(usual[bare])}. Spell them alike if they "
                "are one."
            )


def _repeated_rows(log: Log, place: str, rows: Array, findings: Findings, *, timed: bool) -> None:
    columns = {str(name): _numbers(column) for name, column in log.features.items()}
    suspects = np.arange(log.n_rows)
    if timed:
        tied = same_as_previous([log.owners, log.times], suspects)
        suspects = suspects[tied | np.roll(tied, -1)]
    elif not any(len(pd.unique(values)) > log.n_rows / 4 for values in columns.values()):
        return  # with no time and only coarse features, a student may well repeat a row
    outcomes = {str(name): column.to_numpy() for name, column in log.outcomes.items()}
    content = {**columns, **outcomes, "\0action": log.actions, "\0owner": log.owners}
    if timed:
        content["\0time"] = log.times
    suspects = suspects[np.argsort(rows[suspects])]
    repeats = suspects[pd.Series(row_hashes(content, suspects)).duplicated().to_numpy()]
    if len(repeats):
        findings.warn(
            f"{place}, {row_list(rows[repeats])}: {counted(len(repeats), 'repeated row')}, the "
            "same as an earlier one. Each counts as a decision: delete those exported twice."
        )


def _student_constants(dataset: Dataset, place: str, findings: Findings) -> None:
    """Features that are the student's id or final grade under another name."""
    log, grades = dataset.log, dataset.grades
    if len(log.lengths) < _ENOUGH_STUDENTS or log.lengths.max() == 1:
        return
    outcomes = [returns(grades)]
    if "posttest" in grades:
        outcomes += [grades["posttest"], grades["posttest"] - grades["pretest"]]
    for name, column in log.features.items():
        numeric, values = column.dtype != "category", _numbers(column)
        first = values[log.starts]
        if not (first == values[log.starts + log.lengths - 1]).all() or first.min() == first.max():
            continue
        if not (values == first[log.owners]).all():
            continue
        exclude = "If so, list it in dataset.exclude."
        if numeric and any(
            np.ptp(outcome) > 0 and abs(np.corrcoef(first, outcome)[0, 1]) > 0.99
            for outcome in map(np.asarray, outcomes)
        ):
            findings.warn(
                f"{place}, column {quoted(name)}: this looks like the student's final grade, "
                f"which is not known at the time of a choice. {exclude}"
            )
        elif not (first % 1).any() and len(set(first)) >= log.keys["student"].nunique():
            findings.warn(f"{place}, column {quoted(name)}: this looks like an id. {exclude}")
