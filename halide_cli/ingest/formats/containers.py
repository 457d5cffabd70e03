"""Compressed files, and the formats that are known but not read."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from halide_cli.data import limits
from halide_cli.data.findings import listing, quoted
from halide_cli.errors import InputError

HEAD_BYTES = 512
ZIP = b"PK\x03\x04"

_STREAMS: dict[bytes, tuple[str, Callable[[IO[bytes]], Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh\d(1AY&SY|\x17rE8P)": ("bzip2", bz2.open),
    rb"\xfd7zXZ": ("xz", lzma.open),
}
_UNREAD = {
    rb"RD[XAB]\d\n|X\n\0\0\0": "an R data file (rda, rds). In R, save the table with write.csv",
    rb"\$FL\d@": "an SPSS file. Save it as CSV or xlsx",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file. Export the table as CSV",
    rb"MATLAB \d\.\d MAT": "a MATLAB file. Save the table with writetable",
    rb"SQLite format 3\0": "an SQLite database. Export the table as CSV",
    rb".{4}Standard (Jet|ACE) DB": "an Access database. Export the table as CSV",
    rb"\x89HDF": "an HDF5 file. Save the table as Parquet or CSV",
    rb"ARROW1\0|FEA1\0": "a Feather file. Save it as Parquet",
    rb"\x80[\x02-\x05]": "a Python pickle, whose loading runs code. Save the table as Parquet",
    rb"\x93NUMPY": "a NumPy array. Save it as CSV, with a header",
    rb"%PDF": "a PDF. Export the table as CSV or xlsx",
    rb"\x89PNG|\xff\xd8\xff": "a picture. Export the table as CSV or xlsx",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table)": "a web page. Save its table as CSV or xlsx",
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML file. Export the table as CSV or xlsx",
    rb".{257}ustar[ \0]": "a tar archive, as a Moodle backup is. Unpack it, and give the table",
    rb"7z\xbc\xaf": "a 7z archive. Unpack it first",
    rb"Rar!\x1a": "a RAR archive. Unpack it first",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it first",
    rb"version https://git-lfs": "a pointer of Git LFS, not the file itself. Run git lfs pull",
}
_BESIDE_A_TABLE = (
    r"(?i)(^|/)(\.|__MACOSX/|thumbs\.db|readme|licen[cs]e)|(/|\.(pdf|md|html?|docx?|ini))$"
)


def refuse_unread(path: Path, head: bytes) -> None:
    for start, what in _UNREAD.items():
        if re.match(start, head, re.DOTALL):
            raise InputError(f"{path}: this is {what}.")


def unpacked(path: Path, file: IO[bytes], head: bytes) -> tuple[Path, IO[bytes]] | None:
    """The name and content of the one table in a compressed file. None for any other file."""
    kind = "zip archive or xlsx workbook"
    try:
        for start, (name, unpack) in _STREAMS.items():
            if re.match(start, head):
                kind = f"{name} file"
                return path, _held(path, unpack(file))
        if head.startswith(ZIP):
            archive = zipfile.ZipFile(file)
            if entry := _only_table(path, archive.namelist()):
                return path / entry.lstrip("/"), _held(path, archive.open(entry))
    # RuntimeError: a password, or an unknown method of compression
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as why:
        raise InputError(f"{path}: not a readable {kind} ({why}). Export it again.") from None
    return None


def _only_table(path: Path, names: list[str]) -> str | None:
    """None for a workbook, which is a zip archive too."""
    if "word/document.xml" in names or "ppt/presentation.xml" in names:
        raise InputError(f"{path}: this is a Word or PowerPoint file. Save its table as xlsx.")
    if {"[Content_Types].xml", "mimetype", "content.xml"} & set(names):
        return None
    tables = [name for name in names if not re.search(_BESIDE_A_TABLE, name)]
    if len(tables) != 1:
        raise InputError(
            f"{path}: this zip archive holds {listing(map(quoted, tables)) or 'no table'}. Unpack "
            "it, and give the table's own path, or a pattern for several."
        )
    return tables[0]


def _held(path: Path, stream: IO[bytes]) -> IO[bytes]:
    """A stream is measured first, so that one that inflates past the limits is never held."""
    size, fewer = 0, "Keep fewer students"
    for part in iter(partial(stream.read, 1 << 23), b""):
        size += len(part)
        limits.require(str(path), "bytes once unpacked", size, limits.MAX_FILE_BYTES, f"{fewer}.")
        limits.require_memory(str(path), "unpacking it", 2 * size, fewer)
    stream.seek(0)
    return io.BytesIO(stream.read())
