"""The high-level states: what marks them, where they lie, and how students move among them."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from halide_cli.explain.evidence import Evidence
from halide_cli.explain.names import distinct
from halide_cli.pages.text import listed
from halide_cli.trajectories import Array, Sequences

MARKERS = 5  # for each state
SMALLEST_CONTRAST = 0.1  # standard deviations
NAMING_EFFECT = 0.2  # Cohen's h, of an action's share in a state against that elsewhere
STRETCH = 0.7  # the share of the variance of being in a state that the step alone explains
MAP_POINTS = 1000
PATH_STEPS = 40  # of a student drawn on the map
_MAP_DIMENSIONS = 50


@dataclass(frozen=True)
class Marker:
    feature: int
    name: str
    contrast: float  # the mean here less the mean elsewhere, in training standard deviations
    here: str  # the two means in the user's units; empty for a derived feature
    elsewhere: str


@dataclass(frozen=True, eq=False)
class StateProfile:
    number: int  # from 1
    share: float  # of decisions
    students: int
    contrasts: Array  # [feature]
    markers: list[Marker]
    stretch: bool  # the step nearly decides who is in it
    name: str = ""


@dataclass(frozen=True, eq=False)
class Path:
    role: str  # steadiest or most shifting
    student: int
    points: Array  # [step, 2]
    states: Array  # [step]

    @property
    def visits(self) -> list[int]:
        return [int(state) + 1 for state, _ in groupby(self.states)]


@dataclass(frozen=True, eq=False)
class StateMap:
    points: Array  # [sampled row, 2]
    states: Array  # [sampled row]
    paths: list[Path]


def profile_states(evidence: Evidence, states: Array) -> list[StateProfile]:
    """One profile for each state that the log visits."""
    values, names = evidence.trajectories.states, evidence.model.encoder.feature_names
    total = values.sum(axis=0, dtype=np.float64)
    profiles, phrases = [], []
    for state in np.unique(states):
        inside = states == state
        here, count = values[inside].sum(axis=0, dtype=np.float64), int(inside.sum())
        contrasts = np.zeros_like(total)
        if count < len(states):
            contrasts = here / count - (total - here) / (len(states) - count)
            contrasts[~evidence.common] = 0
        markers = [
            Marker(f, names[f], float(contrasts[f]), *_means(evidence, f, inside))
            for f in np.argsort(-np.abs(contrasts), kind="stable")[:MARKERS].tolist()
            if abs(contrasts[f]) >= SMALLEST_CONTRAST
        ]
        students = len(np.unique(evidence.log.owners[inside]))
        steps = _stretch(evidence.log.steps, inside)
        profiles.append(
            StateProfile(
                int(state) + 1, count / len(states), students, contrasts, markers, bool(steps)
            )
        )
        phrases.append([steps] if steps else _behaviour(evidence, inside))
    names = distinct(phrases, "state", [each.number for each in profiles])
    return [replace(each, name=name) for each, name in zip(profiles, names, strict=True)]


def _stretch(steps: Array, inside: Array) -> str:
    """The steps [row] that a state [row] takes up, if it is no more than those.

    The test is the adjusted R² of being in the state on the step, as a category.

    >>> steps = np.tile(np.arange(6), 10)
    >>> _stretch(steps, np.isin(steps, [0, 1, 2, 4]))
    'decisions 1 to 3 and 5'
    """
    shares = np.bincount(steps, inside) / np.bincount(steps)
    freedom = len(steps) - len(shares)
    if ((inside - shares[steps]) ** 2).sum() >= (1 - STRETCH) * inside.var() * freedom:
        return ""
    edges = np.flatnonzero(np.diff(np.pad(shares > 0.5, 1))).reshape(-1, 2)
    runs = [f"{start + 1}" + f" to {stop}" * (stop > start + 1) for start, stop in edges.tolist()]
    runs[3:] = ["others"] if runs[3:] else []
    return f"decision{'s' * int((shares > 0.5).sum() > 1)} {listed(runs)}"


def _behaviour(evidence: Evidence, inside: Array) -> list[str]:
    """Phrases for what students do in a state [row], against what they do elsewhere."""
    if inside.all():
        return ["all decisions"]
    actions = evidence.model.encoder.actions
    taken = evidence.trajectories.actions[:, None] == np.arange(len(actions))
    here, elsewhere = (taken[rows].mean(axis=0) for rows in (inside, ~inside))
    h = 2 * (np.arcsin(np.sqrt(here)) - np.arcsin(np.sqrt(elsewhere)))
    # What students do says more than what they avoid, so it comes first.
    order = [a for a in np.lexsort((-np.abs(h), h < 0)) if abs(h[a]) >= NAMING_EFFECT]
    phrases = [f"{actions[a]} is {'more' if h[a] > 0 else 'less'} common" for a in order[:2]]
    return [f"where {phrases[0] if phrases else 'actions are as usual'}", *phrases[1:]]


def _means(evidence: Evidence, feature: int, inside: Array) -> tuple[str, ...]:
    """A feature's mean inside and outside a state, in the log's own units."""
    encoder, table = evidence.model.encoder, evidence.log.features
    indicators = [(name, None) for name in encoder.flagged] + [
        (name, category)
        for name, categories in zip(encoder.categorical, encoder.categories, strict=True)
        for category in categories
    ]
    if feature < len(encoder.numeric):
        column = table[encoder.numeric[feature]]
        return _amounts(column[inside].mean(), column[~inside].mean())
    if (index := feature - len(encoder.numeric)) < len(indicators):
        name, category = indicators[index]
        holds = table[name].isna() if category is None else table[name] == category
        return f"{holds[inside].mean():.0%}", f"{holds[~inside].mean():.0%}"
    return "", ""


def _amounts(*means: float) -> tuple[str, ...]:
    """With the same decimals: three digits of the largest, or more where they would look equal."""
    known = [mean for mean in means if np.isfinite(mean)] or [0.0]
    scale = min(max(map(abs, known)), 10 * np.ptp(known) or np.inf) or 1.0
    decimals = max(0, 2 - int(np.floor(np.log10(scale))))
    style = f"z,.{decimals}f" if decimals <= 6 and max(map(abs, known)) < 1e12 else ".3g"
    return tuple(
        format(mean, style).replace("-", "\u2212") if np.isfinite(mean) else "empty"
        for mean in means
    )


def pick_students(sequences: Sequences, states: Array) -> dict[str, int]:
    """The student who switches least and the one who visits most states, if any switches.

    Only the steps that are drawn count, and a short trajectory is steady too cheaply to qualify.
    """
    drawn = sequences.steps < PATH_STEPS
    lengths = np.minimum(sequences.lengths, PATH_STEPS)
    switched = drawn & (sequences.steps > 0) & (states != np.roll(states, 1))
    switches = np.add.reduceat(switched, sequences.starts, dtype=int)
    visits = np.zeros((len(lengths), states.max() + 1), bool)
    visits[sequences.owners[drawn], states[drawn]] = True
    # Of equally steady students, take one whose states are common.
    commonness = np.add.reduceat(np.bincount(states)[states], sequences.starts) / sequences.lengths
    steady = int(np.lexsort((-commonness, -lengths, switches, lengths < np.median(lengths)))[0])
    shifting = int(np.lexsort((switches, -visits.sum(axis=1)))[0])
    if switches[shifting] > switches[steady]:
        return {"steadiest": steady, "most shifting": shifting}
    return {"steadiest": steady}


def map_states(evidence: Evidence, states: Array, rng: np.random.Generator) -> StateMap | None:
    """t-SNE of a sample of decisions and of two whole students (THEMES Figure 5)."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    trajectories = evidence.trajectories
    students = pick_students(trajectories, states)
    drawn = {role: trajectories.rows_of(np.array([i]))[:PATH_STEPS] for role, i in students.items()}
    sample = rng.choice(len(states), min(len(states), MAP_POINTS), replace=False)
    rows = np.unique(np.concatenate([sample, *drawn.values()]))
    values = trajectories.states[rows]
    if len(np.unique(values, axis=0)) < 5:
        return None
    if min(values.shape) > _MAP_DIMENSIONS:
        values = PCA(_MAP_DIMENSIONS, random_state=0).fit_transform(values)
    points = TSNE(
        perplexity=min(30, (len(rows) - 1) / 3),
        init="pca" if values.shape[1] > 1 else "random",
        max_iter=400,
        angle=0.8,  # coarser far-field forces, at half the time
        random_state=0,
    ).fit_transform(values)
    paths = [
        Path(role, students[role], points[np.searchsorted(rows, own)], states[own])
        for role, own in drawn.items()
    ]
    return StateMap(points, states[rows], paths)
