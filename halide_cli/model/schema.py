"""The stored form of a model. schema.yaml fixes its keys, whatever the classes are called."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@cache
def parts() -> dict[str, dict[str, str | None]]:
    text = files(__package__).joinpath("schema.yaml").read_bytes()
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def departures(tree: Any, part: str | None = "document", path: str = "") -> Iterator[str]:
    """Each key that `tree` has and the schema has not, or the reverse."""
    if isinstance(tree, list) and part:
        for item in tree:
            yield from departures(item, part, path)
    elif isinstance(tree, dict):
        if part == "predictor":  # a user's own kind is checked by its class
            tree = dict(tree)
            part = f"predictor {tree.pop('$kind', None)}"
        if keys := parts().get(str(part)):
            yield from (f"the key {path + key!r} is unknown" for key in tree if key not in keys)
            yield from (f"the key {path + key!r} is missing" for key in keys if key not in tree)
            for key, inner in keys.items():
                yield from departures(tree.get(key), inner, f"{path}{key}.")
