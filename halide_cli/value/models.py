"""A stored model as a policy on a log, whose students it must not have learned from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.findings import listing, quoted
from halide_cli.data.fingerprint import fingerprint
from halide_cli.data.log import Dataset, Finding, Log
from halide_cli.data.quality import returns
from halide_cli.data.sketch import student_marks
from halide_cli.errors import InputError
from halide_cli.ingest.prediction_input import check_clock
from halide_cli.model.fitted import Model
from halide_cli.simulation import SOURCES
from halide_cli.value.valuation import probabilities_of

_BY_CHANCE = 2  # short records with reused ids can match this often without being the same people


def model_policy(name: str, model: Model, dataset: Dataset) -> tuple[pd.DataFrame, list[Finding]]:
    """The model's probabilities [row, action name], and what the user should know of them."""
    try:
        log = _as_in_training(model, dataset)
        findings = [*check_clock(model, log), *model.encoder.unseen(log)]
        probabilities = probabilities_of(model, log)
    except InputError as error:
        raise InputError(f"{name} cannot be applied to {dataset.name}. {error}") from None
    findings = [Finding("warning", f"{name}: {f.message}", summary=f.summary) for f in findings]
    warnings = _check_fresh(name, model, dataset, log)
    if empty := _empty_features(model, dataset):
        warnings.append(
            f"{name}: every cell of {listing(map(quoted, empty))} is empty. The gain is that of "
            "the model without these features."
        )
    return probabilities, [*shareable_warnings(warnings), *findings]


def shareable_warnings(messages: list[str]) -> list[Finding]:
    """For messages that quote no id and no cell, so that a page may show them whole."""
    return [Finding("warning", message, summary=message) for message in messages]


def _empty_features(model: Model, dataset: Dataset) -> list[str]:
    """The model's features whose columns are there, but have no value in any row."""
    empty = {loose(name) for name in dataset.empty_features}
    needed = [*model.encoder.numeric, *model.encoder.categorical]
    return [name for name in needed if loose(name) in empty]


def _as_in_training(model: Model, dataset: Dataset) -> Log:
    """The log was read without the model, so a column may be spelled or typed otherwise."""
    encoder, log = model.encoder, dataset.log
    found = {loose(name): column for name, column in log.features.items()}
    needed = [*encoder.numeric, *encoder.categorical]
    for name in _empty_features(model, dataset):
        kind = "category" if name in encoder.categorical else float
        found[loose(name)] = pd.Series(np.nan, log.features.index).astype(kind)
    if missing := [name for name in needed if loose(name) not in found]:
        raise InputError(
            f"It needs the features {listing(map(quoted, missing))}. Add these columns, and keep "
            "them out of dataset.exclude."
        )
    features = {name: found[loose(name)] for name in needed}
    for name, column in features.items():
        if name in encoder.categorical and column.dtype != "category":
            raise InputError(
                f"It takes {quoted(name)} as categories. List that column in dataset.categorical."
            )
        if name in encoder.numeric and column.dtype == "category":
            raise InputError(
                f"It takes {quoted(name)} as numbers, but here it holds categories. Correct its "
                "cells, or take it out of dataset.categorical."
            )
    return replace(log, features=pd.DataFrame(features, index=np.arange(log.n_rows)))


def _hashes(dataset: Dataset) -> set[str]:
    """Also with mixed columns as plain categories, which is how a model may have read them."""
    plain = replace(dataset, log=replace(dataset.log, mixed=frozenset()))
    return {fingerprint(dataset), fingerprint(plain)}


def _check_fresh(name: str, model: Model, dataset: Dataset, log: Log) -> list[str]:
    """Refuse the model's training students. Return warnings where that cannot be ruled out."""
    graded = ~np.isnan(returns(dataset.grades))  # no model learns from the others
    dataset, log, trained = dataset.select(graded), log.select(graded), model.provenance
    shared = [semester for semester in dataset.semesters if semester in trained.semesters]
    in_shared = log.keys["semester"].isin(shared).to_numpy()
    known = set(trained.sketch)
    marks = student_marks(log.keys["student"], model.encode(log), returns(dataset.grades))
    matched = log.keys["semester"][[mark in known for mark in marks]]
    same = bool(shared) and trained.data_hash in _hashes(dataset.select(in_shared))
    if same or len(matched) > _BY_CHANCE:
        seen = {*matched, *shared}
        rest = [semester for semester in dataset.semesters if semester not in seen]
        remedy = f"Add 'dataset.semesters=[{','.join(rest)}]'" if rest else "Give a later log"
        if dataset.name in SOURCES or (dataset.simulated and not rest):
            remedy = "Draw other students with another dataset.seed"
        where = listing(quoted(semester) for semester in dataset.semesters if semester in seen)
        raise InputError(
            f"{name} was trained on students of this log ({where}), and a policy looks better "
            f"than it is on its own training data. {remedy}, or use `halide run value=true`, "
            "which values each fold's model on its test students."
        )
    if len(matched):
        return [
            f"At least {len(matched)} of the log's students have the very record of one whom "
            f"{name} was trained on. If they are the same people, its gain is overstated."
        ]
    if shared and not (known and trained.simulated and dataset.simulated):
        return [
            f"{name} was trained on semesters that are also called {listing(map(quoted, shared))}, "
            "with other records. If the students are the same, its gain is overstated."
        ]
    return []
