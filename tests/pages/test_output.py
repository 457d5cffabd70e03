import json

import pytest

from halide_cli.errors import InputError
from halide_cli.pages.output import MANIFEST, OutputFolder


def publish(files, path, command="report", **options):
    return OutputFolder(path, command).publish(files, **options)


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_new_report_replaces_the_old_and_keeps_what_a_user_added_or_edited(tmp_path):
    publish(dict.fromkeys(["table.md", "table.tex", "old.png", "old.pdf", "a/old"], b"1"), tmp_path)
    for name in ("notes.txt", "table.tex", "old.pdf", "table.edited-1.tex"):
        (tmp_path / name).write_bytes(name.encode())
    kept = publish(dict.fromkeys(["table.md", "table.tex"], b"2"), tmp_path)
    assert kept == [tmp_path / "table.edited-2.tex"]
    assert content(tmp_path) == {
        "table.md": b"2",
        "table.tex": b"2",
        "table.edited-1.tex": b"table.edited-1.tex",
        "table.edited-2.tex": b"table.tex",
        "notes.txt": b"notes.txt",
        "old.pdf": b"old.pdf",
    }
    assert not (tmp_path / "a").exists()


def test_a_file_that_no_report_wrote_stops_it_before_any_change(tmp_path):
    (tmp_path / "index.html").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"index\.html is in the way"):
        publish({"table.md": b"1", "index.html": b"1"}, tmp_path)
    with pytest.raises(InputError, match="is a file"):
        publish({"table.md": b"1"}, tmp_path / "index.html")
    assert content(tmp_path) == {"index.html": b"mine"}


def test_a_damaged_list_of_files_is_refused(tmp_path):
    publish({"table.md": b"1"}, tmp_path)
    (tmp_path / MANIFEST).write_text("{")
    with pytest.raises(InputError, match="damaged, or from a newer halide"):
        publish({"table.md": b"2"}, tmp_path)


def test_one_command_never_replaces_the_output_of_another(tmp_path):
    publish({"index.html": b"gains"}, tmp_path, "value")
    with pytest.raises(InputError, match="holds what `halide value` wrote"):
        publish({"index.html": b"scores"}, tmp_path)
    assert content(tmp_path) == {"index.html": b"gains"}


def test_an_output_without_a_manifest_is_known_by_its_names(tmp_path):
    for name in ("index.html", "stale.pdf", "thesis.pdf"):
        (tmp_path / name).write_bytes(b"old")
    OutputFolder(tmp_path, "explain", ["index.html", "stale.pdf"]).publish({"index.html": b"new"})
    assert content(tmp_path) == {"index.html": b"new", "thesis.pdf": b"old"}


def test_a_report_of_format_1_is_replaced_and_its_copy_is_private(tmp_path):
    publish({"index.html": b"ann@school.edu"}, tmp_path)
    files = json.loads((tmp_path / MANIFEST).read_text())["files"]
    (tmp_path / MANIFEST).write_text(json.dumps({"format_version": 1, "files": files}))
    assert publish({"index.html": b"1 warning"}, tmp_path, archive="wider-1") == []
    assert (tmp_path / "wider-1").stat().st_mode & 0o077 == 0
