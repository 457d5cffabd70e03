"""Command-line settings as people type them, read into keys and values.

This is Hydra's grammar, but for paths and names. In those, Hydra refuses `é`, `=` and `(`, makes
two jobs of a comma, and reads 2024_01 as a number. Here they stay as they were typed.
"""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from halide_cli.commands.hydra.mappings import mapping_of, mapping_value
from halide_cli.errors import InputError

INPUT_KEYS = ("dataset.decisions", "dataset.students", "dataset.path")
PATH_KEYS = (
    *INPUT_KEYS,
    "cache",
    "hydra.run.dir",
    "hydra.sweep.dir",
    "hydra.launcher.submitit_folder",
)
# Values that are names, even where they look like numbers: 007, 2024_01, 2021.10.
NAME_KEYS = ("dataset.name", "dataset.columns.*", "dataset.format.*.sheet")
NAME_LIST_KEYS = (
    "dataset.features",
    "dataset.exclude",
    "dataset.categorical",
    "dataset.merge",
    "dataset.optional",
    "dataset.missing",
    "dataset.history.outcomes",
    "dataset.semesters",
    "test_semesters",
)
_GREEK = {
    "\N{GREEK SMALL LETTER ALPHA}": "alpha",
    "\N{GREEK SMALL LETTER BETA}": "beta",
    "\N{GREEK SMALL LETTER LAMDA}": "lambda",
    "\N{GREEK SMALL LETTER SIGMA}": "sigma",
    "\N{GREEK SMALL LETTER OMEGA}": "omega",
}
_EXPLICIT = re.compile(r"null|true|false|choice\(.*\)|(['\"]).*\1")
_AS_IN_JSON = re.compile(r"null|true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_WORD = re.compile(r"(?!(null|true|false|inf|nan)\Z)[a-z]\w*", re.ASCII | re.IGNORECASE)
_LIST_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+)""")
# Unlike pathlib, these keep a path as it was typed, and take one that is too long to exist.
_home, _exists = os.path.expanduser, os.path.exists


@dataclass(frozen=True)
class Setting:
    key: str  # with Hydra's + or ~ in front, if it adds or removes
    value: Any

    @property
    def name(self) -> str:
        return self.key.lstrip("+~")

    @property
    def for_hydra(self) -> bool:
        return self.name.startswith(("hydra.", "hydra/"))

    def __str__(self) -> str:
        """As it can be typed, for messages, for overrides.yaml and for Hydra."""
        if mapping_of(self.key):
            return f"{self.key}={json.dumps(self.value, ensure_ascii=False)}"
        if self.key.startswith("~") and self.value is None:
            return self.key
        return f"{self.key}={_spelled(self.value)}"


Axis = list[Setting]  # one key, with each value that a sweep gives it


def read_argument(argument: str, *, sweeps: bool = False) -> Axis:
    """Where the command `sweeps`, a comma also separates names, and files that all exist.

    >>> [setting.value for setting in read_argument("dataset.semesters=[007, Été 2024]")]
    [['007', 'Été 2024']]
    >>> [str(setting) for setting in read_argument("method.Q=4,6")]
    ['method.Q=4', 'method.Q=6']
    """
    key, equals, text = argument.partition("=")
    key = in_latin(key)
    name = key.lstrip("+~")
    if not equals:
        if key.startswith("~"):
            return [Setting(key, None)]
        raise InputError(
            f"{argument!r} is not a setting. Write key=value with no space around the = sign, and "
            "put quotes around a value that has spaces."
        )
    if mapping_of(name):
        return [Setting(name, mapping_value(argument))]
    try:
        values = _values(name, text, sweeps)
    except ValueError:
        raise InputError(
            f"Cannot read the setting {argument!r}. Check the key, and that brackets and quotes "
            "are closed. A list is written key=[a,b], and a sweep -m key=a,b."
        ) from None
    if not values:
        raise InputError(f"{argument} gives no values to try. List them: a,b,c.")
    return [Setting(key, value) for value in {repr(value): value for value in values}.values()]


def in_latin(key: str) -> str:
    return key.translate(str.maketrans(_GREEK))


def _values(key: str, text: str, sweeps: bool) -> list[Any]:
    if key.startswith("dataset.columns.") and text in ("", "~", "Null", "NULL"):
        return [None]
    if not text or _EXPLICIT.fullmatch(text):
        return in_hydra_s_grammar(text, key)
    if key in PATH_KEYS:
        return _paths(text, sweeps and key in INPUT_KEYS)
    if key in NAME_LIST_KEYS and text.startswith("[") == text.endswith("]"):
        return _names(text if text.startswith("[") else f"[{text}]")
    is_header = key.endswith(".header") and text.startswith("[") and text.endswith("]")
    if is_header or any(fnmatchcase(key, pattern) for pattern in NAME_KEYS):
        return _names(text, sweeps)
    try:
        return in_hydra_s_grammar(text, key)
    except ValueError:
        # Text such as `KC(Default)` or `Été`, unless it is a list or a sweep that is mistyped.
        if text.count("[") != text.count("]") or text.startswith(("range(", "{", "'", '"')):
            raise
        return _names(text, sweeps)


def in_hydra_s_grammar(text: str, key: str = "key") -> list[Any]:
    """Each value that `text` sweeps over. Plain ones do not wait for Hydra to load."""
    if _AS_IN_JSON.fullmatch(text):
        return [json.loads(text)]
    if _WORD.fullmatch(text):
        return [text]
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    running = GlobalHydra.instance()  # which knows the presets that glob(*) stands for
    parser = OverridesParser.create(running.config_loader() if running.is_initialized() else None)
    try:
        (override,) = parser.parse_overrides([f"{key}={text}"])
        if not override.is_sweep_override():
            return [override.value()]
        texts = list(override.sweep_string_iterator()) if override.is_discrete_sweep() else []
        return [each.value() for each in parser.parse_overrides([f"{key}={t}" for t in texts])]
    except HydraException as error:
        raise ValueError(text) from error


def _paths(text: str, may_sweep: bool) -> list[Any]:
    """A comma belongs to the path, unless it separates files that all exist."""
    whole, *parts = map(_home, [text, *text.split(",")])
    if re.fullmatch(r"\[.*\]", text) and not _exists(whole):
        return [
            [_home(path) if isinstance(path, str) else path for path in paths]
            for paths in _names(text)
        ]
    several = may_sweep and not _exists(whole) and all(map(_exists, parts))
    return parts if several else [whole]


def _names(text: str, may_sweep: bool = False) -> list[Any]:
    if lists := re.fullmatch(r"\[(.*)\]", text):
        return [_items(part) for part in lists[1].split("],[")]
    return _items(text) if may_sweep else [text]


def _items(text: str) -> list[Any]:
    items = filter(None, map(str.strip, _LIST_ITEM.findall(text)))
    return [in_hydra_s_grammar(item)[0] if _EXPLICIT.fullmatch(item) else item for item in items]


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    if not isinstance(value, str):
        return str(value) if isinstance(value, float) else json.dumps(value)
    if _WORD.fullmatch(value):
        return value
    # Hydra takes backslashes as they are, except before a quote.
    escaped = re.sub(r"(\\+)(?='|\Z)", r"\1\1", value).replace("'", r"\'")
    return f"'{escaped}'"
