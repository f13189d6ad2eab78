"""Sends calls upstream, and lets identical ones share a flight."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from warmgate.cache.chains import BATCH_CHAIN, QUOTING_CHAIN, request_chain
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.labels import Label, Selector
from warmgate.dialects.embeddings import count_inputs
from warmgate.pipeline.accounts.bill import Bill
from warmgate.pipeline.call import Call, KeyedCall
from warmgate.pipeline.flight import Flight, Rescue
from warmgate.pipeline.pooled_relay import PooledRelay
from warmgate.pipeline.relay import Relay
from warmgate.pipeline.relay_context import Answer, OnFinish, RelayContext
from warmgate.pipeline.responder import COLLAPSED, REQUEST_ID, Responder
from warmgate.pipeline.shadows import send_copy
from warmgate.pipeline.structured.checked_relay import CheckedRelay

MAX_REFRESHES = 64

Keep = Callable[[KeyedCall, Label, Answer], object]
# Is told the tokens that a call reported, however it ended, and whether it ended well.
Account = Callable[[int, bool], None]


def label_of(keyed: KeyedCall) -> Label:
    ticket, envelope = keyed.call.ticket, keyed.call.envelope
    assert envelope is not None
    if keyed.call.quotes_documents:
        return Label(ticket.tenant, keyed.route.name, QUOTING_CHAIN)
    is_batch = ticket.dialect.api == "embeddings" and envelope.read("input", str) is None
    return Label(ticket.tenant, keyed.route.name, BATCH_CHAIN if is_batch else request_chain(envelope.fields))


class Forwarder:
    def __init__(self, context: RelayContext, responder: Responder, max_entry: int) -> None:
        self._context = context
        self.books = context.books
        self._now = context.sweeper.clock.monotonic
        self._then = context.sweeper.turn.then
        self._new_id = responder.new_id
        self._max_entry = max_entry
        self._refreshes: set[Flight] = set()
        # Only the flight listed under a key may store its answer, so dropping it from here voids it.
        self.flights: dict[bytes, tuple[Flight, Label]] = {}

    def forward(self, exchange: Exchange, call: Call, status: bytes) -> None:
        """Send a call whose answer is neither shared nor stored. Raises ApiError."""
        flight = self._charter(call, False)
        _board(flight, exchange, call, status + REQUEST_ID % self._new_id(), None)
        self._then(self._send, call, flight, None)

    def share(
        self,
        exchange: Exchange,
        keyed: KeyedCall,
        status: bytes,
        keep: Keep | None,
        rescue: Rescue | None = None,
    ) -> None:
        """Join an identical call that is under way, or send one that others may join. Raises ApiError."""
        marks = keyed.key_header + REQUEST_ID % self._new_id()
        listed = self.flights.get(keyed.key)
        if listed is not None and listed[0].joinable and not keyed.controls.no_cache:
            _board(listed[0], exchange, keyed.call, COLLAPSED + marks, rescue)
        else:
            flight = self._charter(keyed.call, True)
            _board(flight, exchange, keyed.call, status + marks, rescue)
            self._launch(flight, keyed, keep)

    def may_refresh(self, key: bytes) -> bool:
        return key not in self.flights and len(self._refreshes) < MAX_REFRESHES

    def when_due(self, keyed: KeyedCall, refresh: Callable[[], None]) -> None:
        """At once. In a cluster it is later, and not at all if another node sees to it."""
        refresh()

    def refresh(
        self, keyed: KeyedCall, keep: Keep, account: Account | None = None, errand: str = "refresh"
    ) -> None:
        """Send a call for the cache's own sake. Callers may join it, and leave it without ending it.

        Without an `account` of its own, the key that set it off pays, or a short TTL would buy free calls.
        Raises ApiError if that key cannot afford it.
        """
        tab = self.books.open_errand(keyed.call, errand, keyed.route.name, keyed.route.entry)
        if account is None:
            ticket = keyed.call.ticket
            tab.ticket = replace(tab.ticket, allowance=ticket.allowance, key_id=ticket.key_id)
        keyed = replace(keyed, call=replace(keyed.call, tab=tab))
        flight = self._charter(keyed.call, True)
        tab.release()
        flight.needs_callers = False
        self._refreshes.add(flight)
        self._launch(flight, keyed, keep, account)

    def void(self, selector: Selector) -> None:
        """Let the matching flights land, but store nothing and take on no more callers."""
        for key in [key for key, (_, label) in self.flights.items() if selector.matches(key, label)]:
            del self.flights[key]

    def stop(self) -> None:
        self._context.sweeper.turn.end()  # or a request that has been read would set out afterwards
        for relay in tuple(self._context.under_way):
            relay.stop(ApiError(503, "shutting_down", "The gateway is shutting down."))

    def _charter(self, call: Call, joinable: bool) -> Flight:
        """A flight at this call's expense. Raises ApiError if its key cannot afford one."""
        flight = Flight(self._now, self._max_entry, joinable)
        flight.bill = self.books.open_bill(call)
        return flight

    def _launch(
        self, flight: Flight, keyed: KeyedCall, keep: Keep | None, account: Account | None = None
    ) -> None:
        call, key, label = keyed.call, keyed.key, label_of(keyed)
        listed = self.flights[key] = flight, label

        def on_finish(answer: Answer | None, tokens: int) -> None:
            if not flight.needs_callers:
                self._refreshes.discard(flight)
            if account is not None:
                account(tokens, answer is not None and answer.status == 200)
            if self.flights.get(key) is listed:
                del self.flights[key]
                if answer is not None and keep is not None:
                    keep(keyed, label, answer)

        call.key = key
        if call.ticket.dialect.api == "embeddings" and call.envelope is not None:
            keyed.vectors = count_inputs(call.envelope)
        self._then(self._send, call, flight, on_finish)

    def _send(self, call: Call, flight: Flight, on_finish: OnFinish | None) -> None:
        if (bill := call.bill) is not None:
            on_finish = partial(_settle, bill, on_finish)
        try:
            if call.checking is None:
                self._relay(call, flight, on_finish)
            else:
                CheckedRelay(self._context, call, flight, on_finish, self._relay).start()
        except BaseException:
            # Or a fault of ours would hold a budget and a lease for good. A second call does no harm.
            if on_finish is not None:
                on_finish(None, 0)
            flight.abort()
            raise

    def _relay(self, call: Call, flight: Flight, on_finish: OnFinish | None) -> None:
        plan = call.plan
        relay = (PooledRelay if plan.only is None else Relay)(self._context, call, flight, on_finish)
        try:
            relay.start()
        except BaseException:
            relay.abandon()  # or it would count as under way for good
            raise
        # The envelope is gone if the call had only one target, or was refused at once.
        if plan.shadow is not None and flight.needs_callers and call.envelope is not None:
            send_copy(self._context, call, *plan.shadow)


def _board(flight: Flight, exchange: Exchange, call: Call, headers: bytes, rescue: Rescue | None) -> None:
    if (tab := call.tab) is not None and flight.bill is not None:
        tab.lap("cache")
        tab.headers, tab.bill = headers, flight.bill  # for a caller who leaves before the reply
    flight.join(exchange, headers, call.arrived, rescue)


def _settle(bill: Bill, on_finish: OnFinish | None, answer: Answer | None, tokens: int) -> None:
    bill.settle()
    if on_finish is not None:
        on_finish(answer, tokens)
