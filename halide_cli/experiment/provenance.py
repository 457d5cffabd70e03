"""Fingerprints of code and settings, which decide whether an earlier result may be reused."""

import ast
import hashlib
import json
import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]
NUMERICAL_LIBRARIES = ("numpy", "pandas", "scikit-learn", "scipy", "torch")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    names = ("halide-cli", "hydra-core", *NUMERICAL_LIBRARIES)
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


@cache
def code_fingerprint() -> str:
    """Of halide's own source, and the versions of the libraries that compute its results."""
    libraries = {name: versions()[name] for name in NUMERICAL_LIBRARIES}
    return digest([_hash_tree(PACKAGE), libraries])


def custom_code_fingerprint(kind: type) -> str:
    """Of a user's method: its package, or its module and the neighbours that it imports."""
    hashes: dict[str, str] = {}
    for package in {parent.__module__.partition(".")[0] for parent in kind.__mro__}:
        if package == "halide_cli" or package in sys.stdlib_module_names:
            continue
        module = sys.modules[package]
        for folder in getattr(module, "__path__", []):
            hashes[package] = _hash_tree(Path(folder))
        if not hasattr(module, "__path__"):
            _hash_module(Path(str(module.__file__)), hashes)
    return digest(hashes)


def _hash_tree(folder: Path) -> str:
    return digest(
        {path.relative_to(folder).as_posix(): _hash_file(path) for path in folder.rglob("*.py")}
    )


def _hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _hash_module(path: Path, hashes: dict[str, str]) -> None:
    hashes[path.stem] = _hash_file(path)
    for node in ast.walk(ast.parse(path.read_bytes())):
        imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module:
            imported = [node.module]
        for name in {name.partition(".")[0] for name in imported} - {"halide_cli", *hashes}:
            if (path.parent / f"{name}.py").is_file():
                _hash_module(path.parent / f"{name}.py", hashes)
            elif (path.parent / name).is_dir():
                hashes[name] = _hash_tree(path.parent / name)
