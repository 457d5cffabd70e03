"""What the report says about one comparison, section by section."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import POPULATIONS, PROTOCOLS, RECORD_FILE
from halide_cli.pages.bundle import Bundle, slug
from halide_cli.pages.document import Aside, Block, Chapter, Heading, Text
from halide_cli.pages.findings import counted_findings
from halide_cli.pages.grid import Cell, Grid, number
from halide_cli.pages.text import counted, listed
from halide_cli.report import words
from halide_cli.report.analysis import Analysis
from halide_cli.report.diagram import difference_diagram
from halide_cli.report.differences import has_predictions
from halide_cli.report.failures import failures
from halide_cli.report.grid import row_grid
from halide_cli.report.groups import by_groups
from halide_cli.report.provenance import provenance
from halide_cli.report.results import Comparison
from halide_cli.report.rows import short_key
from halide_cli.report.stability import stability
from halide_cli.report.sweeps import sweep_plot, swept_keys
from halide_cli.report.table import ScoreTable
from halide_cli.report.value_section import value_section
from halide_cli.report.verdict import STUDENT_FOLDS, verdict

NO_CHOICE_ON_TEST = (
    "Every setting is shown with its test scores. Picking the best of them would be choosing on "
    "the test students, and would flatter it."
)


def chapter(
    analysis: Analysis, bundle: Bundle, folder: str, notices: Sequence[Text] = ()
) -> Chapter:
    """Also adds the chapter's files to `bundle`, its figures under the prefix `folder`."""
    comparison = analysis.comparison
    blocks, printed = list(_scores(analysis, bundle)), []
    if any(row.finished for row in comparison.rows):
        groups = list(by_groups(analysis, bundle))  # first, as it may refuse the column
        blocks += _selection(analysis, bundle)
        gains = list(value_section(analysis.fair_table.comparison, bundle, folder))
        blocks += gains
        blocks += _sweeps(analysis, bundle, folder)
        blocks += _ranks(analysis, bundle, folder)
        blocks += _intervals(analysis, bundle)
        blocks += failures(analysis, bundle, folder)
        blocks += groups
        printed = [*gains, *groups]
        blocks += stability(analysis, bundle)
        blocks += _protocols(analysis)
        blocks += provenance(comparison)
    subject = listed(each.name for each in comparison.experiments) or "Results"
    n_runs = sum(len(row.finished) for row in comparison.rows)
    lead = (
        f"{counted(len(comparison.rows), 'configuration')} from {counted(n_runs, 'run')}, tested "
        f"on {listed(comparison.semesters)}. Each model is trained on "
        f"{'earlier semesters' if comparison.temporal else 'the other students'}, and predicts a "
        "student's choice from what came before it."
    )
    opening = [verdict(analysis), *_findings(comparison), *notices]
    title = f"{subject} on {comparison.title}"
    return Chapter(title, lead, comparison.dataset.simulated, blocks, opening, printed)


def _findings(comparison: Comparison) -> list[Text]:
    records = [run.record for row in comparison.rows for run in row.finished]
    return counted_findings(
        max((record.notes for record in records), default=0),
        len({warning for record in records for warning in record.warnings}),
        (summary for record in records for summary in record.summaries),
        f"run halide check, or read the warnings in a run's {RECORD_FILE}",
    )


