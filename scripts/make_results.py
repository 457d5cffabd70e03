"""Run everything behind docs/results.md, and rewrite its tables.

python scripts/make_results.py --oulad FOLDER --hanabi FOLDER

Each FOLDER holds decisions.csv and students.csv (see docs/datasets.md). Finished runs are kept in
--output, so a second call only does what is missing. The page's sentences are not rewritten:
read them against the new tables.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from halide_cli.files import atomic
from halide_cli.report.differences import bootstrap, wins_and_losses
from halide_cli.report.grid import to_markdown
from halide_cli.report.results import Comparison, load_results
from halide_cli.report.rows import Row
from halide_cli.report.settings import report_settings
from halide_cli.report.table import ScoreTable

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results.md"
TITLES = {"simulated": "simulated", "oulad": "OULAD", "hanabi": "Hanabi"}
METRICS = ("f1", "auc", "log_loss")
PLUS = "-m method=halide_plus"
SWEEPS = {
    "halide_table1": "experiment=halide_table1",
    "themes_table1": "experiment=themes_table1",
    "references": "experiment=references",
    "no_hierarchy": f"{PLUS} method.Q=1 method.O=1",
    "unranked": f"{PLUS} method.alpha=0",
    "ranked": f"{PLUS} method.alpha=1",
    "no_doubt": f"{PLUS} method.doubt=0",
}
ABLATIONS = {
    "no_hierarchy": "no hierarchy (`Q=1 O=1`)",
    "unranked": "no ranking (`alpha=0`)",
    "ranked": "ranking always on (`alpha=1`)",
    "no_doubt": "no fallbacks (`doubt=0`)",
}
# What each claim of the papers compares: a row as (method, data), less another.
CLAIMS = {
    "hierarchy: THEMES less EDM, both E": (("themes", "e"), ("edm", "e")),
    "hierarchy: HALIDE less EDM_W, both E+I": (("halide", "e_plus_i"), ("edm_w", "e_plus_i")),
    "ranking: HALIDE less HALIDE1": (("halide", "e_plus_i"), ("themes", "e_plus_i")),
    "imperfect, ranked: HALIDE less HALIDE0": (("halide", "e_plus_i"), ("halide", "e")),
    "imperfect, unranked: HALIDE1 less THEMES": (("themes", "e_plus_i"), ("themes", "e")),
}


def run(output: Path, tables: dict[str, Path]) -> None:
    for dataset in TITLES:
        source = []
        if folder := tables.get(dataset):
            source = ["dataset=table", f"dataset.name={TITLES[dataset]}"]
            source += [f"dataset.{part}={folder / part}.csv" for part in ("decisions", "students")]
        for name, words in SWEEPS.items():
            if name != "themes_table1" or dataset == "simulated":
                slowest = (dataset, name) == ("hanabi", "halide_table1")
                seeds = "seed=0" if slowest else "seed=0,1,2"
                where = f"hydra.sweep.dir={output / dataset / name}"
                command = ["halide_cli", "run", *words.split(), seeds, *source, where]
                subprocess.run([sys.executable, "-m", *command], check=True)


@cache
def comparison(*folders: Path) -> Comparison:
    results = load_results(folders)
    if results.gaps or len(results.comparisons) != 1:
        raise SystemExit(f"{folders[0]} is not one finished table. {' '.join(results.gaps)}")
    return results.comparisons[0]


def markdown(header: Sequence[str], lines: Iterator[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def differences(
    table: Comparison, students: str, pairs: dict[str, tuple[Row, Row]]
) -> Iterator[list[str]]:
    """The difference, its interval and the folds won:lost. Bold where the interval excludes 0."""
    compared = tuple(dict.fromkeys(row for pair in pairs.values() for row in pair))
    resampled = bootstrap(
        replace(table, rows=compared), METRICS, report_settings(students=students)
    )
    for name, pair in pairs.items():
        cells = [name]
        for metric in METRICS:
            found = resampled.difference(*pair, metric)
            estimate = (
                f"**{found.estimate:+z.3f}**" if found.excludes_zero else f"{found.estimate:+z.3f}"
            )
            won, lost = wins_and_losses(*pair, metric, students)
            cells.append(f"{estimate} [{found.low:+z.3f}, {found.high:+z.3f}] {won}:{lost}")
        yield cells


def claims(output: Path) -> Iterator[list[str]]:
    for dataset, title in TITLES.items():
        table = comparison(output / dataset / "halide_table1")
        pairs = {name: (table.row(*a), table.row(*b)) for name, (a, b) in CLAIMS.items()}
        yield from ([title, *cells] for cells in differences(table, "experts", pairs))


def hindsight(output: Path) -> Iterator[list[str]]:
    for dataset, title in TITLES.items():
        table = comparison(output / dataset / "halide_table1")
        cells = [title]
        for method, protocol in [
            ("edm_w", "causal"),
            ("halide", "causal"),
            ("halide", "retrospective"),
        ]:
            index = table.rows.index(table.row(method, "e_plus_i"))
            means = ScoreTable(table, "experts", protocol).frame()
            cells.append(f"{means['auc_mean'][index]:.3f}")
        yield cells


def plus(output: Path) -> Iterator[list[str]]:
    for dataset, title in TITLES.items():
        table = comparison(output / dataset / "references")
        rivals = ("Logistic", "Boosting", "HALIDE")
        pairs = {rival: (table.row("HALIDE+"), table.row(rival)) for rival in rivals}
        yield from ([title, *cells] for cells in differences(table, "all", pairs))


def ablation(output: Path) -> Iterator[list[str]]:
    for dataset, title in TITLES.items():
        folder = output / dataset
        sources = {"default": folder / "references", **{name: folder / name for name in ABLATIONS}}
        table = comparison(*sources.values())
        rows = {
            name: row
            for name, source in sources.items()
            for row in table.rows
            if row.method == "halide_plus" and source in (row.finished[0].folder or ROOT).parents
        }
        for students, names in [("all", list(ABLATIONS)), ("experts", ["ranked"])]:
            pairs = {ABLATIONS[name]: (rows[name], rows["default"]) for name in names}
            for variant, *cells in differences(table, students, pairs):
                yield [title, variant, students, *cells]


def blocks(output: Path) -> Iterator[tuple[str, str]]:
    scores = ["F1", "AUC", "log loss"]
    for dataset in TITLES:
        for name, students in [("halide_table1", "experts"), ("references", "all")]:
            table = ScoreTable(comparison(output / dataset / name), students)
            yield f"{dataset} {name}", to_markdown(table.grid())
    themes = ScoreTable(comparison(output / "simulated" / "themes_table1"))
    yield "simulated themes_table1", to_markdown(themes.grid())
    yield "claims", markdown(["data", "comparison", *scores], claims(output))
    protocols = ["EDM_W", "HALIDE, causal", "HALIDE, retrospective (fit, not prediction)"]
    yield "hindsight", markdown(["data", *protocols], hindsight(output))
    yield "plus", markdown(["data", "HALIDE+ less", *scores], plus(output))
    yield "ablation", markdown(["data", "variant", "scored on", *scores], ablation(output))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--oulad", type=Path, required=True)
    parser.add_argument("--hanabi", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=ROOT / "outputs" / "results")
    parser.add_argument("--tables-only", action="store_true", help="use the runs as they are")
    arguments = parser.parse_args()
    if not arguments.tables_only:
        run(arguments.output, {"oulad": arguments.oulad, "hanabi": arguments.hanabi})
    page = PAGE.read_text(encoding="utf-8")
    for name, table in blocks(arguments.output):
        before, begin, _, end, after = re.split(
            rf"(?s)(<!-- {name} -->\n)(.*?)(<!-- end -->)", page
        )
        page = f"{before}{begin}\n{table.strip()}\n\n{end}{after}"
    with atomic(PAGE, replace=True) as scratch:
        scratch.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
