"""What the library's parts share, and what may be set while they run."""

from collections.abc import Awaitable, Callable

from warmgate.core.config.documents import DocumentsConfig
from warmgate.documents.library.results import Embedding, Reranker


class Settings:
    def __init__(self, config: DocumentsConfig) -> None:
        self.config = config
        self.embedding: Embedding | None = None
        self.reranker: Reranker | None = None
        # Awaited, with the tenant, before the deletion of a file or a store is acknowledged.
        self.on_removed: Callable[[str], Awaitable[None]] | None = None

    @property
    def space(self) -> str:
        """Names the embedder and the languages that it is used for. Empty when there are to be no vectors."""
        languages = self.config.embedder_languages
        return "" if self.embedding is None else f"{self.embedding.space} {languages and sorted(languages)}"
