"""`dataset=course.yaml`: a user's own description of a data set, given by its path."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from halide_cli.commands.hydra.mappings import NAMED_MAPPINGS, dataset_leaves, literal
from halide_cli.commands.hydra.overrides import INPUT_KEYS, Axis, Setting, read_argument
from halide_cli.errors import InputError

_WORD_OR_NUMBER = re.compile(r"\w*\.?\w+", re.ASCII)


def is_dataset_file(argument: str) -> bool:
    return argument.startswith("dataset=") and argument.lower().endswith((".yaml", ".yml"))


def read_arguments(arguments: Sequence[str], *, sweeps: bool = False) -> list[Axis]:
    """What the arguments set, with `dataset=FILE.yaml` standing for the settings in the file.

    Paths in the file are relative to it. It comes first, so that the command line wins over it.
    """
    files = (Path(word.partition("=")[2]) for word in arguments if is_dataset_file(word))
    axes = [[setting] for file in files for setting in _read(file.expanduser())]
    axes += [read_argument(word, sweeps=sweeps) for word in arguments if not is_dataset_file(word)]
    return list({axis[0].key: axis for axis in axes}.values())


def _read(path: Path) -> Iterator[Setting]:
    try:
        # BaseLoader keeps every value as text, so that the semester 2021.10 is not 2021.1.
        content = yaml.load(path.read_bytes(), Loader=yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        reason = getattr(error, "strerror", f"{error}\nQuote a value that has *, {{ or [ in it")
        raise InputError(f"{path}: cannot be read as YAML: {reason}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: write one `key: value` a line, as in `decisions: log.csv`.")
    defaults = content.pop("defaults", [])
    names = map(str, defaults if isinstance(defaults, list) else [defaults])
    yield Setting("dataset", ["table", *(n for n in names if n != "_self_" and "@" not in n)][-1])
    for key, value in dataset_leaves({"name": path.stem, **content}):
        if value in ("", "~", "null"):
            yield Setting(key, None)
        elif key in INPUT_KEYS:
            yield Setting(key, _beside(path, value))
        elif key in NAMED_MAPPINGS:
            yield Setting(key, value)
        elif isinstance(value, str) and _WORD_OR_NUMBER.fullmatch(value):
            yield from read_argument(f"{key}={value}")  # the key says whether 007 is a number
        else:
            is_name = isinstance(value, list) or key.startswith("dataset.columns.")
            yield Setting(key, literal(value) if is_name else value)


def _beside(file: Path, paths: Any) -> Any:
    if isinstance(paths, list):
        return [_beside(file, path) for path in paths]
    return str(file.parent / Path(str(paths)).expanduser())
