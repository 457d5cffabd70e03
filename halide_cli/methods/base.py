"""What a method is, and how its YAML preset becomes one."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from halide_cli.cache import NO_CACHE, StageCache
from halide_cli.data.history import Tracker
from halide_cli.diagnostics import Diagnostics
from halide_cli.errors import InputError
from halide_cli.settings import Settings, build, read_preset
from halide_cli.trajectories import Demonstrations, Predictor

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class FitContext:
    rng: np.random.Generator  # the only source of randomness
    device: Device = "cpu"
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    cache: StageCache = NO_CACHE  # of the stages that other jobs share
    history: Tracker | None = None  # whose features the states end in


@dataclass(frozen=True)
class Method(Settings, ABC):
    """A way to fit a predictor. Its fields are its config keys.

    >>> from halide_cli.trajectories import Trajectories, replay
    >>> actions, zeros = np.array([0, 0, 1, 0, 0, 0]), np.zeros(6)
    >>> data = Trajectories(np.array([3, 3]), zeros[:, None], actions, zeros, n_actions=2)
    >>> shown = Demonstrations(data, quality=zeros, returns=zeros[:2], semesters=np.array([0, 0]))
    >>> predictor = load_method("majority").fit(shown, FitContext(np.random.default_rng(0)))
    >>> replay(predictor, data).probabilities[0].tolist()
    [0.75, 0.25]
    """

    name: str

    @abstractmethod
    def fit(self, demonstrations: Demonstrations, context: FitContext) -> Predictor: ...


def build_method(config: Mapping[str, Any]) -> Method:
    """The method that a config describes. This imports `_target_`: never pass it a saved file.

    >>> build_method({"_target_": "halide_cli.methods.frequencies.Majority", "name": "mine"})
    Majority(name='mine')
    """
    values = dict(config)
    target = values.pop("_target_", None)
    try:
        module, _, class_name = str(target).rpartition(".")
        kind = getattr(importlib.import_module(module), class_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"method._target_={target}: {error}. Name a class that is installed or on PYTHONPATH."
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"method._target_={target} is not a subclass of halide_cli's Method.")
    return build(kind, values, "method")


def load_method(name: str, overrides: Mapping[str, Any] | None = None) -> Method:
    """A built-in method by name.

    >>> load_method("logistic", {"C": 0.5}).C
    0.5
    """
    return build_method(read_preset("method", name, overrides))
