"""Measure what the methods teach on simulated tutors: the figures of docs/teaching.md.

    python scripts/measure_teaching.py [PART ...] [--smartprimer DIR] [--deeptutor DIR]
        [--sepsis DIR] [--methods NAME ...]

scripts/simulators/outside.py says what the folders are. A tutor whose folder is not given is left
out. Each log has its own seed, from FIRST_SEED on. The seeds below it served to develop
`halide_gain`. Only the tutors marked with * were first run when it was finished.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from halide_cli.data.quality import QualitySettings
from halide_cli.ingest.settings import table_settings
from halide_cli.ingest.sources import dataset_from_frames, load_dataset
from halide_cli.methods.base import load_method
from halide_cli.settings import build, read_preset
from halide_cli.simulation import outcomes
from halide_cli.simulation.following import Following
from halide_cli.training import fit_model
from halide_cli.trajectories import replay
from halide_cli.value.experiment import Experiment
from halide_cli.value.valuation import value_policies

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.simulators import lessons, unseen
from scripts.simulators.course import Course
from scripts.simulators.effect_shapes import Quizzed, Tutor
from scripts.simulators.history import Encoded
from scripts.simulators.outside import DeepTutor, Sepsis, SmartPrimer
from scripts.simulators.ridge_peer import RidgePeer

FIRST_SEED = 300
FRESH_STUDENTS = 1000
SHORT = {
    "linear in all 12 features": Tutor("dense"),
    "linear in 3 of 12": Tutor("sparse"),
    "peaks and thresholds": Tutor("bumps"),
    "a product of two features": Tutor("crossed"),
    "knowledge that a quiz measures roughly": Quizzed(),
    "three skills": lessons.Mastery(),
    "fatigue": lessons.Fatigue(),
}
# These are measured on more logs.
FURTHER = {
    "prerequisites": lessons.Prerequisites(),
    "a ladder of difficulty": lessons.Ladder(),
    "misconceptions": lessons.Misconceptions(),
    "motivation": lessons.Motivation(),
    "40 features, 2 actions, 1 to 14 steps": Tutor("sparse", 40, 2, (1, 14)),
    "6 features, 5 actions, peaks": Tutor("bumps", 6, 5),
    "one decision, 4 actions": Tutor("sparse", 12, 4, (1, 1)),
    "* rough indicators": unseen.Indicators(),
    "* three groups": unseen.Groups(),
    "* consolidation": unseen.Consolidation(),
    "* insight": unseen.Insight(),
}


def measure(label, gain, names, logs):
    """Print `gain(method, students, seed)` over `logs`, which gives a count for each size."""
    for n_students, n_logs in logs.items():
        for name in names:
            method = RidgePeer() if name == "ridge" else load_method(name)
            gains = [gain(method, n_students, FIRST_SEED + i) for i in range(n_logs)]
            each = " ".join(f"{one:.3f}" for one in sorted(gains))
            print(f"{label}, {n_students}, {name}: {np.mean(gains):+.3f} ({each})", flush=True)


def outside(options):
    """Gains over random offers, in the tutor's own unit."""
    cases = []  # with the fresh students that a policy needs, and the logs of each size
    if folder := options.smartprimer:
        cases += [
            ("SmartPrimer", SmartPrimer(folder), 600, {240: 20, 2400: 5}),
            (
                "SmartPrimer's personas",
                SmartPrimer(folder, "knownPersonas"),
                600,
                {240: 10, 2400: 3},
            ),
        ]
    if folder := options.deeptutor:
        for label in ("EFC", "HLR", "DASH"):
            cases.append((label, DeepTutor(folder, label), 500, {240: 10, 2400: 3}))
    if folder := options.sepsis:
        cases.append(("ICU-Sepsis", Sepsis(folder), 300, {240: 10, 2400: 3}))
    for label, tutor, fresh, logs in cases:
        at_random = tutor.value(None, 10 * fresh)
        gain = partial(outside_gain, tutor, fresh, at_random)
        measure(f"{label} (at random {at_random:.3f})", gain, options.methods, logs)


def outside_gain(tutor, fresh, at_random, method, n_students, seed):
    return tutor.value(Encoded.fit(method, tutor.log(n_students, seed)), fresh, seed) - at_random


