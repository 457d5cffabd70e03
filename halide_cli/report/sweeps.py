"""A sweep's scores against each of its keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row, data_name, describe, grouped, varying
from halide_cli.trajectories import Array

_MOST_LINES = 8  # beyond this, a line stands for a method and averages its other settings


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    # By the key's value, the scores of each setting that the point stands for. The value is None
    # for a method that lacks the key. [setting, source, fold, metric]; validation, then test.
    points: dict[str | None, Array]


def swept_keys(comparison: Comparison) -> list[str]:
    """The keys with several values. An experiment's methods and seeds are no sweep."""
    keys = [key for rows in comparison.families for key in varying([r.settings for r in rows])]
    runs = [run for row in comparison.rows for run in row.finished]
    if not comparison.experiments:
        keys += [
            key for key in ("method", "data", "seed") if any(key in r.record.swept for r in runs)
        ]
    return [
        key
        for key in dict.fromkeys(keys)
        if len({_coordinates(row).get(key) for row in _units(comparison, key)} - {None}) > 1
    ]


def sweep_lines(comparison: Comparison, key: str, students: str) -> list[Line]:
    """One line for each combination of the other keys, or for each method if those are too many."""
    units = _units(comparison, key)
    telling = varying([_coordinates(row) for row in units])
    others = [other for other in telling if other != key]
    lines = grouped(units, lambda row: _name(row, others))
    if len(lines) > _MOST_LINES or key in ("method", "data"):
        kept = [other for other in others if other in ("method", "data", "code", "run")]
        lines = grouped(units, lambda row: _name(row, kept))
    return [
        Line(
            name,
            {
                value: np.array([_scores(row, students) for row in same])
                for value, same in grouped(rows, lambda row: _coordinates(row).get(key)).items()
            },
        )
        for name, rows in lines.items()
    ]


def _units(comparison: Comparison, key: str) -> list[Row]:
    rows = [row for row in comparison.rows if row.finished]
    return [seed for row in rows for seed in _single_seeds(row)] if key == "seed" else rows


def _single_seeds(row: Row) -> Iterator[Row]:
    for run in row.finished:
        settings = {**row.settings, "seed": str(run.record.seed)}
        yield replace(row, settings=settings, runs=dict.fromkeys(row.runs, (run,)))


def _coordinates(row: Row) -> dict[str, str]:
    return {"method": row.label, "data": data_name(row.data), **row.settings}


def _name(row: Row, keys: Sequence[str]) -> str:
    own = {key: value for key, value in _coordinates(row).items() if key in keys}
    return ", ".join([*(own.pop(key) for key in ("method", "data") if key in own), *describe(own)])


def _scores(row: Row, students: str) -> Array:
    """[source, fold, metric]"""
    return np.array([row.scores(students, validation=True), row.scores(students)])
