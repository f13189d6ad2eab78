"""Carries one call to its only target, and looks after its callers meanwhile.

Whichever way a relay ends, it reports one `Answer` or None, before any caller sees the end.
"""

from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Tracker
from warmgate.pipeline.attempt import UNBUFFERED, Attempt
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.held_flight import HeldFlight
from warmgate.pipeline.passages import send
from warmgate.pipeline.relay_context import Answer, OnFinish, RelayContext
from warmgate.pipeline.responder import EVENT_STREAM, JSON
from warmgate.pipeline.setbacks import Setback, is_outage
from warmgate.routing.pool import Member

# SDKs hang up on seeing a stream's closing event, a moment before the upstream's reply formally ends.
_LINGER_SECONDS = 2.0


class Relay:
    __slots__ = (
        "_attempt",
        "_is_blamed",
        "_linger_until",
        "_member",
        "_on_finish",
        "_quiet_since",
        "call",
        "context",
        "flight",
    )

    def __init__(self, context: RelayContext, call: Call, flight: Flight, on_finish: OnFinish | None) -> None:
        if call.leaves_objects and context.record_ids.is_shared:
            flight = held = HeldFlight(context, flight, on_finish)
            context, on_finish = held.watching_context(), held.finish
        self.context = context
        self.call = call
        self.flight = flight
        self._on_finish = on_finish
        self._attempt: Attempt | None = None  # the one that the callers are waiting for
        self._linger_until: float | None = None
        self._member: Member | None = None  # while it counts this call as under way
        self._is_blamed = False
        flight.source = self
        context.under_way.add(self)
        if call.stream:
            self._quiet_since = context.sweeper.clock.monotonic()
            context.sweeper.watched.add(self)

    def start(self) -> None:
        call = self.call
        assert call.plan.only is not None
        try:
            self._attempt = send(self, call.plan.only)
        except ApiError as error:
            self.fail(error)
        else:
            self._member = member = call.plan.member
            if member is not None:
                member.calls += 1
                member.unleased += 1
        call.envelope = call.request = None  # a stream may last minutes, and its request be megabytes

    # What an attempt reports

    def takes_over(self, attempt: Attempt, setback: Setback) -> bool:
        self._is_blamed |= setback in (Setback.UNREACHABLE, Setback.BROKEN)
        return False

    def commit(self, attempt: Attempt) -> None:
        pass

    def finish(self, answer: Answer | None, tokens: int) -> None:
        if (attempt := self._attempt) is not None and (bill := self.call.bill) is not None:
            attempt.ended, bill.target = self.context.books.now(), attempt.target
        if (member := self._member) is not None:
            member.unleased -= 1
            member.errors += self._is_blamed
        self._attempt = self._member = None
        self.context.under_way.discard(self)
        self.context.sweeper.watched.discard(self)
        if self._on_finish is not None:
            self._on_finish(answer, tokens)

    def fail(self, error: ApiError) -> None:
        flight, attempt, tracker = self.flight, self._attempt, self._tracker()
        if self.call.bill is not None:
            self.call.bill.has_failed = True
        self.finish(None, 0)
        if flight.head is None:
            if is_outage(error.status):
                flight.rescue(error.status)
            headers = JSON + error.headers + (attempt.marks if attempt else b"")
            flight.reply(error.status, headers, self.call.ticket.dialect.error_body(error))
        elif attempt is not None and attempt.is_passing_on and attempt.watch is None:
            flight.abort()
        else:
            flight.publish(tracker.error_event(error))
            flight.close()

    # What the flight, the clock and the gateway ask

    def pause(self) -> None:
        if self._attempt is not None:
            self._attempt.transfer.pause()

    def resume(self) -> None:
        if self._attempt is not None:
            self._attempt.transfer.resume()

    def abandon(self) -> None:
        attempt, sweeper = self._attempt, self.context.sweeper
        if attempt is not None and attempt.has_sent_its_ending() and self._linger_until is None:
            self._linger_until = sweeper.clock.monotonic() + _LINGER_SECONDS
            sweeper.watched.add(self)
            return
        if self.call.bill is not None:
            self.call.bill.note_abandoned()
        self.drop()

    def drop(self) -> None:
        self._cancel()
        self.finish(None, 0)
        self.flight.abort()

    def check_deadlines(self, now: float) -> None:
        attempt = self._attempt
        if self.flight.splice is not None:
            self.flight.splice.hand_over()
        if self._linger_until is not None:
            if attempt is not None and now > self._linger_until:
                attempt.transfer.cancel()
                attempt.on_failure(attempt.failure("left its stream open after the closing event"))
        elif attempt is not None and attempt.has_sent:
            attempt.has_sent, self._quiet_since = False, now
        elif self.call.stream and now - self._quiet_since >= self.context.keep_alive_every:
            self._quiet_since = now
            self._keep_alive(attempt)

    def stop(self, error: ApiError) -> None:
        self._cancel()
        self.fail(error)

    def _cancel(self) -> None:
        if self._attempt is not None:
            self._attempt.transfer.cancel()

    def _keep_alive(self, attempt: Attempt | None) -> None:
        flight = self.flight
        if attempt is not None:
            attempt.release_held_events()
        if flight.head is None:
            flight.open(200, EVENT_STREAM + (attempt.marks if attempt else b"") + UNBUFFERED)
        if attempt is None or attempt.watch is not None or not attempt.is_passing_on:
            flight.keep_alive(self._tracker().keep_alive())

    def _tracker(self) -> Tracker:
        """One that has read what the callers have been sent."""
        attempt = self._attempt
        if attempt is not None and attempt.watch is not None and attempt.is_passing_on:
            return attempt.watch.tracker
        return self.call.ticket.dialect.tracker()
