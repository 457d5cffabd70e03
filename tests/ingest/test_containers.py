"""Compressed files, other workbooks, and formats that are only named."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile
from pathlib import Path

import pytest

from halide_cli.data import limits
from halide_cli.data.fingerprint import fingerprint
from tests.ingest.course import course, finding, from_files, from_frames, mentions, refusal

LOG, GRADES = course()
TABLE = LOG.merge(GRADES)
CSV = TABLE.to_csv(index=False).encode()


def zipped(entries):
    with zipfile.ZipFile(held := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return held.getvalue()


def xlsx():
    TABLE.to_excel(held := io.BytesIO(), index=False, engine="openpyxl")
    return held.getvalue()


def ods():
    def cell(value):
        if value != value:
            return "<table:table-cell/>"
        if hasattr(value, "isoformat"):
            day = value.isoformat().removesuffix("T00:00:00")
            return f'<table:table-cell office:value-type="date" office:date-value="{day}"/>'
        if not isinstance(value, str):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        text = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    rows = [["A title"], TABLE.columns, *TABLE.itertuples(index=False)]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    sheet = f'<table:table table:name="Log">{body}</table:table>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:spreadsheet>{sheet}</office:spreadsheet>",
        }
    )


def tar():
    with tarfile.open(fileobj=(held := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("log.csv"))
    return held.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        lambda: gzip.compress(CSV),
        lambda: bz2.compress(CSV),
        lambda: lzma.compress(CSV),
        lambda: gzip.compress(TABLE.to_parquet()),
        lambda: zipped({"a/log.csv": CSV, "README.txt": "x", "__MACOSX/a/._log.csv": "x"}),
        lambda: zipped({"log.xlsx": xlsx()}),
        ods,
    ],
    ids=["gzip", "bzip2", "xz", "gzip of Parquet", "zip", "zip of xlsx", "ods"],
)
def test_a_table_is_the_same_in_any_container(tmp_path, content):
    (tmp_path / "log").write_bytes(content())
    assert fingerprint(from_files(tmp_path / "log")) == fingerprint(from_frames(LOG, GRADES))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: lzma.compress(b"RDX3\nX\n\0\0\0\3"), ["R data", "write.csv"]),
        (lambda: gzip.compress(b"X\n\0\0\0\3\0\4"), ["R data"]),
        (lambda: pickle.dumps([1]), ["pickle"]),
        (lambda: b"<html><table>", ["web page"]),
        (tar, ["tar archive"]),
        (lambda: zipped({"a.csv": CSV, "b.csv": CSV}), ["'a.csv', 'b.csv'", "Unpack"]),
        (lambda: gzip.compress(CSV)[:-20], ["gzip", "again"]),
        (lambda: gzip.compress(gzip.compress(gzip.compress(CSV))), ["several times"]),
    ],
)
def test_what_is_not_read_is_named(tmp_path, content, words):
    (tmp_path / "log").write_bytes(content())
    message = refusal(from_files, tmp_path / "log")
    assert mentions(message, *words) and "encoding" not in message


def test_an_old_workbook():
    log = from_files(Path(__file__).parents[1] / "fixtures" / "log.xls").log
    assert (log.keys["student"].tolist(), log.actions.tolist()) == (["7", "José"], list("pqq"))
    assert log.time_labels[:2].tolist() == ["2024-01-31T00:00:00", "2024-01-31T09:30:00"]


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"log.csv": content})])
def test_the_size_limit_holds_once_unpacked(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    (tmp_path / "log").write_bytes(pack(CSV * 50))
    assert "once unpacked" in refusal(from_files, tmp_path / "log")


def test_rotated_logs_of_json_with_fields_that_are_named_by_their_data(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 10)
    events = ({"student": "a", "action": "pq"[n % 2], "e": {"ids": {n: 1}}} for n in range(20))
    lines = (f"2024-01-31 10:00:00,123 INFO 7 [tracking] - {json.dumps(e)}\n" for e in events)
    (tmp_path / "log-1.gz").write_bytes(gzip.compress("".join(lines).encode()))
    (tmp_path / "log-2.gz").write_bytes(gzip.compress(b""))
    assert "format.decisions.depth=2" in refusal(from_files, tmp_path / "log-*")
    dataset = from_files(tmp_path / "log-*", graded=False, format={"decisions": {"depth": 2}})
    assert dataset.log.n_rows == 20
    assert "log-2.gz" in finding(dataset, "empty, and left out").message
