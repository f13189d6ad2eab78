"""One connection to an upstream, which carries one request at a time."""

import asyncio
from typing import Protocol, cast

import httptools

from warmgate.core.clock import Sweeper
from warmgate.core.exchange import Headers
from warmgate.core.splice import Splice
from warmgate.core.units import KB
from warmgate.http.outbox import Outbox

_MAX_HEAD_BYTES = 128 * KB
_JOINED_BYTES = 16 * KB


class Passenger(Protocol):
    def got_head(self, status: int, headers: Headers) -> None: ...

    def got_data(self, chunk: bytes) -> None: ...

    def got_end(self) -> None: ...

    def fail(self, problem: str) -> None: ...

    def got_answer(self) -> None: ...

    def got_no_answer(self, reused: bool) -> None: ...

    def leave_connection(self) -> None: ...


class Pool(Protocol):
    outbox: Outbox
    sweeper: Sweeper

    def put_back(self, connection: "ClientConnection") -> None: ...

    def forget(self, connection: "ClientConnection") -> None: ...


class ClientConnection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._turn = pool.sweeper.turn
        self._unread: bytes | None = None  # the start of a reply, which waits for the end of the turn
        self._passenger: Passenger | None = None
        self.splice: Splice | None = None
        self._is_aligned = False  # between two chunks and two events, where the splice may take a read
        self._headers: Headers = {}
        self._parts: list[bytes] = []
        # The parser calls these two most often, and built-in methods spare it a Python frame.
        self.on_header, self.on_body = self._headers.setdefault, self._parts.append
        self._new_head: Headers | None = None
        self._status = 0
        self._overhead = 0  # bytes read since the last piece of a body
        self._reading = True
        self._reused = self._answered = self._in_body = False
        self._complete = self._reusable = self._ends_at_close = False

    def send(self, passenger: Passenger, head: bytes, body: bytes) -> None:
        self._passenger = passenger
        self._answered = self._complete = self._ends_at_close = False
        self._status = self._overhead = 0
        if len(body) < _JOINED_BYTES:
            self._pool.outbox.put(self.transport, head + body)
        else:
            self.transport.writelines((head, body))

    def set_reading(self, reading: bool) -> None:
        if reading != self._reading and not self.transport.is_closing():
            self._reading = reading
            (self.transport.resume_reading if reading else self.transport.pause_reading)()

    def abort(self) -> None:
        self._end_splice()
        self._passenger = None
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        # Not sooner: after an unfinished handshake, no `connection_lost` would break the cycle.
        self._parser = httptools.HttpResponseParser(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._read_start()
        self._pool.forget(self)
        self._end_splice()
        del self._parser  # it refers back to this object
        passenger, self._passenger = self._passenger, None
        if passenger is None:
            return
        passenger.leave_connection()
        if not self._answered:
            passenger.got_no_answer(self._reused)
        elif self._ends_at_close and exc is None:
            passenger.got_end()
        else:
            passenger.fail("closed the connection before its reply was complete")

    def data_received(self, data: bytes) -> None:
        if (splice := self.splice) is not None:
            if self._is_aligned and splice.takes(data):
                return  # the parser need not know: it would be left where it is
            self._is_aligned = False
            splice.hand_over()
        if self._unread is not None:
            self._read_start()
        if self._answered or self._passenger is None:
            self._read(data)
        else:
            self._unread = data
            self._turn.at_end(ClientConnection._read_start, self)

    def _read_start(self) -> None:
        if (data := self._unread) is not None:
            self._unread = None
            try:
                self._read(data)
            except BaseException:
                self.transport.abort()  # as the loop does after a fault in a read
                raise

    def _read(self, data: bytes) -> None:
        passenger = self._passenger
        if passenger is None:
            self.abort()  # bytes that nobody asked for must not become the next caller's reply
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._reusable = False
            self._deliver(passenger, len(data), readable=False)
            return
        if self._in_body and len(self._parts) == 1:  # a stream's usual read
            self._overhead = 0
            passenger.got_data(chunk := self._parts.pop())
            if self.splice is not None:
                self._align(self.splice, data, chunk)
        else:
            self._deliver(passenger, len(data), readable=True)

    def _align(self, splice: Splice, data: bytes, chunk: bytes) -> None:
        if splice.has_ended:
            self._end_splice()
        else:
            self._is_aligned = chunk[-2:] == b"\n\n" and data == b"%x\r\n%b\r\n" % (len(chunk), chunk)

    def _end_splice(self) -> None:
        if (splice := self.splice) is not None:
            self.splice, self._is_aligned = None, False
            splice.end()

    def _deliver(self, passenger: Passenger, size: int, readable: bool) -> None:
        if not self._answered:
            self._answered = True
            passenger.got_answer()
        if (headers := self._new_head) is not None:
            self._new_head = None
            self._in_body = not self._complete
            passenger.got_head(self._status, headers)
        if parts := self._parts:
            chunk = b"".join(parts)
            parts.clear()
            self._overhead = 0
            passenger.got_data(chunk)
        else:
            self._overhead += size
            readable &= self._overhead <= _MAX_HEAD_BYTES
        if self._passenger is passenger:
            if self._complete:
                self._finish(passenger)
            elif not readable:
                passenger.fail("sent a reply that is not valid HTTP")

    def on_message_begin(self) -> None:
        if self._complete:
            raise httptools.HttpParserError("a second reply to one request")
        self._headers.clear()

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200:
            self._status = status
            names = b":".join(self._headers)
            if names == (lowered := names.lower()):
                headers = self._headers.copy()
            else:
                headers = dict(zip(lowered.split(b":"), self._headers.values(), strict=True))
            self._new_head = headers
            self._ends_at_close = b"content-length" not in headers and b"transfer-encoding" not in headers
        elif status < 100 or (status > 103 and _states_a_body(self._headers)):
            raise httptools.HttpParserError("llhttp would read a body before the reply's head")

    def on_message_complete(self) -> None:
        if self._status:
            self._complete, self._in_body = True, False
            self._reusable = self._parser.should_keep_alive()

    def _finish(self, passenger: Passenger) -> None:
        if self.splice is not None:
            self._end_splice()
        self._passenger = None
        passenger.leave_connection()
        # An upstream may answer before it has read the whole request, whose rest would then come first.
        if self._reusable and not self.transport.get_write_buffer_size():
            self._reused = True
            if not self._reading:
                self.set_reading(True)
            self._pool.put_back(self)
        else:
            self.transport.abort()
        self._turn.then(type(passenger).got_end, passenger)


def _states_a_body(headers: Headers) -> bool:
    return any(name.lower() in (b"content-length", b"transfer-encoding") for name in headers)
