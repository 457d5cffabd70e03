"""Only the student's own choices, under one id each, in the shapes that platforms write."""

import hashlib
import json

import pandas as pd
import pytest

from halide_cli.ingest.prediction_input import read_grades, read_log
from halide_cli.ingest.settings import reading_config
from halide_cli.settings import read_preset
from tests.ingest.course import finding, from_text, mentions, refusal
from tests.ingest.test_presets import read

HEADERS = {
    "en": "Time,User full name,Affected user,Event context,Component,Event name,Description,Origin",
    "de": "Zeit,Name,Betroffen,Kontext,Komponente,Ereignisname,Beschreibung,Herkunft",
}


def grades(folder, text):
    (folder / "grades.csv").write_text(text, encoding="utf-8")
    return str(folder / "grades.csv")


def students(dataset):
    return dict(zip(dataset.log.keys["student"], dataset.log.lengths.tolist(), strict=True))


def moodle(events, language="en", course=""):
    """Events are (name, user id, event, what the description says of it)."""
    rows = [
        f"{course}20/09/24 10:{minute:02},{name},-,c,c,{event},The user with id '{user}' {did},web"
        for minute, (name, user, event, did) in enumerate(events)
    ]
    return "\n".join([course + HEADERS[language], *rows])


def visits(*people):
    return [(name, user, event, "viewed it") for name, user in people for event in ("Aa", "Bb")]


@pytest.mark.parametrize("course", ["", "Kurs,"], ids=["a course's log", "a site's log"])
def test_moodle_in_german_leaves_out_the_system_and_staff_in_disguise(tmp_path, course):
    others = [
        ("Al Bo", 5, "Bewertet", "updated the grade with id '1' for the user with id '5'"),
        ("Tea Cher als Al Bo", 5, "Aa", "viewed it"),
    ]
    log = moodle([*visits(("Al Bo", 5), ("Al Bo Jr", 6)), *others], "de", course)
    assert students(read(tmp_path, "moodle", log)) == {"Al Bo": 2, "Al Bo Jr": 2}
    book = "Vorname,Nachname,Test: 1 (Punkte),Kurs gesamt (Punkte),Kurs gesamt (Note),Zuletzt,\n"
    book = grades(tmp_path, book + "Al,Bo,3,71,B,1720000000,\nAl,Bo Jr,4,55,C,1720000000,\n")
    own_names = {"columns.action": "Ereignisname"}
    assert read(tmp_path, "moodle", log, students=book, **own_names).grades.to_dict("list") == {
        "quality": [71, 55]
    }


@pytest.mark.parametrize("language", HEADERS)
@pytest.mark.parametrize("kept", [[0, 3, 4, 5, 6], [0, 2, 3, 4, 5, 6, 7], [0, 1, 3, 4, 5, 6], None])
def test_moodle_with_columns_deleted_and_grades_by_user_id(tmp_path, language, kept):
    graded = ("Al Bo", 5, "Cc", "updated the grade with id '1'")
    rows = moodle([*visits(("Al Bo", 5), ("Al Bo", 6), ("Cy Do", 7)), graded], language)
    log = pd.DataFrame([row.split(",") for row in rows.split("\n")]).filter(kept or range(8))
    book = grades(tmp_path, "userid,quality\n5,1\n6,2\n7,3\n")
    dataset = read(tmp_path, "moodle", log.to_csv(index=False, header=False), students=book)
    assert dataset.log.actions.tolist() == ["Aa", "Bb"] * 3
    assert dataset.grades["quality"].tolist() == [1, 2, 3]


def test_moodles_columns_are_not_counted_across_a_deleted_description(tmp_path):
    rows = moodle(visits(("Al Bo", 5)), "de").split("\n")
    log = pd.DataFrame([row.split(",") for row in rows]).drop(columns=6)
    assert "no column" in refusal(read, tmp_path, "moodle", log.to_csv(index=False, header=False))


def test_moodle_keeps_a_groups_submission_but_not_who_joins_a_group(tmp_path):
    others = [
        ("Al Bo", 5, "Cc", "created a file submission for the group with id '2'."),
        ("Al Bo", 5, "Dd", "added the user with id '5' to the group with id '2'."),
        ("Al Bo", 5, "Ee", "has viewed the tour with id '1' at step index '0'."),
    ]
    log = moodle([*visits(("Al Bo", 5)), *others], "de")
    assert read(tmp_path, "moodle", log).log.actions.tolist() == ["Aa", "Bb", "Cc"]


