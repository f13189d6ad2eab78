"""One call's search through the tiers, from the strictest on."""

import asyncio
from collections.abc import AsyncGenerator

from warmgate.core.config.similar import MATCHES
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.embedder import Embedder
from warmgate.pipeline.similar.shelf import Embedding, Shelf
from warmgate.similar.neighbours import partition_of
from warmgate.similar.questions import Found
from warmgate.similar.text import DEFAULT_THRESHOLD, Question
from warmgate.similar.verdicts import Pair, Ruling, Verdicts, pair_of

_NEIGHBOURS = 8
# How far under the threshold a pair is still worth a judge's look.
NEAR_MISS_MARGIN = 0.15


def threshold_of(configured: float | None) -> float:
    return DEFAULT_THRESHOLD if configured is None else configured


class Search:
    def __init__(
        self,
        keyed: KeyedCall,
        question: Question,
        context: bytes,
        shelf: Shelf,
        verdicts: Verdicts,
        embedder: Embedder | None,
    ) -> None:
        """With no `embedder`, the question has no part in the semantic tier."""
        self.keyed = keyed
        self.question = question
        self.context = context
        self.shelf = shelf
        self.embedder = embedder
        self.tenant = keyed.call.ticket.tenant
        self.embedding: Embedding | None = None
        self.near_miss: Found | None = None  # the closest that no judge has seen
        self.objection: str | None = None  # the guard that stopped the closest neighbour
        self._verdicts = verdicts

    def pair_with(self, found: Found) -> Pair:
        return pair_of(self.tenant, found.held.question, self.question)

    async def matches(self) -> AsyncGenerator[Found]:
        """Best first. Each tier runs only if those before it gave nothing of use."""
        questions = self.shelf.questions
        reach = min(MATCHES.index(self.keyed.route.cache.match), MATCHES.index(self.keyed.controls.match))
        for look in (questions.alike, questions.mistyped)[:reach]:
            for found in list(look(self.context, self.question)):
                if self._may_serve(found) and self._ruling_on(found) is not Ruling.REFUSED:
                    yield found
        if MATCHES[reach] == "semantic":
            for neighbour in await self._neighbours():
                if self._may_serve(neighbour) and (passed := self._past_the_guards(neighbour)) is not None:
                    yield passed

    def _may_serve(self, found: Found) -> bool:
        is_own = found.held.stem == self.keyed.key[:-1]
        return (
            not is_own and found.score >= self.keyed.controls.threshold and self.shelf.has_answer(found.held)
        )

    def _ruling_on(self, found: Found) -> Ruling | None:
        return self._verdicts.ruling_on(self.pair_with(found))

    def _past_the_guards(self, found: Found) -> Found | None:
        threshold = threshold_of(self.keyed.route.cache.similar.threshold)
        if found.score < threshold - NEAR_MISS_MARGIN or (ruling := self._ruling_on(found)) is Ruling.REFUSED:
            return None
        objection = self.shelf.rules.objection(found.held.question, self.question, found.score)
        if objection is None and found.score >= threshold:
            return found
        self.objection = self.objection or (objection.guard if objection else "threshold")
        if objection is not None and objection.is_firm:
            return None
        if ruling is Ruling.APPROVED:
            return found._replace(tier="judged")
        self.near_miss = self.near_miss or found
        return None

    async def _neighbours(self) -> list[Found]:
        embedder, neighbours = self.embedder, self.shelf.neighbours
        if embedder is None or neighbours is None:
            return []
        # Most turns of a conversation have no neighbour at all, and need not wait for a vector.
        if (partition := partition_of(self.context, self.question, embedder.space)) not in neighbours:
            return []
        deadline = asyncio.get_running_loop().time() + embedder.config.deadline
        if (vector := await embedder.vector_in_time(self.tenant, self.question.plain)) is None:
            return []
        self.embedding = Embedding(embedder.space, vector)
        try:
            async with asyncio.timeout_at(deadline):
                nearest = await neighbours.nearest(partition, vector, _NEIGHBOURS)
        except TimeoutError:
            embedder.late += 1
            return []
        held = self.shelf.questions.by_stem
        return [Found(held[stem], "semantic", min(cosine, 1.0)) for stem, cosine in nearest if stem in held]
