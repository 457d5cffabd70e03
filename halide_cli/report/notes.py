"""The notes under a table, for a reader who meets it in a manuscript."""

from halide_cli.pages.text import listed, sentences
from halide_cli.report.grid import groups_of
from halide_cli.report.results import Comparison
from halide_cli.report.rows import Row, grouped

METHODS = {
    "majority": "each action's share",
    "repeat_last": "the student's previous action",
    "markov": "a Markov chain on earlier actions",
    "logistic": "multinomial logistic regression",
    "boosting": "gradient-boosted trees",
    "lightgbm": "an ensemble of boosted trees on a rich history",
    "gru": "an ensemble of recurrent networks",
    "bc": "behaviour cloning",
    "edm": "energy-based distribution matching",
    "edm_w": "EDM, weighted",
    "em_edm": "a mixture of EDM policies, one for each student",
    "ahirl": "adapted hierarchical inverse reinforcement learning",
    "mil": "multi-modal imitation learning",
    "gp_dqn": "rewards inferred by a Gaussian process, then a deep Q-network",
    "cql": "conservative Q-learning",
    "awbc": "advantage-weighted behaviour cloning",
    "themes0": "high-level states, with one policy each",
    "themes1": "high-level states and a mixture of policies",
    "themes": "high-level states, a mixture of policies and a reward regulator",
    "halide": "high-level states, a mixture of policies and a reward regulator, weighted",
    "halide_plus": "strategies as departures from one shared policy, weighted",
    "halide_gain": "logistic regression, tilted towards the actions that raise the grade",
}
_WEIGHTED = "Weighted: in training, a decision counts more the {}."
_CREDITS = {
    "student": "better its student's grade or learning gain is",
    "decision": "more it is estimated to add to the grade",
}
_EXPERTS = (
    "Experts: the students marked as such, else those who rose a level from pretest to posttest "
    "or stayed in the highest, else the top third by grade."
)
SCORES = (
    "Acc: accuracy; Rec: recall; Prec: precision; AUC: area under the ROC curve; APR: average "
    "precision. Scores are averaged over the actions by how often each was taken."
)


def table_notes(comparison: Comparison) -> str:
    """What the groups, the names, the weighting and the experts are."""
    rows = comparison.rows
    groups = [rows[group[0]] for group in groups_of(comparison)]
    known = grouped((row for row in rows if row.method in METHODS), lambda row: row.method)
    names = [
        f"{listed(dict.fromkeys(row.label for row in same))}: {METHODS[method]}"
        for method, same in known.items()
    ]
    weighted = [row for row in rows if METHODS.get(row.method, "").endswith(", weighted")]
    credits = dict.fromkeys(_CREDITS[_credit(row)] for row in weighted)
    return sentences(
        len(groups) > 1
        and any(row.group != row.data for row in groups)
        and f"Groups, from the top: {'; '.join(row.group for row in groups)}.",
        bool(names) and f"{'; '.join(names)}.",
        bool(credits) and _WEIGHTED.format(" or, where the row says so, the ".join(credits)),
        _EXPERTS,
    )


def _credit(row: Row) -> str:
    return row.configuration["quality.credit"] if row.finished else "student"
