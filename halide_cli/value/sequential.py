"""Fitted Q evaluation, and the sequentially doubly robust estimator that corrects it.

Q(s, a) = Phi(s, a) theta is linear in the baseline's terms and the effect terms. Regressing
Q(s_t, a_t) on V(s_t+1) = Q(s_t+1, pi), or on Y at the last step, until nothing changes, ends at

    (Phi' (Phi - Phi_next) + penalty) theta = Phi' Y_last

which is solved at once. With delta_t = V(s_t+1) - Q(s_t, a_t) and weights W_t = rho_1 ... rho_t,

    fitted Q:       value = mean V(s_1)
    doubly robust:  value = mean [ V(s_1) + sum_t W_t delta_t ]       (Jiang and Li, 2016)

where the second takes each student's theta from the other parts.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.stats.intervals import effective_size, freedom_of
from halide_cli.stats.nested import Effects
from halide_cli.stats.ridge import PENALTIES
from halide_cli.trajectories import Array
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.nested import NestedModel
from halide_cli.value.study import Estimate, Study
from halide_cli.value.weighting import running_weights


@dataclass(frozen=True, eq=False)
class SequentialModel:
    """All that is the same for every policy."""

    study: Study
    behaviour: Behaviour
    effects: Effects
    terms: Array  # [row, term] Phi(s, a), whose last terms are the effects'
    systems: Array  # [part, term, term] Phi' (Phi - Phi_next), but for the policy's part
    targets: Array  # [part, term] Phi' Y_last
    penalty: Array  # [term, term]

    @classmethod
    def fit(cls, nested: NestedModel) -> "SequentialModel":
        """It shares the nested model's terms, and shrinks the effects as that does."""
        study, behaviour = nested.study, nested.behaviour
        effects, baseline = nested.effects, nested.baseline
        terms = np.hstack([baseline.columns, effects.under(study.taken - behaviour.modelled)])
        idle = np.hstack([baseline.columns, -effects.under(behaviour.modelled)])
        change = terms - study.following(idle)
        final = _final(study)
        ridge = (
            min(nested.penalty, PENALTIES[-2])
            / study.lengths.mean()
            * (np.arange(baseline.columns.shape[1]) > 0)
        )
        return cls(
            study,
            behaviour,
            effects,
            terms,
            np.array([terms[rows].T @ change[rows] for rows in study.parts.rows()]),
            np.array([terms[rows].T @ final[rows] for rows in study.parts.rows()]),
            np.diag(np.concatenate([ridge, nested.noise / nested.prior])),
        )

    def _systems(self, policy: Array) -> Array:
        """Each part's Phi' (Phi - Phi_next) under a policy [row, action]. [part, term, term]"""
        study, effects = self.study, self.effects
        ahead, systems = study.following(policy), self.systems.copy()
        for system, rows in zip(systems, study.parts.rows(), strict=True):
            following = effects.take(np.minimum(rows + 1, study.n_rows - 1))
            system[:, -len(effects.action) :] -= following.project(self.terms[rows], ahead[rows])
        return systems

    def fitted_q(self, policy: Array) -> Estimate:
        system = self._systems(policy).sum(axis=0) + self.penalty
        study, n = self.study, self.study.n_students
        taken, offered = self._values(np.linalg.solve(system, self.targets.sum(axis=0)), policy)
        scores = offered[study.starts] - _final(study)[study.last]
        first = self.terms[study.starts].mean(axis=0)
        moved = self.effects.take(study.starts).under((policy - study.taken)[study.starts])
        first[-moved.shape[1] :] += moved.mean(axis=0)
        weights = self.terms @ np.linalg.solve(system.T, first)  # [row] of each error in the value
        errors = study.by_student(weights * self._errors(taken, offered))
        return Estimate(
            float(scores.mean()),
            study.by_cluster(errors + (scores - scores.mean()) / n),
            effective_size(weights[study.last]),
            freedom_of(study.by_cluster(study.by_student(weights**2))),
        )

    def doubly_robust(self, policy: Array) -> Estimate:
        study, ratios = self.study, self.behaviour.ratios(self.study, policy)
        systems = self._systems(policy)
        systems = systems.sum(axis=0) - systems + self.penalty
        taken, offered = np.empty((2, study.n_rows))
        others = self.targets.sum(axis=0) - self.targets
        for rows, system, target in zip(study.parts.rows(), systems, others, strict=True):
            taken[rows], offered[rows] = self._values(np.linalg.solve(system, target), policy, rows)
        weights = running_weights(study, ratios)
        corrections = study.by_student(weights * self._errors(taken, offered))
        scores = offered[study.starts] + corrections - _final(study)[study.last]
        return Estimate(
            float(scores.mean()),
            study.by_cluster(scores - scores.mean()) / study.n_students,
            effective_size(weights[study.last]),
            freedom_of(study.by_cluster((weights[study.last] - 1) ** 2)),
        )

    def _values(
        self, theta: Array, policy: Array, rows: Array | slice = slice(None)
    ) -> tuple[Array, Array]:
        """Q(s, a) and V(s) at the rows."""
        effects = self.effects.take(rows)
        by_action = effects.of_actions(theta[-len(effects.action) :])
        taken = self.terms[rows] @ theta
        return taken, taken + (by_action * (policy[rows] - self.study.taken[rows])).sum(axis=1)

    def _errors(self, taken: Array, offered: Array) -> Array:
        """delta. [row]"""
        return _final(self.study) + self.study.following(offered) - taken


def _final(study: Study) -> Array:
    """The centred outcome at each student's last row, and 0 before. [row]"""
    return study.last * study.centred[study.owners]
