"""Keeps the keys that were made by command, each as a hash. The file appears with the first key."""

import sqlite3
from contextlib import closing

import msgspec

from warmgate.core.config.access import KeyTerms
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.versioned import open_database

FORMAT_VERSION = 1
_FILE = "keys.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS keys (
    id TEXT PRIMARY KEY, digest BLOB NOT NULL, hint TEXT NOT NULL, created REAL NOT NULL, revoked REAL,
    terms TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StoredKey(msgspec.Struct, frozen=True):
    id: str
    digest: bytes  # SHA-256, which is enough for a secret of 256 random bits
    hint: str
    created: float
    revoked: float | None
    terms: KeyTerms

    @property
    def tenant(self) -> str:
        return self.terms.tenant or self.id


def read_keys(folder: DataFolder) -> list[StoredKey]:
    """Raises SetupError, since to go on without the keys would open the gateway."""
    path = folder.path / _FILE
    try:
        if not path.exists():
            return []
        with closing(open_database(path, FORMAT_VERSION, _SCHEMA)) as database:
            rows = database.execute("SELECT * FROM keys ORDER BY created, rowid").fetchall()
        return [
            StoredKey(key_id, digest, hint, created, revoked, msgspec.json.decode(terms, type=KeyTerms))
            for key_id, digest, hint, created, revoked, terms in rows
        ]
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise SetupError(f"Cannot read the keys in {path}: {error}.") from None


def write_key(folder: DataFolder, key: StoredKey, forgetting: str | None = None) -> None:
    """Returns once the key is on the disk. Raises SetupError."""
    path = folder.private_file(_FILE)
    row = key.id, key.digest, key.hint, key.created, key.revoked, msgspec.json.encode(key.terms).decode()
    try:
        with closing(open_database(path, FORMAT_VERSION, _SCHEMA)) as database:
            database.execute("PRAGMA synchronous = FULL")
            with database:
                database.execute("DELETE FROM keys WHERE id = ?", (forgetting,))
                database.execute("INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?, ?)", row)
    except sqlite3.Error as error:
        raise SetupError(f"Cannot write {path}: {error}.") from None
