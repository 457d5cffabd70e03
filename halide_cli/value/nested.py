"""Off-policy evaluation by g-estimation of the structural nested mean model in stats/nested.py.

With the blips X_t psi taken against the policy pi, and pi followed afterwards,

    U_t = Y - sum_{k >= t} X_k psi

is what the student would have reached by following pi from step t, and a randomised a_t cannot
predict it. That gives the equations sum_t Z_t (U_t - baseline_t) = 0, and

    gain = mean_students sum_t [ (Z_t - X_t) psi + (rho_t - 1) (U_t - baseline_t) ]

The last term makes each single decision's effect right whatever the model, which is left to say
only how the decisions combine. Z_t psi has mean 0, and takes out the luck of the log's own draws.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import softmax

from halide_cli.stats.clusters import bias_reduction, intraclass_correlation
from halide_cli.stats.intervals import effective_size, freedom_of
from halide_cli.stats.nested import Effects
from halide_cli.stats.ridge import CrossFit
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.study import Estimate, Study
from halide_cli.value.terms import STATE, effect_terms, outcome_terms

# The prior scales tried for a family of terms, as shares of the outcome's unexplained spread.
SCALES = 0.004 * 2.0 ** np.arange(8)
WIDE = 10.0  # that of an average effect, which is left to the data
SPARSE = 3.0  # the few features that matter are this much stronger than the typical one
CURVATURE = 0.065  # a gain's relative error, for each decision that a policy changes
MOST_FLATTENING = 0.3  # the same in all, towards 0: a ceiling flattens a gain but cannot reverse it
FEW_CLUSTERS = 100  # up to here, the errors are corrected exactly for what the fit absorbs
_ROUNDING = 1e-9  # two policies whose ratios differ by less are the same


@dataclass(frozen=True, eq=False)
class LinearGain:
    """A gain as a weighted sum of the outcomes. Two of them subtract, for a difference."""

    gain: float
    weights: Array  # [row] of each residual
    scores: Array  # [student] the weighted residuals
    modelled: Array  # [student] the summed blips, less their mean, over the number of students
    imbalance: Array  # [column] how each term of psi would bias it
    on_outcomes: Array  # [student] the weight of each outcome
    loadings: Array  # [student, cluster] the same for each large cluster's score
    curvature: float  # the error allowed for effects that do not add up, as a share of the gain

    def __sub__(self, other: "LinearGain") -> "LinearGain":
        parts = {name: own - getattr(other, name) for name, own in vars(self).items()}
        return replace(LinearGain(**parts), curvature=max(self.curvature, other.curvature))


@dataclass(frozen=True, eq=False)
class NestedModel:
    """All that is the same for every policy. Instruments are whitened: their moments have
    about unit variance."""

    study: Study  # every student has an outcome
    behaviour: Behaviour
    baseline: CrossFit  # of the outcome, on what is known before each row's action
    penalty: float  # the baseline's
    effects: Effects
    instruments: Array  # [row, instrument] Z
    running: Array  # [row, instrument] Z, adjusted for the baseline and summed up to the row
    on_outcome: Array  # [instrument] Z' Y
    on_taken: Array  # [instrument, column] Z' sum_{k >= t} E(s_k, a_k)
    prior: Array  # [column] the variance of psi
    noise: float  # the variance of the outcome that the baseline leaves

    @classmethod
    def fit(cls, study: Study, behaviour: Behaviour) -> "NestedModel":
        effects, family = effect_terms(study)
        outcomes = study.centred[study.owners]
        baseline = CrossFit.of(outcome_terms(study), study.parts, intercept=True)
        penalty = float(baseline.penalties(outcomes[:, None])[0])
        noise = float(np.mean(baseline.residuals(outcomes, penalty) ** 2))
        raw = effects.under(behaviour.contrasts)
        sizes, axes = np.linalg.eigh(raw.T @ raw)
        kept = sizes > 1e-8 * sizes.max()
        instruments = raw @ (axes[:, kept] / np.sqrt(sizes[kept] * noise))
        running = study.so_far(baseline.adjoint(instruments, penalty))
        on_outcome = running[study.last].T @ study.centred
        on_taken = effects.project(running, study.taken)
        logged = on_taken - effects.project(running, behaviour.modelled)
        prior = _prior(logged, on_outcome, family, noise)
        fitted = baseline, penalty, effects, instruments, running, on_outcome, on_taken, prior
        return cls(study, behaviour, *fitted, noise)

    def linear_gain(self, policy: Array, followed: float) -> LinearGain:
        """`followed` is how many students, in effect, followed the policy [row, action] whole."""
        study, effects, n = self.study, self.effects, self.study.n_students
        slopes = self.on_taken - effects.project(self.running, policy)  # [instrument, column]
        scaled = slopes * self.prior
        solver = np.linalg.solve(scaled @ slopes.T + np.eye(len(slopes)), scaled)
        by_action = effects.of_actions(solver.T @ self.on_outcome)  # under the posterior mean
        departure = study.taken - policy
        blips = (by_action * departure).sum(axis=1)  # [row] X psi
        followed_outcomes = study.centred[study.owners] - study.from_here(blips)  # U
        left = self.baseline.residuals(followed_outcomes, self.penalty)
        shift = self.behaviour.contrasts - departure
        modelled = study.by_student((by_action * shift).sum(axis=1))

        # The gain is linear in the outcomes: `direct` weighs them, and `on_psi` weighs psi.
        direct = (self.behaviour.ratios(study, policy)[:, None] - 1) / n
        reach = study.so_far(self._adjoint(direct))
        on_psi = effects.project(np.ones_like(reach), shift / n - reach * departure)[0]
        through_psi = solver @ on_psi
        weights = direct[:, 0] + self.instruments @ through_psi
        loadings = np.empty((n, 0))
        if len(self._large_clusters):
            own = study.clusters[study.owners, None] == self._large_clusters
            reach = study.so_far(self._adjoint(weights[:, None] * own))
            absorbed = self.running[study.last] @ solver @ effects.project(reach, departure).T
            loadings = reach[study.last] - absorbed

        effective = 1 / (1 / n + weights @ weights)
        changed = np.abs(policy - self.behaviour.modelled).sum() / 2 / n  # decisions of a student
        return LinearGain(
            gain=float(modelled.mean() + direct[:, 0] @ left),
            weights=weights,
            scores=study.by_student(weights * left),
            modelled=(modelled - modelled.mean()) / n,
            imbalance=slopes.T @ through_psi - on_psi,
            on_outcomes=study.by_student(self._adjoint(weights[:, None]))[:, 0],
            loadings=loadings,
            curvature=float(CURVATURE * changed * max(1 - followed / effective, 0.0)),
        )

    def estimate(self, linear: LinearGain) -> Estimate:
        study, n = self.study, self.study.n_students
        variances = study.by_cluster(study.by_student(linear.weights**2))
        effective = float(1 / (1 / n + variances.sum()))
        if np.abs(linear.weights).max() * n < _ROUNDING:
            return Estimate(0.0, np.zeros(study.n_clusters), effective, study.n_clusters - 1.0)
        scores, modelled = study.by_cluster(linear.scores), study.by_cluster(linear.modelled)
        if len(large := self._large_clusters):
            factors, freedom = bias_reduction(
                study.clusters, large, linear.on_outcomes, linear.loadings, self._correlation
            )
            scores[large] *= factors
            influence = scores + modelled
        else:
            # A few heavy students can all be ordinary by luck, so the pooled spread sets a floor.
            influence, freedom = scores + modelled, freedom_of(variances)
            pooled = variances.sum() * self.unexplained.var()
            influence *= np.sqrt(max(pooled / max(influence @ influence, 1e-300), 1.0))
        if study.n_clusters < n:  # alike students count for fewer
            effective *= min(variances.sum() * self.noise / max(influence @ influence, 1e-300), 1)
        # Both stand for interplay that the log does not show: what the prior shrinks away, and
        # what no term holds, such as a ceiling. The second goes with the gain, less its noise.
        shrinkage = float(linear.imbalance**2 @ self.prior)
        size = linear.gain**2 - influence @ influence
        added = max(shrinkage, min(linear.curvature, MOST_FLATTENING) ** 2 * size)
        outward = max(linear.curvature**2 * size - added, 0.0)
        tails = (0.0, outward) if linear.gain > 0 else (outward, 0.0)
        return Estimate(linear.gain, influence, effective, freedom, added, tails=tails)

    def _adjoint(self, weights: Array) -> Array:
        return self.baseline.adjoint(weights, self.penalty)

    @cached_property
    def _large_clusters(self) -> Array:
        """The clusters whose scores are corrected: none where many share the weight evenly."""
        sizes = np.bincount(self.study.clusters)
        if effective_size(sizes) > min(FEW_CLUSTERS, 0.75 * self.study.n_students):
            return np.empty(0, int)
        return np.argsort(-sizes, kind="stable")[:FEW_CLUSTERS]

    @cached_property
    def unexplained(self) -> Array:
        """The outcome less its baseline and the blips against the logged behaviour. [row]"""
        study, modelled = self.study, self.behaviour.modelled
        slopes = self.on_taken - self.effects.project(self.running, modelled)
        scaled = slopes * self.prior
        psi = scaled.T @ np.linalg.solve(scaled @ slopes.T + np.eye(len(slopes)), self.on_outcome)
        blips = (self.effects.of_actions(psi) * (study.taken - modelled)).sum(axis=1)
        target = study.centred[study.owners] - study.from_here(blips)
        return self.baseline.residuals(target, self.penalty)

    @cached_property
    def _correlation(self) -> float:
        return intraclass_correlation(self.study.clusters, self.unexplained[self.study.starts])


def _prior(slopes: Array, moments: Array, family: Array, noise: float) -> Array:
    """Empirical Bayes: each family's variance, as the geometric mean by evidence. [column]"""
    candidates = noise * np.array([(WIDE, *pair) for pair in product(SCALES, repeat=2)]) ** 2
    shapes = np.array([slopes[:, family == f] @ slopes[:, family == f].T for f in range(3)])
    covariances = np.eye(len(moments)) + np.tensordot(candidates, shapes, 1)
    misfits = np.linalg.solve(covariances, moments) @ moments
    evidence = -(misfits + np.linalg.slogdet(covariances)[1]) / 2
    typical = np.exp(softmax(evidence) @ np.log(candidates))
    return typical[family] * np.where(family == STATE, SPARSE**2, 1.0)
