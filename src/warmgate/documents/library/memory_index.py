"""Searches views that this process holds in memory."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from warmgate.documents.library.held import Store
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.ranking import best_chunks
from warmgate.documents.library.results import Passage
from warmgate.documents.library.scope import Scopes
from warmgate.documents.library.sources import Sources
from warmgate.documents.library.store_index import Question, Searchable, passage_at
from warmgate.documents.library.views import View, Views
from warmgate.documents.packed import Index, Parsed


class MemoryIndex:
    def __init__(self, views: Views, scopes: Scopes, parts: Parts, sources: Sources) -> None:
        self._views, self._scopes, self._parts, self._sources = views, scopes, parts, sources

    async def open(self, tenant: str, stores: Sequence[Store]) -> Searchable:
        views = [await self._views.of_store(tenant, store) for store in stores]
        return _Loaded(views, self._scopes, self._parts.parsed)

    async def open_files(self, origins: Sequence[Origin]) -> Searchable:
        """Those that are in no store are searched here, wherever the stores' indexes are."""
        by_name = {origin._replace(data=None): origin for origin in origins}

        async def parsed(name: Origin) -> Parsed:
            with self._sources.reading(name):
                return await self._parts.parsed(by_name[name])

        return _Loaded([await self._views.of_origin(each) for each in by_name.values()], self._scopes, parsed)

    async def prepare(self, origin: Origin, name: str, index: Index) -> None:
        """Only a search loads anything."""

    async def abandon(self, origin: Origin, name: str) -> None:
        """Nothing was prepared."""

    async def trim(self, tenant: str, store: Store) -> None:
        await self._views.trim(tenant, store)

    async def close(self) -> None:
        await self._views.close()


class _Loaded(NamedTuple):
    views: list[View]
    scopes: Scopes
    parsed: Callable[[Origin], Awaitable[Parsed]]

    @property
    def revision(self) -> bytes:
        return b"".join(view.revision for view in self.views)

    @property
    def has_vectors(self) -> bool:
        return any(view.dense is not None for view in self.views)

    async def passages(self, question: Question) -> list[Passage]:
        queries, vectors, chosen, count = question
        scopes = [await self.scopes.of(view.entries, view.order, chosen) for view in self.views]
        ranked = await asyncio.to_thread(best_chunks, self.views, scopes, queries, vectors, count)
        return [
            entry.own(passage_at(entry.outline.place(chunk), await self.parsed(entry.origin)), score)
            for entry, chunk, score in ranked
        ]
