"""Puts a local cross-encoder behind the library's searches, for the languages that it knows."""

from warmgate.core.config.documents import DocumentsConfig
from warmgate.documents.library.vectors import SCRIPTS
from warmgate.documents.search import script_of
from warmgate.engines.reranking.scorer import Scorer


class LocalReranker:
    def __init__(self, source: str, config: DocumentsConfig) -> None:
        self.scorer = Scorer(source, config.reranker_deadline)
        # A text without letters, such as a table of figures, is in no language.
        self._scripts = {"", *(SCRIPTS[language] for language in config.reranker_languages)}

    async def __call__(self, query: str, passages: list[str]) -> list[float] | None:
        """The scores only give an order. A passage in another language keeps its place."""
        places = (
            [at for at, passage in enumerate(passages) if self._knows(passage)] if self._knows(query) else []
        )
        result = [-float(at) for at in range(len(passages))]
        if len(places) < 2:
            return result
        if (scores := await self.scorer.scores(query, [passages[at] for at in places])) is None:
            return None
        best_first = sorted(zip(places, scores, strict=True), key=lambda each: -each[1])
        for place, (at, _) in zip(places, best_first, strict=True):
            result[at] = -float(place)
        return result

    def _knows(self, text: str) -> bool:
        return script_of(text) in self._scripts
