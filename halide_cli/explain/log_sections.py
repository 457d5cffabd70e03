"""The first part of the page: what holds up in the log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from halide_cli.data.findings import counted
from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.explain import drawing, exports, selection, wording
from halide_cli.explain.analysis import Analysis
from halide_cli.explain.explanation import Explanation
from halide_cli.explain.student_figures import TIMELINE_STEPS
from halide_cli.model.aggregates import Gains
from halide_cli.pages.document import Block, Card, Cards, Heading, Picture, Text
from halide_cli.pages.grid import Cell, Grid
from halide_cli.pages.text import sentences
from halide_cli.stats.agreement import LEAST_OVERLAP

Pictures = Mapping[str, Picture]


def log_sections(explanation: Explanation, pictures: Pictures) -> Iterator[Block]:
    analysis = explanation.analysis
    yield from _strategies(explanation, pictures["strategies"])
    yield from _drivers_and_habits(analysis)
    if analysis.support:
        yield from _how_many(analysis.support)
    if explanation.gains and explanation.gain_names:
        yield Heading("Who gains")
        yield from who_gains(explanation, explanation.gains, pictures)
    yield from _timelines(explanation, pictures["timelines"])


def _strategies(explanation: Explanation, picture: Picture) -> Iterator[Block]:
    analysis = explanation.analysis
    sampled = 0 < analysis.decisions < explanation.evidence.log.n_rows
    yield Heading("Strategies" if analysis.several else "How students choose")
    yield Text(
        sentences(
            "This section describes the log. It comes from a separate, small analysis of the "
            "model's features, which unlike the model can be fitted again on other students and "
            "so be tested.",
            analysis.several
            and "A strategy is one way of choosing an action, which a student keeps for a while. "
            "They are numbered by how much they are used.",
            explanation.evidence.log.groups is not None
            and "Its halves, tests and intervals go by cluster.",
            sampled
            and f"The analysis used {counted(analysis.decisions, 'decision')}: the first ones of "
            f"{counted(analysis.students, 'student')}.",
        )
    )
    if analysis.several:
        yield Cards(
            [
                Card(
                    each.name,
                    f"{wording.percent(each.share)} of decisions",
                    drawing.chip(each.number, drawing.strategy_colour),
                    drawing.action_mix(each.mix, analysis.options, analysis.actions),
                )
                for each in analysis.strategies
            ]
        )
    caption = sentences(
        "Left: the actions taken.",
        any(each.influences for each in analysis.strategies)
        and "Right: how the probability of the action named beside it changes as a term rises, in "
        "hundredths, with a 95% interval.",
        any(each.habits for each in analysis.strategies)
        and "Hollow points, named in italics, are habits.",
    )
    yield replace(picture, caption=caption, files=[*picture.files, *exports.FILES])


def _drivers_and_habits(analysis: Analysis) -> Iterator[Block]:
    if any(each.drivers for each in analysis.strategies):
        also = "" if analysis.several else ", or record their earlier choices"
        yield Heading("Drivers", minor=True)
        yield Text(
            "A driver goes with the choice once the others are held fixed. That does not show "
            f"that students look at it: it may stand for something that the log lacks{also}. "
            "Features joined by “or” cannot be told apart, and the figures are those of the first. "
            "One that moves against the first has “lower” or “not” before it."
        )
        yield _influences(analysis, habits=False)
    if any(each.habits for each in analysis.strategies):
        yield Heading("Habits", minor=True)
        yield Text(
            "These pass the same tests, but are worked out from each student's earlier decisions. "
            "They are no columns of the log, so drivers.csv leaves them out."
        )
        yield _influences(analysis, habits=True)


def _influences(analysis: Analysis, *, habits: bool) -> Grid:
    groups = [
        [
            [
                *[Cell(str(strategy.number))] * analysis.several,
                Cell(" or ".join(wording.terms(each))),
                Cell("from low to high" if each.term.binary else "by one SD"),
                Cell(f"{wording.direction(each)} {analysis.options[each.action]}"),
                Cell(wording.interval(each.effect, 1, scale=100, named=False)),
            ]
            for each in (strategy.habits if habits else strategy.drivers)
        ]
        for strategy in analysis.strategies
    ]
    header = ["Strategy"] * analysis.several
    header += ["As this rises", "Rise", "Students choose", "Change in points (95% interval)"]
    caption = (
        f"The {'habits' if habits else 'drivers'}. Points are hundredths of probability, and SD "
        "is the standard deviation in this log."
    )
    return Grid(caption, header, list(filter(None, groups)), n_text=len(header) - 1)


def _how_many(support: selection.Support) -> Iterator[Block]:
    def line(count: int, outcome: str, loss: float, others: Sequence[str]) -> list[Cell]:
        shown = count == support.count
        first = Cell(f"{count} (shown)" if shown else str(count), bold=shown)
        return [first, *map(Cell, [outcome, f"{loss:.3f}", *others])]

    yield Heading("How many strategies", minor=True)
    yield Text(
        f"The students were split into random halves {selection.SPLITS} times, and each half was "
        "fitted alone. Strategies recur if each one's decisions overlap by at least "
        f"{LEAST_OVERLAP} (Jaccard's index) between the halves' fits. They must also "
        f"predict the other half better than the best single policy, here {support.single}. "
        "Strategies are a summary: a policy that reads more of a student's past may predict better."
    )
    lines = [line(1, "", support.single_loss, [""] * 3)]
    for each in support.verdicts:
        gain = wording.interval(each.gain, 3, named=False)
        others = [gain, f"{each.overlap:.2f}", wording.number(each.ari, 2)]
        lines.append(line(each.count, wording.outcome(each), each.loss, others))
    header = ["Strategies", "Against one policy", "Held-out log loss", "Gain (95% interval)"]
    yield Grid(
        "The numbers of strategies tried. Lower log loss is better. More strategies are shown "
        "only if they also predict clearly better than fewer that pass.",
        [*header, "Least overlap", "ARI"],
        [lines],
        n_text=2,
    )


def who_gains(explanation: Explanation, gains: Gains, pictures: Pictures) -> Iterator[Block]:
    """By the strategies that hold up or, where those have no grades, by the model's components."""
    evidence, names = explanation.evidence, explanation.gain_names
    whose = "this log's students who have grades"
    if evidence.grades is None:
        whose = "the training semesters' students"
    weighted = bool(evidence.model.alpha) or evidence.model.provenance.data == "e"
    yield Text(wording.gains(gains, names), "verdict" if names else "")
    yield Text(
        sentences(
            f"These are {whose}, grouped by the {'strategy' if names else 'component'} that each "
            "uses most. Any gap is an association, not an effect: students choose their own "
            "strategies, and those who choose differently differ in other ways too.",
            not names and "Components are no finding, so neither is this gap.",
            (weighted and not names)
            and "Grades also decided how much each training student counted, so they have shaped "
            "these groups.",
        )
    )
    small = f"group of fewer than {SMALLEST_GROUP} students"
    if "gains" not in pictures:
        yield Text(f"No mean is shown that would reveal a {small}.", "note")
        return
    caption = sentences(
        "Means with 95% t intervals. The interval of the gap allows for its being the widest.",
        any(group.mean is None for group in gains.groups)
        and f"No mean is shown that would reveal a {small}.",
        any(not group.students for group in gains.groups)
        and "Students of so small a group count with the one that they use next most.",
    )
    yield replace(pictures["gains"], caption=caption)


def _timelines(explanation: Explanation, picture: Picture) -> Iterator[Block]:
    several, students = explanation.analysis.several, explanation.timeline
    caption = sentences(
        f"{counted(len(students), 'student')}, taken at even intervals from an order by main "
        f"{'strategy' if several else 'action'}.",
        bool(explanation.evidence.log.lengths[students].max() > TIMELINE_STEPS)
        and f"Only the first {TIMELINE_STEPS} decisions are drawn.",
        several
        and "The strategy is the likeliest one in hindsight, given all the student's actions.",
    )
    yield Heading("Timelines")
    yield replace(picture, caption=caption)
