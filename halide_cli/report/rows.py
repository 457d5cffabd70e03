"""A table's rows: the runs that differ in nothing but their seed, named and in order."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import ExperimentRecord, ExperimentRow
from halide_cli.report.runs import Run, as_typed, in_order
from halide_cli.trajectories import Array

DATA_NAMES = {"e": "E", "e_plus_i": "E+I"}
# Keys that say which row or table a run belongs to, or that change no test score.
_NO_SETTINGS = {"method.name", "data", "seed", "workers", "validation", "experiment", "hydra"}
_NO_SETTINGS |= {"train_on", "first_semesters", "test_semesters", "folds", "n_folds"}
_NO_SETTINGS |= {"cache", "value", "groups"}
_UNRECORDED = {"quality.credit": "student"}  # how runs behaved before they had the key
_DIGITS = 7  # of a fingerprint, in a name

T = TypeVar("T")
K = TypeVar("K")


@dataclass(frozen=True, eq=False)
class Row:
    label: str  # the experiment's, or else the method
    method: str
    data: str
    group: str
    settings: Mapping[str, str]  # those that tell it from the others, by dotted key
    name: str  # unique within its table
    runs: Mapping[str, tuple[Run, ...]]  # by test semester: the finished runs, one per seed
    gaps: tuple[Run, ...] = ()  # the seeds that have no scores
    fixed: Mapping[str, str] = field(default_factory=dict)  # by its experiment; the label says them

    @property
    def title(self) -> str:
        """Its name beside a Data column."""
        return _qualified(self.label, describe(self.settings))

    @property
    def kind(self) -> tuple[str, ...]:
        """Rows of one kind are settings to choose from. An experiment's rows are each their own."""
        return self.label, self.method, self.data, self.group

    @property
    def finished(self) -> list[Run]:
        return list(dict.fromkeys(run for runs in self.runs.values() for run in runs))

    @property
    def configuration(self) -> dict[str, str]:
        """All its settings, telling or not, but for the version of the code."""
        first = (*self.finished, *self.gaps)[0]
        return {key: value for key, value in settings_of(first).items() if key != "code"}

    @property
    def seeds(self) -> list[int]:
        return sorted({run.record.seed for run in self.finished})

    def scores(self, students: str, protocol: str = "causal", *, validation: bool = False) -> Array:
        """The mean over seeds, NaN where there is none. [fold, metric]"""
        means = np.full((len(self.runs), len(METRICS)), np.nan)
        for fold, (semester, runs) in enumerate(self.runs.items()):
            tables = [run.validation if validation else run.scores for run in runs]
            if values := [table[semester, protocol, students] for table in tables if table]:
                means[fold] = np.mean(values, axis=0)
        return means


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose value is not the same throughout."""
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def describe(settings: Mapping[str, str]) -> list[str]:
    return [f"{short_key(key)}={value}" for key, value in settings.items()]


def short_key(key: str) -> str:
    return key.removeprefix("method.").removeprefix("dataset.")


def settings_of(run: Run) -> dict[str, str]:
    """All that can change a run's scores on given data and folds, but its method, data and seed."""
    settings = {
        key: value
        for key, value in (_UNRECORDED | run.typed).items()
        if key not in _NO_SETTINGS and key.partition(".")[0] not in _NO_SETTINGS
        # How a file was read is in the hash of the data.
        if not key.startswith("dataset.") or key.startswith("dataset.history.")
    }
    return settings | {"code": run.record.code[:_DIGITS]}


def build_rows(
    runs: Sequence[Run], semesters: Sequence[str], experiments: Sequence[ExperimentRecord]
) -> tuple[Row, ...]:
    """Rows from runs on the same data and folds, whatever order they come in."""
    jobs = {run: (_identity(run, "code"), run.record.seed) for run in runs}
    done = {job for run, job in jobs.items() if run.finished}
    # A job that failed once and finished later, perhaps with mended code, is no gap.
    current = [run for run, job in jobs.items() if run.finished or job not in done]
    rows = [
        _row(seeds, settings, semesters, experiments)
        for alike in grouped(current, _identity).values()
        for seeds, settings in _one_run_per_seed(alike)
    ]
    rows = _keep_telling_settings(rows, {key for run in runs for key in run.record.swept})
    planned = [(row.label, row.data) for experiment in experiments for row in experiment.rows]
    swept = sorted({tuple(map(str, run.record.grid.get("method", ()))) for run in runs})
    methods = [method for order in swept for method in order]

    def position(row: Row) -> tuple[Any, ...]:
        return (
            [*planned, (row.label, row.data)].index((row.label, row.data)),
            row.data,
            [*methods, row.method].index(row.method),
            row.method,
            [in_order(value) for value in row.settings.values()],
        )

    return named(sorted(rows, key=position))


