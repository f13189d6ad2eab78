"""One request to one target, and its reply on the way into the flight.

- A plain reply is held whole and judged. A stream is held until its first content, or the first keep-alive.
- Up to then, each setback is put to the owner, who may go on without this attempt.
- After that, a failure becomes the API's error event.
"""

import logging
import math
from typing import Protocol

from warmgate.cache.refusals import is_lasting_refusal
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.provider_ids import Ownership, ProviderId
from warmgate.core.records import NO_TOKENS, Tokens
from warmgate.core.transport import Receiver, Transfer
from warmgate.core.units import MB
from warmgate.dialects.dialect import Verdict, upstream_error
from warmgate.pipeline.accounts.spent import spent_on_reply
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.relay_context import Answer, RelayContext
from warmgate.pipeline.setbacks import Setback, in_report, in_status, is_outage
from warmgate.pipeline.stream_watch import StreamWatch
from warmgate.routing.plans import Target

logger = logging.getLogger("warmgate")

# A larger plain reply is passed on as it comes, unjudged.
MAX_HELD_REPLY = 16 * MB
UNBUFFERED = b"cache-control: no-cache\r\nx-accel-buffering: no\r\n"


class Owner(Protocol):
    context: RelayContext
    call: Call
    flight: Flight

    def takes_over(self, attempt: "Attempt", setback: Setback) -> bool:
        """True if the attempt has been cancelled, and the call goes on without it."""

    def commit(self, attempt: "Attempt") -> None:
        """This attempt's reply is the one that the callers get."""

    def finish(self, answer: Answer | None, tokens: int) -> None:
        """Called once, before any caller sees the end."""

    def fail(self, error: ApiError) -> None: ...

    def drop(self) -> None:
        """End the call and hang up on its callers."""


def _is_stream(content_type: bytes, was_asked_for: bool) -> bool:
    return content_type.find(b"event-stream") >= 0 or (was_asked_for and content_type.find(b"json") < 0)


def _may_report_failure(body: bytes) -> bool:
    """Much cheaper than judging it."""
    return body.find(b'"error"') >= 0 or body.find(b'"failed"') >= 0


