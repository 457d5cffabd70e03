"""What a report opens with: how the papers' method compares with the baselines, or who leads."""

from collections.abc import Iterator, Sequence

import numpy as np

from halide_cli.data.findings import counted
from halide_cli.evaluation.bootstrap import Interval
from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.evaluation.significance import baseline_test
from halide_cli.pages.document import Text
from halide_cli.pages.grid import number
from halide_cli.pages.text import listed, sentences
from halide_cli.report import words
from halide_cli.report.analysis import Analysis
from halide_cli.report.ranks import FoldRanks
from halide_cli.report.rows import grouped

_PAPERS = ("halide", "themes")
_TUNED = "On test, with each fold's settings chosen on validation, "
_MOST_NAMES = 4  # in a sentence


def verdict(analysis: Analysis) -> Text:
    """Three sentences at most, on the first tested metric. Only rows left out add to them."""
    if not (compared := analysis.verdict_ranks):
        return Text(_alone(analysis), "verdict", _partly_scored(analysis))
    headline = _against_baselines(analysis, compared) or _headline(analysis, compared)
    left_out = dict.fromkeys(sentence for each in compared for sentence in each.left_out)
    return Text(_TUNED * bool(analysis.selection) + headline, "verdict", list(left_out))


def grounds(analysis: Analysis) -> list[str]:
    """Each tested metric's lead with its interval and test, and what the verdict does not say."""
    if not (compared := analysis.verdict_ranks):
        return []
    items = [_grounds(analysis, each) for each in compared]
    items += [
        each.disagreement
        for each in compared
        if each.disagreement and each.metric in analysis.diagram_metrics
    ]
    if untested := [m for m in METRICS if m not in (each.metric for each in compared)]:
        items.append(
            f"Not tested: {listed(map(words.in_sentence, untested))}. A mark in those columns "
            "is only the best mean. Choose what is tested with --metrics."
        )
    flattered = (
        "A leader is picked on these same scores. The test allows for that, but the size of the "
        "lead is flattered."
    )
    return [*items, flattered]


def _roles(ranked: FoldRanks) -> tuple[int, list[int]] | None:
    """The papers' method and its baselines, by their names and never by their scores."""
    rows = ranked.rows
    for method in _PAPERS:
        if own := [index for index, row in enumerate(rows) if row.method == method]:
            main = max(own, key=lambda i: (not rows[i].fixed, rows[i].data == "e_plus_i"))
            # Its ablations and extensions, such as HALIDE1 and halide_plus, are no baselines.
            baselines = [
                index
                for index, row in enumerate(rows)
                if not (row.method.startswith(method) or row.label.lower().startswith(method))
            ]
            return (main, baselines) if baselines else None
    return None


def _against_baselines(analysis: Analysis, compared: Sequence[FoldRanks]) -> str:
    main = compared[0]
    if not (roles := _roles(main)):
        return ""
    (own, baselines), names, metric = roles, main.names, words.in_sentence(main.metric)
    best = min(baselines, key=main.by_mean.index)
    shown = list(dict.fromkeys([main.metric, "log_loss"]))
    mine, theirs = ([number(_mean(main, row, each)) for each in shown] for row in (own, best))
    scores = listed(f"{words.in_sentence(m)} {x}" for m, x in zip(shown, mine, strict=True))
    role = f"the best of {len(baselines)} baselines" if len(baselines) > 1 else "the baseline"
    first = f"{names[own]} has {scores}, against {listed(theirs)} for {names[best]}, {role}."

    place, p = baseline_test(main.merits[:, own], main.merits[:, baselines], main.metric)
    rival, wins = baselines[place], main.by_mean.index(own) < main.by_mean.index(best)
    if len(main.semesters) < 2:
        second = "One fold allows no test."
    elif p >= main.test.level:
        whom = names[rival] if wins and rival != best else "that baseline"
        folds = f"{len(main.semesters)} {'' if analysis.comparison.temporal else 'student '}folds"
        second = f"On {metric}, the {folds} cannot tell it from {whom}."
    else:
        outcome = f"is worse than {names[rival]}"
        if wins:
            outcome = "beats every baseline" if len(baselines) > 1 else "beats that baseline"
        caveat = _caveat(_interval(analysis, main, [own, best if wins else rival]))
        second = f"On {metric} it {outcome} ({words.p_value(p)}){caveat}."

    beside = (each for each in compared if each.metric in shown)
    leaders = grouped(beside, lambda each: _some(each, each.leaders))
    leads = (
        f"{who} on {listed(words.in_sentence(e.metric) for e in same)}"
        for who, same in leaders.items()
    )
    third = f"Best mean of all rows: {', and '.join(leads)}." if len(names) > 2 else ""
    return sentences(first, second, third)


