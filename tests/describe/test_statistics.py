"""Counts against brute force, correlations against a textbook's, and planted or absent effects."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from halide_cli.describe.associations import Outcome, correlate
from halide_cli.describe.behaviours import Behaviours
from halide_cli.describe.description import describe
from halide_cli.describe.groups import Shuffler, compare
from halide_cli.describe.kinds import find_kinds
from halide_cli.describe.sequences import Actions
from scripts import measure_descriptions as measure
from scripts.simulators import sequences as simulated
from scripts.simulators.sequences import as_dataset, draw_log, uneven_lengths


def spelled(odds, lengths, rng):
    log = draw_log(odds, lengths, rng)
    letters = np.split(log["action"].str[1].to_numpy(object), np.cumsum(lengths)[:-1])
    return Actions.spelled(list(map("".join, letters)))


def scored(values):
    return Outcome("score", values, np.ones((len(values), 1)), [])


def some_rare(*_):
    return 1 / np.arange(1, 7) ** 2


def test_amounts_and_transitions_are_those_of_counting_by_hand():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abc"), size)) for size in rng.integers(1, 12, 60)]
    actions = Actions.spelled(words)
    found = Behaviours.of(actions)
    assert len(found.patterns) > 3 + 9
    for pattern, amounts in zip(found.patterns, found.amounts.T, strict=True):
        runs = [[w[i : i + len(pattern)] for i in range(len(w) - len(pattern) + 1)] for w in words]
        expected = [own.count("".join(pattern)) / len(own) if own else np.nan for own in runs]
        np.testing.assert_allclose(amounts, expected, rtol=1e-6)
    pairs = Counter(pair for word in words for pair in pairwise(word))
    expected = [[pairs[first, second] for second in "abc"] for first in "abc"]
    assert actions.transitions(np.ones(60, bool)).toarray().tolist() == expected


def test_the_correlation_is_the_partial_one_and_its_interval_the_jackknifes():
    rng = np.random.default_rng(1)
    units, pretest = np.arange(200) // 10, rng.normal(size=200)
    x, y = (pretest + rng.normal(size=20)[units] + rng.normal(size=200) for _ in range(2))
    actions = replace(Actions.spelled(["a"] * 200), units=units)
    outcome = Outcome("posttest", y, np.column_stack([np.ones(200), pretest]), [])
    (found,) = correlate(x[:, None], outcome, actions, None)
    inverse = np.linalg.inv(np.cov([x, y, pretest]))
    assert found.value == pytest.approx(-inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1]))
    (found,) = correlate(x[:, None], scored(y), actions, None)
    without = np.arctanh([np.corrcoef(x[units != u], y[units != u])[0, 1] for u in range(20)])
    margin = np.arctanh(found.high) - np.arctanh(found.value)
    assert margin / np.sqrt(19 * without.var()) == pytest.approx(2.093, abs=1e-3)  # t of 19 degrees


def test_random_scores_make_few_claims():
    rng = np.random.default_rng(2)
    actions = spelled(some_rare, uneven_lengths(120, rng), rng)
    found = Behaviours.of(actions)
    pages = [
        correlate(found.amounts, scored(y), actions, rng) for y in rng.lognormal(size=(60, 120))
    ]
    assert sum(any(r.sign for r in page) for page in pages) <= 3


def test_a_planted_transition_leads():
    found = describe(measure.habitual(np.random.default_rng(2), shortest=50)).tables[
        "behaviours.csv"
    ]
    assert found.loc[0, ["behaviour", "verdict"]].tolist() == ["after:a1:a0", "higher"]


@pytest.mark.parametrize("cause", ["pretest", "class", "semester"])
def test_what_a_common_cause_explains_is_claimed_only_if_it_is_hidden(cause):
    rng = np.random.default_rng(3)
    level = rng.random(300) if cause == "pretest" else np.repeat(np.linspace(0, 1, 3), 100)
    habits = np.column_stack([0.2 + 2 * level**2, np.ones((300, 2))])
    log = draw_log(lambda *_: habits, np.full(300, 12), rng)
    scores = 25 + 50 * level**2 + rng.uniform(-20, 20, 300)
    known = {"pretest": 100 * level, "posttest": scores}
    if cause != "pretest":
        known = {"quality": scores, cause: (2020 + 2 * level).astype(int)}
    told = describe(as_dataset(log, known, "class" if cause == "class" else None))
    assert not measure.claims(told)["anything"]
    assert measure.claims(describe(as_dataset(log, {"quality": scores})))["behaviours"]


@pytest.mark.parametrize(
    "odds", [simulated.independent, simulated.second_order, simulated.drifting]
)
def test_students_who_all_follow_one_rule_are_one_kind(odds):
    rng = np.random.default_rng(4)
    kinds = find_kinds(spelled(odds(rng), uneven_lengths(300, rng), rng), rng)
    assert kinds.count == 1 and kinds.trials


def test_kinds_that_differ_only_in_their_transitions_are_found_and_named_so():
    rng = np.random.default_rng(5)
    truth = (rng.random(120) < 0.3) * 1
    chains = np.array([[[0.85, 0.15], [0.15, 0.85]], [[0.15, 0.85], [0.85, 0.15]]])
    actions = spelled(lambda step, last, _: chains[truth, last], rng.integers(15, 60, 120), rng)
    kinds = find_kinds(actions, rng)
    assert kinds.count == 2 and adjusted_rand_score(truth, kinds.labels) > 0.9
    repeaters, changers = Behaviours.of(actions).names(kinds.labels)
    assert repeaters in ("More 0 → 0", "More 1 → 1") and changers in ("More 0 → 1", "More 1 → 0")


def test_a_permutation_keeps_a_cluster_of_one_group_whole_and_any_others_labels_within():
    units, labels = np.array([0, 0, 1, 1, 1, 2, 3, 3, 3]), np.array([0, 0, 1, 1, 1, 1, 0, 1, 1])
    shuffler, rng = Shuffler(labels, units), np.random.default_rng(6)
    drawn = {tuple(shuffler.draw(rng)) for _ in range(200)}
    pure = [(0, 0, 1, 1, 1, 1), (1, 1, 0, 0, 0, 1), (1, 1, 1, 1, 1, 0)]
    assert drawn == {a + b for a in pure for b in [(0, 1, 1), (1, 0, 1), (1, 1, 0)]}


def test_groups_of_classes_differ_only_if_more_than_their_classes_do():
    rng = np.random.default_rng(7)
    units = np.arange(400) // 20
    amounts = rng.normal(size=(20, 10))[units] + rng.normal(size=(400, 10))
    assert compare(amounts, units % 2, np.arange(400), rng).differs.any()
    assert not compare(amounts, units % 2, units, rng).differs.any()
    amounts[:, 4] += 3 * (units % 2)
    assert np.flatnonzero(compare(amounts, units % 2, units, rng).differs).tolist() == [4]
    assert not compare(amounts[:80], units[:80] % 2, units[:80], rng).enough


def test_a_group_with_shorter_sequences_does_not_seem_to_choose_otherwise():
    rng, labels, claims = np.random.default_rng(8), (np.arange(150) < 20) * 1, 0
    for _ in range(20):
        amounts = Behaviours.of(spelled(some_rare, np.where(labels, 3, 30), rng)).steadied()
        claims += compare(amounts, labels, np.arange(150), rng).differs.any()
    assert claims <= 2


def test_no_result_follows_from_the_order_of_rows_that_share_a_time():
    rng = np.random.default_rng(9)
    log = draw_log(lambda *_: np.ones(3), np.full(80, 30), rng)
    log["time"] = (rng.random(len(log)) < 0.6).cumsum() * 7
    grades, keys = {"quality": rng.normal(size=80)}, ["student", "time", "action"]
    first, second = (
        describe(as_dataset(log.sort_values(keys, ascending=[True, True, up]), grades))
        for up in (True, False)
    )
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name])
    alone = ~log.duplicated(["student", "time"], keep=False)
    known = alone & alone.groupby(log["student"]).shift(fill_value=False)
    assert first.tables["transitions.csv"]["count"].sum() == known.sum()
    shares = first.actions.by_steps(np.zeros(80, int), np.array([0, 1, 30]))[0]
    opening = log[log["time"] == log.groupby("student")["time"].transform("min")]
    expected = pd.crosstab(opening["student"], opening["action"], normalize="index").sum()
    np.testing.assert_allclose(shares[0], expected[first.actions.names])


def test_pisa_leads_with_one_control_at_a_time_and_has_kinds_far_apart(shared_data):
    found = describe(measure.in_folder(shared_data / "pisa-climate"))
    lead, kinds = found.tables["behaviours.csv"].iloc[0], found.tables["types.csv"]
    assert (lead["behaviour"], lead["verdict"]) == ("share:vary_one", "higher")
    assert lead["correlation"] == pytest.approx(0.54, abs=0.005)
    assert np.ptp(kinds["outcome"]) >= 80 and kinds["name"].is_unique
    shown = [found.behaviours.keys[place] for place in found.distinct]
    assert "after:vary_one:vary_one" not in shown
