"""Searches stores whose indexes are in PostgreSQL."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import msgpack

from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.database_ranking import DatabaseRanking
from warmgate.documents.library.database_views import DatabaseView, DatabaseViews
from warmgate.documents.library.held import Store
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.results import Passage
from warmgate.documents.library.scope import Scopes
from warmgate.documents.library.store_index import Question, Searchable
from warmgate.documents.packed import Index
from warmgate.documents.structure import DocumentError
from warmgate.stores.postgres.documents.search_tables import SearchTables

_Search = Callable[[Question], Awaitable[list[Passage]]]


class DatabaseIndex:
    def __init__(
        self, catalog: Catalog, names: PartNames, parts: Parts, scopes: Scopes, tables: SearchTables
    ) -> None:
        self._settings, self._scopes, self._tables = catalog.settings, scopes, tables
        self._views = DatabaseViews(catalog, names, parts, tables)

    async def open(self, tenant: str, stores: Sequence[Store]) -> Searchable:
        views = [(store, await self._views.of_store(tenant, store)) for store in stores]
        return _Opened(
            b"".join(view.revision for _, view in views),
            any(view.has_vectors for _, view in views),
            [partial(self._search, tenant, store, view) for store, view in views if view.entries],
        )

    async def prepare(self, origin: Origin, name: str, index: Index) -> None:
        await self._views.add(origin, name, index)

    async def abandon(self, origin: Origin, name: str) -> None:
        with storage_failures():
            await self._tables.remove(origin.part(name))

    async def trim(self, tenant: str, store: Store) -> None:
        await self._views.trim(tenant, store)

    async def close(self) -> None:
        await self._views.close()

    async def _search(
        self, tenant: str, store: Store, view: DatabaseView, question: Question
    ) -> list[Passage]:
        scope, embedding = (
            await self._scopes.of(view.entries, view.order, question.filter),
            self._settings.embedding,
        )
        if scope.files == []:
            return []
        with storage_failures():
            async with self._tables.reading(view.indexes) as reading:
                # The snapshot has all of the view's files, or else the view is of another revision.
                if missing := await reading.missing():
                    self._views.forget(tenant, store, missing)
                    raise DocumentError("server_error", "they keep changing")
                ranking = DatabaseRanking(tenant, view, scope, reading, embedding.space if embedding else "")
                scores = await _best_scores(ranking, view, question)
                found = await reading.passages(list(scores))
        return [
            view.entries[file].own(msgpack.decode(data, type=Passage), score)
            for ((file, _), score), data in zip(scores.items(), found, strict=True)
        ]


class _Opened(NamedTuple):
    revision: bytes
    has_vectors: bool
    searches: list[_Search]

    async def passages(self, question: Question) -> list[Passage]:
        found = [passage for search in self.searches for passage in await search(question)]
        distinct: dict[object, Passage] = {}
        for each in sorted(found, key=lambda each: (-each.score, each.file_id, each.start)):
            distinct.setdefault((each.file_id, each.start, each.end), each)
        return list(distinct.values())[: question.most]


async def _best_scores(
    ranking: DatabaseRanking, view: DatabaseView, question: Question
) -> dict[tuple[int, int], float]:
    scores: dict[tuple[int, int], float] = {}
    for query, vector in zip(question.queries, question.vectors, strict=True):
        for file, chunk, score in await ranking.hits(
            query, vector if view.has_vectors else None, question.most
        ):
            scores[file, chunk] = max(score, scores.get((file, chunk), 0.0))
    return {place: scores[place] for place in sorted(scores, key=lambda each: -scores[each])[: question.most]}
