"""Rewrite the tables of keys in docs/configuration.md from conf/ and its comments."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from halide_cli.settings import CONF_DIR, preset_names, read_preset

PAGE = Path(__file__).resolve().parents[1] / "docs" / "configuration.md"
MARK = "<!-- From here to the end, scripts/document_settings.py writes this page from conf/. -->\n"
HEADER = "| key | default | meaning |\n|---|---|---|\n"
NOT_SETTINGS = ("defaults", "hydra", "source", "_target_")


def leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in node.items():
        if isinstance(value, Mapping) and key not in (*NOT_SETTINGS, "sizes"):
            yield f"{prefix}{key}.*", ""
            yield from leaves(value, f"{prefix}{key}.")
        elif key not in NOT_SETTINGS:
            yield f"{prefix}{key}", json.dumps(value).replace('"', "")


def comments(path: Path) -> dict[str, str]:
    """Each key's comment, beside it or else above its block, where the key is first defined."""
    text = path.read_text(encoding="utf-8")
    found: dict[str, str] = {}
    for block in re.sub(r"\A(#.*\n)+", "", text).split("\n\n"):
        above = " ".join(re.findall(r"^# *(.*)", block, re.MULTILINE))
        keys: list[str] = []
        for indent, key, beside in re.findall(r"^( *)(\w+):[^#\n]*#? *(.*)", block, re.MULTILINE):
            keys[len(indent) // 2 :] = [key]
            shared = "" if indent else above
            if beside or shared:
                found[".".join(keys)] = ". ".join(filter(None, [beside, shared]))
    for parent in yaml.safe_load(text).get("defaults", []):
        if isinstance(parent, str) and parent != "_self_":
            found |= comments(path.parent / f"{parent.partition('@')[0]}.yaml")
    return found


def row(key: str, default: str, meaning: str) -> str:
    return f"| `{key}` | {default} | " + re.sub(r"[|*]", r"\\\g<0>", meaning) + " |\n"


def root_section() -> str:
    path = CONF_DIR / "config.yaml"
    keys, meanings = leaves(yaml.safe_load(path.read_text(encoding="utf-8"))), comments(path)
    rows = (row(key, f"`{value}`", meanings[key]) for key, value in keys)
    return f"\n## Keys of a run\n\n{HEADER}{''.join(rows)}"


def group_section(group: str) -> str:
    """One table for each set of presets that share some keys."""
    defaults: dict[tuple[str, str], dict[str, str]] = {}
    for preset in preset_names(group):
        meanings = comments(CONF_DIR / group / f"{preset}.yaml")
        for key, value in leaves(read_preset(group, preset)):
            meaning = meanings.get(key.removesuffix(".*"), "")
            if meaning or (value and key != "name"):
                defaults.setdefault((key, meaning), {})[preset] = value and f"`{value}`"
    tables: dict[tuple[str, ...], str] = {}
    for (key, meaning), by_preset in defaults.items():
        values = list(by_preset.values())
        usual = max(values, key=values.count)
        others = "".join(f"; {name}: {v}" for name, v in by_preset.items() if v != usual)
        presets = tuple(by_preset)
        tables[presets] = tables.get(presets, "") + row(f"{group}.{key}", usual + others, meaning)
    return f"\n## Keys of `{group}`\n" + "".join(
        (f"\n### {', '.join(presets)}\n" if len(tables) > 1 else "") + f"\n{HEADER}{rows}"
        for presets, rows in sorted(tables.items(), key=lambda table: -len(table[0]))
    )


def page() -> str:
    by_hand = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    groups = map(group_section, ("quality", "dataset", "method"))
    return by_hand + MARK + root_section() + "".join(groups)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