def valued(options):
    """Whether `halide value`, on a second log of the same size, covers a policy's true gain."""
    if not options.smartprimer:
        return
    tutor = SmartPrimer(options.smartprimer)
    at_random, actions = tutor.value(None, 10 * FRESH_STUDENTS), np.array(list("abcd"))
    config = read_preset("dataset", "table", {"columns.propensity": "propensity"})
    for n_students, n_logs in {240: 10, 2400: 4}.items():
        for seed in range(FIRST_SEED, FIRST_SEED + n_logs):
            log = tutor.log(n_students, seed + 1000)
            data, learned = log.trajectories, tutor.log(n_students, seed)
            decisions = pd.DataFrame(data.states).add_prefix("feature_")
            decisions[["student", "time"]] = np.column_stack([data.owners, data.steps])
            decisions = decisions.assign(action=actions[data.actions], propensity=log.propensities)
            students = pd.DataFrame({"quality": log.returns}).reset_index(names="student")
            policies = {
                name: Encoded.fit(RidgePeer() if name == "ridge" else load_method(name), learned)
                for name in options.methods
            }
            # The reader sorts the rows.
            dataset = dataset_from_frames(decisions, students, config)
            rows = data.rows_of(dataset.log.keys["student"].astype(int).to_numpy())
            offers = {
                name: pd.DataFrame(replay(policy, data).probabilities[rows], columns=actions)
                for name, policy in policies.items()
            }
            experiment = Experiment.of(dataset, table_settings(config))
            values = value_policies(experiment, offers, compare=False).assessment.policies
            for name, policy in policies.items():
                truth = tutor.value(policy, 2 * FRESH_STUDENTS, seed) - at_random
                said = values[name].reason or np.round(values[name].estimate.interval, 2)
                print(f"{n_students}, {name}: truly {truth:+.2f}, and valued {said}", flush=True)


def short(options):
    """Shares of the headroom, as in all the parts below."""

    def share(kind, method, n_students, seed):
        tutor = replace(kind, seed=seed)
        return tutor.share_of_headroom(Encoded.fit(method, tutor.log(n_students)), FRESH_STUDENTS)

    for label, kind in (SHORT | FURTHER).items():
        measure(
            label,
            partial(share, kind),
            options.methods,
            {240: 20, 2400: 3} if label in FURTHER else {240: 10, 2400: 2},
        )
    measure("course", course_share, options.methods, {240: 10, 2400: 2})


def fit(config, method):
    quality = build(QualitySettings, read_preset("quality", "default"), "")
    dataset = load_dataset(config)
    return fit_model(
        dataset, method, data="e_plus_i", quality=quality, dataset_config=config, seed=0
    )


def course_share(method, n_students, seed):
    with TemporaryDirectory() as folder:
        files = Course().write(Path(folder), n_students, seed)
        model = fit(read_preset("dataset", "table", files | {"time_of": "offer"}), method)
    encoder = model.encoder
    scale = np.where(encoder.scale > 0, encoder.scale, np.inf)
    policy = Encoded(encoder.tracker, encoder.mean, scale, model.predictor)
    memory = policy.start(FRESH_STUDENTS)

    def follow(seen, effects, previous):
        nonlocal memory
        if previous is not None:
            memory = policy.observe(memory, previous)
        gaps = np.full(len(seen), float(previous is not None))
        forecast, memory = policy.predict(memory, seen[encoder.numeric].to_numpy(), gaps)
        return forecast.probabilities

    def best(seen, effects, previous):
        return np.eye(3)[effects.argmax(axis=1)]

    value, logged, top = (Course().outcomes(p, FRESH_STUDENTS).mean() for p in (follow, None, best))
    return (value - logged) / (top - logged)


def packaged_share(source, changes, method, n_students, seed):
    scale = n_students / sum(read_preset("dataset", source)["sizes"].values())
    config = read_preset("dataset", source, {"seed": seed, "scale": scale, **changes})
    policies = Following(fit(config, method)), outcomes.logged, outcomes.best
    value, logged, top = (
        outcomes.true_outcomes(config, p, FRESH_STUDENTS).mean() for p in policies
    )
    return (value - logged) / (top - logged)


def planted(options):
    measure("planted", partial(packaged_share, "planted", {}), options.methods, {240: 10, 2400: 2})


def hidden(options):
    """Own choices, whose propensities are estimated."""
    names = [name for name in options.methods if name != "ridge"]
    share = partial(packaged_share, "simulated", {"explore": 0})
    measure("own choices with a confounder", share, names, {240: 5, 2400: 2})
    share = partial(packaged_share, "planted", {"columns.propensity": None})
    measure("planted, without its propensities", share, names, {240: 5, 2400: 2})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (outside, valued, short, planted, hidden)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"of {', '.join(parts)}; or all")
    for simulator in ("smartprimer", "deeptutor", "sepsis"):
        parser.add_argument(f"--{simulator}", type=Path, metavar="DIR")
    parser.add_argument("--methods", nargs="+", default=["halide_gain", "ridge"], metavar="NAME")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments)
