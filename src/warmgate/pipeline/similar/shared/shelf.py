"""A shelf that holds every node's questions. Valkey takes the place of the file."""

import asyncio
from typing import TYPE_CHECKING

from warmgate.cache.tiers import Tiers
from warmgate.pipeline.similar.shared.question_feed import QuestionFeed
from warmgate.pipeline.similar.shelf import Embedding, Shelf, embedding_in, row_of
from warmgate.similar.neighbours import Neighbours
from warmgate.similar.questions import Held, Questions
from warmgate.stores.valkey.question_table import WITHDRAWN, pack_question, unpack_question
from warmgate.stores.valkey.shared_table import Row

if TYPE_CHECKING:
    from warmgate.similar.text.rules import Rules

_ADOPTED_AT_ONCE = 4
# A question's end is worked out anew on each node, from the time that it has left.
_SAME_END_SECONDS = 1.0


class SharedShelf(Shelf):
    def __init__(
        self,
        rules: "Rules",
        questions: Questions,
        neighbours: Neighbours | None,
        most: int,
        tiers: Tiers,
        feed: QuestionFeed,
    ) -> None:
        super().__init__(rules, questions, neighbours, most, tiers, None)
        self._feed = feed
        self._embeddings: dict[bytes, Embedding] = {}  # to share a question again when it is prolonged

    def has_answer(self, held: Held) -> bool:
        """Only a look in the shared tier can tell that it has none."""
        return held.expires_at > self._tiers.wall() or super().has_answer(held)

    def withdraw(self, held: Held) -> None:
        if self._held.get(held.stem) is held:
            self._remove(held)
            self._feed.put(Row(held.stem, WITHDRAWN, held.expires_at - self._tiers.wall()))

    async def restore(self) -> None:
        self._feed.reader, self._feed.table.most = self, self._most
        self._feed.rewind()
        await self._feed.has_tried.wait()

    async def adopt(self, rows: list[Row]) -> None:
        now = self._tiers.wall()
        for at, row in enumerate(rows, 1):
            if not self._is_open:
                return
            self._adopt(row, now)
            if at % _ADOPTED_AT_ONCE == 0:
                await (asyncio.sleep(0) if self.neighbours is None else self.neighbours.catch_up())

    def close(self) -> None:
        super().close()
        if self._feed.reader is self:
            self._feed.reader = None

    def _adopt(self, row: Row, now: float) -> None:
        held = self._held.get(row.id)
        if (question := unpack_question(row, now)) is None:
            if held is not None:
                self._remove(held)
        elif held is None:
            self._restore(question, self._tiers.purges)
        else:
            if question.expires_at > held.expires_at + _SAME_END_SECONDS:
                held.expires_at = question.expires_at
            if (embedding := embedding_in(question)) is not None:
                self._index(held, embedding)

    def _index(self, held: Held, embedding: Embedding) -> None:
        """Another node's vector may have come first."""
        if held.partition is not None and self.neighbours is not None:
            if self._embeddings[held.stem].space == embedding.space:
                return
            self.neighbours.remove(held.partition, held.stem)
            held.partition = None
        super()._index(held, embedding)
        if held.partition is not None:
            self._embeddings[held.stem] = embedding

    def _write(self, held: Held, embedding: Embedding | None) -> None:
        self._feed.put(pack_question(row_of(held, embedding), self._tiers.wall()))

    def _prolong(self, held: Held, now: float) -> bool:
        if is_prolonged := super()._prolong(held, now):
            self._write(held, self._embeddings.get(held.stem))
        return is_prolonged

    def _remove(self, held: Held) -> None:
        super()._remove(held)
        self._embeddings.pop(held.stem, None)
