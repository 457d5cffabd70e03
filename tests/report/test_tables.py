import re
import statistics
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

from halide_cli.pages.grid import to_latex, to_markdown
from halide_cli.pages.sketch import width_of
from halide_cli.report.diagram import difference_diagram
from halide_cli.report.notes import METHODS
from halide_cli.report.ranks import fold_ranks
from halide_cli.report.results import load_results
from halide_cli.report.sweep_plot import points_of, sweep_plot
from halide_cli.report.sweeps import sweep_lines, swept_keys
from halide_cli.report.table import ScoreTable
from halide_cli.report.tuning import select
from halide_cli.settings import preset_names
from tests.report.folders import EXPERIMENT, TUTOR, make_run
from tests.report.test_significance import VECTOR_1

NAN = np.nan


def table_of(folder, students="experts"):
    return ScoreTable(load_results([folder]).comparisons[0], students)


def column(table, metric):
    return [row[2] for group in table.grid([metric]).groups for row in group]


def test_seeds_are_averaged_within_a_fold_before_the_spread_is_taken(tmp_path):
    make_run(tmp_path, seed=0, scores=[0.1, 0.2, 0.3, 0.8])
    make_run(tmp_path, seed=1, scores=[0.5, 0.4, 0.3, 0.2])
    (line,) = table_of(tmp_path).frame().to_dict("records")
    assert (line["seeds"], line["folds"], line["status"]) == (2, 4, "finished")
    assert line["f1_mean"] == pytest.approx(0.35)
    assert line["f1_std"] == pytest.approx(statistics.stdev([0.3, 0.3, 0.3, 0.5]))
    assert [cell.plain for cell in column(table_of(tmp_path), "f1")] == ["0.350 ± 0.100"]


def test_the_papers_layout(tmp_path):
    for row, value in zip(EXPERIMENT.rows, [0.6, 0.4, 0.5, 0.9, 0.7, 0.7], strict=True):
        make_run(tmp_path, row.method, row.data, scores=value, experiment=EXPERIMENT)
    table = table_of(tmp_path)
    assert [cell.bold for cell in column(table, "f1")] == [1, 0, 0, 1, 1, 1]
    assert [cell.marks for cell in column(table, "f1")] == ["", "", "", "*", "", ""]
    assert [cell.bold for cell in column(table, "log_loss")] == [0, 1, 1, 0, 1, 1]
    assert [cell.marks for cell in column(table, "log_loss")] == ["", "*", "", "", "", ""]
    latex = to_latex(table.grid(["f1"]), "tab:a")
    assert r"E & EDM\textsubscript{W} & $.500_{\pm.000}$ \\" in latex
    assert r" & HALIDE\textsubscript{0} & $\mathbf{.900_{\pm.000}{}^{*}}$ \\" in latex
    assert latex.count(r"\midrule") == 3
    markdown = " ".join(to_markdown(table.grid(["f1"])).split())
    assert r"| | HALIDE<sub>0</sub> | **0.900 ± 0.000**\* | | E+I | EDM |" in markdown


def test_one_fold_has_no_spread_and_no_test(tmp_path):
    for method, value in (("a", 0.1), ("b", 0.2), ("c", 0.3)):
        make_run(tmp_path, method, scores=value, dataset=replace(TUTOR, semesters=("S21", "S22")))
    table = table_of(tmp_path)
    assert [cell.plain for cell in column(table, "f1")] == ["0.100", "0.200", "0.300*"]
    assert "undefined, as there is only one fold" in fold_ranks(table, "f1", 0.05).summary


def diagram_of(ranked):
    """The names from the best rank to the worst, and the bars' ends."""
    sketch, n_rows = difference_diagram(ranked), len(ranked.rows)
    labels = [label.text for label in sketch.labels]
    ticks = {label.x: int(label.text) for label in sketch.labels if label.text.isdigit()}
    spans = ((s.points[0][0] + 2, s.points[1][0] - 2) for s in sketch.strokes if s.width == 3)
    bars = [tuple(np.interp(span, list(ticks), list(ticks.values())).round(9)) for span in spans]
    return labels[1 : 2 * n_rows : 2], bars, " ".join(labels[2 * n_rows :])


@pytest.mark.parametrize("methods", ["abcd", "cadb"])
def test_table_text_and_diagram_agree_in_any_order_and_direction(tmp_path, methods):
    for method, scores in zip(methods, VECTOR_1.T, strict=True):
        make_run(tmp_path, method, scores=scores)
    table = table_of(tmp_path)
    for metric, order in (("f1", methods[::-1]), ("log_loss", methods)):
        ranked = fold_ranks(table, metric, 0.05)
        assert [cell.marks for cell in column(table, metric)].index("*") == "abcd".index(order[0])
        assert ranked.summary.startswith(f"{order[0]} has the best mean rank")
        assert f"That test parts it from {order[2]} and {order[3]}." in ranked.summary
        assert [row[0].text for row in ranked.grid().groups[0]] == list(order)
        names, bars, _ = diagram_of(ranked)
        ranks = sorted(ranked.test.mean_ranks)
        assert (names, bars) == (list(order), list(pairwise(ranks)))


