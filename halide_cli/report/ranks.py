"""Who wins on one metric, fold by fold, and what the tests make of it."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from halide_cli.data.findings import counted
from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.evaluation.significance import (
    DECIMALS,
    Lead,
    RankTest,
    corrected_t_test,
    lead_test,
    rank_test,
)
from halide_cli.pages.grid import Cell, Grid, number
from halide_cli.pages.text import listed
from halide_cli.report import words
from halide_cli.report.rows import Row
from halide_cli.report.table import ScoreTable
from halide_cli.trajectories import Array


@dataclass(frozen=True, eq=False)
class FoldRanks:
    table: ScoreTable
    metric: str
    rows: list[Row]  # those that have every fold
    semesters: list[str]
    scores: Array  # [fold, row]
    test: RankTest
    left_out: list[str]  # sentences that name each missing score

    @property
    def names(self) -> list[str]:
        return [row.name for row in self.rows]

    @property
    def by_mean(self) -> list[int]:
        """The rows as the table orders them, best first."""
        return np.argsort(-self._mean_merits, kind="stable").tolist()

    @property
    def leaders(self) -> list[int]:
        """The rows with the best mean."""
        return np.flatnonzero(self._mean_merits == self._mean_merits.max()).tolist()

    @cached_property
    def lead(self) -> Lead:
        return lead_test(self.merits, self.metric)

    @cached_property
    def corrected_p(self) -> Array:
        """The verdict's test of each pair on its own. [row, row]"""
        n_folds, n_rows = self.scores.shape
        differences = self.scores[:, :, None] - self.scores[:, None, :]
        return corrected_t_test(differences.reshape(n_folds, -1), self.metric).reshape(n_rows, -1)

    @cached_property
    def unconfirmed(self) -> Array:
        """The pairs that the rank test parts, and the verdict's test does not. [row, row]"""
        return self.test.different & (self.corrected_p >= self.test.level)

    @property
    def merits(self) -> Array:
        """Higher is better. [fold, row]"""
        return -self.scores if self.metric in LOWER_IS_BETTER else self.scores

    @property
    def _mean_merits(self) -> Array:
        return self.merits.mean(axis=0).round(DECIMALS)

    @property
    def disagreement(self) -> str:
        """Why the table's winner is not the diagram's. Empty where it is."""
        test = self.test
        if test.mean_ranks[self.leaders].min() == test.mean_ranks.min():
            return ""
        best, top = self.leaders[0], test.order[0]
        leads = self.merits[:, best] - self.merits[:, top]
        table, diagram = self.names[best], self.names[top]
        folds = f"{test.wins[top, best]} of {counted(len(self.semesters), 'fold')}"
        cause = (
            f"{diagram} is ahead of it in {folds}, by {-leads.min():.3f} at most, while {table} "
            f"leads by {leads.max():.3f} in {self.semesters[leads.argmax()]}"
        )
        if test.wins[top, best] <= test.wins[best, top]:
            cause = f"{diagram} is ahead of it in only {folds}, but by more places there"
        return (
            f"On {words.in_sentence(self.metric)}, the table's winner is {table} and the diagram's "
            f"is {diagram}. The table averages scores and the diagram ranks, which ignore the size "
            f"of a lead. {table} has the best mean; {cause}."
        )

    @property
    def method(self) -> str:
        """The test and its overall result."""
        test, folds = self.test, counted(len(self.semesters), "fold")
        if test.test is None:
            return f"The test is undefined, as {test.why_undefined}."
        if test.test == "sign":
            return f"Exact sign test over {folds}: {words.p_value(test.overall_p)}."
        after = f"Conover with Holm's correction at {test.level:g}"
        if test.overall_p >= test.level:
            after = "no pair is declared different"
        return f"Friedman test over {folds}: {words.p_value(test.overall_p)}; {after}."

    @property
    def summary(self) -> str:
        """What the diagram shows."""
        test = self.test
        leaders = np.flatnonzero(test.mean_ranks == test.mean_ranks.min())
        first = leaders[0]
        rank = f"the best mean rank, {test.mean_ranks[first]:.2f}"
        if len(leaders) > 1:
            lead = f"{listed(self.names[i] for i in leaders)} share {rank}."
        else:
            folds = counted(len(self.semesters), "fold")
            lead = (
                f"{self.names[first]} has {rank}, and is first in {test.firsts[first]} of {folds}."
            )
        if self.table.comparison.has_rival_settings:
            return " ".join([self.method, *self.left_out])
        sentences = [lead, self.method]
        if test.test is not None and test.overall_p < test.level:
            beaten = [self.names[i] for i in test.order if test.different[first, i]]
            subject = "them" if len(leaders) > 1 else "it"
            sentences.append(f"That test parts {subject} from {listed(beaten) or 'no other row'}.")
            if weak := [self.names[i] for i in test.order if self.unconfirmed[first, i]]:
                sentences.append(f"The corrected t-test does not confirm that for {listed(weak)}.")
        return " ".join(filter(None, [*sentences, self.disagreement, *self.left_out]))

    def grid(self) -> Grid:
        test = self.test
        fair = not self.table.comparison.has_rival_settings
        first = (test.ranks == test.ranks.min(axis=1, keepdims=True)) & fair
        rows = [
            [
                Cell(self.names[i]),
                *(
                    Cell(number(score), bold=bool(won))
                    for score, won in zip(self.scores[:, i], first[:, i], strict=True)
                ),
                Cell(number(test.mean_ranks[i], ".2f")),
                Cell(str(test.firsts[i])),
            ]
            for i in test.order
        ]
        caption = f"{words.with_direction(self.metric)} in each fold. {self.table.context}."
        header = ["Method", *self.semesters, "Mean rank", "Wins"]
        caption += " Bold: best." * fair
        return Grid(caption, header, [rows], files=["folds.csv", "ranks.csv", "pairwise.csv"])

    def rank_frame(self) -> pd.DataFrame:
        ranks = {"name": self.names, "mean_rank": self.test.mean_ranks, "wins": self.test.firsts}
        keys = self.table.keys | {"metric": self.metric}
        return pd.DataFrame(keys | ranks | {"folds": len(self.semesters)})

    def pair_frame(self) -> pd.DataFrame:
        test, wins, different, names = self.test, self.test.wins, self.test.different, self.names
        keys = self.table.keys
        return pd.DataFrame(
            keys
            | {
                "metric": self.metric,
                "first": names[i],
                "second": names[j],
                "wins": wins[i, j],
                "ties": len(self.semesters) - wins[i, j] - wins[j, i],
                "losses": wins[j, i],
                "test": test.test or f"undefined: {test.why_undefined}",
                "overall_p": test.overall_p,
                "p_holm": np.nan if test.p is None else test.p[i, j],
                "different": None if test.p is None else different[i, j],
                "p_corrected_t": self.corrected_p[i, j],
                "conover_only": self.unconfirmed[i, j] and test.test == "conover",
            }
            for i, j in itertools.combinations(range(len(self.names)), 2)
        )


def fold_ranks(table: ScoreTable, metric: str, level: float) -> FoldRanks | None:
    """None where no row has every score. Nothing is left out without being named."""
    column = METRICS.index(metric)
    folds, ranked = table.defined[:, column], table.complete[:, column]
    if not ranked.any():
        return None
    semesters = np.array(table.comparison.semesters, dtype=object)
    left_out = []
    if not folds.all():
        left_out.append(f"Left out, as no row has a score there: {listed(semesters[~folds])}.")
    for index in np.flatnonzero(~ranked):
        absent = semesters[folds & np.isnan(table.scores[index, :, column])]
        name = table.comparison.rows[index].name
        where = "" if len(absent) == folds.sum() > 1 else f" for {listed(absent)}"
        left_out.append(f"{name} is left out: it has no score{where}.")
    scores = table.scores[ranked][:, folds, column].T
    return FoldRanks(
        table,
        metric,
        list(itertools.compress(table.comparison.rows, ranked)),
        semesters[folds].tolist(),
        scores,
        rank_test(scores, lower_is_better=metric in LOWER_IS_BETTER, level=level),
        left_out,
    )
