"""One caller's reply, shaped on its way out. The cache and the upstream know nothing of it."""

import asyncio
import re
from collections import deque

from msgspec import field

from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Api
from warmgate.core.config.structured import ShapingConfig
from warmgate.core.exchange import Exchange
from warmgate.core.units import KB
from warmgate.pipeline.responder import Responder
from warmgate.structured.shaping import Options, Stamp, StreamShaper, shaped_reply

# About a millisecond's work. A stored stream comes all at once, and is shaped in slices.
_SLICE_BYTES = 8 * KB
_REQUEST_ID = re.compile(rb"^x-warmgate-request-id: (\w+)", re.MULTILINE)
_IS_STREAM = re.compile(rb"^content-type:[^\r]*event-stream|^x-accel-buffering", re.MULTILINE | re.IGNORECASE)
_TRACE_PARENT = re.compile(rb"\s*[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


class Shaping:
    def __init__(self, config: ShapingConfig, sweeper: Sweeper, responder: Responder) -> None:
        self.config = config
        self.sweeper = sweeper
        self.responder = responder

    def wrap(self, exchange: Exchange, api: Api, tenant: str, options: Options) -> Exchange:
        exchange.watcher = shaped = ShapedExchange(exchange.head, b"", exchange, self, api, tenant, options)
        return shaped


class ShapedExchange(Exchange):
    caller: Exchange
    shaping: Shaping
    api: Api
    tenant: str
    options: Options
    _shaper: StreamShaper | None = None
    _unshaped: deque[bytes] = field(default_factory=deque)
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
            self.caller.respond(200, headers, self._shaped(headers, body))
        else:
            self.shaping.responder.defer(self.caller, self._respond_later(headers, body))

    def start(self, status: int, headers: bytes) -> None:
        if status == 200 and not self.done and _IS_STREAM.search(headers):
            self._shaper = StreamShaper(
                self.api, self.options, self._stamp(headers), self.shaping.config.max_hold
            )
            self.shaping.sweeper.watched.add(self)
        self.caller.start(status, headers)

    def write(self, chunk: bytes) -> None:
        if not self.done:
            self._unshaped.extend(chunk[at : at + _SLICE_BYTES] for at in range(0, len(chunk), _SLICE_BYTES))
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
        if self._shaper is not None and not self._unshaped:
            self._send(self._shaper.tick(now))

    # What the caller does

    def on_drain(self) -> None:
        self._is_resting = False
        self._pass_a_slice()
        if not (self._unshaped or self.caller.congested):
            self.mark_drained()

    def on_leave(self) -> None:
        self._stop()
        self.mark_left()

    def _pass_a_slice(self) -> None:
        shaper, caller = self._shaper, self.caller
        if self._unshaped and not (self._is_resting or caller.congested):
            chunk = self._unshaped.popleft()
            self._send(
                chunk if shaper is None else shaper.feed(chunk, self.shaping.sweeper.clock.monotonic())
            )
            if self._unshaped:
                self._is_resting = True
                asyncio.get_running_loop().call_soon(self.on_drain)
        self.congested = caller.congested or bool(self._unshaped)
        if self.done and not (self._unshaped or caller.done):
            self._send(b"" if shaper is None else shaper.finish())
            self._stop()
            caller.end()

    def _send(self, events: bytes) -> None:
        if events:
            self.caller.write(events)

    def _stop(self) -> None:
        self._unshaped.clear()
        self.shaping.sweeper.watched.discard(self)

    async def _respond_later(self, headers: bytes, body: bytes) -> None:
        self.caller.watcher = None
        self.caller.respond(200, headers, await asyncio.to_thread(self._shaped, headers, body))

    def _shaped(self, headers: bytes, body: bytes) -> bytes:
        return shaped_reply(self.api, body, self.options, self._stamp(headers))

    def _stamp(self, headers: bytes) -> Stamp:
        request = found[1].decode() if (found := _REQUEST_ID.search(headers)) else ""
        trace = _TRACE_PARENT.match(self.head.headers.get(b"traceparent", b""))
        allowed = self.shaping.config.blocks.get(self.tenant)
        return Stamp(
            self.tenant,
            trace[1].decode() if trace else request,
            request,
            None if allowed is None else frozenset(allowed),
        )
