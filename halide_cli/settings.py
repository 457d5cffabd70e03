"""Typed settings from the YAML files in conf/, where each default stands once."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache, reduce
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, cast

import yaml
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from halide_cli.dotted import assign, merged
from halide_cli.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout keeps it at the top level.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

Count = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
# For `Annotated[tuple[X, ...], *ONE_OR_MORE]`: a value, or the values to choose among.
ONE_OR_MORE = (
    Field(min_length=1),
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
)


class Settings:
    """Base of the frozen dataclasses that `build` fills. Unknown keys are refused."""

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


S = TypeVar("S", bound=Settings)


@cache  # each job of a sweep asks again
def adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)


def build(kind: type[S], values: Mapping[str, Any], prefix: str) -> S:
    """Check `values` and return them typed. `prefix` is their config key, for messages."""
    try:
        return adapter(cast(Any, kind)).validate_python(dict(values))
    except ValidationError as error:
        raise InputError(_describe(error, values, prefix)) from None


def _describe(error: ValidationError, values: Mapping[str, Any], prefix: str) -> str:
    reasons: dict[str, list[str]] = {}
    for problem in error.errors():
        # A location also names the branches of a union, which are no config keys.
        path, node = [prefix] if prefix else [], cast(Any, values)
        for part in problem["loc"]:
            if isinstance(node, Mapping) and (part in node or problem["type"] == "missing"):
                path.append(str(part))
                node = node.get(part)
            elif (
                isinstance(part, int) and isinstance(node, list) and isinstance(node[part], Mapping)
            ):
                path.append(str(part))
                node = node[part]
        if problem["type"] == "too_short" and problem["input"] and reasons:
            continue  # the list is short only of the items that were just refused
        where = ".".join(path) + ("" if isinstance(node, Mapping) else f"={node!r}")
        unknown = problem["type"] == "unexpected_keyword_argument"
        reason = "there is no such setting" if unknown else problem["msg"]
        reason = reason.removeprefix("Value error, ").replace("Input should", "it should")
        reasons.setdefault(where, []).append(reason)
    return "\n".join(f"{where}: {', or '.join(why)}." for where, why in reasons.items())


def preset_names(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF_DIR / group).glob("*.yaml"))


def read_preset(
    group: str, name: str, overrides: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """conf/<group>/<name>.yaml as Hydra composes it, unresolved. Overrides may have dotted keys.

    This reads the built-in presets alone, in a hundredth of the time that Hydra takes.

    >>> read_preset("method", "halide", {"ticc.beta": 8})["ticc"]["beta"]
    8
    """
    if name not in preset_names(group):
        raise InputError(f"Unknown {group} {name!r}. Choose from {', '.join(preset_names(group))}.")
    config = deepcopy(_preset(CONF_DIR / group, name))
    for key, value in (overrides or {}).items():
        try:
            assign(config, key, value, add=True)  # `build` refuses an unknown key, and names it
        except KeyError:  # past the end of a list
            raise InputError(f"{group}.{key}: there is no such setting.") from None
    return config


def read_yaml(path: Path) -> dict[str, Any]:
    return dict(yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


@cache
def _preset(folder: Path, name: str) -> dict[str, Any]:
    own = read_yaml(folder / f"{name}.yaml")
    parents = [entry.split("@")[0] for entry in own.pop("defaults", []) if entry != "_self_"]
    return dict(reduce(merged, [*(_preset(folder, parent) for parent in parents), own]))
