"""A stream, translated event by event.

An event that only continues the last one's text takes a short path. Any other is read in full, and shown to
the tracker of the upstream's API, which alone says whether the stream ended well.
"""

import re

from warmgate.core.errors import ApiError
from warmgate.core.records import Tokens
from warmgate.dialects.dialect import UNREADABLE, Verdict
from warmgate.dialects.sse import Framer, event_data, names_an_error, write_event
from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.apis import APIS
from warmgate.dialects.translation.replies.errors import read_report, restated
from warmgate.dialects.translation.replies.reader import ReportedError, too_deep
from warmgate.dialects.translation.terms import ReplyTerms

_EVENT_ENDS = (b"\n\n", b"\n\r\n")
# The halves of a surrogate pair, at the end of one event's text and the start of the next one's.
_FIRST_HALF = re.compile(rb'\\u[dD][89abAB]\w\w(?=")')
_SECOND_HALF = re.compile(rb'(?<=")\\u[dD][c-fC-F]\w\w')


class StreamTranslator:
    """`is_faithful` is settled by `finish`."""

    __slots__ = (
        "_answer",
        "_framer",
        "_has_failed",
        "_held",
        "_reader",
        "_tracker",
        "_writer",
        "is_faithful",
    )

    def __init__(self, terms: ReplyTerms) -> None:
        upstream = APIS[terms.upstream_api]
        self.is_faithful = self._has_failed = False
        self._writer = APIS[terms.caller_api].writer(terms)
        self._answer = Answer(self._writer, self._writer)
        self._reader = upstream.reader(self._answer)
        self._tracker = upstream.dialect.tracker()
        self._framer = Framer()
        self._held = b""  # an event whose text ends in half a character

    @property
    def dropped(self) -> tuple[str, ...]:
        return self._answer.dropped

    @property
    def usage(self) -> Tokens:
        """As the upstream has reported it."""
        return self._tracker.usage

    @property
    def response_id(self) -> str | None:
        return self._writer.response_id

    @property
    def output(self) -> bytes | None:
        return self._writer.output

    def feed(self, chunk: bytes) -> bytes:
        """Raises ApiError for an event that cannot be read, or past a limit. The stream is then over."""
        try:
            lead = self._reader.lead
            if chunk.endswith(_EVENT_ENDS) and not self._framer.partial:
                if chunk.startswith(lead) and (sent := self._continued(chunk[len(lead) :])) is not None:
                    return sent
                self._read(chunk)
            elif events := self._framer.feed(chunk):
                self._read(events)
        except ApiError:
            self._abandon()
            raise
        except RecursionError:
            self._abandon()
            raise too_deep() from None
        return self._take_written()

    def finish(self, closed_cleanly: bool) -> bytes:
        """A stream that was cut gets no closing event."""
        answer = self._answer
        try:
            if closed_cleanly and self._framer.partial:
                self._read(bytes(self._framer.partial))
            self._release()
            verdict = self._tracker.verdict(closed_cleanly, answer.terms.closing_event_optional)
            if verdict in (Verdict.GOOD, Verdict.UNSURE) and not (self._has_failed or answer.has_ended):
                self._reader.end()
        except (ApiError, RecursionError):  # it stopped in the middle of an event, or of a call
            return b""
        self.is_faithful = verdict is Verdict.GOOD and answer.is_intact and not self._has_failed
        return self._take_written()

    def _continued(self, data: bytes) -> bytes | None:
        answer = self._answer
        if (part := answer.flowing) is None:
            return None
        try:
            text = self._reader.ordinary_text(data)
        except UNREADABLE:
            return None
        return answer.extend(part, text) if text else None

    def _read(self, events: bytes) -> None:
        if events.find(b"\r") >= 0:
            events = events.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for event in filter(None, events.split(b"\n\n")):
            lead = self._reader.lead
            if event.startswith(lead) and (data := event[len(lead) :]) and data.find(b"\n") < 0:
                self._read_data(data)
            elif names_an_error(event):
                self._release()
                self._fail(read_report(b"".join(event_data(event))))
            else:
                for data in event_data(event + b"\n\n"):
                    self._read_data(data)

    def _read_data(self, data: bytes) -> None:
        if self._held:
            first, second = _FIRST_HALF.search(self._held), _SECOND_HALF.search(data)
            if first and second:
                self._held = self._held[: first.end()] + second[0] + self._held[first.end() :]
                data = data[: second.start()] + data[second.end() :]
            self._release()
        if (sent := self._continued(data)) is not None:
            self._answer.sequence.written.append(sent)
        elif _FIRST_HALF.search(data):
            self._held, self._answer.flowing = data, None
        elif not self._has_failed:
            self._read_in_full(data)

    def _release(self) -> None:
        held, self._held = self._held, b""
        if held and not self._has_failed:
            self._read_in_full(held)

    def _read_in_full(self, data: bytes) -> None:
        self._tracker.read(write_event(data.replace(b"\n", b" ")))
        self._tracker.issued.clear()  # the caller never sees the upstream's ids
        self._answer.flowing = None
        if not self._answer.has_ended:
            try:
                self._reader.read_event(data)
            except ReportedError as reported:
                self._fail(reported.report)

    def _fail(self, report: object) -> None:
        answer = self._answer
        if not (self._has_failed or answer.has_ended):
            answer.start()
            answer.sequence.written.append(self._writer.fail(restated(report, answer.terms)))
        self._stop()

    def _abandon(self) -> None:
        self._stop()
        self._answer.sequence.written.clear()

    def _stop(self) -> None:
        self._has_failed, self._answer.flowing = True, None

    def _take_written(self) -> bytes:
        written = self._answer.sequence.written
        sent = b"".join(written)
        written.clear()
        return sent
