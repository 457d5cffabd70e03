"""How metrics, protocols and students are named, the same in every table and figure."""

from halide_cli.evaluation.metrics import LOWER_IS_BETTER

COLUMN_NAMES = {
    "accuracy": "Acc",
    "recall": "Rec",
    "precision": "Prec",
    "f1": "F1",
    "auc": "AUC",
    "apr": "APR",
    "jaccard": "Jaccard",
    "log_loss": "Log loss",
}
METRIC_NAMES = COLUMN_NAMES | {"accuracy": "Accuracy", "recall": "Recall", "precision": "Precision"}
PROTOCOL_NAMES = {
    "causal": "Causal prediction",
    "retrospective": "Retrospective fit, not prediction",
}
STUDENT_NAMES = {"experts": "expert test students", "all": "all test students"}


def context(title: str, students: str, protocol: str = "causal") -> str:
    """What a table or a figure shows, for its caption."""
    return f"{PROTOCOL_NAMES[protocol]}; {STUDENT_NAMES[students]}; {title}"


def in_sentence(metric: str) -> str:
    name = METRIC_NAMES[metric]
    return name if name.isupper() or metric == "jaccard" else name.lower()


def with_direction(metric: str) -> str:
    return METRIC_NAMES[metric] + (" (lower is better)" if metric in LOWER_IS_BETTER else "")


def marks(in_groups: bool) -> str:
    """Bold has this one meaning throughout a report."""
    return "Bold: best in its group; *: best overall" if in_groups else "Bold and *: best"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
