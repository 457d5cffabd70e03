"""Put a report's files into its folder without harming anything that a user put there."""

import hashlib
import itertools
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from halide_cli.errors import InputError
from halide_cli.files import atomic

MANIFEST = ".written.json"
FORMAT_VERSION = 1


class _Manifest(BaseModel):
    format_version: int
    files: dict[str, str]  # the SHA-256 of each file that the last report wrote


def publish(files: Mapping[str, bytes], output: Path, *, archive: str | None = None) -> list[Path]:
    """Replace the earlier report's files. Any that were edited are renamed, and returned.

    With `archive`, the earlier report is first copied to a folder of that name in `output`.
    """
    if output.is_file():
        raise InputError(f"{output} is a file. Choose a folder for the report with --output.")
    earlier = _read_manifest(output)
    for name, content in files.items():
        path = output / name
        if path.is_dir() or (
            name not in earlier and path.exists() and path.read_bytes() != content
        ):
            raise InputError(
                f"{path} is in the way, and no earlier report wrote it. Move it away, or choose "
                "another folder with `halide report --output`."
            )
    if archive:
        _copy(earlier, output, output / archive)
    kept = []
    for name, content in files.items():
        path = output / name
        if path.exists() and _hash(path.read_bytes()) not in (earlier.get(name), _hash(content)):
            copies = (path.with_stem(f"{path.stem}.edited-{n}") for n in itertools.count(1))
            kept.append(path.rename(next(copy for copy in copies if not copy.exists())))
        _write(path, content)
    for name in earlier.keys() - files.keys():
        _remove_if_unchanged(output, name, earlier[name])
    hashes = {name: _hash(content) for name, content in files.items()}
    manifest = _Manifest(format_version=FORMAT_VERSION, files=hashes)
    _write(output / MANIFEST, json.dumps(manifest.model_dump(), indent=1).encode())
    return kept


def _read_manifest(output: Path) -> dict[str, str]:
    path = output / MANIFEST
    if not path.exists():
        return {}
    with suppress(ValidationError):
        manifest = _Manifest.model_validate_json(path.read_bytes())
        if manifest.format_version == FORMAT_VERSION:
            return manifest.files
    raise InputError(
        f"{path} is damaged, or from a newer halide, so the report's own files are not known. "
        f"Move {output} away, or choose another folder with `halide report --output`."
    )


def _copy(names: Iterable[str], output: Path, target: Path) -> None:
    with atomic(target) as scratch:
        scratch.mkdir()
        for path in filter(None, (_own_file(output, name) for name in names)):
            copy = scratch / path.relative_to(output.resolve())
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def _own_file(output: Path, name: str) -> Path | None:
    path = (output / name).resolve()
    return path if path.is_relative_to(output.resolve()) and path.is_file() else None


def _remove_if_unchanged(output: Path, name: str, expected: str) -> None:
    if (path := _own_file(output, name)) and _hash(path.read_bytes()) == expected:
        path.unlink()
        if path.parent != output.resolve() and not any(path.parent.iterdir()):
            path.parent.rmdir()


def _write(path: Path, content: bytes) -> None:
    with atomic(path, replace=True) as scratch:
        scratch.write_bytes(content)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
