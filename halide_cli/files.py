"""Atomic writes: a file or folder appears whole, or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from halide_cli.errors import InputError


def require_free(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder holds nothing."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{path} already exists. Move it away or choose another path.")


@contextmanager
def atomic(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a scratch path to write a file or make a folder at, then move it to `path`."""
    if not replace:
        require_free(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
    try:
        yield scratch / path.name
        if path.is_dir():
            path.rename(scratch / f"{path.name}.replaced")
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)
