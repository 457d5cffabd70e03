"""Weighted EM-EDM: a mixture of strategies over segments (HALIDE Eqs. 4 and 5)."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from halide_cli.cache import NO_CACHE, StageCache, stage
from halide_cli.diagnostics import Loop
from halide_cli.policies.network import Networks, log_softmax
from halide_cli.policies.per_state import ShrinkageSettings, train_shrunk, with_own_intercepts
from halide_cli.policies.settings import PolicySettings
from halide_cli.policies.stopping import EarlyStopping
from halide_cli.policies.symmetry import start_from_habits, start_from_responses
from halide_cli.stats.splits import hold_out
from halide_cli.trajectories import UNKNOWN_ACTION, Array, Sequences, Trajectories

if TYPE_CHECKING:
    from halide_cli.policies.trainer import EdmTrainer

_FLOOR = 1e-9  # keeps a strategy that has lost every segment trainable


@dataclass(frozen=True, eq=False)
class Segments(Sequences):
    """Runs of rows within one student and one high-level state.

    >>> two_students = Sequences(np.array([3, 2]))
    >>> segments = Segments.from_labels(two_students, np.array([0, 0, 1, 1, 1]), n_states=2)
    >>> segments.lengths, segments.states
    (array([2, 1, 2]), array([0, 1, 1]))
    """

    states: Array  # [segment]
    n_states: int

    @classmethod
    def from_labels(cls, sequences: Sequences, labels: Array, n_states: int) -> "Segments":
        starts = np.flatnonzero((sequences.steps == 0) | (np.diff(labels, prepend=-1) != 0))
        return cls(np.diff(starts, append=len(labels)), labels[starts], n_states)

    @classmethod
    def whole(cls, sequences: Sequences) -> "Segments":
        """Each trajectory as one segment."""
        return cls(sequences.lengths, np.zeros(len(sequences.lengths), int), 1)

    @property
    def labels(self) -> Array:
        """Each row's high-level state. [row]"""
        return self.states[self.owners]


@dataclass(frozen=True, eq=False)
class Mixture:
    networks: Networks
    priors: Array  # rho: [strategy]
    strategy_given_state: Array  # [high-level state, strategy]


def likelihoods_of(policies: Array, actions: Array) -> Array:
    """pi_o(a | x): [row, strategy]. An unknown action is evidence for no strategy."""
    taken = policies[np.arange(len(actions)), :, actions] + 1e-100
    return np.where((actions == UNKNOWN_ACTION)[:, None], 1.0, taken)


def responsibilities(log_likelihoods: Array, segments: Sequences, priors: Array) -> Array:
    """u of Eq. 4, with no quality weights. [row, strategy] -> [segment, strategy]

    >>> likelihoods = np.array([[0.9, 0.3], [0.9, 0.3], [0.2, 0.8]])
    >>> segments = Sequences(np.array([2, 1]))
    >>> responsibilities(np.log(likelihoods), segments, priors=np.array([0.5, 0.5]))
    array([[0.9, 0.1],
           [0.2, 0.8]])
    """
    evidence = np.add.reduceat(log_likelihoods, segments.starts)
    return np.exp(log_softmax(evidence + np.log(priors)))


def predictive_log_likelihoods(log_likelihoods: Array, segments: Segments, given: Array) -> Array:
    """log P(a_t | the segment's earlier actions), starting from P(strategy | state). [row]"""
    before = np.cumsum(log_likelihoods, axis=0) - log_likelihoods
    before -= before[segments.starts][segments.owners]
    log_belief = log_softmax(before + np.log(given + _FLOOR)[segments.labels])
    return np.logaddexp.reduce(log_belief + log_likelihoods, axis=1)


