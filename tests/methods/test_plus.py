from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from halide_cli.policies.additive import AdditiveLearner
from halide_cli.policies.network import log_softmax
from halide_cli.policies.pooling import shares_of
from halide_cli.policies.switching import CausalLikelihood, Steps, Switching
from halide_cli.simulation.cohort import draw
from halide_cli.stats.splines import LinearSpline
from halide_cli.stats.splits import Parts
from halide_cli.trajectories import Sequences, replay
from scripts.simulators import planted

QUICK = {"max_updates": 60, "trees.max_trees": 15, "gru.max_updates": 24}


def losses(predictor, data):
    return -np.log(replay(predictor, data).probabilities[np.arange(data.n_rows), data.actions])


def log_loss(predictor, data):
    return losses(predictor, data).mean()


def random_problem(seed):
    rng = np.random.default_rng(seed)
    students = Sequences(np.array([3, 1, 5, 2]))
    n_rows = students.n_rows
    steps = Steps(
        shared=log_softmax(rng.normal(size=(3, n_rows)), axis=0),
        features=rng.normal(size=(2, n_rows)),
        state_belief=rng.dirichlet(np.ones(4), n_rows).T,
        cues=rng.normal(size=(3, n_rows)),
        first=students.steps == 0,
    )
    model = Switching.initial(steps, 2, rng)
    model = model.like(rng.normal(size=model.flat().size))
    return model, steps, rng.integers(3, size=n_rows), students, rng.random(4)


@pytest.mark.parametrize("seed", range(3))
def test_the_causal_likelihood_sums_every_path_of_strategies(seed):
    model, steps, actions, students, weights = random_problem(seed)
    policies = np.exp(model.log_policies(steps.shared, steps.features))
    hazards, fresh = model.redraws(steps)
    expected = 0.0
    for start, length, weight in zip(students.starts, students.lengths, weights, strict=True):
        total = 0.0
        for path in product(range(2), repeat=length):
            chance = 1.0
            for step, strategy in enumerate(path):
                row = start + step
                stays = step > 0 and strategy == path[step - 1]
                chance *= hazards[row] * fresh[strategy, row] + (1 - hazards[row]) * stays
                chance *= policies[strategy, actions[row], row]
            total += chance
        expected += weight * np.log(total)
    assert CausalLikelihood(steps, actions, students, weights)(model)[0] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_its_gradient_equals_finite_differences(seed):
    model, *problem = random_problem(seed)
    likelihood = CausalLikelihood(*problem)
    expected = approx_fprime(model.flat(), lambda flat: likelihood(model.like(flat))[0])
    np.testing.assert_allclose(likelihood(model)[1].flat(), expected, atol=1e-5)


def test_the_additive_policy_equals_scikit_learns_ridge_regression():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(1500, 3)).astype(np.float32)
    actions = draw(np.exp(log_softmax(np.abs(inputs) + inputs[:, ::-1])), rng)
    weights = rng.random((2, 1500)) * 2
    ours = np.exp(log_softmax(AdditiveLearner(inputs, actions, 3).fit(weights, 10).logits(inputs)))
    basis = np.hstack([inputs, LinearSpline.fit(inputs, 4).of(inputs)])
    basis[:, 3:] /= np.sqrt(3)  # a knot is penalised three times as much
    for copy, row_weights in enumerate(weights):
        peer = LogisticRegression(C=1 / 10, max_iter=500).fit(basis, actions, row_weights)
        np.testing.assert_allclose(ours[:, copy], peer.predict_proba(basis), atol=0.02)


def test_no_copy_is_trained_on_the_students_that_it_predicts():
    students = Sequences(np.arange(1, 13))
    parts = Parts.deal(students, np.random.default_rng(0))
    trained = parts.training_weights(np.ones(students.n_rows))
    for student in range(12):
        (part,) = set(parts.of_row[students.owners == student])
        totals = trained[:, students.owners == student].sum(axis=1)
        np.testing.assert_array_equal(totals > 0, np.arange(parts.count) != part)


def test_pooling_recovers_planted_shares_of_members():
    rng, truth = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    members = rng.dirichlet(np.full(4, 0.5), (3, 20_000))
    mixed = (members ** truth[:, None, None]).prod(axis=0)
    actions = draw(mixed / mixed.sum(axis=1, keepdims=True), rng)
    shares = shares_of(np.log(members), actions, np.ones(20_000))
    np.testing.assert_allclose(shares, truth, atol=0.02)


