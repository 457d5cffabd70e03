"""Settings of the policy networks. conf/method/parts/ holds their defaults and meanings."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from halide_cli.settings import Count, NonNegative, Positive, Settings, Share


@dataclass(frozen=True)
class TrainingSettings(Settings):
    hidden_units: Annotated[Count, Field(le=4096)]
    batch_size: Count
    learning_rate: Annotated[Positive, Field(le=1)]
    weight_decay: NonNegative
    averaging: Share
    max_updates: Count
    patience: Count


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
