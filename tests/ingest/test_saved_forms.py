"""A file as people save it gives the same Dataset as the clean one."""

import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halide_cli.data.fingerprint import fingerprint
from halide_cli.errors import InputError
from halide_cli.ingest.formats import delimited
from tests.ingest.course import (
    course,
    finding,
    from_files,
    from_frames,
    from_text,
    mentions,
    refusal,
)

LOG, GRADES = course()
HEADER = "student,semester,action,x\n"


@pytest.fixture(scope="module")
def clean():
    return fingerprint(from_frames(LOG, GRADES))


def test_a_clean_file_gives_its_own_values(tmp_path):
    dataset = from_text(tmp_path, LOG.to_csv(index=False), GRADES.to_csv(index=False))
    log = dataset.log
    assert dataset.semesters == ("S21", "F21")
    assert log.keys.to_numpy().tolist() == GRADES[["student", "semester"]].to_numpy().tolist()
    assert log.actions.tolist() == LOG["action"].tolist()
    assert set(log.gaps) == {0, 17 * 3600}
    assert log.time_labels[0] == "2021-03-11T09:05:00"
    np.testing.assert_array_equal(log.features[["elapsed", "mastery"]], LOG[["elapsed", "mastery"]])
    assert log.features["topic"].tolist() == LOG["topic"].tolist()
    np.testing.assert_array_equal(dataset.grades, GRADES[["pretest", "posttest"]] / 100)


