"""Each platform's preset, on a few made-up rows in the shape of its export."""

import json
import re
from pathlib import Path

import pytest
import yaml

from halide_cli.ingest.settings import table_settings
from halide_cli.ingest.sources import load_dataset
from halide_cli.settings import read_preset


def read(folder, preset, text, **settings):
    (folder / "log").write_text(text, encoding="utf-8")
    return load_dataset(
        read_preset("dataset", preset, {"decisions": str(folder / "log"), **settings})
    )


def test_moodle(tmp_path):
    grades = tmp_path / "grades.csv"
    grades.write_text("First name,Last name,Course total (Real)\nAl,Bo,71.5\n", encoding="utf-8")
    dataset = read(
        tmp_path,
        "moodle",
        """Time,User full name,Event context,Component,Event name,Origin
"20/09/24, 10:05",Al Bo,Quiz: One,System,User graded,web
"20/09/24, 10:05",Al Bo,Quiz: One,Quiz,Quiz attempt submitted,web
"20/09/24, 10:01",Al Bo,Quiz: One,Quiz,Quiz attempt started,web
"20/09/24, 10:01",Al Bo,Course: Maths,System,Course viewed,web
"19/09/24, 03:00",-,Course: Maths,System,Course updated,cli
""",
        students=str(grades),
        ties="file_order",
    )
    expected = ["Course viewed", "Quiz attempt started", "Quiz attempt submitted"]
    assert dataset.log.actions.tolist() == expected
    assert (dataset.log.features.empty, dataset.grades["quality"].tolist()) == (True, [71.5])


@pytest.mark.parametrize(
    ("text", "features", "outcomes"),
    [
        (
            """Transaction Id,Anon Student Id,Time,Duration (sec),Student Response Type,\
Attempt At Step,Outcome,Help Level,KC (Default),KC (Default)
t1,s,2020-01-31 10:00:00,.,ATTEMPT,1,INCORRECT,,add,carry
t2,s,2020-01-31 10:00:09,9,HINT_REQUEST,2,HINT,1,add,carry
t2,s,2020-01-31 10:00:09,9,HINT_REQUEST,2,HINT,1,add,carry
t3,s,2020-01-31 10:00:12,3,VIEW_PAGE,,,,,
t4,s,2020-01-31 10:00:15,3,ATTEMPT,3,CORRECT,,add,carry
""",
            ["Attempt At Step"],
            ["Outcome", "Duration (sec)"],
        ),
        (
            """Anon Student Id,Problem View,First Transaction Time,First Attempt,Incorrects,Hints
s,1,2020-01-31 10:00:00,incorrect,2,0
s,1,2020-01-31 10:01:00,hint,0,3
s,2,2020-01-31 10:02:00,correct,0,0
""",
            ["Problem View"],
            [],
        ),
    ],
    ids=["by transaction", "by student-step"],
)
def test_datashop(tmp_path, text, features, outcomes):
    log = read(tmp_path, "datashop", text.replace(",", "\t")).log
    assert (list(log.features), sorted(log.outcomes)) == ([], sorted(features + outcomes))
    log = read(tmp_path, "datashop", text.replace(",", "\t"), features=features).log
    assert log.actions.tolist() == ["attempt", "hint", "attempt"]
    assert (list(log.features), list(log.outcomes)) == (features, outcomes)


def test_assistments(tmp_path):
    log = read(
        tmp_path,
        "assistments",
        """order_id,user_id,original,correct,hint_count,skill_name,first_action,bottom_hint
30,7,1,1,0,Mean,0,
10,7,1,0,2,Mean,1,1
20,7,0,0,0,Area,2,
10,7,1,0,2,Area,1,1
""",
    ).log
    assert log.actions.tolist() == ["hint", "hint", "attempt"]
    assert (list(log.features), list(log.outcomes)) == ([], ["correct", "hint_count", "original"])


def test_progsnap2(tmp_path):
    dataset = read(
        tmp_path,
        "progsnap2",
        """EventID,Order,SubjectID,TermID,EventType,ServerTimestamp,Score,EventInitiator
a,1,s,F20,Session.Start,2020-10-01T09:00:00,,
c,3,s,F20,Submit,2020-10-01T09:05:00,0.5,UserDirectAction
b,2,s,F20,File.Edit,2020-10-01T09:05:00,,UserDirectAction
d,4,s,F20,Compile,2020-10-01T09:05:00,,ToolReaction
e,5,s,F20,Compile.Error,2020-10-01T09:05:00,,
""",
    )
    assert (dataset.log.actions.tolist(), dataset.semesters) == (["File.Edit", "Submit"], ("F20",))
    assert (dataset.log.features.empty, list(dataset.log.outcomes)) == (True, ["Score"])


def test_xapi(tmp_path):
    account, mailbox = {"account": {"name": "17", "homePage": "x"}}, {"mbox": "mailto:a@b"}
    events = [
        (account, "played"),
        (mailbox, "answered"),
        (account, "voided"),
        (account, "answered"),
    ]
    statements = [
        {
            "id": f"id{n}",
            "actor": actor,
            "verb": {"id": f"verbs/{verb}"},
            "timestamp": f"2024-01-31T10:0{n}:00Z",
            **({"result": {"success": n > 1}} if verb == "answered" else {}),
        }
        for n, (actor, verb) in enumerate(events)
    ]
    log = read(tmp_path, "xapi", json.dumps({"statements": statements * 2, "more": ""})).log
    assert log.keys["student"].tolist() == ["17", "mailto:a@b"]
    assert log.actions.tolist() == ["verbs/played", "verbs/answered", "verbs/answered"]
    assert log.outcomes["result.success"].tolist()[1:] == [1, 0]


def test_the_documented_examples_are_short_and_valid():
    page = (Path(__file__).parents[2] / "docs" / "your-data.md").read_text(encoding="utf-8")
    presets = set()
    for example in re.findall(r"```yml\n(.*?)```", page, re.DOTALL):
        keys = yaml.safe_load(example)
        preset, _ = keys.pop("defaults")
        assert table_settings(read_preset("dataset", preset, keys)).decisions
        assert len(example.splitlines()) <= 15
        presets.add(preset)
    assert presets - {"table"} == {
        "moodle",
        "datashop",
        "assistments",
        "progsnap2",
        "xapi",
        "canvas",
        "edx",
    }
