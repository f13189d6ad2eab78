"""Carries one call to its targets, and the reply into its flight.

- Another target is tried only while no content has reached a caller.
- A plain reply is held whole and judged. A stream's head waits for its first content, or for the first
  keep-alive; after that, a failure becomes the API's error event.
- Whichever way a relay ends, it reports one `Answer` or None, before any caller sees the end.
"""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct

from warmgate.cache.refusals import is_lasting_refusal
from warmgate.core.clock import Sweeper
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.provider_ids import Ownership, ProviderId
from warmgate.core.transport import Transfer
from warmgate.core.units import MB
from warmgate.dialects.dialect import Tracker, Verdict, upstream_error
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.responder import JSON
from warmgate.pipeline.stream_watch import StreamWatch

logger = logging.getLogger("warmgate")

# A larger plain reply is passed on as it comes, unjudged.
MAX_HELD_REPLY = 16 * MB
# SDKs hang up on seeing a stream's closing event, a moment before the upstream's reply formally ends.
_LINGER_SECONDS = 2.0
_EVENT_STREAM = b"content-type: text/event-stream; charset=utf-8\r\n"
_UNBUFFERED = b"cache-control: no-cache\r\nx-accel-buffering: no\r\n"


class Answer(Struct, frozen=True):
    """A reply that ended well, or a refusal that will last."""

    status: int
    headers: bytes
    body: bytes
    tokens: int


class RelayContext(NamedTuple):
    sweeper: Sweeper
    header_rules: HeaderRules
    keep_alive_every: float
    record_ids: Callable[[Sequence[ProviderId], Ownership], None]
    under_way: set["Relay"]


