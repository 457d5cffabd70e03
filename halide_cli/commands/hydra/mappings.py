"""Settings that map the user's own names to values, in order. Hydra's grammar cannot spell them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from halide_cli.errors import InputError

NAMED_MAPPINGS = ("dataset.actions", "dataset.keep")

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*" """.strip()
_ITEM = re.compile(rf"\s*({_QUOTED}|[^,]+)")
_PART = re.compile(
    rf"""\s*\[(?P<list>(?:{_QUOTED}|[^\]])*+)\]
    |(?<=[{{,])\s*(?P<key>{_QUOTED}|[^:,{{}}\[]+):
    |\s*(?P<text>{_QUOTED}|[^,{{}}\s][^,{{}}]*)""",
    re.VERBOSE,
)


def mapping_of(setting: str) -> str | None:
    """The named mapping that a key or a setting sets, as a whole or in one entry."""
    return next((key for key in NAMED_MAPPINGS if re.match(rf"{key}([.=]|$)", setting)), None)


def mapping_value(setting: str) -> Any:
    """The value of `key={Day:{from:1,to:60},Kind:[*quiz*]}`, with every name and number as text."""
    try:
        return yaml.safe_load(_PART.sub(_as_yaml, setting.partition("=")[2]))
    except yaml.YAMLError:
        raise InputError(
            f"Cannot read the setting {setting!r}. Write a list as [a,b] and a range as "
            "{from:1,to:60}. It takes one value, so it cannot be swept."
        ) from None


def _as_yaml(part: re.Match[str]) -> str:
    if part["list"] is not None:
        return f"[{', '.join(map(_text, _ITEM.findall(part['list'])))}]"
    return f"{_text(part['key'])}: " if part["key"] else _text(part["text"])


def _text(token: str) -> str:
    token = token.strip()
    return (
        token if re.fullmatch(f"null|{_QUOTED}", token) else json.dumps(token, ensure_ascii=False)
    )


def edited(mapping: Any, key: str, value: Any) -> Any:
    """A named mapping once `key` is set. A whole mapping replaces it; a null entry is removed."""
    _, _, *entry = key.split(".", 2)
    if not entry:
        return value
    entries = {**(mapping if isinstance(mapping, Mapping) else {}), entry[0]: value}
    return {name: item for name, item in entries.items() if item is not None} or None


def literal(value: Any) -> Any:
    """`value` with every `${` escaped, so that a name is never taken for an interpolation."""
    if isinstance(value, dict):
        return {name: literal(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def settings_in(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted key. A named mapping, or an entry of one, is one setting."""
    for name, value in node.items():
        if isinstance(value, Mapping) and not mapping_of(f"{prefix}{name}"):
            yield from settings_in(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def dataset_leaves(node: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    return settings_in(node, "dataset.")