def test_an_undefined_test_draws_ranks_without_bars_and_says_so(tmp_path):
    for method, value in (("a", 0.1), ("b", 0.2), ("c", 0.3), ("d", 0.4)):
        make_run(tmp_path, method, scores=value)
    ranked = fold_ranks(table_of(tmp_path), "f1", 0.05)
    names, bars, caption = diagram_of(ranked)
    assert (names, bars) == (list("dcba"), [])
    assert "undefined, as the ranking is the same in every fold" in caption
    assert "first in 4 of 4 folds" in ranked.summary
    assert ranked.pair_frame()[["p_holm", "different"]].isna().all(axis=None)


def test_a_missing_cell_is_named_and_its_mean_wins_nothing(tmp_path):
    make_run(tmp_path, "a", scores=[0.9, NAN, 0.9, 0.9])
    make_run(tmp_path, "b", scores=0.5)
    make_run(tmp_path, "c", scores=0.4)
    table = table_of(tmp_path)
    assert [cell.marks for cell in column(table, "auc")] == ["†", "*", ""]
    ranked = fold_ranks(table, "auc", 0.05)
    assert "a is left out: it has no score for S24." in ranked.summary
    assert "Exact sign test over 4 folds: p = 0.125." in ranked.summary


def test_a_fold_without_experts_is_named_and_left_out_for_all(tmp_path):
    for method, value in (("a", 0.4), ("b", 0.5)):
        make_run(tmp_path, method, scores={"experts": [value, value, NAN, value], "all": 0.1})
    table = table_of(tmp_path)
    assert [cell.plain for cell in column(table, "f1")] == ["0.400 ± 0.000", "0.500 ± 0.000*"]
    assert "Left out as undefined: scores in F24" in table.grid().caption
    assert "no row has a score there: F24" in fold_ranks(table, "f1", 0.05).summary
    assert "Left out" not in table_of(tmp_path, "all").grid().caption


def tuned(folder, q, scores, validation, **fields):
    make_run(folder, "halide", settings={"Q": q}, scores=scores, validation=validation, **fields)


def chosen(folder, metric="f1"):
    return select(load_results([folder]).comparisons[0], metric, "experts")


@pytest.mark.parametrize("test_scores", [(0.1, 0.9), (0.9, 0.1)])
def test_each_fold_is_chosen_on_its_own_validation_whatever_the_test_says(tmp_path, test_scores):
    small, large = test_scores
    tuned(tmp_path, 4, small, [0.51, 0.0, 0.51, 0.51])
    tuned(tmp_path, 8, large, [0.50, 1.0, 0.50, 0.50])
    make_run(tmp_path, "bc", scores=0.3)
    selection = chosen(tmp_path)
    assert [choice.settings for choice in selection.choices] == ["Q=4", "Q=8", "Q=4", "Q=4"]
    assert selection.choice_frame()["test_score"].tolist() == [small, large, small, small]
    assert selection.table.frame()["name"].tolist() == ["bc", "halide (Q=chosen)"]
    assert selection.table.means[:, 0] == pytest.approx([0.3, (3 * small + large) / 4])
    lowest = chosen(tmp_path, "log_loss").choices
    assert [choice.settings for choice in lowest] == ["Q=8", "Q=4", "Q=8", "Q=8"]


def test_a_seed_is_averaged_never_chosen(tmp_path):
    tuned(tmp_path, 4, 0.1, 1.0, seed=0)
    tuned(tmp_path, 4, 0.1, 0.0, seed=1)
    tuned(tmp_path, 8, 0.2, 0.6, seed=0)
    tuned(tmp_path, 8, 0.4, 0.6, seed=1)
    assert chosen(tmp_path).table.means == pytest.approx(0.3)


def test_validation_without_experts_falls_back_and_without_scores_leaves_a_gap(tmp_path):
    tuned(tmp_path, 4, 0.1, {"experts": [NAN, NAN, 0.9, 0.9], "all": [NAN, 0.1, 0.1, 0.1]})
    tuned(tmp_path, 8, 0.2, {"experts": [NAN, NAN, 0.1, 0.1], "all": [NAN, 0.9, 0.9, 0.9]})
    tuned(tmp_path, 6, None, None, status="failed")
    choices = [(c.settings, c.students, c.n_candidates) for c in chosen(tmp_path).choices]
    assert choices == [("", "experts", 0), ("Q=8", "all", 2), *[("Q=4", "experts", 2)] * 2]