def _headline(analysis: Analysis, compared: Sequence[FoldRanks]) -> str:
    main, metric = compared[0], words.in_sentence(compared[0].metric)
    first, second = main.by_mean[:2]
    if len(main.leaders) > 1:
        sentence = f"{_some(main, main.leaders)} tie for the lead on {metric}."
    else:
        sentence = (
            f"{main.names[first]} leads on {metric}, by {_margin(main)} over "
            f"{main.names[second]}{_can_tell(main, _interval(analysis, main, [first, second]))}."
        )
    if main.metric != "log_loss":
        own, other = (number(_mean(main, row, "log_loss")) for row in (first, second))
        sentence += f" Log loss, where lower is better: {own} against {other}."
    others = (e for e in compared if main.rows[first] not in (e.rows[i] for i in e.leaders))
    clauses = [
        f"on {listed(words.in_sentence(e.metric) for e in same)}, {leaders} "
        + ("leads" if len(same[0].leaders) == 1 else "lead")
        for leaders, same in grouped(others, lambda each: _some(each, each.leaders)).items()
    ]
    return sentences(sentence, bool(clauses) and f"O{'; '.join(clauses)[1:]}.")


def _can_tell(ranked: FoldRanks, interval: Interval | None) -> str:
    lead, runner_up = ranked.lead, ranked.by_mean[1]
    if lead.p < ranked.test.level:
        return f", and the folds can tell the two apart{_caveat(interval)}"
    if ranked.corrected_p[lead.leader, runner_up] < ranked.test.level:
        return f", but the folds cannot tell it from {ranked.names[lead.rival]}"
    return ", but the folds cannot tell the two apart"


def _caveat(interval: Interval | None) -> str:
    unsure = interval is not None and not interval.excludes_zero
    return ", though the interval over students includes 0" if unsure else ""


def _mean(ranked: FoldRanks, index: int, metric: str) -> float:
    table = ranked.table
    return table.means[table.comparison.rows.index(ranked.rows[index]), METRICS.index(metric)]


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
    if interval := _interval(analysis, ranked, [first, second]):
        low, high = (number(end, "+z.3f") for end in (interval.low, interval.high))
        sentence += f" ({analysis.bootstrap.coverage} over students {low} to {high})"
    folds = counted(len(ranked.semesters), "fold")
    sentence += f", and holds in {ranked.test.wins[first, second]} of {folds}."
    if len(ranked.semesters) < 2:
        return f"{sentence} One fold allows no test."
    lead = ranked.lead
    whom = f" against {names[lead.rival]}, the hardest to tell from it" if len(names) > 2 else ""
    return f"{sentence} Corrected t-test{whom}: {words.p_value(lead.p)}."


def chance(analysis: Analysis) -> Iterator[str]:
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


def _interval(analysis: Analysis, ranked: FoldRanks, two: Sequence[int]) -> Interval | None:
    """For the first row's lead over the second, whichever way the metric points."""
    if analysis.settings.resamples == 0 or ranked.metric not in analysis.metrics:
        return None
    pair = [ranked.rows[index] for index in two]
    higher, lower = pair[::-1] if ranked.metric in LOWER_IS_BETTER else pair
    interval = analysis.bootstrap.difference(higher, lower, ranked.metric)
    return None if np.isnan(interval.low) else interval


def _some(ranked: FoldRanks, indices: Sequence[int]) -> str:
    names = [ranked.names[index] for index in indices]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} others"]
    return listed(names)


def _alone(analysis: Analysis) -> str:
    table, students = analysis.fair_table, words.STUDENT_NAMES[analysis.settings.students]
    if not any(row.finished for row in table.comparison.rows):
        return "No run has finished, so there is no verdict."
    if not table.defined.any():
        remedy = " Try --students all." if analysis.settings.students == "experts" else ""
        return f"There are no scores on {students}, so there is no verdict.{remedy}"
    if table.comparison.has_rival_settings:
        return (
            "There is no verdict: these runs have no validation scores, and test scores must not "
            "choose a setting. Repeat them with validation=true."
        )
    if len(scored := np.flatnonzero(table.complete.any(axis=1))) != 1:
        metrics = listed(map(words.in_sentence, analysis.diagram_metrics))
        return f"There is no verdict, as no two rows have every fold's {metrics}."
    name = table.comparison.rows[scored[0]].name
    scores = _scores(analysis, table.means[scored[0]])
    if analysis.selection and len(table.comparison.rows) == 1:
        return f"{_TUNED}{name} has {scores}."
    has = "has every fold's scores" if _partly_scored(analysis) else "has scores"
    return f"Only {name} {has}, so there is nothing to compare it with: {scores}."


def _partly_scored(analysis: Analysis) -> list[str]:
    """A sentence for each row that has a mean in the table, but over too few folds."""
    table = analysis.fair_table
    rows = table.comparison.rows
    partial = ~table.complete.any(axis=1) & ~np.isnan(table.means).all(axis=1)
    return [f"{rows[i].name} is left out: it lacks a fold's scores." for i in partial.nonzero()[0]]


def _scores(analysis: Analysis, means: np.ndarray) -> str:
    return ", ".join(
        f"{words.in_sentence(metric)} {number(means[METRICS.index(metric)])}"
        for metric in dict.fromkeys([*analysis.metrics, "log_loss"])
    )
