"""Sets up the library of documents, and keeps it in line with the configuration."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

import msgspec

from warmgate.app.ground import Ground
from warmgate.core.config.schema import Config
from warmgate.core.errors import ApiError, SetupError
from warmgate.dialects.endpoints import EMBEDDINGS
from warmgate.dialects.vectors import as_float32, read_vectors
from warmgate.documents.library import Library
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra
from warmgate.documents.library.home import Home
from warmgate.pipeline.embedder import Embedder
from warmgate.pipeline.errands import Errands
from warmgate.similar.lengths import fitting_start
from warmgate.stores.documents.local import FOLDER_NAME, LocalStorage

_PATIENCE_SECONDS = 120.0
_REFUSED_TEXT = (400, 413, 422)
_HARMLESS_TEXT = "Hello."


class Documents:
    def __init__(self, ground: Ground) -> None:
        in_database = ground.cluster is not None and ground.cluster.postgres is not None
        self._place = "the documents in PostgreSQL" if in_database else ground.folder.path / FOLDER_NAME
        self.library = Library(ground.config.documents, _home_of(ground), ground.clock)
        self._cleanup = AsyncExitStack()
        self._cleanup.push_async_callback(self.library.close)

    def configure(self, config: Config, embedder: Embedder | None, errands: Errands) -> None:
        self.library.config, self.library.embedding = config.documents, None
        if embedder is not None and config.documents.vectors:
            self.library.embedding = DocumentEmbedding(embedder, errands)

    async def start(self) -> None:
        """Raises SetupError."""
        if (source := self.library.config.reranker) is not None:
            await self._start_reranker(source)
        try:
            await self.library.resume()
        except ApiError as error:
            raise SetupError(f"Cannot open {self._place}. {error.message}") from None

    async def close(self) -> None:
        await self._cleanup.aclose()

    async def _start_reranker(self, source: str) -> None:
        if not has_extra():
            raise SetupError(MISSING_EXTRA)
        from warmgate.app.reranking import LocalReranker

        self.library.reranker = reranker = LocalReranker(source, self.library.config)
        self._cleanup.push_async_callback(reranker.scorer.model.stop)
        await reranker.scorer.model.start()


def _home_of(ground: Ground) -> Home:
    cluster, path = ground.cluster, ground.folder.path / FOLDER_NAME
    if cluster is not None and cluster.postgres is not None:
        from warmgate.stores.postgres.documents.search_tables import SearchTables
        from warmgate.stores.postgres.documents.storage import PostgresStorage
        from warmgate.stores.postgres.documents.tables import Tables

        tables = Tables(cluster.postgres)
        storage = PostgresStorage(tables, cluster.node)
        return Home(storage, storage, SearchTables(tables))
    if cluster is not None and cluster.worker is not None:
        from warmgate.stores.documents.shared_folder import SharedFolder

        folder = SharedFolder(path, cluster.node)
        return Home(folder, folder)
    return Home(LocalStorage(path))


class DocumentEmbedding:
    """Queries go through the embedder's batches and cache. Chunks go round them, behind all other calls."""

    def __init__(self, embedder: Embedder, errands: Errands) -> None:
        self._embedder, self._errands = embedder, errands
        self.space = f"{embedder.space.hex()}-{embedder.config.max_tokens}"

    async def of_query(self, tenant: str, text: str) -> bytes | None:
        return await self._embedder.vector_in_time(tenant, self._fitted(text))

    async def of_chunks(self, tenant: str, texts: Sequence[str]) -> list[bytes | None]:
        fitted = [self._fitted(text) for text in texts]
        if vectors := await self._unless_refused(tenant, fitted):
            return list(vectors)
        # An embedder that refuses even this is out of order. Otherwise one text must not fail the others.
        await self._call(tenant, [_HARMLESS_TEXT])
        return [next(iter(await self._unless_refused(tenant, [text])), None) for text in fitted]

    async def _unless_refused(self, tenant: str, texts: list[str]) -> list[bytes]:
        try:
            return await self._call(tenant, texts)
        except ApiError as error:
            if error.status not in _REFUSED_TEXT:
                raise
            return []

    async def _call(self, tenant: str, texts: list[str]) -> list[bytes]:
        from warmgate.similar.vectors import quantized

        body = msgspec.json.encode({"model": self._embedder.config.model, "input": texts})
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                reply = await self._errands.run(self._errands.ticket_for(EMBEDDINGS, tenant), body, "low")
            if (vectors := read_vectors(reply, texts)) is not None:
                return [quantized(as_float32(vector)) for vector in vectors]
            problem = "there is not one for each text"
        except TimeoutError:
            problem = f"none came in {_PATIENCE_SECONDS:g} s"
        except ValueError as error:
            problem = str(error)
        raise ApiError(502, "upstream_failed", f"The embedder gave no usable vectors: {problem}.")

    def _fitted(self, text: str) -> str:
        return fitting_start(text, self._embedder.config.max_tokens)
