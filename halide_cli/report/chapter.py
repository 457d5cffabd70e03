"""What the report says about one comparison, section by section."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from halide_cli.data.findings import counted
from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import POPULATIONS, PROTOCOLS, RECORD_FILE
from halide_cli.pages.bundle import Bundle, slug
from halide_cli.pages.document import Aside, Block, Chapter, Heading, Text
from halide_cli.pages.findings import counted_findings
from halide_cli.pages.grid import Cell, Grid, number
from halide_cli.pages.text import listed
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
from halide_cli.report.sweep_plot import sweep_plot
from halide_cli.report.sweeps import swept_keys
from halide_cli.report.table import ScoreTable
from halide_cli.report.value_section import value_section
from halide_cli.report.verdict import chance, grounds, verdict

STUDENT_FOLDS = (
    "These folds split the students, and are not temporal: they say nothing of a later semester. "
    "Their training sets overlap, so a Friedman test over them is optimistic."
)


def chapter(
    analysis: Analysis, bundle: Bundle, folder: str, notices: Sequence[Text] = ()
) -> Chapter:
    """Also adds the chapter's files to `bundle`, its figures under the prefix `folder`."""
    comparison = analysis.comparison
    printed = list(_printed(analysis))
    blocks = [*_recommendation(analysis, bundle), *_scores(analysis, bundle)]
    if any(row.finished for row in comparison.rows):
        groups = list(by_groups(analysis, bundle))  # first, as it may refuse the column
        gains = list(value_section(analysis.fair_table.comparison, bundle, folder))
        blocks += gains
        blocks += _sweeps(analysis, bundle, folder)
        blocks += _ranks(analysis, bundle, folder)
        blocks += _intervals(analysis, bundle)
        blocks += failures(analysis, bundle, folder)
        blocks += groups
        printed += [*gains, *groups]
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
    advice = [analysis.recommendation.headline] if analysis.recommendation else []
    opening = [*advice, verdict(analysis), *_findings(comparison), *notices]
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


def _printed(analysis: Analysis) -> Iterator[Block]:
    """For the terminal. A sweep's many test scores are left to the page, if it can choose."""
    if advice := analysis.recommendation:
        yield advice.grid()
        yield from advice.commands(shared=False)
    yield (analysis.selection or analysis.table).grid(analysis.metrics)
    yield from map(Text, chance(analysis))
    if not analysis.comparison.temporal:
        yield Text(STUDENT_FOLDS)


def _recommendation(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    if advice := analysis.recommendation:
        yield Heading("Which setting to use")
        yield from advice.commands(shared=True)
        yield bundle.add_table("validation", advice.grid(), advice.frame())


def _scores(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    yield Heading("Scores")
    yield from (Text(sentence, "note") for sentence in chance(analysis))
    if selection := analysis.selection:
        yield Text(
            "These are the scores to report for a tuned method. Each fold takes the setting that "
            "was best on its own validation students, so no test student had a say."
        )
        yield bundle.add_table("selected", selection.grid(), selection.table.frame())
        choices = bundle.add_table("choices", selection.choice_grid(), selection.choice_frame())
        yield Aside("What each fold chose", [choices])
        yield Heading("Every setting's test scores", minor=True)
    yield bundle.add_table("table", analysis.table.grid(), analysis.table.frame())
    bundle.markdown["table"] += _findings(analysis.comparison)
    for protocol in PROTOCOLS:
        for students in POPULATIONS:
            table = ScoreTable(analysis.comparison, students, protocol)
            grid = bundle.add_table(f"tables/{protocol}_{students}", table.grid(), table.frame())
            bundle.add_frame("folds", table.fold_frame())
            if protocol == "causal" and students != analysis.settings.students:
                yield Aside(f"The same for {words.STUDENT_NAMES[students]}", [grid])
    if reasons := grounds(analysis):
        yield Aside("The leads and their tests", [Text("For each tested metric:", items=reasons)])


def _sweeps(analysis: Analysis, bundle: Bundle, folder: str) -> Iterator[Block]:
    if keys := swept_keys(analysis.comparison):
        yield Heading("Swept keys")
    for key in keys:
        sketch = sweep_plot(analysis.table, key, analysis.metrics)
        description = f"Scores against {short_key(key)}. {analysis.table.context}."
        yield Heading(short_key(key), minor=True)
        yield bundle.add_sketch(f"{folder}sweep_{slug(short_key(key))}", sketch, description)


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
    if analysis.ranks[0].table.comparison.has_rival_settings:
        yield Text("These ranks rest on test scores. Do not choose a setting by them.", "warning")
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
