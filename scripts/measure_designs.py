"""Measure `halide value` on experiments as they are really run, for the tables of docs/value.md.

    python scripts/measure_designs.py [false] [cover] [power] [groups] [--logs N] [--first-seed N]

All logs are simulated: see simulators/experiments.py. 200 of each take about 5 minutes on one core.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from halide_cli.value.assessment import Assessment
from halide_cli.value.subgroups import compare_groups, group_labels
from halide_cli.value.valuation import value_policies
from halide_cli.value.verdicts import BETTER, UNCLEAR

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.simulators import experiments as made

Maker = Callable[..., made.Tables]
VIDEO = "always:video"

RIGHT: dict[str, Maker] = {
    "plain": made.plain,
    "50 students": partial(made.plain, n=50),
    "4 steps": partial(made.plain, steps=4, n=300),
    "a fifth get the video": partial(made.plain, chance=0.2),
    "adaptive propensities": made.adaptive,
    "three unequal arms": made.three_arms,
    "blocked by class": made.blocked,
    "pass or fail": made.passed,
    "a start with propensity 1": made.certain_start,
    "returning students": made.returning,
    "other results in the grades": made.with_other_results,
    "even drop-out": made.even_drop_out,
    **{f"{k} classes": partial(made.by_class, classes=k) for k in (10, 20, 50)},
    "20 classes, randomised=true": lambda *given: made.unlogged(made.by_class(*given)),
}
WRONG: dict[str, Maker] = {
    "20 classes, not named": lambda seed: replace(made.by_class(seed), settings={}),
    "6% leave, from one arm": made.one_sided_drop_out,
    "the same, at the last of 3 steps": partial(made.one_sided_drop_out, steps=3, n=600),
    "3% from one arm, 10% at random": partial(made.one_sided_drop_out, share=0.06, anyway=0.1),
    "ignored offers": made.ignored_offers,
    "the same, logged as taken": partial(made.ignored_offers, offers=False),
    "lost rows": made.lost_rows,
    "a wrong ratio": made.wrong_ratio,
    "one action's propensity": made.chance_of_one_action,
    "a bandit": made.bandit,
    "a round robin": made.round_robin,
    "one draw on five rows": made.one_draw,
    "a confounder": made.own_choices,
    "a feature recorded after": partial(made.recorded_after, effect=0.0),
}
# A pilot of the first kind, whose plan is then run as the second, given the students or clusters.
PLANS: dict[str, tuple[Maker, Maker]] = {
    **{
        f"features explain {share:.0%}": (
            partial(made.plain, n=round(300 * (1 - share)), explained=share),
            partial(made.plain, explained=share),
        )
        for share in (0, 0.5, 0.8)
    },
    "4 steps": (partial(made.plain, n=300, steps=4), made.two_arms),
    "classes": (made.by_class, lambda seed, effect, n: made.by_class(seed, effect, classes=n)),
}


def assessed(tables: made.Tables) -> Assessment:
    return value_policies(tables.experiment(), {}, compare=False).assessment


def judge(tables: made.Tables) -> dict[str, float]:
    """A verdict counts in values.csv or in differences.csv."""
    found = assessed(tables)
    judged = [*found.policies.values(), *found.differences.values()]
    row = {
        "verdict": float(any(each.verdict != UNCLEAR for each in judged)),
        "stopped": float(any(each.reason for each in found.policies.values())),
        "bounded": float(found.bounded),
    }
    if estimate := found.policies[VIDEO].estimate:
        low, high = estimate.interval
        row |= {"cover": float(low <= tables.gains[VIDEO] <= high), "half_width": (high - low) / 2}
    return row


def follow_plan(pilot: Maker, study: Maker, seed: int) -> dict[str, float]:
    """The true gain is the one that the plan seeks. A pilot with a verdict has no plan."""
    plan = assessed(pilot(seed)).policies[VIDEO].plan
    if plan is None:
        return {}
    tables = study(seed + 10**6, 2 * plan.gain, n=plan.clusters or plan.students)
    verdict = assessed(tables).policies[VIDEO].verdict
    return {"power": float(verdict == BETTER), "students": plan.students}


def judge_groups(tables: made.Tables) -> dict[str, float]:
    """By thirds of the feature, where the action does nothing in any."""
    experiment = tables.experiment()
    valuation = value_policies(experiment, {}, compare=False)
    found = compare_groups(valuation, "prior", group_labels(experiment, "prior"))
    values = [value for group in found.groups.values() for value in group.policies.values()]
    return {
        "verdict": float(any(value.verdict != UNCLEAR for value in values)),
        "differs": float(found.tests["differs"].any()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=["false", "cover", "power"])
    parser.add_argument("--only", default="", help="the designs whose name holds this")
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    measures: dict[str, dict[str, Callable[[int], dict[str, float]]]] = {
        "false": {n: lambda seed, m=m: judge(m(seed)) for n, m in (RIGHT | WRONG).items()},
        "cover": {n: lambda seed, m=m: judge(m(seed, 0.3)) for n, m in RIGHT.items()},
        "power": {name: partial(follow_plan, *pair) for name, pair in PLANS.items()},
        "groups": {
            n: lambda seed, n=n: judge_groups(RIGHT[n](seed)) for n in ("plain", "20 classes")
        },
    }
    for table in arguments.tables:
        for place, (name, measure) in enumerate(measures[table].items()):
            if arguments.only in name:
                # Designs that shared their seeds would share their luck.
                first = arguments.first_seed + place * arguments.logs
                rows = pd.DataFrame(map(measure, range(first, first + arguments.logs)))
                means = "  ".join(f"{key} {mean:.3f}" for key, mean in rows.mean().items())
                print(f"{table:7}{name:34}{rows.iloc[:, 0].count():5} logs  {means}", flush=True)


if __name__ == "__main__":
    main()
