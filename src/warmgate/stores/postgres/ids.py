"""The id ledger in PostgreSQL.

A row is keyed by the SHA-256 of its id, which may hold a NUL or be too long for an index.
"""

import asyncio
import hashlib

from warmgate.core.clock import Clock
from warmgate.core.provider_ids import Ownership, ProviderId
from warmgate.core.units import MB
from warmgate.stores import id_ledger
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.id_ledger import KEPT_SECONDS, check_room, unreadable
from warmgate.stores.postgres.backlog import Backlog
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.errors import PostgresError
from warmgate.stores.postgres.old_files import batches_in

_ROW_BYTES = 320  # in the backlog, beside its id
_MAX_UNWRITTEN_BYTES = 32 * MB
_FORMATS = (
    """
    CREATE TABLE ids (
        digest bytea PRIMARY KEY, tenant text NOT NULL, upstream text NOT NULL, cache_key bytea,
        seen float8 NOT NULL, number bigint GENERATED ALWAYS AS IDENTITY UNIQUE);
    CREATE TABLE conversations (
        digest bytea PRIMARY KEY, tenant text NOT NULL, upstream text NOT NULL,
        number bigint GENERATED ALWAYS AS IDENTITY UNIQUE);
    """,
)
_INSERT_IDS = """
INSERT INTO ids SELECT * FROM unnest($1::bytea[], $2::text[], $3::text[], $4::bytea[], $5::float8[])
AS new (digest, tenant, upstream, cache_key, seen)
"""
# An upstream that issues an id again has replaced what it held under it.
_ADD_IDS = f"""{_INSERT_IDS} ON CONFLICT (digest) DO UPDATE
SET tenant = excluded.tenant, upstream = excluded.upstream,
    cache_key = coalesce(excluded.cache_key, ids.cache_key)
"""
# A conflict would use up a number, and the numbers count the conversations.
_ADD_CONVERSATIONS = """
INSERT INTO conversations SELECT * FROM unnest($1::bytea[], $2::text[], $3::text[])
AS new (digest, tenant, upstream)
WHERE NOT EXISTS (SELECT FROM conversations WHERE digest = new.digest) ON CONFLICT DO NOTHING
"""
_MOVE_IDS = (
    f"{_INSERT_IDS} WHERE NOT EXISTS (SELECT FROM ids WHERE digest = new.digest) ON CONFLICT DO NOTHING"
)
_FORGET_OLDEST = """
DELETE FROM ids WHERE number = ANY (ARRAY (
    SELECT number FROM ids WHERE number = ANY (ARRAY (SELECT number FROM ids ORDER BY number LIMIT $1))
    AND (seen < $2 OR number <= (SELECT max(number) FROM ids) - $3) FOR UPDATE SKIP LOCKED))
"""
_FIND = """
SELECT digest, tenant, upstream, cache_key FROM ids WHERE digest = ANY ($1)
UNION ALL SELECT digest, tenant, upstream, NULL FROM conversations WHERE digest = ANY ($1)
"""

_Row = tuple[ProviderId, Ownership]


class PostgresIdLedger:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._wall = database, clock.wall
        self._backlog = Backlog(database, self._write, _MAX_UNWRITTEN_BYTES, "ids")

    async def prepare(self) -> None:
        await self._database.migrate("ids", _FORMATS)

    def add(self, each: ProviderId, ownership: Ownership) -> None:
        self._backlog.add((each, ownership), _ROW_BYTES + len(each.id))

    def written(self) -> asyncio.Future[None] | None:
        return self._backlog.written()

    async def find(self, ids: list[str]) -> dict[str, Ownership]:
        is_complete, names = await self._backlog.flush(), {_digest(each): each for each in ids}
        try:
            async with self._database.connection() as connection:
                rows = await connection.fetch(_FIND, list(names))
                found = {names[row[0]]: Ownership(row[1], row[2], row[3]) for row in rows}
                if len(found) < max(len(names), 1):
                    if not is_complete:
                        raise unreadable("some of it has yet to reach PostgreSQL")
                    check_room(await connection.fetchval("SELECT max(number) FROM conversations"))
        except PostgresError as error:
            raise unreadable(error) from None
        return found

    def check_deadlines(self, now: float) -> None:
        """Each write forgets some old ids."""

    async def close(self) -> None:
        await self._backlog.close()

    async def _write(self, rows: list[_Row]) -> None:
        now, (latest, first) = self._wall(), _merged(rows)
        # Sorted, so that two nodes lock the rows that they share in one order.
        ids = [(digest, *latest[digest], now) for digest in sorted(latest)]
        conversations = [(digest, *first[digest][:2]) for digest in sorted(first)]
        async with self._database.connection() as connection:
            if conversations:
                await connection.execute(_ADD_CONVERSATIONS, *zip(*conversations, strict=True))
            if ids:
                limits = 2 * len(ids) + 100, now - KEPT_SECONDS, id_ledger.MAX_ROWS
                await connection.execute(_FORGET_OLDEST, *limits)
                await connection.execute(_ADD_IDS, *zip(*ids, strict=True))


def _merged(rows: list[_Row]) -> tuple[dict[bytes, Ownership], dict[bytes, Ownership]]:
    """The latest owner of each id, and the first of each conversation."""
    latest: dict[bytes, Ownership] = {}
    first: dict[bytes, Ownership] = {}
    for each, ownership in rows:
        digest = _digest(each.id)
        if each.kind == "conversation":
            first.setdefault(digest, ownership)
        else:
            cache_key = ownership.cache_key or latest.get(digest, ownership).cache_key
            latest[digest] = ownership._replace(cache_key=cache_key)
    return latest, first


def _digest(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="surrogatepass")).digest()


async def move_in(folder: DataFolder, database: Database) -> int:
    """What PostgreSQL has on record stands. Raises SetupError and PostgresError."""
    await database.migrate("ids", _FORMATS)
    path, moved = folder.path / id_ledger.FILE, 0
    for table, statement in (("ids", _MOVE_IDS), ("conversations", _ADD_CONVERSATIONS)):
        async for batch in batches_in(
            path, id_ledger.FORMAT_VERSION, f"SELECT * FROM {table} ORDER BY rowid"
        ):
            rows = [(_digest(name), *rest) for name, *rest in batch]
            async with database.connection(60) as connection:
                moved += len(await connection.fetch(f"{statement} RETURNING 1", *zip(*rows, strict=True)))
    return moved
