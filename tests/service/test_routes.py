import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from halide_cli.service.guard import MAX_BODY_BYTES
from tests.model.course import ACTIONS
from tests.service.conftest import FEATURES, address, cells, ok, serving

JSON = {"Content-Type": "application/json"}


def test_actions_are_drawn_with_the_stated_propensities(model, tmp_path):
    with serving(model, tmp_path / "tutor.db", explore=0.4) as tutor:
        offers = [tutor.choose(f"s{n}", exclude=ACTIONS[:1]) for n in range(200)]
    own = offers[0]["probabilities"]
    assert sum(own.values()) == pytest.approx(1) and own[ACTIONS[0]] > 0
    propensities = {a: 0.6 * own[a] / (1 - own[ACTIONS[0]]) + 0.4 / 2 for a in ACTIONS[1:]}
    assert all(o["propensity"] == pytest.approx(propensities[o["action"]]) for o in offers)
    drawn = Counter(offer["action"] for offer in offers)
    assert (
        chisquare([drawn[a] for a in propensities], [200 * p for p in propensities.values()]).pvalue
        > 0.01
    )


def test_a_repeated_key_gets_the_same_answer_and_counts_once(tutor):
    first = tutor.choose("ada", key="1", time=0)
    assert tutor.report("ada", first["action"], key="1") == {"steps": 1}
    tutor.step("ada", time=5)
    before = tutor.contents()
    assert tutor.choose("ada", dict(reversed(FEATURES.items())), key="1", time=0) == first
    assert tutor.report("ada", first["action"], key="1") == {"steps": 1}
    other = tutor.post("ada", "choice", {"features": FEATURES, "time": 9}, key="1")
    assert other.status_code == 422 and "Idempotency-Key" in other.text
    assert tutor.contents() == before
    tutor.choose("bob", key="1", time=9)  # a key is one student's
    assert tutor.health()["students"] == 2


def test_a_choice_waits_for_its_outcome(tutor):
    outcome = {"action": ACTIONS[0]}
    assert tutor.post("ada", "outcome", outcome).status_code == 404
    offer = tutor.choose("ada", time=1)
    assert all(tutor.choose("ada", time=1) == offer for _ in range(8))
    for other in ({"time": 2}, {"time": 1, "exclude": [offer["action"]]}):
        assert tutor.post("ada", "choice", {"features": FEATURES, **other}).status_code == 409
    assert ok(tutor.client.get(address("ada"))) == {"steps": 0, "waiting": offer}
    assert ok(tutor.post("ada", "cancel")) == {"steps": 0}
    assert tutor.post("ada", "outcome", outcome).status_code == 409
    assert tutor.post("ada", "cancel").status_code == 409
    assert tutor.step("ada", time=0)["probabilities"] == offer["probabilities"]
    assert ok(tutor.client.get(address("ada"))) == {"steps": 1, "waiting": None}


def test_a_late_repeat_does_not_end_the_next_choice(tutor):
    late = [("outcome", {"action": ACTIONS[0], "step": 1}), ("cancel", {"step": 2})]
    for route, body in late:
        assert tutor.choose("ada")["step"] == body["step"]
        ok(tutor.post("ada", route, body))
    assert tutor.choose("ada")["step"] == 3
    before = tutor.contents()
    for route, body in [*late, ("outcome", {"action": ACTIONS[0], "step": 2})]:
        assert tutor.post("ada", route, body).status_code == 409
    assert tutor.contents() == before
    assert ok(tutor.post("ada", "outcome", {"action": ACTIONS[0], "step": 3})) == {"steps": 2}


@pytest.mark.parametrize("wrong", [0, 2])
def test_one_time_far_in_the_future_does_not_block_a_student(halide, tutor, tmp_path, wrong):
    times, offers = [10, 20, 30, 40, 50], {}
    for student, instead in (("ada", 1.7e12), ("bob", times[wrong + 1])):
        for time in [*times[:wrong], instead, *times[wrong + 1 :]]:
            offers.setdefault(student, []).append(tutor.choose(student, time=time))
            tutor.report(student, ACTIONS[0], correct=1)
    assert "far in the future" in offers["ada"][wrong + 1]["warnings"][0]
    for ada, bob in zip(*(own[wrong + 1 :] for own in offers.values()), strict=True):
        assert ada["probabilities"] == bob["probabilities"]
    assert tutor.post("ada", "choice", {"features": FEATURES, "time": -1e9}).status_code == 422
    assert halide("log", tmp_path / "tutor.db", "-o", tmp_path / "log.csv")[0] == 0
    logged = [row["time"] for row in cells(tmp_path / "log.csv")]
    assert logged[:5] == logged[5:]
    assert (tmp_path / "log.csv").stat().st_mode & 0o077 == 0


