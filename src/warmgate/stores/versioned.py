"""Opens a small SQLite database whose format has a version."""

import sqlite3
from pathlib import Path


def open_database(path: Path, format_version: int, schema: str) -> sqlite3.Connection:
    """`schema` makes an empty database one of `format_version`. Raises sqlite3.Error."""
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > format_version:
            raise sqlite3.DatabaseError(
                f"it has format {version}, and this Warmgate reads up to {format_version}; upgrade"
            )
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        if version < format_version:
            database.executescript(schema)
    except sqlite3.Error:
        database.close()
        raise
    return database
