"""Vectors in PostgreSQL. Each is kept as its bytes, and as a `halfvec` in the HNSW graph for its length."""

import asyncio
from collections.abc import Mapping, Sequence

from warmgate.stores.documents.storage import Part
from warmgate.stores.postgres.database import Connection
from warmgate.stores.postgres.documents.tables import tenant_key

MOST_COMPARED = 4000  # dimensions; pgvector indexes no more
_NUMBERS = tuple(str(byte - 256 * (byte > 127)) for byte in range(256))

_FIND = "SELECT key, vector FROM document_vectors WHERE tenant = $1 AND space = $2 AND key = ANY($3)"
# Unlike <>, these use the index.
_DROP_OTHERS = "DELETE FROM document_vectors WHERE content = $1 AND part = $2 AND (space < $3 OR space > $3)"
_ADD = """
INSERT INTO document_vectors
SELECT content, $2, $3, key, tenant, length(vector), vector, point::halfvec
FROM document_contents, unnest($4::bytea[], $5::bytea[], $6::text[]) AS given (key, vector, point)
WHERE content = $1
ON CONFLICT DO NOTHING
"""


def point_of(vector: bytes) -> str | None:
    """None for one that has no direction."""
    compared = vector[:MOST_COMPARED]
    return f"[{','.join(map(_NUMBERS.__getitem__, compared))}]" if any(compared) else None


def point_type(dimensions: int) -> str:
    return f"halfvec({min(dimensions, MOST_COMPARED)})"


async def find_vectors(
    connection: Connection, tenant: str, space: str, keys: Sequence[bytes]
) -> list[bytes | None]:
    found = {row[0]: row[1] for row in await connection.fetch(_FIND, tenant_key(tenant), space, keys)}
    return [found.get(key) for key in keys]


async def add_vectors(connection: Connection, part: Part, space: str, vectors: Mapping[bytes, bytes]) -> None:
    for dimensions in sorted(set(map(len, vectors.values()))):
        await _ensure_graph(connection, dimensions)
    points = await asyncio.to_thread(lambda: [point_of(each) for each in vectors.values()])
    await connection.execute(_DROP_OTHERS, part.content, part.name, space)
    await connection.execute(_ADD, part.content, part.name, space, [*vectors], [*vectors.values()], points)


async def _ensure_graph(connection: Connection, dimensions: int) -> None:
    name = f"document_vectors_of_{dimensions}"
    if await connection.fetchval("SELECT to_regclass($1) IS NULL", name):
        await connection.execute(
            "LOCK document_vectors IN SHARE ROW EXCLUSIVE MODE;"  # or two that make it together deadlock
            f"CREATE INDEX IF NOT EXISTS {name} ON document_vectors"
            f" USING hnsw ((point::{point_type(dimensions)}) halfvec_cosine_ops)"
            f" WHERE dimensions = {dimensions}"
        )
