"""Keeps the keys that were made by command, each as a hash."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from warmgate.core.config.access import KeyTerms
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.versioned import open_database

T = TypeVar("T")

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
# Only workers need these, so a file of format 1 may lack them.
_SHARING = (
    "CREATE TABLE IF NOT EXISTS revision AS SELECT 0 AS revision",
    "CREATE TABLE IF NOT EXISTS readers (reader TEXT PRIMARY KEY, revision INTEGER NOT NULL)",
)
_ALL = "SELECT * FROM keys ORDER BY created, rowid"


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


class KeysOutOfReachError(SetupError):
    """The server that has them is down, which it has logged."""


class KeySet(NamedTuple):
    revision: int  # counts the writes
    keys: list[StoredKey]


class KeyStore(Protocol):
    """Each method raises SetupError. A reader is a process that has the keys in its memory."""

    async def read(self, unless: int | None = None) -> KeySet | None:
        """None if the revision is still `unless`."""

    async def write(self, key: StoredKey, forgetting: str | None, after: int | None) -> bool:
        """Returns once the key is safe. False, with nothing written, if the revision is no longer `after`."""

    async def note_reader(self, reader: str, revision: int | None) -> None:
        """None says that it has stopped."""

    async def has_readers_before(self, revision: int) -> bool: ...

    async def forget_readers_before(self, revision: int) -> None: ...


def row_of(key: StoredKey) -> tuple[object, ...]:
    return key.id, key.digest, key.hint, key.created, key.revoked, msgspec.json.encode(key.terms).decode()


def keys_in(rows: Iterable[Sequence[Any]]) -> list[StoredKey]:
    """Raises msgspec.DecodeError."""
    return [
        StoredKey(key_id, digest, hint, created, revoked, msgspec.json.decode(terms, type=KeyTerms))
        for key_id, digest, hint, created, revoked, terms in rows
    ]


def read_keys(folder: DataFolder) -> list[StoredKey]:
    """Raises SetupError, since to go on without the keys would open the gateway."""
    path = folder.path / _FILE
    try:
        if not path.exists():
            return []
        with closing(open_database(path, FORMAT_VERSION, _SCHEMA)) as database:
            return keys_in(database.execute(_ALL))
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise SetupError(f"Cannot read the keys in {path}: {error}.") from None


class SqliteKeys:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder

    async def read(self, unless: int | None = None) -> KeySet | None:
        def read(database: sqlite3.Connection) -> KeySet | None:
            (revision,) = database.execute("SELECT revision FROM revision").fetchone()
            return None if revision == unless else KeySet(revision, keys_in(database.execute(_ALL)))

        return await self._transact(read, writes=unless is None)  # the first may have to make the tables

    async def write(self, key: StoredKey, forgetting: str | None, after: int | None) -> bool:
        def write(database: sqlite3.Connection) -> bool:
            advance = "UPDATE revision SET revision = revision + 1 WHERE revision = coalesce(?, revision)"
            if not database.execute(advance, (after,)).rowcount:
                return False
            database.execute("DELETE FROM keys WHERE id = ?", (forgetting,))
            database.execute("INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?, ?)", row_of(key))
            return True

        return await self._transact(write)

    async def note_reader(self, reader: str, revision: int | None) -> None:
        if revision is None:
            await self._change("DELETE FROM readers WHERE reader = ?", reader)
        else:
            await self._change("INSERT OR REPLACE INTO readers VALUES (?, ?)", reader, revision)

    async def has_readers_before(self, revision: int) -> bool:
        query = "SELECT 1 FROM readers WHERE revision < ?"
        return bool(await self._transact(lambda each: each.execute(query, (revision,)).fetchall(), False))

    async def forget_readers_before(self, revision: int) -> None:
        await self._change("DELETE FROM readers WHERE revision < ?", revision)

    async def _change(self, statement: str, *values: object) -> None:
        await self._transact(lambda database: database.execute(statement, values).rowcount)

    async def _transact(self, work: Callable[[sqlite3.Connection], T], writes: bool = True) -> T:
        return await asyncio.to_thread(self._on_the_file, work, writes)

    def _on_the_file(self, work: Callable[[sqlite3.Connection], T], writes: bool) -> T:
        path = self._folder.path / _FILE
        try:
            self._folder.private_file(_FILE)
            with closing(open_database(path, FORMAT_VERSION, _SCHEMA)) as database, database:
                database.execute("PRAGMA synchronous = FULL")
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                for statement in _SHARING if writes else ():
                    database.execute(statement)
                return work(database)
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            raise SetupError(f"Cannot {'write' if writes else 'read'} {path}: {error}.") from None
