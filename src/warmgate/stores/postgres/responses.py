"""Stored responses in PostgreSQL.

Each change is one statement, which also keeps `turn_sizes` true. Nodes cannot deadlock: a statement locks
turns before sizes, each in order, and a renewal skips the turns that another is renewing or removing.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from warmgate.core.clock import Clock
from warmgate.core.config.schema import ResponsesConfig
from warmgate.core.tasks import Tasks
from warmgate.stores import sqlite_responses
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.postgres import turn_statements as sql
from warmgate.stores.postgres.backlog import Backlog
from warmgate.stores.postgres.database import Connection, Database
from warmgate.stores.postgres.errors import PostgresError
from warmgate.stores.postgres.old_files import batches_in
from warmgate.stores.response_store import (
    EXPIRY_SECONDS,
    MAX_TURNS,
    MAX_UNWRITTEN_BYTES,
    StoredTurn,
    check_history,
    check_referred,
    unreadable,
)

_OLD_TURNS = """
SELECT id, tenant, previous, size, used, input, response FROM turns JOIN bodies USING (number) ORDER BY number
"""


class _Row(NamedTuple):
    id: str
    tenant: str
    previous: str | None
    size: int
    used: float
    input: bytes
    response: bytes


class PostgresResponseStore:
    def __init__(self, database: Database, config: ResponsesConfig, clock: Clock) -> None:
        self.config = config
        self._database, self._wall = database, clock.wall
        self._backlog = Backlog(database, self._write, MAX_UNWRITTEN_BYTES, "stored responses")
        self._expired_at = clock.monotonic()
        self._expiring: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    async def prepare(self) -> None:
        await self._database.migrate("responses", sql.FORMATS)

    def add(self, tenant: str, name: str, previous: str | None, turn: StoredTurn) -> None:
        if self.config.ttl and turn.size <= self.config.disk:
            self._backlog.add(_Row(name, tenant, previous, turn.size, self._wall(), *turn), turn.size)

    def written(self) -> asyncio.Future[None] | None:
        return self._backlog.written()

    async def history(self, tenant: str, name: str) -> list[StoredTurn] | None:
        is_complete = await self._backlog.flush()
        async with self._asking() as connection:
            chain = await connection.fetch(
                sql.CHAIN, tenant, _storable([name]), self._oldest(), MAX_TURNS + 1
            )
            check_history([row["size"] for row in chain])
            if chain and chain[0]["previous"] is None:
                turns = await self._use(connection, chain)
                if len(turns) == len(chain):  # none was removed meanwhile
                    return [turns[row["id"]] for row in chain]
        _check_missing(is_complete)
        return None

    async def find(self, tenant: str, names: list[str]) -> dict[str, StoredTurn]:
        is_complete = await self._backlog.flush()
        async with self._asking() as connection:
            rows = await connection.fetch(sql.CHAIN, tenant, _storable(names), self._oldest(), 1)
            check_referred([row["size"] for row in rows])
            found = await self._use(connection, rows) if rows else {}
        if len(found) < len(set(names)):
            _check_missing(is_complete)
        return found

    async def delete(self, tenant: str, name: str) -> bool:
        is_complete = await self._backlog.flush()
        async with self._asking() as connection:
            was_there = bool(await connection.fetchval(sql.DELETE, tenant, _storable([name])))
        if not was_there:
            _check_missing(is_complete)  # or it would appear after its caller was told that it is gone
        return was_there

    def check_deadlines(self, now: float) -> None:
        if now - self._expired_at >= EXPIRY_SECONDS and (self._expiring is None or self._expiring.done()):
            self._expired_at, self._expiring = now, self._tasks.spawn(self._expire())

    async def close(self) -> None:
        await self._tasks.close()
        await self._backlog.close()

    def _oldest(self) -> float:
        return self._wall() - self.config.ttl

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[Connection]:
        try:
            async with self._database.connection() as connection:
                yield connection
        except PostgresError as error:
            raise unreadable(error) from None

    async def _use(self, connection: Connection, rows: Sequence[Any]) -> dict[str, StoredTurn]:
        bodies = await connection.fetch(sql.USE, [row["id"] for row in rows], self._wall())
        return {row["id"]: StoredTurn(row["input"], row["response"]) for row in bodies}

    async def _write(self, rows: list[_Row]) -> None:
        async with self._database.connection() as connection:
            await connection.execute(sql.ADD, *zip(*rows, strict=True))
            if continued := [(row.id, row.used) for row in rows if row.previous is not None]:
                names, moments = zip(*continued, strict=True)
                await connection.execute(sql.RENEW_EARLIER, names, max(moments), MAX_TURNS)
            await self._make_room(connection)

    async def _make_room(self, connection: Connection) -> None:
        while heaviest := await connection.fetch(sql.HEAVIEST):
            tenant, size, total = heaviest[0]
            if total <= self.config.disk:
                return
            lead = size - (heaviest[1]["size"] if len(heaviest) > 1 else 0)
            if not await connection.fetchval(sql.EVICT, tenant, max(1, min(total - self.config.disk, lead))):
                return  # another node is at it

    async def _expire(self) -> None:
        with suppress(PostgresError):  # there is a next time, and an expired turn is never read
            while True:
                async with self._database.connection() as connection:
                    if not await connection.fetchval(sql.EXPIRE, self._oldest()):
                        await connection.execute(sql.FORGET_EMPTY)
                        return


def _storable(names: list[str]) -> list[str]:
    """The gateway's own ids are ASCII, and PostgreSQL would refuse some of what a caller can write."""
    return [name for name in names if name.isascii() and name.isprintable()]


def _check_missing(is_complete: bool) -> None:
    if not is_complete:
        raise unreadable("some have yet to reach PostgreSQL")


async def move_in(folder: DataFolder, database: Database) -> int:
    """Raises SetupError and PostgresError."""
    await database.migrate("responses", sql.FORMATS)
    path, moved = folder.path / sqlite_responses.FILE, 0
    async for batch in batches_in(path, sqlite_responses.FORMAT_VERSION, _OLD_TURNS):
        async with database.connection(60) as connection:
            moved += await connection.fetchval(sql.ADD, *zip(*batch, strict=True))
    return moved
