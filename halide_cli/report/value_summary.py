"""What a log supports, in the few sentences that open the page and the terminal's output."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from halide_cli.data.findings import listing, quoted
from halide_cli.pages.document import Text
from halide_cli.pages.text import listed
from halide_cli.report.value_parts import estimate_texts
from halide_cli.value.planning import TWO_ARMS
from halide_cli.value.subgroups import Subgroups
from halide_cli.value.valuation import Valuation
from halide_cli.value.verdicts import BETTER, UNCLEAR, WORSE

ASSOCIATION = (
    "These are associations, not effects, and no policy gets a verdict: nothing shows that the "
    "actions were drawn at random, so whatever made students choose may also explain their results."
)


def summary(
    valuation: Valuation,
    values: pd.DataFrame,
    differences: pd.DataFrame,
    subgroups: Subgroups | None,
    digits: int,
) -> Text:
    """From the tables of values.csv and differences.csv."""
    contradiction = valuation.assessment.design.contradiction
    ranked = differences[differences["verdict"] == BETTER]
    if contradiction:
        opening = (
            "No policy gets a verdict, as the log contradicts its propensities (the chances of the "
            f"draws): {contradiction}."
        )
    elif valuation.experiment.observational:
        opening = ASSOCIATION
    else:
        opening = _recommendation(valuation, values, ranked, digits)
    items = []
    if len(differences):
        pair = (ranked if len(ranked) else differences).nlargest(1, "difference").iloc[0]
        difference, reach = estimate_texts(pair["difference"], pair, digits)
        lucky = f", as chance can give for one of {len(differences)} pairs" * bool(
            pair["low"] > 0 and not len(ranked) and len(differences) > 1 and opening != ASSOCIATION
        )
        items.append(
            f"The widest {'clear ' * bool(len(ranked))}difference is {pair['policy']} less "
            f"{pair['other']}: {difference} ({reach}){lucky}."
        )
    items += _of_the_design(valuation)
    if not contradiction:
        withheld = values[values["reason"] != ""].groupby("reason")["policy"]
        items += [f"No estimate for {listing(names)}: {reason}." for reason, names in withheld]
    if subgroups and not contradiction:
        items += _of_groups(subgroups, digits)
    settled = [
        name
        for name, value in valuation.assessment.policies.items()
        if value.estimate and value.novel and value.verdict == UNCLEAR and not value.plan
    ]
    if settled:
        items.append(
            f"No larger study is needed for {listed(settled)}: any gain or loss is under a tenth "
            "of a standard deviation."
        )
    items += _of_the_plan(values, valuation.unit, digits)
    return Text(opening, "verdict", items)


def _recommendation(
    valuation: Valuation, values: pd.DataFrame, ranked: pd.DataFrame, digits: int
) -> str:
    """What to do. A policy that hardly differs from the log is no change to make or to avoid."""
    if values["gain"].isna().all():
        return "Change nothing on this evidence: this log can value no policy."
    novel = values[[value.novel for value in valuation.assessment.policies.values()]]
    better = novel[novel["verdict"] == BETTER].sort_values("gain", ascending=False)
    worse = novel["policy"][novel["verdict"] == WORSE]
    avoid = f" They would learn less under {listed(list(worse))}." if len(worse) else ""
    if len(better):
        best = better.iloc[0]
        gain, reach = estimate_texts(best["gain"], best, digits)
        beaten = set(ranked["other"][ranked["policy"] == best["policy"]])
        rivals = [name for name in better["policy"][1:] if name not in beaten]
        return (
            f"Use {best['policy']}: students would learn more than they did in the log, by {gain} "
            f"in {valuation.unit} (95% interval {reach})."
            + (f" It is not shown to beat {listed(rivals)}." if rivals else "")
            + avoid
        )
    if len(worse) or len(ranked):
        return (
            "Change nothing on this evidence: students are not shown to learn more under any "
            f"policy than they did in the log.{avoid}"
        )
    return (
        "Change nothing on this evidence. This log cannot rank the policies, nor tell any from "
        "the logged behaviour."
    )


def _of_the_design(valuation: Valuation) -> Iterator[str]:
    experiment, study = valuation.experiment, valuation.assessment.study
    if left := int((~study.graded).sum()):
        how = (
            "Leaving depends on the action, so the intervals and verdicts rest on bounds that "
            "allow for the best or the worst having left."
            if valuation.assessment.bounded
            else "Leaving is not seen to depend on the action, and the rest are weighted for them."
        )
        yield f"{left:,} of the {study.n_students:,} students have no outcome. {how}"
    if undrawn := len(experiment.dataset.grades) - study.n_students:
        yield f"{undrawn:,} students are left out: with propensities of 1, they compare nothing."
    if (narrowed := (~study.possible).any(axis=1).mean()) > 0 and (study.propensities != 1).any():
        yield (
            f"In {narrowed:.1%} of the decisions some action could not be drawn. Each policy "
            "keeps to the others there."
        )


def _of_groups(subgroups: Subgroups, digits: int) -> Iterator[str]:
    tests, column = subgroups.tests, quoted(subgroups.column)
    for row in tests[tests["differs"]].to_dict("records"):
        yield (
            f"The gain of {row['policy']} differs by {column}: it is "
            f"{row['difference']:.{digits}f} higher for {row['higher']} than for {row['lower']}."
        )
    unvalued = defaultdict(list)
    for name, group in subgroups.groups.items():
        if not any(value.estimate for value in group.policies.values()):
            unvalued[next(reversed(group.policies.values())).reason].append(name)
    for reason, names in unvalued.items():
        yield f"No estimate where {column} is {listing(names)}: {reason}."
    if tests["p_value"].notna().any() and not tests["differs"].any():
        yield f"No gain is shown to differ by {column}, which does not show that they are equal."


def _of_the_plan(values: pd.DataFrame, unit: str, digits: int) -> Iterator[str]:
    needed = values.dropna(subset="students_needed")
    ordered = needed.sort_values(["gain", "students_needed"], ascending=[False, True])
    for row in ordered.head(1).to_dict("records"):
        how = "in two arms" if row["design_needed"] == TWO_ARMS else "with random actions"
        clusters = f" in {row['clusters_needed']:,} clusters" if row["clusters_needed"] else ""
        yield (
            f"About {row['students_needed']:,} students{clusters}, {how}, would settle whether "
            f"{row['policy']} changes {unit} by {row['gain_sought']:.{digits}f}."
        )
