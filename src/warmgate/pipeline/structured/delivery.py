"""What the callers of a checked call are sent, whether or not a keep-alive has already committed the 200."""

import re

from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Tracker, upstream_error
from warmgate.dialects.sse import event_data
from warmgate.pipeline.attempt import UNBUFFERED
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.relay_context import RelayContext
from warmgate.pipeline.responder import EVENT_STREAM, JSON
from warmgate.pipeline.translating import WAY
from warmgate.structured.corrections import with_details
from warmgate.structured.usage import Usage
from warmgate.structured.verdicts import Findings, ViolationError

_MARKS = b"x-warmgate-json: %b\r\nx-warmgate-json-attempts: %d\r\n"
_OWN_MARKS = re.compile(rb"^x-warmgate-[^\r]*\r\n", re.MULTILINE)


class Delivery:
    __slots__ = ("_context", "_dialect", "_first", "_flight", "_has_sent", "_last", "_quiet_since", "now")

    def __init__(self, context: RelayContext, call: Call, flight: Flight) -> None:
        self.now = context.sweeper.clock.monotonic
        self._context = context
        self._dialect = call.ticket.dialect
        self._flight = flight
        self._first = self._last = b""  # of the events sent
        self._has_sent = False
        if call.stream:
            self._quiet_since = self.now()
            context.sweeper.watched.add(self)

    def marks(self, headers: bytes, findings: Findings, attempts: int) -> bytes:
        marks = _MARKS % (findings.ending.value.encode(), attempts) + _way_mark(headers)
        return (
            marks + b"x-warmgate-json-mended: %b\r\n" % ", ".join(findings.mended).encode()
            if findings.mended
            else marks
        )

    def live_marks(self, headers: bytes) -> bytes:
        return _MARKS % (b"live", 1) + _way_mark(headers)

    def open(self, headers: bytes, marks: bytes) -> None:
        """Once the head has gone, the marks follow as comments."""
        if self._flight.head is None:
            self._flight.open(200, headers + marks)
        elif not self._first:
            lines = [*_OWN_MARKS.findall(headers), *marks.splitlines()]
            self._flight.keep_alive(b"".join(b": %b\n" % line.rstrip() for line in lines) + b"\n")

    def publish(self, events: bytes) -> None:
        if events:
            self._first, self._last, self._has_sent = self._first or events, events, True
            self._flight.publish(events)

    def reply(self, status: int, headers: bytes, body: bytes) -> None:
        if self._flight.head is None:
            self._flight.reply(status, headers, body)
        else:
            self.fail(upstream_error(status, body))

    def fail(self, error: ApiError) -> None:
        self._flight.rescue(error.status)
        self._end_with(error, b"", self._report(error))

    def refuse(
        self, error: ApiError, headers: bytes, violation: ViolationError, attempts: int, usage: Usage
    ) -> None:
        report = self._report(error)
        (json,) = [report] if self._flight.head is None else event_data(report)
        marks = b"".join(_OWN_MARKS.findall(headers)) + _MARKS % (b"invalid", attempts) + _way_mark(headers)
        self._end_with(error, marks, report.replace(json, with_details(json, violation, attempts, usage)))

    def check_deadlines(self, now: float) -> None:
        if self._has_sent:
            self._has_sent, self._quiet_since = False, now
        elif now - self._quiet_since >= self._context.keep_alive_every:
            self._quiet_since = now
            if self._flight.head is None:
                self._flight.open(200, EVENT_STREAM + UNBUFFERED)
            self._flight.keep_alive(self._tracker().keep_alive())

    def stop_keeping_alive(self) -> None:
        self._context.sweeper.watched.discard(self)

    def _report(self, error: ApiError) -> bytes:
        return (
            self._dialect.error_body(error)
            if self._flight.head is None
            else self._tracker().error_event(error)
        )

    def _end_with(self, error: ApiError, marks: bytes, report: bytes) -> None:
        if self._flight.head is None:
            self._flight.reply(error.status, JSON + error.headers + marks, report)
        else:
            self._flight.publish(report)
            self._flight.close()

    def _tracker(self) -> Tracker:
        """One that knows how the callers' stream began, and where it stands."""
        tracker = self._dialect.tracker()
        tracker.read(self._first)
        tracker.skim(self._last)
        return tracker


def _way_mark(headers: bytes) -> bytes:
    return b"" if headers.find(WAY) >= 0 else WAY + b"native\r\n"
