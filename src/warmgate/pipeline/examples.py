"""How near a user's words are to the example phrases of routing rules."""

import asyncio
from collections.abc import Iterable, Mapping

from warmgate.core.tasks import Tasks
from warmgate.pipeline.embedder import Embedder
from warmgate.similar.lengths import fitting_start


class Examples:
    def __init__(self, phrases: Iterable[str], embedder: Embedder, tasks: Tasks) -> None:
        from warmgate.similar.phrases import Phrases

        self._texts = list(dict.fromkeys(phrases))
        self._phrases = Phrases()
        self._embedder = embedder
        self._tasks = tasks
        self._loading: asyncio.Task[None] | None = None

    def load(self) -> asyncio.Task[None]:
        """Embeds the phrases that still have no vector."""
        if self._loading is None or self._loading.done():
            self._loading = self._tasks.spawn(self._load())
        return self._loading

    async def likeness(self, tenant: str, text: str) -> Mapping[str, float]:
        """The cosine with each phrase. Empty if the embedder fails, or is late."""
        embedder = self._embedder
        if not (start := fitting_start(text, embedder.config.max_tokens)):
            return {}
        loading = [self.load()] if len(self._phrases) < len(self._texts) else []
        deadline = asyncio.get_running_loop().time() + embedder.config.deadline
        if (vector := await embedder.vector_in_time(tenant, start)) is None:
            return {}
        if loading:
            await asyncio.wait(loading, timeout=deadline - asyncio.get_running_loop().time())
        return self._phrases.cosines(vector)

    async def _load(self) -> None:
        most = self._embedder.config.max_tokens
        missing = [text for text in self._texts if text not in self._phrases]
        vectors = await self._embedder.vectors("", [fitting_start(text, most) for text in missing])
        self._phrases.add({text: vector for text, vector in zip(missing, vectors, strict=True) if vector})
