"""The papers' seven metrics, and log loss."""

import numpy as np

from halide_cli.trajectories import Array

METRICS = ("accuracy", "recall", "precision", "f1", "auc", "apr", "jaccard", "log_loss")
LOWER_IS_BETTER = frozenset({"log_loss"})

# A probability of exactly 0 for the action taken costs 36 nats, as in scikit-learn, not infinity.
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


def score(actions: Array, probabilities: Array) -> dict[str, float]:
    """Every metric for the actions [row] taken, given probabilities [row, action].

    Averages are weighted by support, so they run over the actions that were taken. AUC and average
    precision are one-vs-rest, and NaN with fewer than two such actions. Without rows, all are NaN.
    """
    from sklearn import metrics

    scores = dict.fromkeys(METRICS, float("nan"))
    if len(actions) == 0:
        return scores
    present, support = np.unique(actions, return_counts=True)
    predicted = probabilities.argmax(axis=1)
    weighted = {"labels": present, "average": "weighted", "zero_division": 0}
    scores["accuracy"] = np.mean(predicted == actions)
    scores["precision"], scores["recall"], scores["f1"], _ = (
        metrics.precision_recall_fscore_support(actions, predicted, **weighted)
    )
    scores["jaccard"] = metrics.jaccard_score(actions, predicted, **weighted)
    taken = probabilities[np.arange(len(actions)), actions].astype(np.float64)
    scores["log_loss"] = -np.log(np.maximum(taken, SMALLEST_PROBABILITY)).mean()
    if len(present) > 1:
        for name, area in (
            ("auc", metrics.roc_auc_score),
            ("apr", metrics.average_precision_score),
        ):
            areas = [area(actions == action, probabilities[:, action]) for action in present]
            scores[name] = np.average(areas, weights=support)
    return {name: float(value) for name, value in scores.items()}
