"""Vectors by the hash of their text. Those that the tenant has anywhere are taken over, not made again."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType

from warmgate.core.config.rules import Language
from warmgate.core.errors import ApiError
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.results import Embedding
from warmgate.documents.packed import Outline
from warmgate.documents.search import Matrix, matrix_of, script_of
from warmgate.documents.structure import DocumentError
from warmgate.stores.documents.storage import Part

_LOOKED_UP_AT_ONCE = 512
_EMBEDDED_AT_ONCE = 8
SCRIPTS = MappingProxyType[Language, str](
    {
        "en": "latin",
        "zh": "han",
        "ja": "kana",
        "ko": "hangul",
        "ru": "cyrillic",
        "ar": "arabic",
        "hi": "devanagari",
        "th": "thai",
    }
)


class Vectors:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._settings = catalog, catalog.settings

    async def of_queries(self, tenant: str, queries: Sequence[str]) -> tuple[list[bytes | None], bool]:
        """And whether all that were asked for came in time."""
        embedding, asked = self._settings.embedding, [each for each in queries if self._is_known(each)]
        if embedding is None:
            return [None] * len(queries), True
        vectors = await asyncio.gather(*(embedding.of_query(tenant, each) for each in asked))
        return list(map(dict(zip(asked, vectors, strict=True)).get, queries)), all(vectors)

    async def of_units(self, part: Part, keys: Sequence[bytes], texts: Sequence[str]) -> list[bytes]:
        """For cutting by similarity. Raises DocumentError."""
        if (embedding := self._settings.embedding) is None:
            raise DocumentError("server_error", "Cutting by similarity needs an `embedder`.")
        try:
            found = await self._complete(embedding, part, keys, texts.__getitem__, lambda: True)
        except ApiError as error:
            raise DocumentError("server_error", f"The embedder failed: {error.message}") from None
        if len(sizes := {len(each) for each in found.values()}) != 1:
            raise DocumentError("server_error", "The embedder gave no vectors, or some of different lengths.")
        blank = bytes(sizes.pop())
        return [found.get(key, blank) for key in keys]

    async def take_over(self, part: Part, outline: Outline) -> None:
        """So that a revision has its unchanged chunks' vectors before the file that it replaces can go."""
        if (embedding := self._settings.embedding) is not None:
            for keys in _key_runs(outline):
                await self._keep(part, embedding, await self._stored(embedding, part.tenant, keys))

    async def fill(
        self, part: Part, outline: Outline, text_of: Callable[[int], str], is_wanted: Callable[[], bool]
    ) -> None:
        """Raises ApiError if the embedder fails. What it has made until then is kept."""
        if (embedding := self._settings.embedding) is None:
            return
        first = 0
        for keys in _key_runs(outline):

            def text_at(at: int, first: int = first) -> str:
                return text if self._is_known(text := text_of(first + at)) else ""

            await self._complete(embedding, part, keys, text_at, is_wanted)
            first += len(keys)

    async def matrix(self, tenant: str, outline: Outline) -> Matrix | None:
        if (embedding := self._settings.embedding) is None:
            return None
        rows: list[bytes | None] = []
        for keys in _key_runs(outline):
            rows += map((await self._stored(embedding, tenant, keys)).get, keys)
        if not (size := len(next(filter(None, rows), b""))):
            return None
        return await asyncio.to_thread(lambda: matrix_of([_of_size(each, size) for each in rows], size))

    def _is_known(self, text: str) -> bool:
        languages = self._settings.config.embedder_languages
        return bool(text) and (languages is None or script_of(text) in map(SCRIPTS.get, languages))

    async def _complete(
        self,
        embedding: Embedding,
        part: Part,
        keys: Sequence[bytes],
        text_at: Callable[[int], str],
        is_wanted: Callable[[], bool],
    ) -> dict[bytes, bytes]:
        """An empty text is skipped."""
        found = await self._stored(embedding, part.tenant, keys)
        await self._keep(part, embedding, found)
        lacking = list({key: at for at, key in enumerate(keys) if key not in found}.values())
        for start in range(0, len(lacking), _EMBEDDED_AT_ONCE):
            await asyncio.sleep(0)
            if not is_wanted():
                break
            texts = {
                keys[at]: text for at in lacking[start : start + _EMBEDDED_AT_ONCE] if (text := text_at(at))
            }
            vectors = await embedding.of_chunks(part.tenant, list(texts.values())) if texts else []
            made = {key: vector for key, vector in zip(texts, vectors, strict=True) if vector}
            await self._keep(part, embedding, made)
            found |= made
        return found

    async def _stored(self, embedding: Embedding, tenant: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        with storage_failures():
            vectors = await self._catalog.storage.vectors(tenant, embedding.space, keys)
        return {key: vector for key, vector in zip(keys, vectors, strict=True) if vector}

    async def _keep(self, part: Part, embedding: Embedding, vectors: Mapping[bytes, bytes]) -> None:
        holdings = self._catalog.of(part.tenant)
        if vectors:
            async with self._catalog.changing(holdings):
                if part.content in holdings.contents:
                    with storage_failures():
                        await self._catalog.storage.add_vectors(part, embedding.space, vectors)


def _key_runs(outline: Outline) -> Iterator[list[bytes]]:
    for first in range(0, outline.chunks, _LOOKED_UP_AT_ONCE):
        yield [outline.key(at) for at in range(first, min(first + _LOOKED_UP_AT_ONCE, outline.chunks))]


def _of_size(vector: bytes | None, size: int) -> bytes | None:
    """An upstream may have changed the model behind a name."""
    return vector if vector is not None and len(vector) == size else None
