"""How amounts go with the outcome: partial correlations, with intervals that hold all at once.

Each interval is the wider of two, on Fisher's scale. One takes students as independent, and its
critical value from the largest correlation under shuffled outcomes (Westfall and Young's max-T),
which allows for rare behaviours and skewed scores. The other is a jackknife over clusters.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import ndtr, stdtrit

from halide_cli.data.log import SMALLEST_GROUP, Dataset
from halide_cli.describe.sequences import Actions, head_counts, tally
from halide_cli.stats.intervals import Estimate, critical_t, freedom_of, jackknife_of_mean
from halide_cli.stats.splines import LinearSpline
from halide_cli.trajectories import Array

# A page has two families of claims, on the outcome and on groups. They leave some of its 5% over,
# since the adjustment for covariates is not exact.
FAMILY_ALPHA = 0.02
PERMUTATIONS = 1999
FEWEST_GRADED = 10
_NAMES = {"posttest": "posttest", "quality": "score", "expert": "share of experts"}  # by column
_STUDENTS_A_KNOT = 50
_ROUNDING = 1e-5  # relative, of single precision


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    values: Array  # [trajectory] NaN without a grade
    covariates: Array  # [trajectory, covariate] with the constant
    adjusted_for: list[str]

    @classmethod
    def of(cls, dataset: Dataset) -> "Outcome | None":
        """The posttest in percent, the quality or the mark of an expert, unless nobody differs."""
        grades = dataset.grades.astype(float)
        name = "posttest" if "posttest" in grades else "quality"
        values = grades[name].to_numpy() * (100 if name == "posttest" else 1)
        if "expert" in grades and (grades["expert"] == grades[name].fillna(0)).all():
            name = "expert"  # where it is the only grade, the quality is a copy of it
        if "pretest" in grades:
            values = np.where(grades["pretest"].isna(), np.nan, values)
        graded = ~np.isnan(values)
        if len(set(dataset.log.people[graded])) < FEWEST_GRADED or not np.ptp(values[graded]):
            return None
        # Each semester has its own exam, and may have its own rules.
        semesters = pd.get_dummies(dataset.log.keys["semester"], dtype=float).to_numpy()
        several = int(semesters[graded].any(axis=0).sum()) > 1
        columns, adjusted_for = [semesters], ["the semester"] * several
        if "pretest" in grades:
            pretest = grades[["pretest"]].to_numpy()
            spline = LinearSpline.fit(pretest[graded], min(graded.sum() // _STUDENTS_A_KNOT, 3))
            columns += [pretest, spline.of(pretest)]
            adjusted_for.insert(0, "the pretest")
        return cls(_NAMES[name], values, np.hstack(columns), adjusted_for)

    @property
    def graded(self) -> Array:
        return ~np.isnan(self.values)

    def among(self, chosen: Array) -> "Outcome":
        return replace(self, values=np.where(chosen, self.values, np.nan))

    def mean(self, chosen: Array, people: Array, units: Array, tests: int = 1) -> Estimate:
        """Among the `chosen` trajectories, a mask, with a jackknife over their units."""
        chosen = chosen & self.graded
        if len(np.unique(people[chosen])) < SMALLEST_GROUP:
            return Estimate(np.nan, np.nan, np.nan)
        values = self.values[chosen]
        variance, freedom = jackknife_of_mean(values, units[chosen])
        # As if with one more student like the rest, since a few may all have one score by chance.
        error = np.sqrt(variance + np.nanvar(self.values) / len(values) ** 2)
        return Estimate.around(values.mean(), critical_t(freedom, tests) * error)


def correlate(
    amounts: Array,
    outcome: Outcome,
    actions: Actions,
    rng: np.random.Generator | None,
    sorts: Array | None = None,
) -> list[Estimate]:
    """Each column of amounts [trajectory, column] with the outcome, given its covariates.

    Each of the `sorts` [column] has an equal part of FAMILY_ALPHA, so that hundreds of patterns do
    not hide a share or a kind. With no `rng`, each interval is one of 95% on its own.
    """
    amounts, covariates = amounts[outcome.graded], outcome.covariates[outcome.graded]
    values, people = outcome.values[outcome.graded], actions.people[outcome.graded]
    units, absent = actions.units[outcome.graded], np.isnan(amounts)
    found = np.full((4, amounts.shape[1]), np.nan)
    scaled = np.zeros(amounts.shape, np.float32)  # residuals of length 1
    # Columns lack the same students where their patterns have one length.
    blocks = pd.factorize(absent.sum(axis=0))[0]
    for block in np.unique(blocks):
        rows = np.flatnonzero(~absent[:, np.argmax(blocks == block)])
        columns = np.flatnonzero(blocks == block)
        shown, column = np.nonzero(amounts[np.ix_(rows, columns)])
        columns = columns[head_counts(people[rows][shown], column, len(columns)) >= SMALLEST_GROUP]
        if not len(columns) or len(rows) - (basis := orth(covariates[rows])).shape[1] < 3:
            continue
        x, y = (_residuals(each, basis) for each in (amounts[rows][:, columns], values[rows, None]))
        scaled[np.ix_(rows, columns)] = np.nan_to_num(x)
        found[:, columns] = _fisher(x, y, pd.factorize(units[rows])[0], basis.shape[1])
        found[1, columns] *= _for_short_sequences(y[:, 0], actions.lengths[outcome.graded][rows])
    z, plain, robust, freedom = found
    critical = np.full(len(z), critical_t(np.inf))
    if rng is not None and not np.isnan(z).all():
        y = np.nan_to_num(_residuals(values[:, None], orth(covariates)))[:, 0]
        sorts = np.zeros(len(z)) if sorts is None else sorts
        critical = _largest_by_chance(scaled, y.astype(np.float32), sorts, rng)
    margins = np.maximum(critical * plain, stdtrit(freedom, ndtr(critical)) * robust)
    return [Estimate(*np.tanh([c, c - m, c + m]).tolist()) for c, m in zip(z, margins, strict=True)]


def _residuals(values: Array, basis: Array) -> Array:
    """Of values [student, column], scaled to length 1. NaN where nothing is left."""
    values = values.astype(float)
    left = values - basis @ (basis.T @ values)
    lengths = np.linalg.norm(left, axis=0)
    return left / np.where(lengths > _ROUNDING * np.linalg.norm(values, axis=0), lengths, np.nan)


def _for_short_sequences(y: Array, lengths: Array) -> float:
    """A factor on the error, where those with the noisiest amounts have outlying residuals y."""
    noise = 1 / np.maximum(lengths - 2, 1)  # by its runs of three
    return float(np.sqrt(np.fmax(len(y) * np.average(y**2, weights=noise), 1)))


def _z(r: Array) -> Array:
    return np.arctanh(np.clip(r, _ROUNDING - 1, 1 - _ROUNDING))


def _fisher(x: Array, y: Array, units: Array, n_covariates: int) -> Array:
    """z, its two standard errors and the jackknife's degrees of freedom. [4, column]

    x [student, column] and y [student, 1] are residuals of length 1.
    """
    summing = tally(units, np.arange(len(units)), (int(units.max()) + 1, len(units)))
    r = (x * y).sum(axis=0)
    sum_x, sum_y, rest = summing @ x, summing @ y, len(x) - np.bincount(units)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):  # a unit that holds all of the spread
        spreads = (1 - summing @ x**2 - sum_x**2 / rest) * (1 - summing @ y**2 - sum_y**2 / rest)
        without = _z((r - summing @ (x * y) - sum_x * sum_y / rest) / np.sqrt(spreads))
    robust = np.sqrt(without.var(axis=0) * (len(rest) - 1))
    robust = np.where((spreads > _ROUNDING**2).all(axis=0) & (len(rest) > 1), robust, np.inf)
    plain = np.full(len(r), 1 / np.sqrt(len(x) - n_covariates - 2))
    freedom = np.full(len(r), freedom_of(np.bincount(units)))
    return np.array([_z(r), plain, robust, freedom])


def _largest_by_chance(x: Array, y: Array, sorts: Array, rng: np.random.Generator) -> Array:
    """Critical values [column], from each sort's largest |z| when y [student] is shuffled."""
    batches = np.array_split(np.arange(PERMUTATIONS), 40)
    shuffled = np.vstack([rng.permuted(np.tile(y, (len(b), 1)), axis=1) @ x for b in batches])
    names, places = np.unique(sorts, return_inverse=True)
    largest = np.sort([np.abs(shuffled[:, sorts == name]).max(axis=1) for name in names])
    r = largest[places, -int(FAMILY_ALPHA / len(names) * (PERMUTATIONS + 1))]
    return np.asarray(np.maximum(_z(r + _ROUNDING) * np.sqrt(len(y) - 3), critical_t(np.inf)))
