"""Logs whose strategies and cues are known."""

import tempfile
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import halide_cli
from halide_cli.explain.analysis import analyse
from halide_cli.explain.evidence import gather
from halide_cli.ingest.prediction_input import read_decisions, with_clusters
from halide_cli.model.storage import load_model
from halide_cli.simulation.cohort import draw


@dataclass(frozen=True)
class PlantedLog:
    decisions: pd.DataFrame
    grades: pd.DataFrame
    strategies: np.ndarray  # [row]
    cues: list[set[str]]  # [strategy]


def plant(
    seed,
    *,
    strategies=3,
    students=240,
    steps=30,
    features=30,
    actions=3,
    favourite=1.5,
    cue=1.5,
    target=1,
    hazard=0.0,
    shares=None,
    correlation=0.5,
    memory=0.0,
    habit=0.0,
    quirk=0.0,
    bend=0.0,
    shared=0.0,
    joint=0.0,
    dense=0.0,
    markov=0.0,
):
    """Strategy k favours action k, and its cue moves action k + `target`.

    Features come in correlated triples, and keep `memory` of their last value. The rest is common
    to all strategies: a `habit` of repeating, each student's own `quirk`, a U-shaped `bend` in
    one feature, a `shared` slope on another, a `joint` slope on their product, `dense` slopes on
    all features, and a `markov` table of logits by the last two actions.
    """
    rng = np.random.default_rng(seed)
    shape = (students, steps, features)
    values = np.sqrt(correlation) * rng.normal(size=(*shape[:2], features // 3)).repeat(3, axis=2)
    values += np.sqrt(1 - correlation) * rng.normal(size=shape)
    columns = 3 * rng.permutation(features // 3) + rng.integers(3, size=features // 3)
    cues, bent, common = columns[:strategies], columns[-1], columns[-2]
    slopes, quirks = np.resize(cue, strategies), quirk * rng.normal(size=(students, actions))
    kinds, taken, everyone = np.empty(shape[:2], int), np.empty(shape[:2], int), np.arange(students)
    extra = np.random.default_rng([seed, 1])
    table = markov * extra.normal(size=(actions,) * 3)
    weights = dense * extra.choice([-1, 1], size=(features, actions))
    for step in range(steps):
        kind = rng.choice(strategies, students, p=shares)
        logits = quirks.copy()
        if step:
            values[:, step] = (
                memory * values[:, step - 1] + np.sqrt(1 - memory**2) * values[:, step]
            )
            kind = np.where(rng.random(students) < hazard, kind, kinds[:, step - 1])
            logits[everyone, taken[:, step - 1]] += habit
        if step > 1:
            logits += table[taken[:, step - 2], taken[:, step - 1]]
        now = values[:, step]
        logits += now @ weights
        logits[everyone, kind % actions] += favourite
        logits[everyone, (kind + target) % actions] += slopes[kind] * now[everyone, cues[kind]]
        logits[:, 0] += bend * (now[:, bent] ** 2 - 1) + joint * now[:, bent] * now[:, common]
        logits[:, -1] += shared * now[:, common]
        kinds[:, step], taken[:, step] = kind, draw(softmax(logits, axis=1), rng)

    names = [f"f{column:02}" for column in range(features)]
    keys = pd.DataFrame({"student": [f"s{n:04}" for n in everyone], "semester": "S1"})
    decisions = keys.loc[keys.index.repeat(steps)].reset_index(drop=True)
    decisions["action"] = np.take(list("abcdefghijklmnop"), taken.ravel())
    decisions[names] = values.reshape(-1, features).round(4)
    acting = ((bent, bend or joint), (common, shared or joint))
    everywhere = set(names) if dense else {names[c] for c, size in acting if size}
    return PlantedLog(
        decisions,
        keys.assign(quality=(kinds == 0).mean(axis=1) + rng.normal(size=students)),
        kinds.ravel(),
        [everywhere | ({names[c]} if s else set()) for c, s in zip(cues, slopes, strict=True)],
    )


def analyse_log(decisions, seed=0, *, flat=False, dataset=None, earlier=None):
    """A model lends the analysis only its features, so the quickest stands in for any."""
    grades = decisions[["student", "semester"]].drop_duplicates()
    grades["quality"] = np.arange(len(grades))
    with tempfile.TemporaryDirectory() as folder:
        training, method = (decisions, "majority") if earlier is None else (earlier, "bc")
        dataset = {"features": "*"} | (dataset or {})  # a planted cue comes before its choice
        halide_cli.fit(training, grades, method=method, dataset=dataset).save(f"{folder}/m")
        model = load_model(f"{folder}/m")
    rng = np.random.default_rng(seed)
    log = with_clusters(model, read_decisions(model, decisions)[0], decisions, None)
    evidence = gather(model, log, None, rng)
    if not flat:
        evidence = replace(evidence, strategies=np.ones((evidence.log.n_rows, 1)))
    with threadpool_limits(1):
        return analyse(evidence, rng, lambda _: None)
