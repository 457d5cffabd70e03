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
    Regression,
    e_step,
    gradient,
    information,
    softmax,
)
from halide_cli.explain.inputs import Input
from halide_cli.explain.search import Residuals, wald
from halide_cli.stats.agreement import match
from halide_cli.stats.intervals import Estimate, critical_t
from halide_cli.trajectories import Array

FALSE_ALARMS = 0.02  # the chance of any false driver, over all strategies and inputs
MISSED_STAND_IN = 0.002  # the chance that the input which truly acts is left out of a group
SMALLEST_EFFECT = 0.01
RECURRENCE = 0.5  # the share of the halves' fits that must choose a driver too
FEWEST_USERS = 10  # of a strategy; with fewer, their spread says little
_RELATED = 0.3  # a weaker correlation makes a second influence, and no stand-in
_NUDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Influence:
    """A driver or a habit of one strategy."""

    term: Input  # the one that fits best
    stand_ins: dict[Input, bool]  # that cannot be told from it, and whether each rises with it
    effects: list[Estimate]  # [option] the change in its probability as the term rises
    action: int  # the option that the figure and drivers.csv give

    @property
    def effect(self) -> Estimate:
        return self.effects[self.action]

    @property
    def habit(self) -> bool:
        return all(each.habit for each in (self.term, *self.stand_ins))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(each.column for each in (self.term, *self.stand_ins)))


def find_influences(
    chain: Chain, panel: Panel, refits: Sequence[Chain], inputs: Sequence[Input]
) -> list[list[Influence]]:
    """For each strategy of a fitted chain, strongest first. `refits` were fitted on halves."""
    seen, found = e_step(chain, panel), []
    count, freedom = len(chain.policies), len(panel.taken) - 1
    level = FALSE_ALARMS / (count * (len(panel.inputs) - 1))
    labels = seen.use.argmax(axis=0)
    partners = [match(labels, e_step(r, panel).use.argmax(axis=0), count)[0] for r in refits]
    spreads = list(covariances(chain, panel, seen))
    for index, (regression, use) in enumerate(zip(chain.policies, seen.use, strict=True)):
        weights = panel.by_student(use * panel.known)
        students, units = (  # Kish's effective numbers
            each.sum() ** 2 / max((each**2).sum(), 1e-30)
            for each in (weights, panel.by_unit(weights))
        )
        enough = students >= FEWEST_USERS + freedom and units > freedom + 1
        chosen = [set(r.policies[p[index]].terms) for r, p in zip(refits, partners, strict=True)]
        residuals, n_terms, held = Residuals(panel, seen.choices[index]), len(regression.terms), []
        for place in range(1, n_terms if enough else 0):
            own = np.s_[place::n_terms, place::n_terms]
            statistic = min(wald(regression.slopes[:, place], each[own]) for each in spreads[index])
            # Hotelling's T², since the covariance comes from the units themselves.
            ratio = statistic * (units - freedom) / (freedom * units)
            if fdtrc(freedom, units - freedom, ratio) >= level:
                continue
            term = regression.terms[place]
            others = _stand_ins(regression, place, residuals, statistic)
            if np.mean([not terms.isdisjoint([term, *others]) for terms in chosen]) < RECURRENCE:
                continue
            binary = inputs[term].binary
            effects = _effects(regression, place, binary, panel, use, spreads[index], units)
            stand_ins = {inputs[other]: same for other, same in others.items()}
            each = Influence(inputs[term], stand_ins, effects, _action(effects, panel))
            if each.effect.sign and abs(each.effect.value) >= SMALLEST_EFFECT:
                held.append(each)
        found.append(sorted(held, key=lambda each: -abs(each.effect.value)))
    return found


def _action(effects: list[Estimate], panel: Panel) -> int:
    """The option that moves most surely. Two mirror each other, so the rarer speaks for both."""
    if len(effects) == 2:
        return int(panel.taken.sum(axis=1).argmin())
    return int(np.argmax([max(effect.low, -effect.high) for effect in effects]))


