"""What a policy that teaches reads most. That is no finding about students."""

from dataclasses import replace

import numpy as np

from halide_cli.explain.evidence import Evidence
from halide_cli.stats.splits import sample_trajectories
from halide_cli.trajectories import Trajectories, replay

SHOWN = 5
SMALLEST_IMPORTANCE = 1e-3
EARLIER_ACTIONS = "(the student's earlier actions)"
_SHUFFLED_ROWS = 200_000  # over all features
_VALUES_AT_ONCE = 5_000_000


def permutation_importance(evidence: Evidence, rng: np.random.Generator) -> dict[str, float]:
    """By feature, largest first, on a sample of students: the mean total variation between the
    policy and the same policy with that feature taken from another decision.
    """
    predictor, names = evidence.model.predictor, evidence.model.encoder.feature_names
    sample = _sample(evidence.seen, int(np.clip(_SHUFFLED_ROWS // len(names), 300, 3000)), rng)
    donors, before = rng.permutation(sample.n_rows), replay(predictor, sample).probabilities

    def moved(copies: Trajectories) -> list[float]:
        after = replay(predictor, copies).probabilities.reshape(-1, *before.shape)
        return list(np.abs(after - before).sum(axis=2).mean(axis=1) / 2)

    found: dict[str, float] = {}
    common = np.flatnonzero(evidence.common)
    at_once = max(1, min(16, _VALUES_AT_ONCE // sample.states.size))
    for start in range(0, len(common), at_once):
        features = common[start : start + at_once]
        copies = sample.select(np.tile(np.arange(len(sample.lengths)), len(features)))
        shuffled = copies.states.reshape(len(features), sample.n_rows, -1)
        shuffled[np.arange(len(features)), :, features] = sample.states[donors][:, features].T
        found |= dict(zip([names[f] for f in features], moved(copies), strict=True))
    # Some policies keep a history of their own, which no column of the state holds.
    (found[EARLIER_ACTIONS],) = moved(replace(sample, actions=sample.actions[donors]))
    largest = sorted(found, key=lambda name: -found[name])[:SHOWN]
    return {name: float(found[name]) for name in largest if found[name] >= SMALLEST_IMPORTANCE}


def _sample(trajectories: Trajectories, budget: int, rng: np.random.Generator) -> Trajectories:
    """About `budget` rows: the starts of at least ten students."""
    lengths = np.minimum(trajectories.lengths, budget // 10)
    chosen = np.sort(sample_trajectories(lengths, budget, rng))
    rows = trajectories.rows_of(chosen)
    rows = rows[trajectories.steps[rows] < budget // 10]
    parts = (trajectories.states[rows], trajectories.actions[rows], trajectories.gaps[rows])
    tied = trajectories.tied_among(rows)
    return Trajectories(lengths[chosen], *parts, trajectories.n_actions, tied=tied)
