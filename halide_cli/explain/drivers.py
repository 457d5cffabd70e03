"""The inputs that surely move each strategy, by how much, and what could stand in for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import chdtri, fdtrc

from halide_cli.explain.chains import (
    RIDGE,
    Chain,
    Panel,
    Posterior,
    Rule,
    e_step,
    gradient,
    information,
    softmax,
)
from halide_cli.explain.search import Residuals, wald
from halide_cli.stats.agreement import match
from halide_cli.stats.intervals import Estimate, critical_t
from halide_cli.trajectories import Array

FALSE_ALARMS = 0.02  # the chance of any false driver, over all strategies and inputs
MISSED_RIVAL = 0.002  # the chance that the input which truly acts is left out of a group
SMALLEST_EFFECT = 0.01
RECURRENCE = 0.5  # the share of the halves' fits that must choose a driver too
FEWEST_USERS = 10  # of a strategy; with fewer, their spread says little
_RELATED = 0.3  # a weaker correlation makes a second influence, and no stand-in
_NUDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Cue:
    """An input that drives a strategy."""

    inputs: list[int]  # the one that fits best, then those that cannot be told from it
    effects: list[Estimate]  # [action] the change in its probability as the first input rises
    binary: bool  # the rise is from one value to the other; otherwise one standard deviation

    @property
    def action(self) -> int:
        """The action that moves most surely."""
        return int(np.argmax([max(effect.low, -effect.high) for effect in self.effects]))

    @property
    def rises(self) -> bool:
        return self.effects[self.action].value > 0

    @property
    def size(self) -> Estimate:
        """That action's change, without its sign."""
        effect = self.effects[self.action]
        return effect if self.rises else Estimate(-effect.value, -effect.high, -effect.low)


def find_cues(chain: Chain, panel: Panel, replicas: Sequence[Chain]) -> list[list[Cue]]:
    """For each strategy of a fitted chain, strongest first. Replicas were fitted on halves."""
    seen, found = e_step(chain, panel), []
    count, freedom = len(chain.policies), len(panel.taken) - 1
    level = FALSE_ALARMS / (count * (len(panel.inputs) - 1))
    labels = seen.use.argmax(axis=0)
    partners = [match(labels, e_step(r, panel).use.argmax(axis=0), count)[0] for r in replicas]
    spreads = list(covariances(chain, panel, seen))
    for index, (rule, use) in enumerate(zip(chain.policies, seen.use, strict=True)):
        weights = panel.by_student(use * panel.known)
        students = weights.sum() ** 2 / max((weights**2).sum(), 1e-30)  # Kish's effective number
        chosen = [set(r.policies[p[index]].terms) for r, p in zip(replicas, partners, strict=True)]
        residuals, n_terms, cues = Residuals(panel, seen.choices[index]), len(rule.terms), []
        for place in range(1, n_terms if students >= FEWEST_USERS + freedom else 0):
            own = np.s_[place::n_terms, place::n_terms]
            statistic = min(wald(rule.slopes[:, place], each[own]) for each in spreads[index])
            # Hotelling's T², since the covariance comes from the students themselves.
            ratio = statistic * (students - freedom) / (freedom * students)
            if fdtrc(freedom, students - freedom, ratio) >= level:
                continue
            inputs = [rule.terms[place], *_rivals(rule, place, residuals, statistic)]
            recurs = np.mean([not terms.isdisjoint(inputs) for terms in chosen]) >= RECURRENCE
            cue = Cue(inputs, *_effects(rule, place, panel, use, spreads[index], students))
            if recurs and cue.size.low > 0 and cue.size.value >= SMALLEST_EFFECT:
                cues.append(cue)
        found.append(sorted(cues, key=lambda cue: -cue.size.value))
    return found


def covariances(chain: Chain, panel: Panel, seen: Posterior) -> Iterator[tuple[Array, Array]]:
    """For each rule's slopes: the sandwich over students, and the inverse observed information.

    Both allow for not knowing who follows which strategy. Axes are [option x term] twice.
    """
    point, here = chain.point, gradient(chain, panel, seen)
    if len(chain.rules) == 1:
        curvature = information(chain.rules[0], panel, seen.choices[0])
    else:
        nudged = (chain.at(point + step) for step in _NUDGE * np.eye(len(point)))
        curvature = np.array([here - gradient(c, panel, e_step(c, panel)) for c in nudged]) / _NUDGE
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    plain = (vectors / np.maximum(values, RIDGE)) @ vectors.T
    scores = np.vstack(  # [parameter, student]
        [
            panel.by_student(errors * panel.inputs[rule.terms])
            for rule, choices in zip(chain.rules, seen.choices, strict=True)
            for errors in choices.errors
        ]
    )
    influence = plain @ (scores - scores.mean(axis=1, keepdims=True))
    robust = influence @ influence.T
    for start, stop in pairwise(np.cumsum([0, *(rule.slopes.size for rule in chain.rules)])):
        yield robust[start:stop, start:stop], plain[start:stop, start:stop]


def _effects(
    rule: Rule, place: int, panel: Panel, use: Array, spreads: tuple[Array, Array], students: float
) -> tuple[list[Estimate], bool]:
    """Each action's mean change in probability where the strategy is in use (the delta method)."""
    inputs, weights = panel.inputs[rule.terms], use / use.sum()
    values = inputs[place].copy()
    binary = len(np.unique(values)) == 2
    ends = (values.min(), values.max()) if binary else (values - 0.5, values + 0.5)
    n_actions = len(rule.slopes)
    change, derivative = np.zeros(n_actions), np.zeros((n_actions, rule.slopes.size))
    for sign, end in zip((-1, 1), ends, strict=True):
        inputs[place] = end
        policy = softmax(rule.slopes @ inputs)
        change += sign * policy @ weights
        jacobian = policy[:, None] * (np.eye(n_actions)[:, :, None] - policy)  # [of, logit, row]
        derivative += sign * (jacobian @ (inputs * weights).T).reshape(n_actions, -1)
    variances = np.max([((derivative @ each) * derivative).sum(axis=1) for each in spreads], axis=0)
    margins = critical_t(students - 1) * np.sqrt(variances)
    return list(map(Estimate.around, change, margins)), binary


def _rivals(rule: Rule, place: int, residuals: Residuals, statistic: float) -> list[int]:
    """The inputs beside which this term would no longer be needed, closest first.

    With z the term's standardised slopes, s a rival's score and r their partial correlation, the
    term keeps sqrt(1 - r²) z - r s once the rival joins.
    """
    term, others = rule.terms[place], rule.without(place).terms
    slopes = residuals.whiten_slopes @ rule.slopes[:, place]
    size = np.linalg.norm(slopes) * np.sqrt(residuals.given(others)[1][term])
    # Scores shrink as the term's own did, once students and hidden strategies are allowed for.
    scores = residuals.given(rule.terms)[0] * min(1, np.sqrt(statistic) / size)
    standardised = slopes / np.linalg.norm(slopes) * np.sqrt(statistic)
    r = residuals.correlations(term, others)[:, None]
    kept = ((np.sqrt(1 - r**2) * standardised - r * scores) ** 2).sum(axis=1)
    kept[rule.terms] = np.inf
    kept[np.abs(r[:, 0]) < _RELATED] = np.inf
    close = np.flatnonzero(kept < chdtri(len(slopes), MISSED_RIVAL))
    return close[np.argsort(kept[close], kind="stable")].tolist()
