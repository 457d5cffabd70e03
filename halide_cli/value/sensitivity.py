"""How far an unmeasured confounder could move an association (Cinelli and Hazlett, 2020).

One that explains the share R_y of what the features leave of the outcome, and R_a of what they
leave of every choice, moves a gain by at most

    standard error x sqrt(decisions) x sqrt(R_y R_a / (1 - R_a))

Its strength is the one share R = R_y = R_a that gives the same bound.
"""

from dataclasses import dataclass

import numpy as np

from halide_cli.stats.ridge import standardised
from halide_cli.trajectories import Array
from halide_cli.value.nested import LinearGain
from halide_cli.value.study import Study

ALIKE = 0.5  # features that correlate as much are one group, since each hides the others' share


@dataclass(frozen=True)
class Benchmark:
    """The groups of features that explain most of the choices, and of the outcome."""

    for_choices: tuple[str, ...]
    choice_share: float  # partial R^2, beyond the other features
    for_outcome: tuple[str, ...]
    outcome_share: float  # the same, and beyond the actions

    @classmethod
    def fit(cls, study: Study, columns: tuple[str, ...] = ()) -> "Benchmark | None":
        """None without features. The `columns` [feature] behind them keep categories together."""
        varying = np.flatnonzero(np.ptp(study.states, axis=0) > 0)
        if not len(varying):
            return None
        states = standardised(study.states[:, varying].astype(float))
        sources = np.array([(columns[f] if columns else "") or f"#{f}" for f in varying])
        linked = (np.abs(states.T @ states) > ALIKE * len(states)) | (sources[:, None] == sources)
        groups = _connected(linked)
        taken = study.taken - study.taken.mean(axis=0)
        choices = partial_shares(states, taken, groups).max(axis=1)
        outcome = partial_shares(np.c_[states, taken], study.centred[study.owners, None], groups)

        def names(group: Array) -> tuple[str, ...]:
            return tuple(study.feature_names[feature] for feature in varying[group])

        strongest = names(groups[choices.argmax()]), names(groups[outcome.argmax()])
        return cls(strongest[0], float(choices.max()), strongest[1], float(outcome.max()))

    @property
    def factor(self) -> float:
        """The formal bound for a confounder as strong as both groups, and unrelated to them.

        Its shares exceed theirs, which it masks, and since the action is their common effect.
        """
        on_choices = self.choice_share / max(1 - self.choice_share, 1e-9)
        if on_choices >= 1:
            return np.inf
        induced = on_choices**2  # what conditioning on the action adds
        raised = (1 + np.sqrt(induced)) ** 2 / (1 - induced)
        on_outcome = min(raised * self.outcome_share / max(1 - self.outcome_share, 1e-9), 1.0)
        return float(np.sqrt(on_outcome * on_choices / (1 - on_choices)))

    @property
    def strength(self) -> float:
        return strength_of(self.factor)


def partial_shares(features: Array, targets: Array, groups: list[Array]) -> Array:
    """Each group of centred features' partial R^2 for each centred target. [group, target]"""
    # The slight ridge settles a group whose categories sum to a constant.
    inverse = np.linalg.inv(
        features.T @ features + 1e-8 * len(features) * np.eye(features.shape[1])
    )
    slopes = inverse @ (features.T @ targets)
    left = ((targets - features @ slopes) ** 2).sum(axis=0)
    gained = np.array(
        [
            (slopes[g] * np.linalg.solve(inverse[np.ix_(g, g)], slopes[g])).sum(axis=0)
            for g in groups
        ]
    )
    return gained / np.maximum(gained + left, 1e-300)


def exposure(linear: LinearGain) -> float:
    """The bound for a factor of 1. It takes the standard error without clusters."""
    return float(np.linalg.norm(linear.scores) * np.sqrt(len(linear.weights)))


def strength_of(factor: float) -> float:
    """The R that solves R / sqrt(1 - R) = factor.

    >>> round(strength_of(0.2 / 0.8**0.5), 6)
    0.2
    """
    return float(2 / (1 + np.sqrt(1 + 4 / factor**2))) if factor else 0.0


def _connected(linked: Array) -> list[Array]:
    """The connected components of a symmetric relation [feature, feature]."""
    labels = np.arange(len(linked))
    while ((lowest := np.where(linked, labels, len(linked)).min(axis=1)) < labels).any():
        labels = lowest
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
