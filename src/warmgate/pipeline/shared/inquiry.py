"""One node's callers for one key, from a miss in memory until they have an answer or a flight.

One round trip finds an answer, or takes the lease, or learns that another node has it. Then it looks again,
until that node has stored its answer or has lost the lease. Whatever goes wrong, the callers go upstream.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from warmgate.cache.controls import NO_CONTROLS
from warmgate.cache.shapes import twins_of
from warmgate.cache.shared.tiers import SharedTiers
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.tasks import Tasks
from warmgate.pipeline.accounts.tab import Tab
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.flight import Rescue
from warmgate.pipeline.forwarder import Keep
from warmgate.pipeline.relay_context import RelayContext
from warmgate.pipeline.responder import COLLAPSED, HIT, Responder
from warmgate.pipeline.shared.leases import Lease, Leases
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.stores.disk_cache import Record
from warmgate.stores.valkey.answer_scripts import BUSY, FOUND, LEASED
from warmgate.stores.valkey.answers import NO_TOKEN
from warmgate.stores.valkey.connection import Reply

LONGEST_WAIT_SECONDS = 600.0
# Between looks, which come after a twentieth of the time waited so far.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1
_MOST_PASSED_OVER = 6


class Waiter(NamedTuple):
    exchange: Exchange
    keyed: KeyedCall
    status: bytes
    keep: Keep | None
    rescue: Rescue | None


class InquiryContext(Struct):
    tiers: SharedTiers
    answers: StoredAnswers
    leases: Leases
    relays: RelayContext
    responder: Responder
    tasks: Tasks
    fly: Callable[[Exchange, KeyedCall, bytes, Keep | None, Rescue | None], None]
    open: "dict[bytes, Inquiry]"


class Inquiry:
    __slots__ = (
        "_context",
        "_keys",
        "_passed_over",
        "_seizes",
        "_updates",
        "_useless",
        "_waited",
        "_waits_from",
        "waiters",
    )

    def __init__(self, context: InquiryContext, first: Waiter) -> None:
        self.waiters = [first]
        self._context = context
        keyed = first.keyed
        has_twins = keyed.call.ticket.dialect.is_conversation
        self._keys = (keyed.key, *twins_of(keyed.key)) if has_twins else (keyed.key,)
        self._useless: list[int] = []
        self._seizes = keyed.controls.no_cache
        self._passed_over = self._updates = 0
        self._waits_from: float | None = None
        self._waited = 0.0  # the sum of its pauses

    def ask(self) -> None:
        tiers = self._context.tiers
        self._updates = tiers.updates.count
        tiers.answers.claim(self._keys, self._useless, self._seizes).add_done_callback(self._on_reply)

    def join(self, waiter: Waiter) -> None:
        self.waiters.append(waiter)
        self._note_waiting([waiter])

    def stop(self, error: ApiError) -> None:
        for waiter in self._close():
            self._context.responder.refuse(waiter.exchange, error)
        self._forget()

    def _on_reply(self, reply: Reply) -> None:
        try:
            if reply.exception() is not None:
                self._go_upstream()
            elif (claim := reply.result())[0] == FOUND:
                self._on_found(claim)
            elif claim[0] != BUSY or not self._wait():
                self._go_upstream(claim[1], claim[0] == LEASED)
        except BaseException:
            self._abort()
            raise

    def _on_found(self, claim: list[Any]) -> None:
        _, token, at, value, milliseconds = claim
        self._useless = self._useless or [NO_TOKEN] * len(self._keys)
        self._useless[at] = token
        self._passed_over += 1
        record = self._context.tiers.read(self._keys[at], value, milliseconds, self._updates)
        if record is None or not self.waiters:
            self._ask_again()
        elif at == 0:
            self._serve(record)
        else:
            self._context.tiers.adopt(record)
            self._context.tasks.spawn(self._serve_reshaped(record))

    def _serve(self, record: Record) -> None:
        answers, waiters, unserved = self._context.answers, self.waiters, []
        status = HIT if self._waits_from is None else COLLAPSED
        for waiter in waiters:
            keyed = waiter.keyed
            if self._waits_from is not None:  # a call that they waited for is new enough for any `max-age`
                keyed = replace(keyed, controls=NO_CONTROLS)
            if (entry := answers.fresh(keyed, record.value)) is None:
                unserved.append(waiter)
            elif not waiter.exchange.done:
                answers.send(waiter.exchange, keyed, entry, status)
        if len(unserved) < len(waiters):
            self._context.tiers.adopt(record)
        self.waiters = unserved
        self._ask_again()

    async def _serve_reshaped(self, twin: Record) -> None:
        answers = self._context.answers
        try:
            entry = await answers.reshaped(self.waiters[0].keyed, [twin.value]) if self.waiters else None
            for exchange, keyed, *_ in self.waiters:
                if entry is not None and not exchange.done and answers.fresh(keyed, twin.value):
                    answers.send(exchange, keyed, entry, HIT)
            self._ask_again()
        except BaseException:
            self._abort()
            raise

    def _wait(self) -> bool:
        """False once it has waited long enough. A stream must not be silent for long."""
        relays = self._context.relays
        now = relays.sweeper.clock.monotonic()
        if not self.waiters:
            return False
        if self._waits_from is None:
            self._waits_from = now
            relays.under_way.add(self)  # so a shutdown finds it, and a reload leaves its upstreams open
        is_stream = self.waiters[0].keyed.call.stream
        if now - self._waits_from >= (relays.keep_alive_every if is_stream else LONGEST_WAIT_SECONDS):
            return False
        pause = min(max(self._waited / 20, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        self._waited += pause
        self._note_waiting(self.waiters)
        asyncio.get_running_loop().call_later(pause, self._ask_again)
        return True

    def _note_waiting(self, waiters: list[Waiter]) -> None:
        if self._waits_from is not None:
            for waiter in waiters:
                if isinstance(tab := waiter.exchange.tab, Tab) and not waiter.exchange.done:
                    tab.note_waiting_on_peer()

    def _ask_again(self) -> None:
        self.waiters = [waiter for waiter in self.waiters if not waiter.exchange.done]
        self._note_waiting(self.waiters)
        if not self.waiters:
            self._close()
            self._forget()
        elif self._passed_over < _MOST_PASSED_OVER and self._context.tiers.guard.is_current():
            self.ask()
        else:
            self._go_upstream()

    def _go_upstream(self, token: int = 0, is_held: bool = False) -> None:
        lease = Lease(self._keys[0], token, is_held, 0.0, None if self._waits_from is None else self._forget)
        self._context.leases.offer(lease, partial(self._fly, self._close()))

    def _fly(self, waiters: list[Waiter]) -> None:
        try:
            for waiter in waiters:
                try:
                    if not waiter.exchange.done:
                        self._context.fly(*waiter)
                except ApiError as error:
                    self._context.responder.refuse(waiter.exchange, error)
        except BaseException:
            for waiter in waiters:
                waiter.exchange.abort()
            raise

    def _close(self) -> list[Waiter]:
        if self._context.open.get(self._keys[0]) is self:
            del self._context.open[self._keys[0]]
        waiters, self.waiters = self.waiters, []
        return waiters

    def _abort(self) -> None:
        for waiter in self._close():
            waiter.exchange.abort()
        self._forget()

    def _forget(self) -> None:
        self._context.relays.under_way.discard(self)
