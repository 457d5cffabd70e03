"""What `halide value` writes: its tables, and a page that says what the log supports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from halide_cli.data.findings import listing
from halide_cli.data.log import Finding
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Aside, Block, Chapter, Heading, Links, Text, page
from halide_cli.pages.findings import findings_text
from halide_cli.pages.grid import GAP, Cell, Grid
from halide_cli.pages.output import PAGE, OutputFolder
from halide_cli.pages.text import counted
from halide_cli.report.value_parts import (
    digits_for,
    gains_figure,
    interval,
    shown_gains,
    signed,
    values_grid,
)
from halide_cli.spreadsheet import csv_text
from halide_cli.value import tables
from halide_cli.value.assessment import ESTIMATORS
from halide_cli.value.valuation import Valuation

MOST_PAIRS = 15  # on the page; the file has them all

_ESTIMATOR_NAMES = ("Nested mean model", "Doubly robust", "Fitted Q", "Importance sampling")
_LIMITS = (
    "The gains hold for students and material like those of this log, and for this outcome.",
    "Students who have no outcome are left out. If an action makes students leave, that is unseen.",
    "Every feature must be known before its row's action. One that records what came of the "
    "action hides the action's effect.",
    "Over several steps, few students follow a policy all the way. Each single decision's effect "
    "is measured, and a model says how they add up; the intervals allow for its error, but cannot "
    "foresee what a long run of one action would do if the log has none.",
)


def write_page(folder: Path, command: str, bundle: Bundle, texts: Mapping[str, str]) -> Path:
    """Write the finished figures and texts, and return the page."""
    files = bundle.figures | {name: text.encode() for name, text in texts.items()}
    OutputFolder(folder, command, own_names={*files, "gains.pdf", "gains.png"}).publish(files)
    return folder / PAGE


@dataclass(frozen=True, eq=False)
class ValuePage:
    valuation: Valuation
    findings: Sequence[Finding] = ()

    @cached_property
    def values(self) -> pd.DataFrame:
        return tables.values_table(self.valuation.assessment)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return tables.differences_table(self.valuation.assessment)

    @cached_property
    def digits(self) -> int:
        return digits_for(self.valuation.assessment.study.outcomes.std())

    def write(self, folder: Path) -> Path:
        bundle = Bundle()
        blocks = list(self._blocks(bundle))
        title = f"Learning gain in {self.valuation.dataset}"
        where = "see what halide value and halide check print"
        opening = [self.summary(), *findings_text(self.findings, where)]
        chapter = Chapter(title, self.lead, self._simulated, blocks, opening)
        texts = {
            PAGE: page([], [chapter]),
            tables.ESTIMATORS_FILE: csv_text(tables.estimators_table(self.valuation.assessment)),
            tables.DIFFERENCES_FILE: csv_text(self.differences),
            tables.VALUES_FILE: csv_text(self.values),
        }
        return write_page(folder, "value", bundle, texts)

    @property
    def lead(self) -> str:
        study, share = self.valuation.assessment.study, self.valuation.assessment.estimated_share
        chances = {0.0: "were logged", 1.0: "were not logged, so they are estimated"}.get(
            share, f"were logged in part, and {share:.1%} of them are estimated"
        )
        students = counted(study.n_students, "simulated student" if self._simulated else "student")
        return (
            f"{students} made {counted(study.n_rows, 'decision')}. Their mean "
            f"{self.valuation.unit} was {study.outcomes.mean():.{self.digits}f}, with a standard "
            f"deviation of {study.outcomes.std():.{self.digits}f}. The actions' chances {chances}."
        )

    def summary(self) -> Text:
        """What the log supports, and then what it leaves open."""
        values = self.values
        found = shown_gains(values)
        ranked = self.differences[self.differences["verdict"] == "better"]
        if found:
            opening = found
        elif len(ranked):
            opening = "No policy is shown to differ from the logged behaviour."
        else:
            opening = "This log cannot rank the policies, nor tell any from the logged behaviour."
        items = []
        if len(self.differences):
            pair = (ranked if len(ranked) else self.differences).nlargest(1, "difference").iloc[0]
            items.append(
                f"The widest {'clear ' * bool(len(ranked))}difference is {pair['policy']} less "
                f"{pair['other']}: {signed(pair['difference'], self.digits)} "
                f"({interval(pair['low'], pair['high'], self.digits)})."
            )
        unchecked = self._estimated and self.valuation.assessment.benchmark is None
        if unchecked and values["gain"].notna().any():
            items.append("With estimated chances, a verdict needs features to check them against.")
        elif self._estimated and values["gain"].notna().any():
            survived = "The verdicts survive" if found else "No gain is shown to survive"
            items.append(f"{survived} a hidden cause as strong as the strongest features.")
        for reason, names in values[values["reason"] != ""].groupby("reason")["policy"]:
            items.append(f"No estimate for {listing(names)}: {reason}.")
        if (needed := values.dropna(subset="students_needed")).size:
            promising = needed.sort_values(
                ["gain", "students_needed"], ascending=[False, True]
            ).iloc[0]
            items.append(
                f"About {promising['students_needed']:,} students with random actions would "
                f"settle whether {promising['policy']} changes {self.valuation.unit} by "
                f"{promising['gain_sought']:.{self.digits}f}."
            )
        return Text(opening, "verdict", items)

    def grid(self) -> Grid:
        caption = (
            f"Value: the mean {self.valuation.unit} if all students followed the policy. Gain: "
            "that less the log's mean. Each interval stands alone, but the verdicts allow for the "
            f"number of policies{' and for a hidden cause' * self._estimated}, so an interval can "
            "miss 0 without one. Effective students: how many, all following the policy, would "
            "give as exact an estimate. The policy uniform draws evenly from the log's actions."
        )
        return replace(values_grid(self.values, caption, self.digits), files=[tables.VALUES_FILE])

    @property
    def _simulated(self) -> bool:
        return self.valuation.simulated

    @property
    def _estimated(self) -> bool:
        return self.valuation.assessment.estimated_share > 0

    def _blocks(self, bundle: Bundle) -> Iterator[Block]:
        yield Heading("Gains")
        valued = self.values["gain"].notna().any()
        if valued:
            figure = gains_figure(self.values, self.valuation.unit, simulated=self._simulated)
            yield bundle.add_sketch("gains", figure, "Each policy's gain, with its 95% interval")
        yield self.grid()
        if len(self.differences):
            yield from (Heading("Differences"), self._pairs())
        if valued:
            yield from (Heading("Hidden causes"), *self._hidden_causes())
        if self.values["students_needed"].notna().any():
            yield from (Heading("What would settle it"), *self._plans())
        yield from (Heading("Limits"), Text("What these estimates cannot show:", items=_LIMITS))
        if valued:
            yield Aside("All four estimators", [self._estimators()])
        yield Links(
            "Tables:", [tables.VALUES_FILE, tables.DIFFERENCES_FILE, tables.ESTIMATORS_FILE]
        )

    def _pairs(self) -> Grid:
        shown = self.differences.nlargest(MOST_PAIRS, "difference")
        rows = [
            [
                Cell(pair["policy"]),
                Cell(pair["other"]),
                Cell(pair["verdict"], bold=pair["verdict"] != "unclear"),
                Cell(signed(pair["difference"], self.digits)),
                Cell(interval(pair["low"], pair["high"], self.digits)),
            ]
            for pair in shown.to_dict("records")
        ]
        caption = "One policy's value less another's. The verdicts allow for the number of pairs."
        if len(shown) < len(self.differences):
            caption += f" These are the {len(shown)} widest of {len(self.differences):,}."
        header = ["Policy", "Against", "Verdict", "Difference", "95% interval"]
        return Grid(caption, header, [rows], n_text=3, files=[tables.DIFFERENCES_FILE])

    def _hidden_causes(self) -> Iterator[Block]:
        if not self._estimated:
            yield Text(
                "The chances were logged. If the actions were really drawn with them, no hidden "
                "cause, however strong, can erase a gain."
            )
            return
        yield Text(
            "Where students or teachers choose, something that the log lacks, such as motivation, "
            "can drive both the choices and the outcome. More students do not cure that, and the "
            "intervals do not include it. A cause's strength is the share that it explains of "
            "both, beyond the features."
        )
        if strongest := self.valuation.assessment.benchmark:
            yield Text(
                f"Beyond the other features, {strongest.for_choices!r} explains "
                f"{strongest.choice_share:.1%} of the choices, and {strongest.for_outcome!r} "
                f"{strongest.outcome_share:.1%} of the outcome. A cause that did both would have "
                f"a strength of {strongest.strength:.1%}. A verdict needs a gain that stays clear "
                "of 0 even then."
            )
        else:
            yield Text("The log has no feature to compare such a cause with, so no verdict holds.")
        rows = [
            [
                Cell(row["policy"]),
                Cell(signed(row["gain"], self.digits)),
                Cell(f"{row['hidden_strength']:.1%}"),
            ]
            for row in self.values.dropna(subset="hidden_strength").to_dict("records")
        ]
        caption = "The weakest hidden cause that would erase each gain."
        yield Grid(caption, ["Policy", "Gain", "Strength that erases it"], [rows])

    def _plans(self) -> Iterator[Block]:
        yield Text(
            "Let the tutor draw every action at random, with equal chances, and log them. "
            "The command halide serve does both, with --explore 1."
        )
        rows = [
            [
                Cell(row["policy"]),
                Cell(f"{row['gain_sought']:.{self.digits}f}"),
                Cell(f"{row['students_needed']:,}"),
            ]
            for row in self.values.dropna(subset="students_needed").to_dict("records")
        ]
        caption = (
            "About how many such students would give a verdict 8 times in 10. The gain sought is "
            "the estimated one, or a tenth of a standard deviation if that is more. Half the gain "
            "needs four times the students, and an unclear estimate often overstates it."
        )
        yield Grid(caption, ["Policy", "Gain sought", "Randomised students"], [rows])

    def _estimators(self) -> Grid:
        rows = []
        for name, value in self.valuation.assessment.policies.items():
            cells = {
                estimator: Cell(
                    signed(estimate.gain, self.digits),
                    spread=f"{estimate.interval[1] - estimate.gain:,.{self.digits}f}",
                )
                for estimator, estimate in value.estimates.items()
            }
            if cells:
                rows.append([Cell(name), *(cells.get(each, Cell(GAP)) for each in ESTIMATORS)])
        caption = (
            "Each estimator's gain and half its interval. The first is the headline. The doubly "
            "robust one and importance sampling need students who followed the policy all the "
            "way, and fitted Q trusts the features to hold all that matters. Where that fails, "
            "their intervals are too narrow."
        )
        return Grid(caption, ["Policy", *_ESTIMATOR_NAMES], [rows], files=[tables.ESTIMATORS_FILE])
