"""The section on whether different seeds find the same states and strategies."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Block, Heading, Text
from halide_cli.pages.grid import Cell, Grid, number
from halide_cli.pages.text import listed
from halide_cli.report.analysis import Analysis
from halide_cli.report.rows import Row
from halide_cli.report.tallies import Tallies

_LABELS = {"states_ari": "high_level_state", "strategies_ari": "strategy"}
_RECURRING = 0.6  # below this, two seeds describe the decisions differently


def stability(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    tallies, title = analysis.tallies, analysis.comparison.title
    rows = [row for row in analysis.comparison.rows if len(row.seeds) > 1 and tallies.covers(row)]
    frame = pd.DataFrame(
        {"row": row.name}
        | {name: agreement(tallies, row, column) for name, column in _LABELS.items()}
        | {"dataset": title}
        for row in rows
    )
    bundle.add_frame("stability", frame)
    if not rows or (labelled := frame.dropna(how="all", subset=list(_LABELS))).empty:
        return
    yield Heading("Agreement between seeds")
    yield Text(
        "Do two seeds sort the test decisions into the same high-level states and strategies? The "
        "adjusted Rand index is 0 by chance, and 1 where they agree, as also where both use a "
        "single one."
    )
    for name, subject in zip(_LABELS, ("states", "strategies"), strict=True):
        if shaky := labelled.loc[labelled[name] < _RECURRING, "row"].tolist():
            yield Text(
                f"The {subject} of {listed(shaky)} change with the seed (an index under "
                f"{_RECURRING}), so one seed's {subject} are no finding.",
                "warning",
            )
    lines = labelled[["row", *_LABELS]].itertuples(index=False)
    yield Grid(
        f"Adjusted Rand index, averaged over pairs of seeds and folds; all test students; {title}.",
        ["Method", "States", "Strategies"],
        [[[Cell(name), *(Cell(number(x, "z.2f")) for x in indices)] for name, *indices in lines]],
        files=["stability.csv"],
    )


def agreement(tallies: Tallies, row: Row, column: str) -> float:
    """Within each fold, as labels of different folds' models are unrelated. NaN without labels."""
    indices = []
    for fold, runs in row.runs.items():
        found = (tallies.by_fold[run, fold].labels.get(column) for run in runs)
        labels = [each for each in found if each is not None and each.any()]
        indices += [_adjusted_rand(*pair) for pair in itertools.combinations(labels, 2)]
    return float(np.mean(indices)) if indices else np.nan


def _adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(first, second)
