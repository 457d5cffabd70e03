"""The numbers of one comparison, each worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from halide_cli.evaluation.metrics import METRICS
from halide_cli.report.differences import Bootstrap, bootstrap, has_predictions
from halide_cli.report.ranks import FoldRanks, fold_ranks
from halide_cli.report.recommendation import Recommendation, recommend
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row
from halide_cli.report.settings import ReportSettings
from halide_cli.report.table import ScoreTable
from halide_cli.report.tallies import Tallies, tally_runs
from halide_cli.report.tuning import Selection, select


@dataclass(frozen=True, eq=False)
class Analysis:
    comparison: Comparison
    settings: ReportSettings

    @cached_property
    def table(self) -> ScoreTable:
        return ScoreTable(self.comparison, self.settings.students)

    @cached_property
    def fair_table(self) -> ScoreTable:
        """The table to draw conclusions from: with settings chosen on validation, if any are."""
        return self.selection.table if self.selection else self.table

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
    def ranks(self) -> list[FoldRanks]:
        """One for each diagram. A sweep over one method has only its settings to show."""
        tables = (
            self._ranks(table, self.diagram_metrics) for table in (self.fair_table, self.table)
        )
        return next(filter(None, tables), [])

    @cached_property
    def verdict_ranks(self) -> list[FoldRanks]:
        """Of the fair table, if it has two rows. A high F1 can be chance, so log loss is there."""
        if self.fair_table.comparison.has_rival_settings:
            return []
        return self._ranks(
            self.fair_table, list(dict.fromkeys([*self.diagram_metrics, "log_loss"]))
        )

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return recommend(self.comparison, self.settings) if self.selection else None

    @cached_property
    def selection(self) -> Selection | None:
        return select(self.comparison, self.settings.select_by, self.settings.students)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return bootstrap(self.comparison, self.metrics, self.settings)

    @cached_property
    def tallies(self) -> Tallies:
        return tally_runs(self.comparison, self.settings.students)

    def reference(self, comparison: Comparison) -> Row:
        """By position unless one is named: the best row on test would flatter every difference."""
        rows = [row for row in comparison.rows if has_predictions(row)]
        if self.settings.reference and self.comparison.matches(self.settings.reference):
            named = self.comparison.row(self.settings.reference)
            kin = [row for row in rows if row.kind == named.kind]
            if kin:
                return named if named in kin else kin[0]
        return rows[-1 if comparison.experiments else 0]

    def _ranks(self, table: ScoreTable, metrics: Sequence[str]) -> list[FoldRanks]:
        found = (fold_ranks(table, metric, self.settings.level) for metric in metrics)
        return [each for each in found if each and len(each.names) > 1]
