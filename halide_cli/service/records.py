"""What a store holds: its set-ups, the draws into arms, and the steps."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

ONLY_ARM = "model"  # the name of a model that is served alone
STUDENT, CLUSTER = "student", "cluster"  # what is drawn into an arm


@dataclass(frozen=True)
class Served:
    """A set-up: what a server offered from one start on, as far as its log needs to know."""

    model: str  # the id of the model, or of the first of several
    method: str
    numeric: list[str]
    categorical: list[str]
    outcomes: list[str]
    policies: dict[str, str]  # by arm: a model's id, `uniform` or `always:<action>`
    weights: dict[str, float]  # by arm
    explore: float | None = None  # format 1 did not keep it

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        alone = {"policies": {ONLY_ARM: fields["model"]}, "weights": {ONLY_ARM: 1.0}}
        return cls(**alone | fields)

    @property
    def features(self) -> list[str]:
        return [*self.numeric, *self.categorical]


class Draw(NamedTuple):
    """A student's or a cluster's place in an arm."""

    arm: str
    chance: float
    cluster: str | None
    setup: int  # under which it was drawn


class Step(NamedTuple):
    """A row of `steps` or `cancelled`: a choice and, once it is reported, what came of it."""

    student: str
    number: int  # from 0
    clock: str  # what `time` is: "datetime" in seconds since 1970, "number", or "step"
    time: float
    features: str  # a JSON list: the numeric ones, then the categorical ones, as they were read
    drawn: str
    propensity: float
    request: str  # a hash of the choice's body
    answer: str  # as it was sent
    action: str | None = None  # None while the choice waits
    outcomes: str | None = None  # a JSON object
    excluded: str | None = None  # a JSON list of the actions that could not be drawn, if any
    setup: int = 0  # its number gives the features' names and, with the arm, the policy that drew
    arm: str = ONLY_ARM
