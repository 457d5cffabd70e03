"""What `halide value` writes: its tables, and a page that says what the log supports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from halide_cli.data.findings import counted, listing
from halide_cli.data.log import Finding
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Aside, Block, Chapter, Heading, Links, Text, page
from halide_cli.pages.findings import findings_text
from halide_cli.pages.grid import GAP, Cell, Grid
from halide_cli.pages.output import PAGE, OutputFolder
from halide_cli.report.value_parts import (
    digits_for,
    estimate_texts,
    gains_figure,
    interval,
    signed,
    terms,
    values_grid,
)
from halide_cli.report.value_summary import summary
from halide_cli.spreadsheet import csv_text
from halide_cli.value import tables
from halide_cli.value.assessment import ESTIMATORS
from halide_cli.value.attrition import flow_table
from halide_cli.value.experiment import Experiment
from halide_cli.value.subgroups import Subgroups
from halide_cli.value.valuation import Valuation

MOST_PAIRS = 15  # on the page; the file has them all

_ESTIMATOR_NAMES = ("Nested mean model", "Doubly robust", "Fitted Q", "Importance sampling")
_LIMITS = (
    "The gains hold for students and material like those of this log, and for this outcome.",
    "A small fault in the design can pass unseen, and so can a class that no column shows.",
    "Over several steps, few students follow a policy all the way. Each single decision's effect "
    "is measured, and a model says how they add up; the intervals allow for its error, but cannot "
    "foresee what a long run of one action would do if the log has none.",
)
_BASES = {
    "logged": "were logged",
    "randomised": "were fixed, and are taken from the actions' shares",
    "estimated": "were not logged, so they are estimated",
    "partly estimated": "were logged in part",
}


def write_page(folder: Path, command: str, bundle: Bundle, texts: Mapping[str, str]) -> Path:
    """Write the finished figures and texts, and return the page."""
    files = bundle.figures | {name: text.encode() for name, text in texts.items()}
    OutputFolder(folder, command, own_names={*files, "gains.pdf", "gains.png"}).publish(files)
    return folder / PAGE


@dataclass(frozen=True, eq=False)
class ValuePage:
    valuation: Valuation
    findings: Sequence[Finding] = ()
    subgroups: Subgroups | None = None

    @cached_property
    def values(self) -> pd.DataFrame:
        return tables.values_table(self.valuation.assessment, self._experiment.basis)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return tables.differences_table(self.valuation.assessment)

    @cached_property
    def files(self) -> dict[str, pd.DataFrame]:
        files = {
            tables.VALUES_FILE: self.values,
            tables.DIFFERENCES_FILE: self.differences,
            tables.ESTIMATORS_FILE: tables.estimators_table(self.valuation.assessment),
            tables.FLOW_FILE: flow_table(self._experiment.study, self._experiment.actions),
        }
        if self.subgroups:
            basis = self._experiment.basis
            files[tables.SUBGROUPS_FILE] = tables.subgroups_table(self.subgroups, basis)
            files[tables.SUBGROUP_TESTS_FILE] = self.subgroups.tests
        return files

    @cached_property
    def digits(self) -> int:
        return digits_for(self._spread)

    def write(self, folder: Path) -> Path:
        bundle = Bundle()
        blocks = list(self._blocks(bundle))
        title = f"Learning gain in {self._experiment.dataset.name}"
        where = "see what halide value and halide check print"
        opening = [self.summary(), *findings_text(self.findings, where)]
        chapter = Chapter(title, self.lead, self._simulated, blocks, opening)
        texts = {name: csv_text(table) for name, table in self.files.items()}
        return write_page(folder, "value", bundle, {PAGE: page([], [chapter]), **texts})

    @property
    def lead(self) -> str:
        experiment, study = self._experiment, self._experiment.study
        students = counted(study.n_students, "simulated student" if self._simulated else "student")
        if experiment.dataset.log.groups is not None:
            students += f" in {counted(study.n_clusters, 'cluster')}"
        made = f"made {counted(study.n_rows, 'decision')}"
        if experiment.settings.draw == "student":
            made = "had one draw each"
        return (
            f"{students} {made}. Their mean {self.valuation.unit} was "
            f"{self.valuation.assessment.mean:.{self.digits}f}, with a standard deviation of "
            f"{self._spread:.{self.digits}f}. The propensities (the chances of the "
            f"draws) {_BASES[experiment.basis]}."
        )

    @property
    def terms(self) -> str:
        return terms(self.valuation.unit)

    def summary(self) -> Text:
        return summary(self.valuation, self.values, self.differences, self.subgroups, self.digits)

    def grid(self) -> Grid:
        caption = (
            f"Value: the mean {self.valuation.unit} if all students followed the policy. Gain: "
            "that less the log's mean. Each interval stands alone, but the verdicts allow for the "
            "number of policies, so an interval can miss 0 without one. Effective students: how "
            "many, all following the policy, would give as exact an estimate."
        )
        return replace(values_grid(self.values, caption, self.digits), files=[tables.VALUES_FILE])

    def flow_grid(self) -> Grid | None:
        """None where nobody left."""
        flow = self.files[tables.FLOW_FILE]
        if not flow["left"].any():
            return None
        several = flow["decision"].nunique() > 1
        groups = [
            [
                [
                    Cell(f"{row['action']}, {moment}" if several else row["action"]),
                    *(Cell(f"{row[count]:,}") for count in ("drawn", "graded", "left")),
                    Cell(f"{row['left'] / row['drawn']:.1%}" if row["drawn"] else GAP),
                ]
                for row in part.to_dict("records")
            ]
            for moment, part in flow.groupby("decision")
        ]
        caption = f"Students from drawn to graded, by their {'first and last ' * several}action."
        header = ["Action", "Drawn", "Graded", "Left", "Share who left"]
        return Grid(caption, header, groups, files=[tables.FLOW_FILE])

    def subgroups_grid(self) -> Grid | None:
        if not self.subgroups:
            return None
        table = self.files[tables.SUBGROUPS_FILE]
        groups = [
            [
                [Cell(row[0].text if place == 0 else ""), Cell(group), *row[1:]]
                for place, (group, row) in enumerate(
                    zip(part["group"], grid.groups[0], strict=True)
                )
            ]
            for _, part in table.groupby("policy", sort=False)
            if (grid := values_grid(part, "", self.digits))
        ]
        caption = (
            "Each group's gain over its own logged behaviour. The verdicts allow for all groups "
            "and policies. A verdict in only one group does not show that the groups differ."
        )
        header = ["Policy", self.subgroups.column, *grid.header[1:]]
        files = [tables.SUBGROUPS_FILE, tables.SUBGROUP_TESTS_FILE]
        return Grid(caption, header, groups, n_text=3, files=files)

    @property
    def _experiment(self) -> Experiment:
        return self.valuation.experiment

    @property
    def _simulated(self) -> bool:
        return self._experiment.dataset.simulated

    @property
    def _spread(self) -> float:
        return float(np.nanstd(self._experiment.study.outcomes))

    def _blocks(self, bundle: Bundle) -> Iterator[Block]:
        yield Text(self.terms, "note")
        yield Heading("Associations" if self._experiment.observational else "Gains")
        valued = self.values["gain"].notna().any()
        if valued:
            figure = gains_figure(self.values, self.valuation.unit, simulated=self._simulated)
            yield bundle.add_sketch("gains", figure, "Each policy's gain, with its 95% interval")
        yield self.grid()
        if len(self.differences):
            yield from (Heading("Differences"), self._pairs())
        if valued and (by_group := self.subgroups_grid()):
            yield from (Heading("Whom it helps"), by_group)
        if flow := self.flow_grid():
            yield from (Heading("Students who left"), flow, *self._bounds())
        if valued and self._experiment.observational:
            yield from (Heading("Confounders"), *self._confounding())
        if self.values["students_needed"].notna().any():
            yield from (Heading("What would settle it"), *self._plans())
        yield from (Heading("Limits"), Text("What these estimates cannot show:", items=_LIMITS))
        if valued:
            yield Aside("All four estimators", [self._estimators()])
        yield Links("Tables:", list(self.files))

    def _pairs(self) -> Grid:
        shown = self.differences.nlargest(MOST_PAIRS, "difference")
        rows = [
            [
                Cell(pair["policy"]),
                Cell(pair["other"]),
                Cell(pair["verdict"], bold=pair["verdict"] != "unclear"),
                *map(Cell, estimate_texts(pair["difference"], pair, self.digits)),
            ]
            for pair in shown.to_dict("records")
        ]
        caption = "One policy's value less another's. The verdicts allow for the number of pairs."
        if len(shown) < len(self.differences):
            caption += f" These are the {len(shown)} widest of {len(self.differences):,}."
        header = ["Policy", "Against", "Verdict", "Difference", "95% interval"]
        return Grid(caption, header, [rows], n_text=3, files=[tables.DIFFERENCES_FILE])

    def _bounds(self) -> Iterator[Block]:
        bounded = self.values.dropna(subset="lower_bound")
        if not self.valuation.assessment.bounded or bounded.empty:
            return
        rows = [
            [
                Cell(row["policy"]),
                Cell(signed(row["gain"], self.digits)),
                Cell(interval(row["lower_bound"], row["upper_bound"], self.digits)),
            ]
            for row in bounded.to_dict("records")
        ]
        caption = (
            "One side keeps students whom the other loses, and they may be its best or its worst. "
            "Between those cases lies the gain of the students who would stay under both (Lee's "
            "bounds). The 95% intervals reach out from these bounds."
        )
        yield Grid(caption, ["Policy", "Weighted gain", "Bounds"], [rows])

    def _confounding(self) -> Iterator[Block]:
        yield Text(
            "Where students or teachers choose, an unmeasured cause (a confounder) such as "
            "motivation can drive both the choices and the outcome. More students do not cure "
            "that, and the intervals do not include it. A confounder's strength is the share that "
            "it explains of both, beyond the features."
        )
        if strongest := self.valuation.assessment.benchmark:
            choices, outcome = (
                listing(map(repr, names), most=3)
                for names in (strongest.for_choices, strongest.for_outcome)
            )
            yield Text(
                f"For comparison, {strongest.choice_share:.1%} of the choices is explained by "
                f"{choices}, and {strongest.outcome_share:.1%} of the outcome by {outcome}, beyond "
                "the other features. A confounder that did as much could have a strength of "
                f"{strongest.strength:.1%}. Nothing in the log rules out a stronger one."
            )
        rows = [
            [
                Cell(row["policy"]),
                Cell(signed(row["gain"], self.digits)),
                Cell(f"{row['hidden_strength']:.1%}"),
            ]
            for row in self.values.dropna(subset="hidden_strength").to_dict("records")
        ]
        caption = "The weakest confounder that would erase each gain."
        yield Grid(caption, ["Policy", "Gain", "Strength that erases it"], [rows])

    def _plans(self) -> Iterator[Block]:
        yield Text(
            "Two arms: toss a coin for each student, or each cluster, between the policy and what "
            "was done in this log, and keep to it throughout. Random actions: draw every action "
            "with equal chances, as a uniform arm does. Log the draws and propensities. The "
            "manual's page on a classroom trial has the commands."
        )
        clustered = self.values["clusters_needed"].notna().any()
        rows = [
            [
                Cell(row["policy"]),
                Cell(row["design_needed"]),
                Cell(f"{row['gain_sought']:.{self.digits}f}"),
                Cell(f"{row['students_needed']:,}"),
                *([Cell(f"{row['clusters_needed']:,}")] if clustered else []),
            ]
            for row in self.values.dropna(subset="students_needed").to_dict("records")
        ]
        caption = (
            "The cheaper design, and about how many students in all would give a verdict 8 times "
            "in 10. The gain sought is the estimated one, or a tenth of a standard deviation if "
            "that is more. Half the gain needs four times the students, and an unclear estimate "
            "often overstates it."
        )
        header = [
            "Policy",
            "Design",
            "Gain sought",
            "Students",
            *(["Clusters"] if clustered else []),
        ]
        yield Grid(caption, header, [rows], n_text=2)

    def _estimators(self) -> Grid:
        rows = []
        for name, value in self.valuation.assessment.policies.items():
            cells = {
                estimator: Cell(
                    signed(estimate.gain, self.digits),
                    spread=f"{np.ptp(estimate.interval) / 2:,.{self.digits}f}",
                )
                for estimator, estimate in value.estimates.items()
            }
            if cells:
                rows.append([Cell(name), *(cells.get(each, Cell(GAP)) for each in ESTIMATORS)])
        caption = (
            "Each estimator's gain and half its interval. The first is the headline. The doubly "
            "robust one and importance sampling are withheld unless enough students followed the "
            "policy all the way. Fitted Q trusts the features to hold all that matters, and its "
            "interval is too narrow where they do not."
        )
        return Grid(caption, ["Policy", *_ESTIMATOR_NAMES], [rows], files=[tables.ESTIMATORS_FILE])
