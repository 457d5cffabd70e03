import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_cli.errors import InputError
from halide_cli.evaluation import areas
from halide_cli.evaluation.bootstrap import draw_counts, percentile_interval, resampled_scores
from halide_cli.evaluation.metrics import METRICS, score
from halide_cli.report.differences import bootstrap, wins_and_losses
from halide_cli.report.results import load_results
from halide_cli.report.settings import report_settings
from halide_cli.report.table import ScoreTable
from halide_cli.spreadsheet import read_csv, write_csv
from tests.report.folders import ACTIONS, TESTED, make_run


def check_against_scikit_learn(students, actions, probabilities, counts, columns):
    fast = resampled_scores(students, actions, probabilities, counts, METRICS)
    for column in columns:
        rows = np.repeat(np.arange(len(students)), counts[students, column])
        slow = [score(actions[rows], table[rows]) for table in probabilities]
        for metric in METRICS:
            expected = np.mean([each[metric] for each in slow])
            assert fast[metric][column] == pytest.approx(expected, abs=1e-6, nan_ok=True), metric


@pytest.mark.parametrize("pairs_per_row", [0, 10**6], ids=["rows walked", "pairs tabled"])
def test_equals_scikit_learn_on_explicit_resamples(pairs_per_row, monkeypatch):
    monkeypatch.setattr(areas, "_PAIRS_PER_ROW", pairs_per_row)
    rng = np.random.default_rng(0)
    students = np.repeat(np.arange(150), rng.integers(1, 9, 150))
    actions = rng.choice([0, 1, 3], len(students), p=[0.7, 0.25, 0.05])
    smooth = rng.dirichlet(np.ones(4), len(students))
    counts = draw_counts(150, 140, 0, "S22")
    check_against_scikit_learn(students, actions, [smooth, smooth.round(1)], counts, [0, 1, 140])


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 4))
def test_tiny_folds_with_ties_and_vanishing_actions(seed, n_students, n_levels):
    rng = np.random.default_rng(seed)
    students = np.repeat(np.arange(n_students), rng.integers(1, 4, n_students))
    weights = rng.integers(1, n_levels + 1, (len(students), 3))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    counts = draw_counts(n_students, 2, seed, "S22")
    actions = rng.integers(3, size=len(students))
    check_against_scikit_learn(students, actions, [probabilities], counts, [1, 2])


def test_resamples_are_seeded_and_keep_the_number_of_students():
    counts = draw_counts(30, 200, 0, "S22")
    assert (counts[:, 0] == 1).all()
    assert (counts.sum(axis=0) == 30).all()
    assert (counts[:, 1:] == 0).mean() == pytest.approx((29 / 30) ** 30, abs=0.02)
    assert (counts == draw_counts(30, 200, 0, "S22")).all()
    assert (counts != draw_counts(30, 200, 1, "S22")).any()
    assert (counts != draw_counts(30, 200, 0, "S24")).any()


def test_the_interval_is_as_wide_as_students_not_rows_allow():
    # Each student is always right or always wrong, so 20 rows tell no more than one.
    students = np.repeat(np.arange(400), 20)
    probabilities = np.tile([0.9, 0.1], (len(students), 1))
    counts = draw_counts(400, 2000, 0, "S22")
    values = resampled_scores(students, students % 2, [probabilities], counts, ["accuracy"])
    interval = percentile_interval(values["accuracy"], 0.95)
    assert interval.estimate == 0.5
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * 0.5 / 400**0.5, rel=0.08)


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    sweep = tmp_path_factory.mktemp("sweep")
    for seed in (0, 1):
        make_run(sweep, "weak", seed=seed, skill=0)
        make_run(sweep, "strong", seed=seed, skill=2)
    return load_results([sweep]).comparisons[0]


@pytest.mark.parametrize("students", ["experts", "all"])
def test_a_difference_is_paired_stratified_and_averaged_like_the_table(comparison, students):
    resampled = bootstrap(comparison, METRICS, report_settings(students=students, resamples=30))
    strong, weak = comparison.row("strong"), comparison.row("weak")
    means = ScoreTable(comparison, students).means[comparison.rows.index(strong)]
    assert [resampled.interval(strong, m).estimate for m in METRICS] == pytest.approx(means)

    def losses(row, semester):
        """Each student's log loss, averaged over the seeds."""
        per_seed = []
        for run in row.finished:
            frame = read_csv(run.folder / "predictions.csv", text=["student"])
            frame = frame[(frame.semester == semester) & (frame.expert | (students == "all"))]
            taken = sum(frame[f"p_{action}"] * (frame.action == action) for action in ACTIONS)
            per_seed.append(-np.log(taken).groupby(frame.student).mean())
        return np.mean(per_seed, axis=0)

    gaps = [losses(strong, semester) - losses(weak, semester) for semester in TESTED]
    drawn = [
        gap @ draw_counts(len(gap), 30, 0, semester) / len(gap)
        for gap, semester in zip(gaps, TESTED, strict=True)
    ]
    expected = np.quantile(np.mean(drawn, axis=0)[1:], [0.025, 0.975])
    interval = resampled.difference(strong, weak, "log_loss")
    assert [interval.low, interval.high] == pytest.approx(expected)
    assert interval.excludes_zero
    assert wins_and_losses(strong, weak, "log_loss", students) == (4, 0)
    assert wins_and_losses(weak, strong, "auc", students) == (0, 4)
    same = resampled.difference(weak, weak, "auc")
    assert (same.low, same.high, same.excludes_zero) == (0, 0, False)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: text.rindex("\n", 0, -200) + 1], "does not give the log loss of S25"),
        (lambda text: text[: text.rindex(",")], "row 217 is incomplete"),
        (lambda text: text.replace("expert", "export"), "no column expert"),
        (lambda text: text.replace("True", "perhaps"), "`expert`"),
        (lambda text: "", "not valid CSV"),
    ],
)
def test_damaged_predictions_are_refused(tmp_path, damage, cause):
    path = make_run(tmp_path, skill=1) / "predictions.csv"
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=rf"predictions\.csv is damaged.*{cause}"):
        bootstrap(load_results([tmp_path]).comparisons[0], ["f1"], report_settings())


def test_predictions_of_other_students_are_never_paired(tmp_path):
    make_run(tmp_path, "bc", skill=1)
    path = make_run(tmp_path, "edm", skill=1) / "predictions.csv"
    frame = read_csv(path, text=["student"]).replace({"student": {"001": "1"}})
    write_csv(frame, path, replace=True)
    with pytest.raises(InputError, match="its decisions are not those of"):
        bootstrap(load_results([tmp_path]).comparisons[0], ["f1"], report_settings())
