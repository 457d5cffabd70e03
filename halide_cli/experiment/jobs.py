"""Check every job of a run or a sweep, and read its data, before any of them is fitted."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.data.findings import listing, quoted
from halide_cli.data.fingerprint import fingerprint
from halide_cli.data.log import Dataset
from halide_cli.data.quality import QualitySettings, Ranking
from halide_cli.dotted import leaves
from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold, deal, student_folds, temporal_folds
from halide_cli.evaluation.metrics import METRICS
from halide_cli.evaluation.record import DatasetRecord, ExperimentRecord, ExperimentRow, RunRecord
from halide_cli.experiment import fingerprints
from halide_cli.experiment.recipe import Recipe, split, validation_fold, warnings_in
from halide_cli.experiment.settings import ExperimentSettings, JobRequest, RunSettings
from halide_cli.ingest.sources import load_dataset, reading_config
from halide_cli.methods.base import build_method
from halide_cli.settings import build

NODES = ("method", "dataset", "quality")
# A sweep over these alone compares methods or repeats them: there is no setting to choose.
NOT_TUNED = {"method", "data", "seed"}
CACHE_FOLDER = ".cache"

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Job:
    request: JobRequest
    recipe: Recipe
    folds: tuple[Fold, ...]  # those that are tested
    validated: bool
    record: RunRecord  # as it stands before the first fit
    groups: pd.DataFrame | None  # the content of groups.csv

    @property
    def name(self) -> str:
        swept = {key: value for key, value in self.record.swept.items() if key not in NOT_TUNED}
        record = self.record
        swept = (self.request.row.settings if self.request.row else {}) | swept
        settings = {"method": record.method, "data": record.data, **swept, "seed": record.seed}
        return " ".join(f"{key}={value}" for key, value in settings.items())

    @property
    def fits(self) -> list[Fold]:
        """Most folds that validate are tested anyway, and so cost nothing."""
        validating = map(validation_fold, self.folds) if self.validated else ()
        return list(dict.fromkeys([*self.folds, *validating]))


@dataclass(frozen=True, eq=False)
class Source:
    """A data set, and what has been worked out about it so far."""

    dataset: Dataset
    checked: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def record(self) -> DatasetRecord:
        dataset = self.dataset
        return DatasetRecord(
            dataset.name, fingerprint(dataset), dataset.simulated, dataset.semesters
        )

    def groups(self, columns: Sequence[str]) -> pd.DataFrame | None:
        """The content of groups.csv: only the `columns` of the grades that were asked for."""
        if not columns:
            return None
        groups = pd.DataFrame() if self.dataset.groups is None else self.dataset.groups
        if unknown := [name for name in columns if name not in groups]:
            raise InputError(
                f"groups: the grades have no column {quoted(unknown[0])} to group students by. "
                f"Those that can serve: {listing(map(quoted, groups), most=30) or 'none'}."
            )
        keys = self.dataset.log.keys[["student", "semester"]]
        return keys.join(groups[list(dict.fromkeys(columns))])


class Sources:
    """Reads each data set once, however many jobs use it."""

    def __init__(self) -> None:
        self._read: dict[str, Source | InputError] = {}

    def of(self, recipe: Recipe) -> Source:
        # No digest, which would sort the keys: of dataset.actions, the first match wins.
        key = repr(
            [recipe.dataset_config, recipe.settings.first_semesters, recipe.settings.temporal]
        )
        if key not in self._read:
            try:
                self._read[key] = Source(read_dataset(recipe))
            except InputError as error:
                self._read[key] = error
        source = self._read[key]
        if isinstance(source, InputError):
            raise source
        return source


def read_dataset(recipe: Recipe) -> Dataset:
    first_only = recipe.settings.first_semesters
    needs_order = recipe.settings.temporal or first_only is not None
    dataset = load_dataset(recipe.dataset_config, needs_order=needs_order)
    kept = dataset.semesters[:first_only]
    if kept == dataset.semesters:
        return dataset
    first = dataset.select(dataset.log.keys["semester"].isin(kept).to_numpy())
    return replace(first, semesters=kept, findings=dataset.findings)


def read_recipe(config: Mapping[str, Any], sweep: Path | None = None) -> Recipe:
    for node in NODES:
        if not isinstance(config.get(node), Mapping):
            raise InputError(f"No {node} is chosen. Name one, as in {node}=NAME.")
    root = {key: value for key, value in config.items() if key not in NODES}
    parts: list[Callable[[], Any]] = [
        lambda: build_method(config["method"]),
        lambda: build(RunSettings, root, ""),
        lambda: build(QualitySettings, config["quality"], "quality"),
    ]
    method, settings, quality = _all_or_every_problem(lambda part: part(), parts)
    if settings.device == "cuda":
        _require_gpu()
    cache = _stage_cache(settings.cache, sweep, type(method))
    return Recipe(method, settings, quality, dict(config["dataset"]), cache)


def _stage_cache(wanted: bool | str | None, sweep: Path | None, method: type) -> StageCache:
    """A job on its own has no other to share with, so it gets a cache only by naming a folder."""
    if isinstance(wanted, str):
        folder = Path(wanted).expanduser()
        if any(path.is_file() for path in (folder, *folder.parents)):
            raise InputError(f"cache={wanted} is a file. Give true, false or a folder.")
    elif wanted and sweep:
        folder = sweep / CACHE_FOLDER
    else:
        return NO_CACHE
    scope = fingerprints.code_fingerprint() + fingerprints.custom_code_fingerprint(method)
    return StageCache(folder.resolve(), scope)


def prepare(
    requests: Sequence[JobRequest],
    sources: Sources,
    sweep: Path | None = None,
    *,
    to_run: bool = True,
) -> tuple[list[Job], list[str]]:
    """The distinct jobs, and warnings about them. One InputError lists the problems of them all.

    Jobs that are not `to_run` go without the code's fingerprint and versions, which take time.
    """
    code = fingerprints.code_fingerprint() if to_run else ""
    recipes = _all_or_every_problem(lambda request: read_recipe(request.config, sweep), requests)
    jobs = _all_or_every_problem(
        lambda pair: _job(*pair, sources.of(pair[1]), code), zip(requests, recipes, strict=True)
    )
    distinct: dict[str, Job] = {}
    for job in jobs:
        distinct.setdefault(job.record.key, job)
    checks = _all_or_every_problem(
        lambda job: _all_or_every_problem(
            lambda fold: _check_fold(sources.of(job.recipe), fold, job.recipe), job.fits
        ),
        distinct.values(),
    )
    warnings = [warning for of_job in checks for of_fold in of_job for warning in of_fold]
    valued = {sources.of(each): each.dataset_config for each in recipes if each.settings.value}
    for source, config in valued.items():
        from halide_cli.value.runs import check_design

        warnings += check_design(source.dataset, config)
    return list(distinct.values()), list(dict.fromkeys(warnings))


def _all_or_every_problem(step: Callable[[T], U], items: Iterable[T]) -> list[U]:
    results, problems = [], []
    for item in items:
        try:
            results.append(step(item))
        except InputError as error:
            problems.extend(str(error).splitlines())
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    return results


def _require_gpu() -> None:
    import torch

    if not torch.cuda.is_available():
        raise InputError("device=cuda: PyTorch finds no CUDA GPU. Use device=cpu or device=auto.")


def _job(request: JobRequest, recipe: Recipe, source: Source, code: str) -> Job:
    settings = recipe.settings
    folds = chosen_folds(source.dataset, settings)
    validated = settings.validation
    if validated == "auto":
        validated = not NOT_TUNED.issuperset(request.grid)
    custom_code = fingerprints.custom_code_fingerprint(type(recipe.method))
    identity = {
        "code": code,
        "custom code": custom_code,
        "dataset": asdict(source.record),
        "reading": reading_config(recipe.dataset_config),
        # alpha=1 and alpha=1.0 are one setting.
        "method": json.loads(json.dumps(request.config["method"]), parse_int=float),
        "order": [list(each) for each in vars(recipe.method).values() if isinstance(each, Mapping)],
        "quality": asdict(recipe.quality),
        "run": [settings.data, settings.seed, settings.device, validated],
        "folds": [asdict(fold) for fold in folds],
        "value": settings.value and fingerprints.value_code_fingerprint(),
        "n_folds": None if settings.temporal else settings.n_folds,
        # Two rows of a table are two jobs, even where one's own settings change nothing.
        "row": request.row.settings if request.row else {},
    }
    record = RunRecord(
        status="running",
        key=fingerprints.digest(identity),
        code=code,
        custom_code=custom_code,
        method=recipe.method.name,
        data=settings.data,
        seed=settings.seed,
        label=request.row.label if request.row else None,
        group=request.row.group if request.row else None,
        dataset=source.record,
        config={key: value for key, value in request.config.items() if key != "cache"},
        working_directory=str(Path.cwd()),
        arguments=request.arguments,
        swept=request.swept,
        grid=request.grid,
        experiment=_experiment_record(settings.experiment) if settings.experiment else None,
        versions=fingerprints.versions() if code else {},
        temporal=settings.temporal,
        planned=tuple(fold.test for fold in folds),
        warnings=warnings_in(source.dataset.findings),
        notes=sum(finding.level == "note" for finding in source.dataset.findings),
        summaries=tuple(finding.summary for finding in source.dataset.findings if finding.summary),
    )
    recipe = replace(recipe, data_hash=source.record.hash)
    return Job(request, recipe, folds, validated, record, source.groups(settings.groups or ()))


def _experiment_record(experiment: ExperimentSettings) -> ExperimentRecord:
    if unknown := [metric for metric in experiment.diagrams if metric not in METRICS]:
        raise InputError(
            f"experiment.diagrams: {unknown[0]} is no metric. Choose from {', '.join(METRICS)}."
        )
    rows = tuple(
        ExperimentRow(row.method, row.data, row.label, row.group, dict(leaves(row.settings)))
        for row in experiment.rows
    )
    as_set = {repr([row.method, row.data, sorted(row.settings.items())]) for row in experiment.rows}
    if len(as_set) < len(rows):
        raise InputError(
            "experiment.rows: two rows have the same method and data. Remove one, or give it "
            "`settings:` of its own."
        )
    if len({(row.method, row.data, row.label, row.group) for row in rows}) < len(rows):
        raise InputError("experiment.rows: two rows of one method share a label. Rename one.")
    return ExperimentRecord(experiment.name, rows, experiment.diagrams)


def chosen_folds(dataset: Dataset, settings: RunSettings) -> tuple[Fold, ...]:
    if settings.temporal:
        folds = temporal_folds(dataset.semesters, settings.train_on)
        why = f"The first semester, {dataset.semesters[0]}, has none before it to train on."
    elif settings.train_on == "all":
        deal(dataset.log, settings.n_folds)  # refuses more folds than students
        folds = student_folds(settings.n_folds)
        why = "With folds=students, it names folds and not semesters."
    else:
        raise InputError("train_on=previous needs folds=semesters. Leave one of the two out.")
    testable = [fold.test for fold in folds]
    wanted = testable if settings.test_semesters is None else settings.test_semesters
    if not wanted or not set(wanted) <= set(testable):
        raise InputError(
            f"test_semesters=[{','.join(wanted)}]: choose from {', '.join(testable)}. {why}"
        )
    return tuple(fold for fold in folds if fold.test in wanted)


def _check_fold(source: Source, fold: Fold, recipe: Recipe) -> list[str]:
    """Refuse a fold that cannot be trained, and warn of one whose headline score is undefined."""
    held_out = fold.test in fold.training
    run = recipe.settings
    chosen_by = [run.data, run.folds, run.n_folds, run.seed if held_out else None]
    key = fingerprints.digest([asdict(fold), asdict(recipe.quality), chosen_by])
    part = f"semester {fold.test}" if run.temporal else fold.test
    if key in source.checked:
        return source.checked[key]
    dataset = source.dataset
    training, tested = split(dataset, fold, recipe)
    if not tested.any():
        raise InputError(
            f"There is one student in {part}, too few to hold some out for a validation score. "
            "Set validation=false."
        )
    ranking = Ranking.fit(dataset.select(training), recipe.quality, dataset)
    experts = ranking.experts(dataset)
    rule = ranking.rule.rstrip(".")
    scored = f"the students held out of {fold.test}" if held_out else part
    if run.data == "e" and not experts[training].any():
        raise InputError(
            f"data=e: there is no expert to train on in {', '.join(fold.training)}, for the fold "
            f"that tests {scored}. The rule: {rule}. Use data=e_plus_i, or mark the experts in an "
            "`expert` column."
        )
    source.checked[key] = []
    if not experts[tested].any():
        source.checked[key].append(
            f"There is no expert to test in {scored}, so its scores on experts are left empty. "
            f"The rule: {rule}. Its scores on all students stand."
        )
    return source.checked[key]
