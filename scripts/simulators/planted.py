"""Trajectories with planted high-level states and strategies, and scores against that truth."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from halide_cli.cache import NO_CACHE
from halide_cli.methods.base import FitContext, load_method
from halide_cli.simulation.cohort import draw
from halide_cli.trajectories import Demonstrations, Trajectories, replay


def runs(rng, n_students, n_steps, n_kinds, shortest, longest):
    """Labels [row] that change to another kind every `shortest` to `longest` steps."""
    labels = []
    for _ in range(n_students):
        kinds = np.cumsum(rng.integers(1, max(2, n_kinds), n_steps)) + rng.integers(n_kinds)
        lengths = rng.integers(shortest, longest + 1, n_steps)
        labels.append(np.repeat(kinds % n_kinds, lengths)[:n_steps])
    return np.concatenate(labels)


def trajectories(rng, states, actions, n_steps, n_actions=3):
    states = (states - states.mean(0)) / states.std(0)
    gaps = rng.exponential(size=len(states)) * (np.arange(len(states)) % n_steps > 0)
    lengths = np.full(len(states) // n_steps, n_steps)
    return Trajectories(lengths, states.astype(np.float32), actions, gaps, n_actions)


def regimes(seed, n_students=244, n_steps=10, n_features=130, n_regimes=6, separation=0.5):
    """Regimes that shift the mean, behind 12 stronger factors that all regimes share."""
    rng = np.random.default_rng(seed)
    labels = runs(rng, n_students, n_steps, n_regimes, n_steps // 3, 2 * n_steps // 3)
    n_factors = min(12, n_features // 4)
    states = rng.normal(size=(len(labels), n_factors)) @ rng.normal(size=(n_factors, n_features))
    states += separation * rng.normal(size=(n_regimes, n_features))[labels]
    states += rng.normal(size=states.shape)
    return trajectories(rng, states, rng.integers(3, size=len(labels)), n_steps), labels


def switching(seed, n_students=200, n_features=10, hint=0.7, slope=2.5, lean=0.0):
    """3 strategies that switch every 10 to 15 steps of 40. The state only hints at which."""
    rng = np.random.default_rng(seed)
    strategies = runs(rng, n_students, 40, 3, 10, 15)
    states = rng.normal(size=(len(strategies), n_features))
    weights = slope * rng.normal(size=(3, n_features - 3, 3)) / np.sqrt(n_features - 3)
    logits = np.einsum("rf,rfa->ra", states[:, 3:], weights[strategies])
    logits += lean * np.eye(3)[strategies]
    states[:, :3] += hint * np.eye(3)[strategies]
    return trajectories(rng, states, draw(softmax(logits, axis=1), rng), 40), strategies


def telling_rewards(seed, n_students=120, hint=1.5, lean=4.0):
    """3 regimes that last 4 to 10 steps of 30. The state only hints at which, while each regime
    rewards its own action: students take it with log odds of `lean` against either other."""
    rng = np.random.default_rng(seed)
    labels = runs(rng, n_students, 30, 3, 4, 10)
    states = rng.normal(size=(len(labels), 4))
    states[:, :3] += hint * np.eye(3)[labels]
    actions = draw(softmax(lean * np.eye(3)[labels], axis=1), rng)
    return trajectories(rng, states, actions, 30), labels


def per_state_rules(seed, n_students, spread):
    """6 clear regimes, whose rules depart by `spread` from a common one; and the true policy."""
    data, labels = regimes(seed, n_students, n_features=12, separation=1.5)
    rng = np.random.default_rng([seed, 1])
    weights = (rng.normal(size=(12, 3)) + spread * rng.normal(size=(6, 12, 3))) / np.sqrt(12)
    probabilities = softmax(np.einsum("rf,rfa->ra", data.states, weights[labels]), axis=1)
    return replace(data, actions=draw(probabilities, rng)), probabilities


def split(data, share=0.75):
    early = np.arange(len(data.lengths)) < share * len(data.lengths)
    return data.select(early), data.select(~early)


def fit(name, data, overrides=None, seed=0, quality=None, cache=NO_CACHE):
    """A fitted predictor and its diagnostics."""
    n_students = len(data.lengths)
    z = np.random.default_rng(1).normal(size=n_students) if quality is None else quality
    demonstrations = Demonstrations(data, z[data.owners], z, np.zeros(n_students, int))
    context = FitContext(np.random.default_rng(seed), cache=cache)
    return load_method(name, overrides).fit(demonstrations, context), context.diagnostics


def auc(data, probabilities):
    return roc_auc_score(data.actions, probabilities, multi_class="ovr", average="weighted")


def causal_auc(predictor, data):
    return auc(data, replay(predictor, data).probabilities)


def segmentation_ari(predictor, data, truth):
    """Of a hierarchy's high-level states, found with hindsight."""
    scores = predictor.mixture.networks.log_likelihoods(data.states, data.actions)
    return adjusted_rand_score(truth, predictor.regulated_segments(data, scores).labels)


def divergence(predictor, data, probabilities):
    """The mean Kullback-Leibler divergence of the causal predictions from the true ones."""
    return entropy(probabilities, replay(predictor, data).probabilities, axis=1).mean()
