"""Run everything behind docs/results.md, and rewrite its tables.

python scripts/make_results.py --oulad FOLDER [--hanabi FOLDER] [--pisa FOLDER]

Each FOLDER holds decisions.csv and students.csv (see docs/datasets.md). Finished runs are kept in
--output, so a second call only does what is missing. The page's sentences are not rewritten:
read them against the new tables.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from halide_cli.evaluation.metrics import METRICS as ALL_METRICS
from halide_cli.files import atomic
from halide_cli.report.differences import bootstrap, wins_and_losses
from halide_cli.report.predictions import read_predictions
from halide_cli.report.results import Comparison, load_results
from halide_cli.report.rows import Row, data_name
from halide_cli.report.settings import report_settings
from halide_cli.report.table import ScoreTable

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results.md"
TITLES = {"simulated": "simulated", "oulad": "OULAD", "hanabi": "Hanabi", "pisa": "PISA"}
SETTINGS = {
    "simulated": "seed=0,1,2",
    "oulad": "seed=0,1,2 dataset.time_of=offer",
    "hanabi": "seed=0",  # it has the most rows, on which seeds differ least
    "pisa": "seed=0 folds=students n_folds=3 dataset.ties=file_order",
}
METRICS = {"f1": "F1", "auc": "AUC", "log_loss": "log loss"}
PLUS = "-m method=halide_plus"
SWEEPS = {
    "halide_table1": "experiment=halide_table1",
    "themes_table1": "experiment=themes_table1",
    "references": "experiment=references",
    "no_hierarchy": f"{PLUS} method.Q=1 method.O=1",
    "hierarchy": f"{PLUS} method.O=3",
    "ranked": f"{PLUS} method.alpha=1",
    "no_doubt": f"{PLUS} method.doubt=0",
}
ABLATIONS = {
    "no_hierarchy": "no hierarchy (`Q=1 O=1`)",
    "hierarchy": "hierarchy always on (`O=3`)",
    "ranked": "ranking always on (`alpha=1`)",
    "no_doubt": "no fallbacks (`doubt=0`)",
}
SCORED = {"references": "all", "halide_table1": "experts", "themes_table1": "experts"}
HINDSIGHT = {
    "EDM_W": ("edm_w", "causal"),
    "HALIDE, causal": ("halide", "causal"),
    "HALIDE, retrospective (fit, not prediction)": ("halide", "retrospective"),
}
# What each claim of the papers compares: a row as (method, data), less another.
CLAIMS = {
    "hierarchy: THEMES less EDM, both E": (("themes", "e"), ("edm", "e")),
    "hierarchy: HALIDE less EDM_W, both E+I": (("halide", "e_plus_i"), ("edm_w", "e_plus_i")),
    "ranking: HALIDE less HALIDE1": (("halide", "e_plus_i"), ("themes", "e_plus_i")),
    "imperfect, ranked: HALIDE less HALIDE0": (("halide", "e_plus_i"), ("halide", "e")),
    "imperfect, unranked: HALIDE1 less THEMES": (("themes", "e_plus_i"), ("themes", "e")),
}


def is_run(sweep: str, title: str) -> bool:
    """PISA has one cohort, so the papers' temporal tables leave it out."""
    return (
        sweep == "references"
        or title == "simulated"
        or (title != "PISA" and sweep != "themes_table1")
    )


def run(output: Path, tables: dict[str, Path | None]) -> None:
    for dataset, folder in tables.items():
        source = []
        if folder:
            source = ["dataset=table", f"dataset.name={TITLES[dataset]}"]
            source += [f"dataset.{part}={folder / part}.csv" for part in ("decisions", "students")]
        for name, words in SWEEPS.items():
            if is_run(name, TITLES[dataset]):
                # With one cache, most ablations reuse the default's shared policy.
                home = output / dataset
                where = [f"hydra.sweep.dir={home / name}", f"cache={home / '.cache'}"]
                command = ["halide_cli", "run", *words.split(), *SETTINGS[dataset].split()]
                command += [*source, *where]
                subprocess.run([sys.executable, "-m", *command], check=True)


@cache
def comparison(*folders: Path) -> Comparison:
    results = load_results(folders)
    if results.gaps or len(results.comparisons) != 1:
        raise SystemExit(f"{folders[0]} is not one finished table. {' '.join(results.gaps)}")
    return results.comparisons[0]


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def differences(
    table: Comparison, students: str, pairs: dict[str, tuple[Row, Row]], metrics: Sequence[str]
) -> Iterator[list[str]]:
    """The difference, its interval and the folds won:lost. Bold where the interval excludes 0."""
    compared = tuple(dict.fromkeys(row for pair in pairs.values() for row in pair))
    resampled = bootstrap(
        replace(table, rows=compared), metrics, report_settings(students=students)
    )
    for name, pair in pairs.items():
        cells = [name]
        for metric in metrics:
            found = resampled.difference(*pair, metric)
            estimate = (
                f"**{found.estimate:+z.3f}**" if found.excludes_zero else f"{found.estimate:+z.3f}"
            )
            won, lost = wins_and_losses(*pair, metric, students)
            cells.append(f"{estimate} [{found.low:+z.3f}, {found.high:+z.3f}] {won}:{lost}")
        yield cells


