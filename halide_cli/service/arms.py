"""The arms that a server offers: each a named policy, with its chance for new students."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from halide_cli.data.cells import CellRules, loose
from halide_cli.data.findings import listing, quoted
from halide_cli.errors import InputError
from halide_cli.model.call import read_action
from halide_cli.model.fitted import Model
from halide_cli.model.storage import load_model
from halide_cli.service import reading
from halide_cli.service.records import Served

UNIFORM, ALWAYS = "uniform", "always:"
_NAME = re.compile(r"\w[\w.+-]{0,39}")


@dataclass(frozen=True, eq=False)
class Arm:
    policy: str  # a model's id, `uniform` or `always:<action>`
    weight: float  # the arms' sum to 1
    model: Model | None = None


@dataclass(frozen=True, eq=False)
class Arms:
    """A request is read for all arms alike, so that none loses students whom another would keep."""

    by_name: dict[str, Arm]
    explore: float  # of the models

    @classmethod
    def parse(cls, arms: Sequence[str], weights: Sequence[str], explore: float) -> "Arms":
        """From the words NAME=POLICY and NAME=SHARE."""
        policies = _named("--arm", arms, "NAME=POLICY, such as usual=uniform")
        shares = _shares(weights, list(policies))
        paths = [p for p in policies.values() if p != UNIFORM and not p.startswith(ALWAYS)]
        if not paths:
            raise InputError(
                "One --arm at least must be a model, which gives the actions and the features. To "
                "give it no students, add it with the share 0 in --weights."
            )
        models = {path: load_model(path) for path in paths}
        _require_alike(models)
        found = {}
        for name, policy in policies.items():
            model = models.get(policy)
            label = model.id if model else _fixed_policy(policy, models[paths[0]])
            found[name] = Arm(label, shares[name], model)
        return cls(found, explore)

    @cached_property
    def models(self) -> dict[str, Model]:
        return {arm.policy: arm.model for arm in self.by_name.values() if arm.model}

    @cached_property
    def lead(self) -> Model:
        """The model by which actions and times are read."""
        return min(self.models.values(), key=lambda model: model.clock == "step")

    @cached_property
    def readers(self) -> list[Model]:
        """The lead, and each model that needs a column which none before it does."""
        readers: list[Model] = []
        known: set[tuple[int, str]] = set()
        for model in (self.lead, *self.models.values()):
            kinds = model.encoder.numeric, model.encoder.categorical, model.encoder.outcomes
            columns = {(kind, name) for kind, names in enumerate(kinds) for name in names}
            if not readers or columns - known:
                readers.append(model)
                known |= columns
        return readers

    @cached_property
    def served(self) -> Served:
        def names(kind: str) -> list[str]:
            return list(dict.fromkeys(n for m in self.readers for n in getattr(m.encoder, kind)))

        return Served(
            self.lead.id,
            self.lead.provenance.method,
            *(names("numeric"), names("categorical"), names("outcomes")),
            policies={name: arm.policy for name, arm in self.by_name.items()},
            weights={name: arm.weight for name, arm in self.by_name.items()},
            explore=self.explore,
        )

    def features_of(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return self._read(lambda model: reading.features_of(model, given))

    def outcomes_of(self, given: Mapping[str, Any]) -> dict[str, Any]:
        def own(model: Model) -> dict[str, Any]:
            outcomes = reading.outcomes_of(model, given)
            return {name: outcomes[name] for name in model.encoder.outcomes}

        outcomes = reading.outcomes_of(self.lead, given)
        return outcomes | self._read(own) if len(self.readers) > 1 else outcomes

    def fixed_probabilities(self, arm: Arm) -> dict[str, float]:
        actions = self.lead.actions
        if arm.policy == UNIFORM:
            return dict.fromkeys(actions, 1 / len(actions))
        return {action: float(arm.policy == f"{ALWAYS}{action}") for action in actions}

    def _read(self, read: Callable[[Model], dict[str, Any]]) -> dict[str, Any]:
        """Each cell as the first model that needs it reads it."""
        cells = read(self.lead)
        for model in self.readers[1:]:
            cells = read(model) | cells
        return cells


def _named(option: str, words: Sequence[str], form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition("=")
        if not value or not _NAME.fullmatch(name):
            raise InputError(f"{option} {word}: give {form}. A name is one short word.")
        if CellRules().label(name) != name:
            raise InputError(f"{option} {word}: a log would read {name} as empty. Rename the arm.")
        if loose(name) in map(loose, found):
            raise InputError(f"{option} names {name} twice. Give each arm its own name.")
        found[name] = value
    return found


def _shares(words: Sequence[str], names: Sequence[str]) -> dict[str, float]:
    """
    >>> _shares(["new=3", "usual=1"], ["new", "usual"])
    {'new': 0.75, 'usual': 0.25}
    """
    given = _named("--weights", words, "NAME=SHARE, such as usual=0.5") or dict.fromkeys(names, "1")
    try:
        shares = {name: float(given[name]) for name in names}
    except (KeyError, ValueError):
        shares = {}
    total = sum(shares.values())
    if len(shares) != len(given) or not 0 < total < math.inf or min(shares.values()) < 0:
        example = " ".join(f"{name}=1" for name in names)
        raise InputError(
            f"--weights needs a share of 0 or more for each arm and no other, and not all 0, as in "
            f"--weights {example}"
        )
    return {name: share / total for name, share in shares.items()}


def _fixed_policy(policy: str, model: Model) -> str:
    if policy == UNIFORM:
        return policy
    if (action := read_action(model, policy.removeprefix(ALWAYS))) not in model.actions:
        known = listing(map(quoted, model.actions), most=20)
        raise InputError(f"{policy} names none of the model's actions, which are {known}.")
    return f"{ALWAYS}{action}"


def _require_alike(models: Mapping[str, Model]) -> None:
    """One tutor must be able to serve them all with the same requests."""
    for path, model in models.items():
        for other_path, other in models.items():
            if model.actions != other.actions:
                fault = "have different actions"
            elif {model.clock, other.clock} == {"number", "datetime"}:
                fault = "read times differently: as numbers, and as date-times"
            elif mixed := sorted({*model.encoder.numeric} & {*other.encoder.categorical}):
                fault = f"read {listing(map(quoted, mixed))} as numbers, and as categories"
            else:
                continue
            raise InputError(
                f"The models {path} and {other_path} {fault}. Fit both with the same dataset keys."
            )
