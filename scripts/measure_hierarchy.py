"""What the regulator and the policies by state find in planted data.

    python scripts/measure_hierarchy.py [regulator] [ceiling] [per_state]

It gives the figures of docs/method.md and docs/baselines.md. Each log has its own seed, from
FIRST_SEED on. The seeds below it served to develop the methods.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import adjusted_rand_score

from halide_cli.cache import StageCache

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from scripts.simulators import planted

FIRST_SEED = 100
N_LOGS = 6
SEEDS = range(FIRST_SEED, FIRST_SEED + N_LOGS)


def show(label, values):
    print(f"{label}: {np.mean(values):.3f} ({' '.join(f'{v:.3f}' for v in values)})", flush=True)


def regulator(cache):
    """The ARI of 100 new students' high-level states, after training on 100."""
    for lean in (4, 2, 0):
        logs = [planted.telling_rewards(seed, 200, lean=lean) for seed in SEEDS]
        for name in ("themes1", "themes"):
            scores = []
            for data, truth in logs:
                training, test = planted.split(data, 0.5)
                predictor, _ = planted.fit(name, training, {"Q": 3}, cache=cache)
                scores.append(planted.segmentation_ari(predictor, test, truth[training.n_rows :]))
            show(f"lean {lean}, {name}", scores)


def ceiling(cache):
    """The same for a regulator that knows the truth: a switch is free where the regime changes."""
    scores = []
    for seed in SEEDS:
        data, truth = planted.telling_rewards(seed, 200)
        training, test = planted.split(data, 0.5)
        predictor, _ = planted.fit("themes1", training, {"Q": 3}, cache=cache)
        truth = truth[training.n_rows :]
        labels = predictor.segmenter.segment(test, np.diff(truth, prepend=-1) == 0)
        scores.append(adjusted_rand_score(truth, labels))
    show("true changes", scores)


def per_state(cache):
    """The divergence from the true probabilities on 200 new students, after training on 200."""
    for spread in (0, 0.5, 1.5):
        logs = [planted.per_state_rules(seed, 400, spread) for seed in SEEDS]
        for name in ("edm", "themes0", "ahirl"):
            scores = []
            for data, probabilities in logs:
                training, test = planted.split(data, 0.5)
                predictor, _ = planted.fit(name, training, cache=cache)
                scores.append(planted.divergence(predictor, test, probabilities[training.n_rows :]))
            show(f"spread {spread}, {name}", scores)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (regulator, ceiling, per_state)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"of {', '.join(parts)}; or all")
    with TemporaryDirectory() as folder:
        for name in parser.parse_args().parts or parts:
            parts[name](StageCache(Path(folder)))
