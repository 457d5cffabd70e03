"""What only the user knows of an experiment, and what they should know of it."""

import re

import numpy as np

from halide_cli.data.findings import Findings, counted, listing, naming, quoted, setting
from halide_cli.data.log import Dataset
from halide_cli.data.quality import returns
from halide_cli.errors import InputError
from halide_cli.value.assessment import FEWEST_STUDENTS, too_small
from halide_cli.value.design import Question
from halide_cli.value.experiment import Experiment

_CODE = re.compile(r"0|-[1-9]|-?(([6-9])\2+|9+[5-8])")  # as surveys write them: -77, 888, 997
_FEWEST_IN_A_HEAP = 3
_FAR = 2.5  # standard deviations from the mean of the other scores
_RESTATES = 0.95  # a correlation with the final score that hardly any earlier measure reaches
_IS_THE_SCORE = "all but gives the final score, already in a student's first row."
_PREDICTS_THE_DRAW = (
    "predicts which action was drawn in its own row. If the propensities are right, nothing known "
    "before a draw can."
)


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
    crossed = questions.get(Question.CROSSED, [])
    if columns := questions.get(Question.CLUSTER, crossed[:1]):
        answers = {
            f"Yes, {'within' if crossed else 'by'} {quoted(name)}": naming(
                "dataset.columns.cluster", name
            )
            for name in columns
        }
        answers["No, one by one: the column came after the draw"] = naming(
            "dataset.columns.cluster", settings.columns.student[0]
        )
        blocks = ", or in blocks with their own shares" * (experiment.basis == "randomised")
        same = " and in column ".join(map(quoted, crossed or columns[:1]))
        exact = " One column that names each class gives narrower intervals." * bool(crossed)
        findings.ask(
            f"{place}: students with the same value in column {same} share their "
            "action far beyond chance. Were they assigned together, as a class or a school "
            f"is{blocks}? The errors then go by that column.{exact}",
            answers,
        )
    late = questions.get(Question.RECORDED_AFTER, [])
    restating = [name for name in _restating_the_score(experiment) if name not in late]
    signs = [
        f"column {listing(map(quoted, columns), most=20)} {sign}"
        for columns, sign in ((late, _PREDICTS_THE_DRAW), (restating, _IS_THE_SCORE))
        if columns
    ]
    if signs:
        findings.ask(
            f"{place}: {' Also, '.join(signs)} Was it recorded after the action? It would then "
            "hide the action's effect.",
            {
                "Yes": setting("dataset.exclude", [*settings.exclude, *late, *restating]),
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


def _restating_the_score(experiment: Experiment) -> list[str]:
    """Such as a course total. The draws give it away only where the effect is large."""
    log, grades = experiment.dataset.log, experiment.dataset.grades
    if experiment.context.vouched or too_small(experiment.study):
        return []
    scores = grades["posttest" if "posttest" in grades else "quality"]
    first = log.features.select_dtypes("number").iloc[log.starts].set_axis(scores.index)
    return [
        str(name)
        for name, column in first.items()
        if column[scores.notna()].std() > 0
        and abs(column.corr(scores, min_periods=FEWEST_STUDENTS)) > _RESTATES
    ]


def _ask_of_heaps(experiment: Experiment, findings: Findings) -> None:
    """Of 0, or a usual code for no score, with a wide and nearly empty gap to the other scores."""
    grades, settings = experiment.dataset.grades, experiment.settings
    role = "posttest" if "posttest" in grades else "quality"
    scores = grades[role].dropna().to_numpy()
    place = ", ".join(settings.students or settings.decisions or [experiment.dataset.name])
    codes = [int(score) for score in np.unique(scores) if _CODE.fullmatch(f"{score:z.15g}")]
    missing = list(settings.missing)
    codes.sort(key=lambda code: -abs(code - np.median(scores)))  # a far one hides the nearer
    for code in codes if settings.checks.zeros != "keep" else ():
        others, heap = scores[scores != code], int((scores == code).sum())
        usual = others[~np.isin(others, codes)]
        if heap < _FEWEST_IN_A_HEAP or len(np.unique(others)) < 5:
            continue
        if code and len(usual):
            if usual.min() < code < usual.max():
                continue  # a score like the others
            others = usual  # or -77 and -88 would hide each other
        distance = abs(others.mean() - code)
        in_gap = (np.abs(others - code) < distance / 3).sum()
        if distance > _FAR * others.std() and in_gap < heap / 2:
            name, scores = str(code or "zero"), scores[scores != code]
            missing += [name] * bool(code)
            drop = setting("dataset.missing", missing)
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