def test_a_chinese_gradebook_without_its_time_of_download(tmp_path):
    book = "名,姓,邮件,测验\uff1a一 (分),课程总分 (分)\n伟,王,a@x,9,71\n芳,李,b@x,8,72\n"
    log = moodle(visits(("王伟", 5), ("李芳", 6)), "de")
    dataset = read(tmp_path, "moodle", log, students=grades(tmp_path, book))
    assert dict(zip(students(dataset), dataset.grades["quality"], strict=True)) == {
        "王伟": 71,
        "李芳": 72,
    }


def test_an_id_may_gain_a_decimal_but_not_move_a_space(tmp_path):
    log = "student,action\n1 23,p\n4,p\n4,q\n"
    assert students(from_text(tmp_path, log, "student,quality\n12 3,1\n4.0,2\n")) == {"4": 2}


@pytest.mark.parametrize(("name", "encoding"), [("Jürgen", "cp850"), ("José", "mac-roman")])
def test_ids_that_a_misjudged_encoding_would_lose_get_a_question(tmp_path, name, encoding):
    log = tmp_path / "old.csv"
    log.write_text(f"student,action\n{name},p\nAl,p\nAl,q\n", encoding)
    book = grades(tmp_path, f"student,quality\n{name},1\nAl,2\n")
    settings = {"decisions": str(log), "students": book}
    question = refusal(read, tmp_path, "table", "", **settings)
    assert f"dataset.format.decisions.encoding={encoding}" in question
    settings["format.decisions.encoding"] = encoding
    assert students(read(tmp_path, "table", "", **settings)) == {name: 1, "Al": 2}


def test_moodles_table(tmp_path):
    chosen = [r"\core\event\course_viewed", r"\mod_quiz\event\attempt_viewed"]
    system = [r"\core\event\role_assigned", r"\mod_quiz\event\attempt_autosaved"]
    rows = [(event, r"\N") for event in [*chosen, *system]] + [(chosen[0], 2)]
    table = pd.DataFrame(rows, columns=["eventname", "realuserid"])
    table = table.assign(userid=5, timecreated=1_720_000_000 + table.index)
    assert read(tmp_path, "moodle", table.to_csv(index=False)).log.actions.tolist() == chosen


def test_moodles_namesakes(tmp_path):
    taught = [("Tea Cher", 7, "Aa", "had an attempt closed"), *visits(("Tea Cher", 2))]
    log = moodle([*visits(("Al Bo", 5), ("Al Bo", 6), ("Cy Do", 7)), *taught])
    everyone = {"Al Bo (5)": 2, "Al Bo (6)": 2, "Cy Do": 2, "Tea Cher": 3}
    assert students(read(tmp_path, "moodle", log)) == everyone
    book = "First name,Last name,Course total,{}\nAl,Bo,10,6\nAl,Bo,-,5\nCy,Do,30,\n"
    unclear = grades(tmp_path, book.format("Room"))
    question = refusal(read, tmp_path, "moodle", log, students=unclear)
    assert mentions(question, "'Al Bo'", "namesakes=drop", "namesakes=keep")
    for answer, expected in [("drop", {"Cy Do": 2}), ("keep", {"Al Bo": 4, "Cy Do": 2})]:
        settings = {"students": unclear, "checks.namesakes": answer}
        assert students(read(tmp_path, "moodle", log, **settings)) == expected
    clear = read(tmp_path, "moodle", log, students=grades(tmp_path, book.format("userid")))
    assert students(clear) == {"Al Bo (6)": 2, "Cy Do": 2}


def test_a_namesake_who_never_logged_in(tmp_path):
    book = "First name,Last name,Email,Course total\nAl,Bo,a@x,10\nAl,Bo,b@x,-\nCy,Do,c@x,5\n"
    log = moodle(visits(("Al Bo", 5), ("Cy Do", 7)))
    assert "namesakes=" in refusal(read, tmp_path, "moodle", log, students=grades(tmp_path, book))


@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("levels", [True, False])
def test_datashop_keeps_one_row_for_a_request(tmp_path, direction, levels):
    rows = [
        ("ATTEMPT", "tutor-performed", "a", None, False),
        ("HINT_REQUEST", None, "a", 1, True),
        ("HINT_REQUEST", None, None, None, False),
        ("HINT_REQUEST", None, "a", 2, False),
        ("ATTEMPT", None, "a", None, True),
        ("HINT_REQUEST", None, "a", 3, True),  # asked anew, after a try
        ("HINT_REQUEST", None, "b", 1, True),
    ]
    names = ["Student Response Type", "Student Response Subtype", "Step Name", "Help Level", "own"]
    table = pd.DataFrame(rows, columns=names).assign(student="s").rename_axis("Time")
    text = table[::direction].drop(columns=[] if levels else "Help Level").to_csv()
    assert read(tmp_path, "datashop", text).log.times.tolist() == list(table.index[table["own"]])


