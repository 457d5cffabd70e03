"""Offline apprenticeship learning from students' logs: HALIDE, THEMES and their baselines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from halide_cli.errors import InputError

if TYPE_CHECKING:
    from halide_cli.api import InputWarning, Policy, Student, fit, load
    from halide_cli.methods.base import FitContext, Method
    from halide_cli.trajectories import Demonstrations, Forecast, Predictor

__all__ = [
    "Demonstrations",
    "FitContext",
    "Forecast",
    "InputError",
    "InputWarning",
    "Method",
    "Policy",
    "Predictor",
    "Student",
    "fit",
    "load",
]


def __getattr__(name: str) -> Any:
    # The API needs pandas, which `halide --help` should not wait for.
    if name in __all__:
        homes = (import_module(f"halide_cli.{m}") for m in ("trajectories", "methods.base", "api"))
        return next(getattr(home, name) for home in homes if hasattr(home, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
