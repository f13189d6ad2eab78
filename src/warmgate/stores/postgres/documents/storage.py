"""Documents in PostgreSQL. A hold is a transaction that has locked its tenant's row.

So an upload's bytes and its record are written together, and so are a deletion and the erasing of its rows.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import msgspec

from warmgate.core.units import MB
from warmgate.stores.documents.records import Record, decode_record
from warmgate.stores.documents.sharing import LOGGED_SECONDS, Changes, keys_since, logged_keys, revision_after
from warmgate.stores.documents.storage import Kept, Part
from warmgate.stores.postgres.database import Connection
from warmgate.stores.postgres.documents.tables import Tables, tenant_key, tenant_name
from warmgate.stores.postgres.documents.vectors import add_vectors, find_vectors

PIECE_BYTES = MB
_HOLDS_AT_ONCE = 2  # they may wait for other nodes, and the pool also serves keys and usage
_HOLD_SECONDS = 120.0
_DECODED_IN_PLACE = 200

_FREE_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
_LOCK = """
INSERT INTO document_tenants AS held VALUES ($1, 0)
ON CONFLICT (tenant) DO UPDATE SET revision = held.revision RETURNING revision
"""
_REVISION = "SELECT revision FROM document_tenants WHERE tenant = $1"
_RECORDS = "SELECT value FROM document_records WHERE tenant = $1"
_LOG = "SELECT previous, keys FROM document_changes WHERE tenant = $1 AND revision > $2 ORDER BY revision"
_DROP = "DELETE FROM document_records WHERE tenant = $1 AND key = ANY($2)"
_PUT = """
WITH noted AS (UPDATE document_tenants SET revision = $4 WHERE tenant = $1),
    logged AS (INSERT INTO document_changes VALUES ($1, $4, $5, $6))
INSERT INTO document_records SELECT $1, * FROM unnest($2::text[], $3::bytea[])
ON CONFLICT (tenant, key) DO UPDATE SET value = excluded.value
"""
_START_PART = """
WITH made AS (INSERT INTO document_contents VALUES ($2, $1) ON CONFLICT DO NOTHING)
DELETE FROM document_parts WHERE content = $2 AND part = $3
"""
_THIN = """
WITH parts AS (DELETE FROM document_parts WHERE content = $1 AND part <> ALL($2)),
    vectors AS (DELETE FROM document_vectors WHERE content = $1 AND part <> ALL($2))
