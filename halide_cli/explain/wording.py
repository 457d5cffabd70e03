"""The sentences that depend on the numbers. Each is decided by the interval that it quotes."""

import math
from collections.abc import Sequence

from halide_cli.data.findings import counted
from halide_cli.explain.analysis import Analysis
from halide_cli.explain.checks import Distinctness, spread
from halide_cli.explain.drivers import Influence
from halide_cli.explain.selection import FEWEST_CLUSTERS, FEWEST_STUDENTS, Verdict
from halide_cli.model.aggregates import Gains
from halide_cli.stats.intervals import Estimate


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def number(value: float, digits: int, *, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "\u2212")


def interval(estimate: Estimate, digits: int, *, scale: float = 1, named: bool = True) -> str:
    """With more digits where an end would round to 0, and so hide which side of it it is on."""
    value, low, high = (scale * each for each in estimate)
    if nearest := min(abs(low), abs(high)):
        digits = max(digits, min(-math.floor(math.log10(2 * nearest)), digits + 2))
    ends = f"{number(low, digits)} to {number(high, digits)}"
    return f"{number(value, digits)} ({'95% interval ' * named}{ends})"


def direction(influence: Influence) -> str:
    return "more" if influence.effect.value > 0 else "less"


def terms(influence: Influence) -> list[str]:
    """The term and its stand-ins, each worded so that it moves the action the same way."""
    others = [
        each.name if same else f"{'not' if each.binary else 'lower'} {each.name}"
        for each, same in influence.stand_ins.items()
    ]
    return [influence.term.name, *others]


def headline(analysis: Analysis) -> str:
    if not analysis.students:
        return "The log supports one policy: it is too small to test more."
    if analysis.several:
        found = f"The log supports {len(analysis.strategies)} distinct strategies."
    elif analysis.support:
        found = "The log supports one policy."
    else:
        found = "This model has one policy for all students."
    where = "" if analysis.support else " in the log"
    if count := sum(len(each.drivers) for each in analysis.strategies):
        return f"{found} {counted(count, 'driver')} hold{'s' * (count == 1)} up{where}."
    if count := sum(len(each.habits) for each in analysis.strategies):
        habits = f"{counted(count, 'habit')} hold{'s' * (count == 1)} up{where}"
        return f"{found} {habits}, and no driver."
    return f"{found} No feature holds up as a driver{where}."


def grounds(analysis: Analysis) -> str:
    """Why the headline says what it does."""
    if not analysis.students:
        return (
            f"Testing strategies and drivers takes at least {FEWEST_STUDENTS} students, two "
            f"actions and a feature that varies; and {FEWEST_CLUSTERS} clusters, if any are named."
        )
    if analysis.support is None:
        return (
            "It has no strategies, so none were looked for. To look, explain a halide_plus model."
        )
    verdicts = analysis.support.verdicts
    if analysis.several:
        (own,) = (each for each in verdicts if each.count == len(analysis.strategies))
        return (
            "The strategies recur when halves of the students are analysed apart, and predict "
            f"held-out students better than one policy: log loss falls by "
            f"{interval(own.gain, 3)}."
        )
    best = min(verdicts, key=lambda each: each.loss)
    return (
        "No set of strategies both recurs in halves of the students and predicts held-out "
        f"students better than one policy. The best try, with {best.count}, {outcome(best)}. "
        "Students may still differ in ways that this log is too small or too short to show."
    )


def outcome(verdict: Verdict) -> str:
    predicts = {
        1: "predicts better",
        0: "predicts about as well",
        -1: "predicts worse",
    }[verdict.gain.sign]
    joint = "and" if verdict.recurs == verdict.predicts else "but"
    return f"{predicts}, {joint} {'recurs' if verdict.recurs else 'does not recur'}"


def gains(summary: Gains, names: Sequence[str]) -> str:
    """One sentence on the chart of gains. Without `names`, on the model's components."""
    widest = spread(summary)
    if widest is None:
        return "No two groups are large enough to be compared."
    high, low = (
        f"strategy {n} ({names[n - 1]})" if names else f"component {n}"
        for n in (widest.highest, widest.lowest)
    )
    width = widest.gap.high - widest.gap.low or widest.gap.value or 1
    gap = interval(widest.gap, max(0, 1 - math.floor(math.log10(width))))
    if widest.gap.sign:
        return (
            f"Students who mainly use {high} have a mean {summary.measure} that is {gap} higher "
            f"than those who mainly use {low}, which is an association, not an effect."
        )
    return (
        f"No association with {summary.measure} is clear: the widest gap, of "
        f"{high} over {low}, is {gap}."
    )


def components(found: Distinctness) -> str:
    """What the model's components do for its predictions."""
    losses = (
        f"log loss is {found.followed:.3f} with them and {found.fixed:.3f} with one fixed blend"
    )
    if found.gain is None:
        return f"Here {losses}."
    effect = {
        1: "make its predictions " + ("slightly better" if found.slight else "better"),
        0: "make no clear difference to its predictions",
        -1: "make its predictions worse",
    }[found.gain.sign]
    return f"The components {effect}: {losses}, a gain of {interval(found.gain, 3)}."
