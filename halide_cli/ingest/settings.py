"""How a user's tables are read: the keys of conf/dataset/table.yaml."""

import codecs
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from halide_cli.data.cells import CellRules
from halide_cli.data.log import TimeOf
from halide_cli.settings import Positive, Settings, adapter, build, read_preset

# What a model needs to read another export. Paths, encodings and sheets belong to one file.
_RECIPE = {"columns", "keep", "actions", "merge", "optional", "graded", "ties", "missing"}
_RECIPE |= {"max_score", "max_pretest", "max_posttest", "extra_credit", "decimal", "date_order"}
_RECIPE |= {"platform", "step_columns", "namesakes_by"}
_RECIPE |= {"time_of", "checks", "max_scores"}
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


def _listed(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, bool | Path) else item for item in items]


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


def _header(value: Any) -> Any:
    return () if value is False else None if value is True else value


def _from_pairs(value: Any) -> Any:
    pairs = isinstance(value, list) and all(isinstance(pair, list) for pair in value)
    return dict(value) if pairs else value


def _marks_by_semester(entries: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r".+:\s*\d*[1-9]\d*(\.\d+)?", entry) for entry in entries):
        raise ValueError("give each semester with its full marks, as in ['S22:20']")
    return entries


def _row_test(value: Any) -> Any:
    given = value if isinstance(value, Mapping) else {"in": value}
    return {key: item for key, item in given.items() if item not in (None, "", "null")}


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Bound = Annotated[str, BeforeValidator(str)]
Answer = Literal["ask", "drop", "keep"]


@dataclass(frozen=True)
class RowTest(Settings):
    among: Annotated[Names | None, Field(alias="in")] = None
    but: Annotated[Names, Field(alias="not")] = ()
    low: Annotated[Bound | None, Field(alias="from")] = None
    high: Annotated[Bound | None, Field(alias="to")] = None


@dataclass(frozen=True)
class ColumnNames(Settings):
    student: Names
    semester: Names | None
    action: Names
    day: Names | None
    time: Names | None
    order: Names | None
    propensity: Names | None
    excluded: Names | None
    cluster: Names | None
    arm: Names | None
    arm_chance: Names | None
    arm_weights: Names | None
    quality: Names | None
    pretest: Names | None
    posttest: Names | None
    expert: Names | None


@dataclass(frozen=True)
class FileFormat(Settings):
    sheet: str | None
    encoding: Annotated[str, AfterValidator(_encoding)] | None
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None
    header: Annotated[Names | None, BeforeValidator(_header)] = None  # empty: they are numbered
    depth: Annotated[int, Field(ge=1)] | None = None


@dataclass(frozen=True)
class FileFormats(Settings):
    decisions: FileFormat
    students: FileFormat


@dataclass(frozen=True)
class Checks(Settings):
    """The user's answers to the questions of `ingest.checks`."""

    repeats: Answer
    copies: Answer
    shared_ids: Answer
    order: Answer
    units: Answer
    outcomes: Answer
    times: Answer
    marks: Literal["ask", "keep"]
    zeros: Answer
    case: Literal["ask", "merge", "keep"]
    namesakes: Answer
    partial_ids: Literal["drop", "keep"]


@dataclass(frozen=True)
class TableSettings(Settings):
    source: str
    name: str | None
    decisions: Names | None
    students: Names | None
    platform: Literal["moodle", "datashop", "xapi"] | None
    columns: ColumnNames
    step_columns: Names
    namesakes_by: Names
    keep: dict[str, Annotated[RowTest, BeforeValidator(_row_test)]] | None
    actions: Annotated[dict[str, Names] | None, BeforeValidator(_from_pairs)]
    merge: Names | None
    optional: Names
    features: Names | None
    exclude: Names
    categorical: Names
    semesters: Names | None
    max_score: Positive
    max_pretest: Positive | None
    max_posttest: Positive | None
    max_scores: Annotated[Names, AfterValidator(_marks_by_semester)]
    extra_credit: Literal["refuse", "cap", "keep"]
    graded: bool | Literal["auto"]
    randomised: bool
    draw: Literal["decision", "student"]
    time_of: TimeOf
    ties: Literal["auto", "shuffle", "file_order"]  # shuffle is auto
    checks: Checks
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    missing: Names
    format: FileFormats
    outcomes: Names  # dataset.history.outcomes
    trained: CellRules | None = None  # a model's own, for what a new table leaves open

    @property
    def rules(self) -> CellRules:
        usual = self.trained or CellRules()
        return usual.under(self.missing, self.decimal, self.date_order)


def table_settings(config: Mapping[str, Any]) -> TableSettings:
    """The reading keys of any `dataset` node. Those that it lacks take the defaults."""
    defaults = read_preset("dataset", "table")
    if config.get("source", "table") != "table":
        config = {key: value for key, value in config.items() if key in defaults}
    values = _overlay(defaults, config)
    values["outcomes"] = (values.pop("history") or {}).get("outcomes") or []
    return build(TableSettings, values, "dataset")


def reading_config(config: Mapping[str, Any], personal: Collection[str] = ()) -> dict[str, Any]:
    """The part of any `dataset` node that a model keeps: no paths, and no student's data.

    `personal` are the columns whose test in `keep` names people. A platform's own names nobody.
    """
    settings = table_settings(config)
    if personal and settings.platform:
        own = table_settings(read_preset("dataset", settings.platform)).keep or {}
        personal = [
            name
            for name, test in (settings.keep or {}).items()
            if name in personal and test != own.get(name)
        ]
    plain = adapter(TableSettings).dump_python(settings, mode="json", by_alias=True)
    kept = {"source": "table", **{key: plain[key] for key in plain if key in _RECIPE}}
    kept["format"] = {
        kind: {key: form[key] for key in ("header", "depth")}
        for kind, form in plain["format"].items()
    }
    kept["keep"] = {
        n: test for n, test in (kept["keep"] or {}).items() if n not in personal
    } or None
    # A list, since the first match wins and JSON's keys have no order.
    kept["actions"] = kept["actions"] and [list(pair) for pair in kept["actions"].items()]
    return kept | ({"history": dict(config["history"])} if "history" in config else {})


def _overlay(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    # Not OmegaConf.merge, which would read ${...} in a column's name as an interpolation.
    merged = dict(defaults)
    for key, value in given.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _overlay(merged[key], value) if nested else value
    return merged
