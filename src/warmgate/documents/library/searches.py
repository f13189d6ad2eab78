"""Searches, and the memory of recent ones. Its key has each store's version, so a change voids it at once."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import NamedTuple

from blake3 import blake3
from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.filters import Filter
from warmgate.documents.library.held import Store
from warmgate.documents.library.ids import is_own_id
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.ranking import Ranked, best_chunks
from warmgate.documents.library.recent import Recent
from warmgate.documents.library.refusals import invalid, not_found
from warmgate.documents.library.results import Found, Passage, Source
from warmgate.documents.library.scope import Scope, scope_of
from warmgate.documents.library.search_request import SearchRequest
from warmgate.documents.library.shared_work import SharedWork
from warmgate.documents.library.sources import Sources
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.library.views import View, Views
from warmgate.documents.packed import Parsed
from warmgate.documents.structure import DocumentError

MAX_SEARCHED = 100
RERANKED = 20
_ATTEMPTS = 4
_MEMORY_SHARE = 16
_PASSAGE_BYTES = 512


class _Outcome(NamedTuple):
    found: Found
    made_at: float
    is_full: bool  # false if the embedder was late or the reranker failed


class Searches:
    def __init__(
        self, catalog: Catalog, views: Views, parts: Parts, vectors: Vectors, sources: Sources
    ) -> None:
        self._catalog, self._settings, self._views = catalog, catalog.settings, views
        self._parts, self._vectors, self._sources = parts, vectors, sources
        self._recent: Recent[_Outcome] = Recent(lambda: self._settings.config.memory // _MEMORY_SHARE)
        self._scopes: Recent[Scope] = Recent(lambda: self._settings.config.memory // _MEMORY_SHARE)
        self._work: SharedWork[_Outcome] = SharedWork()

    async def in_stores(
        self, tenant: str, names: Sequence[str], request: SearchRequest, patience: float
    ) -> Found:
        _check_count(names)
        problem = "they keep changing"
        for _ in range(_ATTEMPTS):
            await self._catalog.refresh(tenant)
            stores = [self._store(tenant, name) for name in dict.fromkeys(names)]
            try:
                found = await self._in_stores(tenant, stores, request, patience)
            except DocumentError as error:  # as when a file is deleted under the search
                problem = error.message
                continue
            files = self._catalog.of(tenant).files
            if all(each.file_id in files for each in found.passages):
                return found
        raise ApiError(503, "store_unavailable", f"The vector stores cannot be searched: {problem}")

    async def in_sources(self, tenant: str, sources: Sequence[Source], request: SearchRequest) -> Found:
        _check_count(sources)
        origins = [await self._sources.origin(tenant, source) for source in sources]
        by_name = {origin._replace(data=None): origin for origin in origins}

        async def parsed(name: Origin) -> Parsed:
            with self._sources.reading(name):
                return await self._parts.parsed(by_name[name])

        async def search() -> _Outcome:
            views = [await self._views.of_origin(origin) for origin in by_name.values()]
            return await self._search(tenant, views, request, parsed)

        found = await self._remembered((tenant, tuple(by_name)), request, 1.0, search)
        for origin in origins:
            self._sources.check_present(origin)
        return found

    async def close(self) -> None:
        await self._work.close()

    def _store(self, tenant: str, name: str) -> Store:
        if not is_own_id(name):
            stores = reversed(self._catalog.of(tenant).stores.values())
            if (
                not name
                or (newest := next((each for each in stores if each.record.name == name), None)) is None
            ):
                raise not_found("vector store", name)
            name = newest.record.id
        store = self._catalog.live_store(tenant, name)
        if store.record.last_active_at != (now := self._catalog.now()):
            store.record = replace(store.record, last_active_at=now)
        return store

    async def _in_stores(
        self, tenant: str, stores: list[Store], request: SearchRequest, patience: float
    ) -> Found:
        async def search() -> _Outcome:
            views = [await self._views.of_store(tenant, store) for store in stores]
            return await self._search(tenant, views, request, self._parts.parsed)

        versions = tuple((store.record.id, store.version) for store in stores)
        return await self._remembered((tenant, versions), request, patience, search)

    async def _remembered(
        self,
        where: Hashable,
        request: SearchRequest,
        patience: float,
        search: Callable[[], Awaitable[_Outcome]],
    ) -> Found:
        settings = self._settings
        key = where, request, settings.space, settings.reranker is None
        outcome, life = self._recent.get(key), settings.config.search_ttl * patience
        if outcome is None or self._catalog.clock.monotonic() - outcome.made_at >= life:
            outcome = await self._work.result(key, search)
            if outcome.is_full and life:
                size = sum(_PASSAGE_BYTES + each.text.__sizeof__() for each in outcome.found.passages)
                self._recent.put(key, outcome, size + 4 * len(repr(key)))
        return outcome.found

    async def _search(
        self,
        tenant: str,
        views: list[View],
        request: SearchRequest,
        parsed: Callable[[Origin], Awaitable[Parsed]],
    ) -> _Outcome:
        reranker = self._settings.reranker if request.rerank else None
        vectors: list[bytes | None] = [None] * len(request.queries)
        is_full = True
        if any(view.dense is not None for view in views):
            vectors, is_full = await self._vectors.of_queries(tenant, request.queries)
        scopes = [await self._scope(view, request.filter) for view in views]
        count = request.most if reranker is None else max(request.most, RERANKED)
        ranked = await asyncio.to_thread(best_chunks, views, scopes, request.queries, vectors, count)
        passages = [_passage(each, await parsed(each.entry.origin)) for each in ranked]
        if reranker is not None and len(passages) > 1:
            texts = [
                "\n".join(filter(None, (" > ".join(each.headings), each.text)))
                for each in passages[:RERANKED]
            ]
            scores = await reranker("\n".join(request.queries), texts)
            if scores is not None and len(scores) == len(texts):
                passages = _reordered(passages, scores)
            else:
                is_full = False
        best = tuple(each for each in passages[: request.most] if each.score >= request.min_score)
        revision = blake3(b"".join(view.revision for view in views)).digest(16)
        return _Outcome(Found(best, revision), self._catalog.clock.monotonic(), is_full)

    async def _scope(self, view: View, chosen: Filter | None) -> Scope:
        if chosen is None:
            return scope_of(view, None)
        if (scope := self._scopes.get(key := (view.order, chosen))) is None:
            scope = await asyncio.to_thread(scope_of, view, chosen)
            self._scopes.put(key, scope, scope.nbytes + 4 * len(repr(chosen)))
        return scope


def _check_count(searched: Sequence[object]) -> None:
    if len(searched) > MAX_SEARCHED:
        raise invalid(None, f"One search covers at most {MAX_SEARCHED} stores or files.")


def _passage(ranked: Ranked, parsed: Parsed) -> Passage:
    origin, place = ranked.entry.origin, ranked.entry.outline.place(ranked.chunk)
    return Passage(
        origin.file_id,
        origin.filename,
        ranked.entry.attributes,
        parsed.text_at(place),
        place.chunk.start,
        place.chunk.end,
        place.page,
        place.last_page,
        place.chunk.headings,
        place.chunk.table_header,
        ranked.score,
        tuple(parsed.page_starts[place.page : place.last_page]),
        origin.content,
    )


def _reordered(passages: list[Passage], scores: list[float]) -> list[Passage]:
    """A reranker's scores have no common scale, so they give the order, and each place keeps its score."""
    order = sorted(range(len(scores)), key=lambda at: -scores[at])
    moved = [replace(passages[at], score=passages[place].score) for place, at in enumerate(order)]
    return moved + passages[len(scores) :]