@given(
    separators=st.sampled_from([",.", ",,", ";,", ";.", "\t.", "\t,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    header=st.sampled_from([str, str.upper, lambda name: f" {name.title()} "]),
    title=st.sampled_from(["", "Student log, spring; all\n", "sep=;\n", "Export\n\nBy: tutor\n"]),
    dates=st.sampled_from(
        ["%Y-%m-%dT%H:%MZ", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y %H:%M"]
    ),
    missing=st.sampled_from(["", "NA", "n/a", "NULL", "?", "-", "#N/A", "None"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gap=st.sampled_from([None, "", "  "]),
    seed=st.integers(0, 99),
)
def test_any_mix_of_habits(
    tmp_path_factory,
    clean,
    separators,
    encoding,
    line_end,
    header,
    title,
    dates,
    missing,
    quoting,
    gap,
    seed,
):
    folder = tmp_path_factory.mktemp("forms")
    for name, frame in (("log.csv", LOG), ("grades.csv", GRADES)):
        frame = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        lines = (
            frame.rename(columns=header)
            .to_csv(
                index=False,
                sep=separators[0],
                decimal=separators[1],
                date_format=dates,
                na_rep=missing,
                quoting=quoting,
            )
            .splitlines()
        )
        if gap is not None:
            lines[3:3] = [gap, separators[0] * (frame.shape[1] - 1)]
        text = title + "\n".join(lines) + "\n" * (seed % 3)
        (folder / name).write_bytes(text.replace("\n", line_end).encode(encoding))
    assert fingerprint(from_files(folder / "log.csv", folder / "grades.csv")) == clean


@given(
    st.lists(
        st.text("aB7 ,;\"'\n=<>$&()é语", min_size=1, max_size=8).map(lambda text: f"k{text}k"),
        min_size=2,
        max_size=6,
    )
)
def test_text_is_taken_literally(tmp_path_factory, labels):
    frame = pd.DataFrame({"student": "a", "semester": 1, "action": range(len(labels)), "x": labels})
    frame = frame.assign(y=1, z=2, w=3, u=4, v=5)
    dataset = from_text(tmp_path_factory.mktemp("text"), frame.to_csv(index=False))
    assert dataset.log.features["x"].tolist() == labels


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "indexed csv"])
def test_other_formats_whatever_their_extension(tmp_path, clean, kind):
    for name, frame in (("log", LOG), ("grades", GRADES)):
        with (tmp_path / name).open("wb") as file:
            if kind == "xlsx":
                frame.to_excel(file, index=False, startrow=2, startcol=1)
            elif kind == "parquet":
                frame.astype({"semester": "category"})[::-1].sample(
                    frac=1, random_state=0
                ).to_parquet(file)
            else:
                frame.to_csv(file)
    before = (tmp_path / "log").read_bytes()
    assert fingerprint(from_files(tmp_path / "log", tmp_path / "grades")) == clean
    assert (tmp_path / "log").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["grades", "log"]


def test_one_table_may_hold_decisions_and_grades(tmp_path, clean):
    both = LOG.merge(GRADES)
    assert fingerprint(from_frames(both, None)) == clean
    both.loc[both.index % 4 < 3, ["pretest", "posttest"]] = np.nan  # only on each last row
    both.to_csv(tmp_path / "both.csv", index=False)
    assert fingerprint(from_files(tmp_path / "both.csv", tmp_path / "both.csv")) == clean


def test_one_workbook_may_hold_both_tables(tmp_path, clean):
    path = tmp_path / "course.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["this course"]}).to_excel(book, sheet_name="notes", index=False)
        GRADES.to_excel(book, sheet_name="grades", index=False)
        LOG.to_excel(book, sheet_name="log", index=False)
    assert fingerprint(from_files(path, path)) == clean
    with pd.ExcelWriter(path, mode="a") as book:
        LOG[:5].to_excel(book, sheet_name="old log", index=False)
    assert mentions(refusal(from_files, path, path), "'old log'", "dataset.format.decisions.sheet")
    assert fingerprint(from_files(path, path, format={"decisions": {"sheet": "Log"}})) == clean


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["student", "semester", "action", "x", "pretest", "posttest"])
    book.active.append([7, 1, "a", 1.234, 0.57, 0.66667])
    book.active.append([7, 1, "b", "n/a", 0.57, 0.66667])
    for row in book.active["A2:F3"]:
        row[0].number_format, row[4].number_format, row[5].number_format = "000", "0%", "0.0%"
    book.save(tmp_path / "log.xlsx")
    dataset = from_files(tmp_path / "log.xlsx")
    assert dataset.log.keys["student"].tolist() == ["007"]
    np.testing.assert_array_equal(dataset.log.features["x"], [1.234, np.nan])
    np.testing.assert_allclose(dataset.grades, [[0.57, 0.66667]])


def test_a_home_folder_path(tmp_path, monkeypatch, clean):
    monkeypatch.setenv("HOME", str(tmp_path))
    LOG.merge(GRADES).to_csv(tmp_path / "mon été, 2021.csv", index=False)
    assert fingerprint(from_files("~/mon été, 2021.csv")) == clean


@given(st.lists(st.sampled_from(["Åsa", "€", "µs", "°C", "x≥2", "Иван", "李雷"]), min_size=1))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, names):
    rows = "".join(f"{name},1,{action},1\n" for name in names for action in "pq")
    dataset = from_text(tmp_path_factory.mktemp("utf8"), HEADER + rows)
    assert set(dataset.log.keys["student"]) == set(names)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_first_accent_far_down_the_file(tmp_path, encoding):
    text = HEADER + "a,1,p,1\n" * 20_000 + "José,1,q,1\n"
    (tmp_path / "log.csv").write_bytes(text.encode(encoding))
    assert from_files(tmp_path / "log.csv", graded=False).log.keys["student"][0] == "José"


def test_a_space_before_a_quoted_cell(tmp_path):
    dataset = from_text(tmp_path, HEADER + 'a, 1, p, "sets, logic"\na, 1, q, "sums"\n')
    assert dataset.log.features["x"].tolist() == ["sets, logic", "sums"]


def test_a_rarer_encoding_is_flagged_and_can_be_named(tmp_path):
    path = tmp_path / "log.csv"
    path.write_bytes(f"{HEADER}Łucja,1,a,1\nŁucja,1,b,2\n".encode("cp1250"))
    assert "encoding=cp1250" in finding(from_files(path, graded=False), "read as").message
    named = from_files(path, graded=False, format={"decisions": {"encoding": "cp1250"}})
    assert named.log.keys["student"].tolist() == ["Łucja"]
    wrong = refusal(from_files, path, graded=False, format={"decisions": {"encoding": "utf-8"}})
    assert "not utf-8 text" in wrong


@pytest.mark.parametrize(
    ("encoding", "actions"),
    [
        ("cp1250", ["podpowiedź", "przykład", "rozwiązanie"]),
        ("cp1251", ["подсказка", "пример", "решение"]),
        ("cp1253", ["λύση", "παράδειγμα", "υπόδειξη"]),
        ("cp874", ["คำใบ้", "ตัวอย่าง", "แบบฝึกหัด"]),
        ("gbk", ["例题", "提示", "练习"]),
        ("shift_jis", ["ヒント", "例題", "練習"]),
    ],
)
def test_a_national_encoding_needs_no_setting(tmp_path, encoding, actions):
    rows = "".join(f"a,1,{action},1\n" for action in actions * 3)
    (tmp_path / "log.csv").write_bytes((HEADER + rows).encode(encoding))
    assert from_files(tmp_path / "log.csv", graded=False).log.actions.tolist() == actions * 3


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_a_form_that_browsers_do_not_detect_is_read_once_named(tmp_path, encoding):
    path = tmp_path / "log.csv"
    path.write_bytes(f"{HEADER}José,1,a,1\nJosé,1,b,2\n".encode(encoding))
    assert mentions(refusal(from_files, path), "dataset.format.decisions.encoding=", encoding)
    dataset = from_files(path, graded=False, format={"decisions": {"encoding": encoding}})
    assert dataset.log.keys["student"].tolist() == ["José"]


@pytest.mark.parametrize("block", [64, 1 << 20])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block)
    rows = ['a,1,"two\nlines",1', "", "a,1,b", " ", "a,1,b,2,,", *["a,1,b,3"] * 20]
    text = "A title\n\n" + HEADER + "\n".join(rows)
    assert "row 29 ('oops')" in refusal(from_text, tmp_path, text + "\na,1,b,oops")
    dataset = from_text(tmp_path, text)
    np.testing.assert_array_equal(dataset.log.features["x"], [1, np.nan, 2, *[3] * 20])
    assert "row 6:" in finding(dataset, "fewer cells").message
    assert "rows 5, 7:" in finding(dataset, ": empty.").message


