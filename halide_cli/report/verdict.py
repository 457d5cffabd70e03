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
from halide_cli.report.ranks import FoldRanks
from halide_cli.report.rows import grouped

STUDENT_FOLDS = (
    "These folds split the students, and are not temporal: they say nothing of a later semester. "
    "Their training sets overlap, so a Friedman test over them is optimistic."
)
_MOST_NAMES = 4  # in a sentence


def verdict(analysis: Analysis) -> Text:
    """One sentence on the first tested metric, and then the grounds for it."""
    if compared := analysis.verdict_ranks:
        headline = _headline(analysis, compared)
        items = [_grounds(analysis, each) for each in compared]
    else:
        headline, items = _alone(analysis), _partly_scored(analysis)
    items += [each.disagreement for each in analysis.ranks if each.disagreement]
    return Text(headline, "verdict", [*items, *_chance(analysis), *_caveats(analysis, compared)])


def _headline(analysis: Analysis, compared: Sequence[FoldRanks]) -> str:
    main, metric = compared[0], words.in_sentence(compared[0].metric)
    first, second = main.by_mean[:2]
    if len(main.leaders) > 1:
        sentence = f"{_some(main, main.leaders)} tie for the lead on {metric}."
    else:
        sentence = (
            f"{main.names[first]} leads on {metric}, by {_margin(main)} over "
            f"{main.names[second]}{_can_tell(main, _interval(analysis, main))}."
        )
    if main.metric != "log_loss":
        sentence += _log_losses(main, first, second)
    if main.table is not analysis.table:
        sentence = f"With settings chosen on validation, {sentence}"
    others = (e for e in compared if main.rows[first] not in (e.rows[i] for i in e.leaders))
    for leaders, same in grouped(others, lambda each: _some(each, each.leaders)).items():
        verb = "leads" if len(same[0].leaders) == 1 else "lead"
        sentence += f" On {listed(words.in_sentence(e.metric) for e in same)}, {leaders} {verb}."
    return sentence


def _can_tell(ranked: FoldRanks, interval: Interval | None) -> str:
    lead, runner_up = ranked.lead, ranked.by_mean[1]
    if lead.p < ranked.test.level:
        unsure = interval is not None and not interval.excludes_zero
        caveat = ", though the interval over students includes 0" if unsure else ""
        return f", and the folds can tell the two apart{caveat}"
    if ranked.corrected_p[lead.leader, runner_up] < ranked.test.level:
        return f", but the folds cannot tell it from {ranked.names[lead.rival]}"
    return ", but the folds cannot tell the two apart"


def _log_losses(ranked: FoldRanks, first: int, second: int) -> str:
    table = ranked.table
    places = [table.comparison.rows.index(ranked.rows[index]) for index in (first, second)]
    own, other = map(number, table.means[places, METRICS.index("log_loss")])
    return f" Log loss, where lower is better: {own} against {other}."


def _grounds(analysis: Analysis, ranked: FoldRanks) -> str:
    names, means = ranked.names, ranked.scores.mean(axis=0)
    first, second = ranked.by_mean[:2]
    sentence = (
        f"{words.with_direction(ranked.metric)}: {names[first]} {number(means[first])}, "
        f"{names[second]} {number(means[second])}."
    )
    if len(ranked.leaders) > 1:
        return sentence
    sentence += f" The lead is {_margin(ranked)}"
    if interval := _interval(analysis, ranked):
        low, high = (number(end, "+z.3f") for end in (interval.low, interval.high))
        sentence += f" ({analysis.bootstrap.coverage} over students {low} to {high})"
    folds = counted(len(ranked.semesters), "fold")
    sentence += f", and holds in {ranked.test.wins[first, second]} of {folds}."
    if len(ranked.semesters) < 2:
        return f"{sentence} One fold allows no test."
    lead = ranked.lead
    whom = f" against {names[lead.rival]}, the hardest to tell from it" if len(names) > 2 else ""
    return f"{sentence} Corrected t-test{whom}: {words.p_value(lead.p)}."


def _chance(analysis: Analysis) -> Iterator[str]:
    """The scores that a model gets for free, which are high where one action is common."""
    if taken := analysis.tallies.taken_by_fold():
        shares = [counts[counts > 0] / counts.sum() for counts in taken]
        f1 = np.mean([2 * each.max() ** 2 / (1 + each.max()) for each in shares])
        log_loss = np.mean([-each @ np.log(each) for each in shares])
        yield (
            f"For scale: knowing only how common each action is in a fold gives F1 {f1:.3f}, AUC "
            f"0.5 and log loss {log_loss:z.3f}."
        )


def _margin(ranked: FoldRanks) -> str:
    first, second = ranked.scores.mean(axis=0)[ranked.by_mean[:2]]
    return number(abs(first - second)) if abs(first - second) >= 0.0005 else "less than 0.001"


def _interval(analysis: Analysis, ranked: FoldRanks) -> Interval | None:
    """For the lead over the runner-up, which is positive whichever way the metric points."""
    if analysis.settings.resamples == 0 or ranked.metric not in analysis.metrics:
        return None
    pair = [ranked.rows[index] for index in ranked.by_mean[:2]]
    higher, lower = pair[::-1] if ranked.metric in LOWER_IS_BETTER else pair
    interval = analysis.bootstrap.difference(higher, lower, ranked.metric)
    return None if np.isnan(interval.low) else interval


def _some(ranked: FoldRanks, indices: Sequence[int]) -> str:
    names = [ranked.names[index] for index in indices]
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
        for metric in dict.fromkeys([*analysis.metrics, "log_loss"])
    )


def _caveats(analysis: Analysis, compared: Sequence[FoldRanks]) -> Iterator[str]:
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
            "The leader is picked on these same scores. The test allows for that, but the size of "
            "the lead is flattered."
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
