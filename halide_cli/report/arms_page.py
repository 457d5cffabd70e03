"""What `halide value` writes of a trial: the arms as assigned, then the other policies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.findings import counted, listing
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Aside, Block, Chapter, Heading, Links, Text, page
from halide_cli.pages.findings import findings_text
from halide_cli.pages.forest import ForestRow, forest_plot
from halide_cli.pages.grid import GAP, Cell, Grid, number
from halide_cli.pages.output import PAGE
from halide_cli.pages.text import listed, sentences
from halide_cli.report.arms_flow import flow_diagram
from halide_cli.report.value_page import ValuePage, write_page
from halide_cli.report.value_parts import digits_for, estimate_texts, signed
from halide_cli.spreadsheet import csv_text
from halide_cli.value.arms import ArmComparison
from halide_cli.value.assessment import too_small
from halide_cli.value.verdicts import BETTER

ARMS_FILE, FLOW_FILE, BALANCE_FILE = "arms.csv", "arm_flow.csv", "arm_balance.csv"
MOST_MEASURES = 6  # of the balance, on the page; the file has them all

_LIMITS = (
    "Each student counts for the arm that they were drawn into, whatever they then did or got.",
    "An arm is what was served: a model with its exploration, and with the tutor's exclusions.",
    "Students who never made a choice, or who were deleted, are in no log. Add them to the flow.",
    "The verdicts hold for one analysis, at a size that was fixed beforehand. To stop at the first "
    "verdict makes false ones likelier.",
)


@dataclass(frozen=True, eq=False)
class ArmsPage:
    arms: ArmComparison
    policies: ValuePage  # the off-policy estimates from the same log

    @cached_property
    def files(self) -> dict[str, pd.DataFrame]:
        balance = self.arms.balance(self.policies.valuation.experiment.dataset)
        own = {ARMS_FILE: self.arms.pairs, FLOW_FILE: self.arms.flow, BALANCE_FILE: balance}
        return own | self.policies.files

    def write(self, folder: Path) -> Path:
        bundle, dataset = Bundle(), self.arms.experiment.dataset
        where = "see what halide value and halide check print"
        opening = [self.summary(), *findings_text(self.policies.findings, where)]
        blocks = list(self._blocks(bundle))
        chapter = Chapter(
            f"Classroom trial: {dataset.name}", self.lead, dataset.simulated, blocks, opening
        )
        texts = {name: csv_text(table) for name, table in self.files.items()}
        return write_page(folder, "value", bundle, {PAGE: page([], [chapter]), **texts})

    @property
    def lead(self) -> str:
        arms = counted(len(self.arms.flow), "arm")
        served = self.arms.policies(self.policies.valuation.experiment.dataset)
        named = [f"{arm} ({listed(map(_policy_name, own))})" for arm, own in served.items()]
        return f"{self._everyone} were drawn into {arms}{': ' * bool(named)}{listed(named)}."

    def summary(self) -> Text:
        experiment = self.arms.experiment
        fault = "" if too_small(experiment.study) else experiment.design.contradiction
        if fault:
            opening = f"No arm gets a verdict, as the log contradicts the arms' chances: {fault}."
            return Text(opening, "verdict")
        return Text(self._recommendation(), "verdict", list(self._remarks()))

    def grid(self) -> Grid:
        rows = [
            [
                Cell(f"{pair['arm']} less {pair['other']}"),
                Cell(pair["verdict"], bold=pair["verdict"] == BETTER),
                *map(Cell, estimate_texts(pair["difference"], pair, self._digits)),
                Cell(signed(pair["effect_size"], 2)),
                Cell(f"{pair['students']:,}"),
            ]
            for pair in self._pairs.to_dict("records")
        ]
        caption = (
            f"One arm's mean {self._unit} less another's{self._adjusted}. Each interval stands "
            "alone, but the verdicts allow for the number of pairs. The effect size, Hedges' g, is "
            "the difference in standard deviations."
        )
        header = ["Arms", "Verdict", "Difference", "95% interval", "g", "Students"]
        return Grid(caption, header, [rows], n_text=2, files=[ARMS_FILE])

    def flow_grid(self) -> Grid:
        rows = [
            [
                Cell(arm["arm"]),
                *(Cell(f"{arm[count]:,}") for count in ("drawn", "graded", "left")),
                *(Cell(number(arm[each], f"z.{self._digits}f")) for each in ("mean", "sd")),
            ]
            for arm in self.arms.flow.to_dict("records")
        ]
        caption = f"Each arm's students, and the unadjusted {self._unit} of the graded."
        header = ["Arm", "Drawn", "Graded", "Left", "Mean", "SD"]
        return Grid(caption, header, [rows], files=[FLOW_FILE])

    def _blocks(self, bundle: Bundle) -> Iterator[Block]:
        valued = self._pairs.dropna(subset="difference").to_dict("records")
        yield from (Text(self.policies.terms, "note"), Heading("The arms"))
        if valued:
            rows = [
                ForestRow(
                    f"{p['arm']} less {p['other']}",
                    p["difference"],
                    p["low"],
                    p["high"],
                    p["verdict"],
                )
                for p in valued
            ]
            title = f"Difference in {self._unit}" + " (simulated)" * self._simulated
            yield bundle.add_sketch("arms", forest_plot(rows, title), "The arms' differences")
        yield self.grid()
        yield Heading("Flow of students")
        diagram = flow_diagram(
            self.arms.flow, ["Drawn:", self._students, *filter(None, [self._clusters])]
        )
        yield bundle.add_sketch("arm_flow", diagram, "Each arm's students, from drawn to graded")
        yield self.flow_grid()
        if len(self.files[BALANCE_FILE]):
            yield from (Heading("Balance at baseline"), self._balance())
        if valued:
            yield Heading("For a manuscript")
            yield Text(self._method(), items=[self._result(pair) for pair in valued])
        yield from (Heading("Limits"), Text("What these estimates are of:", items=_LIMITS))
        yield Aside("Off-policy estimates from the same log", list(self._other_policies()))
        yield Links("Tables:", list(self.files))

    def _other_policies(self) -> Iterator[Block]:
        summary = self.policies.summary()  # without its recommendation, which the arms give
        doubted = self.policies.valuation.assessment.design.contradiction
        yield Text(
            "These rest on the draws of single actions and on a model of how they add up. For a "
            f"policy that had an arm, trust the arm. {self.policies.lead}",
            items=[*[summary.text] * bool(doubted), *summary.items],
        )
        yield self.policies.grid()
        if by_group := self.policies.subgroups_grid():
            yield by_group

    def _recommendation(self) -> str:
        """The highest arm that beats one and loses to none, with its narrowest shown lead."""
        valued = self._pairs.dropna(subset="difference")
        if valued.empty:
            return "Change nothing on this evidence: this trial cannot compare its arms."
        shown = valued[valued["verdict"] == BETTER]
        if shown.empty:
            widest = valued.iloc[0]
            return (
                "Change nothing on this evidence: no arm is shown to differ, which does not show "
                f"that they are equal. The widest lead is that of {widest['arm']} over "
                f"{widest['other']}: {self._gain(widest)}."
            )
        best = min(
            shown["arm"],
            key=lambda arm: ((shown["other"] == arm).any(), (valued["other"] == arm).sum()),
        )
        wins = shown[shown["arm"] == best]
        beaten, closest = list(wins["other"]), wins.iloc[-1]
        rivals = [arm for arm in self.arms.flow["arm"] if arm not in (best, *beaten)]
        advice = f"Prefer the arm {best} over {listed(beaten)}" if rivals else f"Use the arm {best}"
        return sentences(
            f"{advice}: its students learned more than those of {closest['other']}, "
            f"{'the closest, ' * (len(beaten) > 1)}by {self._gain(closest)}.",
            bool(rivals) and f"It is not shown to beat {listed(rivals)}.",
        )

    def _gain(self, pair: pd.Series) -> str:
        difference, reach = estimate_texts(pair["difference"], pair.to_dict(), self._digits)
        return f"{difference} in {self._unit} (95% interval {reach})"

    def _remarks(self) -> Iterator[str]:
        study = self.arms.experiment.study
        for reason, pairs in self._pairs[self._pairs["reason"] != ""].groupby("reason"):
            names = listing(pairs["arm"] + " against " + pairs["other"])
            yield f"No estimate for {names}: {reason}."
        if left := int((~study.graded).sum()):
            yield f"{left:,} of the {study.n_students:,} students have no outcome. {self._leaving}"
        if undrawn := len(self.arms.experiment.dataset.grades) - study.n_students:
            yield f"{undrawn:,} students are left out, as they joined while there was one arm."
        if not study.possible.all():
            yield "Two arms are compared on the students who could have been drawn into either."

    def _result(self, pair: dict[str, Any]) -> str:
        p_value = "p < .001" if pair["p_value"] < 0.001 else f"p = {pair['p_value']:.3f}"
        p_value = p_value.replace("= 0.", "= .")
        difference, reach = estimate_texts(pair["difference"], pair, self._digits)
        return (
            f"{pair['arm']} less {pair['other']}: {difference} in {self._unit} (95% CI {reach}), "
            f"Hedges' g = {pair['effect_size']:z.2f} ({pair['effect_low']:z.2f} to "
            f"{pair['effect_high']:z.2f}), {p_value}, n = {pair['students']:,}."
        )

    def _method(self) -> str:
        study = self.arms.experiment.study
        errors = "cluster-robust" if self._clustered else "robust"
        how = " by cluster" * self.arms.by_cluster
        return (
            f"{self._everyone} were randomised{how}, and analysed as "
            f"assigned. Differences in {self._unit} were estimated by cross-fitted augmented "
            f"inverse-probability weighting{self._adjusted}, with {errors} standard errors. "
            + (f"{self._leaving} " if not study.graded.all() else "")
            + f"Hedges' g is the difference over the two arms' pooled standard deviation of "
            f"{self._unit}. The p-values are before Holm's correction."
        )

    def _balance(self) -> Grid:
        names, rows = list(self.arms.flow["arm"]), []
        for measure, part in list(self.files[BALANCE_FILE].groupby("measure", sort=False))[
            :MOST_MEASURES
        ]:
            digits = max(digits_for(part["sd"].max()) - 1, 0)
            cells = {
                arm["arm"]: Cell(f"{arm['mean']:z,.{digits}f}", number(arm["sd"], f",.{digits}f"))
                for arm in part.to_dict("records")
            }
            largest = Cell(number(part["largest_difference"].iloc[0], ".2f"))
            rows.append([Cell(measure), *(cells.get(name, Cell(GAP)) for name in names), largest])
        caption = (
            "The graded students' mean and standard deviation at their start. The pretest is in "
            "percent, and the features are those that go most closely with the outcome. The "
            "largest difference between two arms is in standard deviations."
        )
        return Grid(
            caption, ["Measure", *names, "Largest difference"], [rows], files=[BALANCE_FILE]
        )

    @cached_property
    def _pairs(self) -> pd.DataFrame:
        """Each pair once, with its higher arm first, and the widest pair first."""
        pairs = self.arms.pairs
        level = pairs["difference"].fillna(0) == 0
        once = pairs[(pairs["difference"] > 0) | (level & (pairs["arm"] < pairs["other"]))]
        return once.sort_values("difference", ascending=False)

    @property
    def _students(self) -> str:
        return counted(len(self.arms.clustered), "simulated " * self._simulated + "student")

    @property
    def _clusters(self) -> str:
        members = self.arms.clustered
        count = len(np.unique(self.arms.experiment.study.clusters[members]))
        some = "" if members.all() else f"{members.sum():,} of them "
        return f"{some}in {counted(count, 'cluster')}" if count else ""

    @property
    def _everyone(self) -> str:
        clusters = self._clusters if self.arms.clustered.all() else f"({self._clusters})"
        return f"{self._students} {clusters}" if self._clusters else self._students

    @property
    def _adjusted(self) -> str:
        dataset = self.arms.experiment.dataset
        features = (
            not self._clustered and self.policies.valuation.experiment.dataset.log.features.size
        )
        known = [
            *["the pretest"] * ("pretest" in dataset.grades),
            *["the order of starting"] * ("start time" in self.arms.experiment.study.feature_names),
            *["the features at the first choice"] * bool(features),
        ]
        return f", adjusted for {listed(known)}" if known else ""

    @property
    def _leaving(self) -> str:
        if self.arms.bounded:
            return "Leaving depends on the arm, so the intervals and verdicts rest on Lee's bounds."
        return "Leaving is not seen to depend on the arm, and the graded are weighted for the rest."

    @property
    def _clustered(self) -> bool:
        return bool(self.arms.clustered.any())

    @property
    def _simulated(self) -> bool:
        return self.arms.experiment.dataset.simulated

    @property
    def _unit(self) -> str:
        return self.policies.valuation.unit

    @property
    def _digits(self) -> int:
        return digits_for(float(np.nanstd(self.arms.experiment.study.outcomes)))


def _policy_name(policy: str) -> str:
    return policy if policy == "uniform" or ":" in policy else f"model {policy}"