def covariances(chain: Chain, panel: Panel, seen: Posterior) -> Iterator[tuple[Array, Array]]:
    """For each regression: the sandwich over units, and the inverse observed information.

    Both allow for not knowing who follows which strategy. Axes are [option x term] twice.
    """
    point, here = chain.point, gradient(chain, panel, seen)
    if len(chain.regressions) == 1:
        curvature = information(chain.regressions[0], panel, seen.choices[0])
    else:
        nudged = (chain.at(point + step) for step in _NUDGE * np.eye(len(point)))
        curvature = np.array([here - gradient(c, panel, e_step(c, panel)) for c in nudged]) / _NUDGE
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    plain = (vectors / np.maximum(values, RIDGE)) @ vectors.T
    scores = np.vstack(  # [parameter, student]
        [
            panel.by_student(errors * panel.inputs[regression.terms])
            for regression, choices in zip(chain.regressions, seen.choices, strict=True)
            for errors in choices.errors
        ]
    )
    influence = plain @ panel.by_unit(scores - scores.mean(axis=1, keepdims=True))
    robust = influence @ influence.T
    for start, stop in pairwise(
        np.cumsum([0, *(regression.slopes.size for regression in chain.regressions)])
    ):
        yield robust[start:stop, start:stop], plain[start:stop, start:stop]


def _effects(
    regression: Regression,
    place: int,
    binary: bool,
    panel: Panel,
    use: Array,
    spreads: tuple[Array, Array],
    units: float,
) -> list[Estimate]:
    """Each action's mean change in probability where the strategy is in use (the delta method).

    A binary term's is taken where it has its rarer value, like an effect on the treated: on other
    rows, that value may be one that cannot occur beside the other terms.
    """
    inputs = panel.inputs[regression.terms]
    values = inputs[place].copy()
    ends = (values.min(), values.max()) if binary else (values - 0.5, values + 0.5)
    if binary:
        use = min((use * (values == end) for end in ends), key=np.sum)
    weights = use / max(use.sum(), 1e-30)
    n_actions = len(regression.slopes)
    change, derivative = np.zeros(n_actions), np.zeros((n_actions, regression.slopes.size))
    for sign, end in zip((-1, 1), ends, strict=True):
        inputs[place] = end
        policy = softmax(regression.slopes @ inputs)
        change += sign * policy @ weights
        jacobian = policy[:, None] * (np.eye(n_actions)[:, :, None] - policy)  # [of, logit, row]
        derivative += sign * (jacobian @ (inputs * weights).T).reshape(n_actions, -1)
    variances = np.max([((derivative @ each) * derivative).sum(axis=1) for each in spreads], axis=0)
    margins = critical_t(units - 1) * np.sqrt(variances)
    return list(map(Estimate.around, change, margins))


def _stand_ins(
    regression: Regression, place: int, residuals: Residuals, statistic: float
) -> dict[int, bool]:
    """The inputs beside which this term is not needed, closest first, and if each rises with it.

    With z the term's standardised slopes, s another input's score and r their partial correlation,
    the term keeps sqrt(1 - r²) z - r s once the other joins.
    """
    term, others = regression.terms[place], regression.without(place).terms
    slopes = residuals.whiten_slopes @ regression.slopes[:, place]
    size = np.linalg.norm(slopes) * np.sqrt(residuals.given(others)[1][term])
    # Scores shrink as the term's own did, once students and hidden strategies are allowed for.
    scores = residuals.given(regression.terms)[0] * min(1, np.sqrt(statistic) / size)
    standardised = slopes / np.linalg.norm(slopes) * np.sqrt(statistic)
    r = residuals.correlations(term, others)[:, None]
    kept = ((np.sqrt(1 - r**2) * standardised - r * scores) ** 2).sum(axis=1)
    kept[regression.terms] = np.inf
    kept[np.abs(r[:, 0]) < _RELATED] = np.inf
    close = np.flatnonzero(kept < chdtri(len(slopes), MISSED_STAND_IN))
    return {int(i): bool(r[i, 0] > 0) for i in close[np.argsort(kept[close], kind="stable")]}
