"""What must be known of all a store's steps before the first is written to a log."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from halide_cli.data.findings import Findings, counted, listing
from halide_cli.service.records import Draw, Step
from halide_cli.service.store import Store

_FEW_FORGOTTEN = 0.005  # the share of the offers that may be lost without harm


@dataclass
class Survey:
    students: set[str] = field(default_factory=set)
    outcomes: set[str] = field(default_factory=set)
    worded: set[str] = field(default_factory=set)  # the outcomes that were ever text
    clocks: set[str] = field(default_factory=set)
    decisions: int = 0
    unanswered: int = 0
    forgotten: int = 0  # cancelled choices that the store did not keep
    excludes: bool = False
    draws: dict[str, Draw] = field(default_factory=dict)  # by student: the one that counts
    policies: dict[str, set[str]] = field(default_factory=dict)  # that served each arm's students
    weights: dict[int, str] = field(default_factory=dict)  # as JSON, by the set-up of a real draw

    @property
    def clustered(self) -> bool:
        return any(draw.cluster is not None for draw in self.draws.values())

    @property
    def incomplete(self) -> bool:
        return self.forgotten > _FEW_FORGOTTEN * self.decisions


def logged_steps(store: Store, taken: bool) -> Iterator[Step]:
    if not taken:
        return store.offers()
    return (step._replace(drawn=step.action) for step in store.steps() if step.action is not None)


def take_survey(store: Store, taken: bool) -> Survey:
    survey = Survey(forgotten=0 if taken else store.count_forgotten())
    for student, draw in store.student_draws():
        # The first real draw counts, whatever followed. A pilot's only arm was none.
        if student not in survey.draws or survey.draws[student].chance == 1:
            survey.draws[student] = draw
    for setup in {draw.setup for draw in survey.draws.values() if draw.chance < 1}:
        survey.weights[setup] = json.dumps(store.setups[setup].weights, sort_keys=True)
    for step in logged_steps(store, taken):
        if step.setup >= (draw := survey.draws[step.student]).setup:
            survey.policies.setdefault(draw.arm, set()).add(store.policy_of(step))
        survey.decisions += 1
        survey.unanswered += step.action is None
        survey.excludes |= step.excluded is not None
        survey.students.add(step.student)
        survey.clocks.add(step.clock)
        outcomes = json.loads(step.outcomes or "{}")
        survey.outcomes.update(outcomes)
        survey.worded.update(name for name, value in outcomes.items() if isinstance(value, str))
    return survey


def report(survey: Survey, erased: dict[str, int], findings: Findings) -> None:
    if survey.unanswered:
        findings.note(f"'taken' is empty for {counted(survey.unanswered, 'unanswered offer')}.")
    if len(survey.clocks) > 1:
        findings.note("the times are not all of one kind, so 'time' numbers each student's steps.")
    if survey.incomplete:
        findings.warn(
            f"an earlier halide forgot {counted(survey.forgotten, 'cancelled offer')}. The offers "
            "that remain were not random, so the YAML file does not map their propensities, and "
            "halide value gives associations only."
        )
    for arm, policies in survey.policies.items():
        if len(policies) > 1 and survey.weights:
            findings.warn(
                f"the students of arm {arm!r} were served by {listing(sorted(policies))}, as "
                "'policy' shows. They count for the arm that they were first drawn into."
            )
    if erased:
        counts = listing((f"{count:,} of {arm!r}" for arm, count in erased.items()), most=20)
        findings.warn(f"deleted students are in no log. Report them with the trial: {counts}.")
