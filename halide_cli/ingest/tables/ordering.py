"""Sorts decisions into trajectories, and settles what is known of those that share a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.findings import Findings, counted
from halide_cli.ingest.tables.decisions import Decisions, same_as_previous
from halide_cli.ingest.tables.ties import Ties
from halide_cli.trajectories import Array


def order_decisions(
    decisions: Decisions,
    semesters: Sequence[str],
    features: Mapping[str, Any],
    outcomes: Mapping[str, Any],
    quality: Array | None,
    rule: str,
    findings: Findings,
) -> tuple[Array, Array, Array | None]:
    """The rows in the log's order, where each trajectory starts, and which rows are `tied`.

    `rule` is dataset.ties. A student's order depends on their own rows alone, so no test student
    shapes a training one.
    """
    keys = decisions.table.keys
    owner = [
        pd.Index(semesters).get_indexer(keys["semester"].cat.categories)[
            keys["semester"].cat.codes
        ],
        keys["student"].cat.codes.to_numpy(),
    ]
    moment = [*owner, *decisions.clocks.values()]
    if decisions.clocks:
        moment.append(decisions.actions.isna())
    order = np.lexsort(moment[::-1])
    first = ~same_as_previous(owner, order)
    if not (decisions.clocks and (tied := same_as_previous(moment, order)).any()):
        return order, np.flatnonzero(first), None

    ties = Ties(np.cumsum(first) - 1, tied)
    shared = np.zeros(len(order), bool)
    shared[order[ties.shared]] = True
    what = f"{counted(int(shared.sum()), 'decision')} share a time with another of their student"
    place = decisions.table.sheet.at(shared)
    if rule == "file_order":
        findings.note(f"{place}: {what}, and keep the file's order.")
        return ties.as_listed(order), np.flatnonzero(first), None

    what += ", so each is predicted from what came before that time."
    findings.note(
        f"{place}: {what} If the file has their true order, set dataset.ties=file_order; if a "
        "column numbers them, dataset.columns.order.",
        summary=what,
    )
    ids = {f"\0{role}": keys[role].array for role in keys}
    clocks = {f"\0{role}": values.view(np.int64) for role, values in decisions.clocks.items()}
    before, after = {**features, **ids, **clocks}, {**outcomes, "\0action": decisions.actions}
    return ties.shuffled(order, before, after, quality), np.flatnonzero(first), tied
