"""How many strategies a log supports: halves of the students are fitted apart, and compared."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from halide_cli.explain.baselines import BASELINES
from halide_cli.explain.chains import Chain, Panel, e_step
from halide_cli.explain.initialisation import Initialiser
from halide_cli.explain.search import fit_best, fit_one
from halide_cli.stats import splits
from halide_cli.stats.agreement import LEAST_OVERLAP, match
from halide_cli.stats.intervals import Estimate, per_decision
from halide_cli.trajectories import Array, Sequences

SPLITS = 3
MOST_STRATEGIES = 6
FEWEST_STUDENTS, FEWEST_CLUSTERS = 20, 6
_SMALLEST_PROBABILITY = 1e-4  # so that no one decision settles a comparison


@dataclass(frozen=True, eq=False)
class Candidate:
    """One number of strategies, on students that its fits never saw."""

    count: int
    losses: Array  # [unit] summed log loss, as a mean over splits
    blended: Array  # [unit] the same if no strategy lasted beyond one decision
    overlap: float  # Jaccard's, between halves, of the strategy that recurs worst
    ari: float  # between halves
    chains: list[Chain]  # the most typical first


@dataclass(frozen=True)
class Verdict:
    count: int
    loss: float  # per decision
    gain: Estimate  # one policy's log loss less this one
    overlap: float
    ari: float

    @property
    def predicts(self) -> bool:
        return self.gain.low > 0

    @property
    def recurs(self) -> bool:
        return self.overlap >= LEAST_OVERLAP


@dataclass(frozen=True, eq=False)
class Support:
    count: int  # of strategies that hold up; 1 for one policy
    single: str  # the kind of single policy that predicted best
    single_loss: float
    verdicts: list[Verdict]
    chains: list[Chain]  # the halves' fits with `count` strategies, the most typical first


class Halves:
    """Random halves of the students. Each fit sees one half alone, and nothing of the model."""

    def __init__(
        self,
        students: Sequences,
        whole: Panel,
        panel_of: Callable[[Array], Panel],
        rng: np.random.Generator,
    ) -> None:
        self._whole, self._rng = whole, rng
        self._students = [half for _ in range(SPLITS) for half in splits.halves(students, rng)]
        self._panels = [panel_of(half) for half in self._students]
        self.one_policy = [fit_one(panel) for panel in self._panels]
        self._initialisers: list[Initialiser] = []
        self.decisions = whole.by_unit(whole.by_student(whole.known))

    def singles(self) -> dict[str, Array]:
        """The held-out losses [unit] of single policies."""
        own = [e_step(chain, self._whole).probabilities for chain in self.one_policy]
        losses = {"a regression of the strategies' own kind": self._held_out(own)}
        for name, baseline in BASELINES.items():
            losses[name] = self._held_out([baseline(half, self._whole) for half in self._panels])
        return losses

    def fit(self, count: int) -> Candidate:
        from sklearn.metrics import adjusted_rand_score

        self._initialisers = self._initialisers or list(map(Initialiser, self._panels))
        chains = [
            fit_best(own.chains(count, self._rng), panel)
            for own, panel in zip(self._initialisers, self._panels, strict=True)
        ]
        passes = [e_step(chain, self._whole) for chain in chains]
        labels = [seen.use.argmax(axis=0) for seen in passes]
        pairs = list(zip(labels[::2], labels[1::2], strict=True))
        overlap = np.median([match(*pair, count)[1].min() for pair in pairs])
        ari = np.median([adjusted_rand_score(*pair) for pair in pairs])
        typical = [sum(match(own, other, count)[1].min() for other in labels) for own in labels]
        chains = [chains[index] for index in np.argsort(typical)[::-1]]
        blends = [seen.blended for seen in passes]
        losses = self._held_out([seen.probabilities for seen in passes])
        return Candidate(count, losses, self._held_out(blends), float(overlap), float(ari), chains)

    def _held_out(self, probabilities: list[Array]) -> Array:
        """Each unit's loss under the fits that left it out, from probabilities [fit][row]."""
        total = np.zeros(self._whole.n_students)
        for trained, each in zip(self._students, probabilities, strict=True):
            losses = self._whole.by_student(-np.log(np.maximum(each, _SMALLEST_PROBABILITY)))
            losses[trained] = 0
            total += losses
        return self._whole.by_unit(total) / SPLITS


def choose_count(halves: Halves, progress: Callable[[str], None]) -> Support:
    """The fewest strategies that recur, beat one policy, and are not beaten by more that do."""
    singles, decisions = halves.singles(), halves.decisions
    candidates: list[Candidate] = []
    for count in range(2, MOST_STRATEGIES + 1):
        progress(f"Trying {count} strategies on halves of the students")
        candidates.append(halves.fit(count))
        if (
            count > 2
            and per_decision(candidates[-2].losses - candidates[-1].losses, decisions).low <= 0
        ):
            break
    # A blend is one policy too, and would gain from a mere nonlinearity in how features act.
    singles["a blend of strategies"] = min((t.blended for t in candidates), key=np.sum)
    single = min(singles, key=lambda name: singles[name].sum())
    verdicts, chosen = [], None
    for candidate in candidates:
        gain = per_decision(singles[single] - candidate.losses, decisions)
        loss = float(candidate.losses.sum() / decisions.sum())
        verdicts.append(
            verdict := Verdict(candidate.count, loss, gain, candidate.overlap, candidate.ari)
        )
        better = chosen is None or per_decision(chosen.losses - candidate.losses, decisions).low > 0
        if verdict.predicts and verdict.recurs and better:
            chosen = candidate
    return Support(
        count=chosen.count if chosen else 1,
        single=single,
        single_loss=float(singles[single].sum() / decisions.sum()),
        verdicts=verdicts,
        chains=chosen.chains if chosen else halves.one_policy,
    )
