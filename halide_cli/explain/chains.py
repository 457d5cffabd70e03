"""The analysis' own small model of a log: a hidden Markov chain of strategies.

Before each decision a student keeps their strategy or thinks again, and then takes one up. Both
choices, and each strategy's choice of action, are softmax regressions on a few inputs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from halide_cli.stats.hmm import hmm_smoother, in_step_order
from halide_cli.trajectories import Array, Sequences

RIDGE = 0.2  # a normal prior on each logit's coefficients, which keeps a perfect rule finite


@dataclass(frozen=True, eq=False)
class Panel:
    """Decisions in order of step, so that a pass along all students reads consecutive slices."""

    inputs: Array  # [input, row]; input 0 is the constant 1
    taken: Array  # [action, row] one-hot; all 0 where the action is not known
    owners: Array  # [row] the student
    sources: Array  # [row] its number in the log
    edges: list[int]  # each step's first row, then the end

    @classmethod
    def of(cls, log: Sequences, inputs: Array, taken: Array, students: Array) -> "Panel":
        """The chosen students, from inputs [row, input] and taken [row, action] in log order."""
        chosen = Sequences(log.lengths[students])
        order, edges = in_step_order(chosen)
        sources = log.rows_of(students)[order]
        return cls(
            inputs=np.vstack([np.ones(len(order)), inputs[sources].T]).copy(order="C"),
            taken=np.ascontiguousarray(taken[sources].T, dtype=float),
            owners=chosen.owners[order],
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


@dataclass(frozen=True, eq=False)
class Rule:
    """A choice among options: softmax(slopes · inputs[terms])."""

    terms: list[int]  # the constant first
    slopes: Array  # [option, term]

    @classmethod
    def constant(cls, odds: Array) -> "Rule":
        return cls([0], (np.log(odds) - np.log(odds).mean())[:, None])

    def probabilities(self, inputs: Array) -> Array:
        """[option, row], from inputs [input, row]."""
        if len(self.terms) == 1:
            return np.broadcast_to(softmax(self.slopes), (len(self.slopes), inputs.shape[1]))
        return softmax(self.slopes @ inputs[self.terms])

    def with_term(self, term: int) -> "Rule":
        return Rule([*self.terms, term], np.pad(self.slopes, ((0, 0), (0, 1))))

    def without(self, place: int) -> "Rule":
        terms = self.terms[:place] + self.terms[place + 1 :]
        return Rule(terms, np.delete(self.slopes, place, axis=1))


@dataclass(frozen=True, eq=False)
class Chain:
    # Each strategy's policy, then the rules to take one up and to [keep, rethink]. One policy
    # has neither.
    rules: list[Rule]

    @property
    def policies(self) -> list[Rule]:
        return self.rules[:-2] or self.rules

    @property
    def point(self) -> Array:
        """All slopes. [parameter]"""
        return np.concatenate([rule.slopes.ravel() for rule in self.rules])

    def at(self, point: Array) -> "Chain":
        parts = np.split(point, np.cumsum([rule.slopes.size for rule in self.rules])[:-1])
        pairs = zip(self.rules, parts, strict=True)
        return Chain([Rule(rule.terms, part.reshape(rule.slopes.shape)) for rule, part in pairs])


@dataclass(frozen=True, eq=False)
class Choices:
    """What one rule met along a panel, in expectation over the hidden strategies."""

    probabilities: Array  # [option, row]
    weights: Array  # [row] the belief that the rule was applied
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
    choices: list[Choices]  # [rule]

    @property
    def log_likelihood(self) -> float:
        return float(np.log(self.probabilities).sum())


def softmax(logits: Array) -> Array:
    """Over the first axis."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


def e_step(chain: Chain, panel: Panel) -> Posterior:
    """The E-step: what each rule is believed to have chosen, by forward-backward."""
    each = [rule.probabilities(panel.inputs) for rule in chain.rules]
    taken = [(policy * panel.taken).sum(axis=0) for policy in each[: len(chain.policies)]]
    likelihoods = np.array(taken) + (1 + 1e-12 - panel.known)  # [strategy, row]
    if len(each) == 1:
        only = Choices.of(each[0], panel.taken)
        return Posterior(likelihoods[0], likelihoods[0], np.ones_like(likelihoods), [only])

    later = np.arange(panel.n_rows) >= panel.n_students
    uptake, (_, rethink) = each[-2:]
    smoothed = hmm_smoother(likelihoods, rethink, uptake, panel.edges)
    use, draws = smoothed.posterior, smoothed.redrawn
    drawn = draws.sum(axis=0)
    chosen = [*(panel.taken * line for line in use), draws, np.array([1 - drawn, drawn]) * later]
    choices = list(map(Choices.of, each, chosen))
    return Posterior(smoothed.evidence, (uptake * likelihoods).sum(axis=0), use, choices)


def information(rule: Rule, panel: Panel, choices: Choices) -> Array:
    """Of a rule's slopes with their prior, if nothing were hidden. [option x term] twice."""
    n_terms, rooted = len(rule.terms), panel.inputs[rule.terms] * np.sqrt(choices.weights)
    spread = (choices.probabilities[:, None] * rooted).reshape(-1, panel.n_rows)
    matrix = RIDGE * np.eye(len(spread)) - spread @ spread.T
    for start in range(0, len(spread), n_terms):
        block = slice(start, start + n_terms)
        matrix[block, block] += spread[block] @ rooted.T
    return matrix


def gradient(chain: Chain, panel: Panel, seen: Posterior) -> Array:
    """Of the log posterior, by Fisher's identity. [parameter]"""
    pairs = zip(chain.rules, seen.choices, strict=True)
    parts = [(choices.errors @ panel.inputs[rule.terms].T).ravel() for rule, choices in pairs]
    return np.concatenate(parts) - RIDGE * chain.point


def improve(
    chain: Chain, panel: Panel, *, rounds: int, tolerance: float
) -> tuple[Chain, Posterior]:
    """L-BFGS on the log posterior, until a round gains less than `tolerance`.

    Coordinates are scaled by the information, so that its first step is about one of EM.
    """
    seen, origin = e_step(chain, panel), chain.point
    pairs = zip(chain.rules, seen.choices, strict=True)
    roots = [np.linalg.cholesky(information(rule, panel, choices)) for rule, choices in pairs]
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
