"""Nested settings under the dotted keys that name them on the command line."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"ticc": {"beta": 4}} gives ("ticc.beta", 4)."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def assign(
    values: dict[str, Any], key: str, value: Any, *, merge: bool = True, add: bool = False
) -> None:
    """Set a dotted key in place. Unless it may `add` keys, an unknown one is a KeyError.

    >>> values = {"past": [{"lags": 2, "half_life": 3}]}
    >>> assign(values, "past.0", {"lags": 5})
    >>> values
    {'past': [{'lags': 5, 'half_life': 3}]}
    """
    node: Any = values
    *parents, last = key.split(".")
    for part in parents:
        place = _place(node, part, add)
        if add and not isinstance(node[place], dict | list):
            node[place] = {}
        node = node[place]
    place = _place(node, last, add)
    node[place] = merged(node[place] if merge else None, value, add=add)


def merged(base: Any, other: Any, *, add: bool = True) -> Any:
    """`other` over `base`, in plain dicts and lists: mappings merge, and all else replaces."""
    if isinstance(other, Sequence) and not isinstance(other, str):
        return [merged(None, item) for item in other]
    if not isinstance(other, Mapping):
        return other
    if not isinstance(base, dict):
        base, add = {}, True
    if not add and (unknown := other.keys() - base.keys()):
        raise KeyError(*unknown)
    return base | {key: merged(base.get(key), item, add=add) for key, item in other.items()}


def _place(node: Any, part: str, add: bool) -> Any:
    if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
        return int(part)
    if isinstance(node, dict) and (add or part in node):
        node.setdefault(part, None)
        return part
    raise KeyError(part)