def choice(**changes):
    return "choice", {"features": FEATURES, "time": 20} | changes


def feature(name, value):
    return choice(features=FEATURES | {name: value})


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        (("choice", {}), ["features"]),
        (choice(features=[1]), ["features"]),
        (choice(features={"pace": 1, "topic": "algebra"}), ["features", "KC(Default)"]),
        (feature("pace", "quick"), ["features", "pace"]),
        (feature("pace", float("inf")), ["features", "pace"]),
        (feature("pace", 10**400), ["features", "pace"]),
        (feature("pace", [1]), ["features", "pace"]),
        (feature("topic", {}), ["features", "topic"]),
        (feature("topic", "x" * 2001), ["features", "topic"]),
        (choice(time=9), ["time"]),
        (choice(time="2024-01-01"), ["time"]),
        (choice(time=float("inf")), ["time"]),
        (choice(time=True), ["time"]),
        (choice(exclude=["nap"]), ["exclude"]),
        (choice(exclude=ACTIONS), ["exclude"]),
        (choice(exclude="nap"), ["exclude"]),
        (choice(cluster="NA"), ["cluster"]),
        (choice(cluster=["7a"]), ["cluster"]),
        (choice(exlude=[]), ["exlude"]),
        (("outcome", {}), ["action"]),
        (("outcome", {"action": None}), ["action"]),
        (("outcome", {"action": "nap"}), ["action"]),
        (
            ("outcome", {"action": ACTIONS[0], "outcomes": {"correct": "?!"}}),
            ["outcomes", "correct"],
        ),
        (("outcome", {"action": ACTIONS[0], "outcomes": {"mood": 1e999}}), ["outcomes", "mood"]),
        (("outcome", {"action": ACTIONS[0], "outcomes": {" ": 1}}), ["outcomes", " "]),
    ],
)
def test_a_bad_body_names_its_field_and_changes_nothing(tutor, request_, field):
    route, body = request_
    tutor.step("ada", time=10)
    if route == "outcome":
        tutor.choose("ada", time=20)
    before = tutor.contents()
    headers = JSON | {"Idempotency-Key": "k"}
    answer = tutor.client.post(
        f"{address('ada')}/{route}", content=json.dumps(body), headers=headers
    )
    assert answer.status_code == 422
    assert answer.json()["detail"][0]["loc"] == ["body", *field]
    assert tutor.contents() == before


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b"\xff{}", b"[" * 100_000, b"1" * 5000, rb'{"time":"\ud800"}'],
    ids=len,
)
def test_what_is_no_json_object_is_refused(tutor, content):
    answer = tutor.client.post(f"{address('ada')}/choice", content=content, headers=JSON)
    assert answer.status_code == 422 and "JSON object" in answer.text
    assert tutor.health()["students"] == 0


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*FEATURES, "time", "exclude", "cluster", "action", "outcomes"]), VALUES)
def test_any_value_is_taken_or_refused_cleanly(tutor, field, value):
    student = f"s{tutor.health()['students']}"
    route, body = feature(field, value) if field in FEATURES else choice(**{field: value})
    if field in ("action", "outcomes"):
        tutor.choose(student)
        route, body = "outcome", {"action": ACTIONS[0], field: value}
    url = f"{address(student)}/{route}"
    answer = tutor.client.post(url, content=json.dumps(body), headers=JSON)
    assert answer.status_code == 200 or field in answer.json()["detail"][0]["loc"]


def test_a_large_body_is_refused_with_or_without_its_length(tutor):
    body = json.dumps({"features": FEATURES}).ljust(MAX_BODY_BYTES).encode()
    url = f"{address('ada')}/choice"
    assert tutor.client.post(url, content=body + b" ", headers=JSON).status_code == 413
    assert tutor.client.post(url, content=iter([body, b" "]), headers=JSON).status_code == 413
    ok(tutor.client.post(url, content=body, headers=JSON))


def test_ids_that_differ_at_all_are_different_students(tutor):
    ids = [
        "a",
        "A",
        " a",
        "a\n",
        "a\0",
        "a/b",
        "a%2Fb",
        "a/choice",
        "..",
        "é",
        "e\u0301",
        "?#",
        "'",
    ]
    for student in ids:
        assert tutor.report(student, tutor.choose(student)["action"]) == {"steps": 1}
    assert tutor.health()["students"] == len(ids)
    for encoded in ("%FF", "", "x" * 2001):
        answer = tutor.client.post(f"/v1/students/{encoded}/choice", json={"features": FEATURES})
        assert answer.json()["detail"][0]["loc"] == ["path", "id"]


