"""Puts each test to a data set, and asks of what it finds or does as the user has answered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.findings import Findings, counted, listing, quoted, setting
from halide_cli.data.log import Dataset
from halide_cli.ingest.checks.copies import CopyTest, copied_rows
from halide_cli.ingest.checks.leaks import LeakTest, tracking_grades
from halide_cli.ingest.checks.order import echoes, file_contradicts_times, sorted_runs
from halide_cli.ingest.checks.outliers import other_unit, shared_ids
from halide_cli.ingest.checks.past import Past, sample
from halide_cli.ingest.formats.sheet import row_list
from halide_cli.ingest.settings import TableSettings
from halide_cli.ingest.tables.decisions import Decisions
from halide_cli.ingest.tables.grades import name_students
from halide_cli.trajectories import Array

_MATTERS = 0.05  # the share of the students from which copies can move a score
_MOSTLY = 0.9  # the share of equal gaps from which times are a mere count
_LISTED = 20  # columns, past which an answer names them by a pattern


@dataclass(eq=False)
class Audit:
    dataset: Dataset
    rows: Array  # [row] the log's rows, numbered as the file does
    decisions: Decisions
    settings: TableSettings
    findings: Findings
    scored: bool  # see LeakTest

    def run(self) -> Dataset:
        """Rows that are in doubt are set aside as the tests go, so that one fault asks once."""
        if self._is_experiment:
            self._leave_to_the_propensities()
        self.of_rows()
        self._units()
        self._leaks()
        return self.dataset

    def of_rows(self) -> Dataset:
        """The tests that bear on the sequences of actions alone."""
        self._shared_ids()
        self._times()
        self._sort()
        self._echoes()
        self._copies()
        return self.dataset

    @property
    def _is_experiment(self) -> bool:
        logged = self.dataset.log.propensities
        drawn = self.settings.randomised if logged is None else not np.isnan(logged).all()
        return drawn and not self.scored

    def _leave_to_the_propensities(self) -> None:
        """They give exact tests of whatever predicts an action: see value/design.py."""
        checks = self.settings.checks
        open_ones = (
            n for n in ("order", "repeats", "copies", "outcomes") if vars(checks)[n] == "ask"
        )
        kept: dict[str, Any] = dict.fromkeys(open_ones, "keep")
        self.settings = replace(self.settings, checks=replace(checks, **kept), features=("*",))

    @property
    def _place(self) -> str:
        return self.decisions.table.sheet.name

    def _at(self, chosen: Array) -> str:
        files = self.decisions.table.sheet.files
        return f"{self._place}, {row_list(np.sort(self.rows[chosen]), files)}"

    def _ask(self, check: str, question: str, drop: str, keep: str) -> bool:
        """Whether it had to be asked. The user has otherwise said to drop what was found."""
        if asks := getattr(self.settings.checks, check) == "ask":
            answers = {drop: f"dataset.checks.{check}=drop", keep: f"dataset.checks.{check}=keep"}
            self.findings.ask(question, answers)
        return asks

    def _leave_out(self, chosen: Array, why: str) -> None:
        summary = f"{counted(int(chosen.sum()), 'row')} left out, {why}."
        self.findings.note(f"{self._at(chosen)}: {summary}", int(chosen.sum()), summary)
        self.dataset, self.rows = self.dataset.keep(~chosen), self.rows[~chosen]

    def _without_columns(self, names: list[str], why: str) -> None:
        log = self.dataset.log
        features, outcomes = (
            frame.drop(columns=names, errors="ignore") for frame in (log.features, log.outcomes)
        )
        self.dataset = replace(self.dataset, log=replace(log, features=features, outcomes=outcomes))
        summary = f"Column {listing(map(quoted, names))} is left out, {why}."
        self.findings.note(summary, summary=summary)

    def _shared_ids(self) -> None:
        log = self.dataset.log
        if self.settings.checks.shared_ids == "keep" or not (ids := shared_ids(log)):
            return
        chosen = log.keys["student"].isin(ids).to_numpy()[log.owners]
        self._ask(
            "shared_ids",
            f"{self._place}: the id {listing(map(quoted, ids))} holds {chosen.mean():.0%} of the "
            f"rows, where a typical student has {np.median(log.lengths):,.0f}. Is it one student?",
            drop="No, it stands for many people or for none. Leave it out",
            keep="Yes",
        )
        self._leave_out(chosen, "as their id stands for no one student")

    def _times(self) -> None:
        table, times = self.decisions.table, self.decisions.clocks.get("time")
        if self.settings.checks.times == "keep" or times is None or times.dtype.kind == "M":
            return
        if "time" in table.roles and file_contradicts_times(self.dataset.log, self.rows):
            column = table.column("time")
            self.findings.ask(
                f"{column.place}: the file does not list a student's rows by this time, and the "
                "two orders tell different stories. Does it hold when each action was taken?",
                {
                    "No, it holds durations, and the file is in the true order": (
                        "dataset.checks.times=drop"
                    ),
                    "Yes": "dataset.checks.times=keep",
                },
            )
            listed = np.lexsort((self.rows, self.dataset.log.owners))
            self.dataset = replace(self.dataset, log=self.dataset.log.untimed(listed))
            self.rows = self.rows[listed]

    def _sort(self) -> None:
        """Real times order rows whatever the file did. A count or a number may follow a sort."""
        if self.settings.step_columns:
            return  # no sort moves cells between columns
        log, clocks = self.dataset.log, self.decisions.clocks
        gaps = log.gaps[log.steps > 0]
        counts = not gaps.any() or np.mean((gaps == np.median(gaps)) & (gaps > 0)) >= _MOSTLY
        opens = (log.steps == 0) | (not counts and log.gaps > 0)
        if self.settings.checks.order == "keep" or not (counts or "order" in clocks):
            return
        if (starts := sorted_runs(log, opens)) is None:
            return
        what = "each student's rows" if counts else "the rows that share a time"
        asked = self._ask(
            "order",
            f"{self._place}: {what} seem sorted by action, as no action comes back once it is "
            "left. Is that their true order? If a column holds it, name that in "
            f"dataset.columns.{'time' if counts else 'order'}.",
            drop="No. Predict none of them from another",
            keep="Yes",
        )
        if not asked:
            summary = "Rows that were sorted by action count as simultaneous."
            self.findings.note(f"{self._place}: {summary}", summary=summary)
        tied = ~starts if log.tied is None else ~starts | log.tied
        self.dataset = replace(self.dataset, log=replace(log, tied=tied))

    def _echoes(self) -> None:
        if self.settings.checks.repeats == "keep" or not (found := echoes(self.dataset.log)):
            return
        chosen, why = found
        self._ask(
            "repeats",
            f"{self._at(chosen)}: rows that {why} nearly always repeat the action before them, as "
            f"other rows do not. Are these {chosen.sum():,} rows decisions of their own?",
            drop="No, they write one again, as a double click does. Count each once",
            keep="Yes",
        )
        self._leave_out(chosen, "as they write the decision before them again")

    def _copies(self) -> None:
        log, answer = self.dataset.log, self.settings.checks.copies
        if answer == "keep" or len(log.lengths) < 2:
            return
        test = CopyTest.of(log)
        twins = test.twins(sampled=True)
        share = (twins >= 0).sum() / (twins > -2).sum()
        if share < _MATTERS:
            return
        first = int(np.argmax(twins >= 0))
        pair = name_students(log.keys.iloc[sorted([first, twins[first]])]).replace("), ", ") and ")
        if not self._ask(
            "copies",
            f"{self._place}: {share:.0%} of the trajectories take the same actions as another, "
            f"beyond chance, such as {pair}. Are they copies?",
            drop="Yes, as after a bad join, or where old rows are listed again. Keep the first",
            keep="No, they really did the same",
        ):
            twins = test.twins(sampled=False)
        self._leave_out(copied_rows(log, twins), "as they copy an earlier trajectory")

    def _units(self) -> None:
        log = self.dataset.log
        if self.settings.checks.units == "keep" or len(self.dataset.semesters) < 2:
            return
        small = log.keep(sample(log))
        columns = pd.concat([small.features, small.outcomes], axis=1).select_dtypes("number")
        found = {
            str(name): how
            for name, column in columns.items()
            if (how := other_unit(small, column.to_numpy()))
        }
        if found:
            self._ask(
                "units",
                f"{self._place}: {listing(f'column {quoted(n)} {h}' for n, h in found.items())}. "
                "Has its unit changed? If you can, convert it in the file.",
                drop="Yes. Leave the column out",
                keep="No",
            )
            self._without_columns(list(found), "as its unit changes")

    def _leaks(self) -> None:
        dataset, log, settings = self.dataset, self.dataset.log, self.settings
        unvouched = log.features if settings.features is None else log.features[[]]
        outcomes = log.outcomes[[]] if settings.checks.outcomes == "keep" else log.outcomes
        if unvouched.columns.empty and outcomes.columns.empty:
            return
        test = LeakTest(log, Past.of(log, sample(log)), self.scored)
        graded = tracking_grades(dataset, unvouched)
        self._ask_of_features(test.of_features([n for n in unvouched if n not in graded]), graded)
        if outcomes.columns.empty:
            return
        if found := test.of_outcomes() | tracking_grades(dataset, outcomes):
            self._ask(
                "outcomes",
                f"{self._place}: was each of these outcomes known before the student's next "
                f"choice?{_reasons(found)}",
                drop="No. Leave it out",
                keep="Yes",
            )
            self._without_columns(list(found), "as it was not known by the next choice")

    def _ask_of_features(self, late: dict[str, str], graded: dict[str, str]) -> None:
        if not (late or graded):
            return
        settings, names = self.settings, list(self.dataset.log.features)
        lines = [setting("dataset.history.outcomes", [*settings.outcomes, *late])] * bool(late)
        lines += [setting("dataset.exclude", [*settings.exclude, *graded])] * bool(graded)
        before = setting("dataset.features", names if len(names) <= _LISTED else ["*"])
        self.findings.ask(
            f"{self._place}: was each of these columns known before its row's choice was made?"
            + _reasons(late | graded),
            {"No, only afterwards": " ".join(lines), "Yes": before},
        )


def _reasons(found: dict[str, str]) -> str:
    lines = [f"\n  column {quoted(name)}: {why}" for name, why in found.items()]
    return "".join(lines[:_LISTED]) + f"\n  and {len(lines) - _LISTED} more" * (
        len(lines) > _LISTED
    )