def test_strategies_add_to_the_shared_policy_where_they_are_planted():
    training, test = planted.split(planted.switching(2, n_students=100)[0])
    full, flat = (
        log_loss(planted.fit("halide_plus", training, QUICK | sizes)[0], test)
        for sizes in ({}, {"Q": 1, "O": 1})
    )
    assert full < flat - 0.08


@pytest.mark.parametrize("planted_strategies", [True, False])
def test_the_hierarchy_is_skipped_only_where_held_out_students_rule_it_out(planted_strategies):
    data, rng = planted.switching(2, n_students=80)[0], np.random.default_rng(0)
    if not planted_strategies:
        data = replace(data, actions=draw(np.exp(log_softmax(data.states[:, 3:6])), rng))
    predictor, found = planted.fit("halide_plus", data, QUICK | {"Q": 2})
    sizes = predictor.structure().strategy_given_state.shape
    assert sizes == ((2, 3) if planted_strategies else (1, 1))
    assert any("set method.O=3" in note for note in found.notes) != planted_strategies
    if not planted_strategies:
        forced, _ = planted.fit("halide_plus", data, QUICK | {"Q": 2, "O": 3})
        assert forced.structure().strategy_given_state.shape == (2, 3)


def test_the_shortcuts_for_many_actions_still_beat_a_linear_policy():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(2400, 3))
    logits = states @ rng.normal(size=(3, 12))
    logits[:, 0] += 4 * (states[:, 0] * states[:, 1] > 0)  # which no additive policy can learn
    truth = log_softmax(logits)
    actions = draw(np.exp(truth), rng)
    train, test = planted.split(planted.trajectories(rng, states, actions, 8, n_actions=12))
    predictor, _ = planted.fit("halide_plus", train, {"Q": 1, "O": 1, "gru": None})
    best = -truth[np.arange(2400), actions][-test.n_rows :].mean()
    linear = LogisticRegression().fit(train.states, train.actions).predict_log_proba(test.states)
    assert best < log_loss(predictor, test) < -linear[np.arange(test.n_rows), test.actions].mean()


def test_a_fixed_alpha_tilts_the_policy_and_a_chosen_one_does_not():
    rng = np.random.default_rng(0)
    good = np.arange(400) % 2
    data = planted.trajectories(rng, rng.normal(size=(400, 2)), good, n_steps=1, n_actions=2)
    for overrides, alpha, share in [({}, 0, 0.5), ({"alpha": 1}, 1, 0.88)]:  # sigmoid(2) = 0.88
        predictor, found = planted.fit(
            "halide_plus", data, QUICK | overrides, quality=4.0 * good - 2
        )
        assert found.chosen["alpha"] == alpha
        assert replay(predictor, data).probabilities[:, 1].mean() == pytest.approx(share, abs=0.06)


def test_the_fallbacks_cost_little_and_rescue_students_unlike_those_of_training():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(3000, 3))
    training, alike = planted.split(planted.trajectories(rng, states, states.argmax(1), 30))
    unlike = replace(alike, actions=rng.integers(3, size=alike.n_rows))
    guarded = planted.fit("halide_plus", training, QUICK)[0]
    certain = replace(guarded, contamination=0.0)
    # The fixed-share bound (Herbster and Warmuth), for each student: the hierarchy starts with
    # 97% of the belief, and each later step hands at most 1% of 3% of it back to the fallbacks.
    most = -np.log(1 - 0.03) - 29 * np.log(1 - 0.01 * 0.03)
    for data in (alike, unlike):
        extra = losses(guarded, data) - losses(certain, data)
        assert np.add.reduceat(extra, data.starts).max() <= most
    # Moving the trust costs ln(100) a student, and learning their habits about 0.2 a step.
    rescued = np.log(3) + np.log(100) / 30 + 0.2
    assert log_loss(guarded, unlike) < rescued < log_loss(certain, unlike) / 2

    # One long student, whose first 100 actions are forced, is trusted again soon after.
    forced = replace(alike, lengths=np.array([alike.n_rows]), actions=alike.actions.copy())
    forced.actions[:100] = 0
    recovered = replay(guarded, forced).probabilities[np.arange(alike.n_rows), forced.actions]
    assert -np.log(recovered[150:250]).mean() < 0.5
