"""Atomic writes: a file or folder appears whole, or not at all."""

import errno
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from halide_cli.errors import InputError

SCRATCH_PREFIX = ".partial-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # the disk, a quota, a limit on one file


class DiskFullError(InputError):
    """Nothing more can be written, so there is no point in going on."""


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """Turn a full disk into an error that names `path`, and not some scratch file."""
    try:
        yield
    except (OSError, DiskFullError) as error:
        cause = error.__cause__ if isinstance(error, DiskFullError) else error
        if not isinstance(cause, OSError) or cause.errno not in _NO_ROOM:
            raise
        raise DiskFullError(
            f"Cannot write {path}: {cause.strerror}. The disk or your quota is full. Free some "
            "space and repeat the command."
        ) from cause


def require_free(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder holds nothing."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{path} already exists. Move it away or choose another path.")


def keep_private(path: Path) -> None:
    """Take all rights from the group and from others."""
    with suppress(PermissionError):  # FAT and some network drives have no rights to set
        path.chmod(path.stat().st_mode & stat.S_IRWXU)


@contextmanager
def atomic(path: Path, *, replace: bool = False, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path to write a file or make a folder at, then move it to `path`.

    What is `private` can be read by its owner alone, as all that may name a student must.
    """
    if not replace:
        require_free(path)
    try:
        with needing_room(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=path.parent))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
    try:
        with needing_room(path):
            yield scratch / path.name
            if private:  # until here, the scratch folder has kept others out
                keep_private(scratch / path.name)
            if path.is_dir():
                path.rename(scratch / f"{path.name}.replaced")
            (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)
