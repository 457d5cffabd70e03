"""Areas under the ROC curve and the precision-recall curve."""

import numpy as np

from halide_cli.trajectories import Array


def curve_areas(positive: Array, scores: Array) -> tuple[float, float]:
    """AUC, in which a tie counts half, and the mean precision at each positive's score. [row]

    >>> curve_areas(np.array([False, False, True, True]), np.array([0.1, 0.4, 0.4, 0.8]))[0]
    0.875
    """
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    below, not_above = (negatives.searchsorted(positives, side) for side in ("left", "right"))
    hits = len(positives) - positives.searchsorted(positives)
    false_alarms = len(negatives) - below
    auc = np.mean(below + not_above) / (2 * len(negatives))
    return float(auc), float(np.mean(hits / (hits + false_alarms)))
