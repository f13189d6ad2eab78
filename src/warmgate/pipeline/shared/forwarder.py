"""Sends a call upstream only if no other node has its answer, or is about to."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from warmgate.cache.shared.tiers import SharedTiers
from warmgate.core.exchange import Exchange
from warmgate.core.labels import Selector
from warmgate.core.tasks import Tasks
from warmgate.pipeline.call import Call, KeyedCall
from warmgate.pipeline.flight import Flight, Rescue
from warmgate.pipeline.forwarder import MAX_REFRESHES, Forwarder, Keep
from warmgate.pipeline.relay_context import Answer, OnFinish, RelayContext
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.shared.inquiry import Inquiry, InquiryContext, Waiter
from warmgate.pipeline.shared.leases import Lease, Leases
from warmgate.pipeline.stored_answers import StoredAnswers
from warmgate.stores.valkey.answer_scripts import BUSY, FOUND, LEASED
from warmgate.stores.valkey.answers import NO_TOKEN
from warmgate.stores.valkey.errors import ValkeyError

# Two readings of one entry's expiry differ by the time on the wire.
_SAME_EXPIRY_SECONDS = 0.1


class SharedForwarder(Forwarder):
    def __init__(
        self,
        context: RelayContext,
        responder: Responder,
        max_entry: int,
        tiers: SharedTiers,
        answers: StoredAnswers,
        tasks: Tasks,
    ) -> None:
        super().__init__(context, responder, max_entry)
        self.leases = Leases(tiers.answers)
        self._tiers = tiers
        self._tasks = tasks
        self._inquiries = InquiryContext(
            tiers, answers, self.leases, context, responder, tasks, super().share, {}
        )
        self._renewals: set[bytes] = set()

    def share(
        self,
        exchange: Exchange,
        keyed: KeyedCall,
        status: bytes,
        keep: Keep | None,
        rescue: Rescue | None = None,
    ) -> None:
        key, guard, no_cache = keyed.key, self._tiers.guard, keyed.controls.no_cache
        if (lease := self.leases.by_key.get(key)) is not None and not guard.trusts(lease.asked_at):
            self.void_key(key)
        # A canary's answers stay in its node's memory.
        if (key in self.flights and not no_cache) or keyed.route.trial is not None or not guard.is_current():
            super().share(exchange, keyed, status, keep, rescue)
            return
        waiter, inquiries = Waiter(exchange, keyed, status, keep, rescue), self._inquiries
        if no_cache:
            Inquiry(inquiries, waiter).ask()
        elif (inquiry := inquiries.open.get(key)) is not None:
            inquiry.join(waiter)
        else:
            inquiry = inquiries.open[key] = Inquiry(inquiries, waiter)
            inquiry.ask()

    def when_due(self, keyed: KeyedCall, refresh: Callable[[], None]) -> None:
        key = keyed.key
        if keyed.route.trial is not None or not self._tiers.guard.is_current():
            refresh()
        elif key not in self._renewals and len(self._renewals) < MAX_REFRESHES:
            self._renewals.add(key)
            renewing = self._tasks.spawn(self._renew(key, refresh))
            renewing.add_done_callback(lambda _: self._renewals.discard(key))

    def void(self, selector: Selector) -> None:
        super().void(selector)
        for lease in [each for key, each in self.leases.by_key.items() if key not in self.flights]:
            self.leases.give_up(lease)

    def void_key(self, key: bytes) -> None:
        self.flights.pop(key, None)
        if (lease := self.leases.by_key.get(key)) is not None:
            self.leases.give_up(lease)

    def stop(self) -> None:
        self._context.sweeper.turn.end()  # its steps may open inquiries, and store under leases
        self.leases.close()
        self._context.under_way.update(self._inquiries.open.values())
        super().stop()

    async def _renew(self, key: bytes, refresh: Callable[[], None]) -> None:
        """Unless another node has done so, or is at it."""
        tiers, lease, useless = self._tiers, Lease(key), NO_TOKEN
        with suppress(ValkeyError):
            for _ in range(2):
                updates = tiers.updates.count
                outcome, token, *found = await tiers.answers.claim([key], [useless])
                if outcome == BUSY:
                    return
                if outcome != FOUND:
                    lease = Lease(key, token, outcome == LEASED)
                    break
                record, own, useless = (
                    tiers.read(key, found[1], found[2], updates),
                    tiers.memory.describe(key),
                    token,
                )
                if record and record.expires_at > ((own and own.expires_at) or 0) + _SAME_EXPIRY_SECONDS:
                    tiers.adopt(record)
                    return
        self.leases.offer(lease, refresh)

    def _send(self, call: Call, flight: Flight, on_finish: OnFinish | None) -> None:
        if on_finish is not None and call.key is not None:
            on_finish = partial(self._land, self.leases.begin(call.key, call.arrived), flight, on_finish)
        super()._send(call, flight, on_finish)

    def _land(
        self, lease: Lease, flight: Flight, on_finish: OnFinish, answer: Answer | None, tokens: int
    ) -> None:
        try:
            on_finish(answer, tokens)
        finally:
            # A call that ran to its end and left nothing to share would do the same for the next holder.
            self.leases.end(lease, frees_all=flight.has_callers or answer is not None)