def named(rows: Sequence[Row]) -> tuple[Row, ...]:
    """Names that are unique: the label, with as much as is needed of data, method and settings."""
    names = []
    for row in rows:
        namesakes = [other for other in rows if other.label == row.label]
        data = [data_name(row.data)] if any(o.data != row.data for o in namesakes) else []
        clash = any(o.data == row.data and o.method != row.method for o in namesakes)
        names.append(_qualified(row.label, data + [row.method] * clash + describe(row.settings)))
    return tuple(replace(row, name=name) for row, name in zip(rows, names, strict=True))


def data_name(data: str) -> str:
    return DATA_NAMES.get(data, data)


def _qualified(label: str, qualifiers: Sequence[str]) -> str:
    return f"{label} ({', '.join(qualifiers)})" if qualifiers else label


def _identity(run: Run, *ignored: str) -> tuple[Any, ...]:
    settings = sorted(item for item in settings_of(run).items() if item[0] not in ignored)
    return run.record.method, run.record.data, *settings


def _one_run_per_seed(runs: Sequence[Run]) -> list[tuple[list[Run], dict[str, str]]]:
    """Runs with the same seed and scores count once: one may only add validation scores."""

    def outcome(run: Run) -> tuple[int, bytes]:
        return run.record.seed, b"".join(run.scores[key].tobytes() for key in sorted(run.scores))

    distinct = [
        max(same, key=lambda run: (bool(run.validation), run.folder is not None))
        for _, same in sorted(grouped(runs, outcome).items())
    ]
    if max(Counter(run.record.seed for run in distinct).values()) == 1:
        return [(distinct, settings_of(distinct[0]))]
    # Something that the settings do not show differs, so no two of these are safely seeds.
    return [([run], settings_of(run) | {"run": run.record.key[:_DIGITS]}) for run in distinct]


def _row(
    seeds: Sequence[Run],
    settings: dict[str, str],
    semesters: Sequence[str],
    experiments: Sequence[ExperimentRecord],
) -> Row:
    record = seeds[0].record
    planned = _planned(seeds[0], experiments) or ExperimentRow(
        record.method, record.data, record.label or record.method, record.group or record.data
    )
    finished = tuple(run for run in seeds if run.finished)
    return Row(
        label=planned.label,
        method=record.method,
        data=record.data,
        group=planned.group,
        settings=settings,
        name=planned.label,
        runs=dict.fromkeys(semesters, finished),
        gaps=tuple(run for run in seeds if not run.finished),
        fixed={key: as_typed(value) for key, value in planned.settings.items()},
    )


def _planned(run: Run, experiments: Sequence[ExperimentRecord]) -> ExperimentRow | None:
    """The run's row of an experiment. A run from elsewhere joins the one that it fits best."""
    record = run.record
    rows = [row for experiment in experiments for row in experiment.rows]
    if (own := run.experiment_row) and any(row.settings for row in rows):
        return own
    fitting = [
        row
        for row in rows
        if (row.method, row.data) == (record.method, record.data)
        and all(as_typed(run.config.get(k)) == as_typed(v) for k, v in row.settings.items())
    ]
    return max(fitting, key=lambda row: len(row.settings), default=None)


def _keep_telling_settings(rows: Sequence[Row], swept: set[str]) -> list[Row]:
    """Keep what was swept or differs. That methods have different keys goes without saying."""
    shared = [
        key for key in varying([row.settings for row in rows]) if not key.startswith("method.")
    ]
    own = {
        method: varying([row.settings for row in alike])
        for method, alike in grouped(rows, lambda row: row.method).items()
    }

    labelled = {key for row in rows for key in row.fixed}
    namesakes = grouped(rows, lambda row: (row.label, row.method, row.data))
    between = {name: varying([row.settings for row in alike]) for name, alike in namesakes.items()}

    def telling(row: Row) -> dict[str, str]:
        keys = ({*shared, *own[row.method]} - labelled) | (swept - set(row.fixed))
        keys.update(between[row.label, row.method, row.data])
        return {key: value for key, value in row.settings.items() if key in keys}

    return [replace(row, settings=telling(row)) for row in rows]
