"""What the server does for a student. Each method gives its answer as JSON text."""

import hashlib
import json
import random
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
from pydantic_core import to_json

from halide_cli.data.drift import Ranges
from halide_cli.data.encoding import Encoder
from halide_cli.errors import InputError
from halide_cli.model.fitted import Model
from halide_cli.model.live import Student
from halide_cli.service import bodies, reading
from halide_cli.service.allocation import Allocator, cluster_key, count_arms
from halide_cli.service.arms import Arms
from halide_cli.service.reading import BadField, Moment
from halide_cli.service.records import Step
from halide_cli.service.replay import Past, replayed, with_gaps
from halide_cli.service.store import Store
from halide_cli.service.timeline import undoes_a_leap

_EVENTS = ("choices", "cancelled", "not_followed", "without_time")
_REMEMBERED = 1_000  # students, whose prediction or state then need not be worked out again
_Drift = Callable[[Encoder, Mapping[str, Any]], Iterator[tuple[str, str]]]


class UnknownStudent(Exception):
    """No choice has created this student, or they were deleted."""


class ErasedRequest(Exception):
    """A choice is repeated, which would bring back a student who has been deleted since."""


class OutOfTurn(Exception):
    """A student alternates between a choice and its outcome, and this request does not."""


def propensities_of(
    probabilities: Mapping[str, float], allowed: Sequence[str], explore: float
) -> dict[str, float]:
    """(1 - explore) p + explore uniform, with both spread over the allowed actions.

    >>> propensities_of({"hint": 0.5, "solve": 0.5, "skip": 0.0}, ["hint", "skip"], explore=0.5)
    {'hint': 0.75, 'skip': 0.25}
    """
    # The floor shares p equally where all that is allowed had probability 0.
    weights = {action: max(probabilities[action], 1e-300) for action in allowed}
    total = sum(weights.values())
    return {
        action: min(1.0, (1 - explore) * (weight / total) + explore / len(allowed))
        for action, weight in weights.items()
    }


