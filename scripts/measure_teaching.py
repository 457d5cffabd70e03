"""Measure what the methods teach on simulated tutors: the figures of docs/teaching.md.

    python scripts/measure_teaching.py [PART ...]

Each log has its own seed, from FIRST_SEED on. The seeds below it served to develop the methods.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from halide_cli.data.log import NO_ACTION, Log
from halide_cli.data.quality import QualitySettings
from halide_cli.ingest.sources import load_dataset
from halide_cli.methods.base import FitContext, load_method
from halide_cli.settings import build, read_preset
from halide_cli.simulation import outcomes
from halide_cli.simulation.following import Following
from halide_cli.training import fit_model

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.simulators.course import Course
from scripts.simulators.effect_shapes import Greedy, Quizzed, Tutor

FIRST_SEED = 100
FRESH_STUDENTS = 2000
TUTORS = {
    "knowledge that a quiz measures roughly": Quizzed(),
    "linear in all 12 features": Tutor("dense"),
    "linear in 3 of 12": Tutor("sparse"),
    "peaks and thresholds": Tutor("bumps"),
    "a product of two features": Tutor("crossed"),
    "40 features, 2 actions, 1 to 14 steps": Tutor("sparse", 40, 2, (1, 14)),
    "6 features, 5 actions, peaks": Tutor("bumps", 6, 5),
    "one decision, 4 actions": Tutor("sparse", 12, 4, (1, 1)),
}


def fit(config, method, credit="student", overrides=None):
    """A model of the whole log, and the processor time that it took."""
    dataset = load_dataset(config)
    quality = build(QualitySettings, read_preset("quality", "default", {"credit": credit}), "")
    start = time.process_time()
    model = fit_model(
        dataset,
        load_method(method, overrides),
        data="e_plus_i",
        quality=quality,
        dataset_config=config,
        seed=0,
    )
    return model, time.process_time() - start


def node(source, seed, changes):
    return read_preset("dataset", source, {"seed": seed, **dict(changes)})


@cache
def ends(source, seed, changes):
    """The mean NLG of the logged behaviour, and of the best next step."""
    config, policies = node(source, seed, changes), (outcomes.logged, outcomes.best)
    return [outcomes.true_outcomes(config, policy, FRESH_STUDENTS).mean() for policy in policies]


def measure(source, method, n_logs, credit="student", overrides=None, **changes):
    shares, departures = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + n_logs):
        config = node(source, seed, changes)
        model, _ = fit(config, method, credit, overrides)
        logged, best = ends(source, seed, tuple(changes.items()))
        value = outcomes.true_outcomes(config, Following(model), FRESH_STUDENTS).mean()
        shares.append((value - logged) / (best - logged))
        departures.append(model.diagnostics.chosen.get("departure", np.nan))
    show(f"{source} {changes} {method} {overrides or ''} credit={credit}", shares, departures)


def show(label, shares, departures):
    departed = "" if np.isnan(departures).all() else f", mean departure {np.mean(departures):.2f}"
    each = " ".join(f"{share:.0%}" for share in shares)
    print(f"{label}: {np.mean(shares):.0%} of the headroom{departed} ({each})", flush=True)


def planted():
    for scale, n_logs in [(0.4, 30), (4, 8)]:
        measure("planted", "halide_gain", n_logs, scale=scale)
    for scale, n_logs in [(0.4, 8), (4, 4)]:
        measure("planted", "halide_gain", n_logs, scale=scale, **{"columns.propensity": None})


def peers():
    for scale, n_logs in [(0.4, 5), (4, 3)]:
        for method in ("logistic", "halide", "gp_dqn", "cql", "awbc"):
            measure("planted", method, n_logs, scale=scale)
        measure("planted", "halide", n_logs, credit="decision", scale=scale)
        measure("planted", "gp_dqn", n_logs, overrides={"temperature": 0.02}, scale=scale)


def hidden():
    for scale, n_logs in [(1, 8), (10, 3)]:
        for explore in (0, 1):
            measure("simulated", "halide_gain", n_logs, scale=scale, explore=explore)
    for method in ("logistic", "cql", "awbc"):
        measure("simulated", method, 5, scale=1, explore=0)


def nothing():
    configs = (node("planted", FIRST_SEED + i, {"scale": 0.4, "effect": 0}) for i in range(40))
    departures = np.array([fit(c, "halide_gain")[0].predictor.departure for c in configs])
    print(
        f"actions do nothing: the imitator on {np.sum(departures == 0)} of {len(departures)} logs, "
        f"full departure on {np.sum(departures == 1)}, mean {departures.mean():.2f}"
    )


def course_share(model):
    """Of the headroom of a `Course`, whose students follow a model that needs no history."""
    memory = model.predictor.start(FRESH_STUDENTS)

    def follow(seen, effects, previous):
        nonlocal memory
        if previous is not None:
            memory = model.predictor.observe(memory, previous)
        ones, nothing = np.ones(len(seen), int), pd.DataFrame(index=seen.index)
        row = Log(ones, nothing, ones, ones, np.full(len(seen), NO_ACTION, object), seen, nothing)
        gaps = ones * float(previous is not None)
        forecast, memory = model.predictor.predict(memory, model.encode(row).states, gaps)
        return forecast.probabilities

    logged, best = course_ends()
    return (Course().outcomes(follow, FRESH_STUDENTS).mean() - logged) / (best - logged)


@cache
def course_ends():
    policies = None, lambda seen, effects, previous: np.eye(3)[effects.argmax(axis=1)]
    return [Course().outcomes(policy, FRESH_STUDENTS).mean() for policy in policies]


def course_model(n_students, seed):
    with TemporaryDirectory() as folder:
        files = Course().write(Path(folder), n_students, seed)
        return fit(read_preset("dataset", "table", files), "halide_gain")[0]


def course():
    for n_students, n_logs in [(240, 20), (2400, 3)]:
        models = [course_model(n_students, FIRST_SEED + i) for i in range(n_logs)]
        departures = [model.predictor.departure for model in models]
        show(f"course, {n_students} students", list(map(course_share, models)), departures)


def others():
    for name, kind in TUTORS.items():
        for n_students, n_logs in [(240, 15), (2400, 2)]:
            shares, departures, greedy = [], [], []
            for seed in range(FIRST_SEED, FIRST_SEED + n_logs):
                tutor = replace(kind, seed=seed)
                log, context = tutor.log(n_students), FitContext(np.random.default_rng(0))
                predictor = load_method("halide_gain").fit(log, context)
                shares.append(tutor.share_of_headroom(predictor, FRESH_STUDENTS))
                departures.append(predictor.departure)
                greedy.append(tutor.share_of_headroom(Greedy.fit(tutor, log), FRESH_STUDENTS))
            show(f"{name}, {n_students} students", shares, departures)
            show("    greedy regression", greedy, [np.nan])


def speed():
    fit(node("planted", 0, {"scale": 0.05}), "halide_plus")  # pays for the imports
    for source, scale, methods in [
        ("simulated", 1, ("halide_gain", "halide_plus")),
        ("planted", 0.4, ("halide_gain", "halide_plus")),
        ("planted", 4, ("halide_gain", "halide_plus")),
        ("planted", 16, ("halide_gain",)),
        ("planted", 64, ("halide_gain",)),
    ]:
        config = node(source, FIRST_SEED, {"scale": scale})
        times = ", ".join(f"{method} {fit(config, method)[1]:.1f} s" for method in methods)
        print(f"{source} at scale {scale}: {times}", flush=True)


if __name__ == "__main__":
    every = planted, peers, hidden, nothing, course, others, speed
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"of {', '.join(parts)}; or all")
    for name in parser.parse_args().parts or parts:
        parts[name]()
