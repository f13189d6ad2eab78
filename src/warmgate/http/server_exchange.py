"""Writes one reply on an HTTP/1 connection."""

import asyncio
from functools import partial
from http import HTTPStatus
from types import MappingProxyType
from typing import Protocol

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.units import KB
from warmgate.http.compression import COMPRESS_FROM_BYTES, Compression
from warmgate.http.outbox import Outbox

_PHRASES = MappingProxyType({status.value: status.phrase for status in HTTPStatus})
_STATUS_LINES = tuple(f"HTTP/1.1 {code} {_PHRASES.get(code, '')}\r\n".encode() for code in range(1000))
_SLICE_BYTES = 256 * KB
_REPLY = b"%b%b%bcontent-length: %d\r\n\r\n%b"
_CLOSING = b"connection: close\r\n"


class Owner(Protocol):
    transport: asyncio.Transport
    outbox: Outbox
    date_header: bytes

    def on_reply_sent(self, keep_alive: bool) -> None: ...


class ServerExchange(Exchange):
    """A transport closes a moment before its protocol hears of it, so every write checks for that."""

    owner: Owner
    keep_alive: bool = True
    chunked: bool = True
    refusal: ApiError | None = None

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        owner, size = self.owner, len(body)
        if size >= COMPRESS_FROM_BYTES and self._compresses(status, headers, body):
            return
        if (
            self.done
            or not self.keep_alive
            or size > _SLICE_BYTES
            or status == 204
            or self.head.method == b"HEAD"
        ):
            self._respond_in_general(status, headers, body)
            return
        owner.outbox.put(
            owner.transport, _REPLY % (_STATUS_LINES[status], headers, owner.date_header, size, body)
        )
        if self.tab is not None:
            self.tab.on_head(status, headers)
        self.mark_done()
        owner.on_reply_sent(True)

    def start(self, status: int, headers: bytes) -> None:
        self.mark_begun(status, headers)
        framing = (b"transfer-encoding: chunked\r\n" if self.chunked else b"") + (
            b"" if self.keep_alive else _CLOSING
        )
        self.owner.outbox.flush()
        self._send(_STATUS_LINES[status] + headers + self.owner.date_header + framing + b"\r\n")

    def write(self, chunk: bytes) -> None:
        transport = self.owner.transport
        if not (self.done or transport.is_closing()):
            transport.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if self.chunked else chunk)

    def chunked_transport(self) -> asyncio.Transport | None:
        return self.owner.transport if self.chunked and not self.done else None

    def end(self) -> None:
        if not self.done:
            if self.chunked:
                self._send(b"0\r\n\r\n")
            self.mark_done()
            self.owner.on_reply_sent(self.keep_alive)

    def abort(self) -> None:
        if not self.done:
            self.mark_broken()
            self.owner.outbox.flush()
            self.owner.transport.abort()

    def _compresses(self, status: int, headers: bytes, body: bytes) -> bool:
        compression: Compression | None = getattr(self.owner, "compression", None)
        if self.done or compression is None:
            return False
        self.watcher = None  # whoever made the reply has finished with it
        return compression.takes(self.head, headers, body, partial(self._respond_in_general, status))

    def _respond_in_general(self, status: int, headers: bytes, body: bytes) -> None:
        if not self.done:
            self.chunked = False
            self.start(status, headers if status == 204 else headers + b"content-length: %d\r\n" % len(body))
            self.watcher = slices = _Slices(self, b"" if self.head.method == b"HEAD" else body)
            slices.on_drain()

    def _send(self, data: bytes) -> None:
        if not (self.done or self.owner.transport.is_closing()):
            self.owner.transport.write(data)


class _Slices:
    """Sends a large body as the caller takes it, so that a slow reader can be told from a stalled one."""

    def __init__(self, exchange: ServerExchange, body: bytes) -> None:
        self._exchange = exchange
        self._body = body
        self._sent = 0

    def on_drain(self) -> None:
        exchange = self._exchange
        while self._sent < len(self._body) and not exchange.congested:
            start, self._sent = self._sent, self._sent + _SLICE_BYTES
            exchange.write(self._body[start : self._sent])
        if self._sent >= len(self._body):
            exchange.end()

    def on_leave(self) -> None:
        pass