def _scores(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    yield Heading("Scores")
    if analysis.has_rival_settings:
        remedy = "The next section chooses on validation scores."
        if analysis.selection is None:
            remedy = "Repeat the runs with validation=true, and the report chooses without them."
        yield Text(f"{NO_CHOICE_ON_TEST} {remedy}", "note")
    yield bundle.add_table("table", analysis.table.grid(), analysis.table.frame())
    bundle.markdown["table"] += _findings(analysis.comparison)
    for protocol in PROTOCOLS:
        for students in POPULATIONS:
            table = ScoreTable(analysis.comparison, students, protocol)
            grid = bundle.add_table(f"tables/{protocol}_{students}", table.grid(), table.frame())
            bundle.add_frame("folds", table.fold_frame())
            if protocol == "causal" and students != analysis.settings.students:
                yield Aside(f"The same for {words.STUDENT_NAMES[students]}", [grid])


def _selection(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    if (selection := analysis.selection) is None:
        return
    yield Heading("Chosen on validation")
    yield Text(
        "For each fold, the setting with the best validation score is chosen, and its test score "
        "is shown. Validation uses that fold's training students alone, so these are the scores "
        "to report for a tuned method."
    )
    yield bundle.add_table("selected", selection.grid(), selection.table.frame())
    yield bundle.add_table("choices", selection.choice_grid(), selection.choice_frame())


def _sweeps(analysis: Analysis, bundle: Bundle, folder: str) -> Iterator[Block]:
    if keys := swept_keys(analysis.comparison):
        yield Heading("Swept keys")
    for key in keys:
        figure = sweep_plot(analysis.table, key, analysis.metrics)
        description = f"Scores against {short_key(key)}. {analysis.table.context}."
        yield Heading(short_key(key), minor=True)
        yield bundle.add_figure(f"{folder}sweep_{slug(short_key(key))}", figure, description)


def _ranks(analysis: Analysis, bundle: Bundle, folder: str) -> Iterator[Block]:
    if not analysis.ranks:
        return
    yield Heading("Ranks and wins")
    yield Text(
        "These are the papers' diagrams. Each fold is one block of the test; seeds are not. "
        "Conover's test often parts methods that are equal, so the verdict does not rest on it. A "
        "dotted line marks the pairs that the verdict's corrected t-test does not part."
    )
    if not analysis.comparison.temporal:
        yield Text(STUDENT_FOLDS, "warning")
    for each in analysis.ranks:
        figure = difference_diagram(each)
        description = f"Critical difference diagram for {words.METRIC_NAMES[each.metric]}"
        yield Heading(words.METRIC_NAMES[each.metric], minor=True)
        yield Text(each.summary)
        yield bundle.add_sketch(f"{folder}cd_{each.metric}", figure, description)
        yield each.grid()
        bundle.add_frame("ranks", each.rank_frame())
        bundle.add_frame("pairwise", each.pair_frame())


def _intervals(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    comparison, settings = analysis.comparison, analysis.settings
    if settings.resamples == 0:
        return
    yield Heading("Bootstrap intervals")
    if bare := [row.name for row in comparison.rows if row.finished and not has_predictions(row)]:
        yield Text(f"Without predictions.csv there are no intervals for {listed(bare)}.", "warning")
    if not (resampled := analysis.bootstrap).sizes:
        yield Text(f"There are no predictions for {words.STUDENT_NAMES[settings.students]}.")
        return
    sizes = listed(f"{size:,} in {semester}" for semester, size in resampled.sizes.items())
    yield Text(
        f"The {words.STUDENT_NAMES[settings.students]} ({sizes}) are drawn {settings.resamples:,} "
        "times with replacement, within each fold and alike for every row, and by whole clusters "
        "where the data set names them. An interval shows "
        "what other students might change. It does not cover other semesters or other seeds, and "
        "is not corrected for the number of comparisons."
    )
    bundle.add_frame("intervals", resampled.interval_frame(comparison))
    bundle.add_frame("differences", resampled.difference_frame(comparison))
    own = replace(resampled.interval_grid(comparison), files=["intervals.csv"])
    if sum(map(has_predictions, comparison.rows)) < 2:
        yield own
        return
    grid = resampled.difference_grid(comparison, analysis.reference(comparison))
    yield replace(grid, files=["differences.csv"])
    yield Aside("Each row's own interval", [own])
    if analysis.selection and sum(map(has_predictions, analysis.selection.comparison.rows)) > 1:
        chosen = analysis.selection.comparison
        yield Heading("With settings chosen on validation", minor=True)
        grid = resampled.difference_grid(chosen, analysis.reference(chosen))
        yield replace(grid, files=["selected_differences.csv"])
        bundle.add_frame("selected_differences", resampled.difference_frame(chosen))


def _protocols(analysis: Analysis) -> Iterator[Block]:
    causal = analysis.table
    fitted = ScoreTable(causal.comparison, causal.students, "retrospective")
    yield Heading("Prediction beside fit")
    yield Text(
        "The retrospective protocol picks a segment's policy from the very actions that are then "
        "scored. It measures fit, not prediction: it can look good even on random actions. For "
        "flat methods the two are equal."
    )
    yield _side_by_side(causal, fitted, analysis.metrics)
    files = [f"tables/retrospective_{causal.students}.{kind}" for kind in ("csv", "tex", "md")]
    grid = replace(fitted.grid(), files=files)
    yield Aside("All retrospective scores (fit, not prediction)", [grid])


def _side_by_side(causal: ScoreTable, fitted: ScoreTable, metrics: list[str]) -> Grid:
    columns = [METRICS.index(metric) for metric in metrics]
    means = np.stack([causal.means[:, columns], fitted.means[:, columns]], axis=2)
    caption = (
        "Causal prediction, and in brackets retrospective fit, which is not prediction; "
        f"{words.STUDENT_NAMES[causal.students]}; {causal.comparison.title}. Mean over folds."
    )
    header = [f"{words.COLUMN_NAMES[m]}: causal (fit)" for m in metrics]
    return row_grid(
        causal.comparison,
        caption,
        header,
        lambda row: [Cell(number(own), aside=f"({number(fit)})") for own, fit in means[row]],
    )