def _is_outage(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _is_stream(content_type: bytes, was_asked_for: bool) -> bool:
    return content_type.find(b"event-stream") >= 0 or (was_asked_for and content_type.find(b"json") < 0)


class Relay:
    __slots__ = (
        "_attempt",
        "_body",
        "_call",
        "_context",
        "_flight",
        "_has_sent",
        "_headers",
        "_linger_until",
        "_now",
        "_on_finish",
        "_passing_on",
        "_quiet_since",
        "_size",
        "_status",
        "_transfer",
        "_watch",
    )

    _transfer: Transfer
    _headers: Headers

    def __init__(
        self,
        context: RelayContext,
        call: Call,
        flight: Flight,
        on_finish: Callable[[Answer | None, int], None] | None,
    ) -> None:
        self._context = context
        self._call = call
        self._flight = flight
        self._on_finish = on_finish
        self._now = context.sweeper.clock.monotonic
        self._linger_until: float | None = None
        self._passing_on = self._has_sent = False
        flight.source = self
        context.under_way.add(self)
        if call.stream:
            self._quiet_since = self._now()
            context.sweeper.watched.add(self)
        self._try(0)

    # What the upstream does

    def on_head(self, status: int, headers: Headers) -> None:
        self._status, self._headers = status, headers
        if status == 200:
            content_type = headers.get(b"content-type", b"")
            if content_type != b"application/json" and _is_stream(content_type.lower(), self._call.stream):
                self._watch: StreamWatch | None = StreamWatch(
                    self._call.ticket.dialect.tracker(), self._call.key is not None
                )
        elif 300 <= status < 400:
            self._give_up(self._failure("answered with a redirect, which is not followed; check its URL"))
        elif _is_outage(status):
            self._move_on()

    def on_data(self, chunk: bytes) -> None:
        watch = self._watch
        if watch is None:
            self._on_plain_data(chunk)
        elif watch.passes_whole(chunk):
            self._has_sent = True  # cheaper than reading the clock
            self._flight.publish(chunk)
        else:
            self._on_stream_data(watch, chunk)

    def on_end(self) -> None:
        if self._watch is not None:
            self._end_stream(self._watch, None)
        elif self._passing_on:
            self._finish()
            self._flight.close()
        else:
            self._end_plain(b"".join(self._body))

    def on_failure(self, error: ApiError) -> None:
        if self._watch is not None:
            self._end_stream(self._watch, error)
        else:
            self._give_up(error)

    # What the flight, the clock and the gateway ask

    def pause(self) -> None:
        self._transfer.pause()

    def resume(self) -> None:
        self._transfer.resume()

    def abandon(self) -> None:
        if (watch := self._watch) is not None and self._passing_on:
            watch.catch_up()
            self._record(watch.tracker.issued)
            if watch.tracker.ended and self._linger_until is None:
                self._linger_until = self._now() + _LINGER_SECONDS
                self._context.sweeper.watched.add(self)
                return
        self._transfer.cancel()
        self._finish()
        self._flight.abort()

    def check_deadlines(self, now: float) -> None:
        if self._linger_until is not None:
            if now > self._linger_until:
                self._transfer.cancel()
                self.on_failure(self._failure("left its stream open after the closing event"))
        elif self._has_sent:
            self._has_sent, self._quiet_since = False, now
        elif now - self._quiet_since >= self._context.keep_alive_every:
            self._quiet_since = now
            self._keep_alive()

    def stop(self, error: ApiError) -> None:
        self._transfer.cancel()
        self._fail(error)

    # Steps

    def _try(self, attempt: int) -> None:
        call = self._call
        ticket, target = call.ticket, call.targets[attempt]
        self._attempt = attempt
        self._watch = None
        self._body: list[bytes] = []
        self._size = 0
        body = b"" if call.envelope is None else call.envelope.body(target.model)
        if attempt + 1 == len(call.targets):
            call.envelope = None  # a stream may last minutes, and its request be megabytes
        self._transfer = target.upstream.send(
            ticket.dialect.api, ticket.method, ticket.path, ticket.query, ticket.headers, body, self
        )

    def _move_on(self) -> bool:
        if self._passing_on or self._attempt + 1 == len(self._call.targets):
            return False
        self._transfer.cancel()
        self._try(self._attempt + 1)
        return True

    def _on_stream_data(self, watch: StreamWatch, chunk: bytes) -> None:
        try:
            events = watch.feed(chunk)
        except ApiError as error:
            self._transfer.cancel()
            self.on_failure(error)
            return
        if not self._passing_on:
            if not events:
                if not watch.tracker.failed or self._move_on():
                    return
                events = watch.release()
            self._begin_stream(watch)
        if events:
            self._has_sent = True
            self._flight.publish(events)

    def _keep_alive(self) -> None:
        flight, watch = self._flight, self._watch
        if watch is not None and watch.holds_events:
            self._begin_stream(watch)
            flight.publish(watch.release())
        elif flight.head is None:
            flight.open(200, _EVENT_STREAM + _UNBUFFERED + self._call.targets[self._attempt].marks)
        if watch is not None or not self._passing_on:
            flight.keep_alive(self._tracker().keep_alive())

    def _tracker(self) -> Tracker:
        """One that has read what the callers have been sent."""
        return (
            self._watch.tracker if self._watch and self._passing_on else self._call.ticket.dialect.tracker()
        )

    def _begin_stream(self, watch: StreamWatch) -> None:
        self._passing_on = True
        self._call.envelope = None
        self._record(watch.tracker.issued)
        if watch.tracker.failed:
            self._flight.rescue(200)
        if self._flight.head is None:
            self._flight.open(200, self._reply_headers() + _UNBUFFERED)

    def _end_stream(self, watch: StreamWatch, error: ApiError | None) -> None:
        provider = self._call.targets[self._attempt].upstream.provider
        verdict, rest = watch.finish(error is None, provider.closing_event_optional)
        if verdict is Verdict.CUT:
            self._give_up(error or self._failure("ended its stream before the answer was complete"))
            return
        if not self._passing_on:
            if verdict is Verdict.FAILED and self._move_on():
                return
            rest = watch.release() + rest
            self._begin_stream(watch)
        self._record(watch.tracker.issued)
        flight = self._flight
        if rest:
            flight.publish(rest)
        is_good = verdict is Verdict.GOOD and flight.joinable
        self._finish(b"".join(flight.chunks) if is_good else None, watch.tracker.tokens)
        flight.close()

    def _on_plain_data(self, chunk: bytes) -> None:
        if self._passing_on:
            self._flight.publish(chunk)
            return
        body = self._body
        if body and len(body[-1]) < 4096:
            body[-1] += chunk  # or a reply that drips would cost many times its size
        else:
            body.append(chunk)
        self._size += len(chunk)
        if self._size > MAX_HELD_REPLY:
            self._pass_on_large_reply()

    def _pass_on_large_reply(self) -> None:
        if self._flight.head is not None:
            self._give_up(upstream_error(self._status, b""))
            return
        self._passing_on = True
        self._record(list(self._call.ticket.dialect.ids_at_start(self._body[0])))
        self._flight.open(self._status, self._reply_headers())
        parts, self._body = self._body, []
        for part in parts:
            self._flight.publish(part)

    def _end_plain(self, body: bytes) -> None:
        call, status, verdict, tokens = self._call, self._status, Verdict.UNSURE, 0
        if self._flight.head is not None:
            self._fail(upstream_error(self._status, body))
            return
        if status == 200 and (call.key is not None or call.leaves_objects or len(call.targets) > 1):
            reading = call.ticket.dialect.judge(body)
            verdict, tokens = reading.verdict, reading.tokens
            if verdict is Verdict.FAILED and self._move_on():
                return
            if call.leaves_objects:
                self._record(list(reading.issued))
        # A later target's refusal says nothing of what the first will answer once it is back.
        is_kept = verdict is Verdict.GOOD or (self._attempt == 0 and is_lasting_refusal(status, body))
        self._finish(body if is_kept else None, tokens)
        if verdict is Verdict.FAILED or _is_outage(status):
            self._flight.rescue(status)
        self._flight.reply(status, self._reply_headers(), body)

    def _give_up(self, error: ApiError) -> None:
        """Give up on the present target."""
        logger.warning("%s", error.message)
        if not self._move_on():
            self.stop(error)

    def _fail(self, error: ApiError) -> None:
        call, flight = self._call, self._flight
        self._finish()
        if flight.head is None:
            flight.rescue(error.status)
            marks = call.targets[self._attempt].marks
            flight.reply(error.status, JSON + error.headers + marks, call.ticket.dialect.error_body(error))
        elif self._passing_on and self._watch is None:
            flight.abort()
        else:
            flight.publish(self._tracker().error_event(error))
            flight.close()

    def _finish(self, good_body: bytes | None = None, tokens: int = 0) -> None:
        self._context.under_way.discard(self)
        self._context.sweeper.watched.discard(self)
        if self._on_finish is not None:
            target = self._call.targets[self._attempt]
            if good_body is None or target.is_fallback:
                self._on_finish(None, tokens)
            else:
                content_type = self._headers.get(b"content-type")
                headers = b"content-type: %b\r\n" % content_type if content_type else b""
                self._on_finish(Answer(self._status, headers + target.marks, good_body, tokens), tokens)

    def _record(self, issued: list[ProviderId]) -> None:
        call = self._call
        if call.leaves_objects and (issued or call.conversations):
            upstream = call.targets[self._attempt].upstream.name
            self._context.record_ids(
                [*issued, *call.conversations], Ownership(call.ticket.tenant, upstream, call.key)
            )
            issued.clear()
            call.conversations = ()

    def _reply_headers(self) -> bytes:
        return self._context.header_rules.to_caller(self._headers) + self._call.targets[self._attempt].marks

    def _failure(self, problem: str) -> ApiError:
        name = self._call.targets[self._attempt].upstream.name
        return ApiError(502, "upstream_failed", f"The upstream `{name}` {problem}.")
