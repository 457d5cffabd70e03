"""The section that says what was run, and what the fits had to say about themselves."""

from collections import Counter
from collections.abc import Iterator

from halide_cli.data.findings import counted
from halide_cli.pages.document import Aside, Block, Heading, Text
from halide_cli.pages.grid import GAP, Cell
from halide_cli.pages.text import listed
from halide_cli.report.grid import row_grid
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row, describe, grouped, settings_of
from halide_cli.report.runs import as_typed

_MOST_NOTES = 12  # for one row


def provenance(comparison: Comparison) -> Iterator[Block]:
    rows = comparison.rows
    yield Heading("What was run")
    yield Text(
        f"The data's fingerprint is {comparison.dataset.hash[:12]}. The folds:",
        items=[
            f"{fold.test}, trained on {listed(fold.training) or 'all other students'}"
            for fold in comparison.folds
        ],
    )
    caption = f"The runs on {comparison.title}. Seconds are for one fold's fit, on average."
    header = ["Seed", "Seconds", "Loops at their cap"]
    yield row_grid(comparison, caption, header, lambda index: _cells(rows[index]))
    finished = [row for row in rows if row.finished]
    if notes := [Text(row.name, items=items) for row in finished if (items := _notes(row))]:
        yield Aside("Notes from the fits", notes)
    settings = [
        f"{row.name}: {', '.join(describe(settings_of(row.finished[0])))}" for row in finished
    ]
    versions = dict.fromkeys(
        ", ".join(map(" ".join, run.record.versions.items()))
        for row in finished
        for run in row.finished
    )
    yield Aside(
        "Settings and versions",
        [Text("Settings:", "note", settings), Text("Versions:", "note", list(versions))],
    )


def _cells(row: Row) -> list[Cell]:
    folds = [fold for run in row.finished for fold in run.record.folds]
    if not folds:
        return [Cell(GAP)] * 3
    loops = [loop for fold in folds for loop in fold.diagnostics.loops.values()]
    capped = sum(not loop.converged for loop in loops)
    return [
        Cell(", ".join(map(str, row.seeds))),
        Cell(f"{sum(fold.seconds for fold in folds) / len(folds):.1f}"),
        Cell(f"{capped} of {len(loops)}" if loops else GAP),
    ]


def _notes(row: Row) -> list[str]:
    folds = [fold for run in row.finished for fold in run.record.folds]
    choices = [
        (key, f"{as_typed(value)} for {fold.test}")
        for fold in folds
        for key, value in fold.diagnostics.chosen.items()
    ]
    said = Counter(note for fold in folds for note in fold.diagnostics.notes)
    said.update(
        f"The loop '{name}' stopped at its cap."
        for fold in folds
        for name, loop in fold.diagnostics.loops.items()
        if not loop.converged
    )
    notes = [
        f"The fits chose {key}: {listed(dict.fromkeys(value for _, value in chosen))}."
        for key, chosen in grouped(choices, lambda choice: choice[0]).items()
    ]
    fits = counted(len(folds), "fit")
    notes += [f"{note} ({times} of {fits})" for note, times in said.most_common(_MOST_NOTES)]
    return notes + ["The rest are in each run's run.json."] * (len(said) > _MOST_NOTES)
