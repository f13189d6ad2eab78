"""The audit log's lines in PostgreSQL, one chain to a process. Methods raise PostgresError.

A line has a place in its chain, so writing it twice stores it once. It also notes how many bytes its chain
had by then, so a chain's size is known from its two ends. `audit_count` counts the chains, so that none
vanishes unseen.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from warmgate.core.units import MB
from warmgate.stores.postgres.database import Connection, Database

PART = "audit"
STEPS = (
    """
    CREATE TABLE audit_chains (
        name text COLLATE "C" PRIMARY KEY, begun timestamptz NOT NULL DEFAULT now(),
        kept_from bigint NOT NULL, last_place bigint NOT NULL,
        seq bigint NOT NULL, hash text NOT NULL, is_open boolean NOT NULL, lost bigint NOT NULL);
    CREATE TABLE audit_records (
        id bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
        chain text COLLATE "C", place bigint, bytes_before bigint NOT NULL, line text NOT NULL,
        PRIMARY KEY (chain, place));
    CREATE TABLE audit_count (chains bigint NOT NULL);
    INSERT INTO audit_count VALUES (0);
    """,
)

_WRITE_SECONDS, _SLOWEST_BYTES_A_SECOND = 10.0, 1 * MB
_READ_SECONDS = 24 * 3600.0
_ROWS_AT_ONCE = 5000
_ROWS_READ_AHEAD = 256
_PRUNINGS_AT_ONCE = 4

# xmax is 0 in a row that was inserted, not updated.
_APPEND = """
WITH records AS (
    INSERT INTO audit_records (chain, place, bytes_before, line)
    SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::text[]) ORDER BY 2 ON CONFLICT DO NOTHING),
head AS (
    INSERT INTO audit_chains AS c (name, kept_from, last_place, seq, hash, is_open, lost)
    VALUES ($1, $5, $6, $7, $8, $9, $10)
    ON CONFLICT (name) DO UPDATE SET last_place = $6, seq = $7, hash = $8, is_open = $9, lost = $10
    WHERE c.last_place <= $6 RETURNING xmax = 0 AS is_new)
UPDATE audit_count SET chains = chains + 1 WHERE (SELECT is_new FROM head)
"""
_CLOSE = "UPDATE audit_chains SET is_open = false, lost = $2 WHERE name = $1"
_SIZE = """
SELECT coalesce(sum(
    (SELECT bytes_before + octet_length(line) FROM audit_records
     WHERE chain = name ORDER BY place DESC LIMIT 1)
    - (SELECT bytes_before FROM audit_records WHERE chain = name ORDER BY place LIMIT 1)), 0)::bigint
FROM audit_chains
"""
_PRUNE = f"""
WITH oldest AS (
    SELECT id, sum(size) OVER (ORDER BY id) - size AS freed
    FROM (SELECT id, octet_length(line) AS size FROM audit_records ORDER BY id LIMIT {_ROWS_AT_ONCE}) AS s),
gone AS (
    DELETE FROM audit_records WHERE id IN (SELECT id FROM oldest WHERE freed < ({_SIZE}) - $1)
    AND (SELECT pg_try_advisory_xact_lock('audit_records'::regclass::oid::bigint)) RETURNING chain, place)
UPDATE audit_chains SET kept_from = greatest(kept_from, place + 1)
FROM (SELECT chain, max(place) AS place FROM gone GROUP BY chain) AS ends WHERE name = chain
"""
_RETIRE = """
WITH gone AS (DELETE FROM audit_chains WHERE kept_from > last_place AND kept_from > 1 RETURNING 1)
UPDATE audit_count SET chains = chains - (SELECT count(*) FROM gone) WHERE EXISTS (SELECT FROM gone)
"""
_CHAINS = "SELECT name, kept_from, seq, hash, is_open, lost FROM audit_chains ORDER BY begun, name"
_HEADLESS = "SELECT DISTINCT chain FROM audit_records EXCEPT SELECT name FROM audit_chains ORDER BY 1"
_LINES = "SELECT place, line FROM audit_records WHERE chain = $1 ORDER BY place"


class Line(NamedTuple):
    place: int
    bytes_before: int
    text: str


class Chain(NamedTuple):
    name: str
    kept_from: int  # a write sets it only if the chain is new, or was pruned away whole
    seq: int = 0
    hash: str = ""  # empty if its head is missing
    is_open: bool = False
    lost: int = 0


class AuditTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def append(self, chain: Chain, lines: Sequence[Line]) -> None:
        """All of them with the head, or none. One statement, so that a node that freezes holds no lock."""
        places, offsets, texts = zip(*lines, strict=True) if lines else ((), (), ())
        seconds = _WRITE_SECONDS + sum(map(len, texts)) / _SLOWEST_BYTES_A_SECOND
        head = max(places, default=0), chain.seq, chain.hash, chain.is_open, chain.lost
        async with self._database.connection(seconds) as connection:
            await connection.execute(_APPEND, chain.name, places, offsets, texts, chain.kept_from, *head)

    async def close_chain(self, name: str, lost: int) -> None:
        async with self._database.connection() as connection:
            await connection.execute(_CLOSE, name, lost)

    async def last_place(self, name: str) -> int:
        async with self._database.connection() as connection:
            return await connection.fetchval("SELECT last_place FROM audit_chains WHERE name = $1", name) or 0

    async def prune(self, kept_bytes: int) -> None:
        """Deletes the oldest lines of all chains. A great surplus takes several calls."""
        for _ in range(_PRUNINGS_AT_ONCE):
            async with self._database.connection() as connection:
                if await connection.fetchval(_SIZE) <= kept_bytes:
                    return
                await connection.execute(_PRUNE, kept_bytes)
                await connection.execute(_RETIRE)

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator["Snapshot"]:
        async with self._database.transaction(_READ_SECONDS) as connection:
            await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield Snapshot(connection)


class Snapshot:
    """The log at one moment, whatever nodes write meanwhile."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def counted_chains(self) -> int | None:
        count: int | None = await self._connection.fetchval("SELECT chains FROM audit_count")
        return count

    async def chains(self) -> list[Chain]:
        headless = [Chain(row[0], 1) for row in await self._connection.fetch(_HEADLESS)]
        return [Chain(*row) for row in await self._connection.fetch(_CHAINS)] + headless

    async def lines(self, chain: str) -> AsyncIterator[tuple[int, str]]:
        """With their places."""
        await self._connection.execute(f"DECLARE lines NO SCROLL CURSOR FOR {_LINES}", chain)
        while rows := await self._connection.fetch(f"FETCH {_ROWS_READ_AHEAD} FROM lines"):
            for place, line in rows:
                yield place, line
        await self._connection.execute("CLOSE lines")
