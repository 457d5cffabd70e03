"""Sort runs into comparisons: only runs on the same data, folds and experts share a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold
from halide_cli.evaluation.record import DatasetRecord, ExperimentRecord
from halide_cli.pages.text import listed
from halide_cli.report.missing import missing_jobs
from halide_cli.report.predictions import PredictionFiles
from halide_cli.report.rows import Row, build_rows, describe, grouped, varying
from halide_cli.report.runs import Run, as_typed, find_runs, read_run


@dataclass(frozen=True, eq=False)
class Comparison:
    """Rows that were scored on the very same decisions, and so may be compared in pairs."""

    title: str  # names the data, and says so if it is simulated
    dataset: DatasetRecord
    folds: tuple[Fold, ...]
    rows: tuple[Row, ...]
    experiments: tuple[ExperimentRecord, ...]
    predictions: PredictionFiles = field(default_factory=PredictionFiles, repr=False)

    @property
    def semesters(self) -> list[str]:
        """Those that are tested."""
        return [fold.test for fold in self.folds]

    @property
    def temporal(self) -> bool:
        """Whether each fold tests a later semester, and not some of the students."""
        runs = (run for row in self.rows for run in (*row.finished, *row.gaps))
        return all(run.record.temporal for run in runs)

    @cached_property
    def families(self) -> list[list[Row]]:
        """The rows that are settings of one method. Versions of the code are not settings."""

        def family(row: Row) -> tuple[str | None, ...]:
            return *row.kind, row.settings.get("code"), row.settings.get("run")

        return list(grouped(self.rows, family).values())

    @property
    def has_rival_settings(self) -> bool:
        """Then to name the best row would be to choose a setting on the test students."""
        return len(self.families) < len(self.rows)

    @cached_property
    def warnings(self) -> list[str]:
        """What the runs were warned of, for the terminal alone: a message may name students.

        One that only some rows drew names them.
        """
        scored = [row for row in self.rows if row.finished]
        drawn: dict[str, dict[str, None]] = {}
        for row in scored:
            for warning in (each for run in row.finished for each in run.record.warnings):
                drawn.setdefault(warning, {})[row.name] = None
        return [
            warning if len(names) == len(scored) else f"{listed(names)}: {warning}"
            for warning, names in drawn.items()
        ]

    def matches(self, name: str, data: str | None = None) -> list[Row]:
        rows = [row for row in self.rows if data in (None, row.data)]
        exact = [row for row in rows if row.name == name]
        return exact or [row for row in rows if name in (row.label, row.method)]

    def row(self, name: str, data: str | None = None) -> Row:
        """The row with this name, label or method, such as `row("edm", "e_plus_i")`."""
        if len(matches := self.matches(name, data)) != 1:
            cause = "More than one row" if matches else "No row"
            names = "; ".join(row.name for row in matches or self.rows)
            raise InputError(f"{cause} of {self.title} is called {name!r}. Choose from: {names}.")
        return matches[0]


@dataclass(frozen=True)
class Results:
    comparisons: tuple[Comparison, ...]
    unplaced: tuple[Run, ...]  # jobs without scores whose data is not known

    @property
    def gaps(self) -> list[str]:
        """A sentence for each job that has no scores, with its error, which may name students."""
        return self._gaps(errors=True)

    @property
    def shareable_gaps(self) -> list[str]:
        return self._gaps(errors=False)

    def _gaps(self, *, errors: bool) -> list[str]:
        several = len(self.comparisons) > 1
        placed = [
            (f"{row.name} on {comparison.title}" if several else row.name, run)
            for comparison in self.comparisons
            for row in comparison.rows
            for run in row.gaps
        ]
        unplaced = [(_job_name(run), run) for run in self.unplaced]
        return [
            f"{name}, seed {run.record.seed}, {run.problem(errors).rstrip('.')}."
            for name, run in placed + unplaced
        ]


def load_results(folders: Sequence[Path], *, sweep: Path | None = None) -> Results:
    """Read every run at or under `folders`.

    Whoever names single jobs of a sweep does not miss its others, unless that sweep is `sweep`.
    """
    runs: dict[Path, Run] = {}
    in_sweeps: dict[Path, Run] = {}
    for folder in map(Path, folders):
        for path in find_runs(folder):
            run = runs.setdefault(path.resolve(), read_run(path))
            if path != folder or path.parent == sweep:
                in_sweeps[path.resolve()] = run
    everything = [*runs.values(), *missing_jobs(list(in_sweeps.values()))]
    tables = grouped((run for run in everything if run.record.dataset), _what_is_scored)
    return Results(
        _told_apart([_comparison(alike) for alike in tables.values()], list(tables.values())),
        tuple(run for run in everything if run.record.dataset is None),
    )


def _expert_rule(run: Run) -> dict[str, str]:
    """Standardising and credit change the weights, but not who is an expert."""
    return {
        key: as_typed(value)
        for key, value in sorted(run.config.items())
        if key.startswith("quality.") and key not in ("quality.standardise", "quality.credit")
    }


def _split(run: Run) -> dict[str, str]:
    return {} if run.record.temporal else {"n_folds": as_typed(run.config.get("n_folds"))}


def _what_is_scored(run: Run) -> tuple[Any, ...]:
    assert run.record.dataset is not None
    return run.record.dataset.hash, run.folds, *(_split(run) | _expert_rule(run)).items()


def _comparison(runs: Sequence[Run]) -> Comparison:
    datasets = [run.record.dataset for run in runs if run.record.dataset]
    # The simulator's data is still simulated when it is read back from files.
    dataset = max(datasets, key=lambda each: each.simulated)
    named = (run.record.experiment for run in runs if run.record.experiment)
    experiments = tuple({repr(each): each for each in named}.values())
    copies = grouped(runs, lambda run: run.record.key or id(run)).values()
    distinct = [max(same, key=lambda run: run.finished) for same in copies]
    folds = runs[0].folds
    title = dataset.name
    if dataset.simulated and "simulated" not in title:
        title += " (simulated)"
    if title == "simulated":
        title = "simulated data"
    rows = build_rows(distinct, [fold.test for fold in folds], experiments)
    return Comparison(title, dataset, folds, rows, experiments)


def _told_apart(
    comparisons: Sequence[Comparison], runs: Sequence[Sequence[Run]]
) -> tuple[Comparison, ...]:
    """Add to equal titles what differs between their tables."""
    traits = {
        comparison: _traits(comparison, alike[0])
        for comparison, alike in zip(comparisons, runs, strict=True)
    }
    titled = []
    for comparison, own in traits.items():
        namesakes = [traits[other] for other in comparisons if other.title == comparison.title]
        keys = varying(namesakes)
        settings = [key for key in keys if key not in ("hash", "folds")]
        if len({tuple(map(each.get, settings)) for each in namesakes}) == len(namesakes):
            keys = settings
        words = describe({key: own[key] for key in keys if key in own})
        titled.append(replace(comparison, title=", ".join([comparison.title, *words])))
    return tuple(titled)


def _traits(comparison: Comparison, run: Run) -> dict[str, str]:
    # Only swept keys of the data set are named: the others hold paths.
    keys = ["train_on", "first_semesters", *(k for k in run.record.swept if "dataset." in k)]
    return (
        {key: as_typed(run.config[key]) for key in keys if key in run.config}
        | _split(run)
        | _expert_rule(run)
        | {"folds": as_typed(comparison.semesters), "hash": comparison.dataset.hash[:7]}
    )


def _job_name(run: Run) -> str:
    swept = {key: as_typed(value) for key, value in run.record.swept.items() if key != "seed"}
    return " ".join(describe({"method": run.record.method, "data": run.record.data} | swept))