def test_datashop_as_r_writes_it(tmp_path):
    header = "Anon.Student.Id,Time,Student.Response.Type,Step.Name,Duration..sec.\n"
    rows = "s,1,ATTEMPT,a,3\ns,2,HINT_REQUEST,b,4\ns,3,ATTEMPT,NA,0\n"
    log = read(tmp_path, "datashop", header + rows).log
    assert log.outcomes.to_dict("list") == {"Duration (sec)": [3, 4]}


def statements(*actors, wrapped=False):
    made = [
        {"id": f"{n}{verb}", "actor": actor, "verb": {"id": f"v/{verb}"}, "timestamp": 2 * n + step}
        for n, actor in enumerate(actors)
        for step, verb in enumerate(["played", "paused", "seeked"])
    ]
    made.append(made[0] | {"id": "x", "verb": {"id": "v/voided"}, "object": {"id": "0PAUSED"}})
    return "\n".join(json.dumps({"statement": own} if wrapped else own) for own in made)


@pytest.mark.parametrize("wrapped", [False, True])
def test_xapi_accounts_of_two_sites_and_a_voided_statement(tmp_path, wrapped):
    accounts = [("7", "a"), ("7", "b"), ("8", "a"), ("8", "a/")]
    actors = [{"account": {"name": name, "homePage": site}} for name, site in accounts]
    log = statements(*actors, {"objectType": "Group", "name": "Team"}, wrapped=wrapped)
    assert students(read(tmp_path, "xapi", log)) == {"7 (a)": 2, "7 (b)": 3, "8": 6}
    book = grades(tmp_path, "student,quality\n7,1\n8,2\n")
    assert "namesakes=" in refusal(read, tmp_path, "xapi", log, students=book)


def test_xapi_addresses_match_plain_ones(tmp_path):
    hashed = hashlib.sha1(b"mailto:b@x").hexdigest()
    log = statements({"mbox": "mailto:a@x"}, {"mbox_sha1sum": hashed}, {"account": {"name": "a@x"}})
    book = grades(tmp_path, "Email,quality\na@x,1\nb@x,2\n")
    assert students(read(tmp_path, "xapi", log, students=book)) == {"mailto:a@x": 5, hashed: 3}


@pytest.mark.parametrize(
    ("log", "book"),
    [("Ann,p\nann,q\nann,p\nbo,q", "ann,1\nbo,2"), ("ann,p\nann,q\nann,p\nbo,q", "ANN,1\nbo,2")],
    ids=["within the log", "between the files"],
)
def test_ids_that_differ_in_case(tmp_path, log, book):
    files = tmp_path, f"student,action\n{log}", f"student,quality\n{book}"
    assert mentions(refusal(from_text, *files), "checks.case=merge", "checks.case=keep")
    assert students(from_text(*files, checks={"case": "merge"})) == {"ann": 3, "bo": 1}


def test_ids_in_another_case_stay_apart_once_answered_or_in_another_semester(tmp_path):
    log = "student,action,semester\nAnn,p,1\nann,q,{}\n"
    assert len(from_text(tmp_path, log.format(2)).grades) == 2
    assert len(from_text(tmp_path, log.format(1), checks={"case": "keep"}).grades) == 2


def test_half_of_a_joined_id_is_no_id(tmp_path):
    log = "site,nr,action\na,1,p\na,1,q\na,,p\na,NULL,q\n,2,p\n"
    columns = {"student": "{site} {nr}"}
    assert students(from_text(tmp_path, log, columns=columns)) == {"a 1": 2}
    kept = from_text(tmp_path, log, columns=columns, checks={"partial_ids": "keep"})
    assert kept.log.n_rows == 5


def test_canvas(tmp_path):
    book = f"""Student,ID,SIS User ID,SIS Login ID,Section,Quiz (1),Final Score
,,,,,Manual Posting,
    Points Possible,,,,,20.00,(read only)
"Bo, Al",11,s1,al,A,EX,80
"Do, Cy",12,s2,cy,A,15,60
"prueba, Estudiante de",13,,{"f" * 40},A,20,100
"""
    log, book = "user_id,action\n11,p\n11,q\n12,p\n12,q\n13,p\n", grades(tmp_path, book)
    dataset = read(tmp_path, "canvas", log, students=book)
    assert dataset.grades["quality"].tolist() == [80, 60]
    assert "row 6" in finding(dataset, "test student").message
    assert not any("is blank" in own.message for own in dataset.findings)
    by_quiz = read(tmp_path, "canvas", log, students=book, **{"columns.quality": "Quiz (1)"})
    assert students(by_quiz) == {"12": 2}


