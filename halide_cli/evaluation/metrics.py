"""The papers' seven metrics, and log loss."""

import numpy as np

from halide_cli.stats.curves import curve_areas
from halide_cli.trajectories import Array

METRICS = ("accuracy", "recall", "precision", "f1", "auc", "apr", "jaccard", "log_loss")
LOWER_IS_BETTER = frozenset({"log_loss"})

# A probability of exactly 0 for the action taken costs 36 nats, as in scikit-learn, not infinity.
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def score(actions: Array, probabilities: Array) -> dict[str, float]:
    """Every metric for the actions [row] taken, given probabilities [row, action].

    Averages are weighted by support, so they run over the actions that were taken. AUC and average
    precision are one-vs-rest, and NaN with fewer than two such actions. Without rows, all are NaN.

    The values are scikit-learn's, as a test holds. Its checks of the input take most of its time,
    and every job of a sweep would pay for them.

    >>> scores = score(np.array([0, 0, 1]), np.array([[0.9, 0.1], [0.4, 0.6], [0.3, 0.7]]))
    >>> round(scores["accuracy"], 3), scores["auc"]
    (0.667, 1.0)
    """
    scores = dict.fromkeys(METRICS, float("nan"))
    if len(actions) == 0:
        return scores
    if not np.isfinite(probabilities).all():
        raise ValueError("The probabilities hold NaN or infinity.")
    present, support = np.unique(actions, return_counts=True)
    predicted, n_actions = probabilities.argmax(axis=1), probabilities.shape[1]
    said = np.bincount(predicted, minlength=n_actions)[present]
    hits = np.bincount(predicted[predicted == actions], minlength=n_actions)[present]
    by_action = {
        "precision": hits / np.maximum(said, 1),
        "f1": 2 * hits / (support + said),
        "jaccard": hits / (support + said - hits),
    }
    if len(present) > 1:
        areas = [curve_areas(actions == action, probabilities[:, action]) for action in present]
        by_action["auc"], by_action["apr"] = np.transpose(areas)
    scores |= {name: np.average(values, weights=support) for name, values in by_action.items()}
    scores["accuracy"] = scores["recall"] = np.mean(predicted == actions)
    taken = probabilities[np.arange(len(actions)), actions].astype(np.float64)
    scores["log_loss"] = -np.log(np.maximum(taken, SMALLEST_PROBABILITY)).mean()
    return {name: float(value) for name, value in scores.items()}
