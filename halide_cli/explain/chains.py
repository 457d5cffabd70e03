"""The analysis' own small model of a log: a hidden Markov chain of strategies.

Before each decision a student leaves their strategy with some hazard, and then takes one up anew.
Both, and each strategy's choice of action, are softmax regressions on a few inputs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from halide_cli.stats.clusters import sums_by
from halide_cli.stats.hmm import hmm_smoother, in_step_order
from halide_cli.stats.splits import groups_of, numbered
from halide_cli.trajectories import Array, Sequences

RIDGE = 0.2  # a normal prior on the slopes, which keeps them finite under separation


@dataclass(frozen=True, eq=False)
class Panel:
    """Decisions in order of step, so that a pass along all students reads consecutive slices."""

    inputs: Array  # [input, row]; input 0 is the constant 1
    habits: Array  # [input] whether it is worked out from earlier actions or their times
    taken: Array  # [action, row] one-hot; all 0 where the action is not known
    owners: Array  # [row] the student
    units: Array  # [student] their cluster or person, from 0
    sources: Array  # [row] its number in the log
    edges: list[int]  # each step's first row, then the end

    @classmethod
    def of(
        cls, log: Sequences, inputs: Array, habits: Array, taken: Array, students: Array
    ) -> "Panel":
        """The chosen students, from inputs [row, input] and taken [row, action] in log order."""
        chosen = Sequences(log.lengths[students])
        order, edges = in_step_order(chosen)
        sources = log.rows_of(students)[order]
        return cls(
            inputs=np.vstack([np.ones(len(order)), inputs[sources].T]).copy(order="C"),
            habits=habits,
            taken=np.ascontiguousarray(taken[sources].T, dtype=float),
            owners=chosen.owners[order],
            units=numbered(groups_of(log)[students]),
            sources=sources,
            edges=edges,
        )

    @property
    def n_rows(self) -> int:
        return self.edges[-1]

    @property
    def n_students(self) -> int:
        return self.edges[1]

    @cached_property
    def known(self) -> Array:
        """1 where the action is known. [row]"""
        return self.taken.sum(axis=0)

    @cached_property
    def squares(self) -> Array:
        return self.inputs**2

    def by_student(self, values: Array) -> Array:
        """Sums of values [..., row] as [..., student]."""
        flat = values.reshape(-1, self.n_rows)
        sums = [np.bincount(self.owners, line, self.n_students) for line in flat]
        return np.reshape(sums, (*values.shape[:-1], self.n_students))

    def by_unit(self, values: Array) -> Array:
        """Sums of values [..., student] as [..., unit]."""
        return sums_by(self.units, values.T).T


@dataclass(frozen=True, eq=False)
class Regression:
    """A choice among options: softmax(slopes · inputs[terms])."""

    terms: list[int]  # the constant first
    slopes: Array  # [option, term]

    @classmethod
    def constant(cls, odds: Array) -> "Regression":
        return cls([0], (np.log(odds) - np.log(odds).mean())[:, None])

    def probabilities(self, inputs: Array) -> Array:
        """[option, row], from inputs [input, row]."""
        if len(self.terms) == 1:
            return np.broadcast_to(softmax(self.slopes), (len(self.slopes), inputs.shape[1]))
        return softmax(self.slopes @ inputs[self.terms])

    def with_term(self, term: int) -> "Regression":
        return Regression([*self.terms, term], np.pad(self.slopes, ((0, 0), (0, 1))))

    def without(self, place: int) -> "Regression":
        terms = self.terms[:place] + self.terms[place + 1 :]
        return Regression(terms, np.delete(self.slopes, place, axis=1))


@dataclass(frozen=True, eq=False)
class Chain:
    # Each strategy's policy, then the uptake and the hazard [keep, leave]. One policy has neither.
    regressions: list[Regression]

    @property
    def policies(self) -> list[Regression]:
        return self.regressions[:-2] or self.regressions

    @property
    def point(self) -> Array:
        """All slopes. [parameter]"""
        return np.concatenate([regression.slopes.ravel() for regression in self.regressions])

    def at(self, point: Array) -> "Chain":
        parts = np.split(
            point, np.cumsum([regression.slopes.size for regression in self.regressions])[:-1]
        )
        pairs = zip(self.regressions, parts, strict=True)
        return Chain(
            [
                Regression(regression.terms, part.reshape(regression.slopes.shape))
                for regression, part in pairs
            ]
        )


@dataclass(frozen=True, eq=False)
class Choices:
    """What one regression met along a panel, in expectation over the hidden strategies."""

    probabilities: Array  # [option, row]
    weights: Array  # [row] the belief that the regression was applied
    errors: Array  # [option, row] the belief that it gave the option, less weights x probabilities

    @classmethod
    def of(cls, probabilities: Array, chosen: Array) -> "Choices":
        weights = chosen.sum(axis=0)
        return cls(probabilities, weights, chosen - weights * probabilities)


@dataclass(frozen=True, eq=False)
class Posterior:
    """What a chain makes of a panel."""

    probabilities: Array  # [row] of the action taken, from the student's past alone
    blended: Array  # [row] the same if each decision took up a strategy afresh
    use: Array  # [strategy, row] the belief given the student's whole trajectory
    choices: list[Choices]  # [regression]

    @property
    def log_likelihood(self) -> float:
        return float(np.log(self.probabilities).sum())


def softmax(logits: Array) -> Array:
    """Over the first axis."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