class PolicyLearner:
    """Fits policies to one set of weighted demonstrations, stopping on held-out students."""

    def __init__(
        self,
        trajectories: Trajectories,
        weights: Array,
        settings: PolicySettings,
        rng: np.random.Generator,
        device: str,
        cache: StageCache = NO_CACHE,
    ) -> None:
        settings = PolicySettings.within(settings)
        self._data, self._settings, self._rng, self._device = trajectories, settings, rng, device
        self._fitted, self.held_out = hold_out(trajectories, settings.holdout, rng)
        self._weights = np.maximum(weights / weights.max(), _FLOOR)
        self._fitted_weights = self._weights * self._fitted
        self.stages = cache.given(trajectories, self._weights, self.held_out, settings, rng, device)

    def log_likelihoods(self, networks: Networks) -> Array:
        return networks.log_likelihoods(self._data.states, self._data.actions)

    def held_out_loss(self, log_likelihoods: Array) -> float:
        """The quality-weighted log loss, from the held-out rows' log-likelihoods."""
        return -float(np.average(log_likelihoods, weights=self._weights[self.held_out]))

    @stage
    def fit_one(self) -> tuple[Networks, Loop]:
        """One EDM policy for every row (Eq. 3)."""
        data = self._data
        start = Networks.initial(
            data.states.shape[1], self._settings.hidden_units, data.n_actions, self._rng
        )
        trainer = self._trainer(start)
        states, actions = data.states[self.held_out], data.actions[self.held_out]
        stopping = EarlyStopping[Networks](self._settings, data.n_rows)
        for n_updates in stopping.rounds():
            policy = trainer.train(self._fitted_weights[:, None], n_updates)
            log_likelihoods = policy.log_likelihoods(states, actions)[:, 0]
            stopping.offer(policy, self.held_out_loss(log_likelihoods))
        return stopping.best, stopping.loop

    @stage
    def fit_per_state(
        self, single: Networks, beliefs: Array, shrinkage: ShrinkageSettings
    ) -> tuple[Mixture, Loop]:
        """A policy for each state, shrunk to `single`. `beliefs` [row, state] share out rows."""
        data, held, fixed = self._data, self.held_out, np.eye(beliefs.shape[1])
        row_weights = (beliefs + _FLOOR) * self._fitted_weights[:, None]
        held_weights = beliefs[held] * self._weights[held, None]
        states, actions = data.states[held], data.actions[held]
        start = with_own_intercepts(
            single, data.states, data.actions, row_weights, shrinkage.prior_count
        )
        networks, loop = train_shrunk(
            start,
            partial(self._trainer(start).train, row_weights),
            lambda tried: (held_weights * tried.log_likelihoods(states, actions)).sum(axis=0),
            held_weights.sum(),
            shrinkage.pooling,
            EarlyStopping(self._settings, data.n_rows),
        )
        return Mixture(networks, fixed.mean(axis=0), fixed), loop

    @stage
    def split(
        self, single: Networks, segments: Segments, n_strategies: int
    ) -> tuple[Mixture, Loop]:
        """EM from two kinds of start. Habits, the simpler, win within one standard error."""
        data, fitted, states, rng = self._data, self._fitted, segments.states, self._rng
        responses, habits = (
            self._iterate(*start, segments, EarlyStopping(self._settings, data.n_rows))
            for start in [
                start_from_responses(data, single, segments, states, fitted, n_strategies, rng),
                start_from_habits(data, single, segments, fitted, n_strategies, rng),
            ]
        )
        first, second = (
            self._held_out_scores(self.log_likelihoods(mixture.networks), mixture, segments)
            for mixture, _ in (responses, habits)
        )
        students = np.unique(data.owners[self.held_out], return_inverse=True)[1]
        gains = np.bincount(students, (first - second) * self._weights[self.held_out])
        standard_error = gains.std() / np.sqrt(len(gains))
        return responses if gains.mean() > standard_error else habits

    @stage
    def refine(self, mixture: Mixture, segments: Segments) -> tuple[Mixture, Loop]:
        """EM on new segments, warm-started from `mixture`."""
        stopping = EarlyStopping[Mixture](self._settings, self._data.n_rows)
        shares = self._expect(mixture.networks, mixture.priors, segments, stopping)
        return self._iterate(mixture.networks, shares, segments, stopping)

    def _iterate(
        self, start: Networks, shares: Array, segments: Segments, stopping: EarlyStopping[Mixture]
    ) -> tuple[Mixture, Loop]:
        trainer = self._trainer(start)
        for n_updates in stopping.rounds():
            networks = trainer.train(self._row_weights(shares, segments), n_updates)
            shares = self._expect(networks, self._priors(shares, segments), segments, stopping)
        return stopping.best, stopping.loop

    def _expect(
        self,
        networks: Networks,
        priors: Array,
        segments: Segments,
        stopping: EarlyStopping[Mixture],
    ) -> Array:
        """The E-step. It also offers the mixture, scored on held-out students, to `stopping`."""
        log_likelihoods = self.log_likelihoods(networks)
        shares = responsibilities(log_likelihoods, segments, priors)
        priors = self._priors(shares, segments)
        fitted = self._fitted[segments.starts]
        counts = np.tile(priors, (segments.n_states, 1))  # one pseudo-segment per state
        np.add.at(counts, segments.states[fitted], shares[fitted])
        given = counts / counts.sum(axis=1, keepdims=True)
        mixture = Mixture(networks, priors, given)
        scores = self._held_out_scores(log_likelihoods, mixture, segments)
        stopping.offer(mixture, self.held_out_loss(scores))
        return shares

    def _held_out_scores(
        self, log_likelihoods: Array, mixture: Mixture, segments: Segments
    ) -> Array:
        """The causal log-likelihood of each held-out row, given the segments."""
        held = self.held_out[segments.starts]
        return predictive_log_likelihoods(
            log_likelihoods[self.held_out],
            Segments(segments.lengths[held], segments.states[held], segments.n_states),
            mixture.strategy_given_state,
        )

    def _priors(self, shares: Array, segments: Segments) -> Array:
        totals = shares[self._fitted[segments.starts]].sum(axis=0) + _FLOOR
        return totals / totals.sum()

    def _row_weights(self, shares: Array, segments: Segments) -> Array:
        """c = u * w of Eq. 5, and 0 on held-out students. [row, strategy]"""
        return (shares[segments.owners] + _FLOOR) * self._fitted_weights[:, None]

    def _trainer(self, start: Networks) -> "EdmTrainer":
        from halide_cli.policies.trainer import EdmTrainer  # torch is slow to import

        data = self._data
        return EdmTrainer(start, data.states, data.actions, self._settings, self._rng, self._device)
