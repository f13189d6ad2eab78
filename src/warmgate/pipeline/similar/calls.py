"""A call with no answer of its own in the cache, for a model that matches similar questions.

- A similar hit stores nothing, so it is never an exact entry, or a step towards another match.
- A match that is held back, by shadow mode or for want of evidence, goes upstream. Its fresh answer then
  shows what the match would have saved, and lets the judge check it at no further cost upstream.
"""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from warmgate.cache.entries import Entry
from warmgate.cache.keys import cache_key
from warmgate.cache.shapes import shape_of
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock
from warmgate.core.exchange import Exchange
from warmgate.core.labels import Label
from warmgate.core.tasks import Tasks
from warmgate.dialects.last_question import last_question
from warmgate.pipeline.accounts.tab import lapping
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.embedder import Embedder
from warmgate.pipeline.forwarder import Keep
from warmgate.pipeline.keeper import Keeper, estimate_tokens
from warmgate.pipeline.relay_context import Answer
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.similar.evidence import Evidence, Match
from warmgate.pipeline.similar.reviews import Reviews
from warmgate.pipeline.similar.search import Search
from warmgate.pipeline.similar.shelf import Embedding, Shelf
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.similar.editing import asks_for_editing
from warmgate.similar.questions import Found, Held

_HIT = b"cache-status: warmgate; hit; detail=%b\r\nx-warmgate-similarity: %.3f\r\n"
_JUDGED = b"x-warmgate-judged: true\r\n"


class _Pending(NamedTuple):
    """A question on its way upstream."""

    search: Search
    held_back: asyncio.Future[Match | None]
    sent_at: float


class SimilarCalls:
    def __init__(
        self,
        tiers: Tiers,
        answers: StoredAnswers,
        keeper: Keeper,
        evidence: Evidence,
        reviews: Reviews,
        responder: Responder,
        tasks: Tasks,
        clock: Clock,
    ) -> None:
        self.shelf: Shelf | None = None
        self.embedder: Embedder | None = None
        self._tiers = tiers
        self._answers = answers
        self._keeper = keeper
        self._evidence = evidence
        self._reviews = reviews
        self._responder = responder
        self._tasks = tasks
        self._now = clock.monotonic

    def serve(
        self, exchange: Exchange, keyed: KeyedCall, may_hit: bool, miss: Callable[[Keep], None]
    ) -> None:
        """`miss` sends the call upstream. Raises ApiError."""
        if (search := self._search_for(keyed)) is None:
            miss(self._keeper.keep)
            return
        held_back: asyncio.Future[Match | None] = asyncio.get_running_loop().create_future()
        if not may_hit or keyed.controls.match == "exact":
            held_back.set_result(None)
        elif keyed.route.cache.similar.shadow:
            self._tasks.spawn(self._look_on(search, held_back))
        else:
            self._responder.defer(exchange, self._serve(exchange, search, held_back, miss))
            return
        miss(partial(self._keep, _Pending(search, held_back, self._now())))

    def _search_for(self, keyed: KeyedCall) -> Search | None:
        call, settings, shelf = keyed.call, keyed.route.cache, self.shelf
        if shelf is None or call.envelope is None or not call.ticket.dialect.is_conversation:
            return None
        ignored = settings.ignore_fields
        if "stream" in call.envelope.fields:
            _, ignored = shape_of(call.envelope, ignored)
        if (last := last_question(call.envelope, ignored, settings.similar.max_chars)) is None:
            self._evidence.skipped["not a short last user turn"] += 1
        elif asks_for_editing(last.brief) or (question := shelf.rules.read(last.text)) is None:
            self._evidence.skipped["code, or text to work on"] += 1
        else:
            context = cache_key(
                call.ticket.scope, keyed.route.fingerprint, keyed.controls.namespace, last.rest
            )
            embedder = self.embedder if settings.match == "semantic" else None
            if embedder is not None and not embedder.fits(question.plain):
                self._evidence.skipped["too long for the embedder"] += 1
                embedder = None
            return Search(keyed, question, context, shelf, self._evidence.verdicts, embedder)
        return None

    async def _serve(
        self,
        exchange: Exchange,
        search: Search,
        held_back: asyncio.Future[Match | None],
        miss: Callable[[Keep], None],
    ) -> None:
        with lapping(search.keyed.call.tab, "similar"):
            match = await self._find(search)
        if exchange.done:
            return
        if match is None or not self._evidence.allows(match):
            held_back.set_result(match)
            miss(partial(self._keep, _Pending(search, held_back, self._now())))
            return
        request = self._answers.send(exchange, search.keyed, match.entry, _status_of(match.found))
        search.shelf.touch(match.found.held)
        self._evidence.note_served(match, request)
        self._reviews.after_hit(match)

    async def _look_on(self, search: Search, held_back: asyncio.Future[Match | None]) -> None:
        try:
            held_back.set_result(await self._find(search))
        finally:
            held_back.cancel()

    async def _find(self, search: Search) -> Match | None:
        self._evidence.lookups += 1
        async with aclosing(search.matches()) as matches:
            async for found in matches:
                entry: Entry | None = await self._answers.of_another(search.keyed, found.held.stem)
                if entry is not None:
                    return Match(search, found, entry, self._tiers.purges)
        if search.objection is not None:
            self._evidence.objections[search.objection] += 1
        self._reviews.after_miss(search)
        return None

    def _keep(self, pending: _Pending, keyed: KeyedCall, label: Label, answer: Answer) -> None:
        if (expires_at := self._keeper.keep(keyed, label, answer)) is None:
            return
        search, tokens = pending.search, answer.tokens or estimate_tokens(keyed, answer.body)
        seconds = self._now() - pending.sent_at
        held = Held(keyed.key[:-1], search.context, search.question, label, expires_at, tokens, seconds)
        search.shelf.put(held, search.embedding)
        if search.embedder is not None and search.embedding is None:
            self._tasks.spawn(self._embed(search, search.embedder, held))
        pending.held_back.add_done_callback(partial(self._weigh, held, answer.body))

    async def _embed(self, search: Search, embedder: Embedder, held: Held) -> None:
        shelf, tenant = search.shelf, search.tenant
        del search  # it holds the whole request
        if (vector := (await embedder.vectors(tenant, [held.question.plain]))[0]) is not None:
            shelf.add_vector(held, Embedding(embedder.space, vector))

    def _weigh(self, own: Held, fresh: bytes, held_back: asyncio.Future[Match | None]) -> None:
        if not held_back.cancelled() and (match := held_back.result()) is not None:
            self._evidence.note_held_back(match, own)
            self._reviews.after_holding_back(match, fresh)
            # Had it been served, it would have led to no further match.
            if match.search.keyed.route.cache.similar.shadow:
                match.search.shelf.withdraw(own)


def _status_of(found: Found) -> bytes:
    if found.tier == "judged":
        return _HIT % (b"semantic", found.score) + _JUDGED
    return _HIT % (found.tier.encode(), found.score)
