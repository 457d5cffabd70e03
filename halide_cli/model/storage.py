"""Saved models: a folder with model.json and arrays.npz. Loading one runs no code from it."""

import importlib
import json
import pkgutil
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from halide_cli import methods
from halide_cli.codec import UnknownKind, digest, flatten, odd_keys, restore
from halide_cli.errors import InputError
from halide_cli.files import atomic
from halide_cli.model.fitted import Model
from halide_cli.model.migrations import FORMAT_VERSION, migrated
from halide_cli.model.schema import departures
from halide_cli.trajectories import Array

DESCRIPTION = "model.json"
ARRAYS = "arrays.npz"

_UNREADABLE = (
    ValueError,
    TypeError,
    LookupError,
    EOFError,
    OSError,
    RuntimeError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)


def save_model(model: Model, path: Path | str, *, replace: bool = False) -> None:
    """Write the folder `path`. Equal models give identical bytes."""
    arrays: dict[str, Any] = {}
    tree = flatten(model, arrays)
    document = {"format_version": FORMAT_VERSION, "checksum": digest(tree, arrays), "model": tree}
    if problem := next(departures(document), None):
        raise TypeError(f"The model does not follow schema.yaml: {problem}.")
    path = Path(path).expanduser()
    if replace:
        require_only(path, {DESCRIPTION, ARRAYS}, "a model")
    with atomic(path, replace=replace) as folder:
        folder.mkdir()
        text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
        (folder / DESCRIPTION).write_text(text + "\n", encoding="utf-8")
        np.savez_compressed(folder / ARRAYS, **arrays)


def require_only(folder: Path, names: Collection[str], what: str) -> None:
    """Replacing removes a whole folder, so refuse one that holds anything but `names`."""
    held = sorted(path.name for path in folder.glob("*")) if folder.is_dir() else [folder.name]
    others = [name for name in held if name not in names and name != ".DS_Store"]
    if others and folder.exists():
        raise InputError(
            f"{folder} is not replaced: {others[0]} is no part of {what}. Choose another path."
        )


def load_model(path: Path | str) -> Model:
    """Read a model's folder. A model of your own method needs its module imported first."""
    folder = _locate(Path(path).expanduser())
    document = _read_description(folder)
    arrays = _read_arrays(folder)
    try:
        current, current_arrays = migrated(document, arrays)
    except (*_UNREADABLE, AttributeError) as error:
        raise _damaged(folder, f"it lacks {error}") from error
    if problem := next(departures(current), None):
        raise _damaged(folder, f"in {DESCRIPTION}, {problem}")
    if digest(document.get("model"), arrays) != document.get("checksum"):
        raise _damaged(folder, "its content does not match its checksum")
    for module in pkgutil.iter_modules(methods.__path__):
        importlib.import_module(f"{methods.__name__}.{module.name}")  # registers built-in kinds
    try:
        model = restore(Model, current["model"], current_arrays)
    except UnknownKind as error:
        raise InputError(
            f"The model {folder} holds a predictor of kind {error.args[0]!r}, which this version "
            "of halide does not have. If it is a method of your own, name its module with "
            "--plugin MODULE, or import it before loading. Otherwise upgrade halide-cli."
        ) from None
    except _UNREADABLE as error:
        raise _damaged(
            folder, f"it does not have the fields of a model{odd_keys(error)}"
        ) from error
    try:
        _try_out(model)
    except _UNREADABLE as error:
        raise _damaged(folder, "its parts do not fit together") from error
    return model


def _try_out(model: Model) -> None:
    """One prediction, so that a faulty model fails here rather than in front of a student."""
    encoder, predictor = model.encoder, model.predictor
    empty = dict.fromkeys([*encoder.numeric, *encoder.categorical])
    states, _ = encoder.encode_step(encoder.start(), empty, 0.0)
    forecast, _ = predictor.predict(predictor.start(1), states, np.zeros(1))
    if not np.isfinite(model.widen(forecast.probabilities)).all():
        raise ValueError("the probabilities are not finite")


def _locate(path: Path) -> Path:
    """The model's folder, given that folder, a file in it, or the output of `halide fit`."""
    if not path.exists():
        raise InputError(f"There is no model at {path}. Check the path.")
    beside = [path.parent] if path.name in (DESCRIPTION, ARRAYS) else []
    for folder in (path, path / "model", *beside):
        if (folder / DESCRIPTION).is_file():
            return folder
    inside = [*sorted(path.glob(f"models/*/{DESCRIPTION}")), *sorted(path.glob(f"*/{DESCRIPTION}"))]
    if inside:
        choices = ", ".join(str(file.parent) for file in inside)
        raise InputError(f"{path} is not a model, but holds some. Name one of: {choices}.")
    raise InputError(
        f"{path} is not a model: a model is a folder with {DESCRIPTION} and {ARRAYS}. "
        "Name one written by `halide fit`, or one under a run's models/."
    )


def _read_description(folder: Path) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
        newer = document["format_version"] > FORMAT_VERSION
    except _UNREADABLE as error:
        raise _damaged(folder, f"{DESCRIPTION} is cut short or unreadable") from error
    if newer:
        raise InputError(
            f"The model {folder} has format version {document['format_version']}, which is newer "
            f"than this halide reads (up to {FORMAT_VERSION}). Upgrade halide-cli."
        )
    if document["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise _damaged(folder, f"there is no format version {document['format_version']}")
    return document


def _read_arrays(folder: Path) -> dict[str, Array]:
    try:
        with (folder / ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except _UNREADABLE as error:
        raise _damaged(folder, f"{ARRAYS} is missing, cut short or unreadable") from error


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The model {folder} is damaged: {cause}. Copy it again, or fit it again.")
