"""The cached questions, kept in step with their answers through eviction, purges and restarts.

An answer's key is a hash of its request, so a question that outlives its answer is useless, never wrong.
"""

import asyncio
import logging
from typing import TYPE_CHECKING, NamedTuple

from warmgate.cache.shapes import SHAPES
from warmgate.cache.tiers import Tiers
from warmgate.core.labels import Label, Selector
from warmgate.similar.neighbours import Neighbours, partition_of
from warmgate.similar.questions import Held, Questions
from warmgate.stores.similar_store import QuestionRow, SimilarStore

if TYPE_CHECKING:
    from warmgate.similar.text.rules import Rules

logger = logging.getLogger("warmgate")

_SWEPT_AT_ONCE = 128
_PURGED_AT_ONCE = 64
_RESTORED_AT_ONCE = 4


class Embedding(NamedTuple):
    space: bytes
    vector: bytes


def row_of(held: Held, embedding: Embedding | None) -> QuestionRow:
    known = held.stem, held.context, held.question.text, *held.label
    space, vector = embedding or (None, None)
    return QuestionRow(*known, held.expires_at, held.tokens, held.seconds, space, vector)


def embedding_in(row: QuestionRow) -> Embedding | None:
    return Embedding(row.space, row.vector) if row.space and row.vector else None


class Shelf:
    def __init__(
        self,
        rules: "Rules",
        questions: Questions,
        neighbours: Neighbours | None,
        most: int,
        tiers: Tiers,
        store: SimilarStore | None,
    ) -> None:
        self.rules = rules
        self.questions = questions
        self.neighbours = neighbours
        self._held = questions.by_stem
        self._most = most
        self._tiers = tiers
        self._store = store
        self._unswept: list[bytes] = []
        self._is_open = True

    def put(self, held: Held, embedding: Embedding | None) -> None:
        if self._is_open:
            self._place(held, embedding)
            self._write(held, embedding)

    def add_vector(self, held: Held, embedding: Embedding) -> None:
        if self._held.get(held.stem) is held:
            self._index(held, embedding)
            self._write(held, embedding)

    def withdraw(self, held: Held) -> None:
        if self._held.get(held.stem) is held:
            self._drop(held)

    def has_answer(self, held: Held) -> bool:
        return any(self._tiers.might_hold(held.stem + shape) for shape in SHAPES)

    def touch(self, held: Held) -> None:
        if held.stem in self._held:
            self._held.move_to_end(held.stem)

    def sweep(self) -> None:
        """Drops a few of the questions whose answers have gone."""
        unswept = self._unswept = self._unswept or list(self._held)
        now = self._tiers.wall()
        for _ in range(min(len(unswept), _SWEPT_AT_ONCE)):
            held = self._held.get(unswept.pop())
            if held and not (self.has_answer(held) and (held.expires_at > now or self._prolong(held, now))):
                self._drop(held)

    async def purge(self, selector: Selector) -> None:
        """From memory."""
        stems = list(self._held) if selector.key is None else [selector.key[:-1]]
        selector = selector._replace(key=None)
        for at, stem in enumerate(stems, 1):
            if (held := self._held.get(stem)) and selector.matches(b"", held.label):
                self._remove(held)
            if at % _PURGED_AT_ONCE == 0:
                await asyncio.sleep(0)

    async def restore(self) -> None:
        cursor = 0
        while self._store is not None:
            purges = self._tiers.purges
            try:
                rows, cursor = await self._store.questions_after(cursor)
            except OSError as error:
                logger.error("Earlier questions are not restored: %s.", error)
                return
            if not rows:
                return
            for at, row in enumerate(rows):
                if at % _RESTORED_AT_ONCE == 0:
                    await (asyncio.sleep(0) if self.neighbours is None else self.neighbours.catch_up())
                if row.stem not in self._held and not self._restore(row, purges):
                    self._store.drop_question(row.stem)

    def close(self) -> None:
        self._is_open = False
        self._held.clear()
        if self.neighbours is not None:
            self.neighbours.close()

    def _restore(self, row: QuestionRow, purges: int) -> bool:
        label = Label(row.tenant, row.model, row.chain)
        if row.expires_at <= self._tiers.wall() or (question := self.rules.read(row.text)) is None:
            return False
        if not any(self._tiers.was_purged(row.stem + shape, label, purges) for shape in SHAPES):
            held = Held(row.stem, row.context, question, label, row.expires_at, row.tokens, row.seconds)
            self._place(held, embedding_in(row))
        return True

    def _place(self, held: Held, embedding: Embedding | None) -> None:
        if (earlier := self._held.get(held.stem)) is not None:
            self._remove(earlier)
        elif len(self._held) >= self._most:
            self._drop(next(iter(self._held.values())))
        self.questions.add(held)
        if embedding is not None:
            self._index(held, embedding)

    def _index(self, held: Held, embedding: Embedding) -> None:
        partition = partition_of(held.context, held.question, embedding.space)
        if self.neighbours is not None and self.neighbours.add(partition, held.stem, embedding.vector):
            held.partition = partition

    def _write(self, held: Held, embedding: Embedding | None) -> None:
        if self._store is not None:
            self._store.put_question(row_of(held, embedding))

    def _prolong(self, held: Held, now: float) -> bool:
        """A refresh stores an answer anew, and does not tell the shelf."""
        entries = filter(None, (self._tiers.memory.describe(held.stem + shape) for shape in SHAPES))
        held.expires_at = max((entry.expires_at or 0.0 for entry in entries), default=0.0)
        if held.expires_at > now and self._store is not None:
            self._store.prolong_question(held.stem, held.expires_at)
        return held.expires_at > now

    def _drop(self, held: Held) -> None:
        self._remove(held)
        if self._store is not None:
            self._store.drop_question(held.stem)

    def _remove(self, held: Held) -> None:
        self.questions.remove(held)
        if held.partition is not None and self.neighbours is not None:
            self.neighbours.remove(held.partition, held.stem)