def scores(folder: Path, students: str) -> Iterator[list[str]]:
    """Each row's means, with the best in bold."""
    table = ScoreTable(comparison(folder), students)
    columns = [ALL_METRICS.index(metric) for metric in METRICS]
    for row, means, best in zip(table.comparison.rows, table.means, table.best, strict=True):
        cells = [f"**{means[i]:.3f}**" if best[i] else f"{means[i]:.3f}" for i in columns]
        yield [data_name(row.data), row.label, *cells]


def claims(folder: Path) -> Iterator[list[str]]:
    table = comparison(folder / "halide_table1")
    pairs = {name: (table.row(*a), table.row(*b)) for name, (a, b) in CLAIMS.items()}
    return differences(table, "experts", pairs, list(METRICS))


def hindsight(folder: Path) -> Iterator[str]:
    table = comparison(folder / "halide_table1")
    for method, protocol in HINDSIGHT.values():
        index = table.rows.index(table.row(method, "e_plus_i"))
        yield f"{ScoreTable(table, 'experts', protocol).frame()['auc_mean'][index]:.3f}"


def plus(folder: Path) -> Iterator[list[str]]:
    table = comparison(folder / "references")
    rivals = ("Markov", "Logistic", "LightGBM", "GRU", "HALIDE")
    pairs = {rival: (table.row("HALIDE+"), table.row(rival)) for rival in rivals}
    return differences(table, "all", pairs, ["auc", "log_loss"])


def peers(folder: Path) -> Iterator[list[str]]:
    """Log losses, with that of the mean of two peers' probabilities, which is no method."""
    table, taken = comparison(folder / "references"), {}
    for name in ("HALIDE+", "LightGBM", "GRU"):
        runs = [read_predictions(run) for run in table.row(name).finished]
        taken[name] = np.array([np.choose(run.actions, run.probabilities.T) for run in runs])
    taken["the mean of those two"] = (taken["LightGBM"] + taken["GRU"]) / 2
    folds = runs[0].decisions["fold"].to_numpy()
    for name, own in taken.items():  # [seed, row]
        loss = np.mean([-np.log(own[:, folds == fold]).mean() for fold in set(folds)])
        yield [name, f"{loss:.4f}"]


def ablation(folder: Path) -> Iterator[list[str]]:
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
        for variant, cell in differences(table, students, pairs, ["log_loss"]):
            yield [variant, students, cell]


def side_by_side(
    labels: Sequence[str], columns: Sequence[str], tables: dict[str, Iterable[list[str]]]
) -> str:
    """One table from each data set's. Their lines start with the same `labels`."""
    header = list(labels)
    for title in tables:
        header += [f"{title}: {columns[0]}", *columns[1:]] if len(columns) > 1 else [title]
    lines = (
        [*first, *(cell for other in others for cell in other[len(labels) :])]
        for first, *others in zip(*tables.values(), strict=True)
    )
    return markdown(header, lines)


def blocks(folders: dict[str, Path]) -> Iterator[tuple[str, str]]:
    """The page's tables by name, from each data set's folder of sweeps by title."""
    names = list(METRICS.values())
    for sweep, students in SCORED.items():
        tables = {
            title: scores(folder / sweep, students)
            for title, folder in folders.items()
            if is_run(sweep, title)
        }
        yield sweep, side_by_side(["data", "method"], names, tables)
    tables = {title: plus(folder) for title, folder in folders.items()}
    yield "plus", side_by_side(["HALIDE+ less"], ["AUC", "log loss"], tables)
    tables = {title: peers(folder) for title, folder in folders.items()}
    yield "peers", side_by_side(["log loss"], ["log loss"], tables)
    folders = {title: folders[title] for title in folders if is_run("halide_table1", title)}
    lines = ([title, *line] for title, folder in folders.items() for line in claims(folder))
    yield "claims", markdown(["data", "comparison", *names], lines)
    lines = ([title, *hindsight(folder)] for title, folder in folders.items())
    yield "hindsight", markdown(["data", *HINDSIGHT], lines)
    tables = {title: ablation(folder) for title, folder in folders.items()}
    yield "ablation", side_by_side(["variant", "scored on"], ["log loss"], tables)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--oulad", type=Path, required=True)
    parser.add_argument("--hanabi", type=Path, help="add this data set to the tables")
    parser.add_argument("--pisa", type=Path, help="add this data set to the references' tables")
    parser.add_argument("--output", type=Path, default=ROOT / "outputs" / "results")
    parser.add_argument("--tables-only", action="store_true", help="use the runs as they are")
    arguments = parser.parse_args()
    tables = {"simulated": None, "oulad": arguments.oulad}
    tables |= {name: folder for name in ("hanabi", "pisa") if (folder := getattr(arguments, name))}
    if not arguments.tables_only:
        run(arguments.output, tables)
    page = PAGE.read_text(encoding="utf-8")
    for name, table in blocks({TITLES[name]: arguments.output / name for name in tables}):
        before, begin, _, end, after = re.split(
            rf"(?s)(<!-- {name} -->\n)(.*?)(<!-- end -->)", page
        )
        page = f"{before}{begin}\n{table.strip()}\n\n{end}{after}"
    with atomic(PAGE, replace=True) as scratch:
        scratch.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
