"""Opens a small SQLite database whose format has a version. Several processes may do so at once."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from warmgate.core.errors import SetupError

# How long a statement waits for another process's write.
BUSY_SECONDS = 10.0
_PAUSE_SECONDS = 0.005


def open_database(path: Path, format_version: int, schema: str) -> sqlite3.Connection:
    """`schema` makes an empty database one of `format_version`, and runs once. Raises sqlite3.Error.

    Where processes share the file, a transaction that reads before it writes needs `BEGIN IMMEDIATE`.
    """
    database = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
    try:
        is_current = _is_current(database, format_version)
        _use_write_ahead_log(database)
        database.execute("PRAGMA synchronous = NORMAL")
        if not is_current:
            _create(database, format_version, schema)
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def opening_at_start(path: Path, report: Callable[[sqlite3.Error], None]) -> Iterator[None]:
    """A damaged or newer file stops the start. A full or failing disk may pass, so it is only reported."""
    try:
        yield
    except sqlite3.OperationalError as error:
        report(error)
    except sqlite3.Error as error:
        raise SetupError(f"Cannot open {path}: {error}.") from None


def _is_current(database: sqlite3.Connection, format_version: int) -> bool:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > format_version:
        raise sqlite3.DatabaseError(
            f"it has format {version}, and this Warmgate reads up to {format_version}; upgrade"
        )
    return version == format_version


def _use_write_ahead_log(database: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock by itself, since two who both waited would never get it."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_PAUSE_SECONDS)
        else:
            return


def _create(database: sqlite3.Connection, format_version: int, schema: str) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        if not _is_current(database, format_version):  # another process may have been first
            for statement in _statements(schema):
                if statement not in ("BEGIN;", "BEGIN IMMEDIATE;", "COMMIT;"):
                    database.execute(statement)


def _statements(script: str) -> Iterator[str]:
    """`executescript` would give up the lock before it began."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement.strip()
            statement = ""
