"""Made-up trials whose true differences are known, drawn by the server's own blocks."""

import random

import numpy as np
import pandas as pd

from halide_cli.data.log import Dataset, Log
from halide_cli.ingest.settings import table_settings
from halide_cli.service.allocation import draw_blocks

ARMS = ("drill", "new", "usual")
EQUAL = dict.fromkeys(ARMS, 1 / 3)
SETTINGS = table_settings({"columns": {"arm": "arm", "arm_chance": "arm_chance"}, "features": "*"})


def draw_arms(count, weights, seed):
    rng, arms = random.Random(seed), []
    while len(arms) < count:
        arms += draw_blocks(weights, rng)
    return np.array(arms[:count], object)


def trial(
    seed, effects=(0.0, 0.0, 0.0), students=300, classes=0, leave=(0.0, 0.0, 0.0), weakest=False
):
    """`effects` are on NLG, whose spread is about 0.17, and `leave` are shares; both by arm.

    Classes have 10 to 30 students, and differ in their level and in what the arm does for them.
    Those who leave are any students, or the `weakest`.
    """
    rng = np.random.default_rng(seed)
    owner = (
        np.repeat(np.arange(classes), rng.integers(10, 31, classes))
        if classes
        else np.arange(students)
    )
    n, units = len(owner), owner.max() + 1
    arms = draw_arms(units, EQUAL, seed)[owner]
    index = np.searchsorted(ARMS, arms)
    level, teacher = rng.normal(size=(2, units))[:, owner] * bool(classes)
    ability = 0.4 * level + rng.normal(size=n)
    pretest = np.clip(0.4 + 0.12 * ability + 0.06 * rng.normal(size=n), 0.02, 0.9)
    gain = 0.3 + 0.08 * ability + 0.06 * teacher + 0.13 * rng.normal(size=n)
    gain += np.array(effects)[index] * (1 + 0.5 * rng.normal(size=units)[owner])
    posttest = pretest + gain * np.sqrt(1 - pretest)
    place = pd.Series(gain).groupby(index).rank(pct=True) if weakest else rng.random(n)
    posttest[place <= np.array(leave)[index]] = np.nan
    log = Log(
        lengths=np.ones(n, int),
        keys=pd.DataFrame({"student": [f"s{i}" for i in range(n)], "semester": "all"}),
        times=owner * 1.0,
        time_labels=owner,
        actions=rng.choice(np.array(["hint", "practice"], object), n),
        features=pd.DataFrame(
            {"mastery": ability + rng.normal(size=n), "pace": rng.normal(size=n)}
        ),
        outcomes=pd.DataFrame(index=range(n)),
        propensities=np.full(n, 0.5),
        groups=owner.astype(str).astype(object) if classes else None,
    )
    grades = pd.DataFrame({"pretest": pretest, "posttest": posttest})
    drawn = pd.DataFrame({"arm": arms, "arm_chance": str(1 / 3)})
    return Dataset("trial", log, grades, ("all",), simulated=True, unused=drawn)
