"""From the usable rows and their features to a sorted Log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.log import NO_ACTION, Log
from halide_cli.ingest.cells.labels import read_labels
from halide_cli.ingest.cells.numbers import NumberReader
from halide_cli.ingest.cells.times import seconds_and_labels
from halide_cli.ingest.tables.decisions import Decisions, read_propensities
from halide_cli.ingest.tables.ordering import order_decisions
from halide_cli.trajectories import Array, Sequences


def build_log(
    decisions: Decisions,
    semesters: Sequence[str],
    features: dict[str, Any],
    outcomes: dict[str, Any],
    quality: Array | None,
    reader: NumberReader,
) -> tuple[Log, Array]:
    """The sorted log, and each of its rows' number in the file. Empties `features` as it goes."""
    sheet, keys = decisions.table.sheet, decisions.table.keys
    propensities = read_propensities(decisions.table, reader)
    excluded = None
    if "excluded" in decisions.table.roles:
        cells = read_labels(decisions.table.column("excluded"), reader.rules.label)
        excluded = np.asarray(cells, dtype=object)
    order, starts, tied = order_decisions(
        decisions, semesters, features, outcomes, quality, reader.settings.ties, reader.findings
    )
    lengths = np.diff(starts, append=len(order))
    clock = decisions.clocks.get("time")
    times, labels = seconds_and_labels(
        Sequences(lengths).steps.astype(float) if clock is None else clock[order]
    )
    names = np.array([*decisions.actions.categories, NO_ACTION], dtype=object)
    log = Log(
        lengths=lengths,
        tied=tied,
        keys=keys.iloc[order[starts]].astype("str").reset_index(drop=True),
        times=times,
        time_labels=labels,
        actions=names[decisions.actions.codes[order]],
        features=_sorted_frame(features, order),
        outcomes=_sorted_frame(outcomes, order),
        quality=None if quality is None else quality[order],
        propensities=None if propensities is None else propensities[order],
        excluded=None if excluded is None else excluded[order],
        mixed=frozenset(map(loose, reader.mixed)),
        rules=replace(reader.rules, date_order=decisions.rules.date_order),
    )
    return log, sheet.rows[order]


def _sorted_frame(columns: dict[str, Any], order: Array) -> pd.DataFrame:
    # Each column is let go once it is sorted, so the features are never in memory twice.
    ordered = {name: columns.pop(name)[order] for name in list(columns)}
    return pd.DataFrame(ordered, index=pd.RangeIndex(len(order)), copy=False)
