"""The SQLite file in which a server keeps its students, their steps and its answers."""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Self

from halide_cli.errors import InputError
from halide_cli.service import schema
from halide_cli.service.records import CLUSTER, ONLY_ARM, STUDENT, Draw, Served, Step

_LOCK_SECONDS = 1.0  # how long another program's lock is waited for
_DRAW = "arm, chance, cluster, setup"


class Store:
    """One connection. Everything that it writes, it writes within a `transaction`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._execute = connection.execute
        self.setups: list[Served] = []  # in their order
        self.before: Served | None = None  # the last one, as this server found the store

    @classmethod
    @contextmanager
    def for_serving(cls, path: Path, served: Served, actions: Collection[str]) -> Iterator[Self]:
        """Open the store or create it, and note what is served from now on."""
        with _usable(path, sqlite3.Error, OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)  # it will hold students' data
            store = cls(_connect(path, "rw"))
        with closing(store):
            with _usable(path, sqlite3.Error):
                store._prepare(path, served, actions)
            try:
                yield store
            finally:
                store.finish_erasure()

    @classmethod
    @contextmanager
    def snapshot(cls, path: Path) -> Iterator[Self]:
        """The store as it is now, whatever a server goes on to write."""
        if not path.is_file():
            raise InputError(f"There is no store at {path}. Name the --store of `halide serve`.")
        with _usable(path, sqlite3.Error), closing(cls(_connect(path, "ro"))) as store:
            store._execute("BEGIN")
            schema.check(store.connection, path)
            store._read_setups()
            yield store

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On the disk when this ends without an error, and undone otherwise."""
        self._execute("BEGIN IMMEDIATE")
        try:
            yield
            self._execute("COMMIT")
        finally:
            self.connection.rollback()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction that an error undoes alone."""
        self._execute("SAVEPOINT part")
        try:
            yield
        except Exception:
            if self.connection.in_transaction:  # a full disk ends the whole transaction
                self._execute("ROLLBACK TO part")
            raise
        self._execute("RELEASE part")

    @property
    def served(self) -> Served:
        return self.setups[-1]

    @property
    def setup(self) -> int:
        return len(self.setups) - 1

    def policy_of(self, step: Step) -> str:
        return self.setups[step.setup].policies[step.arm]

    def draws_of(self, kind: str, name: str) -> list[Draw]:
        query = f"SELECT {_DRAW} FROM draws WHERE kind = ? AND name = ? ORDER BY number"
        return [Draw(*row) for row in self._execute(query, (kind, name))]

    def student_draws(self) -> Iterator[tuple[str, Draw]]:
        """In the order in which they were made."""
        query = f"SELECT name, {_DRAW} FROM draws WHERE kind = '{STUDENT}' ORDER BY number"
        if self._pragma("user_version") < 2:
            query = f"SELECT id, '{ONLY_ARM}', 1.0, NULL, 0 FROM students"
        return ((student, Draw(*draw)) for student, *draw in self._execute(query))

    def count_draws(self) -> list[tuple[Draw, int]]:
        """Each distinct draw, with the number of its students."""
        query = f"SELECT {_DRAW}, count(*) FROM draws WHERE kind = '{STUDENT}' GROUP BY {_DRAW}"
        return [(Draw(*draw), count) for *draw, count in self._execute(query)]

    def add_draw(self, kind: str, name: str, draw: Draw) -> None:
        self._execute("INSERT INTO draws VALUES (NULL, ?, ?, ?, ?, ?, ?)", (kind, name, *draw))

    def name_cluster(self, key: str, cluster: str) -> None:
        query = f"UPDATE draws SET cluster = ? WHERE kind = '{CLUSTER}' AND name = ?"
        self._execute(query, (cluster, key))

    def block(self, series: str) -> list[str]:
        row = self._execute("SELECT arms FROM blocks WHERE series = ?", (series,)).fetchone()
        return json.loads(row[0]) if row else []

    def put_block(self, series: str, arms: list[str]) -> None:
        self._execute("REPLACE INTO blocks VALUES (?, ?)", (series, json.dumps(arms)))

    def count_students(self) -> int:
        return self._execute("SELECT count(*) FROM students").fetchone()[0]

    def knows(self, student: str) -> bool:
        return bool(self._execute("SELECT 1 FROM students WHERE id = ?", (student,)).fetchone())

    def state(self, student: str) -> str | None:
        row = self._execute("SELECT state FROM students WHERE id = ?", (student,)).fetchone()
        return row and row[0]

    def put_state(self, student: str, state: str | None) -> None:
        self._execute(
            "INSERT INTO students VALUES (?, ?) "
            "ON CONFLICT (id) DO UPDATE SET state = excluded.state",
            (student, state),
        )

    def last_step(self, student: str) -> Step | None:
        query = "SELECT * FROM steps WHERE student = ? ORDER BY number DESC LIMIT 1"
        row = self._execute(query, (student,)).fetchone()
        return row and Step(*row)

    def steps_of(self, student: str) -> list[Step]:
        rows = self._execute("SELECT * FROM steps WHERE student = ? ORDER BY number", (student,))
        return [Step(*row) for row in rows]

    def count_cancelled(self, student: str) -> int:
        query = "SELECT count(*) FROM cancelled WHERE student = ?"
        return self._execute(query, (student,)).fetchone()[0]

    def steps(self) -> Iterator[Step]:
        """Every step, with each student's together and in order."""
        rows = self._execute("SELECT * FROM steps ORDER BY student, number")
        return (Step(*row) for row in rows)

    def offers(self) -> Iterator[Step]:
        """As `steps`, with each cancelled choice before the one that took its place."""
        if self._pragma("user_version") < 2:  # a snapshot cannot be upgraded
            return self.steps()
        rows = self._execute(
            "SELECT *, 0 AS kept, rowid AS place FROM cancelled UNION ALL "
            "SELECT *, 1, 0 FROM steps ORDER BY student, number, kept, place"
        )
        return (Step(*row[:-2]) for row in rows)

    def count_forgotten(self) -> int:
        """The choices that were cancelled while the store had format 1."""
        kind = "events" if self._pragma("user_version") < 2 else "forgotten"
        return self.tallies(kind).get("cancelled", 0)

    def add_step(self, step: Step) -> None:
        self._execute("INSERT OR IGNORE INTO students (id) VALUES (?)", (step.student,))
        self._execute(f"INSERT INTO steps VALUES ({', '.join('?' * len(step))})", step)

    def finish_step(self, student: str, number: int, action: str, outcomes: str) -> None:
        self._execute(
            "UPDATE steps SET action = ?, outcomes = ? WHERE student = ? AND number = ?",
            (action, outcomes, student, number),
        )

    def cancel_step(self, student: str, number: int) -> None:
        """The offer is kept, since ignoring it is one of the things that an offer can lead to."""
        step = "FROM steps WHERE student = ? AND number = ?"
        self._execute(f"INSERT INTO cancelled SELECT * {step}", (student, number))
        self._execute(f"DELETE {step}", (student, number))

    def answer(self, student: str, route: str, key: str) -> tuple[str, str] | None:
        """The request that first came with this idempotency key, and its answer."""
        query = "SELECT request, answer FROM answers WHERE student = ? AND route = ? AND key = ?"
        return self._execute(query, (student, route, key)).fetchone()

    def put_answer(self, student: str, route: str, key: str, request: str, answer: str) -> None:
        row = (student, route, key, request, answer)
        self._execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", row)

    def delete(self, student: str) -> None:
        """The student's rows go at once, and old copies of them with `finish_erasure`."""
        query = "SELECT key, request FROM answers WHERE student = ? AND route = 'choice'"
        digests = [(digest(student, *row),) for row in self._execute(query, (student,))]
        self.connection.executemany("INSERT OR IGNORE INTO erased_requests VALUES (?)", digests)
        draws = self.draws_of(STUDENT, student)
        self.tally([("erased", draw.arm) for draw in draws if draw.chance < 1][:1])
        self._execute("DELETE FROM draws WHERE kind = ? AND name = ?", (STUDENT, student))
        for cluster in {draw.cluster for draw in draws} - {None}:  # it may be the student's name
            self._execute(
                "UPDATE draws SET cluster = NULL WHERE cluster = :name AND NOT EXISTS "
                f"(SELECT 1 FROM draws WHERE kind = '{STUDENT}' AND cluster = :name)",
                {"name": cluster},
            )
        self._execute("DELETE FROM students WHERE id = ?", (student,))
        for table in ("steps", "cancelled", "answers"):
            self._execute(f"DELETE FROM {table} WHERE student = ?", (student,))
        self.tally([("erasure", "pending")])

    def was_erased(self, student: str, key: str, request: str) -> bool:
        """Whether this keyed choice was answered, and its student then deleted."""
        query = "SELECT 1 FROM erased_requests WHERE digest = ?"
        return bool(self._execute(query, (digest(student, key, request),)).fetchone())

    @property
    def size(self) -> int:
        return self._pragma("page_count") * self._pragma("page_size")

    @property
    def erasure_pending(self) -> bool:
        return bool(self.tallies("erasure"))

    def finish_erasure(self) -> bool:
        """Remove every old copy of deleted rows. False while a reader or a full disk prevents it.

        Overwriting the rows is not enough, as a page that was split keeps copies of those that
        moved. Only a rewrite of the whole file is sure to drop them.
        """
        patience = self._pragma("busy_timeout")
        self._execute("PRAGMA busy_timeout = 0")  # to wait for `halide log` would stall everyone
        try:
            if self.erasure_pending and self._empty_journal():
                self._execute("VACUUM")
                if self._empty_journal():
                    self._execute("DELETE FROM tallies WHERE kind = 'erasure'")
            return not self.erasure_pending
        except sqlite3.Error:
            return False
        finally:
            self._execute(f"PRAGMA busy_timeout = {patience}")

    def _empty_journal(self) -> bool:
        return not self._pragma("wal_checkpoint(TRUNCATE)")

    def tally(self, counts: Iterable[tuple[str, str]]) -> None:
        """Add 1 to the count of each (kind, name)."""
        self.connection.executemany(
            "INSERT INTO tallies VALUES (?, ?, 1) "
            "ON CONFLICT (kind, name) DO UPDATE SET count = count + 1",
            counts,
        )

    def tallies(self, kind: str) -> dict[str, int]:
        return dict(self._execute("SELECT name, count FROM tallies WHERE kind = ?", (kind,)))

    def _prepare(self, path: Path, served: Served, actions: Collection[str]) -> None:
        with self.transaction():
            schema.upgrade(self.connection, path)
            self._read_setups()
            self.before = self.served if self.setups else None
            if served != self.before:
                self._require_same_tutor(path, actions)
                self._execute("INSERT INTO served VALUES (?)", (json.dumps(asdict(served)),))
                self.setups.append(served)
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
        self._execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone stops at the drive's cache
        self._execute("PRAGMA secure_delete = ON")

    def _read_setups(self) -> None:
        rows = self._execute("SELECT description FROM served ORDER BY rowid")
        self.setups = [Served.from_json(text) for (text,) in rows]

    def _require_same_tutor(self, path: Path, actions: Collection[str]) -> None:
        drawn = sorted(action for (action,) in self._execute("SELECT DISTINCT drawn FROM steps"))
        if drawn and not set(drawn) & set(actions):
            raise InputError(
                f"{path} was served by model {self.served.model} ({self.served.method}), with "
                f"actions such as {drawn[0]!r}, and this model has none of them. Give another "
                "tutor its own --store."
            )

    def _pragma(self, name: str) -> int:
        return schema.pragma(self.connection, name)


def digest(*parts: str) -> str:
    """Only one who has all the parts can tell that this stands for them."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, timeout=_LOCK_SECONDS, isolation_level=None, uri=True)


@contextmanager
def _usable(path: Path, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise InputError(
            f"Cannot use the store {path}: {getattr(error, 'strerror', None) or error}. Name a "
            "file of `halide serve`, in a folder that has room and that you may write to."
        ) from None
