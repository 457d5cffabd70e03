"""JSON: one object a line, or a list of them. Nested fields get dotted names."""

import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from halide_cli.data import limits
from halide_cli.data.cells import tidy
from halide_cli.errors import InputError
from halide_cli.ingest.formats.sheet import Sheet, from_objects
from halide_cli.ingest.formats.stacking import stack

_LOGGER = rb"\d{4}-\d\d-\d\d [\d:,.]+ [A-Z]+ [^{\r\n]*"  # time and level, before each line's object
JSON_START = re.compile(rb'(?:[\s\0\[]*|%s)\{\s*"' % _LOGGER)
_PART = 20_000  # records held as Python objects at a time


class TooDeepError(InputError):
    """Nested fields that are named by their data, such as by a problem's id, never end."""


def read_records(path: Path, content: bytes, depth: int | None, key: str) -> Sheet:
    """Rows are numbered by line or, in a list, by position. `key` is that of the file's format."""
    # A log that was rotated, or cut off by a crash, has a run of zeros in it.
    records, parts = _records(path, content.replace(b"\0", b"")), []
    try:
        while part := list(islice(records, _PART)):
            parts.append(_sheet(str(path), part, depth or math.inf, key))
    except RecursionError:
        raise InputError(f"{path}: its objects are nested too deeply. Flatten them.") from None
    if not parts:
        raise InputError(f"{path}: it holds no JSON objects. Export it again.")
    return stack(str(path), parts)


def _records(path: Path, content: bytes) -> Iterator[tuple[int, Any]]:
    if logged := re.match(_LOGGER, content):
        content = re.sub(rb"(?m)^" + _LOGGER, b"", content)
    lines = enumerate(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8"), start=1)
    # One object a line, if the first line closes its object and another follows.
    by_line = logged or re.match(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S", content)
    for number, text in lines if by_line else [(1, content.decode())]:
        try:
            value = json.loads(text) if text.strip() else {}
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {number if by_line else error.lineno}: not JSON ({error.msg}). "
                "Correct it; the file may be cut off."
            ) from None
        yield from [(number, value)] if by_line else enumerate(_objects(value), start=1)


def _objects(value: Any) -> Iterator[Any]:
    """A document's records, which may be wrapped, as in {"statements": [...]}."""
    if isinstance(value, dict):
        lists = [item for item in value.values() if _holds_objects(item)]
        value = lists[0] if len(lists) == 1 else [value]
    for item in value if isinstance(value, list) else [value]:
        yield from _objects(item) if isinstance(item, list) else [item]


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value[:1])


def _sheet(name: str, records: list[tuple[int, Any]], depth: float, key: str) -> Sheet:
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * len(records))

    def spread(node: Any, prefix: str, row: int, level: int) -> None:
        for field, value in node.items() if type(node) is dict else enumerate(node):
            if type(value) is dict or type(value) is list:
                if level < depth:
                    spread(value, f"{prefix}{field}.", row, level + 1)
            elif len(columns) <= limits.MAX_COLUMNS:
                columns[f"{prefix}{field}"][row] = value

    for row, (number, record) in enumerate(records):
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {number}: not a JSON object. Correct or remove it.")
        spread(record, "", row, 1)
    if len(columns) > limits.MAX_COLUMNS:
        remedy = f"Leave out the deeper fields, as with {key}.depth=2."
        excess = limits.over("columns or more", len(columns), limits.MAX_COLUMNS, remedy)
        raise TooDeepError(f"{name}: {excess}")
    limits.require_shape(name, len(records), len(columns))
    cells = [from_objects(values) for values in columns.values()]
    numbers = np.array([number for number, _ in records])
    return Sheet(name, [tidy(column) for column in columns], numbers, cells.__getitem__)
