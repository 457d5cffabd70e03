"""The root settings of a run, and the description of an experiment."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool

from halide_cli.settings import Count, Settings

Name = Annotated[str, Field(min_length=1)]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


@dataclass(frozen=True)
class Row(Settings):
    label: Name
    method: Name
    data: Literal["e", "e_plus_i"]
    group: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # dotted keys, or nested


@dataclass(frozen=True)
class ExperimentSettings(Settings):
    name: Name
    diagrams: tuple[str, ...]
    rows: Annotated[tuple[Row, ...], Field(min_length=1)]


@dataclass(frozen=True)
class RunSettings(Settings):
    """Every root key but the nodes `method`, `dataset` and `quality`."""

    data: Literal["e", "e_plus_i"]
    seed: Annotated[int, Field(ge=0, strict=True)]
    device: Literal["auto", "cpu", "cuda"]
    workers: Count | Literal["auto"]
    train_on: Literal["all", "previous"]
    first_semesters: Count | None
    test_semesters: Annotated[tuple[str, ...] | None, BeforeValidator(_as_list)]
    validation: StrictBool | Literal["auto"]
    experiment: ExperimentSettings | None
    folds: Literal["semesters", "students"]
    n_folds: Annotated[int, Field(ge=2, strict=True)]
    value: StrictBool
    groups: Annotated[tuple[str, ...] | None, BeforeValidator(_as_list)]
    cache: Annotated[bool | Name | None, Field(union_mode="left_to_right")]

    @property
    def temporal(self) -> bool:
        return self.folds == "semesters"


@dataclass(frozen=True)
class JobRequest:
    """One job as it was asked for, before any of it is checked."""

    config: dict[str, Any]  # resolved
    overrides: tuple[str, ...] = ()  # the command-line settings that give this job alone
    swept: dict[str, Any] = field(default_factory=dict)  # its value of each swept key that it has
    grid: dict[str, list[Any]] = field(default_factory=dict)  # all values of every swept key
    row: Row | None = None
    arguments: tuple[str, ...] | None = None  # for the run's record