class PolicyServer:
    """The store alone says where a student stands: their state after the last outcome, and any
    choice since. A call writes within its caller's transaction.
    """

    def __init__(self, arms: Arms, store: Store, seed: int | None = None) -> None:
        self.arms, self.store = arms, store
        drawn = store.tallies("events").get("choices", 0)  # a restart must not repeat the draws
        self._rng = random.SystemRandom() if seed is None else random.Random(f"{seed} {drawn}")
        self._allocator = Allocator(store, self._rng)
        # Each with what the store must hold for them to count, as a write can still be undone.
        self._recent: OrderedDict[str, tuple[object, Student]] = OrderedDict()
        self._left_out: Counter[str] = Counter()  # not in the store, which a bad body never changes

    def choose(self, id: str, key: str | None, body: bodies.Choice) -> str:
        features = sorted(body.features.items(), key=itemgetter(0))
        request = _digest(features, body.time, body.exclude or [], *_given(body.cluster))
        return self._once(id, "choice", key, request, lambda: self._choose(id, body, request))

    def report(self, id: str, key: str | None, body: bodies.Outcome) -> str:
        request = _digest(body.action, sorted((body.outcomes or {}).items()), *_given(body.step))
        return self._once(id, "outcome", key, request, lambda: self._report(id, body))

    def cancel(self, id: str, key: str | None, body: bodies.Ending) -> str:
        request = "" if body.step is None else _digest(body.step)
        return self._once(id, "cancel", key, request, lambda: self._cancel(id, body))

    def standing(self, id: str) -> str:
        last = self._last(id)
        waiting = json.loads(last.answer) if last and last.action is None else None
        return to_json({"steps": _finished(last), "waiting": waiting}).decode()

    def delete(self, id: str) -> str:
        steps = _finished(self._last(id))
        self.store.delete(id)
        self._recent.pop(id, None)
        return bodies.Progress(steps=steps).model_dump_json()

    def health(self) -> bodies.Health:
        tallies, lead, arms = self.store.tallies, self.arms.lead, count_arms(self.store)
        drift = {kind: tallies(kind) for kind in bodies.Drift.model_fields}
        return bodies.Health(
            model=lead.id,
            method=lead.provenance.method,
            actions=list(lead.actions),
            explore=self.arms.explore,
            arms=arms,
            warnings=[
                f"The arm {name!r} has {arm.students:,} students, where the weights would give it "
                f"{arm.expected:,.0f}. Were students deleted, or kept away, because of their arm?"
                for name, arm in arms.items()
                if arm.contradicts_weights
            ],
            students=self.store.count_students(),
            erasure_pending=self.store.erasure_pending,
            drift=bodies.Drift(**drift | {"missing_and_refused": self._left_out}),
            **dict.fromkeys(_EVENTS, 0) | tallies("events"),
        )

    def _once(
        self, id: str, route: str, key: str | None, request: str, work: Callable[[], str]
    ) -> str:
        if not key:
            return work()
        if earlier := self.store.answer(id, route, key):
            if earlier[0] != request:
                message = "This key came with another body before. Give each request its own key."
                raise BadField(("header", "Idempotency-Key"), message)
            return earlier[1]
        if route == "choice" and self.store.was_erased(id, key, request):
            raise ErasedRequest(
                "This choice was answered, and its student then deleted. To start them afresh, "
                "send another Idempotency-Key."
            )
        answer = work()
        self.store.put_answer(id, route, key, request, answer)
        return answer

    def _choose(self, id: str, body: bodies.Choice, request: str) -> str:
        lead, last = self.arms.lead, self.store.last_step(id)
        features, cluster = self._features(body), reading.cluster_of(body.cluster)
        allowed = reading.allowed_by(lead, body.exclude or [])
        moment = reading.moment_of(lead, body.time, last)
        if last and last.action is None:
            if last.request == request:
                return last.answer  # with a second draw, its propensity would be untrue
            raise OutOfTurn(
                "This student's last choice still waits. Report its outcome, or POST to the "
                "student's /cancel if nothing was done."
            )
        warnings, finished = self._check_order(id, moment, request, last), _finished(last)

        draw = self._allocator.place(id, cluster)
        if cluster and cluster_key(cluster) != cluster_key(draw.cluster or ""):
            warnings.append("This student keeps the arm and the 'cluster' of their first choice.")
        arm, student = self.arms.by_name[draw.arm], None
        if arm.model:
            student = self._student(arm.model, id, finished, moment)
            probabilities = student.predict(features, time=moment.for_student)
            warnings += [finding.message for finding in student.findings]
        else:
            probabilities = self.arms.fixed_probabilities(arm)
        propensities = propensities_of(probabilities, allowed, self.arms.explore * bool(arm.model))
        (action,) = self._rng.choices(allowed, list(propensities.values()))

        counts = {("events", "choices"), *self._drift(_feature_drift, features)}
        if body.time is None and lead.clock != "step":
            counts.add(("events", "without_time"))
            warnings.append(f"The model uses times, and 'time' was taken as {moment.for_student}.")
        answer = bodies.Offer(
            action=action,
            propensity=propensities[action],
            probabilities=probabilities,
            warnings=warnings,
            step=self._offer_number(id, finished),
            arm=draw.arm,
        ).model_dump_json()
        excluded = [each for each in lead.actions if each not in allowed]
        step = Step(
            student=id,
            number=finished,
            clock=moment.clock,
            time=moment.value,
            features=_stored([features[name] for name in self.store.served.features]),
            drawn=action,
            propensity=propensities[action],
            request=request,
            answer=answer,
            excluded=_stored(excluded) if excluded else None,
            setup=self.store.setup,
            arm=draw.arm,
        )
        self.store.add_step(step)
        self.store.tally(counts)
        if student:
            self._remember(id, step, student)
        return answer

    def _remember(self, id: str, stored: object, student: Student) -> None:
        self._recent[id] = stored, student
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)

    def _recall(self, id: str, stored: object) -> Student | None:
        remembered, student = self._recent.pop(id, (None, None))
        return student if remembered == stored else None

    def _features(self, body: bodies.Choice) -> dict[str, Any]:
        try:
            return self.arms.features_of(body.features)
        except BadField:
            readers = self.arms.readers
            self._left_out.update({n for m in readers for n in reading.left_out(m, body.features)})
            raise

    def _drift(self, find: _Drift, cells: Mapping[str, Any]) -> set[tuple[str, str]]:
        return {found for model in self.arms.readers for found in find(model.encoder, cells)}

    def _report(self, id: str, body: bodies.Outcome) -> str:
        outcomes = self.arms.outcomes_of(body.outcomes or {})
        step = self._waiting(id, body)
        action = step.drawn  # which a model that has been served since may lack
        if body.action != action:
            action = reading.action_of(self.arms.lead, body.action, "action")
        # A fixed policy has no state, and another model's is rebuilt when it is needed.
        if model := self.arms.models.get(self.store.policy_of(step)):
            student = self._at(model, step)
            with_gaps(partial(student.observe, action), outcomes)
            self.store.put_state(id, state := to_json(student.to_dict()).decode())
            self._remember(id, (model.id, state), student)
        self.store.finish_step(id, step.number, action, _stored(outcomes))
        self.store.tally(self._drift(_outcome_drift, outcomes))
        if action != step.drawn:
            self.store.tally([("events", "not_followed")])
        return bodies.Progress(steps=step.number + 1).model_dump_json()

    def _cancel(self, id: str, body: bodies.Ending) -> str:
        step = self._waiting(id, body)
        self.store.cancel_step(id, step.number)
        self.store.tally([("events", "cancelled")])
        return bodies.Progress(steps=step.number).model_dump_json()

    def _check_order(self, id: str, moment: Moment, request: str, last: Step | None) -> list[str]:
        """Refuse a time that goes back, unless it was the earlier one that was wrong."""
        if last is None or last.clock != moment.clock or last.time <= moment.value:
            return []
        steps = self.store.steps_of(id)
        repeated = any(step.request == request for step in steps)
        if repeated or not undoes_a_leap(self.arms.lead, moment, steps):
            message = "It is before this student's last choice. Send choices in order."
            raise BadField(("body", "time"), message)
        self.store.put_state(id, None)  # it holds the wrong time
        return ["This student's last 'time' lay far in the future, and now counts as this one."]

    def _offer_number(self, id: str, finished: int) -> int:
        """Cancelled offers count too, so that no two of a student's have one number."""
        return finished + self.store.count_cancelled(id) + 1

    def _student(self, model: Model, id: str, finished: int, now: Moment) -> Student:
        """As they were after their last outcome. The stored state only saves a replay."""
        if (state := self.store.state(id)) is not None:
            with suppress(InputError):  # it is another model's
                student = self._recall(id, (model.id, state)) or Student.from_json(model, state)
                student.warns = False  # its findings go into the answer
                if student.steps == finished:
                    return student
        steps = self.store.steps_of(id)[:finished] if finished else []
        return replayed(model, map(self._past, steps), now)

    def _past(self, step: Step) -> Past:
        names = self.store.setups[step.setup].features
        features = dict(zip(names, json.loads(step.features), strict=True))
        outcomes = json.loads(step.outcomes or "{}")
        return Past(Moment(step.clock, step.time), features, step.action, outcomes)

    def _at(self, model: Model, step: Step) -> Student:
        """The student just after this waiting choice."""
        student = self._recall(step.student, step)
        if student is None:  # as after a restart, or a write that failed
            moment, features, *_ = self._past(step)
            student = self._student(model, step.student, step.number, moment)
            student.predict(features, time=moment.for_student)
        return student

    def _last(self, id: str) -> Step | None:
        last = self.store.last_step(id)
        if last is None and not self.store.knows(id):
            raise UnknownStudent("There is no such student. A first choice creates one.")
        return last

    def _waiting(self, id: str, body: bodies.Ending) -> Step:
        last = self._last(id)
        if last is None or last.action is not None:
            raise OutOfTurn("No choice of this student waits for an outcome. Ask for one first.")
        if body.step is not None and body.step != (number := self._offer_number(id, last.number)):
            raise OutOfTurn(f"Step {number} of this student waits, and not step {body.step}.")
        return last


