"""Rewrite the tables of keys in docs/configuration.md from conf/ and its comments.

A file's first comment says what it is. A key's meaning is the comment beside it, or else the one
right above it. Each key is listed once, under the file that introduces it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path

import yaml

from halide_cli.settings import CONF_DIR, preset_names

PAGE = Path(__file__).resolve().parents[1] / "docs" / "configuration.md"
MARK = "<!-- From here to the end, scripts/document_settings.py writes this page from conf/. -->\n"
HEADER = "| key and default | meaning |\n|---|---|\n"
FEWEST_SHARING = 3  # for fewer keys, a pointer is longer than their meanings
NOT_SETTINGS = ("defaults", "hydra", "source", "_target_")


@dataclass(frozen=True)
class Key:
    default: str  # as written; empty for a block of keys
    meaning: str


@dataclass(frozen=True, eq=False)
class File:
    name: str
    about: str
    keys: dict[str, Key]
    ancestors: tuple["File", ...]

    def introduces(self, key: str) -> bool:
        """False where it only changes a key that it inherits, or fills one in."""
        return not any(
            key == other or (inherited.default and key.startswith(f"{other}."))
            for ancestor in self.ancestors
            for other, inherited in ancestor.keys.items()
        )


def comment(lines: list[str]) -> list[str]:
    """The text of the comment lines that `lines` starts with."""
    return [line.lstrip(" #") for line in takewhile(lambda line: line.lstrip()[:1] == "#", lines)]


def keys_of(node: yaml.MappingNode, text: str, prefix: str = "") -> Iterator[tuple[str, Key]]:
    lines = text.splitlines()
    for key, value in node.value:
        if key.value in NOT_SETTINGS:
            continue
        name, line = prefix + key.value, key.start_mark.line
        above = " ".join(comment(lines[len(comment(lines)) : line][::-1])[::-1])
        meaning = lines[line].partition(" # ")[2] or above
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            yield name, Key("", meaning)
            yield from keys_of(value, text, f"{name}.")
        elif isinstance(value, yaml.SequenceNode) and not value.flow_style:
            items = (text[item.start_mark.index : item.end_mark.index] for item in value.value)
            yield name, Key(f"[{', '.join(items)}]", meaning)
        else:
            yield name, Key(text[value.start_mark.index : value.end_mark.index], meaning)


@cache
def read(folder: Path, name: str) -> File:
    text = (folder / f"{name}.yaml").read_text(encoding="utf-8")
    entries = yaml.safe_load(text).get("defaults", [])
    parents = [
        read(folder, entry.partition("@")[0])
        for entry in entries
        if isinstance(entry, str) and entry != "_self_"
    ]
    ancestors = tuple(file for parent in parents for file in (*parent.ancestors, parent))
    keys = dict(keys_of(yaml.compose(text), text))
    return File(name, " ".join(comment(text.splitlines())), keys, ancestors)


def cell(text: str) -> str:
    """Markdown for a comment: a page that it names is a link, and * and | are plain."""
    text = re.sub(r"docs/([\w-]+)\.md", r"[\1](\1.md)", text)
    return re.sub(r"`.*?`|[|*]", lambda m: m[0] if m[0][0] == "`" else f"\\{m[0]}", text)


def table(file: File, prefix: str, heirs: list[File], told: dict[tuple[str, str], str]) -> str:
    """The keys that `file` introduces, with any other default that one of `heirs` gives them.

    Keys that mean what an earlier table has `told` share a row, which points there.
    """
    by_table: dict[str, dict[str, str]] = {title(file): {}}
    for name, key in file.keys.items():
        if not file.introduces(name) or (not key.meaning and (name == "name" or not key.default)):
            continue
        setting = f"`{prefix}{name}={key.default}`" if key.default else f"`{prefix}{name}.*`"
        others = [
            f"`{heir.keys[name].default}` in `{heir.name}`"
            for heir in heirs
            if heir.keys.get(name, key).default != key.default
        ]
        first = told.setdefault((name.rpartition(".")[2], key.meaning), title(file))
        by_table.setdefault(first, {})["; ".join([setting, *others])] = cell(key.meaning)
    rows = ""
    for first, meanings in by_table.items():
        if first != title(file) and len(meanings) >= FEWEST_SHARING:
            meanings = {", ".join(meanings): f"as under [{first}](#{anchor(first)})"}
        rows += "".join(f"| {setting} | {meaning} |\n" for setting, meaning in meanings.items())
    return rows and f"\n{HEADER}{rows}"


def title(file: File) -> str:
    is_part = file.name.startswith("parts/")
    return file.about.rstrip(".").partition(",")[0] if is_part else f"`{file.name}`"


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def group_section(group: str) -> str:
    """What each preset is, then a table for each file that introduces keys."""
    presets = [read(CONF_DIR / group, name) for name in preset_names(group)]
    text = f"\n## Keys of `{group}`\n"
    if len(presets) == 1:
        return f"{text}\n{cell(presets[0].about)}\n{table(presets[0], f'{group}.', [], {})}"
    text += f"\n| `{group}=` | what it is |\n|---|---|\n"
    text += "".join(f"| `{preset.name}` | {cell(preset.about)} |\n" for preset in presets)
    users: dict[File, list[File]] = {}
    for preset in presets:
        for file in (*preset.ancestors, preset):
            users.setdefault(file, []).append(preset)
    told: dict[tuple[str, str], str] = {}
    for file, heirs in sorted(users.items(), key=lambda item: -len(item[1])):
        # A platform's preset renames most columns, which would bury the defaults.
        if rows := table(file, f"{group}.", heirs if group == "method" else [], told):
            names = "all" if heirs == presets else ", ".join(f"`{heir.name}`" for heir in heirs)
            text += f"\n### {title(file)}\n" + f"\nUsed by {names}.\n" * (heirs != [file]) + rows
    return text


def page() -> str:
    by_hand = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    root = "\n## Keys of a run\n" + table(read(CONF_DIR, "config"), "", [], {})
    return by_hand + MARK + root + "".join(map(group_section, ("quality", "dataset", "method")))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
