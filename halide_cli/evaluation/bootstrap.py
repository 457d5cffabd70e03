"""The paired bootstrap over students, within each test semester.

A resample is a count for each student. Every metric is a function of sums weighted by those counts,
so a few matrix products serve a whole batch of resamples and no row is ever copied.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from halide_cli.evaluation.areas import BATCH, precision_area, roc_area, tally
from halide_cli.evaluation.metrics import SMALLEST_PROBABILITY
from halide_cli.trajectories import Array

_AREAS = {"auc": roc_area, "apr": precision_area}

# From counts [student, resample] to each metric's values [resample].
_Scorer = Callable[[Array], dict[str, Array]]


@dataclass(frozen=True)
class Interval:
    estimate: float  # on the students as they are
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def draw_counts(
    n_students: int, n_resamples: int, seed: int, semester: str, *, few: bool = False
) -> Array:
    """How often each resample holds each student. [student, 1 + resample]

    Column 0 is the sample itself. The draws depend on nothing but the arguments, which pairs the
    methods and keeps an interval the same whatever else is in the report. With `few` units, such as
    clusters, each resample draws one less, which makes its variance unbiased (Rao and Wu, 1988).
    """
    rng = np.random.default_rng([seed, zlib.crc32(semester.encode())])
    counts = np.ones((1 + n_resamples, n_students), dtype=np.uint8)
    for resample in counts[1:]:
        resample[:] = np.bincount(
            rng.integers(n_students, size=n_students - few), minlength=n_students
        )
    return counts.T


def resampled_scores(
    students: Array,
    actions: Array,
    probabilities: Sequence[Array],
    counts: Array,
    metrics: Sequence[str],
) -> dict[str, Array]:
    """What `metrics.score` gives on each resample, averaged over seeds. [resample]

    `students` [row] index the rows of `counts` [student, resample], and `actions` [row] the columns
    of `probabilities` [seed, row, action].
    """
    rows = _Rows(students, actions, probabilities, len(counts))
    scorers = [rows.confusion(), rows.log_loss()]
    scorers += [rows.one_against_rest(name) for name in _AREAS if name in metrics]
    batches = []
    for start in range(0, counts.shape[1], BATCH):
        # float32 holds counts exactly up to 16 million, at twice the speed.
        batch = np.ascontiguousarray(counts[:, start : start + BATCH], dtype=np.float32)
        batches.append({name: values for score in scorers for name, values in score(batch).items()})
    return {name: np.concatenate([batch[name] for batch in batches]) for name in metrics}


def percentile_interval(values: Array, confidence: float) -> Interval:
    """`values` [1 + resample] start with the estimate. Undefined resamples are left out."""
    defined = values[1:][~np.isnan(values[1:])]
    tail = (1 - confidence) / 2
    low, high = np.quantile(defined, [tail, 1 - tail]) if len(defined) else (np.nan, np.nan)
    return Interval(float(values[0]), float(low), float(high))


@dataclass(frozen=True, eq=False)
class _Rows:
    """One fold's predictions. Each method tallies by student once, and returns a scorer."""

    students: Array
    actions: Array
    probabilities: Sequence[Array]
    n_students: int

    def confusion(self) -> _Scorer:
        supports = self._tally(self.actions)
        predictions = [table.argmax(axis=1) for table in self.probabilities]
        guessed = [self._tally(predicted) for predicted in predictions]
        right = [self._tally(self.actions, predicted == self.actions) for predicted in predictions]

        def score(counts: Array) -> dict[str, Array]:
            support = (supports @ counts).astype(float)  # [action, resample]
            guesses, hits = (
                np.array([seed @ counts for seed in tallies], dtype=float)
                for tallies in (guessed, right)
            )  # [seed, action, resample]
            share = support / support.sum(axis=0)
            fractions = {
                "accuracy": (hits, support),
                "recall": (hits, support),
                "precision": (hits, guesses),
                "f1": (2 * hits, support + guesses),
                "jaccard": (hits, support + guesses - hits),
            }
            # Where there is nothing to divide by there is no hit either, and the score is 0.
            return {
                name: (share * top / np.maximum(bottom, 1)).sum(axis=1).mean(axis=0)
                for name, (top, bottom) in fractions.items()
            }

        return score

    def log_loss(self) -> _Scorer:
        taken = [table[np.arange(len(table)), self.actions] for table in self.probabilities]
        losses = -np.log(np.maximum(np.array(taken, float), SMALLEST_PROBABILITY)).mean(axis=0)
        totals = np.bincount(self.students, losses, self.n_students)
        lengths = np.bincount(self.students, minlength=self.n_students)
        return lambda counts: {"log_loss": (totals @ counts) / (lengths @ counts)}

    def one_against_rest(self, name: str) -> _Scorer:
        """The actions' areas, weighted by support. NaN where only one action was taken."""
        supports = self._tally(self.actions)
        areas = [
            _AREAS[name](
                self.students,
                self.n_students,
                self.actions == action,
                [table[:, action] for table in self.probabilities],
            )
            for action in np.unique(self.actions)
        ]

        def score(counts: Array) -> dict[str, Array]:
            support = supports @ counts
            mean = sum(area(counts) for area in areas) / support.sum(axis=0, dtype=float)
            return {name: np.where((support > 0).sum(axis=0) > 1, mean, np.nan)}

        return score

    def _tally(self, actions: Array, chosen: Array | None = None) -> csr_array:
        """How many of each student's chosen rows have each action. [action, student]"""
        weights = np.ones(len(actions)) if chosen is None else chosen
        shape = self.probabilities[0].shape[1], self.n_students
        return tally(actions, self.students, weights, shape).tocsr()
