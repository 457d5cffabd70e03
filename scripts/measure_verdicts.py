"""Measure `halide value` on experiments as they are really run, for the tables of docs/value.md.

    python scripts/measure_verdicts.py [PART ...] [--logs N] [--first-seed N] [--only TEXT]

All parts take about 6 minutes on one core. Seeds below 1,000 served to develop the estimators.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

from halide_cli.errors import InputError
from halide_cli.value.planning import TWO_ARMS
from halide_cli.value.questions import require_answers
from halide_cli.value.subgroups import compare_groups, group_labels
from halide_cli.value.valuation import value_policies

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.simulators import experiments as made

IDLE = {
    "students drawn alone": made.plain,
    "the same, at each of 6 steps": partial(made.plain, steps=6),
    "10 classes": partial(made.by_class, classes=10),
    "20 classes": partial(made.by_class, classes=20),
    "50 classes": partial(made.by_class, classes=50),
    "6% leave, all from one arm": made.one_sided_drop_out,
    "1.5% leave, all from one arm, of 400": partial(made.one_sided_drop_out, share=0.03, n=400),
    "10% leave anyway, and 6% more of one arm": partial(
        made.one_sided_drop_out, share=0.06, n=600, anyway=0.1
    ),
    "6% leave, after one action at step 4": partial(made.one_sided_drop_out, steps=4, n=800),
    "ignored offers, as halide log writes them": made.ignored_offers,
    "ignored offers, as what was taken": partial(made.ignored_offers, offers=False),
    "lost rows": made.lost_rows,
    "a wrong ratio": made.wrong_ratio,
    "one action's chance on every row": made.chance_of_one_action,
    "a bandit": made.bandit,
    "a round robin": made.round_robin,
    "one draw on five rows": made.one_draw,
    "a start with chance 1": made.certain_start,
    "own choices and a confounder": made.own_choices,
}
RIGHT = {
    "students drawn alone": made.plain,
    "the same, at each of 6 steps": partial(made.plain, steps=6),
    "a fifth get the video": partial(made.plain, chance=0.2),
    "chances that follow a feature": made.adaptive,
    "other results in the grades": made.with_other_results,
    "returning students": made.returning,
    "16% leave, from both arms": made.even_drop_out,
    "10 classes": partial(made.by_class, classes=10),
    "20 classes": partial(made.by_class, classes=20),
    "50 classes": partial(made.by_class, classes=50),
}
EFFECT = 0.3  # in the right designs, in standard deviations


def assessed(tables):
    """None where the command would stop with a question."""
    try:
        experiment = tables.experiment()
        require_answers(experiment)
    except InputError:
        return None
    return value_policies(experiment, {}, compare=False).assessment


def has_verdict(assessment):
    judged = [*assessment.policies.values(), *assessment.differences.values()]
    return any(each.verdict != "unclear" for each in judged)


def is_withheld(assessment):
    return assessment is None or any(value.reason for value in assessment.policies.values())


def idle(seeds, only):
    print("| the action does nothing | false verdict | question, or withheld |\n|---|---|---|")
    for name, design in IDLE.items():
        if only in name:
            found = [assessed(design(seed)) for seed in seeds]
            false = np.mean([bool(each) and has_verdict(each) for each in found])
            print(
                f"| {name} | {false:.1%} | {np.mean([*map(is_withheld, found)]):.1%} |", flush=True
            )


def right(seeds, only):
    print("| right design | gain's cover | difference's | needless stop |\n|---|---|---|---|")
    for name, design in RIGHT.items():
        if only not in name:
            continue
        gains, differences, needless = [], [], []
        for seed in seeds:
            assessment = assessed(tables := design(seed, EFFECT))
            needless.append(is_withheld(assessment) or assessment.bounded)
            if is_withheld(assessment):
                continue
            truth, always = tables.gains, {"always:video", "always:text"}
            gains += [_covers(assessment.policies[policy], truth[policy]) for policy in always]
            (pair,) = (pair for pair in assessment.differences if set(pair) == always)
            differences.append(
                _covers(assessment.differences[pair], truth[pair[0]] - truth[pair[1]])
            )
        shares = " | ".join(f"{np.mean(each):.1%}" for each in (gains, differences, needless))
        print(f"| {name} | {shares} |", flush=True)


def _covers(judged, truth):
    low, high = judged.estimate.interval
    return low <= truth <= high


def power(seeds, only):
    """A small pilot states a design and a size. That study is then run, with the gain sought."""
    print("| pilot | design | median students | power |\n|---|---|---|---|")
    pilots = {
        f"the feature explains {share:.0%}": (made.plain, {"explained": share}, {"n": 200})
        for share in (0, 0.5, 0.8)
    }
    pilots["4 steps"] = made.plain, {}, {"n": 200, "steps": 4}
    pilots["20 classes of 10"] = made.by_class, {"size": 10}, {"classes": 20}
    for name, (design, both, own) in pilots.items():
        if only not in name:
            continue
        plans, shown = [], []
        for seed in seeds:
            pilot = assessed(design(seed, **both, **own))
            if pilot is None or not (plan := pilot.policies["always:video"].plan):
                continue
            # With random actions the log has half the videos, so the effect is twice the gain.
            effect = plan.gain * (1 if plan.design == TWO_ARMS else 2)
            size = {"classes": plan.clusters} if plan.clusters else {"n": plan.students}
            study = assessed(design(seed + 10**6, effect, **both, **size))
            plans.append(plan)
            shown.append(bool(study) and study.policies["always:video"].verdict == "better")
        students = np.median([plan.students for plan in plans])
        print(
            f"| {name} | {plans[0].design} | {students:,.0f} | {np.mean(shown):.1%} |", flush=True
        )


def groups(seeds, only):
    """By thirds of the feature, where the action does nothing in any."""
    print("| design | false verdict in a group | false difference |\n|---|---|---|")
    for name in ("students drawn alone", "20 classes"):
        if only not in name:
            continue
        false = []
        for seed in seeds:
            experiment = IDLE[name](seed).experiment()
            valuation = value_policies(experiment, {}, compare=False)
            found = compare_groups(valuation, "prior", group_labels(experiment, "prior"))
            values = [value for group in found.groups.values() for value in group.policies.values()]
            false.append(
                (any(v.verdict != "unclear" for v in values), found.tests["differs"].any())
            )
        print("| {} | {:.1%} | {:.1%} |".format(name, *np.mean(false, axis=0)), flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (idle, right, power, groups)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; or all")
    parser.add_argument("--logs", type=int, default=200, help="for each design")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", default="", help="the designs whose names hold this text")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.logs)
    for name in arguments.parts or parts:
        parts[name](seeds, arguments.only)


if __name__ == "__main__":
    main()
