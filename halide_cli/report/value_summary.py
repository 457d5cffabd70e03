"""What a log supports, in the few sentences that open the page and the terminal's output."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from halide_cli.data.findings import listing, quoted
from halide_cli.pages.document import Text
from halide_cli.report.value_parts import interval, shown_gains, signed
from halide_cli.value.planning import TWO_ARMS
from halide_cli.value.subgroups import Subgroups
from halide_cli.value.valuation import Valuation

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
    ranked = differences[differences["verdict"] == "better"]
    if contradiction:
        opening = f"No policy gets a verdict, as the log contradicts its chances: {contradiction}."
    elif valuation.experiment.observational:
        opening = ASSOCIATION
    elif len(ranked):
        opening = shown_gains(values) or "No policy is shown to differ from the logged behaviour."
    else:
        opening = shown_gains(values) or (
            "This log cannot rank the policies, nor tell any from the logged behaviour."
        )
    items = []
    if len(differences):
        pair = (ranked if len(ranked) else differences).nlargest(1, "difference").iloc[0]
        items.append(
            f"The widest {'clear ' * bool(len(ranked))}difference is {pair['policy']} less "
            f"{pair['other']}: {signed(pair['difference'], digits)} "
            f"({interval(pair['low'], pair['high'], digits)})."
        )
    items += _of_the_design(valuation)
    if not contradiction:
        withheld = values[values["reason"] != ""].groupby("reason")["policy"]
        items += [f"No estimate for {listing(names)}: {reason}." for reason, names in withheld]
    if subgroups and not contradiction:
        items += _of_groups(subgroups, digits)
    items += _of_the_plan(values, valuation.unit, digits)
    return Text(opening, "verdict", items)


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
        yield f"{undrawn:,} students are left out: their chances are all 1, which compares nothing."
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
