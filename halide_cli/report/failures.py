"""The section on where a model fails: scores for each action, confusions and calibration."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from halide_cli.pages.bundle import Bundle
from halide_cli.pages.calibration import DESCRIPTION, calibration_plot, commonest
from halide_cli.pages.document import Aside, Block, Heading, Links, Text
from halide_cli.pages.grid import Cell, Grid, number
from halide_cli.pages.text import listed
from halide_cli.report.analysis import Analysis
from halide_cli.report.confusion import confusion_plot
from halide_cli.report.rows import Row
from halide_cli.report.tallies import Tallies
from halide_cli.stats.calibration import N_BINS

_COLUMNS = {"precision": "Prec", "recall": "Rec", "f1": "F1", "auc": "AUC"}
_MOST_ACTIONS = 20  # in a table on the page
_COUNTED = "Counts are averaged over seeds and summed over folds; AUC is the mean over folds."


def failures(analysis: Analysis, bundle: Bundle, folder: str) -> Iterator[Block]:
    tallies, context = analysis.tallies, analysis.table.context
    fair = analysis.fair_table.comparison.rows
    every = {row.name: row for row in (*analysis.comparison.rows, *fair)}.values()
    rows = [row for row in every if tallies.covers(row) and tallies.confusion(row).any()]
    if not rows:
        return
    scores = {row: action_scores(tallies, row) for row in rows}
    for stem, frames in (
        ("actions", scores),
        ("confusion", {row: _confusion_frame(tallies, row) for row in rows}),
        ("calibration", {row: _calibration_frame(tallies, row) for row in rows}),
    ):
        frame = pd.concat({row.name: frames[row] for row in rows}, names=["name", None])
        bundle.add_frame(stem, frame.reset_index("name").assign(**analysis.table.keys))

    shown = _in_focus(analysis, rows)
    yield Heading("Where a model fails")
    yield Text(_weakest(shown[0], scores[shown[0]]))
    yield _grid(shown, scores, context)
    matrix = confusion_plot(tallies, shown[0], context)
    yield bundle.add_sketch(f"{folder}confusion", matrix, f"Confusion matrix of {shown[0].name}")
    models = {row.name: tallies.calibration(row) for row in shown}
    curves = calibration_plot(models, tallies.actions, context)
    yield bundle.add_sketch(f"{folder}calibration", curves, DESCRIPTION)
    if others := [row for row in rows if row in fair and row not in shown]:
        yield Aside("The other rows' scores for each action", [_grid(others, scores, context)])
    yield Links("For every row and action:", ["actions.csv", "confusion.csv", "calibration.csv"])


def action_scores(tallies: Tallies, row: Row) -> pd.DataFrame:
    """One line for each action. A score with nothing to divide by is empty."""
    confusion = tallies.confusion(row)
    hits, taken, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(
            {
                "action": tallies.actions,
                "taken": taken.round().astype(int),
                "predicted": predicted,
                "precision": hits / predicted,
                "recall": hits / taken,
                "f1": 2 * hits / (taken + predicted),
                "auc": tallies.auc(row),
            }
        )


def _in_focus(analysis: Analysis, rows: Sequence[Row]) -> list[Row]:
    """The verdict's leader, and the row that --reference names or else the runner-up."""
    ranked = [each.rows[i] for each in analysis.verdict_ranks[:1] for i in each.by_mean]
    fair = analysis.fair_table.comparison
    ranked = [row for row in ranked if row in fair.rows]  # not a setting that was picked on test
    if analysis.settings.reference and any(row in rows for row in fair.rows):
        ranked.insert(1, analysis.reference(fair))
    order = [row for row in dict.fromkeys([*ranked, *fair.rows]) if row in rows]
    return order[:2] or [rows[0]]


def _weakest(row: Row, scores: pd.DataFrame) -> str:
    taken = scores[scores["taken"] > 0]
    worst = taken.loc[taken["recall"].idxmin()]
    sentence = (
        f"{row.name} is weakest on '{worst['action']}': it predicts {worst['recall']:.0%} of the "
        f"{worst['taken']:,} times that it was taken."
    )
    never = taken.loc[taken["predicted"] == 0, "action"].tolist()
    if len(never) > 3:
        return f"{sentence} {len(never)} of the {len(taken)} actions are never its first choice."
    names = listed(f"'{name}'" for name in never)
    return f"{sentence} Never its first choice: {names}." if never else sentence


def _grid(rows: Sequence[Row], scores: dict[Row, pd.DataFrame], context: str) -> Grid:
    taken = scores[rows[0]]["taken"].to_numpy()
    actions = commonest(taken, _MOST_ACTIONS)
    groups = [
        [
            [
                Cell("" if place else row.name),
                Cell(line["action"]),
                *(Cell(f"{line[count]:,.0f}") for count in ("taken", "predicted")),
                *(Cell(number(line[column])) for column in _COLUMNS),
            ]
            for place, line in enumerate(scores[row].iloc[actions].to_dict("records"))
        ]
        for row in rows
    ]
    which = f"the {len(actions)} commonest actions" if len(actions) < len(taken) else "each action"
    header = ["Method", "Action", "Taken", "Predicted", *_COLUMNS.values()]
    caption = f"Scores for {which}. {context}. {_COUNTED}"
    return Grid(caption, header, groups, n_text=2, files=["actions.csv"])


def _confusion_frame(tallies: Tallies, row: Row) -> pd.DataFrame:
    confusion, names = tallies.confusion(row), np.array(tallies.actions, dtype=object)
    taken, predicted = confusion.nonzero()
    counts = confusion[taken, predicted]
    return pd.DataFrame({"taken": names[taken], "predicted": names[predicted], "decisions": counts})


def _calibration_frame(tallies: Tallies, row: Row) -> pd.DataFrame:
    sums = tallies.calibration(row)
    action, place = sums.decisions.nonzero()
    decisions, probability, taken = (each[action, place] for each in sums)
    return pd.DataFrame(
        {
            "action": np.array(tallies.actions, dtype=object)[action],
            "from": place / N_BINS,
            "to": (place + 1) / N_BINS,
            "decisions": decisions,
            "mean_probability": probability / decisions,
            "share_taken": taken / decisions,
        }
    )
