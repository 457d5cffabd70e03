"""First guesses at who follows which strategy, from k-means on stretches of decisions."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from halide_cli.explain.chains import Chain, Choices, Panel, Regression, information
from halide_cli.explain.search import Residuals
from halide_cli.trajectories import Array

STRETCH = 8  # decisions; short enough to lie within one strategy, long enough to show it


class Initialiser:
    """One from whole students and how they respond to features, for strategies that last. One
    from short stretches and their mix of actions alone, for strategies that change.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel, self._features = panel, np.flatnonzero(~panel.habits)  # the constant first
        steps = np.repeat(np.arange(len(panel.edges) - 1), np.diff(panel.edges))
        stretches = panel.owners + panel.n_students * (steps // STRETCH)
        self._students = self._describe(panel.owners, self._features)
        self._stretches = self._describe(stretches, self._features[:1])

    def chains(self, count: int, rng: np.random.Generator) -> Iterator[Chain]:
        use = _k_means(*self._students, count, rng)
        yield _chain([self._driven(weights) for weights in use], use, hazard=0.02)
        use = _k_means(*self._stretches, count, rng)
        yield _chain([Regression.constant(self._panel.taken @ w + 1) for w in use], use, hazard=0.1)

    def _describe(self, groups: Array, chosen: Array) -> tuple[Array, Array]:
        """Each row's group [row], and how each group's actions go with the chosen inputs
        [group, coordinate]. Only what varies between groups by more than chance counts.
        """
        panel = self._panel
        places = (np.unique(groups, return_inverse=True)[1], np.arange(panel.n_rows))
        members, inputs = csr_array((np.ones(panel.n_rows), places)), panel.inputs[chosen].T
        # An input counts by how it moves within a group, or it would only echo the mix.
        inputs = inputs - (members @ inputs / members.sum(axis=1)[:, None])[places[0]]
        inputs[:, 0] = 1
        errors = panel.taken - panel.taken.mean(axis=1, keepdims=True) * panel.known
        weighted = (csr_array((line, places)) for line in errors)
        points = np.hstack([w @ inputs / np.sqrt(w**2 @ inputs**2 + 1) for w in weighted])
        chance = 1 + 2 * np.sqrt(2 / len(points))
        weights = np.sqrt(np.maximum(points.var(axis=0) - chance, 0))
        weights[:: len(chosen)] += 0.1  # the mix always counts a little
        return places[0], (points * weights)[:, weights > 0]

    def _driven(self, use: Array) -> Regression:
        """A policy for the rows of use [row]: one Newton step on its most promising feature."""
        panel = self._panel
        regression = Regression.constant(panel.taken @ use + 1)
        choices = Choices.of(regression.probabilities(panel.inputs), panel.taken * use)
        if len(features := self._features[1:]):
            scores = Residuals(panel, choices).given([0])[0][features]
            regression = regression.with_term(int(features[(scores**2).sum(axis=1).argmax()]))
        slope = choices.errors @ panel.inputs[regression.terms].T
        step = np.linalg.solve(information(regression, panel, choices), slope.ravel())
        return Regression(
            regression.terms, regression.slopes + step.clip(-2, 2).reshape(slope.shape)
        )


def _k_means(groups: Array, points: Array, count: int, rng: np.random.Generator) -> Array:
    """Softened labels of each row's group. [strategy, row]"""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # Fewer distinct points than clusters are no fault here.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = KMeans(count, n_init=3, random_state=rng.integers(2**31)).fit_predict(points)
    use = (labels[groups] == np.arange(count)[:, None]) + 0.05
    return use / use.sum(axis=0)


def _chain(policies: list[Regression], use: Array, hazard: float) -> Chain:
    uptake, leaving = use.sum(axis=1), np.array([1 - hazard, hazard])
    return Chain([*policies, Regression.constant(uptake), Regression.constant(leaving)])
