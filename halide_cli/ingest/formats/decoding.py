"""Files of text, which are JSON or delimited."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import IO

import chardetng_py
import webencodings

from halide_cli.data import limits
from halide_cli.data.findings import Findings, quoted
from halide_cli.errors import InputError
from halide_cli.ingest.formats.delimited import read_delimited
from halide_cli.ingest.formats.records import JSON_START, read_records
from halide_cli.ingest.formats.sheet import Sheet
from halide_cli.ingest.settings import FileFormat

_DECODING_COPIES = 4  # of the file, in memory while it is decoded
# The detector skips plain ASCII, and from there on reads only 8 MB a second.
_EVIDENCE = re.compile(rb"[\x80-\xff].{0,250000}[^\r\n]*", re.DOTALL)
_BETWEEN_ZEROS = re.compile(r"([^\0]\0{1,3}){3}")


def read_text(
    path: Path,
    file: IO[bytes],
    form: FileFormat,
    key: str,
    wanted: Collection[str],
    findings: Findings,
) -> Sheet:
    """`key` is the config key of `form`, and `wanted` the names by which the header is known."""
    # An oversized file is refused without being held.
    n_lines = sum(part.count(b"\n") for part in iter(partial(file.read, 1 << 23), b""))
    limits.require_shape(str(path), n_lines - 1, 1)
    remedy = "Export fewer columns or students, or save it as Parquet"
    limits.require_memory(str(path), "reading it", _DECODING_COPIES * file.tell(), remedy)
    file.seek(0)
    content = _as_utf8(path, file.read(), form.encoding, key, findings)
    if JSON_START.match(content) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return read_records(path, content, form.depth, key)
    return read_delimited(path, content, n_lines, form, wanted, findings)


def _as_utf8(path: Path, content: bytes, named: str | None, key: str, findings: Findings) -> bytes:
    remedy = f"Save it as UTF-8, or name its encoding, as in {key}.encoding="
    try:
        text, encoding = (content.decode(named), named) if named else _decoded(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        what = f"{named} text" if named else "in the encoding of the lines above"
        raise InputError(f"{path}, line {line}: not {what}. {remedy}cp1250.") from None
    if _BETWEEN_ZEROS.search(text[:4096]):
        raise InputError(
            f"{path}: this is no text, or its encoding is UTF-32, or UTF-16 without a byte-order "
            f"mark. {remedy}utf-16-le, utf-16-be or utf-32."
        )
    if not (named or encoding.startswith("utf-")):
        word = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)
        example = quoted(word[0] if word else "")
        findings.warn(f"{path}: read as {encoding}, which gives {example}. Wrong? {remedy}cp1250.")
    return text.removeprefix("\ufeff").encode()


def _decoded(content: bytes) -> tuple[str, str]:
    """The text and its encoding, as Firefox would find them. A byte-order mark wins."""
    evidence = None if content.isascii() else _EVIDENCE.search(content)
    guess = chardetng_py.detect(content[: evidence.end()] if evidence else content, allow_utf8=True)
    # The detector gives Python's name for Thai, and the standard's for the rest.
    text, encoding = webencodings.decode(content, guess.replace("cp874", "windows-874"), "strict")
    return text, encoding.name
