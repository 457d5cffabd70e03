"""Offline apprenticeship learning from students' logs: HALIDE, THEMES and their baselines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from halide_cli.errors import InputError

if TYPE_CHECKING:
    from halide_cli.api import InputWarning, Policy, Student, fit, load

__all__ = ["InputError", "InputWarning", "Policy", "Student", "fit", "load"]


def __getattr__(name: str) -> Any:
    # The API needs pandas, which `halide --help` should not wait for.
    if name in __all__:
        return getattr(import_module("halide_cli.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