def test_files_pasted_together_and_a_footer(tmp_path):
    dataset = from_text(tmp_path, f"{HEADER}a,1,p,1\n{HEADER}a,1,q,2\nTotal,,,three\n")
    assert dataset.log.features["x"].tolist() == [1, 2]
    assert "row 3" in finding(dataset, "header again").message
    assert "row 5" in finding(dataset, "'semester' is blank").message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a,1,p,1\na,1,p,2\na,1,q,1,5\n", ["row 4", "more cells"]),
        ("a,1,p,1,5\na,1,q,1,5\n", ["rows 2, 3", "more cells"]),
        ('a,1,p,1\na,1,"q,2\na,1,p,3\n', ["row 3", "quote"]),
        ('a,1,p,1\na,1,q,"2\na,1,p,3\n', ["row 3", "quote"]),
        ("", ["no row under the header"]),
        ("1.23457E+11,1,p,1\nb,1,q,2\n", ["row 2", "rounded this id"]),
    ],
)
def test_broken_rows_are_refused(tmp_path, body, words):
    assert mentions(refusal(from_text, tmp_path, HEADER + body), "log.csv", *words)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"\n\n", "no header"),
        (b"PAR1 cut off", "Parquet"),
        (b"PK\x03\x04 cut off", "xlsx"),
        (b"\xd0\xcf\x11\xe0", "xls"),
        (b"\x1f\x8b\x08", "gzip"),
    ],
)
def test_unreadable_files_are_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "log").write_bytes(content)
    assert mentions(refusal(from_files, tmp_path / "log"), str(tmp_path / "log"), cause)


@given(st.integers(0, 10_000), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, place, damage):
    content = LOG.merge(GRADES).to_csv(index=False).encode()
    place %= len(content)
    path = tmp_path_factory.mktemp("damaged") / "log.csv"
    path.write_bytes(content[:place] + damage + content[place + 3 :])
    try:
        dataset = from_files(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        left_out = sum(found.rows_left_out for found in dataset.findings)
        assert dataset.log.n_rows + left_out >= len(LOG) - 1


@pytest.mark.parametrize("form", ["lines", "list", "wrapped"])
def test_json_with_nested_fields(tmp_path, clean, form):
    records = json.loads(LOG.merge(GRADES).to_json(orient="records", date_format="iso"))
    for record in records:
        record["actor"] = {"ids": [record.pop("student")]}
    records[0]["elapsed"] = str(records[0]["elapsed"])  # a field may change its type
    whole = json.dumps({"statements": records, "more": ""} if form == "wrapped" else records)
    text = "\n\n".join(map(json.dumps, records)) if form == "lines" else whole
    (tmp_path / "log").write_text(text)
    assert fingerprint(from_files(tmp_path / "log", columns={"student": "actor.ids.0"})) == clean
    (tmp_path / "log").write_text(text[:-9])
    assert mentions(refusal(from_files, tmp_path / "log"), "line", "not JSON")


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('"student" "action" "x"\n"1" "a" "p" "u"\n"2" "a" "q" "v"\n', ["u", "v"]),
        ('student\taction\tx\ty\na\tp\t"one\t1\na\tq\ttwo"\t2\n', ['"one', 'two"']),
        ('student,action,x\na,p,"a \\"b\\", c"\na,q,"\\"d\\""\n', ['a "b", c', '"d"']),
        ('student,action,x\na,p,"C:\\"\na,q,"D:\\"\n', ["C:\\", "D:\\"]),
    ],
)
def test_the_dialects_of_other_programs(tmp_path, text, cells):
    assert from_text(tmp_path, text.replace('" "', '"\t"')).log.features["x"].tolist() == cells


def test_stata(tmp_path, clean):
    GRADES.to_stata(tmp_path / "grades.dta", write_index=False, version=118)
    LOG.to_csv(tmp_path / "log.csv", index=False)
    assert fingerprint(from_files(tmp_path / "log.csv", tmp_path / "grades.dta")) == clean
