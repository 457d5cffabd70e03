"""A data set on the terminal: the full report of `halide check`, and the short one of a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from halide_cli.data import limits
from halide_cli.data.encoding import Encoder
from halide_cli.data.findings import counted, listing, quoted
from halide_cli.data.history import HistorySettings
from halide_cli.data.log import Dataset, Finding
from halide_cli.data.quality import QualitySettings, Ranking
from halide_cli.errors import InputError
from halide_cli.evaluation.folds import Fold, deal, temporal_folds
from halide_cli.experiment.jobs import Sources, prepare, read_recipe
from halide_cli.experiment.settings import JobRequest
from halide_cli.segmentation.windows import projected_size
from halide_cli.settings import build, preset_names, read_preset
from halide_cli.trajectories import Array

_NAMES_SHOWN = 40
_ENCODER_ROWS = 50_000


def print_overview(dataset: Dataset, config: Mapping[str, Any], console: Console) -> None:
    _print_heading(dataset, console)
    findings = [*dataset.findings, *window_findings(dataset, config)]
    _print_findings((finding for finding in findings if finding.level != "note"), console)
    notes = sum(finding.level == "note" for finding in findings)
    left_out = sum(finding.rows_left_out for finding in findings)
    if notes or left_out:
        rest = [f"{counted(left_out, 'row')} left out"] * bool(left_out)
        rest += [f"{counted(notes, 'note')} on the input"] * bool(notes)
        _say(console, f"{' and '.join(rest)}: see `halide check` with the same settings.")


def print_report(config: dict[str, Any], console: Console) -> None:
    # A method as it is shipped needs no check, and loading it takes longer than reading a log.
    shipped = (read_preset("method", name) for name in preset_names("method"))
    to_check = config
    if config.get("method", {}) in shipped:
        to_check = config | {"method": read_preset("method", "majority")}
    recipe, sources = read_recipe(to_check), Sources()
    dataset = sources.of(recipe).dataset
    _print_heading(dataset, console)
    _print_semesters(dataset, config, console)
    _print_columns(dataset, config, console)

    findings = [*dataset.findings, *window_findings(dataset, config)]
    _say(console, "\nRows left out", "bold")
    for finding in findings:
        if finding.rows_left_out:
            _say(console, f"{finding.rows_left_out:>7,}  {finding.message}", _style(finding))
    if not any(finding.rows_left_out for finding in findings):
        _say(console, "None.")
    if others := [finding for finding in findings if not finding.rows_left_out]:
        _say(console, "\nWarnings and notes", "bold")
        _print_findings(sorted(others, key=lambda finding: finding.level == "note"), console)

    _say(console, "\nFolds", "bold")
    if len(dataset.semesters) == 1 and recipe.settings.temporal:
        _say(console, "None: folds need two semesters, or folds=students. `halide fit` needs none.")
        return
    [job], warnings = prepare([JobRequest(to_check)], sources, to_run=False)
    semester = recipe.parts(dataset)
    if not recipe.settings.temporal:
        _say(console, "Students are dealt into folds, which are not temporal.")
    for fold in job.folds:
        first, *later = fold.training
        training = f"{first} to {later[-1]}" if len(later) > 3 else ", ".join(fold.training)
        training = training if recipe.settings.temporal else "the others"
        tested, trained = (
            int((semester == fold.test).sum()),
            int(semester.isin(fold.training).sum()),
        )
        _say(
            console,
            f"test {fold.test} ({counted(tested, 'student')}), "
            f"train on {training} ({counted(trained, 'student')})",
        )
    _print_findings((Finding("warning", warning) for warning in warnings), console)


def window_findings(dataset: Dataset, config: Mapping[str, Any]) -> list[Finding]:
    """Whether the smallest fold gives a high-level state fewer windows than dimensions."""
    method = config["method"]
    n_states, window = method.get("Q"), method.get("omega")
    if "segment_dims" not in method or not (isinstance(n_states, int) and isinstance(window, int)):
        return []  # the method has no high-level states, or sizes them by BIC
    log = dataset.log
    n_features = len(_encoder(dataset, config).feature_names)
    cases = []
    temporal = config.get("folds", "semesters") == "semesters"
    for fold in (temporal and _folds(dataset, config)) or [Fold(dataset.semesters, "")]:
        chosen = log.keys["semester"].isin(fold.training).to_numpy()
        if not temporal:
            chosen = (deal(log, config.get("n_folds", 5)) != "fold1").to_numpy()
        if config["data"] == "e":
            chosen = chosen & _ranking(dataset, fold.training, config).experts(dataset)
        cases.append((int(log.lengths[chosen].sum()), fold.training, log.lengths[chosen]))
    n_rows, training, lengths = min(cases, key=lambda case: case[0])
    size = projected_size(method["segment_dims"], n_rows, n_features, n_states * window)
    dimension = window * (size or n_features)
    remedy = "Lower method.omega or method.segment_dims."
    if dimension > limits.MAX_WINDOW_DIMENSION:
        excess = limits.over("dimensions", dimension, limits.MAX_WINDOW_DIMENSION, remedy)
        raise InputError(f"Windows of {window} steps have {excess}")
    window = min(window, int(lengths.max(initial=1)))  # as the fit lowers it
    dimension = window * (size or n_features)
    per_state = int(np.maximum(lengths - window + 1, 0).sum()) // n_states
    if per_state > dimension or not n_rows:
        return []
    who = "the experts of " if config["data"] == "e" else ""
    message = (
        f"High-level states are too small: training on {who}{', '.join(training)} "
        f"leaves about {counted(per_state, 'window')} for each of the {n_states}, "
        f"and a window has {dimension:,} dimensions. Lower method.Q, method.omega or "
        "method.segment_dims."
    )
    return [Finding("warning", message)]


def _folds(dataset: Dataset, config: Mapping[str, Any]) -> list[Fold]:
    several = len(dataset.semesters) > 1
    return temporal_folds(dataset.semesters, config["train_on"]) if several else []


def _ranking(dataset: Dataset, training: Sequence[str], config: Mapping[str, Any]) -> Ranking:
    # Without its features, a selection of the data costs next to nothing.
    bare = replace(dataset, log=replace(dataset.log, features=dataset.log.features[[]]))
    chosen = bare.log.keys["semester"].isin(training).to_numpy()
    settings = build(QualitySettings, config["quality"], "quality")
    return Ranking.fit(bare.select(chosen), settings, bare)


def _encoder(dataset: Dataset, config: Mapping[str, Any]) -> Encoder:
    history = build(HistorySettings, config["dataset"]["history"], "dataset.history")
    return _sample_encoder(dataset, history)


@lru_cache(maxsize=1)
def _sample_encoder(dataset: Dataset, history: HistorySettings) -> Encoder:
    """An encoder to count state features with, fitted on evenly spaced students of a large log."""
    stride = -(-dataset.log.n_rows // _ENCODER_ROWS)
    return Encoder.fit(dataset.log.select(np.arange(0, len(dataset.log.lengths), stride)), history)


def _print_heading(dataset: Dataset, console: Console) -> None:
    log = dataset.log
    name = dataset.name + " (simulated)" * (dataset.simulated and dataset.name != "simulated")
    sizes = [
        counted(len(log.lengths), "student"),
        counted(log.n_rows, "decision"),
        counted(log.features.shape[1], "feature"),
        counted(len(pd.unique(log.actions)), "action"),
    ]
    _say(console, f"{name}: {', '.join(sizes)}", "bold")
    _say(console, f"Semester order: {', '.join(dataset.semesters)}")


def _print_semesters(dataset: Dataset, config: Mapping[str, Any], console: Console) -> None:
    log, semesters = dataset.log, dataset.semesters
    position = pd.Index(semesters).get_indexer(log.keys["semester"])
    # The first semester is never tested, so it is judged by its own cut points.
    trainings = [semesters[:1], *(fold.training for fold in _folds(dataset, config))]
    rankings = [_ranking(dataset, training, config) for training in trainings]
    experts = [
        ranking.experts(dataset)[position == index].sum() for index, ranking in enumerate(rankings)
    ]
    codes, actions = pd.factorize(log.actions, sort=True)
    counts = np.zeros((len(semesters), len(actions)), int)
    np.add.at(counts, (position[log.owners], codes), 1)
    totals = np.column_stack([np.bincount(position), experts, counts.sum(axis=1)])
    sizes = [[f"{count:,}" for count in row] for row in totals]
    shares = [_shares(row) for row in counts]
    header = ["semester", "students", "experts", "decisions"]
    names = [*header, *actions, max(semesters, key=len)]
    if sum(max(len(name), 6) + 3 for name in names) - len(header[0]) <= console.width:
        cells = [[*size, *share] for size, share in zip(sizes, shares, strict=True)]
        _print_table([*header, *actions], semesters, cells, console)
    else:
        _print_table(header, semesters, sizes, console)
        across = max(1, (console.width - max(map(len, actions)) - 9) // (len(names[-1]) + 7))
        for start in range(0, len(semesters), across):
            part = slice(start, start + across)
            by_action = zip(*shares[part], strict=True)
            _print_table(["action", *semesters[part]], actions, by_action, console)
    fold = f"In the fold that tests {semesters[-1]}" if len(semesters) > 1 else "Here"
    _say(console, f"{fold}, {rankings[-1].rule}.")


def _shares(counts: Array) -> list[str]:
    return [f"{count / counts.sum():.1%}" if count else "none" for count in counts]


def _print_table(
    header: Sequence[str], labels: Iterable[str], cells: Iterable[Iterable[str]], console: Console
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(
            _plain(name, console), justify="right" if index else "left", overflow="fold"
        )
    for label, row in zip(labels, cells, strict=True):
        table.add_row(_plain(label, console), *row)
    console.print(table)


def _print_columns(dataset: Dataset, config: Mapping[str, Any], console: Console) -> None:
    log = dataset.log
    categorical = log.features.select_dtypes("category")
    kinds = {
        "Numbers": [quoted(name) for name in log.features if name not in categorical],
        "Categories": [
            f"{quoted(name)} ({column.nunique()})" for name, column in categorical.items()
        ],
        "Outcomes, seen only after their action": [quoted(name) for name in log.outcomes],
    }
    _say(console, "\nFeatures", "bold")
    for kind, names in kinds.items():
        if names:
            _say(console, f"{kind}: {listing(names, most=_NAMES_SHOWN)}")
    encoder = _encoder(dataset, config)
    if encoder.tracker:
        derived = encoder.history_names
        _say(console, f"From each student's past: {listing(map(quoted, derived))}")


def _print_findings(findings: Iterable[Finding], console: Console) -> None:
    for finding in findings:
        _say(console, f"{finding.level}: {finding.message}", _style(finding))


def _style(finding: Finding) -> str:
    return "" if finding.level == "note" else "yellow"


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(_plain(text, console), style=style, soft_wrap=True)


def _plain(text: str, console: Console) -> Text:
    """A user's names stay text: no markup, and no codes that would drive the terminal."""
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    # Output that Windows redirects to a file cannot spell every name.
    return Text(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