class Attempt:
    __slots__ = (
        "_body",
        "_call",
        "_flight",
        "_owner",
        "_size",
        "ended",
        "has_sent",
        "headers",
        "is_abandoned",
        "is_passing_on",
        "marks",
        "span_id",
        "splices_unless",
        "started",
        "status",
        "target",
        "transfer",
        "usage",
        "watch",
    )

    transfer: Transfer
    headers: Headers  # once `status` is set

    def __init__(self, owner: Owner, target: Target) -> None:
        self.target = target
        self.marks = target.marks
        self.watch: StreamWatch | None = None
        self.is_passing_on = self.has_sent = self.is_abandoned = False
        self.status = self._size = self.span_id = 0
        self.started = self.ended = math.inf
        self.usage = NO_TOKENS  # where its stream's tracker cannot know it
        # Set if the reply is passed on unchanged, but for events that hold these bytes. They may be none.
        self.splices_unless: bytes | None = None
        self._owner = owner
        self._call = owner.call
        self._flight = owner.flight
        self._body: list[bytes] = []

    def send(self, body: bytes, receiver: Receiver | None = None) -> "Attempt":
        ticket = self._call.ticket
        headers = ticket.headers + self._begin()
        self.transfer = self.target.upstream.send(
            ticket.dialect.api, ticket.method, ticket.path, ticket.query, headers, body, receiver or self
        )
        return self

    def _begin(self) -> bytes:
        """Puts it on the call's bill. Returns the headers that carry the call's trace."""
        tab, bill, books = self._call.tab, self._call.bill, self._owner.context.books
        if bill is not None:
            self.started = books.now()
            bill.attempts.append(self)
        if tab is not None and tab.trace is not None:
            self.span_id, headers = books.next_span(tab)
            return headers
        ticket = self._call.ticket
        if ticket.traceparent:
            return self._owner.context.header_rules.forwarded_trace(ticket.traceparent, ticket.tracestate)
        return b""

    # What the upstream does

    def on_head(self, status: int, headers: Headers) -> None:
        self.status, self.headers = status, headers
        if status == 200:
            content_type = headers.get(b"content-type", b"")
            if content_type != b"application/json" and _is_stream(content_type.lower(), self._call.stream):
                self.watch = StreamWatch(self._call.ticket.dialect.tracker(), self._call.key is not None)
        elif 300 <= status < 400:
            self._give_up(self.failure("answered with a redirect, which is not followed; check its URL"))
        elif (setback := in_status(status)) is not None:
            self._owner.takes_over(self, setback)

    def on_data(self, chunk: bytes) -> None:
        watch = self.watch
        if watch is None:
            self._on_plain_data(chunk)
        elif watch.passes_whole(chunk):
            self.has_sent = True  # cheaper than reading the clock
            self._flight.publish(chunk)
        else:
            self._on_stream_data(watch, chunk)

    def on_end(self) -> None:
        try:
            if self.watch is not None:
                self._end_stream(self.watch, None)
            elif self.is_passing_on:
                self._owner.finish(None, 0)
                self._flight.close()
            else:
                self._end_plain(b"".join(self._body))
        except BaseException:
            self._owner.drop()  # the transfer is over, so no deadline would end the callers' wait
            raise

    def on_failure(self, error: ApiError) -> None:
        if self.watch is not None:
            self._end_stream(self.watch, error)
        else:
            self._give_up(error)

    # What the owner asks

    def release_held_events(self) -> None:
        if (watch := self.watch) is not None and watch.holds_events:
            self._begin_stream(watch)
            self._flight.publish(watch.release())

    def has_sent_its_ending(self) -> bool:
        """Also records the ids that the callers have seen."""
        if self.watch is None or not self.is_passing_on:
            return False
        if self._flight.splice is not None:
            self._flight.splice.hand_over()
        self.watch.catch_up()
        self._record(self.watch.tracker.issued)
        return self.watch.tracker.ended

    def reported(self, watch: StreamWatch) -> Tokens:
        return watch.tracker.usage if self.usage is NO_TOKENS else self.usage

    def failure(self, problem: str) -> ApiError:
        return ApiError(502, "upstream_failed", f"The upstream `{self.target.upstream.name}` {problem}.")

    # Streams

    def _on_stream_data(self, watch: StreamWatch, chunk: bytes) -> None:
        try:
            events = watch.feed(chunk)
        except ApiError as error:
            self.transfer.cancel()
            self.on_failure(error)
            return
        if not self.is_passing_on:
            if not events:
                if not watch.tracker.failed or self._is_taken_over(watch.tracker.complaint):
                    return
                events = watch.release()
            self._begin_stream(watch)
        if events:
            self.has_sent = True
            if (bill := self._call.bill) is not None and bill.first_token == math.inf:
                bill.first_token = self._owner.context.books.now()
            self._flight.publish(events)
            if self.splices_unless is not None:
                self._offer_splice(self.splices_unless)

    def _offer_splice(self, needle: bytes) -> None:
        self.splices_unless = None
        if (splice := self._flight.open_splice(self._on_spliced, needle)) is not None:
            self.transfer.offer(splice)

    def _on_spliced(self, events: bytes) -> None:
        assert self.watch is not None
        self.has_sent = True
        self.watch.note_passed(events)
        if self._flight.joinable:
            self._flight.keep(events)

    def _begin_stream(self, watch: StreamWatch) -> None:
        flight = self._flight
        self.is_passing_on = True
        self._owner.commit(self)
        self._record(watch.tracker.issued)
        if watch.tracker.failed:
            flight.rescue(200)
        if flight.head is None:
            flight.open(200, self._reply_headers() + UNBUFFERED)
        elif not flight.head[1].endswith(self.marks + UNBUFFERED):
            # The head went out with a keep-alive, before it was known who would answer.
            flight.keep_alive(b"".join(b": %b\n" % line for line in self.marks.splitlines()) + b"\n")

    def _end_stream(self, watch: StreamWatch, error: ApiError | None) -> None:
        verdict, rest = watch.finish(error is None, self.target.profile.closing_event_optional)
        if verdict is Verdict.CUT:
            self._give_up(error or self.failure("ended its stream before the answer was complete"))
            return
        if verdict is Verdict.FAILED and self._is_taken_over(watch.tracker.complaint):
            return
        if not self.is_passing_on:
            rest = watch.release() + rest
            self._begin_stream(watch)
        self._record(watch.tracker.issued)
        flight = self._flight
        if rest:
            flight.publish(rest)
        if (bill := self._call.bill) is not None:
            bill.has_failed = verdict is Verdict.FAILED
        is_good = verdict is Verdict.GOOD and flight.joinable
        self._finish(b"".join(flight.chunks) if is_good else None, watch.tracker.tokens)
        flight.close()

    # Plain replies

    def _on_plain_data(self, chunk: bytes) -> None:
        if self.is_passing_on:
            self._flight.publish(chunk)
            return
        body = self._body
        if body and len(body[-1]) < 4096:
            body[-1] += chunk  # or a reply that drips would cost many times its size
        else:
            body.append(chunk)
        self._size += len(chunk)
        if self._size > MAX_HELD_REPLY:
            self._on_large_reply()

    def _on_large_reply(self) -> None:
        if self._flight.head is not None:
            self._give_up(upstream_error(self.status, b""))
            return
        self.is_passing_on = True
        self._owner.commit(self)
        self._record(list(self._call.ticket.dialect.ids_at_start(self._body[0])))
        self._flight.open(self.status, self._reply_headers())
        parts, self._body = self._body, []
        for part in parts:
            self._flight.publish(part)

    def _end_plain(self, body: bytes) -> None:
        call, status, is_lasting, reports_failure, tokens = self._call, self.status, False, False, 0
        if status != 200:
            is_lasting = is_lasting_refusal(status, body)
        elif (
            call.key is not None
            or call.leaves_objects
            or (call.plan.stages and _may_report_failure(body))
            or call.plan.arm
        ):
            reading = call.ticket.dialect.judge(body)
            is_lasting, tokens = reading.verdict is Verdict.GOOD, reading.tokens
            reports_failure = not is_lasting and reading.verdict is Verdict.FAILED
            if call.leaves_objects:
                self._record(list(reading.issued))
        if (bill := call.bill) is not None and status == 200 and self.usage is NO_TOKENS:
            self.usage = spent_on_reply(body, call.ticket.dialect, bill, reports_failure)
        if (reports_failure or (status >= 400 and in_status(status) is None)) and self._is_taken_over(body):
            return
        self._owner.commit(self)
        if self._flight.head is not None:
            self._owner.fail(upstream_error(status, body))
            return
        if bill is not None:
            bill.has_failed = reports_failure
        self._finish(body if is_lasting else None, tokens)
        if reports_failure or (status != 200 and is_outage(status)):
            self._flight.rescue(status)
        self._flight.reply(status, self._reply_headers(), body)

    # Endings

    def _is_taken_over(self, report: bytes) -> bool:
        return self._owner.takes_over(self, in_report(self.status, self.headers, report))

    def _give_up(self, error: ApiError) -> None:
        logger.warning("%s", error.message)
        self.transfer.cancel()
        setback = Setback.UNREACHABLE if error.code == "upstream_unreachable" else Setback.BROKEN
        if not self._owner.takes_over(self, setback):
            self._owner.commit(self)
            self._owner.fail(error)

    def _finish(self, lasting_body: bytes | None, tokens: int) -> None:
        if lasting_body is None or self._call.key is None or self.target.is_fallback:
            self._owner.finish(None, tokens)
        else:
            content_type = self.headers.get(b"content-type")
            headers = b"content-type: %b\r\n" % content_type if content_type else b""
            self._owner.finish(Answer(self.status, headers + self.marks, lasting_body, tokens), tokens)

    def _record(self, issued: list[ProviderId]) -> None:
        call = self._call
        if call.leaves_objects and (issued or call.conversations):
            ownership = Ownership(call.ticket.tenant, self.target.upstream.name, call.key)
            self._owner.context.record_ids([*issued, *call.conversations], ownership)
            issued.clear()
            call.conversations = ()

    def _reply_headers(self) -> bytes:
        return self._owner.context.header_rules.to_caller(self.headers) + self.marks
