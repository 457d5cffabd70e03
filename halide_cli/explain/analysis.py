"""What holds up in a log: its strategies and their drivers, whatever the model's own say.

The model lends its features, and nothing else. Its own strategies were fitted
on these very students, so they could not be tried on held-out ones without fitting it again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from halide_cli.explain.chains import Chain, Panel, e_step
from halide_cli.explain.drivers import Influence, find_influences
from halide_cli.explain.evidence import Evidence
from halide_cli.explain.inputs import Design, design
from halide_cli.explain.names import name_strategies
from halide_cli.explain.search import finish
from halide_cli.explain.selection import (
    FEWEST_CLUSTERS,
    FEWEST_STUDENTS,
    Halves,
    Support,
    choose_count,
)
from halide_cli.stats.splits import groups_of, sample_trajectories
from halide_cli.trajectories import Array, Sequences

ONE_POLICY = "one policy"
MOST_ROWS = 15_000
_FEWEST_ROWS = 3_000  # however many features there are
_MOST_VALUES = 3_000_000
_STEPS = (60, 200)  # of each student: the fewest that a large log is cut to, and the most


@dataclass(frozen=True, eq=False)
class Strategy:
    number: int  # from 1, the most used first
    name: str
    share: float  # of decisions
    mix: Array  # [option] of the actions taken
    influences: list[Influence]  # strongest first

    @property
    def drivers(self) -> list[Influence]:
        return [each for each in self.influences if not each.habit]

    @property
    def habits(self) -> list[Influence]:
        return [each for each in self.influences if each.habit]


@dataclass(frozen=True, eq=False)
class Analysis:
    strategies: list[Strategy]  # one, where the log supports one policy
    use: Array  # [row, strategy] the belief given the student's whole trajectory
    options: list[str]
    actions: Array  # [option] each one's number in the model
    students: int  # that were analysed; 0 where the log is too small, or has one action
    decisions: int
    support: Support | None  # None where no strategies were looked for

    @property
    def several(self) -> bool:
        return len(self.strategies) > 1


def analyse(
    evidence: Evidence, rng: np.random.Generator, progress: Callable[[str], None]
) -> Analysis:
    """Strategies are looked for only if the model has some: a flat one claims none."""
    log = evidence.trajectories
    data = design(evidence.model, log, evidence.common)
    use, support = np.ones((log.n_rows, 1)), None
    sample, rows = _sample(Sequences(log.lengths, groups=evidence.units), len(data.inputs), rng)
    n_people = len(np.unique(groups_of(log)[log.owners[rows]]))
    few = n_people < FEWEST_STUDENTS or groups_of(sample).max() + 1 < FEWEST_CLUSTERS
    if few or len(data.options) < 2 or len(data.inputs) < 2:
        return Analysis(_describe(data, use, [[]]), use, data.options, data.actions, 0, 0, None)

    panel_of = partial(Panel.of, sample, data.values[rows], data.habits, data.taken[rows])
    whole = panel_of(np.arange(len(sample.lengths)))
    progress("Fitting one policy to halves of the students")
    halves = Halves(sample, whole, panel_of, rng)
    refits = halves.one_policy
    if evidence.strategies is not None:
        support = choose_count(halves, progress)
        refits = support.chains
    progress("Testing the drivers")
    # From the most typical fit: the likeliest may be the one whose strategies did not recur.
    chain = finish(refits[:1], whole)
    influences = find_influences(chain, whole, refits, data.inputs)
    if len(chain.policies) > 1:
        use = _use(chain, log, data)
        order = np.argsort(-use.sum(axis=0), kind="stable")
        use, influences = use[:, order], [influences[index] for index in order]
    sizes = (whole.n_students, whole.n_rows)
    return Analysis(
        _describe(data, use, influences), use, data.options, data.actions, *sizes, support
    )


def _sample(log: Sequences, n_inputs: int, rng: np.random.Generator) -> tuple[Sequences, Array]:
    """Students and their rows. Intervals rest on students, so long trajectories are cut first."""
    budget = int(np.clip(_MOST_VALUES // n_inputs, _FEWEST_ROWS, MOST_ROWS))
    steps = np.arange(_STEPS[0], _STEPS[1] + 1)
    sizes = np.array([np.minimum(log.lengths, each).sum() for each in steps])
    longest = steps[sizes <= budget].max(initial=steps[0])
    lengths = np.minimum(log.lengths, longest)
    chosen = np.sort(sample_trajectories(lengths, budget, rng))
    rows = log.rows_of(chosen)
    sample = Sequences(lengths[chosen], groups=log.groups_among(chosen))
    return sample, rows[log.steps[rows] < longest]


def _use(chain: Chain, log: Sequences, data: Design) -> Array:
    """The belief in each strategy on the whole log, a batch at a time. [row, strategy]"""
    use = np.empty((log.n_rows, len(chain.policies)))
    batches = log.starts * len(data.inputs) // _MOST_VALUES
    for batch in np.unique(batches):
        panel = Panel.of(
            log, data.values, data.habits, data.taken, np.flatnonzero(batches == batch)
        )
        use[panel.sources] = e_step(chain, panel).use.T
    return use


def _describe(data: Design, use: Array, influences: list[list[Influence]]) -> list[Strategy]:
    counts = use.T @ data.taken
    mixes = counts / counts.sum(axis=1, keepdims=True)
    leads = [[each.term.name for each in own if not each.habit] for own in influences]
    names = name_strategies(mixes, data.options, leads) if len(influences) > 1 else [ONE_POLICY]
    return [
        Strategy(index + 1, names[index], float(use[:, index].mean()), mixes[index], own)
        for index, own in enumerate(influences)
    ]
