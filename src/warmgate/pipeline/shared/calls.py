"""A call that the cache may answer, in a cluster.

Most misses go straight on, since asking for the lease also finds an answer. A call looks in Valkey first
if it has more to do with what is there than to send it, or other things to try before an upstream.
"""

from warmgate.cache.shapes import twins_of
from warmgate.cache.shared.tiers import SharedTiers
from warmgate.core.exchange import Exchange
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.responder import HIT


class SharedCalls(CachedCalls):
    _tiers: SharedTiers

    def serve(self, exchange: Exchange, keyed: KeyedCall) -> bool:
        key, tiers, controls = keyed.key, self._tiers, keyed.controls
        if controls.no_cache:
            return self._serve_with(exchange, keyed, None)
        if key in tiers.unsettled:
            tiers.settle()
        packed = self._get(key)
        if packed is not None and (not controls.only_if_cached or self._answers.fresh(keyed, packed)):
            return self._serve_with(exchange, keyed, packed)
        twins = twins_of(key) if keyed.call.ticket.dialect.is_conversation else ()
        for twin in twins:
            if twin in tiers.memory or twin in tiers.unsettled:
                break
        else:
            if not self._looks_first(keyed):
                return self._serve_with(exchange, keyed, None)
        self._responder.defer(exchange, self._look_and_serve(exchange, keyed, twins))
        return False

    def _looks_first(self, keyed: KeyedCall) -> bool:
        route = keyed.route
        has_more_to_try = route.grace > 0 or route.cache.match != "exact"
        return keyed.controls.only_if_cached or (
            (has_more_to_try or keyed.call.ticket.dialect.api == "embeddings")
            and keyed.key not in self._forwarder.flights
        )

    async def _look_and_serve(self, exchange: Exchange, keyed: KeyedCall, twins: tuple[bytes, ...]) -> None:
        self._tiers.settle()
        other = await self._answers.reshaped(keyed, list(map(self._get, twins)))
        if other is None and self._looks_first(keyed):
            await self._tiers.fetch([keyed.key, *twins])
            if not self._answers.own(keyed):
                other = await self._answers.reshaped(keyed, list(map(self._get, twins)))
        if other is not None:
            self._send(exchange, keyed, other, HIT)
        elif not exchange.done:
            self._tiers.settle()
            self._serve_with(exchange, keyed, self._get(keyed.key))
