"""The requests' and answers' fields, which the OpenAPI schema publishes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

MAX_TEXT = 2_000  # characters in an id, a name or a cell
MAX_OUTCOMES = 100


def _holding(*types: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types)})


# What a cell may hold is for the model's rules to say, so these are only described here.
Cell = Annotated[Any, _holding("number", "string", "boolean", "null")]
Action = Annotated[Any, _holding("string", "number")]
Time = Annotated[Any, _holding("number", "string", "null")]
Cluster = Annotated[Any, _holding("string", "number", "null")]
Name = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `exclude` must not pass unseen


class Choice(Body):
    features: dict[str, Cell] = Field(description="By column name, with null for an empty cell.")
    time: Time = Field(None, description="A number or an ISO date-time, as in the training log.")
    exclude: list[Action] | None = Field(None, description="Actions that must not be drawn.")
    cluster: Cluster = Field(
        None, description="The class or school, whose students all get one arm. In a first choice."
    )


class Ending(Body):
    step: int | None = Field(
        default=None,
        description="The choice's `step`. With it, a late repeat cannot end a later choice.",
    )


class Outcome(Ending):
    action: Action = Field(description="What the student did, whether or not it was drawn.")
    outcomes: dict[Name, Cell] | None = Field(
        None, max_length=MAX_OUTCOMES, description="What became known after the action, by name."
    )


class Offer(BaseModel):
    action: str = Field(description="The action that was drawn.")
    propensity: float = Field(description="The probability with which it was drawn.")
    probabilities: dict[str, float] = Field(
        description="The policy's own, before any exclusion or exploration."
    )
    warnings: list[str]
    step: int = Field(description="This offer's number among the student's, from 1.")
    arm: str = Field(description="The student's arm.")


class Progress(BaseModel):
    steps: int = Field(description="How many of the student's choices have an outcome.")


class Erased(Progress):
    erasure: Literal["pending"] | None = Field(
        None, description="Absent where no trace is left. Otherwise the server completes it soon."
    )


class Standing(Progress):
    waiting: Offer | None = Field(description="The choice that has no outcome yet.")


class Drift(BaseModel):
    """By column, how many of the store's choices or outcomes differed from training."""

    unseen_categories: dict[str, int]
    missing_features: dict[str, int] = Field(description="Sent as an empty cell.")
    missing_and_refused: dict[str, int] = Field(
        description="Left out of a choice, which was refused. Counted since the server started."
    )
    far_outside_range: dict[str, int]
    missing_outcomes: dict[str, int]


class ArmCount(BaseModel):
    policy: str | None = Field(description="A model's id, or a fixed policy. Null once retired.")
    weight: float = Field(description="Its chance for a new student.")
    students: int = Field(description="Drawn into it, and not deleted.")
    clusters: int
    expected: float = Field(description="The students that the weights would give it on average.")
    contradicts_weights: bool = Field(description="The two differ beyond chance.")


class Health(BaseModel):
    model: str = Field(description="The model's id; of several, that of the first.")
    method: str
    actions: list[str]
    explore: float
    students: int
    arms: dict[str, ArmCount]
    warnings: list[str]
    choices: int = Field(description="Ever drawn, also those since cancelled or deleted.")
    cancelled: int
    not_followed: int = Field(description="Outcomes whose action was not the one drawn.")
    without_time: int = Field(description="Choices that lacked a time which the model uses.")
    erasure_pending: bool = Field(description="The files may still hold a deleted student.")
    drift: Drift


class Problem(BaseModel):
    detail: str


class Fault(BaseModel):
    loc: list[str | int] = Field(description='Its place, such as ["body", "features", "pace"].')
    msg: str
    type: str = "value_error"


class Invalid(BaseModel):
    """In the form that FastAPI's clients expect."""

    detail: list[Fault]
