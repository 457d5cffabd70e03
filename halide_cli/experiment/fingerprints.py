"""Fingerprints of code and settings, which decide whether an earlier result may be reused."""

import ast
import hashlib
import json
import platform
import re
import sys
import tomllib
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]
PYPROJECT = PACKAGE.parent / "pyproject.toml"
# Required libraries that only show, configure or schedule. All others count, a new one included.
LIBRARIES_WITHOUT_SAY = {
    *("jinja2", "markupsafe", "matplotlib", "pillow", "rich"),
    *("filelock", "hydra-core", "joblib", "omegaconf"),
}
# What only shows, serves or organises results. All else counts, a new module included.
NO_SAY_IN_RESULTS = re.compile(
    r"(commands|describe|explain|ingest/drafting|pages|report|service|value)/.*"
    r"|(__init__|__main__|api|cli|files|model/live)\.py"
    r"|evaluation/(areas|bootstrap|significance|record)\.py"
    r"|experiment/(changes|cross_validation|fingerprints|store|workers)\.py"
)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


@cache
def libraries() -> dict[str, str]:
    """The version of each library that can change a result."""
    names = {re.split(r"[^\w.-]", line)[0] for line in _requirements()} - LIBRARIES_WITHOUT_SAY
    return {name: _version(name) for name in sorted(names)}


def _requirements() -> list[str]:
    """A checkout's own, which may be newer than those that it was installed with."""
    with suppress(OSError, KeyError):
        project = tomllib.loads(PYPROJECT.read_text("utf-8"))["project"]
        if project["name"] == "halide-cli":
            return list(project["dependencies"])
    return [line for line in metadata.requires("halide-cli") or () if "extra ==" not in line]


@cache
def versions() -> dict[str, str]:
    own = {name: _version(name) for name in ("halide-cli", "hydra-core")}
    return {"python": platform.python_version()} | own | libraries()


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:  # only some methods and formats need it
        return "none"


@cache
def code_fingerprint() -> str:
    """Of the source that reads, fits and scores, and the versions of the libraries under it."""
    return digest([_hash_tree(PACKAGE, NO_SAY_IN_RESULTS), libraries()])


@cache
def value_code_fingerprint() -> str:
    return _hash_tree(PACKAGE / "value")


def custom_code_fingerprint(kind: type) -> str:
    """Of a user's method: its package or module, and all that these import, however indirectly.

    An installed library that they import counts by its version.
    """
    homes = {parent.__module__.partition(".")[0] for parent in kind.__mro__}
    hashes: dict[str, Any] = {}
    waiting = set(homes)
    while waiting := waiting - {"halide_cli", *sys.stdlib_module_names, *hashes}:
        name = waiting.pop()
        places = _places(name)
        if name not in homes and any(map(_is_installed, places)):
            hashes[name] = _installed_versions(name)
            continue
        hashes[name] = [_hash_tree(at) if at.is_dir() else _hash_file(at) for at in places]
        for at in places:
            for path in at.rglob("*.py") if at.is_dir() else [at]:
                waiting |= _imports(path.read_bytes())
    return digest({name: found for name, found in hashes.items() if found})


def _places(name: str) -> list[Path]:
    """The file or the folders of a top-level module, which is not imported for this."""
    try:
        spec = find_spec(name)
    except ValueError:  # a script, as __main__
        file = getattr(sys.modules[name], "__file__", None)
        return [Path(file)] if file else []
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    # A folder without __init__.py is listed as often as its parent is on sys.path.
    found = {Path(place).resolve(): Path(place) for place in places if place}
    return [place for place in found.values() if place.exists()]


def _is_installed(place: Path) -> bool:
    return place.parent.name in ("site-packages", "dist-packages")


@cache
def _installed_versions(name: str) -> list[str]:
    with suppress(metadata.PackageNotFoundError):  # quick, and most are named after their module
        return [metadata.version(name)]
    return sorted({metadata.version(owner) for owner in _distributions().get(name, ())})


_distributions = cache(metadata.packages_distributions)


@cache
def _imports(source: bytes) -> frozenset[str]:
    """The top-level names of what a file imports, within functions too."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError):  # a stray file in a user's package
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)


def _hash_tree(folder: Path, left_out: re.Pattern[str] | None = None) -> str:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.py")}
    counted = (name for name in paths if not (left_out and left_out.fullmatch(name)))
    return digest({name: _hash_file(paths[name]) for name in counted})


def _hash_file(path: Path) -> str:
    return _hash_source(path.read_bytes())


@cache
def _hash_source(source: bytes) -> str:
    """The same whatever the comments, docstrings and layout, within one minor version of Python."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a stray file in a user's package
        return hashlib.sha256(source).hexdigest()
    scopes: list[Any] = [tree]
    for scope in scopes:
        scope.body = [node for node in scope.body if not _is_docstring(node)]
        scopes += [node for node in scope.body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
