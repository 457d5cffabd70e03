"""How a user's tables are read: the keys of conf/dataset/table.yaml."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from halide_cli.settings import Positive, Settings, build, read_preset

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _delimiter(value: str) -> str:
    character = DELIMITERS.get(value, value)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ValueError(f"give one character, or one of {', '.join(DELIMITERS)}")
    return character


def _encoding(value: str) -> str:
    try:
        "".encode(value)
    except LookupError:
        raise ValueError("give an encoding such as utf-8, cp1250 or shift_jis") from None
    return codecs.lookup(value).name


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


@dataclass(frozen=True)
class ColumnNames(Settings):
    student: Names
    semester: Names
    action: Names
    time: Names | None
    order: Names | None
    quality: Names | None
    pretest: Names | None
    posttest: Names | None
    expert: Names | None


@dataclass(frozen=True)
class FileFormat(Settings):
    sheet: str | None
    encoding: Annotated[str, AfterValidator(_encoding)] | None
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None


@dataclass(frozen=True)
class FileFormats(Settings):
    decisions: FileFormat
    students: FileFormat


@dataclass(frozen=True)
class TableSettings(Settings):
    source: str
    name: str | None
    decisions: str | None
    students: str | None
    columns: ColumnNames
    features: Names | None
    exclude: Names
    categorical: Names
    semesters: Names | None
    max_score: Positive
    graded: bool
    ties: Literal["auto", "shuffle", "file_order"]
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    missing: Names
    format: FileFormats
    outcomes: Names  # dataset.history.outcomes


def table_settings(config: Mapping[str, Any]) -> TableSettings:
    """The reading keys of any `dataset` node. Those that it lacks take the defaults."""
    defaults = read_preset("dataset", "table")
    if config.get("source", "table") != "table":
        config = {key: value for key, value in config.items() if key in defaults}
    values = _overlay(defaults, config)
    values["outcomes"] = (values.pop("history") or {}).get("outcomes") or []
    for path in ("decisions", "students"):
        values[path] = None if values[path] is None else str(values[path])
    return build(TableSettings, values, "dataset")


def _overlay(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    # Not OmegaConf.merge, which would read ${...} in a column's name as an interpolation.
    merged = dict(defaults)
    for key, value in given.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _overlay(merged[key], value) if nested else value
    return merged
