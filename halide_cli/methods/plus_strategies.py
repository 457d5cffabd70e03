"""Which strategies HALIDE+ gets, by the causal likelihood of held-out students."""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.diagnostics import Loop
from halide_cli.policies.switching import (
    CausalLikelihood,
    Steps,
    Switching,
    SwitchingPrior,
    fit_switching,
)
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Array, Sequences, Trajectories

_VALIDATION_ROWS = 3000  # with this many scored, further parts would not change a choice
_SMALL_GAIN = 0.002  # in held-out log loss

Penalty = float | None  # on a strategy's slopes; None gives it no slopes


def margin(n_rows: int) -> float:
    """What a less simple setting must gain per decision. Few rows give noisy scores.

    >>> margin(100), margin(100_000)
    (0.03, 0.002)
    """
    return max(_SMALL_GAIN, 3 / n_rows)


@dataclass(frozen=True, eq=False)
class StrategyLearner:
    data: Trajectories
    weights: Array  # [student]
    parts: Parts
    rng: np.random.Generator

    def fit(
        self, steps: Steps, count: int, penalty: Penalty, students: Array | None = None
    ) -> tuple[Switching, Loop]:
        """On all students, or on those of the mask `students`."""
        seen = _for(penalty, steps)
        everyone = np.ones(len(self.weights), bool)
        likelihood = self._likelihood(seen, everyone if students is None else students)
        start = Switching.initial(seen, count, self.rng)
        return fit_switching(likelihood, SwitchingPrior(penalty or 1.0), start)

    def choose(
        self, steps: Steps, counts: list[int], penalties: tuple[Penalty, ...]
    ) -> tuple[int, Penalty]:
        """The first of the choices that is within the margin of the best."""
        choices = [(count, penalty) for count in counts for penalty in penalties]
        if len(choices) == 1 or self.parts.count == 1:
            return choices[0]
        fits = np.array([self._validate(steps, *choice) for choice in choices])
        return choices[np.argmax(fits >= fits.max() - margin(self._n_scored))]

    def rules_out(self, steps: Steps, count: int, penalties: tuple[Penalty, ...]) -> bool:
        """Whether `count` strategies gain next to nothing on one. A small log cannot show that."""
        if self.data.n_rows < _VALIDATION_ROWS or self.parts.count == 1:
            return False
        enough = self._validate(steps, 1, None) + margin(self._n_scored)
        return all(self._validate(steps, count, penalty) < enough for penalty in penalties)

    @property
    def _n_parts(self) -> int:
        """How many of the parts are scored."""
        return min(self.parts.count, -(-_VALIDATION_ROWS * self.parts.count // self.data.n_rows))

    @property
    def _n_scored(self) -> int:
        return int(np.sum(self.parts.of_row < self._n_parts))

    def _validate(self, steps: Steps, count: int, penalty: Penalty) -> float:
        """The held-out log-likelihood per decision."""
        part_of, total = self.parts.of_row[self.data.starts], 0.0
        for part in range(self._n_parts):
            switching, _ = self.fit(steps, count, penalty, part_of != part)
            total += self._likelihood(_for(penalty, steps), part_of == part)(switching)[0]
        return total / self._n_scored

    def _likelihood(self, steps: Steps, students: Array) -> CausalLikelihood:
        rows, chosen = self.data.rows_of(students), Sequences(self.data.lengths[students])
        actions = self.data.actions[rows]
        return CausalLikelihood(steps.take(rows), actions, chosen, self.weights[students])


def _for(penalty: Penalty, steps: Steps) -> Steps:
    return steps if penalty else replace(steps, features=steps.features[:0])
