"""A store's tables, and the steps from each format to the next."""

import sqlite3
from pathlib import Path

from halide_cli.errors import InputError
from halide_cli.service.records import ONLY_ARM, STUDENT

FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"HLDE")  # marks the file as ours

_TABLES = (  # as format 1 had them
    "served (description TEXT NOT NULL)",
    "students (id TEXT PRIMARY KEY, state TEXT)",  # as of the last outcome; NULL before one
    """steps (
        student TEXT NOT NULL, number INTEGER NOT NULL, clock TEXT NOT NULL, time REAL NOT NULL,
        features TEXT NOT NULL, drawn TEXT NOT NULL, propensity REAL NOT NULL,
        request TEXT NOT NULL, answer TEXT NOT NULL, action TEXT, outcomes TEXT,
        PRIMARY KEY (student, number)
    )""",
    """answers (
        student TEXT NOT NULL, route TEXT NOT NULL, key TEXT NOT NULL,
        request TEXT NOT NULL, answer TEXT NOT NULL,
        PRIMARY KEY (student, route, key)
    )""",
    """tallies (
        kind TEXT NOT NULL, name TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (kind, name)
    )""",
)
_TO_FORMAT_2 = (
    "ALTER TABLE steps ADD COLUMN excluded TEXT",
    "ALTER TABLE steps ADD COLUMN setup INTEGER NOT NULL DEFAULT 0",
    f"ALTER TABLE steps ADD COLUMN arm TEXT NOT NULL DEFAULT '{ONLY_ARM}'",
    """CREATE TABLE draws (
        number INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL,
        arm TEXT NOT NULL, chance REAL NOT NULL, cluster TEXT, setup INTEGER NOT NULL
    )""",
    "CREATE INDEX draws_by_name ON draws (kind, name)",
    f"INSERT INTO draws SELECT NULL, '{STUDENT}', id, '{ONLY_ARM}', 1, NULL, 0 FROM students",
    "CREATE TABLE blocks (series TEXT PRIMARY KEY, arms TEXT NOT NULL)",  # still to be handed out
    "CREATE TABLE cancelled AS SELECT * FROM steps WHERE 0",
    "CREATE INDEX cancelled_by_student ON cancelled (student)",
    # Format 1 forgot a cancelled choice, and kept only their number.
    """INSERT INTO tallies SELECT 'forgotten', name, count FROM tallies
        WHERE kind = 'events' AND name = 'cancelled'""",
    "CREATE TABLE erased_requests (digest TEXT PRIMARY KEY)",
    # Format 1 could leave parts of a deleted student in its pages.
    "INSERT INTO tallies SELECT 'erasure', 'pending', 1 FROM tallies LIMIT 1",
    "PRAGMA user_version = 2",
)


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    """Within the caller's transaction. A new store goes through every format, as an old one did."""
    if not pragma(connection, "schema_version"):
        connection.execute(f"PRAGMA application_id = {_APPLICATION}")
        connection.execute("PRAGMA user_version = 1")
        for table in _TABLES:
            connection.execute(f"CREATE TABLE {table}")
    check(connection, path)
    if pragma(connection, "user_version") < 2:
        for statement in _TO_FORMAT_2:
            connection.execute(statement)


def check(connection: sqlite3.Connection, path: Path) -> None:
    if pragma(connection, "application_id") != _APPLICATION:
        raise InputError(f"{path} is not a store of `halide serve`. Name another file.")
    if (version := pragma(connection, "user_version")) > FORMAT_VERSION:
        raise InputError(
            f"The store {path} has format version {version}, which is newer than this halide "
            f"reads (up to {FORMAT_VERSION}). Upgrade halide-cli."
        )


def pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]
