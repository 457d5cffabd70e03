"""One test for leaks: how much AUC, on held-out students, does a column add to the past?"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from halide_cli.data.coding import numbers
from halide_cli.data.findings import quoted
from halide_cli.data.log import Dataset, Log
from halide_cli.data.quality import returns
from halide_cli.ingest.checks.past import Past, areas, held_out_regression
from halide_cli.trajectories import Array

# Honest columns of the public logs add up to 0.06, and a copy in half of the rows adds 0.23.
TOO_MUCH = 0.10
_TOO_MUCH_FOR_ONE = 0.25  # for one action, or from all columns together
_SETTLED = 0.05  # the share of an action's missing AUC that a copy of it leaves
_TRACKS = 0.8  # a correlation with the final grade that no earlier grade is known to reach
_CHANCE = 4.5  # standard errors: the AUC that the luckiest of many columns may add
_ENOUGH = 20  # rows or students, below which chance can look like anything
_BINS = 16
_MOST_SUMMED = 300  # columns


@dataclass(frozen=True, eq=False)
class LeakTest:
    log: Log
    past: Past
    # Whether predictions will be scored. To an estimate of learning gain, a trait of the student
    # that goes with their choices is a confounder to adjust for.
    scored: bool = True

    def of_features(self, names: Collection[str]) -> dict[str, str]:
        """Why each of these columns looks as if it were recorded after its row's action."""
        found = {name: why for name in names if (why := self._of_feature(name))}
        if found and self.log.tied is not None:
            # A column that differs within a moment may honestly record its earlier rows.
            informed = replace(self, past=self.past.with_ties(self.log))
            for name in list(found):
                values = pd.factorize(self.log.features[name])[0]
                moments = pd.DataFrame({"moment": self.log.leads, "value": values})
                if not moments.duplicated().any():  # it tells a row's place, and so its own time
                    found[name] += ". If it numbers the rows, name it in dataset.columns.order"
                elif (values != values[self.log.leads]).any() and not informed._of_feature(name):
                    del found[name]
        return found | self._of_sums([name for name in names if name not in found])

    def of_outcomes(self) -> dict[str, str]:
        """The outcomes that hold the next row's action.

        An honest one may add much, as a mistake foretells a hint, so only a copy counts.
        """
        return {
            str(name): why
            for name, column in self.log.outcomes.items()
            if (why := self._tells("one row earlier, it", self._before(column), copies_only=True))
        }

    def _of_feature(self, name: str) -> str | None:
        column = self.log.features[name]
        values = numbers(column)[self.past.rows]
        with np.errstate(over="ignore", invalid="ignore"):
            change = values - self._before(column)
        if column.dtype == "category":
            change = np.sign(abs(change))
        trait = not (self.scored or np.nan_to_num(change).any())
        why = self._tells("its value", values, copies_only=trait)
        return why or self._tells("its change", change)

    def _before(self, column: pd.Series) -> Array:
        """The value at the last row that each sampled row can see. [row]"""
        leads = self.log.leads[self.past.rows]
        return np.where(self.log.steps[leads] > 0, numbers(column)[leads - 1], np.nan)

    def _tells(self, what: str, values: Array, *, copies_only: bool = False) -> str | None:
        for codes in filter(self._is_worth_testing, _codings(values)):
            reached = areas(self.past.targets, self._with_offsets(codes))
            if not copies_only and (added := self._too_much(reached)):
                return f"{what} adds {added}"
            if action := self._settled(reached):
                return f"{what} all but settles {quoted(action)}"
        return None

    def _of_sums(self, names: Collection[str]) -> dict[str, str]:
        """Columns that tell an action only together, as a total before it and after it do."""
        table = self.log.features[list(names)[:_MOST_SUMMED]].select_dtypes("number")
        table = table.iloc[self.past.rows].pipe(lambda own: own / own.abs().max())
        table = ((table - table.mean()) / table.std()).dropna(axis=1, how="all").fillna(0.0)
        if table.shape[1] < 2:
            return {}
        past, inputs = self.past, np.column_stack([table, self.past.forecasts])
        # On its principal axes, a small difference between two columns is not penalised away.
        variances, axes = np.linalg.eigh(np.cov(inputs.T))
        axes = axes[:, variances > 1e-14] / np.sqrt(variances[variances > 1e-14])
        reached = areas(past.targets, held_out_regression(inputs @ axes, past.targets, past.parts))
        added = (reached - self._areas) @ past.shares
        if action := self._settled(reached):
            why = f"with other columns, it all but settles {quoted(action)}"
        elif self.scored and added > max(_TOO_MUCH_FOR_ONE, _CHANCE * self._errors @ past.shares):
            why = f"with other columns, it adds {added:.2f} of AUC to the student's past"
        else:
            return {}
        weights = np.linalg.lstsq(inputs - inputs.mean(axis=0), past.targets[:, :-1])[0]
        weights = abs(weights[: table.shape[1]]).max(axis=1)
        return dict.fromkeys(table.columns[weights >= weights.max() / 4], why)

    def _too_much(self, reached: Array) -> str | None:
        """The AUC [target] that was reached, in words, if it is too far above the past's."""
        added, shares = reached - self._areas, self.past.shares
        if added @ shares > max(
            TOO_MUCH, _CHANCE * np.sqrt(2) * np.hypot.reduce(shares * self._errors)
        ):
            return f"{added @ shares:.2f} of AUC to the student's past"
        added = np.where(added > np.maximum(_TOO_MUCH_FOR_ONE, _CHANCE * self._errors), added, 0)[
            :-1
        ]
        action = quoted(self.past.names[added.argmax()])
        return f"{added.max():.2f} of AUC for the action {action}" if added.any() else None

    @cached_property
    def _errors(self) -> Array:
        """The standard error of an AUC under chance. [target]"""
        hits = self.past.targets.sum(axis=0).clip(1, len(self.past.rows) - 1)
        return np.asarray(np.sqrt((1 / hits + 1 / np.maximum(len(self.past.rows) - hits, 1)) / 12))

    def _settled(self, reached: Array) -> str | None:
        """A rare action, or one that the past nearly tells, leaves little mean AUC to add."""
        hits, missing = self.past.targets.sum(axis=0), 1 - self._areas
        judged = (np.minimum(hits, len(self.past.rows) - hits) >= _ENOUGH) & (missing > 0.02)
        found = np.flatnonzero(judged & (1 - reached < _SETTLED * missing))
        return self.past.names[found[0]] if len(found) else None

    @cached_property
    def _areas(self) -> Array:
        """The past's own AUC. Held out, noise scores under 0.5, which is no room to add."""
        return np.maximum(areas(self.past.targets, self.past.forecasts), 0.5)

    @cached_property
    def _residuals(self) -> Array:
        """What the past leaves, with a sum of squares of 1. [target, row]"""
        residuals = (self.past.targets - self.past.forecasts).T
        residuals = residuals - residuals.mean(axis=1, keepdims=True)
        return residuals / np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-9)

    def _is_worth_testing(self, codes: Array) -> bool:
        """Most columns explain next to nothing that the past leaves, which is quick to see."""
        sizes = np.bincount(codes)
        sums = np.array([np.bincount(codes, residuals) for residuals in self._residuals])
        explained = (sums**2 / np.maximum(sizes, 1)).sum(axis=1) - len(sizes) / len(codes)
        return bool(explained.max() > 0.02)

    def _with_offsets(self, codes: Array) -> Array:
        """The past's logits [row, target], plus an offset for each code from the other parts.

        An offset is the log of the odds ratio between what the code's rows did and what the past
        expected of them, with one imagined row that did as expected.
        """
        past, n_codes = self.past, codes.max() + 1
        cells, shape = past.parts.of_row * n_codes + codes, (past.parts.count, n_codes)

        def of_others(weights: Array) -> Array:
            sums = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
            return (sums.sum(axis=0) - sums).ravel()[cells]

        sizes = of_others(np.ones(len(codes))) + 1
        scores = _logit(past.forecasts)
        for target, (taken, forecast) in enumerate(
            zip(past.targets.T, past.forecasts.T, strict=True)
        ):
            seen, expected = ((of_others(x) + forecast.mean()) / sizes for x in (taken, forecast))
            scores[:, target] += _logit(seen) - _logit(expected)
        return scores


