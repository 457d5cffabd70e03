"""Groups a log's events into a few candidate actions."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from halide_cli.data.cells import matches

MOST_ACTIONS = 10
_COVERED = 0.99  # the share of the rows that a grouping's commonest patterns should match
_RARE = 0.005  # of the rows

# From the finest to the coarsest: Quiz 3 viewed, Quiz: Fractions, Quiz about fractions.
_GROUPINGS: tuple[Callable[[str], str], ...] = (
    lambda event: re.sub(r"\d+", "*", event) if re.search(r"[^\W\d]", event) else event,
    lambda event: re.sub(r"(?<=\w)(?:(: | - )|\s*\d).*", r"\1*", event),
    lambda event: re.sub(r"^(\W*[^\W\d_]++).+", r"\1*", event),
)


@dataclass(frozen=True)
class Candidate:
    name: str
    patterns: Sequence[str]
    count: int


def candidates(counts: pd.Series) -> list[Candidate]:
    """Actions for these events, commonest first unless a wider pattern would hide one."""
    if len(counts) <= MOST_ACTIONS // 2:
        return tally(_by_name(list(counts.index)), counts)[0]
    sizes = counts
    for grouping in _GROUPINGS:
        members = counts.groupby(counts.index.map(grouping))
        grouped = members.sum()
        if grouping is _GROUPINGS[0]:  # a lone Quiz 1 keeps its number
            grouped = grouped.rename(members.idxmax()[members.size() == 1].to_dict())
        if 2 <= len(grouped) < len(sizes):
            sizes = grouped.sort_values(ascending=False, kind="stable")
        if sizes.iloc[:MOST_ACTIONS].sum() >= _COVERED * counts.sum():
            break
    if len(sizes) > 2 * MOST_ACTIONS:  # a few more are no reason to leave rows out
        sizes = sizes[sizes >= min(_RARE * counts.sum(), sizes.iloc[1])].iloc[:MOST_ACTIONS]
    patterns = sorted(
        sizes.index, key=lambda own: -sum(matches(own, other) for other in sizes.index)
    )
    return tally(_by_name(patterns), counts)[0]


def _by_name(patterns: Sequence[str]) -> dict[str, list[str]]:
    actions: dict[str, list[str]] = {}
    for pattern in patterns:
        actions.setdefault(_name(pattern), []).append(pattern)
    return actions


def tally(
    actions: Mapping[str, Sequence[str]], counts: pd.Series
) -> tuple[list[Candidate], pd.Series]:
    """How many rows each action takes, and the counts of the events that none does."""
    found = []
    for name, patterns in actions.items():
        taken = [any(matches(event, pattern) for pattern in patterns) for event in counts.index]
        chosen = pd.Series(taken, counts.index, dtype=bool)
        found.append(Candidate(name, patterns, int(counts[chosen].sum())))
        counts = counts[~chosen]
    return found, counts


def _name(pattern: str) -> str:
    last = pattern.rstrip("/").rpartition("/")[2] if "://" in pattern else pattern
    return "_".join(re.findall(r"[^\W_]+", last.casefold())) or "other"
