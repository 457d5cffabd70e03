"""What a report opens with: who leads, by how much, and whether the folds can tell."""

from collections.abc import Iterator, Sequence

import numpy as np

from halide_cli.evaluation.bootstrap import Interval
from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.pages.document import Text
from halide_cli.pages.grid import number
from halide_cli.pages.text import counted, listed
from halide_cli.report import words
from halide_cli.report.analysis import Analysis
from halide_cli.report.rows import grouped
from halide_cli.report.standings import Standings

STUDENT_FOLDS = (
    "These folds split the students, and are not temporal: they say nothing of a later semester. "
    "Their training sets overlap, so a Friedman test over them is optimistic."
)
_MOST_NAMES = 4  # in a sentence


def verdict(analysis: Analysis) -> Text:
    """One sentence on the first tested metric, and then the grounds for it."""
    if compared := analysis.fair_standings or analysis.standings:
        headline = _headline(analysis, compared)
        items = [_grounds(analysis, each) for each in compared]
    else:
        headline, items = _alone(analysis), _partly_scored(analysis)
    items += [each.disagreement for each in analysis.standings if each.disagreement]
    return Text(headline, "verdict", [*items, *_caveats(analysis, compared)])


def _headline(analysis: Analysis, compared: Sequence[Standings]) -> str:
    main, metric = compared[0], words.in_sentence(compared[0].metric)
    first, second = main.by_mean[:2]
    if len(main.leaders) > 1:
        sentence = f"{_some(main, main.leaders)} tie for the lead on {metric}."
    else:
        sentence = (
            f"{main.names[first]} leads on {metric}, by {_margin(main)} over "
            f"{main.names[second]}{_can_tell(main, _interval(analysis, main))}."
        )
    if main.table is not analysis.table:
        sentence = f"With settings chosen on validation, {sentence}"
    others = (e for e in compared if main.rows[first] not in (e.rows[i] for i in e.leaders))
    for leaders, same in grouped(others, lambda each: _some(each, each.leaders)).items():
        verb = "leads" if len(same[0].leaders) == 1 else "lead"
        sentence += f" On {listed(words.in_sentence(e.metric) for e in same)}, {leaders} {verb}."
    return sentence


def _can_tell(standings: Standings, interval: Interval | None) -> str:
    first, second = standings.by_mean[:2]
    test = standings.test
    unanimous = standings.unanimous_p
    told = test.different[first, second] if unanimous is None else unanimous < test.level
    if told and test.mean_ranks[second] < test.mean_ranks[first]:
        return ", but the folds favour the latter"
    clause = f", {'and the folds can' if told else 'but the folds cannot'} tell the two apart"
    if interval is None or interval.excludes_zero == told:
        return clause
    return f"{clause}, though the interval over students {'includes' if told else 'excludes'} 0"


def _grounds(analysis: Analysis, standings: Standings) -> str:
    test, names = standings.test, standings.names
    first, second = standings.by_mean[:2]
    means = standings.scores.mean(axis=0)
    lead = (
        f"{words.with_direction(standings.metric)}: {names[first]} {number(means[first])}, "
        f"{names[second]} {number(means[second])}."
    )
    if len(standings.leaders) == 1:
        folds = counted(len(standings.semesters), "fold")
        lead += f" The lead is {_margin(standings)}"
        if interval := _interval(analysis, standings):
            low, high = (number(end, "+z.3f") for end in (interval.low, interval.high))
            lead += f" ({analysis.bootstrap.coverage} over students {low} to {high})"
        lead += f", and holds in {test.wins[first, second]} of {folds}."
    if (p := standings.unanimous_p) is not None:
        return (
            f"{lead} The ranking is the same in every fold, which leaves Conover's test undefined. "
            f"Exact sign test with Holm's correction: {words.p_value(p)}."
        )
    if test.test != "conover" or test.overall_p >= test.level:
        return f"{lead} {standings.method}"
    beaten = int((test.different[first] & (test.mean_ranks > test.mean_ranks[first])).sum())
    lead += (
        f" The folds put {names[first]} significantly ahead of {beaten} of the {len(names) - 1} "
        "other rows (Friedman, then Conover)."
    )
    if test.different[first, second] and standings.lead_p >= test.level:
        lead += (
            " Conover's test is generous with few folds: an exact sign test against "
            f"{names[second]} gives {words.p_value(standings.lead_p)}."
        )
    return lead


