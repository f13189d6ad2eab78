"""Reads a stored answer for one caller, and sends it."""

from warmgate.cache.entries import Entry, unpack_entry
from warmgate.cache.shapes import twins_of
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock
from warmgate.core.exchange import Exchange
from warmgate.pipeline.accounts.savings import note_hit
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.reshaped import reshaped
from warmgate.pipeline.responder import REPLAYED, Responder


class StoredAnswers:
    def __init__(self, tiers: Tiers, responder: Responder, clock: Clock) -> None:
        self._tiers = tiers
        self._new_id = responder.new_id
        self._monotonic, self._wall = clock

    def read(self, keyed: KeyedCall, packed: bytes) -> tuple[Entry, float] | None:
        """The entry and the seconds for which it stays fresh, unless it is of no use to this caller."""
        entry, now, max_age = unpack_entry(packed), self._wall(), keyed.controls.max_age
        left = entry.seconds_left(now, keyed.route.cache.ttl)
        if max_age is not None and now - entry.stored_at >= max_age:
            return None
        return (entry, left) if left > 0 or (max_age is None and entry.status == 200) else None

    async def reshaped(self, keyed: KeyedCall, twins: list[bytes | None]) -> Entry | None:
        """The result is not stored, so it lasts exactly as long as the answer that it was made from."""
        api, shape = keyed.call.ticket.dialect.api, keyed.key[-1:]
        for packed in twins:
            if (fresh := self.fresh(keyed, packed)) and (entry := await reshaped(api, fresh, shape)):
                return entry
        return None

    def own(self, keyed: KeyedCall) -> Entry | None:
        """If memory holds a fresh one."""
        if keyed.key in self._tiers.unsettled:
            self._tiers.settle()
        return self.fresh(keyed, self._tiers.get(keyed.key)) if keyed.key in self._tiers.memory else None

    async def of_another(self, keyed: KeyedCall, stem: bytes) -> Entry | None:
        """The fresh answer to another question, in the shape that this call asks for."""
        key = stem + keyed.key[-1:]
        if (entry := self.fresh(keyed, self._tiers.get(key))) is not None:
            return entry
        packed, *twins = await self._tiers.load([key, *twins_of(key)])
        return self.fresh(keyed, packed) or await self.reshaped(keyed, twins)

    def send(self, exchange: Exchange, keyed: KeyedCall, entry: Entry, status: bytes) -> int:
        """Returns the request's id."""
        age, took = max(self._wall() - entry.stored_at, 0), (self._monotonic() - keyed.call.arrived) * 1000
        request = self._new_id()
        note_hit(keyed, entry)
        exchange.respond(entry.status, entry.headers + status + REPLAYED % (age, took, request), entry.body)
        return request

    def fresh(self, keyed: KeyedCall, packed: bytes | None) -> Entry | None:
        found = None if packed is None else self.read(keyed, packed)
        return found[0] if found and found[1] > 0 and found[0].status == 200 else None
