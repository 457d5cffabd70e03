import pytest

from halide_cli.errors import InputError
from halide_cli.pages.output import MANIFEST, publish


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
