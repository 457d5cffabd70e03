"""Numbers, times and semesters, as people spell them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halide_cli.errors import InputError
from halide_cli.ingest.tables.semesters import order_semesters
from tests.ingest.course import (
    course,
    finding,
    from_frames,
    from_text,
    mentions,
    one_column,
    refusal,
)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,50"], [1234, 1234.5]),
        (["0.123", "1.234"], [0.123, 1.234]),
        (["1 234,5", "1'234.5", "12,34,567"], [1234.5, 1234.5, 1234567]),
        (["\u22122", "+3", " 4 ", "1E-2", "(1.50)", "\uff17"], [-2, 3, 4, 0.01, -1.5, 7]),
        (["12%", "7,5 %"], [12, 7.5]),
        (["TRUE", "false"], [1, 0]),
        (["0:01:30", "1:00:00.5"], [90, 3600.5]),
        (["1", "NA", "none", "#DIV/0!", "-", " "], [1, *[np.nan] * 5]),
        ([*["1.234"] * 300, "2,5"], [*[1234] * 300, 2.5]),
    ],
)
def test_numbers(tmp_path, cells, values):
    np.testing.assert_array_equal(one_column(tmp_path, "x", cells).features["x"], values)


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=2, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.integers(0, 4),
)
def test_a_grouped_number_is_read_right_or_refused(tmp_path_factory, whole, marks, decimals):
    values = [number // 10 ** (index % 8) / 10**decimals for index, number in enumerate(whole)]
    cells = [f"{value:,.{decimals}f}".translate(str.maketrans(",.", marks)) for value in values]
    folder = tmp_path_factory.mktemp("numbers")
    try:
        log = one_column(folder, "x", cells)
    except InputError as error:
        assert "dataset.decimal" in str(error)
        log = one_column(folder, "x", cells, decimal="point" if marks[1] == "." else "comma")
    assert log.features["x"].tolist() == values


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_an_ambiguous_number_needs_the_option(tmp_path, cell, point, comma):
    cells = ["12", cell]
    message = refusal(one_column, tmp_path, "x", cells)
    assert mentions(message, "log.csv", "'x'", f"row 3 ('{cell}')", "dataset.decimal=comma")
    assert one_column(tmp_path, "x", cells, decimal="point").features["x"][1] == point
    assert one_column(tmp_path, "x", cells, decimal="comma").features["x"][1] == comma


def test_the_rest_of_the_file_settles_a_number(tmp_path):
    assert one_column(tmp_path, "x", ["12", "1.234"], ",").features["x"][1] == 1.234
    assert "dataset.decimal" in refusal(one_column, tmp_path, "x", ["12", "1,234"], ",")
    text = "student;semester;action;x;y\na;2021.1;p;1.234;0,5\na;2021.1;q;12;1\n"
    dataset = from_text(tmp_path, text)
    assert dataset.log.features["x"].tolist() == [1234, 12]
    assert "row 2" in finding(dataset, "thousands").message


def test_one_stray_word_is_refused_not_made_a_category(tmp_path):
    cells = ["1", "2", "twelve", "3"]
    message = refusal(one_column, tmp_path, "x", cells)
    assert mentions(message, "log.csv", "column 'x'", "row 4 ('twelve')", "dataset.categorical")
    assert one_column(tmp_path, "x", cells, categorical=["x"]).features["x"].tolist() == cells
    log = one_column(tmp_path, "x", cells, missing=["Twelve", "3"])
    np.testing.assert_array_equal(log.features["x"], [1, 2, np.nan, np.nan])


def test_many_measurements_beside_one_common_word_are_still_numbers(tmp_path):
    assert "'absent'" in refusal(one_column, tmp_path, "x", [*range(15), *["absent"] * 30])


def test_categories_may_hold_numbers_and_the_word_none(tmp_path):
    column = one_column(tmp_path, "x", ["None", "low", "01", "high", "NA"]).features["x"]
    assert column.cat.categories.tolist() == ["01", "None", "high", "low"]


@pytest.mark.parametrize(("cells", "cause"), [(["1", "inf"], "finite"), (["50%", "0.5"], "share")])
def test_doubtful_numbers_are_refused(tmp_path, cells, cause):
    assert mentions(refusal(one_column, tmp_path, "x", cells), "row 3", cause)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01 15:04", "2024-02-13"],
        ["2024-02-01T16:04:00+01:00", "2024-02-12T19:00:00-05:00"],
        ["01/02/2024 15:04", "13/02/2024"],
        ["2/1/2024 3:04 PM", "2/13/2024 12:00 AM"],
        ["2/1/24 15:04", "2/13/24"],
        ["01.02.24 15:04:00,000", "13.02.24"],
        ["2024/2/1 15:04", "13/2/2024"],
        ["1 Feb 2024 15:04", "Feb 13, 2024"],
        ["01-Feb-24 15:04", "13-Feb-24"],
        ["Thu, 01 Feb 2024 15:04:00 GMT", "Tuesday, February 13, 2024 1:00 AM GMT+1"],
        ["01FEB2024:15:04:00", "13feb2024"],
        ["01-FEB-24 03.04.00.000000 PM", "13-FEB-24 12.00.00.000000 AM"],
        ["1.2.2024 15.04", "13.2.2024 0.00"],
        ["2024-02-01 15:04:00 EST", "2024-02-13 00:00:00 EST"],
        ["Thu Feb  1 15:04:00 2024", "13th February 2024"],
        ["202402011504", "202402130000"],
    ],
)
def test_dates(tmp_path, cells):
    labels = one_column(tmp_path, "time", cells).time_labels
    assert labels.tolist() == ["2024-02-01T15:04:00", "2024-02-13T00:00:00"]


@given(
    st.lists(st.integers(0, 400 * 24 * 60), min_size=2, max_size=6, unique=True),
    st.sampled_from(["dmy", "mdy", "ymd"]),
    st.sampled_from("/-"),
    st.sampled_from(["%H:%M", "%I:%M:%S %p"]),
)
def test_a_date_is_read_right_or_refused(tmp_path_factory, minutes, order, separator, clock):
    times = pd.Timestamp("2023-09-01") + pd.to_timedelta(sorted(minutes), "min")
    cells = times.strftime(separator.join(f"%{c}" for c in order).replace("y", "Y") + f" {clock}")
    folder = tmp_path_factory.mktemp("dates")
    try:
        log = one_column(folder, "time", cells)
    except InputError as error:
        assert times.day.max() <= 12
        assert f"dataset.date_order={order}" in str(error)
        log = one_column(folder, "time", cells, date_order=order)
    assert log.times.tolist() == [time.timestamp() for time in times]


def test_an_ambiguous_date_needs_the_option(tmp_path):
    cells = ["01/01/2024", "01/02/2024"]
    message = refusal(one_column, tmp_path, "time", cells)
    assert mentions(message, "row 3 ('01/02/2024')", "date_order=dmy", "date_order=mdy")
    assert one_column(tmp_path, "time", cells, date_order="dmy").gaps[1] == 31 * 86400
    assert one_column(tmp_path, "time", cells, date_order="mdy").gaps[1] == 86400
    assert "date_order=ymd" in refusal(one_column, tmp_path, "time", ["24/02/01", "24/02/20"])


@pytest.mark.parametrize(
    "cell", ["soon", "May", "10:30", "March 2024", "31/02/2024", "02/14/2024", "45000"]
)
def test_a_cell_that_is_no_date_is_refused(tmp_path, cell):
    cells = ["13/02/2024", "14/02/2024", cell]
    assert f"row 4 ('{cell}')" in refusal(one_column, tmp_path, "time", cells)


@pytest.mark.parametrize(
    ("winter", "summer"), [("EST", "EDT"), ("CST", "CDT"), ("CET", "CEST"), ("GMT", "BST")]
)
def test_the_clocks_go_forward(tmp_path, winter, summer):
    cells = [f"2024-03-09 15:00 {winter}", f"2024-04-01 15:00 {summer}"]
    assert one_column(tmp_path, "time", cells).gaps[1] == (23 * 24 - 1) * 3600


def test_a_zone_with_several_meanings_is_refused(tmp_path):
    cells = ["2024-03-09 15:00 EST", "2024-03-11 15:00 IST"]
    assert mentions(refusal(one_column, tmp_path, "time", cells), "row 3", "+01:00")


@pytest.mark.parametrize(
    "cells",
    [
        ["mar, 13 de febrero de 2024, 15:04", "mar, 5 de marzo de 2024, 9:30 a. m."],
        ["Dienstag, 13. Februar 2024, 15:04 Uhr", "5. März 2024 um 09:30"],
        ["13 févr. 2024 à 15:04", "5 mars 2024 à 09:30"],
        ["13 февраля 2024 г., 15:04", "5 марта 2024 г., 09:30"],  # noqa: RUF001
        ["13 lut 24 15:04", "5 mar 24 09:30"],
        ["13 Şubat 2024, Salı, 15:04", "5 Mart 2024, Salı, 09:30"],  # noqa: RUF001
        ["2024. február 13. 15:04", "2024. március 5. 9:30"],
        ["2024年2月13日 15:04", "2024年 3月 5日 09:30"],
        ["24年 02月 13日 15:04", "24年 03月 05日 09:30"],
        ["2024. 2. 13. 오후 3:04", "2024. 3. 5. 오전 9:30"],
        ["13 Φεβ 2024, 3:04 μ.μ.", "5 Μαρ 2024, 9:30 π.μ."],  # noqa: RUF001
        ["13.02.2024 \u0433., 15:04", "05.03.2024 \u0433., 9:30"],
        ["13. helmikuuta 2024, 15.04", "5. maaliskuuta 2024, 09.30"],
        ["13 févr. 2024, 15 h 04", "5 mars 2024, 9 h 30"],
    ],
)
def test_months_in_any_language(tmp_path, cells):
    times = one_column(tmp_path, "time", cells).time_labels
    assert times.tolist() == ["2024-02-13T15:04:00", "2024-03-05T09:30:00"]


def test_a_month_that_two_languages_share_needs_another(tmp_path):
    cells = ["3 listopada 2023 10:00", "4 listopada 2023 10:00"]  # Croatian for October
    assert "not a date" in refusal(one_column, tmp_path, "time", cells)
    log = one_column(tmp_path, "time", [*cells, "1 grudnia 2023 10:00"])
    assert log.time_labels[0] == "2023-11-03T10:00:00"


@pytest.mark.parametrize(
    "error", ["#NULL!", "#¡VALOR!", "#NAME?", "#YOK", "#N/D!", "#ЗНАЧ!", "Err:502"]
)
def test_a_spreadsheets_errors_are_empty_however_many(tmp_path, error):
    numbers = one_column(tmp_path, "x", [error, error, error, "2"]).features["x"]
    np.testing.assert_array_equal(numbers, [np.nan, np.nan, np.nan, 2])
    words = one_column(tmp_path, "x", [error, "#help?", error, "b"]).features["x"]
    assert words.dropna().tolist() == ["#help?", "b"]


def test_minus_zero_is_zero(tmp_path):
    assert not np.signbit(one_column(tmp_path, "x", ["-0.0", "1"]).features["x"]).any()


def test_times_of_day(tmp_path):
    assert one_column(tmp_path, "time", ["9:58", "10:01:30"]).gaps.tolist() == [0, 210]


@pytest.mark.parametrize(
    "labels",
    [
        ["S21", "S22", "S24", "F24", "S25"],
        ["F99", "S00"],
        ["Spring 2021", "Summer 2021", "fall 2021", "2022 Spring"],
        ["2021S", "2021F", "2022S"],
        ["Fall 2021-22", "Spring 2021-22", "Fall 2022-23"],
        ["SoSe 2021", "WS 2021/22", "SoSe 2022"],
        ["Fall 2020", "Winter 2021", "Spring 2022"],
        ["Sep 2020", "Jan 2021", "April 2021"],
        ["2013B", "2013J", "2014B"],
        ["2017-W9", "2017-W11", "2018-W1"],
        ["Q4 2020", "Q1 2021"],
        ["2021.2", "2021.10"],
        ["2", "3", "10"],
        ["S1", "S2", "S10"],
        ["Term 9", "term10"],
    ],
)
def test_semesters_order_themselves(labels):
    assert order_semesters(labels[::-1]) == tuple(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["pilot", "main"],
        ["Fall", "Spring"],
        ["Winter 2021", "Fall 2021"],
        ["S21", "Spring 2021"],
        ["2021A", "2021S"],
        ["1-21", "2-20"],
        ["01/02/2021", "02/01/2021"],
    ],
)
def test_semesters_that_do_not(labels):
    assert order_semesters(labels) is None


def test_unordered_semesters_are_asked_for():
    log, grades = (frame.replace({"S21": "pilot", "F21": "main"}) for frame in course())
    log = log.drop(columns="time")  # dates would settle it
    assert mentions(refusal(from_frames, log, grades), "'pilot'", "dataset.semesters=[")
    dataset = from_frames(log, grades, semesters=["Pilot", "main"])
    assert dataset.semesters == ("pilot", "main")
    assert dataset.log.keys["semester"].tolist() == grades["semester"].tolist()
    assert finding(from_frames(log, grades, semesters=["main"]), "'pilot'").rows_left_out == 12
    assert "'mian'" in refusal(from_frames, log, grades, semesters=["pilot", "mian"])


def test_durations_in_words_are_seconds_unless_they_name_categories():
    log = pd.DataFrame({"student": "a", "action": ["p", "q"] * 3})
    spelled = ["1 min 10 secs", "2h 5m", "PT1M10.5S", "1 day 00:00:01", "250 ms", "3"]
    features = from_frames(log.assign(x=spelled), None, graded=False).log.features
    assert features["x"].tolist() == [70, 7500, 70.5, 86401, 0.25, 3]
    named = from_frames(log.assign(x=["5 min", "10 min", "never"] * 2), None, graded=False)
    assert named.log.features["x"].dtype == "category"
