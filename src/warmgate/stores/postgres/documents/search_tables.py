"""The tables that a search reads. All in them is made from a file's stored index, and goes when that goes."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import islice

from warmgate.stores.documents.storage import Part
from warmgate.stores.postgres.database import Connection
from warmgate.stores.postgres.documents.reading import Reading
from warmgate.stores.postgres.documents.tables import Tables

ChunkRow = tuple[int, bytes, bytes]  # its number, the key of its vector, and its passage
PostingsRow = tuple[
    list[int], list[int], bytes
]  # terms, the byte at which each one's postings start, and those

# With the storage's holds, these leave some of the pool to keys and usage.
_ADDED_AT_ONCE, _READ_AT_ONCE = 2, 3
_ADDING_SECONDS = 900.0
_ROWS_AT_ONCE = 256

_START = """
INSERT INTO document_indexes (id, content, part, summary)
SELECT $4, content, $2, $3 FROM document_contents WHERE content = $1 FOR KEY SHARE
ON CONFLICT DO NOTHING RETURNING true
"""
_FIND = """
SELECT at, id, summary FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS asked (content, part, at)
JOIN document_indexes USING (content, part)
"""
_HAS_VECTORS = """
SELECT EXISTS (
    SELECT FROM document_indexes JOIN document_vectors USING (content, part)
    WHERE id = ANY($1) AND space = $2)
"""
# The statistics of a new store are far off, and each query here has only one good plan.
_PLANNING = "SET LOCAL jit = off; SET LOCAL enable_seqscan = off"


class SearchTables:
    """Its methods raise StorageError."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._adding, self._reading = asyncio.Semaphore(_ADDED_AT_ONCE), asyncio.Semaphore(_READ_AT_ONCE)

    async def add(
        self, part: Part, summary: bytes, chunks: Iterable[ChunkRow], postings: Iterable[PostingsRow]
    ) -> None:
        """All or nothing, and nothing if it is there or its content is gone. Rows are drawn on a thread."""
        # Not from a sequence: after a restore, it would give an id that nodes remember to another tenant.
        index = secrets.randbits(63)
        async with self._adding, self._tables.transaction(_ADDING_SECONDS) as connection:
            if await connection.fetchval(_START, part.content, part.name, summary, index):
                await _copy(connection, "document_chunks", ((index, *row) for row in chunks))
                await _copy(connection, "document_postings", ((index, *row) for row in postings))

    async def remove(self, part: Part) -> None:
        async with self._tables.connection() as connection:
            statement = "DELETE FROM document_indexes WHERE content = $1 AND part = $2"
            await connection.execute(statement, part.content, part.name)

    async def find(self, parts: Sequence[Part]) -> dict[Part, tuple[int, bytes]]:
        """The id and the summary of those that are there. An id is never used again."""
        async with self._tables.connection() as connection:
            rows = await connection.fetch(
                _FIND, [each.content for each in parts], [each.name for each in parts]
            )
        return {parts[at - 1]: (index, summary) for at, index, summary in rows}

    async def have_vectors(self, indexes: Sequence[int], space: str) -> bool:
        async with self._tables.connection() as connection:
            return bool(await connection.fetchval(_HAS_VECTORS, indexes, space))

    @asynccontextmanager
    async def reading(self, indexes: Sequence[int]) -> AsyncIterator[Reading]:
        async with self._reading, self._tables.snapshot() as connection:
            await connection.execute(_PLANNING)
            yield Reading(connection, indexes)


async def _copy(connection: Connection, table: str, rows: Iterator[tuple[object, ...]]) -> None:
    async def drawn() -> AsyncIterator[tuple[object, ...]]:
        while some := await asyncio.to_thread(list, islice(rows, _ROWS_AT_ONCE)):
            for row in some:
                yield row

    await connection.copy_records_to_table(table, records=drawn())
