"""A page's folder. Its one rule: a command replaces only what it wrote there itself.

Files that a user added stay, and one that a user edited is kept under another name.
"""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from halide_cli.errors import InputError
from halide_cli.files import atomic

PAGE = "index.html"
MANIFEST = ".written.json"
FORMAT_VERSION = 2
_ELSEWHERE = "choose another folder with --output"


class _Manifest(BaseModel):
    format_version: int
    command: str = "report"  # in format 1, only reports had a manifest
    files: dict[str, str]  # the SHA-256 of each file that the command last wrote


@dataclass(frozen=True)
class OutputFolder:
    """Where `halide <command>` puts its page, tables and figures.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as place:
    ...     folder = OutputFolder(Path(place), "report")
    ...     _ = folder.publish({"table.md": b"first"})
    ...     _ = (folder.path / "table.md").write_text("edited by hand")
    ...     [path.name for path in folder.publish({"table.md": b"second"})]
    ['table.edited-1.md']
    """

    path: Path
    command: str
    # The command's files, for a folder without a manifest that the user has asked to overwrite.
    own_names: Collection[str] = ()

    def check(self) -> None:
        """Refuse, before the work, a folder that `publish` could not write."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Move it away, or {_ELSEWHERE}.")
        place = self.path.absolute()
        nearest = next(each for each in (place, *place.parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(
                f"Cannot write {self.path}: {nearest} is no folder that you may write to. Choose "
                "another path."
            )
        self._earlier()

    def publish(
        self, files: Mapping[str, bytes], *, archive: str | None = None, private: bool = False
    ) -> list[Path]:
        """Replace the earlier output, and return the new names of the files that were edited.

        With `archive`, the earlier output is first copied to a subfolder of that name. Files that
        name students must be `private`.
        """
        self.check()
        earlier = self._earlier()
        for name, content in files.items():
            path = self.path / name
            foreign = name not in earlier.files and path.is_file() and path.read_bytes() != content
            if foreign or path.is_dir():
                raise InputError(
                    f"{path} is in the way, and `halide {self.command}` did not write it. Move it "
                    f"away, or {_ELSEWHERE}."
                )
        if archive:
            # A report of format 1 repeats warnings word for word, and so may name students.
            self._copy(earlier.files, self.path / archive, private=earlier.format_version == 1)
        kept = []
        for name, content in files.items():
            path = self.path / name
            known = earlier.files.get(name), _hash(content)
            if path.exists() and _hash(path.read_bytes()) not in known:
                copies = (path.with_stem(f"{path.stem}.edited-{n}") for n in itertools.count(1))
                kept.append(path.rename(next(copy for copy in copies if not copy.exists())))
            _write(path, content, private=private)
        for name in earlier.files.keys() - files.keys():
            self._remove_if_unchanged(name, earlier.files[name])
        manifest = self._manifest({name: _hash(content) for name, content in files.items()})
        _write(self.path / MANIFEST, json.dumps(manifest.model_dump(), indent=1).encode())
        return kept

    def _manifest(self, hashes: dict[str, str]) -> _Manifest:
        return _Manifest(format_version=FORMAT_VERSION, command=self.command, files=hashes)

    def _earlier(self) -> _Manifest:
        if not (self.path / MANIFEST).exists():
            found = filter(None, map(self._file, self.own_names))
            return self._manifest({path.name: _hash(path.read_bytes()) for path in found})
        manifest = _read_manifest(self.path / MANIFEST)
        if manifest.command != self.command:
            raise InputError(
                f"{self.path} holds what `halide {manifest.command}` wrote. Move it away, or "
                f"{_ELSEWHERE}."
            )
        return manifest

    def _file(self, name: str) -> Path | None:
        """Only within the folder, whatever a manifest says."""
        path = (self.path / name).resolve()
        return path if path.is_relative_to(self.path.resolve()) and path.is_file() else None

    def _copy(self, names: Iterable[str], target: Path, *, private: bool) -> None:
        with atomic(target, private=private) as scratch:
            scratch.mkdir()
            for path in filter(None, map(self._file, names)):
                copy = scratch / path.relative_to(self.path.resolve())
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)

    def _remove_if_unchanged(self, name: str, expected: str) -> None:
        if (path := self._file(name)) and _hash(path.read_bytes()) == expected:
            path.unlink()
            if path.parent != self.path.resolve() and not any(path.parent.iterdir()):
                path.parent.rmdir()


def _read_manifest(path: Path) -> _Manifest:
    with suppress(ValidationError):
        manifest = _Manifest.model_validate_json(path.read_bytes())
        if 1 <= manifest.format_version <= FORMAT_VERSION:
            return manifest
    raise InputError(
        f"{path} is damaged, or from a newer halide, so halide's own files there are not known. "
        f"Move {path.parent} away, or {_ELSEWHERE}."
    )


def _write(path: Path, content: bytes, *, private: bool = False) -> None:
    with atomic(path, replace=True, private=private) as scratch:
        scratch.write_bytes(content)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
