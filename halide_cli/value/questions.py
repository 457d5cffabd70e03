"""What only the user knows of an experiment, and what they should know of it."""

import numpy as np

from halide_cli.data.findings import Findings, counted, listing, naming, quoted, setting
from halide_cli.data.log import Dataset
from halide_cli.data.quality import returns
from halide_cli.errors import InputError
from halide_cli.value.assessment import too_small
from halide_cli.value.design import Question
from halide_cli.value.experiment import Experiment

_CODES = (9999, -999, 999, -99, 99, -9, -1, 0)  # the farthest first, which would hide the others
_FEWEST_IN_A_HEAP = 3
_FAR = 2.5  # standard deviations from the mean of the other scores


def require_outcome(dataset: Dataset) -> None:
    outcomes = returns(dataset.grades)
    if np.nanmax(outcomes) > np.nanmin(outcomes):
        return
    if "pretest" in dataset.grades:
        raise InputError(
            f"Every student of {dataset.name} has the same learning gain, so no policy can differ "
            "in it. Check dataset.columns.pretest and dataset.columns.posttest."
        )
    raise InputError(
        f"{dataset.name} has no outcome that differs between students, so there is no gain to "
        "estimate. Give a `pretest` and a `posttest`, or a `quality` column, in the log or in "
        "dataset.students, and leave dataset.graded=true."
    )


def require_answers(experiment: Experiment) -> None:
    """Ask every open question at once."""
    findings, settings = Findings(), experiment.settings
    if settings.source != "table":
        return  # halide built it, and knows its design
    place = ", ".join(settings.decisions or [experiment.dataset.name])
    questions = {} if too_small(experiment.study) else experiment.design.questions
    if Question.ONE_DRAW in questions:
        findings.ask(
            f"{place}: every student keeps one action on all their rows, which separate "
            "draws cannot explain. Was it drawn once for each student?",
            {"Yes": "dataset.draw=student", "No, they chose it": _not_drawn(experiment)},
        )
    if columns := questions.get(Question.CLUSTER):
        answers = {
            f"Yes, by {quoted(name)}": naming("dataset.columns.cluster", name) for name in columns
        }
        answers["No, one by one: the column came after the draw"] = naming(
            "dataset.columns.cluster", settings.columns.student[0]
        )
        blocks = ", or in blocks with their own shares" * (experiment.basis == "randomised")
        findings.ask(
            f"{place}: students with the same value in column {quoted(columns[0])} share their "
            "action far beyond chance. Were they assigned together, as a class or a school "
            f"is{blocks}? The errors then go by that column.",
            answers,
        )
    if columns := questions.get(Question.RECORDED_AFTER):
        findings.ask(
            f"{place}: column {listing(map(quoted, columns), most=20)} predicts which action was "
            "drawn in its own row. If the propensities are right, nothing known before a draw can. "
            "Was it recorded after the action? It would then hide the action's effect.",
            {
                "Yes": setting("dataset.exclude", [*settings.exclude, *columns]),
                "No, it was known before": setting("dataset.features", ["*"]),
            },
        )
    _ask_of_heaps(experiment, findings)
    if findings.questions:
        raise findings.refusal()


def design_warnings(experiment: Experiment) -> list[str]:
    """They quote no id and no cell."""
    empty = np.isnan(experiment.study.propensities)
    if experiment.basis == "estimated":
        return [
            "The propensities (the chances of the draws) were not logged, so the gains are "
            "associations, and get no verdict. If the log has them, set "
            "dataset.columns.propensity. If the actions were drawn at random with fixed chances, "
            "set dataset.randomised=true."
        ]
    if not empty.any():
        return []
    effect = (
        "so the gains are associations, and get no verdict"
        if experiment.observational
        else "so the intervals allow for the worst that those rows could do"
    )
    return [f"The propensity is empty in {empty.sum():,} of {len(empty):,} rows, {effect}."]


def _ask_of_heaps(experiment: Experiment, findings: Findings) -> None:
    """Of 0, or a usual code for no score, with a wide and nearly empty gap to the other scores."""
    grades, settings = experiment.dataset.grades, experiment.settings
    role = "posttest" if "posttest" in grades else "quality"
    scores = grades[role].dropna().to_numpy()
    place = ", ".join(settings.students or settings.decisions or [experiment.dataset.name])
    for code in _CODES if settings.checks.zeros != "keep" else ():
        others, heap = scores[scores != code], int((scores == code).sum())
        if heap < _FEWEST_IN_A_HEAP or len(np.unique(others)) < 5:
            continue
        distance = abs(others.mean() - code)
        in_gap = (np.abs(others - code) < distance / 3).sum()
        if distance > _FAR * others.std() and in_gap < heap / 2:
            name, scores = str(code or "zero"), others
            drop = setting("dataset.missing", [*settings.missing, name])
            findings.ask(
                f"{place}: the {role} is {name} for {counted(heap, 'student')}, far from everyone "
                f"else's. Does {name} stand for no score, as for a student who was absent?",
                {
                    "Yes": drop if code else "dataset.checks.zeros=drop",
                    "No, they earned it": "dataset.checks.zeros=keep",
                },
            )


def _not_drawn(experiment: Experiment) -> str:
    settings = experiment.settings
    if experiment.basis == "randomised":
        return "dataset.randomised=false"
    excluded = [*settings.exclude, *(settings.columns.propensity or ())]
    return f"dataset.columns.propensity=null {setting('dataset.exclude', excluded)}"
