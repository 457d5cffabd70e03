"""`dataset=course.yaml`: a user's own description of a data set, given by its path."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.types import Quote, QuotedString

from halide_cli.dotted import leaves
from halide_cli.errors import InputError

_PATH_KEYS = ("dataset.decisions", "dataset.students", "dataset.path")


def expand_dataset_file(arguments: Iterable[str]) -> list[str]:
    """The arguments, with `dataset=FILE.yaml` replaced by the settings that the file stands for.

    Paths in the file are relative to it, and settings on the command line win over it.
    """
    arguments = list(arguments)
    typed = {argument.partition("=")[0] for argument in arguments}
    expanded = []
    for argument in arguments:
        key, _, value = argument.partition("=")
        if key == "dataset" and value.lower().endswith((".yaml", ".yml")):
            preset, settings = _read(Path(value).expanduser())
            expanded.append(f"dataset={preset}")
            expanded += [f"{k}={_typed(v)}" for k, v in settings.items() if k not in typed]
        else:
            expanded.append(argument)
    return expanded


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        # BaseLoader keeps every value as text, so that the semester 2021.10 is not 2021.1.
        content = yaml.load(path.read_bytes(), Loader=yaml.BaseLoader)
    except (OSError, yaml.YAMLError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read as YAML ({reason}).") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: write one `key: value` a line, as in `decisions: log.csv`.")
    parents = [entry for entry in content.pop("defaults", []) if entry != "_self_"]
    settings = dict(leaves({"name": path.stem, **content}, "dataset."))
    for key in _PATH_KEYS:
        if settings.get(key, "") not in ("", "null"):
            settings[key] = str(path.parent / Path(str(settings[key])).expanduser())
    return str(parents[0]) if parents else "table", settings


def _typed(value: Any) -> str:
    """A value as it would be typed on the command line."""
    if isinstance(value, list):
        return f"[{','.join(_quoted(item) for item in value)}]"
    plain = value.isascii() and value.replace(".", "", 1).replace("_", "").isalnum()
    return value if plain else _quoted(value) if value else "null"


def _quoted(text: Any) -> str:
    return QuotedString(str(text), Quote.single).with_quotes()