def _feature_drift(encoder: Encoder, features: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each feature that is unlike training's, after the way in which it is."""
    yield from (("missing_features", name) for name in _empty(features))
    yield from (("far_outside_range", name) for name in _far(encoder.ranges, features))
    for name, known in zip(encoder.categorical, encoder.categories, strict=True):
        if features[name] is not None and features[name] not in known:
            yield "unseen_categories", name


def _outcome_drift(encoder: Encoder, outcomes: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from (("missing_outcomes", name) for name in _empty(outcomes) if name in encoder.outcomes)
    yield from (("far_outside_range", name) for name in _far(encoder.outcome_ranges, outcomes))


def _far(ranges: Ranges, cells: Mapping[str, Any]) -> list[str]:
    if not ranges.names:
        return []
    return list(compress(ranges.names, ranges.far(np.array([cells[n] for n in ranges.names]))))


def _empty(cells: Mapping[str, Any]) -> list[str]:
    return [name for name, value in cells.items() if value is None or value != value]


def _finished(last: Step | None) -> int:
    return last.number + (last.action is not None) if last else 0


def _given(value: Any) -> list[Any]:
    """A field that is left out must not change the digest of a request that is stored."""
    return [] if value is None else [value]


def _digest(*parts: Any) -> str:
    return hashlib.blake2b(to_json(parts), digest_size=16).hexdigest()


def _stored(cells: Any) -> str:
    return to_json(cells, inf_nan_mode="null").decode()
