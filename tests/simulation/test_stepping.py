import hashlib
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from halide_cli.data.quality import normalised_gain
from halide_cli.errors import InputError
from halide_cli.settings import read_preset
from halide_cli.simulation import outcomes
from halide_cli.simulation.catalogue import SOURCES, fresh_cohort, simulation, tables
from halide_cli.simulation.draws import CommonDraws


def config(source, **changes):
    return read_preset("dataset", source, changes)


def digests(simulated):
    frames = (simulated.decisions, simulated.students)
    texts = (frame.to_csv(index=False, lineterminator="\n") for frame in frames)
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]


def gains(students):
    return normalised_gain(students["pretest"] / 100, students["posttest"] / 100).to_numpy()


def test_the_default_data_is_the_releases_byte_for_byte():
    node = config("simulated")
    assert digests(simulation(node)) == ["18fc0d4f283e2764", "a947f3c02998f987"]
    del node["explore"]  # as in a config that was written for the release
    assert digests(simulation(node)) == ["18fc0d4f283e2764", "a947f3c02998f987"]


def test_the_planted_tutor_is_frozen():
    simulated = simulation(config("planted"))
    # The logged propensities are unrounded, and their last bit depends on the processor.
    rounded = replace(simulated, decisions=simulated.decisions.round({"propensity": 6}))
    assert digests(rounded) == ["decfbf96a2919f20", "8dc91e773cbe3c9f"]


def test_the_planted_tutor_has_its_shape_and_headroom():
    simulated = simulation(config("planted", scale=4))
    assert set(simulated.decisions.groupby("student").size()) == {6, 7, 8, 9, 10}
    assert simulated.decisions.shape[1] == 5 + 12
    assert 0.45 < outcomes.headroom(config("planted")) / gains(simulated.students).std() < 0.55


@pytest.mark.parametrize(
    "node", [config("planted", scale=8), config("simulated", explore=0.4, scale=8)]
)
def test_logged_propensities_are_true(node):
    decisions = simulation(node).decisions
    assert decisions["propensity"].between(node["explore"] / 3, 1).all()
    for action in decisions["action"].unique():
        weights = (decisions["action"] == action) / decisions["propensity"]
        assert weights.mean() == pytest.approx(1, abs=0.04)


def test_a_tutor_that_draws_every_choice_logs_a_third():
    assert np.allclose(simulation(config("simulated", explore=1)).decisions["propensity"], 1 / 3)


def test_propensities_are_mapped_or_left_out_and_never_a_feature():
    for node, logged in [
        (config("simulated"), False),
        (config("simulated", explore=0.1), True),
        (config("planted"), True),
        (config("planted", **{"columns.propensity": None}), False),
    ]:
        decisions, _, reading = tables(node)
        assert ("propensity" in decisions) == bool(reading["columns"].get("propensity")) == logged


@pytest.mark.parametrize("source", SOURCES)
def test_fresh_students_left_alone_gain_what_the_log_shows(source):
    node = config(source, scale=10, explore=0.2)
    logged, fresh = gains(simulation(node).students), outcomes.true_outcomes(node, outcomes.logged)
    assert stats.ttest_ind(logged, fresh, equal_var=False).pvalue > 0.001


@pytest.mark.parametrize("source", SOURCES)
def test_one_students_actions_leave_the_luck_of_the_others_alone(source):
    def contrary(cohort):
        chances = outcomes.logged(cohort).copy()
        chances[0] = np.eye(3)[(cohort.choice().drawn[0] + 1) % 3]
        return chances

    usual, changed = (
        outcomes.true_outcomes(config(source), p, 50) for p in (outcomes.logged, contrary)
    )
    assert usual[0] != changed[0]
    np.testing.assert_array_equal(usual[1:], changed[1:])


def test_actions_can_be_made_to_do_nothing():
    node = config("planted", effect=0)
    for policy in (outcomes.best, outcomes.always("practice")):
        assert outcomes.true_gain(node, policy, 200) == 0


def test_fresh_students_are_not_those_of_the_log():
    node = config("planted")
    first = simulation(node).decisions.drop_duplicates("student")["aptitude"]
    assert np.mean(fresh_cohort(node, len(first)).choice().features["aptitude"] == first) < 0.01


def test_common_counts_have_their_distributions():
    rng, values = CommonDraws(np.random.PCG64(0)), np.arange(4)
    for counts, law in [
        (rng.poisson(np.full(50_000, 1.1)), stats.poisson(1.1)),
        (rng.binomial(3, np.full(50_000, 0.3)), stats.binom(3, 0.3)),
    ]:
        np.testing.assert_allclose(
            np.bincount(counts)[values] / 50_000, law.pmf(values), atol=0.007
        )


@pytest.mark.parametrize("changes", [{"explore": 1.5}, {"effect": -1}, {"scale": 1e9}])
def test_bad_settings_are_refused(changes):
    with pytest.raises(InputError, match=f"dataset.{next(iter(changes))}"):
        simulation(config("planted", **changes))
