"""Full marks that differ between semesters or tests, which would rank students wrongly."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.findings import Findings, listing, quoted, setting
from halide_cli.ingest.reshaping.keyed import Keyed
from halide_cli.ingest.reshaping.recipe import periods_of
from halide_cli.ingest.settings import TableSettings
from halide_cli.trajectories import Array

Scores = Mapping[str, tuple[Keyed, Array]]  # by role: its table, and its values [row]

_ENOUGH = 8  # students, for the best of them to show the scale
_USUAL_MARKS = np.array([1, 4, 5, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 100, 200, 1000])
_KEEP = "dataset.checks.marks=keep"


def by_semester(table: Keyed, settings: TableSettings, usual: Array | float) -> Array:
    """Full marks [row]: those of dataset.max_scores, or else the `usual` ones."""
    marks, periods = np.full(len(table.keys), usual, float), periods_of(table)
    for entry in settings.max_scores:
        name, _, full = entry.rpartition(":")
        own = [label for label in periods.cat.categories if loose(label) == loose(name)]
        marks[periods.isin(own)] = float(full)
    return marks


def ask_of_semesters(scores: Scores, settings: TableSettings, findings: Findings) -> bool:
    """Ask of the semesters whose best score is far under another's, and under its median too."""
    low: dict[str, float] = {}
    for role, (table, values) in scores.items():
        points = pd.Series(values * (1 if role == "quality" else settings.max_score))
        by_student = points.groupby([periods_of(table), table.keys["student"]]).mean()
        periods = by_student.groupby(level=0).agg(["count", "median", "max"])
        periods = periods[periods["count"] >= _ENOUGH]
        if len(periods) < 2 or points.min() < 0:
            continue
        highest, best = periods.loc[periods["median"].idxmax()], periods["max"]
        found = best[(best > 0) & (best < min(highest["median"], 0.6 * highest["max"]))]
        if len(found):
            place, other = table.column(role).place, f"{highest['max']:g} in {highest.name}"
            low |= {str(name): max(top, low.get(str(name), 0)) for name, top in found.items()}
    if low:
        marks = [f"{name}:{_likely_marks(top):g}" for name, top in low.items()]
        findings.ask(
            f"{place}: the best score is {listing(f'{top:g} in {n}' for n, top in low.items())}, "
            f"but {other}. Do their full marks differ?",
            {
                f"Yes, and the others' are {settings.max_score:g}. Correct the number": setting(
                    "dataset.max_scores", [*settings.max_scores, *marks]
                ),
                "No": _KEEP,
            },
        )
    return bool(low)


def ask_of_tests(scores: Scores, settings: TableSettings, findings: Findings) -> None:
    """Ask where nobody reaches a third of the default's full marks, or of the other test's best."""
    if settings.max_score != 100 or settings.max_pretest or settings.max_posttest:
        return  # the user has said what they are
    best = {test: 100 * np.nanmax(values, initial=0) for test, (_, values) in scores.items()}
    low = [test for test, top in best.items() if 0 < top <= 100 / 3]
    if len(low) == 1 and best[low[0]] > max(best.values()) / 3:
        return  # a hard test
    if low:
        table, top = scores[low[0]][0], max(best[test] for test in low)
        key = "max_score" if len(low) == 2 else f"max_{low[0]}"
        names = " or ".join(quoted(scores[test][0].column(test).name) for test in low)
        findings.ask(
            f"{table.sheet.name}: the best score in {names} is {top:g}. Are full marks 100?",
            {"No. Correct the number": f"dataset.{key}={_likely_marks(top):g}", "Yes": _KEEP},
        )


def _likely_marks(best: float) -> float:
    return float(next(iter(_USUAL_MARKS[best - 1e-9 <= _USUAL_MARKS]), np.ceil(best)))
