"""The figures of docs/describe.md: false claims, kinds that are found, and time.

python -m scripts.measure_descriptions [--pisa FOLDER] [--pages 100] [--first-seed 2000] [PART ...]
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from halide_cli.commands.hydra.app import dataset_node
from halide_cli.data.log import Dataset
from halide_cli.describe.description import Description, describe, read
from halide_cli.describe.page import write_page
from scripts.simulators import sequences as simulated
from scripts.simulators.sequences import as_dataset, draw_log, uneven_lengths


def in_folder(folder: Path, *settings: str) -> Dataset:
    files = [f"dataset.{name}={folder / name}.csv" for name in ("decisions", "students")]
    return read(dataset_node([*files, *settings]))


def claims(found: Description) -> dict[str, bool]:
    each = {
        "behaviours": any(r.sign for r in found.correlations),
        "kinds' outcomes": any(r.sign for r in found.kind_correlations),
        "groups": bool(found.comparison and found.comparison.differs.any()),
    }
    return {"anything": any(each.values())} | each


def count_claims(title: str, pages: Iterable[dict[str, bool]]) -> None:
    table = pd.DataFrame(pages)
    print(f"{title}: of {len(table)} pages, claims on {table.sum().to_dict()}", flush=True)


def pisa(folder: Path, seeds: range) -> None:
    """Each page has its own seed, so the same pages show how far the kinds depend on that."""
    dataset = in_folder(folder)
    assert dataset.labels is not None
    found, scores = describe(dataset), dataset.grades["quality"]
    print(found.tables["behaviours.csv"].head(3), found.tables["types.csv"], sep="\n")
    pages, kinds = [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        grades = pd.DataFrame({"quality": rng.permutation(scores)})
        labels = pd.DataFrame({"country": rng.permutation(dataset.labels["country"].to_numpy())})
        found = describe(replace(dataset, grades=grades, labels=labels), "country", seed)
        pages.append(claims(found))
        kinds.append((found.kinds.count, np.ptp(scores.groupby(found.kinds.labels).mean())))
    count_claims("PISA, with scores and countries shuffled", pages)
    table = pd.DataFrame(kinds, columns=["kinds", "points apart"])
    print(table.groupby("kinds")["points apart"].agg(["size", "min", "max"]).round())


def classes(rng: np.random.Generator) -> Dataset:
    """Twelve unequal classes, each with its own habits, level and group."""
    of = np.repeat(np.arange(12), rng.integers(5, 40, 12))
    habits = rng.dirichlet(np.full(4, 4), 12)[of]
    log = draw_log(lambda *_: habits, uneven_lengths(len(of), rng), rng)
    scores = rng.normal(size=12)[of] + rng.normal(size=len(of))
    return as_dataset(log, {"quality": scores, "class": of, "group": of % 2}, "class")


def confounded(rng: np.random.Generator) -> Dataset:
    """The pretest, along a curve, drives both the actions and the posttest."""
    pretest = rng.random(300)
    habits = np.column_stack([0.2 + 2 * pretest**2, np.ones((300, 2))])
    log = draw_log(lambda *_: habits, uneven_lengths(300, rng), rng)
    posttest = 25 + 50 * pretest**2 + rng.uniform(-20, 20, 300)
    tests = {"pretest": 100 * pretest, "posttest": posttest}
    return as_dataset(log, tests | {"group": rng.integers(3, size=300)})


def lopsided(rng: np.random.Generator) -> Dataset:
    """Rare actions, one student in ten fails, and a small group has shorter sequences."""
    group = rng.random(150) < 0.15
    lengths = -(-uneven_lengths(150, rng) // np.where(group, 3, 1))
    log = draw_log(lambda *_: 1 / np.arange(1, 26) ** 2, lengths, rng)
    return as_dataset(log, {"quality": (rng.random(150) > 0.1) * 1, "group": group * 1})


def hasty(rng: np.random.Generator) -> Dataset:
    """All choose alike, but those who stop early score less."""
    lengths = uneven_lengths(300, rng)
    log = draw_log(lambda *_: 1 / np.arange(1, 7) ** 1.5, lengths, rng)
    scores = np.log(np.minimum(lengths, 15)) + rng.normal(0, 0.7, 300)
    return as_dataset(log, {"quality": scores, "group": rng.integers(2, size=300)})


def false_claims(seeds: range) -> None:
    for make in (classes, confounded, lopsided, hasty):
        pages = (claims(describe(make(np.random.default_rng(s)), "group", s)) for s in seeds)
        count_claims(f"Simulated, {make.__name__}", pages)


def habitual(rng: np.random.Generator, shortest: int = 1) -> Dataset:
    """A habit of following a1 with a0 explains a quarter of the score's variance."""
    habit = rng.normal(size=300)
    odds = np.ones((300, 4, 4))
    odds[:, 1, 0] = np.exp(1.5 * habit)
    lengths = np.maximum(uneven_lengths(300, rng), shortest)
    log = draw_log(lambda step, last, _: odds[np.arange(300), last], lengths, rng)
    return as_dataset(log, {"quality": habit + rng.normal(0, np.sqrt(3), 300)})


