"""Finds the columns whose members shared their draws, as those of a class do."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from halide_cli.data.cells import loose
from halide_cli.data.labels import A_CLUSTER
from halide_cli.stats.clusters import sums_by
from halide_cli.stats.splits import numbered
from halide_cli.trajectories import Array
from halide_cli.value.context import Context
from halide_cli.value.draws import ALARM, MOSTLY, Draws
from halide_cli.value.study import Study
from halide_cli.value.terms import start_residuals

_MOST_LEVELS = 0.9  # of a label, for each student: with more, it is an id
_CONSTANT = 0.8  # the agreement from which a level has one action, but for a few who moved
_MOST_CROSSED = 20  # labels whose pairs are tried


def cluster_columns(
    study: Study, context: Context, draws: Draws, *, constant_only: bool
) -> list[str]:
    """The labels whose members seem to have shared their draws, the likeliest first.

    A label that goes only loosely with the draws counts if it predicts the outcome too, since it
    cannot otherwise mislead.
    """
    if context.alone:
        return []
    found = []
    for name, column in context.labels.items():
        levels = levels_of(column)
        n_levels, numbers = levels.max() + 1, pd.to_numeric(column, errors="coerce")
        few = n_levels <= study.n_actions + 1
        if not 1 < n_levels <= _MOST_LEVELS * study.n_students or _names_actions(column, context):
            continue
        likeness = draws.likeness(levels[study.owners])
        if likeness.p_value * context.labels.shape[1] >= ALARM:
            continue
        if likeness.correlation >= MOSTLY:
            echoes_the_arm = column.nunique() <= study.n_actions or _is_dose(study, column)
            if echoes_the_arm and not A_CLUSTER.search(str(name)):
                continue
        else:
            if constant_only or name in context.unused or (few and name in context.columns):
                continue
            # Another result of the course, such as a mark, follows the action through the outcome.
            given = np.c_[study.centred, numbers.rank() if numbers.nunique() > 2 else 0 * levels]
            beyond = draws.likeness(levels[study.owners], np.nan_to_num(given)[study.owners])
            if beyond.p_value >= ALARM or not _predicts_outcome(study, levels):
                continue
        found.append((-round(likeness.correlation, 1), n_levels, str(name)))
    return [name for *_, name in sorted(found)]


def crossed_columns(study: Study, context: Context, draws: Draws, found: list[str]) -> list[str]:
    """Two labels that only together name what was drawn, such as a school and its class 7A.

    Where classes are drawn within schools, neither alone goes with the draws. The one with more
    levels comes first. `found` are the `cluster_columns`, of which one may do alone.
    """
    levels = {name: levels_of(column) for name, column in context.labels.items()}
    if context.alone or any(_agreement(study, levels[name]) > _CONSTANT for name in found):
        return []
    names = [
        name
        for name in sorted(levels, key=lambda name: not A_CLUSTER.search(str(name)))
        if 0 < levels[name].max() < study.n_students / 2
        and _agreement(study, levels[name]) <= _CONSTANT
    ][:_MOST_CROSSED]
    pairs = list(combinations(sorted(names, key=lambda name: -levels[name].max()), 2))
    for pair in pairs:
        both = levels_of(*(pd.Series(levels[name]) for name in pair))
        if both.max() < study.n_actions or _agreement(study, both) <= _CONSTANT:
            continue  # with no more levels than arms, the two only code the arm
        if any(_is_dose(study, context.labels[name]) for name in pair):
            continue
        if draws.likeness(both[study.owners]).p_value * len(pairs) < ALARM:
            return list(pair)
    return []


def _agreement(study: Study, levels: Array) -> float:
    """Cohen's kappa of the first actions of two students of one level [student]."""
    counts = sums_by(levels, study.taken[study.starts])
    sizes, by_chance = counts.sum(axis=1), np.sum((counts.sum(axis=0) / study.n_students) ** 2)
    agreed = np.sum(counts * (counts - 1)) / max(sizes @ (sizes - 1), 1)
    return float((agreed - by_chance) / max(1 - by_chance, 1e-9))


def levels_of(column: pd.Series, *others: pd.Series) -> Array:
    """Of the columns together. A student with an empty cell is alone in a level. [student]"""
    codes = pd.factorize(column)[0]
    codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    return numbered(codes * len(codes) + levels_of(*others)) if others else codes


def _is_dose(study: Study, column: pd.Series) -> bool:
    """A number that is 0 or empty in one whole arm."""
    numbers = pd.to_numeric(column.astype("str"), errors="coerce")
    if numbers.count() < column.count() or "group" in str(column.name).lower():
        return False
    return any(not numbers[own].fillna(0).any() for own in study.taken[study.starts].T > 0)


def within_clusters(study: Study, levels: Array) -> bool:
    return bool(pd.Series(study.clusters).groupby(levels).nunique().max() == 1)


def _names_actions(column: pd.Series, context: Context) -> bool:
    return {loose(str(label)) for label in column.dropna().unique()} <= set(
        map(loose, context.actions)
    )


def _predicts_outcome(study: Study, levels: Array) -> bool:
    """By a one-way analysis of variance, beyond the features."""
    residuals, levels = start_residuals(study), pd.factorize(levels[study.graded])[0]
    residuals = residuals - residuals.mean()
    between = np.sum(sums_by(levels, residuals) ** 2 / np.bincount(levels))
    freedom = levels.max(), len(levels) - levels.max() - 1
    within = max(residuals @ residuals - between, 1e-300)
    return bool(fdtrc(*freedom, between / within * freedom[1] / max(freedom[0], 1)) < 0.2)
