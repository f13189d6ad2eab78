"""One caller's connection.

Requests are answered one at a time, in order. Reading stops while many requests wait their turn, and
no request starts while the caller is behind on reading, so a connection's memory is bounded.
"""

import asyncio
import select
from typing import Protocol, cast

from warmgate.core.addresses import is_loopback
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Handler
from warmgate.core.units import KB
from warmgate.http.outbox import Outbox
from warmgate.http.request_reader import RequestReader
from warmgate.http.server_exchange import ServerExchange

# Closing while a refused body still arrives would reset the connection and lose the refusal.
_LINGER_SECONDS = 5.0
# A larger request is handled at once, while its bytes are still in the processor's caches.
_BATCHED_BYTES = 16 * KB


class Site(Protocol):
    """What all connections of a server share."""

    config: Config
    handler: Handler
    sweeper: Sweeper
    outbox: Outbox
    date_header: bytes

    def admit(self, connection: "ServerConnection") -> ApiError | None: ...

    def forget(self, connection: "ServerConnection") -> None: ...


class ServerConnection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, site: Site) -> None:
        self._site = site
        self.outbox = site.outbox
        self._turn = site.sweeper.turn
        self.date_header = site.date_header
        self._now = site.sweeper.clock.monotonic
        self._active: ServerExchange | None = None
        self._last_progress = self._now()
        self._head_since: float | None = self._last_progress
        self._linger_until: float | None = None
        self._unsent = 0
        self._congested = False
        self._reading = True
        self._last_request = self._had_room = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        site = self._site
        self.descriptor: int = transport.get_extra_info("socket").fileno()
        peer = transport.get_extra_info("peername")
        from_loopback = peer is not None and is_loopback(peer[0])
        self._reader = RequestReader(self, from_loopback, site.handler.bodies, site.handler.screen)
        if (refusal := site.admit(self)) is not None:
            self._reader.refuse(refusal)
            self._advance()

    def connection_lost(self, exc: Exception | None) -> None:
        self._site.forget(self)
        self._reader.release()
        active, self._active = self._active, None
        if active is not None:
            active.mark_left()

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader.stopped:
            return
        exchange = reader.feed(data)
        if exchange is not None:
            self._head_since = None
            if self._active is None and not self._congested and len(data) <= _BATCHED_BYTES:
                self._active = exchange
                self._turn.at_end(ServerConnection._dispatch, self, exchange)
                return
            reader.ready.append(exchange)
        self._last_progress = self._now()
        if reader.ready or reader.receiving is not None:
            self._head_since = None
        self._advance()

    def eof_received(self) -> None:
        self._turn.end()
        # The transport closes only once its buffer is sent, and the upstream should not wait for that.
        if self._active is not None:
            self.transport.abort()

    def pause_writing(self) -> None:
        self._congested = True
        self._last_progress = self._now()
        if self._active is not None:
            self._active.congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._last_progress = self._now()
        if self._active is not None:
            self._active.mark_drained()
        else:
            self._advance_soon()

    def on_reply_sent(self, keep_alive: bool) -> None:
        active, self._active = self._active, None
        self._last_progress = self._now()
        if not keep_alive:
            self._close(linger=active is not None and active.refusal is not None)
        elif (reader := self._reader).ready or reader.awaits_continue:
            self._advance_soon()

    def close_when_idle(self) -> None:
        self._last_request = True
        reader = self._reader
        if self._active is not None:
            self._active.keep_alive = False
        elif not (reader.ready or reader.receiving or reader.in_head):
            self._close(linger=False)

    def check_deadlines(self, now: float) -> None:
        timeouts, reader = self._site.config.timeouts, self._reader
        self.date_header = self._site.date_header
        if self._linger_until is not None:
            if now > self._linger_until:
                self.transport.abort()
        elif self.transport.is_closing():
            self._check_closing(now, timeouts.client_idle)
        elif self._congested:
            self._check_reader_keeps_up(now, timeouts.client_idle)
        elif self._active is not None or reader.ready:
            return
        elif self._head_since is None and reader.in_head:
            self._head_since = self._last_progress
            self.check_deadlines(now)
        elif self._head_since is not None:
            if now - self._head_since > timeouts.client_header:
                self._time_out("The request's headers did not arrive in time.")
        elif now - self._last_progress > timeouts.client_idle:
            self._time_out("The request's body stopped arriving.")

    def _check_closing(self, now: float, patience: float) -> None:
        """TLS would wait for a farewell that an idle client never sends, and does not show what is unsent.

        A socket that has room at two visits running has been given all that there was.
        """
        had_room, self._had_room = self._had_room, _takes_more(self.descriptor)
        if (had_room and self._had_room) or now - self._last_progress > patience:
            self.transport.abort()

    def _check_reader_keeps_up(self, now: float, patience: float) -> None:
        unsent, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        if self._unsent < unsent:
            self._last_progress = now
        elif now - self._last_progress > patience:
            self.transport.abort()

    def _time_out(self, message: str) -> None:
        if self._reader.in_head or self._reader.receiving is not None:
            self._reader.refuse(ApiError(408, "request_timeout", message))
            self._advance()
        else:
            self._close(linger=False)

    def _advance_soon(self) -> None:
        """Start the next request on a later turn of the loop, so that a long pipeline delays nobody."""
        asyncio.get_running_loop().call_soon(self._advance)

    def _advance(self) -> None:
        reader = self._reader
        if self.transport.is_closing():
            return
        if self._active is None and not self._congested:
            if reader.ready:
                self._active = reader.ready.popleft()
                self._dispatch(self._active)
            elif reader.awaits_continue:
                reader.awaits_continue = False
                self.outbox.put(self.transport, b"HTTP/1.1 100 Continue\r\n\r\n")
        if self._reading == (bool(reader.ready) and reader.is_full()) and not self.transport.is_closing():
            self._reading = not self._reading
            (self.transport.resume_reading if self._reading else self.transport.pause_reading)()

    def _dispatch(self, exchange: ServerExchange) -> None:
        if exchange.done:
            return
        if self._last_request:
            exchange.keep_alive = False
        try:
            if exchange.refusal is None:
                self._site.handler.handle(exchange)
            else:
                self._site.handler.refuse(exchange, exchange.refusal)
        except BaseException:
            self.transport.abort()  # the loop logs the fault; the caller must not be left waiting
            raise

    def _close(self, *, linger: bool) -> None:
        self._reader.discard()
        self.outbox.flush()
        if self.transport.is_closing():
            return
        if linger:
            self._linger_until = self._now() + _LINGER_SECONDS
            if self.transport.can_write_eof():
                self.transport.write_eof()
        else:
            self.transport.close()
            self._last_progress = self._now()


def _takes_more(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLOUT)
    return bool(poller.poll(0))
