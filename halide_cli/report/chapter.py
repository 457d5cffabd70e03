"""What the report says about one comparison, section by section."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import POPULATIONS, PROTOCOLS
from halide_cli.report import words
from halide_cli.report.bundle import Bundle, slug
from halide_cli.report.diagram import difference_diagram
from halide_cli.report.differences import Bootstrap, bootstrap, has_predictions
from halide_cli.report.document import Aside, Block, Chapter, Heading, Text
from halide_cli.report.grid import Cell, Grid, number
from halide_cli.report.provenance import provenance
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row, short_key
from halide_cli.report.selection import Selection, families, select
from halide_cli.report.settings import ReportSettings
from halide_cli.report.standings import Standings, standings
from halide_cli.report.sweeps import sweep_plot, swept_keys
from halide_cli.report.table import ScoreTable, row_grid
from halide_cli.report.text import counted, listed

NO_CHOICE_ON_TEST = (
    "Every setting is shown with its test scores. Picking the best of them would be choosing on "
    "the test semesters, and would flatter it."
)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The numbers of one comparison, each worked out once."""

    comparison: Comparison
    settings: ReportSettings

    @cached_property
    def table(self) -> ScoreTable:
        return ScoreTable(self.comparison, self.settings.students)

    @cached_property
    def diagram_metrics(self) -> list[str]:
        planned = [metric for each in self.comparison.experiments for metric in each.diagrams]
        return list(dict.fromkeys(self.settings.metrics or planned or self.settings.usual_metrics))

    @cached_property
    def metrics(self) -> list[str]:
        """Those with intervals and plots."""
        usual = () if self.settings.metrics else self.settings.usual_metrics
        return [metric for metric in METRICS if metric in (*self.diagram_metrics, *usual)]

    @cached_property
    def standings(self) -> list[Standings]:
        found = (standings(self.table, m, self.settings.level) for m in self.diagram_metrics)
        return [each for each in found if each and len(each.names) > 1]

    @cached_property
    def selection(self) -> Selection | None:
        return select(self.comparison, self.settings.select_by, self.settings.students)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return bootstrap(self.comparison, self.metrics, self.settings)

    @property
    def has_rival_settings(self) -> bool:
        return any(len(rows) > 1 for rows in families(self.comparison))

    def reference(self, comparison: Comparison) -> Row:
        """By position unless one is named: the best row on test would flatter every difference."""
        rows = [row for row in comparison.rows if has_predictions(row)]
        if self.settings.reference and self.comparison.matches(self.settings.reference):
            named = self.comparison.row(self.settings.reference)
            kin = [row for row in rows if (row.method, row.data) == (named.method, named.data)]
            if kin:
                return named if named in kin else kin[0]
        return rows[-1 if comparison.experiments else 0]


def chapter(analysis: Analysis, bundle: Bundle, folder: str) -> Chapter:
    """Also adds the chapter's files to `bundle`, its figures under the prefix `folder`."""
    comparison = analysis.comparison
    blocks = list(_scores(analysis, bundle))
    if any(row.finished for row in comparison.rows):
        blocks += _selection(analysis, bundle)
        blocks += _sweeps(analysis, bundle, folder)
        blocks += _ranks(analysis, bundle, folder)
        blocks += _intervals(analysis, bundle)
        blocks += _protocols(analysis)
        blocks += provenance(comparison)
    subject = listed(each.name for each in comparison.experiments) or "Results"
    n_runs = sum(len(row.finished) for row in comparison.rows)
    lead = (
        f"{counted(len(comparison.rows), 'configuration')} from {counted(n_runs, 'run')}, tested "
        f"on {listed(comparison.semesters)}. Each model is trained on earlier semesters, and "
        "predicts a student's choice from what came before it."
    )
    return Chapter(f"{subject} on {comparison.title}", lead, comparison.dataset.simulated, blocks)


def _scores(analysis: Analysis, bundle: Bundle) -> Iterator[Block]:
    yield Heading("Scores")
    if analysis.has_rival_settings:
        remedy = "The next section chooses on validation scores."
        if analysis.selection is None:
            remedy = "Repeat the runs with validation=true, and the report chooses without them."
        yield Text(f"{NO_CHOICE_ON_TEST} {remedy}", "note")
    yield bundle.add_table("table", analysis.table.grid(), analysis.table.frame())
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
        "is shown. Validation uses that fold's training semesters alone, so these are the scores "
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
    if not analysis.standings:
        return
    yield Heading("Ranks and wins")
    yield Text(
        "Each fold is one block of the test; seeds are not. With few folds and a stable ranking, "
        "Conover's test can separate methods that are equal, so read it beside the wins and the "
        "bootstrap intervals."
    )
    for each in analysis.standings:
        figure = difference_diagram(each)
        description = f"Critical difference diagram for {words.METRIC_NAMES[each.metric]}"
        yield Heading(words.METRIC_NAMES[each.metric], minor=True)
        yield Text(each.verdict)
        yield bundle.add_figure(f"{folder}cd_{each.metric}", figure, description)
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
        "times with replacement, within each semester and alike for every row. An interval shows "
        "what other students might change. It does not cover other semesters or other seeds, and "
        "is not corrected for the number of comparisons."
    )
    bundle.add_frame("intervals", resampled.interval_frame(comparison))
    bundle.add_frame("differences", resampled.difference_frame(comparison))
    own = resampled.interval_grid(comparison)
    if sum(map(has_predictions, comparison.rows)) < 2:
        yield own
        return
    yield resampled.difference_grid(comparison, analysis.reference(comparison))
    yield Aside("Each row's own interval", [own])
    if analysis.selection and sum(map(has_predictions, analysis.selection.comparison.rows)) > 1:
        chosen = analysis.selection.comparison
        yield Heading("With settings chosen on validation", minor=True)
        yield resampled.difference_grid(chosen, analysis.reference(chosen))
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
    yield Aside("All retrospective scores (fit, not prediction)", [fitted.grid()])


def _side_by_side(causal: ScoreTable, fitted: ScoreTable, metrics: list[str]) -> Grid:
    columns = [METRICS.index(metric) for metric in metrics]
    means = np.stack([causal.means[:, columns], fitted.means[:, columns]], axis=2)
    caption = (
        "Causal prediction beside retrospective fit, which is not prediction; "
        f"{words.STUDENT_NAMES[causal.students]}; {causal.comparison.title}. Mean over folds."
    )
    header = [f"{words.COLUMN_NAMES[m]}: {kind}" for m in metrics for kind in ("causal", "fit")]
    return row_grid(
        causal.comparison, caption, header, lambda row: [Cell(number(x)) for x in means[row].flat]
    )