def e_step(chain: Chain, panel: Panel) -> Posterior:
    """The E-step: what each regression is believed to have chosen, by forward-backward."""
    each = [regression.probabilities(panel.inputs) for regression in chain.regressions]
    taken = [(policy * panel.taken).sum(axis=0) for policy in each[: len(chain.policies)]]
    likelihoods = np.array(taken) + (1 + 1e-12 - panel.known)  # [strategy, row]
    if len(each) == 1:
        only = Choices.of(each[0], panel.taken)
        return Posterior(likelihoods[0], likelihoods[0], np.ones_like(likelihoods), [only])

    later = np.arange(panel.n_rows) >= panel.n_students
    uptake, (_, hazard) = each[-2:]
    smoothed = hmm_smoother(likelihoods, hazard, uptake, panel.edges)
    use, draws = smoothed.posterior, smoothed.redrawn
    drawn = draws.sum(axis=0)
    chosen = [*(panel.taken * line for line in use), draws, np.array([1 - drawn, drawn]) * later]
    choices = list(map(Choices.of, each, chosen))
    return Posterior(smoothed.evidence, (uptake * likelihoods).sum(axis=0), use, choices)


def information(regression: Regression, panel: Panel, choices: Choices) -> Array:
    """Of a regression's slopes with their prior, if nothing were hidden. [option x term] twice."""
    n_terms, rooted = (
        len(regression.terms),
        panel.inputs[regression.terms] * np.sqrt(choices.weights),
    )
    spread = (choices.probabilities[:, None] * rooted).reshape(-1, panel.n_rows)
    matrix = RIDGE * np.eye(len(spread)) - spread @ spread.T
    for start in range(0, len(spread), n_terms):
        block = slice(start, start + n_terms)
        matrix[block, block] += spread[block] @ rooted.T
    return matrix


def gradient(chain: Chain, panel: Panel, seen: Posterior) -> Array:
    """Of the log posterior, by Fisher's identity. [parameter]"""
    pairs = zip(chain.regressions, seen.choices, strict=True)
    parts = [
        (choices.errors @ panel.inputs[regression.terms].T).ravel() for regression, choices in pairs
    ]
    return np.concatenate(parts) - RIDGE * chain.point


def maximise(
    chain: Chain, panel: Panel, *, rounds: int, tolerance: float
) -> tuple[Chain, Posterior]:
    """L-BFGS on the log posterior, until a round gains less than `tolerance`.

    Coordinates are scaled by the information, so that its first step is about one of EM.
    """
    seen, origin = e_step(chain, panel), chain.point
    pairs = zip(chain.regressions, seen.choices, strict=True)
    roots = [
        np.linalg.cholesky(information(regression, panel, choices)) for regression, choices in pairs
    ]
    scaling = block_diag(*(np.linalg.inv(root).T for root in roots))
    slope = np.linalg.norm(scaling.T @ gradient(chain, panel, seen))
    scaling *= np.clip(slope, 1e-3, 10)  # L-BFGS starts with a step of length 1
    found = {np.zeros_like(origin).tobytes(): (chain, seen)}

    def evaluate(step: Array) -> tuple[Chain, Posterior]:
        if step.tobytes() not in found:
            moved = chain.at(origin + scaling @ step)
            found.clear()
            found[step.tobytes()] = moved, e_step(moved, panel)
        return found[step.tobytes()]

    def loss(step: Array) -> tuple[float, Array]:
        moved, after = evaluate(step)
        value = RIDGE / 2 * moved.point @ moved.point - after.log_likelihood
        return value, -scaling.T @ gradient(moved, panel, after)

    options = {"maxiter": rounds, "ftol": tolerance / max(-seen.log_likelihood, 1)}
    best = minimize(loss, np.zeros_like(origin), jac=True, method="L-BFGS-B", options=options)
    return evaluate(best.x)
