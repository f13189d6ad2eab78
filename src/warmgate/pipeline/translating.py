"""An attempt at a target that does not speak the caller's API.

The reply is translated before anything else sees it, so it is held, judged and stored like any other.
"""

import re
import secrets
from collections.abc import Sequence

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.records import Tokens
from warmgate.core.units import format_size
from warmgate.dialects.endpoints import RESPONSES
from warmgate.dialects.responses_history import response_in_stream
from warmgate.dialects.token_counts import reported_in_reply
from warmgate.dialects.translation.replies import StreamTranslator, translate_error, translate_reply
from warmgate.pipeline.attempt import MAX_HELD_REPLY, Attempt, Owner
from warmgate.pipeline.call import Turn
from warmgate.pipeline.stream_watch import StreamWatch
from warmgate.routing.plans import Target

TRANSLATED = b"x-warmgate-translated:"
WAY = b"x-warmgate-json-way: "
_HEADERS_OF_AN_API = re.compile(rb"^(anthropic-[^:]*|openai-beta):[^\n]*\n", re.MULTILINE)


def _marks(api: Api, dropped: Sequence[str]) -> bytes:
    marks = f"x-warmgate-translated: {api}\r\n"
    return (marks + f"x-warmgate-dropped: {', '.join(dropped)}\r\n" if dropped else marks).encode()


class TranslatedAttempt(Attempt):
    __slots__ = ("_dropped", "_is_faithful", "_terms", "_translator", "_turn", "_way")

    def __init__(self, owner: Owner, target: Target, envelope: Envelope) -> None:
        """Raises ApiError, with nothing sent, if the request cannot be written for this target."""
        super().__init__(owner, target)
        call, ticket = owner.call, owner.call.ticket
        dialect, written = call.wordings().written_for(target)
        self._way = b"" if call.checking is None else b"%b%b\r\n" % (WAY, written.way.encode())
        self.marks += _marks(dialect.api, written.dropped) + self._way
        self._dropped = written.dropped
        self._terms = written.terms(
            secrets.token_hex(16), int(owner.context.sweeper.clock.wall()), target.upstream.name
        )
        self._translator: StreamTranslator | None = None
        self._is_faithful = False
        self._turn = None
        if ticket.dialect is RESPONSES and call.leaves_objects and envelope.read("store", bool) is not False:
            self._turn = call.turn or Turn(None, bytes(envelope.fields.get("input", b"[]")))
            call.leaves_turn = True
        if call.turn is not None:
            self._terms = call.turn.echoed_in(self._terms)
        headers = _HEADERS_OF_AN_API.sub(b"", ticket.headers) + written.headers + self._begin()
        self.transfer = target.upstream.send(
            dialect.api, b"POST", dialect.path, b"", headers, written.body, self
        )

    def on_head(self, status: int, headers: Headers) -> None:
        super().on_head(status, headers)
        if self.watch is not None:
            self._translator = StreamTranslator(self._terms)
        own_type = b"application/json" if self.watch is None else b"text/event-stream; charset=utf-8"
        self.headers = {**headers, b"content-type": own_type}

    def on_data(self, chunk: bytes) -> None:
        translator, watch = self._translator, self.watch
        if translator is None or watch is None:
            self._on_plain_data(chunk)
            return
        try:
            events = translator.feed(chunk)
        except ApiError as error:
            self._give_up(error)
            return
        if self._turn is not None and translator.output is not None:
            self._keep_turn(response_in_stream(events))
        if watch.passes_whole(events):
            self.has_sent = True
            self._flight.publish(events)
        elif events:
            self._on_stream_data(watch, events)

    def _end_stream(self, watch: StreamWatch, error: ApiError | None) -> None:
        if (translator := self._translator) is not None:
            ending = translator.finish(error is None)
            self._is_faithful = translator.is_faithful
            if translator.output is not None:
                self._keep_turn(response_in_stream(ending))
            if ending and (events := watch.feed(ending)):
                if not self.is_passing_on:
                    self._begin_stream(watch)
                self._flight.publish(events)
        super()._end_stream(watch, error)

    def reported(self, watch: StreamWatch) -> Tokens:
        return self.usage if self._translator is None else self._translator.usage

    def _on_large_reply(self) -> None:
        self._give_up(self.failure(f"sent a reply of over {format_size(MAX_HELD_REPLY)} to be translated"))

    def _end_plain(self, body: bytes) -> None:
        if self.status != 200:
            self.status, body = translate_error(self.status, body, self._terms)
            super()._end_plain(body)
            return
        self.usage = reported_in_reply(body)
        try:
            reply = translate_reply(body, self._terms)
        except ApiError as error:
            self._give_up(error)
            return
        if reply.status != 200 and self._is_taken_over(body):
            return
        if reply.dropped:
            marks = _marks(self._terms.upstream_api, self._dropped + reply.dropped)
            self.marks = self.target.marks + marks + self._way
        if reply.output is not None:
            self._keep_turn(reply.body)
        self.status, self._is_faithful = reply.status, reply.is_faithful
        super()._end_plain(reply.body)

    def _finish(self, lasting_body: bytes | None, tokens: int) -> None:
        super()._finish(lasting_body if self._is_faithful or self.status != 200 else None, tokens)

    def _keep_turn(self, response: bytes | None) -> None:
        if self._turn is not None and response is not None:
            self._owner.context.keep_turn(self._call.ticket.tenant, self._turn, response)
            self._turn = None
