"""A report's section on learning gain: the rows of runs with `value=true`, side by side."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from halide_cli.evaluation.record import damaged
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Block, Heading, Text
from halide_cli.pages.grid import Grid
from halide_cli.pages.text import listed
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row
from halide_cli.report.runs import Run, read_results_file
from halide_cli.report.value_parts import digits_for, gains_figure, shown_gains, values_grid
from halide_cli.report.value_summary import ASSOCIATION
from halide_cli.stats.intervals import critical_t, p_value
from halide_cli.value.runs import POOLED, TRUTH
from halide_cli.value.tables import VALUES_FILE
from halide_cli.value.verdicts import verdicts

_TEXT = ["policy", "semester", "verdict", "chances", "unit"]
_MEANS = ["value", "gain", "low", "high", "effective_students", "students", "spread"]


def value_section(comparison: Comparison, bundle: Bundle, folder: str) -> Iterator[Block]:
    """Nothing where no run has values."""
    valued = {
        row.name: _pooled(row)
        for row in comparison.rows
        if row.finished and all(_path(run).exists() for run in row.finished)
    }
    if not valued:
        return
    # Each table starts with its model. The fixed policies after it are the same in all.
    models = [table.iloc[:1].assign(policy=name) for name, table in valued.items()]
    values = pd.concat([*models, next(iter(valued.values())).iloc[1:]], ignore_index=True)
    values["verdict"] = verdicts(list(values["gain"]), list(values["p_value"]))
    yield Heading("Learning gain")
    yield _summary(values)
    if values["gain"].notna().any() or TRUTH[0] in values:
        figure = gains_figure(values, values["unit"][0], simulated=comparison.dataset.simulated)
        picture = bundle.add_sketch(f"{folder}values", figure, "Each policy's learning gain")
        yield picture
    frame = values.drop(columns=["spread", "bounded"]).assign(dataset=comparison.title)
    yield bundle.add_table("values", run_grid(values), frame)


def run_grid(values: pd.DataFrame) -> Grid:
    caption = (
        f"Gain in {values['unit'].iloc[0]} over the logged behaviour, estimated on all test "
        "students, each under their own fold's model. The verdicts allow for the number of rows. "
        "A gain is empty where the log cannot say."
    )
    if TRUTH[0] in values:
        caption += " The true gain is measured on fresh simulated students."
    return values_grid(values, caption, digits_for(values["spread"].iloc[0]))


def read_values(path: Path, semester: str = POOLED) -> pd.DataFrame:
    """One fold's rows of a run's values.csv. The model's comes first."""
    table = read_results_file(path, _TEXT, [*_MEANS, "p_value"])
    table = table[table["semester"] == semester].reset_index(drop=True)
    if table.empty or not all(map(pd.api.types.is_numeric_dtype, table[_MEANS].dtypes)):
        raise damaged(path, f"it has no numbers for {semester}")
    if "value_low" not in table:  # an earlier release tested associations too
        table["p_value"] = table["p_value"].where(table["chances"] == "logged")
    return table


def _path(run: Run) -> Path:
    assert run.folder is not None
    return run.folder / VALUES_FILE


def _pooled(row: Row) -> pd.DataFrame:
    if len(set(row.runs.values())) == 1:
        return _over_seeds(row.finished, POOLED)
    return _over_folds([_over_seeds(runs, name) for name, runs in row.runs.items() if runs])


def _over_seeds(runs: Sequence[Run], semester: str) -> pd.DataFrame:
    """Seeds share their students, so the interval does not narrow, and the weakest test counts."""
    seeds = [read_values(_path(run), semester) for run in runs]
    numbers = [name for name in (*_MEANS, *TRUTH) if name in seeds[0]]
    table = seeds[0][["policy", *numbers, "chances", "unit"]].copy()
    table["reason"] = seeds[0]["reason"].astype("str").fillna("")
    table["bounded"] = np.any(
        [seed.filter(["lower_bound"]).notna().any(axis=1) for seed in seeds], axis=0
    )
    table[numbers] = np.mean([seed[numbers].to_numpy(float) for seed in seeds], axis=0)
    return table.assign(p_value=np.max([seed["p_value"] for seed in seeds], axis=0))


def _over_folds(folds: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """For a row whose settings were chosen fold by fold. Folds have different students."""
    table, sizes = folds[0].copy(), np.array([fold["students"][0] for fold in folds])
    shares = sizes / sizes.sum()

    def stacked(name: str) -> np.ndarray:
        return np.array([fold[name] for fold in folds])  # [fold, policy]

    for name in table.columns.intersection(["value", "gain", *TRUTH]):
        table[name] = shares @ stacked(name)
    reach = np.sqrt(shares**2 @ (stacked("high") - stacked("gain")) ** 2)
    p_values = [p_value(t, np.inf) for t in table["gain"] / reach * critical_t(np.inf)]
    return table.assign(
        low=table["gain"] - reach,
        high=table["gain"] + reach,
        effective_students=stacked("effective_students").sum(axis=0),
        students=sizes.sum(),
        # An association has no test, and bounds do not narrow over folds as errors do.
        p_value=np.where(
            (np.isnan(stacked("p_value")) | stacked("bounded")).any(axis=0), np.nan, p_values
        ),
    )


def _summary(values: pd.DataFrame) -> Text:
    items = []
    if TRUTH[1] in values:
        best = values.loc[values[TRUTH[1]].idxmax()]
        items = [
            f"On fresh simulated students, {best['policy']} gains most: {best[TRUTH[1]]:+.3f}."
        ]
    opening = shown_gains(values) or "The log cannot tell any policy from the logged behaviour."
    if (
        values["gain"].notna().any()
        and values["p_value"].isna().all()
        and "estimated" in values["chances"][0]
    ):
        opening = ASSOCIATION
    withheld = values[values["reason"] != ""].groupby("reason")["policy"]
    items += [f"No estimate for {listed(list(names))}: {reason}." for reason, names in withheld]
    if values["gain"].isna().all() and withheld.ngroups == 1:
        opening = items.pop()
    if values["bounded"].any():
        items.append(
            "The intervals allow for the worst that missing outcomes or propensities could do."
        )
    return Text(opening, "verdict", items)
