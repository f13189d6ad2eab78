"""One caller's reply, edited on its way out. The cache and the upstream know nothing of it."""

import asyncio
import re
from collections import deque
from typing import Protocol

from msgspec import field

from warmgate.core.clock import Sweeper
from warmgate.core.exchange import Exchange
from warmgate.core.units import KB
from warmgate.pipeline.responder import Responder

# About a millisecond's work. A stored stream comes all at once, and is edited in slices.
_SLICE_BYTES = 8 * KB
_IS_STREAM = re.compile(rb"^content-type:[^\r]*event-stream|^x-accel-buffering", re.MULTILINE | re.IGNORECASE)


class StreamEditor(Protocol):
    """Each method returns what is to be sent."""

    def feed(self, chunk: bytes, now: float) -> bytes: ...

    def tick(self, now: float) -> bytes: ...

    def finish(self) -> bytes: ...


class Editor(Protocol):
    """It sees only a 200."""

    def head(self, headers: bytes) -> bytes: ...

    def whole(self, headers: bytes, body: bytes) -> bytes:
        """May be called on a thread."""

    def stream(self, headers: bytes) -> StreamEditor: ...


def edited(exchange: Exchange, editor: Editor, sweeper: Sweeper, responder: Responder) -> Exchange:
    exchange.watcher = front = EditedExchange(exchange.head, b"", exchange, editor, sweeper, responder)
    return front


class EditedExchange(Exchange):
    caller: Exchange
    editor: Editor
    sweeper: Sweeper
    responder: Responder
    _stream: StreamEditor | None = None
    _unedited: deque[bytes] = field(default_factory=deque)
    _is_resting: bool = False

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        if self.done:
            return
        if status == 200 and _IS_STREAM.search(headers):
            self.start(status, headers)
            self.write(body)
            self.end()
            return
        self.mark_done()
        if status != 200:
            self.caller.respond(status, headers, body)
        elif len(body) <= _SLICE_BYTES:
            self.caller.respond(200, self.editor.head(headers), self.editor.whole(headers, body))
        else:
            self.responder.defer(self.caller, self._respond_later(self.editor.head(headers), body))

    def start(self, status: int, headers: bytes) -> None:
        if status == 200 and not self.done:
            headers = self.editor.head(headers)
            if _IS_STREAM.search(headers):
                self._stream = self.editor.stream(headers)
                self.sweeper.watched.add(self)
        self.caller.start(status, headers)

    def write(self, chunk: bytes) -> None:
        if not self.done:
            self._unedited.extend(chunk[at : at + _SLICE_BYTES] for at in range(0, len(chunk), _SLICE_BYTES))
            self._pass_a_slice()

    def end(self) -> None:
        if not self.done:
            self.mark_done()
            self._pass_a_slice()

    def abort(self) -> None:
        self.mark_done()
        self._stop()
        self.caller.abort()

    def release_body(self) -> None:
        self.caller.release_body()

    def check_deadlines(self, now: float) -> None:
        if self._stream is not None and not self._unedited:
            self._send(self._stream.tick(now))

    # What the caller does

    def on_drain(self) -> None:
        self._is_resting = False
        self._pass_a_slice()
        if not (self._unedited or self.caller.congested):
            self.mark_drained()

    def on_leave(self) -> None:
        self._stop()
        self.mark_left()

    def _pass_a_slice(self) -> None:
        stream, caller = self._stream, self.caller
        if self._unedited and not (self._is_resting or caller.congested):
            chunk = self._unedited.popleft()
            self._send(chunk if stream is None else stream.feed(chunk, self.sweeper.clock.monotonic()))
            if self._unedited:
                self._is_resting = True
                asyncio.get_running_loop().call_soon(self.on_drain)
        self.congested = caller.congested or bool(self._unedited)
        if self.done and not (self._unedited or caller.done):
            self._send(b"" if stream is None else stream.finish())
            self._stop()
            caller.end()

    def _send(self, events: bytes) -> None:
        if events:
            self.caller.write(events)

    def _stop(self) -> None:
        self._unedited.clear()
        self.sweeper.watched.discard(self)

    async def _respond_later(self, headers: bytes, body: bytes) -> None:
        self.caller.respond(200, headers, await asyncio.to_thread(self.editor.whole, headers, body))
