"""How often a report's verdict parts equal leaders, and how often it finds a real lead.

    python scripts/measure_leads.py simulated [--logs 400]
    python scripts/measure_leads.py seeds SWEEP [SWEEP ...]

`simulated` fits small regressions to fresh made-up logs, fold by fold, so that folds really share
their training students. `seeds` takes sweeps of one method over many seeds, such as
`halide run -m method=bc 'seed=range(20)'`, and treats the seeds as rival methods, which are equal.
`baselines` is the rate of the verdict on one method against the others. Conover's rate,
on which the verdict does not rest, stands beside the verdict's.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from halide_cli.evaluation.metrics import LOWER_IS_BETTER, METRICS
from halide_cli.evaluation.significance import baseline_test, lead_test, rank_test
from halide_cli.report.results import load_results
from halide_cli.trajectories import Array

LEVEL = 0.05
FOLDS = (3, 4, 5, 7, 10)
MOST_ROWS = 10
# The table's rows, and how many of them are equal leaders. The others are far behind, which is the
# hardest case: a close third could only keep the leader from being named.
TABLES = ((2, 2), (5, 2), (10, 2), (3, 3), (10, 10))
TESTED = ("f1", "auc", "log_loss")
STUDENTS, STEPS = 30, 8  # of each semester or share
# Why two equal methods score differently. Each is equal to the others by symmetry.
KINDS = {
    "own features": "each reads a cue of its own, and the cues are equally strong",
    "own noise": "each reads the same cue and five idle features of its own",
    "own seed": "each reads the same cue, and weighs the training students at random",
    "own semesters": "as own features, and each cue's strength varies from semester to semester",
}


def fold_scores(
    kind: str, temporal: bool, n_folds: int, rng: np.random.Generator, edge: float = 0
) -> dict[str, Array]:
    """Merits [fold, method] by metric, of MOST_ROWS equal methods.

    With an `edge`, the first method's own cue is that much stronger, and it is really the best.
    """
    n_parts, n_methods = n_folds + temporal, MOST_ROWS
    shape = (n_parts, STUDENTS, STEPS)
    cues = rng.normal(size=(*shape, n_methods)) + rng.normal(size=(*shape[:2], 1, n_methods)) / 2
    slopes = np.full((n_parts, n_methods), 0.6)
    slopes[:, 0] += edge
    if kind == "own semesters":
        slopes += rng.normal(size=slopes.shape) * 0.2
    logits = np.einsum("psrm,pm->psr", cues, slopes) + rng.normal(size=(*shape[:2], 1))
    taken = (rng.random(shape) < expit(logits - 0.5)).reshape(n_parts, -1)

    columns = [np.ones_like(cues), cues]
    if kind in ("own noise", "own seed"):
        cues[...] = cues[..., :1]
    if kind == "own noise":
        columns += list(rng.normal(size=(5, *cues.shape)))
    inputs = np.moveaxis(np.stack(columns, axis=-1), 3, 0)  # [method, part, student, step, input]
    # Least squares on the action, scaled to logits, from each student's sums.
    squares = inputs.swapaxes(-1, -2) @ inputs
    products = inputs.swapaxes(-1, -2) @ (4 * taken - 2.0).reshape(*shape, 1)
    scores = {metric: [] for metric in TESTED}
    for test in range(temporal, n_parts):
        trained = np.arange(n_parts) < test if temporal else np.arange(n_parts) != test
        weights = np.ones((n_methods, n_parts, STUDENTS)) * trained[:, None]
        if kind == "own seed":
            weights *= rng.exponential(size=weights.shape)
        sums = (np.einsum("mps,mpsij->mij", weights, each) for each in (squares, products))
        predicted = (inputs[:, test] @ np.linalg.solve(*sums)[:, None]).reshape(n_methods, -1)
        scores["log_loss"].append(-np.logaddexp(0, (1 - 2 * taken[test]) * predicted).mean(axis=1))
        scores["f1"].append(_weighted_f1(taken[test], predicted > 0))
        scores["auc"].append(_auc(taken[test], predicted))
    return {metric: np.array(values) for metric, values in scores.items()}


def _weighted_f1(taken: Array, predicted: Array) -> Array:
    """From taken [row] and predicted [method, row], which are yes or no. [method]"""
    sides = ((taken, predicted), (~taken, ~predicted))
    return sum(t.mean() * 2 * (t & p).sum(axis=1) / (t.sum() + p.sum(axis=1)) for t, p in sides)


def _auc(taken: Array, predicted: Array) -> Array:
    """Mann and Whitney's, of predictions [method, row] that never tie. [method]"""
    n_taken, places = taken.sum(), predicted.argsort(axis=1).argsort(axis=1)
    return (places[:, taken].mean(axis=1) - (n_taken - 1) / 2) / (len(taken) - n_taken)


def _tables(merits: Array, n_rows: int, n_equal: int) -> Iterator[Array]:
    """Each with other leaders, so that one log serves several times."""
    handicaps = np.maximum(np.arange(n_rows) - n_equal + 1, 0) * 0.15
    for start in range(0, MOST_ROWS - n_equal + 1, n_equal):
        yield np.roll(merits, -start, axis=1)[:, :n_rows] - handicaps


