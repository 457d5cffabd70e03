from dataclasses import replace

import numpy as np
import pytest

import halide_cli
from halide_cli.diagnostics import Diagnostics
from halide_cli.methods.base import FitContext, load_method
from halide_cli.methods.credit import decision_quality
from halide_cli.rewards.advantage import fit_advantage
from halide_cli.settings import read_preset
from halide_cli.simulation.catalogue import simulation
from halide_cli.trajectories import replay
from scripts.simulators.effect_shapes import Quizzed, Tutor
from scripts.simulators.history import Encoded
from scripts.simulators.outside import Outside


def fit(name, shown, **overrides):
    context = FitContext(np.random.default_rng(0))
    return load_method(name, overrides).fit(shown, context), context.diagnostics


@pytest.mark.parametrize(
    "tutor",
    [
        Tutor("dense", n_features=6, n_actions=2, lengths=(1, 14)),
        Tutor("bumps", n_features=6, n_actions=5, lengths=(3, 5)),
        Tutor("crossed", n_features=6),
        Tutor("sparse", n_features=30, n_actions=4, lengths=(1, 1)),
    ],
    ids=lambda tutor: tutor.shape,
)
def test_it_teaches_on_tutors_of_other_builds(tutor):
    predictor, diagnostics = fit("halide_gain", tutor.log(2000), C=0.1)
    assert tutor.share_of_headroom(predictor, 500) > 0.6
    assert diagnostics.chosen["departure"] == 1


def test_a_small_log_teaches_where_a_quiz_shows_what_the_actions_did():
    tutor = Quizzed()
    assert tutor.share_of_headroom(fit("halide_gain", tutor.log(240))[0], 500) > 0.5


def test_it_teaches_by_what_many_rough_measures_say_together():
    class Rough(Outside):
        """Each student has a best action. By one row, a policy gains at most 1.58 of 8."""

        n_actions = 2

        def begin(self, n, seed):
            self.rng, self.steps = np.random.default_rng(seed), 0
            self.kind, self.learned = self.rng.choice([-1, 1], n), np.zeros(n)
            return self.measure()

        def measure(self):
            return (self.kind + 4 * self.rng.normal(size=len(self.kind)))[:, None]

        def step(self, students, actions):
            self.learned += self.kind * (2 * actions - 1)
            self.steps += 1
            return self.measure(), np.full(len(students), self.steps < 8), self.learned

    tutor = Rough()
    assert tutor.value(fit("halide_gain", tutor.log(2000, 0), C=0.01)[0], 2000) > 2.1


def test_counts_of_earlier_actions_do_not_pass_for_mediators():
    tutor = Quizzed()
    shown = tutor.log(400)
    plain, beside_history = (
        predictor.advantage.evidence
        for predictor in (
            fit("halide_gain", shown, C=0.01)[0],
            Encoded.fit(load_method("halide_gain", {"C": 0.01}), shown).predictor,
        )
    )
    assert plain > 100 and np.log(beside_history) == pytest.approx(np.log(plain), rel=0.25)


class Wearing(Outside):
    """Over 24 steps, a hint is the best action, until half of the steps have had one."""

    n_actions = 3

    def begin(self, n, seed):
        self.rng, self.hints, self.steps = np.random.default_rng(seed), np.zeros(n), 0
        self.traits = self.rng.normal(size=(n, 2))
        return self.traits

    def step(self, students, actions):
        self.hints, self.steps = self.hints + (actions == 0), self.steps + 1
        outcomes = -((self.hints - 12) ** 2) / 16 + self.rng.normal(size=len(students))
        return self.traits, np.full(len(students), self.steps < 24), outcomes


def test_it_holds_back_where_always_taking_the_best_action_would_harm():
    tutor, method = Wearing(), load_method("halide_gain", {"C": 0.01})
    policy = Encoded.fit(method, tutor.log(300, 0))
    assert tutor.value(policy, 500) > tutor.value(None, 500) + 0.5
    assert policy.predictor.boldness < method.boldness / 8
    greedy = replace(policy, predictor=replace(policy.predictor, boldness=method.boldness))
    assert tutor.value(greedy, 500) < tutor.value(policy, 500) - 0.2


def test_it_learns_from_the_history_that_an_action_wears_off():
    encoded, shown = Encoded.of(Wearing().log(2000, 0))
    data = shown.trajectories
    usual, rng = np.full((data.n_rows, 3), 1 / 3), np.random.default_rng(0)
    mean, _ = fit_advantage(shown, usual, encoded.tracker, 0.1, rng).of(
        data.states, data.steps, usual
    )
    hints = (data.actions == 0).reshape(-1, 24)
    expected = (hints.cumsum(axis=1) - hints).ravel() + (23 - data.steps) / 3
    assert np.corrcoef(mean[:, 0], expected)[0, 1] < -0.8


def test_it_is_bold_over_long_episodes_whose_decisions_do_not_interfere():
    tutor = Tutor(n_features=6, lengths=(20, 24))
    predictor, diagnostics = fit("halide_gain", tutor.log(800), C=0.1, boldness=5)
    assert predictor.boldness == 5 and len(diagnostics.notes) == 1


