"""The best chunks of one store in PostgreSQL. The database finds them, and they are scored as in memory."""

import asyncio
from collections.abc import Awaitable, Callable

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.library.database_views import DatabaseView
from warmgate.documents.library.scope import Scope
from warmgate.documents.search import FUSION_DEPTH, Hit, fused
from warmgate.documents.search.bm25 import affordable
from warmgate.documents.search.hits import Rows
from warmgate.documents.search.query import weighted_terms
from warmgate.documents.search.runs import POSTING_BYTES, matches_of, term_numbers
from warmgate.documents.search.terms import Codes
from warmgate.stores.postgres.documents.reading import Reading

MOST_SCANNED = 2000  # chunks; of more, the graph finds the nearest


class DatabaseRanking:
    def __init__(self, tenant: str, view: DatabaseView, scope: Scope, reading: Reading, space: str) -> None:
        self._tenant, self._bm25, self._scope, self._reading, self._space = (
            tenant,
            view.bm25,
            scope,
            reading,
            space,
        )
        self._files = range(len(view.entries)) if scope.files is None else scope.files
        self._frequencies: dict[int, int] = {}

    async def hits(self, query: str, vector: bytes | None, count: int) -> list[Hit]:
        if vector is None or not any(vector):
            return (await self._by_words(query, count))[:count]
        depth = max(count, FUSION_DEPTH)
        by_words = await self._by_words(query, depth)
        nearest = await self._admitted(lambda most: self._nearest(vector, most), depth)
        known = {hit[:2] for hit in nearest}
        others = await self._reading.cosines(
            self._space, vector, [hit[:2] for hit in by_words if hit[:2] not in known]
        )
        return fused(
            by_words, nearest + [Hit(file, chunk, _share(cosine)) for file, chunk, cosine in others]
        )[:count]

    async def _by_words(self, query: str, count: int) -> list[Hit]:
        terms, weights, frequencies = await self._terms(query)
        if not len(read := affordable(frequencies)):
            return []
        postings = await self._reading.postings(term_numbers(terms[read], self._tenant))

        def best() -> list[Hit]:
            matches, scope = matches_of(postings, self._bm25.layout), self._scope
            return scope.best(
                lambda depth: self._bm25.hits(weights, frequencies, matches, depth, scope.files), count
            )

        return await asyncio.to_thread(best)

    async def _terms(self, query: str) -> tuple[Codes, NDArray[np.float64], Rows]:
        """Mending a query's spelling asks for frequencies, so it is repeated until all of those are known."""
        unknown: set[int] = set()

        def frequencies(codes: Codes) -> Rows:
            numbers = term_numbers(codes, self._tenant)
            unknown.update(number for number in numbers if number not in self._frequencies)
            return np.array([self._frequencies.get(number, 1) for number in numbers], np.int64)

        while True:
            terms, weights = await asyncio.to_thread(weighted_terms, query, frequencies)
            counted = frequencies(terms)
            if not (asked := list(unknown)):
                return terms, weights, counted
            sizes = await self._reading.sizes(asked)
            self._frequencies |= {
                number: size // POSTING_BYTES for number, size in zip(asked, sizes, strict=True)
            }
            unknown.clear()

    async def _nearest(self, vector: bytes, count: int) -> list[Hit]:
        found = []
        if self._bm25.layout.counts[self._files].sum() > MOST_SCANNED:
            found = await self._reading.walk(self._space, vector, self._files, count)
        if len(found) < count:
            found = await self._reading.scan(self._space, vector, self._files, count)
        return [Hit(file, chunk, _share(cosine)) for file, chunk, cosine in found if cosine > 0]

    async def _admitted(self, search: Callable[[int], Awaitable[list[Hit]]], count: int) -> list[Hit]:
        """As `Scope.best` does, for a search that waits."""
        depth = count
        while True:
            hits = await search(depth)
            admitted = [hit for hit in hits if self._scope.admits(hit)]
            if len(admitted) >= count or len(hits) < depth:
                return admitted
            depth *= 8


def _share(cosine: float) -> float:
    return min(max(cosine, 0.0), 1.0)
