"""The estimators against loops, other solvers and exact values."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_cli.value.assessment import ESTIMATORS, assess
from halide_cli.value.behaviour import Behaviour
from halide_cli.value.nested import NestedModel
from halide_cli.value.sequential import SequentialModel
from halide_cli.value.study import Study
from halide_cli.value.terms import effect_terms, outcome_terms
from halide_cli.value.weighting import weighted_sampling
from scripts.simulators.sequential import Drill, Workshop, fixed_policies, study_of

SMALL = Workshop().run(120, 0)
MIXED = np.random.default_rng(0).dirichlet([3, 3, 3], SMALL.n_rows)


def rows_of(study):
    return [range(start, start + n) for start, n in zip(study.starts, study.lengths, strict=True)]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=6))
def test_sums_stay_within_a_student(lengths):
    study = replace(SMALL, lengths=np.array(lengths))
    values = np.arange(1.0, sum(lengths) + 1)
    for rows in rows_of(study):
        for row in rows:
            assert study.so_far(values)[row] == values[rows.start : row + 1].sum()
            assert study.from_here(values)[row] == values[row : rows.stop].sum()
            assert study.following(values)[row] == (values[row + 1] if row + 1 in rows else 0)


def test_terms_do_not_hold_the_rows_own_action():
    # Swapping students' last actions keeps every share, and so every scale.
    actions = SMALL.actions.copy()
    actions[SMALL.last] = actions[SMALL.last][::-1]
    other = replace(SMALL, actions=actions)
    np.testing.assert_allclose(outcome_terms(other), outcome_terms(SMALL), atol=1e-9)
    np.testing.assert_allclose(
        effect_terms(other)[0].functions, effect_terms(SMALL)[0].functions, atol=1e-9
    )


def test_importance_sampling_is_the_weighted_mean():
    ratios = Behaviour.fit(SMALL).ratios(SMALL, MIXED)
    weights = np.array([ratios[rows].prod() for rows in rows_of(SMALL)])
    estimate = weighted_sampling(SMALL, ratios)
    value = np.average(SMALL.outcomes, weights=weights)
    assert estimate.gain == pytest.approx(value - SMALL.outcomes.mean())
    assert estimate.effective_students == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_fitted_q_and_doubly_robust_match_their_recursions():
    study, behaviour = SMALL, Behaviour.fit(SMALL)
    nested = NestedModel.fit(study, behaviour)
    model = SequentialModel.fit(nested)
    ratios, centred = behaviour.ratios(study, MIXED), study.outcomes - study.outcomes.mean()
    offered = np.hstack([nested.baseline.columns, model.effects.under(MIXED - behaviour.modelled)])

    def iterated(rows):
        terms = model.terms[rows]
        regress = np.linalg.solve(terms.T @ terms + model.penalty, terms.T)
        theta = np.zeros(terms.shape[1])
        for _ in range(400):
            ahead = np.where(study.last, centred[study.owners], np.roll(offered @ theta, -1))
            theta = regress @ ahead[rows]
        return theta

    fitted_q, doubly_robust = model.fitted_q(MIXED), model.doubly_robust(MIXED)
    assert fitted_q.gain == pytest.approx((offered[study.starts] @ iterated(slice(None))).mean())
    values = []
    for fold in study.parts.rows():
        theta = iterated(np.setdiff1d(np.arange(study.n_rows), fold))
        for student in np.unique(study.owners[fold]):
            value = centred[student]
            for row in reversed(rows_of(study)[student]):
                value = offered[row] @ theta + ratios[row] * (value - model.terms[row] @ theta)
            values.append(value)
    assert doubly_robust.gain == pytest.approx(np.mean(values))


def lesson_then_exercise(n):
    """Action 1 pays 1, but only at the second step and after action 1 at the first."""
    rng = np.random.default_rng(1)
    actions = (rng.random((n, 2)) < 0.3).astype(int)
    states = np.stack([np.zeros(n), actions[:, 0]], axis=1)[:, :, None]
    outcomes = actions.prod(axis=1) + 0.3 * rng.normal(size=n)
    chances = np.where(actions == 1, 0.3, 0.7)
    return study_of(states, actions, chances, np.ones((n, 2), bool), outcomes, 2)


@pytest.mark.parametrize("logged", [True, False])
def test_all_four_find_an_effect_that_needs_two_steps(logged):
    # Adding up the two single effects would give 2 x 0.7 x 0.3 = 0.42 for always:1.
    study = lesson_then_exercise(6000)
    if not logged:
        study = replace(study, propensities=np.full(study.n_rows, np.nan))
    values = assess(study, fixed_policies(study)).policies
    for name, truth in {"uniform": 0.16, "always:0": -0.09, "always:1": 0.91}.items():
        for estimator in ESTIMATORS:
            assert values[name].estimates[estimator].gain == pytest.approx(truth, abs=0.04)


def test_one_decision_gives_the_augmented_weighting_estimate():
    rng = np.random.default_rng(2)
    x = rng.normal(size=4000)
    chance = np.where(x > 0, 0.8, 0.25)
    treated = rng.random(len(x)) < chance
    outcomes = x + treated * (1 + x) + rng.normal(size=len(x))
    chances = np.where(treated, chance, 1 - chance)
    study = Study(np.ones(len(x), int), x[:, None], treated * 1, 2, chances, outcomes, ("x",))
    fit = np.polyval(np.polyfit(x[treated], outcomes[treated], 1), x)
    scores = fit + treated / chance * (outcomes - fit) - outcomes
    # The luck of the log's own draws has mean 0, and is taken out.
    effect = fit - np.polyval(np.polyfit(x[~treated], outcomes[~treated], 1), x)
    scores += (treated - chance) * effect
    found = assess(study, fixed_policies(study)).policies["always:1"]
    assert found.estimate.gain == pytest.approx(scores.mean(), abs=0.005)
    for error, of in ((found.estimate.error, 0), (found.value.error, outcomes)):
        assert error == pytest.approx((scores + of).std() / np.sqrt(len(x)), rel=0.1)


def test_units_and_the_order_of_actions_do_not_matter():
    order = np.array([2, 0, 1])
    other = replace(SMALL, outcomes=1e4 * SMALL.outcomes + 7, actions=order[SMALL.actions])
    near = 0.2 * MIXED + 0.8 * Behaviour.fit(SMALL).modelled  # so that many students follow it
    first = assess(SMALL, {"p": near}).policies["p"].estimates
    second = assess(other, {"p": near[:, np.argsort(order)]}).policies["p"].estimates
    for estimator in ESTIMATORS:
        expected = 1e4 * np.array(first[estimator].interval)
        np.testing.assert_allclose(second[estimator].interval, expected, rtol=1e-5)


def test_intervals_cover_on_a_tutor_that_the_model_does_not_fit():
    tutor, covered, signs = Workshop(), [], []
    truth = {f"always:{i}": tutor.gain(row, 20_000) for i, row in enumerate(np.eye(3))}
    for seed in range(15):
        study = tutor.run(600, seed)
        values = assess(study, fixed_policies(study), compare=False).policies
        intervals = {name: values[name].estimate.interval for name in truth}
        covered += [low <= truth[name] <= high for name, (low, high) in intervals.items()]
        signs.append(values["always:0"].verdict)
    assert np.mean(covered) >= 0.9
    assert signs.count("worse") >= 12  # the intervals are not merely wide


def test_intervals_widen_with_the_length_as_a_ceiling_makes_the_errors_grow():
    widths = []
    for tutor in (Drill(2), Drill(4), Drill(8)):
        studies = [tutor.run(2000, seed) for seed in range(5)]
        found = [assess(s, fixed_policies(s), compare=False).policies["always:0"] for s in studies]
        low, high = np.array([each.estimate.interval for each in found]).T
        assert np.mean((low < tutor.gain([1, 0])) & (tutor.gain([1, 0]) < high)) >= 0.8
        widths.append((high - low).mean())
    assert widths[2] > 2 * widths[1] > 3 * widths[0]
    long = Drill(20).run(2000, 0)
    assert assess(long, fixed_policies(long), compare=False).policies["always:0"].verdict == "worse"


def test_estimators_that_weigh_whole_trajectories_are_withheld_where_few_followed():
    study = Workshop(lean=0.5).run(600, 0)
    values = assess(study, fixed_policies(study)).policies
    assert set(values["uniform"].estimates) == set(ESTIMATORS)
    assert set(values["always:0"].estimates) == {"nested_mean", "fitted_q"}