def test_an_action_that_ends_the_episode_sooner_is_not_blamed_for_it():
    class Finishing(Wearing):
        """Action 0 helps to finish, which scores 1. The longer it takes, the more students quit."""

        def step(self, students, actions):
            self.hints[students] += (actions == 0) * (self.rng.random(len(students)) < 0.7)
            finished = self.hints[students] >= 3
            goes_on = ~finished & (self.rng.random(len(students)) > 0.06)
            return np.column_stack([self.hints, self.traits[:, 0]])[students], goes_on, finished

    tutor = Finishing()
    policy = Encoded.fit(load_method("halide_gain", {"C": 0.01}), tutor.log(600, 0))
    assert tutor.value(policy, 2000) > tutor.value(None, 2000) + 0.15


@pytest.mark.parametrize(
    ("logged", "evidence", "departure"), [(True, 0.5, 1), (False, 1.3, 0.3), (False, 0.5, 0)]
)
def test_only_estimated_propensities_need_evidence(monkeypatch, logged, evidence, departure):
    def weak(*arguments):
        return replace(fit_advantage(*arguments), evidence=evidence)

    monkeypatch.setattr("halide_cli.methods.gain.fit_advantage", weak)
    predictor, diagnostics = fit("halide_gain", Tutor(n_features=6).log(50, logged))
    assert predictor.departure == pytest.approx(departure, abs=0.01)
    assert ("no evidence" in diagnostics.notes[0]) == logged


@pytest.mark.parametrize(
    "shown",
    [
        Tutor("none", n_features=6).log(400, logged=False),
        Tutor("none", n_features=6, hidden=0.2).log(2000, logged=False),
        replace(Tutor(n_features=6).log(50), returns=np.ones(50)),
        replace(Tutor(lengths=(4, 4)).log(50), propensities=np.ones(200)),
    ],
    ids=["actions do nothing", "a confounder", "equal grades", "no action was drawn"],
)
def test_without_evidence_it_is_exactly_the_imitator(shown):
    (teacher, diagnostics), (imitator, _) = fit("halide_gain", shown), fit("logistic", shown)
    offered, usual = (replay(p, shown.trajectories).probabilities for p in (teacher, imitator))
    np.testing.assert_array_equal(offered, usual)
    assert "imitates the students" in diagnostics.notes[0]
    assert any("estimated" in note for note in diagnostics.notes) == (shown.propensities is None)


def test_without_its_wariness_the_hidden_cause_would_mislead_it(monkeypatch):
    monkeypatch.setattr("halide_cli.rewards.advantage._strongest_feature", lambda _: 0.0)
    shown = Tutor("none", n_features=6, hidden=0.2).log(2000, logged=False)
    assert fit("halide_gain", shown, hidden_cause=0)[0].departure > 0.99


def test_an_action_that_was_never_tried_is_not_promoted():
    shown = Tutor(n_features=6, n_actions=2).log(1000)
    data = replace(shown.trajectories, n_actions=3)
    predictor, _ = fit("halide_gain", replace(shown, trajectories=data))
    assert predictor.departure > 0.99
    assert 0 < replay(predictor, data).probabilities[:, 2].max() < 0.001


def test_a_good_action_that_is_too_rare_to_promote_does_not_hold_back_the_others():
    class Rarely(Tutor):
        def _usual(self, states, ability, previous=None):
            return np.tile([0.497, 0.497, 0.006], (len(states), 1))

        def effects(self, states):
            return np.tile([0.0, 0.5, 3.0], (len(states), 1))

    shown = Rarely(n_features=6, lengths=(2, 2)).log(1000)
    predictor, _ = fit("halide_gain", shown, C=0.01)
    assert replay(predictor, shown.trajectories).probabilities[:, 1].mean() > 0.9


@pytest.mark.parametrize(("name", "least"), [("cql", 0.25), ("awbc", 0.05)])
def test_the_baselines_that_aim_at_reward_beat_the_students(name, least):
    tutor = Tutor(n_features=6, lengths=(1, 3))
    predictor, _ = fit(name, tutor.log(2000), max_updates=300)
    assert predictor.teaches and tutor.share_of_headroom(predictor, 1000) > least


def test_credit_follows_what_each_decision_added_and_fades_without_evidence():
    tutor, rng = Tutor(n_features=6), np.random.default_rng(0)
    shown = tutor.log(1500)
    data = shown.trajectories
    added = tutor.effects(data.states)[np.arange(data.n_rows), data.actions]
    z = decision_quality(shown, None, rng, Diagnostics())
    assert np.corrcoef(z, added)[0, 1] > 0.8 > 0.2 > np.corrcoef(shown.quality, added)[0, 1]
    assert 0.8 < z.std() <= 1
    assert (
        decision_quality(replace(tutor, shape="none").log(300), None, rng, Diagnostics()).std()
        < 0.5
    )


@pytest.mark.parametrize("data", ["e", "e_plus_i"])
def test_credit_by_decision_changes_the_weighted_methods_alone(data):
    tutor = simulation(read_preset("dataset", "planted", {"scale": 0.1}))

    def model(method, credit):
        options = {"settings": {"max_updates": 10}, "quality": {"credit": credit}, "data": data}
        dataset = {"columns.propensity": "propensity"}
        return halide_cli.fit(
            tutor.decisions, tutor.students, method=method, dataset=dataset, **options
        ).id

    assert model("edm_w", "student") != model("edm_w", "decision")
    assert model("bc", "student") == model("bc", "decision")