def power(seeds: range) -> None:
    pages = (describe(habitual(np.random.default_rng(seed)), seed=seed) for seed in seeds)
    found = pd.concat(page.tables["behaviours.csv"] for page in pages).query(
        "behaviour == 'after:a1:a0'"
    )
    clear = found["verdict"] == "higher"
    print(
        f"Simulated, a planted transition (median r {found['correlation'].median():.2f}): of "
        f"{len(seeds)} pages, {clear.sum()} claim it, {clear[found.index == 0].sum()} at their top",
        flush=True,
    )


def kinds(seeds: range) -> None:
    def page(
        odds: Callable[..., simulated.Odds], count: int, even: bool, seed: int
    ) -> tuple[int, float]:
        rng = np.random.default_rng(seed)
        truth = rng.integers(count, size=(students := int(rng.choice([100, 300, 1000]))))
        lengths = np.full(students, 20) if even else uneven_lengths(students, rng)
        log = draw_log(odds(truth, rng) if count > 1 else odds(rng), lengths, rng)
        found = describe(as_dataset(log, {"quality": np.ones(students)}), seed=seed).kinds
        return found.count, adjusted_rand_score(truth, found.labels)

    cases = [(simulated.independent, 1, True), (simulated.independent, 1, False)]
    cases += [(odds, 1, False) for odds in (simulated.second_order, simulated.drifting)]
    for odds, count, even in [*cases, (simulated.planted, 3, True), (simulated.planted, 3, False)]:
        counts, scores = zip(*(page(odds, count, even, seed) for seed in seeds), strict=True)
        print(
            f"Simulated, {odds.__name__}, {'even' if even else 'uneven'} lengths: pages by their "
            f"kinds {dict(sorted(Counter(counts).items()))}, median ARI {np.median(scores):.2f}",
            flush=True,
        )


def growth(seeds: range) -> None:
    """From the files to the finished page, with groups. The first page loads the libraries."""
    for students in (100, 1000, 10_000, 100_000):
        rng = np.random.default_rng(seeds[0])
        truth = rng.integers(3, size=students)
        log = draw_log(simulated.planted(truth, rng), rng.integers(5, 55, students), rng)
        grades = {"quality": truth + rng.normal(size=students), "group": np.arange(students) % 2}
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place)
            log.to_csv(folder / "decisions.csv", index=False)
            sheet = pd.DataFrame({"student": simulated.ids(students)} | grades)
            sheet.to_csv(folder / "students.csv", index=False)
            start = time.process_time()
            write_page(describe(in_folder(folder), "group"), folder / "page")
            print(f"{students:,} students: {time.process_time() - start:.1f} s", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (false_claims, power, kinds, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)} and pisa; by default all")
    parser.add_argument("--pisa", type=Path, help="with decisions.csv and students.csv")
    parser.add_argument("--pages", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=2000)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.pages)
    if arguments.pisa:
        parts["pisa"] = lambda seeds: pisa(arguments.pisa, seeds)
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"cannot measure {', '.join(unknown)}: choose from {', '.join(parts)}")
    for name in arguments.parts or parts:
        parts[name](seeds)


if __name__ == "__main__":
    main()
