"""Searches, and the memory of recent ones. Its key has each store's version, so a change voids it at once."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import NamedTuple

from blake3 import blake3
from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.held import Store
from warmgate.documents.library.ids import is_own_id
from warmgate.documents.library.memory_index import MemoryIndex
from warmgate.documents.library.recent import Recent
from warmgate.documents.library.refusals import invalid, not_found
from warmgate.documents.library.results import Found, Passage, Source
from warmgate.documents.library.search_request import SearchRequest
from warmgate.documents.library.shared_work import SharedWork
from warmgate.documents.library.sources import Sources
from warmgate.documents.library.store_index import Question, Searchable, StoreIndex
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.structure import DocumentError

MAX_SEARCHED = 100
RERANKED = 20
_ATTEMPTS = 8
_MEMORY_SHARE = 16
_PASSAGE_BYTES = 512


class _Outcome(NamedTuple):
    found: Found
    made_at: float
    is_full: bool  # false if the embedder was late or the reranker failed


class _Place(NamedTuple):
    tenant: str
    state: Hashable  # of all that is searched
    ids: list[str]  # of its stores or stored files


class Searches:
    def __init__(
        self, catalog: Catalog, stores: StoreIndex, files: MemoryIndex, vectors: Vectors, sources: Sources
    ) -> None:
        self._catalog, self._settings, self._stores, self._files = catalog, catalog.settings, stores, files
        self._vectors, self._sources = vectors, sources
        self._recent: Recent[_Outcome] = Recent(catalog, _MEMORY_SHARE)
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
        names = tuple(dict.fromkeys(origin._replace(data=None) for origin in origins))

        async def search() -> _Outcome:
            return await self._search(tenant, await self._files.open_files(origins), request)

        files = [each.file_id for each in origins if each.file_id is not None]
        found = await self._remembered(_Place(tenant, names, files), request, 1.0, search)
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
            return await self._search(tenant, await self._stores.open(tenant, stores), request)

        versions = tuple((store.record.id, store.version) for store in stores)
        place = _Place(tenant, versions, [store.record.id for store in stores])
        return await self._remembered(place, request, patience, search)

    async def _remembered(
        self,
        place: _Place,
        request: SearchRequest,
        patience: float,
        search: Callable[[], Awaitable[_Outcome]],
    ) -> Found:
        settings = self._settings
        key = place.tenant, place.state, request, settings.space, settings.reranker is None
        outcome, life = self._recent.get(key), settings.config.search_ttl * patience
        if outcome is None or self._catalog.clock.monotonic() - outcome.made_at >= life:
            outcome = await self._work.result(key, search)
            if outcome.is_full and life:
                size = sum(_PASSAGE_BYTES + each.text.__sizeof__() for each in outcome.found.passages)
                sources = {*place.ids, *(each.file_id for each in outcome.found.passages if each.file_id)}
                self._recent.put(key, outcome, size + 4 * len(repr(key)), place.tenant, sources)
        return outcome.found

    async def _search(self, tenant: str, searched: Searchable, request: SearchRequest) -> _Outcome:
        reranker = self._settings.reranker if request.rerank else None
        vectors: list[bytes | None] = [None] * len(request.queries)
        is_full = True
        if searched.has_vectors:
            vectors, is_full = await self._vectors.of_queries(tenant, request.queries)
        count = request.most if reranker is None else max(request.most, RERANKED)
        passages = await searched.passages(Question(request.queries, vectors, request.filter, count))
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
        revision = blake3(searched.revision).digest(16)
        return _Outcome(Found(best, revision), self._catalog.clock.monotonic(), is_full)


def _check_count(searched: Sequence[object]) -> None:
    if len(searched) > MAX_SEARCHED:
        raise invalid(None, f"One search covers at most {MAX_SEARCHED} stores or files.")


def _reordered(passages: list[Passage], scores: list[float]) -> list[Passage]:
    """A reranker's scores have no common scale, so they give the order, and each place keeps its score."""
    order = sorted(range(len(scores)), key=lambda at: -scores[at])
    moved = [replace(passages[at], score=passages[place].score) for place, at in enumerate(order)]
    return moved + passages[len(scores) :]