def test_nothing_is_chosen_without_validation_or_between_versions_of_the_code(tmp_path):
    tuned(tmp_path / "a", 4, 0.1, None)
    tuned(tmp_path / "a", 8, 0.2, None)
    tuned(tmp_path / "b", 4, 0.1, 0.1)
    tuned(tmp_path / "b", 4, 0.2, 0.2, code="d" * 64)
    assert chosen(tmp_path / "a") is chosen(tmp_path / "b") is None


def test_a_sweep_is_plotted_against_each_key(tmp_path):
    grid = {"method": ["bc", "halide"], "method.Q": [4, 10, 6], "seed": [0, 1]}
    for seed in (0, 1):
        make_run(tmp_path, "bc", seed=seed, scores=0.25, grid=grid)
        for q in grid["method.Q"]:
            tuned(tmp_path, q, q + seed, -q, seed=seed, grid=grid)
    table = table_of(tmp_path)
    assert swept_keys(table.comparison) == ["method.Q", "method", "seed"]
    lines = sweep_lines(table.comparison, "method.Q", "all")
    validation, test = ([p[1:3] for p in points_of(lines, source, "auc")] for source in (0, 1))
    assert test == [(None, 0.25), ("4", 4.5), ("6", 6.5), ("10", 10.5)]
    assert validation == [("4", -4), ("6", -6), ("10", -10)]
    by_seed = points_of(sweep_lines(table.comparison, "seed", "all"), 1, "f1")
    assert [point.mean for point in by_seed if point.line == 2] == [6, 7]


def test_a_sweeps_bars_end_one_standard_deviation_from_the_mean_on_its_scale(tmp_path):
    folds = {4: [0.2, 0.4, 0.5, 0.7], 10: [0.5, 0.6, 0.5, 0.6]}
    for q, scores in folds.items():
        tuned(tmp_path, q, scores, None)
    plot = sweep_plot(table_of(tmp_path), "method.Q", ["f1"])
    ticks = [(label.y - 3, float(label.text)) for label in plot.labels if label.text[:2] == "0."]
    scale = np.polyfit(*zip(*ticks, strict=True), 1)
    bars = [stroke.points for stroke in plot.strokes if stroke.width == 0.8]
    for (q, scores), ends in zip(folds.items(), bars, strict=True):
        mean, spread = statistics.mean(scores), statistics.stdev(scores)
        expected = pytest.approx([mean - spread, mean + spread])
        assert np.polyval(scale, [y for _, y in ends]) == expected
        assert [label.text for label in plot.labels if label.x == ends[0][0]] == [str(q)]


def test_many_other_settings_share_one_line(tmp_path):
    for q in (4, 6):
        for alpha in range(9):
            make_run(tmp_path, "halide", settings={"Q": q, "alpha": alpha}, scores=q + alpha)
    points = points_of(sweep_lines(table_of(tmp_path).comparison, "method.Q", "all"), 1, "f1")
    found = [(point.line, point.mean, point.settings.tolist()) for point in points]
    assert found == [(0, 8, list(range(4, 13))), (0, 10, list(range(6, 15)))]


@pytest.mark.parametrize(
    "name", ["m{}", "halide (Q={}, omega=1, O=2, K=10, alpha=0.5)", "W" * 90 + "{}"]
)
def test_a_diagram_is_legible_and_whole_in_one_column(tmp_path, name):
    for number, scores in enumerate(np.random.default_rng(0).random((12, 4))):
        make_run(tmp_path, name.format(number), scores=scores + number / 4)
    sketch = difference_diagram(fold_ranks(table_of(tmp_path), "f1", 0.05))
    assert min(label.size for label in sketch.labels) * 3.3 * 72 / sketch.width >= 7
    boxes = [(e.left, e.left + width_of(e.text, e.size), e.y - e.size, e.y) for e in sketch.labels]
    assert all(box[0] >= 0 and box[1] <= sketch.width and box[3] < sketch.height for box in boxes)
    for a, b in combinations(boxes, 2):
        assert a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2]


def test_notes_explain_the_groups_the_weighting_and_every_built_in_method(tmp_path):
    for row in EXPERIMENT.rows:
        make_run(tmp_path, row.method, row.data, scores=0.5, experiment=EXPERIMENT)
    grid = table_of(tmp_path).grid()
    for text in (to_latex(grid, "a").partition(r"\end{tabular}")[2], to_markdown(grid)):
        assert "Groups, from the top: plain; weighted; mixed." in text
        assert "BC: behaviour cloning;" in text and "Weighted: in training" in text
    assert set(METHODS) == set(preset_names("method"))


def test_only_a_wide_table_spans_both_columns_of_a_paper(tmp_path):
    make_run(tmp_path, scores=[0.5, 0.6, 0.7, 0.8])
    table = table_of(tmp_path)
    assert re.findall(r"\{table\*?\}", to_latex(table.grid(), "wide")) == ["{table*}"] * 2
    assert re.findall(r"\{table\*?\}", to_latex(table.grid(["f1"]), "narrow")) == ["{table}"] * 2
