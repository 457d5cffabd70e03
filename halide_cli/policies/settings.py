"""Settings of the policy networks. conf/method/parts/ holds their defaults and meanings."""

from dataclasses import dataclass, fields
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from halide_cli.settings import Count, NonNegative, Positive, Settings, Share

Copies = Annotated[int, Field(ge=2, le=50, strict=True)]  # of a cross-fitted model


@dataclass(frozen=True)
class TrainingSettings(Settings):
    hidden_units: Annotated[Count, Field(le=4096)]
    batch_size: Count
    learning_rate: Annotated[Positive, Field(le=1)]
    weight_decay: NonNegative
    averaging: Share
    max_updates: Count
    patience: Count
    # A network extrapolates boldly, so `fit_model` holds new rows within the training range.
    clip_states: ClassVar[bool] = True

    @classmethod
    def within(cls, method: Self) -> Self:
        """These settings alone, so that the method's others stay out of a stage's key."""
        return cls(**{key.name: getattr(method, key.name) for key in fields(cls)})


@dataclass(frozen=True)
class NetworkSettings(TrainingSettings):
    holdout: Annotated[Share, Field(gt=0)]


@dataclass(frozen=True)
class LangevinSettings(Settings):
    steps: Count
    step_size: Positive
    noise: NonNegative
    chains: Count
    buffer: Count
    restart_rate: Annotated[float, Field(ge=0, le=1)]
    restart_from: Literal["data", "noise"]


@dataclass(frozen=True)
class PolicySettings(NetworkSettings):
    energy_weight: NonNegative
    langevin: LangevinSettings


@dataclass(frozen=True, kw_only=True)
class WeightedSettings(PolicySettings):
    alpha: NonNegative | None = None  # of Eq. 1; absent from the presets that do not rank