def _margin(standings: Standings) -> str:
    first, second = standings.scores.mean(axis=0)[standings.by_mean[:2]]
    return number(abs(first - second)) if abs(first - second) >= 0.0005 else "less than 0.001"


def _interval(analysis: Analysis, standings: Standings) -> Interval | None:
    """For the lead over the runner-up, which is positive whichever way the metric points."""
    if analysis.settings.resamples == 0:
        return None
    pair = [standings.rows[index] for index in standings.by_mean[:2]]
    higher, lower = pair[::-1] if standings.metric in LOWER_IS_BETTER else pair
    interval = analysis.bootstrap.difference(higher, lower, standings.metric)
    return None if np.isnan(interval.low) else interval


def _some(standings: Standings, indices: Sequence[int]) -> str:
    names = [standings.names[index] for index in indices]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} others"]
    return listed(names)


def _alone(analysis: Analysis) -> str:
    table, students = analysis.table, words.STUDENT_NAMES[analysis.settings.students]
    if not any(row.finished for row in table.comparison.rows):
        return "No run has finished, so there is no verdict."
    if not table.defined.any():
        remedy = " Try --students all." if analysis.settings.students == "experts" else ""
        return f"There are no scores on {students}, so there is no verdict.{remedy}"
    if len(scored := np.flatnonzero(table.complete.any(axis=1))) != 1:
        metrics = listed(map(words.in_sentence, analysis.diagram_metrics))
        return f"There is no verdict, as no two rows have every fold's {metrics}."
    name = table.comparison.rows[scored[0]].name
    scores = _scores(analysis, table.means[scored[0]])
    has = "has every fold's scores" if _partly_scored(analysis) else "has scores"
    return f"Only {name} {has}, so there is nothing to compare it with: {scores}."


def _partly_scored(analysis: Analysis) -> list[str]:
    """A sentence for each row that has a mean in the table, but over too few folds."""
    table, rows = analysis.table, analysis.comparison.rows
    partial = ~table.complete.any(axis=1) & ~np.isnan(table.means).all(axis=1)
    return [f"{rows[i].name} is left out: it lacks a fold's scores." for i in partial.nonzero()[0]]


def _scores(analysis: Analysis, means: np.ndarray) -> str:
    return ", ".join(
        f"{words.in_sentence(metric)} {number(means[METRICS.index(metric)])}"
        for metric in analysis.metrics
    )


def _caveats(analysis: Analysis, compared: Sequence[Standings]) -> Iterator[str]:
    if compared:
        if compared[0].table is analysis.table and analysis.has_rival_settings:
            yield _picked_on_test(analysis)
        yield from dict.fromkeys(sentence for each in compared for sentence in each.left_out)
        if untested := [m for m in METRICS if m not in (each.metric for each in compared)]:
            yield (
                f"Not tested: {listed(map(words.in_sentence, untested))}. A mark in those columns "
                "is only the best mean. Choose what is tested with --metrics."
            )
        yield (
            f"All this is causal prediction of {words.STUDENT_NAMES[analysis.settings.students]}. "
            "The leader is picked on these same scores, which flatters its lead."
        )
    if not analysis.comparison.temporal:
        yield STUDENT_FOLDS


def _picked_on_test(analysis: Analysis) -> str:
    caveat = "These rows are settings of a method, and the best on test is no fair score for it."
    if analysis.selection is None:
        return f"{caveat} Repeat the runs with validation=true to get one."
    table = analysis.selection.table
    best = int(table.complete.sum(axis=1).argmax())
    return f"{caveat} Chosen on validation, it scores {_scores(analysis, table.means[best])}."
