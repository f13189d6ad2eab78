"""Sends calls upstream, lets identical ones share a flight, and stores the answers that end well."""

from warmgate.cache.entries import pack_entry
from warmgate.cache.keys import Shortcuts
from warmgate.cache.store import Store
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.labels import Label, Selector
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.relay import Answer, Relay, RelayContext
from warmgate.pipeline.responder import COLLAPSED, REQUEST_ID, Responder


def key_header(key: bytes) -> bytes:
    return b"x-warmgate-cache-key: %b\r\n" % key.hex().encode()


class Forwarder:
    def __init__(
        self, context: RelayContext, store: Store, shortcuts: Shortcuts, responder: Responder, max_entry: int
    ) -> None:
        self._context = context
        self._clock = context.sweeper.clock
        self._store = store
        self._shortcuts = shortcuts
        self._new_id = responder.new_id
        self._max_entry = max_entry
        # Only the flight listed under a key may store its answer, so dropping it from here voids it.
        self._flights: dict[bytes, tuple[Flight, Label]] = {}

    def forward(self, exchange: Exchange, call: Call, status: bytes) -> None:
        """Send a call whose answer is neither shared nor stored."""
        flight = Flight(self._clock.monotonic, self._max_entry, False)
        flight.join(exchange, status + REQUEST_ID % self._new_id(), call.arrived)
        Relay(self._context, call, flight, None)

    def join(self, exchange: Exchange, key: bytes, arrived: float) -> bool:
        """Share an identical call that is under way, if there is one."""
        listed = self._flights.get(key)
        if listed is None or not listed[0].joinable:
            return False
        listed[0].join(exchange, COLLAPSED + key_header(key) + REQUEST_ID % self._new_id(), arrived)
        return True

    def fill(
        self,
        exchange: Exchange,
        call: Call,
        status: bytes,
        key: bytes,
        ttl: float,
        label: Label,
    ) -> None:
        """Send a call that others may join, and store its answer."""
        flight = Flight(self._clock.monotonic, self._max_entry, True)
        listed = self._flights[key] = flight, label
        named = key_header(key)

        def on_finish(answer: Answer | None) -> None:
            if self._flights.get(key) is listed:
                del self._flights[key]
                if answer is not None and ttl > 0 and len(answer.body) <= self._max_entry:
                    entry = pack_entry(self._clock.wall(), answer.headers + named, answer.body)
                    self._store.set(key, entry, ttl, label=label)

        call.key = key
        flight.join(exchange, status + named + REQUEST_ID % self._new_id(), call.arrived)
        Relay(self._context, call, flight, on_finish)

    async def purge(self, selector: Selector) -> int:
        for key in [key for key, (_, label) in self._flights.items() if selector.matches(key, label)]:
            del self._flights[key]
        self._shortcuts.clear()  # they hold prompts
        return self._store.purge(selector)

    def stop(self) -> None:
        for relay in tuple(self._context.under_way):
            relay.stop(ApiError(503, "shutting_down", "The gateway is shutting down."))
