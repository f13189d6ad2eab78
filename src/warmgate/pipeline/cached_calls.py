"""A call that the cache may answer: from memory, from disk, with a stale answer, or by way of a flight."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from warmgate.cache.controls import NO_CONTROLS
from warmgate.cache.entries import ENTRY_HEADER
from warmgate.cache.shapes import twins_of
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.pipeline.accounts.repeats import Repeat
from warmgate.pipeline.call import KeyedCall, Ticket
from warmgate.pipeline.flight import Rescue
from warmgate.pipeline.forwarder import Forwarder, Keep
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.long_requests import SHORT_BYTES, is_laborious, work_ahead
from warmgate.pipeline.responder import HIT, MISS, REPLAYED, Responder, bypassed, not_cached
from warmgate.pipeline.similar.calls import SimilarCalls
from warmgate.pipeline.stored_answers import StoredAnswers

_FRESH_HIT = b"%b" + HIT + REPLAYED
_NEGATIVE = b"cache-status: warmgate; hit; detail=negative\r\n"
_REVALIDATING = b"cache-status: warmgate; hit; ttl=%d; detail=stale-while-revalidate\r\n"
_RESCUED = b"cache-status: warmgate; fwd=stale; fwd-status=%d; ttl=%d; detail=stale-if-error\r\n"
_unpack_header, _HEADER_BYTES = ENTRY_HEADER.unpack_from, ENTRY_HEADER.size

# Takes over a call that has no answer of its own in the cache. False if it declines.
Assembler = Callable[[Exchange, KeyedCall], bool]


class CachedCalls:
    def __init__(
        self,
        tiers: Tiers,
        forwarder: Forwarder,
        keeper: Keeper,
        assemble: Assembler,
        answers: StoredAnswers,
        similar: SimilarCalls,
        responder: Responder,
        clock: Clock,
    ) -> None:
        self._tiers = tiers
        self._get = tiers.get
        self._forwarder = forwarder
        self._note_repeat = forwarder.books.note_repeat
        self._keep = keeper.keep
        self._assemble = assemble
        self._answers, self._read, self._send = answers, answers.read, answers.send
        self._similar = similar
        self._responder = responder
        self._new_id = responder.new_id
        self._monotonic, self._wall = clock

    def replay(self, exchange: Exchange, ticket: Ticket, repeat: Repeat, arrived: float) -> bool:
        """The common case of `serve`, written out: a fresh answer in memory, and no controls."""
        packed = self._get(repeat.key)
        if packed is None:
            return False
        stored_at, fresh_until, _, status, body_start = _unpack_header(packed)
        now = self._wall()
        if not (stored_at <= now < fresh_until and status == 200):
            return False
        took, request = self._monotonic() - arrived, self._new_id()
        headers = _FRESH_HIT % (packed[_HEADER_BYTES:body_start], now - stored_at, took * 1000, request)
        exchange.respond(200, headers, packed[body_start:])
        self._note_repeat(exchange, ticket, repeat, arrived, took, request)
        return True

    def serve(self, exchange: Exchange, keyed: KeyedCall) -> bool:
        """True if it was a hit that `replay` may repeat. Raises ApiError."""
        key, disk = keyed.key, self._tiers.disk
        if keyed.controls.no_cache:
            return self._serve_with(exchange, keyed, None)
        packed = self._get(key)
        if packed is None and key in self._tiers.unsettled:
            self._tiers.settle()
            packed = self._get(key)
        if packed is not None:
            return self._serve_with(exchange, keyed, packed)
        twins = self._twins_held(keyed)
        if twins or (disk is not None and disk.might_hold(key) and key not in self._forwarder.flights):
            self._responder.defer(exchange, self._load_and_serve(exchange, keyed, twins))
            return False
        return self._serve_with(exchange, keyed, None)

    def _twins_held(self, keyed: KeyedCall) -> list[bytes]:
        if not keyed.call.ticket.dialect.is_conversation:
            return []
        return [twin for twin in twins_of(keyed.key) if self._tiers.might_hold(twin)]

    async def _load_and_serve(self, exchange: Exchange, keyed: KeyedCall, twins: list[bytes]) -> None:
        packed, *others = await self._tiers.load([keyed.key, *twins])
        other = None if packed is not None else await self._answers.reshaped(keyed, others)
        if other is not None:
            self._send(exchange, keyed, other, HIT)
        elif not exchange.done:
            self._serve_with(exchange, keyed, packed or self._get(keyed.key))

    def _serve_with(self, exchange: Exchange, keyed: KeyedCall, packed: bytes | None) -> bool:
        controls, settings, rescue = keyed.controls, keyed.route.cache, None
        if packed is not None and (found := self._read(keyed, packed)):
            entry, left = found
            if left > 0:
                self._send(exchange, keyed, entry, HIT if entry.status == 200 else _NEGATIVE)
                return controls is NO_CONTROLS and entry.model_ttl <= settings.ttl
            if -left < settings.stale_while_revalidate:
                self._send(exchange, keyed, entry, _REVALIDATING % (left // 1))
                if not controls.only_if_cached and self._forwarder.may_refresh(keyed.key):
                    self._forwarder.when_due(keyed, partial(self._refresh, keyed))
                return False
            if -left < settings.stale_if_error:
                rescue = partial(self._rescue, keyed)
        if rescue is None and self._assemble(exchange, keyed):
            return False
        if settings.match == "exact":
            self._miss(exchange, keyed, rescue, self._keep)
        else:
            # A flight under this key means that the same search has just failed.
            may_hit = not controls.no_cache and keyed.key not in self._forwarder.flights
            self._similar.serve(
                exchange, keyed, may_hit, partial(self._after_search, exchange, keyed, rescue)
            )
        return False

    def _refresh(self, keyed: KeyedCall) -> None:
        if self._forwarder.may_refresh(keyed.key):
            with suppress(ApiError):  # it is left to a key that can afford it
                self._forwarder.refresh(keyed, self._keep)

    def _after_search(self, exchange: Exchange, keyed: KeyedCall, rescue: Rescue | None, keep: Keep) -> None:
        """The same call may have been answered meanwhile."""
        if not keyed.controls.no_cache and (entry := self._answers.own(keyed)) is not None:
            self._send(exchange, keyed, entry, HIT)
        else:
            self._miss(exchange, keyed, rescue, keep)

    def _miss(self, exchange: Exchange, keyed: KeyedCall, rescue: Rescue | None, keep: Keep) -> None:
        if keyed.controls.only_if_cached:
            raise not_cached()
        status = bypassed("no-cache") if keyed.controls.no_cache else MISS
        if keyed.request_bytes > SHORT_BYTES and is_laborious(keyed.call):
            go_on = partial(self._forwarder.share, exchange, keyed, status, keep, rescue)
            self._responder.defer(exchange, work_ahead(exchange, keyed.call, go_on))
        else:
            self._forwarder.share(exchange, keyed, status, keep, rescue)

    def _rescue(self, keyed: KeyedCall, exchange: Exchange, status: int) -> bool:
        """The entry is read again, since it may have been purged while the upstream was tried."""
        packed = self._get(keyed.key)
        if packed is None or (found := self._read(keyed, packed)) is None or found[0].status != 200:
            return False
        self._send(exchange, keyed, found[0], _RESCUED % (status, found[1] // 1))
        return True
