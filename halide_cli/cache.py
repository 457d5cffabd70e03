"""The stage cache: a step of a fit is computed once, however many jobs need it.

An entry holds JSON and plain arrays with their checksum, so reading one executes nothing, and one
that a kill or a full disk cut short is simply computed again.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import wraps
from inspect import isfunction
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np

from halide_cli.codec import digest, flatten, restore
from halide_cli.diagnostics import Diagnostics
from halide_cli.trajectories import Array

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

MAX_BYTES = 1_000_000_000
_SPARE_BYTES = 100_000_000  # the last of a disk is left to the results
_LONGEST_WAIT = 900  # seconds, for a worker that has stalled in a stage. A dead one holds no lock


@dataclass(frozen=True)
class _Effects:
    """What a stage did beside returning its result."""

    diagnostics: Diagnostics
    streams: list[dict[str, Any]]  # where it left each generator: see `_position`


@dataclass(frozen=True)
class StageCache:
    """Runs stages, and keeps their results in `folder`. Without one, it only runs them."""

    folder: Path | None = None
    scope: str = ""  # part of every key: the code's fingerprint, and whatever was `given`
    max_bytes: int = MAX_BYTES
    generators: tuple[np.random.Generator, ...] = ()  # that were `given`

    def given(self, *inputs: Any) -> "StageCache":
        """The cache for stages that also read `inputs`, which are hashed here, once."""
        if self.folder is None:
            return self
        generators = (*self.generators, *(x for x in inputs if isinstance(x, np.random.Generator)))
        values = [x for x in inputs if not isinstance(x, np.random.Generator | Diagnostics)]
        return replace(self, scope=_hash([self.scope, values]), generators=generators)

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(*arguments)`, or the result that it gave before for the same content.

        It may draw from a generator and write to a Diagnostics among its arguments: both end the
        same either way. It must change nothing else, and read nothing that was not passed or
        `given`. Its return annotation is the schema that the result is read back with. A method,
        a closure or a partial carries inputs that no key sees, so it is computed every time.
        """
        plain = isfunction(function) and "<" not in function.__qualname__
        if not (plain and "return" in function.__annotations__):
            return function(*arguments)
        return self._share(function, *arguments)

    def run_given(self, function: Callable[[], T]) -> T:
        """As `run`, for a closure. The caller vouches that all it reads follows from what was
        `given`, which spares hashing something large that is already known by a fingerprint.
        """
        return self._share(function)

    def _share(self, function: Callable[..., T], *arguments: Any) -> T:
        if self.folder is None:
            return function(*arguments)
        stage = self.given(function.__module__, function.__qualname__, *arguments)
        key = _hash([stage.scope, [_position(rng) for rng in stage.generators]])
        path, kind = self.folder / f"{key}.stage", get_type_hints(function)["return"]
        with _locked(path):
            if entry := _read(path, kind):
                result, effects = entry
                for rng, position in zip(stage.generators, effects.streams, strict=True):
                    _advance(rng, position)
            else:
                own = Diagnostics()
                result = function(*(own if isinstance(x, Diagnostics) else x for x in arguments))
                effects = _Effects(own, [_position(rng) for rng in stage.generators])
                _write(path, result, effects, self.max_bytes)
        for argument in arguments:
            if isinstance(argument, Diagnostics):
                argument.update(effects.diagnostics)
        return result


NO_CACHE = StageCache()


def stage(method: F) -> F:
    """Run a method through `self.stages`, a cache that was `given` all that it reads of `self`."""

    @wraps(method)
    def cached(self: Any, *arguments: Any) -> Any:
        kind = type(self)  # a subclass may override what the method calls
        stages = self.stages.given(kind.__module__, kind.__qualname__)
        return stages._share(method.__get__(self), *arguments)

    return cast(F, cached)


def _hash(value: Any) -> str:
    arrays: dict[str, Array] = {}
    return digest(json.dumps(flatten(value, arrays)), arrays)  # as text, a dict keeps its order


def _position(rng: np.random.Generator) -> dict[str, Any]:
    """All that decides a generator's next draws, and those of the generators it will spawn."""
    return {"state": rng.bit_generator.state, "seed": cast(Any, rng.bit_generator.seed_seq).state}


def _advance(rng: np.random.Generator, position: dict[str, Any]) -> None:
    rng.bit_generator.state = position["state"]
    rng.spawn(position["seed"]["n_children_spawned"] - _position(rng)["seed"]["n_children_spawned"])


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Wait for a worker that is computing the same stage. Without a lock, work is only repeated."""
    from filelock import FileLock  # prediction has no use for it

    lock = FileLock(path.with_suffix(".lock"), timeout=_LONGEST_WAIT)
    with suppress(OSError, NotImplementedError):
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):
            lock.release()
            path.with_suffix(".lock").unlink()


def _read(path: Path, kind: type[T]) -> tuple[T, _Effects] | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        checksum, tree = json.loads(arrays.pop("tree").tobytes())
        entry = restore(kind, tree[0], arrays), restore(_Effects, tree[1], arrays)
        if checksum != _hash([path.name, entry]):  # also where a value came back as another type
            return None
    except Exception:  # a damaged file can fail in any way
        return None
    with suppress(OSError):
        path.touch()
    return entry


def _write(path: Path, result: Any, effects: _Effects, max_bytes: int) -> None:
    arrays: dict[str, Any] = {}
    tree = flatten([result, effects], arrays)
    text = json.dumps([_hash([path.name, (result, effects)]), tree]).encode()
    arrays["tree"] = np.frombuffer(text, np.uint8)
    size = sum(array.nbytes for array in arrays.values())
    try:
        path.unlink(missing_ok=True)
        if size <= min(max_bytes, shutil.disk_usage(path.parent).free - _SPARE_BYTES):
            with path.open("xb") as file:
                np.savez(file, **arrays)
    except OSError:
        with suppress(OSError):
            path.unlink()
    _trim(path.parent, max_bytes)


def _trim(folder: Path, max_bytes: int) -> None:
    """Delete the entries that were used longest ago, until the others fit."""
    entries = []
    for path in folder.glob(f"{'[0-9a-f]' * 64}.stage"):
        with suppress(OSError):  # another worker may be trimming too
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        max_bytes -= size
        if max_bytes < 0:
            with suppress(OSError):
                path.unlink()