def _rates(tables: Iterable[Array], metric: str) -> dict[str, float]:
    """How often each test parts the leader of merits [fold, method] from the runner-up."""
    verdict, baselines, conover = [], [], []
    for merits in tables:
        first, second = np.argsort(-merits.mean(axis=0), kind="stable")[:2]
        verdict.append(lead_test(merits, metric).p < LEVEL)
        # The first is one of the equal leaders, so to call it better or worse is false.
        baselines.append(baseline_test(merits[:, 0], merits[:, 1:], metric)[1] < LEVEL)
        if len(verdict) % 5 == 1:  # it is the slower, and a rough rate will do
            ranked = rank_test(merits, lower_is_better=False, level=LEVEL)
            conover.append(ranked.different[first, second])
    return {
        "verdict": np.mean(verdict),
        "baselines": np.mean(baselines),
        "Conover": np.mean(conover),
    }


def false_positives(n_logs: int) -> Iterator[dict]:
    for number, (kind, temporal, k) in enumerate(itertools.product(KINDS, (True, False), FOLDS)):
        rng = np.random.default_rng([1, number])
        logs = [fold_scores(kind, temporal, k, rng) for _ in range(n_logs)]
        for metric, (n_rows, n_equal) in itertools.product(TESTED, TABLES):
            tables = (table for log in logs for table in _tables(log[metric], n_rows, n_equal))
            place = {"kind": kind, "split": _split(temporal), "folds": k, "metric": metric}
            yield place | {"rows": n_rows, "equal": n_equal} | _rates(tables, metric)


def power(n_logs: int) -> Iterator[dict]:
    """Of five rows, one is really the best, one is its rival and three are far behind."""
    for edge, temporal, k in itertools.product((0.6, 1.2, 2.4), (True, False), FOLDS):
        rng = np.random.default_rng([2, k, temporal, round(10 * edge)])
        logs = [fold_scores("own features", temporal, k, rng, edge) for _ in range(n_logs)]
        for metric in TESTED:
            tables = [next(_tables(log[metric], 5, 2)) for log in logs]
            leads = np.array([table[:, 0] - table[:, 1] for table in tables])
            tests = (lead_test(table, metric) for table in tables)
            found = [test.leader == 0 and test.p < LEVEL for test in tests]
            yield (
                {"metric": metric, "edge": edge, "split": _split(temporal), "folds": k}
                | {"lead": leads.mean(), "spread": leads.std(), "power": np.mean(found)}
            )


def between_seeds(sweep: Path, n_draws: int = 1000) -> Iterator[dict]:
    (comparison,) = load_results([sweep]).comparisons
    rng = np.random.default_rng(0)
    for row, metric in itertools.product(comparison.rows, TESTED):
        scores = [
            [run.scores[fold, "causal", "experts"][METRICS.index(metric)] for run in runs]
            for fold, runs in row.runs.items()
        ]
        merits = np.array(scores) * (-1 if metric in LOWER_IS_BETTER else 1)  # [fold, seed]
        merits = merits[~np.isnan(merits).any(axis=1)]
        place = {"method": row.name, "split": _split(comparison.temporal), "folds": len(merits)}
        for n_rows, n_equal in TABLES:
            draws = (rng.permutation(merits, axis=1) for _ in range(n_draws))
            tables = (next(_tables(draw, n_rows, n_equal)) for draw in draws)
            yield place | {"seeds": len(row.seeds)} | _rates(tables, metric)


def _split(temporal: bool) -> str:
    return "semesters" if temporal else "students"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["simulated", "seeds"])
    parser.add_argument("sweeps", nargs="*", type=Path)
    parser.add_argument("--logs", type=int, default=400, help="for each case")
    arguments = parser.parse_args()
    pd.options.display.float_format = "{:.3f}".format
    tests = ["verdict", "baselines", "Conover"]
    if arguments.what == "seeds":
        rates = pd.DataFrame(line for sweep in arguments.sweeps for line in between_seeds(sweep))
        print(rates.groupby(["method", "split", "folds", "seeds"])[tests].agg(["mean", "max"]))
        return
    rates = pd.DataFrame(false_positives(arguments.logs))
    print(f"Equal leaders parted, in {len(rates)} cases of {arguments.logs} simulated logs each")
    for keys in (["split", "folds"], ["rows", "equal"], ["kind"], ["metric"]):
        print(rates.groupby(keys)[tests].agg(["mean", "max"]), end="\n\n")
    found = pd.DataFrame(power(arguments.logs // 2))
    print("A real lead found, by the number of folds; spread is its standard deviation over folds")
    sizes = found.groupby(["metric", "edge", "split"])[["lead", "spread"]].mean()
    print(sizes.join(found.pivot_table("power", ["metric", "edge", "split"], "folds")).to_string())


if __name__ == "__main__":
    main()
