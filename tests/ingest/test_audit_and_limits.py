"""Questions and warnings about a small course, and refusals of oversized input."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from halide_cli.data import limits
from tests.ingest.course import (
    course,
    finding,
    from_files,
    from_frames,
    from_text,
    mentions,
    refusal,
)

LOG, GRADES = course(students=[f"s{number:02}" for number in range(15)], steps=6)
CODES = pd.Series(pd.factorize(LOG["action"])[0])
NOISE = np.random.default_rng(1).normal(size=len(LOG))


@pytest.mark.parametrize(
    "copy",
    [
        CODES,
        CODES * -7.5 + NOISE / 10,
        "did " + LOG["action"],
        LOG["action"] == "solve",
        pd.Series(NOISE).where(CODES != 0),
        CODES.where(CODES.index % 60 > 0, 0),
    ],
    ids=["code", "noisy code", "category", "one-hot", "empty cells", "nearly"],
)
def test_a_feature_that_copies_the_action(copy):
    assert "dataset.history.outcomes=[leak]" in refusal(from_frames, LOG.assign(leak=copy), GRADES)


@pytest.mark.parametrize(
    ("name", "students"), [("oulad-ddd", 2959), ("hanabi", 2040), ("pisa-climate", 1001)]
)
def test_the_public_data_sets_get_no_question_or_warning(shared_data, name, students):
    dataset = from_files(shared_data / name / "decisions.csv", shared_data / name / "students.csv")
    assert (dataset.name, len(dataset.grades)) == (name, students)
    assert {found.level for found in dataset.findings} == {"note"}


def test_repeated_rows_are_named(tmp_path):
    dataset = from_text(tmp_path, pd.concat([LOG, LOG[4:6]]).to_csv(index=False))
    assert "rows 182, 183:" in finding(dataset, "2 rows left out").message
    assert dataset.log.n_rows == len(LOG)


def test_a_grade_under_another_name():
    per_student = GRADES.assign(final=GRADES["posttest"] / 10).rename(columns={"pretest": "prior"})
    assert '"dataset.exclude=[final]"' in refusal(from_frames, LOG.merge(per_student), GRADES)


def test_amounts_with_units_are_flagged():
    dataset = from_frames(LOG.assign(elapsed=LOG["elapsed"].astype(str) + " kg"), GRADES)
    assert "no unit" in finding(dataset, "'elapsed'").message


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("limit", "value", "what"),
    [
        ("MAX_FILE_BYTES", 100, "bytes"),
        ("MAX_ROWS", 20, "rows"),
        ("MAX_COLUMNS", 6, "columns"),
        ("MAX_CELLS", 150, "cells"),
    ],
)
def test_limits_on_a_file(tmp_path, monkeypatch, kind, limit, value, what):
    path = tmp_path / f"log.{kind}"
    getattr(LOG[:30], f"to_{kind.replace('xlsx', 'excel')}")(path, index=False)
    monkeypatch.setattr(limits, limit, value)
    assert mentions(refusal(from_files, path, graded=False), path.name, what, f"limit of {value}.")


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_FEATURES", 4), ("MAX_ACTIONS", 3), ("MAX_SEMESTERS", 2)]
)
def test_limits_on_content_are_exact(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert from_frames(LOG, GRADES).log.n_rows == len(LOG)
    monkeypatch.setattr(limits, limit, value - 1)
    assert f"limit of {value - 1}." in refusal(from_frames, LOG, GRADES)


def test_an_id_like_category_is_refused():
    log = pd.concat([LOG] * 6, ignore_index=True)
    log["event"] = "e" + log.index.astype(str)
    assert mentions(refusal(from_frames, log, GRADES), "'event'", "1,080 categories", "exclude")


def test_a_workbook_that_inflates_is_refused_unread(tmp_path):
    path = tmp_path / "log.xlsx"
    LOG[:3].to_excel(path, index=False)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", "<row/>" * 4_000_000)
    assert "once unpacked" in refusal(from_files, path)


def test_a_workbook_with_one_far_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["student", "semester", "action"])
    book.active["XFD5000"] = 1
    book.save(tmp_path / "log.xlsx")
    assert "16,384 columns" in refusal(from_files, tmp_path / "log.xlsx")


def test_what_would_not_fit_in_memory_is_refused_before_encoding(monkeypatch):
    monkeypatch.setattr(limits, "memory_at_hand", lambda: len(LOG) * 3.5 * limits.BYTES_PER_CELL)
    assert mentions(refusal(from_frames, LOG, GRADES), "4 features", "memory", "dataset.exclude")
    assert from_frames(LOG, GRADES, exclude="topic").log.n_rows == len(LOG)
