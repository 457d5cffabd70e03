import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from halide_cli import spreadsheet
from halide_cli.ingest.prediction_input import read_log
from halide_cli.model.storage import load_model
from halide_cli.service.description import description_of
from halide_cli.service.export import export_log
from tests.model.course import ACTIONS, course, fit_small, probabilities
from tests.service.conftest import FEATURES, cells, serving

START = pd.Timestamp("2024-03-01T09:00:00.25+01:00")


def trained(folder, times, method="halide"):
    """A model whose log was a raw export, with a missing code and features named as roles."""
    decisions, grades = course()
    decisions = decisions.rename(columns={"student": "Who", "action": "Did", "time": "When"})
    decisions = decisions.rename(columns={"pace": "time", "topic": "action", "correct": "=right"})
    decisions = decisions.rename(columns={"KC(Default)": "propensity"})
    decisions["action"] = decisions["action"].replace({"algebra": "-x", "geometry": "007"})
    decisions["Did"] = [f"did {ACTIONS.index(action)}" for action in decisions["Did"]]
    decisions["Site"] = "main"
    decisions["end"] = np.resize(["done", "quit", "timeout", "done"], len(decisions))
    if times == "datetime":
        decisions["When"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(decisions["When"], "s")
    if times == "step":
        decisions["When"] = decisions.groupby("Who").cumcount()
    dataset = {
        "columns": {
            "student": ["Who", "student"],
            "action": "Did",
            "time": "When",
            "propensity": None,
        },
        "history.outcomes": ["=right", "end"],
        "exclude": ["Site"],
        "missing": ["-999"],
        "ties": "shuffle",
        "actions": {name: [f"did {number}"] for number, name in enumerate(ACTIONS)},
        "keep": {"Site": ["main"]},
    }
    fit_small(method, decisions, grades, dataset=dataset).save(folder)
    assert load_model(folder).clock == times
    return folder


def as_datetime(seconds):
    return (START + pd.Timedelta(seconds=seconds)).isoformat()


@pytest.mark.parametrize(
    ("clock", "spell"),
    [
        ("number", float),
        ("datetime", as_datetime),
        ("step", as_datetime),
        ("step", lambda seconds: None),
    ],
)
def test_predict_on_the_log_gives_what_was_served(halide, tmp_path, clock, spell):
    model, rng = trained(tmp_path / "model", clock), np.random.default_rng(0)
    seconds, served = dict.fromkeys(["007", "7", "=1+1", "a/b", 'é,"x"'], 0.0), []
    with serving(model, tmp_path / "tutor.db") as tutor:
        for student in rng.choice(list(seconds), 45).tolist():
            seconds[student] += rng.choice([0, 0, 1.234, 300])  # many ties
            features = {
                "propensity": rng.choice([1.234, -0.5, 1e-7]),
                "time": [None, -999, "55.5", 40][rng.integers(4)],
                "action": ["-x", "007", "new", None, "NA"][rng.integers(5)],
            }
            timed = student != "7"  # whose time is the server's to fill in
            offer = tutor.choose(student, features, time=spell(seconds[student]) if timed else None)
            outcomes = [{"=right": "correct", "End": "QUIT"}, {"=right": False, "end": "?!"}, {}][
                rng.integers(3)
            ]
            tutor.report(student, ACTIONS[rng.integers(3)], **outcomes)
            served.append((student, [offer["probabilities"][action] for action in ACTIONS]))
        tutor.choose("007", features, time=spell(1e4))
        taken = ["--taken"] * (clock == "number")
        status, said = halide("log", tmp_path / "tutor.db", "-o", tmp_path / "log.csv", *taken)
    assert status == 0 and ("1 unanswered offer" in said) != bool(taken) and "'log_time'" in said
    log, output = tmp_path / "log.csv", tmp_path / "predicted.csv"
    assert not any(text.startswith(("=", "-x")) for row in cells(log) for text in row.values())
    named = [f"dataset={tmp_path}/log.yaml"] if clock == "number" else []
    status, said = halide("predict", model, log, *named, "-o", output)
    assert status == 0 and ("log.yaml describes it" in said) != bool(named), said
    predicted = spreadsheet.read_csv(output, text=["student"])
    predicted = predicted[predicted["action"].notna()]  # not the choice that waits
    served.sort(key=lambda step: step[0])
    assert list(predicted["student"]) == [student for student, _ in served]
    np.testing.assert_allclose(probabilities(predicted), [p for _, p in served], atol=1e-5)


def test_the_log_holds_every_offer_with_what_was_taken_beside_it(halide, tutor, tmp_path):
    followed, refused = tutor.step("ada"), tutor.choose("ada", exclude=[ACTIONS[0]])
    tutor.report("ada", ACTIONS[0])
    ignored = tutor.choose("ada")
    tutor.post("ada", "cancel")
    waiting, log = tutor.choose("ada"), tmp_path / "log.csv"

    def written(*options):
        assert halide("log", tmp_path / "tutor.db", "-o", log, "--overwrite", *options)[0] == 0
        return (
            spreadsheet.read_csv(log, text=["taken", "excluded_actions"]).astype(object).fillna("")
        )

    rows, offers = written(), [followed, refused, ignored, waiting]
    assert list(rows)[:6] == [
        "student",
        "time",
        "action",
        "propensity",
        "taken",
        "excluded_actions",
    ]
    assert list(rows["action"]) == [offer["action"] for offer in offers]
    np.testing.assert_allclose(
        rows["propensity"].astype(float), [offer["propensity"] for offer in offers]
    )
    assert list(rows["taken"]) == [followed["action"], ACTIONS[0], "", ""]
    assert list(rows["excluded_actions"]) == ["", f'["{ACTIONS[0]}"]', "", ""]
    assert written("--offers").equals(rows)
    rows = written("--taken")
    assert list(rows) == ["student", "time", "action", *FEATURES, "correct"]
    assert list(rows["action"]) == [followed["action"], ACTIONS[0]]


def test_ignored_offers_and_exclusions_make_no_verdict(halide, model, tmp_path):
    rng, students = np.random.default_rng(0), [f"s{number}" for number in range(400)]
    ability = rng.normal(size=len(students))
    with serving(model, tmp_path / "tutor.db", explore=1) as tutor:
        for student, own in zip(students, ability, strict=True):
            offer = tutor.choose(student, exclude=ACTIONS[2:] * bool(own > 0.5))
            if own < 0 and offer["action"] == ACTIONS[0]:
                tutor.post(student, "cancel")
            else:
                tutor.report(student, offer["action"])
    pd.DataFrame({"student": students, "quality": ability}).to_csv(
        tmp_path / "grades.csv", index=False
    )
    assert halide("log", tmp_path / "tutor.db", "-o", tmp_path / "log.csv")[0] == 0
    dataset = [f"dataset={tmp_path}/log.yaml", f"dataset.students={tmp_path}/grades.csv"]
    status, said = halide("value", *dataset, "--output", tmp_path / "value")
    assert status == 0 and "some action could not be drawn" in " ".join(said.split())
    values = spreadsheet.read_csv(tmp_path / "value" / "values.csv")
    assert values["gain"].notna().all() and set(values["verdict"]) == {"unclear"}


@given(
    st.sets(
        st.text("aNA /%4E='\"\t\r\n\0\u00e9e\u0301\u00a0\ufeff,.-?", min_size=1, max_size=3),
        max_size=8,
    )
)
@example({"4\r"})
@example(
    {"NA", "%4EA", "student", " Student", "1.23457E+11", "a", " a", '="a"', "'=a", "=a", "null"}
)
@settings(max_examples=8)
def test_no_student_is_lost_or_merged_in_the_log(model, ids):
    ids = sorted(ids | {"ada"})
    with tempfile.TemporaryDirectory() as scratch:
        store, log, description = (Path(scratch, name) for name in ("db", "log.csv", "log.yaml"))
        with serving(model, store) as tutor:
            for number, student in enumerate(ids):
                tutor.step(student, FEATURES | {"pace": number})
        export_log(store, log, description)
        read, _ = read_log(log, {}, numeric=["pace"], categorical=[])
    assert list(read.lengths) == [1] * len(ids)
    assert sorted(read.features["pace"]) == list(range(len(ids)))


def test_the_other_commands_read_the_log_and_take_no_result_for_a_feature(halide, tutor, tmp_path):
    rng = np.random.default_rng(0)
    students = ["007", "=1+1", *(f"s{number}" for number in range(38))]
    for student in students * 3:
        features = {"KC(Default)": rng.normal(), "pace": rng.normal(50, 10), "topic": 1}
        offer = tutor.choose(student, features)
        tutor.report(
            student, offer["action"], correct=rng.random() < 0.5, time=rng.random(), note=student
        )
    scores = rng.integers(10, 95, size=(2, len(students)))
    grades = pd.DataFrame({"student": students, "pretest": scores[0], "posttest": scores[1]})
    grades.to_csv(tmp_path / "grades.csv", index=False)
    assert halide("log", tmp_path / "tutor.db", "-o", tmp_path / "out" / "log.csv")[0] == 0
    dataset = [f"dataset={tmp_path}/out/log.yaml", f"dataset.students={tmp_path}/grades.csv"]
    quick = ["method=majority", "workers=1"]
    for words in (
        ["check", *dataset],
        ["run", *dataset, *quick, "folds=students", "n_folds=2", f"hydra.run.dir={tmp_path}/run"],
        ["fit", *dataset, *quick, f"hydra.run.dir={tmp_path}/fit"],
        ["value", *dataset, "--output", tmp_path / "value"],
    ):
        status, said = halide(*words)
        assert status == 0, said
    fitted = load_model(tmp_path / "fit")
    assert fitted.provenance.students == len(students)
    assert (fitted.encoder.numeric, fitted.encoder.categorical) == (list(FEATURES)[:2], ["topic"])
    assert fitted.encoder.outcomes == ["correct", "outcome_time"]


def test_the_log_replaces_nothing_unasked(halide, tutor, tmp_path):
    store, log = tmp_path / "tutor.db", tmp_path / "log.csv"
    assert "no step yet" in halide("log", store, "-o", log)[1]
    assert "no store at" in halide("log", tmp_path / "other.db", "-o", log)[1]
    tutor.step("ada")
    assert "must name a CSV" in halide("log", store, "-o", store, "--overwrite")[1]
    (tmp_path / "log.yaml").write_text("mine")
    status, said = halide("log", store, "-o", log)
    assert status == 2 and "log.yaml already exists" in said
    assert description_of(log) is None
    assert not log.exists() and not (tmp_path / "other.db").exists()
