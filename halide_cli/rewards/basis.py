"""The functions of a state from which an action's effect may be built."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from halide_cli.stats.splines import LinearSpline
from halide_cli.trajectories import Array

CONSTANT, SLOPE, KNOT, PRODUCT = range(4)  # the families, simplest first

_REACH = 3.0  # standard deviations: an effect is not extrapolated further
_MOST_KNOTS = 3
_SAMPLE = 20_000  # rows that settle the knots and the scales


@dataclass(frozen=True, eq=False)
class Basis:
    """1, each input u, radial basis functions exp(-(u - knot)^2), and products u v, standardised.

    The inputs are the step and the state, or a very wide state's leading principal components.
    An action that suits a band of students takes one radial function, but three bends of a spline.
    """

    projection: Array  # [feature + 1, input]
    centre: Array  # [input]
    spline: LinearSpline  # gives |u - knot|
    radial: bool  # stored models of format 2 use those distances as they are
    pairs: Array  # [product, 2] inputs
    mean: Array  # [function]
    scale: Array  # [function]

    @classmethod
    def fit(cls, states: Array, steps: Array, most: int, rng: np.random.Generator) -> "Basis":
        """At most `most` functions. The less simple families give way first."""
        rows = rng.permutation(len(states))[:_SAMPLE]
        states, steps = states[rows], steps[rows]
        raw = _with_step(states, steps)
        spread = raw.std(axis=0)
        projection = np.diag(1 / np.maximum(spread, 1e-6))[:, spread > 1e-6]
        if projection.shape[1] >= most:
            scaled = (raw - raw.mean(axis=0)) @ projection
            variances, axes = np.linalg.eigh(scaled.T @ scaled / len(raw))
            leading = np.flatnonzero(variances > 1e-6)[::-1][: most - 1]
            projection = projection @ axes[:, leading] / np.sqrt(variances[leading])
        centre = raw.mean(axis=0) @ projection
        inputs = np.clip(raw @ projection - centre, -_REACH, _REACH)

        width = inputs.shape[1]
        n_knots = min(_MOST_KNOTS, (most - 1 - width) // max(width, 1))
        spline = LinearSpline.at(inputs, (np.arange(n_knots) + 0.5) / max(n_knots, 1))
        room = most - 1 - width - len(spline.knots)
        pairs = list(combinations(range(width), 2)) if width * (width - 1) <= 2 * room else []
        unscaled = cls(
            projection=projection,
            centre=centre,
            spline=spline,
            radial=True,
            pairs=np.array(pairs, dtype=int).reshape(-1, 2),
            mean=np.zeros(1),
            scale=np.ones(1),
        )
        values = unscaled.of(states, steps)
        mean, scale = values.mean(axis=0), np.maximum(values.std(axis=0), 0.1)
        mean[0], scale[0] = 0.0, 1.0
        return replace(unscaled, mean=mean, scale=scale)

    def widened(self, known: Array) -> "Basis":
        """For wider states, of which it was fitted on the `known` features [feature] alone.

        The others, which must come standardised, follow its inputs and have slopes only.
        """
        known, n_added, end = np.append(known, True), int(np.sum(~known)), 1 + len(self.centre)
        projection = np.zeros((len(known), len(self.centre)))
        projection[known] = self.projection
        return replace(
            self,
            projection=np.hstack([projection, np.eye(len(known))[:, ~known]]),
            centre=np.append(self.centre, np.zeros(n_added)),
            mean=np.insert(self.mean, end, np.zeros(n_added)),
            scale=np.insert(self.scale, end, np.ones(n_added)),
        )

    @property
    def families(self) -> Array:
        """[function]"""
        counts = [1, len(self.centre), len(self.spline.knots), len(self.pairs)]
        return np.repeat([CONSTANT, SLOPE, KNOT, PRODUCT], counts)

    def of(self, states: Array, steps: Array) -> Array:
        """[row, feature] and [row] -> [row, function]"""
        inputs = _with_step(states, steps) @ self.projection - self.centre
        np.clip(inputs, -_REACH, _REACH, out=inputs)
        distances = self.spline.of(inputs)
        values = np.hstack(
            [
                np.ones((len(inputs), 1)),
                inputs,
                np.exp(-(distances**2)) if self.radial else distances,
                inputs[:, self.pairs[:, 0]] * inputs[:, self.pairs[:, 1]],
            ]
        )
        values -= self.mean
        values /= self.scale
        return values


def _with_step(states: Array, steps: Array) -> Array:
    return np.column_stack([states, steps]).astype(float)