def test_a_deleted_student_leaves_no_trace_in_the_files(tutor, tmp_path):
    def traces():
        held = b"".join(file.read_bytes() for file in tmp_path.glob("tutor.db*"))
        return [text in held for text in (b"Lovelace", b"secret-key", b"31415.9")]

    tutor.step("bob")
    first = tutor.step("Lovelace", FEATURES | {"pace": 31415.9}, key="secret-key")
    assert all(traces())
    assert ok(tutor.client.delete(address("Lovelace"))) == {"steps": 1}
    assert not any(traces())
    assert tutor.client.delete(address("Lovelace")).status_code == 404
    retry = tutor.post(
        "Lovelace", "choice", {"features": FEATURES | {"pace": 31415.9}}, "secret-key"
    )
    assert retry.status_code == 410 and not any(traces())
    again = tutor.choose("Lovelace", FEATURES | {"pace": 31415.9})
    assert again["probabilities"] == first["probabilities"]
    assert ok(tutor.client.get(address("bob")))["steps"] == 1


def test_health_counts_drift_once_and_across_a_restart(model, policy, tmp_path):
    with serving(model, tmp_path / "tutor.db") as tutor:
        tutor.step("ada", time=0)
        assert not any(tutor.health()["drift"].values())
        strange = {"KC(Default)": 1e6, "pace": "NA", "topic": "music"}
        offer = tutor.choose("ada", strange, key="k")
        assert "'topic'" in " ".join(offer["warnings"])
        tutor.choose("ada", strange, key="k")
        tutor.report("ada", next(a for a in ACTIONS if a != offer["action"]))
        tutor.report("bob", tutor.choose("bob", time=0)["action"], correct=100)
    with serving(model, tmp_path / "tutor.db") as tutor:
        health = tutor.health()
    assert health["model"] == policy.id
    assert [health[name] for name in ("choices", "not_followed", "without_time")] == [3, 1, 1]
    assert health["drift"] == {
        "unseen_categories": {"topic": 1},
        "missing_features": {"pace": 1},
        "missing_and_refused": {},
        "far_outside_range": {"KC(Default)": 1, "correct": 1},
        "missing_outcomes": {"correct": 1},
    }


def test_health_counts_each_feature_that_a_refused_choice_left_out(tutor):
    before = tutor.contents()
    for features in ({"Pace": 1}, {"pace": 1, "KC(Default)": 0}, FEATURES | {"pace": "quick"}):
        assert tutor.post("ada", "choice", {"features": features}).status_code == 422
    assert tutor.health()["drift"]["missing_and_refused"] == {"KC(Default)": 1, "topic": 2}
    assert tutor.contents() == before


def test_with_a_token_every_route_needs_it(model, tmp_path):
    with serving(model, tmp_path / "tutor.db", token="s" * 16) as tutor:
        for wrong in ("", "Bearer ", "Bearer " + "s" * 15, "Basic " + "s" * 16):
            tutor.client.headers["Authorization"] = wrong
            assert tutor.post("ada", "choice", {"features": FEATURES}).status_code == 401
            assert tutor.client.get("/v1/health").status_code == 401
        tutor.client.headers.update({"Authorization": "Bearer " + "s" * 16, "Host": "tutor.test"})
        assert tutor.health()["students"] == 0


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:80", "Origin": "http://[::1]:3000"}, 200),
        ({"Host": "tutor.test"}, 403),
        ({"Origin": "https://127.0.0.1.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_token_only_this_machine_is_answered(tutor, headers, status):
    assert tutor.client.get("/v1/health", headers=headers).status_code == status


def test_the_schema_describes_the_real_answers(tutor):
    schema = ok(tutor.client.get("/openapi.json"))
    offer = tutor.choose("ada")
    for route, answer in [("choice", offer), ("outcome", tutor.report("ada", offer["action"]))]:
        described = schema["paths"][f"/v1/students/{{id}}/{route}"]["post"]["responses"]["200"]
        name = described["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        assert set(schema["components"]["schemas"][name]["required"]) == set(answer)


def test_live_cells_are_read_as_a_file_s_are(tutor):
    spelled = {"KC(Default)": " 0.25 ", "pace": "48", "topic": "algebra ", "unused": "x"}
    clean, other = (tutor.choose(str(n), f) for n, f in enumerate([FEATURES, spelled]))
    np.testing.assert_array_equal(*(list(o["probabilities"].values()) for o in (clean, other)))
