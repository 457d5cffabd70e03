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


@pytest.mark.parametrize(("logged", "departure"), [(True, 1), (False, 0.3)])
def test_weak_evidence_carries_further_with_logged_chances(monkeypatch, logged, departure):
    def weak(*arguments):
        return replace(fit_advantage(*arguments), evidence=1.3)

    monkeypatch.setattr("halide_cli.methods.gain.fit_advantage", weak)
    predictor, _ = fit("halide_gain", Tutor(n_features=6).log(50, logged))
    assert predictor.departure == pytest.approx(departure)


@pytest.mark.parametrize(
    "shown",
    [
        Tutor("none", n_features=6).log(400),
        Tutor("none", n_features=6, hidden=0.2).log(2000, logged=False),
        replace(Tutor(n_features=6).log(50), returns=np.ones(50)),
    ],
    ids=["actions do nothing", "a hidden cause", "equal grades"],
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
    assert fit("halide_gain", shown, hidden_cause=0)[0].departure == 1


def test_an_action_that_was_never_tried_is_not_promoted():
    shown = Tutor(n_features=6, n_actions=2).log(1000)
    data = replace(shown.trajectories, n_actions=3)
    predictor, _ = fit("halide_gain", replace(shown, trajectories=data))
    assert predictor.departure == 1
    assert 0 < replay(predictor, data).probabilities[:, 2].max() < 0.001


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
    z = decision_quality(shown, rng, Diagnostics())
    assert np.corrcoef(z, added)[0, 1] > 0.8 > 0.2 > np.corrcoef(shown.quality, added)[0, 1]
    assert 0.8 < z.std() <= 1
    assert decision_quality(replace(tutor, shape="none").log(300), rng, Diagnostics()).std() < 0.5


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