def test_edx(tmp_path):
    events = [
        ("server", "/courses/x/info", "{}"),
        ("browser", "load_video", "{}"),
        ("browser", "play_video", "{}"),
        ("browser", "problem_check", "input_1=a"),
        ("server", "problem_check", {"success": "correct", "answers": {"block_1": "a"}}),
        ("browser", "problem_graded", ["input_1=a", "<p>"]),
        ("browser", "seq_next", "{}"),
    ]
    names = ("event_source", "event_type", "event")
    lines = (
        json.dumps(
            {"username": "al", "time": f"2024-01-31T10:0{n}:00+00:00"}
            | dict(zip(names, own, strict=True))
        )
        for n, own in enumerate(events)
    )
    book = grades(tmp_path, "Student ID,Email,Username,Grade\n7,a@x,al,0.8\n")
    dataset = read(tmp_path, "edx", "\n\0\0".join(lines), students=book)
    assert dataset.log.actions.tolist() == ["video", "answer", "navigate"]
    assert (dataset.log.outcomes["event.success"][1], dataset.grades["quality"][0]) == (1, 0.8)


def test_a_column_for_each_step(tmp_path):
    wide = "student,time,level,T1,T2,T3\na,2,5,p,*,q\na,1,6,q,p,%\nb,1,7,p,,\n"
    log = from_text(tmp_path, wide, step_columns=["T*"], features=["*"]).log
    assert (log.actions.tolist(), log.tied) == (list("qppqp"), None)
    assert log.features.to_dict("list") == {"level": [6, 6, 5, 5, 7]}
    by_name = from_text(tmp_path, "T1,T10,T2\np,r,q\n", step_columns=["T*"])
    assert by_name.log.actions.tolist() == list("pqr")
    unnamed = from_text(tmp_path, "T1,T2\np,q\nq,q\n", step_columns=["T*"])
    assert students(unnamed) == {"row 2": 2, "row 3": 2}
    row_names = from_text(tmp_path, ",T1,T2\nal,p,p\nbo,q,q\n", step_columns=["T*"])
    assert students(row_names) == {"al": 2, "bo": 2}


def test_states_that_never_come_back_are_no_sort(tmp_path):
    rows = [
        ["a"] * first + ["b"] * second + ["c"] * (20 - first - second)
        for first in range(2, 9)
        for second in range(2, 9)
    ]
    wide = pd.DataFrame(rows).add_prefix("T").to_csv(index=False)
    assert from_text(tmp_path, wide, step_columns=["T*"]).log.n_rows == 49 * 20


def test_a_models_recipe_reads_the_next_download_alike(tmp_path):
    (tmp_path / "log").write_text(moodle(visits(("Al Bo", 5), ("Al Bo", 6)), "de"), "utf-8")
    recipe = reading_config(read_preset("dataset", "moodle"))
    log, _ = read_log(tmp_path / "log", recipe, numeric=[], categorical=[])
    assert log.keys["student"].tolist() == ["Al Bo (5)", "Al Bo (6)"]
    by_id = pd.DataFrame({"userid": [6, 5], "quality": [1, 2]})
    assert read_grades(by_id, recipe, log, tmp_path / "log")["quality"].tolist() == [2, 1]


def test_a_model_keeps_the_platforms_tests_but_none_that_names_people():
    config = read_preset("dataset", "moodle", {"keep.userid": {"not": ["17"]}})
    kept = reading_config(config, personal=["Description", "userid"])["keep"]
    assert ("Description" in kept, "userid" in kept) == (True, False)


def test_letter_grades_keep_their_order(tmp_path):
    letters = ["U", "F", "E", "DC", "c+", "B\u2212", "BA", "A", "A*"]
    log = "student,action\n" + "".join(f"s{n},{'pq'[n % 2]}\n" for n in range(9))
    book = "student,quality\n" + "".join(f"s{n},{letter}\n" for n, letter in enumerate(letters))
    assert (from_text(tmp_path, log, book).grades["quality"].diff()[1:] > 0).all()
    assert mentions(refusal(from_text, tmp_path, log, book + "s9,S\n"), "row 11 ('S')", "missing")
    assert "s9" not in students(from_text(tmp_path, log + "s9,p\n", book + "s9,W\n"))
    tests = "student,pretest,posttest\ns0,B,A\n"
    assert "columns.quality" in refusal(from_text, tmp_path, log, tests)
