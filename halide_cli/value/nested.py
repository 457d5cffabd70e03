"""A policy's gain by g-estimation of the structural nested mean model in stats/nested.py.

Taking a_t where the policy pi would draw its own action, and following pi afterwards, changes the
outcome by X_t psi, with X_t = E(s_t, a_t) - E(s_t, pi) for the effect terms E. So

    U_t = Y - sum_{k >= t} X_k psi

is what the student would have reached by following pi from step t, and a randomised a_t cannot
predict it. That gives the equations sum_t Z_t (U_t - baseline_t) = 0, with instruments
Z_t = (E(s_t, a_t) - E(s_t, p)) p(a_t) / chance_t, which have mean 0 for any model p of the chances.

    gain = mean_students [ -sum_t X_t psi + sum_t (rho_t - 1) (U_t - baseline_t) ]

The second sum makes each single decision's effect right whatever the model. The model is left to
say only how the decisions combine.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from halide_cli.stats.intervals import freedom_of
from halide_cli.stats.nested import Effects, contrasts
from halide_cli.stats.ridge import CrossFit
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.study import Estimate, Study
from halide_cli.value.terms import STATE, effect_terms, outcome_terms

# The prior scales tried for a family of terms, as shares of the outcome's unexplained spread.
SCALES = 0.004 * 2.0 ** np.arange(8)
WIDE = 10.0  # that of an average effect, which is left to the data
SPARSE = 3.0  # the few features that matter are this much stronger than the typical one
UNMODELLED = 0.15  # of the effects that a policy adds up: their interplay that no term holds


@dataclass(frozen=True, eq=False)
class NestedModel:
    """All that is the same for every policy. Instruments are whitened: their moments have
    about unit variance."""

    study: Study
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
        raw = effects.under(contrasts(study.actions, behaviour.modelled, study.chances))
        sizes, axes = np.linalg.eigh(raw.T @ raw)
        kept = sizes > 1e-8 * sizes.max()
        instruments = raw @ (axes[:, kept] / np.sqrt(sizes[kept] * noise))
        running = study.so_far(baseline.adjoint(instruments, penalty))
        on_outcome = running[study.last].T @ outcomes[study.starts]
        on_taken = running.T @ effects.under(study.taken)
        logged = on_taken - effects.project(running, behaviour.modelled)
        prior = _prior(logged, on_outcome, family, noise)
        return cls(
            study,
            baseline,
            penalty,
            effects,
            instruments,
            running,
            on_outcome,
            on_taken,
            prior,
            noise,
        )

    def estimate(self, policy: Array, ratios: Array, followed: float) -> Estimate:
        """`followed` is how many students, in effect, followed the policy [row, action] whole."""
        study, effects, n = self.study, self.effects, self.study.n_students
        slopes = self.on_taken - effects.project(self.running, policy)  # [instrument, column]
        scaled = slopes * self.prior
        solver = np.linalg.solve(scaled @ slopes.T + np.eye(len(slopes)), scaled)
        psi = solver.T @ self.on_outcome  # the posterior mean
        departure = study.taken - policy
        blips = (effects.of_actions(psi) * departure).sum(axis=1)  # [row] X psi
        left = self.baseline.residuals(
            study.centred[study.owners] - study.from_here(blips), self.penalty
        )

        # The gain is linear in the outcomes: `direct` weighs them, and `unbalanced` weighs psi.
        direct = (ratios - 1) / n
        reach = 1 / n + study.so_far(self.baseline.adjoint(direct[:, None], self.penalty))
        unbalanced = -effects.project(reach, departure)[0]
        through_psi = solver @ unbalanced
        weights = direct + self.instruments @ through_psi  # [row]
        modelled = -study.by_student(blips)
        gain = modelled.mean() + direct @ left
        influence = study.by_student(weights * left) + (modelled - gain) / n

        # A few heavy students can all be ordinary by luck, so the pooled spread sets a floor.
        variances = study.by_student(weights**2)
        pooled = variances.sum() * np.mean(left**2)
        influence *= np.sqrt(max(pooled / max(influence @ influence, 1e-300), 1.0))
        shrinkage = (slopes.T @ through_psi - unbalanced) ** 2 @ self.prior
        effective = 1 / (1 / n + variances.sum())
        added = np.sqrt(np.mean(study.by_student(blips) ** 2))
        unmodelled = UNMODELLED * added * max(1 - followed / effective, 0.0)
        doubt = float(shrinkage + unmodelled**2)
        return Estimate(float(gain), influence, float(effective), freedom_of(variances), doubt)


def _prior(slopes: Array, moments: Array, family: Array, noise: float) -> Array:
    """Empirical Bayes: each family's variance, as the geometric mean by evidence. [column]"""
    candidates = noise * np.array([(WIDE, *pair) for pair in product(SCALES, repeat=2)]) ** 2
    shapes = np.array([slopes[:, family == f] @ slopes[:, family == f].T for f in range(3)])
    evidence = []
    for variances in candidates:
        covariance = np.eye(len(moments)) + np.tensordot(variances, shapes, 1)
        misfit = moments @ np.linalg.solve(covariance, moments)
        evidence.append(-(misfit + np.linalg.slogdet(covariance)[1]) / 2)
    typical = np.exp(softmax(evidence) @ np.log(candidates))
    return typical[family] * np.where(family == STATE, SPARSE**2, 1.0)