DELETE FROM document_indexes WHERE content = $1 AND part <> ALL($2)
"""
_TRIM = """
WITH lapsed AS (DELETE FROM document_claims WHERE until < now())
DELETE FROM document_changes WHERE made_at < now() - make_interval(secs => $1)
"""
_CLAIM = """
INSERT INTO document_claims AS held VALUES ($1, $2, now() + make_interval(secs => $3))
ON CONFLICT (job) DO UPDATE SET node = $2, until = excluded.until WHERE held.node = $2 OR held.until < now()
RETURNING true
"""


class _Hold(NamedTuple):
    connection: Connection
    revision: int
    ending: AsyncExitStack


class PostgresStorage:
    def __init__(self, tables: Tables, node: str) -> None:
        self._tables, self._node = tables, node
        self._holds: dict[str, _Hold] = {}
        self._room = asyncio.Semaphore(_HOLDS_AT_ONCE)

    async def is_in_use(self) -> bool:
        return bool(await self.revisions())

    async def load(self) -> dict[str, list[Record]]:
        return {tenant: (await self.changes(tenant, -1)).records for tenant in await self.revisions()}

    @asynccontextmanager
    async def hold(self, tenant: str) -> AsyncIterator[int]:
        async with self._room, AsyncExitStack() as ending:
            connection = await ending.enter_async_context(self._tables.transaction(_HOLD_SECONDS))
            await connection.execute(_FREE_IF_FROZEN)
            revision = await connection.fetchval(_LOCK, tenant_key(tenant))
            self._holds[tenant] = _Hold(connection, revision, ending)
            ending.callback(self._holds.pop, tenant)
            yield revision

    async def commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record], kept: Kept) -> int:
        (connection, previous, ending), owner = self._holds[tenant], tenant_key(tenant)
        if drop:
            await connection.execute(_DROP, owner, [each.key for each in drop])
        values, revision = {each.key: msgspec.json.encode(each) for each in put}, revision_after(previous)
        log = logged_keys(put, drop)
        await connection.execute(_PUT, owner, [*values], [*values.values()], revision, previous, log)
        if gone := [content for content, names in kept.items() if not names]:
            await connection.execute("DELETE FROM document_contents WHERE content = ANY($1)", gone)
        if thinned := [(content, [*names]) for content, names in kept.items() if names]:
            await connection.executemany(_THIN, thinned)
        await ending.aclose()
        return revision

    async def read(self, part: Part) -> bytes | None:
        query = "SELECT data FROM document_parts WHERE content = $1 AND part = $2 ORDER BY piece"
        async with self._tables.connection() as connection:
            pieces: list[bytes] = [row[0] for row in await connection.fetch(query, part.content, part.name)]
        if len(pieces) > 1:
            return await asyncio.to_thread(b"".join, pieces)
        return pieces[0] if pieces else None

    async def write(self, part: Part, data: bytes | memoryview) -> None:
        connection, whole = self._holds[part.tenant].connection, memoryview(data)
        await connection.execute(_START_PART, tenant_key(part.tenant), part.content, part.name)
        for number, start in enumerate(range(0, len(whole) or 1, PIECE_BYTES)):
            row = part.content, part.name, number, whole[start : start + PIECE_BYTES]
            await connection.execute("INSERT INTO document_parts VALUES ($1, $2, $3, $4)", *row)

    async def vectors(self, tenant: str, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        async with self._tables.connection() as connection:
            return await find_vectors(connection, tenant, space, keys)

    async def add_vectors(self, part: Part, space: str, vectors: Mapping[bytes, bytes]) -> None:
        await add_vectors(self._holds[part.tenant].connection, part, space, vectors)

    async def revision(self, tenant: str) -> int:
        async with self._tables.connection() as connection:
            return await connection.fetchval(_REVISION, tenant_key(tenant)) or 0

    async def revisions(self) -> dict[str, int]:
        if not await self._tables.exist():
            return {}
        async with self._tables.connection() as connection:
            rows = await connection.fetch("SELECT tenant, revision FROM document_tenants")
        return {tenant_name(row[0]): row[1] for row in rows}

    async def changes(self, tenant: str, since: int) -> Changes:
        owner = tenant_key(tenant)
        async with self._tables.snapshot() as connection:
            revision = await connection.fetchval(_REVISION, owner) or 0
            keys = keys_since(since, [(row[0], row[1]) for row in await connection.fetch(_LOG, owner, since)])
            if keys is None:
                rows = await connection.fetch(_RECORDS, owner)
            else:
                rows = await connection.fetch(f"{_RECORDS} AND key = ANY($2)", owner, [*keys])
            decoded = (decode_record(row[0]) for row in rows)
            is_short = len(rows) <= _DECODED_IN_PLACE
            return Changes(revision, [*decoded] if is_short else await asyncio.to_thread(list, decoded), keys)

    async def trim_log(self, seconds: float = LOGGED_SECONDS) -> None:
        if await self._tables.exist():
            await self._ask(_TRIM, seconds)

    async def claim(self, job: str, seconds: float) -> bool:
        return await self._ask(_CLAIM, job, self._node, seconds)

    async def is_claimed(self, job: str) -> bool:
        query = "SELECT true FROM document_claims WHERE job = $1 AND node <> $2 AND until >= now()"
        return await self._ask(query, job, self._node)

    async def release(self, job: str) -> None:
        await self._ask("DELETE FROM document_claims WHERE job = $1 AND node = $2", job, self._node)

    async def close(self) -> None:
        """The database is the cluster's."""

    async def _ask(self, statement: str, *values: object) -> bool:
        async with self._tables.connection() as connection:
            return bool(await connection.fetchval(statement, *values))