def _logit(shares: Array) -> Array:
    return np.asarray(np.log(shares / (1 - shares)))


def _codings(values: Array) -> Iterator[Array]:
    """Codes [row] for each value, if they recur, and for each quantile. Empty is a code too."""
    codes, distinct = pd.factorize(values, sort=True)
    if len(distinct) <= max(_BINS, len(values) / 4):
        yield codes + 1
    if len(distinct) > _BINS:
        below = np.cumsum(np.bincount(codes + 1))[:-1]  # [value] rows under it
        bins = min(_BINS, max(2, len(values) // _ENOUGH))
        yield np.append(below * bins // len(values) + 1, 0)[codes]


def tracking_grades(dataset: Dataset, columns: pd.DataFrame) -> dict[str, str]:
    """The columns that stay the same for a student, and go with the grade that they end with."""
    log, grades = dataset.log, dataset.grades
    finals = {"final grade": pd.Series(returns(grades))}
    if "posttest" in grades:
        finals = {"posttest": grades["posttest"], "gain": finals["final grade"]}
    found = {}
    for name, column in columns.items():
        values = numbers(column)
        if not np.array_equal(values[log.starts], values[log.starts + log.lengths - 1], True):
            continue
        own = column.iloc[log.starts].reset_index(drop=True)
        known = own.notna().sum()
        if known < _ENOUGH / 2 or not np.array_equal(values, values[log.starts][log.owners], True):
            continue
        # A copy of the pretest may go closely with the posttest, and is honest.
        earlier = _correlation(own, grades["pretest"]) if "pretest" in grades else 0.0
        floor = max(_TRACKS, earlier, np.tanh(4 / np.sqrt(known - 3)))
        closest, grade = max((_correlation(own, final), kind) for kind, final in finals.items())
        if closest > floor:
            found[str(name)] = f"it never changes for a student, and tracks their {grade}"
    return found


def _correlation(column: pd.Series, grade: pd.Series) -> float:
    """Spearman's, without its sign. Of categories, the correlation ratio less chance's share."""
    known = column.notna() & grade.notna()
    column, ranks = column[known], grade[known].rank()
    if (
        column.nunique() < 2
        or ranks.nunique() < 2
        or (column.dtype == "category" and column.is_unique)
    ):
        return 0.0
    if column.dtype != "category":
        return float(abs(np.corrcoef(column.rank(), ranks)[0, 1]))
    left = ((ranks - ranks.groupby(column).transform("mean")) ** 2).sum()
    return float(np.sqrt(max(1 - left / (len(column) - column.nunique()) / ranks.var(), 0.0)))
