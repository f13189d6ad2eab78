"""The stored keys in PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import msgspec

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.key_store import KeySet, KeysOutOfReachError, StoredKey, keys_in, read_keys, row_of
from warmgate.stores.postgres.database import Connection, Database
from warmgate.stores.postgres.errors import PostgresError

_MAX_READERS = 4096  # a process that crashes leaves its row until the next change
_FORMATS = (
    """
    CREATE TABLE keys (
        id text PRIMARY KEY, digest bytea NOT NULL, hint text NOT NULL, created float8 NOT NULL,
        revoked float8, terms text NOT NULL, number bigint GENERATED ALWAYS AS IDENTITY);
    CREATE TABLE key_revision (revision bigint PRIMARY KEY);
    INSERT INTO key_revision VALUES (0);
    CREATE TABLE key_readers (
        reader text PRIMARY KEY, revision bigint NOT NULL, joined timestamptz NOT NULL DEFAULT now());
    """,
)
_ALL = "SELECT id, digest, hint, created, revoked, terms FROM keys ORDER BY created, number"
# One statement, so that a node that freezes holds no lock.
_WRITE = """
WITH advanced AS (
    UPDATE key_revision SET revision = revision + 1 WHERE revision = coalesce($8, revision) RETURNING 1),
forgotten AS (DELETE FROM keys WHERE id = $7 AND EXISTS (TABLE advanced))
INSERT INTO keys SELECT $1, $2, $3, $4, $5, $6 FROM advanced
ON CONFLICT (id) DO UPDATE SET digest = excluded.digest, hint = excluded.hint, revoked = excluded.revoked
RETURNING true
"""
_NOTE_READER = f"""
WITH surplus AS (
    DELETE FROM key_readers WHERE reader <> $1
    AND reader IN (SELECT reader FROM key_readers ORDER BY joined DESC OFFSET {_MAX_READERS}))
INSERT INTO key_readers VALUES ($1, $2) ON CONFLICT (reader) DO UPDATE SET revision = $2
"""
# A key that is there already keeps its secret, and a revocation on either side stands.
_MOVE_IN = """
INSERT INTO keys
SELECT * FROM unnest($1::text[], $2::bytea[], $3::text[], $4::float8[], $5::float8[], $6::text[])
ON CONFLICT (id) DO UPDATE SET revoked = excluded.revoked
WHERE keys.revoked IS NULL AND excluded.revoked IS NOT NULL RETURNING id
"""


class PostgresKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def prepare(self) -> None:
        await self._database.migrate("keys", _FORMATS)

    async def read(self, unless: int | None = None) -> KeySet | None:
        async with self._connection() as connection:
            # In this order the keys may be newer than their revision, which costs only another reading.
            if (revision := await connection.fetchval("SELECT revision FROM key_revision")) == unless:
                return None
            rows = await connection.fetch(_ALL)
        try:
            return KeySet(revision, await asyncio.to_thread(keys_in, map(tuple, rows)))
        except msgspec.DecodeError as error:
            raise SetupError(f"Cannot read the keys in PostgreSQL: {error}.") from None

    async def write(self, key: StoredKey, forgetting: str | None, after: int | None) -> bool:
        return bool(await self._ask(_WRITE, *row_of(key), forgetting, after))

    async def note_reader(self, reader: str, revision: int | None) -> None:
        if revision is None:
            await self._ask("DELETE FROM key_readers WHERE reader = $1", reader)
        else:
            await self._ask(_NOTE_READER, reader, revision)

    async def has_readers_before(self, revision: int) -> bool:
        return bool(await self._ask("SELECT true FROM key_readers WHERE revision < $1 LIMIT 1", revision))

    async def forget_readers_before(self, revision: int) -> None:
        await self._ask("DELETE FROM key_readers WHERE revision < $1", revision)

    async def _ask(self, statement: str, *values: object) -> object:
        async with self._connection() as connection:
            return await connection.fetchval(statement, *values)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        try:
            async with self._database.connection() as connection:
                yield connection
        except PostgresError as error:
            raise KeysOutOfReachError(f"Cannot reach the stored keys: {error}.") from None


def left_behind(folder: DataFolder, keys: Collection[StoredKey]) -> int:
    """How many keys in use the folder has beyond PostgreSQL's. Raises SetupError if that has none at all."""
    own, moved = read_keys(folder), {key.id for key in keys}
    if own and not keys:
        raise SetupError(
            f"The data folder {folder.path} has stored keys, and PostgreSQL has none. Move them with"
            " `warmgate migrate`, or delete keys.sqlite to do without them."
        )
    return sum(key.revoked is None and key.id not in moved for key in own)


def fetch_keys(url: str, schema: str, folder: DataFolder) -> list[StoredKey]:
    """For the checks of a configuration, so it makes no table. Blocks, and raises SetupError."""
    with ThreadPoolExecutor(1) as thread:  # the caller's may have a loop
        keys = thread.submit(asyncio.run, _fetch(Database(url, schema))).result()
    left_behind(folder, keys)
    return keys


async def _fetch(database: Database) -> list[StoredKey]:
    try:
        await database.open()
        async with database.connection() as connection:
            if not await connection.fetchval("SELECT to_regclass($1)", f'"{database.schema}".key_revision'):
                return []
        store = PostgresKeys(database)
        await store.prepare()  # which refuses a newer format
        found = await store.read()
        return [] if found is None else found.keys
    except PostgresError as error:
        raise SetupError(f"Cannot reach the stored keys: {error}.") from None
    finally:
        await database.close()


async def move_in(folder: DataFolder, database: Database) -> int:
    """Raises SetupError and PostgresError."""
    await PostgresKeys(database).prepare()
    if not (keys := await asyncio.to_thread(read_keys, folder)):
        return 0
    async with database.transaction() as connection:
        await connection.execute("SELECT FROM key_revision FOR UPDATE")
        if moved := await connection.fetch(_MOVE_IN, *zip(*map(row_of, keys), strict=True)):
            await connection.execute("UPDATE key_revision SET revision = revision + 1")
    return len(moved)
