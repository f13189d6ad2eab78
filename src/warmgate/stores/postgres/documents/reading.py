"""The queries of one search, over one snapshot. A file is known by its position in the list of indexes."""

from collections.abc import Sequence
from typing import NamedTuple

from warmgate.stores.postgres.database import Connection
from warmgate.stores.postgres.documents.vectors import point_of, point_type

Near = tuple[int, int, float]  # a file, its chunk, and the cosine
_MOST_CANDIDATES = 1000  # pgvector's limit

_MISSING = """
SELECT index FROM unnest($1::bigint[]) AS index
WHERE NOT EXISTS (SELECT FROM document_indexes WHERE id = index)
"""
# The files that have an index, by a binary search: $1 has the indexes in order, and $2 the file of each.
# For a join, the planner may compare every row with every file.
_FILES = """
unnest(($2::integer[])[width_bucket(index - 1, $1::bigint[]) + 1 : width_bucket(index, $1::bigint[])]) AS file
"""
# OFFSET keeps the planner from turning a query round, so each term is looked up in the GIN index.
_RUNS = f"""
FROM unnest($3::bigint[]) WITH ORDINALITY AS asked (term, at), LATERAL (
    SELECT index, starts, postings, array_position(terms, term) AS slot
    FROM document_postings WHERE terms @> ARRAY[term] OFFSET 0) AS runs, {_FILES}
GROUP BY at
"""
_SIZE = "starts[slot + 1] - starts[slot]"
_SIZES = f"SELECT at - 1, sum({_SIZE}) {_RUNS}"
_POSTINGS = f"""
SELECT at - 1, array_agg(file), array_agg({_SIZE}),
    string_agg(substr(postings, starts[slot] + 1, {_SIZE}), '')
{_RUNS} ORDER BY at
"""
_PLACES = "unnest($1::bigint[], $2::integer[]) WITH ORDINALITY AS places (index, chunk, at)"
_PASSAGES = f"SELECT passage FROM {_PLACES} JOIN document_chunks USING (index, chunk) ORDER BY at"
_WITH_VECTORS = "JOIN document_indexes ON id = index JOIN document_vectors USING (content, part, key)"
_COSINES = f"""
SELECT at - 1, 1 - (point <=> $3::text::halfvec)
FROM {_PLACES} JOIN document_chunks USING (index, chunk) {_WITH_VECTORS}
WHERE space = $4 AND dimensions = $5 AND point IS NOT NULL
"""
_SCAN = f"""
SELECT file, chunk, 1 - (point <=> (SELECT $3::text::halfvec)) AS cosine
FROM unnest($1::bigint[], $2::integer[]) AS files (index, file)
JOIN document_chunks USING (index) {_WITH_VECTORS}
WHERE space = $4 AND dimensions = $6 AND point IS NOT NULL ORDER BY cosine DESC, file, chunk LIMIT $5
"""
# IS TRUE makes the list of files a filter on the graph's scan, which goes on until enough have passed.
_WALK = f"""
WITH near AS MATERIALIZED (
    SELECT content, part, key, point::{{kind}} <=> $3::text::{{kind}} AS distance FROM document_vectors
    WHERE dimensions = {{dimensions}} AND space = $4
        AND ((content, part) IN (SELECT content, part FROM document_indexes WHERE id = ANY($1))) IS TRUE
    ORDER BY distance LIMIT $5)
SELECT file, chunk, 1 - distance FROM near, LATERAL (
    SELECT index, chunk FROM document_chunks WHERE key = near.key AND index = (
        SELECT id FROM document_indexes WHERE content = near.content AND part = near.part)
    OFFSET 0) AS chunks, {_FILES}
"""


class Postings(NamedTuple):
    """Those of one term, file after file."""

    term: int  # its position among those that were asked for
    files: list[int]
    sizes: list[int]  # in bytes
    data: bytes


class Reading:
    def __init__(self, connection: Connection, indexes: Sequence[int]) -> None:
        self._connection, self._indexes = connection, indexes
        self._all = self._by_index(range(len(indexes)))

    async def missing(self) -> set[int]:
        """The indexes that have been deleted."""
        return {row[0] for row in await self._connection.fetch(_MISSING, self._indexes)}

    async def sizes(self, terms: Sequence[int]) -> list[int]:
        """The bytes of each term's postings."""
        found = {row[0]: row[1] for row in await self._connection.fetch(_SIZES, *self._all, terms)}
        return [found.get(at, 0) for at in range(len(terms))]

    async def postings(self, terms: Sequence[int]) -> list[Postings]:
        return [Postings(*row) for row in await self._connection.fetch(_POSTINGS, *self._all, terms)]

    async def passages(self, places: Sequence[tuple[int, int]]) -> list[bytes]:
        return [row[0] for row in await self._connection.fetch(_PASSAGES, *self._columns(places))]

    async def cosines(self, space: str, vector: bytes, places: Sequence[tuple[int, int]]) -> list[Near]:
        """Of those that have vectors."""
        values = *self._columns(places), point_of(vector), space, len(vector)
        return [(*places[row[0]], row[1]) for row in await self._connection.fetch(_COSINES, *values)]

    async def scan(self, space: str, vector: bytes, files: Sequence[int], count: int) -> list[Near]:
        """Exactly the nearest."""
        return await self._near(_SCAN, files, point_of(vector), space, count, len(vector))

    async def walk(self, space: str, vector: bytes, files: Sequence[int], count: int) -> list[Near]:
        """Most of the nearest, by the HNSW graph. Too few come if these files are a small part of it."""
        candidates = min(2 * count, _MOST_CANDIDATES)
        await self._connection.execute(
            "SET LOCAL enable_sort = off; SET LOCAL hnsw.iterative_scan = relaxed_order;"
            f"SET LOCAL hnsw.ef_search = {candidates}"
        )
        query = _WALK.format(kind=point_type(len(vector)), dimensions=len(vector))
        found = await self._near(query, files, point_of(vector), space, 2 * count)
        await self._connection.execute("SET LOCAL enable_sort = on")
        return sorted(found, key=lambda each: (-each[2], each))[:count]

    async def _near(self, query: str, files: Sequence[int], *values: object) -> list[Near]:
        rows = await self._connection.fetch(query, *self._by_index(files), *values)
        return [(file, chunk, cosine) for file, chunk, cosine in rows]

    def _by_index(self, files: Sequence[int]) -> tuple[list[int], list[int]]:
        ordered = sorted(files, key=self._indexes.__getitem__)
        return [self._indexes[file] for file in ordered], ordered

    def _columns(self, places: Sequence[tuple[int, int]]) -> tuple[list[int], list[int]]:
        return [self._indexes[file] for file, _ in places], [chunk for _, chunk in places]
