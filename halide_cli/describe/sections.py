"""What the page says of success, of kinds and of groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from halide_cli.data.findings import counted
from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.describe import figures
from halide_cli.describe.associations import FAMILY_ALPHA, FEWEST_GRADED, PERMUTATIONS
from halide_cli.describe.behaviours import NEAR_DUPLICATE, representatives
from halide_cli.describe.description import Description, verdict
from halide_cli.describe.kinds import FEWEST_STUDENTS, SPLITS
from halide_cli.describe.network import MOST_ACTIONS
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Aside, Block, Heading, Links, Picture, Text
from halide_cli.pages.forest import ForestRow, forest_plot
from halide_cli.pages.grid import GAP, Cell, Grid, number
from halide_cli.pages.text import listed, sentences
from halide_cli.stats.agreement import LEAST_OVERLAP
from halide_cli.stats.intervals import Estimate
from halide_cli.trajectories import Array

_MOST_ROWS, _FEWEST_ROWS = 12, 6
_MOST_NETWORKS = 6
_FEW_CLUSTERS = 10
_ENDED = "White is for students who have finished."


def picture(bundle: Bundle, stem: str, figure: Figure, title: str, caption: str) -> Picture:
    return replace(bundle.add_figure(stem, figure, title), caption=f"{title}. {caption}")


def _table(bundle: Bundle, stem: str, grid: Grid) -> Grid:
    bundle.latex[stem] = [grid]
    return replace(grid, files=[f"{stem}.tex"])


def _correlation(found: Estimate) -> Cell:
    if np.isnan(found.value):
        return Cell(GAP)
    return Cell(f"{found.value:.2f}", aside=f"[{found.low:.2f}, {found.high:.2f}]")


def _mean(mean: Estimate) -> Cell:
    value, low, high = (GAP if np.isnan(each) else figures.rounded(each) for each in mean)
    return Cell(value, aside="" if low == GAP else f"[{low}, {high}]")


def _adjusted(description: Description) -> str:
    given = description.outcome.adjusted_for if description.outcome else []
    return f", adjusted for {listed(given)}" * bool(given)


def _clear(description: Description) -> list[int]:
    return [place for place in description.distinct if description.correlations[place].sign]


def success_summary(description: Description) -> list[str]:
    """The strongest association, and the strongest that goes the other way."""
    if (outcome := description.outcome) is None:
        return [
            f"Nothing is said of success: that needs {FEWEST_GRADED} students with grades, which "
            "must differ."
        ]
    strongest = {description.correlations[p].sign: p for p in _clear(description)[::-1]}
    said: list[str] = []
    for place in (p for p in _clear(description) if p in strongest.values()):
        found = description.correlations[place]
        said.append(
            f"More {description.behaviours.labels[place]} goes with a {verdict(found)} "
            f"{outcome.name}: r = {found.value:.2f} ({found.low:.2f} to {found.high:.2f})"
            f"{_adjusted(description) * (not said)}."
        )
    tested = counted(len(description.ranking), "behaviour")
    if (clusters := int(description.actions.units.max()) + 1) < _FEW_CLUSTERS:
        tested += f", in only {counted(clusters, 'cluster')},"
    return said or [
        f"None of {tested} goes clearly with the {outcome.name}{_adjusted(description)}."
    ]


def success(description: Description, bundle: Bundle) -> Iterator[Block]:
    if (outcome := description.outcome) is None or not len(description.ranking):
        return
    labels, found, clear = (
        description.behaviours.labels,
        description.correlations,
        _clear(description),
    )
    strongest = description.distinct[: int(np.clip(len(clear), _FEWEST_ROWS, _MOST_ROWS))]
    shown = sorted(strongest, key=lambda place: -found[place].value)
    n_clear = sum(abs(each.sign) for each in found)
    yield Heading("What goes with success")
    yield Text(
        sentences(
            f"Of {counted(len(description.ranking), 'behaviour')}, {n_clear or 'none'} "
            f"{'go' if n_clear > 1 else 'goes'} clearly with the {outcome.name}"
            f"{_adjusted(description)}.",
            n_clear > len(clear) and f"Without near-duplicates, that leaves {len(clear)}.",
            "A behaviour is an action, or two or three in a row. A student's amount of it is its "
            "share of their sequence. These are associations: whatever leads a student to an "
            "action may also decide how well they do.",
        )
    )
    rows = [
        ForestRow(labels[p], found[p].value, found[p].low, found[p].high, verdict(found[p]))
        for p in shown
    ]
    title = f"The strongest correlations of a behaviour with the {outcome.name}"
    plot = forest_plot(rows, f"Correlation with the {outcome.name}")
    units = (
        "They go by cluster."
        if description.dataset.log.groups is not None
        else "They take students as independent: if those of a class or school are alike, name it "
        "in dataset.columns.cluster."
    )
    caption = (
        f"{title}{_adjusted(description)}. The intervals allow for the number of comparisons, so "
        f"that the chance of any false claim on this page is 5% at most. {units}"
    )
    yield replace(bundle.add_sketch("behaviours", plot, title), caption=caption)
    cells, duplicates = [], []
    for place in shown:
        twins = [labels[p] for p in description.ranking if description.stand_ins[p] == place != p]
        more = f" and {len(twins) - 4} more" * (len(twins) > 4)
        duplicates += [f"{labels[place]} stands for {'; '.join(twins[:4])}{more}"] * bool(twins)
        amount = np.nanmean(description.behaviours.amounts[:, place])
        cells.append(
            [
                Cell(labels[place]),
                _correlation(found[place]),
                Cell(verdict(found[place])),
                Cell(f"{amount:.1%}"),
            ]
        )
    header = ["Behaviour", "Correlation", "Verdict", "Mean amount"]
    caption = f"{title}{_adjusted(description)}, with simultaneous intervals."
    yield _table(bundle, "behaviours", Grid(caption, header, [cells]))
    if duplicates:
        rule = f"Behaviours whose amounts correlate by {NEAR_DUPLICATE} or more are shown once."
        yield Aside("Near-duplicates", [Text(rule, items=duplicates)])
    yield Links("Every behaviour:", ["behaviours.csv"])


def kinds_summary(description: Description) -> str:
    kinds, names, outcome = description.kinds, description.kind_names, description.outcome
    if kinds.count == 1:
        if not kinds.trials:
            return f"To look for kinds of student takes {FEWEST_STUDENTS}, in two clusters or more."
        return "No kinds of student were found: no split holds up on both halves of the students."
    said = f"{kinds.count} kinds of student recur in both halves of the students."
    means = np.array([mean.value for mean in description.means(kinds.labels)])
    if outcome is None:
        return said
    if not any(each.sign for each in description.kind_correlations):
        return f"{said} They do not differ clearly in their {outcome.name}{_adjusted(description)}."
    low, high = (
        f"{figures.rounded(means[kind])} ({names[kind][0].lower()}{names[kind][1:]})"
        for kind in (np.nanargmin(means), np.nanargmax(means))
    )
    return f"{said} Their mean {outcome.name} runs from {low} to {high}."


def _profiles(
    description: Description, bundle: Bundle, noun: str, labels: Array, names: Sequence[str]
) -> Iterator[Block]:
    """The figure and the table of kinds, or of groups."""
    actions, outcome = description.actions, description.outcome
    means, sizes = description.means(labels), np.bincount(labels[labels >= 0])
    shares = [f"({size / len(labels):.0%})" for size in sizes]
    titles = [f"{name} {share}" for name, share in zip(names, shares, strict=True)]
    name = outcome.name if outcome else ""
    raw = sentences(
        bool(outcome) and "The means' 95% intervals hold all at once.",
        bool(_adjusted(description)) and "The means are not adjusted.",
    )
    figure = figures.profile_figure(actions.commonest(MOST_ACTIONS), labels, titles, means, name)
    title = f"What each {noun} does at each step" + f", and its mean {name}" * bool(name)
    ends = bool(np.ptp(actions.lengths))
    yield picture(bundle, f"{noun}s", figure, title, sentences(_ENDED * ends, raw))
    medians = [np.median(actions.lengths[labels == label]) for label in range(len(names))]
    columns = {noun.capitalize(): list(map(Cell, names))}
    if outcome:
        columns[f"Mean {name}"] = list(map(_mean, means))
    if outcome and noun == "kind":
        columns["Against the rest"] = [Cell(verdict(r)) for r in description.kind_correlations]
        raw += f" The verdict allows for all comparisons on this page{_adjusted(description)}."
    columns["Students"] = [Cell(f"{n:,}", aside=s) for n, s in zip(sizes, shares, strict=True)]
    columns["Median actions"] = [Cell(f"{median:,.0f}") for median in medians]
    rows = list(zip(*columns.values(), strict=True))
    yield _table(bundle, f"{noun}s", Grid(f"The {noun}s. {raw}", list(columns), [rows]))
    networks, drawn = [], actions.commonest(MOST_ACTIONS)
    for label in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_NETWORKS]):
        if drawn.transitions(labels == label).nnz:
            figure = figures.network_figure(drawn, labels == label, names[label])
            title = f"The network of the {noun} “{names[label]}”"
            networks.append(picture(bundle, f"network-{noun}-{label + 1}", figure, title, ""))
    if networks:
        yield Aside(
            f"The network of each {'large ' * (len(names) > _MOST_NETWORKS)}{noun}", networks
        )


def kinds(description: Description, bundle: Bundle) -> Iterator[Block]:
    found = description.kinds
    if not description.behaviours.patterns:
        return
    yield Heading("Kinds of student")
    yield Text(
        sentences(
            kinds_summary(description),
            found.count > 1
            and "They were found without the grades, and each is named by what sets it apart. "
            "Kinds may be slices of a continuum, with no gaps between them.",
        )
    )
    if found.count > 1:
        yield from _profiles(description, bundle, "kind", found.labels, description.kind_names)
    yield Links("As a table:", ["types.csv"])
    rows = [
        [
            Cell(str(trial.count)),
            Cell(f"{trial.overlap:.2f}"),
            Cell(number(trial.gain.value), aside=f"[{trial.gain.low:.3f}, {trial.gain.high:.3f}]"),
            Cell("yes" if trial.holds else "no"),
        ]
        for trial in found.trials
    ]
    caption = (
        f"A mixture of Markov chains, fitted to each half of {SPLITS} random splits. The overlap "
        "is Jaccard's index between the halves, for the kind that recurs worst, and must reach "
        f"{LEAST_OVERLAP}. The gain is in log loss on the other half, over the best single chain "
        "or the last number that held, and its 95% interval must be above 0."
    )
    if rows:
        grid = Grid(caption, ["Kinds", "Overlap", "Gain", "Holds"], [rows])
        yield Aside("How the number of kinds was chosen", [grid])


def _differing(description: Description) -> tuple[Array, list[str]]:
    """The columns in which groups differ most clearly, without near-duplicates, and all labels."""
    assert description.comparison
    behaviours, comparison = description.behaviours, description.comparison
    amounts = description.compared
    labels = behaviours.labels[: behaviours.n_short]
    labels += [f"the kind “{name}”" for name in description.kind_names]
    order = np.argsort(-comparison.statistics.round(3), kind="stable")
    return order[representatives(amounts, order)[order] == order], labels


def groups_summary(description: Description) -> str:
    if not (groups := description.groups) or not (comparison := description.comparison):
        return ""
    who = f"The {len(groups.names)} groups by {groups.column}"
    if not comparison.enough:
        return f"{who} have too few clusters or students for a test of their difference."
    test = f"permutation test, p = {comparison.p_value:.3f}"
    if not comparison.differs.any():
        return (
            f"{who} do not differ clearly in what they do ({test}; a claim needs {FAMILY_ALPHA})."
        )
    order, labels = _differing(description)
    means = description.group_table.loc[order[0]].set_index("group")["mean"]
    return (
        f"{who} differ in what they do ({test}), most clearly in {labels[order[0]]}: "
        f"{means.max():.1%} in {means.idxmax()}, and {means.min():.1%} in {means.idxmin()}."
    )


def groups(description: Description, bundle: Bundle) -> Iterator[Block]:
    if not (found := description.groups) or not (comparison := description.comparison):
        return
    yield Heading(f"Groups by {found.column}")
    moved = "students"
    if description.dataset.log.groups is not None:
        moved = "clusters whole, or their students within them where a cluster has several groups"
    yield Text(
        sentences(
            groups_summary(description),
            f"The test shuffles {moved}, {PERMUTATIONS:,} times, and takes the largest difference "
            "in any share, transition or kind. It is not adjusted for the grades.",
            bool((found.labels < 0).any())
            and f"Groups of fewer than {SMALLEST_GROUP} students are left out.",
        )
    )
    (order, labels), table = _differing(description), description.group_table
    rows = [
        [
            Cell(labels[place]),
            *(Cell(number(mean, ".1%")) for mean in table.loc[place, "mean"]),
            Cell(f"{comparison.p_values[place]:.3f}"),
            Cell("differs" if comparison.differs[place] else "unclear"),
        ]
        for place in order[
            : int(np.clip(comparison.differs[order].sum(), _FEWEST_ROWS, _MOST_ROWS))
        ]
    ]
    caption = "Mean amounts where the groups differ most. Each p allows for all comparisons."
    header = ["Behaviour", *found.names, "p", "Verdict"]
    yield _table(bundle, "comparison", Grid(caption, header, [rows]))
    yield Links("Every share, transition and kind:", ["comparison.csv"])
    yield from _profiles(description, bundle, "group", found.labels, found.names)
    labels, within = description.behaviours.labels, description.within_groups
    rows = [
        [Cell(labels[place]), *(_correlation(own[place]) for own in within)]
        for place in _clear(description)[:_FEWEST_ROWS]
    ]
    if rows:
        caption = (
            f"What goes with success, within each group{_adjusted(description)}. Each has a 95% "
            "interval of its own, and no verdict."
        )
        yield _table(bundle, "within_groups", Grid(caption, header[:-2], [rows]))
