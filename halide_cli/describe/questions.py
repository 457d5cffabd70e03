"""Whether a column that nobody named as the cluster would take a page's claims away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.findings import Findings, naming, quoted
from halide_cli.data.labels import A_CLUSTER, changes
from halide_cli.describe.behaviours import centred
from halide_cli.describe.description import Description
from halide_cli.ingest.settings import TableSettings
from halide_cli.stats.clusters import intraclass_correlation
from halide_cli.trajectories import Array

_MATTERS = 1.5  # a design effect: the variance by cluster over that of independent students
_FEWEST_LEVELS = 6  # fewer, as of gender or a letter grade, are clusters only by their name
_RESTATES = 0.9  # an intraclass correlation of the outcome
_MOST_CLAIMS = 30
_Side = tuple[Array, Array]  # values [trajectory, column], and their covariates


def require_clusters(description: Description, settings: TableSettings) -> None:
    """Ask only where the answer matters: a page that claims nothing needs none."""
    if settings.source != "table" or settings.columns.cluster is not None:
        return
    if not (columns := possible_clusters(description)):
        return
    key, findings = "dataset.columns.cluster", Findings()
    answers = {f"Yes, by {quoted(name)}": naming(key, name) for name in columns[:3]}
    findings.ask(
        f"{description.dataset.name}: students with the same value in column {quoted(columns[0])} "
        "are alike, and what the page would claim may be only a chance difference between those "
        "values. Are they taught or drawn together, as a class or a school is? The intervals and "
        "tests then go by that column.",
        answers | {"No": naming(key, settings.columns.student[0])},
    )
    raise findings.refusal()


def possible_clusters(description: Description) -> list[str]:
    """Columns with a large design effect on some claim, the largest first.

    For the covariance of x and y in clusters of size m, it is 1 + (m - 1) ICC(x) ICC(y) (Moulton).
    """
    claims = list(_claims(description))
    first = ~pd.Series(description.actions.people).duplicated().to_numpy()  # a person counts once
    effects: dict[str, float] = {}
    for name, levels, trend in _candidates(description) if claims else ():
        for rows, *sides in claims:
            own = rows & first & (levels >= 0)
            if len(sizes := np.bincount(codes := pd.factorize(levels[own])[0])) > 1:
                x, y = (_likeness(codes, v[own], np.c_[given, trend][own]) for v, given in sides)
                effect = 1 + (sizes @ sizes / sizes.sum() - 1) * x * y
                effects[name] = max(effect, effects.get(name, 0))
    return sorted((n for n in effects if effects[n] >= _MATTERS), key=lambda n: -effects[n])


def _likeness(codes: Array, values: Array, given: Array) -> float:
    """The largest intraclass correlation of a column of values, beyond the `given` columns."""
    left = values - given @ np.linalg.lstsq(given, values)[0]
    found = (intraclass_correlation(codes, own) for own in left.T if own.std() > 1e-6)
    return max(found, default=0.0)


def _claims(description: Description) -> Iterator[tuple[Array, _Side, _Side]]:
    """The trajectories in question, a mask; their amounts; and their outcome or their groups."""
    kinds, groups, outcome = description.kinds, description.groups, description.outcome
    clear = [p for p in description.distinct if description.correlations[p].sign][:_MOST_CLAIMS]
    apart = np.flatnonzero([each.sign for each in description.kind_correlations])
    x = centred(np.c_[description.behaviours.amounts[:, clear], kinds.labels[:, None] == apart])
    if outcome and x.size:
        yield outcome.graded, (x, outcome.covariates), (outcome.values[:, None], outcome.covariates)
    if groups and description.comparison and description.comparison.differs.any():
        x = centred(description.compared[:, description.comparison.differs][:, :_MOST_CLAIMS])
        members = np.eye(len(groups.names))[groups.labels]
        # Given the groups, or a true difference would make their own column a cluster.
        yield groups.labels >= 0, (x, members), (members, np.ones(len(x)))


def _candidates(description: Description) -> Iterator[tuple[str, Array, Array]]:
    """Each column with one value for a student: its levels [trajectory], and what to allow for.

    Where no name marks it as a cluster, it may be a measure such as age, whose trend is no sign,
    or the outcome again, as a letter. A few groups that are being compared are no cluster either.
    """
    dataset, outcome = description.dataset, description.outcome
    by = loose(description.groups.column) if description.groups else None
    for frame in (dataset.log.features.iloc[dataset.log.starts], dataset.unused, dataset.labels):
        for column, values in () if frame is None else frame.items():
            (levels, distinct), name = pd.factorize(values), str(column)
            named = bool(A_CLUSTER.search(name))
            fewest = 2 if named and loose(name) != by else _FEWEST_LEVELS
            if not fewest <= len(distinct) <= len(levels) / 1.5 or changes(dataset, name):
                continue
            if outcome and not named:
                rows = outcome.graded
                if intraclass_correlation(levels[rows] + 1, outcome.values[rows]) > _RESTATES:
                    continue
            numbers = pd.to_numeric(values.astype("str"), errors="coerce").rank(pct=True)
            yield name, levels, numbers.fillna(0).to_numpy() * (not named)
